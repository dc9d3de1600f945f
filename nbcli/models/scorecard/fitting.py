"""Fitting a card: smooth every feature's fine bins together, join the bins, and fit again.

The model is that of Lou et al. (2012), with a table for each feature's curve.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from nbcli.core.arrays import Array, ranking
from nbcli.core.rows import Rows
from nbcli.models.base import Task
from nbcli.models.scorecard import parameters
from nbcli.models.scorecard.backfitting import Backfitter, Block, to_classes, to_outputs
from nbcli.models.scorecard.binning import (
    Bins,
    best_groups,
    best_segments,
    category_bins,
    merged,
    number_bins,
)
from nbcli.models.scorecard.card import Card, CardTable
from nbcli.models.scorecard.pairs import best_pairs
from nbcli.models.scorecard.priors import TINY, Prior, constrained
from nbcli.support.frozen import frozen


@dataclass
class _Feature:
    """A feature's fine bins, and its table over them, whose prior is estimated at every step."""

    bins: Bins
    prior: Prior
    block: Block
    gain_alone: float = 0.0

    def smoothed(self, targets: Array, curvature: Array) -> Array:
        self.prior = self.prior.estimated(targets, curvature)
        return self.prior.smoothed(targets, curvature)


@frozen
class _Table:
    """A table of the card while it is fitted. It has no neutral lines yet."""

    bins: tuple[Bins, ...]
    prior: Prior
    block: Block


def fit_card(rows: Rows, log_prior: Array, task: Task) -> Card:
    """Fit a card, with no counts, to rows whose weights are in units of one row."""
    start = to_outputs(log_prior)
    fitter = Backfitter(rows.labels, rows.mass, start)
    features = list(_features(fitter, rows, task))
    # Of two features that say the same, the first takes the effect, so the strongest go first.
    for feature in features:
        targets, curvature = fitter.targets(feature.block)
        feature.gain_alone = _gain(feature.smoothed(targets, curvature), curvature)
    features = [features[i] for i in ranking(np.array([f.gain_alone for f in features]))]
    for feature in features * parameters.SMOOTHING_SWEEPS:
        fitter.step(feature.block)
    free = [(f.bins, f.block.lines, f.block.values) for f in features if f.prior.signs is None]
    # The weakest go first, so that the others can take over what those drop.
    tables = [table for f in features[::-1] if (table := _joined(fitter, f, task))][::-1]
    intercept = fitter.added(np.zeros(len(rows)), fitter.zeros(1), lambda targets, _: targets)
    fitter.converge([intercept, *(table.block for table in tables)])
    if task.settings.pairs:
        tables += (_Table(*pair) for pair in best_pairs(fitter, free, task.settings.pairs))
        fitter.converge([intercept, *(table.block for table in tables)])
    base = start + intercept.values[0] + sum(feature.block.values[0] for feature in features)
    return _centred(fitter, base, tables, fitter.targets(intercept)[1][0])


def signs_of(feature: int, task: Task) -> Array | None:
    """Give the direction of each output in a monotone feature. If the class's term never falls
    and no other class's rises, then its probability never falls."""
    if feature not in task.directions:
        return None
    signs = np.where(np.arange(task.domain.n_classes) == task.focus, 1, -1)
    return task.directions[feature] * signs[len(signs) == 2 :]


def _features(fitter: Backfitter, rows: Rows, task: Task) -> Iterator[_Feature]:
    for j, kind in enumerate(task.domain.kinds):
        if kind == "number":
            bins = number_bins(j, rows.array(j), rows.mass, j in task.dates | task.durations)
        elif kind == "discrete" and (j in task.given_cuts or not _is_group_key(rows, j)):
            counts = np.bincount(rows.array(j).astype(np.intp) + 1, None, task.domain.sizes[j] + 1)
            most = len(counts) if j in task.given_cuts else 2 * parameters.FINE_BINS
            bins = category_bins(j, counts[1:], task.orders.get(j), most)
        else:
            continue
        lines = bins.lines(rows)
        if (lines != lines[0]).any() or j in task.given_cuts:
            prior = Prior(bins.is_ordered, np.ones(bins.size), signs=signs_of(j, task))
            block = fitter.added(lines, fitter.zeros(bins.size + 1), prior.smoothed)
            feature = _Feature(bins, prior, block)
            block.smoother = feature.smoothed
            yield feature


def _is_group_key(rows: Rows, j: int) -> bool:
    """Whether each of a category's values lies in one group, so that new groups have none."""
    if rows.groups is None:
        return False
    codes, groups = rows.array(j)[rows.observed(j)], rows.groups[rows.observed(j)]
    group_of = np.zeros(int(codes.max(initial=0)) + 1, groups.dtype)
    group_of[codes] = groups
    return bool((group_of[codes] == groups).all())


def _gain(values: Array, curvature: Array) -> float:
    """Measure a table's chi-squared against a constant."""
    mean = np.average(values, axis=0, weights=curvature + TINY)
    return float((curvature * (values - mean) ** 2).sum())


def _joined(fitter: Backfitter, feature: _Feature, task: Task) -> _Table | None:
    """Move a feature's effect from its fine bins to a few, or drop it if it adds nothing.

    Either way, the fine table is left with a constant.
    """
    bins, block = feature.bins, feature.block
    fitter.step(block)
    values, curvature = block.values, fitter.targets(block)[1] + TINY
    needed, is_given = parameters.min_gain(fitter.n_rows), bins.feature in task.given_cuts
    coarse = np.arange(bins.size)
    if not is_given:
        rows = np.bincount(block.lines, fitter.weights, len(values))
        limits = task.settings.bins or parameters.MAX_BINS, parameters.min_bin_rows(fitter.n_rows)
        join = best_segments if bins.is_ordered else best_groups
        coarse = join(values[1:], curvature[1:], rows[1:], *limits, needed / 2)
    lines, mean = np.append(0, coarse + 1), np.average(values, axis=0, weights=curvature)
    joined, weights = merged(lines, values - mean, curvature)
    fitter.move(block, np.tile(mean, (len(values), 1)))
    # The best of many useless features looks useful, so among many it must stand out more.
    gain = _gain(joined, weights)
    stands_out = max(gain, feature.gain_alone) >= np.log(len(task.names)) - 1
    if not (is_given or (gain >= needed and stands_out)):
        return None
    prior = feature.prior.joined(coarse)
    fitted = fitter.added(lines[block.lines], joined, prior.smoothed)
    return _Table((bins.joined(coarse),), prior, fitted)


def _centred(fitter: Backfitter, base: Array, tables: Sequence[_Table], firmness: Array) -> Card:
    """Move each table's mean into the base, so that 0 is neutral, and add the neutral lines."""
    found = []
    for table in tables:
        curvature = fitter.targets(table.block)[1]
        mean = np.average(table.block.values, axis=0, weights=curvature + TINY)
        values, base = table.block.values - mean, base + mean
        if len(table.bins) > 1:
            values *= curvature > 0
        else:  # an empty bin takes after its neighbours, but nothing is known of a missing cell
            values[0] *= curvature[0] > 0
            values[1:] = constrained(values[1:], curvature[1:] + TINY, table.prior.signs)
        shape, padding = [bins.size + 1 for bins in table.bins], [(0, 1)] * len(table.bins)
        logs, curvature = (
            np.pad(part.reshape(*shape, -1), [*padding, (0, 0)])
            for part in (to_classes(values), curvature + table.prior.firmness[:, None])
        )
        found.append(CardTable(table.bins, logs, np.zeros_like(logs), curvature))
    return Card(to_classes(base), tuple(found), firmness)
