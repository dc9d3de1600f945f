"""Reading a whole column as numbers or dates, and saying which cell is at fault if one is."""

import shlex
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TypeAlias, TypeVar

import numpy as np

from nbcli.cells import arrow
from nbcli.cells.numbers import NumberForm
from nbcli.cells.spellings import DATE, NUMBER, Reading, Spellings
from nbcli.cells.storage import Cells, Numbers
from nbcli.columns.profile.census import tallies
from nbcli.columns.profile.conventions import readings
from nbcli.columns.profile.extent import Extent
from nbcli.columns.profile.survey import survey_of
from nbcli.columns.schema import Column
from nbcli.core.arrays import Array
from nbcli.support import limits
from nbcli.support.errors import DataError, shown
from nbcli.tables.table import ParsedTable

T = TypeVar("T")
#: A column's values, each distinct one at least once, and whether each is a stray.
Values: TypeAlias = Iterator[tuple[Array, Array]]


class Measure:
    """The table's column `name`, read as a model's numeric `column`."""

    def __init__(
        self, table: ParsedTable, name: str, column: Column, marks: tuple[str, ...]
    ) -> None:
        self.table, self.name = table, name
        self.readings = readings(table, name, column, marks)

    def scan(self, function: Callable[[Values], T]) -> Iterator[T]:
        """Yield a function of the values in each share of the column. It may run on a worker."""
        for origin, reading in enumerate(self.readings):
            yield from self.table.scan(self.name, partial(_scan, function, reading), origin)

    def has(self, test: Callable[[Array, Array], Array]) -> bool:
        """Say whether any cell passes a test of values and strays. It may run on a worker."""
        return any(self.scan(partial(_has, test)))

    def pieces(self, origin: int | None = None) -> Iterator[Array]:
        """Yield the value of each row of one source or of all, a piece at a time."""
        return (
            reading.of_cells(cells)[0]
            for index, reading in enumerate(self.readings)
            if origin in (None, index)
            for cells in self.table.pieces(self.name, index)
        )

    def values(self, origin: int | None = None) -> Array:
        """Read the value of each row of one source or of all."""
        return np.concatenate([np.empty(0), *self.pieces(origin)])

    def extent(self, may_be_categories: bool = False) -> Extent:
        """Find the range of the values. Every cell must be missing, or a number of a sane size."""

        def scan() -> Extent:
            extent = Extent()
            for origin, reading in enumerate(self.readings):
                surveyed = survey_of(self.table, self.name, origin, reading.marks).extent
                shares: Iterable[Extent | None] = [surveyed]
                if surveyed is None or reading.dates:
                    shares = self.table.scan(self.name, partial(_scan, _extent, reading), origin)
                for share in shares:
                    if share is None:
                        raise self._stray(may_be_categories)
                    extent += share
            if max(-extent.low, extent.high) > limits.MAGNITUDE:
                where, cell = self.first(lambda values, _: np.abs(values) > limits.MAGNITUDE)
                raise DataError(
                    f"{where}: column {shown(self.name)} contains {shown(cell)}, which is infinite "
                    f"or past the limit of ±{limits.MAGNITUDE:g}.",
                    hint=f"Correct the cell, or pass {missing_flag(cell)} to leave it out.",
                )
            return extent

        return self.table.memo(("extent", self.name, *self.readings), scan)

    def fits(self) -> bool:
        """Say whether every cell can be read, or is missing."""
        return not self.has(_is_stray)

    def first(self, test: Callable[[Array, Array], Array]) -> tuple[str, str]:
        """Find the place and text of the first cell that passes a test of values and strays."""
        row, _ = self._find(test)
        return self.table.where(row), self.table.cell(self.name, row)

    def _find(self, test: Callable[[Array, Array], Array]) -> tuple[int, Reading]:
        def passes(reading: Reading, cells: Cells) -> Array:
            return test(*reading.of_cells(cells))

        return next(
            (row, reading)
            for origin, reading in enumerate(self.readings)
            for row in self.table.rows_where(self.name, partial(passes, reading), origin)
        )

    def _stray(self, may_be_categories: bool) -> DataError:
        row, reading = self._find(_is_stray)
        cell = self.table.cell(self.name, row)
        spellings = Spellings(arrow.strings([cell]), ())
        start = f"{self.table.where(row)}: column {shown(self.name)}"
        kind = spellings.kinds[0]
        exists = np.isfinite([spellings.dates("dmy"), spellings.dates("mdy")]).any()
        hint = f"Correct it, or if that marks a missing value, pass {missing_flag(cell)}."
        form = spellings.forms[0]
        if reading.durations or (isinstance(form, NumberForm) and form.bound > reading.bounds):
            holds = "durations" if reading.durations else "exact numbers"
            message = f"{start} holds {holds} but contains {shown(cell)}."
        elif isinstance(form, NumberForm) and form.unit not in ("", reading.unit):
            others = f"are in {reading.unit}" if reading.unit else "have no unit"
            message = f"{start} has {shown(cell)}, but its values {others}."
            hint = "Write all in one unit."
        elif kind == NUMBER and not reading.dates:
            message = f"{start} has {shown(cell)}, but its decimal mark is '{reading.decimal}'."
            hint = "Write its numbers in one way, or check --decimal."
        elif kind == DATE and reading.dates and exists:
            message = f"{start} has {shown(cell)}, but its dates are in the order {reading.order}."
            hint = "Write its dates in one way, or check --date-order."
        else:
            holds = "holds dates" if reading.dates else "is numeric"
            message = f"{start} {holds} but contains {shown(cell)}."
        if skipping := self.table.skipping_flag(row):
            hint += f" If the line is no data, {skipping} leaves it out."
        if may_be_categories:
            hint += f" If its values are categories, pass --categorical {quoted(self.name)}."
        return DataError(message, hint)


def _scan(function: Callable[[Values], T], reading: Reading, pieces: Iterator[Cells]) -> T:
    return function(
        reading.of_cells(part) if isinstance(part, Numbers) else reading.of_words(part.words)
        for part in tallies(pieces)
    )


def _has(test: Callable[[Array, Array], Array], parts: Values) -> bool:
    return any(test(values, strays).any() for values, strays in parts)


def _is_stray(_: Array, strays: Array) -> Array:
    return strays


def _extent(parts: Values) -> Extent | None:
    """Find the range of the values, or return None if there is a stray."""
    extent = Extent()
    for values, strays in parts:
        if strays.any():
            return None
        extent = extent.including(values)
    return extent


def quoted(text: str) -> str:
    """Quote a name or a cell as it would be typed after a flag."""
    return shlex.quote(text) if text.isprintable() and len(text) <= 60 else shown(text)


def missing_flag(cell: str) -> str:
    """Write the flag that makes a cell a missing value."""
    return f"--missing{'=' if cell.startswith('-') else ' '}{quoted(cell)}"
