"""Thresholds, the promises that choose them, referrals and held-out rows."""

import re
from itertools import takewhile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from tables import MODELS, mixed, saved

import nbcli
from nbcli import BayesClassifier
from nbcli.evaluation.thresholds import ScoredRows, safe_threshold

# Under maximum likelihood, the first new day has P(No, row) = 18/875 and P(Yes, row) = 1/189.
YES = 1 / 189 / (18 / 875 + 1 / 189)


def signal(n, seed=0, share=0.3):
    """One number, which is two standard deviations higher for the class yes."""
    rng = np.random.default_rng(seed)
    is_yes = rng.random(n) < share
    return pd.DataFrame({"x": rng.normal(2.0 * is_yes), "y": np.where(is_yes, "yes", "no")})


@pytest.mark.parametrize(("threshold", "decision"), [(YES, "Yes"), (YES + 1e-6, "No")])
def test_a_class_is_decided_from_its_threshold_up(cli, threshold, decision):
    cli("train play.csv --model nb --alpha 0")
    given = cli(f"predict model.joblib new.csv --threshold yes={threshold}").rows[0]
    cli(f"train play.csv --model nb --alpha 0 --threshold yes={threshold}")
    stored = cli("predict model.joblib new.csv").rows[0]
    (explained,) = cli("explain model.joblib new.csv --row 1 --format json").json["rows"]
    in_python = nbcli.load("model.joblib").predict(pd.read_csv("new.csv"))[0]
    assert {given["prediction"], stored["prediction"], explained["prediction"], in_python} == {
        decision
    }


def test_under_the_threshold_the_likeliest_other_class_is_decided(cli):
    cli(f"train {saved(mixed())} --model nb --threshold c1=0.9")
    run = cli("predict model.joblib train.csv")
    expected = [
        "c1" if second >= 0.9 else "c0" if first >= third else "c2"
        for first, second, third in run.posteriors
    ]
    assert [row["prediction"] for row in run.rows] == expected
    assert any(0.5 < second < 0.9 for _, second, _ in run.posteriors)


def test_a_flag_replaces_the_stored_rule(cli):
    cli("train play.csv --model nb --alpha 0 --costs '{yes: {no: 5}}'")
    run = cli("predict model.joblib new.csv --threshold yes=0.5")
    assert (run.rows[0]["prediction"], "risk_No" in run.rows[0]) == ("No", False)
    assert "--threshold replaces the model's --costs" in run.err


@pytest.mark.parametrize(
    "promise", ["min-precision yes=0.8", "min-recall yes=0.9", "max-error 0.08"]
)
def test_the_threshold_is_the_one_of_the_definition(cli, promise):
    """Folds in time are not random, so compare gives the same out-of-fold posteriors."""
    flags = f"{saved(signal(900).assign(day=np.arange(900)))} --target y --time-column day"
    cli(f"compare {flags} --models nb --cv 5 --predictions folds.csv")
    found = cli(f"train {flags} --model nb --{promise} --format json").json["decision"]
    folds = pd.read_csv("folds.csv")
    final = np.array(cli("predict model.joblib train.csv").posteriors)[folds.row - 1, 1]
    is_yes = (folds.actual == "yes").to_numpy()

    def counts(p_yes, threshold):
        if "error" in promise:
            chosen = np.maximum(p_yes, 1 - p_yes) >= threshold - 1e-13
            return ((p_yes > 0.5) == is_yes)[chosen].sum(), chosen.sum()
        chosen = p_yes >= threshold
        return is_yes[chosen].sum(), (is_yes if "recall" in promise else chosen).sum()

    def p_value(p_yes, threshold):
        hits, n = counts(p_yes, threshold)
        return stats.binom.sf(hits - 1, n, 0.92 if "error" in promise else float(promise[-3:]))

    # From the most generous threshold that passes a far stricter test, go on until one fails.
    scores = folds[["p_no", "p_yes"]].max(axis=1) if "error" in promise else folds.p_yes
    order = sorted(
        scores[is_yes] if "recall" in promise else scores, reverse="recall" not in promise
    )
    p_values = np.array([p_value(folds.p_yes.to_numpy(), threshold) for threshold in order])
    start = np.flatnonzero(p_values < 0.005)[-1]
    run = takewhile(lambda i: p_values[i] <= 0.05, range(start, len(order)))
    expected = order[max(i for i in run if p_value(final, order[i]) <= 0.05)]
    # Long lists are tested in steps of a few rows.
    assert abs(order.index(expected) - np.abs(np.array(order) - found["threshold"]).argmin()) <= 3
    expected = found["threshold"] - 1e-12
    share = np.divide(*counts(folds.p_yes.to_numpy(), expected))
    measure = promise.split()[0][4:]
    assert found["expected"][measure] == pytest.approx(1 - share if "error" in promise else share)


@pytest.mark.parametrize(
    "promise",
    [{"min_precision": {"yes": 0.8}}, pytest.param({"max_error": 0.07}, marks=pytest.mark.slow)],
)
def test_a_promise_holds_on_new_rows_in_most_runs(promise):
    """The new rows are quantiles of the two classes, so they add no noise of their own."""
    x = [stats.norm.ppf((np.arange(n) + 0.5) / n, mean) for n, mean in ((1400, 0), (600, 2))]
    fresh, truth = pd.DataFrame({"x": np.concatenate(x)}), np.repeat(["no", "yes"], [1400, 600])
    held = []
    for seed in range(40):
        model = BayesClassifier("nb", target="y", jobs=1, **promise).fit(signal(600, seed))
        decisions = model.predict(fresh)
        judged = decisions != "unsure" if "max_error" in promise else decisions == "yes"
        right = (decisions == truth)[judged].mean()
        held.append(right >= (0.93 if "max_error" in promise else 0.8))
        assert judged.mean() > 0.1
    assert np.mean(held) >= 0.85


def test_a_threshold_does_not_split_rows_that_the_model_takes_together():
    """Kinds a and b have precision 0.9 and 0.6, so 0.77 needs all of a and none of b."""
    sizes = [900, 100, 600, 400, 50, 950]
    frame = pd.DataFrame({"x": np.repeat(list("aabbcc"), sizes), "y": np.repeat([1, 0] * 3, sizes)})
    for seed in range(4):
        model = BayesClassifier("nb", target="y", min_precision={1: 0.75}, seed=seed).fit(frame)
        assert model.predict(pd.DataFrame({"x": list("abc")})).tolist() == [1, 0, 0]


def test_under_given_priors_the_promise_is_for_those_shares():
    keywords = {"priors": {"no": 0.9, "yes": 0.1}, "min_precision": {"yes": 0.7}}
    model = BayesClassifier("nb", target="y", **keywords).fit(signal(4000, share=0.5))
    fresh = signal(40_000, seed=1, share=0.1)
    assert 0.68 < (fresh.y[model.predict(fresh) == "yes"] == "yes").mean() < 0.78


@pytest.mark.parametrize(
    ("asked", "side"), [("min-precision yes=0.999", 1), ("max-error 0.0001", -1)]
)
def test_a_figure_out_of_reach_is_an_error_that_gives_the_best(cli, asked, side):
    command = f"train {saved(signal(300))} --model nb --{re.sub('[0-9.]+$', '', asked)}"
    err = cli(f"train train.csv --model nb --{asked}", code=1).err
    assert not Path("model.joblib").exists()
    best = float(re.search(r"can promise is ([\d.]+)\.", " ".join(err.split()))[1])
    cli(f"{command}{best}")
    cli(f"{command}{best + side * 0.001}", code=1)
    offers = re.findall(r"([\d.]+) (?:selects|decides) ([\d.]+%)", " ".join(err.split()))
    assert (len(offers) >= 3, float(offers[0][0])) == (True, best)
    expected = cli(f"{command}{offers[-1][0]} --format json").json["decision"]["expected"]
    assert f"{expected.get('selected') or expected['coverage']:.1%}" == offers[-1][1]


@pytest.mark.parametrize("setting", ["plain", "weighted", "clustered"])
def test_where_no_threshold_is_good_enough_few_runs_promise_one(setting):
    """Every list has a precision just under 0.5, however it is cut."""
    rng, promised = np.random.default_rng(0), 0
    size = 5 if setting == "clustered" else 1
    clusters = np.arange(1000) // size
    for _ in range(200):
        share = 0.8 if setting == "weighted" else 0.49
        hits, scores = (rng.random(1000) < share)[clusters], rng.random(1000)[clusters]
        weights = np.where(hits, 0.49 / share, 0.51 / (1 - share))
        rows = ScoredRows("min_precision", scores, hits, weights, clusters if size > 1 else None)
        promised += safe_threshold(rows, rows, 0.5) is not None
    assert promised <= 20


@pytest.mark.parametrize(
    "model",
    [
        m if m in ("nb", "aode", "complement") else pytest.param(m, marks=pytest.mark.slow)
        for m in MODELS
    ],
)
def test_every_model_refers_its_doubtful_rows(cli, model):
    frame = signal(400).eval("x = (x + 0.5).round().clip(0)").eval("z = (2 - x).clip(0)")
    flags = f"--target y --model {model} --max-error 0.15 --unsure review --format json"
    threshold = cli(f"train {saved(frame)} {flags}").json["decision"]["threshold"]
    run = cli("predict model.joblib train.csv")
    decisions = pd.Series([row["prediction"] for row in run.rows])
    assert (decisions == "review").tolist() == [max(p) < threshold - 1e-12 for p in run.posteriors]
    found, decided = (
        cli("evaluate model.joblib train.csv --format json").json,
        decisions != "review",
    )
    assert [found["coverage"], found["decided_accuracy"], found["accuracy"]] == pytest.approx(
        [decided.mean(), (decisions == frame.y)[decided].mean(), (decisions == frame.y).mean()]
    )


def test_compare_chooses_a_threshold_inside_each_fold(cli):
    command = f"compare {saved(signal(900))} --models nb,majority --cv 3 --max-error 0.06"
    run = cli(f"{command} --format json --predictions folds.csv -o best.joblib")
    found = {result["model"]: result for result in run.json["models"]}
    rows = pd.read_csv("folds.csv").query("model == 'nb' and prediction != 'unsure'")
    assert found["nb"]["coverage"] == pytest.approx(len(rows) / 900)
    assert found["nb"]["decided_accuracy"] == pytest.approx((rows.actual == rows.prediction).mean())
    assert found["nb"]["coverage"] < found["majority"]["coverage"] == 1
    assert (run.json["metric"], list(found), run.json["lead"]) == (
        "coverage",
        ["nb", "majority"],
        None,
    )
    assert "unsure" in cli("predict best.joblib train.csv").out


@pytest.mark.parametrize(
    ("promise", "metric"), [("min-precision", "recall:yes"), ("min-recall", "precision:yes")]
)
def test_under_a_promise_compare_ranks_by_what_is_left_to_gain(cli, promise, metric):
    flags = f"--models nb,tan --cv 2 --{promise} YES=0.6 --format json"
    found = cli(f"compare {saved(signal(300))} {flags}").json
    assert found["metric"] == metric
    assert found["models"][0][metric] >= found["models"][1][metric]


def test_a_word_for_referrals_needs_a_limit_on_the_error(cli):
    assert "--unsure has no effect" in cli("train play.csv --model nb --unsure review").err


def test_update_and_merge_keep_the_threshold_and_say_so(cli):
    command = f"train {saved(signal(600))} --model nb --min-precision yes=0.8 --format json"
    chosen = cli(command).json["decision"]
    alike = cli(f"update model.joblib {saved(signal(600, 1))} -o next.joblib --format json")
    assert alike.json["decision"] == chosen
    assert "chosen when the model had 600 rows" in alike.err
    assert "Warning" not in alike.err
    merged = cli("merge next.joblib model.joblib -o both.joblib --allow-repeats")
    assert "chosen when the model had 600 rows" in merged.err
    rarer = pd.concat([signal(2000, 2, share=0.03), pd.DataFrame({"x": [9], "y": ["maybe"]})])
    broken = cli(f"evaluate model.joblib {saved(rarer)}").out
    assert "breaks that promise" in " ".join(broken.split())
    assert "where 0.8 was promised" in cli("update model.joblib train.csv").err
    assert cli("predict model.joblib -", stdin="x\n3\n").rows[0]["prediction"] == "yes"


def test_a_star_in_the_costs_stands_for_the_classes_that_are_not_named(cli):
    cli(f"train {saved(mixed())} --model nb")
    short = "{'*': {review: 0.2, c0: 3}, c2: {review: 0.5}}"
    spelt_out = "{c0: {review: 0.2}, c1: {review: 0.2, c0: 3}, c2: {review: 0.5}}"
    runs = [cli("predict model.joblib train.csv --costs", costs) for costs in (short, spelt_out)]
    assert runs[0].out == runs[1].out
    assert "name 'c2', so '*' leaves it out" in runs[0].err
    rows = saved(mixed()[:2].assign(y=["c0", "never seen"]))
    run = cli(f"evaluate model.joblib {rows} --format json --costs", "{'*': {review: 0}}")
    assert (run.json["cost"], run.json["coverage"], run.json["decided_accuracy"]) == (0, 0, None)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--threshold yess=0.3", "Did you mean 'Yes'"),
        ("--min-recall maybe=0.3", "'maybe', which is not a class"),
        ("--threshold yes=0.3 --costs '{yes: {no: 2}}'", "each say how to decide"),
        ("--min-precision yes=0.6 --min-recall yes=0.6", "each say how to decide"),
        ("--max-error 0.4 --unsure no", "'no' is a class"),
        ("--holdout 0.01", "leaves no rows to test on"),
        ("--holdout 0.2 --group-column Wnid", "Did you mean 'Wind'"),
    ],
)
def test_bad_input_is_named(cli, flags, message):
    run = cli(f"train play.csv --model nb {flags}", code=None)
    assert (run.code in (1, 2), message in run.err, run.out) == (True, True, "")


def test_the_holdout_in_time_is_evaluate_on_the_latest_rows(cli):
    frame = mixed(300).assign(day=np.arange(300)[::-1])
    flags = "--target y --model tan --time-column day"
    found = cli(f"train {saved(frame)} {flags} --holdout 0.2 -o all.joblib --format json").json
    cli(f"train train.csv {flags}")
    assert cli("predict all.joblib train.csv").out == cli("predict model.joblib train.csv").out
    cli(f"train {saved(frame[60:])} {flags}")
    expected = cli(f"evaluate model.joblib {saved(frame[:60])} --format json").json
    for name in ("rows", "accuracy", "log_loss", "auc"):
        assert found["holdout"][name] == pytest.approx(expected[name])


def test_held_out_groups_are_new_to_the_model(cli):
    """Each patient's label is noise, and their code gives it away."""
    patients = np.arange(600) // 6
    labels = np.random.default_rng(0).choice(["a", "b"], 100)[patients]
    saved(pd.DataFrame({"patient": patients, "code": [f"k{p}" for p in patients], "y": labels}))
    command, no_groups = "train train.csv --model nb --format json", "--group-column none"
    at_random = cli(f"{command} --holdout 0.3 --ignore patient {no_groups}").json["holdout"]
    by_group = cli(f"{command} --holdout 0.3 --group-column patient").json["holdout"]
    assert (at_random["rows"], by_group["rows"], at_random["accuracy"] > 0.95) == (180, 180, True)
    low, high = by_group["intervals"]["accuracy"]
    thirty_patients = stats.binomtest(round(by_group["accuracy"] * 30), 30).proportion_ci(
        0.95, "wilson"
    )
    assert (low, high) == pytest.approx(thirty_patients)
    assert high < 0.8
    cli(f"{command} --max-error 0.1 --ignore patient {no_groups}")
    assert "cannot be met" in cli(f"{command} --max-error 0.1 --group-column patient", code=1).err


def test_the_forms_of_trains_result_agree(cli):
    command = f"train {saved(signal(400))} --model nb --min-recall yes=0.8 --holdout 0.25"
    found, (line,) = cli(f"{command} --format json").json, cli(f"{command} --format csv").rows
    assert float(line["threshold"]) == found["decision"]["threshold"]
    assert float(line["accuracy"]) == found["holdout"]["accuracy"]
    text = cli(f"{command} --format md").out
    assert f"{found['decision']['expected']['recall']:.1%}" in text
    assert f"| accuracy | {found['holdout']['accuracy']:.4f} |" in text
    keywords = {"target": "y", "min_recall": {"yes": 0.8}, "holdout": 0.25}
    model = BayesClassifier("nb", **keywords).fit(signal(400))
    assert model.operating_point_["threshold"] == pytest.approx(found["decision"]["threshold"])
    assert model.holdout_["log_loss"] == pytest.approx(found["holdout"]["log_loss"])
