"""The bins in which a column's rows are counted, to measure its drift."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from nbcli.columns.schema import Column
from nbcli.core.arrays import Array, ranking, ratio
from nbcli.core.calendar import LABELS
from nbcli.core.rows import Rows
from nbcli.core.statistics import Statistics
from nbcli.drift.baseline import Baseline, DatePart, Quantiles, part_values, scaled

MAX_COMMON_VALUES = 20
MAX_COMMON_WORDS = 50
MIN_ROWS_OF_COMMON_VALUE = 10  # where a column has more values than can get a bin each
MAX_DEVIATIONS = 4.0  # from training's mean; a value further out counts as this far
NORMAL_DECILES = (-1.2816, -0.8416, -0.5244, -0.2533, 0.0, 0.2533, 0.5244, 0.8416, 1.2816)
MISSING, UNSEEN = "(missing)", "(unseen)"

Bin = tuple[str, float, float]  # a bin's name, its weight in training, and its weight now
Show = Callable[[float], str]  # writes one of a column's numbers or dates
MAX_DAYS_AHEAD = 3653  # ten years past the training dates; a later date is taken for a fault
MIN_LATER_SHARE = 0.3  # of new rows, in or after training's last tenth, if the date is moving on
MIN_DAYS = {"hour": 2, "weekday": 14, "month": 330}  # a shorter extract has only some of the cycle
COUNTED_DAYS = 1024  # days are counted in a cycle of this length


class Bins(ABC):
    """One feature's bins for the cells that are filled. Missing cells are counted apart."""

    @abstractmethod
    def count(self, rows: Rows, feature: int) -> Array:
        """Count new rows. The counts of several batches add."""

    @abstractmethod
    def compare(self, counts: Array, unseen: float) -> list[Bin]:
        """List the bins, given the new rows' counts and the weight of their unknown values."""


def bins_of(column: Column, feature: int, stats: Statistics, baseline: Baseline) -> Bins:
    """Choose a feature's bins, from the baseline or else from the model's counts."""
    total = float(stats.classes.sum())
    filled, row_weight = total - np.nan_to_num(baseline.missing[feature]), total / stats.n_rows
    if feature in baseline.numbers or feature in stats.moments:
        show, quantiles = column.show, baseline.numbers.get(feature)
        usual = Deciles(show, quantiles) if quantiles else Spread(show, stats, feature)
        return Dates(usual) if column.type == "date" and usual.filled else usual
    unfamiliar = min(baseline.unfamiliar[feature], filled)
    if column.type == "text":
        having = stats.tallies[feature].having.sum(axis=1)
        return Words(column, having, row_weight, filled, unfamiliar)
    return Values(column, stats.singles[feature].sum(axis=1), row_weight, filled, unfamiliar)


class Deciles(Bins):
    """A number is cut at its deciles. A value that a tenth of the rows have is a bin by itself."""

    def __init__(self, show: Show, quantiles: Quantiles) -> None:
        places = quantiles.places(10)
        if quantiles.total and not quantiles.coarse:
            is_last_common = quantiles.under[-1] < 0.9 * quantiles.total
            places = np.append(places, len(quantiles.values) - 1) if is_last_common else places
        under, up_to = quantiles.under[places], quantiles.up_to[places]
        values = quantiles.values[places]
        common = up_to - under >= quantiles.total / 10 * (1 - 1e-9)
        cuts = np.concatenate([values, np.nextafter(values[common], -np.inf)])
        ends = np.sort(np.concatenate([up_to, under[common]]))
        self.show, self.cuts = show, np.sort(cuts).tolist()
        self.trained = np.diff(ends, prepend=0.0, append=quantiles.total)
        self.filled, self.quantiles = quantiles.total, quantiles

    @property
    def extent(self) -> tuple[float, float]:
        """The lowest training value, and the one above which the highest tenth lie."""
        values, up_to = self.quantiles.values, self.quantiles.up_to
        highest = min(
            int(up_to.searchsorted(0.9 * self.filled)), len(values) - 1 - self.quantiles.coarse
        )
        return values[0], values[highest]

    def count(self, rows: Rows, feature: int) -> Array:
        values, weights = rows.array(feature), rows.weights
        masks = (values <= cut for cut in (*self.cuts, math.inf))
        ends = [np.count_nonzero(mask) if weights is None else weights @ mask for mask in masks]
        return np.diff(ends, prepend=0.0)

    def compare(self, counts: Array, unseen: float) -> list[Bin]:
        bins = zip(_range_names(self.show, self.cuts), self.trained, counts)
        return [found for found in bins if found[1] + found[2] > 1e-12 * self.trained.sum()]


def _range_names(show: Show, cuts: list[float]) -> list[str]:
    """Name the ranges around rising cuts. Two neighbouring floats enclose a single value.

    >>> _range_names("{:g}".format, [math.nextafter(0, -1), 0, 2.5])
    ['< 0', '0', '> 0, ≤ 2.5', '> 2.5']
    """
    singles = {low: high for low, high in pairwise(cuts) if math.nextafter(low, math.inf) == high}
    names = []
    for low, high in pairwise([-math.inf, *cuts, math.inf]):
        bounds = [f"> {show(low)}"] if low > -math.inf else []
        if high < math.inf:
            sign = "<" if high in singles else "≤"
            bounds.append(f"{sign} {show(singles.get(high, high))}")
        names.append(show(high) if low in singles else ", ".join(bounds) or "any value")
    return names


class Values(Bins):
    """A category's bins are its common values, the rarer ones together, and the unseen ones.

    A value that only one training row has would be unseen without that row. So new rows may have
    as large a share of unseen values (Good and Turing), and a column of codes does not drift.
    If the model dropped those `unfamiliar` values, the same goes for the values of two rows too.
    """

    limit = MAX_COMMON_VALUES

    def __init__(
        self, column: Column, weights: Array, row_weight: float, filled: float, unfamiliar: float
    ) -> None:
        self.column, self.filled, self.common = column, filled, np.arange(len(column.values))
        if len(column.values) > self.limit or column.type == "text":
            n_frequent = np.count_nonzero(weights / row_weight >= MIN_ROWS_OF_COMMON_VALUE)
            self.common = np.sort(ranking(weights / row_weight)[: min(n_frequent, self.limit)])
        rare = np.delete(weights, self.common)
        few_rows = 2.5 if unfamiliar and column.type != "text" else 1.5
        self.trained, self.unfamiliar = self._binned(weights), unfamiliar
        self.singletons = rare[rare < few_rows * row_weight].sum()
        self.names = [column.values[code] for code in self.common]

    def _binned(self, weights: Array) -> Array:
        return np.append(weights[self.common], np.delete(weights, self.common).sum())

    def count(self, rows: Rows, feature: int) -> Array:
        codes = rows.array(feature).astype(np.intp) + 1
        return self._binned(np.bincount(codes, rows.weights, self.column.size + 1)[1:])

    def compare(self, counts: Array, unseen: float) -> list[Bin]:
        # The counts are scaled because under EM they include the gaps that it filled.
        trained = scaled(self.trained, self.filled - self.unfamiliar)
        share = unseen / (counts.sum() + unseen or 1.0)
        expected = np.clip(share * self.filled - self.unfamiliar, 0.0, self.singletons)
        trained[-1] -= expected
        names = self.names + ["(rarer values)"] * (len(self.names) < len(self.column.values))
        return [*zip(names, trained, counts), (UNSEEN, self.unfamiliar + expected, unseen)]


class Words(Values):
    """A text's bins are its common words, the rarer ones, and the texts with no known word.

    The words share out the weight of the rows that have any. What only one training row had may be
    absent from new rows: such words, and the `unfamiliar` texts, which had no other word.
    """

    limit = MAX_COMMON_WORDS

    def __init__(
        self, column: Column, having: Array, row_weight: float, filled: float, unfamiliar: float
    ) -> None:
        super().__init__(column, having, row_weight, filled, unfamiliar)
        self.known = having > 0

    def count(self, rows: Rows, feature: int) -> Array:
        bag, mass = rows.bag(feature), rows.mass
        owners = bag.owners
        having = np.bincount(bag.words, mass[owners], self.column.size) * self.known
        worded = np.bincount(owners, self.known[bag.words], len(bag)) > 0
        return np.append(self._binned(having), [mass @ worded, mass @ (bag.present & ~worded)])

    def compare(self, counts: Array, unseen: float) -> list[Bin]:
        trained, words, (worded, unseen) = self.trained.copy(), counts[:-2], counts[-2:]
        if len(self.common):
            rare = words[-1] / (words[:-1].sum() or 1.0) * trained[:-1].sum()
            trained[-1] = np.clip(rare, trained[-1] - self.singletons, trained[-1])
        expected = min(unseen / (worded + unseen or 1.0) * self.filled, self.unfamiliar)
        sides = scaled(trained, self.filled - expected), scaled(words, worded)
        return [*zip([*self.names, "(rarer words)"], *sides), (UNSEEN, expected, unseen)]


class Spread(Bins):
    """A number with no quantiles is judged by its mean and deviation, as two normal curves.

    Only what a skewed column cannot feign counts as a change: a moved mean, a wider spread, or a
    single value throughout.
    """

    def __init__(self, show: Show, stats: Statistics, feature: int) -> None:
        self.show = show
        self.filled, self.mean, variance = stats.moments[feature].overall()
        self.deviation = math.sqrt(variance) or 1e-9 * max(abs(self.mean), 1)
        self.deciles = [self.mean + self.deviation * z for z in NORMAL_DECILES]
        # At least this share of the training values differs from any one value.
        self.varied_share = max(len(stats.histograms[feature].keys) - 1, 0) / stats.n_rows
        self.extent = self.mean - 2 * self.deviation, self.deciles[-1]

    def count(self, rows: Rows, feature: int) -> Array:
        """Sum the weights, the standard scores and their squares."""
        known, limit = rows.observed(feature), MAX_DEVIATIONS * self.deviation
        scores = (rows.array(feature)[known] - self.mean).clip(-limit, limit) / self.deviation
        return np.array([rows.mass[known] @ scores**power for power in range(3)])

    def compare(self, counts: Array, unseen: float) -> list[Bin]:
        mean, square = ratio(counts[1:], counts[0]).tolist()
        if counts[0] and square - mean**2 < 1e-9 and abs(mean) < 1:
            # Every value is the same. Cantelli's inequality bounds its share in training.
            others = self.filled * max(mean**2 / (1 + mean**2), self.varied_share)
            return [("one value", self.filled - others, counts[0]), ("(other values)", others, 0.0)]
        width = math.sqrt(2 * max(square - mean**2, 1.0))
        ends = [(1 + math.erf((decile - mean) / width)) / 2 for decile in NORMAL_DECILES]
        names = _range_names(self.show, self.deciles)
        after = np.diff([0.0, *ends, 1.0]) * counts[0]
        return [(f"{name} (estimated)", self.filled / 10, now) for name, now in zip(names, after)]


class Dates(Bins):
    """A date that moves on with time is only checked for being too early or far too late.

    Being later than the training rows is no drift. Any other date, such as a birthday, has the
    `usual` bins of a number.
    """

    def __init__(self, usual: Deciles | Spread) -> None:
        first, recent = usual.extent
        self.usual, self.cuts = usual, (first, recent, recent + MAX_DAYS_AHEAD)

    def count(self, rows: Rows, feature: int) -> Array:
        dates, (first, recent, last) = rows.array(feature), self.cuts
        masks = dates < first, dates >= first, dates > recent, dates > last
        return np.append(self.usual.count(rows, feature), [rows.mass @ mask for mask in masks])

    def compare(self, counts: Array, unseen: float) -> list[Bin]:
        early, rest, recent, late = counts[-4:]
        if recent - late < MIN_LATER_SHARE * (early + rest):
            return self.usual.compare(counts[:-4], unseen)
        first, _, last = (self.usual.show(cut // 1) for cut in self.cuts)
        return [
            (f"before {first}", 0.0, early),
            (f"{first} to {last}", self.usual.filled, rest - late),
            (f"after {last}", 0.0, late),
        ]


class Part(Bins):
    """A part of a date that the model uses, such as its hour, or the days until another date."""

    def __init__(self, name: str, part: DatePart) -> None:
        self.name, self.part, labels = name, part, LABELS.get(part.kind)
        show = (lambda code: labels[int(code)]) if labels else Column(name, "number").show
        self.deciles = Deciles(show, part.quantiles)

    def count(self, rows: Rows, feature: int) -> Array:
        """Count the rows in the part's bins, and then those of each day."""
        values = part_values(self.part.kind, self.part.features, rows)
        known = np.flatnonzero(~np.isnan(values))
        days = (rows.array(feature)[known] % COUNTED_DAYS).astype(np.intp) % COUNTED_DAYS
        binned = self.deciles.count(Rows((values,), rows.labels, rows.weights), 0)
        return np.append(binned, np.bincount(days, minlength=COUNTED_DAYS))

    def compare(self, counts: Array, unseen: float) -> list[Bin]:
        if _days_spanned(counts[-COUNTED_DAYS:]) < MIN_DAYS.get(self.part.kind, 1):
            return []
        found = self.deciles.compare(counts[:-COUNTED_DAYS], unseen)
        return [(f"{self.name}: {name}", before, after) for name, before, after in found]


def _days_spanned(by_day: Array) -> int:
    """Measure the stretch of the cycle that holds the rows, but for a few stray ones."""
    order = np.argsort(by_day)
    days = np.sort(order[by_day[order].cumsum() > 0.05 * by_day.sum()])
    gaps = np.diff(days, append=days[:1] + COUNTED_DAYS)
    return COUNTED_DAYS + 1 - int(gaps.max()) if len(days) else 0
