"""What each of a column's distinct spellings is: a gap, a number, a date or a word."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from nbcli.cells import arrow
from nbcli.cells.dates import DateForm, date_form
from nbcli.cells.durations import DurationForm, duration_form
from nbcli.cells.keys import is_gap, key
from nbcli.cells.numbers import NumberForm, number_form
from nbcli.cells.shapes import Shapes, count_digits
from nbcli.core.arrays import Array

#: A MISSING cell is missing in any column, and a GAP only among numbers or dates.
#: A DATE may also be a time or a duration.
MISSING, GAP, NUMBER, DATE, WORD = range(5)
MAX_LOOPED_WORDS = 32  # so few words are quicker in a loop than through Arrow
Form: TypeAlias = NumberForm | DateForm | DurationForm


@lru_cache(maxsize=8192)
def meaning(shape: str) -> tuple[int, Form | None]:
    """Find the kind of the cells that have a shape, and how to read them."""
    folded = key(shape)
    if folded in ("", "?"):
        return MISSING, None
    if is_gap(folded):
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
        meanings = [meaning(shape) for shape in self.shapes.texts]
        self.forms = [form for _, form in meanings]
        self.kinds = np.array([kind for kind, _ in meanings], np.int8)[self.shapes.index]
        # Databases write 0000-00-00 for a missing date. Each number in its shape starts with a 0.
        zeros = [
            isinstance(form, DateForm)
            and "year" in form.fields
            and not re.search(r"(?<!\d)9", text)
            for form, text in zip(self.forms, self.shapes.texts)
        ]
        for _, members, digits in self.groups(zeros):
            self.kinds[members[~digits.any(axis=1)]] = GAP
        self.kinds[marked(words, marks)] = MISSING

    def groups(self, wanted: list[bool]) -> Iterator[tuple[Form, Array, Array]]:
        """Yield the form of each wanted shape, with its words' indices and their digits."""
        for shape, members, digits in self.shapes.groups(np.array(wanted, bool)):
            if (form := self.forms[shape]) is not None:
                yield form, members, digits
