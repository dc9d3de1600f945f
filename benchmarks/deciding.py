"""How often the 95% intervals cover the truth, and how often a promise is false on new rows.

`python benchmarks/deciding.py [intervals] [fairness] [promises] [--runs N] [--models nb,auto]`.
Every table is made up from a seed. The truth is the same figure on very many fresh rows. Each
part prints every setting and then the worst, and the exit status is 1 if a target is missed.
"""

import argparse
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nbcli import BayesClassifier, NbcliError
from nbcli.core.arrays import softmax
from nbcli.evaluation.contrast import contrast
from nbcli.evaluation.groups import Groups, fairness
from nbcli.evaluation.measured import Evaluation
from nbcli.evaluation.metrics import Predictions, measure
from nbcli.learning.policy import Policy

LEAST_COVERAGE, MOST_FALSE = 0.92, 0.10
TRUTH_CELLS, FRESH_ROWS = 6_000_000, 40_000
CLASS_METRICS = ["precision:1", "recall:1", "f1:1", "auc:1"]


class Setting(NamedTuple):
    """Test rows: how many, the classes' shares, and how far the evidence parts the classes."""

    rows: int
    shares: np.ndarray
    signal: float = 1.2
    weighted: bool = False
    cluster: int = 1  # rows of one entity, which have one label and nearly the same scores


def zipf(n_classes: int, power: float) -> np.ndarray:
    shares = np.arange(1, n_classes + 1) ** -power
    return shares / shares.sum()


SETTINGS = {
    "200 rows": Setting(200, np.array([0.7, 0.3])),
    "2,000 rows": Setting(2000, np.array([0.9, 0.1])),
    "weighted": Setting(1000, np.array([0.7, 0.3]), weighted=True),
    "10 positive": Setting(500, np.array([0.98, 0.02])),
    "10, clear": Setting(500, np.array([0.98, 0.02]), 2.5),
    "40 entities": Setting(240, np.array([0.6, 0.4]), cluster=6),
    "4 classes": Setting(1000, zipf(4, 1.0)),
    "70 classes": Setting(700, zipf(70, 0.0), 3.0),
    "70, uneven": Setting(1400, zipf(70, 1.0), 3.0),
}


def two_models(setting: Setting, rng: np.random.Generator) -> list[Predictions]:
    """Make the predictions of an overconfident model, and of a noisier one, for the same rows."""
    n, shares, size = setting.rows, setting.shares, setting.cluster
    labels = rng.choice(len(shares), n // size, p=shares)
    evidence = rng.normal(size=(len(labels), len(shares)))
    evidence[np.arange(len(labels)), labels] += setting.signal
    labels, evidence = labels.repeat(size), evidence.repeat(size, axis=0)
    evidence += 0.3 * (size > 1) * rng.normal(size=evidence.shape)
    weights = rng.gamma(2, 0.5, n) if setting.weighted else np.ones(len(labels))
    scores = 1.3 * setting.signal * evidence, evidence + 0.7 * rng.normal(size=evidence.shape)
    posteriors = [softmax(np.log(shares) + each) for each in scores]
    return [Predictions(labels, each, each.argmax(axis=1), weights) for each in posteriors]


def coverage(setting: Setting, runs: int) -> dict[str, float]:
    """Give the share of runs in which each interval holds the truth, where it can be measured."""
    rng, k = np.random.default_rng(0), len(setting.shares)
    names = tuple(map(str, range(k)))
    policy = Policy(names, names, losses=(1 - np.eye(k)) * (1 + np.arange(k) % 3))

    def evaluation(rows: Predictions, **more: Any) -> Evaluation:
        metrics = measure(rows, policy, CLASS_METRICS)
        return Evaluation("", "", names, policy, rows, metrics, sought=1, **more)

    many = setting._replace(rows=min(TRUTH_CELLS // k, 1_200_000), weighted=False)
    whole, other = map(evaluation, two_models(many, rng))
    truth = whole.metrics | {"ks": whole.ranking.ks()[0], "gini": 2 * whole.metrics["auc:1"] - 1}
    clusters = None if setting.cluster == 1 else np.arange(setting.rows) // setting.cluster
    covered = defaultdict(list)

    def note(name: str, value: float, ends: tuple[float, float]) -> None:
        if not np.isnan(ends[0]):
            covered[name].append(ends[0] - 1e-9 <= value <= ends[1] + 1e-9)

    for run in range(runs):
        ours, theirs = two_models(setting, rng)
        result = evaluation(ours, seed=run, clusters=clusters)
        for name, ends in (
            result.intervals | {n: x[1] for n, x in result.separation.items()}
        ).items():
            if name not in ("coverage", "decided_accuracy"):
                note(name.replace(":1", " of a class"), truth[name], ends)
        for band in result.bands[-1:]:
            scores, positive = whole.ranking.scores, whole.ranking.positive
            note("rate in the top band", positive[scores >= band.low].mean(), band.interval)
        n_listed = np.count_nonzero(whole.ranking.scores >= result.lift[0].threshold)
        top = whole.ranking.top_lists([n_listed])[0]._asdict()
        for name, ends in result.ranking.top_intervals(setting.rows // 10).items():
            note(f"{name} of the top tenth", top[name], ends)
        for metric in ("log_loss", "accuracy", "auc", "macro_f1"):
            if k < 10 or metric != "auc" or run % 4 == 0:  # the AUC of 70 classes is slow
                found = contrast(result, metric, "", theirs, policy, metric)
                note(
                    f"difference in {metric}",
                    truth[metric] - other.metrics[metric],
                    (found.low, found.high),
                )
    return {metric: float(np.mean(hits)) for metric, hits in covered.items()}


GROUPS = {
    "2 alike": ([300, 300], [0.3, 0.3]),
    "2 apart": ([1000, 60], [0.5, 0.3]),
    "2, rare": ([500, 200], [0.06, 0.03]),
    "8 alike": ([150] * 8, [0.3] * 8),
    "5 apart": ([800, 400, 200, 100, 60], [0.5, 0.45, 0.4, 0.3, 0.3]),
}


def fairness_coverage(sizes: list[int], rates: list[float], runs: int) -> dict[str, float]:
    """A group's rate of selection is half as high again in the class, and half as high outside."""
    rng, groups = np.random.default_rng(0), np.repeat(range(len(sizes)), sizes)
    gap, covered = np.ptp(rates), defaultdict(list)
    truth = {
        "selection_ratio": min(rates) / max(rates),
        "recall_gap": 1.5 * gap,
        "false_positive_gap": gap / 2,
    }
    by = Groups("", [""] * len(sizes), groups)
    for _ in range(runs):
        labels = rng.integers(2, size=len(groups))
        decisions = rng.random(len(groups)) < np.array(rates)[groups] * (0.5 + labels)
        rows = Predictions(labels, np.empty((len(groups), 2)), decisions * 1, np.ones(len(groups)))
        for name, (low, high) in fairness(rows, 1, by).intervals.items():
            covered[name].append(low - 1e-9 <= truth[name] <= high + 1e-9)
    return {name: float(np.mean(hits)) for name, hits in covered.items()}


Table = Callable[[int, np.random.Generator], tuple[pd.DataFrame, np.ndarray]]


def measurements(
    n: int, rng: np.random.Generator, share: float = 0.3
) -> tuple[pd.DataFrame, np.ndarray]:
    """Make four correlated numbers, which naive Bayes is too sure of."""
    labels = rng.random(n) < share
    values = rng.normal(size=(n, 4)) + 0.8 * rng.normal(size=(n, 1)) + 1.5 * labels[:, None]
    return pd.DataFrame(values, columns=list("abcd")), labels


def noise(n: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Make rows that say nothing of their class, which 48% have."""
    return pd.DataFrame(rng.normal(size=(n, 4)), columns=list("abcd")), rng.random(n) < 0.48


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


def oversampled(n: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Make training rows with half of one class, of which fresh rows have a tenth."""
    return measurements(n, rng, 0.1 if n == FRESH_ROWS else 0.5)


# A table, its rows, the promised precision, recall and error, and any other settings.
CASES: dict[str, tuple[Table, int, tuple[float, float, float], dict[str, Any]]] = {
    "500 rows": (measurements, 500, (0.75, 0.8, 0.08), {}),
    "3,000 rows": (measurements, 3000, (0.75, 0.8, 0.08), {}),
    "noise": (noise, 1000, (0.5, 0.5, 0.49), {}),
    "few kinds": (few_kinds, 2000, (0.75, 0.8, 0.08), {}),
    "entities": (visits, 2000, (0.75, 0.8, 0.08), {"ignore": ["patient"]}),
    "priors": (oversampled, 2000, (0.6, 0.8, 0.04), {"priors": {False: 0.9, True: 0.1}}),
}


def promises(case: str, model: str, runs: int) -> dict[str, float]:
    """Give, for each promise, the shares of runs that made one and that made a false one, and the
    mean of what is left to gain: the recall, the precision or the coverage."""
    table, n, (precision, recall, error), keywords = CASES[case]
    rng, found = np.random.default_rng(0), {}
    for name, promise in {
        "precision": {"min_precision": {True: precision}},
        "recall": {"min_recall": {True: recall}},
        "error": {"max_error": error},
    }.items():
        false, gains = 0, []
        for run in range(runs):
            try:
                fitted = BayesClassifier(model, seed=run, jobs=1, **promise, **keywords).fit(
                    *table(n, rng)
                )
            except NbcliError:
                continue
            fresh, truth = table(FRESH_ROWS, rng)  # one sample for all runs would tilt them all
            decisions = fitted.predict(fresh).astype(str)
            chosen, decided = decisions == "True", decisions != "unsure"
            right = np.count_nonzero(chosen & truth)
            is_false, gain = {
                "precision": (right < precision * chosen.sum(), right / truth.sum()),
                "recall": (right < recall * truth.sum(), right / max(chosen.sum(), 1)),
                "error": ((chosen != truth)[decided].sum() > error * decided.sum(), decided.mean()),
            }[name]
            false += is_false
            gains.append(gain)
        found |= {f"{name} made": len(gains) / runs, f"{name} false": false / runs}
        found[f"{name} gain"] = np.mean(gains) if gains else np.nan
    return found


def show(table: pd.DataFrame) -> None:
    print(table.to_string(float_format="{:.1%}".format, na_rep=""), end="\n\n", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["intervals", "fairness", "promises"])
    parser.add_argument("--runs", type=int, default=200, help="five times as many for intervals")
    parser.add_argument("--models", default="nb,tan")
    options, held = parser.parse_args(), True
    warnings.simplefilter("ignore")
    for part, measured in {
        "intervals": lambda runs: {name: coverage(case, runs) for name, case in SETTINGS.items()},
        "fairness": lambda runs: {
            name: fairness_coverage(*case, runs) for name, case in GROUPS.items()
        },
    }.items():
        if part in options.parts:
            table = pd.DataFrame(measured(5 * options.runs))
            show(table.assign(worst=table.min(axis=1)))
            promised = table.filter(regex="^(auc|f1|macro_f1)|ratio$|gap", axis=0)
            held &= promised.min().min() >= LEAST_COVERAGE
    if "promises" in options.parts:
        models = options.models.split(",")
        table = pd.DataFrame(
            {(m, c): promises(c, m, options.runs) for m in models for c in CASES}
        ).T
        show(table)
        worst = table.filter(like="false").max()
        show(worst.to_frame("worst"))
        held &= worst.max() <= MOST_FALSE
    return 0 if held else 1


if __name__ == "__main__":
    sys.exit(main())
