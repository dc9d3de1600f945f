"""Sparse counts by class in nested contexts: what the networks and the chains are made of."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nbcli.core.arrays import Array
from nbcli.core.joint import distinct_keys, places_among
from nbcli.core.recoding import Recoding
from nbcli.core.rows import Rows
from nbcli.models.auto.grid import Views
from nbcli.models.auto.sample import Sample

LEAST_ROWS = 2  # in a context: one that a single row has would be a copy of that row


@dataclass(frozen=True)
class Contexts:
    """The combinations of values that are kept, for ever longer beginnings of a `path` of views.

    Context 0 is the empty one. Context i + 1 narrows context keys[i] // width by the value
    keys[i] % width. Those with l values are numbered from starts[l] up to starts[l + 1].
    """

    path: tuple[int, ...]
    width: int
    keys: Array
    starts: tuple[int, ...]

    @classmethod
    def grow(
        cls, path: Sequence[int], columns: Sequence[Array], width: int, least: int
    ) -> tuple["Contexts", Array]:
        """Those that at least `least` rows have, and for each the narrowest one around it that
        would still be kept with one row fewer."""
        active = np.arange(len(columns[0]))
        own, keys = np.zeros_like(active), [active[:0]]
        starts, firm = [0, 1], [np.zeros(1, np.intp)]
        for view in path:
            wanted = own * width + columns[view].take(active)
            sizes = np.bincount(wanted)
            is_kept = sizes >= least
            if not len(kept := np.flatnonzero(is_kept)):
                break
            stays = is_kept.take(wanted)
            active, own = active[stays], places_among(kept, wanted[stays], len(sizes))
            numbers = starts[-1] + np.arange(len(kept))
            firm.append(np.where(sizes[kept] > least, numbers, firm[-1][kept // width]))
            keys.append(kept + starts[-2] * width)
            starts.append(starts[-1] + len(kept))
        used = tuple(path[: len(starts) - 2])
        contexts = cls(used, width, np.concatenate(keys, dtype=np.int32), tuple(starts))
        return contexts, np.hstack(firm)

    def __len__(self) -> int:
        return self.starts[-1]

    @cached_property
    def wider(self) -> Array:
        """The context that each narrows; -1 for the empty one."""
        return np.append(np.int32(-1), self.keys // self.width)

    @property
    def levels(self) -> Iterator[slice]:
        """The contexts of no value, of one value, and so on."""
        return itertools.starmap(slice, itertools.pairwise(self.starts))

    def find(self, columns: Sequence[Array]) -> Array:
        """Each row's narrowest context."""
        # A row that leaves the kept contexts moves to a copy of its last, which leads to itself.
        n, width = len(self), self.width
        stopped = np.arange(n, 2 * n) * width
        steps = np.concatenate([stopped, stopped]).repeat(width)
        steps[self.keys] = np.arange(width, n * width, width)
        states = np.zeros(len(columns[0]), np.intp)
        for view in self.path:
            states += columns[view]
            states = steps.take(states)
        return (np.arange(2 * n) % n).take(states // width)

    def lineage(self, contexts: Array) -> Array:
        """The contexts around each of these, (levels, contexts); -1 at levels narrower than it."""
        found = np.empty((len(self.path) + 1, len(contexts)), np.intp)
        for level in reversed(range(len(found))):
            reaches = contexts >= self.starts[level]
            found[level] = np.where(reaches, contexts, -1)
            contexts = np.where(reaches, self.wider.take(contexts), contexts)
        return found


@dataclass(frozen=True)
class CountTable:
    """The weight of the rows by value of the view `child`, narrowest context and class.

    `cells` are the flat indices of those that are not empty. With no child there is one value.
    `strengths` say for each level how many rows the estimate of the level before counts for.
    """

    contexts: Contexts
    child: int | None
    shape: tuple[int, int, int]
    cells: Array
    counts: Array
    strengths: tuple[float, ...] = ()

    def counted(self, columns: Sequence[Array], rows: Rows) -> "CountTable":
        """The same table for these rows alone."""
        cells = self.places(columns, self.contexts.find(columns)) * self.shape[2] + rows.labels
        return self._of(cells, rows.weights)

    def places(self, columns: Sequence[Array], contexts: Array) -> Array:
        """Each row's index along the first two axes taken together."""
        if self.child is None:
            return contexts
        return columns[self.child] * np.intp(self.shape[1]) + contexts

    def _of(self, cells: Array, weights: Array | None) -> "CountTable":
        kept, place = distinct_keys(cells, self.size)
        counts = np.bincount(place, weights, len(kept)).astype(np.float32)
        return replace(self, cells=kept.astype(np.int32), counts=counts)

    @property
    def size(self) -> int:
        """How many cells it has, empty ones included."""
        return self.shape[0] * self.shape[1] * self.shape[2]

    def __add__(self, other: "CountTable") -> "CountTable":
        return self._of(np.append(self.cells, other.cells), np.append(self.counts, other.counts))

    def recoded(self, recoding: Recoding) -> "CountTable":
        """Under new class codes."""
        if (classes := recoding.classes) is None:
            return self
        places, labels = np.divmod(self.cells.astype(np.intp), self.shape[2])
        moved = replace(self, shape=(*self.shape[:2], classes.size))
        return moved._of(places * classes.size + classes.codes[labels], self.counts)

    def dense(self) -> Array:
        """All counts, with each row in every context that it has, not only the narrowest."""
        k, cells, counts = self.shape[2], [self.cells.astype(np.intp)], [self.counts]
        contexts = cells[0] // k % self.shape[1]
        while len(inner := np.flatnonzero(contexts > 0)):
            own = contexts.take(inner)
            contexts = self.contexts.wider.take(own)
            cells.append(cells[-1].take(inner) + (contexts - own) * k)
            counts.append(counts[-1].take(inner))
        dense = np.bincount(np.concatenate(cells), np.concatenate(counts), self.size)
        return dense.astype(np.float32).reshape(self.shape)

    def smoothed(self, counts: Array, totals: Array, base: Array) -> Array:
        """Back-off estimates: (n + m · the estimate in the wider context) / (N + m)."""
        found = np.empty_like(counts)
        for level, strength in zip(self.contexts.levels, self.strengths):
            before = found.take(self.contexts.wider[level], axis=1) if level.start else base
            found[:, level] = (counts[:, level] + strength * before) / (totals[:, level] + strength)
        return found


@dataclass(frozen=True)
class CountTables:
    """Tables, and the views that they read."""

    views: Views
    tables: tuple[CountTable, ...]

    def counted(self, codes: Array, rows: Rows) -> "CountTables":
        """The same tables for these rows alone."""
        columns = self.views.columns(codes)
        return replace(self, tables=tuple(own.counted(columns, rows) for own in self.tables))

    def __add__(self, other: "CountTables") -> "CountTables":
        return replace(self, tables=tuple(a + b for a, b in zip(self.tables, other.tables)))

    def recoded(self, recoding: Recoding) -> "CountTables":
        """Under new class codes."""
        return replace(self, tables=tuple(own.recoded(recoding) for own in self.tables))


@dataclass(frozen=True)
class Budget:
    """How many cells may hold a count, which bounds the file, and how many there may be in all,
    which bounds the memory."""

    filled: float
    cells: float

    def shared(self, tables: int) -> "Budget":
        """One table's part."""
        return Budget(self.filled / tables, self.cells / tables)


def grow(
    child: int | None,
    path: Sequence[int],
    columns: Sequence[Array],
    sizes: Sequence[int],
    sample: Sample,
    budget: Budget,
) -> tuple[CountTable, Array]:
    """The sample's table, without as many of the rarest contexts as the budget demands, and the
    context that each fitting row would have if the table had been grown without it."""
    least, width = LEAST_ROWS, max((sizes[view] for view in path), default=1)
    while True:
        contexts, firm = Contexts.grow(path, columns, width, least)
        shape = 1 if child is None else sizes[child], len(contexts), sample.n_classes
        table = CountTable(contexts, child, shape, firm[:0], firm[:0])
        excess = table.size / budget.cells
        if excess <= 1 or len(contexts) == 1:
            found = contexts.find(columns)
            cells = table.places(columns, found) * shape[2] + sample.rows.labels
            table = table._of(cells, sample.rows.weights)
            excess = _filled(table, cells, sample.share) / budget.filled
            if excess <= 1 or len(contexts) == 1:
                return table, firm.take(found[: sample.n_fit])
        least = int(least * min(max(excess, 1.3), 8)) + 1


def _filled(table: CountTable, cells: Array, share: float) -> float:
    """How many cells all rows will fill, if these are the cells of a share of them.

    Other rows fill new cells as often as these were alone in theirs (Good, 1953).
    """
    alone = np.count_nonzero(np.bincount(cells) == 1) if share < 1 else 0
    return min(len(table.cells) + alone * (1 / share - 1), table.size)
