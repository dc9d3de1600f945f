"""Counts by class in nested contexts, and the estimates that back off through them.

An estimate in a context is (n + m · the estimate in the wider context) / (N + m).
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from nbcli.core.arrays import Array, starts_of
from nbcli.core.compiled import Kernel
from nbcli.core.recoding import Recoding
from nbcli.models.auto import params
from nbcli.models.auto.batch import Batch
from nbcli.scorer.contexts import Contexts, Views
from nbcli.scorer.formulas import CODES
from nbcli.support.frozen import frozen

GROWTH_CELLS = 1 << 22  # tables times the rows that their contexts are found in
REMEMBERED_ROWS = 1 << 13  # whose left-out estimates a later row may copy


def backed_off(count: Array, total: Array, wider: Array, strength: Array) -> Array:
    """Blend a context's counts with the wider estimate, which counts for `strength` rows."""
    return (count + strength * wider) / (total + strength)


@frozen
class CountTables:
    """The weight of the rows in each line of the `contexts`, by class. A row counts in every
    context that it has, and `strengths` are by table and level.

    A table `is_posterior` if it estimates P(c | context), and its child is then constant.
    Otherwise it estimates P(child | c, context).
    """

    contexts: Contexts
    is_posterior: bool
    counts: Array
    strengths: Array

    @classmethod
    def grow(
        cls, views: Views, paths: Array, children: Array | None, batch: Batch, max_cells: int
    ) -> "CountTables":
        """Count the rows in as many of their commonest contexts as fit in `max_cells`."""
        strengths = np.ones((len(paths), paths.shape[1] + 1), np.float32)
        if is_posterior := children is None:
            views, children = views.with_constant(), np.full(len(paths), len(views.axes))
            strengths[:, 0] = 1e12  # the prior is not left out, or it would tell a row's class
        assert children is not None
        columns = views.columns(batch.spread(GROWTH_CELLS // len(paths)).codes)
        contexts, sizes = _found_contexts(views, paths, children, columns)
        max_lines = min(max_cells // batch.n_classes, params.MAX_LINES)
        contexts, _ = _commonest(contexts, sizes, max_lines)
        return cls(contexts, is_posterior, np.zeros(0), strengths).counted(batch)

    def _lines(self, level: slice) -> slice:
        return slice(*self.contexts.firsts[[level.start, level.stop]])

    def counted(self, batch: Batch) -> "CountTables":
        """Return the same tables with the counts of these rows alone."""
        contexts, k = self.contexts, batch.n_classes
        counts, mass = np.zeros((contexts.firsts[-1], k)), batch.rows.mass
        for tables in contexts.blocks(len(batch)):
            _tally(contexts.lines(batch.codes, tables), batch.rows.labels, mass, counts)
        for lines in map(self._lines, contexts.levels[:0:-1]):
            filled = np.flatnonzero(counts[lines].ravel() > 0)
            cells = contexts.above[lines].take(filled // k) * np.intp(k) + filled % k
            np.add.at(counts.ravel(), cells, counts[lines].take(filled))
        return replace(self, counts=counts.astype(np.float32))

    def __add__(self, other: "CountTables") -> "CountTables":
        return replace(self, counts=self.counts + other.counts)

    def recoded(self, recoding: Recoding, max_cells: int) -> "CountTables":
        """Return the counts under new class codes. The rarest contexts make room for them."""
        if recoding.classes is None:
            return self
        max_lines = max(self.counts.size, max_cells) // recoding.classes.size
        contexts, kept = _commonest(self.contexts, self.sizes, max_lines)
        counts = recoding.of_classes(self.counts[kept.repeat(self.contexts.heights)])
        return replace(self, contexts=contexts, counts=counts.astype(np.float32))

    @cached_property
    def owners(self) -> Array:
        """The context of each line."""
        return np.arange(self.contexts.starts[-1], dtype=np.int32).repeat(self.contexts.heights)

    @cached_property
    def totals(self) -> Array:
        """The divisor N of each context, by class unless the tables are posteriors."""
        if self.is_posterior:
            return np.einsum("lc->l", self.counts)[:, None]
        return np.add.reduceat(self.counts, self.contexts.firsts[:-1])

    @cached_property
    def sizes(self) -> Array:
        """The weight of the rows in each context."""
        return np.einsum("lc->l", self.totals)

    @cached_property
    def base(self) -> Array:
        """What the empty contexts back off to, for each of their lines: P(c), or P(child)."""
        roots, firsts = len(self.strengths), self.contexts.firsts
        counts = self.counts[: firsts[roots]]
        if self.is_posterior:
            return counts / np.maximum(self.totals[:roots], np.float32(1e-30))
        seen = counts.sum(axis=1)
        seen += seen > 0
        totals = np.add.reduceat(seen, firsts[:roots]).clip(1)
        return (seen / totals[self.owners[: len(seen)]])[:, None].repeat(counts.shape[1], 1)

    def smoothed(self) -> Array:
        """Estimate every line, (lines, classes)."""
        contexts, found = self.contexts, np.empty_like(self.counts)
        found[: len(self.base)] = self.base
        for number, level in list(enumerate(contexts.levels))[self.is_posterior :]:
            lines, heights = self._lines(level), contexts.heights[level]
            strengths = self.strengths[contexts.tables[level], number].repeat(heights)[:, None]
            totals, wider = self.totals[level].repeat(heights, 0), contexts.above[lines]
            found[lines] = backed_off(self.counts[lines], totals, found.take(wider, 0), strengths)
        return found

    def left_out(self, batch: Batch, tables: Array, strengths: Array | None = None) -> Array:
        """Estimate each row's line by the counts without it, (tables, rows, classes). The tables
        may be given other `strengths`, (tables, levels, rows)."""
        contexts, mass = self.contexts, batch.counted_mass.astype(np.float32)
        return _left_out(
            contexts.lines(batch.codes, tables), batch.rows.labels, mass, batch.min_mass,
            self.strengths[tables, :, None] if strengths is None else strengths,
            self.counts, self.totals, self.sizes, self.base,
            contexts.above, self.owners, self._depths,
        )  # fmt: skip

    @cached_property
    def _depths(self) -> Array:
        sizes = np.diff(self.contexts.starts)
        return np.arange(len(sizes), dtype=np.int8).repeat(sizes)


def _found_contexts(
    views: Views, paths: Array, children: Array, columns: Array
) -> tuple[Contexts, Array]:
    """Find the contexts that enough of the rows have, and how many rows each has."""
    tables, n_rows = np.arange(len(paths)), columns.shape[1]
    wider, values, sizes = [tables * 0 - 1], [tables * 0], [np.full(len(tables), float(n_rows))]
    starts, slots = [0, len(tables)], tables.astype(np.uint32)[:, None].repeat(n_rows, 1)
    numbers = tables + 1  # of each slot's context in its level, from 1, or 0 if its rows stop
    for path in paths.T:
        widths = np.append(0, np.where(path < 0, 0, views.sizes[path])[tables])
        ends = CODES + starts_of(widths)
        firsts, counts = ends[:-1], np.zeros(ends[-1], np.intp)
        onwards = (firsts * (widths > 0)).take(numbers).astype(np.uint32)
        _narrow(slots, onwards, columns, path, counts)
        if not len(kept := np.flatnonzero(counts[CODES:] >= params.MIN_CELL_ROWS) + CODES):
            break
        numbers, parents = np.zeros(len(counts), np.intp), firsts.searchsorted(kept, "right") - 1
        numbers[kept] = np.arange(len(kept)) + 1
        wider.append(starts[-2] + parents - 1)
        values.append(kept - firsts.take(parents))
        sizes.append(counts[kept])
        starts.append(starts[-1] + len(kept))
        tables = tables.take(parents - 1)
    links = np.concatenate(wider).astype(np.int32), np.concatenate(values).astype(np.uint8)
    return Contexts(views, paths, children, tuple(starts), *links), np.concatenate(sizes)


def _narrow_loop(slots: Array, firsts: Array, columns: Array, path: Array, counts: Array) -> None:
    for own, view in zip(slots, path):
        for row, code in enumerate(columns[view]):
            own[row] = firsts[own[row]] + code
            if own[row] >= CODES:
                counts[own[row]] += 1


def _narrow_plain(slots: Array, firsts: Array, columns: Array, path: Array, counts: Array) -> None:
    """Move each row of each table to the slot of its next bin, and count the rows in each slot.
    The first `CODES` slots are for the rows that have stopped."""
    slots[:] = firsts.take(slots) + columns[path]
    counts[CODES:] += np.bincount(slots.ravel(), minlength=len(counts))[CODES:]


def _commonest(contexts: Contexts, sizes: Array, max_lines: int) -> tuple[Contexts, Array]:
    """Keep the commonest contexts that have no more lines than this, and mark which those were."""
    kept, sizes = np.ones(len(sizes), bool), sizes.round(3)
    if contexts.firsts[-1] <= max_lines:
        return contexts, kept
    order = np.argsort(-sizes, kind="stable")
    kept = sizes > sizes[order[contexts.heights[order].cumsum().searchsorted(max_lines, "right")]]
    kept[: len(contexts.paths)] = True
    for level in contexts.levels[1:]:
        kept[level] &= kept[contexts.wider[level]]
    numbers = starts_of(kept)
    wider = np.where(contexts.wider < 0, -1, numbers[contexts.wider])[kept].astype(np.int32)
    starts = tuple(np.unique(numbers[list(contexts.starts)]).tolist())
    return replace(contexts, starts=starts, wider=wider, values=contexts.values[kept]), kept


def _tally_loop(lines: Array, labels: Array, mass: Array, counts: Array) -> None:
    for table in range(len(lines)):
        for row in range(len(labels)):
            counts[lines[table, row], np.uint64(labels[row])] += mass[row]


def _tally_plain(lines: Array, labels: Array, mass: Array, counts: Array) -> None:
    """Add each row's mass to its class in its line of each table."""
    cells = lines * np.intp(counts.shape[1]) + labels
    np.add.at(counts.ravel(), cells.ravel(), np.tile(mass, len(lines)))


def _left_out_loop(
    lines: Array, labels: Array, mass: Array, min_mass: float, strengths: Array, counts: Array,
    totals: Array, sizes: Array, base: Array, above: Array, owners: Array, depths: Array,
) -> Array:  # fmt: skip
    k, by_row, is_posterior = counts.shape[1], strengths.shape[2] > 1, totals.shape[1] == 1
    found, zero = np.empty((*lines.shape, k), np.float32), np.float32(0)
    path, latest = np.empty(strengths.shape[1], np.uint32), np.zeros(REMEMBERED_ROWS, np.uint32)
    for table in range(len(lines)):
        for row, label in enumerate(labels):
            line = lines[table, row]
            slot = np.uint64(line * k + label) % np.uint64(REMEMBERED_ROWS)
            twin, latest[slot] = latest[slot], row
            is_alike = (lines[table, twin] == line) & (labels[twin] == label) & (twin < row)
            if is_alike & (mass[twin] == mass[row]) & (not by_row):  # then so is its estimate
                for c in range(k):
                    found[table, row, c] = found[table, twin, c]
                continue
            depth = depths[owners[line]]
            for level in range(depth, -1, -1):
                path[level], line = line, above[line]
            for c in range(k):
                found[table, row, c] = base[line, c]
            for level in range(depth + 1):
                line, context = path[level], np.uint32(owners[path[level]])
                if level and sizes[context] - mass[row] < min_mass:
                    break
                strength = strengths[table, level, row * by_row]
                top = (
                    max(counts[line, label] - mass[row], zero) + strength * found[table, row, label]
                )
                bottom = (
                    max(totals[context, label * (not is_posterior)] - mass[row], zero) + strength
                )
                for c in range(k):
                    total = bottom if is_posterior else totals[context, c] + strength
                    found[table, row, c] = (
                        counts[line, c] + strength * found[table, row, c]
                    ) / total
                found[table, row, label] = top / bottom
    return found


def _left_out_plain(
    lines: Array, labels: Array, mass: Array, min_mass: float, strengths: Array, counts: Array,
    totals: Array, sizes: Array, base: Array, above: Array, owners: Array, depths: Array,
) -> Array:  # fmt: skip
    """Back off from each line, with its row's `mass` left out of the counts. A context that then
    holds less than `min_mass` is passed over."""
    path, rows, deepest = [lines], np.arange(len(labels)), depths.take(owners.take(lines))
    for level in range(deepest.max(initial=0), 0, -1):
        path.insert(0, np.where(deepest >= level, above.take(path[0]), path[0]))
    found = base.take(path[0], axis=0)
    for level, lines in enumerate(path):
        contexts = owners.take(lines)
        tops, bottoms = counts.take(lines, axis=0), totals.take(contexts, axis=0)
        for part in (tops, bottoms):
            cell = slice(None), rows, np.minimum(labels, part.shape[2] - 1)
            part[cell] = np.maximum(part[cell] - mass, 0)
        reached = (deepest >= level) & ((level == 0) | (sizes.take(contexts) - mass >= min_mass))
        refined = backed_off(tops, bottoms, found, strengths[:, level, :, None])
        np.copyto(found, refined, where=reached[..., None])
    return found


_narrow = Kernel(_narrow_loop, _narrow_plain, lambda slots, *_: slots.size * 8e-9)
_tally = Kernel(_tally_loop, _tally_plain, lambda lines, *_: lines.size * 1e-8)
_left_out = Kernel(
    _left_out_loop, _left_out_plain, lambda *args: args[0].size * (args[5].shape[1] + 3) * 5e-8
)
