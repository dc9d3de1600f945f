"""Every feature in turn as the parent of all others: AODE's mixture, and SPODE's choice."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from nbcli.core.arrays import CACHE_CELLS, Array, log, slices, softmax, starts_of, xlogy
from nbcli.core.network import Factor, Term
from nbcli.core.packing import code_limit, join_lines, pack
from nbcli.core.pairs import Pairs
from nbcli.core.rows import Rows
from nbcli.core.smoothing import Smoothing
from nbcli.core.statistics import Statistics

LINES_AT_ONCE = 16
SAFE_LOG = -600.0  # the exp of any higher log keeps its full precision


def child_table(
    stats: Statistics, position: int, smoothing: Smoothing, own: Array, left_out: float = 0.0
) -> Array:
    """The log terms under the feature at this position among the pairs as the parent.

    The shape is (lines, its values, classes). Line 0 is zeros, for gaps, and line 1 is the parent's
    `own` term. The others hold log P(x | c, parent) for each value of each child.
    """
    assert stats.pairs is not None
    counts = stats.pairs.children(position)
    table = np.empty((2 + len(counts), *counts.shape[1:]))
    table[0], table[1] = 0.0, own
    if len(counts):
        children = [j for i, j in enumerate(stats.pairs.features) if i != position]
        singles = np.concatenate([stats.singles[j] for j in children])
        table[2:] = log(smoothing.tables(children, singles, counts, left_out))
    return table


class Children:
    """Looks the cells of some rows up in any parent's `child_table`."""

    def __init__(self, rows: Rows, pairs: Pairs) -> None:
        self.columns, self.pairs = [rows.array(j) for j in pairs.features], pairs

    def _numbers(self, values: Array, positions: Array) -> Array:
        """Values, (features, values), numbered from 1 through all features. A gap is 0."""
        return np.where(values < 0, 0, values + self.pairs.starts[positions, None] + 1)

    @cached_property
    def _cells(self) -> Array:
        return self._numbers(np.stack(self.columns), np.arange(len(self.columns)))

    @cached_property
    def _packed(self) -> tuple[Array, Array]:
        """The rows' packed codes, (packs, rows), and the numbers that each code stands for."""
        packs = pack(self.columns, self.pairs.sizes, code_limit(len(self.columns[0])))
        starts = starts_of([own.size for own in packs])
        parts = np.zeros((max(len(own.members) for own in packs), starts[-1]), np.intp)
        for own, start in zip(packs, starts):
            numbers = self._numbers(own.values, np.array(own.members))
            parts[: len(numbers), start : start + own.size] = numbers
        return np.stack([own.code(self.columns) + at for own, at in zip(packs, starts)]), parts

    def _line_of(self, position: int) -> Array:
        """The line of each numbered value in this parent's table."""
        children = 2 + np.arange(self.pairs.starts[-1] - self.pairs.sizes[position])
        own = np.ones(self.pairs.sizes[position], np.intp)
        return np.concatenate([[0], np.insert(children, self.pairs.starts[position], own)])

    def lines(self, position: int) -> Array:
        """The line of each cell in this parent's table, (features, rows)."""
        return self._line_of(position).take(self._cells)

    def totals(
        self, position: int, table: Array, join: np.ufunc = np.add
    ) -> Iterator[tuple[slice, Array]]:
        """Each row's terms joined, a few rows at a time. A row must have the parent."""
        (lines, parts), (size, k) = self._packed, table.shape[1:]
        if parts.size * size < (len(self.columns) - len(lines)) * lines.shape[1]:
            table = join_lines(table, self._line_of(position).take(parts), join)
        else:
            lines = self.lines(position)
        parent = np.maximum(self.columns[position], 0) * np.intp(len(table))
        table = table.swapaxes(0, 1).reshape(-1, k)
        for part in slices(len(parent), CACHE_CELLS // k):
            groups = (lines[own, part] + parent[part] for own in slices(len(lines), LINES_AT_ONCE))
            yield part, reduce(join, (join_lines(table, own, join) for own in groups))


@dataclass(frozen=True)
class Mixture(Factor):
    """The mean of one-parent networks, over those whose parent's value is usable in a row.

    By position among the pairs, `usable` says whether each value, and lastly a missing one, may
    act as a parent. In `tables`, the parent's own term is log P(c, x) - log P(c).
    """

    pairs: Pairs
    usable: dict[int, Array]
    tables: dict[int, Array]
    fallback: Factor  # for rows with no usable parent

    def _active(self, children: Children) -> Array:
        """Whether each member is used in each row, (members, rows)."""
        return np.array([own.take(children.columns[i]) for i, own in self.usable.items()])

    @cached_property
    def _products(self) -> dict[int, Array]:
        """As probabilities, the tables in which no row's product can underflow. Multiplying those
        spares an exp for each row, member and class."""
        least = SAFE_LOG / len(self.pairs.features)
        return {i: np.exp(own) for i, own in self.tables.items() if own.min() > least}

    def total(self, rows: Rows) -> Array:
        children = Children(rows, self.pairs)
        active, shape = self._active(children), (len(rows), self.pairs.n_classes)
        plain, tiny = np.zeros(shape), np.full(shape, -np.inf)  # the second sum is kept as a log
        for (position, table), is_used in zip(self.tables.items(), active):
            if position in self._products:
                for part, found in children.totals(position, self._products[position], np.multiply):
                    found[np.flatnonzero(~is_used[part])] = 0.0
                    plain[part] += found
                continue
            for part, logs in children.totals(position, table):
                is_safe = logs.min(initial=0) > SAFE_LOG
                logs[np.flatnonzero(~is_used[part])] = -np.inf
                if is_safe:
                    plain[part] += np.exp(logs, out=logs)
                else:
                    tiny[part] = np.logaddexp(tiny[part], logs)
        used = active.sum(axis=0)
        total = (
            np.logaddexp(log(plain), tiny) if tiny.max(initial=-np.inf) > -np.inf else log(plain)
        )
        total -= np.log(np.maximum(used, 1))[:, None]
        if (alone := np.flatnonzero(used == 0)).size:
            total[alone] = self.fallback.total(rows[alone])
        return total

    def terms(self, rows: Rows) -> Iterator[Term]:
        """With r the members' shares, log Σ e^a = Σ r·a + H(r): each feature's mean, and a rest."""
        children = Children(rows, self.pairs)
        active = self._active(children)

        def members() -> Iterator[Array]:
            return (
                table[children.lines(i), children.columns[i]] for i, table in self.tables.items()
            )

        scores = np.where(active[..., None], [own.sum(axis=0) for own in members()], -np.inf)
        used = active.sum(axis=0)
        even = np.broadcast_to((active / np.maximum(used, 1))[..., None], scores.shape)
        shares = np.where(np.isneginf(scores).all(axis=0), even, softmax(scores, axis=0))
        logs = np.zeros((len(self.pairs.features), *scores.shape[1:]))
        for own, share in zip(members(), shares):
            logs += share * np.where(share > 0, own, 0.0)
        alone = np.flatnonzero(used == 0)
        for term in self.fallback.terms(rows[alone]):
            assert isinstance(term.source, int)
            logs[self.pairs.features.index(term.source), alone] = term.log
        yield from map(Term, self.pairs.features, logs)
        spread = -xlogy(shares, shares).sum(axis=0)
        yield Term("mixture", spread - np.log(np.maximum(used, 1))[:, None])
