"""Putting rows into bins by one feature, with labels in the user's own values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nbcli.cells.storage import DAY_SECONDS, UNIX_DAY
from nbcli.columns.schema import Column
from nbcli.core.arrays import Array, ranking, sum_by
from nbcli.core.binning import to_bins
from nbcli.core.rows import Bag

MAX_BINS = 20
MIN_BINS = 5
MIN_BIN_ROWS = 25  # that a number's bins have on average, once there are more than MIN_BINS
MAX_MODEL_BINS = 32  # a model's own bins are used up to this number
MAX_COARSE_BINS = 8
COARSE_RANGES = 6  # that a number with more bins than that is merged into
SEASON_DAYS = 60  # dates that span more are shown without their times, and have a month's effect
MAX_DAYS = 1e7  # a date that is further out has no calendar

OTHER, MISSING = "(other values)", "(missing)"
HOURS = [f"{hour:02}:00" for hour in range(24)]
WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
MONTHS = [
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
]  # fmt: skip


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
        rows = np.bincount(self.codes)[:n_values]
        if self.is_ordered:
            merged = _equal_parts(rows, COARSE_RANGES)
            firsts, lasts = _runs(merged)
            ends = [(self.ends[a][0], self.ends[b][1]) for a, b in zip(firsts, lasts)]
        else:
            kept = np.sort(ranking(rows[: n_values - self.has_other])[: MAX_COARSE_BINS - 1])
            merged = np.full(n_values, len(kept))
            merged[kept] = range(len(kept))
            ends = [*(self.ends[code] for code in kept), (OTHER, OTHER)]
        codes = np.append(merged, len(ends))[self.codes]
        ends += self.ends[n_values:]
        return replace(self, codes=codes, ends=ends, has_other=not self.is_ordered, spans=())


def by_value(name: str, codes: Array, values: Sequence[str], is_ordered: bool = False) -> Grouping:
    """Give each value that occurs a bin, or each common one if they are many and unordered."""
    rows = np.bincount(codes[codes >= 0])
    kept = np.flatnonzero(rows)
    if has_other := len(kept) > MAX_BINS and not is_ordered:
        kept = np.sort(kept[ranking(rows[kept])[: MAX_BINS - 1]])
    ends = [(values[code], values[code]) for code in kept.tolist()] + [(OTHER, OTHER)] * has_other
    places = np.full(len(rows) + 1, len(kept))
    places[kept], places[-1] = range(len(kept)), len(ends)
    has_missing = bool(rows.sum() < len(codes))
    ends += [(MISSING, MISSING)] * has_missing
    return Grouping(name, places[codes], ends, is_ordered, has_other, has_missing)


def by_range(column: Column, numbers: Array, cuts: Array | None) -> Grouping:
    """Bin a number at the model's `cuts` if it has any, and else by quantiles."""
    ordered = np.sort(numbers)
    ordered = ordered[: ordered.searchsorted(np.nan)]
    if not len(ordered):
        return by_value(column.name, np.full(len(numbers), -1), ())
    firsts, lasts = _runs(ordered)
    if cuts is not None and len(cuts) < MAX_MODEL_BINS:
        bins = to_bins(ordered[firsts], cuts)
    else:
        bins = _quantile_bins(lasts - firsts + 1)
    first_values, last_values = _runs(bins)
    firsts, lasts = firsts[first_values], lasts[last_values]
    spans = tuple(zip(*ordered[[firsts, (firsts + lasts) // 2, lasts]].tolist()))
    show = shown_as(column, ordered[-1] - ordered[0])
    ends = [(show(low), show(high)) for low, _, high in spans]
    has_missing = len(ordered) < len(numbers)
    ends += [(MISSING, MISSING)] * has_missing
    codes = ordered[lasts].searchsorted(numbers)  # NaN sorts last, which is the bin of the missing
    return Grouping(column.name, codes, ends, True, False, has_missing, spans)


def shown_as(column: Column, extent: float) -> Callable[[float], str]:
    """Choose how to write the values of a column that range so widely."""
    if column.type == "date" and extent > SEASON_DAYS:
        return lambda days: column.show(days // 1)
    return column.show


def by_calendar(name: str, days: Array) -> list[Grouping]:
    """Bin a date by its hour, its weekday and its month, as far as those vary."""
    is_known = np.abs(days) < MAX_DAYS  # false for NaN too
    if not is_known.any():
        return []
    found = []
    for part, known, values in _calendar(name, days[is_known]):
        if np.ptp(known) and (values is not MONTHS or np.ptp(days[is_known]) > SEASON_DAYS):
            codes = np.full(len(days), -1)
            codes[is_known] = known
            found.append(by_value(part, codes, values, is_ordered=True))
    return found


def calendar_values(name: str, day: float) -> dict[str, str]:
    """Name one moment's hour, weekday and month.

    >>> calendar_values("sent", 45720.5)
    {'hour of sent': '12:00', 'weekday of sent': 'Tuesday', 'month of sent': 'March'}
    """
    parts = _calendar(name, np.array([day])) if abs(day) < MAX_DAYS else ()
    return {part: values[codes[0]] for part, codes, values in parts}


def _calendar(name: str, days: Array) -> list[tuple[str, Array, list[str]]]:
    seconds = np.round(days * DAY_SECONDS).astype(np.int64)
    whole = seconds // DAY_SECONDS
    months = (whole - UNIX_DAY).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
    return [
        (f"hour of {name}", seconds // 3600 % 24, HOURS),
        (f"weekday of {name}", (whole + 5) % 7, WEEKDAYS),  # day 0 is a Saturday
        (f"month of {name}", months % 12, MONTHS),
    ]


def by_leaning(name: str, bag: Bag, word_weights: Array, classes: Sequence[str]) -> Grouping:
    """Bin a text by the class that its words favour most."""
    sums = sum_by(bag.owners, word_weights[bag.words] * bag.counts[:, None], len(bag))
    codes = np.where(np.diff(bag.starts) > 0, sums.argmax(axis=1), -1)
    return by_value(name, codes, [f"words for {label}" for label in classes])


def _quantile_bins(rows: Array) -> Array:
    """Find the bin of each distinct value. One that fills a bin by itself is kept apart."""
    if len(rows) <= MAX_BINS:
        return np.arange(len(rows))
    total = int(rows.sum())
    n_bins = min(max(total // MIN_BIN_ROWS, MIN_BINS), MAX_BINS)
    is_common = rows >= total / n_bins
    if not is_common.any():
        return _equal_parts(rows, n_bins)
    rare = rows * ~is_common
    n_ranges = min(n_bins - is_common.sum(), max(rare.sum() // MIN_BIN_ROWS, MIN_BINS))
    is_cut = (np.diff(_equal_parts(rare, n_ranges)) > 0) | is_common[1:] | is_common[:-1]
    return np.concatenate([[0], np.cumsum(is_cut)])


def _equal_parts(rows: Array, n_parts: int) -> Array:
    """Number runs of neighbours from 0, so that the runs have about equally many rows."""
    reached = rows.cumsum()
    parts = (2 * reached - rows) * n_parts // max(2 * int(reached[-1]), 1)
    return np.concatenate([[0], (parts[1:] > parts[:-1]).cumsum()])


def _runs(values: Array) -> tuple[Array, Array]:
    """Find the first and the last index of each run of equal values."""
    is_edge = np.ones(len(values) + 1, bool)
    is_edge[1:-1] = values[1:] != values[:-1]
    (edges,) = is_edge.nonzero()
    return edges[:-1], edges[1:] - 1
