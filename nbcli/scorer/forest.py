"""The sum of decision trees. A tree's term for an input is the change in value at its splits."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from nbcli.core.arrays import Array, are_indices, slices, softmax
from nbcli.core.compiled import Kernel
from nbcli.scorer.formulas import GAP, BinnedFactor
from nbcli.scorer.network import Term
from nbcli.support.errors import require
from nbcli.support.frozen import frozen

DEPTH = 6
N_LEAVES = 1 << DEPTH
N_SPLITS = N_LEAVES - 1
N_NODES = N_SPLITS + N_LEAVES
BLOCK_ROWS = 2048  # whose bins stay in the processor's cache
PLAIN_CELLS = 1 << 17  # trees times rows that plain code walks at once
SIGNS = np.array([-0.5, 0.5])  # of the log odds, in the scores of two classes


def as_scores(outputs: Array) -> Array:
    """Turn the trees' outputs, on the last axis, into a log score for each class. One output is
    the log odds of the second class."""
    return outputs * SIGNS if outputs.shape[-1] == 1 else outputs.astype(float)


@frozen
class Forest:
    """Full binary trees, in which node i has the children 2i + 1 and 2i + 2.

    `axes`, `lows` and `spans` are (trees, splits): a row goes right if its bin on that input is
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

    @cached_property
    def _arrays(self) -> tuple[Array, Array, Array, Array]:
        return self.axes, self.lows, self.spans, self.values.astype(np.float32, copy=False)

    def add_leaves(self, bins: Array, outputs: Array) -> Array:
        """Add the values of the rows' leaves to their outputs, (rows, outputs), and return them."""
        _add_leaves(bins, *self._arrays, outputs)
        return outputs

    def steps(self, bins: Array, targets: Array) -> Array:
        """Add up the changes in value at the splits on each input, by that input's target.

        `targets` are (inputs, rows), and the result is (targets, rows, outputs).
        """
        sums = np.zeros((targets.max(initial=0) + 1, bins.shape[1], self.values.shape[2]))
        _add_steps(bins, *self._arrays, np.ascontiguousarray(targets, np.uint16), sums)
        return sums

    def check(self, n_inputs: int) -> None:
        """Raise ValueError unless every step of a compiled loop stays within the arrays."""
        shape = len(self), N_SPLITS
        require(self.axes.shape == self.lows.shape == self.spans.shape == shape, "trees")
        require(are_indices(self.axes.ravel(), n_inputs), "trees")
        require(self.values.shape[:2] == (len(self), N_NODES), "values of the trees")


@frozen
class ForestSum(BinnedFactor):
    """The sum of a forest's leaves, averaged over `n_runs` sequences of trees, times a `weight`.

    Each input has `sources`: the features that share its term equally, and its name if it is
    derived from them. Where its byte is GAP it is no evidence: the row takes the branches of its
    bin in `middles`, without their change in value.

    The outputs are for the `classes` that the trees know. Any other class takes the scores of those
    that the trees and the `log_prior` favour, so that other factors decide for or against it.

    A forest that `is_monotone` would not stay so under either rule. It keeps every change in value,
    and the prior alone says which classes are favoured.
    """

    forest: Forest
    n_runs: int
    weight: float
    middles: Array
    sources: Sequence[tuple[tuple[int, ...], str]]
    classes: Array
    log_prior: Array
    is_monotone: bool = False

    def _routed(self, codes: Array) -> Array:
        return np.where(codes == GAP, self.middles[:, None].astype(np.uint8), codes)

    def _outputs(self, codes: Array) -> Array:
        """Add up the trees, (rows, outputs)."""
        outputs = np.zeros((codes.shape[1], self.forest.values.shape[2]))
        if self.is_monotone:
            return self.forest.add_leaves(self._routed(codes), outputs)
        self.forest.add_leaves(codes, outputs)
        if GAP in codes.tobytes():
            partial = np.flatnonzero(codes.max(axis=0) == GAP)
            some = codes.take(partial, axis=1)
            outputs[partial] = self.forest.steps(self._routed(some), some == GAP)[0]
        return outputs

    @cached_property
    def _to_classes(self) -> Array:
        """The matrix that turns outputs into weighted scores, if the trees know every class."""
        scores = as_scores(np.eye(self.forest.values.shape[2])) * (self.weight / self.n_runs)
        return scores.take(self.classes.argsort(), axis=1)

    def _scores(self, outputs: Array, whole: Array) -> Array:
        if len(self.classes) == len(self.log_prior):
            return outputs @ self._to_classes
        scores = as_scores(outputs) * (self.weight / self.n_runs)
        lean = as_scores(whole) * (0 if self.is_monotone else 1 / self.n_runs)
        favoured = softmax(lean + self.log_prior[self.classes])
        others = np.einsum("...rc,rc->...r", scores, favoured)
        found = others[..., None].repeat(len(self.log_prior), -1)
        found[..., self.classes] = scores
        return found

    def total_of(self, codes: Array) -> Array:
        outputs = self._outputs(codes)
        return self._scores(outputs, outputs)

    def terms_of(self, codes: Array) -> Iterator[Term]:
        numbers = {source: number for number, source in enumerate(dict.fromkeys(self.sources), 1)}
        targets = np.array([numbers[source] for source in self.sources], np.uint16)[:, None]
        steps = self.forest.steps(
            self._routed(codes), targets * ((codes != GAP) | self.is_monotone)
        )[1:]
        for (features, name), logs in zip(numbers, self._scores(steps, steps.sum(axis=0))):
            part = logs / len(features)
            yield from (Term(j, part, parts={name: part} if name else {}) for j in features)


def _add_leaves_loop(
    bins: Array, axes: Array, lows: Array, spans: Array, values: Array, scores: Array
) -> None:
    nodes, n_outputs = np.empty(BLOCK_ROWS, np.uint8), values.shape[2]
    if len(scores) == 1:  # all trees take each step together, so that their reads overlap
        walked = np.zeros(len(axes), np.uint8)
        for _ in range(DEPTH):
            for tree, at in enumerate(walked):
                is_right = np.uint8(bins[axes[tree, at], 0] - lows[tree, at]) < spans[tree, at]
                walked[tree] = 2 * at + 1 + is_right
        for tree, at in enumerate(walked):
            for c in range(n_outputs):
                scores[0, c] += values[tree, at, c]
        return
    # Every row meets every split. That is more work than a walk, but it is done 32 rows at a time.
    for start in range(0, len(scores), BLOCK_ROWS):
        block = scores[start : start + BLOCK_ROWS]
        flat = block.reshape(-1)
        for tree in range(len(axes)):
            nodes[: len(block)] = 0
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


_add_leaves = Kernel(
    _add_leaves_loop, _add_leaves_plain, lambda b, a, *_: b.shape[1] * len(a) * 6e-8 + 1e-4
)
_add_steps = Kernel(_add_steps_loop, _add_steps_plain, lambda b, a, *_: b.shape[1] * len(a) * 2e-7)
