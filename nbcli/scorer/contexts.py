"""The lookup in nested contexts: a row takes the line of the narrowest context that it has.

Many tables share one set of arrays, so that one pass over the rows serves them all.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise, starmap

import numpy as np

from nbcli.core.arrays import Array, are_indices, slices, spans, starts_of
from nbcli.core.compiled import Kernel
from nbcli.scorer.formulas import CODES, GAP, BinnedFactor
from nbcli.scorer.network import Term
from nbcli.support.errors import require
from nbcli.support.frozen import frozen

BLOCK_CELLS = 1 << 18  # of the working arrays, which should stay in the processor's cache
MAX_SLOTS = 1 << 29


@frozen
class Views:
    """Coarser bins for some inputs, which `axes` name. Each row of `bins` maps a byte to a bin,
    and a gap to the last bin."""

    axes: Array
    bins: Array

    @cached_property
    def sizes(self) -> Array:
        """How many bins each view has."""
        return self.bins[:, GAP].astype(np.intp) + 1

    def columns(self, codes: Array) -> Array:
        """Look up each row's bin in each view, (views, rows)."""
        return np.array([bins.take(codes[axis]) for axis, bins in zip(self.axes, self.bins)])

    def with_constant(self) -> "Views":
        """Add a last view that puts every row into one bin."""
        return Views(np.append(self.axes, 0), np.vstack([self.bins, np.zeros(CODES, np.uint8)]))


@frozen
class Contexts:
    """Each table conditions on ever longer beginnings of its row of `paths`, which names views
    and is padded with -1. A context has a line for each bin of its table's view in `children`.

    Contexts are numbered level by level from `starts`, and context t is the empty one of table t.
    Any other narrows the context `wider` by one of the `values` of the next view on the path.
    """

    views: Views
    paths: Array
    children: Array
    starts: tuple[int, ...]
    wider: Array
    values: Array

    @property
    def levels(self) -> list[slice]:
        """The contexts of no value, those of one value, and so on."""
        return list(starmap(slice, pairwise(self.starts)))

    @cached_property
    def tables(self) -> Array:
        """The table that each context belongs to."""
        tables = np.arange(self.starts[-1])
        for level in self.levels[1:]:
            tables[level] = tables.take(self.wider[level])
        return tables

    @cached_property
    def heights(self) -> Array:
        """How many lines each context has."""
        return self.views.sizes[self.children][self.tables]

    @cached_property
    def firsts(self) -> Array:
        """The first line of each context, and lastly the number of lines."""
        return starts_of(self.heights)

    @cached_property
    def above(self) -> Array:
        """For each line, that of the same bin in the wider context, or itself if there is none."""
        wider = np.where(self.wider < 0, self.tables, self.wider)
        return spans(self.firsts[wider], self.heights).astype(np.uint32)

    @cached_property
    def _widths(self) -> Array:
        """How many bins the next view of each context has, or 0 where its path ends."""
        paths = np.pad(self.paths, ((0, 0), (0, 1)), constant_values=-1)
        sizes = np.where(paths < 0, 0, self.views.sizes[paths])
        return np.concatenate([sizes[self.tables[at], i] for i, at in enumerate(self.levels)])

    @cached_property
    def _arrays(self) -> tuple[Array, ...]:
        """The arguments of `_find_lines`. A context has a slot among the steps for each bin of its
        next view, which holds the narrower context, or else 0. The first slot leads nowhere."""
        slots, roots = (1 + starts_of(self._widths)).astype(np.uint32), len(self.paths)
        steps = np.zeros(slots[-1] + CODES, np.uint32)
        steps[slots[self.wider[roots:]] + self.values[roots:]] = np.arange(roots, len(self.wider))
        views, starts = self.views, np.array(self.starts, np.uint32)
        firsts = self.firsts.astype(np.uint32)
        return views.axes, views.bins, self.paths, self.children, starts, slots, steps, firsts

    def lines(self, codes: Array, tables: Array) -> Array:
        """Find each row's line in its narrowest context of these tables, (tables, rows)."""
        return _find_lines(tables, codes, *self._arrays)

    def climb(self, lines: Array) -> list[Array]:
        """List the lines that rows had come to after each level, given their last ones."""
        found = [lines]
        for start in self.firsts[list(self.starts[-2:0:-1])]:
            found.insert(0, np.where(found[0] >= start, self.above.take(found[0]), found[0]))
        return found

    def blocks(self, cells_each: int) -> list[Array]:
        """Divide the tables into blocks whose working arrays stay in the processor's cache."""
        tables, step = self.tables[: len(self.paths)], BLOCK_CELLS // max(cells_each, 1) or 1
        return [tables[first : first + step] for first in range(0, len(tables), step)]

    def check(self, n_axes: int) -> None:
        """Raise ValueError unless every step of a compiled loop stays within the arrays."""
        views, roots = self.views, len(self.paths)
        require(are_indices(views.axes, n_axes) and views.bins.dtype == np.uint8, "views")
        require(views.bins.shape == (len(views.axes), CODES), "views")
        require((views.bins <= views.bins[:, GAP:]).all(), "views")
        require(are_indices(self.paths.ravel() + 1, len(views.axes) + 1), "paths")
        require(are_indices(self.children, len(views.axes)), "children")
        require(self.starts[:2] == (0, roots) and self.starts[-1] == len(self.wider), "levels")
        for before, level in pairwise(self.levels):
            places = self.wider[level] - before.start
            require(are_indices(places, before.stop - before.start), "contexts")
        require(are_indices(self.values[roots:], self._widths[self.wider[roots:]]), "contexts")
        require(self._widths.sum() <= MAX_SLOTS, "size of the contexts")


@frozen
class ContextSum(BinnedFactor):
    """The sum of a row's line of `logs` in each table. `features` are those of the inputs.

    A line is the term of its table's child. But where a table `is_chain`, each step to a narrower
    context is a term of the view that made it.
    """

    features: Sequence[int]
    contexts: Contexts
    logs: Array
    is_chain: bool

    def _summed(self, codes: Array, tables: Array, sums: Array) -> Array:
        _add_lines(self.contexts.lines(codes, tables), self.logs, sums)
        return sums

    def total_of(self, codes: Array) -> Array:
        sums = np.zeros((codes.shape[1], self.logs.shape[1]))
        for tables in self.contexts.blocks(len(sums)):
            self._summed(codes, tables, sums)
        return sums

    def terms_of(self, codes: Array) -> Iterator[Term]:
        contexts, axes = self.contexts, self.contexts.views.axes
        sums = np.zeros((*codes.shape, self.logs.shape[1]))
        for tables in contexts.blocks(sums[0].size) if self.is_chain else ():
            logs = self.logs.take(contexts.climb(contexts.lines(codes, tables)), axis=0)
            for path, steps in zip(contexts.paths[tables].T, np.diff(logs.astype(float), axis=0)):
                for axis, step in zip(axes[path], steps):
                    sums[axis] += step
        for axis, own in enumerate(() if self.is_chain else sums):
            self._summed(codes, np.flatnonzero(axes[contexts.children] == axis), own)
        return map(Term, self.features, sums)


def _find_lines_loop(
    tables: Array, codes: Array, axes: Array, bins: Array, paths: Array, children: Array,
    starts: Array, slots: Array, steps: Array, firsts: Array,
) -> Array:  # fmt: skip
    found = np.empty((len(tables), codes.shape[1]), np.uint32)
    if codes.shape[1] == 1:  # all tables take each step together, so their reads of memory overlap
        lines, cells = found[:, 0], np.empty(len(axes), np.uint8)
        for view, axis in enumerate(axes):
            cells[view] = bins[view, codes[axis, 0]]
        lines[:] = tables
        for level in range(len(starts) - 2):
            for i, table in enumerate(tables):
                moves = np.uint64((lines[i] >= starts[level]) & (paths[table, level] >= 0))
                slot = slots[lines[i]] + cells[paths[table, level]]
                lines[i] = max(lines[i], steps[slot * moves])
        for i, table in enumerate(tables):
            lines[i] = firsts[lines[i]] + cells[children[table]]
        return found
    for i, table in enumerate(tables):
        for row in range(codes.shape[1]):
            found[i, row] = table
        for level in range(len(starts) - 2):
            view, start, any_step = paths[table, level], starts[level], np.uint32(0)
            axis = axes[view]
            for row in range(codes.shape[1] if view >= 0 else 0):
                context = found[i, row]
                slot = slots[context] + bins[view, codes[axis, row]]
                step = steps[slot * np.uint64(context >= start)]
                found[i, row], any_step = max(context, step), max(any_step, step)
            if not any_step:
                break
        view, axis = children[table], axes[children[table]]
        for row in range(codes.shape[1]):
            found[i, row] = firsts[found[i, row]] + bins[view, codes[axis, row]]
    return found


def _find_lines_plain(
    tables: Array, codes: Array, axes: Array, bins: Array, paths: Array, children: Array,
    starts: Array, slots: Array, steps: Array, firsts: Array,
) -> Array:  # fmt: skip
    """Move each row on while there is a narrower context for it, and then find its line."""

    def binned(views: Array) -> Array:
        return bins.take(codes[axes[views]] + views[:, None] % len(bins) * CODES)

    found = tables.astype(np.uint32)[:, None]
    for start, path in zip(starts[:-2], paths[tables].T):
        moves = (found >= start) & (path[:, None] >= 0)
        found = np.maximum(found, steps.take((slots.take(found) + binned(path)) * moves))
    return firsts.take(found) + binned(children[tables])


def _add_lines_loop(lines: Array, logs: Array, sums: Array) -> None:
    for table in range(len(lines)):
        for row in range(len(sums)):
            for c in range(sums.shape[1]):
                sums[row, c] += logs[lines[table, row], c]


def _add_lines_plain(lines: Array, logs: Array, sums: Array) -> None:
    for part in slices(len(lines), BLOCK_CELLS // max(sums.size, 1)):
        sums += logs.take(lines[part], axis=0).sum(axis=0, dtype=float)


_find_lines = Kernel(
    _find_lines_loop,
    _find_lines_plain,
    lambda tables, codes, *rest: (len(tables) * codes.shape[1] * 1e-8 + 3e-5) * len(rest[4]),
)
_add_lines = Kernel(_add_lines_loop, _add_lines_plain, lambda lines, *_: lines.size * 2e-8)
