"""Every feature in turn as the parent of all others: AODE's mixture, and SPODE's choice."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from nbcli.core.arrays import LOWEST, Array, log, softmax, starts_of, xlogy
from nbcli.core.network import Factor, Term
from nbcli.core.packing import pack
from nbcli.core.pairs import Pairs
from nbcli.core.rows import Rows
from nbcli.core.smoothing import Smoothing
from nbcli.core.statistics import Statistics

SPARSE_FROM = 4_000_000  # rows · features²: below this, importing SciPy costs more than it saves


def child_table(
    stats: Statistics, position: int, smoothing: Smoothing, left_out: float = 0.0
) -> Array:
    """log P(x | c, parent) for all children of the feature at this position among the pairs.

    The shape is (1 + their values, its values, classes); the first row is zeros, for gaps.
    """
    assert stats.pairs is not None
    counts = stats.pairs.children(position)
    table = np.zeros((1 + len(counts), *counts.shape[1:]))
    if len(counts):
        children = [j for i, j in enumerate(stats.pairs.features) if i != position]
        singles = np.concatenate([stats.singles[j] for j in children])
        table[1:] = log(smoothing.tables(children, singles, counts, left_out))
    return table


class Children:
    """Looks the cells of some rows up in any parent's `child_table`."""

    def __init__(self, rows: Rows, pairs: Pairs) -> None:
        self.columns = [rows.array(j) for j in pairs.features]
        self.sizes, self.starts = pairs.sizes, pairs.starts
        self.sparse = len(rows) * len(self.columns) ** 2 >= SPARSE_FROM
        self._places: Array | None = None
        self._packed: tuple[Array, Any] | None = None
        self._matrix: Any = None

    def cells(self, position: int) -> Array:
        """Each other feature's row in the flattened table, (rows, features - 1)."""
        if self._places is None:
            codes = np.stack(self.columns, axis=1)
            self._places = np.where(codes < 0, 0, codes + self.starts[:-1] + 1).astype(np.int32)
        places, size = np.delete(self._places, position, axis=1), self.sizes[position]
        places[:, position:] = np.maximum(places[:, position:] - size, 0)
        return places * size + np.maximum(self.columns[position], 0)[:, None]

    def total(self, position: int, table: Array) -> Array:
        """Σ log P(x | c, parent) over the children. Meaningless in rows that lack the parent."""
        size, k = table.shape[1:]
        if not self.sparse:
            return table.reshape(-1, k).take(self.cells(position).T, axis=0).sum(axis=0)
        codes, indicator = self._pack()
        if indicator.shape[0] * size > codes.size:  # the packed table would cost more than it saves
            return self._sum_rows(table.reshape(-1, k), self.cells(position))
        # The parent's own values get rows of zeros, so that it adds nothing to its pack.
        own = np.full(size, self.starts[position])
        packed = indicator @ np.insert(table[1:].reshape(len(table) - 1, -1), own, 0.0, axis=0)
        cells = codes * np.int32(size)
        cells += np.maximum(self.columns[position], 0)[:, None]
        return self._sum_rows(packed.reshape(-1, k), cells)

    def _pack(self) -> tuple[Array, Any]:
        from scipy import sparse

        if self._packed is None:
            packs = pack(self.columns, self.sizes, min(len(self.columns[0]) // 64, 512))
            firsts = starts_of([own.size for own in packs]).astype(np.int32)
            codes = np.stack([own.code(self.columns) + at for own, at in zip(packs, firsts)], 1)
            blocks = [
                sparse.coo_array(own.indicator.T)
                if len(own.members) > 1
                else sparse.eye_array(own.size, own.sizes[0], k=-own.gaps[0])
                for own in packs
            ]
            self._packed = codes, sparse.block_diag(blocks, format="csr")
        return self._packed

    def _sum_rows(self, table: Array, cells: Array) -> Array:
        """table[cells].sum(axis=1), as a sparse product, which gathers and adds in one loop."""
        from scipy import sparse

        n, width = cells.shape
        if self._matrix is None or len(self._matrix[0]) != cells.size:
            self._matrix = np.ones(cells.size), np.arange(n + 1, dtype=np.int32) * np.int32(width)
        ones, starts = self._matrix
        return sparse.csr_array((ones, cells.ravel(), starts), (n, len(table))) @ table


@dataclass(frozen=True)
class Mixture(Factor):
    """The mean of one-parent networks, over those whose parent's value is usable in a row.

    By position among the pairs, `roots` hold log P(c, x) - log P(c), (values + 1, classes), and
    `usable` whether each value may act as a parent; their last rows are for a missing value.
    """

    pairs: Pairs
    roots: dict[int, Array]
    usable: dict[int, Array]
    tables: dict[int, Array]
    fallback: Factor  # for rows with no usable parent

    def _members(self, children: Children) -> Iterator[tuple[Array, Array]]:
        """Each member's log score, which is -inf in the rows where it is not used."""
        for position, table in self.tables.items():
            x, usable = children.columns[position], self.usable[position]
            score = children.total(position, table)
            score += np.where(usable[:, None], self.roots[position], -np.inf).take(x, axis=0)
            yield score, usable.take(x)

    def total(self, rows: Rows) -> Array:
        total, used = _log_sum(self._members(Children(rows, self.pairs)), len(rows), self.pairs)
        total -= np.log(np.maximum(used, 1))[:, None]
        if (alone := np.flatnonzero(used == 0)).size:
            total[alone] = self.fallback.total(rows[alone])
        return total

    def terms(self, rows: Rows) -> Iterator[Term]:
        """With r the members' shares, log Σ e^a = Σ r·a + H(r): each feature's mean, and a rest."""
        children, k = Children(rows, self.pairs), self.pairs.n_classes
        scores, active = map(np.array, zip(*self._members(children)))
        used = active.sum(axis=0)
        even = np.broadcast_to((active / np.maximum(used, 1))[..., None], scores.shape)
        shares = np.where(np.isneginf(scores).all(axis=0), even, softmax(scores, axis=0))
        logs = np.zeros((len(self.pairs.features), len(rows), k))
        for (position, table), share in zip(self.tables.items(), shares):
            own = table.reshape(-1, k)[children.cells(position).T]
            own = np.insert(own, position, self.roots[position][children.columns[position]], axis=0)
            logs += share * np.where(share > 0, own, 0.0)
        alone = np.flatnonzero(used == 0)
        for term in self.fallback.terms(rows[alone]):
            assert isinstance(term.source, int)
            logs[self.pairs.features.index(term.source), alone] = term.log
        yield from map(Term, self.pairs.features, logs)
        spread = -xlogy(shares, shares).sum(axis=0)
        yield Term("mixture", spread - np.log(np.maximum(used, 1))[:, None])


def _log_sum(members: Iterable[tuple[Array, Array]], n: int, pairs: Pairs) -> tuple[Array, Array]:
    """log Σ exp of the members' scores, one member at a time, and how many each row used."""
    top, total = np.full((n, pairs.n_classes), LOWEST), np.zeros((n, pairs.n_classes))
    used = np.zeros(n, np.int32)
    for score, usable in members:
        higher = np.maximum(top, score)
        top -= higher
        total *= np.exp(top, out=top)
        score -= higher
        total += np.exp(score, out=score)
        top = higher
        used += usable
    return top + log(total), used
