"""Telling what a column is from its cells: numbers, dates, categories, text or an ID."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nbcli.cells import arrow
from nbcli.cells.choices import example_of_choices, separator_of
from nbcli.cells.dates import COMPACT_DATES
from nbcli.cells.keys import is_gap, key, missing_keys, natural_order, number_text
from nbcli.cells.spellings import DATE, GAP, NUMBER, WORD, marked
from nbcli.cells.synonyms import merged_stems, merged_truths
from nbcli.columns.detect import ids
from nbcli.columns.detect.numbers import fitted_column, numeric_column
from nbcli.columns.profile.categories import counted_values, say_of_gaps
from nbcli.columns.profile.census import TALLY_BYTES, SpellingTally, census
from nbcli.columns.profile.matrix import MATRIX_COLUMN, MatrixCells
from nbcli.columns.profile.measures import Extent, Measure
from nbcli.columns.profile.survey import BOUND, Survey, survey
from nbcli.columns.profile.tokens import Tokenizer, vocabulary
from nbcli.columns.schema import Column, Matching
from nbcli.settings import Settings
from nbcli.support.errors import listed, quoted, shown
from nbcli.support.messages import notice, warn
from nbcli.tables.table import ParsedTable

SAMPLE_CELLS = 2000  # distinct cells whose words or choices are counted
MAX_SCALE_POINTS = 19  # no more different numbers than this lose little as categories
MIN_DISTINCT_MEASURES = 8  # fewer different numbers do not show that a word among them is a slip
RARE_VALUE_ROWS, MIN_RARE_PHRASES = 10, 20  # a commoner value needs no help from its words


class Learner(NamedTuple):
    """What a family of models says of the columns that it takes."""

    reads_counts: bool = False  # every number is a count
    reads_clock: bool = False  # it learns from a date's hour and weekday
    reads_phrases: bool = False  # it learns from the order of words, and from a category's words


class Detector(NamedTuple):
    """The rules that type a table's columns, under some settings and for one learner."""

    table: ParsedTable
    settings: Settings
    learner: Learner

    @property
    def marks(self) -> tuple[str, ...]:
        """The user's marks of a missing value."""
        return self.settings.missing

    @property
    def finds_ids(self) -> bool:
        """Whether a column may be an ID. In a bare array none is."""
        return all(origin.detect_ids for origin in self.table.origins)

    def detect(self, name: str) -> Column | None:
        """Type a column by its cells, or return None if it is an ID."""
        if name == MATRIX_COLUMN and isinstance(next(self.table.pieces(name)), MatrixCells):
            return replace(self.text(name), matrix=True)
        found = survey(self.table, name, self.marks)
        if self._is_unix_time(name, found):
            return fitted_column(self.table, Column(name, "date", scale="unix"), self.marks)[0]
        is_code = bool(found.tally("code")) and not found.tally("measured")
        if not is_code and _is_numeric(found):
            return self._numeric(name, found)
        first = self._present(census(self.table, name, TALLY_BYTES))
        if found.cells[WORD] and (cell := example_of_choices(_sample(first).to_pylist())):
            notice(
                f"Column {shown(name)} seems to list several choices in a cell, as in "
                f"{shown(cell, 40)}. To learn from each choice, pass --choices {quoted(name)}."
            )
        if self._is_text(first):
            notice(
                f"Column {shown(name)} is read as free text. If its cells are categories, pass "
                f"--categorical {quoted(name)}."
            )
            return self.text(name)
        tally = first if first.complete else self._present(census(self.table, name))
        if self.finds_ids and ids.is_code(name, tally, self.table.n_rows):
            return None
        if is_code and not found.strays:
            why = "start with zeros" if found.tally("padded") else "have over 15 digits"
            notice(
                f"Column {shown(name)} is read as categories, since some of its numbers {why}. "
                f"If they are amounts, pass --continuous {quoted(name)}."
            )
        elif not is_code and _is_doubtful(found):
            _point_out_mixture(name, found)
        return self.category(name, "typed" if is_code else "loose")

    def _numeric(self, name: str, found: Survey) -> Column | None:
        """Type a column of numbers or dates, or return None if it counts the rows."""
        column, extent = self.measured(name, detected=True)
        if found.main == DATE:
            return column
        few, is_named, dates = extent.few, ids.is_named_like_code(name), Column(name, "date")
        is_compact = extent.whole and extent.low >= COMPACT_DATES[0] and len(few) > 2
        if self.finds_ids and not is_named and is_compact and self._fits(dates):
            return fitted_column(self.table, dates, self.marks)[0]
        if self.finds_ids and ids.is_counter(
            found, extent, Measure(self.table, name, column, self.marks)
        ):
            return None
        # A direction must hold for other numbers too, which a category would not know.
        is_monotone = any(name in self.table.index.match(p) for p in self.settings.monotone or ())
        if column.type == "number" and len(few) == 2 and not is_monotone:
            values = tuple(natural_order(map(number_text, few)))
            return replace(column, type="category", values=values, matching="number")
        if self.finds_ids and len(few) > 2 and is_named:
            notice(
                f"Column {shown(name)} is named like an ID or a code, but is read as a "
                "measurement. If it is none, name it in --keep or --categorical."
            )
        return column

    def _fits(self, column: Column) -> bool:
        return not Measure(self.table, column.name, column, self.marks).extent().strays

    def _is_unix_time(self, name: str, found: Survey) -> bool:
        """Say whether a column is named like a moment, and all its numbers are Unix timestamps."""
        is_bare = found.cells[NUMBER] and not (found.cells[DATE] or found.tally("symbol"))
        is_named = self.learner.reads_clock and ids.is_named_like_time(name)
        if not (is_bare and is_named and self._fits(Column(name, "date", scale="unix"))):
            return False
        notice(
            f"Column {shown(name)} is read as Unix timestamps. If it holds other numbers, pass "
            f"--continuous {quoted(name)}."
        )
        return True

    def category(self, name: str, matching: Matching) -> Column:
        """Read a column as categories."""
        column = Column(name, "category", matching=matching)
        counts = counted_values(self.table, name, column, self.marks, self.settings.case_sensitive)
        say_of_gaps(name, counts)
        values, case_sensitive = set(counts), self.settings.case_sensitive
        if matching == "loose" and any(value[-1] in ".'\"" for value in values):
            values = set(merged_stems(values, case_sensitive).values())
        if matching == "loose" and not case_sensitive:
            values -= merged_truths(list(values)).keys()
        constant = len(values) == 1 and counts.total() == self.table.n_rows
        rare = [value for value, count in counts.items() if count < RARE_VALUE_ROWS]
        phrases = self.learner.reads_phrases and matching == "loose" and _are_phrases(rare)
        return replace(
            column, values=tuple(natural_order(values)), constant=constant, phrases=phrases
        )

    def with_values(self, column: Column, given: tuple[str, ...] | None) -> Column:
        """Add the values that a setting names, or else the levels of an ordered categorical."""
        case_sensitive = self.settings.case_sensitive
        if column.type == "text" and given:
            return column.including((key(word, case_sensitive) for word in given), case_sensitive)
        if not given and any(column.name in origin.categorical for origin in self.table.origins):
            levels = getattr(next(self.table.pieces(column.name)), "levels", ())
            missing = missing_keys(self.marks, case_sensitive)
            given = tuple(level for level in levels if key(level, case_sensitive) not in missing)
        if not given or column.type != "category":
            return column
        return replace(column.in_order(given, case_sensitive), constant=False)

    def text(self, name: str, separator: str = "") -> Column:
        """Read a column as free text, or as the choices between a `separator`."""
        settings = self.settings
        tokenizer = Tokenizer(
            settings.ngrams, settings.char_ngrams, settings.case_sensitive, self.marks, separator
        )
        words = vocabulary(self.table, name, tokenizer)
        phrases = self.learner.reads_phrases and not separator and name != MATRIX_COLUMN
        return Column(name, "text", words, separator=separator, phrases=phrases)

    def choices(self, name: str) -> Column:
        """Read a column as sets of choices."""
        cells = census(self.table, name, TALLY_BYTES).words.to_pylist()
        separator = separator_of(cells)
        if not any(separator in cell for cell in cells):
            warn(
                f"Column {shown(name)} has no semicolon, pipe, comma or line break between "
                "choices, so each cell is one choice. --text splits at spaces and other signs."
            )
        return self.text(name, separator)

    def measured(self, name: str, detected: bool) -> tuple[Column, Extent]:
        """Read a column as numbers, counts, dates or durations. A stray word is an error."""
        column = numeric_column(name, survey(self.table, name, self.marks), *self.learner[:2])
        return fitted_column(self.table, column, self.marks, detected)

    def _present(self, tally: SpellingTally) -> SpellingTally:
        missing = marked(tally.words, ("", "?", *self.marks))
        return tally[~missing] if missing.any() else tally

    def _is_text(self, tally: SpellingTally) -> bool:
        if len(tally) < 2:
            return False
        sample = _sample(tally)
        _, data = arrow.bytes_of(sample)
        spaces = np.count_nonzero((data[1:] <= ord(" ")) & (data[:-1] > ord(" ")))
        spaceless = np.count_nonzero((data >= 0xE3) & (data <= 0xE9))  # kana and Han, in UTF-8
        spaceless += np.count_nonzero((data[:-1] == 0xE0) & (data[1:] >= 0xB8)) // 2  # Thai
        words = 1 + float(spaces + spaceless / 3) / len(sample)
        distinct = len(tally) / int(tally.counts.sum())
        if self.learner.reads_counts:
            is_alone = len(self.table.names) <= 3
            return words >= 1.5 and (
                distinct > 0.5 or is_alone or (words >= 3 and len(tally) >= 50)
            )
        mostly_distinct = distinct > 0.5 if len(tally) >= 20 else distinct >= 0.8
        # The share of cells that occur once is the share of new cells that would be unseen.
        often_new = len(tally) >= 50 and np.mean(tally.counts == 1) * distinct > 0.25
        return (words >= 3 and bool(mostly_distinct or often_new)) or (
            words >= 8 and len(tally) >= 50
        )


def file_marks(
    table: ParsedTable, names: list[str], target: str | None, given: tuple[str, ...]
) -> tuple[str, ...]:
    """Add the marks of a missing value that a file has among its numbers. They hold everywhere."""
    surveys = (survey(table, name, given) for name in names)
    found = {mark for seen in surveys if _is_numeric(seen) for mark in seen.examples(GAP)}
    found = set(filter(is_gap, found))  # a date of zeros says nothing of other columns
    # These may mean zero among numbers, and are ordinary labels. Python's None is neither.
    found = {mark for mark in found if key(mark) not in ("none", "nil") or mark == "None"}
    if found and target is not None and "+" in survey(table, target, given).examples(WORD):
        found.discard("-")
    return tuple(dict.fromkeys((*given, *sorted(found))))


def _are_phrases(rare_values: list[str]) -> bool:
    """Say whether a category has many rare values of several words, which may share some."""
    several = sum(" " in value or not value.isascii() for value in rare_values)
    return len(rare_values) >= MIN_RARE_PHRASES and 2 * several >= len(rare_values)


def _sample(tally: SpellingTally) -> arrow.Strings:
    step = len(tally) // SAMPLE_CELLS + 1
    return tally.words if step == 1 else tally[::step].words


def _is_numeric(found: Survey) -> bool:
    """Say whether the cells are numbers or dates, or so nearly that the others must be slips."""
    count, distinct = found.cells[found.main], len(found.examples(found.main))
    if found.examples(BOUND):  # <1, 1, 2 and >2 are four answers, and so are <=50K and >50K two
        exact = len(found.examples(NUMBER) - found.examples(BOUND))
        if exact < 3 or (distinct <= MAX_SCALE_POINTS and not found.tally("measured")):
            return False
    if not found.strays:
        is_name = found.unit or (found.is_abbreviated and not found.tally("measured"))
        return distinct >= MIN_DISTINCT_MEASURES if is_name else count > 0  # 3G and 4K are names
    words = len(found.examples(WORD)) + len(found.examples(NUMBER + DATE - found.main))
    if distinct < MIN_DISTINCT_MEASURES or _is_scale(found):
        return False
    return 9 * found.strays <= count or (words <= 3 and distinct > MAX_SCALE_POINTS)


def _is_scale(found: Survey) -> bool:
    """Say whether a few whole numbers and some words that recur make one scale: 0, 1, 2, more."""
    is_few = found.main == NUMBER and len(found.examples(NUMBER)) <= MAX_SCALE_POINTS
    words = len(found.examples(WORD))
    recur = found.strays == found.cells[WORD] >= max(3 * words, found.cells[NUMBER] / 100)
    return is_few and recur and not found.tally("measured")


def _is_doubtful(found: Survey) -> bool:
    """Say whether a column of categories has so many numbers that it may be meant as numbers."""
    count = found.cells[found.main]
    distinct = len(found.examples(found.main) - found.examples(BOUND))
    return distinct >= 3 and count >= (1 if distinct >= 5 else 4) * found.strays > 0


def _point_out_mixture(name: str, found: Survey) -> None:
    kind = "dates" if found.main == DATE and found.cells[WORD] else "numbers"
    words = listed(sorted(map(shown, found.examples(WORD))), 3) or (
        "several units" if found.units else "dates"
    )
    say = notice if _is_scale(found) else warn
    say(
        f"Column {shown(name)} is read as categories, since it has {words} among its {kind}. "
        f"Pass --missing for each mark of a missing value, or --categorical {quoted(name)} to "
        "confirm."
    )
