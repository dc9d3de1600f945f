"""The bins of a date. New rows are later than the training rows, and that alone is no drift."""

import numpy as np

from nbcli.columns.schema import Column
from nbcli.core.arrays import Array
from nbcli.core.calendar import LABELS
from nbcli.core.rows import Rows
from nbcli.drift.baseline import DatePart, part_values
from nbcli.drift.bins import Bin, Bins, Deciles, Spread

MAX_DAYS_AHEAD = 3653  # ten years past the training dates; a later date is taken for a fault
MIN_LATER_SHARE = 0.3  # of new rows, in or after training's last tenth, if the date is moving on
MIN_DAYS = {"hour": 2, "weekday": 14, "month": 330}  # a shorter extract has only some of the cycle
COUNTED_DAYS = 1024  # days are counted in a cycle of this length


class Dates(Bins):
    """A date that moves on with time is only checked for being too early or far too late.

    Any other date, such as a birthday, has the `usual` bins of a number.
    """

    def __init__(self, column: Column, usual: Deciles | Spread) -> None:
        first, recent = usual.extent
        self.column, self.usual, self.cuts = column, usual, (first, recent, recent + MAX_DAYS_AHEAD)

    def count(self, rows: Rows, feature: int) -> Array:
        dates, (first, recent, last) = rows.array(feature), self.cuts
        masks = dates < first, dates >= first, dates > recent, dates > last
        return np.append(self.usual.count(rows, feature), [rows.mass @ mask for mask in masks])

    def compare(self, counts: Array, unseen: float) -> list[Bin]:
        early, rest, recent, late = counts[-4:]
        if recent - late < MIN_LATER_SHARE * (early + rest):
            return self.usual.compare(counts[:-4], unseen)
        first, _, last = (self.column.show(cut // 1) for cut in self.cuts)
        return [
            (f"before {first}", 0.0, early),
            (f"{first} to {last}", self.usual.filled, rest - late),
            (f"after {last}", 0.0, late),
        ]


class Part(Bins):
    """A part of a date that the model uses, such as its hour, or the days until another date."""

    def __init__(self, name: str, part: DatePart) -> None:
        self.name, self.part = name, part
        self.deciles = Deciles(
            _Labelled(name, "number", tuple(LABELS.get(part.kind, ()))), part.quantiles
        )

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


class _Labelled(Column):
    """A numeric column whose numbers stand for its `values`, if it has any."""

    def show(self, number: float) -> str:
        return self.values[int(number)] if self.values else super().show(number)
