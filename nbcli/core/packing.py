"""Several small columns packed into one code, so that one pass over the rows serves them all."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nbcli.core.arrays import Array


@dataclass(frozen=True)
class Pack:
    """Neighbouring columns as the digits of one number. A column with gaps has a digit for them."""

    members: range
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
    def indicator(self) -> Array:
        """(values of all members, packed codes): 1 where the packed code has that value."""
        digits = np.unravel_index(np.arange(self.size), self.radices)
        blocks = [
            np.arange(size)[:, None] + gap == digit
            for size, gap, digit in zip(self.sizes, self.gaps, digits)
        ]
        return np.concatenate(blocks).astype(float)

    def unpack(self, counts: Array) -> Array:
        """Turn a first axis of packed codes into one of all the members' values."""
        if len(self.members) == 1:
            return counts[self.gaps[0] :]
        return (self.indicator @ counts.reshape(self.size, -1)).reshape(-1, *counts.shape[1:])


def pack(columns: Sequence[Array], sizes: Sequence[int], limit: int) -> list[Pack]:
    """Pack neighbouring columns for as long as a pack has at most `limit` codes."""
    gaps = [bool(column.min(initial=0) < 0) for column in columns]
    bounds, product = [0], 1
    for j, (size, gap) in enumerate(zip(sizes, gaps)):
        if j and (product * (size + gap) > limit or j - bounds[-1] == 16):
            bounds.append(j)
            product = 1
        product *= size + gap
    return [
        Pack(range(low, high), tuple(sizes[low:high]), tuple(gaps[low:high]))
        for low, high in zip(bounds, [*bounds[1:], len(sizes)])
        if high > low
    ]
