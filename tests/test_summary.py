"""What a model relies on: importances, effects and interactions."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special
from tables import MODELS, categories, mixed, saved, stories, xor

import nbcli

RELEASED = Path(__file__).parent / "fixtures/format1"


def summary(cli, frame, flags=""):
    cli(f"train {saved(frame)} --target y {flags}")
    return cli("explain model.joblib --format json").json


def importances(found):
    return {feature["name"]: feature["importance"] for feature in found["features"]}


def feature(found, name):
    return next(each for each in found["features"] if each["name"] == name)


def drawn(log_odds, rng):
    return np.where(rng.random(len(log_odds)) < special.expit(log_odds), "yes", "no")


def centred_terms(cli, command, prior, weights=None):
    """Each feature's u, (rows, classes), from the terms that explain gives for the rows."""
    logs = {}
    for row in cli(f"{command} --format json").json["rows"]:
        for term in row["terms"]:
            logs.setdefault(term["name"], []).append(list(term["log"].values()))
    by_class = {
        name: np.array(log) - (np.array(log) @ prior)[:, None] for name, log in logs.items()
    }
    return {name: u - np.average(u, 0, weights) for name, u in by_class.items()}


@pytest.mark.parametrize(
    "model",
    [
        m
        if m in ("nb", "tan", "aode", "multinomial", "auto")
        else pytest.param(m, marks=pytest.mark.slow)
        for m in MODELS
    ],
)
def test_the_summary_is_the_mean_of_the_rows_terms(cli, model):
    frame = mixed(120, gaps=0.08).assign(story=stories().story)
    stored = summary(cli, frame, f"--model {model}")
    found = cli("explain model.joblib train.csv --summary --format json").json
    prior = np.array(list(found["prior"].values()))
    u = centred_terms(cli, "explain model.joblib train.csv", prior)
    sizes = {name: np.abs(u[name]).mean(axis=0) @ prior for name in frame.columns.drop("y")}
    shares = {name: size / sum(sizes.values()) for name, size in sizes.items()}

    assert importances(found) == pytest.approx(shares, abs=1e-9)
    assert importances(stored) == pytest.approx(shares, abs=1e-9)
    assert list(importances(found).values()) == sorted(importances(found).values(), reverse=True)
    for name in ("f1", "size", "story"):
        effect = feature(found, name)["effect"]
        assert effect
        for entry in effect:
            if entry["value"] is None:
                inside = frame[name].isna()
            elif name == "story":
                inside = frame.story.str.contains(rf"\b{entry['value']}\b")
            elif "low" in entry:
                assert {entry["low"], entry["high"]} <= set(frame[name])
                inside = frame[name].between(entry["low"], entry["high"])
            else:
                inside = frame[name] == entry["value"]
            assert entry["rows"] == inside.sum()
            assert list(entry["log"].values()) == pytest.approx(u[name][inside].mean(0), abs=1e-9)


def test_rows_count_by_their_weights(cli):
    frame, weights = categories(60), np.arange(60) % 3 + 1.0
    found = summary(cli, frame.assign(w=weights), "--model nb --weight w")
    copied = summary(cli, frame.loc[frame.index.repeat(weights)], "--model nb")
    assert importances(found) == pytest.approx(importances(copied))


def test_an_interaction_is_the_shrunken_mean_of_what_the_effects_leave(cli):
    frame = xor(300, noise=0)
    found = summary(cli, frame, "--model tan")
    prior = np.array(list(found["prior"].values()))
    u = centred_terms(cli, "explain model.joblib train.csv", prior)
    u = {name: pd.DataFrame(u[name]) for name in ("left", "right")}
    rest = sum(u[name] - u[name].groupby(frame[name]).transform("mean") for name in u)
    cells = rest.groupby([frame.left, frame.right])
    rows = cells.transform("size")
    shrunken = cells.transform("mean").mul(rows / (rows + 5), axis=0)
    scale = sum(each.abs().mean() @ prior for each in u.values())

    (pair,) = found["interactions"]
    assert pair["importance"] == pytest.approx(shrunken.abs().mean() @ prior / scale)


def test_both_columns_of_an_xor_matter_and_are_the_first_interaction(cli):
    found = summary(cli, xor(1000))
    shares = importances(found)
    assert min(shares.pop("left"), shares.pop("right")) > 0.1
    assert max(shares.values()) < 0.04
    assert sorted(found["interactions"][0]["features"]) == ["left", "right"]
    assert "its interaction with right" in " ".join(cli("explain model.joblib").out.split())


@pytest.mark.parametrize("model", ["spode", "tan", "aode", "bn"])
def test_a_model_with_parents_has_the_xor_as_its_first_interaction(cli, model):
    found = summary(cli, xor(1000), f"--model {model}")
    assert sorted(found["interactions"][0]["features"]) == ["left", "right"]


def test_naive_bayes_has_no_interactions(cli):
    assert summary(cli, xor(), "--model nb")["interactions"] == []


@pytest.mark.parametrize("model", ["auto", "nb"])
def test_a_u_shape_is_drawn_and_noise_gets_under_four_percent(cli, model):
    rng = np.random.default_rng(0)
    age, pay = rng.uniform(20, 70, 3000).round(1), rng.normal(size=3000)
    frame = pd.DataFrame({"age": age, "pay": pay, "noise": rng.normal(size=3000)})
    frame["team"] = rng.choice(list("abcde"), 3000)
    frame["y"] = drawn(((age - 45) / 10) ** 2 - 2 + 1.5 * pay, rng)
    found = summary(cli, frame, f"--model {model}")

    effect = feature(found, "age")["effect"]
    ages, heights = np.array([(e["value"], e["log"]["yes"] - e["log"]["no"]) for e in effect]).T
    assert np.corrcoef(heights, (ages - 45) ** 2)[0, 1] > 0.9
    assert min(heights[0], heights[-1]) > heights.min() + 1
    assert 35 < ages[heights.argmin()] < 55
    assert max(importances(found)["noise"], importances(found)["team"]) < 0.04


def test_a_duplicated_column_shares_its_importance_with_its_copy(cli):
    """The two signals are equally strong, so each should have half, whatever the copies."""
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 3000)).round(2)
    frame = pd.DataFrame({"a": a, "b": b, "copy": a, "y": drawn(1.5 * (a + b), rng)})
    shares = importances(summary(cli, frame))
    assert shares["b"] == pytest.approx(0.5, abs=0.1)
    assert shares["a"] == pytest.approx(shares["copy"], abs=0.1)


def test_a_weekday_effect_is_found_in_a_date(cli):
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(900, size=3000), "D")
    frame = pd.DataFrame({"sent": days, "noise": rng.normal(size=3000)})
    found = summary(cli, frame.assign(y=drawn(np.where(days.day_of_week >= 5, 2.0, -2.0), rng)))

    part = feature(found, "sent")["parts"][0]
    favoured = {entry["value"] for entry in part["effect"] if entry["log"]["yes"] > 0}
    assert (part["name"], favoured) == ("weekday of sent", {"Saturday", "Sunday"})
    assert importances(found)["noise"] < 0.04
    said = " ".join(cli("explain model.joblib").out.split())
    assert "Saturday to Sunday favours yes" in said
    assert "P(" not in said  # auto scores with no table of one feature, so none is shown


def test_the_summary_says_which_rows_it_describes(cli):
    assert summary(cli, categories(300), "--model nb")["summary"]["current"]
    cli(f"update model.joblib {saved(categories(250, seed=1))} -o more.joblib")
    cli(f"update model.joblib {saved(categories(5, seed=1))} -o few.joblib")
    cli("merge model.joblib more.joblib -o merged.joblib --allow-repeats")
    notes = {
        name: cli(f"explain {name}.joblib --format json").json["summary"]["note"]
        for name in ("more", "few", "merged")
    }
    assert notes["more"] == "Measured on the 250 added rows of an update."
    assert "from 300 rows to 305" in notes["few"]
    assert "from 550 rows to 850" in notes["merged"]


@pytest.mark.parametrize("name", ["auto", "auto-rules", "nb", "tan", "multinomial"])
def test_a_released_file_says_that_it_has_no_summary_and_can_measure_one(cli, name):
    shutil.copy(RELEASED / f"{name}.joblib", "old.joblib")
    assert "holds no summary" in cli("explain old.joblib").out
    assert "DATA --summary" in cli("explain old.joblib --summary", code=1).err
    found = cli("explain old.joblib --summary --format json", RELEASED / "rows.csv").json
    assert sum(importances(found).values()) == pytest.approx(1)


def test_python_csv_and_markdown_give_the_figures_of_the_json(cli):
    found = summary(cli, mixed(), "--model tan")
    cli("explain model.joblib --summary -o summary.csv")
    model = nbcli.load("model.joblib")
    for table in pd.read_csv("summary.csv"), model.summary(), model.summary(mixed()):
        lines = dict(list(table.groupby("kind")))
        shares = dict(zip(lines["feature"].feature, lines["feature"].importance))
        assert shares == pytest.approx(importances(found))
        assert lines["interaction"].importance.tolist() == pytest.approx(
            [pair["importance"] for pair in found["interactions"]]
        )
        assert lines["effect"].log_c1.tolist() == pytest.approx(
            [entry["log"]["c1"] for each in found["features"] for entry in each["effect"]]
        )
    assert model.explain().importance.tolist() == pytest.approx(list(importances(found).values()))
    name, share = next(iter(importances(found).items()))
    assert f"| {name} | {share:.1%} |" in cli("explain model.joblib --format md").out


@pytest.mark.parametrize("model", ["nb", "tan", "aode", "multinomial"])
def test_the_zeros_of_alpha_0_do_not_make_noise_important(cli, model):
    """A guide that is right for 85% of rows must lead a column of 100 random codes."""
    rng = np.random.default_rng(0)
    labels = rng.random(600) < 0.5
    guide, code = labels ^ (rng.random(600) < 0.15), rng.integers(100, size=600)
    frame = pd.DataFrame({"guide": guide, "code": [f"k{n}" for n in code], "y": labels})
    first, _ = summary(cli, frame, f"--model {model} --alpha 0 --categorical code")["features"]
    assert first["name"] == "guide"


def test_a_scorecard_s_pair_is_listed_once(cli):
    a, b = np.random.default_rng(0).integers(2, size=(2, 400))
    frame = pd.DataFrame({"a": a, "b": b, "y": a ^ b ^ (np.arange(400) % 10 == 0)})
    found = summary(cli, frame, "--model scorecard --pairs 1")["interactions"]
    assert [pair["features"] for pair in found] == [["a", "b"]]
