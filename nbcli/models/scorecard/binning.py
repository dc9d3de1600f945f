"""A feature's bins: fine ones with round edges first, then as few as its effect needs."""

import math
from dataclasses import replace

import numpy as np

from nbcli.core.arrays import Array, ratio, sum_by
from nbcli.core.binning import quantile_places, to_bins
from nbcli.core.recoding import Recoding
from nbcli.core.rows import Domain, Rows
from nbcli.models.scorecard.parameters import FINE_BINS, MIN_VALUE_ROWS
from nbcli.support.errors import require
from nbcli.support.frozen import frozen

TAILS = np.array([0.0025, 0.005, 0.01, 0.02])  # shares at either end that get a fine cut too


@frozen
class Bins:
    """The `size` bins of a feature: between a number's `cuts`, or the `groups` of its values.

    Bins are numbered from 0. A table has a first line for missing cells, then a line for each bin,
    and a last line for the values that are in no group, which is neutral.
    """

    feature: int
    size: int
    is_ordered: bool
    cuts: Array | None = None
    groups: Array | None = None

    def lines(self, rows: Rows) -> Array:
        """Find each row's line in a table."""
        cells = rows.array(self.feature)
        if self.groups is None:
            assert self.cuts is not None
            return to_bins(cells, self.cuts).astype(np.intp) + 1
        lines = np.append(self.groups + 1, 0).take(cells)
        if self.feature in rows.unseen:
            lines[rows.unseen[self.feature]] = self.size + 1
        return lines

    def joined(self, coarse: Array) -> "Bins":
        """Make fewer bins, in which bin i becomes bin `coarse[i]`."""
        joined = replace(self, size=int(coarse.max()) + 1)
        if self.cuts is not None:
            return replace(joined, cuts=self.cuts[np.diff(coarse) > 0])
        return replace(joined, groups=coarse[self.groups])

    def recoded(self, recoding: Recoding) -> "Bins":
        """Return the bins under new codes of the values. A new value has no group."""
        if self.groups is None or (change := recoding.features.get(self.feature)) is None:
            return self
        groups = self.size - change.of_counts(self.size - self.groups, 0)
        return replace(self, groups=groups.astype(np.intp))

    def check(self, domain: Domain) -> None:
        """Raise ValueError unless the bins fit their feature."""
        require(self.feature in range(len(domain.kinds)), "features of a table")
        kind, cuts, groups = domain.kinds[self.feature], self.cuts, self.groups
        if cuts is not None:
            are_cuts = cuts.shape == (self.size - 1,) and (np.diff(cuts) > 0).all()
            require(kind == "number" and are_cuts and groups is None, "cuts")
            return
        groups = np.zeros(0) if groups is None else groups
        fits = groups.dtype.kind == "i" and groups.shape == (domain.sizes[self.feature],)
        require(kind == "discrete" and fits, "groups of values")
        require(((groups >= 0) & (groups <= self.size)).all(), "groups of values")


def number_bins(feature: int, values: Array, weights: Array, is_time: bool) -> Bins:
    """Cut a number near its quantiles, at the roundest values there. A time is in days."""
    is_finite = np.isfinite(values)
    distinct, index = np.unique(values[is_finite], return_inverse=True)
    if len(distinct) < 2:
        return Bins(feature, 1, True, cuts=np.zeros(0))
    totals = np.bincount(index, weights[is_finite])
    shares = np.concatenate([TAILS, np.arange(1, FINE_BINS) / FINE_BINS, 1 - TAILS[::-1]])
    places, below = quantile_places(totals, shares), np.cumsum(totals)
    # A cut may pass a third of the rows of the bin on either side, to reach a rounder value.
    slack = np.diff([0, *below[places - 1], below[-1]]) / 3
    lows = distinct[below.searchsorted(below[places - 1] - slack[:-1])]
    highs = distinct[below.searchsorted(below[places - 1] + slack[1:], "right")]
    cuts = np.unique(list(map(_roundest_time if is_time else roundest, lows, highs)))
    return Bins(feature, len(cuts) + 1, True, cuts=cuts)


def roundest(low: float, high: float) -> float:
    """Find a number with few digits that is at least `low` and less than `high`.

    >>> roundest(2871, 3140), roundest(0.412, 0.47), roundest(3, 4), roundest(-2, 7)
    (3000.0, 0.45, 3.0, 0.0)
    """
    largest = math.floor(math.log10(max(abs(low), abs(high))))
    for exponent in range(min(largest + 1, 307), max(largest - 15, -308), -1):
        for multiple in (5, 1):
            digits = math.ceil(low / (multiple * 10.0**exponent) - 1e-9) * multiple
            if low <= (found := float(f"{digits}e{exponent}")) < high:
                return found
    return float(low)


def _roundest_time(low: float, high: float) -> float:
    """Find a round day, or else a whole hour, minute or second, in the same range."""
    for per_day in (1, 24, 1440, 86_400):
        first, end = (math.ceil(time * per_day - 1e-5) for time in (low, high))
        if first < end:
            return roundest(first, end) if per_day == 1 else (first + end - 1) // 2 / per_day
    return low


def category_bins(feature: int, counts: Array, order: Array | None, max_ordered: int) -> Bins:
    """Give each value a bin, in their `order` if they have one. Else the rarest share a bin."""
    if order is not None:
        places = quantile_places(counts[order] + 1e-9, max_ordered)
        groups = np.searchsorted(places, np.argsort(order), "right")
        return Bins(feature, len(places) + 1, True, groups=groups)
    is_common = counts >= MIN_VALUE_ROWS
    groups = np.where(is_common, np.cumsum(is_common) - 1, is_common.sum())
    return Bins(feature, int(groups.max()) + 1, False, groups=groups)


def best_segments(
    values: Array, weights: Array, rows: Array, max_bins: int, min_rows: float, penalty: float
) -> Array:
    """Join neighbouring bins, and give the new bin of each.

    `values` and their `weights` are (bins, outputs). By dynamic programming, the segments have the
    least weighted squared error plus a `penalty` for each, and hold `min_rows` of the `rows` each.

    >>> values = np.array([[0.0], [0.1], [3.0], [3.1]])
    >>> best_segments(values, np.ones((4, 1)), np.ones(4), 4, 1, 0.5).tolist()
    [0, 0, 1, 1]
    """

    def between(parts: Array) -> Array:
        """Sum the bins from i up to j, (i, j, …)."""
        sums = np.concatenate([np.zeros_like(parts[:1]), parts.cumsum(axis=0)])
        return sums[None] - sums[:, None]

    gains = (between(values * weights) ** 2 / np.maximum(between(weights), 1e-9)).sum(axis=-1)
    gains = np.where(between(rows) >= min(min_rows, rows.sum()) - 1e-9, gains - penalty, -np.inf)
    gains[np.tril_indices(len(gains))] = -np.inf
    best, starts = [gains[0]], [np.zeros(len(gains), np.intp)]
    for _ in range(min(max_bins, len(rows)) - 1):
        totals = (best[-1][:, None] + gains).round(9)
        best.append(totals.max(axis=0))
        starts.append(totals.argmax(axis=0))
    edges = [len(rows)]
    for first in starts[int(np.argmax([found[-1] for found in best])) :: -1]:
        edges.append(int(first[edges[-1]]))
    return np.searchsorted(edges[::-1], np.arange(len(rows)), "right") - 1


def best_groups(
    values: Array, weights: Array, rows: Array, max_bins: int, min_rows: float, penalty: float
) -> Array:
    """Do what `best_segments` does for bins with no order, by ordering them by their values."""
    scaled = values * np.sqrt(weights.mean(axis=0))
    scaled -= np.average(scaled, axis=0, weights=rows + 1e-9)
    direction = np.linalg.eigh(scaled.T @ (scaled * rows[:, None]))[1][:, -1]
    order = np.argsort((scaled @ direction).round(12), kind="stable")
    runs = np.empty(len(order), np.intp)  # few enough for the search, with about as many rows each
    places = quantile_places(rows[order] + 1e-9, 2 * FINE_BINS)
    runs[order] = np.searchsorted(places, np.arange(len(order)), "right")
    means, totals = merged(runs, values, weights)
    return best_segments(means, totals, np.bincount(runs, rows), max_bins, min_rows, penalty)[runs]


def merged(coarse: Array, values: Array, weights: Array) -> tuple[Array, Array]:
    """Give the weighted mean of the values in each coarse bin, and its total weight."""
    totals = sum_by(coarse, weights, 0)
    return ratio(sum_by(coarse, values * weights, 0), totals), totals
