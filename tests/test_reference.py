"""Other programs' posteriors, and the textbooks' worked examples."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from conftest import SHARED

CASES = SHARED / "reference/cases.json"


@pytest.mark.parametrize(
    "case", json.loads(CASES.read_text()) if CASES.exists() else [], ids=lambda c: c["expected"]
)
def test_posteriors_equal_another_program(cli, shared, case):
    path = shared / "reference" / case["expected"]
    cli(f"train {case['train_args']}", path.parent / "train.csv")
    rows = cli("predict model.joblib --raw", path.parent / "test.csv").rows

    expected = pd.read_csv(path)
    found = [[float(row[f"p_{name}"]) for name in expected.columns] for row in rows]
    assert np.abs(found - expected.to_numpy()).max() <= case["tolerance"]


@pytest.mark.parametrize(
    ("table", "query", "flags", "joint"),
    [
        ("play", "new", "--alpha 0", {"No": 0.0205714, "Yes": 0.0052910}),
        ("buys_computer", None, "--alpha 0", {"yes": 0.0282187, "no": 0.0068571}),
        ("lihang", None, "--categorical X1 --alpha 0", {"-1": 1 / 15, "1": 1 / 45}),
        ("lihang", None, "--categorical X1 --alpha 1", {"-1": 28 / 459, "1": 5 / 153}),
        ("watermelon3", None, "--alpha 0 --variance unbiased", {"是": 0.0523787, "否": 6.85842e-5}),
    ],
)
def test_worked_example(cli, table, query, flags, joint):
    cli(f"train {table}.csv --model nb {flags}")
    row = cli(f"predict model.joblib {query or table + '-query'}.csv --scores").rows[0]

    assert {c: math.exp(float(row[f"log_{c}"])) for c in joint} == pytest.approx(joint, rel=1e-5)
    assert math.exp(float(row["log_evidence"])) == pytest.approx(sum(joint.values()), rel=1e-5)


def test_raw_news_stories_need_no_flag(cli, shared):
    cli("train --model multinomial", shared / "text/grain-train.csv")
    found = cli("evaluate model.joblib --format json", shared / "text/grain-test.csv").json
    assert found["accuracy"] >= 0.94


def test_costs_keep_credit_losses_low(cli, shared):
    command = "compare --models nb --costs '{bad: {good: 5}}' --format json"
    assert cli(command, shared / "suite/credit-g.csv").json["models"][0]["cost"] < 0.6
