"""Yardsticks give the cells in which a column's rows are counted to measure its drift."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import pairwise, repeat

import numpy as np

from nbcli.columns.schema import Column
from nbcli.core.arrays import Array, ranking, ratio
from nbcli.core.rows import Rows
from nbcli.core.statistics import Statistics, Tally
from nbcli.learning.model import TrainedModel
from nbcli.learning.records.baseline import Quantiles

MAX_COMMON_VALUES = 20
MAX_COMMON_WORDS = 50
MIN_ROWS_OF_COMMON_VALUE = 10  # where a column has more values than can get a cell each
UNFAMILIAR_SHARE = 0.1  # of texts that may have no known word, where no baseline has counted them
MAX_DEVIATIONS = 4.0  # from training's mean; a value further out counts as this far
NORMAL_DECILES = (-1.2816, -0.8416, -0.5244, -0.2533, 0.0, 0.2533, 0.5244, 0.8416, 1.2816)
MISSING, UNSEEN = "(missing)", "(unseen)"

CellWeights = tuple[str, float, float]  # a cell's name, its weight in training, and its weight now


@dataclass(frozen=True)
class Yardstick(ABC):
    """A yardstick divides one feature into cells.

    `trained` is what `count` would give for the training rows, which are worth `n_rows` rows.
    """

    column: Column
    n_rows: float
    trained: Array

    @abstractmethod
    def count(self, rows: Rows, feature: int) -> Array:
        """Count new rows. The counts of several batches add."""

    @abstractmethod
    def compare(self, counts: Array, unseen_share: float) -> list[CellWeights]:
        """List the cells, given the summed counts of the new rows.

        `unseen_share` of those rows were encoded as missing because their value was unknown.
        """

    def moments(self, counts: Array) -> str:
        """Say how the mean and the spread changed, if the cells are only inferred from those."""
        return ""


@dataclass(frozen=True)
class Ranges(Yardstick):
    """A number's cells are ranges, each up to and including one of the `cuts`, and the gaps."""

    cuts: Array

    @classmethod
    def of(cls, column: Column, n_rows: float, quantiles: Quantiles, missing: float) -> "Ranges":
        """Cut at the deciles. A value that a tenth of the rows have gets a cell to itself."""
        places = quantiles.places(10)
        values, under, up_to = (
            array[places] for array in (quantiles.values, quantiles.under, quantiles.up_to)
        )
        common = up_to - under >= quantiles.total / 10 * (1 - 1e-9)
        cuts = np.concatenate([values, np.nextafter(values[common], -np.inf)])
        order = np.argsort(cuts, kind="stable")
        ends = np.concatenate([up_to, under[common]])[order]
        weights = np.diff(ends, prepend=0.0, append=quantiles.total).clip(min=0)
        return cls(column, n_rows, np.append(weights, missing), cuts[order])

    def count(self, rows: Rows, feature: int) -> Array:
        values, weights = rows.array(feature), rows.weights
        masks = (values <= cut for cut in (*self.cuts.tolist(), math.inf))
        ends = [np.count_nonzero(mask) if weights is None else weights @ mask for mask in masks]
        total = len(rows) if weights is None else weights.sum()
        return np.diff(np.array([0.0, *ends, total])).clip(min=0)

    def compare(self, counts: Array, unseen_share: float) -> list[CellWeights]:
        names = [*_range_names(self.column, self.cuts.tolist()), MISSING]
        *ranges, missing = zip(names, self.trained, counts)
        rounding = 1e-12 * self.trained.sum()
        return [*(cell for cell in ranges if cell[1] + cell[2] > rounding), missing]


def _range_names(column: Column, cuts: list[float]) -> list[str]:
    """Name the ranges around rising cuts. Two neighbouring floats enclose a single value.

    >>> _range_names(Column("x", "number"), [math.nextafter(0, -1), 0, 2.5])
    ['< 0', '0', '> 0, ≤ 2.5', '> 2.5']
    """
    singles = {low: high for low, high in pairwise(cuts) if math.nextafter(low, math.inf) == high}
    names = []
    for low, high in pairwise([-math.inf, *cuts, math.inf]):
        bounds = [f"> {column.show(low)}"] if low > -math.inf else []
        if high < math.inf:
            sign = "<" if high in singles else "≤"
            bounds.append(f"{sign} {column.show(singles.get(high, high))}")
        names.append(column.show(high) if low in singles else ", ".join(bounds) or "any value")
    return names


@dataclass(frozen=True)
class Values(Yardstick):
    """A category's cells are its `common` values, the rarer ones, the gaps and the unseen values.

    `singletons` is the weight of the training rows whose value no other row has. Each such value
    would be unseen without its row, so new rows may have that share of unseen values (Good and
    Turing), and a column of many codes does not seem to drift.
    """

    common: Array
    singletons: float

    @classmethod
    def of(
        cls, column: Column, n_rows: float, weights: Array, missing: float, row_weight: float
    ) -> "Values":
        """Choose the cells from the training weight of each value."""
        if len(column.values) <= MAX_COMMON_VALUES:
            common = np.arange(len(column.values))
        else:
            common = _commonest(weights / row_weight, MAX_COMMON_VALUES)
        rare = np.delete(weights, common)
        trained = np.append(weights[common], [rare.sum(), missing])
        return cls(column, n_rows, trained, common, rare[rare < 1.5 * row_weight].sum())

    def count(self, rows: Rows, feature: int) -> Array:
        codes = rows.array(feature).astype(np.intp) + 1
        counts = np.bincount(codes, rows.weights, self.column.size + 1)
        missing, known = counts[0], counts[1:]
        return np.append(known[self.common], [np.delete(known, self.common).sum(), missing])

    def compare(self, counts: Array, unseen_share: float) -> list[CellWeights]:
        *common, rare, missing = zip(self.trained, counts)
        unseen = min(unseen_share * counts.sum(), missing[1])
        expected = min(unseen_share * self.trained.sum(), self.singletons)
        cells = [(self.column.values[code], *pair) for code, pair in zip(self.common, common)]
        if len(cells) < len(self.column.values):
            cells.append(("(rarer values)", rare[0] - expected, rare[1]))
        return [*cells, (MISSING, missing[0], missing[1] - unseen), (UNSEEN, expected, unseen)]


@dataclass(frozen=True)
class Words(Yardstick):
    """A text's cells are its `common` words, the rarer ones, the gaps and the unseen texts.

    The words share out the weight of the rows that have a `known` word; any other text is unseen.
    As in `Values`, what only one training row had may be absent from new rows: those are the
    `singletons` among the rarer words, and the `unfamiliar` texts, which had no other word.
    """

    common: Array
    known: Array
    singletons: float
    unfamiliar: float

    @classmethod
    def of(
        cls, column: Column, n_rows: float, tally: Tally, stats: Statistics, unfamiliar: float
    ) -> "Words":
        """Choose the cells from the training weight of the rows that have each word."""
        having, filled, total = tally.having.sum(axis=1), tally.filled.sum(), stats.classes.sum()
        row_weight = total / stats.n_rows
        common = _commonest(having / row_weight, MAX_COMMON_WORDS)
        rare = np.delete(having, common)
        trained = np.append(having[common], [rare.sum(), filled, max(total - filled, 0.0), 0.0])
        singletons = rare[rare < 1.5 * row_weight].sum()
        return cls(column, n_rows, trained, common, having > 0, singletons, min(unfamiliar, filled))

    def count(self, rows: Rows, feature: int) -> Array:
        bag, mass = rows.bag(feature), rows.mass
        owners = bag.owners
        having = np.bincount(bag.words, mass[owners], self.column.size) * self.known
        worded = np.bincount(owners, self.known[bag.words], len(bag)) > 0
        texts = [mass @ worded, mass @ ~bag.present, mass @ (bag.present & ~worded)]
        return np.concatenate([having[self.common], [np.delete(having, self.common).sum()], texts])

    def compare(self, counts: Array, unseen_share: float) -> list[CellWeights]:
        trained, n_common = self.trained.copy(), len(self.common)
        rare_per_common = counts[n_common] / (counts[:n_common].sum() or 1.0)
        rare = rare_per_common * trained[:n_common].sum() if n_common else trained[n_common]
        trained[n_common] = np.clip(rare, trained[n_common] - self.singletons, trained[n_common])
        expected = min(counts[-1] / counts[-3:].sum() * trained[-3:].sum(), self.unfamiliar)
        trained[-3:] += -expected, 0.0, expected
        words = [self.column.values[code] for code in self.common]
        names = [*words, "(rarer words)", MISSING, UNSEEN]
        return list(zip(names, _shared_out(trained), _shared_out(counts)))


def _commonest(n_rows: Array, limit: int) -> Array:
    """Pick the rising codes of the values that have the most rows, and enough of them."""
    n_frequent = np.count_nonzero(n_rows >= MIN_ROWS_OF_COMMON_VALUE)
    return np.sort(ranking(n_rows)[: min(n_frequent, limit)])


def _shared_out(counts: Array) -> Array:
    """Turn the counts of `Words` into weights of rows, by sharing out the rows that have words."""
    words, worded, others = counts[:-3], counts[-3], counts[-2:]
    shares = ratio(words, words.sum()) if words.any() else np.arange(len(words)) == len(words) - 1
    return np.append(shares * worded, others)


@dataclass(frozen=True)
class Presence(Yardstick):
    """A count's cells are zero and more, where the model has no baseline to say how much more."""

    def count(self, rows: Rows, feature: int) -> Array:
        values = rows.array(feature)
        return np.array([rows.mass @ mask for mask in (values == 0, values > 0, np.isnan(values))])

    def compare(self, counts: Array, unseen_share: float) -> list[CellWeights]:
        return list(zip(["0", "> 0", MISSING], self.trained, counts))


@dataclass(frozen=True)
class Spread(Yardstick):
    """A number is judged by its mean and deviation where the model has no baseline and no bins.

    The shape is unknown, so both sides are taken for normal curves. Only what a skewed column
    cannot feign counts as a change: a moved mean, a wider spread, or a single value throughout.
    """

    mean: float
    deviation: float
    varied_share: float  # of the training values; at least this share differs from any one value

    @classmethod
    def of(cls, column: Column, n_rows: float, stats: Statistics, feature: int) -> "Spread":
        """Take the mean, the deviation and the number of distinct values from a model's counts."""
        present, mean, variance = stats.moments[feature].overall()
        trained = np.array([present, max(stats.classes.sum() - present, 0.0)])
        varied_share = max(len(stats.histograms[feature].keys) - 1, 0) / stats.n_rows
        return cls(column, n_rows, trained, mean, math.sqrt(variance), varied_share)

    def count(self, rows: Rows, feature: int) -> Array:
        """Sum the weights with a value and with none, and then the powers of the deviations."""
        known = rows.observed(feature)
        mass, scale = rows.mass[known], self.deviation or 1e-9 * max(abs(self.mean), 1)
        deviations = rows.array(feature)[known] - self.mean
        scores = deviations.clip(-MAX_DEVIATIONS * scale, MAX_DEVIATIONS * scale) / scale
        sums = [mass @ power for power in (scores, scores**2, deviations, deviations**2)]
        return np.array([mass.sum(), rows.mass[~known].sum(), *sums])

    def compare(self, counts: Array, unseen_share: float) -> list[CellWeights]:
        mean, square = ratio(counts[2:4], counts[0]).tolist()
        if counts[0] and square - mean**2 < 1e-9 and abs(mean) < 1:
            # Every value is the same. Cantelli's inequality bounds its share in training.
            others = max(mean**2 / (1 + mean**2), self.varied_share)
            before, after = np.array([1 - others, others]), np.array([1.0, 0.0])
        else:
            width = math.sqrt(2 * max(square - mean**2, 1.0))
            ends = [(1 + math.erf((decile - mean) / width)) / 2 for decile in NORMAL_DECILES]
            before, after = np.full(10, 0.1), np.diff([0.0, *ends, 1.0])
        cells = zip(repeat("(any value)"), before * self.trained[0], after * counts[0])
        return [*cells, (MISSING, self.trained[1], counts[1])]

    def moments(self, counts: Array) -> str:
        moved, square = ratio(counts[4:], counts[0]).tolist()
        # What is left of a difference between nearly equal numbers is only rounding.
        mean = (self.mean + moved) * (abs(self.mean + moved) > 1e-9 * abs(self.mean))
        deviation = math.sqrt(square - moved**2) if square - moved**2 > 1e-9 * square else 0.0
        before, after = self.column.show(self.mean), self.column.show(mean + 0.0)
        return f"mean from {before} to {after}, spread from {self.deviation:.5g} to {deviation:.5g}"


def yardstick(model: TrainedModel, feature: int) -> Yardstick:
    """Build a feature's yardstick from the baseline and the counts, or from the counts alone."""
    stats, baseline, column = model.learned.stats, model.baseline, model.schema.features[feature]
    total, n_rows = float(stats.classes.sum()), float(stats.n_rows)
    row_weight = total / n_rows
    if baseline is not None and feature in baseline.numbers:
        missing = baseline.missing[feature]
        return Ranges.of(column, baseline.n_rows, baseline.numbers[feature], missing)
    if baseline is not None and not math.isclose(row_weight, 1):
        n_rows = baseline.n_rows
    if feature in stats.moments:
        return Spread.of(column, n_rows, stats, feature)
    if feature in stats.tallies:
        tally = stats.tallies[feature]
        if column.type == "text":
            unfamiliar = UNFAMILIAR_SHARE * total
            if baseline is not None:
                unfamiliar = baseline.unfamiliar[feature]
            return Words.of(column, n_rows, tally, stats, unfamiliar)
        positive, filled = tally.having.sum(), tally.filled.sum()
        trained = np.array([filled - positive, positive, total - filled])
        return Presence(column, n_rows, trained.clip(min=0))
    counts = stats.singles[feature].sum(axis=1)
    missing = max(total - counts.sum(), 0.0)
    if baseline is not None and model.settings.em:  # EM's counts include the gaps that it filled
        missing = baseline.missing[feature]
        counts = ratio(counts, counts.sum()) * max(total - missing, 0.0)
    if feature in model.coder.cuts:
        return Ranges(column, n_rows, np.append(counts, missing), model.coder.cuts[feature])
    return Values.of(column, n_rows, counts, missing, row_weight)
