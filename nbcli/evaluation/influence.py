"""Each row's influence on a metric, whose squares sum to the metric's variance (the delta method).

For a mean that gives its standard error, and for AUC DeLong's. Two models' influences subtract
row by row, which pairs their difference.
"""

import numpy as np

from nbcli.core.arrays import Array, ratio
from nbcli.evaluation.metrics import Predictions, auc_classes, brier_scale, by_class, placements
from nbcli.evaluation.proportions import design_effect
from nbcli.learning.policy import Policy

MAX_RANKED_CELLS = 2_000_000  # rows times classes that are sorted for the variance of an AUC
MIN_RANKED_CLASS_ROWS, MAX_RANKED_CLASS_ROWS = 25, 25_000


def influence(metric: str, rows: Predictions, policy: Policy) -> Array:
    """Give each row's influence on any metric but an AUC."""
    name, _, label = metric.partition(":")
    k, n_labels, right, weights = rows.n_classes, rows.n_labels, rows.right, rows.weights
    if label:
        code = policy.classes.index(label)
        is_true, is_chosen = rows.labels == code, rows.decisions == code
        among = {"precision": is_chosen, "recall": is_true, "f1": is_true / 2 + is_chosen / 2}
        return of_ratio(right & is_true, weights, among[name])
    if name in ("balanced_accuracy", "macro_f1"):
        return _of_class_mean(name, rows, rows.confusion(n_labels, len(policy.decisions)))
    if name == "decided_accuracy":
        return of_ratio(right, weights, rows.decisions < k)
    if name == "calibration_error":
        highest, bins, hits = rows.confidence()
        gaps = highest - hits
        return of_ratio(gaps * np.sign(np.bincount(bins, weights * gaps))[bins], weights)
    if name == "cost":
        return of_ratio(policy.charges(n_labels)[rows.labels, rows.decisions], weights)
    if name in ("log_loss", "brier"):
        log_loss, squared_error = rows.losses()
        values = log_loss if name == "log_loss" else squared_error * brier_scale(n_labels)
        return of_ratio(values, weights)
    return of_ratio(right if name == "accuracy" else rows.decisions < k, weights)


def of_ratio(values: Array, weights: Array, counts: Array | float = 1.0) -> Array:
    """Give each row's influence on the weighted sum of `values` over that of `counts`."""
    total, n = (weights * counts).sum(), len(values)
    if n < 2 or not total:
        return np.full(n, np.nan)
    mean = (weights * values).sum() / total
    return weights * (values - mean * counts) * (np.sqrt(n / (n - 1)) / total)


def _of_class_mean(name: str, rows: Predictions, confusion: Array) -> Array:
    k, truths = rows.n_classes, confusion.sum(axis=1)
    _, recall, f1 = by_class(confusion, k).values()
    if name == "balanced_accuracy":
        moves = (rows.right - recall[rows.labels]) / truths[rows.labels]
        return rows.weights * moves / np.count_nonzero(truths)
    sizes = truths + np.pad(confusion[:, :k].sum(axis=0), (0, len(truths) - k))
    slopes = ratio(np.nan_to_num(f1), sizes)
    moves = 2 * rows.right / sizes[rows.labels] - slopes[rows.labels]
    moves -= np.where(rows.decisions < k, slopes[np.minimum(rows.decisions, k - 1)], 0.0)
    return rows.weights * moves / np.count_nonzero(sizes)


class RankedSample:
    """The rows that give the variance of an AUC: all, or a seeded sample of each large class."""

    def __init__(self, rows: Predictions, policy: Policy, seed: int) -> None:
        labels, sizes = rows.labels, np.bincount(rows.labels)
        room = np.clip(
            MAX_RANKED_CELLS // len(sizes) ** 2, MIN_RANKED_CLASS_ROWS, MAX_RANKED_CLASS_ROWS
        )
        chances = np.minimum(ratio(np.full(len(sizes), room), sizes), 1.0)[labels]
        self.index = np.flatnonzero(np.random.default_rng(seed).random(len(labels)) < chances)
        self.rows, self.chances, self.policy = rows[self.index], chances[self.index], policy

    def influence(self, metric: str) -> Array:
        """Give each sampled row's influence on `auc`, or on a class's, such as auc:yes."""
        if label := metric.partition(":")[2]:
            return self._of_class(self.policy.classes.index(label))
        classes = auc_classes(np.bincount(self.rows.labels), self.rows.n_classes)
        each = (np.nan_to_num(self._of_class(code)) / len(classes) for code in classes)
        return sum(each, np.full(len(self.index), 0.0 if classes else np.nan))

    def _of_class(self, code: int) -> Array:
        positive, weights = self.rows.labels == code, self.rows.weights / self.chances
        influences = np.full(len(positive), np.nan)
        if positive.any() and not positive.all():
            placed = placements(self.rows.posteriors[:, code], positive, weights)
            for side in (positive, ~positive):
                influences[side] = of_ratio(placed[side], weights[side])
        return influences * np.sqrt(self.chances)


def standard_error(influences: Array, clusters: Array | None = None) -> float:
    """Give the standard error that these influences add up to."""
    return float(np.sqrt(np.square(influences).sum() * design_effect(influences, clusters)))
