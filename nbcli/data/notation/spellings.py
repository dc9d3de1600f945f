"""What each of a column's distinct spellings is: a gap, a number, a date or a word."""

from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from nbcli.core.arrays import Array
from nbcli.data import arrow
from nbcli.data.cells import Cells, Numbers
from nbcli.data.notation.dates import DateForm, DateOrder, date_form, from_serials
from nbcli.data.notation.keys import GAP_SIGNS, GAP_WORDS, key, plain_number
from nbcli.data.notation.numbers import NumberForm, floats, number_form
from nbcli.data.notation.shapes import Shapes, count_digits

#: A MISSING cell is missing in any column, and a GAP only among numbers or dates.
MISSING, GAP, NUMBER, DATE, WORD = range(5)
Form: TypeAlias = NumberForm | DateForm | None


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
        if date := date_form(folded):
            return DATE, date
    return WORD, None


def marked(words: arrow.Strings, marks: tuple[str, ...]) -> Array:
    """Whether each word is one of the user's marks of a missing value, in any letter case."""
    if not marks:
        return np.zeros(len(words), bool)
    given = arrow.call("utf8_lower", arrow.strings([mark.strip() for mark in marks]))
    lengths = np.diff(arrow.bytes_of(words)[0])
    short = np.flatnonzero(lengths <= 4 * max(map(len, marks)))  # long texts need no look
    found = np.zeros(len(words), bool)
    found[short] = arrow.index_in(arrow.call("utf8_lower", arrow.take(words, short)), given) >= 0
    return found


class Spellings:
    """The `kinds` of some words, and the `forms` of their shapes."""

    def __init__(self, words: arrow.Strings, marks: tuple[str, ...]) -> None:
        self.shapes = Shapes(words)
        meanings = [_meaning(shape) for shape in self.shapes.texts]
        self.forms = [form for _, form in meanings]
        self._kind_of_shape = np.array([kind for kind, _ in meanings], np.int8)
        self.kinds = self._kind_of_shape[self.shapes.index]
        self.kinds[marked(words, marks)] = MISSING

    def numbers(self, decimal: str, fraction: bool, unit: str) -> Array:
        """Each word's value as a number that is bare or in this unit, or NaN."""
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
            if form.unit in ("", unit):
                values[members] = form.values(digits, decimal, fraction)
        values[self.kinds == MISSING] = np.nan
        return values

    def dates(self, order: DateOrder) -> Array:
        """Each word's value as a date, or NaN."""
        values = np.full(len(self.kinds), np.nan)
        for shape, members, digits in self.shapes.groups(self._kind_of_shape == DATE):
            form = self.forms[shape]
            assert isinstance(form, DateForm)
            values[members] = form.values(digits, order)
        values[self.kinds == MISSING] = np.nan
        return values


class Reading(NamedTuple):
    """How one file writes one column of numbers or dates. With `fraction`, 12% is 0.12."""

    dates: bool = False
    decimal: str = "."
    order: DateOrder = "mdy"
    fraction: bool = False
    marks: tuple[str, ...] = ()
    unit: str = ""

    def of_words(self, words: arrow.Strings) -> tuple[Array, Array]:
        """Each word's value or NaN, and whether it is a stray: unreadable, yet not missing."""
        spellings = Spellings(words, self.marks)
        values = spellings.numbers(self.decimal, self.fraction, self.unit)
        expected = spellings.kinds > GAP
        if self.marks:
            expected &= ~self._is_mark(values)
            values[~expected] = np.nan
        if self.dates:
            values = np.where(
                spellings.kinds == DATE, spellings.dates(self.order), from_serials(values)
            )
        return values, expected & np.isnan(values)

    def of_cells(self, cells: Cells) -> tuple[Array, Array]:
        """As `of_words`, for each cell."""
        if not isinstance(cells, Numbers):
            values, strays = self.of_words(cells.words)
            return values[cells.codes], strays[cells.codes]
        values = cells.values
        if self.marks:
            values = np.where(self._is_mark(values), np.nan, values)
        if cells.dates == self.dates:
            return values, np.zeros(len(values), bool)
        read = from_serials(values) if self.dates else np.full(len(values), np.nan)
        return read, np.isnan(read) & ~np.isnan(values)

    def _is_mark(self, values: Array) -> Array:
        """A mark such as -999 is also -999.0."""
        numbers = [plain_number(key(mark)) for mark in self.marks]
        found = np.isin(values, [number for number in numbers if number is not None])
        return found | np.isinf(values) if "inf" in map(key, self.marks) else found
