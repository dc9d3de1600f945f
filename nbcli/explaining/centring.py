"""The arithmetic that summaries and reasons do on terms."""

import numpy as np

from nbcli.core.arrays import Array

RULED_OUT = 20.0  # nats below the lowest other class, where a term is the log of zero
MAX_NATS = 1e100  # a far outlier's Gaussian term is cut off here, so that its square is finite


def finite(logs: Array) -> Array:
    """Replace each log of zero in (rows, classes), so that means can be taken.

    >>> finite(np.array([[-1.0, -np.inf], [-np.inf, -np.inf]])).tolist()
    [[-1.0, -21.0], [-20.0, -20.0]]
    """
    if logs.min(initial=0.0) > -MAX_NATS:
        return logs
    is_zero = np.isneginf(logs)
    lowest = np.where(is_zero, 0.0, logs).min(axis=1, keepdims=True)
    return np.maximum(np.where(is_zero, lowest - RULED_OUT, logs), -MAX_NATS)


def centred(logs: Array, prior: Array, weights: Array) -> Array:
    """Take from a term its mean over the classes, and then that result's mean over the rows.

    The result is (classes, rows), because NumPy is slow along a short last axis. `weights` sum
    to 1. What is left of a term that does not vary is rounding error, and becomes 0.
    """
    by_class = np.array(finite(logs).T, order="C")
    by_class -= prior @ by_class
    by_class -= (by_class @ weights)[:, None]
    return by_class if by_class.max() > 1e-11 else np.zeros_like(by_class)


def sums_by_bin(codes: Array, n_bins: int, by_class: Array) -> Array:
    """Add up (classes, rows) within each bin, which gives (classes, bins)."""
    cells = codes + n_bins * np.arange(len(by_class))[:, None]
    return np.bincount(cells.ravel(), by_class.ravel(), n_bins * len(by_class)).reshape(-1, n_bins)
