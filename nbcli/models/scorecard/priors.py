"""The Gaussian priors that smooth a table, with strengths that are estimated from the rows.

Neighbouring bins of an ordered feature differ by small steps, and the values of a category lie
around their mean. Arrays are (lines, outputs), and the first line is for missing cells.
"""

from dataclasses import replace

import numpy as np

from nbcli.core.arrays import Array
from nbcli.models.scorecard.parameters import MIN_PRECISION, MISSING_PRECISION
from nbcli.support.frozen import frozen

PRECISIONS = MIN_PRECISION * 3.0 ** np.arange(14)  # that the rows choose among
MIN_CURVATURE = 1e-4  # of a line with no rows, when those are chosen
TINY = 1e-9  # the curvature of a line with no rows, which keeps the equations solvable


@frozen
class Prior:
    """A prior on a table, whose bins each stand for `widths` fine bins.

    `signs` are by output: 1 where the values must not fall from bin to bin, and -1 where they must
    not rise.
    """

    is_ordered: bool
    widths: Array
    precision: float = MIN_PRECISION
    signs: Array | None = None

    def joined(self, coarse: Array) -> "Prior":
        """Make the same prior for fewer bins, in which bin i becomes bin `coarse[i]`."""
        return replace(self, widths=np.bincount(coarse, self.widths))

    def estimated(self, targets: Array, curvature: Array) -> "Prior":
        """Choose the precision under which noisy fine bins are likeliest (empirical Bayes)."""
        targets, variances = targets[1:], 1 / (curvature[1:] + MIN_CURVATURE)
        if self.is_ordered:
            costs = _random_walk_costs(targets, variances)
        else:
            targets, variances = targets[..., None], variances[..., None]
            weights = 1 / (variances + 1 / PRECISIONS)
            errors = targets - (weights * targets).sum(axis=0) / weights.sum(axis=0)
            costs = (weights * errors**2 - np.log(weights)).sum(axis=0)
            costs += np.log(weights.sum(axis=0))
        return replace(self, precision=float(PRECISIONS[costs.sum(axis=0).round(6).argmin()]))

    @property
    def firmness(self) -> Array:
        """About how much curvature the prior adds to each line."""
        bins = self.precision * (1 / self.widths if self.is_ordered else self.widths)
        return np.append(MISSING_PRECISION, bins)

    @property
    def _steps(self) -> Array:
        """The distances between the middles of neighbouring bins, in fine bins."""
        return (self.widths[1:] + self.widths[:-1]) / 2

    def smoothed(self, targets: Array, curvature: Array) -> Array:
        """Give the likeliest table, where each target has the variance 1 / curvature."""
        of_missing, weights = np.split(curvature + TINY, [1])
        if self.is_ordered:
            values = _random_walk(targets[1:], weights, self.precision / self._steps)
        else:
            strengths = self.precision * self.widths[:, None]
            kept = weights / (weights + strengths)
            mean = np.average(targets[1:], axis=0, weights=kept * strengths)
            values = mean + kept * (targets[1:] - mean)
        values = constrained(values, weights, self.signs)
        mean = np.average(values, axis=0, weights=weights)
        kept = of_missing / (of_missing + MISSING_PRECISION)
        return np.vstack([mean + kept * (targets[:1] - mean), values])


def _random_walk(targets: Array, weights: Array, strengths: Array) -> Array:
    """Minimise Σ weight · (value − target)² + Σ strength · (difference of neighbours)²."""
    differences = np.diff(np.eye(len(targets)), axis=0)
    penalty = differences.T @ (strengths[:, None] * differences)
    equations = penalty + weights.T[:, :, None] * np.eye(len(targets))
    return np.linalg.solve(equations, (weights * targets).T[:, :, None])[:, :, 0].T


def _random_walk_costs(targets: Array, variances: Array) -> Array:
    """Give −2 log likelihood of a noisy random walk's steps, (outputs, precisions)."""
    differences = np.diff(np.eye(len(targets)), axis=0)
    noise, directions = np.linalg.eigh(differences * variances.T[:, None] @ differences.T)
    steps = np.einsum("so,osd->od", differences @ targets, directions)[..., None]
    totals = noise[..., None] + 1 / PRECISIONS
    return (np.log(totals) + steps**2 / totals).sum(axis=1)


def constrained(values: Array, weights: Array, signs: Array | None) -> Array:
    """Find the nearest values, (bins, outputs), that keep each output's direction."""
    if signs is None:
        return values
    columns = zip(values.T, weights.T, signs)
    return np.transpose([sign * isotonic(sign * column, each) for column, each, sign in columns])


def isotonic(values: Array, weights: Array) -> Array:
    """Find the nearest values that never fall, by pooling adjacent violators.

    >>> isotonic(np.array([1.0, 4.0, 2.0, 5.0]), np.ones(4)).tolist()
    [1.0, 3.0, 3.0, 5.0]
    """
    pools: list[tuple[float, float, int]] = []
    for value, weight in zip(values.tolist(), weights.tolist()):
        size = 1
        while pools and pools[-1][0] > value:
            mean, total, length = pools.pop()
            value = (mean * total + value * weight) / (total + weight)
            weight, size = weight + total, size + length
        pools.append((value, weight, size))
    return np.repeat([pool[0] for pool in pools], [pool[2] for pool in pools])
