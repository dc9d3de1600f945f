"""The cells that a column's rows are counted in to measure drift, and training's weight in each."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from nbcli.core.arrays import Array, ranking, ratio
from nbcli.core.rows import Rows
from nbcli.data.schema import Column
from nbcli.learning.model import TrainedModel
from nbcli.learning.records.baseline import Quantiles

MAX_COMMON_VALUES = 20
MAX_COMMON_WORDS = 50
MIN_ROWS_OF_COMMON_VALUE = 10  # where a column has more values than can get a cell each
MAX_DEVIATIONS = 4.0  # from training's mean; a value further out counts as this far
NORMAL_DECILES = (-1.2816, -0.8416, -0.5244, -0.2533, 0.0, 0.2533, 0.5244, 0.8416, 1.2816)
MISSING, UNSEEN = "(missing)", "(unseen)"


@dataclass(frozen=True)
class Yardstick(ABC):
    """One feature's cells, with the weight `trained` in each. That is worth `n_rows` rows."""

    column: Column
    n_rows: float
    trained: Array

    @abstractmethod
    def count(self, rows: Rows, feature: int) -> Array:
        """Count new rows. The counts of several batches add."""

    @abstractmethod
    def compare(self, counts: Array, unseen: float) -> tuple[list[str], Array, Array]:
        """Name the cells, and give training's weight and the new rows' weight in each.

        The weight `unseen` is of the new cells that were encoded as missing for being unknown.
        """


@dataclass(frozen=True)
class Ranges(Yardstick):
    """Ranges of a number, each up to and including one of the `cuts`, and then the gaps."""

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

    def compare(self, counts: Array, unseen: float) -> tuple[list[str], Array, Array]:
        names = [*_range_names(self.column, self.cuts.tolist()), MISSING]
        used = np.append((self.trained + counts)[:-1] > 1e-12 * self.trained.sum(), True)
        return [name for name, kept in zip(names, used) if kept], self.trained[used], counts[used]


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
    """The `common` values of a category, then the rarer ones, the gaps and the unseen."""

    common: Array

    @classmethod
    def of(
        cls, column: Column, n_rows: float, counts: Array, missing: float, row_weight: float
    ) -> "Values":
        """Take the cells from the weight of each value.

        A value that one row has would be unseen without that row. So such rows say how many
        unseen values to expect (Good and Turing), and a column of codes does not seem to drift.
        """
        is_narrow = len(counts) <= MAX_COMMON_VALUES
        single = counts < 1.5 * min(row_weight, max(counts[counts > 0].min(initial=math.inf), 1))
        often = ~single if is_narrow else counts >= MIN_ROWS_OF_COMMON_VALUE * row_weight
        common = np.sort(ranking(counts)[: min(np.count_nonzero(often), MAX_COMMON_VALUES)])
        rare = np.delete(np.where(single, 0.0, counts), common).sum()
        trained = np.append(counts[common], [rare, missing, counts[single].sum()])
        return cls(column, n_rows, trained, common)

    def count(self, rows: Rows, feature: int) -> Array:
        codes = rows.array(feature).astype(np.intp) + 1
        counts = np.bincount(codes, rows.weights, self.column.size + 1)
        rare = np.delete(counts[1:], self.common).sum()
        return np.append(counts[1:][self.common], [rare, counts[0], 0.0])

    def compare(self, counts: Array, unseen: float) -> tuple[list[str], Array, Array]:
        counts, unseen = counts.copy(), min(unseen, counts[-2])
        counts[-2:] += -unseen, unseen
        names = [self.column.values[code] for code in self.common.tolist()]
        if len(names) == len(self.column.values):
            return [*names, MISSING, UNSEEN], np.delete(self.trained, -3), np.delete(counts, -3)
        rare = "(rarer words)" if self.column.type == "text" else "(rarer values)"
        return [*names, rare, MISSING, UNSEEN], self.trained, counts


@dataclass(frozen=True)
class Words(Values):
    """A text's common words and its rarer ones, which share the weight of the rows that have any.

    Then come the gaps, and the texts with no known word. `known` marks the words that were counted.
    """

    known: Array

    @classmethod
    def of_tally(
        cls, column: Column, n_rows: float, having: Array, rows: Array, row_weight: float
    ) -> "Words":
        """`rows` are the weights of the rows with known words, with no text, and with others."""
        often = np.count_nonzero(having >= MIN_ROWS_OF_COMMON_VALUE * row_weight)
        common = np.sort(ranking(having)[: min(often, MAX_COMMON_WORDS)])
        rare = np.delete(having * (having >= 1.5 * row_weight), common).sum()
        trained = np.concatenate([having[common], [rare], rows])
        return cls(column, n_rows, _shared_out(trained), common, having > 0)

    def count(self, rows: Rows, feature: int) -> Array:
        bag, mass = rows.bag(feature), rows.mass
        owners = bag.owners
        having = np.bincount(bag.words, mass[owners], self.column.size) * self.known
        worded = np.bincount(owners, self.known[bag.words], len(bag)) > 0
        kinds = [mass @ worded, mass @ ~bag.present, mass @ (bag.present & ~worded)]
        return np.concatenate([having[self.common], [np.delete(having, self.common).sum()], kinds])

    def compare(self, counts: Array, unseen: float) -> tuple[list[str], Array, Array]:
        return super().compare(_shared_out(counts), 0.0)


def _shared_out(counts: Array) -> Array:
    """Scale the words' counts to the weight of the rows that have words, which follows them."""
    words, worded = counts[:-3], counts[-3]
    shares = ratio(words, words.sum()) if words.any() else np.arange(len(words)) == len(words) - 1
    return np.append(shares * worded, counts[-2:])


@dataclass(frozen=True)
class Presence(Yardstick):
    """Whether a count is zero, which is all that a model with no baseline knows of it."""

    def count(self, rows: Rows, feature: int) -> Array:
        values = rows.array(feature)
        return np.array([rows.mass @ mask for mask in (values == 0, values > 0, np.isnan(values))])

    def compare(self, counts: Array, unseen: float) -> tuple[list[str], Array, Array]:
        return ["0", "> 0", MISSING], self.trained, counts


@dataclass(frozen=True)
class Spread(Yardstick):
    """A number's mean and deviation, which are all that a model with no baseline knows of it.

    Its shape is unknown, so both sides are taken for normal curves. Only what a skewed column
    cannot feign counts as a change: a moved mean, a wider spread, or a single value throughout.
    """

    mean: float
    deviation: float

    def count(self, rows: Rows, feature: int) -> Array:
        known = rows.observed(feature)
        mass, scale = rows.mass[known], self.deviation or 1e-9 * max(abs(self.mean), 1)
        limit = MAX_DEVIATIONS * scale
        scores = (rows.array(feature)[known] - self.mean).clip(-limit, limit) / scale
        return np.array([mass.sum(), rows.mass[~known].sum(), mass @ scores, mass @ scores**2])

    def compare(self, counts: Array, unseen: float) -> tuple[list[str], Array, Array]:
        mean, square = ratio(counts[2:], counts[0]).tolist()
        if counts[0] and square - mean**2 < 1e-9 and abs(mean) < 1:
            # By Cantelli's inequality, at least this share of training had another value.
            others = mean**2 / (1 + mean**2)
            value = round(self.mean + mean * self.deviation, 9) + 0.0
            names = [self.column.show(value), "(other values)"]
            before, after = np.array([1 - others, others]), np.array([1.0, 0.0])
        else:
            cuts = [self.mean + decile * self.deviation for decile in NORMAL_DECILES]
            width = math.sqrt(2 * max(square - mean**2, 1.0))
            ends = [(1 + math.erf((decile - mean) / width)) / 2 for decile in NORMAL_DECILES]
            names = _range_names(self.column, cuts)
            before, after = np.full(10, 0.1), np.diff([0.0, *ends, 1.0])
        return (
            [*names, MISSING],
            np.append(before * self.trained[0], self.trained[1]),
            np.append(after * counts[0], counts[1]),
        )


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
        present, mean, variance = stats.moments[feature].overall()
        trained = np.array([present, max(total - present, 0.0)])
        return Spread(column, n_rows, trained, mean, math.sqrt(variance))
    if feature in stats.tallies:
        tally = stats.tallies[feature]
        having, filled = tally.having.sum(axis=1), float(tally.filled.sum())
        if column.type == "count":
            trained = np.array([filled - having[0], having[0], total - filled])
            return Presence(column, n_rows, trained.clip(min=0))
        unfamiliar = 0.0 if baseline is None else baseline.unfamiliar[feature]
        kinds = np.array([filled - unfamiliar, total - filled, unfamiliar]).clip(min=0)
        return Words.of_tally(column, n_rows, having, kinds, row_weight)
    counts = stats.singles[feature].sum(axis=1)
    missing = max(total - counts.sum(), 0.0)
    if baseline is not None and model.settings.em:  # EM's counts include the gaps that it filled
        missing = baseline.missing[feature]
        counts = ratio(counts, counts.sum()) * max(total - missing, 0.0)
    if feature in model.coder.cuts:
        return Ranges(column, n_rows, np.append(counts, missing), model.coder.cuts[feature])
    return Values.of(column, n_rows, counts, missing, row_weight)
