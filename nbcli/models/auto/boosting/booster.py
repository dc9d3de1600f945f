"""Fitting trees one after another, each to what those before it leave over."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from nbcli.core.arrays import Array, logsumexp
from nbcli.core.compiled import Kernel
from nbcli.core.rows import Rows
from nbcli.models.auto.boosting.grower import grow, node_values
from nbcli.models.auto.boosting.histogram import Gradients
from nbcli.models.auto.boosting.predictor import DEPTH, N_SPLITS, Forest, as_scores, descend
from nbcli.support.messages import progress

ROW_SHARE = 0.5  # of the rows that one tree sees
AXIS_SHARE = 0.5
MAX_TREE_ROWS = 60_000
MAX_TREE_AXES = 32
MAX_JUDGING_ROWS = 20_000  # of a run, that say when to stop
FIRST_MIN_GAIN = 6.0
FEW_AXES = 8  # a wary tree sees all of so few, since half would often lack the only strong one
ROUND = 10  # trees between two looks at the held-out loss
ROUND_PRICE = 5e-5  # in log loss by row
PATIENCE = 3  # rounds with no gain


def summed_loss(outputs: Array, labels: Array, mass: Array) -> float:
    """Add up the rows' log losses."""
    scores = as_scores(outputs)
    return float((logsumexp(scores) - scores[np.arange(len(labels)), labels]) @ mass)


def _add_values_loop(values: Array, leaves: Array, scores: Array) -> None:
    if scores.shape[1] == 1:
        flat, flat_values = scores.reshape(-1), values.reshape(-1)
        for row in range(len(leaves)):
            flat[row] += flat_values[leaves[row]]
    else:
        for row in range(len(leaves)):
            for c in range(scores.shape[1]):
                scores[row, c] += values[leaves[row], c]


def _add_values_plain(values: Array, leaves: Array, scores: Array) -> None:
    """Add the value of each row's leaf to its scores."""
    scores += values.take(leaves, axis=0)


add_values = Kernel(_add_values_loop, _add_values_plain, lambda *args: args[2].size * 2e-9)


class Run:
    """One sequence of trees. It never learns from the `held_out` rows, and keeps every row's
    `scores`, which begin at `start`.

    Its first `n_wary` trees make no split that chance would explain. So where a few strong effects
    are all there is, the run ends before it has leaned on noise.
    """

    def __init__(
        self, bins: Array, widths: Array, rows: Rows, start: Array, held_out: slice,
        rate: float, rng: "np.random.Generator", n_wary: int = 0,
    ) -> None:  # fmt: skip
        self.bins, self.widths, self.held_out = bins, widths, held_out
        self.rate, self.rng, self.n_wary = rate, rng, n_wary
        self.labels, self.mass, self.scores = rows.labels, rows.mass, start.copy()
        self.judging = slice(held_out.start, min(held_out.stop, held_out.start + MAX_JUDGING_ROWS))
        self.trees: list[Forest] = []
        self.n_rows = len(rows) - (held_out.stop - held_out.start)
        # A tree's rows are the marked ones in a window of these places, which is quick to draw.
        share = min(ROW_SHARE, MAX_TREE_ROWS / self.n_rows)
        self.marked = np.flatnonzero(rng.random(2 * self.n_rows + 1024) < share).astype(np.uint32)

    def _drawn_rows(self) -> Array:
        offset = self.rng.integers(self.n_rows + 1024)
        edges = np.array([0, self.held_out.start, self.n_rows], np.uint32) + np.uint32(offset)
        low, middle, high = self.marked.searchsorted(edges)
        rows = self.marked[low:high] - np.uint32(offset)
        rows[middle - low :] += np.uint32(self.held_out.stop - self.held_out.start)
        return rows

    def advance(self) -> float:
        """Grow one round of trees, and return the held-out loss."""
        n_axes = min(max(round(len(self.widths) * AXIS_SHARE), 2), MAX_TREE_AXES)
        min_gain = FIRST_MIN_GAIN * (len(self.trees) < self.n_wary)
        if min_gain and len(self.widths) <= FEW_AXES:
            n_axes = len(self.widths)
        for _ in range(ROUND):
            gradients = Gradients.of(self.scores, self.labels, self.mass, self._drawn_rows())
            axes = self.rng.permutation(len(self.widths))[:n_axes]
            tree, leaves = grow(self.bins, self.widths, axes, gradients, min_gain)
            self.trees.append(replace(tree, values=(tree.values * self.rate).astype(np.float32)))
            add_values(self.trees[-1].values[0, N_SPLITS:], leaves, self.scores)
        return self.loss()

    def loss(self) -> float:
        """Add up the log losses of the held-out rows."""
        some = self.judging
        return summed_loss(self.scores[some], self.labels[some], self.mass[some])


def boost(
    runs: list[Run], max_trees: int, patience: int,
    side_by_side: Callable[[Callable[[Any], Any], Iterable[Any]], list[Any]],
) -> int:  # fmt: skip
    """Advance the runs together until their held-out loss stops falling, and return how many trees
    of each to keep. A round is kept if it saves its price."""
    price = ROUND_PRICE * sum(float(run.mass[run.judging].sum()) for run in runs)
    costs = [sum(run.loss() for run in runs)]
    with progress("Growing trees", None, "trees") as advance:
        while len(costs) * ROUND <= max_trees and len(costs) - np.argmin(costs) <= patience:
            costs.append(sum(side_by_side(Run.advance, runs)) + price * len(costs))
            advance(ROUND * len(runs))
    return int(np.argmin(costs)) * ROUND


def fitted_again(forest: Forest, bins: Array, rows: Rows, start: Array, rate: float) -> Array:
    """Boost from `start` on all these rows with the trees' splits fixed, and return the values."""
    scores, values = start.copy(), np.empty(forest.values.shape, np.float32)
    everyone, mass = np.arange(len(rows), dtype=np.uint32), rows.mass
    for tree, (axes, lows, spans) in enumerate(zip(forest.axes, forest.lows, forest.spans)):
        leaves = np.zeros(len(rows), np.uint8)
        for level in range(DEPTH):
            here = slice((1 << level) - 1, (2 << level) - 1)
            descend(bins, axes[here], lows[here], spans[here], leaves)
        values[tree] = rate * node_values(leaves, Gradients.of(scores, rows.labels, mass, everyone))
        add_values(values[tree, N_SPLITS:], leaves, scores)
    return values
