"""Nested contexts: the combinations of binned values that the networks and the chains count in.

Many tables share one set of arrays, so that one pass over the rows serves them all.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, starmap

import numpy as np

from nbcli.core.arrays import Array, slices, starts_of
from nbcli.core.compiled import Kernel
from nbcli.models.auto.grid import CODES, Views, are_indices
from nbcli.support.errors import require

MIN_CONTEXT_ROWS = 2  # a context that a single row has would be a copy of that row
MAX_LEVELS = 65
MAX_SLOTS = 1 << 29


def bins_of(codes: Array, axes: Array, bins: Array) -> Array:
    """Look up each row's bin in each of several views, (views, rows)."""
    return bins.take(codes[axes] + np.arange(len(axes))[:, None] * CODES)


def _narrow_loop(
    current: Array, start: int, codes: Array, axes: Array, bins: Array, firsts: Array, steps: Array
) -> None:
    for table in range(len(current)):
        contexts, column, lookup = current[table], codes[axes[table]], bins[table]
        for row in range(len(contexts)):
            context = contexts[row]
            slot = (firsts[context] + lookup[column[row]]) * np.uint64(context >= start)
            contexts[row] = max(context, steps[slot])


def _narrow_plain(
    current: Array, start: int, codes: Array, axes: Array, bins: Array, firsts: Array, steps: Array
) -> None:
    """Move each row that has come as far as context `start` one step on, if there is one."""
    slots = (firsts.take(current) + bins_of(codes, axes, bins)) * (current >= start)
    np.maximum(current, steps.take(slots), out=current)


def _tally_loop(
    current: Array, start: int, codes: Array, axes: Array, bins: Array, firsts: Array,
    labels: Array, mass: Array, counts: Array,
) -> None:  # fmt: skip
    for table in range(len(current)):
        contexts, column, lookup = current[table], codes[axes[table]], bins[table]
        for row in range(len(contexts)):
            context = contexts[row]
            if context >= start:
                counts[firsts[context] + lookup[column[row]], np.uint64(labels[row])] += mass[row]


def _tally_plain(
    current: Array, start: int, codes: Array, axes: Array, bins: Array, firsts: Array,
    labels: Array, mass: Array, counts: Array,
) -> None:  # fmt: skip
    """Add each row's mass to the cell of its context, its bin and its class."""
    cells = (firsts.take(current) + bins_of(codes, axes, bins)) * np.intp(counts.shape[1]) + labels
    reached = current >= start
    np.add.at(counts.ravel(), cells[reached], np.broadcast_to(mass, cells.shape)[reached])


narrow = Kernel(_narrow_loop, _narrow_plain, lambda current, *_: current.size * 1e-8)
tally = Kernel(_tally_loop, _tally_plain, lambda current, *_: current.size * 2e-8)


@dataclass(frozen=True)
class Contexts:
    """Each table conditions on ever longer beginnings of its row of `paths`, which names views
    and is padded with -1.

    Contexts are numbered level by level from `starts`, and context t is the empty one of table t.
    Any other narrows the context `wider` by one of the `values` of the next view on the path.
    """

    views: Views
    paths: Array
    starts: tuple[int, ...]
    wider: Array
    values: Array

    @classmethod
    def grow(cls, views: Views, paths: Array, codes: Array) -> tuple["Contexts", Array]:
        """Find the contexts that enough of these rows have. Also return how many rows each has."""
        n_tables, n_rows = len(paths), codes.shape[1]
        wider, values = [np.full(n_tables, -1)], [np.zeros(n_tables, np.intp)]
        sizes, starts, tables = (
            [np.full(n_tables, float(n_rows))],
            [0, n_tables],
            np.arange(n_tables),
        )
        current = np.arange(n_tables, dtype=np.uint32).repeat(n_rows).reshape(n_tables, n_rows)
        one_class, ones = np.zeros(n_rows, np.intp), np.ones(n_rows)
        for path in paths.T:
            start, widths = starts[-2], np.where(path < 0, 0, views.sizes[path])[tables]
            firsts = np.append(np.zeros(start, np.uint32), _first_slots(widths))
            reading = current, start, codes, views.axes[path], views.bins[path], firsts
            counts = np.zeros((CODES + widths.sum(), 1))
            tally(*reading, one_class, ones, counts)
            if not len(kept := np.flatnonzero(counts[CODES:, 0] >= MIN_CONTEXT_ROWS) + CODES):
                break
            steps = np.zeros(len(counts), np.uint32)
            steps[kept] = starts[-1] + np.arange(len(kept))
            narrow(*reading, steps)
            parents = np.arange(len(widths)).repeat(widths).take(kept - CODES)
            wider.append(start + parents)
            values.append(kept - firsts.take(wider[-1]))
            sizes.append(counts[kept, 0])
            starts.append(starts[-1] + len(kept))
            tables = tables.take(parents)
        links = np.concatenate(wider).astype(np.int32), np.concatenate(values).astype(np.uint8)
        return cls(views, paths, tuple(starts), *links), np.concatenate(sizes)

    def __len__(self) -> int:
        return self.starts[-1]

    @property
    def levels(self) -> list[slice]:
        """The contexts of no value, those of one value, and so on."""
        return list(starmap(slice, pairwise(self.starts)))

    @cached_property
    def tables(self) -> Array:
        """The table that each context belongs to."""
        tables = np.arange(len(self))
        for level in self.levels[1:]:
            tables[level] = tables.take(self.wider[level])
        return tables

    @cached_property
    def _widths(self) -> Array:
        """How many values the next view of each context has, or 0 where its path ends."""
        paths = np.pad(self.paths, ((0, 0), (0, 1)), constant_values=-1)
        sizes = np.where(paths < 0, 0, self.views.sizes[paths])
        return np.concatenate([sizes[self.tables[at], i] for i, at in enumerate(self.levels)])

    @cached_property
    def _steps(self) -> tuple[Array, Array]:
        """Each context's first slot, and the narrower context in each slot, or 0 for none."""
        firsts, roots = _first_slots(self._widths), len(self.paths)
        steps = np.zeros(CODES + self._widths.sum(), np.uint32)
        steps[firsts.take(self.wider[roots:]) + self.values[roots:]] = np.arange(roots, len(self))
        return firsts, steps

    def descend(self, codes: Array, tables: Array) -> Iterator[Array]:
        """Yield each row's context in these tables after each level, (tables, rows).

        A row stays in its last context once no narrower one is kept. The array is reused.
        """
        current = tables.astype(np.uint32).repeat(codes.shape[1]).reshape(len(tables), -1)
        yield current
        for start, path in zip(self.starts[:-2], self.paths[tables].T):
            views = self.views.axes[path], self.views.bins[path]
            narrow(current, start, codes, *views, *self._steps)
            yield current

    def narrowest(self, codes: Array, tables: Array) -> Array:
        """Find each row's narrowest context in these tables, (tables, rows)."""
        *_, current = self.descend(codes, tables)
        return current

    def blocks(self, cells_each: int, max_cells: int = 1 << 18) -> Iterator[Array]:
        """Divide the tables into blocks whose working arrays stay in the processor's cache."""
        tables = np.arange(len(self.paths))
        return (tables[part] for part in slices(len(tables), max_cells // max(cells_each, 1)))

    def affordable(self, sizes: Array, costs: Array, budget: float) -> Array:
        """Mark the commonest contexts whose costs fit the budget, with all that surround them."""
        kept, sizes = np.ones(len(self), bool), sizes.round(3)
        if costs.sum() > budget:
            order = np.argsort(-sizes, kind="stable")
            kept = sizes > sizes[order[np.searchsorted(costs[order].cumsum(), budget, "right")]]
            kept[: len(self.paths)] = True
            for level in self.levels[1:]:
                kept[level] &= kept[self.wider[level]]
        return kept

    def only(self, kept: Array) -> "Contexts":
        """Return the contexts that are marked as kept, numbered afresh."""
        numbers = starts_of(kept)
        wider = np.where(self.wider < 0, -1, numbers[self.wider])[kept].astype(np.int32)
        starts = tuple(np.unique(numbers[list(self.starts)]).tolist())
        return replace(self, starts=starts, wider=wider, values=self.values[kept])

    def check(self, n_axes: int) -> None:
        """Raise ValueError unless every step stays within the arrays."""
        self.views.check(n_axes)
        paths, starts = self.paths, np.array(self.starts)
        require(paths.ndim == 2 and paths.shape[1] < MAX_LEVELS, "paths")
        require(are_indices(paths.ravel() + 1, len(self.views.axes) + 1), "paths")
        require(self.starts[:2] == (0, len(paths)) and (np.diff(starts) > 0).all(), "levels")
        require(len(starts) <= paths.shape[1] + 2, "levels")
        require(self.wider.shape == self.values.shape == (len(self),), "contexts")
        for before, level in pairwise(self.levels):
            places = self.wider[level] - before.start
            require(are_indices(places, before.stop - before.start), "contexts")
        inner = slice(len(paths), None)
        require(are_indices(self.values[inner], self._widths[self.wider[inner]]), "contexts")
        require(self._widths.sum() <= MAX_SLOTS, "size of the contexts")


def _first_slots(widths: Array) -> Array:
    """Lay out a slot for each next value of each context. The first CODES slots lead nowhere."""
    return np.where(widths > 0, CODES + starts_of(widths)[:-1], 0).astype(np.uint32)
