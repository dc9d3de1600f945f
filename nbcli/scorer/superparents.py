"""Every feature in turn as the parent of all others, and AODE's mixture of those networks."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from nbcli.core.arrays import CACHE_CELLS, Array, log, slices, softmax, starts_of, xlogx
from nbcli.core.packing import code_limit, join_lines, packed
from nbcli.core.pairs import Pairs
from nbcli.core.rows import Rows
from nbcli.core.smoothing import Smoothing
from nbcli.core.statistics import Statistics
from nbcli.scorer.network import Factor, Term

SAFE_LOG = -600.0  # the exp of any higher log keeps its full precision


class StarTables:
    """Estimates the network in which one of the paired features is the parent of all others."""

    def __init__(self, stats: Statistics, smoothing: Smoothing) -> None:
        assert stats.pairs is not None
        self.pairs = stats.pairs
        singles = np.concatenate([stats.singles[j] for j in self.pairs.features])
        self.siblings = smoothing.siblings(self.pairs.features, singles)

    def logs(
        self, position: int, root: Array, values: Array | None = None, left_out: float = 0.0
    ) -> Array:
        """Make the table of log terms under the parent at this position among the pairs.

        The shape is (lines, the parent's `values` or all of them, classes). Line 0 is zeros, for
        gaps, and line 1 is the parent's term, from `root` (values, classes). The others hold
        log P(x | c, parent) for each value of each child.
        """
        values = np.arange(len(root)) if values is None else values
        counts = self.pairs.against(position, values)
        table = np.empty((2 + len(counts), *counts.shape[1:]))
        table[0], table[1] = 0.0, root[values]
        if len(counts):
            table[2:] = log(self.siblings.without(position).tables(counts, left_out))
        return table


class Cells:
    """The cells of some rows, ready to be looked up in any parent's table from `StarTables`."""

    def __init__(self, rows: Rows, pairs: Pairs) -> None:
        self.columns, self.pairs = [rows.array(j) for j in pairs.features], pairs

    def _numbers_of(self, values: Array, positions: Array) -> Array:
        """Number values, (features, values), from 1 through all features. A gap is 0."""
        return np.where(values < 0, 0, values + self.pairs.starts[positions, None] + 1)

    @cached_property
    def numbers(self) -> Array:
        """Each cell's value, numbered from 1 through all features, (features, rows)."""
        return self._numbers_of(np.stack(self.columns), np.arange(len(self.columns)))

    @cached_property
    def _packed(self) -> tuple[Array, Array]:
        """The rows' packed codes, (packs, rows), and the numbers that each code stands for."""
        packs = packed(self.columns, self.pairs.sizes, code_limit(len(self.columns[0])))
        starts = starts_of([pack.size for pack in packs])
        codes = np.empty((len(packs), len(self.columns[0])), np.intp)
        numbers = np.zeros((max(len(pack.members) for pack in packs), starts[-1]), np.intp)
        for pack, start, of_pack in zip(packs, starts, codes):
            np.add(pack.code(self.columns), start, out=of_pack)
            of_members = self._numbers_of(pack.values, np.array(pack.members))
            numbers[: len(of_members), start : start + pack.size] = of_members
        return codes, numbers

    def line_of(self, position: int) -> Array:
        """Find the line of each numbered value in this parent's table."""
        low, high = self.pairs.starts[position : position + 2]
        children = 2 + np.arange(self.pairs.starts[-1] - (high - low))
        return np.concatenate([[0], children[:low], np.ones(high - low, np.intp), children[low:]])

    def lines(self, position: int) -> Array:
        """Find the line of each cell in this parent's table, (features, rows)."""
        return self.line_of(position).take(self.numbers, mode="clip")

    def totals(
        self, position: int, table: Array, parent: Array, join: np.ufunc = np.add
    ) -> Iterator[tuple[slice, Array]]:
        """Join each row's terms, a few rows at a time. `parent` is its place on the middle axis."""
        lines, numbers = self._packed
        if numbers.size * table.shape[1] < (len(self.columns) - len(lines)) * len(parent):
            table = join_lines(table, self.line_of(position).take(numbers), join)
        else:
            lines = self.lines(position)
        table, offsets = by_parent(table, parent)
        for part in slices(len(parent), CACHE_CELLS // table.shape[1]):
            yield part, join_lines(table, lines[:, part], join, offsets[part])


def by_parent(table: Array, parent: Array) -> tuple[Array, Array]:
    """Lay a table's lines for each value of the parent end to end. Also return each row's start."""
    return table.swapaxes(0, 1).reshape(-1, table.shape[2]), parent * np.intp(len(table))


class Mixture(Factor):
    """The mean of one-parent networks, over those whose parent's value is usable in a row.

    By position among the pairs, `roots` holds each parent's term, log P(c, x) - log P(c), and
    `usable` whether each value, and lastly a missing one, may act as a parent. `fallback` scores
    the rows that have no usable parent.
    """

    def __init__(
        self, stars: StarTables, roots: dict[int, Array], usable: dict[int, Array], fallback: Factor
    ) -> None:
        self.stars, self.pairs = stars, stars.pairs
        self.roots, self.usable, self.fallback = roots, usable, fallback
        self._tables: dict[int, Array] = {}
        self._values_estimated = dict.fromkeys(roots, 0)

    def _table(self, position: int, cells: Cells) -> tuple[Array, Array]:
        """Return a member's table, and each row's place on its middle axis.

        Only the values that the rows have are estimated, until that has cost as much as the whole
        table. Back-off chooses its strengths from all the values, so it cannot wait.
        """
        root, parent = self.roots[position], np.maximum(cells.columns[position], 0)
        if position not in self._tables:
            occurs = np.bincount(parent) > 0
            self._values_estimated[position] += int(occurs.sum())
            if self._values_estimated[position] < len(root) and not self.stars.siblings.backoff:
                table = self.stars.logs(position, root, np.flatnonzero(occurs))
                return table, (np.cumsum(occurs) - 1).take(parent)
            self._tables[position] = self.stars.logs(position, root)
        return self._tables[position], parent

    def _active(self, cells: Cells) -> Array:
        """Find whether each member is used in each row, (members, rows)."""
        return np.array(
            [
                cells.columns[i] >= 0 if usable[:-1].all() else usable.take(cells.columns[i])
                for i, usable in self.usable.items()
            ]
        )

    def total(self, rows: Rows) -> Array:
        cells = Cells(rows, self.pairs)
        active, shape = self._active(cells), (len(rows), self.pairs.n_classes)
        plain, tiny = np.zeros(shape), None  # the sum of members that could underflow is a log
        for position, is_used in zip(self.roots, active):
            table, parent = self._table(position, cells)
            # Multiplying spares an exp for each row and class, where no product can underflow.
            if table.size < plain.size and table.min() * len(cells.columns) > SAFE_LOG:
                for part, products in cells.totals(position, np.exp(table), parent, np.multiply):
                    products[np.flatnonzero(~is_used[part])] = 0.0
                    plain[part] += products
                continue
            for part, logs in cells.totals(position, table, parent):
                is_safe = logs.min(initial=0) > SAFE_LOG
                logs[np.flatnonzero(~is_used[part])] = -np.inf
                if is_safe:
                    plain[part] += np.exp(logs, out=logs)
                else:
                    tiny = np.full(shape, -np.inf) if tiny is None else tiny
                    tiny[part] = np.logaddexp(tiny[part], logs)
        n_used = active.sum(axis=0)
        total = log(plain) if tiny is None else np.logaddexp(log(plain), tiny)
        total -= np.log(np.maximum(n_used, 1))[:, None]
        if (alone := np.flatnonzero(n_used == 0)).size:
            total[alone] = self.fallback.total(rows[alone])
        return total

    def member_terms(self, rows: Rows) -> Iterator[tuple[int, Array, list[Term]]]:
        """Yield each member's parent, whether the member is used in each row, and its terms."""
        cells, features = Cells(rows, self.pairs), self.pairs.features
        for position, is_used in zip(self.roots, self._active(cells)):
            table, offsets = by_parent(*self._table(position, cells))
            parent, logs = features[position], table[cells.lines(position) + offsets]
            given = [() if j == parent else (parent,) for j in features]
            yield parent, is_used, list(map(Term, features, logs, given))

    def terms(self, rows: Rows) -> Iterator[Term]:
        """Yield each feature's mean over the members, and a rest, which add up exactly.

        With r the members' shares of a class's score, log Σ e^a = Σ r·a + H(r).
        """
        cells, features, k = Cells(rows, self.pairs), self.pairs.features, self.pairs.n_classes
        active = self._active(cells)
        members = [(position, *self._table(position, cells)) for position in self.roots]
        scores = np.empty((len(members), len(rows), k))
        for member, of_member in zip(members, scores):
            for part, logs in cells.totals(*member):
                of_member[part] = logs
        scores[~active] = -np.inf
        n_used, shares = active.sum(axis=0), softmax(scores, axis=0)
        if (is_impossible := np.isneginf(scores.max(axis=0))).any():
            shares = np.where(is_impossible, (active / np.maximum(n_used, 1))[..., None], shares)
        means = np.zeros((len(features), len(rows), k))
        for (position, table, parent), share in zip(members, shares):
            has_zeros, lines = np.isneginf(table.min(initial=0)), cells.lines(position)
            table, offsets = by_parent(table, parent)
            for some in slices(len(features), CACHE_CELLS // max(share.size, 1)):
                logs = table.take(lines[some] + offsets, axis=0, mode="clip")
                if has_zeros:
                    logs[:, share == 0] = 0.0
                logs *= share
                means[some] += logs
        if (alone := np.flatnonzero(n_used == 0)).size:
            for term in self.fallback.terms(rows[alone]):
                assert isinstance(term.source, int)
                means[features.index(term.source), alone] = term.log
        yield from map(Term, features, means)
        entropy = -xlogx(shares).sum(axis=0)
        yield Term("mixture", entropy - np.log(np.maximum(n_used, 1))[:, None])
