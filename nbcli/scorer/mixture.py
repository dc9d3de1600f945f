"""The log-sum-exp: the mean of networks in each of which one feature is the parent of the rest."""

import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from nbcli.core.arrays import CACHE_CELLS, Array, log, logsumexp, slices, softmax, starts_of, xlogx
from nbcli.core.compiled import Kernel, expect
from nbcli.core.packing import packed
from nbcli.core.rows import Rows
from nbcli.scorer.network import Factor, Term

MAX_MULTIPLIED_FEATURES = 200  # with more, most rows' probabilities would underflow
SMALLEST_PRODUCT = 1e-280  # a larger one has kept its full precision
MAX_PACKED_CODES = 128  # the tables of larger packs fall out of the processor's cache
MIN_ROWS_PER_CODE = (
    16  # and per value of the parent; with fewer, a packed table costs more than it saves
)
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
            threading.Thread(target=_join, args=nothing).start()  # which loads Numba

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
        packs = packed(columns, sizes.tolist(), limit)
        starts = starts_of([pack.size for pack in packs])
        codes = np.array([pack.code(columns) for pack in packs]).T.astype(np.int32, order="C")
        codes += starts[:-1].astype(np.int32)
        numbers = np.zeros((max(len(pack.members) for pack in packs), starts[-1]), np.intp)
        for pack, start in zip(packs, starts):
            of_members = layout.numbered(pack.values, np.array(pack.members))
            numbers[: len(of_members), start : start + pack.size] = of_members
        expect(codes.size * len(columns) * k * SECONDS_SAVED)
        total = np.full((len(rows), k), 0.0 if multiplies else -np.inf)
        n_used = np.zeros(len(rows), np.int32)
        for position, (column, start, line_of) in enumerate(
            zip(columns, layout.starts, self._lines)
        ):
            usable = np.append(self.usable[start + 1 :][: sizes[position]], False)
            is_used = column >= 0 if usable[:-1].all() else usable.take(column)
            table, parents = self.table(position, column), np.where(is_used, column, np.int32(-1))
            if sizes[position] <= limit:
                table, lines = table.take(line_of[numbers], axis=1).sum(axis=1), codes
            else:  # packing the lines for each of so many values would cost more than it saves
                lines = line_of.take(layout.numbered(np.array(columns)).T)
            table, lines = np.ascontiguousarray(table), np.ascontiguousarray(lines, np.int32)
            n_used += is_used
            if multiplies and table.size < lines.size * k:
                _join(np.exp(table), lines, parents, True, total)
                continue
            logs = np.where(is_used[:, None], np.zeros(k), -np.inf)
            _join(table, lines, parents, False, logs)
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


def _join_loop(table: Array, lines: Array, parents: Array, multiplies: bool, total: Array) -> None:
    # Four classes at a time stay in registers. Unsigned indices spare a test for negative ones.
    flat, k, start = table.reshape(-1), np.uint64(table.shape[2]), 1.0 if multiplies else 0.0
    one, two, three, n_fours = np.uint64(1), np.uint64(2), np.uint64(3), table.shape[2] // 4 * 4
    for row in range(len(parents)):
        if parents[row] < 0:
            continue
        base = np.uint64(parents[row] * table.shape[1]) * k
        for first in range(0, n_fours, 4):
            a = b = c = d = start
            for i in range(lines.shape[1]):
                at = base + np.uint64(lines[row, i]) * k + np.uint64(first)
                w, x, y, z = flat[at], flat[at + one], flat[at + two], flat[at + three]
                if multiplies:
                    a, b, c, d = a * w, b * x, c * y, d * z
                else:
                    a, b, c, d = a + w, b + x, c + y, d + z
            for i, joined in enumerate((a, b, c, d)):
                total[row, np.uint64(first + i)] += joined
        for last in range(n_fours, table.shape[2]):
            a = start
            for i in range(lines.shape[1]):
                w = flat[base + np.uint64(lines[row, i]) * k + np.uint64(last)]
                a = a * w if multiplies else a + w
            total[row, np.uint64(last)] += a


def _join_plain(table: Array, lines: Array, parents: Array, multiplies: bool, total: Array) -> None:
    """Add to each row's `total` the product or sum of table[parent, lines], if it has a parent."""
    flat, join = table.reshape(-1, table.shape[2]), np.multiply if multiplies else np.add
    for part in slices(len(parents), GATHERED_CELLS // (lines.shape[1] * table.shape[2])):
        found = flat.take(lines[part].T + parents[part] * np.intp(table.shape[1]), axis=0)
        total[part] += np.where(parents[part, None] >= 0, join.reduce(found), 0.0)


_join = Kernel(_join_loop, _join_plain, lambda *_: 0.0)  # all members' work is declared at once
