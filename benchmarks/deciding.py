"""How often the 95% intervals cover the truth, and how often a promise holds on new rows.

`python benchmarks/deciding.py [intervals] [promises] [--runs N] [--models nb,auto]`. Every table is
made up from a seed. The truth is the same figure on very many fresh rows.
"""

import argparse
import warnings
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from nbcli import BayesClassifier, NbcliError
from nbcli.core.arrays import softmax
from nbcli.evaluation.contrast import contrast
from nbcli.evaluation.measured import Evaluation
from nbcli.evaluation.metrics import Predictions, measure
from nbcli.learning.policy import Policy

TRUTH_ROWS, FRESH_ROWS = 2_000_000, 40_000
CLASS_METRICS = ["precision:b", "recall:b", "f1:b", "auc:b"]
PROMISES = {
    "precision": {"min_precision": {True: 0.75}},
    "recall": {"min_recall": {True: 0.8}},
    "error": {"max_error": 0.08},
}

Table = Callable[[int, np.random.Generator], tuple[pd.DataFrame, np.ndarray]]


def two_models(
    n: int, shares: list[float], weighted: bool, rng: np.random.Generator
) -> list[Predictions]:
    """Make the predictions of an overconfident model, and of a noisier one, for the same rows."""
    labels = rng.choice(len(shares), n, p=shares)
    evidence = rng.normal(size=(n, len(shares))) + 1.2 * np.eye(len(shares))[labels]
    weights = rng.gamma(2, 0.5, n) if weighted else np.ones(n)
    scores = 1.6 * evidence, evidence + 0.7 * rng.normal(size=evidence.shape)
    posteriors = [softmax(np.log(shares) + each) for each in scores]
    return [Predictions(labels, each, each.argmax(axis=1), weights) for each in posteriors]


def coverage(n: int, shares: list[float], weighted: bool, runs: int) -> dict[str, float]:
    """Give the share of runs in which each interval holds the truth."""
    rng, names = np.random.default_rng(0), tuple("abcde"[: len(shares)])
    policy = Policy(names, names, losses=(1 - np.eye(len(names))) * np.arange(1, len(names) + 1))
    truth, other = (
        measure(rows, policy, CLASS_METRICS) for rows in two_models(TRUTH_ROWS, shares, False, rng)
    )
    covered = defaultdict(list)
    for run in range(runs):
        ours, theirs = two_models(n, shares, weighted, rng)
        result = Evaluation("", "", names, policy, ours, measure(ours, policy, CLASS_METRICS))
        for metric, (low, high) in replace(result, seed=run).intervals.items():
            if metric not in ("coverage", "decided_accuracy"):
                covered[metric].append(low <= truth[metric] <= high)
        for metric in ("log_loss", "accuracy", "auc", "macro_f1", "calibration_error"):
            found = contrast(result, metric, "", theirs, policy, metric)
            difference = truth[metric] - other[metric]
            covered[f"difference in {metric}"].append(found.low <= difference <= found.high)
    return {metric: float(np.mean(hits)) for metric, hits in covered.items()}


def measurements(n: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Make four correlated numbers, which naive Bayes is too sure of."""
    labels = rng.random(n) < 0.3
    values = rng.normal(size=(n, 4)) + 0.8 * rng.normal(size=(n, 1)) + 1.5 * labels[:, None]
    return pd.DataFrame(values, columns=list("abcd")), labels


def few_kinds(n: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Make rows of only five kinds, so that a threshold takes a fifth of them at a time."""
    kinds = rng.integers(5, size=n)
    labels = rng.random(n) < np.array([0.02, 0.1, 0.3, 0.56, 0.9])[kinds]
    return pd.DataFrame({"kind": np.array(list("vwxyz"))[kinds]}), labels


def visits(n: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Make five nearly equal rows for each patient."""
    patients, labels = measurements(n // 5, rng)
    index = np.arange(n) // 5
    rows = patients.iloc[index].reset_index(drop=True) + 0.1 * rng.normal(size=(n, 4))
    return rows.assign(patient=index), labels[index]


def kept(table: Table, n: int, model: str, measure: str, runs: int) -> str:
    """Count the runs whose promise holds on fresh rows, among those that made one."""
    rng, held = np.random.default_rng(0), []
    fresh, truth = table(FRESH_ROWS, rng)
    keywords = PROMISES[measure] | ({"group_column": "patient"} if table is visits else {})
    for run in range(runs):
        try:
            fitted = BayesClassifier(model, seed=run, jobs=1, **keywords).fit(*table(n, rng))
        except NbcliError:
            continue
        decisions = fitted.predict(fresh).astype(str)
        chosen, decided = decisions == "True", decisions != "unsure"
        if measure == "error":
            held.append((chosen != truth)[decided].sum() <= 0.08 * decided.sum())
        elif measure == "precision":
            held.append(truth[chosen].sum() >= 0.75 * chosen.sum())
        else:
            held.append(chosen[truth].mean() >= 0.8)
    return f"{sum(held)}/{len(held)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["intervals", "promises"])
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--models", default="nb,tan")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if "intervals" in arguments.parts:
        cases = {
            "200 rows": (200, [0.7, 0.3], False),
            "2,000 rows": (2000, [0.9, 0.1], False),
            "4 classes": (1000, [0.4, 0.3, 0.2, 0.1], False),
            "weighted": (1000, [0.7, 0.3], True),
        }
        found = {name: coverage(*case, 5 * arguments.runs) for name, case in cases.items()}
        print(pd.DataFrame(found).to_string(float_format="{:.1%}".format))
    if "promises" in arguments.parts:
        counts = {
            (model, table.__name__, n): {
                measure: kept(table, n, model, measure, arguments.runs) for measure in PROMISES
            }
            for model in arguments.models.split(",")
            for table, n in (
                (measurements, 500),
                (measurements, 3000),
                (few_kinds, 2000),
                (visits, 2000),
            )
        }
        print(pd.DataFrame(counts).T.to_string())


if __name__ == "__main__":
    main()
