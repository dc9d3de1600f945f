"""The columns' readers in SQL: from a typed cell to a number or a code.

Each reading is exact or else marks its row as one that SQL cannot score.
"""

import math
from collections.abc import Callable, Iterable
from functools import cache

import numpy as np

from nbcli.cells.dates import UNIX_SECONDS
from nbcli.cells.keys import GAP_SIGNS, GAP_WORDS, key, number_text, plain_number
from nbcli.cells.numbers import without_float32_noise
from nbcli.cells.storage import DAY_SECONDS, UNIX_DAY
from nbcli.cells.synonyms import TRUTHS, stem
from nbcli.columns.categorical import UNSEEN, CategoryReader
from nbcli.columns.numeric import LAST_DAY, NumberReader
from nbcli.core.arrays import ranking
from nbcli.core.binning import Binner
from nbcli.learning.model import TrainedModel
from nbcli.serving.sql.dialects import number
from nbcli.serving.sql.query import Query

LARGEST = 1e100  # past this, a Gaussian's term could be taken for the log of zero
#: Characters that nbcli changes only as LOWER and TRIM do: printable ASCII, small Latin, Greek
#: and Cyrillic letters, kana, Han and Hangul.
PLAIN = (
    " -~\u00e0-\u00f6\u00f8-\u00ff\u03b1-\u03c1\u03c3-\u03c9\u0430-\u045f"
    "\u3041-\u3096\u30a1-\u30fa\u4e00-\u9fff\uac00-\ud7a3"
)

Lines = tuple[int, ...]  # for each code, and lastly for a missing value, its line in a table


class Inputs:
    """Reads a model's features in a query. Each of the `conditions` holds in a row that is scored.

    `more_marks` of a missing value come on top of the model's.
    """

    def __init__(self, query: Query, model: TrainedModel, more_marks: tuple[str, ...]) -> None:
        schema, self.counts = model.schema, model.learned.stats.singles
        self.query, self.dialect, self.schema = query, query.dialect, schema
        self.marks = [schema.marks_of(column, more_marks) for column in schema.features]
        self.conditions: list[str] = []
        self.used: set[int] = set()
        self.category, self.bin = cache(self._category), cache(self._bin)
        self.number = cache(self._number)

    def read(self, label: str, name: str, how: Callable[..., str] = str, *options: bool) -> str:
        """Name a value that is read from a column of the table."""
        cell = f"source.{self.dialect.identifier(name)}"
        return self.query.let(label, how(cell, *options), from_table=True)

    def _category(self, j: int, lines: Lines, unseen: int) -> str:
        """Give the line of a value, by its code, or else `unseen`. That of a missing one is 0."""
        column, dialect, by_case = self.schema.features[j], self.dialect, self.schema.case_sensitive
        reader = CategoryReader(column, self.marks[j], by_case)
        text = self.read("text", column.name, dialect.read_text)
        folded = f"TRIM({text})" if by_case else f"LOWER(TRIM({text}))"

        def cases(spellings: list[str]) -> str:
            codes = {each: reader.code(each) for each in spellings if "\0" not in each}
            known = {each: lines[code] for each, code in codes.items() if code != UNSEEN}
            self.query.count(len(known))
            return "".join(f" WHEN {dialect.string(each)} THEN {n}" for each, n in known.items())

        stems = [stem(value, by_case) for value in column.values]
        stems += TRUTHS if reader.code("true") >= 0 else ()
        numbers = [x for x in map(plain_number, (*stems, *self.marks[j])) if x is not None]
        numbers += reader.numbers.missing_numbers if column.matching == "number" else ()
        numbers += [round(x / 100, 12) for x in numbers] if column.scale == "percent" else []
        others = [*column.values, "", "?", *self.marks[j], *sorted(GAP_WORDS | GAP_SIGNS), *stems]
        others += [each for x in (*numbers, -0.0) if math.isfinite(x) for each in _spellings(x)]
        doubts = [dialect.has(text, f"^{PLAIN}"), f"{folded} LIKE '%  %'"]
        if by_case and unseen:  # marks of a gap are known in any case
            doubts.append(self._is_among(f"LOWER({folded})", GAP_WORDS))
        if column.matching != "typed":
            doubts.append(self._may_be_wrapped(folded, stems))
        if numbers:
            is_number = column.matching == "number"
            doubts.append(self._may_be_respelled(folded, is_number, is_number and bool(unseen)))
        # An engine tries the cases in order, so the commonest values come first.
        usual = [column.values[i] for i in ranking(self.counts[j].sum(axis=1)) if column.values]
        code = self.query.let(
            "code",
            f"CASE WHEN {text} IS NULL THEN 0 ELSE CASE {text}{cases([*usual, ''])}\n"
            f"    ELSE CASE {folded}{cases([key(each, by_case) for each in others])}\n"
            f"    ELSE CASE WHEN NOT ({' OR '.join(doubts)}) THEN {unseen} END END END END",
        )
        self._require(j, f"{code} IS NOT NULL")
        return code

    def _is_among(self, text: str, words: Iterable[str]) -> str:
        # DuckDB would turn IN into a join, which every row passes through.
        cases = (f"WHEN {self.dialect.string(w)} THEN 1 " for w in sorted(words) if "\0" not in w)
        return f"CASE {text} {''.join(cases)}ELSE 0 END = 1"

    def _may_be_wrapped(self, text: str, stems: Iterable[str]) -> str:
        """Test whether a text may be one of some stems, in quotes or with a full stop after it."""
        string, before, after = self.dialect.string, "b'\"", ".,0'\""
        is_wrapped = " OR ".join(f"{text} LIKE {string('%' + last)}" for last in ".'\"")
        bare = f"RTRIM(LTRIM({text}, {string(before)}), {string(after)})"
        known = {"", *(each.lstrip(before).rstrip(after) for each in stems)}
        return f"({is_wrapped}) AND {self._is_among(bare, known)}"

    def _may_be_respelled(self, text: str, is_number: bool, may_be_gap: bool) -> str:
        """Test whether a text may be another spelling of a number.

        The usual spellings of the known numbers were tried before. So a number that is written in
        one of those ways, such as 12, 12.0 or 1.25, is a new one.
        """
        dialect, size = self.dialect, f"LTRIM({text}, '-')"
        digits = f"RTRIM({size}, '0123456789')"
        n_decimals = f"LENGTH({size}) - LENGTH({digits})"
        is_usual = " AND ".join([
            f"NOT {dialect.has(size, '^0-9.')}",
            *(f"{size} NOT LIKE '{odd}'" for odd in ("%.%.%", ".%", "%.")),
            f"({size} NOT LIKE '0%' OR {size} LIKE '0.%' OR {size} = '0')",
            f"CASE WHEN {digits} = '' OR {size} LIKE '%.0' THEN LENGTH({size}) < 16 "
            f"ELSE LENGTH({size}) < 8 AND {n_decimals} < 3 END",
        ])  # fmt: skip
        if may_be_gap:  # such as #DIV/0!
            return f"NOT ({is_usual})"
        is_numeric = dialect.has(text, "0-9")
        if not is_number:
            is_numeric += f" AND NOT {dialect.has(text, '^-+0-9.,eE')}"
        return f"{is_numeric} AND NOT ({is_usual})"

    def _number(self, j: int) -> str:
        """Give a number, a date's days since 1899 or a duration's days, and NULL if missing."""
        column, query = self.schema.features[j], self.query
        reader = NumberReader(column, self.marks[j])
        if column.scale == "duration" or (column.type == "date" and column.scale != "unix"):
            value = self.read("seconds", column.name, self.dialect.read_seconds, bool(column.zones))
            self._require(j, f"COALESCE(ABS({value}), 0) < {number(LARGEST)}")
            start = UNIX_DAY * DAY_SECONDS if column.type == "date" and reader.size >= 1 else 0
            days = f"({value} + {start}) / {number(DAY_SECONDS)}"
            if reader.size < LAST_DAY - 1:  # a date that stands for "never" is missing
                days = f"CASE WHEN {days} < {LAST_DAY - 1} THEN {days} END"
            return query.let("days", days)
        raw = self.read("number", column.name, self.dialect.read_number, column.decimal != ",")
        marks = [number(x) for x in sorted(reader.missing_numbers) if math.isfinite(x)]
        value = raw
        if marks:
            is_known = f"{raw} < {marks[0]} OR {raw} > {marks[-1]} OR "
            is_known += " AND ".join(f"{raw} <> {mark}" for mark in marks)
            value = query.let("number", f"CASE WHEN {is_known} THEN {raw} END")
        if column.type == "date":
            (low, high), value_or = UNIX_SECONDS, f"COALESCE({value}, {UNIX_SECONDS[0]})"
            self._require(j, f"{value_or} >= {low} AND {value_or} < {high}")
            return query.let("days", f"({value} + {UNIX_DAY * DAY_SECONDS}) / {DAY_SECONDS}")
        self._require(j, f"COALESCE(ABS({value}), 0) < {number(LARGEST)}")
        if not reader.largest_fraction:
            return value
        is_fraction = f"ABS({value}) <= {number(reader.largest_fraction)}"
        percent = f"ROUND({value} * 1e14) / 1e12"
        return query.let("percent", f"CASE WHEN {is_fraction} THEN {percent} ELSE {value} END")

    def measurement(self, j: int) -> str:
        """Give a number as `number` does, and as the short decimal that it was, if it went through
        a 32-bit float."""
        x, let = self.number(j), self.query.let
        if self.schema.features[j].type == "date" or self.schema.features[j].scale == "duration":
            return x
        is_wide = (
            f"ABS({x}) BETWEEN 1e-15 AND 1e15 AND FLOOR(16 * {x}) < 16 * {x} "
            f"AND ABS({_float32(x)} - {x}) < 1e-14 * ABS({x})"
        )
        power = f"POWER({self.dialect.double('10')}, 5 - FLOOR(LOG10(ABS({x}))))"
        scale = let("scale", f"CASE WHEN {is_wide} THEN {power} END")
        shorter = (let("short", f"ROUND({x} * {scale} * {n}) / ({scale} * {n})") for n in (1, 10))
        cases = "".join(f"WHEN {_float32(s)} = {_float32(x)} THEN {s} " for s in shorter)
        return let("number", f"CASE WHEN {scale} IS NULL THEN {x} {cases}ELSE {x} END")

    def _bin(self, j: int, edges: tuple[float, ...], lines: Lines) -> str:
        """Give the line of a number's bin between some edges. That of a missing one is 0."""
        x, binner = self.number(j), Binner(cuts := np.array(edges))
        cases = [f"WHEN {x} IS NULL THEN 0"]
        if self.schema.features[j].type == "number":
            # Only a cut's own 32-bit float can cross it, when that is read as a short decimal.
            reader = NumberReader(self.schema.features[j])
            wide = cuts[np.abs(cuts) < 1e30].astype(np.float32).astype(float)
            short = without_float32_noise(wide)
            for value, naive, code in zip(wide, binner(wide), binner(short)):
                if code != naive and not reader.largest_fraction:
                    cases.append(f"WHEN {x} = {number(value)} THEN {lines[code]}")
        edges = tuple(np.where(cuts == 0, 0.0, binner.edges[:-1]))
        cases += [f"WHEN {x} <= {number(e)} THEN {n}" for e, n in zip(edges, lines)]
        return self.query.let("bin", f"CASE {' '.join(cases)} ELSE {lines[len(cuts)]} END")

    def _require(self, j: int, condition: str) -> None:
        self.used.add(j)
        self.conditions.append(condition)


def _spellings(x: float) -> list[str]:
    """List the ways in which an engine writes a number of one of its types as text."""
    return [number_text(x), f"{x:.6g}", *(f"{x:.{places}f}" for places in range(1, 5))]


def _float32(x: str) -> str:
    """Round a double to 24 bits, by Veltkamp's splitting, since SQLite has no such type."""
    return f"({x} * {2**29 + 1} - ({x} * {2**29 + 1} - {x}))"
