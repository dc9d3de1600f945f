"""Grown trees, and the walk of rows down them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nbcli.core.arrays import Array, slices
from nbcli.core.compiled import Kernel
from nbcli.models.auto.grid import are_finite, are_indices
from nbcli.support.errors import require

DEPTH = 6
N_LEAVES = 1 << DEPTH
N_SPLITS = N_LEAVES - 1
N_NODES = N_SPLITS + N_LEAVES
BLOCK_ROWS = 2048  # whose bins stay in the processor's cache
PLAIN_CELLS = 1 << 17  # trees times rows that plain code walks at once


def as_outputs(scores: Array) -> Array:
    """Turn log scores into what the trees fit: the log odds of two classes, or a score for each."""
    if scores.shape[1] == 2:
        return (scores[:, 1:] - scores[:, :1]).astype(np.float32)
    return (scores - scores.max(axis=1, keepdims=True)).astype(np.float32, order="C")


def as_scores(outputs: Array) -> Array:
    """Turn the trees' outputs, on the last axis, into a log score for each class."""
    return outputs * np.array([-0.5, 0.5]) if outputs.shape[-1] == 1 else outputs.astype(float)


@dataclass(frozen=True)
class Forest:
    """Full binary trees, in which node i has the children 2i + 1 and 2i + 2.

    `axes`, `lows` and `spans` are (trees, splits): a row goes right if its bin on that axis is
    among so many from that one on. `values` are (trees, nodes, outputs), and 0 at a root.
    """

    axes: Array
    lows: Array
    spans: Array
    values: Array

    @classmethod
    def joined(cls, parts: list["Forest"]) -> "Forest":
        """Put the trees of several forests into one."""
        fields = zip(*((part.axes, part.lows, part.spans, part.values) for part in parts))
        return cls(*map(np.concatenate, fields))

    def __len__(self) -> int:
        return len(self.axes)

    def __getitem__(self, trees: slice) -> "Forest":
        return Forest(self.axes[trees], self.lows[trees], self.spans[trees], self.values[trees])

    def stored(self, values: Array) -> "Forest":
        """Return the same trees with these values, as short floats, which halves the file."""
        return replace(self, values=values.astype(np.float16))

    @cached_property
    def _values(self) -> Array:
        return self.values.astype(np.float32)

    def add_leaves(self, bins: Array, scores: Array) -> None:
        """Add the values of the rows' leaves to their scores, (rows, outputs)."""
        add_leaves(bins, self.axes, self.lows, self.spans, self._values, scores)

    def steps(self, bins: Array, targets: Array) -> Array:
        """Add up the changes in value at the splits on each axis, by that axis's target.

        `targets` are (axes, rows) or (axes, 1), and the result is (targets, rows, outputs).
        """
        sums = np.zeros((targets.max(initial=0) + 1, bins.shape[1], self.values.shape[2]))
        targets = np.ascontiguousarray(np.broadcast_to(targets.astype(np.uint16), bins.shape))
        add_steps(bins, self.axes, self.lows, self.spans, self._values, targets, sums)
        return sums

    def check(self, n_axes: int, n_outputs: int) -> None:
        """Raise ValueError unless every walk stays within the arrays."""
        shape = len(self), N_SPLITS
        require(self.axes.shape == self.lows.shape == self.spans.shape == shape, "trees")
        require(self.axes.dtype == np.uint16 and are_indices(self.axes.ravel(), n_axes), "trees")
        require(self.lows.dtype == self.spans.dtype == np.uint8, "splits")
        require(are_finite(self._values, len(self), N_NODES, n_outputs), "values of the trees")
        require(not self.values[:, 0].any(), "values of the trees")


def _descend_loop(bins: Array, axes: Array, lows: Array, spans: Array, nodes: Array) -> None:
    moves = np.empty(BLOCK_ROWS, np.uint8)
    for start in range(0, len(nodes), BLOCK_ROWS):
        block = nodes[start : start + BLOCK_ROWS]
        moves[:] = 0
        for node in range(len(axes)):
            column = bins[axes[node], start : start + BLOCK_ROWS]
            low, span, here = lows[node], spans[node], np.uint8(node)
            for row in range(len(block) if span else 0):
                moves[row] |= (block[row] == here) & (np.uint8(column[row] - low) < span)
        for row in range(len(block)):
            block[row] = 2 * block[row] + moves[row]


def _descend_plain(bins: Array, axes: Array, lows: Array, spans: Array, nodes: Array) -> None:
    """Move each row from its node of one level, counted from the left, to its node of the next."""
    found = bins[axes.take(nodes), np.arange(len(nodes))]
    nodes[:] = 2 * nodes + (found - lows.take(nodes) < spans.take(nodes))


def _add_leaves_loop(
    bins: Array, axes: Array, lows: Array, spans: Array, values: Array, scores: Array
) -> None:
    # Every row meets every split. That is more work than a walk, but it is done 32 rows at a time.
    nodes, n_outputs = np.empty(BLOCK_ROWS, np.uint8), values.shape[2]
    for start in range(0, len(scores), BLOCK_ROWS):
        block = scores[start : start + BLOCK_ROWS]
        flat = block.reshape(-1)
        for tree in range(len(axes)):
            nodes[:] = 0
            for node in range(N_SPLITS):
                column = bins[axes[tree, node], start : start + BLOCK_ROWS]
                low, span = lows[tree, node], spans[tree, node]
                here, step = np.uint8(node), np.uint8(node + 1)
                for row in range(len(block)):
                    move = np.uint8(step + (np.uint8(column[row] - low) < span))
                    nodes[row] += move if nodes[row] == here else np.uint8(0)
            leaves = values[tree].reshape(-1)
            if n_outputs == 1:
                for row in range(len(block)):
                    flat[row] += leaves[nodes[row]]
            else:
                for row in range(len(block)):
                    for c in range(n_outputs):
                        block[row, c] += values[tree, nodes[row], c]


def _walk(bins: Array, axes: Array, lows: Array, spans: Array) -> list[tuple[Array, Array]]:
    """List for each level the axis that each row meets, and its next node, both (trees, rows)."""
    firsts, rows = np.arange(len(axes))[:, None] * N_SPLITS, np.arange(bins.shape[1])
    nodes, levels = np.zeros((len(axes), len(rows)), np.intp), []
    for _ in range(DEPTH):
        splits = firsts + nodes
        met = axes.take(splits)
        found = bins.take(met * np.intp(len(rows)) + rows)
        nodes = 2 * nodes + 1 + (found - lows.take(splits) < spans.take(splits))
        levels.append((met, nodes))
    return levels


def _add_leaves_plain(
    bins: Array, axes: Array, lows: Array, spans: Array, values: Array, scores: Array
) -> None:
    for trees in slices(len(axes), PLAIN_CELLS // max(scores.size, 1)):
        _, leaves = _walk(bins, axes[trees], lows[trees], spans[trees])[-1]
        scores += values[trees][np.arange(len(leaves))[:, None], leaves].sum(axis=0, dtype=float)


def _add_steps_loop(
    bins: Array, axes: Array, lows: Array, spans: Array, values: Array, targets: Array, sums: Array
) -> None:
    n_rows, n_outputs = bins.shape[1], values.shape[2]
    nodes, changes = np.empty(256, np.uint8), np.zeros((N_NODES, n_outputs))
    for start in range(0, n_rows, len(nodes)):
        size, first = min(len(nodes), n_rows - start), np.uint64(start)
        for tree in range(len(axes)):
            for child in range(1, N_NODES):
                for c in range(n_outputs):
                    before = float(values[tree, (child - 1) >> 1, c])
                    changes[child, c] = float(values[tree, child, c]) - before
            nodes[:] = 0
            for _ in range(DEPTH):
                for i in range(size):
                    node, row = nodes[i], first + np.uint64(i)
                    axis = axes[tree, node]
                    is_right = np.uint8(bins[axis, row] - lows[tree, node]) < spans[tree, node]
                    nodes[i] = 2 * node + 1 + is_right
                    if n_outputs == 1:
                        sums[targets[axis, row], row, 0] += changes[nodes[i], 0]
                    else:
                        for c in range(n_outputs):
                            sums[targets[axis, row], row, c] += changes[nodes[i], c]


def _add_steps_plain(
    bins: Array, axes: Array, lows: Array, spans: Array, values: Array, targets: Array, sums: Array
) -> None:
    rows, outputs = np.arange(bins.shape[1]), np.arange(values.shape[2])
    for trees in slices(len(axes), PLAIN_CELLS // max(sums[0].size, 1)):
        before: Array | float = 0.0
        for met, nodes in _walk(bins, axes[trees], lows[trees], spans[trees]):
            after = values[trees][np.arange(len(nodes))[:, None], nodes].astype(float)
            cells = (targets[met, rows] * np.intp(len(rows)) + rows)[..., None] * len(
                outputs
            ) + outputs
            np.add.at(sums.ravel(), cells.ravel(), (after - before).ravel())
            before = after


descend = Kernel(_descend_loop, _descend_plain, lambda *args: len(args[-1]) * 1e-8)
add_leaves = Kernel(
    _add_leaves_loop, _add_leaves_plain, lambda b, a, *_: b.shape[1] * len(a) * 6e-8
)
add_steps = Kernel(_add_steps_loop, _add_steps_plain, lambda b, a, *_: b.shape[1] * len(a) * 2e-7)
