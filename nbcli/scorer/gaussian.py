"""Numeric features as Gaussians: each alone, or all together with a full covariance."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nbcli.core.arrays import Array, patterns, ratio
from nbcli.core.rows import Rows
from nbcli.core.statistics import Statistics
from nbcli.scorer.network import Factor, Term

LOG_2PI = math.log(2 * math.pi)
SMALLEST_EIGENVALUE = 1e-10  # of a correlation matrix


def _divisor(count: Array, unbiased: bool) -> Array:
    """Less than one row's weight has no row to give up."""
    return np.where(count >= 1, count - unbiased, count)


@dataclass(frozen=True)
class Gaussians(Factor):
    """Independent Gaussians. Arrays are (features, classes); `pooled` is (features,)."""

    features: tuple[int, ...]
    means: Array
    variances: Array
    pooled: Array

    @classmethod
    def estimate(cls, stats: Statistics, unbiased: bool = False) -> "Gaussians":
        """Estimate a Gaussian for every numeric feature that varies.

        No variance is below g²/12, that of rounding to the column's median gap g. A class with
        fewer than two values takes the pooled variance, and with none the overall mean.
        """
        features = tuple(j for j in sorted(stats.moments) if len(stats.histograms[j].keys) > 1)
        means, variances = np.zeros((2, len(features), len(stats.classes)))
        pooled = np.zeros(len(features))
        for i, j in enumerate(features):
            moments, floor = stats.moments[j], max(stats.histograms[j].gap ** 2 / 12, 1e-300)
            divisor = _divisor(moments.count, unbiased)
            pooled[i] = max(float(ratio(moments.squares.sum(), divisor.sum())), floor)
            means[i] = np.where(moments.count > 0, moments.mean, moments.overall()[1])
            # Rows of small weight are several values all the same, if they differ.
            several = (moments.count >= 2) | (moments.squares > 1e-9 * floor * moments.count)
            variance = np.where(several, ratio(moments.squares, divisor), pooled[i])
            variances[i] = np.maximum(variance, floor)
        return cls(features, means, variances, pooled)

    def terms(self, rows: Rows) -> Iterator[Term]:
        for j, mean, variance in zip(self.features, self.means, self.variances):
            values = rows.array(j)
            logs = values - mean[:, None]  # by class first: NumPy is slow along a short last axis
            with np.errstate(over="ignore"):
                logs *= logs
                logs *= -0.5 / variance[:, None]
            logs -= 0.5 * (LOG_2PI + np.log(variance))[:, None]
            logs[:, np.isnan(values)] = 0.0
            yield Term(j, logs.T)


@dataclass(frozen=True)
class Multivariate(Factor):
    """One Gaussian for each class. `scales` are standard deviations, (features, classes), and
    `correlations` are (classes, features, features)."""

    features: tuple[int, ...]
    means: Array
    scales: Array
    correlations: Array

    @classmethod
    def estimate(cls, stats: Statistics, unbiased: bool, shrinkage: float | None) -> "Multivariate":
        """Estimate the covariances, each moved by `shrinkage` towards the pooled variances.

        By default the share is √d / (n_c + √d), for d features and n_c rows in the class.
        """
        assert stats.scatter is not None
        alone = Gaussians.estimate(stats, unbiased)
        d = len(alone.features)
        kept = np.searchsorted(sorted(stats.moments), alone.features)
        count, squares = (
            np.moveaxis(matrix[np.ix_(kept, kept)], -1, 0)
            for matrix in (stats.scatter.count, stats.scatter.squares)
        )
        covariances = ratio(squares, _divisor(count, unbiased))
        covariances[:, range(d), range(d)] = alone.variances.T
        share = math.sqrt(d) / np.maximum(stats.classes + math.sqrt(d), 1e-300)
        share = (share if shrinkage is None else np.full_like(share, shrinkage))[:, None]
        scales = np.sqrt((1 - share) * alone.variances.T + share * alone.pooled)
        correlations = (1 - share[:, None]) * covariances / (scales[:, None] * scales[:, :, None])
        correlations[:, range(d), range(d)] = 1.0
        # Covariances taken over different rows need not fit together, so a negative eigenvalue
        # is a sign of noise at least that large. Collinear columns leave eigenvalues of zero.
        values, vectors = np.linalg.eigh(correlations)
        floor = np.maximum(-values[:, :1], SMALLEST_EIGENVALUE)
        correlations = (vectors * np.maximum(values, floor)[:, None]) @ vectors.swapaxes(1, 2)
        return cls(alone.features, alone.means, scales.T, correlations)

    def _conditionals(self, rows: Rows) -> Iterator[tuple[Array, Array, int, Array]]:
        """Yield rows, their observed features, a class, and by the chain rule each feature's log
        density given the observed ones before it, (rows, features)."""
        values = rows.matrix(self.features)
        for observed, index in patterns(~np.isnan(values)):
            has = np.flatnonzero(observed)
            roots = np.linalg.cholesky(self.correlations[:, has[:, None], has])
            x = values[np.ix_(index, has)]
            for c, (root, inverse) in enumerate(zip(roots, np.linalg.inv(roots))):
                scale = self.scales[has, c]
                with np.errstate(over="ignore"):
                    squares = (((x - self.means[has, c]) / scale) @ inverse.T) ** 2
                yield index, has, c, -0.5 * (squares + LOG_2PI) - np.log(root.diagonal() * scale)

    def total(self, rows: Rows) -> Array:
        total = np.zeros((len(rows), self.means.shape[1]))
        for index, _, c, logs in self._conditionals(rows):
            total[index, c] = logs.sum(axis=1)
        return total

    def terms(self, rows: Rows) -> Iterator[Term]:
        found = np.zeros((len(self.features), len(rows), self.means.shape[1]))
        for index, has, c, logs in self._conditionals(rows):
            found[has[:, None], index, c] = logs.T
        return map(Term, self.features, found)
