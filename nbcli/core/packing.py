"""Several small columns packed into one code, so that one pass over the rows serves them all."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nbcli.core.arrays import CACHE_CELLS, Array, slices
from nbcli.core.compiled import Kernel

MAX_MEMBERS = 8
MAX_SCORED_CODES = 400  # of a pack that is looked up in a table; larger ones fall out of the cache
MIN_ROWS_PER_CODE = 64  # with fewer, the packed table costs more than it saves


@dataclass(frozen=True)
class Pack:
    """Some columns as the digits of one number. A column with gaps has a digit for them."""

    members: tuple[int, ...]
    sizes: tuple[int, ...]
    gaps: tuple[bool, ...]

    @cached_property
    def radices(self) -> tuple[int, ...]:
        """How many digits each column has."""
        return tuple(size + gap for size, gap in zip(self.sizes, self.gaps))

    @cached_property
    def size(self) -> int:
        """How many packed codes there are."""
        return math.prod(self.radices)

    def code(self, columns: Sequence[Array]) -> Array:
        """Work out each row's packed code."""
        codes: Array = np.zeros(len(columns[0]), np.int16 if self.size < 2**15 else np.int32)
        for member, radix, gap in zip(self.members, self.radices, self.gaps):
            codes *= radix
            codes += columns[member]
            if gap:
                codes += 1
        return codes

    @cached_property
    def values(self) -> Array:
        """Each member's value in each packed code, or -1 for a gap, (members, packed codes)."""
        digits = np.unravel_index(np.arange(self.size), self.radices)
        return np.array(digits) - np.array(self.gaps)[:, None]

    @cached_property
    def indicator(self) -> Array:
        """A matrix, (values of all members, packed codes), of 1 where a code has a value."""
        blocks = [np.arange(size)[:, None] == held for size, held in zip(self.sizes, self.values)]
        return np.concatenate(blocks).astype(float)

    def unpack(self, counts: Array) -> Array:
        """Turn a matrix's first axis of packed codes into one of all the members' values."""
        return counts[self.gaps[0] :] if len(self.members) == 1 else self.indicator @ counts


def packed(columns: Sequence[Array], sizes: Sequence[int], limit: int) -> list[Pack]:
    """Fill each pack with the largest columns that keep it within `limit` codes.

    >>> [pack.members for pack in packed([np.zeros(1)] * 4, [2, 3, 20, 6], 18)]
    [(2,), (3, 1), (0,)]
    """
    gaps = [bool(column.min(initial=0) < 0) for column in columns]
    left, packs = sorted((size + gap, j) for j, (size, gap) in enumerate(zip(sizes, gaps))), []
    while left:
        product, first = left.pop()
        members = [first]
        while len(members) < MAX_MEMBERS and (
            fitting := bisect_right(left, (limit // product, len(sizes)))
        ):
            radix, member = left.pop(fitting - 1)
            product *= radix
            members.append(member)
        packs.append(Pack(*zip(*((j, sizes[j], gaps[j]) for j in members))))
    return packs


def code_limit(n_rows: int) -> int:
    """Choose the size of pack that scores so many rows fastest."""
    return min(n_rows // MIN_ROWS_PER_CODE, MAX_SCORED_CODES)


def join_lines(
    table: Array, lines: Array, join: np.ufunc = np.add, offsets: Array | None = None
) -> Array:
    """Work out join.reduce(table[lines + offsets]). The `join` is np.add or np.multiply."""
    offsets = np.zeros(lines.shape[1], np.intp) if offsets is None else offsets
    flat = np.ascontiguousarray(table.reshape(len(table), -1), float)
    lines, offsets = np.ascontiguousarray(lines, np.intp), np.ascontiguousarray(offsets, np.intp)
    return _join(flat, lines, offsets, join is np.multiply).reshape(len(offsets), *table.shape[1:])


def _join_loop(table: Array, lines: Array, offsets: Array, multiplies: bool) -> Array:
    # Four cells at a time stay in registers. Unsigned indices spare a test for negative ones.
    width, flat, start = np.uint64(table.shape[1]), table.reshape(-1), 1.0 if multiplies else 0.0
    found = np.empty((len(offsets), table.shape[1]))
    one, two, three, n_fours = np.uint64(1), np.uint64(2), np.uint64(3), table.shape[1] // 4 * 4
    for row in range(len(offsets)):
        for first in range(0, n_fours, 4):
            a = b = c = d = start
            base = np.uint64(offsets[row]) * width + np.uint64(first)
            for i in range(len(lines)):
                at = np.uint64(lines[i, row]) * width + base
                w, x, y, z = flat[at], flat[at + one], flat[at + two], flat[at + three]
                if multiplies:
                    a, b, c, d = a * w, b * x, c * y, d * z
                else:
                    a, b, c, d = a + w, b + x, c + y, d + z
            found[row, first], found[row, first + 1] = a, b
            found[row, first + 2], found[row, first + 3] = c, d
        for cell in range(n_fours, table.shape[1]):
            a, base = start, np.uint64(offsets[row]) * width + np.uint64(cell)
            for i in range(len(lines)):
                w = flat[np.uint64(lines[i, row]) * width + base]
                a = a * w if multiplies else a + w
            found[row, cell] = a
    return found


def _join_plain(table: Array, lines: Array, offsets: Array, multiplies: bool) -> Array:
    """Join each row's lines of the table, gathering no more at once than the cache holds."""
    join = np.multiply if multiplies else np.add
    total = np.full((len(offsets), table.shape[1]), float(multiplies))
    for part in slices(len(lines), CACHE_CELLS // max(total.size, 1)):
        found = table.take(lines[part] + offsets, axis=0, mode="clip")
        join(total, found[0] if len(found) == 1 else join.reduce(found), out=total)
    return total


_join = Kernel(_join_loop, _join_plain, lambda table, lines, *_: lines.size * table.shape[1] * 1e-9)
