"""A numeric column's distinct values, with their counts by class: bounded, additive, exact if few.

Past `CAP` distinct values the floats lose as few low bits as needed. How many depends only on
the set of values, so neither the order of the rows nor the size of the chunks matters.
"""

from dataclasses import dataclass, replace

import numpy as np

from nbcli.core.arrays import Array, by_class, sum_by
from nbcli.core.recoding import Recoding

CAP = 16_384


def _ordered(bits: Array) -> Array:
    """Make a float's bits sort as the float does. The function is its own inverse."""
    return bits ^ ((bits >> 63) & np.int64(2**63 - 1))


def _firsts(keys: Array) -> Array:
    """Whether each of the sorted keys differs from the one before."""
    return np.concatenate([np.ones(min(len(keys), 1), bool), keys[1:] != keys[:-1]])


def _bits_to_drop(keys: Array) -> int:
    """The fewest low bits to drop from sorted keys so that at most CAP remain distinct."""
    if len(keys) <= CAP:
        return 0
    differences = (keys[1:] ^ keys[:-1]).view(np.uint64)
    return int(np.partition(differences, -CAP)[-CAP]).bit_length()


@dataclass(frozen=True)
class Histogram:
    """Sorted `keys` that have lost `shift` low bits, and any `counts` (keys, classes)."""

    keys: Array
    shift: int
    counts: Array | None

    @classmethod
    def distinct(cls, values: Array) -> "Histogram":
        """The distinct values alone, which is all that a Gaussian's floor needs."""
        return cls._of_sorted(np.sort(_keys(values[~np.isnan(values)])), 0)

    @classmethod
    def by_class(
        cls, values: Array, labels: Array, n_classes: int, weights: Array | None
    ) -> "Histogram":
        """The distinct values with their weight in each class."""
        order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
        keys = _keys(values[order])
        found = cls._of_sorted(keys, 0)
        place = np.cumsum(_firsts(keys >> found.shift)) - 1
        weights = None if weights is None else weights[order]
        counts = by_class(place, len(found.keys), labels[order], n_classes, weights)
        return replace(found, counts=counts)

    @classmethod
    def _of_sorted(cls, keys: Array, shift: int) -> "Histogram":
        more = _bits_to_drop(keys)
        keys = keys >> more
        return cls(keys[_firsts(keys)], shift + more, None)

    def __add__(self, other: "Histogram") -> "Histogram":
        shift = max(self.shift, other.shift)
        keys = np.concatenate([part.keys >> (shift - part.shift) for part in (self, other)])
        if self.counts is None or other.counts is None:
            return self._of_sorted(np.sort(keys), shift)
        order = np.argsort(keys, kind="stable")
        found = self._of_sorted(keys[order], shift)
        place = np.empty(len(keys), np.intp)
        place[order] = np.cumsum(_firsts(keys[order] >> (found.shift - shift))) - 1
        counts = sum_by(place, np.concatenate([self.counts, other.counts]), len(found.keys))
        return replace(found, counts=counts)

    def recoded(self, recoding: Recoding) -> "Histogram":
        """The same under new class codes."""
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


def _keys(values: Array) -> Array:
    return _ordered((values + 0.0).view(np.int64))  # adding zero turns -0.0 into 0.0
