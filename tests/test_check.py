"""check, and train's warning of a leak."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import COUNT_MODELS, MODELS, categories, mixed, saved

from nbcli import BayesClassifier


def findings(cli, frame, kind, flags="--model nb"):
    found = cli(f"check {saved(frame)} --target y {flags} --format json").json["findings"]
    return [finding for finding in found if finding["kind"] == kind]


def separable(n=300, seed=0):
    """Five measurements, each of which is a fair guide and none a leak."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=n)
    values = np.abs(rng.normal(size=(n, 5)) + 6 + np.outer(2 * labels - 1, [1, -1, 1, -1, 1]))
    frame = pd.DataFrame(values.round(3), columns=list("abcde"))
    return frame.assign(y=np.array(["no", "yes"])[labels])


@pytest.mark.parametrize("share", [0.5, 0.05])
def test_planted_leaks_are_found_by_check_and_by_train(cli, share):
    rng, n = np.random.default_rng(0), 2000
    labels = rng.random(n) < share
    echo = labels ^ (np.arange(n) % 50 == 0)
    frame = mixed(n).assign(
        y=labels,
        echo=np.where(echo, "closed", "open"),
        score=echo * 10 + rng.random(n),
        refund=np.where(labels, rng.random(n), np.nan),
        note=np.where(labels, "the claim was paid out ", "the claim was sent in ")
        + rng.integers(10**6, size=n).astype(str).astype(object),
        fair=labels ^ (rng.random(n) < 0.1),
        code=[f"c{i}" for i in rng.integers(1200, size=n)],
    )
    leaks = {leak["column"]: leak for leak in findings(cli, frame, "leak")}
    assert set(leaks) == {"echo", "score", "refund", "note"}
    assert leaks["echo"]["accuracy"] == pytest.approx(0.98)
    assert "--ignore refund" in leaks["refund"]["message"]
    err = cli("train train.csv --target y --model nb").err
    assert {name for name in frame if f"'{name}' gives the target" in err} == set(leaks)


def test_train_finds_leaks_in_few_rows(cli):
    frame = categories(60)
    amount = frame.y.str[1].astype(int) * 100 + np.arange(60) % 7
    saved(frame.assign(echo=frame.y + "!", amount=amount))
    err = cli("train train.csv --model nb --target y").err
    assert re.findall(r"Column '(\w+)' gives", err) == ["amount", "echo"]


def test_a_column_that_is_filled_for_one_class_of_several_is_a_leak(cli):
    frame = mixed(300)
    (leak,) = findings(cli, frame.assign(paid=frame.mass.where(frame.y == "c1")), "leak")
    assert "filled in 100.0% of the rows of class 'c1', and in 0.0%" in leak["message"]


def test_copies_of_rows_make_no_leak(cli):
    assert not findings(cli, pd.concat([separable(100)] * 3), "leak")


def test_strict_fails_on_a_leak_only_and_still_gives_the_result(cli):
    frame = mixed(100)
    frame.loc[:9, "mass"] = -999
    cli(f"check {saved(frame)} --model nb --strict")
    command = f"check {saved(frame.assign(echo=frame.y))} --target y --model nb --format json"
    cli(command)
    assert cli(f"{command} --strict", code=1).json["findings"][0]["kind"] == "leak"


@pytest.mark.parametrize(
    "model",
    [
        m if m in ("nb", "bernoulli", "auto") else pytest.param(m, marks=pytest.mark.slow)
        for m in MODELS
    ],
)
def test_the_first_suspects_are_the_flipped_rows(cli, model):
    frame, flipped = separable(), np.arange(10, 300, 25)
    if model in COUNT_MODELS:
        rates = np.where((frame.y == "yes").to_numpy()[:, None], [3, 0.3] * 4, [0.3, 3] * 4)
        frame = pd.DataFrame(np.random.default_rng(0).poisson(rates)).assign(y=frame.y)
        frame = frame.rename(columns=lambda name: name if name == "y" else f"word{name}")
    first, second = sorted(set(frame.y))
    frame.loc[flipped, "y"] = frame.y[flipped].map({first: second, second: first})
    frame.loc[0, "y"] = None  # rows are numbered with the unlabelled ones
    suspects = findings(cli, frame, "suspect_label", f"--model {model}")
    assert len({suspect["row"] - 1 for suspect in suspects[:8]} & set(flipped)) >= 6
    posteriors = [suspect["label_posterior"] for suspect in suspects]
    assert posteriors == sorted(posteriors)


def test_copies_and_conflicts_name_both_rows(cli):
    frame = separable(60)
    conflict = frame[4:5].assign(y={"no": "yes", "yes": "no"}[frame.y[4]])
    found = findings(cli, pd.concat([frame, frame[1:3], conflict]), "duplicate")
    assert [(f["row"], f["same_as"], f["conflicting"]) for f in found] == [
        (63, 5, True), (61, 2, False), (62, 3, False),
    ]  # fmt: skip


def test_a_finding_on_a_row_has_its_id(cli):
    frame = separable(60)
    frame = pd.concat([frame, frame[6:7]]).assign(case_id=[f"{n:04}" for n in range(101, 162)])
    (found,) = findings(cli, frame, "duplicate")
    assert (found["row"], found["kept"]) == (61, {"case_id": "0161"})
    assert cli("check train.csv --target y --model nb --format csv").rows[-1]["case_id"] == "0161"


def test_repeats_that_chance_explains_are_counted_and_not_listed(cli):
    frame = categories(300)
    found = cli(f"check {saved(frame)} --model nb --format json").json
    assert found["counts"]["duplicate"] == frame.drop(columns="y").duplicated().sum()
    messages = [f["message"] for f in found["findings"] if f["kind"] == "duplicate"]
    assert ["chance can explain" in message for message in messages] == [True, True]


def test_constants_sentinels_and_rare_classes_in_every_form(cli):
    frame = separable(200).assign(site="north", empty=None, box=["x", None] * 100)
    frame.loc[:11, "a"], frame.loc[:2, "y"] = -999, "<b>"
    command = f"check {saved(frame)} --target y --model nb"
    rows = [row for row in cli(f"{command} --format csv").rows if row["column"]]
    assert [(row["kind"], row["column"]) for row in rows] == [
        ("sentinel", "a"), ("rare_class", "y"), ("constant", "empty"), ("constant", "site"),
    ]  # fmt: skip
    assert "12 rows" in rows[0]["message"]
    assert "'<b>' has only 3 rows (1.5%)" in rows[1]["message"]
    cli(f"{command} --format markdown -o out.md --report out.html")
    assert "Constant columns" in Path("out.md").read_text()
    assert "&lt;b&gt;" in Path("out.html").read_text()
    found = BayesClassifier("nb").check(frame.drop(columns="y"), frame.y).dropna(subset="column")
    assert found.message.tolist() == [row["message"] for row in rows]


def test_a_clean_table_has_no_findings(cli):
    frame = separable(200)
    frame = frame[(frame.a - frame.b + frame.c - frame.d + frame.e - 6).abs() > 3]
    assert "Nothing was found" in cli(f"check {saved(frame)} --model nb --strict").out


def claims(how, n=800):
    """Two columns that say little alone settle the class, beside a fair guide and some noise."""
    rng = np.random.default_rng(0)
    labels = rng.random(n) < (0.03 if how == "rare" else 0.5)
    first = rng.lognormal(6, 1, n).round(2)
    second = (first * np.where(labels, rng.uniform(0.7, 0.95, n), 1)).round(2)
    if how == "categories":
        codes = rng.integers(4, size=n)
        first, second = np.array(list("abcd"))[[codes, (codes + labels) % 4]]
    elif how == "quadrants":
        first, second = rng.random((2, n)).round(3)
        labels = (first > 0.4) ^ (second > 0.65)
    elif how == "limits":
        codes, second = rng.integers(3, size=n), rng.random(n).round(3)
        first, labels = np.array(list("abc"))[codes], second > 0.2 + 0.3 * codes
    elif how == "line":
        first, second = rng.normal(size=(2, n)).round(3) * [[2], [1]] + 10
        labels = first + 2 * second > 30
    frame = mixed(n).assign(y=labels, fair=rng.normal(size=n) + labels)
    return frame.assign(billed=first, paid=second)


@pytest.mark.parametrize("how", ["numbers", "rare", "categories", "quadrants", "limits", "line"])
def test_two_columns_that_leak_together_are_found(cli, how):
    run = cli(f"check {saved(claims(how))} --target y --model nb --format json --strict", code=1)
    (leak,) = [finding for finding in run.json["findings"] if finding["kind"] == "leak"]
    assert (leak["columns"], run.json["counts"]["leak"]) == (["billed", "paid"], 1)
    assert "'billed' with 'paid'" in run.err


def test_check_says_what_it_tested_for_leaks(cli):
    found = cli(f"check {saved(separable())} --model nb --format json").json
    assert (found["counts"]["leak"], len(found["tested_pairs"])) == (0, 10)
    assert "5 columns, each alone, and in every pair" in found["notes"][0]
    assert "and in no pair" in cli("check play.csv --format json").json["notes"][0]


def test_of_many_columns_the_strongest_pairs_are_tested(cli):
    frame = claims("categories", 600).join(
        categories(600, columns=15).drop(columns="y").add_prefix("x")
    )
    found = cli(f"check {saved(frame)} --target y --model aode --format json").json
    assert found["findings"][0]["columns"] == ["billed", "paid"]
    assert "that aode relies on most" in found["notes"][0]


def test_two_amounts_are_tested_together_though_the_model_needs_neither(cli):
    frame = claims("numbers", 600)
    guides = np.random.default_rng(1).normal(size=(600, 14)) + frame.y.to_numpy()[:, None] / 2
    (leak,) = findings(cli, frame.join(pd.DataFrame(guides).add_prefix("x")), "leak")
    assert leak["columns"] == ["billed", "paid"]
