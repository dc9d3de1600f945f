"""Several small columns packed into one code, so that one pass over the rows serves them all."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from nbcli.core.arrays import Array
from nbcli.support.frozen import frozen

MAX_MEMBERS = 8


@frozen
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
