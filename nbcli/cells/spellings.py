"""What each of a column's distinct spellings is: a gap, a number, a date or a word."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from nbcli.cells import arrow
from nbcli.cells.dates import DateForm, DateOrder, date_form, from_serials, from_unix
from nbcli.cells.durations import UNIT_SECONDS, DurationForm, duration_form
from nbcli.cells.keys import GAP_SIGNS, GAP_WORDS, key, plain_number
from nbcli.cells.numbers import MAGNITUDES, NumberForm, floats, number_form
from nbcli.cells.shapes import Shapes, count_digits
from nbcli.cells.storage import DAY_SECONDS, Cells, Numbers
from nbcli.core.arrays import Array

#: A MISSING cell is missing in any column, and a GAP only among numbers or dates.
#: A DATE may also be a time or a duration.
MISSING, GAP, NUMBER, DATE, WORD = range(5)
MAX_LOOPED_WORDS = 32  # so few words are quicker in a loop than through Arrow
Form: TypeAlias = NumberForm | DateForm | DurationForm | None


@lru_cache(maxsize=8192)
def _meaning(shape: str) -> tuple[int, Form]:
    folded = key(shape)
    if folded in ("", "?"):
        return MISSING, None
    if folded in GAP_WORDS or folded in GAP_SIGNS:
        return GAP, None
    if count_digits(folded) == count_digits(shape):  # a superscript is no digit
        if number := number_form(shape, folded):
            return NUMBER, number
        if date := date_form(folded) or duration_form(folded):
            return DATE, date
    return WORD, None


def marked(words: arrow.Strings, marks: tuple[str, ...]) -> Array:
    """Say whether each word is one of the user's marks of a missing value, in any letter case."""
    if not marks:
        return np.zeros(len(words), bool)
    if len(words) <= MAX_LOOPED_WORDS:
        lowered = {mark.strip().lower() for mark in marks}
        return np.array([word.lower() in lowered for word in words.to_pylist()], bool)
    given = arrow.call("utf8_lower", arrow.strings([mark.strip() for mark in marks]))
    lengths = np.diff(arrow.bytes_of(words)[0])
    short = np.flatnonzero(lengths <= 4 * max(map(len, marks)))  # long texts need no look
    found = np.zeros(len(words), bool)
    found[short] = arrow.index_in(arrow.call("utf8_lower", arrow.take(words, short)), given) >= 0
    return found


class Spellings:
    """Some words, classified: `kinds` has each word's kind, and `forms` each shape's meaning."""

    def __init__(self, words: arrow.Strings, marks: tuple[str, ...]) -> None:
        self.shapes = Shapes(words)
        meanings = [_meaning(shape) for shape in self.shapes.texts]
        self.forms = [form for _, form in meanings]
        self._kind_of_shape = np.array([kind for kind, _ in meanings], np.int8)
        self.kinds = self._kind_of_shape[self.shapes.index]
        self.kinds[marked(words, marks)] = MISSING

    def numbers(self, reading: "Reading") -> Array:
        """Read each word as a number, with NaN for one that is none under this reading."""
        decimal = reading.decimal
        values = np.full(len(self.kinds), np.nan)
        is_plain = np.array(
            [
                isinstance(form, NumberForm)
                and form.plain
                and (decimal == "." or form.points.get(decimal) == form.points["."])
                for form in self.forms
            ],
            bool,
        )
        plain = np.flatnonzero(is_plain[self.shapes.index])
        values[plain] = floats(arrow.take(self.shapes.words, plain))
        wanted = (self._kind_of_shape == NUMBER) & ~is_plain
        for shape, members, digits in self.shapes.groups(wanted):
            form = self.forms[shape]
            assert isinstance(form, NumberForm)
            values[members] = reading.of_form(form, digits)
        values[self.kinds == MISSING] = np.nan
        return values

    def times(self) -> Iterator[tuple[DateForm | DurationForm, Array, Array]]:
        """Yield the form of each shape of dates or durations, its words' indices and digits."""
        for shape, members, digits in self.shapes.groups(self._kind_of_shape == DATE):
            form = self.forms[shape]
            assert isinstance(form, DateForm | DurationForm)
            yield form, members, digits

    def dates(self, order: DateOrder, local: bool = False) -> Array:
        """Read each word as a date or a duration, with NaN for one that is neither."""
        values = np.full(len(self.kinds), np.nan)
        for form, members, digits in self.times():
            values[members] = (
                form.values(digits, order, local)
                if isinstance(form, DateForm)
                else form.values(digits)
            )
        values[self.kinds == MISSING] = np.nan
        return values


class Reading(NamedTuple):
    """How one file writes one column of numbers, dates or durations."""

    dates: bool = False
    decimal: str = "."
    order: DateOrder = "mdy"
    fraction: bool = False  # 12% is 0.12
    marks: tuple[str, ...] = ()
    unit: str = ""
    abbreviated: bool = False  # 1.2M is 1,200,000
    bounds: bool = True  # <0.5 is 0.5
    durations: bool = False
    local: bool = False  # a time is the one written, whatever its zone
    unix: bool = False  # a number among dates is a Unix timestamp

    def of_form(self, form: NumberForm, digits: Array) -> Array | float:
        """Read the numbers of one shape, or give NaN if the column cannot have that shape."""
        if form.bound and not self.bounds:
            return np.nan
        if self.durations and form.unit:
            seconds = UNIT_SECONDS.get(form.unit, np.nan)
            return form.values(digits, self.decimal) * seconds / DAY_SECONDS
        if self.abbreviated and form.unit in MAGNITUDES:
            return form.values(digits, self.decimal, magnitude=MAGNITUDES[form.unit])
        if form.unit in ("", self.unit):
            return form.values(digits, self.decimal, self.fraction)
        return np.nan

    def of_words(self, words: arrow.Strings) -> tuple[Array, Array]:
        """Read each word's value or NaN, and whether it is a stray: unreadable, yet not missing."""
        spellings = Spellings(words, self.marks)
        values = spellings.numbers(self)
        expected = spellings.kinds > GAP
        if self.marks:
            expected &= ~self._is_mark(values)
            values[~expected] = np.nan
        if self.dates or self.durations:
            times = spellings.dates(self.order, self.local)
            if self.durations:
                for form, members, _ in spellings.times():
                    if isinstance(form, DateForm) and "year" in form.fields:
                        times[members] = np.nan
            values = np.where(spellings.kinds == DATE, times, self._of_numbers(values))
        return values, expected & np.isnan(values)

    def of_cells(self, cells: Cells) -> tuple[Array, Array]:
        """Read each cell's value or NaN, and whether it is a stray."""
        if not isinstance(cells, Numbers):
            values, strays = self.of_words(cells.words)
            return values[cells.codes], strays[cells.codes]
        values = self.unmarked(cells.values)
        if self.local and cells.offsets is not None:
            values = np.round(values * DAY_SECONDS + 60.0 * cells.offsets, 5) / DAY_SECONDS
        if cells.dates == self.dates or self.durations or (self.dates and cells.durations):
            return values, np.zeros(len(values), bool)
        read = self._of_numbers(values) if self.dates else np.full(len(values), np.nan)
        return read, np.isnan(read) & ~np.isnan(values)

    def unmarked(self, values: Array) -> Array:
        """Put NaN in place of the numbers that mark a missing value."""
        return np.where(self._is_mark(values), np.nan, values) if self.marks else values

    def _of_numbers(self, numbers: Array) -> Array:
        """Read bare numbers that stand among dates or durations."""
        if self.durations:
            return numbers
        return from_unix(numbers) if self.unix else from_serials(numbers)

    def _is_mark(self, values: Array) -> Array:
        """Say which numbers are marks of a missing value. The mark -999 is also -999.0."""
        numbers = [plain_number(key(mark)) for mark in self.marks]
        found = np.isin(values, [number for number in numbers if number is not None])
        return found | np.isinf(values) if "inf" in map(key, self.marks) else found
