"""How well one class's posterior ranks the rows: top lists, bands, KS, ROC and cost curves."""

import math
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nbcli.core.arrays import Array, ratio
from nbcli.evaluation.metrics import Predictions
from nbcli.evaluation.proportions import (
    UNKNOWN,
    Z_95,
    Interval,
    design_effect,
    effective_size,
    share_with_interval,
)
from nbcli.support.frozen import frozen

BANDS = 10
KOLMOGOROV_95 = 1.358  # the 95% quantile of Kolmogorov's distribution


class TopList(NamedTuple):
    """The first `rows` by the posterior, of which the lowest is the `threshold`."""

    rows: int
    precision: float
    recall: float
    lift: float
    threshold: float


class Band(NamedTuple):
    """The rows whose posterior runs from `low` to `high`: its mean, and the share of the rows that
    are of the class, with that share's 95% interval."""

    low: float
    high: float
    rows: int
    predicted: float
    observed: float
    interval: Interval


@frozen
class Ranking:
    """Rows by falling score. The `positive` ones are of the class that the scores are about."""

    scores: Array
    positive: Array
    weights: Array
    clusters: Array | None = None

    @classmethod
    def of(
        cls, rows: Predictions, code: int, clusters: Array | None = None, stable: bool = False
    ) -> "Ranking":
        """Rank the rows for a class. If `stable`, ties keep their order, as in `predict --top`."""
        order = np.argsort(-rows.posteriors[:, code], stable=stable)
        ranked = rows.posteriors[order, code], rows.labels[order] == code, rows.weights[order]
        return cls(*ranked, None if clusters is None else clusters[order])

    @cached_property
    def _listed(self) -> tuple[Array, Array]:
        """The weight of the class's rows and that of the others, in the list that each row ends."""
        return (self.weights * self.positive).cumsum(), (self.weights * ~self.positive).cumsum()

    def top_lists(self, sizes: Iterable[int]) -> list[TopList]:
        """Measure the lists of these lengths, the shortest first."""
        (found, others), last = self._listed, np.array(sorted(sizes)) - 1
        precision, total = found[last] / (found[last] + others[last]), found[-1] or math.nan
        lift = precision * (total + others[-1]) / total
        figures = last + 1, precision, found[last] / total, lift, self.scores[last]
        return list(map(TopList, *(each.tolist() for each in figures)))

    def top_intervals(self, size: int) -> dict[str, Interval]:
        """Give the 95% intervals of the precision and the recall at one list's threshold."""
        listed = np.arange(len(self.scores)) < size
        precision = share_with_interval(self.positive, self.weights * listed, self.clusters)
        recall = share_with_interval(listed, self.weights * self.positive, self.clusters)
        return {"precision": precision[1:], "recall": recall[1:]}

    def bands(self) -> list[Band]:
        """Cut the rows into bands of about equal size, the lowest first. Ties share a band."""
        cuts = self.scores[np.arange(BANDS) * len(self.scores) // BANDS]
        starts, bands = np.unique(np.searchsorted(-self.scores, -cuts)).tolist(), []
        for start, end in pairwise([*starts, len(self.scores)]):
            scores, weights = self.scores[start:end], self.weights[start:end]
            clusters = None if self.clusters is None else self.clusters[start:end]
            observed, low, high = share_with_interval(self.positive[start:end], weights, clusters)
            predicted, ends = float(np.average(scores, weights=weights)), scores[[-1, 0]].tolist()
            bands.append(Band(ends[0], ends[1], end - start, predicted, observed, (low, high)))
        return bands[::-1]

    @cached_property
    def sweep(self) -> tuple[Array, Array, Array]:
        """The thresholds, which fall from infinity through each distinct score, and the weights
        of the true and of the false positives at each."""
        last = np.flatnonzero(np.diff(self.scores, append=-np.inf))
        true, false = (np.append(0.0, weights[last]) for weights in self._listed)
        return np.append(np.inf, self.scores[last]), true, false

    def roc(self) -> tuple[Array, Array]:
        """Give the false and the true positive rates at each threshold."""
        _, true, false = self.sweep
        return false / false[-1], true / true[-1]

    def auc(self) -> float:
        """Give the area under the ROC curve."""
        return float(np.trapezoid(*self.roc()[::-1]))

    def precision_recall(self) -> tuple[Array, Array]:
        """Give recall and precision. Where no row is selected, precision is 1 by convention."""
        _, true, false = self.sweep
        return true / true[-1], ratio(true, true + false, 1.0)

    def average_precision(self) -> float:
        """Give the mean precision at the rows of the class."""
        recall, precision = self.precision_recall()
        return float(np.diff(recall) @ precision[1:])

    def ks(self) -> tuple[float, Interval]:
        """Give the Kolmogorov-Smirnov distance between the class's scores and the others'.

        It is the widest of many gaps, so chance raises it, and its interval reaches further down.
        """
        if self.positive.all() or not self.positive.any():
            return math.nan, UNKNOWN
        distance = float(np.abs(np.subtract(*self.roc())).max())
        sides = self.weights[self.positive], self.weights[~self.positive]
        scale = math.sqrt(sum(1 / effective_size(w.sum(), np.square(w).sum()) for w in sides))
        residuals = self.weights * (self.scores - self.scores.mean())
        scale *= math.sqrt(design_effect(residuals, self.clusters))
        low, high = distance - KOLMOGOROV_95 * scale, distance + Z_95 * scale / 2
        return distance, (max(low, 0.0), min(high, 1.0))
