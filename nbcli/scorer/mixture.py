"""The log-sum-exp: the mean of networks in each of which one feature is the parent of the rest."""

import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from nbcli.core.arrays import CACHE_CELLS, Array, log, logsumexp, slices, softmax, starts_of, xlogx
from nbcli.core.compiled import expect
from nbcli.core.packing import Pack, packed
from nbcli.core.rows import MISSING, Rows
from nbcli.scorer.joining import join
from nbcli.scorer.network import Factor, Term

MAX_MULTIPLIED_FEATURES = 200  # with more, most rows' probabilities would underflow
SMALLEST_PRODUCT = 1e-280  # a larger one has kept its full precision
MAX_PACKED_CODES = 192  # the tables of larger packs fall out of the processor's cache
# For each value of the parent. With fewer rows, a packed table costs more than it saves.
MIN_ROWS_PER_CODE = 16
KEPT_CELLS = 1 << 22  # of the packed tables, if they are to serve the next rows too
GATHERED_CELLS = 4 * CACHE_CELLS
SECONDS_SAVED = 1.5e-9  # by the compiled loop, for each cell that it looks up


class Layout(NamedTuple):
    """The lines of the members' tables, which are (parent's values, lines, classes).

    The values of all `features` are numbered from 1, after each feature's place in `starts`, and a
    gap is 0. A table has a line for each number, except that the parent's own values share one.
    """

    features: tuple[int, ...]
    starts: Array

    def numbered(self, codes: Array, positions: Array | slice = slice(-1)) -> Array:
        """Number the codes, (features, rows), of all features or of those at some positions."""
        return (codes + (self.starts[positions, None] + 1)) * (codes >= 0)

    def lines(self, numbers: Array, parents: Array | int) -> Array:
        """Find the line of each number in the tables of the parents at these positions."""
        low, high = self.starts[parents] + 1, self.starts[parents + 1]
        return numbers - np.minimum(np.maximum(numbers, low), high) + low


class _Packing:
    """Packs of features. Each packed code, after its pack's place in `starts`, stands for the
    `numbers` of its members' values. `kept` are some members' probabilities by packed code."""

    def __init__(self, layout: Layout, packs: list[Pack]) -> None:
        self.packs, self.starts = packs, starts_of([pack.size for pack in packs])
        self.numbers = np.zeros((max(len(p.members) for p in packs), self.starts[-1]), np.intp)
        for pack, start in zip(packs, self.starts):
            of_members = layout.numbered(pack.values, np.array(pack.members))
            self.numbers[: len(of_members), start : start + pack.size] = of_members
        self.kept: dict[int, Array] = {}

    def codes(self, columns: list[Array]) -> Array:
        """Give each row's packed codes, (rows, packs)."""
        codes = np.array([pack.code(columns) for pack in self.packs]).T.astype(np.int32, "C")
        codes += self.starts[:-1].astype(np.int32)
        return codes


class Mixture(Factor):
    """The mean of the members whose parent's value is `usable`, by number, in a row.

    `estimate` gives the table of the member at a position for some of its parent's values. Wide
    tables take seconds, so each value's part is filled in when a row first has it. `fallback`
    scores the rows that have no usable parent.
    """

    def __init__(
        self, layout: Layout, n_classes: int, usable: Array,
        estimate: Callable[[int, Array], Array], fallback: Factor,
    ) -> None:  # fmt: skip
        self.layout, self.usable, self.estimate, self.fallback = layout, usable, estimate, fallback
        sizes = np.diff(layout.starts)
        self._lines = layout.lines(np.arange(len(usable)), np.arange(len(sizes))[:, None])
        self._offsets = np.append(0, starts_of((2 + sizes.sum() - sizes).repeat(sizes)))
        self._logs, self._pending = np.zeros((self._offsets[-1], n_classes)), usable.copy()
        self._packing: _Packing | None = None

    def table(self, position: int, codes: Array) -> Array:
        """Give a member's table, filled in for these codes of its parent at least."""
        low, high = self.layout.starts[position : position + 2] + 1
        logs = self._logs[self._offsets[low] : self._offsets[high]]
        table, pending = logs.reshape(high - low, -1, logs.shape[1]), self._pending[low:high]
        if pending.any():
            occurs = np.bincount(codes[codes >= 0], minlength=high - low) > 0
            if (values := np.flatnonzero(pending & occurs)).size:
                table[values] = self.estimate(position, values)
                pending[values] = False  # last, so that other threads never read an empty part
        return table

    def _gathered(self, rows: Rows) -> Iterator[tuple[slice, Array, Array]]:
        """Yield a few rows at a time, whether each member is used in them, (members, rows), and
        all terms, (members, features, rows, classes)."""
        codes = rows.matrix(self.layout.features).T
        numbers = self.layout.numbered(codes)
        for position in np.flatnonzero(self._pending.take(numbers).any(axis=1)).tolist():
            self.table(position, codes[position])
        for part in slices(len(rows), GATHERED_CELLS // (len(codes) ** 2 * self._logs.shape[1])):
            some = numbers[:, part]
            lines = self._lines.take(some, axis=1)
            lines += self._offsets.take(some)[:, None]
            yield part, self.usable.take(some), self._logs.take(lines, axis=0)

    def prepare(self, n_rows: int) -> None:
        k, lines = self._logs.shape[1], np.zeros((0, 1), np.int32)
        if expect(n_rows * len(self.layout.features) ** 2 * k * SECONDS_SAVED / 2):
            nothing = np.zeros((1, 1, k)), lines, lines.ravel(), True, np.zeros((0, k))
            threading.Thread(target=join, args=nothing).start()  # which loads Numba

    def total(self, rows: Rows) -> Array:
        n_features, k = len(self.layout.features), self._logs.shape[1]
        if len(rows) * n_features * k <= CACHE_CELLS:
            total, n_used = np.empty((len(rows), k)), np.empty(len(rows))
            for part, is_used, logs in self._gathered(rows):
                scores = np.where(is_used[..., None], np.einsum("mfrc->mrc", logs), -np.inf)
                total[part], n_used[part] = logsumexp(scores, axis=0), is_used.sum(axis=0)
        else:
            total, n_used = self._packed_total(rows, n_features <= MAX_MULTIPLIED_FEATURES)
        total -= np.log(np.maximum(n_used, 1))[:, None]
        if (alone := (n_used == 0).nonzero()[0]).size:
            total[alone] = self.fallback.total(rows[alone])
        return total

    def _packed_total(self, rows: Rows, multiplies: bool) -> tuple[Array, Array]:
        """Give the log of the members' sum, and their number, looking several features up at once.

        Multiplying probabilities spares an exp for each member. Rows that underflow are redone.
        """
        columns, layout = [rows.array(j) for j in self.layout.features], self.layout
        sizes, k = np.diff(layout.starts), self._logs.shape[1]
        limit = min(len(rows) // (MIN_ROWS_PER_CODE * int(np.median(sizes))), MAX_PACKED_CODES)
        packs, packing = packed(columns, sizes.tolist(), limit), self._packing
        if packing is None or packing.packs != packs:
            packing = self._packing = _Packing(layout, packs)
        codes, keeps = packing.codes(columns), packing.starts[-1] * sizes.sum() * k <= KEPT_CELLS
        expect(codes.size * len(columns) * k * SECONDS_SAVED)
        total = np.full((len(rows), k), 0.0 if multiplies else -np.inf)
        n_used = np.full(len(rows), len(columns))
        for position, (column, line_of) in enumerate(zip(columns, self._lines)):
            values = slice(*layout.starts[position : position + 2] + 1)
            parents = column.astype(np.int32)
            if not self.usable[values].all() or parents.min() < 0:
                is_unused = np.append(~self.usable[values], True).take(parents)
                parents[is_unused] = MISSING
                n_used -= is_unused
            table, lines = self.table(position, parents), codes
            if sizes[position] > limit:  # packing the lines of so many values would not pay
                lines = line_of.take(layout.numbered(np.array(columns)).T).astype(np.int32, "C")
            elif not multiplies:
                table = table.take(line_of[packing.numbers], axis=1).sum(axis=1)
            else:
                if (products := packing.kept.get(position)) is None:
                    is_whole = not self._pending[values].any()
                    products = np.exp(table).take(line_of[packing.numbers], axis=1).prod(axis=1)
                    packing.kept |= {position: products} if keeps and is_whole else {}
                join(products, codes, parents, True, total)
                continue
            logs = np.where(parents[:, None] >= 0, np.zeros(k), -np.inf)
            join(np.ascontiguousarray(table), lines, parents, False, logs)
            total = total + np.exp(logs) if multiplies else np.logaddexp(total, logs)
        if multiplies:
            is_small, total = total < SMALLEST_PRODUCT, log(total)
            if is_small.any():
                again = np.flatnonzero(is_small.any(axis=1))
                total[again] = self._packed_total(rows[again], False)[0]
        return total, n_used

    def member_terms(self, rows: Rows) -> Iterator[tuple[int, Array, list[Term]]]:
        """Yield each member's parent, whether the member is used in each row, and its terms."""
        features, (_, used, parts) = self.layout.features, zip(*self._gathered(rows))
        logs = np.concatenate(parts, axis=2)
        for parent, is_used, terms in zip(features, np.hstack(used), logs):
            given = [() if j == parent else (parent,) for j in features]
            yield parent, is_used, list(map(Term, features, terms, given))

    def terms(self, rows: Rows) -> Iterator[Term]:
        """Yield each feature's mean over the members, and a rest, which add up exactly.

        With r the members' shares of a class's score, log Σ e^a = Σ r·a + H(r).
        """
        features, n_used = self.layout.features, np.zeros(len(rows))
        means = np.zeros((len(features) + 1, len(rows), self._logs.shape[1]))
        for part, is_used, logs in self._gathered(rows):
            scores, n_used[part] = np.einsum("mfrc->mrc", logs), is_used.sum(axis=0)
            has_zeros, divisors = np.isinf(scores).any(), np.maximum(n_used[part], 1)[:, None]
            shares = softmax(np.where(is_used[..., None], scores, -np.inf), axis=0)
            if has_zeros:  # the members have equal shares in a class that all of them rule out
                shares = np.where(shares.any(axis=0), shares, is_used[..., None] / divisors)
                logs.swapaxes(0, 1)[:, shares == 0] = 0.0
            means[:-1, part] = np.einsum("mfrc,mrc->frc", logs, shares)
            means[-1, part] = -xlogx(shares).sum(axis=0) - np.log(divisors)
        if (alone := np.flatnonzero(n_used == 0)).size:
            means[:-1, alone] = [term.log for term in self.fallback.terms(rows[alone])]
        return iter([*map(Term, features, means), Term("mixture", means[-1])])
