"""What predict lists: the top rows and what to expect of them, referred rows, and JSON Lines."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import mixed, saved

from nbcli import BayesClassifier


def customers(n, seed, copies=1):
    """One measurement tells buyers apart. Naive Bayes counts each of its copies anew."""
    rng = np.random.default_rng(seed)
    buys = rng.random(n) < 0.2
    x = rng.normal(size=n) + buys
    columns = {f"x{i}": (x + rng.normal(size=n) / 50).round(3) for i in range(copies)}
    return pd.DataFrame(columns).assign(y=np.where(buys, "yes", "no"))


@pytest.mark.parametrize(
    ("top", "n"), [("5%", 10), ("0.05", 10), ("0.1%", 1), ("100%", 200), (7, 7)]
)
def test_top_takes_a_share_or_a_count(cli, top, n):
    cli(f"train {saved(customers(200, 0))} --model nb")
    shares = sorted((p for _, p in cli("predict model.joblib train.csv").posteriors), reverse=True)
    command = f"predict model.joblib train.csv --class yes --top {top}"
    found = cli(f"{command} --format json").json
    assert [row["posterior"]["yes"] for row in found["rows"]] == shares[:n]
    expected = found["expected"]
    assert expected["rows"] == pytest.approx(sum(shares[:n]))
    assert 0 <= expected["low"] <= expected["rows"] <= expected["high"] <= n
    assert f"Expect {expected['low']} to {expected['high']}" in " ".join(cli(command).err.split())


@pytest.mark.parametrize("top", ["0%", "101%", "2.5", "half"])
def test_a_top_that_is_neither_is_refused(cli, top):
    cli("train play.csv --model nb")
    assert "such as 5%" in cli(f"predict model.joblib new.csv --class No --top {top}", code=2).err


@pytest.mark.parametrize("copies", [1, 5])
def test_the_interval_holds_the_true_count_even_if_the_model_is_too_sure(copies):
    n_held = 0
    for seed in range(8):
        model = BayesClassifier("nb", target="y").fit(customers(2000, seed, copies))
        new = customers(2000, seed + 100, copies)
        listed = model.predictions(new, class_="yes", top="10%")
        expected = listed.attrs["expected"]
        n_held += expected["low"] <= (new.y[listed.index] == "yes").sum() <= expected["high"]
        assert copies > 1 or expected["high"] - expected["low"] < 70
    assert n_held >= 7


def test_a_referred_row_names_its_likeliest_class(cli):
    cli("train play.csv --model nb")
    command = "predict model.joblib play.csv --costs '{\"*\": {refer: 0.3}}'"
    rows = cli(f"{command} --format json").json["rows"]
    referred = [row for row in rows if row["prediction"] == "refer"]
    assert {row["likeliest"] for row in referred} == {"No", "Yes"}
    assert all(row["posterior"][row["likeliest"]] > 0.5 for row in rows)
    assert [row["likeliest"] for row in cli(command).rows] == [row["likeliest"] for row in rows]
    assert cli(f"{command} --reasons 1 --format table").out.count("likeliest: ") == len(referred)
    assert "likeliest" not in cli("predict model.joblib play.csv").out


@pytest.mark.parametrize("flags", ["", "--scores --reasons 2 --class c1 --top 5"])
def test_a_json_line_is_an_element_of_rows(cli, flags):
    saved(mixed(60).assign(note='a "b"\nc'))
    cli("train train.csv --target y --model nb --keep note")
    command = f"predict model.joblib train.csv {flags}"
    text = cli(f"{command} --format jsonl").out
    assert list(map(json.loads, text.splitlines())) == cli(f"{command} --format json").json["rows"]
    cli(f"{command} -o out.jsonl")
    assert Path("out.jsonl").read_text() == text


def test_evaluate_measures_the_list_that_predict_gives(cli):
    cli(f"train {saved(customers(300, 0))} --model nb")
    flags = f"model.joblib {saved(customers(210, 1), 'new.csv')} --class yes --top 5%"
    labels = [row["y"] for row in cli(f"predict {flags} --keep y").rows]
    found = cli(f"evaluate {flags} --format json").json["top"]
    assert (found["rows"], found["precision"]) == (11, pytest.approx(labels.count("yes") / 11))


def test_a_list_may_be_for_a_class_that_is_a_date():
    X, y = (
        pd.DataFrame({"tag": list("uuvv")}),
        pd.to_datetime(["2025-03-04", "2025-03-05"]).repeat(2),
    )
    model = BayesClassifier("nb").fit(X, y)
    for label in (model.classes_[1], y[2]):  # NumPy's date, and pandas'
        assert model.predictions(X, class_=label, top=2).index.tolist() == [2, 3]
