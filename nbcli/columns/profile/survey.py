"""What a column's cells look like, and what they prove about the file's conventions."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any

import numpy as np

from nbcli.cells import arrow
from nbcli.cells.dates import DateForm
from nbcli.cells.durations import UNIT_SECONDS, DurationForm
from nbcli.cells.keys import is_gap
from nbcli.cells.numbers import MAGNITUDES, NumberForm
from nbcli.cells.spellings import DATE, GAP, NUMBER, WORD, Spellings, meaning
from nbcli.cells.storage import Cells, Numbers
from nbcli.columns.profile.census import SpellingTally, tallies
from nbcli.core.arrays import Array
from nbcli.tables.table import ParsedTable

MAX_EXAMPLES = 32
FIRST_LOOK_WORDS = 2048  # distinct cells; if most are words, the rest need no look
BOUND = -1  # the key of the examples that are limits, such as <0.5


@dataclass
class Survey:
    """Counts of a column's cells, by kind and by the shape of their numbers.

    `proofs` counts the cells that can be read under only one decimal mark or one order of day and
    month, and under "decimal" and "date_order" the ambiguous ones. `cited` has one of each.
    `times` are the traits of any date or time, which `_time_traits` lists.
    """

    cells: Counter[int] = field(default_factory=Counter)
    shapes: Counter[str] = field(default_factory=Counter)
    proofs: Counter[str] = field(default_factory=Counter)
    cited: dict[str, str] = field(default_factory=dict)
    seen: set[tuple[int, object]] = field(default_factory=set)  # a few cells, each after its kind
    times: set[str] = field(default_factory=set)
    pairs: set[tuple[str, int]] = field(default_factory=set)  # two-digit first fields and years
    instants: set[tuple[float, int]] = field(default_factory=set)  # a few, each with its offset

    def __add__(self, other: "Survey") -> "Survey":
        pairs = ((getattr(self, part.name), getattr(other, part.name)) for part in fields(self))
        return Survey(*(a + b if isinstance(a, Counter) else b | a for a, b in pairs))

    def examples(self, kind: int) -> set[Any]:
        """Give a few distinct cells of one kind."""
        return {cell for found, cell in self.seen if found == kind}

    def two_digits(self, name: str) -> list[int]:
        """List the values of the field "first" or "year" in the dates with a two-digit year."""
        return sorted(value for found, value in self.pairs if found == name)

    def tally(self, trait: str) -> Counter[Any]:
        """Count the numbers by a field of their `NumberForm`, where that is not empty."""
        found: Counter[Any] = Counter()
        for shape, count in self.shapes.items():
            if value := getattr(meaning(shape)[1], trait):
                found[value] += count
        return found

    @property
    def main(self) -> int:
        """The kind that more cells are of, NUMBER or DATE."""
        lone = self._lone_durations
        return DATE if self.cells[DATE] + lone > self.cells[NUMBER] - lone else NUMBER

    @property
    def has_durations(self) -> bool:
        """Whether the column's times are lengths of time."""
        return "duration" in self.times and "dated" not in self.times

    @property
    def _lone_durations(self) -> int:
        """The number of cells such as 45 min that stand among durations."""
        return sum(map(self.tally("unit").__getitem__, UNIT_SECONDS)) if self.has_durations else 0

    @property
    def is_abbreviated(self) -> bool:
        """Whether suffixes such as M stand for powers of ten, and not for units."""
        suffixes = self.tally("unit")
        beside_bare = self.tally("capital_m") and suffixes.total() < self.cells[NUMBER]
        return bool(self.tally("abbreviated") or beside_bare or suffixes.keys() >= {"m", "b"})

    @property
    def units(self) -> Counter[str]:
        """The number of cells with each unit."""
        powers = MAGNITUDES if self.is_abbreviated else ()
        return Counter({unit: n for unit, n in self.tally("unit").items() if unit not in powers})

    @property
    def unit(self) -> str:
        """The unit that most numbers have, if they have one."""
        return next((u for u, count in self.units.items() if 2 * count > self.cells[NUMBER]), "")

    @property
    def strays(self) -> int:
        """How many cells are neither missing nor of the main kind and unit."""
        if self.main == DATE:
            return self.cells[WORD] + self.cells[NUMBER] - self._lone_durations
        return self.cells[WORD] + self.cells[DATE] + self.units.total() - self.units[self.unit]

    def add_floats(self, cells: Numbers, marks: tuple[str, ...]) -> None:
        """Count cells that are floats already."""
        if cells.gaps:
            words, counts = zip(*cells.gaps)
            self.add_words(SpellingTally(arrow.strings(words), np.array(counts)), marks)
        kind, present = DATE if cells.dates or cells.durations else NUMBER, ~np.isnan(cells.values)
        self.cells[kind] += (count := int(np.count_nonzero(present)))
        for sample in (cells.values[: 2 * MAX_EXAMPLES], cells.values):
            if len(self.examples(kind)) < MAX_EXAMPLES:
                distinct = np.unique(sample[~np.isnan(sample)], return_counts=True)[0]
                self.seen.update((kind, value) for value in distinct[:MAX_EXAMPLES].tolist())
        if count and kind == DATE:
            self.times.add("duration" if cells.durations else "dated")
        if cells.offsets is not None:
            self._add_instants(cells.values[present], cells.offsets[present])
        self.proofs[cells.decimal] += count

    def add_words(self, tally: SpellingTally, marks: tuple[str, ...]) -> None:
        """Count cells of text."""
        spellings = Spellings(tally.words, marks)
        kinds, shapes = spellings.kinds, spellings.shapes
        times = [isinstance(form, DateForm | DurationForm) for form in spellings.forms]
        for form, members, digits in spellings.groups(times):
            assert not isinstance(form, NumberForm)
            if (is_time := kinds[members] == DATE).any():
                members = members[is_time]
                kinds[members[~self._add_times(form, digits[is_time], tally, members)]] = WORD
        for kind, count in enumerate(np.bincount(kinds, tally.counts).tolist()):
            self.cells[kind] += int(count)
            if count and kind >= GAP:
                self._add_examples(kind, tally, kinds == kind)
        counts = np.bincount(shapes.index, tally.counts * (kinds == NUMBER))
        for shape in np.flatnonzero(counts).tolist():
            number = spellings.forms[shape]
            assert isinstance(number, NumberForm)
            self.shapes[shapes.texts[shape]] += int(counts[shape])
            if number.evidence or number.bound:
                chosen = (shapes.index == shape) & (kinds == NUMBER)
                self._add_proofs(number.evidence, tally, np.flatnonzero(chosen))
                if number.bound:
                    self._add_examples(BOUND, tally, chosen)

    def _add_times(
        self, form: DateForm | DurationForm, digits: Array, tally: SpellingTally, members: Array
    ) -> Array:
        """Count the times of one shape, and say which of them the calendar has."""
        days = form.values(digits) if isinstance(form, DurationForm) else form.values(digits, "dmy")
        if isinstance(form, DateForm) and form.ordered:
            other = form.values(digits, "mdy")
            self._add_proofs("dmy", tally, members[np.isnan(other) & ~np.isnan(days)])
            self._add_proofs("mdy", tally, members[np.isnan(days) & ~np.isnan(other)])
            self._add_proofs("date_order", tally, members[np.abs(days - other) > 0])
            days = np.fmin(days, other)
            if form.width("year") == 2:
                other = form.values(digits, "ymd")
                self._add_proofs("ymd", tally, members[np.isnan(days) & ~np.isnan(other)])
                self._add_proofs("may be ymd", tally, members[~np.isnan(other)])
                self._add_proofs("not ymd", tally, members[np.isnan(other) & ~np.isnan(days)])
                days = np.fmin(days, other)
        if (exists := ~np.isnan(days)).any():
            self.times.update(_time_traits(form, days[exists]))
            if isinstance(form, DateForm) and form.width("year") == 2:
                for name in form.fields.keys() & {"first", "year"}:
                    found = np.flatnonzero(np.bincount(form.field(digits[exists], name)))
                    self.pairs.update((name, value) for value in found.tolist())
            if isinstance(form, DateForm) and form.zoned:
                self._add_instants(days[exists], form.offsets(digits[exists]))
        return exists

    def _add_examples(self, kind: int, tally: SpellingTally, chosen: Array) -> None:
        if len(self.examples(kind)) < MAX_EXAMPLES:
            words = arrow.take(tally.words, np.flatnonzero(chosen)[:MAX_EXAMPLES])
            self.seen.update((kind, word) for word in words.to_pylist())

    def _add_proofs(self, option: str, tally: SpellingTally, members: Array) -> None:
        if len(members):
            self.proofs[option] += int(tally.counts[members].sum())
            cell = tally.words[int(members[0])].as_py()
            if "," not in self.cited.get(option, "") and ("," in cell or option not in self.cited):
                self.cited[option] = cell

    def _add_instants(self, days: Array, offsets: Array) -> None:
        firsts = np.unique(offsets, return_index=True)[1]
        chosen = np.append(firsts, np.arange(0, len(days), len(days) // 256 + 1))
        self.instants.update(zip(days[chosen].tolist(), offsets[chosen].tolist()))


def _time_traits(form: DateForm | DurationForm, days: Array) -> list[str]:
    """Describe some times: dated, dotted, a duration, h:mm, h:mm:ss, or of many hours."""
    if isinstance(form, DurationForm) or "year" not in form.fields:
        is_duration, longest = isinstance(form, DurationForm), float(np.abs(days).max())
        is_hours = longest >= (60 / 24 if form.clock == "h:mm" else 1)
        return ["duration" * (is_duration or longest > 1), form.clock, "hours" * is_hours]
    return ["dated", "dotted" * (form.ordered and form.dotted)]


def _look(marks: tuple[str, ...], pieces: Iterator[Cells]) -> Survey:
    """Survey a column's pieces, up to the point where they prove to be mostly words."""
    found = Survey()
    for part in tallies(pieces):
        if isinstance(part, Numbers):
            found.add_floats(part, marks)
            continue
        if len(part) > FIRST_LOOK_WORDS:
            first, ones = Survey(), np.ones(FIRST_LOOK_WORDS, int)
            first.add_words(SpellingTally(part.words[:FIRST_LOOK_WORDS], ones), marks)
            if first.cells[WORD] > 0.6 * FIRST_LOOK_WORDS + found.cells[found.main]:
                return found + first
        found.add_words(part, marks)
    return found


def survey(
    table: ParsedTable, name: str, marks: tuple[str, ...], origin: int | None = None
) -> Survey:
    """Survey a column in one of the table's sources, or in all."""
    if origin is None:
        return sum((survey(table, name, marks, i) for i in range(len(table.origins))), Survey())
    marks = tuple(mark for mark in marks if not is_gap(mark))  # those are gaps in any case
    return table.memo(
        ("survey", name, origin, marks),
        lambda: sum(table.scan(name, partial(_look, marks), origin), Survey()),
    )
