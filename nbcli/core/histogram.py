"""A numeric column's distinct values, with their counts by class: bounded, additive, exact if few.

Past `MAX_VALUES` distinct values the floats lose as few low bits as needed. How many depends only
on the set of values, so neither the order of the rows nor the size of the chunks matters.
"""

from dataclasses import replace

import numpy as np

from nbcli.core.arrays import Array, by_class, sum_by
from nbcli.core.recoding import Recoding
from nbcli.support.frozen import frozen

MAX_VALUES = 16_384
GRID_BITS = 18  # a grid of up to 2^18 cells stands in for a sort
MIN_GRID_VALUES = 4_096  # fewer values are sorted sooner than the grid is cleared
MANTISSA_BITS = 52


@frozen
class Histogram:
    """Sorted `keys` that have lost `shift` low bits, and any `counts` (keys, classes)."""

    keys: Array
    shift: int
    counts: Array | None

    @classmethod
    def distinct(cls, values: Array) -> "Histogram":
        """Find the distinct values alone, which is all that a Gaussian's floor needs."""
        rising = np.sort(values)
        keys = _keys(_distinct(rising[: rising.searchsorted(np.nan)]))
        return cls._without_counts(keys, 0)

    @classmethod
    def _without_counts(cls, keys: Array, shift: int) -> "Histogram":
        dropped = _bits_to_drop(keys)
        return cls(_distinct(keys >> dropped), shift + dropped, None)

    @classmethod
    def by_class(
        cls, values: Array, labels: Array, n_classes: int, weights: Array | None
    ) -> "Histogram":
        """Find the distinct values, and their weight in each class."""
        if (gaps := np.isnan(values)).any():
            values, labels = values[~gaps], labels[~gaps]
            weights = None if weights is None else weights[~gaps]
        keys = _keys(values)
        if (grid := _Grid.of(keys)) is None:
            histogram, places = cls._of_unsorted(keys, 0, np.argsort(keys))
        else:
            histogram, places = cls._capped(grid.keys, 0)
            places = grid.spread(places)
        counts = by_class(places, len(histogram.keys), labels, n_classes, weights)
        return replace(histogram, counts=counts)

    @classmethod
    def _capped(cls, keys: Array, shift: int) -> tuple["Histogram", Array]:
        """Make the histogram of sorted keys, with no counts. Also return each key's place in it."""
        dropped = _bits_to_drop(keys)
        keys, is_first = keys >> dropped, np.ones(len(keys), bool)
        is_first[1:] = keys[1:] != keys[:-1]
        return cls(keys.compress(is_first), shift + dropped, None), np.cumsum(is_first) - 1

    @classmethod
    def _of_unsorted(cls, keys: Array, shift: int, order: Array) -> tuple["Histogram", Array]:
        """Do what `_capped` does, for keys that `order` sorts."""
        histogram, sorted_places = cls._capped(keys.take(order), shift)
        places = np.empty_like(sorted_places)
        places[order] = sorted_places
        return histogram, places

    def __add__(self, other: "Histogram") -> "Histogram":
        shift = max(self.shift, other.shift)
        keys = np.concatenate([part.keys >> (shift - part.shift) for part in (self, other)])
        # The stable sort finds the two sorted runs, and only merges them.
        if self.counts is None or other.counts is None:
            return self._without_counts(np.sort(keys, kind="stable"), shift)
        histogram, places = self._of_unsorted(keys, shift, np.argsort(keys, kind="stable"))
        counts = np.concatenate([self.counts, other.counts])
        return replace(histogram, counts=sum_by(places, counts, len(histogram.keys)))

    def recoded(self, recoding: Recoding) -> "Histogram":
        """Return the same histogram under new class codes."""
        if self.counts is None:
            return self
        return replace(self, counts=recoding.of_classes(self.counts))

    @property
    def values(self) -> Array:
        """The distinct values, rising."""
        return _ordered(self.keys << self.shift).view(np.float64)

    @property
    def gap(self) -> float:
        """The median gap between neighbouring values; 0 for a constant column."""
        gaps = np.sort(np.diff(self.values))
        return float(gaps[(len(gaps) - 1) // 2] + gaps[len(gaps) // 2]) / 2 if len(gaps) else 0.0


@frozen
class _Grid:
    """Keys put into cells by their high bits, which orders them several times as fast as a sort.

    `cells` has each key's cell, `filled` the cells that have any key, and `keys` a key in each.
    """

    cells: Array
    filled: Array
    keys: Array

    @classmethod
    def of(cls, keys: Array) -> "_Grid | None":
        """Make the grid, unless a cell of it would join values that a histogram keeps apart."""
        if len(keys) < MIN_GRID_VALUES:
            return None
        # Few of the 4,096 signs and exponents occur, so the others get no cells.
        exponents = (keys >> MANTISSA_BITS) + 2048
        is_absent = np.ones(4096, bool)
        is_absent[exponents] = False
        skipped = np.cumsum(is_absent) << MANTISSA_BITS
        cells = keys - skipped.take(exponents)
        low, high = int(cells.min()), int(cells.max())
        shift = max((high - low).bit_length() - GRID_BITS, 0)
        cells >>= shift
        cells -= low >> shift
        size = (high >> shift) - (low >> shift) + 1
        is_filled = np.zeros(size, bool)
        is_filled[cells] = True
        filled = np.flatnonzero(is_filled)
        if len(filled) > MAX_VALUES:  # so the bits below `shift` are lost anyway
            firsts = (filled + (low >> shift)) << shift
            skipped = skipped[~is_absent].take((firsts >> MANTISSA_BITS) + 2048)
            return cls(cells, filled, firsts + skipped)
        key_in = np.empty(size, np.int64)
        key_in[cells] = keys
        is_exact = np.array_equal(key_in.take(cells), keys)
        return cls(cells, filled, key_in.take(filled)) if is_exact else None

    def spread(self, places: Array) -> Array:
        """Turn a place for each filled cell into a place for each key."""
        by_cell = np.empty(self.filled[-1] + 1, np.int32)
        by_cell[self.filled] = places
        return by_cell.take(self.cells)


def _distinct(rising: Array) -> Array:
    return rising.compress(np.append(rising[1:] != rising[:-1], len(rising) > 0))


def _keys(values: Array) -> Array:
    """Turn floats into integers that sort as they do."""
    return _ordered((values + 0.0).view(np.int64))  # adding zero turns -0.0 into 0.0


def _ordered(bits: Array) -> Array:
    """Make a float's bits sort as the float does. The function is its own inverse."""
    return bits ^ ((bits >> 63) & np.int64(2**63 - 1))


def _bits_to_drop(keys: Array) -> int:
    """Find the fewest low bits to drop from sorted keys so that at most MAX_VALUES are distinct."""
    if len(keys) <= MAX_VALUES:
        return 0
    differences = (keys[1:] ^ keys[:-1]).view(np.uint64)
    # Two neighbours become one key once the highest bit in which they differ is dropped.
    return int(np.partition(differences, -MAX_VALUES)[-MAX_VALUES]).bit_length()
