"""The event models, for the words of a text or for count columns (McCallum and Nigam, 1998)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from nbcli.core.arrays import Array, log, ranking, ratio, xlogy
from nbcli.core.rows import Rows
from nbcli.core.statistics import Tally
from nbcli.scorer.network import Factor, Term

EventModel = Literal["multinomial", "bernoulli", "complement"]


def vocabulary(tally: Tally, min_frequency: int, max_words: int | None) -> Array:
    """Whether each word is used: it is in enough rows, and among those in the most."""
    frequency = tally.having.sum(axis=1)
    used = frequency >= min_frequency if min_frequency > 1 else frequency > 0
    if max_words is not None:
        used[ranking(frequency)[max_words:]] = False
    return used


def inverse_frequency(tally: Tally) -> Array:
    """Each word's IDF: 1 + log((1 + rows) / (1 + rows with the word))."""
    return 1 + np.log((1 + tally.filled.sum()) / (1 + tally.having.sum(axis=1)))


@dataclass(frozen=True)
class Events:
    """What one use of each word adds to each class's score, and under Bernoulli what its absence
    adds, (words, classes). `log_smoothing_prior` is Σ α log θ."""

    present: Array
    absent: Array | None
    log_smoothing_prior: float

    @classmethod
    def estimate(cls, model: EventModel, tally: Tally, alpha: Array, used: Array) -> "Events":
        """The weights of the `used` words. The others add nothing."""
        alpha, used = (alpha * used)[:, None], used[:, None]
        if model == "bernoulli":
            overall = ratio(tally.having.sum(axis=1), tally.filled.sum(axis=-1), 0.5)[:, None]
            theta = np.minimum(ratio(tally.having + alpha, tally.filled + 2 * alpha, overall), 1)
            present, absent = (np.where(used, log(shares), 0.0) for shares in (theta, 1 - theta))
            return cls(present, absent, xlogy(alpha, theta * (1 - theta)).sum())
        totals = tally.totals * used
        if model == "complement":  # Rennie et al. (2003)
            totals = np.maximum(totals.sum(axis=1, keepdims=True) - totals, 0)
        theta = ratio(totals + alpha, (totals + alpha).sum(axis=0), 1 / max(used.sum(), 1))
        if model == "complement":  # a word that no other class has would otherwise score +inf
            return cls(np.where(used, -log(np.maximum(theta, 1e-300)), 0.0), None, 0.0)
        known = used & theta.any(axis=1, keepdims=True)
        return cls(np.where(known, log(theta), 0.0), None, xlogy(alpha, theta).sum())


@dataclass(frozen=True)
class Text(Factor):
    """One text column."""

    feature: int
    events: Events

    @cached_property
    def _gains(self) -> Array:
        """What using a word adds, over not using it. Impossible absences are counted apart."""
        present, absent = self.events.present, self.events.absent
        return present if absent is None else present - np.where(np.isinf(absent), 0.0, absent)

    def terms(self, rows: Rows) -> Iterator[Term]:
        bag, absent = rows.bag(self.feature), self.events.absent
        owners, uses = bag.owners, bag.counts if absent is None else 1.0

        def summed(weights: Array) -> Array:
            sums = [
                np.bincount(owners, of_class[bag.words] * uses, len(bag)) for of_class in weights.T
            ]
            return np.stack(sums, axis=1).astype(float)

        logs = summed(self._gains)
        if absent is not None:
            needed = np.isinf(absent)
            logs += np.where(needed, 0.0, absent).sum(axis=0)
            if needed.any():
                logs[summed(needed) < needed.sum(axis=0)] = -np.inf
            logs[~bag.present] = 0.0
        yield Term(self.feature, logs)

    def word_weights(self) -> dict[int, Array]:
        return {self.feature: self._gains}

    def log_smoothing_prior(self) -> float:
        return self.events.log_smoothing_prior


@dataclass(frozen=True)
class Counts(Factor):
    """Count columns, which together are the words of one document."""

    features: tuple[int, ...]
    events: Events

    def terms(self, rows: Rows) -> Iterator[Term]:
        present, absent = self.events.present, self.events.absent
        for i, j in enumerate(self.features):
            counts = rows.array(j)
            logs, used = np.zeros((len(rows), present.shape[1])), np.flatnonzero(counts > 0)
            if absent is None:
                logs[used] = counts[used, None] * present[i]
            else:
                logs[used], logs[counts == 0] = present[i], absent[i]
            yield Term(j, logs)

    def log_smoothing_prior(self) -> float:
        return self.events.log_smoothing_prior
