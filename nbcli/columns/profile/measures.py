"""Reading a whole column as numbers or dates, and saying which cell is at fault if one is."""

import operator
from collections.abc import Callable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from functools import partial, reduce
from typing import Any, TypeAlias, TypeVar

import numpy as np

from nbcli.cells.spellings import NUMBER
from nbcli.cells.storage import Cells, Numbers
from nbcli.columns.numeric import NumberReader
from nbcli.columns.profile.census import tallies
from nbcli.columns.profile.conventions import SourceColumn
from nbcli.columns.profile.survey import survey
from nbcli.columns.schema import Column
from nbcli.core.arrays import Array
from nbcli.support import limits
from nbcli.support.errors import DataError, quoted, shown
from nbcli.support.frozen import frozen
from nbcli.tables.table import ParsedTable

T = TypeVar("T")
#: A function of some values, of whether each is a stray, and of how many cells have each.
Summary: TypeAlias = Callable[[Array, Array, Array], T]

GLANCE_VALUES = 64  # a column's first values nearly always show that it has many, or fractions


@frozen
class Extent:
    """The range of some numbers. `few` are all their distinct values, if there are under three."""

    low: float = np.inf
    high: float = -np.inf
    few: frozenset[float] = frozenset()
    whole: bool = True
    gaps: bool = False
    strays: bool = False

    @classmethod
    def of(cls, values: Array, strays: Array, _: Array) -> "Extent":
        """Find the extent of some values, of which NaN is a gap."""
        low, high = (float(end.reduce(values, initial=np.nan)) for end in (np.fmin, np.fmax))
        if np.isnan(low):
            return cls(gaps=len(values) > 0, strays=bool(strays.any()))
        few, whole = {low, high}, True
        for part in (values[:GLANCE_VALUES], values):
            if len(few) < 3:
                few.update(part[(part > low) & (part < high)][:1].tolist())
            whole = whole and not (np.floor(part) < part).any()
        return cls(
            low, high, frozenset(few), whole, bool(np.isnan(values).any()), bool(strays.any())
        )

    def __add__(self, other: "Extent") -> "Extent":
        low, high = min(self.low, other.low), max(self.high, other.high)
        flags = self.whole and other.whole, self.gaps or other.gaps, self.strays or other.strays
        return Extent(low, high, self.few | other.few, *flags)


class Measure:
    """The table's column `name`, read as a model's `column` by one reader for each source."""

    def __init__(
        self,
        table: ParsedTable,
        name: str,
        column: Column,
        marks: tuple[str, ...],
        trained: Mapping[str, Column] | None = None,
    ) -> None:
        self.table, self.name = table, name
        self.readers = [
            SourceColumn(table, name, origin, marks, trained or {}).reader(column)
            for origin in range(len(table.origins))
        ]
        if self.readers[0].largest_fraction and self._has_bare_percentages(marks):
            self.readers = self.under(scale="plain").readers

    def under(self, **changes: Any) -> "Measure":
        """Copy the measure, with changes to its column."""
        other = copy(self)
        other.readers = [replace(r, column=replace(r.column, **changes)) for r in self.readers]
        return other

    def _has_bare_percentages(self, marks: tuple[str, ...]) -> bool:
        """Say whether bare numbers are plainly percentages, where they might be fractions."""
        found = survey(self.table, self.name, marks)
        if (signed := found.tally("symbol")["%"]) == found.cells[NUMBER]:
            return False
        count_large = partial(_count, partial(_is_past, self.readers[0].largest_fraction))
        large = self.under(scale="plain").total(count_large)
        fractions, percentages = self.total(count_large) - large, large - signed
        if fractions and 0 < percentages < max(2, fractions / 2):
            raise DataError(
                f"{self.table.name}: column {shown(self.name)} had percent signs in training. Now "
                f"{fractions:,} numbers look like fractions, and {percentages:,} like percentages.",
                hint="Write them all in one way, or with their percent signs.",
            )
        return percentages > 0

    def total(self, summary: Summary[T]) -> T:
        """Add up a summary of the column's values. It may run on workers."""
        # With no name, equal readers ask the same of each column, which a cluster does in one pass.
        shares = (
            share
            for origin, reader in enumerate(self.under(name="").readers)
            for share in self.table.scan(self.name, partial(_total, summary, reader), origin)
        )
        return reduce(operator.add, shares)

    def values(self, origin: int | None = None) -> Array:
        """Read the value of each row of one source or of all."""
        pieces = (
            reader.of_cells(cells)[0]
            for index, reader in enumerate(self.readers)
            if origin in (None, index)
            for cells in self.table.pieces(self.name, index)
        )
        return np.concatenate([np.empty(0), *pieces])

    def extent(self) -> Extent:
        """Find the range of the values."""
        return self.table.memo(("extent", self.name, *self.readers), lambda: self.total(Extent.of))

    def check(self, may_be_categories: bool = False) -> Extent:
        """Find the range of the values. Every cell must be missing, or a number of a sane size."""
        extent = self.extent()
        if not extent.strays and max(-extent.low, extent.high) <= limits.MAGNITUDE:
            return extent
        row, reader = self._first(
            lambda values, strays: strays | _is_past(limits.MAGNITUDE, values)
        )
        fault, hint = reader.fault(self.table.cell(self.name, row))
        if skipping := self.table.skipping_flag(row):
            hint += f" If the line is no data, {skipping} leaves it out."
        if may_be_categories:
            hint += f" If its values are categories, pass --categorical {quoted(self.name)}."
        raise DataError(f"{self.table.where(row)}: column {shown(self.name)} {fault}", hint)

    def refuse(self, test: Callable[[Array], Array], fault: str, hint: str) -> None:
        """Raise an error for the first value that passes a test. Its cell goes into `fault`."""
        if self.total(partial(_count, test)):
            row, _ = self._first(lambda values, _: test(values))
            fault = fault.format(shown(self.table.cell(self.name, row)))
            raise DataError(f"{self.table.where(row)}: column {shown(self.name)} {fault}", hint)

    def _first(self, test: Callable[[Array, Array], Array]) -> tuple[int, NumberReader]:
        def passes(reader: NumberReader, cells: Cells) -> Array:
            return test(*reader.of_cells(cells))

        return next(
            (row, reader)
            for origin, reader in enumerate(self.readers)
            for row in self.table.rows_where(self.name, partial(passes, reader), origin)
        )


def _total(summary: Summary[T], reader: NumberReader, pieces: Iterator[Cells]) -> T:
    parts = (
        summary(*reader.of_cells(part), np.broadcast_to(1, len(part)))
        if isinstance(part, Numbers)
        else summary(*reader.of_words(part.words), part.counts)
        for part in tallies(pieces)
    )
    return reduce(operator.add, parts, summary(np.empty(0), np.empty(0, bool), np.empty(0, int)))


def _count(test: Callable[[Array], Array], values: Array, _: Array, counts: Array) -> int:
    return int(counts[test(values)].sum())


def _is_past(limit: float, values: Array) -> Array:
    return np.abs(values) > limit
