"""The whole recipe of the boosted member: a quick pilot, the choice of axes, and several runs."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nbcli.core import compiled
from nbcli.core.arrays import Array, softmax
from nbcli.core.rows import Rows
from nbcli.models.auto.batch import Batch
from nbcli.models.auto.boosting import sources
from nbcli.models.auto.boosting.axes import Derived, TreeAxes
from nbcli.models.auto.boosting.booster import PATIENCE, Run, boost, fitted_again
from nbcli.models.auto.boosting.predictor import Forest, as_outputs, as_scores
from nbcli.models.auto.grid import Views
from nbcli.models.auto.sample import FOLDS, Sample

MIN_ROWS = 500  # effective rows; with fewer, the other members do as well
MAX_CLASSES = 64
RATE = 0.1
PILOT_RATE, PILOT_TREES = 0.3, 60
PILOT_CELLS = 80_000  # rows times outputs
PILOT_EVIDENCE = 0.5  # the weight of the other members' scores in those that the pilot starts from
MAX_RUNS, RUN_CELLS = 5, 160_000  # runs times rows times outputs
MAX_TREES, MAX_VALUES = 1_500, 1 << 23


class Grown(NamedTuple):
    """The trees of all runs, and their scores for the sample's first rows, each from the run that
    held it out."""

    axes: TreeAxes
    forest: Forest
    n_runs: int
    rate: float
    held_out: Array


def grow_trees(sample: Sample, rng: "np.random.Generator") -> Grown | None:
    """Fit the trees, if there are rows enough and they learn anything."""
    k, rows = sample.batch.n_classes, sample.rows
    if rows.mass.sum() < MIN_ROWS or k > MAX_CLASSES:
        return None
    n_outputs = 1 if k == 2 else k
    views, derived = sources.grid_views(sample), sources.usual_sources(sample)
    if not len(views.axes) and not derived:
        return None
    compiled.expect(len(rows) * n_outputs * 2e-4)
    n_pilot = min(len(rows), max(PILOT_CELLS // n_outputs, 10_000))
    errors = _pilot(sample, _axes(views, derived), n_pilot, rng)
    axes = _axes(views, derived + sources.screened_sources(sample, errors))

    ends = np.unique(sample.folds.searchsorted(np.arange(FOLDS + 1))).tolist()
    n_runs = min(max(RUN_CELLS // (len(rows) * n_outputs), 2), MAX_RUNS, len(ends) - 1)
    start, rate = as_outputs(np.tile(sample.log_prior, (len(rows), 1))), RATE * (k - 1) / k
    plain = axes.bins(sample.batch, with_shares=False)

    def prepared(fold: tuple[int, "np.random.Generator"]) -> Run:
        held_out = slice(ends[fold[0]], ends[fold[0] + 1])
        bins = _training_bins(axes, plain, sample.batch, sample.folds, held_out, fold[1])
        return Run(bins, axes.widths, rows, start, held_out, rate, fold[1])

    runs = sample.side_by_side(prepared, enumerate(rng.spawn(n_runs)))
    max_trees = min(MAX_TREES, MAX_VALUES // (128 * n_outputs * n_runs))
    n_trees, _ = boost(runs, max_trees, PATIENCE, sample.side_by_side)
    if not n_trees:
        return None
    forests = [Forest.joined(run.trees[:n_trees]) for run in runs]
    held_out = np.zeros((ends[n_runs], n_outputs))
    for run, forest in zip(runs, forests):
        forest.add_leaves(np.ascontiguousarray(run.bins[:, run.held_out]), held_out[run.held_out])
    forest = Forest.joined(forests)
    middles = np.median(runs[0].bins[:, :: len(rows) // 1_000 + 1], axis=1).astype(np.intp)
    return Grown(
        replace(axes, middles=middles),
        forest.stored(forest.values),
        n_runs,
        rate,
        as_scores(held_out),
    )


def corrections(
    forest: Forest, n_runs: int, bins: Array, rows: Rows, start: Array, rate: float
) -> Array:
    """Boost each run's trees on new rows from the model's scores, and return the values found.

    The rows' own mix of classes is allowed for first, since that is the prior's business.
    """
    compiled.expect(len(forest) * (len(rows) * 1e-7 + 1e-4))
    sizes = np.bincount(rows.labels, rows.weights, start.shape[1])
    for _ in range(5):
        start = start + np.log((sizes + 1e-3) / (rows.mass @ softmax(start) + 1e-3))
    n_trees = len(forest) // n_runs
    runs = (forest[first : first + n_trees] for first in range(0, len(forest), n_trees))
    return np.concatenate([fitted_again(run, bins, rows, as_outputs(start), rate) for run in runs])


def _axes(views: Views, derived: list[Derived]) -> TreeAxes:
    return TreeAxes(views, tuple(derived), np.zeros(0, np.intp))


def _training_bins(
    axes: TreeAxes,
    plain: Array,
    batch: Batch,
    folds: Array,
    held_out: slice,
    rng: "np.random.Generator",
) -> Array:
    """Complete the `plain` bins with shares that no row's own label, nor a held-out one, is in."""
    if not any(source.shares for source in axes.derived):
        return plain
    bins, is_counted = plain.copy(), np.ones(len(batch), bool)
    is_counted[held_out] = False
    if batch.rows.keys is None:
        folds = rng.integers(FOLDS, size=len(batch))
    for source, places in zip(axes.derived, axes.places):
        if source.shares is not None:
            bins[places] = source.binned(source.shares.out_of_fold(batch.rows, folds, is_counted))
    return bins


def _pilot(sample: Sample, axes: TreeAxes, n_rows: int, rng: "np.random.Generator") -> Array:
    """Grow a few quick trees on the first rows, and return their residuals, (outputs, rows)."""
    batch, k, held_out = sample.batch, sample.batch.n_classes, slice(0, n_rows // FOLDS)
    bins = _training_bins(
        axes, axes.bins(batch, with_shares=False), batch, sample.folds, held_out, rng
    )
    rows, bins = batch.rows[:n_rows], np.ascontiguousarray(bins[:, :n_rows])
    start = as_outputs(sample.log_prior + PILOT_EVIDENCE * sample.evidence(n_rows))
    run = Run(bins, axes.widths, rows, start, held_out, PILOT_RATE * (k - 1) / k, rng)
    n_trees, _ = boost([run], PILOT_TREES, 1, sample.side_by_side)
    outputs = start.astype(float)
    if n_trees:
        Forest.joined(run.trees[:n_trees]).add_leaves(bins, outputs)
    errors = (rows.labels[:, None] == np.arange(k)) - softmax(as_scores(outputs))
    return np.ascontiguousarray(errors.T[int(k == 2) :] * rows.mass)
