"""Telling what a column is from its cells: numbers, dates, categories, text or an ID."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nbcli.core.arrays import Array
from nbcli.data import arrow
from nbcli.data.categories import counted_values, remark_on_values
from nbcli.data.census import TALLY_BYTES, Tally, census
from nbcli.data.keys import natural_order, number_text
from nbcli.data.measures import Extent, Measure, quoted
from nbcli.data.schema import Column, Matching, Scale
from nbcli.data.spellings import DATE, GAP, NUMBER, WORD, marked
from nbcli.data.survey import Survey, survey
from nbcli.data.table import Table
from nbcli.data.tokens import Tokenizer, vocabulary
from nbcli.errors import counted, listed, shown
from nbcli.messages import notice, warn
from nbcli.settings import Settings

COUNT_MODELS = ("multinomial", "bernoulli", "complement")
TEXT_SAMPLE = 2000  # cells whose words are counted
_ID_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uuid|guid)$|^id[\W_]|^unnamed: 0$)|[a-z]I[dD]$|编号|序号"
)
_COUNTER_NAME = re.compile(r"(?i)(?:^|[\W_])(?:no|nr|num|number|row|index|idx|key)\.?$|^#$")
_MEASURE_NAME = re.compile(r"(?i)(?:^|[\W_])(?:year|age)s?(?:$|[\W_])")


class Detector(NamedTuple):
    """Types the columns of a table under some settings."""

    table: Table
    settings: Settings

    @property
    def marks(self) -> tuple[str, ...]:
        """The user's marks of a missing value."""
        return self.settings.missing

    def detect(self, name: str) -> Column | None:
        """The column, or None if it is an ID."""
        found = survey(self.table, name, self.marks)
        may_be_id = all(origin.detect_ids for origin in self.table.origins)
        is_code = bool(found.traits & {"padded", "long"}) and "measured" not in found.traits
        if not is_code and _is_numeric(found):
            column, measure = self.measured(name, found, detected=True)
            if may_be_id and column.type != "date" and self._is_counter(name, found, measure):
                return None
            few = measure.extent().few
            if column.type == "number" and len(few) == 2:
                values = natural_order(map(number_text, few))
                return Column(name, "category", tuple(values), "number", column.scale)
            if may_be_id and column.type != "date" and len(few) > 2 and _ID_NAME.search(name):
                notice(
                    f"Column {shown(name)} is named like an ID, but is read as a measurement. If "
                    f"it is none, name it in --keep or --categorical."
                )
            return column
        if self._is_text(self._present(census(self.table, name, TALLY_BYTES))):
            notice(
                f"Column {shown(name)} is read as free text. If its cells are categories, pass "
                f"--categorical {quoted(name)}."
            )
            return self.text(name)
        if may_be_id and self._is_code(name, self._present(census(self.table, name))):
            return None
        if is_code and not found.strays:
            why = "start with zeros" if "padded" in found.traits else "have over 15 digits"
            notice(
                f"Column {shown(name)} is read as categories, since some of its numbers {why}. "
                f"If they are amounts, pass --continuous {quoted(name)}."
            )
        elif not is_code and _is_doubtful(found):
            kind = "dates" if found.main == DATE and found.cells[WORD] else "numbers"
            words = listed(sorted(shown(str(word)) for word in found.examples[WORD]), 3)
            words = words or ("several units" if found.units else "dates")
            warn(
                f"Column {shown(name)} is read as categories, since it has {words} "
                f"among its {kind}. Pass --missing for "
                f"each mark of a missing value, or --categorical {quoted(name)} to confirm."
            )
        return self.category(name, "typed" if is_code else "loose")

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
        column = Column(
            name, "count" if self.settings.model in COUNT_MODELS else "number", unit=unit
        )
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

    def _is_counter(self, name: str, found: Survey, measure: Measure) -> bool:
        """Whether whole numbers only number the rows."""
        extent, count = measure.extent(), found.cells[NUMBER]
        if (
            not extent.whole
            or found.signs != {""}
            or found.unit
            or count < max(3, 0.9 * self.table.n_rows)
        ):
            return False
        is_named = _ID_NAME.search(name) or self._is_unnamed_index(name)
        if is_named and _count_distinct(measure.values()) >= 0.9 * count:
            return True
        if _MEASURE_NAME.search(name) or not _may_count(name, extent, count, len(measure.readings)):
            return False
        if extent.high - extent.low + 1 == count:
            return _count_distinct(measure.values()) == count
        each = (measure.values(origin) for origin in range(len(measure.readings)))
        return all(  # each file may count from the start again
            len(own) == _count_distinct(own) == np.ptp(own) + 1 for own in each if len(own)
        )

    def _is_unnamed_index(self, name: str) -> bool:
        return name == "column_1" == self.table.names[0] and not self.settings.no_header

    def _present(self, tally: Tally) -> Tally:
        missing = marked(tally.words, ("", "?", *self.marks))
        return tally[~missing] if missing.any() else tally

    def _is_text(self, tally: Tally) -> bool:
        if len(tally) < 2:
            return False
        sample = tally[:: len(tally) // TEXT_SAMPLE + 1]
        _, data = arrow.bytes_of(sample.words)
        spaces = np.count_nonzero((data[1:] <= ord(" ")) & (data[:-1] > ord(" ")))
        spaceless = np.count_nonzero((data >= 0xE3) & (data <= 0xE9))  # kana and Han, in UTF-8
        spaceless += np.count_nonzero((data[:-1] == 0xE0) & (data[1:] >= 0xB8)) // 2  # Thai
        words = 1 + float(spaces + spaceless / 3) / len(sample)
        distinct = len(tally) / int(tally.counts.sum())
        if self.settings.model in COUNT_MODELS:
            is_alone = len(self.table.names) <= 3
            return words >= 1.5 and (
                distinct > 0.5 or is_alone or (words >= 3 and len(tally) >= 50)
            )
        mostly_distinct = distinct > 0.5 if len(tally) >= 20 else distinct >= 0.8
        return (words >= 3 and mostly_distinct) or (words >= 8 and len(tally) >= 50)

    def _is_code(self, name: str, tally: Tally) -> bool:
        """Whether a column has another value in every row."""
        count = int(tally.counts.sum())
        if tally.complete and count < 0.9 * self.table.n_rows:
            return False
        if _ID_NAME.search(name):
            return count >= 3 and len(tally) >= 0.9 * count
        return count >= 8 and len(tally) >= 0.99 * count


def _is_numeric(found: Survey) -> bool:
    """Whether the cells are numbers or dates, or so nearly that the others must be slips."""
    count, distinct = found.cells[found.main], len(found.examples[found.main])
    if not found.strays:
        return distinct >= 8 if found.unit else count > 0  # 3G, 4G and 5G are no weights
    words = len(found.examples[WORD]) + len(found.examples[NUMBER + DATE - found.main])
    return distinct >= 8 and (9 * found.strays <= count or (words <= 3 and distinct >= 20))


def _is_doubtful(found: Survey) -> bool:
    """Whether a column of categories has so many numbers that it may be meant as numbers."""
    count, distinct = found.cells[found.main], len(found.examples[found.main])
    return distinct >= 3 and count >= (1 if distinct >= 5 else 4) * found.strays > 0


def _may_count(name: str, extent: Extent, count: int, files: int) -> bool:
    span = extent.high - extent.low + 1
    enough = count >= 20 or (count >= 8 and extent.low in (0, 1)) or _COUNTER_NAME.search(name)
    return bool(enough) and (span == count or (files > 1 and count / files <= span < count))


def _count_distinct(values: Array) -> int:
    values.sort()
    return int(np.count_nonzero(values[1:] > values[:-1])) + 1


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
