"""How good predictions are."""

import operator
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from nbcli.core.arrays import Array, ratio
from nbcli.core.decision import CLIP, first_best
from nbcli.learning.policy import Policy
from nbcli.support.frozen import frozen

CALIBRATION_BINS = 10
AUC_STEPS = 1 << 16
MAX_SHARE_OF_PAIRS_IN_A_STEP = 2e-4


class Metric(NamedTuple):
    """A metric's name for people, and its direction."""

    title: str
    more_is_better: bool


METRICS = {
    "accuracy": Metric("accuracy", True),
    "balanced_accuracy": Metric("balanced accuracy", True),
    "macro_f1": Metric("macro F1", True),
    "log_loss": Metric("log loss", False),
    "brier": Metric("Brier", False),
    "auc": Metric("AUC", True),
    "calibration_error": Metric("calibration error", False),
    "cost": Metric("cost", False),
    "seconds": Metric("seconds", False),
    "coverage": Metric("coverage", True),
    "decided_accuracy": Metric("decided accuracy", True),
}
FAIRNESS_METRICS = {
    "selection_ratio": Metric("selection ratio", True),
    "recall_gap": Metric("recall gap", False),
    "false_positive_gap": Metric("false positive gap", False),
}
CLASS_METRICS = {"precision": "precision", "recall": "recall", "f1": "F1", "auc": "AUC"}
REFERRAL_METRICS = ("coverage", "decided_accuracy")  # they tell nothing where all rows get a class


def described(metric: str) -> Metric:
    """Describe a metric of all classes, or one of a single class.

    >>> described("f1:yes")
    Metric(title='F1 of yes', more_is_better=True)
    """
    name, colon, label = metric.partition(":")
    return (
        Metric(f"{CLASS_METRICS[name]} of {label}", True)
        if colon
        else (METRICS | FAIRNESS_METRICS)[metric]
    )


@frozen
class Predictions:
    """Labelled rows with their posteriors and decisions.

    The codes of `labels` and `decisions` both start with the posteriors' classes. Later labels
    are classes that the model never saw, and later decisions are no class, so neither is right.
    """

    labels: Array
    posteriors: Array
    decisions: Array
    weights: Array

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: Array | slice) -> "Predictions":
        return Predictions(*(part[index] for part in vars(self).values()))

    @classmethod
    def joined(cls, parts: Sequence["Predictions"]) -> "Predictions":
        """Put the rows of all parts together."""
        if len(parts) == 1:
            return parts[0]
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts))))

    @property
    def n_classes(self) -> int:
        """How many classes the model knows."""
        return self.posteriors.shape[1]

    @property
    def n_labels(self) -> int:
        """How many classes there are, with those that only the rows have."""
        return max(self.n_classes, int(self.labels.max()) + 1)

    @property
    def right(self) -> Array:
        """Whether each row's decision is its label."""
        return (self.decisions == self.labels) & (self.labels < self.n_classes)

    def confusion(self, n_labels: int, n_decisions: int) -> Array:
        """Sum the weight of each true class and decision, (labels, decisions)."""
        cells = self.labels.astype(np.intp) * n_decisions + self.decisions
        return np.bincount(cells, self.weights, n_labels * n_decisions).reshape(n_labels, -1)

    def losses(self) -> tuple[Array, Array]:
        """Give each row's log loss, and its squared error summed over the classes."""
        known = np.minimum(self.labels, self.n_classes - 1)
        true = self.posteriors[np.arange(len(self)), known] * (self.labels < self.n_classes)
        squares = np.einsum("rc,rc->r", self.posteriors, self.posteriors)
        return -np.log(np.maximum(true, CLIP)), squares - 2 * true + 1

    def confidence(self) -> tuple[Array, Array, Array]:
        """Give each row's highest posterior, its bin, and whether that class is the label."""
        highest = self.posteriors.max(axis=1)
        bins = np.ceil(highest * CALIBRATION_BINS).astype(np.intp) - 1
        hits = first_best(self.posteriors) == self.labels
        return highest, bins.clip(0, CALIBRATION_BINS - 1), hits

    def reliability(self) -> Array:
        """Sum the weights in each bin of the highest posterior: alone, times it, and of hits."""
        highest, bins, hits = self.confidence()
        summed = self.weights, self.weights * highest, self.weights * hits
        return np.array([np.bincount(bins, weights, CALIBRATION_BINS) for weights in summed])


@frozen
class Sums:
    """The weighted sums that add up from fold to fold, and give every metric but AUC."""

    confusion: Array
    log_loss: float
    squared_error: float
    reliability: Array

    @classmethod
    def of(cls, rows: Predictions, policy: Policy) -> "Sums":
        """Sum over some rows."""
        # A dot product would use BLAS, whose threads would spin beside ours.
        log_loss, squared_error = (np.einsum("r,r->", rows.weights, x) for x in rows.losses())
        confusion = rows.confusion(rows.n_labels, len(policy.decisions))
        return cls(confusion, log_loss, squared_error, rows.reliability())

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(*map(operator.add, vars(self).values(), vars(other).values()))


def measure(rows: Predictions, policy: Policy, of_classes: Iterable[str] = ()) -> dict[str, float]:
    """Give every metric but time, and those `of_classes`, such as recall:yes.

    A metric that these rows cannot give, as AUC with one class, is NaN.
    """
    return pooled([rows], Sums.of(rows, policy), policy, of_classes)


def pooled(
    parts: Sequence[Predictions],
    sums: Sums,
    policy: Policy,
    of_classes: Iterable[str] = (),
    in_steps: bool = False,
) -> dict[str, float]:
    """Measure the rows of several parts together. Only AUC reads the parts, `in_steps` or not."""
    k, confusion = len(policy.classes), sums.confusion
    truths, each = confusion.sum(axis=1), by_class(confusion, k)
    (_, stated, hits), total, right = sums.reliability, truths.sum(), confusion[:k, :k].trace()
    wanted, averaged = list(of_classes), auc_classes(truths, k)
    named = [policy.classes.index(metric[4:]) for metric in wanted if metric.startswith("auc:")]
    areas = _areas(parts, [c for c in {*averaged, *named} if 0 < truths[c] < total], in_steps)
    found = {
        "accuracy": right / total,
        "balanced_accuracy": np.nanmean(each["recall"]),
        "macro_f1": np.nanmean(each["f1"]),
        "log_loss": sums.log_loss / total,
        "brier": sums.squared_error / total * brier_scale(len(truths)),
        "auc": areas[averaged].mean() if averaged else np.nan,
        "calibration_error": np.abs(stated - hits).sum() / total,
    }
    if policy.losses is not None:
        found["cost"] = (confusion * policy.charges(len(truths))).sum() / total
    decided = confusion[:, :k].sum()
    found["coverage"] = decided / (decided + confusion[:, k:].sum())
    found["decided_accuracy"] = right / decided if decided else np.nan
    each["auc"] = areas
    codes = {label: code for code, label in enumerate(policy.classes)}
    for metric in wanted:
        name, _, label = metric.partition(":")
        found[metric] = each[name][codes[label]]
    return {name: float(value) + 0.0 for name, value in found.items()}


def brier_scale(n_labels: int) -> float:
    """Give 1, or ½ for two labels, where the convention is one class's squared error."""
    return 0.5 if n_labels == 2 else 1.0


def by_class(confusion: Array, n_classes: int) -> dict[str, Array]:
    """Give each label's precision, recall and F1; NaN where there is nothing to divide by."""
    right, decided = np.zeros((2, len(confusion)))
    right[:n_classes] = confusion.diagonal()[:n_classes]
    decided[:n_classes] = confusion[:, :n_classes].sum(axis=0)
    truths = confusion.sum(axis=1)
    among = {"precision": decided, "recall": truths, "f1": (truths + decided) / 2}
    return {name: ratio(right, total, np.nan) for name, total in among.items()}


def auc_classes(truths: Array, n_classes: int) -> list[int]:
    """List the classes whose areas are averaged: those with rows, or the second of only two."""
    present = np.flatnonzero(truths[:n_classes] > 0).tolist()
    return [] if len(present) < 2 else present[1:] if n_classes == 2 else present


def _areas(parts: Sequence[Predictions], classes: list[int], in_steps: bool) -> Array:
    """Give the AUC of each of these classes against the rest, and NaN for the others."""
    labels, first = np.concatenate([part.labels for part in parts]), parts[0].weights[0]
    is_even = all((part.weights == first).all() for part in parts)
    weights = None if is_even else np.concatenate([part.weights for part in parts])
    areas = np.full(parts[0].n_classes, np.nan)
    for c in classes:
        scores = np.concatenate([part.posteriors[:, c] for part in parts])
        areas[c] = (stepped_auc if in_steps else auc)(scores, labels == c, weights)
    return areas


def auc(scores: Array, positive: Array, weights: Array | None = None) -> float:
    """Give the chance that a positive row outscores a negative one, with ties counting half.

    >>> auc(np.array([0.1, 0.4, 0.4, 0.8]), np.array([False, False, True, True]))
    0.875
    """
    if weights is not None:
        return float(np.average(placements(scores, positive, weights), weights=weights * positive))
    positives, negatives = np.sort(scores[positive]), np.sort(scores[~positive])
    wins = negatives.searchsorted(positives) + negatives.searchsorted(positives, "right")
    return float(wins.mean() / 2 / len(negatives))


def placements(scores: Array, positive: Array, weights: Array) -> Array:
    """Give each row's share of its pairs with the other side that are in order (DeLong, 1988).

    >>> placements(np.array([1, 4, 4, 8]), np.arange(4) > 1, np.ones(4)).tolist()
    [1.0, 0.75, 0.75, 1.0]
    """
    _, ranks = np.unique(scores, return_inverse=True)
    shares = []
    for side in (positive, ~positive):
        tied = np.bincount(ranks, weights * side)
        shares.append(((tied.cumsum() - tied / 2) / tied.sum())[ranks])
    return np.where(positive, shares[1], 1 - shares[0])


def stepped_auc(scores: Array, positive: Array, weights: Array | None = None) -> float:
    """Count the area in equal steps of probability, which needs no sort.

    Only a pair within one step can be misjudged, by a half. Where those could add up to 0.0001,
    the exact area is given.
    """
    cells = (scores * (AUC_STEPS - 1)).astype(np.intp)
    cells += positive * AUC_STEPS
    negatives, positives = np.bincount(cells, weights, 2 * AUC_STEPS).reshape(2, -1)
    pairs, tied = positives.sum() * negatives.sum(), (positives * negatives).sum()
    if tied > MAX_SHARE_OF_PAIRS_IN_A_STEP * pairs:
        return auc(scores, positive, weights)
    return float(((positives * negatives.cumsum()).sum() - tied / 2) / pairs)
