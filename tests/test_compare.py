"""compare and evaluate: folds, metrics, the test of a lead, and gates."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from tables import categories, mixed, saved

from nbcli.evaluation.significance import student_tails


def peer_metrics(actual, predicted, posteriors, classes, weights=None):
    is_true, weighted = (
        (actual.to_numpy()[:, None] == np.array(classes)),
        {"sample_weight": weights},
    )
    two = len(classes) == 2
    return {
        "accuracy": metrics.accuracy_score(actual, predicted, **weighted),
        "balanced_accuracy": metrics.balanced_accuracy_score(actual, predicted, **weighted),
        "macro_f1": metrics.f1_score(actual, predicted, average="macro", **weighted),
        "log_loss": np.average(-np.log(np.maximum(posteriors[is_true], 1e-6)), weights=weights),
        "brier": np.average(((posteriors - is_true) ** 2).sum(axis=1), weights=weights) / (1 + two),
        "auc": metrics.roc_auc_score(
            actual, posteriors[:, 1] if two else posteriors, multi_class="ovr", **weighted
        ),
    }


def out_of_fold(cli, frame, flags):
    run = cli(f"compare {saved(frame)} --target y --predictions out.csv --format json {flags}")
    return run.json, pd.read_csv("out.csv")


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("weighted", [False, True])
def test_evaluate_gives_the_metrics_of_scikit_learn(cli, classes, weighted):
    train, test = (
        categories(200, seed, classes=classes).assign(w=np.arange(200) % 3 + 0.5) for seed in (0, 1)
    )
    cli(f"train {saved(train)} --target y --model tan {'--weight' if weighted else '--ignore'} w")
    found = cli(f"evaluate model.joblib {saved(test)} --format json").json
    run, weights = cli("predict model.joblib train.csv"), test.w if weighted else None
    predicted = [row["prediction"] for row in run.rows]

    expected = peer_metrics(test.y, predicted, np.array(run.posteriors), found["classes"], weights)
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    confusion = [list(row.values()) for row in found["confusion"].values()]
    assert confusion == metrics.confusion_matrix(test.y, predicted, sample_weight=weights).tolist()


def test_calibration_error_and_a_label_that_the_model_never_saw(cli):
    cli("train - --model nb --alpha 0", stdin="a,y\n" + "x,m\n" * 3 + "x,n\n" + "z,n\n" * 4)
    found = cli(
        "evaluate model.joblib - --format json", stdin="a,y\nx,m\nx,n\nz,n\nz,new\nz,\n"
    ).json
    # It claims 0.75 for x and 1 for z, and is right half of the time in each.
    assert found["calibration_error"] == pytest.approx((0.25 + 0.5) / 2)
    assert (found["rows"], found["accuracy"]) == (4, 0.5)
    assert found["confusion"]["new"] == {"m": 0, "n": 1}


def test_compare_pools_the_folds_and_tests_the_lead(cli):
    found, rows = out_of_fold(cli, mixed(200), "--models nb,tan --cv 5 --repeats 2")
    by_fold = {}
    for result in found["models"]:
        tested = rows[rows.model == result["model"]]
        expected = peer_metrics(
            tested.actual,
            tested.prediction,
            tested.filter(like="p_").to_numpy(),
            ["c0", "c1", "c2"],
        )
        assert {name: result[name] for name in expected} == pytest.approx(expected)
        by_fold[result["model"]] = (
            (tested.actual == tested.prediction).groupby([tested["repeat"], tested.fold]).mean()
        )
        assert result["accuracy_std"] == pytest.approx(by_fold[result["model"]].std())

    lead = found["lead"]
    differences = by_fold[lead["leader"]] - by_fold[lead["runner_up"]]
    t = differences.mean() / np.sqrt((1 / 10 + 1 / 4) * differences.var())
    assert lead["p_value"] == pytest.approx(2 * stats.t.sf(abs(t), 9))


@pytest.mark.parametrize("freedom", [1, 2, 3, 4, 9, 50, 1999])
def test_students_tails_are_scipys(freedom):
    for t in (0, 0.3, 2, 6):
        assert student_tails(t, freedom) == pytest.approx(2 * stats.t.sf(t, freedom), abs=1e-12)


def test_only_a_lead_beyond_noise_is_bold(cli):
    command = f"compare {saved(mixed(200))} --cv 5 --format md --models"
    assert "| **nb** |" in cli(f"{command} nb,majority").out
    close = cli(f"{command} tan,aode").out
    assert ("within noise" in close, "| **" in close) == (True, False)


@pytest.mark.parametrize("flags", ["--cv 4", "--cv loo", "--fold-column part"])
def test_folds_with_different_priors_do_not_bias_the_auc(cli, flags):
    """The column says nothing, and each part has its own share of the classes."""
    labels = np.repeat(list("abababab"), [2, 8, 4, 6, 6, 4, 10, 2])
    saved(pd.DataFrame({"part": np.arange(42) // 10 % 5, "x": list("uv") * 21, "y": labels}))
    found = cli(f"compare train.csv --models majority,nb {flags} --format json").json["models"]
    areas = {result["model"]: result["auc"] for result in found}
    assert areas["majority"] == 0.5
    assert "part" not in flags or areas["nb"] == pytest.approx(0.5, abs=0.1)


def test_a_metric_of_one_class_ranks_and_gates(cli):
    flags = "--models nb,tan --cv 3 --metric f1:C1 --fail-under recall:c2=0.1"
    found, rows = out_of_fold(cli, mixed(200), flags)
    best = rows[rows.model == found["best"]]
    _, recall, f1, _ = metrics.precision_recall_fscore_support(best.actual, best.prediction)
    assert found["models"][0]["f1:c1"] == pytest.approx(f1[1])
    assert found["models"][0]["f1:c1"] >= found["models"][1]["f1:c1"]
    assert found["gates"][0]["value"] == pytest.approx(recall[2])


def test_models_that_share_a_folds_counts_give_what_they_give_alone(cli):
    variants = "--variants '{spode: {}, tan: {}, coarse: {model: tan, numeric: width, bins: 2}}'"
    together = out_of_fold(cli, mixed(200), f"--cv 3 {variants}")[1]
    for name in ("tan", "coarse"):
        alone = out_of_fold(cli, mixed(200), f"--cv 3 {variants} --models {name}")[1]
        assert together.p_c0[together.model == name].tolist() == alone.p_c0.tolist()


def test_folds_are_stratified_shared_and_seeded(cli):
    _, rows = out_of_fold(cli, categories(100), "--models nb,aode --cv 4 --repeats 2")
    folds = rows.pivot(index=["repeat", "row"], columns="model", values="fold")
    assert (folds.nb == folds.aode).all()
    assert (folds.nb[1] != folds.nb[2]).any()
    sizes = pd.crosstab(rows.fold, [rows.model, rows["repeat"], rows.actual])
    assert (sizes.max() - sizes.min()).max() <= 1
    assert out_of_fold(cli, categories(100), "--models nb,aode --cv 4 --repeats 2")[1].equals(rows)
    assert not out_of_fold(cli, categories(100), "--models nb,aode --cv 4 --repeats 2 --seed 1")[
        1
    ].equals(rows)


def test_leave_one_out(cli):
    found = cli("compare play.csv --cv loo --models majority --format json").json
    # Without a Yes the prior is 9/15 for Yes; without a No it is 5/15 for No.
    assert found["folds"] == 14
    assert found["models"][0]["log_loss"] == pytest.approx(
        -(9 * np.log(9 / 15) + 5 * np.log(5 / 15)) / 14
    )


def test_a_group_stays_in_one_fold(cli):
    frame = categories(120).assign(patient=[f"p{i // 6}" for i in range(120)])
    _, rows = out_of_fold(cli, frame, "--models nb --cv 4 --group-column patient")
    assert rows.groupby((rows.row - 1) // 6).fold.nunique().max() == 1
    assert rows.fold.nunique() == 4


def test_time_order_trains_on_the_past_alone(cli):
    days = pd.date_range("2024-01-01", periods=40)
    frame = pd.DataFrame({"day": days, "a": ["x", "z"] * 20, "y": ["old"] * 20 + ["new"] * 20})[
        ::-1
    ]
    _, rows = out_of_fold(
        cli, frame, "--models majority --alpha 0 --prior-alpha 0 --cv 3 --time-column day"
    )
    assert rows.groupby("fold").p_new.mean().tolist() == pytest.approx([0, 0, 10 / 30])
    assert sorted(rows.row) == list(range(1, 31))


@pytest.mark.parametrize(
    "flags", ["--cv 3 --time-column", "--cv 4 --group-column", "--fold-column"]
)
def test_em_does_not_see_the_unlabelled_rows_of_what_is_held_out(cli, flags):
    frame = mixed(160).assign(part=np.arange(160) // 40)
    flags = f"--models nb --em {flags} part"
    odd = frame[120:].assign(y=None, size=frame["size"] * 3)
    plain, more = (out_of_fold(cli, rows, flags)[1] for rows in (frame, pd.concat([frame, odd])))
    held_out = plain.row > 120
    assert more.p_c0[held_out].tolist() == pytest.approx(plain.p_c0[held_out].tolist(), abs=1e-9)
    assert np.allclose(more.p_c0, plain.p_c0) == ("time" in flags)


def test_with_no_data_compare_takes_the_models_file_and_columns(cli):
    Path("sub").mkdir()
    Path("sub/data.csv").write_text(Path("play.csv").read_text().replace(",", ";"))
    assert "needs a file" in cli("compare", code=2).err
    cli("train sub/data.csv --model tan --target Wind --ignore Play")
    run = cli("compare --cv 3 --format json --predictions out.csv")
    assert "sub/data.csv" in run.err
    assert {result["model"] for result in run.json["models"]} == {
        "nb",
        "spode",
        "tan",
        "aode",
        "auto",
        "majority",
    }
    assert set(pd.read_csv("out.csv").actual) == {"Weak", "Strong"}


def test_variants_and_saving_the_winner(cli):
    saved(mixed())
    Path("nbcli.yaml").write_text(
        "data: train.csv\nmodel: nb\ncv: 3\n"
        "variants:\n  sharp: {alpha: 0.5}\n  blunt: {alpha: 1e6, numeric: width, bins: 2}\n"
    )
    found = cli("compare --format json -o best.joblib").json
    assert [result["model"] for result in found["models"]] == ["sharp", "blunt"]
    cli("train --alpha 0.5")
    assert cli("predict best.joblib train.csv").out == cli("predict model.joblib train.csv").out


def test_a_variants_roles_add_to_the_shared_ones(cli):
    frame = mixed()
    saved(frame.assign(leak=frame.y))
    Path("nbcli.yaml").write_text(
        "categorical: [f1]\nvariants: {fewer: {model: nb, alpha: 2, ignore: [F1]}}\n"
    )
    run = cli("compare train.csv --cv 2 --ignore leak --alpha 5 -o best.joblib")
    assert "--alpha has no effect: the variants set their own" in run.err
    features = cli("explain best.joblib --format json").json["features"]
    assert {feature["name"] for feature in features} == {"f0", "f2", "size", "mass"}


def test_gates(cli):
    cli("train play.csv --model nb")  # 13 of its 14 training rows come out right
    cli("evaluate model.joblib play.csv --fail-under accuracy=0.9 --fail-over log_loss=0.5")
    run = cli(
        "evaluate model.joblib play.csv --fail-under accuracy=0.95 --fail-over brier=0",
        "--format=json",
        code=3,
    )
    assert "accuracy is 0.928571, which is 0.0214 under 0.95" in run.err
    assert "brier" in run.err
    assert run.json["accuracy"] == pytest.approx(13 / 14)
    assert (
        "Did you mean 'accuracy'"
        in cli("evaluate model.joblib play.csv --fail-under acuracy=1", code=2).err
    )


def test_in_compare_a_gate_applies_to_the_best_model(cli):
    command = f"compare {saved(mixed())} --models majority,nb --cv 3 -o best.joblib --fail-under"
    assert (
        "**Failed: nb's accuracy" in cli(f"{command} accuracy=0.999 --format markdown", code=3).out
    )
    assert not Path("best.joblib").exists()
    cli(f"{command} accuracy=0.6")
    assert Path("best.joblib").exists()
