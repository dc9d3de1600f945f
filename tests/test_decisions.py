"""Costs, priors, weights, calibration and the user's own pseudo-counts."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special
from tables import categories, mixed, posteriors, saved

from nbcli.core.decision import fit_scale

# Under maximum likelihood, the first new day has P(No, row) = 18/875 and P(Yes, row) = 1/189.
NO = 18 / 875 / (18 / 875 + 1 / 189)


@pytest.fixture
def play(cli):
    cli("train play.csv --model nb --alpha 0")
    return cli


def test_costs_decide_by_least_risk_and_explain_says_when_that_differs(play):
    run = play("predict model.joblib new.csv --costs '{yes: {no: 5}}'")
    row = run.rows[0]
    assert (float(row["risk_No"]), float(row["risk_Yes"])) == pytest.approx((5 * (1 - NO), NO))
    assert row["prediction"] == "Yes"
    assert not run.err
    assert (
        "Yes is cheapest, though No is likeliest"
        in play("explain model.joblib new.csv --row 1 --costs '{yes:{no:5}}'").out
    )


def test_costs_can_abstain_and_are_kept_in_the_model(cli):
    cli("train play.csv --model nb --alpha 0 --costs '{Yes: {review: 0.1}, No: {review: 0.1}}'")
    rows = cli("predict model.joblib new.csv").rows
    assert [row["prediction"] for row in rows[:2]] == ["review", "Yes"]
    assert float(rows[0]["risk_review"]) == pytest.approx(0.1)

    found = cli("evaluate model.joblib play.csv --format json").json
    reviewed = sum(row["review"] for row in found["confusion"].values())
    wrong = found["confusion"]["Yes"]["No"] + found["confusion"]["No"]["Yes"]
    assert found["cost"] == pytest.approx((0.1 * reviewed + wrong) / 14)
    assert found["accuracy"] == pytest.approx((14 - reviewed - wrong) / 14)


@pytest.mark.parametrize(("priors", "share"), [("uniform", 0.5), ("{No: 1, Yes: 9}", 0.1)])
def test_priors_replace_the_trained_ones(play, priors, share):
    no, yes = 18 / 875 / (5 / 14) * share, 1 / 189 / (9 / 14) * (1 - share)
    row = play("predict model.joblib new.csv --scores --priors", priors).rows[0]
    assert (float(row["log_No"]), float(row["log_Yes"])) == pytest.approx(np.log([no, yes]))


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--priors '{Yess: 1, No: 1}'", "Did you mean 'Yes'"),
        ("--priors '{Yes: 1}'", "'No'"),
        ("--priors '{Yes: 0, No: 0}'", "share of 0"),
        ("--costs '{Maybe: {No: 2}}'", "'Maybe'"),
        ("--costs '{No: {Yess: 2}}'", "Did you mean 'Yes'"),
    ],
)
def test_an_unknown_class_is_an_error(play, flags, named):
    assert named in play(f"predict model.joblib new.csv {flags}", code=1).err
    assert named in play(f"train play.csv {flags}", code=1).err


@pytest.mark.parametrize("weight", ["-1", ""])
def test_a_bad_weight_names_its_line(cli, weight):
    table = f"a,w,y\nx,1,m\nz,{weight},n\nx,2,n\n"
    assert "line 3" in cli("train - --weight w", stdin=table, code=1).err


def test_pseudo_counts_and_declared_values(cli):
    train, test = (
        pd.DataFrame({"sky": ["sun"] * 3 + ["rain"], "y": list("aabb")}),
        pd.DataFrame({"sky": ["sun", "snow"]}),
    )
    flags = "--model nb --values '{sky: [snow]}' --pseudo-counts '{sky: {sun: 3}, y: {a: 5}}'"
    prior, total = np.array([2 + 5, 2 + 1]), 2 + 3 + 1 + 1
    joints = np.array([prior * [2 + 3, 1 + 3] / total, prior * [1, 1] / total])
    assert posteriors(cli, train, test, flags) == pytest.approx(
        joints / joints.sum(1, keepdims=True)
    )
    row = cli("predict model.joblib test.csv --scores").rows[1]
    assert float(row["log_a"]) == pytest.approx(math.log(7 / 10 / 7))


def test_a_declared_class_gets_its_pseudo_count(cli):
    cli("train play.csv --model nb --values '{Play: [Maybe]}'")
    found = cli("explain model.joblib --format json").json
    assert found["prior"] == pytest.approx({"Maybe": 1 / 17, "No": 6 / 17, "Yes": 10 / 17})


def test_the_temperature_minimises_penalised_log_loss_and_an_outlier_does_not_set_it():
    rng, priors = np.random.default_rng(0), np.log([0.7, 0.2, 0.1])
    labels = rng.choice(3, 300, p=np.exp(priors))
    evidence = 4 * (rng.normal(size=(300, 3)) + np.eye(3)[labels])

    def loss(scale):
        logs = special.log_softmax(priors + scale * evidence, 1)
        return -logs[range(300), labels].sum() + (scale - 1) ** 2 / 2

    expected = optimize.minimize_scalar(loss, bounds=(0, 5), method="bounded").x
    scores = np.vstack([priors + evidence, [-2000, 0, 0]])
    found = fit_scale(scores, priors, np.append(labels, 0), np.ones(301))
    assert found == pytest.approx(expected, rel=1e-4)


def test_calibration_leaves_the_prior_alone(cli):
    rng = np.random.default_rng(0)
    rare = np.arange(998) < 49
    frame = pd.DataFrame(dict.fromkeys("abcdef", rare + rng.normal(size=998)))
    cli(f"train {saved(frame.assign(y=np.where(rare, 'fraud', 'ok')))} --model nb --calibrate")
    for flags, share in [("", 50 / 1000), ("--priors uniform", 0.5)]:
        (row,) = cli(f"explain model.joblib --set a= --format json {flags}").json["rows"]
        assert row["posterior"]["fraud"] == pytest.approx(share)
    found = cli("predict model.joblib train.csv").posteriors
    assert np.mean(found, axis=0)[0] == pytest.approx(0.05, abs=0.005)


def test_calibration_undoes_a_column_that_is_counted_five_times(cli):
    frame = categories(3000, columns=1, classes=2)
    copies = pd.concat([frame.f0.rename(f"copy{i}") for i in range(5)] + [frame.y], axis=1)
    honest = posteriors(cli, frame, frame, "--model nb")
    assert posteriors(cli, copies, copies, "--model nb --calibrate") == pytest.approx(
        honest, abs=0.02
    )
    assert cli("explain model.joblib --format json").json["temperature"] == pytest.approx(
        5, rel=0.05
    )
    assert cli("predict model.joblib test.csv --scores").rows[0]["log_evidence"] == ""


def test_a_table_of_counts_is_calibrated_as_its_rows_and_compared_with_a_warning(cli):
    frame, flags = categories(2000, columns=2), "--model nb --calibrate"
    counts = frame.value_counts().reset_index()
    found = posteriors(cli, counts, frame[:30], f"{flags} --weight count")
    compare = "compare train.csv --target y --models nb --cv 2 --weight count"
    assert "table of counts" in cli(compare).err
    assert found == pytest.approx(posteriors(cli, frame, frame[:30], flags), abs=1e-9)
    saved(frame.assign(count=2))
    assert "table of counts" not in cli(compare).err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--model nb --k 3", "--k has no effect: it does not apply to nb, only to kdb or bn"),
        ("--model aode --root Wind", "--root has no effect"),
        ("--model nb --numeric mdl", "--numeric has no effect: no column is numeric"),
        ("--model nb --tfidf", "--tfidf has no effect"),
        ("--model nb --em-restarts 2", "it needs --em"),
    ],
)
def test_a_setting_that_does_not_apply_gets_a_message(cli, flags, message):
    assert message in cli(f"train play.csv {flags}").err


def test_in_compare_a_setting_need_apply_to_one_model_only(cli):
    assert "no effect" not in cli("compare play.csv --models nb,kdb --k 1 --cv 2").err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--model bn --edges 'Wind -> Outlook -> Humidity -> Wind'", "Wind -> Outlook"),
        ("--model bn --edges 'Wind -> Wind'", "Wind -> Wind"),
        ("--model bn --edges 'Wind -> Outlok'", "Did you mean 'Outlook'"),
        ("--model grouped --groups Wind,Outlook --groups Wind,Humidity", "'Wind' is in two groups"),
        ("--model tan --root Play", "the target"),
        ("--model spode --parent Wnid", "Did you mean 'Wind'"),
    ],
)
def test_a_bad_structure_is_an_error(cli, flags, message):
    assert message in cli(f"train play.csv {flags}", code=1).err


@pytest.mark.parametrize("model", ["nb", "qda --shrinkage 0.1"])
def test_small_weights_leave_gaussians_as_they_are(cli, model):
    frame, flags = mixed()[["size", "mass", "y"]], f"--model {model} --alpha 0"
    expected = posteriors(cli, frame, frame, flags)
    found = posteriors(cli, frame.assign(w=1 / 150), frame, f"{flags} --weight w")
    assert found == pytest.approx(expected)
    assert "average 0.00667" in cli(f"train train.csv --target y {flags} --weight w").err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train notes.csv --model bernoulli --tfidf", "--tfidf has no effect"),
        ("train notes.csv --model nb --min-frequency 99", "No word of 'note'"),
        ("train play.csv --target Play --classes 2", "--classes has no effect"),
        ("train notes.csv --em", "the model is nb"),
        ("compare play.csv --models nb --model tan", "--model has no effect"),
        ("compare play.csv --models nb --fold-column Wind --cv 7", "--cv has no effect"),
    ],
)
def test_other_surprises_get_a_message(cli, command, message):
    assert message in cli(command).err
