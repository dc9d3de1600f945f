"""Texts, and categories with too many values for the deep tables: each given the class alone."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nbcli.core.arrays import Array, log, ratio, slices, sum_by
from nbcli.core.events import Events, Text, vocabulary
from nbcli.core.network import Factor, Term
from nbcli.core.rows import Rows
from nbcli.core.smoothing import STRENGTHS
from nbcli.core.statistics import Statistics, Tally
from nbcli.models.base import Task

LEAST_ALPHA = 1e-3  # a term of -inf could not be weighted
TEXT_STRENGTHS = 4.0 ** -np.arange(5)  # what the words' pseudo-counts may be multiplied by


@dataclass(frozen=True)
class Category(Factor):
    """log P(x | c) - log P(x), where P(c | x) backs off to P(c) with the given strength.

    With a mask of `values`, the others have no term.
    """

    feature: int
    counts: Array
    strength: float
    weight: float = 1.0
    values: Array | None = None

    @cached_property
    def _prior(self) -> Array:
        return (self.counts.sum(axis=0) + 1) / (self.counts.sum() + self.counts.shape[1])

    def _logs(self, counts: Array, rows: Rows) -> Array:
        totals = counts.sum(axis=1, keepdims=True)
        logs = np.log((counts / self._prior + self.strength) / (totals + self.strength))
        return logs * rows.observed(self.feature)[:, None]

    def terms(self, rows: Rows) -> Iterator[Term]:
        counts = self.counts if self.values is None else self.counts * self.values[:, None]
        logs = self._logs(counts[rows.array(self.feature)], rows)
        yield Term(self.feature, self.weight * logs)

    def left_out(self, rows: Rows) -> Array:
        """Each row's term from the counts without it, (rows, classes)."""
        counts = self.counts[rows.array(self.feature)]
        counts[np.arange(len(rows)), rows.labels] -= rows.mass
        return self._logs(np.maximum(counts, 0), rows)

    def tuned(self, rows: Rows) -> "Category":
        """With the strength of highest leave-one-out likelihood."""
        tried, own = [replace(self, strength=m) for m in STRENGTHS.tolist()], np.arange(len(rows))
        return max(tried, key=lambda one: one.left_out(rows)[own, rows.labels] @ rows.mass)


@dataclass(frozen=True)
class Offset(Factor):
    """A feature's part of the classes' offsets, where there is no axis to carry them."""

    feature: int
    logs: Array

    def terms(self, rows: Rows) -> Iterator[Term]:
        yield Term(self.feature, self.logs * rows.observed(self.feature)[:, None])


def _words(
    stats: Statistics, feature: int, task: Task, strength: float
) -> tuple[Tally, Array, Array]:
    """A text's counts, its pseudo-counts and which of its words are used."""
    tally, settings = stats.tallies[feature], task.settings
    used = vocabulary(tally, settings.min_frequency, settings.max_words)
    return tally, np.maximum(task.smoothing.alphas[feature], LEAST_ALPHA) * strength, used


def text_factor(
    stats: Statistics, feature: int, task: Task, strength: float, weight: float
) -> Text:
    """A multinomial bag of words, weighted."""
    events = Events.estimate("multinomial", *_words(stats, feature, task, strength))
    return Text(feature, replace(events, present=events.present * weight))


def text_left_out(
    stats: Statistics, feature: int, task: Task, rows: Rows, unit: float, strength: float
) -> Array:
    """Each row's term from the counts without it. A word that no other row has is unseen."""
    tally, alpha, used = _words(stats, feature, task, strength)
    bag, k = rows.bag(feature), len(stats.classes)
    owners, mass = bag.owners, rows.mass * unit
    removed = bag.counts * used[bag.words] * mass[owners]
    sizes = np.tile(used @ tally.totals + used @ alpha, (len(rows), 1))
    sizes[np.arange(len(rows)), rows.labels] -= np.bincount(owners, removed, len(rows))
    found = np.zeros((len(rows), k))
    for part in slices(len(owners), (1 << 20) // k):
        words, own = bag.words[part], owners[part]
        counts = tally.totals[words]
        counts[np.arange(len(own)), rows.labels[own]] -= removed[part]
        uses = bag.counts[part] * used[words] * (counts.sum(axis=1) > 1e-9 * removed[part])
        shares = ratio(np.maximum(counts, 0) + alpha[words, None], sizes[own], 1.0)
        found += sum_by(own, log(shares) * uses[:, None], len(rows))
    return found
