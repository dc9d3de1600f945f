"""Counts, means and squared deviations by class. They add by the rule of Chan et al. (1979).

Raw sums of squares would lose every digit for values near 1e9.
"""

from collections.abc import Sequence

import numpy as np

from nbcli.core.arrays import Array, ratio
from nbcli.core.recoding import Recoding
from nbcli.core.rows import Rows
from nbcli.support.frozen import frozen


@frozen
class Moments:
    """Weights, means and summed squares. For one column, each array is (classes,).

    For all pairs of columns, each is (columns, columns, classes), and [i, j] is taken over the
    rows that have both: their weight, the mean of i, and the product of i's and j's deviations.
    """

    count: Array
    mean: Array
    squares: Array

    @classmethod
    def of_column(cls, values: Array, rows: Rows, n_classes: int) -> "Moments":
        """One column's moments in each class."""
        labels, weights = rows.labels.astype(np.intp), rows.weights
        if (gaps := np.isnan(values)).any():
            values, labels = values[~gaps], labels[~gaps]
            weights = None if weights is None else weights[~gaps]

        def summed(terms: Array) -> Array:
            return np.bincount(labels, terms if weights is None else terms * weights, n_classes)

        origin = values[0] if len(values) else 0.0
        count = np.bincount(labels, weights, n_classes).astype(float)
        mean = origin + ratio(summed(values - origin), count)
        return cls(count, mean, summed((values - mean[labels]) ** 2).astype(float))

    @classmethod
    def of_pairs(cls, rows: Rows, features: Sequence[int], n_classes: int) -> "Moments":
        """The moments of every pair of these columns in each class."""
        values, mass = rows.matrix(features), rows.mass
        count, mean, squares = np.zeros((3, len(features), len(features), n_classes))
        for c in np.flatnonzero(np.bincount(rows.labels)):
            of_class = rows.labels == c
            x, weights = values[of_class], mass[of_class, None]
            has = ~np.isnan(x)
            origin = np.nan_to_num(x[has.argmax(axis=0), np.arange(len(features))])
            origin += ratio(np.nansum(x - origin, axis=0), has.sum(axis=0))
            x = np.where(has, x - origin, 0.0)
            count[..., c] = (has * weights).T @ has
            offset = ratio((x * weights).T @ has, count[..., c])
            mean[..., c] = origin[:, None] + offset
            squares[..., c] = (x * weights).T @ x - count[..., c] * offset * offset.T
        return cls(count, mean, squares)

    def __add__(self, other: "Moments") -> "Moments":
        count = self.count + other.count
        share, step = ratio(other.count, count), other.mean - self.mean
        across = step if step.ndim == 1 else step.swapaxes(0, 1)
        mean = np.where(self.count > 0, self.mean + share * step, other.mean)
        return Moments(
            count, mean, self.squares + other.squares + self.count * share * step * across
        )

    def recoded(self, recoding: Recoding) -> "Moments":
        """The same under new class codes."""
        return Moments(*map(recoding.of_classes, (self.count, self.mean, self.squares)))

    def overall(self) -> tuple[float, float, float]:
        """One column's weight, mean and variance over all classes."""
        total = self.count.sum()
        if total <= 0:
            return 0.0, 0.0, 0.0
        origin = self.mean[self.count.argmax()]
        mean = origin + (self.count * (self.mean - origin)).sum() / total
        squares = self.squares.sum() + (self.count * (self.mean - mean) ** 2).sum()
        return float(total), float(mean), float(squares / total)
