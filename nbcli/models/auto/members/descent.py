"""Multinomial logistic regression on sparse rows, by stochastic gradient descent with dropout.

Dropout (Wager, Wang and Liang, 2013) and the bounded number of steps stand in for a penalty.
"""

import numpy as np

from nbcli.core.arrays import Array
from nbcli.core.compiled import Kernel
from nbcli.core.rows import Bag

DROPOUT_PATTERN = 1 << 16  # random bits, which each step reads from a place of its own


def descend(
    weights: Array,
    bag: Bag,
    labels: Array,
    shares: Array,
    log_prior: Array,
    n_steps: int,
    learning_rates: Array,
    rng: np.random.Generator,
) -> Array:
    """Improve float32 `weights`, (features, classes), in place, and return them.

    Each row is visited in proportion to its share. Each feature's learning rate falls to 0.
    """
    places = (np.arange(n_steps) + rng.random()) * (shares.sum() / n_steps)
    visits = rng.permutation(shares.cumsum().searchsorted(places).clip(max=len(shares) - 1))
    longest = int(np.diff(bag.starts).max())
    is_kept = rng.random(DROPOUT_PATTERN + longest) < 0.5
    offsets = rng.integers(DROPOUT_PATTERN, size=n_steps)
    values, rates = bag.counts.astype(np.float32, copy=False), learning_rates.astype(np.float32)
    rows = bag.starts, bag.words, values, labels.astype(np.intp)
    _steps(weights, *rows, log_prior.astype(np.float32), rates, visits, is_kept, offsets)
    return weights


def _descent_loop(
    weights: Array,
    starts: Array,
    features: Array,
    values: Array,
    labels: Array,
    log_prior: Array,
    rates: Array,
    visits: Array,
    is_kept: Array,
    offsets: Array,
) -> None:
    n_classes = len(log_prior)
    scores, errors = np.empty(n_classes, np.float32), np.empty(n_classes)
    kept = np.empty(len(is_kept), np.intp)
    for step, row in enumerate(visits):
        n_kept = 0
        for place in range(starts[row + 1] - starts[row]):
            kept[n_kept] = starts[row] + place
            n_kept += is_kept[offsets[step] + place]
        scores[:] = 0
        for entry in kept[:n_kept]:
            line, value = weights[features[entry]], values[entry]
            for c in range(n_classes):
                scores[c] += value * line[c]
        for c in range(n_classes):
            errors[c] = 2 * np.float64(scores[c]) + log_prior[c]
        top, total = errors.max(), 0.0
        for c in range(n_classes):
            errors[c] = np.exp(errors[c] - top)
            total += errors[c]
        errors[labels[row]] -= total
        for c in range(n_classes):
            scores[c] = errors[c] * (2 * (1 - step / len(visits)) / total)
        for entry in kept[:n_kept]:
            line, value = weights[features[entry]], values[entry] * rates[features[entry]]
            for c in range(n_classes):
                line[c] -= value * scores[c]


def _descent_plain(
    weights: Array,
    starts: Array,
    features: Array,
    values: Array,
    labels: Array,
    log_prior: Array,
    rates: Array,
    visits: Array,
    is_kept: Array,
    offsets: Array,
) -> None:
    for step, (row, offset) in enumerate(zip(visits.tolist(), offsets.tolist())):
        start, stop = starts[row : row + 2].tolist()
        kept = start + is_kept[offset : offset + stop - start].nonzero()[0]
        codes, value = features[kept], values[kept]
        lines = weights[codes]
        # Half of the features are dropped, so the others count twice.
        errors = 2 * (value[:, None] * lines).sum(axis=0).astype(float) + log_prior
        errors = np.exp(errors - errors.max())
        total = errors.sum()
        errors[labels[row]] -= total
        errors *= 2 * (1 - step / len(visits)) / total
        weights[codes] = lines - (value * rates[codes])[:, None] * errors.astype(np.float32)


_steps = Kernel(_descent_loop, _descent_plain, lambda *arguments: 3e-5 * len(arguments[-1]))
