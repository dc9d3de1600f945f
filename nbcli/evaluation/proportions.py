"""How sure a share of rows is, where rows may have weights or come in groups."""

import numpy as np

from nbcli.core.arrays import Array, ratio

Z_95 = 1.959963984540054  # the normal quantile of a two-sided 95% interval

Interval = tuple[float, float]
UNKNOWN = np.nan, np.nan


def wilson(share: Array, n_rows: Array, z: float = Z_95) -> tuple[Array, Array]:
    """Give the ends of Wilson's (1927) score interval. With no rows they are 0 and 1.

    >>> [round(float(end), 4) for end in wilson(np.array(81 / 263), np.array(263))]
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
    hits: Array, weights: Array, design_effect: float = 1.0
) -> tuple[float, float, float]:
    """Give the weighted share of the hits, and the ends of its 95% interval."""
    if not weights.any():
        return np.nan, *UNKNOWN
    share = np.minimum(weights[hits].sum() / weights.sum(), 1.0)
    low, high = wilson(share, effective_size(weights.sum(), (weights**2).sum()) / design_effect)
    return float(share), float(low), float(high)


def design_effect(hits: Array, weights: Array, groups: Array | None) -> float:
    """Give how many times the variance of a share grows because a group's rows are alike.

    >>> design_effect(np.arange(300) < 150, np.ones(300), np.arange(300) // 3)
    3.0
    """
    if groups is None or not weights.any():
        return 1.0
    residuals = weights * (hits - np.average(hits, weights=weights))
    alone, together = (residuals**2).sum(), (np.bincount(groups, residuals) ** 2).sum()
    return max(float(together / alone), 1.0) if alone > 1e-20 * (weights**2).sum() else 1.0
