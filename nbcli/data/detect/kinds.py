"""Telling what a column is from its cells: numbers, dates, categories, text or an ID."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nbcli.data import arrow
from nbcli.data.detect import ids
from nbcli.data.notation.dates import COMPACT_DATES
from nbcli.data.notation.keys import natural_order, number_text
from nbcli.data.notation.spellings import DATE, GAP, NUMBER, WORD, marked
from nbcli.data.profile.categories import counted_values, remark_on_values
from nbcli.data.profile.census import TALLY_BYTES, SpellingTally, census
from nbcli.data.profile.measures import Measure, quoted
from nbcli.data.profile.survey import Survey, survey
from nbcli.data.profile.tokens import Tokenizer, vocabulary
from nbcli.data.read.table import ParsedTable
from nbcli.data.schema import Column, Matching, Scale
from nbcli.settings import Settings
from nbcli.support.errors import counted, listed, shown
from nbcli.support.messages import notice, warn

COUNT_MODELS = ("multinomial", "bernoulli", "complement")
TEXT_SAMPLE = 2000  # cells whose words are counted
MANY_NUMBERS = 20  # fewer different ones lose little as categories


class Detector(NamedTuple):
    """Types the columns of a table under some settings."""

    table: ParsedTable
    settings: Settings
    reads_counts: bool = False  # whether the model takes every number for a count

    @property
    def marks(self) -> tuple[str, ...]:
        """The user's marks of a missing value."""
        return self.settings.missing

    @property
    def finds_ids(self) -> bool:
        """Whether a column may be an ID. In a bare array none is."""
        return all(origin.detect_ids for origin in self.table.origins)

    def detect(self, name: str) -> Column | None:
        """The column, or None if it is an ID."""
        found = survey(self.table, name, self.marks)
        is_code = bool(found.traits & {"padded", "long"}) and "measured" not in found.traits
        if not is_code and _is_numeric(found):
            return self._numeric(name, found)
        if self._is_text(self._present(census(self.table, name, TALLY_BYTES))):
            notice(
                f"Column {shown(name)} is read as free text. If its cells are categories, pass "
                f"--categorical {quoted(name)}."
            )
            return self.text(name)
        tally = self._present(census(self.table, name))
        if self.finds_ids and ids.is_code(name, tally, self.table.n_rows):
            return None
        if is_code and not found.strays:
            why = "start with zeros" if "padded" in found.traits else "have over 15 digits"
            notice(
                f"Column {shown(name)} is read as categories, since some of its numbers {why}. "
                f"If they are amounts, pass --continuous {quoted(name)}."
            )
        elif not is_code and _is_doubtful(found):
            _remark_on_mixture(name, found)
        return self.category(name, "typed" if is_code else "loose")

    def _numeric(self, name: str, found: Survey) -> Column | None:
        """A column of numbers or dates, or None if it counts the rows."""
        column, measure = self.measured(name, found, detected=True)
        if column.type == "date":
            return column
        few, is_named = measure.extent().few, ids.is_named_like_code(name)
        if self.finds_ids and len(few) > 2 and not is_named and self._is_compact_dates(measure):
            return Column(name, "date", date_order=self.settings.date_order)
        if self.finds_ids and ids.is_counter(found, measure):
            return None
        if column.type == "number" and len(few) == 2:
            values = natural_order(map(number_text, few))
            return Column(name, "category", tuple(values), "number", column.scale)
        if self.finds_ids and len(few) > 2 and is_named:
            notice(
                f"Column {shown(name)} is named like an ID or a code, but is read as a "
                "measurement. If it is none, name it in --keep or --categorical."
            )
        return column

    def _is_compact_dates(self, measure: Measure) -> bool:
        """Whether every number spells a date, as 20250304 does."""
        extent, (start, end) = measure.extent(), COMPACT_DATES
        if not (extent.whole and start <= extent.low and extent.high < end):
            return False
        dates = Measure(self.table, measure.name, Column(measure.name, "date"), self.marks)
        return not any(strays.any() for _, strays in dates.distinct())

    def category(self, name: str, matching: Matching) -> Column:
        """The column as categories."""
        column = Column(name, "category", matching=matching)
        values = counted_values(self.table, name, column, self.marks, self.settings.case_sensitive)
        remark_on_values(name, values, is_target=False)
        return replace(column, values=tuple(natural_order(values)))

    def text(self, name: str) -> Column:
        """The column as free text."""
        own = self.settings
        tokenizer = Tokenizer(own.ngrams, own.char_ngrams, own.case_sensitive, self.marks)
        return Column(name, "text", vocabulary(self.table, name, tokenizer))

    def measured(self, name: str, found: Survey, detected: bool) -> tuple[Column, Measure]:
        """The column as numbers, counts or dates. A stray word is an error."""
        if found.main == DATE:
            measure = Measure(self.table, name, Column(name, "date"), self.marks)
            measure.extent(detected)
            ordered = "date_order" in found.doubts or found.proofs["dmy"] or found.proofs["mdy"]
            order = measure.readings[0].order if ordered else self.settings.date_order
            return Column(name, "date", date_order=order), measure
        currencies = found.signs - {"", "%"}
        unit = found.unit or (currencies.pop() if len(currencies) == 1 else "")
        column = Column(name, "count" if self.reads_counts else "number", unit=unit)
        scale: Scale = "percent"
        if found.signs != {"%"}:
            trial = replace(column, scale="fraction")
            extent = Measure(self.table, name, trial, self.marks).extent(detected)
            scale = "fraction" if max(-extent.low, extent.high) <= 1 else "plain"
        column = replace(column, scale=scale)
        measure = Measure(self.table, name, column, self.marks)
        measure.extent(detected)
        remark_on_numbers(name, found, column)
        return column, measure

    def _present(self, tally: SpellingTally) -> SpellingTally:
        missing = marked(tally.words, ("", "?", *self.marks))
        return tally[~missing] if missing.any() else tally

    def _is_text(self, tally: SpellingTally) -> bool:
        if len(tally) < 2:
            return False
        sample = tally[:: len(tally) // TEXT_SAMPLE + 1]
        _, data = arrow.bytes_of(sample.words)
        spaces = np.count_nonzero((data[1:] <= ord(" ")) & (data[:-1] > ord(" ")))
        spaceless = np.count_nonzero((data >= 0xE3) & (data <= 0xE9))  # kana and Han, in UTF-8
        spaceless += np.count_nonzero((data[:-1] == 0xE0) & (data[1:] >= 0xB8)) // 2  # Thai
        words = 1 + float(spaces + spaceless / 3) / len(sample)
        distinct = len(tally) / int(tally.counts.sum())
        if self.reads_counts:
            is_alone = len(self.table.names) <= 3
            return words >= 1.5 and (
                distinct > 0.5 or is_alone or (words >= 3 and len(tally) >= 50)
            )
        mostly_distinct = distinct > 0.5 if len(tally) >= 20 else distinct >= 0.8
        return (words >= 3 and mostly_distinct) or (words >= 8 and len(tally) >= 50)


def _is_numeric(found: Survey) -> bool:
    """Whether the cells are numbers or dates, or so nearly that the others must be slips."""
    count, distinct = found.cells[found.main], len(found.examples[found.main])
    if not found.strays:
        return distinct >= 8 if found.unit else count > 0  # 3G, 4G and 5G are no weights
    words = len(found.examples[WORD]) + len(found.examples[NUMBER + DATE - found.main])
    if distinct < 8 or _is_scale(found):
        return False
    return 9 * found.strays <= count or (words <= 3 and distinct >= MANY_NUMBERS)


def _is_scale(found: Survey) -> bool:
    """Whether a few whole numbers and some words that recur make one scale: 0, 1, 2 and 3+."""
    is_few = found.main == NUMBER and len(found.examples[NUMBER]) < MANY_NUMBERS
    words = len(found.examples[WORD])
    recur = found.strays == found.cells[WORD] >= max(3 * words, found.cells[NUMBER] / 100)
    return is_few and recur and "measured" not in found.traits


def _is_doubtful(found: Survey) -> bool:
    """Whether a column of categories has so many numbers that it may be meant as numbers."""
    count, distinct = found.cells[found.main], len(found.examples[found.main])
    return distinct >= 3 and count >= (1 if distinct >= 5 else 4) * found.strays > 0


def _remark_on_mixture(name: str, found: Survey) -> None:
    kind = "dates" if found.main == DATE and found.cells[WORD] else "numbers"
    words = listed(sorted(shown(str(word)) for word in found.examples[WORD]), 3)
    words = words or ("several units" if found.units else "dates")
    say = notice if _is_scale(found) else warn
    say(
        f"Column {shown(name)} is read as categories, since it has {words} among its {kind}. "
        f"Pass --missing for each mark of a missing value, or --categorical {quoted(name)} to "
        "confirm."
    )


def remark_on_numbers(name: str, found: Survey, column: Column) -> None:
    """Point out gaps that were written as words, and signs that do not go together."""
    if found.cells[GAP]:
        gaps = listed(sorted(shown(str(word)) for word in found.examples[GAP]), 3)
        cells = counted(found.cells[GAP], "cell")
        notice(f"Column {shown(name)} is numeric, so {gaps} is read as missing ({cells}).")
    if found.unit and not column.unit:
        notice(f"Column {shown(name)} had no unit in training. Its numbers are read as they stand.")
    if len(signs := sorted({*found.signs, found.unit, column.unit} - {""})) > 1:
        warn(
            f"Column {shown(name)} mixes the units {listed(signs)}. Its numbers are read as they "
            "stand, with no conversion."
        )
    elif "%" in found.signs and len(found.signs) > 1:
        warn(
            f"Column {shown(name)} has numbers with and without a percent sign. 12% is read as "
            f"{0.12 if column.scale == 'fraction' else 12}."
        )
