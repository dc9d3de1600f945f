"""A few quick trees on top of the other members, which show what those miss and how much."""

from typing import NamedTuple

import numpy as np

from nbcli.core.arrays import Array, softmax
from nbcli.models.auto.boosting.axes import TreeAxes
from nbcli.models.auto.boosting.booster import Run, boost, summed_loss
from nbcli.models.auto.boosting.predictor import Forest, as_outputs, as_scores
from nbcli.models.auto.sample import Sample
from nbcli.models.auto.weights import weigh

RATE, MAX_TREES = 0.3, 60
MAX_CELLS, MIN_ROWS = 80_000, 10_000  # rows times outputs, and the rows that it has regardless
STEADY_CELLS, STEADY_PILOTS = 160_000, 4
MEASURED_ROWS = 5_000
HELD_OUT = 0.2
EVIDENCE = 0.5  # the weight of the other members' scores in those that it starts from
SHARE_ROWS = 100_000  # that its shares are counted on
MIN_NATS = 2.0  # on the held-out rows: a smaller saving is taken for chance


class Pilot(NamedTuple):
    """The residuals of the sample's first rows, (outputs, rows), and the `saving` in mean log
    loss that the trees bring on held-out rows."""

    errors: Array
    saving: float


def loss_left(sample: Sample) -> float:
    """Measure the other members' mean log loss on held-out rows."""
    rows = sample.rows[:MEASURED_ROWS]
    outputs = as_outputs(sample.log_prior + sample.evidence(len(rows)))
    return summed_loss(outputs, rows.labels, rows.mass) / float(rows.mass.sum())


def run_pilot(sample: Sample, axes: TreeAxes, rng: "np.random.Generator", part: int = 0) -> Pilot:
    """Boost on the sample's first rows, from the other members' held-out scores. `part` says
    which fifth of those rows is held out."""
    k, n_cells = sample.batch.n_classes, STEADY_CELLS if sample.wants_steadiness else MAX_CELLS
    n_rows = min(len(sample), max(n_cells // (1 if k == 2 else k), MIN_ROWS))
    n_held, head = int(n_rows * HELD_OUT), sample.head(SHARE_ROWS)
    held_out = slice(part * n_held, (part + 1) * n_held)
    plain = axes.bins(head.batch, with_shares=False)
    bins = axes.training_bins(plain, head.batch, head.folds, held_out, rng)
    rows, bins = sample.rows[:n_rows], np.ascontiguousarray(bins[:, :n_rows])
    evidence = sample.evidence(n_rows)
    start = as_outputs(sample.log_prior + EVIDENCE * evidence)
    run = Run(bins, axes.widths, rows, start, held_out, RATE * (k - 1) / k, rng)
    added = np.zeros(start.shape)
    if n_trees := boost([run], MAX_TREES, 1, sample.side_by_side):
        Forest.joined(run.trees[:n_trees]).add_leaves(bins, added)

    judged = [evidence[None, held_out], as_scores(added[None, held_out])]
    before = weigh(judged[:1], sample.log_prior, rows[held_out], [1.0]).loss
    saving = before - weigh(judged, sample.log_prior, rows[held_out], [EVIDENCE, 1.0]).loss
    errors = (rows.labels[:, None] == np.arange(k)) - softmax(as_scores(start + added))
    return Pilot(
        np.ascontiguousarray(errors.T[int(k == 2) :] * rows.mass),
        saving / float(rows.mass[held_out].sum()) if saving > MIN_NATS else 0.0,
    )


def steadied_errors(
    first: Pilot, sample: Sample, axes: TreeAxes, rng: "np.random.Generator"
) -> Array:
    """Average the residuals of several pilots, where the sample wants steady reasons."""
    parts = range(1, STEADY_PILOTS if sample.wants_steadiness else 1)
    pilots = [first, *(run_pilot(sample, axes, rng, part) for part in parts)]
    return np.mean([pilot.errors for pilot in pilots], axis=0)
