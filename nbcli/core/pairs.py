"""Counts by class of every pair of discrete features."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nbcli.core.arrays import Array, ratio, slices, spans, starts_of, xlogy
from nbcli.core.packing import Pack, pack
from nbcli.core.recoding import Recoding, Renumbering
from nbcli.core.rows import Domain, Rows

# Costs, in units of counting one row in one pair of packs.
PACK_PAIR_COST = 8_000
PRODUCT_COST = 1 / 200
PRODUCT_WIDTH = 6_000  # values in all; the product takes the square of this in memory
INDICATOR_CELLS = 1 << 23


def pair_cells(sizes: Sequence[int], n_classes: int) -> int:
    """How many counts all pairs of features of these sizes take."""
    return (sum(sizes) ** 2 - sum(size * size for size in sizes)) // 2 * n_classes


@dataclass(frozen=True)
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
        """No rows yet."""
        return cls(tuple(features), tuple(sizes), n_classes, np.zeros(pair_cells(sizes, n_classes)))

    @classmethod
    def count(cls, rows: Rows, features: Sequence[int], domain: Domain) -> "Pairs":
        """By whichever of two ways is estimated to be faster. Both give the same counts."""
        k, n = domain.n_classes, len(rows)
        pairs = cls.empty(features, [domain.sizes[j] for j in features], k)
        columns = [rows.array(j) for j in features]
        # Unpacking costs by the cell and counting by the row, so the two are kept in balance.
        packs = pack(columns, pairs.sizes, min(max(math.isqrt(n // (2 * k)), 16), 128))
        width = int(pairs.starts[-1])
        by_packs = len(packs) ** 2 / 2 * (n + PACK_PAIR_COST)
        by_products = width * width * (n * PRODUCT_COST + k) + n * width
        if width <= PRODUCT_WIDTH and by_products < by_packs:
            pairs._count_by_products(rows, columns)
        else:
            pairs._count_by_packs(rows, columns, packs)
        return pairs

    def _count_by_products(self, rows: Rows, columns: list[Array]) -> None:
        """In each class, the matrix of indicators times itself. It suits many small columns."""
        width, owner = self.starts[-1], self._owners
        codes, lower = np.stack(columns, axis=1), owner[:, None] > owner
        for c in np.flatnonzero(np.bincount(rows.labels)):
            own = np.flatnonzero(rows.labels == c)
            for part in slices(len(own), INDICATOR_CELLS // width):
                index = own[part]
                # Single precision is exact for so few whole numbers.
                ones = np.zeros((len(index), width), np.float32 if rows.weights is None else float)
                row, position = np.nonzero(codes[index] >= 0)
                ones[row, self.starts[position] + codes[index[row], position]] = 1
                weighted = ones if rows.weights is None else ones * rows.weights[index, None]
                self.counts[c :: self.n_classes] += (weighted.T @ ones)[lower]

    def _count_by_packs(self, rows: Rows, columns: list[Array], packs: list[Pack]) -> None:
        """Count each pair of packs once, then unpack it into the pairs of their members."""
        k, members = self.n_classes, np.concatenate([own.members for own in packs])
        values = spans(self.starts[members], np.array(self.sizes)[members])
        ends = starts_of([sum(own.sizes) for own in packs])
        narrowest = np.min_scalar_type(k * math.prod(sorted(own.size for own in packs)[-2:]))
        labels, codes = (
            rows.labels.astype(narrowest),
            [own.code(columns).astype(narrowest) for own in packs],
        )
        for position, own in enumerate(packs):
            with_class, blocks = labels * own.size + codes[position], []
            for other, code in zip(packs[:position], codes):
                cells = with_class * other.size + code
                table = np.bincount(cells, rows.weights, k * own.size * other.size)
                blocks.append(other.unpack(table.reshape(k, own.size, other.size).astype(float)))
            if len(own.members) > 1:
                alone = np.bincount(with_class, rows.weights, k * own.size)
                blocks.append(alone.reshape(k, -1, 1) * own.indicator.T)
            if blocks:
                band = own.unpack(np.concatenate(blocks, axis=2).swapaxes(1, 2)).T
                first = values[ends[position] : ends[position + 1]]
                self._put(first, values[: band.shape[1]], band)

    def _put(self, first: Array, second: Array, counts: Array) -> None:
        """Store the counts of some values against others, but not of a feature against itself."""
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
        """The strip of the feature at this position, as a view of `counts`."""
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
        """Counts of two features, (child's values, parent's values, classes)."""
        i, j = self.features.index(child), self.features.index(parent)
        if i < j:
            return self.table(parent, child).swapaxes(0, 1)
        return self.strip(i)[:, self.starts[j] : self.starts[j + 1]]

    def children(self, position: int) -> Array:
        """Counts of all other features against one, (their values, its values, classes)."""
        low, high = self.starts[position : position + 2]
        places = self._lines[high:, None] + np.arange(low, high)
        below = self.counts.reshape(-1, self.n_classes).take(places, axis=0)
        return np.concatenate([self.strip(position).swapaxes(0, 1), below])

    @cached_property
    def dependence(self) -> Array:
        """I(X_i; X_j | C) in nats by position, unsmoothed, on the rows that have both values."""
        found = np.zeros((len(self.sizes), len(self.sizes)))
        for i in range(1, len(self.sizes)):
            strip, starts = self.strip(i), self.starts[:i]
            own, theirs = np.add.reduceat(strip, starts, axis=1), strip.sum(axis=0)
            classes = own.sum(axis=0)
            joint = xlogy(strip, strip).sum(axis=0) - xlogy(theirs, theirs)
            nats = np.add.reduceat(joint, starts) - xlogy(own, own).sum(axis=0)
            found[i, :i] = ratio((nats + xlogy(classes, classes)).sum(axis=1), classes.sum(axis=1))
        return np.maximum(found + found.T, 0.0)

    def recoded(self, recoding: Recoding) -> "Pairs":
        """The same counts under new codes."""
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
