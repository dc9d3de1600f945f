"""Trying each feature as SPODE's parent, by leave-one-out.

Leaving a row out changes only the tables of its class. So a row's other classes are scored by the
whole tables, and its class by tables in which every count is one less.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from nbcli.core.arrays import LOWEST, Array, log, starts_of
from nbcli.core.decision import log_losses
from nbcli.core.packing import join_lines
from nbcli.core.rows import Rows
from nbcli.core.smoothing import Smoothing
from nbcli.core.statistics import Statistics
from nbcli.scorer.superparents import Cells, StarTables, by_parent

MAX_MULTIPLIED_SIZE = 6  # with more values a feature, on average, looking terms up is faster


class ParentTrial:
    """Scores some of the rows that `stats` counted, each by the counts without it."""

    def __init__(self, rows: Rows, stats: Statistics, smoothing: Smoothing) -> None:
        self.rows = rows = rows[np.argsort(rows.labels, kind="stable")]
        self.stars = StarTables(stats, smoothing)
        self.pairs = pairs = self.stars.pairs
        self.cells, self.at_labels = Cells(rows, pairs), (np.arange(len(rows)), rows.labels)
        self.prior = np.tile(log(stats.classes + smoothing.classes), (len(rows), 1))
        less = log(np.maximum(stats.classes - 1, 0) + smoothing.classes)
        self.prior[self.at_labels] = less[rows.labels]
        self.alone = [log(self.stars.siblings.tables(None, left_out)) for left_out in (0, 1)]
        tables = [np.pad(logs, ((1, 0), (0, 0), (0, 0))) for logs in self.alone]
        self.naive = self._looked_up(tables, self.cells.numbers, np.zeros(len(rows), np.intp))
        self.indicators = None
        if pairs.starts[-1] <= MAX_MULTIPLIED_SIZE * len(pairs.sizes):
            self.indicators = np.zeros((len(rows), 1 + pairs.starts[-1]))
            self.indicators[np.arange(len(rows)), self.cells.numbers] = 1.0

    def losses(self, features: Sequence[int]) -> Array:
        """Work out each parent's mean log loss. Where a row lacks it, naive Bayes stands in."""
        rows, positions = self.rows, [self.pairs.features.index(j) for j in features]
        scores = (
            (
                self._looked_up(self._tables(i), self.cells.lines(i), self._codes(i))
                for i in positions
            )
            if self.indicators is None
            else self._multiplied(self.indicators, positions)
        )
        losses = [
            log_losses(self.prior + np.where(has[:, None], logs, self.naive), rows.labels)
            for has, logs in zip(map(rows.observed, features), scores)
        ]
        return np.average(losses, axis=1, weights=rows.mass)

    def _codes(self, position: int) -> Array:
        return np.maximum(self.cells.columns[position], 0)

    def _tables(self, position: int) -> list[Array]:
        """Make a parent's whole table, and its table of one row less."""
        values = slice(*self.pairs.starts[position : position + 2])
        return [
            self.stars.logs(position, self.alone[left_out][values, 0], left_out=left_out)
            for left_out in (0, 1)
        ]

    def _looked_up(self, tables: list[Array], lines: Array, parent: Array) -> Array:
        """Add up each row's terms, one line of the tables after another."""
        whole, offsets = by_parent(tables[0], parent)
        scores = join_lines(whole, lines, offsets=offsets)
        offsets += self.rows.labels * np.intp(len(whole))
        scores[self.at_labels] = join_lines(tables[1].T.ravel(), lines, offsets=offsets)
        return scores

    def _multiplied(self, indicators: Array, positions: list[int]) -> Iterator[Array]:
        """Add up each row's terms under every value of these parents, as products of matrices."""
        k, starts = self.pairs.n_classes, starts_of([self.pairs.sizes[i] for i in positions])
        logs = np.empty((2, k, starts[-1], indicators.shape[1]))
        for position, low, high in zip(positions, starts, starts[1:]):
            for table, stacked in zip(self._tables(position), logs):
                stacked[:, low:high] = table.take(self.cells.line_of(position), axis=0).T
        whole, less = np.maximum(logs, LOWEST, out=logs)  # 0 · -inf would be NaN
        sums = np.empty((k, len(indicators), starts[-1]))
        bounds = np.searchsorted(self.rows.labels, np.arange(k + 1))
        for c, (low, high) in enumerate(pairwise(bounds)):
            sums[c, :low] = indicators[:low] @ whole[c].T
            sums[c, low:high] = indicators[low:high] @ less[c].T
            sums[c, high:] = indicators[high:] @ whole[c].T
        sums[sums <= LOWEST] = -np.inf
        for position, start in zip(positions, starts):
            yield sums[:, np.arange(len(indicators)), start + self._codes(position)].T
