"""From counts to probabilities: additive and back-off smoothing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nbcli.core.arrays import Array, log, ratio, starts_of, xlogy

STRENGTHS = 4.0 ** np.arange(-1, 6)  # the values of m that back-off chooses from

Level = tuple[Array, Array]  # a value's count in a context, and the context's total


def smooth(
    levels: Sequence[Level],
    size: Array | float,
    *,
    alpha: Array | float = 0.0,
    mass: Array | float = 0.0,
    strength: Array | float | None = None,
    left_out: float = 0.0,
) -> Array:
    """Estimate a value's probability in the last of ever narrower contexts.

    The contexts are none, the class, and then one more parent at a time.
    With a `strength` m, each level is (n + m · the level before) / (N + m). Without, it is
    (n + alpha) / (N + mass), and the level before serves only where that is 0 / 0. `size` is the
    number of values. `left_out` is taken from every count, which gives leave-one-out estimates.
    """
    is_simple = strength is None and np.min(mass) > 0  # no level is 0 / 0, so only the last counts
    levels = levels[-1:] if is_simple else levels
    if left_out:
        levels = [(np.maximum(n - left_out, 0), np.maximum(N - left_out, 0)) for n, N in levels]
    if is_simple:
        return (levels[0][0] + alpha) / (levels[0][1] + mass)
    probability = (levels[0][0] + 1) / (levels[0][1] + size)
    for count, total in levels[1:]:
        if strength is None:
            probability = ratio(count + alpha, total + mass, probability)
        else:
            probability = (count + strength * probability) / (total + strength)
    return probability


def best_strengths(levels: Sequence[Level], size: Array | float, starts: Array) -> Array:
    """Choose the m of highest leave-one-out likelihood for each block of the first axis."""
    counts, fits = levels[-1][0], []
    for strength in STRENGTHS:
        fit = xlogy(counts, smooth(levels, size, strength=strength, left_out=1.0))
        fits.append(np.add.reduceat(fit.reshape(len(fit), -1).sum(axis=1), starts))
    return STRENGTHS[np.argmax(np.round(fits, 8), axis=0)]


@dataclass(frozen=True)
class Smoothing:
    """Pseudo-counts: `classes` for the prior, and `alphas` for each feature's values or words."""

    classes: Array
    alphas: dict[int, Array]
    backoff: bool = False

    def log_prior(self, counts: Array) -> Array:
        """Estimate log P(c) from the classes' counts."""
        return log((counts + self.classes) / (counts + self.classes).sum())

    def tables(
        self,
        children: Sequence[int],
        singles: Array,
        counts: Array | None = None,
        left_out: float = 0.0,
    ) -> Array:
        """Estimate P(x | c, parent), (values, parent's values, classes), from such `counts`.

        The children's values are laid end to end, as in `singles`, their counts by class. With no
        counts there is no parent, and the middle axis has length 1.
        """
        alphas = [self.alphas[j] for j in children]
        sizes, alpha = np.array(list(map(len, alphas))), np.concatenate(alphas)[:, None, None]
        starts = starts_of(sizes)[:-1]

        def totals(by_value: Array) -> Array:
            return np.add.reduceat(by_value, starts).repeat(sizes, axis=0)

        contexts = [singles.sum(axis=1)[:, None, None], singles[:, None]]
        contexts += [] if counts is None else [counts]
        size, mass = sizes.repeat(sizes)[:, None, None], totals(alpha)
        needed = contexts if self.backoff or mass.min() <= 0 else contexts[-1:]
        levels = [(context, totals(context)) for context in needed]
        if self.backoff:
            strength = best_strengths(levels, size, starts).repeat(sizes)[:, None, None]
            return smooth(levels, size, strength=strength, left_out=left_out)
        return smooth(levels, size, alpha=alpha, mass=mass, left_out=left_out)
