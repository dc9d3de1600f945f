"""A discrete feature with any number of parents, scored from sparse counts.

Where a parent is missing, the table without that parent stands in.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from nbcli.core.arrays import Array, log, patterns, sum_by
from nbcli.core.joint import Joint, cells_of, key_space, keys_of
from nbcli.core.rows import Rows
from nbcli.core.smoothing import Level, Smoothing, best_strengths, smooth
from nbcli.scorer.network import Factor, Term

DENSE_CELLS = 1 << 17  # a table this small is worked out whole


class Conditional(Factor):
    """P(x | c, parents).

    In a group, `followers` is the number of combinations of the members after this one. Each
    pseudo-count is multiplied by it, and by the sizes of missing parents. The chain of the
    group's conditionals then equals one smoothed table over all its members.
    """

    def __init__(self, joint: Joint, smoothing: Smoothing, followers: int | None = None) -> None:
        self.joint, self.smoothing, self.followers = joint, smoothing, followers
        self._margins: dict[tuple[int, ...], tuple[Array, Array]] = {}

    def terms(self, rows: Rows) -> Iterator[Term]:
        child, *parents = self.joint.family
        cells, space = rows.matrix(self.joint.family), key_space(self.joint.sizes)
        if space < len(rows) and space * self.joint.counts.shape[1] <= DENSE_CELLS:
            logs = self._dense.take(keys_of(cells, self.joint.sizes), axis=0)
        else:
            logs = self.logs(cells)
        yield Term(child, logs, tuple(parents))

    @cached_property
    def _dense(self) -> Array:
        return self.logs(cells_of(np.arange(key_space(self.joint.sizes)), self.joint.sizes))

    def logs(self, cells: Array) -> Array:
        """The log probability of each row of codes, (rows, family), in each class."""
        found, sizes = np.zeros((len(cells), self.joint.counts.shape[1])), self.joint.sizes
        alphas = self.smoothing.alphas[self.joint.family[0]]
        for observed, index in patterns(cells >= 0):
            if not observed[0]:
                continue
            levels = self._levels(cells[index], np.flatnonzero(observed)[1:].tolist())
            if self.smoothing.backoff:
                found[index] = log(smooth(levels, sizes[0], strength=self._strength))
                continue
            absent = math.prod(size for size, has in zip(sizes, observed) if not has)
            times = 1.0 if self.followers is None else float(self.followers * absent)
            alpha, mass = alphas[cells[index, :1]] * times, alphas.sum() * times
            found[index] = log(smooth(levels, sizes[0], alpha=alpha, mass=mass))
        return found

    @cached_property
    def _strength(self) -> float:
        cells = self.joint.cells[(self.joint.cells >= 0).all(axis=1)]
        if not len(cells):
            return 1.0
        levels = self._levels(cells, range(1, cells.shape[1]))
        return float(best_strengths(levels, self.joint.sizes[0], np.array([0]))[0])

    def _levels(self, cells: Array, parents: Sequence[int]) -> list[Level]:
        """Counts and totals given nothing, the class, and then one more parent at a time."""
        contexts = [tuple(parents[:depth]) for depth in range(len(parents) + 1)]
        levels = [
            (self._lookup(cells, (0, *context)), self._lookup(cells, context))
            for context in contexts
        ]
        count, total = levels[0]
        return [(count.sum(axis=1, keepdims=True), total.sum(axis=1, keepdims=True)), *levels]

    def _lookup(self, cells: Array, members: tuple[int, ...]) -> Array:
        """The counts of the training rows that agree with each row on these members."""
        columns, sizes = list(members), [self.joint.sizes[m] for m in members]
        if members not in self._margins:
            keys, place = np.unique(
                keys_of(self.joint.cells[:, columns], sizes), return_inverse=True
            )
            self._margins[members] = keys, sum_by(place, self.joint.counts, len(keys) + 1)
        keys, counts = self._margins[members]
        wanted = keys_of(cells[:, columns], sizes)
        place = np.searchsorted(keys, wanted)
        return counts[np.where(np.append(keys, -1)[place] == wanted, place, -1)]
