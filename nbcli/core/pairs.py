"""Counts by class of every pair of discrete features."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from nbcli.core.arrays import Array, ratio, slices, spans, starts_of, xlogx
from nbcli.core.packing import Pack, packed
from nbcli.core.recoding import Recoding, Renumbering
from nbcli.core.rows import Domain, Rows
from nbcli.support.frozen import frozen

# Costs, in units of counting one row in one pair of packs.
PACK_PAIR_COST = 8_000
PRODUCT_COST = 1 / 400
INDICATOR_CELLS = 1 << 23
PRODUCT_LINES = 256  # values whose indicators are multiplied by all earlier ones at once
DIGIT = 4096  # single precision holds two counts below this exactly, as the digits of one number


def pair_cells(sizes: Sequence[int], n_classes: int) -> int:
    """Work out how many counts all pairs of features of these sizes take."""
    return (sum(sizes) ** 2 - sum(size * size for size in sizes)) // 2 * n_classes


def _products(later: Array, earlier: Array, weights: Array | None) -> Array:
    """Count the rows that two sets of indicators, (values, rows), have in common."""
    if weights is not None:
        return (later * weights) @ earlier.T
    n_high = len(later) // 2
    both = later[n_high:].copy()
    both[:n_high] += DIGIT * later[:n_high]
    digits = (both @ earlier.T).astype(np.int32)
    return np.concatenate([digits[:n_high] // DIGIT, digits & (DIGIT - 1)])


@frozen
class Pairs:
    """The lower triangle of the matrix of values against values, by class.

    `counts` is flat. It holds one strip for each feature in turn: (its values, the values of
    all features before it, classes). A row that lacks either value of a pair is not counted in it.
    """

    features: tuple[int, ...]
    sizes: tuple[int, ...]
    n_classes: int
    counts: Array

    @classmethod
    def empty(cls, features: Sequence[int], sizes: Sequence[int], n_classes: int) -> "Pairs":
        """Make the counts of no rows."""
        return cls(tuple(features), tuple(sizes), n_classes, np.zeros(pair_cells(sizes, n_classes)))

    @classmethod
    def count(cls, rows: Rows, features: Sequence[int], domain: Domain) -> "Pairs":
        """Count by whichever of two ways is estimated to be faster. Both give the same counts."""
        k, n = domain.n_classes, len(rows)
        pairs = cls.empty(features, [domain.sizes[j] for j in features], k)
        columns = [rows.array(j) for j in features]
        # Unpacking costs by the cell and counting by the row, so the two are kept in balance.
        packs = packed(columns, pairs.sizes, min(max(math.isqrt(n // (4 * k)), 16), 128))
        width = int(pairs.starts[-1])
        by_packs = len(packs) ** 2 / 2 * (n + PACK_PAIR_COST)
        by_products = width * width * (n * PRODUCT_COST + k) + n * width
        if by_products < by_packs:
            pairs._count_by_products(rows, columns)
        else:
            pairs._count_by_packs(rows, columns, packs)
        return pairs

    def _count_by_products(self, rows: Rows, columns: list[Array]) -> None:
        """Multiply each class's matrix of indicators by itself, which suits many small columns."""
        starts, codes = self.starts, np.stack(columns)
        values = (np.arange(starts[-1]) - starts[self._owners]).astype(codes.dtype)
        bands = [*np.flatnonzero(np.diff(starts[:-1] // PRODUCT_LINES, prepend=-1)), len(columns)]
        for c in np.flatnonzero(np.bincount(rows.labels)):
            of_class = np.flatnonzero(rows.labels == c)
            for part in slices(len(of_class), min(INDICATOR_CELLS // starts[-1], DIGIT - 1)):
                index = of_class[part]
                weights = None if rows.weights is None else rows.weights[index]
                has_value = codes.take(index, axis=1)[self._owners] == values[:, None]
                ones = has_value.astype(np.float32 if weights is None else float)
                for first, last in pairwise(bands):
                    low = starts[first]
                    band = _products(ones[low : starts[last]], ones[: starts[last - 1]], weights)
                    for i in range(first, last):
                        lines = slice(starts[i] - low, starts[i + 1] - low)
                        self.strip(i)[..., c] += band[lines, : starts[i]]

    def _count_by_packs(self, rows: Rows, columns: list[Array], packs: list[Pack]) -> None:
        """Count each pair of packs once, then unpack it into the pairs of their members."""
        k, packs = self.n_classes, sorted(packs, key=lambda pack: max(pack.members))
        members = np.concatenate([pack.members for pack in packs])
        values = spans(self.starts[members], np.array(self.sizes)[members])
        ends = starts_of([sum(pack.sizes) for pack in packs])
        largest = sorted(pack.size for pack in packs)[-2:]
        narrowest = np.min_scalar_type(k * math.prod(largest))
        labels = rows.labels.astype(narrowest)
        codes = np.array([pack.code(columns) for pack in packs], narrowest)
        for position, pack in enumerate(packs):
            with_class, width, blocks = codes[position] * k + labels, pack.size * k, []
            for code, other in zip(codes[:position], packs):
                both = np.bincount(code * width + with_class, rows.weights, other.size * width)
                blocks.append(other.unpack(both.reshape(-1, width)))
            if len(pack.members) > 1:
                alone = np.bincount(with_class, rows.weights, width)
                blocks.append(pack.indicator.repeat(k, axis=1) * alone)
            if blocks:
                band = np.concatenate(blocks).reshape(-1, pack.size, k).swapaxes(0, 1)
                band = pack.unpack(band.reshape(pack.size, -1)).reshape(-1, band.shape[1], k)
                later = values[ends[position] : ends[position + 1]]
                self._put(later, values[: band.shape[1]], band)

    def _put(self, first: Array, second: Array, counts: Array) -> None:
        """Store the counts of some values against others, but not of a feature against itself."""
        position = self._owners[first[0]]
        if self._owners[first[-1]] == position and len(second) == self.starts[position]:
            # One feature against all before it is a whole strip, though maybe in another order.
            self.strip(position)[:] = counts.take(np.argsort(second), axis=1)
            return
        later, earlier = np.maximum.outer(first, second), np.minimum.outer(first, second)
        is_pair = self._owners[first, None] != self._owners[second]
        places = self._lines[later[is_pair]] + earlier[is_pair]
        self.counts.reshape(-1, self.n_classes)[places] = counts[is_pair]

    @cached_property
    def _owners(self) -> Array:
        """The position of each value's feature."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def _lines(self) -> Array:
        """Where each value's line of the triangle starts, in pairs of values."""
        return starts_of(self.starts[self._owners])[:-1]

    @cached_property
    def starts(self) -> Array:
        """Where each feature's values start among the values of all."""
        return starts_of(self.sizes)

    def strip(self, position: int) -> Array:
        """Return the strip of the feature at this position, as a view of `counts`."""
        shape = self.sizes[position], self.starts[position], self.n_classes
        return self.counts[self.offsets[position] : self.offsets[position + 1]].reshape(shape)

    @cached_property
    def offsets(self) -> Array:
        """Where each strip starts in `counts`."""
        return starts_of(self.starts[:-1] * self.sizes * self.n_classes)

    def __add__(self, other: "Pairs") -> "Pairs":
        return replace(self, counts=self.counts + other.counts)

    def __sub__(self, other: "Pairs") -> "Pairs":
        return replace(self, counts=self.counts - other.counts)

    def table(self, child: int, parent: int) -> Array:
        """Return the counts of two features, (child's values, parent's values, classes)."""
        i, j = self.features.index(child), self.features.index(parent)
        if i < j:
            return self.table(parent, child).swapaxes(0, 1)
        return self.strip(i)[:, self.starts[j] : self.starts[j + 1]]

    def against(self, position: int, values: Array) -> Array:
        """Count all other features against some `values` of the one at this position.

        The shape is (the others' values, those values, classes).
        """
        low, high = self.starts[position : position + 2]
        places = self._lines[high:, None] + (low + values)
        later = self.counts.reshape(-1, self.n_classes).take(places, axis=0)
        return np.concatenate([self.strip(position)[values].swapaxes(0, 1), later])

    @cached_property
    def dependence(self) -> Array:
        """I(X_i; X_j | C) in nats by position, unsmoothed, on the rows that have both values."""
        lower = np.zeros((len(self.sizes), len(self.sizes)))
        for i in range(1, len(self.sizes)):
            strip, starts = self.strip(i), self.starts[:i]
            later, earlier = np.add.reduceat(strip, starts, axis=1), strip.sum(axis=0)
            classes = later.sum(axis=0)
            joint = xlogx(strip).sum(axis=0) - xlogx(earlier)
            nats = np.add.reduceat(joint, starts) - xlogx(later).sum(axis=0)
            lower[i, :i] = ratio((nats + xlogx(classes)).sum(axis=1), classes.sum(axis=1))
        return np.maximum(lower + lower.T, 0.0)

    def recoded(self, recoding: Recoding) -> "Pairs":
        """Return the same counts under new codes."""
        changes = [
            recoding.features.get(j, Renumbering(np.arange(size), size))
            for j, size in zip(self.features, self.sizes)
        ]
        k = self.n_classes if recoding.classes is None else recoding.classes.size
        moved = Pairs.empty(self.features, [change.size for change in changes], k)
        places = [np.where(c.codes < 0, -1, c.codes + at) for c, at in zip(changes, moved.starts)]
        for i in range(1, len(changes)):
            before = Renumbering(np.concatenate(places[:i]), moved.starts[i])
            strip = recoding.of_table(self.features[i], self.strip(i))
            moved.strip(i)[:] = before.of_counts(strip, 1)
        return moved
