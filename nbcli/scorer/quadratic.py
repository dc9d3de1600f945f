"""The quadratic form: numbers as Gaussians, each alone or all together."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from nbcli.core.arrays import CACHE_CELLS, Array, patterns, slices
from nbcli.core.rows import Rows
from nbcli.scorer.network import Factor, Term
from nbcli.support.frozen import frozen

LOG_2PI = math.log(2 * math.pi)


@frozen
class Gaussians(Factor):
    """Independent Gaussians. The `means` and `variances` are (features, classes)."""

    features: tuple[int, ...]
    means: Array
    variances: Array

    @cached_property
    def coefficients(self) -> tuple[Array, Array]:
        """The a and b in each log density, a · (x - mean)² + b."""
        return -0.5 / self.variances, -0.5 * (LOG_2PI + np.log(self.variances))

    def _blocks(self, rows: Rows) -> Iterator[Array]:
        """Yield the terms of a few features at a time, (features, classes, rows). NumPy is slow
        along a short last axis."""
        n_features, k = self.means.shape
        for some in slices(n_features, CACHE_CELLS // max(k * len(rows), 1)):
            values = rows.matrix(self.features[some]).T[:, None]
            logs = values - self.means[some, :, None]
            with np.errstate(over="ignore"):
                logs *= logs
                logs *= self.coefficients[0][some, :, None]
            logs += self.coefficients[1][some, :, None]
            if (gaps := np.isnan(values)).any():
                np.copyto(logs, 0.0, where=gaps)
            yield logs

    def terms(self, rows: Rows) -> Iterator[Term]:
        return map(Term, self.features, (logs.T for block in self._blocks(rows) for logs in block))

    def total(self, rows: Rows) -> Array | float:
        total = np.zeros((self.means.shape[1], len(rows)))
        for block in self._blocks(rows):
            total += block[0] if len(block) == 1 else block.sum(axis=0)
        return total.T


@frozen
class Multivariate(Factor):
    """One Gaussian for each class. The `means` and the standard deviations in `scales` are
    (classes, features), and the `correlations` are (classes, features, features)."""

    features: tuple[int, ...]
    means: Array
    scales: Array
    correlations: Array

    def _whitening(self, has: Array) -> tuple[Array, Array]:
        """Find the matrices that make these features' deviations independent and standard, and
        the constant in each one's log density."""
        roots = np.linalg.cholesky(self.correlations[:, has[:, None], has])
        spreads = roots.diagonal(axis1=1, axis2=2) * self.scales[:, has]
        return np.linalg.inv(roots) / self.scales[:, None, has], -LOG_2PI / 2 - np.log(spreads)

    @cached_property
    def _complete(self) -> tuple[Array, Array]:
        return self._whitening(np.arange(len(self.features)))

    def _conditionals(self, rows: Rows) -> Iterator[tuple[Array, Array, Array]]:
        """Yield rows, their observed features, and by the chain rule each feature's log density
        given the observed ones before it, (features, rows, classes)."""
        values = rows.matrix(self.features)
        for observed, alike in patterns(~np.isnan(values)):
            has = np.flatnonzero(observed)
            whitening, constants = self._complete if observed.all() else self._whitening(has)
            for part in slices(len(alike), max(CACHE_CELLS // self.means.size, 64)):
                deviations = values[alike[part]].T[has] - self.means[:, has, None]
                with np.errstate(over="ignore"):
                    logs = constants[..., None] - 0.5 * (whitening @ deviations) ** 2
                yield alike[part], has, logs.transpose(1, 2, 0)

    def total(self, rows: Rows) -> Array:
        total = np.zeros((len(rows), len(self.means)))
        for index, _, logs in self._conditionals(rows):
            total[index] = logs.sum(axis=0)
        return total

    def terms(self, rows: Rows) -> Iterator[Term]:
        found = np.zeros((len(self.features), len(rows), len(self.means)))
        for index, has, logs in self._conditionals(rows):
            found[has[:, None], index] = logs
        return map(Term, self.features, found)
