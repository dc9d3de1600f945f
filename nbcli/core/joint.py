"""Sparse counts by class of one feature with its parents: only the combinations that were seen."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nbcli.core.arrays import Array, by_class, sum_by, xlogx
from nbcli.core.recoding import Recoding
from nbcli.core.rows import Domain, Rows
from nbcli.support import limits
from nbcli.support.frozen import frozen

MOST_KEYS = 2**62


def key_space(sizes: Sequence[int]) -> int:
    """How many combinations features of these sizes have, counting gaps."""
    return math.prod(size + 1 for size in sizes)


def keys_of(cells: Array, sizes: Sequence[int]) -> Array:
    """One integer for each row of codes, (rows, features)."""
    keys, zero = np.zeros(len(cells), np.int64), 0
    for column, size in zip(cells.T, sizes):
        if zero:
            keys *= size + 1
        keys += column
        zero = zero * (size + 1) + 1  # the key of the codes 0, 0, …
    keys += zero
    return keys


def distinct_keys(keys: Array, space: int) -> tuple[Array, Array]:
    """The sorted distinct keys, and each key's place among them."""
    if space > 4 * len(keys):
        return np.unique(keys, return_inverse=True)
    seen = np.zeros(space, bool)
    seen[keys] = True
    distinct = np.flatnonzero(seen)
    places = np.empty(space, np.intp)
    places[distinct] = np.arange(len(distinct))
    return distinct, places.take(keys)


def cells_of(keys: Array, sizes: Sequence[int]) -> Array:
    """The inverse of `keys_of`."""
    return (np.stack(np.unravel_index(keys, [size + 1 for size in sizes])).T - 1).astype(np.int32)


@frozen
class Joint:
    """`family` is a child, then its parents. Each row of `cells` has their codes, and of `counts`
    its weight in each class. A missing parent is kept as -1, so any parent can be summed out."""

    family: tuple[int, ...]
    sizes: tuple[int, ...]
    cells: Array
    counts: Array

    @classmethod
    def count(cls, rows: Rows, family: tuple[int, ...], domain: Domain) -> "Joint":
        """Count the rows that have the child."""
        sizes = tuple(domain.sizes[j] for j in family)
        keys, place = distinct_keys(keys_of(rows.matrix(family), sizes), key_space(sizes))
        _check(len(keys) * domain.n_classes)
        cells = cells_of(keys, sizes)
        counts = by_class(place, len(keys), rows.labels, domain.n_classes, rows.weights)
        has_child = cells[:, 0] >= 0
        return cls(family, sizes, cells[has_child], counts[has_child])

    @classmethod
    def of_dense(cls, family: tuple[int, ...], table: Array) -> "Joint":
        """From an array with an axis for each member of the family, then one for the class."""
        seen = table.any(axis=-1)
        return cls(family, table.shape[:-1], np.argwhere(seen).astype(np.int32), table[seen])

    def dense(self) -> Array:
        """The inverse of `of_dense`, on the rows that have the whole family."""
        table = np.zeros((*self.sizes, self.counts.shape[1]))
        whole = (self.cells >= 0).all(axis=1)
        table[tuple(self.cells[whole].T)] = self.counts[whole]
        return table

    def margin(self, members: Sequence[int]) -> tuple[Array, Array]:
        """Sum out all but the members at these positions. Give the sorted keys and their counts."""
        sizes = [self.sizes[m] for m in members]
        keys, place = distinct_keys(keys_of(self.cells[:, list(members)], sizes), key_space(sizes))
        return keys, sum_by(place, self.counts, len(keys))

    def dependence(self, parent: int) -> float:
        """Measure I(child; one of its parents | C) in nats, on the rows that have both."""
        other = self.family.index(parent)
        has = self.cells[:, other] >= 0
        both = replace(self, cells=self.cells[has], counts=self.counts[has])
        nats = [xlogx(both.margin(each)[1]).sum() for each in ([0, other], [], [0], [other])]
        return float(max(sum(nats[:2]) - sum(nats[2:]), 0.0) / max(both.counts.sum(), 1e-300))

    def __add__(self, other: "Joint") -> "Joint":
        cells = np.concatenate([self.cells, other.cells])
        both = replace(self, cells=cells, counts=np.concatenate([self.counts, other.counts]))
        keys, counts = both.margin(range(len(self.family)))
        _check(counts.size)
        return Joint(self.family, self.sizes, cells_of(keys, self.sizes), counts)

    def recoded(self, recoding: Recoding) -> "Joint":
        """The same counts under new codes."""
        cells, sizes = self.cells.copy(), list(self.sizes)
        for position, j in enumerate(self.family):
            if change := recoding.features.get(j):
                cells[:, position] = change.of_codes(cells[:, position])
                sizes[position] = change.size
        return Joint(self.family, tuple(sizes), cells, recoding.of_classes(self.counts))


def _check(cells: int) -> None:
    limits.check_cells(cells, "A table with parents", "Lower --k, or use smaller groups.")
