"""The area under the ROC curve of one class against the rest."""

import numpy as np

from nbcli.core.arrays import Array

STEPS = 1 << 16
MAX_SHARE_OF_PAIRS_IN_A_STEP = 2e-4


def auc(scores: Array, positive: Array, weights: Array | None = None) -> float:
    """Give the chance that a positive row outscores a negative one, with ties counting half.

    >>> auc(np.array([0.1, 0.4, 0.4, 0.8]), np.array([False, False, True, True]))
    0.875
    """
    if weights is not None:
        return float(np.average(placements(scores, positive, weights), weights=weights * positive))
    positives, negatives = np.sort(scores[positive]), np.sort(scores[~positive])
    wins = negatives.searchsorted(positives) + negatives.searchsorted(positives, "right")
    return float(wins.mean() / 2 / len(negatives))


def placements(scores: Array, positive: Array, weights: Array) -> Array:
    """Give each row's share of its pairs with the other side that are in order (DeLong, 1988).

    >>> placements(np.array([1, 4, 4, 8]), np.arange(4) > 1, np.ones(4)).tolist()
    [1.0, 0.75, 0.75, 1.0]
    """
    _, ranks = np.unique(scores, return_inverse=True)
    shares = []
    for side in (positive, ~positive):
        tied = np.bincount(ranks, weights * side)
        shares.append(((tied.cumsum() - tied / 2) / tied.sum())[ranks])
    return np.where(positive, shares[1], 1 - shares[0])


def stepped_auc(scores: Array, positive: Array, weights: Array | None = None) -> float:
    """Count the area in equal steps of probability, which needs no sort.

    Only a pair within one step can be misjudged, by a half. Where those could add up to 0.0001,
    the exact area is given.
    """
    cells = (scores * (STEPS - 1)).astype(np.intp)
    cells += positive * STEPS
    negatives, positives = np.bincount(cells, weights, 2 * STEPS).reshape(2, -1)
    pairs, tied = positives.sum() * negatives.sum(), (positives * negatives).sum()
    if tied > MAX_SHARE_OF_PAIRS_IN_A_STEP * pairs:
        return auc(scores, positive, weights)
    return float(((positives * negatives.cumsum()).sum() - tied / 2) / pairs)
