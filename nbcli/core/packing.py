"""Several small columns packed into one code, so that one pass over the rows serves them all."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nbcli.core.arrays import CACHE_CELLS, Array, slices

MOST_MEMBERS = 8
SCORED_CODES = 400  # of a pack that is looked up in a table; larger ones fall out of the cache
SCORED_ROWS = 64  # for each such code; with fewer, the packed table costs more than it saves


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
        """Each row's packed code."""
        packed = np.zeros(len(columns[0]), np.int32)
        for member, radix, gap in zip(self.members, self.radices, self.gaps):
            packed *= radix
            packed += columns[member]
            if gap:
                packed += 1
        return packed

    @cached_property
    def values(self) -> Array:
        """Each member's value in each packed code, or -1 for a gap, (members, packed codes)."""
        digits = np.unravel_index(np.arange(self.size), self.radices)
        return np.array(digits) - np.array(self.gaps)[:, None]

    @cached_property
    def indicator(self) -> Array:
        """(values of all members, packed codes): 1 where the packed code has that value."""
        blocks = [np.arange(size)[:, None] == own for size, own in zip(self.sizes, self.values)]
        return np.concatenate(blocks).astype(float)

    def unpack(self, counts: Array) -> Array:
        """Turn a last axis of packed codes into one of all the members' values."""
        return counts[..., self.gaps[0] :] if len(self.members) == 1 else counts @ self.indicator.T


def pack(columns: Sequence[Array], sizes: Sequence[int], limit: int) -> list[Pack]:
    """Fill each pack with the largest columns that keep it within `limit` codes.

    >>> [own.members for own in pack([np.zeros(1)] * 4, [2, 3, 20, 6], 18)]
    [(2,), (3, 1), (0,)]
    """
    gaps = [bool(column.min(initial=0) < 0) for column in columns]
    left, packs = sorted((size + gap, j) for j, (size, gap) in enumerate(zip(sizes, gaps))), []
    while left:
        product, first = left.pop()
        members = [first]
        while len(members) < MOST_MEMBERS and (
            fitting := bisect_right(left, (limit // product, len(sizes)))
        ):
            radix, member = left.pop(fitting - 1)
            product *= radix
            members.append(member)
        packs.append(Pack(*zip(*((j, sizes[j], gaps[j]) for j in members))))
    return packs


def code_limit(n_rows: int) -> int:
    """The size of pack that scores so many rows fastest."""
    return min(n_rows // SCORED_ROWS, SCORED_CODES)


def join_lines(table: Array, lines: Array, join: np.ufunc = np.add) -> Array:
    """join.reduce(table[lines]), with no more gathered at once than the cache holds."""
    total = table.take(lines[0], axis=0, mode="clip")
    for part in slices(len(lines) - 1, CACHE_CELLS // max(total.size, 1)):
        found = table.take(lines[1:][part], axis=0, mode="clip")
        join(total, found[0] if len(found) == 1 else join.reduce(found), out=total)
    return total
