"""What every model promises."""

import numpy as np
import pytest
from tables import COUNT_MODELS, MODELS, mixed, posteriors, saved, stories

from nbcli import store
from nbcli.learning import jobs
from nbcli.learning.policy import Policy
from nbcli.learning.predict import predict
from nbcli.settings import Settings
from nbcli.support.parallel import Workers
from nbcli.tables.table import open_table

pytestmark = pytest.mark.parametrize("model", MODELS)

TRAIN = mixed(gaps=0.08).assign(story=stories(150).story)
TEST = mixed(25, seed=1, gaps=0.3).assign(story=stories(25, seed=1).story)
TEST.loc[0, ["f0", "story"]] = "never seen"
TEST.loc[1, "story"] = None


def test_posteriors_sum_to_one_and_beat_chance(cli, model):
    found = posteriors(cli, TRAIN, TEST, f"--model {model}")
    assert found.shape == (25, 3)
    assert found.min() >= 0
    assert found.sum(axis=1) == pytest.approx(1, abs=1e-12)
    assert (found.argmax(axis=1) == TEST.y.str[1].astype(int)).mean() > 0.45


@pytest.mark.parametrize("flags", ["", "--calibrate --priors uniform --smoothing backoff"])
def test_terms_add_up_to_the_scores_that_predict_gives(cli, model, flags):
    cli(f"train {saved(TRAIN)} --target y --model {model} {flags}")
    predicted = cli(f"predict model.joblib {saved(TEST, 'test.csv')} --scores").rows
    explained = cli("explain model.joblib test.csv --format json").json["rows"]

    assert [row["row"] for row in explained] == list(range(1, 26))
    for row, line in zip(explained, predicted, strict=True):
        assert set(TRAIN) - {"y"} <= {term["name"] for term in row["terms"]}
        assert row["prediction"] == line["prediction"]
        for c, score in row["log_score"].items():
            assert sum(term["log"][c] for term in row["terms"]) == pytest.approx(score, abs=1e-9)
            assert float(line[f"log_{c}"]) == pytest.approx(score, abs=1e-9)


def test_a_saved_model_predicts_the_same(cli, model, tmp_path):
    settings, workers = Settings(model=model, target="y"), Workers()
    with open_table([saved(TRAIN)], settings, workers) as table:
        trained = jobs.train(table, settings, workers).model
    policy = Policy.of(trained.schema, settings)
    with open_table([saved(TEST, "test.csv")], settings, workers, trained.schema) as table:
        (before,) = predict(
            trained, table, policy, workers, lambda scored: scored.outcome.posteriors
        )
    store.save(store.Saved(trained), tmp_path / "model.joblib")

    assert cli("predict model.joblib test.csv").posteriors == before.tolist()


def test_the_same_input_gives_the_same_file(cli, model, tmp_path):
    for name in ("first", "second"):
        cli(f"train {saved(TRAIN)} --target y --model {model} -o {name}")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


def test_row_and_column_order_change_nothing(cli, model):
    expected = posteriors(cli, TRAIN, TEST, f"--model {model}")
    shuffled = TRAIN.sample(frac=1, random_state=1).iloc[:, ::-1]
    found = posteriors(cli, shuffled, TEST[sorted(TEST)], f"--model {model}")
    assert found == pytest.approx(expected, abs=1e-6 if model == "auto" else 1e-10)


@pytest.mark.parametrize(("times", "plus"), [(1e-6, 0), (2.54e4, 0), (1, 1e9)])
def test_a_changed_unit_or_origin_changes_nothing(cli, model, times, plus):
    flags = f"--model {model}"
    if model in (*COUNT_MODELS, "scorecard"):  # counts have no unit, and round edges depend on it
        flags += " --ignore size"
    expected = posteriors(cli, TRAIN, TEST, flags)
    moved = [frame.assign(size=frame["size"] * times + plus) for frame in (TRAIN, TEST)]
    assert posteriors(cli, *moved, flags) == pytest.approx(expected, abs=1e-4 if plus else 1e-6)


def test_a_constant_column_changes_nothing(cli, model):
    expected = posteriors(cli, TRAIN, TEST, f"--model {model}")
    constants = {"aaa": "same", "empty": None} | ({} if model in COUNT_MODELS else {"one": 1.5})
    found = posteriors(cli, TRAIN.assign(**constants), TEST.assign(**constants), f"--model {model}")
    assert found == pytest.approx(expected, abs=1e-9)


def test_weight_two_is_the_row_twice_and_zero_is_no_row(cli, model):
    weights = np.random.default_rng(0).integers(3, size=len(TRAIN))
    flags = f"--model {model} --text story"
    expected = posteriors(cli, TRAIN.loc[TRAIN.index.repeat(weights)], TEST, flags)
    found = posteriors(cli, TRAIN.assign(w=weights), TEST, f"{flags} --weight w")
    # Leaving one row out is not the same as leaving out one of its copies.
    assert np.abs(found - expected).mean() <= (0.08 if model == "auto" else 1e-10)


def test_a_class_of_one_row_can_be_cross_validated(cli, model):
    frame = TRAIN[:40].assign(y=["alone", *TRAIN.y[1:40]])
    run = cli(f"compare {saved(frame)} --target y --models {model} --cv 3 --format json")
    (result,) = run.json["models"]
    assert 0.3 < result["accuracy"] <= 39 / 40
    assert "'alone' (1)" in run.err


@pytest.mark.parametrize("style", ["table", "csv", "json", "markdown", "dot"])
def test_the_model_can_be_shown(cli, model, style):
    cli(f"train {saved(TRAIN)} --target y --model {model}")
    out = cli(f"explain model.joblib --format {style}").out
    dropped = (model, style) == ("scorecard", "csv")  # the card alone, with the features it uses
    assert (any if dropped else all)(name in out for name in ("f0", "f1", "f2", "size", "mass"))


def test_a_column_of_30000_postal_codes_trains(cli, model):
    rng = np.random.default_rng(0)
    frame = mixed(40_000).assign(zip=[f"{code % 30_000:05}" for code in rng.permutation(40_000)])
    found = posteriors(cli, frame, frame[:200], f"--model {model}")
    assert (found.argmax(axis=1) == frame.y[:200].str[1].astype(int)).mean() > 0.6
