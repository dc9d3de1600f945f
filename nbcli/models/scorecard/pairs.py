"""Choosing tables of two features by what they explain of the errors (Lou et al., 2013)."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nbcli.core.arrays import Array, ranking, ratio
from nbcli.core.binning import quantile_places
from nbcli.models.scorecard import parameters
from nbcli.models.scorecard.backfitting import Backfitter, Block, line_sums
from nbcli.models.scorecard.binning import Bins, best_groups, best_segments
from nbcli.models.scorecard.priors import TINY, Prior

SHORTLIST = 3  # times as many pairs as are wanted, which are ranked again after each choice


class _Axis(NamedTuple):
    """A feature's bins, and each row's line among them."""

    bins: Bins
    lines: Array

    def joined(self, coarse: Array) -> "_Axis":
        lines = np.append(0, coarse + 1).astype(np.min_scalar_type(len(coarse)))
        return _Axis(self.bins.joined(coarse), lines[self.lines])


def best_pairs(
    fitter: Backfitter, features: Sequence[tuple[Bins, Array, Array]], n_pairs: int
) -> Iterator[tuple[tuple[Bins, ...], Prior, Block]]:
    """Add the best pairs to the fit, one after another.

    Each of `features` has its fine bins, the rows' lines and its own effect, the strongest first.
    """
    features = sorted(features[: parameters.PAIR_CANDIDATES], key=lambda found: found[0].feature)
    fine = [_Axis(bins, lines) for bins, lines, _ in features]
    screened = [_screened(fitter, axis, values) for axis, (*_, values) in zip(fine, features)]
    # A category's own values would fit the errors by chance, so it keeps its screening bins.
    fine = [axis if axis.bins.is_ordered else few for axis, few in zip(fine, screened)]
    pairs = list(itertools.combinations(range(len(features)), 2))
    for _ in range(min(n_pairs, len(pairs))):
        some = slice(parameters.SCREENING_ROWS)
        derivatives = [part[:, some] for part in fitter.derivatives()]
        gains = [_gain(screened[a], screened[b], derivatives, some) for a, b in pairs]
        (a, b), *pairs = (pairs[i] for i in ranking(np.array(gains))[: SHORTLIST * n_pairs])
        first = _cut(fitter, fine[a], screened[b])
        second = _cut(fitter, fine[b], first)
        first = _cut(fitter, fine[a], second)
        cells, size = _cells(first, second)
        block = fitter.added(cells, fitter.zeros(size), np.add)
        prior = Prior(False, np.ones(size - 1)).estimated(*fitter.targets(block))
        block.smoother = prior.smoothed
        fitter.step(block)
        yield (first.bins, second.bins), prior, block


def _screened(fitter: Backfitter, axis: _Axis, values: Array) -> _Axis:
    """Join a feature's fine bins into a few: a number's by rank, and a category's by effect."""
    rows = np.bincount(axis.lines, fitter.weights, len(values))[1:] + TINY
    if axis.bins.is_ordered or len(rows) <= parameters.SCREENING_BINS:
        places = quantile_places(rows, parameters.SCREENING_BINS)
        return axis.joined(np.searchsorted(places, np.arange(len(rows)), "right"))
    weights, fewest = np.ones_like(values[1:]) * rows[:, None], parameters.min_bin_rows(rows.sum())
    return axis.joined(best_groups(values[1:], weights, rows, parameters.SCREENING_BINS, fewest, 0))


def _cells(first: _Axis, second: _Axis, rows: slice = slice(None)) -> tuple[Array, int]:
    """Give the rows' cells in the table of two features, and how many cells it has."""
    width = second.bins.size + 1
    cells = first.lines[rows].astype(np.intp) * width + second.lines[rows]
    return cells, (first.bins.size + 1) * width


def _gain(first: _Axis, second: _Axis, derivatives: Sequence[Array], rows: slice) -> float:
    """Measure a pair's chi-squared, less what chance would give it."""
    cells, size = _cells(first, second, rows)
    residuals, curvature = (line_sums(cells, part, size) for part in derivatives)
    return float(((residuals**2 - curvature) / (curvature + 1)).sum())


def _cut(fitter: Backfitter, axis: _Axis, other: _Axis) -> _Axis:
    """Join one feature's bins where the errors are alike in every bin of the other."""
    cells, size = _cells(axis, other)
    residuals, curvature = (
        line_sums(cells, part, size).reshape(axis.bins.size + 1, -1)[1:]
        for part in fitter.derivatives()
    )
    rows = np.bincount(axis.lines, fitter.weights, axis.bins.size + 1)[1:]
    join = best_segments if axis.bins.is_ordered else best_groups
    table = ratio(residuals, curvature), curvature, rows
    fewest = parameters.min_bin_rows(fitter.n_rows) * 2
    coarse = join(*table, parameters.MAX_PAIR_BINS, fewest, 2.0 * curvature.shape[1])
    return axis.joined(coarse if coarse.any() else join(*table, 2, fewest, -1.0))
