"""Putting rows into bins by one feature, with labels in the user's own values."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nbcli.columns.schema import Column
from nbcli.core.arrays import Array, ranking, ratio, sum_by
from nbcli.core.binning import quantile_places, to_bins
from nbcli.core.calendar import LABELS, date_part
from nbcli.core.rows import Rows
from nbcli.explaining.card import cuts_of
from nbcli.learning.model import TrainedModel
from nbcli.learning.records.reliance import Effect
from nbcli.support.frozen import frozen

MAX_BINS = 20
MIN_BINS = 5
MIN_BIN_ROWS = 25  # that a number's bins have on average, once there are more than MIN_BINS
MAX_MODEL_BINS = 32  # a model's own bins are used up to this number
MAX_COARSE_BINS = 8
COARSE_RANGES = 6  # that a number with more bins than that is merged into
SEASON_DAYS = 60  # dates that span more are shown without their times, and have a month's effect

OTHER, MISSING = "(other values)", "(missing)"


@frozen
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

    def effect(self, by_class: Array, weights: Array) -> Effect:
        """Average a centred term, (classes, rows), in each bin."""
        sums = sum_by(self.codes, (by_class * weights).T, len(self))
        means, rows = ratio(sums.T, np.bincount(self.codes, weights)).T, np.bincount(self.codes)
        return Effect(
            self.labels, tuple(rows.tolist()), means, self.spans, self.has_other, self.has_missing
        )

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


def groupings_of(model: TrainedModel, rows: Rows, j: int, by_word: Array | None) -> list[Grouping]:
    """Bin the rows by a feature, and a date by its hour, weekday and month too, where those vary.

    A text is binned by the class that its words favour most, if their weights are given.
    """
    column = model.schema.features[j]
    if column.type == "text":
        if by_word is None:
            return []
        bag, labels = rows.bag(j), [f"words for {label}" for label in model.schema.classes]
        sums = sum_by(bag.owners, by_word[bag.words] * bag.counts[:, None], len(bag))
        codes = np.where(np.diff(bag.starts) > 0, sums.argmax(axis=1), -1)
        return [by_value(column.name, codes, labels)]
    values = rows.array(j)
    if column.type == "category":
        return [by_value(column.name, values, column.values)]
    found = [by_range(column, values, cuts_of(model, j))]
    for part, names in LABELS.items() if j in model.task.dates else ():
        if part != "month" or np.fmax.reduce(values) - np.fmin.reduce(values) > SEASON_DAYS:
            grouping = by_value(f"{part} of {column.name}", date_part(part, values), names, True)
            found += [grouping] if len(grouping) - grouping.has_missing > 1 else []
    return found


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
    in_days = column.type == "date" and ordered[-1] - ordered[0] > SEASON_DAYS
    bounds = (ordered[[firsts, lasts]].T // 1 if in_days else ordered[[firsts, lasts]].T).tolist()
    has_missing = len(ordered) < len(numbers)
    ends = [(column.show(low), column.show(high)) for low, high in bounds]
    ends += [(MISSING, MISSING)] * has_missing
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
