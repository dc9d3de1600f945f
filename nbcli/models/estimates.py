"""Estimating the scorer's operations from statistics."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np

from nbcli.core.arrays import Array, log, ratio
from nbcli.core.joint import Joint
from nbcli.core.smoothing import Smoothing, best_strengths
from nbcli.core.statistics import Statistics, Tally
from nbcli.scorer.backoff import Backoff
from nbcli.scorer.lookup import Table
from nbcli.scorer.mixture import Layout
from nbcli.scorer.quadratic import Gaussians, Multivariate

SMALLEST_EIGENVALUE = 1e-10  # of a correlation matrix

EventModel = Literal["multinomial", "bernoulli", "complement"]


def table(stats: Statistics, child: int, parents: tuple[int, ...], smoothing: Smoothing) -> Table:
    """Estimate log P(x | c), or with one parent log P(x | c, parent). A gap in either adds 0."""
    counts = stats.table(child, *parents) if parents else None
    shares = smoothing.tables([child], stats.singles[child], counts)
    logs = np.zeros(np.add(shares.shape, (1, len(parents), 0)))
    logs[1:, len(parents) :] = log(shares)
    return Table((child, *parents), logs if parents else logs[:, 0])


def sparse_table(joint: Joint, smoothing: Smoothing, followers: int | None = None) -> Backoff:
    """Estimate log P(x | c, parents) for any number of parents.

    In a group, `followers` is the number of combinations of the members after this one, and
    multiplies each pseudo-count.
    """
    alphas, size = smoothing.alphas[joint.family[0]], joint.sizes[0]
    if not smoothing.backoff and (mass := alphas.sum()) > 0:
        return Backoff(joint, alphas / mass, mass * (followers or 1), False, followers is not None)
    seen = np.bincount(joint.cells[:, 0], joint.counts.sum(axis=1), size)
    nested = Backoff(joint, (seen + 1) / (seen.sum() + size), float(smoothing.backoff), True)
    cells = joint.cells[(joint.cells >= 0).all(axis=1)]
    if not (smoothing.backoff and len(cells)):
        return nested
    levels = [(seen[cells[:, :1]], seen.sum()), *nested.levels(cells, range(1, cells.shape[1]))]
    return replace(nested, strength=float(best_strengths(levels, size, np.array([0]))[0]))


class Stars:
    """Estimates the networks in which one of the paired features is the parent of all others."""

    def __init__(self, stats: Statistics, smoothing: Smoothing) -> None:
        assert stats.pairs is not None
        self.pairs, self.smoothing = stats.pairs, smoothing
        self.layout = Layout(self.pairs.features, self.pairs.starts)
        self.singles = np.concatenate([stats.singles[j] for j in self.pairs.features])

    def table(
        self, position: int, root: Array, values: Array | slice = slice(None), left_out: int = 0
    ) -> Array:
        """Make the table of the parent at this position, for some of its values: see `Layout`.

        `root` has the parent's own terms, (values, classes).
        """
        features, (low, high) = self.pairs.features, self.pairs.starts[position : position + 2]
        if self.smoothing.backoff and not isinstance(values, slice):
            return self.table(position, root)[values]  # the strengths depend on all values
        logs = self.pairs.against(position, np.arange(high - low)[values])
        if children := features[:position] + features[position + 1 :]:
            singles = np.delete(self.singles, slice(low, high), axis=0)
            logs = log(self.smoothing.tables(children, singles, logs, left_out))
        own = root[None, values]
        return np.concatenate([np.zeros_like(own), logs[:low], own, logs[low:]]).swapaxes(0, 1)


def word_logs(
    model: EventModel, tally: Tally, alpha: Array, used: Array
) -> tuple[Array, Array | None]:
    """Estimate what each `used` word adds when present, and under Bernoulli when absent.

    These are the event models of McCallum and Nigam (1998) and of Rennie et al. (2003).
    """
    alpha, used = (alpha * used)[:, None], used[:, None]
    if model == "bernoulli":
        overall = ratio(tally.having.sum(axis=1), tally.filled.sum(axis=-1), 0.5)[:, None]
        theta = np.minimum(ratio(tally.having + alpha, tally.filled + 2 * alpha, overall), 1)
        return np.where(used, log(theta), 0.0), np.where(used, log(1 - theta), 0.0)
    totals = tally.totals * used
    if model == "complement":
        totals = np.maximum(totals.sum(axis=1, keepdims=True) - totals, 0)
    theta = ratio(totals + alpha, (totals + alpha).sum(axis=0), 1 / max(used.sum(), 1))
    if model == "complement":  # a word that no other class has would otherwise score +inf
        return np.where(used, -log(np.maximum(theta, 1e-300)), 0.0), None
    return np.where(used & theta.any(axis=1, keepdims=True), log(theta), 0.0), None


def gaussians(stats: Statistics, unbiased: bool = False) -> Gaussians:
    """Estimate a Gaussian for every numeric feature that varies.

    A class with fewer than two values takes the pooled variance, and with none the overall mean.
    """
    features = tuple(j for j in sorted(stats.moments) if len(stats.histograms[j].keys) > 1)
    means, variances = np.zeros((2, len(features), len(stats.classes)))
    for i, j in enumerate(features):
        moments, (floor, pooled) = stats.moments[j], _floor_and_pooled(stats, j, unbiased)
        means[i] = np.where(moments.count > 0, moments.mean, moments.overall()[1])
        # Rows of small weight are several values all the same, if they differ.
        several = (moments.count >= 2) | (moments.squares > 1e-9 * floor * moments.count)
        variance = ratio(moments.squares, _divisor(moments.count, unbiased))
        variances[i] = np.maximum(np.where(several, variance, pooled), floor)
    return Gaussians(features, means, variances)


def multivariate(stats: Statistics, unbiased: bool, shrinkage: float | None) -> Multivariate:
    """Estimate the covariances, each moved by `shrinkage` towards the pooled variances.

    By default the share is √d / (n_c + √d), for d features and n_c rows in the class.
    """
    assert stats.scatter is not None
    alone = gaussians(stats, unbiased)
    d, kept = len(alone.features), np.searchsorted(sorted(stats.moments), alone.features)
    pooled = np.array([_floor_and_pooled(stats, j, unbiased)[1] for j in alone.features])
    count, squares = (
        np.moveaxis(matrix[np.ix_(kept, kept)], -1, 0)
        for matrix in (stats.scatter.count, stats.scatter.squares)
    )
    covariances = ratio(squares, _divisor(count, unbiased))
    share = math.sqrt(d) / np.maximum(stats.classes + math.sqrt(d), 1e-300)
    share = (share if shrinkage is None else np.full_like(share, shrinkage))[:, None]
    scales = np.sqrt((1 - share) * alone.variances.T + share * pooled)
    correlations = (1 - share[:, None]) * covariances / (scales[:, None] * scales[:, :, None])
    correlations[:, range(d), range(d)] = 1.0
    # Covariances taken over different rows need not fit together, so a negative eigenvalue
    # is a sign of noise at least that large. Collinear columns leave eigenvalues of zero.
    values, vectors = np.linalg.eigh(correlations)
    floor = np.maximum(-values[:, :1], SMALLEST_EIGENVALUE)
    correlations = (vectors * np.maximum(values, floor)[:, None]) @ vectors.swapaxes(1, 2)
    return Multivariate(alone.features, alone.means.T, scales, correlations)


def _floor_and_pooled(stats: Statistics, feature: int, unbiased: bool) -> tuple[float, float]:
    """Give the least variance, which is that of rounding to the median gap, and the pooled one."""
    moments, floor = stats.moments[feature], max(stats.histograms[feature].gap ** 2 / 12, 1e-300)
    pooled = ratio(moments.squares.sum(), _divisor(moments.count, unbiased).sum())
    return floor, max(float(pooled), floor)


def _divisor(count: Array, unbiased: bool) -> Array:
    """Give the variance's divisor: n, or n - 1 if unbiased and n ≥ 1."""
    return np.where(count >= 1, count - unbiased, count)
