"""evaluate: fairness, KS and Gini, bands of score, one top list, and tables of many classes."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from tables import saved

import nbcli

COMMAND = "evaluate model.joblib test.csv --class good"


def applicants(n, seed):
    rng = np.random.default_rng(seed)
    region = rng.choice(["north", "south", "west"], n, p=[0.5, 0.3, 0.2])
    income = rng.normal(0.8 * (region == "north")).round(1)
    y = np.where(income + rng.normal(size=n) > 0, "good", "bad")
    return pd.DataFrame({"income": income, "region": region, "y": y})


@pytest.fixture
def rows(cli):
    """The test rows with their predictions, from a model that does not know the region."""
    cli(f"train {saved(applicants(600, 0).drop(columns='region'))} --model nb")
    frame = applicants(900, 1)
    predicted = pd.DataFrame(cli(f"predict model.joblib {saved(frame, 'test.csv')}").rows)
    return frame.assign(selected=predicted.prediction == "good", p=predicted.p_good.astype(float))


def test_the_figures_are_fairlearns(cli, rows):
    metrics = pytest.importorskip("fairlearn.metrics")
    (found,) = cli(f"{COMMAND} --by region --format json").json["fairness"]
    given, by = (rows.y == "good", rows.selected), {"sensitive_features": rows.region}
    expected = {
        "selection_ratio": metrics.demographic_parity_ratio(*given, **by),
        "recall_gap": metrics.true_positive_rate_difference(*given, **by),
        "false_positive_gap": metrics.false_positive_rate_difference(*given, **by),
    }
    assert (found["column"], found["class"]) == ("region", "good")
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert all(low < found[name] < high for name, (low, high) in found["intervals"].items())
    in_python = nbcli.load("model.joblib").evaluate(
        pd.read_csv("test.csv"), by="region", class_="good"
    )
    assert in_python["fairness"][0]["recall_gap"] == found["recall_gap"]


def test_the_interval_of_a_gap_is_newcombes(cli):
    """His first example: 56 of 70 against 48 of 80 gives 0.0524 to 0.3339."""
    cli("train - --model nb", stdin="x,y\n" + "a,good\nb,bad\n" * 5)
    x, sex = np.repeat(list("abab"), [56, 14, 48, 32]), np.repeat(["f", "m"], [70, 80])
    saved(pd.DataFrame({"x": x, "sex": sex, "y": "good"}), "test.csv")
    (found,) = cli(f"{COMMAND} --by sex --format json").json["fairness"]
    assert found["intervals"]["recall_gap"] == pytest.approx([0.0524, 0.3339], abs=5e-5)
    assert (found["selection_ratio"], found["false_positive_gap"]) == (pytest.approx(0.75), None)


def test_each_figure_is_a_gate_that_a_small_group_does_not_decide(cli, rows):
    rates = rows.groupby("region").selected.mean()
    ratio = rates.min() / rates.max()
    tiny = pd.DataFrame({"income": [-5] * 6, "region": "isle", "y": "good"})
    saved(pd.concat([rows[list(tiny)], tiny]), "test.csv")
    command = f"{COMMAND} --by region --fail-over recall_gap=0.6 --fail-under selection_ratio="
    assert "left out: isle" in " ".join(cli(f"{command}{ratio - 0.01}").out.split())
    run = cli(f"{command}{ratio + 0.01} --format json", code=3)
    assert f"selection_ratio by 'region' is {ratio:.6g}" in run.err
    assert [gate["passed"] for gate in run.json["gates"]] == [False, True]
    assert run.json["fairness"][0]["small"]["selection_ratio"] == ["isle"]
    assert "--by" in cli(f"{COMMAND} --fail-under selection_ratio=0.8", code=1).err
    assert "nbcli evaluate" in cli("compare test.csv --fail-over recall_gap=0.1", code=2).err


def test_ks_gini_and_the_bands(cli, rows):
    found, is_good = cli(f"{COMMAND} --format json").json, rows.y == "good"
    sides = rows.p[is_good], rows.p[~is_good]
    wins = stats.mannwhitneyu(*sides).statistic / len(sides[0]) / len(sides[1])
    assert [found["ks"], found["gini"]] == pytest.approx([stats.ks_2samp(*sides)[0], 2 * wins - 1])
    assert (len(found["bands"]), sum(band["rows"] for band in found["bands"])) == (10, 900)
    for band in found["bands"]:
        inside = rows.p.between(band["low"] - 1e-12, band["high"] + 1e-12)
        expected = [inside.sum(), rows.p[inside].mean(), is_good[inside].mean()]
        assert [band["rows"], band["predicted"], band["observed"]] == pytest.approx(expected)


@pytest.mark.parametrize(("top", "n"), [("70", 70), ("5%", 45), ("5000", 900)])
def test_top_measures_the_list_that_predict_gives(cli, rows, top, n):
    listed = cli(f"predict model.joblib test.csv --class good --top {top} --keep y").rows
    hits = sum(row["y"] == "good" for row in listed)
    found = cli(f"{COMMAND} --top {top} --format json").json["top"]
    expected = [n, hits / n, hits / (rows.y == "good").sum()]
    assert [found["rows"], found["precision"], found["recall"]] == pytest.approx(expected)
    assert f"The {n} rows likeliest to be 'good'" in cli(f"{COMMAND} --top {top}").out


def test_many_classes_show_the_weakest_and_the_commonest_confusions(cli):
    frame = pd.DataFrame({"x": np.arange(1400) % 70}).map("k{}".format).eval("y = x")
    cli(f"train {saved(frame)} --model nb")
    frame.loc[frame.index[frame.y == "k41"][:15], "x"] = "k7"
    command = f"evaluate model.joblib {saved(frame, 'test.csv')}"
    lines = [line.split() for line in cli(command).out.splitlines()]
    assert len(lines) < 80
    assert ["k41", "k7", "15", "75.0%"] in lines
    assert [line[0] for line in lines if line[1:2] == ["20"]][:2] == ["k41", "k7"]
    assert len(cli(f"{command} --format json").json["by_class"]) == 70


def test_strict_fails_on_a_share_of_unseen_values_and_warnings_name_their_model(cli):
    cli(f"train {saved(applicants(600, 0))} --model nb")
    cli("train train.csv --model tan -o twin.joblib")
    cli("train train.csv --model nb --ignore region -o blind.joblib")
    frame = applicants(400, 1)
    frame.loc[:2, "region"] = "isle"
    assert "'isle' (3)" in cli(f"evaluate model.joblib {saved(frame)} --strict").err
    frame.loc[:39, "region"] = "isle"
    assert "'isle' (40)" in cli(f"evaluate model.joblib {saved(frame)} --strict", code=1).err
    for pair, names in {
        "model.joblib train.csv --against twin.joblib": "model.joblib and twin.joblib:",
        "blind.joblib train.csv --against twin.joblib": "Warning: twin.joblib:",
    }.items():
        err = " ".join(cli(f"evaluate {pair}").err.split())
        assert (err.count("not seen in training"), names in err) == (1, True)
