"""The recipe of the boosted member: a quick pilot, the choice of axes, and several runs."""

from typing import NamedTuple

import numpy as np

from nbcli.core import compiled
from nbcli.core.arrays import Array
from nbcli.models.auto import params
from nbcli.models.auto.boosting.booster import Run, as_outputs, boost, errors, losses
from nbcli.models.auto.features import candidates
from nbcli.models.auto.features.tree_axes import TreeAxes
from nbcli.models.auto.sample import Sample
from nbcli.models.auto.stacking import stack
from nbcli.scorer.forest import N_NODES, Forest, as_scores
from nbcli.support.messages import progress


class Grown(NamedTuple):
    """The trees of all runs, each axis's middle bin, and the scores of the sample's first rows,
    each from the run that held it out."""

    axes: TreeAxes
    middles: Array
    forest: Forest
    n_runs: int
    rate: float
    held_out: Array


def grow_trees(sample: Sample, rng: "np.random.Generator") -> Grown | None:
    """Fit the trees, if the other members leave them enough to learn, or a monotone feature."""
    k, rows, log_prior = sample.batch.n_classes, sample.rows, sample.basis.log_prior
    some, n_outputs = rows[: params.MIN_PILOT_ROWS // 2], 1 if k == 2 else k
    left = losses(as_outputs(log_prior + sample.evidence(len(some))), some.labels)
    loss = float(np.average(left, weights=some.mass))
    mass = float(rows.mass.sum())
    is_hopeful = mass >= params.MIN_TREE_ROWS and loss * mass >= params.MIN_NATS_LEFT
    if not ((is_hopeful and k <= params.MAX_TREE_CLASSES) or sample.basis.task.directions):
        return None
    compiled.expect(len(rows) * n_outputs * 2e-4)
    with progress("Choosing the trees' axes", None, ""):
        axes, effort, trust = _chosen_axes(sample, loss, rng)
        sample = sample.head(max(int(effort * len(sample)), params.MIN_PILOT_ROWS))
        if not (effort and sample.folds[-1]):
            return None
        rows = sample.rows
        evidence, binned = as_outputs(sample.evidence(len(rows))), axes.training_bins(sample)
    ends = np.unique(sample.folds.searchsorted(np.arange(params.N_FOLDS + 1))).tolist()
    n_runs = min(
        2 * sample.n_draws(params.RUN_WORK / n_outputs / 2, params.RUN_PAIRS), len(ends) - 1
    )
    prior, rate = as_outputs(log_prior[None]), _learning_rate(sample, loss) * (k - 1) / k
    weights, rngs = np.arange(n_runs) % 2 * params.INIT_SCORE_WEIGHT, rng.spawn(n_runs)
    weights += trust * (1 - weights)
    monotone = axes.monotone(sample.basis.task.focus)

    def prepared(i: int) -> Run:
        held_out, start = slice(ends[i], ends[i + 1]), prior + np.float32(weights[i]) * evidence
        bins, n_clear = binned(held_out, rngs[i]), params.N_TREES_WITH_MIN_GAIN
        return Run(bins, monotone, rows, start, held_out, rate, rngs[i], n_clear)

    runs = sample.side_by_side(prepared, range(n_runs))
    max_trees = min(params.MAX_TREES, params.MAX_TREE_VALUES // (N_NODES * n_outputs * n_runs))
    if not (n_trees := boost(runs, max_trees, params.PATIENCE, sample.side_by_side)):
        return None
    n_past = (n_trees - params.N_TREES_WITH_MIN_GAIN) * params.OVERSHOOT
    n_trees = round(min(n_trees * params.OVERSHOOT, params.N_TREES_WITH_MIN_GAIN + max(n_past, 0)))
    forests = [Forest.joined(run.trees[:n_trees]) for run in runs]
    # The runs' mean starts from the mean of those weights, so each run's scores are made to.
    held_out = [
        forest.add_leaves(run.bins[:, run.held_out].copy(), weight * evidence[run.held_out])
        for run, forest, weight in zip(runs, forests, weights - weights.mean())
    ]
    middles = np.median(runs[0].bins[:, :: len(rows) // 1_000 + 1], axis=1).astype(np.intp)
    scores = as_scores(np.concatenate(held_out))
    return Grown(axes, middles, Forest.joined(forests), n_runs, rate, scores)


def _learning_rate(sample: Sample, loss: float) -> float:
    """Long steps are safe where the labels have little noise, or the rows are many."""
    entropy = -float(np.exp(sample.basis.log_prior) @ sample.basis.log_prior)
    by_noise = params.CLEAN_LOSS_SHARE * entropy / max(loss, 1e-9)
    by_rows = 1 + sample.price(2.0, params.RATE_DOUBLING_ROWS)
    return min(params.LEARNING_RATE * max(by_noise, by_rows), params.MAX_LEARNING_RATE)


def _chosen_axes(
    sample: Sample, loss: float, rng: "np.random.Generator"
) -> tuple[TreeAxes, float, float]:
    """Choose the axes by the pilots' residuals. Also give the share of the rows that the trees
    should learn from, which follows from how far the pilots' saving exceeds their price.

    Lastly say how far the runs should start from the other members' whole scores. Where only a
    pilot that did so saves anything, any other run would take long to relearn those scores.
    """
    price = sample.price(params.TREE_PRICE, params.TREE_HALF_PRICE_ROWS) - params.PILOT_SHORTFALL
    price += params.COUNTING_CREDIT * sample.counting_gain
    spare_rows = float(sample.rows.mass.sum()) - params.MIN_TREE_ROWS  # so the trees fade in
    price += params.MIN_PILOT_NATS / max(loss * spare_rows, 1e-9)
    axes = TreeAxes(candidates.views(sample), tuple(candidates.usual(sample)))
    if not len(axes.widths):
        return axes, 0.0, 0.0
    residuals, saving = _pilots(sample, axes, rng, params.PILOT_CELLS, *params.SCREENING_PILOT)
    axes = TreeAxes(axes.views, axes.derived + tuple(candidates.screened(sample, residuals)))
    if price <= 0 or sample.basis.task.directions:
        return axes, 1.0, 0.0
    judged = 0.0
    if saving < 2 * price * loss:  # the lower the price, the more rows it takes to see it saved
        cells = int(params.PILOT_CELLS * np.clip(params.PILOT_RESOLUTION / price, 1, 3))
        judged = _pilots(sample, axes, rng, cells, *params.JUDGING_PILOT)[1]
    effort = float(np.clip(max(saving, judged) / (price * loss) - 1, 0, 1))
    trust = max(1 - saving / judged, 0) if judged else 0.0
    return axes, effort, sample.price(trust, params.TRUST_HALF_ROWS)


def _pilots(
    sample: Sample,
    axes: TreeAxes,
    rng: "np.random.Generator",
    cells: int,
    weight: float,
    rate: float,
) -> tuple[Array, float]:
    """Boost two quick runs on the sample's first rows, from the other members' weighted scores.

    Return their mean residuals, (outputs, rows), and their saving in mean log loss.
    """
    k, log_prior = sample.batch.n_classes, sample.basis.log_prior
    n_rows = max(cells // (1 if k == 2 else k), params.MIN_PILOT_ROWS)
    rows, binned = (
        sample.rows[:n_rows],
        axes.training_bins(sample.head(max(n_rows, params.STRUCTURE_ROWS))),
    )
    evidence, n_held = sample.evidence(len(rows)), int(len(rows) * params.PILOT_HELD_OUT)
    start, rate = as_outputs(log_prior + weight * evidence), rate * (k - 1) / k
    rngs, monotone = rng.spawn(2), axes.monotone(sample.basis.task.focus)

    def added(i: int) -> Array:
        held_out = slice(i * n_held, (i + 1) * n_held)
        bins = np.ascontiguousarray(binned(held_out, rngs[i])[:, :n_rows])
        run, outputs = Run(bins, monotone, rows, start, held_out, rate, rngs[i]), start * 0
        if n_trees := boost([run], params.PILOT_TREES, 1, map):
            Forest.joined(run.trees[:n_trees]).add_leaves(bins, outputs)
        return outputs

    first, second = sample.side_by_side(added, range(2))
    trees = as_scores(np.concatenate([first[:n_held], second[n_held : 2 * n_held]]))
    judged, held = [evidence[None, : 2 * n_held], trees[None]], rows[: 2 * n_held]
    saving = stack(judged[:1], log_prior, held, [1.0]).loss
    saving -= stack(judged, log_prior, held, [weight, 1.0]).loss + params.MIN_NATS / 2
    residuals = np.ascontiguousarray(errors(start + (first + second) / 2, rows)[0].T)
    return residuals, max(saving, 0) / float(held.mass.sum())
