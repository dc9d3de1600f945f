"""What a model file keeps of a scorecard, and the whole points that two classes turn it into."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nbcli.core.arrays import Array, by_class, ratio
from nbcli.core.recoding import Recoding
from nbcli.core.rows import Domain, Rows
from nbcli.models.scorecard.binning import Bins
from nbcli.support.errors import require
from nbcli.support.frozen import frozen


@frozen
class PointScale:
    """`base` points are odds of `odds` to 1 against the class `focus`, and `double` more points
    double those odds."""

    focus: int
    base: float = 600
    odds: float = 50
    double: float = 20

    def points(self, logs: Array) -> Array:
        """Turn two classes' log terms, on the last axis, into the points that they add."""
        return (logs[..., 1 - self.focus] - logs[..., self.focus]) * (self.double / math.log(2))

    def logs(self, points: Array) -> Array:
        """Turn points into log terms, of which the other class's is 0."""
        return np.multiply.outer(points * (-math.log(2) / self.double), np.arange(2) == self.focus)

    @property
    def even(self) -> float:
        """The score at which the classes are equally probable."""
        return self.base - self.double * math.log2(self.odds)

    def score(self, log_scores: Array) -> Array:
        """Give the whole score of each row's log scores.

        >>> PointScale(focus=1).score(np.log([[50, 1], [200, 1]])).tolist()
        [600, 640]
        """
        return np.rint(self.points(log_scores).clip(-1e15, 1e15) + self.even).astype(np.int64)


@frozen
class CardTable:
    """The table of one feature or of two. Its arrays have an axis of lines for each of the `bins`.

    `logs` and `counts` end with an axis for the class. `curvature` ends with one for the output,
    and says how firmly the rows so far hold each value, which `update` needs.
    """

    bins: tuple[Bins, ...]
    logs: Array
    counts: Array
    curvature: Array

    @property
    def features(self) -> tuple[int, ...]:
        """The features that the table reads."""
        return tuple(bins.feature for bins in self.bins)

    def cells(self, rows: Rows) -> Array:
        """Find each row's cell, as an index into the flattened lines."""
        lines = [bins.lines(rows) for bins in self.bins]
        return np.ravel_multi_index(lines, self.logs.shape[:-1])

    def count(self, rows: Rows) -> Array:
        """Count the rows of each class in each cell."""
        *shape, k = self.logs.shape
        counts = by_class(self.cells(rows), math.prod(shape), rows.labels, k, rows.weights)
        return counts.reshape(self.logs.shape)

    def check(self, domain: Domain) -> None:
        """Raise ValueError unless the table fits the model's features."""
        k, shape = domain.n_classes, tuple(bins.size + 2 for bins in self.bins)
        require(len(shape) == len(set(self.features)) in (1, 2), "features of a table")
        require(self.logs.shape == self.counts.shape == (*shape, k), "size of a table")
        require(self.curvature.shape == (*shape, 1 if k == 2 else k), "size of a table")
        for values in (np.abs(self.logs), self.counts, self.curvature):
            require(((values >= 0) & (values < np.inf)).all(), "values of a table")
        for bins in self.bins:
            bins.check(domain)


@frozen
class Card:
    """A row's log scores are the `base` plus a cell of each table. A neutral cell holds 0.

    `unit` is the weight that counts as one row, and `curvature` is that of the base.
    """

    base: Array
    tables: tuple[CardTable, ...]
    curvature: Array
    unit: float = 1.0

    def recoded(self, recoding: Recoding) -> "Card":
        """Return the same card under new codes of the values."""
        tables = (
            replace(table, bins=tuple(bins.recoded(recoding) for bins in table.bins))
            for table in self.tables
        )
        return replace(self, tables=tuple(tables))

    def count(self, rows: Rows) -> Array:
        """Count the rows in all tables, laid end to end so that chunks add up."""
        return np.concatenate([np.zeros(0), *(table.count(rows).ravel() for table in self.tables)])

    def counted(self, counts: Array) -> "Card":
        """Add what `count` gave to the tables' counts."""
        parts = np.split(counts, np.cumsum([table.counts.size for table in self.tables], dtype=int))
        tables = (
            replace(table, counts=table.counts + part.reshape(table.counts.shape))
            for table, part in zip(self.tables, parts)
        )
        return replace(self, tables=tuple(tables))

    def in_points(self, scale: PointScale, shift: Array) -> "Points":
        """Round each cell to whole points. The base takes up the average row's rounding error,
        and the `shift` of any priors that the model was trained with."""
        exact = [scale.points(table.logs) for table in self.tables]
        base = scale.even + float(scale.points(self.base + shift))
        for table, points in zip(self.tables, exact):
            weights = table.counts.sum(axis=-1)
            base += float(ratio(((points - np.rint(points)) * weights).sum(), weights.sum()))
        return Points(scale, round(base), [np.rint(points).astype(np.int64) for points in exact])


@frozen
class Points:
    """A two-class card as it is printed: a score is the `base` plus a cell of each table."""

    scale: PointScale
    base: int
    tables: Sequence[Array]
