"""evaluate: intervals, lift, groups, a second model, gates, and rows that a model learned from."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn import metrics
from tables import categories, mixed, saved, stories

import nbcli
from nbcli.evaluation.contrast import contrast
from nbcli.evaluation.intervals import Intervals
from nbcli.evaluation.measured import Evaluation
from nbcli.evaluation.metrics import CLASS_METRICS, Predictions, measure, stepped_auc
from nbcli.learning.policy import Policy

Z = stats.norm.ppf(0.975)


def wilson(hits):
    return list(stats.binomtest(int(hits.sum()), len(hits)).proportion_ci(0.95, "wilson"))


def around_the_mean(values):
    return list(stats.norm.interval(0.95, np.mean(values), stats.sem(values)))


def with_skew(values):
    """Johnson's correction of the upper end."""
    low, high = around_the_mean(values)
    return [
        low,
        high + stats.skew(values) / len(values) ** 0.5 * (2 * Z**2 + 1) / 6 * stats.sem(values),
    ]


def delong(positive, *scores):
    """The interval of one model's AUC, or of two models' difference, from all pairs of rows."""
    wins = [(np.sign(s[positive, None] - s[~positive]) + 1) / 2 for s in scores]
    pairs = wins[0] - sum(wins[1:])
    variance = sum(stats.sem(pairs.mean(axis)) ** 2 for axis in (0, 1))
    return list(stats.norm.interval(0.95, pairs.mean(), np.sqrt(variance)))


def predicted(cli, model="model.joblib", rows="test.csv"):
    run = cli(f"predict {model} {rows}")
    return np.array([row["prediction"] for row in run.rows]), np.array(run.posteriors)


@pytest.fixture
def rows(cli):
    """A test file of two classes, for the models model.joblib and other.joblib."""
    cli(f"train {saved(categories(300, classes=2))} --model tan")
    cli("train train.csv --model nb --ignore f0 -o other.joblib")
    frame = categories(405, seed=1, classes=2)
    saved(
        frame.assign(region=["North", "south", "north", "", "North"] * 80 + ["Isle"] * 5),
        "test.csv",
    )
    return frame


def made_up(n, shares, rng, noise=1.0, labels=None):
    labels = rng.choice(len(shares), n, p=shares) if labels is None else labels
    scores = np.log(shares) + 1.5 * np.eye(len(shares))[labels]
    posteriors = special.softmax(scores + noise * rng.normal(size=scores.shape), axis=1)
    return Predictions(labels, posteriors, posteriors.argmax(axis=1), np.ones(n))


def evaluation(predictions):
    names = tuple(map(chr, range(97, 97 + predictions.n_classes)))
    policy = Policy(names, names)
    found = measure(predictions, policy, [f"{m}:{c}" for m in CLASS_METRICS for c in names])
    return Evaluation("", "", names, policy, predictions, found)


def test_intervals_are_wilsons_delongs_and_the_standard_errors(cli, rows):
    found = cli("evaluate model.joblib test.csv --format json --costs '{c1: {c0: 1.5}}'").json
    _, posteriors = predicted(cli)
    is_second, chosen = (rows.y == "c1").to_numpy(), posteriors[:, 1] > 0.4
    expected = {
        "accuracy": wilson(chosen == is_second),
        "log_loss": with_skew(-np.log(posteriors[range(405), is_second.astype(int)])),
        "brier": with_skew((posteriors[:, 1] - is_second) ** 2),
        "cost": with_skew((chosen != is_second) * np.where(is_second, 1.5, 1)),
    }
    for name, ends in expected.items():
        assert found["intervals"][name] == pytest.approx(ends), name
    # The AUC's is Wilson's, for as many rows as DeLong's variance is worth.
    area, error = found["auc"], np.ptp(delong(is_second, posteriors[:, 1])) / 2 / Z
    worth = round(area * (1 - area) / error**2)
    expected["auc"] = wilson(np.arange(worth) < round(area * worth))
    assert found["intervals"]["auc"] == pytest.approx(expected["auc"], abs=0.002)
    assert found["class_intervals"]["c1"]["recall"] == pytest.approx(wilson(chosen[is_second]))
    assert found["class_intervals"]["c1"]["precision"] == pytest.approx(wilson(is_second[chosen]))
    others = "balanced_accuracy", "macro_f1", "calibration_error", "coverage", "decided_accuracy"
    assert found["intervals"].keys() == {*expected, *others, "ks", "gini"}


def test_means_over_classes_agree_with_resampling_the_rows():
    rng = np.random.default_rng(0)
    rows = made_up(900, [0.5, 0.3, 0.2], rng)
    counts = rng.multinomial(900, np.full(900, 1 / 900), 3000)
    truths, chosen = np.eye(3)[rows.labels], np.eye(3)[rows.decisions]
    right, sizes = counts @ (truths * chosen), counts @ truths
    f1 = 2 * right / (sizes + counts @ chosen)
    resampled = {
        "balanced_accuracy": (right / sizes).mean(1),
        "macro_f1": f1.mean(1),
        "f1:c": f1[:, 2],
    }
    found = evaluation(rows).intervals
    for name, values in resampled.items():
        assert found[name] == pytest.approx(np.quantile(values, [0.025, 0.975]), abs=0.005)


@pytest.mark.parametrize("weighted", [pytest.param(False, marks=pytest.mark.slow), True])
def test_the_intervals_cover_about_95_percent(weighted):
    rng, shares, covered = np.random.default_rng(0), [0.5, 0.3, 0.2], []
    truth = evaluation(made_up(150_000, shares, rng)).metrics
    for _ in range(150):
        rows = made_up(400, shares, rng)
        rows.weights[:] = rng.gamma(2, 5, 400) if weighted else 1
        ends = evaluation(rows).intervals
        covered.append({name: low <= truth[name] <= high for name, (low, high) in ends.items()})
    shares = pd.DataFrame(covered).mean().drop(["coverage"])
    assert shares.min() >= 0.89
    assert shares.drop("calibration_error").mean() == pytest.approx(0.95, abs=0.015)


@pytest.mark.parametrize(
    ("n", "shares", "noise", "names"),
    [
        (500, [0.98, 0.02], 0.6, ["auc", "macro_f1", "f1:b"]),
        (300, [1 / 40] * 40, 0.5, ["macro_f1", "f1:b"]),
    ],
)
def test_the_intervals_cover_with_ten_positive_rows_and_with_many_classes(n, shares, noise, names):
    rng, covered = np.random.default_rng(0), []
    large = made_up(4_000_000 // (len(shares) + 8), shares, rng, noise)
    policy = evaluation(large[:200]).policy
    truth = measure(large, policy, ["f1:b"])
    for _ in range(200):
        rows = made_up(n, shares, rng, noise)
        values = measure(rows, policy, ["f1:b"])
        ends = Intervals(rows, policy).around({name: values[name] for name in names})
        covered.append([not (truth[x] < low or truth[x] > high) for x, (low, high) in ends.items()])
    assert np.mean(covered, axis=0).min() >= 0.92


def test_a_perfect_score_on_few_rows_is_not_certain():
    ends = evaluation(made_up(12, [0.5, 0.5], np.random.default_rng(0), noise=0.01)).intervals
    for name in ("accuracy", "balanced_accuracy", "macro_f1", "auc", "f1:a"):
        assert (ends[name][0] < 0.92, ends[name][1]) == (True, 1), name


def test_the_auc_of_many_rows_takes_shortcuts_that_change_little(monkeypatch):
    rows = made_up(60_000, [0.97, 0.03], np.random.default_rng(0))
    scores, positive = rows.posteriors[:, 1], rows.labels == 1
    for each in (scores**0.3, scores**40, scores.round(1)):
        expected = metrics.roc_auc_score(positive, each)
        assert stepped_auc(each, positive) == pytest.approx(expected, abs=1e-6)
    sampled = evaluation(rows).intervals["auc"]
    monkeypatch.setattr("nbcli.evaluation.influence.MAX_RANKED_CLASS_ROWS", 10**6)
    assert np.ptp(sampled) == pytest.approx(np.ptp(evaluation(rows).intervals["auc"]), rel=0.02)


@pytest.mark.parametrize("flag", ["", "--class C0", "--class c1"])
def test_the_lift_is_that_of_the_first_rows_by_posterior(cli, rows, flag):
    name = flag[-2:].lower() or rows.y.value_counts().idxmin()
    scores = pd.Series(predicted(cli)[1][:, int(name[1])]).sort_values(
        ascending=False, kind="stable"
    )
    hits = (rows.y == name)[scores.index]
    found = cli(f"evaluate model.joblib test.csv --format json {flag}").json["lift"]
    assert [tenth["rows"] for tenth in found] == [41, 81, 122, 162, 203, 243, 284, 324, 365, 405]
    for tenth in found:
        first = hits.iloc[: tenth["rows"]]
        assert list(tenth.values())[1:] == pytest.approx(
            [
                first.mean(),
                first.sum() / hits.sum(),
                first.mean() / hits.mean(),
                scores[first.index[-1]],
            ]
        )
    lines = cli(f"evaluate model.joblib test.csv --format csv --lift {flag}").rows
    assert [float(line["lift"]) for line in lines] == [tenth["lift"] for tenth in found]


def test_groups_have_their_own_metrics_and_shares_of_the_decisions(cli, rows):
    command = "evaluate model.joblib test.csv --by REGION --by f0"
    groups = cli(f"{command} --format json").json["groups"]
    assert [(g["column"], g["value"], g["rows"], g["small"]) for g in groups[:4]] == [
        ("region", "Isle", 5, True),
        ("region", "North", 240, False),
        ("region", "south", 80, False),
        ("region", None, 80, False),
    ]
    decisions, posteriors = predicted(cli)
    for group in groups[4:]:
        inside = (rows.f0 == group["value"]).to_numpy()
        truth, chosen = rows.y[inside], decisions[inside]
        assert group["auc"] == pytest.approx(metrics.roc_auc_score(truth, posteriors[inside, 1]))
        assert group["intervals"]["accuracy"] == pytest.approx(wilson(truth == chosen))
        assert group["selected"] == pytest.approx({c: (chosen == c).mean() for c in ("c0", "c1")})
    lines = cli(f"{command} --format csv").rows[1:]
    assert [float(line["accuracy"]) for line in lines] == [group["accuracy"] for group in groups]
    assert "| Isle small | 5 |" in cli(f"{command} --format md").out


def test_many_numbers_make_bands_and_many_words_an_error(cli, rows):
    many = pd.concat([rows] * 3)[:1200].assign(age=range(1200), name=[f"n{i}" for i in range(1200)])
    run = cli(f"evaluate model.joblib {saved(many)} --by age --format json")
    assert [group["value"] for group in run.json["groups"]][:2] == ["0 to 239", "240 to 479"]
    assert "has 1,200 values" in cli("evaluate model.joblib train.csv --by name", code=1).err


def test_a_difference_is_paired_by_row(cli, rows):
    (ours, p), (theirs, q) = predicted(cli), predicted(cli, "other.joblib")
    at = range(405), (rows.y == "c1").astype(int)
    expected = {
        "": around_the_mean(np.log(q[at] / p[at])),
        "--metric accuracy": around_the_mean((ours == rows.y) * 1.0 - (theirs == rows.y)),
        "--metric auc": delong((rows.y == "c1").to_numpy(), p[:, 1], q[:, 1]),
    }
    for flags, ends in expected.items():
        command = f"evaluate model.joblib test.csv --against other.joblib --format json {flags}"
        found = cli(command).json["against"]
        assert [found["low"], found["high"]] == pytest.approx(
            ends, abs=1e-3 if "auc" in flags else None
        )
        assert found["difference"] == pytest.approx(np.mean(ends))


@pytest.mark.parametrize("metric", ["balanced_accuracy", "macro_f1", "f1:b", "precision:c"])
def test_other_differences_agree_with_a_paired_bootstrap(metric):
    rng = np.random.default_rng(0)
    ours = made_up(1500, [0.5, 0.3, 0.2], rng)
    theirs = made_up(1500, [0.5, 0.3, 0.2], rng, 1.2, ours.labels)
    theirs.decisions[:700] = ours.decisions[:700]
    counts, truths = rng.multinomial(1500, np.full(1500, 1 / 1500), 1500), np.eye(3)[ours.labels]

    def resampled(chosen):
        right, sizes, decided = counts @ (truths * chosen), counts @ truths, counts @ chosen
        f1 = 2 * right / (sizes + decided)
        means = {"balanced_accuracy": (right / sizes).mean(1), "macro_f1": f1.mean(1)}
        return (means | {"f1:b": f1[:, 1], "precision:c": (right / decided)[:, 2]})[metric]

    differences = resampled(np.eye(3)[ours.decisions]) - resampled(np.eye(3)[theirs.decisions])
    result = evaluation(ours)
    found = contrast(result, metric, "", theirs, result.policy, metric)
    assert found.high - found.low == pytest.approx(2 * Z * differences.std(), rel=0.06)


def test_only_a_clearly_worse_model_fails(cli, rows):
    cli(f"train {saved(categories(300, classes=2)[:290])} --model tan -o twin.joblib")
    gate = "test.csv --fail-if-worse --format json --against"
    run = cli(f"evaluate other.joblib {gate} model.joblib", code=3)
    assert (run.json["against"]["worse"], run.json["gates"][0]["passed"]) == (True, False)
    assert "log loss is worse than that of model.joblib" in run.err
    cli(f"evaluate model.joblib {gate} other.joblib")
    pairs = ("model", "twin"), ("twin", "model")
    found = [cli(f"evaluate {a}.joblib {gate} {b}.joblib").json["against"] for a, b in pairs]
    assert found[0]["difference"] == -found[1]["difference"] != 0


def test_both_models_are_charged_the_first_ones_costs(cli, rows):
    cli("train train.csv --model tan --costs", "{'*': {review: 0.3}, c1: {c0: 4, review: 0.3}}")
    found = cli("evaluate model.joblib test.csv --against other.joblib --format json").json
    theirs = predicted(cli, "other.joblib")[0]
    cost = np.mean((theirs != rows.y) * np.where(rows.y == "c1", 4, 1))
    assert (found["against"]["metric"], found["against"]["value"]) == ("cost", pytest.approx(cost))
    assert found["against"]["difference"] == pytest.approx(found["cost"] - cost)


def test_gates_by_class_are_in_the_json(cli):
    cli("train play.csv --model nb")  # of its training rows it misses one No, as a Yes
    gates = "--fail-under recall:no=0.9,precision:YES=90% --fail-over f1:no=0.9"
    run = cli(f"evaluate model.joblib play.csv {gates} -o out.json --format json", code=3)
    found = json.loads(Path("out.json").read_text())["gates"]
    assert [(gate["metric"], gate["limit"], gate["value"], gate["passed"]) for gate in found] == [
        ("recall:No", 0.9, pytest.approx(4 / 5), False),
        ("precision:Yes", 0.9, pytest.approx(9 / 10), True),
        ("f1:No", 0.9, pytest.approx(8 / 9), True),
    ]
    assert (run.out, "recall:No is 0.8, which is 0.1 under 0.9" in run.err) == ("", True)


def test_a_class_in_a_gate_may_have_signs_in_its_name(cli):
    table = "x,y\n" + 'a,"<=50K, net"\nb,>50K\n' * 5
    cli("train - --model nb", stdin=table)
    gates = "recall:<=50K, net=0.5, auc:>50K=0.5"
    found = cli("evaluate model.joblib - --format json --fail-under", gates, stdin=table).json
    assert [gate["metric"] for gate in found["gates"]] == ["recall:<=50K, net", "auc:>50K"]


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        ("--by Wnid", 1, "Did you mean 'Wind'"),
        ("--class Yess", 1, "Did you mean 'Yes'"),
        ("--fail-under recall:Maybe=0.5", 1, "'Maybe', which is not a class"),
        ("--fail-under recall=0.5", 2, "recall needs a class"),
        ("--fail-under brier:Yes=0.5", 2, "not a metric of one class"),
        ("--fail-over psi=0.2", 2, "nbcli drift"),
        ("--against model.joblib --metric acuracy", 2, "Did you mean 'accuracy'"),
        ("--against model.joblib --metric seconds", 1, "row by row"),
        ("--against wind.joblib", 1, "different targets"),
        ("--against wind.joblib -o wind.joblib", 1, "wind.joblib"),
    ],
)
def test_bad_input_is_named(cli, flags, code, message):
    cli("train play.csv --model nb")
    cli("train play.csv --model nb --target Wind -o wind.joblib")
    run = cli(f"evaluate model.joblib play.csv {flags}", code=code)
    assert (message in run.err, run.out, "trained on" in run.err) == (True, "", False)


@pytest.mark.parametrize("table", [mixed, stories])
def test_training_rows_are_recognised_however_they_come(cli, table):
    frame, fresh = table(400), table(300, seed=1)

    def share(rows, model="model.joblib"):
        run = cli(f"evaluate {model} {saved(rows, 'test.csv')} --format json")
        assert ("was trained on" in run.err) == bool(run.json["learned_share"])
        return run.json["learned_share"]

    cli(f"train {saved(frame)} --model nb")
    assert share(frame.iloc[::-1, ::-1]) == 1
    assert share(frame.sample(50, random_state=0)) == pytest.approx(1, abs=0.05)
    assert share(pd.concat([fresh, frame[:100]])) == pytest.approx(0.25, abs=0.02)
    assert share(fresh) == 0
    cli(f"train {saved(fresh)} --model nb -o other.joblib")
    cli("merge model.joblib other.joblib -o both.joblib")
    cli(f"update model.joblib {saved(fresh.assign(y='a new first class'))}")
    assert share(frame[:200]) > 0.95
    assert share(fresh[:200], "both.joblib") > 0.95
    assert "count twice" in cli("update model.joblib train.csv", code=1).err


@pytest.mark.parametrize(("n", "columns"), [(300, 3), (300, 6), (21_000, 3), (21_000, 10)])
def test_rows_that_repeat_by_nature_are_not_taken_for_training_rows(cli, n, columns):
    cli(f"train {saved(categories(n, columns=columns))} --model nb")
    cli(f"evaluate model.joblib {saved(categories(n, 1, columns=columns), 'test.csv')} --strict")
    assert "was trained on the rows" in cli("evaluate model.joblib train.csv --strict", code=1).err


def test_python_gives_the_fields_of_the_json(cli, rows):
    flags = "--by region --against other.joblib --class c0 --fail-under recall:c0=0.1"
    expected = cli(f"evaluate model.joblib test.csv {flags} --format json").json
    frame, model = pd.read_csv("test.csv"), nbcli.load("model.joblib")
    asked = {"against": nbcli.load("other.joblib"), "class_": "c0", "fail_under": "recall:c0=0.1"}
    for found in (
        model.evaluate(frame, by="region", **asked),
        model.evaluate(rows.drop(columns="y"), rows.y, by=frame.region, **asked),
    ):
        for name in ("accuracy", "intervals", "lift", "gates", "confusion"):
            assert found[name] == expected[name]
        assert found["against"]["low"] == expected["against"]["low"]
        assert [g["selected"] for g in found["groups"]] == [
            g["selected"] for g in expected["groups"]
        ]


def test_the_report_has_each_part(cli, rows):
    cli("train train.csv --model tan --max-error 0.05")
    asked = "--by region --against other.joblib --fail-under coverage=1 --report page.html"
    cli(f"evaluate model.joblib test.csv {asked}", code=3)
    page = Path("page.html").read_text()
    parts = "95% interval", "Lift: ", "Error against coverage", "By region"
    for part in (*parts, "a difference of", "Failed: coverage", "A row gets a class where"):
        assert part in page
    assert ">decided c1</th>" in page


@pytest.mark.parametrize("command", ["evaluate model.joblib", "drift model.joblib", "check"])
def test_an_output_files_ending_gives_its_format(cli, command):
    cli("train play.csv --model nb")
    for ending, start in {"json": "{", "md": "**", "csv": ("model,", "name,", "kind,")}.items():
        cli(f"{command} play.csv -o result.{ending}")
        assert Path(f"result.{ending}").read_text().startswith(start)
    cli(f"{command} play.csv -o result.csv --format json")
    assert json.loads(Path("result.csv").read_text())["rows"] == 14


def test_groups_of_the_wrong_length_are_blamed_on_by():
    X, y = {"tag": list("uuvv")}, list("aabb")
    with pytest.raises(ValueError, match="X has 4 rows, but by has 2"):
        nbcli.BayesClassifier("nb").fit(X, y).evaluate(X, y, by=np.arange(2))
