"""--monotone, and ordered categories."""

import numpy as np
import pandas as pd
import pytest
from tables import saved

from nbcli import BayesClassifier

GRADES = ["AAA", "AA", "A", "BBB", "BB", "B", "CCC"]
SWEEPS = {
    "smooth": np.concatenate([[-1e12, -50], np.linspace(-4, 4, 60), [50, 1e12]]),
    "count": np.arange(-2, 14, 0.5),
    "flag": [-1, 0, 0.5, 1, 2],
    "day": pd.date_range("2019-01-01", "2024-01-01", 50).floor("h"),
    "grade": pd.Categorical(GRADES, GRADES, ordered=True),
}


def wavy(rng, n, n_classes):
    """Rows whose classes rise and fall with every column, alone and in pairs."""
    smooth, other = rng.normal(size=(2, n)).round(2)
    count, flag, hours = rng.poisson(3, n), rng.integers(2, size=n), rng.integers(24_000, size=n)
    grade, kind = rng.choice([0, 1, 3, 4, 6], n), rng.integers(4, size=n)
    signals = [np.sin(3 * smooth), smooth * other, count % 2, flag * (kind - 1.5), grade % 3]
    signals += [smooth - other, hours % 24 > 12, hours / 8000, count / 2, grade / 3]
    scores = np.transpose(signals) @ rng.normal(size=(len(signals), n_classes))
    frame = pd.DataFrame({"smooth": smooth, "other": other, "count": count, "flag": flag})
    frame["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(hours, "h")
    frame["grade"] = pd.Categorical.from_codes(grade, GRADES, ordered=True)
    frame["kind"] = np.array(list("pqrs"))[kind]
    frame.loc[rng.random(n) < 0.05, ["smooth", "kind"]] = None
    labels = (scores - scores.mean(axis=0) + rng.gumbel(size=scores.shape)).argmax(axis=1)
    return frame, labels


@pytest.mark.parametrize("model", ["scorecard", "auto"])
@pytest.mark.parametrize(
    "seed", [1, 2, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 30))]
)
def test_no_sweep_of_any_row_ever_reverses(model, seed):
    rng, n_classes = np.random.default_rng(seed), 2 + seed % 3 // 2
    names = rng.choice(list(SWEEPS), rng.integers(2, 6), replace=False).tolist()
    signs, focus = rng.choice([-1, 1], len(names)), int(rng.integers(n_classes))
    directions = {name: "up" if sign > 0 else "down" for name, sign in zip(names, signs)}
    settings = {"pairs": 1} if model == "scorecard" else {"calibrate": seed % 6 == 5}
    settings |= {"cuts": {"count": [1, 3, 5]}} if seed % 2 else {}
    fitted = BayesClassifier(model, monotone=directions, class_=focus, **settings)
    rows, moved = wavy(rng, 25, n_classes)[0], 0.0
    rows.loc[:3, "other"], rows.loc[4:6, "kind"] = np.nan, "never seen"

    for learn in (fitted.fit, fitted.partial_fit):  # the second table follows another law
        learn(*wavy(rng, 800, n_classes))
        for name, sign in zip(names, signs):
            swept = rows.drop(columns=name).merge(pd.DataFrame({name: SWEEPS[name]}), "cross")
            risks = fitted.predict_proba(swept[rows.columns])[:, focus].reshape(len(rows), -1)
            assert (sign * np.diff(risks)).min() >= -1e-12, name
            moved = max(moved, np.ptp(risks, axis=1).max())
    assert moved > 0.01 or seed >= 3  # a flat model would pass too easily


def rated(n=1000):
    """The risk rises from grade to grade, and no row is A, BB or CCC."""
    rng = np.random.default_rng(0)
    grade = rng.choice([0, 1, 3, 5], n)
    X = pd.DataFrame({"grade": pd.Categorical.from_codes(grade, GRADES, ordered=True)})
    return X.assign(x=rng.normal(size=n)), rng.logistic(size=n) < grade - 4


@pytest.mark.parametrize("model", ["scorecard", "auto"])
def test_a_level_with_no_rows_takes_after_its_neighbours(model):
    fitted = BayesClassifier(model).fit(*rated())
    risks = fitted.predict_proba(pd.DataFrame({"grade": GRADES, "x": 0.0}))[:, 1]

    # The neighbours' true risks are 5% and 27%, and 27% and 73%. The average row's is 27%.
    assert 0.02 < risks[2] < 0.35
    assert 0.2 < risks[4] < 0.8
    assert risks[6] > 0.6  # it lies beyond the last level with rows, whose risk is 73%


@pytest.mark.parametrize("model", ["scorecard", pytest.param("auto", marks=pytest.mark.slow)])
def test_true_directions_are_learned_and_false_ones_are_warned_of(cli, model):
    X, y = rated()
    saved(X.assign(rank=X.grade.cat.codes, y=y).drop(columns="grade"))
    train = f"train train.csv --model {model} --class True --monotone"
    assert "run against" not in cli(train, "{rank: up, x: down}").err
    assert cli("evaluate model.joblib train.csv --format json").json["auc"] > 0.83
    warned = cli(train, "{rank: down}").err
    assert "run against --monotone down for 'rank': the rate of 'True' rises" in warned


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--model nb --monotone '{x: up}'", "nb cannot keep the directions"),
        ("--model scorecard --monotone '{grade: up}'", "'grade', whose values have no order"),
        ("--monotone '{grade: up}'", "'grade', whose values have no order"),
        ("--monotone '{z: up}'", "not a feature"),
        ("--monotone '{x: sideways}'", "cannot be"),
    ],
)
def test_refusals(cli, flags, reason):
    X, y = rated(100)
    run = cli(f"train {saved(X.assign(y=y))} {flags}", code=None)
    assert run.code
    assert reason in run.err


def test_compare_leaves_out_the_models_that_cannot_keep_a_direction(cli):
    X, y = rated(200)
    command = f"compare {saved(X.assign(y=y))} --models nb,scorecard,majority --cv 3 --format json"
    found = cli(command, "--monotone", "{x: up}").json
    assert {model["model"] for model in found["models"]} == {"scorecard", "majority"}
    assert "cannot keep" in found["skipped"]["nb"]
