"""From counts to probabilities: additive and back-off smoothing."""

from collections.abc import Sequence

import numpy as np

from nbcli.core.arrays import Array, log, ratio, starts_of, xlogy
from nbcli.support.frozen import frozen

STRENGTHS = 4.0 ** np.arange(-1, 6)  # the values of m that back-off chooses from

Level = tuple[Array, Array]  # a value's count in a context, and the context's total


def backed_off(levels: Sequence[Level], base: Array, strength: Array | float) -> Array:
    """Estimate a value's probability in the last of ever narrower contexts.

    Each level gives (n + m · the estimate before) / (N + m), where m is the `strength`. Where that
    is 0 / 0, the estimate before stands.
    """
    for count, total in levels:
        base = ratio(count + strength * base, total + strength, base)
    return base


def best_strengths(levels: Sequence[Level], size: Array | float, starts: Array) -> Array:
    """Choose the m of highest leave-one-out likelihood for each block of the first axis.

    The first level has the counts over all classes, of a feature with `size` values.
    """
    counts, fits, ((count, total), *less) = levels[-1][0], [], _less(levels, 1)
    for strength in STRENGTHS:
        fit = xlogy(counts, backed_off(less, (count + 1) / (total + size), strength))
        fits.append(np.add.reduceat(fit.reshape(len(fit), -1).sum(axis=1), starts))
    return STRENGTHS[np.argmax(np.round(fits, 8), axis=0)]


def _less(levels: Sequence[Level], rows: float) -> Sequence[Level]:
    """Take so many rows out of every count, which gives leave-one-out estimates."""
    return [((n - rows).clip(0), (N - rows).clip(0)) for n, N in levels] if rows else levels


@frozen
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
        if not self.backoff and mass.min() > 0:
            ((count, total),) = _less([(contexts[-1], totals(contexts[-1]))], left_out)
            return (count + alpha) / (total + mass)
        levels = [(context, totals(context)) for context in contexts]
        (count, total), *narrower = _less(levels, left_out)
        base = (count + 1) / (total + size)
        if self.backoff:
            strength = best_strengths(levels, size, starts).repeat(sizes)[:, None, None]
            return backed_off(narrower, base, strength)
        return ratio(narrower[-1][0] + alpha, narrower[-1][1] + mass, backed_off(narrower, base, 0))
