"""The frozen reader of a column of numbers, dates or durations."""

import math
import re
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import Literal

import numpy as np

from nbcli.cells import arrow
from nbcli.cells.dates import DateForm, DateOrder, from_serials, from_unix, offsets_in
from nbcli.cells.durations import UNIT_SECONDS, DurationForm
from nbcli.cells.keys import key, plain_number
from nbcli.cells.numbers import (
    MAGNITUDES,
    NumberForm,
    is_currency,
    is_same_unit,
    without_float32_noise,
)
from nbcli.cells.shapes import MAX_SHAPE_BYTES, shape_of
from nbcli.cells.spellings import GAP, NUMBER, Spellings, meaning
from nbcli.cells.storage import DAY_SECONDS, Cells, Numbers
from nbcli.columns.schema import EPOCH, Column
from nbcli.core.arrays import Array
from nbcli.support import limits
from nbcli.support.errors import missing_flag, shown
from nbcli.support.frozen import frozen

#: The numbers that are missing wherever they lie apart from a column's other numbers.
SENTINELS = (-99, *(1 - 10**n for n in range(3, 11)), -999.9, -9999.9, -999.25, -(2**15), -(2**31))
SERIAL_DAYS = (25_569, 51_136)  # the years 1970 to 2039
LAST_DAY = 2_958_465  # 9999-12-31, which databases write for "never"
_UNAMBIGUOUS = re.compile(r"-?(?![1-9]\d{0,2}\.\d{3}$)\d{1,30}(?:\.\d{1,30})?", re.ASCII)
_ISO = re.compile(r"[12]\d{3}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d)?)?", re.ASCII)


@frozen
class NumberReader:
    """A reader of cells as a `column` of numbers, dates or durations. Each value is its cell's own.

    An ambiguous cell is read as in training, unless a flag or its whole file gives the `decimal`
    mark or the `order`. A stray is a cell that is neither readable nor missing.
    """

    column: Column
    marks: tuple[str, ...] = ()
    decimal: Literal[".", ","] | None = None
    order: DateOrder | None = None

    @cached_property
    def missing_numbers(self) -> frozenset[float]:
        """The numbers that stand for a missing value. The mark -999 is also -999.0."""
        found = {plain_number(key(mark)) for mark in self.marks}
        if "inf" in map(key, self.marks):
            found |= {math.inf, -math.inf}
        if self.column.span:
            low, high = self.column.span
            found |= {x for x in SENTINELS if low - x > high - low or (low >= 0 and x < -99)}
        return frozenset(number for number in found if number is not None)

    @cached_property
    def size(self) -> float:
        """The largest magnitude that training had."""
        return max(map(abs, self.column.span)) if self.column.span else math.inf

    @cached_property
    def largest_fraction(self) -> float:
        """The size up to which a bare number is a fraction, where training had percent signs."""
        if self.column.scale != "percent" or not self.column.span:
            return 0
        return min(self.size / 10, max(1, 1.5 * self.size / 100))

    @cached_property
    def _takes_dates(self) -> bool:
        """Whether the column has dates, or numbers that all may be a spreadsheet's days."""
        low, high = self.column.span or (0, 0)
        is_serial = SERIAL_DAYS[0] <= low <= high < SERIAL_DAYS[1] and not self.column.unit
        return self.column.type == "date" or is_serial

    def of_cells(self, cells: Cells) -> tuple[Array, Array]:
        """Read each cell's value or NaN, and whether it is a stray."""
        if not isinstance(cells, Numbers):
            values, strays = self.of_words(cells.words)
            return values[cells.codes], strays[cells.codes]
        if not (cells.dates or cells.durations):
            return self._of_numbers(cells.values, True)
        values = cells.values
        if cells.dates and not self._takes_dates and self.column.scale != "duration":
            values = np.full(len(cells), np.nan)
        elif cells.offsets is not None:
            values = self._local(values, cells.offsets)
        return self._without_never(values), np.isnan(values) & ~np.isnan(cells.values)

    def of_words(self, words: arrow.Strings) -> tuple[Array, Array]:
        """Read each word's value or NaN, and whether it is a stray."""
        spellings = Spellings(words, self.marks)
        forms, index = spellings.forms, spellings.shapes.index
        numbers, times = np.full((2, len(words)), np.nan)
        is_plain = [isinstance(form, NumberForm) and self._is_plain(form) for form in forms]
        plain = np.flatnonzero(np.array(is_plain, bool)[index])
        numbers[plain] = arrow.floats(arrow.take(spellings.shapes.words, plain))
        is_bare = np.ones(len(words), bool)
        for form, members, digits in spellings.groups([not quick for quick in is_plain]):
            if isinstance(form, NumberForm):
                numbers[members], is_bare[members] = self._number(form, digits), form.symbol != "%"
            else:
                times[members] = self._time(form, digits)
        values, strays = self._of_numbers(numbers, is_bare)
        values = np.where(spellings.kinds == NUMBER, values, self._without_never(times))
        expected = spellings.kinds > GAP
        values[~expected] = np.nan
        return values, expected & (strays | (np.isnan(numbers) & np.isnan(times)))

    def of_text(self, cell: str) -> float | None:
        """Read one cell as NaN if it is missing, and as None if it is a stray."""
        if not cell:
            return math.nan
        if _UNAMBIGUOUS.fullmatch(cell):
            return self.of_number(float(cell))
        if self.column.type == "date" and _ISO.fullmatch(cell) and cell not in self.marks:
            with suppress(ValueError):
                return (datetime.fromisoformat(cell) - EPOCH).total_seconds() / DAY_SECONDS
        if len(cell) <= MAX_SHAPE_BYTES and cell.lower() not in map(str.lower, self.marks):
            shape, digits = shape_of(cell)
            if isinstance(form := meaning(shape)[1], NumberForm):
                if not math.isnan(number := float(self._number(form, digits))):
                    return self.of_number(number, form.symbol != "%")
            elif form and abs(days := np.ravel(self._time(form, digits))[0]) < LAST_DAY - 1:
                return float(days)
        values, strays = self.of_words(arrow.strings([cell]))
        return None if strays[0] else float(values[0])

    def of_number(self, number: float, is_bare: bool = True) -> float | None:
        """Read one number as `of_text` does. Most are what they seem, and need no array."""
        if math.isnan(number):
            return number
        is_usual = self.largest_fraction < abs(number) < math.inf or number == 0
        if is_usual and self.column.type != "date" and number not in self.missing_numbers:
            bits = math.frexp(number)[0] * 2**24
            was_never_float32 = number % (1 / 16) == 0 or abs(bits - round(bits)) > 1e-6
            if was_never_float32:
                return number
        values, strays = self._of_numbers(np.array([number]), is_bare)
        return None if strays[0] else float(values[0])

    def fault(self, cell: str) -> tuple[str, str]:
        """Say what is wrong with a stray or with too large a number, and what to try."""
        column, start = self.column, f"has {shown(cell)}"
        hint = f"Correct it, or if that marks a missing value, pass {missing_flag(cell)}."
        if self.of_text(cell) is not None:
            limit = f"infinite or past the limit of ±{limits.MAGNITUDE:g}"
            return f"contains {shown(cell)}, which is {limit}.", hint
        form = Spellings(arrow.strings([cell]), ()).forms[0]
        if NumberReader(column, (), ".", "dmy").of_text(cell) is not None:
            if isinstance(form, NumberForm):
                message = (
                    f"{start}, which is far past the numbers of training if read as they were."
                )
                return message, "Name the decimal mark with --decimal '.' or --decimal ','."
            message = f"{start}, and training does not show the order of its day and month."
            return message, "Pass --date-order dmy, mdy or ymd."
        holds = "holds dates" if column.type == "date" else "is numeric"
        if column.scale == "duration":
            holds = "holds durations"
        elif isinstance(form, NumberForm) and (form.unit or form.symbol):
            others = f"are in {column.unit}" if column.unit else "have no unit"
            return f"{start}, but its values {others}.", "Write all in one unit or currency."
        elif isinstance(form, DateForm) and form.zoned and len(column.zones) > 1:
            message = f"{start}, but training had local times of several places."
            return message, "Write each time with its own offset, since the model uses the hour."
        return f"{holds} but contains {shown(cell)}.", hint

    def _mark(self, form: NumberForm) -> str | None:
        """Choose the decimal mark for a shape, or None if it would make thousands of small ones."""
        mark = self.decimal or self.column.decimal or "."
        is_thousands = form.evidence == "decimal" and form.points[mark] == form.digits
        return None if is_thousands and self.decimal is None and self.size < 100 else mark

    def _is_plain(self, form: NumberForm) -> bool:
        return form.plain and (form.evidence != "decimal" or self._mark(form) == ".")

    def _number(self, form: NumberForm, digits: Array) -> Array | float:
        """Read the numbers of one shape, or give NaN if the column cannot have that shape."""
        column, mark, unit = self.column, self._mark(form), self.column.unit
        if mark is None or (form.bound and column.type == "category"):
            return np.nan
        if form.symbol and unit and unit not in MAGNITUDES and not is_same_unit(form.symbol, unit):
            return np.nan
        if column.scale == "duration" and form.unit:
            return form.values(digits, mark) * UNIT_SECONDS.get(form.unit, np.nan) / DAY_SECONDS
        if form.unit in ("", unit):
            values, is_share = form.values(digits, mark), column.scale == "fraction"
            return _shifted(values, -2) if is_share and form.symbol == "%" else values
        is_power = is_currency(unit) or (not unit and (form.abbreviated or form.capital_m))
        if form.unit in MAGNITUDES and (is_power or column.scale == "abbreviated"):
            return form.values(digits, mark, MAGNITUDES[form.unit])
        return np.nan

    def _time(self, form: DateForm | DurationForm, digits: Array) -> Array | float:
        """Read the dates or durations of one shape, or give NaN if the column cannot have it."""
        column, is_dated = self.column, isinstance(form, DateForm) and "year" in form.fields
        fits = self._takes_dates if is_dated else column.scale == "duration"
        if not fits and column.type != "date":
            return np.nan
        divisor = 60 if column.minutes_first and form.clock == "h:mm" else 1
        if isinstance(form, DurationForm):
            return form.values(digits) / divisor
        order = self.order or column.date_order or ("dmy" if form.dotted else None)
        if order == "ymd" and not form.may_be_year_first:
            order = None
        days = form.values(digits, order or "dmy", column.century)
        if form.ordered and order != "ymd":
            other = form.values(digits, "dmy" if order == "mdy" else "mdy", column.century)
            is_ambiguous = (order is None) & (np.abs(days - other) > 0)
            days = np.where(is_ambiguous, np.nan, np.where(np.isnan(days), other, days))
        return self._local(days, form.offsets(digits)) if form.zoned else days / divisor

    def _local(self, days: Array, offsets: Array) -> Array:
        """Move instants from UTC to training's local time. They were written with `offsets`."""
        zones = self.column.zones
        if not zones:
            return days
        if self.column.place:
            offsets = offsets_in(self.column.place, days)
        elif len(zones) == 1:
            offsets = np.array(zones)
        elif 0 not in zones:  # each row is in its own place, whose hour UTC does not tell
            days = np.where(offsets == 0, np.nan, days)
        return np.round(days * DAY_SECONDS + 60.0 * offsets, 5) / DAY_SECONDS

    def _without_never(self, days: Array) -> Array:
        """Take the last day of the calendar for missing, if training's dates ended before it."""
        return np.where(days >= LAST_DAY - 1, np.nan, days) if self.size < LAST_DAY - 1 else days

    def _of_numbers(self, numbers: Array, is_bare: Array | bool) -> tuple[Array, Array]:
        """Give numbers the form that training had, and say which are strays."""
        if self.column.type != "date":
            numbers = without_float32_noise(numbers)
        lowest = np.fmin.reduce(numbers, initial=np.inf)
        if missing := [number for number in self.missing_numbers if number >= lowest]:
            numbers = np.where(np.isin(numbers, missing), np.nan, numbers)
        if self.column.type == "date":
            days = from_unix(numbers) if self.column.scale == "unix" else from_serials(numbers)
            return days, np.isnan(days) & ~np.isnan(numbers)
        if self.largest_fraction:
            is_fraction = is_bare & (np.abs(numbers) <= self.largest_fraction)
            numbers = np.where(is_fraction, _shifted(numbers, 2), numbers)
        return numbers, np.zeros(len(numbers), bool)


def _shifted(numbers: Array | float, places: int) -> Array:
    """Move the decimal point, to the very float that the new digits would be read as."""
    return np.round(numbers * 10.0**places, 13 - places // 2)
