"""How much each feature says about the class, and how much features say about each other."""

import numpy as np

from nbcli.core.arrays import Array, log, ratio, softmax, xlogy
from nbcli.core.statistics import Statistics, information
from nbcli.models import estimates

STANDARD_SCORES = np.linspace(-4, 4, 33)


def informations(stats: Statistics) -> dict[int, float]:
    """Measure each feature's mutual information with the class, I(X; C), in nats.

    For a Gaussian it is that of the fitted densities. For a text it is that of its most telling
    word, and for a count column that of being above zero.
    """
    found = {j: float(information(counts)) for j, counts in stats.singles.items()}
    for j, tally in stats.tallies.items():
        present = np.stack([tally.having, np.maximum(tally.filled - tally.having, 0)], axis=1)
        found[j] = float(information(present).max(initial=0.0))
    found |= dict.fromkeys(stats.moments, 0.0)
    gaussians = estimates.gaussians(stats)
    for j, means, variances in zip(gaussians.features, gaussians.means, gaussians.variances):
        found[j] = _gaussian_information(stats.moments[j].count, means, variances)
    return found


def _gaussian_information(counts: Array, means: Array, variances: Array) -> float:
    """Compute H(C) - H(C | X), with each class's density integrated on a grid of its own."""
    common = np.argsort(-counts, kind="stable")[:100]  # the cost is the square of the classes
    prior = ratio(counts[common], counts[common].sum())
    means, variances = means[common], variances[common]
    points = means[:, None] + np.sqrt(variances)[:, None] * STANDARD_SCORES
    with np.errstate(over="ignore"):
        logs = log(prior) - 0.5 * ((points[..., None] - means) ** 2 / variances + log(variances))
    posteriors = softmax(logs)
    left = prior @ -xlogy(posteriors, posteriors).sum(axis=2) @ softmax(-0.5 * STANDARD_SCORES**2)
    return max(float(-xlogy(prior, prior).sum() - left), 0.0)


def edge_strength(stats: Statistics, parent: int, child: int) -> float:
    """Measure an edge by I(child; parent | C), in nats."""
    if child in stats.joints:
        return stats.joints[child].dependence(parent)
    assert stats.pairs is not None
    return float(stats.pairs.dependence[tuple(map(stats.pairs.features.index, (parent, child)))])
