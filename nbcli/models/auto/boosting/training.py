"""The whole recipe of the boosted member: a quick pilot, the choice of axes, and several runs."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nbcli.core import compiled
from nbcli.core.arrays import Array, softmax
from nbcli.core.rows import Rows
from nbcli.models.auto.boosting import sources
from nbcli.models.auto.boosting.axes import Derived, TreeAxes
from nbcli.models.auto.boosting.booster import PATIENCE, Run, boost, fitted_again
from nbcli.models.auto.boosting.pilot import loss_left, run_pilot, steadied_errors
from nbcli.models.auto.boosting.predictor import Forest, as_outputs, as_scores
from nbcli.models.auto.grid import Views
from nbcli.models.auto.sample import FOLDS, Sample

MIN_ROWS = 500  # effective rows; with fewer, the other members do as well
MAX_CLASSES = 64
RATE = 0.08
MAX_HASTE, LARGE_TABLE_HASTE = 4, 2.5  # factors on the rate
CLEAN_SHARE = 0.12  # of the prior's loss: the rate rises as the other members leave less than this
NATS_LEFT, OUTPUT_NATS_LEFT = 500, 60  # the loss over all rows that makes trees worth trying
OUTPUT_SAVING = 0.002  # or the pilot's saving that does, by row and output
LARGE_TABLE_SAVING = 0.01  # or on a large table, as a share of the loss
# The shares of the loss that a pilot, or derived axes where it found nothing, can be hoped to save.
MAX_PILOT_SAVING, MAX_SCREENED_SAVING = 0.4, 0.04
LEAN = 0.6  # the weight of the other members' scores in those that every second run starts from
WARY_TREES = 80
MAX_RUNS, RUN_CELLS = 10, 480_000  # runs times rows times outputs
FEW_RUNS, FEW_ROWS = 4, 5_000  # the runs on a shorter table, where the pilot saved nothing
MAX_TREES, MAX_VALUES = 1_500, 1 << 22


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
    compiled.expect(len(rows) * n_outputs * 2e-4)
    loss = loss_left(sample)
    if (chosen := _chosen_axes(sample, loss, n_outputs, rng)) is None:
        return None
    (axes, saving), haste = chosen, _haste(sample, loss)
    max_runs = FEW_RUNS if len(rows) < FEW_ROWS and not saving else round(MAX_RUNS / haste**2)
    ends = np.unique(sample.folds.searchsorted(np.arange(FOLDS + 1))).tolist()
    n_runs = min(RUN_CELLS // (len(rows) * n_outputs), max_runs)
    n_runs = min(max(n_runs, 2), len(ends) - 1)
    prior, rate = as_outputs(np.tile(sample.log_prior, (len(rows), 1))), RATE * haste * (k - 1) / k
    plain = axes.bins(sample.batch, with_shares=False)
    leans, generators = np.arange(n_runs) % 2 * LEAN, rng.spawn(n_runs)
    evidence = as_outputs(sample.evidence(len(rows)))

    def prepared(number: int) -> Run:
        held_out = slice(ends[number], ends[number + 1])
        bins = axes.training_bins(plain, sample.batch, sample.folds, held_out, generators[number])
        start = prior + np.float32(leans[number]) * evidence
        return Run(bins, axes.widths, rows, start, held_out, rate, generators[number], WARY_TREES)

    runs = sample.side_by_side(prepared, range(n_runs))
    max_trees = min(MAX_TREES, MAX_VALUES // (128 * n_outputs * n_runs))
    n_trees = boost(runs, max_trees, PATIENCE, sample.side_by_side)
    if not n_trees:
        return None
    forests = [Forest.joined(run.trees[:n_trees]) for run in runs]
    held_out = np.zeros((ends[n_runs], n_outputs))
    for run, forest in zip(runs, forests):
        forest.add_leaves(np.ascontiguousarray(run.bins[:, run.held_out]), held_out[run.held_out])
    # The runs' mean leans by the mean of the leans, so each run's held-out scores are made to.
    for run, lean in zip(runs, leans - leans.mean()):
        held_out[run.held_out] += lean * evidence[run.held_out]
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


def _chosen_axes(
    sample: Sample, loss: float, n_outputs: int, rng: "np.random.Generator"
) -> tuple[TreeAxes, float] | None:
    """Choose the axes by a pilot's residuals, and give its saving too, unless trees seem not to be
    worth their time."""
    needed = _needed_saving(sample, loss, n_outputs)
    if needed > MAX_PILOT_SAVING * loss:
        return None
    views, derived = sources.grid_views(sample), sources.usual_sources(sample)
    if not len(views.axes) and not derived:
        return None
    usual = _axes(views, derived)
    pilot = run_pilot(sample, usual, rng)
    if pilot.saving < needed and needed > MAX_SCREENED_SAVING * loss:
        return None
    screened = sources.screened_sources(sample, steadied_errors(pilot, sample, usual, rng))
    axes = _axes(views, derived + screened)
    if pilot.saving < needed and screened:
        pilot = run_pilot(sample, axes, rng)
    return (axes, pilot.saving) if pilot.saving >= needed else None


def _needed_saving(sample: Sample, loss: float, n_outputs: int) -> float:
    """Decide how much of the mean loss a pilot must save, for trees to repay their time.

    Where the other members leave much loss, trees nearly always save some, even if the pilot is
    too short to show it. A large table has no time for that hope.
    """
    if sample.is_of_large_table:
        return max(LARGE_TABLE_SAVING * loss, 1e-4)
    is_much_left = loss * sample.rows.mass.sum() >= NATS_LEFT + OUTPUT_NATS_LEFT * n_outputs
    return 0.0 if is_much_left else OUTPUT_SAVING * n_outputs


def _haste(sample: Sample, loss: float) -> float:
    """Choose the factor on the rate. Long steps are safe where the labels have little noise, and
    needed where the table is large."""
    entropy = -float(np.exp(sample.log_prior) @ sample.log_prior)
    haste = min(max(CLEAN_SHARE * entropy / max(loss, 1e-9), 1), MAX_HASTE)
    return max(haste, LARGE_TABLE_HASTE * sample.is_of_large_table)
