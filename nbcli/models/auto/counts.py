"""Counts by class in nested contexts, and the estimates that back off through them.

An estimate in a context is (n + m · the estimate in the wider context) / (N + m).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nbcli.core.arrays import Array, spans, starts_of
from nbcli.core.compiled import Kernel
from nbcli.core.recoding import Recoding
from nbcli.models.auto.batch import Batch
from nbcli.models.auto.contexts import Contexts, bins_of, tally
from nbcli.models.auto.grid import Views, are_finite, are_indices
from nbcli.support.errors import require

GROWTH_CELLS = 1 << 23  # tables times the rows that their contexts are found in


def backed_off(count: Array, total: Array, wider: Array, strength: Array) -> Array:
    """Blend a context's counts with the wider estimate, which counts for `strength` rows."""
    return (count + strength * wider) / (total + strength)


def _refine_loop(
    current: Array, start: int, codes: Array, axes: Array, bins: Array, firsts: Array,
    counts: Array, totals: Array, sizes: Array, labels: Array, mass: Array, min_mass: float,
    strengths: Array, estimates: Array,
) -> None:  # fmt: skip
    n_classes, zero = counts.shape[1], np.float32(0)
    is_posterior, by_row = totals.shape[1] == 1, int(strengths.shape[1] > 1)
    for table in range(len(current)):
        column, lookup, found = codes[axes[table]], bins[table], estimates[table]
        for row in range(current.shape[1]):
            context = current[table, row]
            if context < start or (start > 0 and sizes[context] - mass[row] < min_mass):
                continue
            line, label = firsts[context] + lookup[column[row]], np.uint64(labels[row])
            strength = strengths[table, row * by_row]
            top = max(counts[line, label] - mass[row], zero) + strength * found[row, label]
            if is_posterior:
                bottom = max(totals[context, 0] - mass[row], zero) + strength
                for c in range(n_classes):
                    found[row, c] = (counts[line, c] + strength * found[row, c]) / bottom
            else:
                bottom = max(totals[context, label] - mass[row], zero) + strength
                for c in range(n_classes):
                    blend = counts[line, c] + strength * found[row, c]
                    found[row, c] = blend / (totals[context, c] + strength)
            found[row, label] = top / bottom


def _refine_plain(
    current: Array, start: int, codes: Array, axes: Array, bins: Array, firsts: Array,
    counts: Array, totals: Array, sizes: Array, labels: Array, mass: Array, min_mass: float,
    strengths: Array, estimates: Array,
) -> None:  # fmt: skip
    """Take the estimates, (tables, rows, classes), one level further, with each row's `mass` left
    out of the counts. A context that then holds less than `min_mass` is passed over."""
    tops = counts.take(firsts.take(current) + bins_of(codes, axes, bins), axis=0)
    bottoms, rows = totals.take(current, axis=0), np.arange(len(labels))
    for part in (tops, bottoms) if mass.any() else ():
        cell = slice(None), rows, np.minimum(labels, part.shape[2] - 1)
        part[cell] = np.maximum(part[cell] - mass, 0)
    reached = (current >= start) & ((start == 0) | (sizes.take(current) - mass >= min_mass))
    refined = backed_off(tops, bottoms, estimates, strengths[..., None])
    np.copyto(estimates, refined, where=reached[..., None])


def _gather_loop(
    current: Array, start: int, codes: Array, axes: Array, bins: Array, firsts: Array,
    logs: Array, weights: Array, targets: Array, sums: Array,
) -> None:  # fmt: skip
    for table in range(len(current)):
        column, lookup, found = codes[axes[table]], bins[table], sums[targets[table]]
        weight = weights[table]
        for row in range(current.shape[1]):
            context = current[table, row]
            if context >= start:
                line = firsts[context] + lookup[column[row]]
                for c in range(logs.shape[1]):
                    found[row, c] += weight * logs[line, c]


def _gather_plain(
    current: Array, start: int, codes: Array, axes: Array, bins: Array, firsts: Array,
    logs: Array, weights: Array, targets: Array, sums: Array,
) -> None:  # fmt: skip
    """Add each row's weighted line of `logs` in each table to that table's target among `sums`."""
    found = logs.take(firsts.take(current) + bins_of(codes, axes, bins), axis=0)
    scales = weights[:, None] * (current >= start)
    for target, lines, scale in zip(targets, found, scales):
        sums[target] += lines * scale[:, None]


refine = Kernel(
    _refine_loop, _refine_plain, lambda *args: args[-1].size * 1e-8 + args[0].size * 3e-8
)
gather = Kernel(_gather_loop, _gather_plain, lambda current, *_: current.size * 3e-8)


class Level(NamedTuple):
    """One level of some tables, before its counts are blended into the rows' `estimates`."""

    number: int
    tables: Array
    contexts: Array
    estimates: Array


@dataclass(frozen=True)
class CountTables:
    """The weight of the rows by context, by value of each table's view in `children`, and by class.

    `counts` has a line for each value in each context, and a row counts in every context that it
    has. `strengths` are by table and level. A table `is_posterior` if it estimates P(c | context),
    and its child is then constant. Otherwise it estimates P(child | c, context).
    """

    contexts: Contexts
    children: Array
    is_posterior: bool
    counts: Array
    strengths: Array

    @classmethod
    def grow(
        cls, views: Views, paths: Array, children: Array | None, batch: Batch, max_cells: int
    ) -> "CountTables":
        """Count the rows in as many of their commonest contexts as fit in `max_cells`."""
        if is_posterior := children is None:
            views, children = views.with_constant(), np.full(len(paths), len(views.axes))
        assert children is not None
        codes = batch.spread(GROWTH_CELLS // len(paths)).codes
        contexts, sizes = Contexts.grow(views, paths, codes)
        costs = views.sizes[children][contexts.tables] * batch.n_classes
        contexts = contexts.only(contexts.affordable(sizes, costs, max_cells))
        strengths = np.ones((len(paths), paths.shape[1] + 1), np.float32)
        return cls(contexts, children, is_posterior, np.zeros(0), strengths).counted(batch)

    @cached_property
    def _heights(self) -> Array:
        """How many lines each context has."""
        return self.contexts.views.sizes[self.children][self.contexts.tables]

    @cached_property
    def firsts(self) -> Array:
        """The first line of each context, and lastly the number of lines."""
        return starts_of(self._heights).astype(np.uint32)

    @cached_property
    def _lines(self) -> list[tuple[slice, Array, Array]]:
        """For each level, its lines, their contexts, and the same values' lines one level up."""
        found = []
        for level in self.contexts.levels:
            heights, lines = self._heights[level], slice(*self.firsts[[level.start, level.stop]])
            above = spans(self.firsts[self.contexts.wider[level]].astype(np.intp), heights)
            found.append((lines, np.arange(level.start, level.stop).repeat(heights), above))
        return found

    def _reading(self, batch: Batch, tables: Array) -> tuple[Array, Array, Array, Array]:
        """Collect what a kernel needs to go from a row's context to its line."""
        views, children = self.contexts.views, self.children[tables]
        return batch.codes, views.axes[children], views.bins[children], self.firsts

    def counted(self, batch: Batch) -> "CountTables":
        """Return the same tables with the counts of these rows alone."""
        k = batch.n_classes
        counts, labels, mass = np.zeros((self.firsts[-1], k)), batch.rows.labels, batch.rows.mass
        for tables in self.contexts.blocks(len(batch)):
            current = self.contexts.narrowest(batch.codes, tables)
            tally(current, 0, *self._reading(batch, tables), labels, mass, counts)
        for lines, _, above in reversed(self._lines[1:]):
            filled = np.flatnonzero(counts[lines].ravel() > 0)
            line, label = np.divmod(filled, k)
            np.add.at(counts.ravel(), above.take(line) * k + label, counts[lines].take(filled))
        return replace(self, counts=counts.astype(np.float32))

    def __add__(self, other: "CountTables") -> "CountTables":
        return replace(self, counts=self.counts + other.counts)

    def recoded(self, recoding: Recoding, max_cells: int) -> "CountTables":
        """Return the counts under new class codes. The rarest contexts make room for them."""
        if recoding.classes is None:
            return self
        costs, budget = self._heights * recoding.classes.size, max(self.counts.size, max_cells)
        kept = self.contexts.affordable(self.sizes, costs, budget)
        counts = recoding.of_classes(self.counts[kept.repeat(self._heights)]).astype(np.float32)
        return replace(self, contexts=self.contexts.only(kept), counts=counts)

    @cached_property
    def totals(self) -> Array:
        """The divisor N of each context, by class unless the tables are posteriors."""
        if self.is_posterior:
            return np.einsum("lc->l", self.counts)[:, None]
        return np.add.reduceat(self.counts, self.firsts[:-1].astype(np.intp))

    @cached_property
    def sizes(self) -> Array:
        """The weight of the rows in each context."""
        return np.einsum("lc->l", self.totals)

    @cached_property
    def base(self) -> Array:
        """What the empty contexts back off to, for each of their lines: P(c), or P(child)."""
        roots = len(self.children)
        counts = self.counts[: self.firsts[roots]]
        if self.is_posterior:
            return counts / np.maximum(self.totals[:roots], np.float32(1e-30))
        seen = counts.sum(axis=1)
        seen += seen > 0
        totals = np.add.reduceat(seen, self.firsts[:roots].astype(np.intp)).clip(1)
        return (seen / totals.repeat(self._heights[:roots]))[:, None].repeat(counts.shape[1], 1)

    def smoothed(self) -> Array:
        """Estimate every line, (lines, classes). That repays itself only over many rows."""
        found = np.empty_like(self.counts)
        for number, (lines, contexts, above) in enumerate(self._lines):
            wider = found.take(above, axis=0) if number else self.base
            strengths = self.strengths[self.contexts.tables.take(contexts), number, None]
            totals = self.totals.take(contexts, axis=0)
            is_prior = self.is_posterior and not number
            found[lines] = (
                wider if is_prior else backed_off(self.counts[lines], totals, wider, strengths)
            )
        return found

    def repays_smoothing(self, batch: Batch) -> bool:
        """Whether it is less work to estimate every line than to estimate the rows' lines."""
        row_lines = len(batch) * len(self.children) * len(self.contexts.levels)
        return not batch.is_left_out and row_lines > 4 * len(self.counts)

    def lines(self, batch: Batch, tables: Array, current: Array) -> Array:
        """Find the line of each row's value in its context, (tables, rows)."""
        codes, axes, bins, firsts = self._reading(batch, tables)
        return firsts.take(current) + bins_of(codes, axes, bins)

    def estimates(
        self, batch: Batch, tables: Array, choose: Callable[[Level], Array] | None = None
    ) -> Iterator[Array]:
        """Yield the rows' estimates after each level, (tables, rows, classes), in a reused array.

        If the batch is left out, each row's come from the counts without it. `choose` may give
        the strengths of a level, by table and row.
        """
        mass = (batch.rows.mass * batch.is_left_out).astype(np.float32)
        labels = batch.rows.labels if batch.is_left_out else np.zeros(len(batch), np.intp)
        counts, reading = (self.counts, self.totals, self.sizes), self._reading(batch, tables)
        found = self.base.take(self.lines(batch, tables, tables[:, None]), axis=0)
        for number, current in enumerate(self.contexts.descend(batch.codes, tables)):
            strengths = self.strengths[tables, number, None].copy()
            if choose is not None:
                strengths = choose(Level(number, tables, current, found))
            start = self.contexts.starts[number]
            if number or not self.is_posterior:
                refine(
                    current,
                    start,
                    *reading,
                    *counts,
                    labels,
                    mass,
                    batch.min_mass,
                    strengths,
                    found,
                )
            yield found

    def add_lines(
        self, batch: Batch, tables: Array, current: Array, level: int,
        logs: Array, weights: Array, targets: Array, sums: Array,
    ) -> None:  # fmt: skip
        """Add the lines of `logs` of the rows whose `current` context has reached this level."""
        start, reading = self.contexts.starts[level], self._reading(batch, tables)
        gather(current, start, *reading, logs, weights, targets.astype(np.intp), sums)

    def check(self, n_axes: int, n_classes: int) -> None:
        """Raise ValueError unless the arrays fit each other."""
        self.contexts.check(n_axes)
        n_tables, depth = self.contexts.paths.shape
        views = self.contexts.views
        require(are_indices(self.children, len(views.axes)), "children")
        require(len(self.children) == n_tables, "children")
        require(not self.is_posterior or (views.sizes[self.children] == 1).all(), "children")
        require(self.counts.dtype == self.strengths.dtype == np.float32, "counts")
        require(are_finite(self.counts, self._heights.sum(), n_classes), "counts")
        require(are_finite(self.strengths, n_tables, depth + 1), "strengths")
        require(self.counts.min() >= 0 and self.strengths.min() > 0, "counts")
