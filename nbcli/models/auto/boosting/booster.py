"""Fitting trees one after another, each to what those before it leave over."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from nbcli.core.arrays import Array, logsumexp, softmax, sum_by
from nbcli.core.rows import Rows
from nbcli.models.auto import params
from nbcli.models.auto.boosting.grower import gradients, grow
from nbcli.models.auto.boosting.monotone import Monotone
from nbcli.scorer.forest import DEPTH, N_LEAVES, N_NODES, Forest, as_scores
from nbcli.scorer.formulas import CODES
from nbcli.support.messages import progress

MAX_SCORE = 60.0  # its exponential is still a 32-bit float


def as_outputs(scores: Array) -> Array:
    """Turn log scores into what the trees fit: the log odds of two classes, or a score for each."""
    if scores.shape[1] == 2:
        return (scores[:, 1:] - scores[:, :1]).astype(np.float32)
    return (scores - scores.max(axis=1, keepdims=True)).astype(np.float32, order="C")


def losses(outputs: Array, labels: Array) -> Array:
    """Give each row's log loss."""
    scores = as_scores(outputs)
    return logsumexp(scores) - scores[np.arange(len(labels)), labels]


def errors(outputs: Array, rows: Rows) -> tuple[Array, Array]:
    """Give the rows' weighted gradients and curvatures, each (rows, outputs)."""
    shares, first = softmax(as_scores(outputs)), int(outputs.shape[1] == 1)
    found = (rows.labels[:, None] == np.arange(shares.shape[1])) - shares, shares * (1 - shares)
    return found[0][:, first:] * rows.mass[:, None], found[1][:, first:] * rows.mass[:, None]


class Run:
    """One sequence of trees. It never learns from the `held_out` rows, and keeps every row's
    `outputs`, which begin at `start`. Its first `n_with_min_gain` trees make only clear splits."""

    def __init__(
        self, bins: Array, monotone: Monotone, rows: Rows, start: Array, held_out: slice,
        rate: float, rng: "np.random.Generator", n_with_min_gain: int = 0,
    ) -> None:  # fmt: skip
        self.bins, self.monotone, self.rate, self.rng = bins, monotone, rate, rng
        self.held_out, self.n_with_min_gain = held_out, n_with_min_gain
        self.judging = np.arange(held_out.start, held_out.stop)[: params.STOPPING_ROWS]
        self.judged_mass, self.mass = rows.mass[self.judging], rows.mass.astype(np.float32)
        self.mass[held_out] = 0
        self.labels, self.outputs = rows.labels.astype(np.int16), start.copy()
        self.trees: list[Forest] = []
        self.gap_sides = 1 + (bins.max(axis=1) == monotone.widths - 1)
        self.draws = rng.random(2 * len(rows) + 1024, np.float32)  # each tree takes a window

    def _groups(self) -> Array:
        """Join neighbouring bins at random, where an axis has more than a tree may cut between."""
        widths, codes = self.monotone.widths[:, None], np.arange(CODES)
        steps = np.minimum((params.SPLIT_BINS - 1) / np.maximum(widths - 2, 1), 1)
        groups = (np.minimum(codes, widths - 2) * steps + self.rng.random(steps.shape)).astype(int)
        return (groups + (codes >= widths - 1)).astype(np.uint8)

    def advance(self) -> float:
        """Grow one round of trees, and return the held-out loss."""
        n_rows, groups, mass = len(self.mass), self._groups(), float(self.mass.sum(dtype=float))
        n_axes = min(max(round(len(groups) * params.AXIS_SHARE), 2), params.MAX_TREE_AXES)
        min_gain = params.MIN_SPLIT_GAIN * (len(self.trees) < self.n_with_min_gain)
        n_axes = len(groups) if min_gain and len(groups) <= params.FEW_AXES else n_axes
        share, some = min(params.ROW_SHARE, params.MAX_TREE_ROWS / mass), slice(-2_000, None)
        error = 1.001 - np.exp(-losses(self.outputs[some], self.labels[some])).mean()
        chances = share * (1 - params.ERROR_SAMPLING), share * params.ERROR_SAMPLING / error
        unit = 2.0**28 / (share * mass)  # one row's weight in the words
        odds = np.empty_like(self.outputs)
        for offset in self.rng.integers(n_rows + 1024, size=params.ROUND_TREES).tolist():
            np.exp(self.outputs.clip(-MAX_SCORE, MAX_SCORE, out=odds), out=odds)
            draws = self.draws[offset : offset + n_rows]
            rows, words, most = gradients(
                odds, self.labels, self.mass, draws, *chances, unit * share
            )
            axes = self.rng.permutation(len(groups))[:n_axes]
            arrays = grow(
                self.bins, axes, groups, self.gap_sides, rows, words,
                params.L2_STRENGTH * unit, most, min_gain * unit,
            )  # fmt: skip
            tree = Forest(*arrays)
            values = self.monotone.bounded(tree, tree.values[0])[None] * self.rate
            self.trees.append(replace(tree, values=values.astype(np.float32)))
            self.trees[-1].add_leaves(self.bins, self.outputs)
        return self.loss()

    def loss(self) -> float:
        """Add up the log losses of the held-out rows."""
        found = losses(self.outputs[self.judging], self.labels[self.judging])
        return float(found @ self.judged_mass)


def boost(
    runs: list[Run], max_trees: int, patience: int,
    side_by_side: Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]],
) -> int:  # fmt: skip
    """Advance the runs together until their held-out loss stops falling, and return how many trees
    of each to keep. A round is kept if it saves its price."""
    price, n = params.ROUND_PRICE * sum(run.judged_mass.sum() for run in runs), params.ROUND_TREES
    costs = [sum(run.loss() for run in runs)]
    with progress("Growing trees", None, "trees") as advance:
        while len(costs) * n <= max_trees and len(costs) - np.argmin(costs) <= patience:
            costs.append(sum(side_by_side(Run.advance, runs)) + price * len(costs))
            advance(n * len(runs))
    return int(np.argmin(costs)) * n


def refitted(
    forest: Forest, monotone: Monotone, bins: Array, rows: Rows, start: Array, rate: float
) -> Array:
    """Boost from `start` on all these rows with the trees' splits fixed, and return the values."""
    outputs, values, strength = start.copy(), np.zeros(forest.values.shape), params.L2_STRENGTH
    nodes = np.arange(N_NODES, dtype=np.float32).reshape(1, -1, 1)
    for i in range(len(forest)):
        tree, walker = values[i], replace(forest[i : i + 1], values=nodes)
        leaves = walker.add_leaves(bins, np.zeros((len(rows), 1)))[:, 0].astype(np.intp)
        found = errors(outputs, rows)
        sums = np.array([sum_by(leaves, part, N_NODES)[-N_LEAVES:] for part in found])
        for width in 1 << np.arange(DEPTH):
            top, bottom = sums.reshape(2, width, 2, -1, tree.shape[1]).sum(axis=3)
            above = tree[width - 1 : 2 * width - 1, None]
            # Children keep their parent's value unless both have more than a single row can.
            moves = bottom.sum(axis=2).min(axis=1) > found[1].sum(axis=1).max() * (1 + 1e-6)
            below = np.where(
                moves[:, None, None], (top + strength * above) / (bottom + strength), above
            )
            tree[2 * width - 1 : 4 * width - 1] = below.reshape(2 * width, -1)
        tree[:] = monotone.bounded(walker, tree) * rate
        outputs += tree[leaves]
    return values
