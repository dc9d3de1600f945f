"""Trying each feature as SPODE's parent, by leave-one-out.

Leaving a row out changes only the tables of its class. So a row's other classes are scored by the
whole tables, and its class by tables in which every count is one less.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from nbcli.core.arrays import LOWEST, Array, log, starts_of
from nbcli.core.decision import log_losses
from nbcli.core.rows import Rows
from nbcli.core.smoothing import Smoothing
from nbcli.core.statistics import Statistics
from nbcli.models.estimates import Stars

MAX_MULTIPLIED_SIZE = 6  # with more values a feature, on average, looking terms up is faster


class ParentTrial:
    """Scores some of the rows that `stats` counted, each by the counts without it."""

    def __init__(self, rows: Rows, stats: Statistics, smoothing: Smoothing) -> None:
        self.rows = rows = rows[np.argsort(rows.labels, kind="stable")]
        self.stars = stars = Stars(stats, smoothing)
        self.layout, self.codes = stars.layout, rows.matrix(stars.layout.features).T
        self.numbers = self.layout.numbered(self.codes)
        self.is_own = rows.labels[:, None] == np.arange(len(stats.classes))
        self.prior = log(np.maximum(stats.classes - self.is_own, 0) + smoothing.classes)
        alone = (smoothing.tables(self.layout.features, stars.singles, None, n) for n in (0, 1))
        self.alone = [np.pad(log(shares[:, 0]), ((1, 0), (0, 0))) for shares in alone]
        self.naive = self._looked_up(self.alone, self.numbers)
        self.indicators = None
        if len(stars.singles) <= MAX_MULTIPLIED_SIZE * len(self.codes):
            self.indicators = np.zeros((len(rows), 1 + len(stars.singles)))
            self.indicators[np.arange(len(rows)), self.numbers] = 1.0

    def losses(self, features: Sequence[int]) -> Array:
        """Work out each parent's mean log loss. Where a row lacks it, naive Bayes stands in."""
        rows, positions = self.rows, [self.layout.features.index(j) for j in features]
        if self.indicators is None:
            scores: Iterator[Array] = map(self._under, positions)
        else:
            scores = self._multiplied(self.indicators, positions)
        losses = [
            log_losses(self.prior + np.where(has[:, None], logs, self.naive), rows.labels)
            for has, logs in zip(map(rows.observed, features), scores)
        ]
        return np.average(losses, axis=1, weights=rows.mass)

    def _tables(self, position: int) -> list[Array]:
        """Make a parent's whole table, and its table of one row less."""
        values = slice(*self.layout.starts[position : position + 2] + 1)
        return [self.stars.table(position, self.alone[n][values], left_out=n) for n in (0, 1)]

    def _under(self, position: int) -> Array:
        """Add up each row's terms under one parent, by looking them up."""
        tables, lines = self._tables(position), self.layout.lines(self.numbers, position)
        lines += self.codes[position] * np.intp(tables[0].shape[1])
        return self._looked_up([table.reshape(-1, table.shape[2]) for table in tables], lines)

    def _looked_up(self, tables: list[Array], lines: Array) -> Array:
        whole, less = tables
        scores = np.zeros(self.is_own.shape)
        for of_feature in lines:
            scores += whole.take(of_feature, axis=0)
        scores[self.is_own] = less.take(lines * less.shape[1] + self.rows.labels).sum(axis=0)
        return scores

    def _multiplied(self, indicators: Array, positions: list[int]) -> Iterator[Array]:
        """Add up each row's terms under every value of these parents, as products of matrices."""
        (n_rows, width), k = indicators.shape, self.is_own.shape[1]
        starts = starts_of(np.diff(self.layout.starts)[positions])
        logs = np.empty((2, k, starts[-1], width))
        for position, low, high in zip(positions, starts, starts[1:]):
            lines = self.layout.lines(np.arange(width), position)
            for table, stacked in zip(self._tables(position), logs):
                stacked[:, low:high] = table.take(lines, axis=1).transpose(2, 0, 1)
        whole, less = np.maximum(logs, LOWEST, out=logs)  # 0 · -inf would be NaN
        sums = np.empty((k, n_rows, starts[-1]))
        bounds = np.searchsorted(self.rows.labels, np.arange(k + 1))
        for c, (low, high) in enumerate(pairwise(bounds)):
            sums[c, :low] = indicators[:low] @ whole[c].T
            sums[c, low:high] = indicators[low:high] @ less[c].T
            sums[c, high:] = indicators[high:] @ whole[c].T
        sums[sums <= LOWEST] = -np.inf
        for position, start in zip(positions, starts):
            yield sums[:, np.arange(n_rows), start + self.codes[position]].T
