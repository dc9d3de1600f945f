"""How much each feature says about the class, and how much features say about each other."""

import numpy as np

from nbcli.core.arrays import Array, log, ratio, softmax, xlogy
from nbcli.core.gaussian import Gaussians
from nbcli.core.statistics import Statistics, information
from nbcli.learning.model import TrainedModel
from nbcli.support.errors import shown
from nbcli.support.messages import warn

LEAK_SHARE = 0.98  # of the class's entropy
LEAK_ROWS = 4  # for each value; with fewer, a perfect fit may be chance
GRID = np.linspace(-4, 4, 33)


def informations(stats: Statistics) -> dict[int, float]:
    """I(X; C) in nats by feature.

    For a Gaussian it is that of the fitted densities. For a text it is that of its most telling
    word, and for a count column that of being above zero.
    """
    found = {j: float(information(counts)) for j, counts in stats.singles.items()}
    for j, tally in stats.tallies.items():
        present = np.stack([tally.having, np.maximum(tally.filled - tally.having, 0)], axis=1)
        found[j] = float(information(present).max(initial=0.0))
    found |= dict.fromkeys(stats.moments, 0.0)
    gaussians = Gaussians.estimate(stats)
    for j, means, variances in zip(gaussians.features, gaussians.means, gaussians.variances):
        found[j] = _gaussian_information(stats.moments[j].count, means, variances)
    return found


def _gaussian_information(counts: Array, means: Array, variances: Array) -> float:
    """H(C) - H(C | X), with each class's density integrated on a grid of its own."""
    common = np.argsort(-counts, kind="stable")[:100]  # the cost is the square of the classes
    prior = ratio(counts[common], counts[common].sum())
    means, variances = means[common], variances[common]
    points = means[:, None] + np.sqrt(variances)[:, None] * GRID
    with np.errstate(over="ignore"):
        logs = log(prior) - 0.5 * ((points[..., None] - means) ** 2 / variances + log(variances))
    posteriors = softmax(logs)
    left = prior @ -xlogy(posteriors, posteriors).sum(axis=2) @ softmax(-0.5 * GRID**2)
    return max(float(-xlogy(prior, prior).sum() - left), 0.0)


def edge_strength(stats: Statistics, parent: int, child: int) -> float:
    """I(child; parent | C) in nats."""
    if child in stats.joints:
        return stats.joints[child].dependence(parent)
    assert stats.pairs is not None
    return float(stats.pairs.dependence[tuple(map(stats.pairs.features.index, (parent, child)))])


def warn_of_leaks(model: TrainedModel) -> None:
    """Warn of each feature that by itself, or by being missing, all but settles the class."""
    stats = model.learned.stats
    shares = stats.classes / stats.classes.sum()
    entropy = -xlogy(shares, shares).sum()
    if model.settings.em or stats.n_rows < 3 * LEAK_ROWS or entropy <= 0:
        return
    nats = informations(stats)
    filled = {j: own.count[None] for j, own in stats.moments.items()} | stats.singles
    for j, counts in sorted(filled.items()):
        with_gaps = np.vstack([counts, np.maximum(stats.classes - counts.sum(axis=0), 0)])
        if max(nats[j], information(with_gaps)) < LEAK_SHARE * entropy:
            continue
        if len(counts) * LEAK_ROWS <= stats.n_rows:
            name, target = shown(model.schema.features[j].name), shown(model.schema.target.name)
            warn(
                f"Column {name} gives the target {target} away: it settles the class by itself. "
                f"If it is not known at the time of prediction, pass --ignore {name}."
            )
