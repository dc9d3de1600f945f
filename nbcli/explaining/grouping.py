"""Putting rows into bins by one feature, with labels in the user's own values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nbcli.columns.schema import Column
from nbcli.core.arrays import Array, ranking, sum_by
from nbcli.core.binning import quantile_places, to_bins
from nbcli.core.calendar import LABELS, date_part
from nbcli.core.rows import Bag

MAX_BINS = 20
MIN_BINS = 5
MIN_BIN_ROWS = 25  # that a number's bins have on average, once there are more than MIN_BINS
MAX_MODEL_BINS = 32  # a model's own bins are used up to this number
MAX_COARSE_BINS = 8
COARSE_RANGES = 6  # that a number with more bins than that is merged into
SEASON_DAYS = 60  # dates that span more are shown without their times, and have a month's effect

OTHER, MISSING = "(other values)", "(missing)"


@dataclass(frozen=True)
class Grouping:
    """Each row's bin among the `ends`, which are the lowest and highest value of each, as text.

    No bin is empty. A bin for the rarer values, and then one for the missing, may come last.
    `spans` are a number's lowest, middle and highest value in each of the other bins.
    """

    name: str
    codes: Array
    ends: list[tuple[str, str]]
    is_ordered: bool
    has_other: bool = False
    has_missing: bool = False
    spans: tuple[tuple[float, float, float], ...] = ()

    def __len__(self) -> int:
        return len(self.ends)

    @property
    def labels(self) -> tuple[str, ...]:
        """Each bin as a value or a range."""
        return tuple(low if low == high else f"{low} to {high}" for low, high in self.ends)

    def coarse(self) -> "Grouping":
        """Merge the bins into few enough to be crossed with those of another feature."""
        n_values = len(self) - self.has_missing
        if n_values <= MAX_COARSE_BINS:
            return self
        if not self.is_ordered:
            codes = np.where(self.codes < n_values, self.codes, -1)
            return by_value(self.name, codes, self.labels, max_bins=MAX_COARSE_BINS)
        stops = [*quantile_places(np.bincount(self.codes)[:n_values], COARSE_RANGES), n_values]
        ends = [(self.ends[a][0], self.ends[b - 1][1]) for a, b in zip([0, *stops], stops)]
        codes = np.searchsorted(stops, self.codes, "right")
        return replace(self, codes=codes, ends=ends + self.ends[n_values:], spans=())


def by_value(
    name: str,
    codes: Array,
    values: Sequence[str],
    is_ordered: bool = False,
    max_bins: int = MAX_BINS,
) -> Grouping:
    """Give each value that occurs a bin, or each common one if they are many and unordered."""
    rows = np.bincount(codes[codes >= 0])
    kept = np.flatnonzero(rows)
    if has_other := len(kept) > max_bins and not is_ordered:
        kept = kept[:-1] if values[kept[-1]] == OTHER else kept
        kept = np.sort(kept[ranking(rows[kept])[: max_bins - 1]])
    labels = [values[code] for code in kept.tolist()] + [OTHER] * has_other
    places = np.full(len(rows) + 1, len(kept))
    places[kept], places[-1] = range(len(kept)), len(labels)
    has_missing = bool(rows.sum() < len(codes))
    ends = [(label, label) for label in labels + [MISSING] * has_missing]
    return Grouping(name, places[codes], ends, is_ordered, has_other, has_missing)


def by_range(column: Column, numbers: Array, cuts: Array | None) -> Grouping:
    """Bin a number at the model's `cuts` if it has any, and else by quantiles."""
    ordered = np.sort(numbers[~np.isnan(numbers)])
    if not len(ordered):
        return by_value(column.name, np.full(len(numbers), -1), ())
    values, rows = np.unique(ordered, return_counts=True)
    if cuts is not None and len(cuts) < MAX_MODEL_BINS:
        places = np.flatnonzero(np.diff(to_bins(values, cuts))) + 1
    else:
        places = _places_around_common_values(rows)
    stops = rows.cumsum()[np.append(places, len(values)) - 1]
    firsts, lasts = np.append(0, stops[:-1]), stops - 1
    spans = tuple(zip(*ordered[[firsts, (firsts + lasts) // 2, lasts]].tolist()))
    show, has_missing = shown_as(column, ordered[-1] - ordered[0]), len(ordered) < len(numbers)
    ends = [(show(low), show(high)) for low, _, high in spans] + [(MISSING, MISSING)] * has_missing
    codes = ordered[lasts].searchsorted(numbers)  # NaN sorts last, which is the bin of the missing
    return Grouping(column.name, codes, ends, True, False, has_missing, spans)


def _places_around_common_values(rows: Array) -> Array:
    """Cut values into bins of equally many rows. A value that fills a bin is kept by itself."""
    n_bins = int(np.clip(rows.sum() // MIN_BIN_ROWS, MIN_BINS, MAX_BINS))
    is_common = (rows >= rows.sum() / n_bins) | (len(rows) <= MAX_BINS)
    is_cut, rare = is_common[1:] | is_common[:-1], rows * ~is_common
    n_ranges = min(n_bins - is_common.sum(), max(rare.sum() // MIN_BIN_ROWS, MIN_BINS))
    if rare.any():
        is_cut[quantile_places(rare, n_ranges) - 1] = True
    return np.flatnonzero(is_cut) + 1


def shown_as(column: Column, extent: float) -> Callable[[float], str]:
    """Choose how to write the values of a column that range so widely."""
    if column.type == "date" and extent > SEASON_DAYS:
        return lambda days: column.show(days // 1)
    return column.show


def by_calendar(name: str, dates: Array) -> list[Grouping]:
    """Bin a date by its hour, its weekday and its month, as far as those vary."""
    is_long = np.fmax.reduce(dates) - np.fmin.reduce(dates) > SEASON_DAYS
    parts = [part for part in LABELS if part != "month" or is_long]
    found = (by_value(f"{p} of {name}", date_part(p, dates), LABELS[p], True) for p in parts)
    return [grouping for grouping in found if len(grouping) - grouping.has_missing > 1]


def by_favoured_class(name: str, bag: Bag, word_weights: Array, classes: Sequence[str]) -> Grouping:
    """Bin a text by the class that its words favour most."""
    sums = sum_by(bag.owners, word_weights[bag.words] * bag.counts[:, None], len(bag))
    codes = np.where(np.diff(bag.starts) > 0, sums.argmax(axis=1), -1)
    return by_value(name, codes, [f"words for {label}" for label in classes])
