"""95% intervals of the metrics.

A share of rows gets Wilson's interval, and a mean over rows its standard error. AUC and the means
over classes get Wilson's too, for the number of rows that their variance is worth.
"""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from nbcli.core.arrays import Array
from nbcli.evaluation.influence import RankedSample, influence, standard_error
from nbcli.evaluation.metrics import CALIBRATION_BINS, Predictions, auc_classes, by_class
from nbcli.evaluation.proportions import (
    UNKNOWN,
    Z_95,
    Interval,
    design_effect,
    effective_size,
    wilson,
)
from nbcli.learning.policy import Policy
from nbcli.support.frozen import frozen

NOISE_DRAWS = 2_000
MAX_F1_BIAS = 0.2  # a class's F1 on n rows is too low by up to this over n, since F1 is concave
PRIOR_ERRORS = 0.25  # see `_of_bounded_mean`


@frozen
class Intervals:
    """The intervals of the metrics of some rows. Rows of one of the `clusters` may be alike."""

    rows: Predictions
    policy: Policy
    seed: int = 0
    clusters: Array | None = None

    def around(self, metrics: dict[str, float]) -> dict[str, Interval]:
        """Give the interval of each metric. It always holds the metric's value."""
        return {name: self._holding(name, x) for name, x in metrics.items() if name != "seconds"}

    def _holding(self, metric: str, value: float) -> Interval:
        methods = {
            **dict.fromkeys(["log_loss", "brier", "cost"], self._of_mean),
            **dict.fromkeys(["balanced_accuracy", "macro_f1"], self._of_class_mean),
            "auc": self._of_auc,
            "calibration_error": self._of_calibration,
        }
        method = methods.get(metric.partition(":")[0], self._of_share)
        low, high = UNKNOWN if math.isnan(value) else map(float, method(metric, value))
        return UNKNOWN if math.isnan(low + high) else (min(low, value), max(high, value))

    @cached_property
    def _cells(self) -> Array:
        """The confusion matrix of the weights, and that of their squares."""
        both = self.rows, replace(self.rows, weights=self.rows.weights**2)
        return np.array(
            [rows.confusion(self.rows.n_labels, len(self.policy.decisions)) for rows in both]
        )

    @cached_property
    def _class_sizes(self) -> tuple[Array, Array]:
        """The effective rows that have each label, and those that have it or were given it."""
        k, true = self.rows.n_classes, self._cells.sum(axis=2)
        either = true.copy()
        either[:, :k] += self._cells.sum(axis=1)[:, :k] - self._cells.diagonal(0, 1, 2)[:, :k]
        return effective_size(*true), effective_size(*either)

    @cached_property
    def _ranked(self) -> RankedSample:
        return RankedSample(self.rows, self.policy, self.seed)

    def influences(self, metric: str) -> tuple[Array, Array | None]:
        """Give the rows' influences on a metric, and their clusters. For an AUC, a sample's."""
        if not metric.startswith("auc"):
            return influence(metric, self.rows, self.policy), self.clusters
        clusters = None if self.clusters is None else self.clusters[self._ranked.index]
        return self._ranked.influence(metric), clusters

    def _design_effect(self, metric: str) -> float:
        return 1.0 if self.clusters is None else design_effect(*self.influences(metric))

    def _of_share(self, metric: str, value: float) -> Interval:
        name, _, label = metric.partition(":")
        code, effect = self.policy.classes.index(label) if label else 0, self._design_effect(metric)
        if name == "f1":
            return _f1_interval(value, self._class_sizes[1][code] / effect)
        among = {
            "precision": self._cells[:, :, code],
            "recall": self._cells[:, code],
            "decided_accuracy": self._cells[:, :, : self.rows.n_classes],
        }.get(name, self._cells)
        return wilson(value, effective_size(among[0].sum(), among[1].sum()) / effect)

    def _of_mean(self, metric: str, value: float) -> Interval:
        """A few rows hold much of a loss, so the upper end allows for skew (Johnson, 1978)."""
        influences = influence(metric, self.rows, self.policy)
        error = standard_error(influences, self.clusters)
        terms = influences if self.clusters is None else np.bincount(self.clusters, influences)
        skew = max(terms**2 @ terms / (terms @ terms) ** 1.5, 0.0) if terms.any() else 0.0
        least = self.policy.charges(self.rows.n_labels).min() if metric == "cost" else 0.0
        above = Z_95 + float(skew) * (2 * Z_95**2 + 1) / 6
        return max(value - Z_95 * error, least), value + above * error

    def _of_class_mean(self, metric: str, value: float) -> Interval:
        sizes = self._class_sizes[is_f1 := metric == "macro_f1"]
        inverses = 1 / sizes[sizes > 0]
        error = standard_error(*self.influences(metric))
        # A class of n rows shows only (n - 1) / n of its variance.
        shown = max(1 - inverses @ inverses / inverses.sum(), 0.25)
        n_rows = len(inverses) / inverses.mean() * shown
        low, high = _of_bounded_mean(value, error**2 / shown, n_rows)
        high += MAX_F1_BIAS * float(inverses.mean()) * is_f1
        # A small class that is all right or all wrong shows no variance, but has its own interval.
        figures = by_class(self._cells[0], self.rows.n_classes)
        each = figures["f1" if is_f1 else "recall"][sizes > 0]
        ends = (_f1_interval if is_f1 else wilson)(each, sizes[sizes > 0])
        below, above = (np.abs(end - each).max() / len(each) for end in ends)
        return min(low, value - below), min(max(high, value + above), 1.0)

    def _of_auc(self, metric: str, value: float) -> Interval:
        sizes, label = self._class_sizes[0], metric.partition(":")[2]
        codes = (
            [self.policy.classes.index(label)] if label else auc_classes(sizes, self.rows.n_classes)
        )
        n_rows = len(codes) / np.mean(1 / np.minimum(sizes, sizes.sum() - sizes)[codes])
        error = standard_error(*self.influences(metric))
        if value == 0.5 and error == 0:  # every row has the same score
            return 0.5, 0.5
        return _of_bounded_mean(value, error**2, n_rows)

    def _of_calibration(self, metric: str, value: float) -> Interval:
        """Resample each bin's gap. Noise alone makes a gap, so the estimate is too high, and the
        low end takes off all that noise could add in the bins whose gaps are not clear."""
        (highest, bins, hits), weights = self.rows.confidence(), self.rows.weights
        parts = weights * (highest - hits) / weights.sum()
        gaps, squares = (np.bincount(bins, each, CALIBRATION_BINS) for each in (parts, parts**2))
        errors = np.sqrt(squares * self._design_effect(metric))
        noise = np.random.default_rng(self.seed).normal(0, errors, (NOISE_DRAWS, len(gaps)))
        excess = np.where(np.abs(gaps) > 3 * errors, noise, np.abs(noise)).sum(axis=1)
        low, high = value - np.quantile(excess, 0.975), value + Z_95 * standard_error(errors)
        return max(float(low), 0.0), min(high, 1.0)


def _f1_interval(f1: Any, n_rows: Any) -> tuple[Any, Any]:
    """F1 / (2 - F1) is the share of right rows among the `n_rows` that have or got a class."""
    low, high = wilson(f1 / (2 - f1), n_rows)
    return 2 * low / (1 + low), 2 * high / (1 + high)


def _of_bounded_mean(value: float, variance: float, n_rows: float) -> Interval:
    """Give Wilson's interval for a mean of `n_rows` terms that lie between 0 and 1.

    A plain share has the most variance that such a mean can have. Few errors say little about the
    variance, and none say nothing, so the estimate is pulled towards that of a share.
    """
    errors = n_rows * min(value, 1 - value)
    relative = np.nan_to_num(variance * n_rows / max(value * (1 - value), 1e-12), nan=1.0)
    return wilson(value, n_rows * (errors + PRIOR_ERRORS) / (errors * relative + PRIOR_ERRORS))
