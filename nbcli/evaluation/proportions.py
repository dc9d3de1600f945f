"""How sure a share of rows is, where rows may have weights or come in groups."""

from typing import Any

import numpy as np

from nbcli.core.arrays import Array, ratio

Z_95 = 1.959963984540054  # the normal quantile of a two-sided 95% interval

Interval = tuple[float, float]
UNKNOWN = np.nan, np.nan


def wilson(share: Any, n_rows: Any, z: float = Z_95) -> tuple[Any, Any]:
    """Give the ends of Wilson's (1927) score interval. With no rows they are 0 and 1.

    >>> [round(float(end), 4) for end in wilson(81 / 263, 263)]
    [0.2553, 0.3662]
    """
    centre = share * n_rows + z**2 / 2
    reach = z * np.sqrt(np.maximum(n_rows * share * (1 - share), 0) + z**2 / 4)
    low, high = ((centre + side * reach) / (n_rows + z**2) for side in (-1, 1))
    return np.clip(low, 0, share), np.clip(high, share, 1)


def effective_size(weight: Array, squares: Array) -> Array:
    """Give how many unweighted rows a sum of weights is worth, from their squares' sum (Kish)."""
    return ratio(np.square(weight), squares)


def share_with_interval(
    hits: Array, weights: Array, clusters: Array | None = None
) -> tuple[float, float, float]:
    """Give the weighted share of the hits, and the ends of its 95% interval."""
    if not weights.any():
        return np.nan, *UNKNOWN
    share = min(weights[hits].sum() / weights.sum(), 1.0)
    size = effective_size(weights.sum(), (weights**2).sum())
    low, high = wilson(share, size / design_effect(weights * (hits - share), clusters))
    return float(share), float(low), float(high)


def design_effect(residuals: Array, clusters: Array | None) -> float:
    """Give how many times the variance of a sum grows because a cluster's rows are alike.

    An estimate from few clusters is raised, about as Student's t would raise it. Where the
    residuals show nothing, as with a perfect score, a cluster's rows are taken to be all alike.

    >>> design_effect(np.repeat([1.0, -1.0], 150), np.arange(300) // 3)
    3.0
    """
    if clusters is None:
        return 1.0
    sizes, alone = np.bincount(clusters), np.square(residuals).sum()
    if not alone > 1e-24:
        return float(sizes @ sizes / sizes.sum())
    together, most = (
        np.square(np.bincount(clusters, x)).sum() for x in (residuals, abs(residuals))
    )
    n_clusters = len(np.unique(clusters[residuals != 0]))
    return float(np.clip(together * (1 + 4 / max(n_clusters - 1, 1)), alone, most) / alone)
