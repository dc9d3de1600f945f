"""What a column's cells look like, and what they prove about the file's conventions."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import numpy as np

from nbcli.cells import arrow
from nbcli.cells.dates import DateForm
from nbcli.cells.durations import UNIT_SECONDS, DurationForm
from nbcli.cells.numbers import MAGNITUDES, NumberForm
from nbcli.cells.spellings import DATE, GAP, NUMBER, WORD, Reading, Spellings
from nbcli.cells.storage import Cells, Numbers
from nbcli.columns.profile.census import SpellingTally, tallies
from nbcli.columns.profile.extent import Extent
from nbcli.core.arrays import Array
from nbcli.tables.table import ParsedTable

MAX_EXAMPLES = 32
FIRST_LOOK_WORDS = 2048  # distinct cells; if most are words, the rest need no look

_MAY_BE_UNITS = {"m", "mm", "b", "t"}  # metres and tonnes, or millions and trillions

Trait = Literal[
    "padded",  # a whole number starts with a zero
    "long",  # a whole number has too many digits for a float
    "measured",  # a number has a mark, a percent sign or a currency
    "abbreviated",  # a suffix can only be a power of ten, as in 5K or €1.2M
    "capital M",  # a number ends in M, which is seldom metres
    "dr",  # an amount is marked as a debit
    "dotted",  # a date is written as 03.04.2025
    "dated",  # a time has a date
    "duration",  # a time cannot be a time of day
    "h:mm",  # a time with no date has two parts
    "h:mm:ss",  # a time with no date has three parts
]


@dataclass
class Survey:
    """Counts of cells, and a few distinct examples, by kind.

    `proofs` counts the cells that can be read under only one decimal mark or order of day and
    month. `doubts` has a cell that can be read under either, by the name of the setting.
    `signs` has each currency, "%", and "" for a bare number. `traits` are those of any cell.
    """

    cells: Counter[int] = field(default_factory=Counter)
    examples: dict[int, set[object]] = field(
        default_factory=lambda: {kind: set() for kind in (GAP, NUMBER, DATE, WORD)}
    )
    proofs: Counter[str] = field(default_factory=Counter)
    doubts: dict[str, str] = field(default_factory=dict)
    signs: set[str] = field(default_factory=set)
    traits: set[Trait] = field(default_factory=set)
    suffixes: Counter[str] = field(default_factory=Counter)  # cells with each, such as kg or k
    bounds: set[str] = field(default_factory=set)  # a few of the cells such as <0.5
    zones: set[int] = field(default_factory=set)  # the minutes that times are ahead of UTC
    credits: int = 0  # the cells that are marked Cr
    extent: Extent | None = field(default_factory=Extent)  # if all cells came as plain floats

    def __add__(self, other: "Survey") -> "Survey":
        return Survey(
            self.cells + other.cells,
            {kind: cells | other.examples[kind] for kind, cells in self.examples.items()},
            self.proofs + other.proofs,
            other.doubts | self.doubts,
            self.signs | other.signs,
            self.traits | other.traits,
            self.suffixes + other.suffixes,
            self.bounds | other.bounds,
            self.zones | other.zones,
            self.credits + other.credits,
            self.extent and other.extent and self.extent + other.extent,
        )

    @property
    def main(self) -> int:
        """The kind that more cells are of, NUMBER or DATE."""
        lone = self._lone_durations
        return DATE if self.cells[DATE] + lone > self.cells[NUMBER] - lone else NUMBER

    @property
    def has_durations(self) -> bool:
        """Whether the column's times are lengths of time."""
        return "duration" in self.traits and "dated" not in self.traits

    @property
    def _lone_durations(self) -> int:
        """The number of cells such as 45 min that stand among durations."""
        return sum(self.suffixes[unit] for unit in UNIT_SECONDS) if self.has_durations else 0

    @property
    def is_abbreviated(self) -> bool:
        """Whether suffixes such as M stand for powers of ten, and not for units."""
        beside_bare = "capital M" in self.traits and self.suffixes.total() < self.cells[NUMBER]
        return "abbreviated" in self.traits or beside_bare or self.suffixes.keys() >= {"m", "b"}

    @property
    def units(self) -> Counter[str]:
        """The number of cells with each unit."""
        if not self.is_abbreviated:
            return self.suffixes
        return Counter({unit: n for unit, n in self.suffixes.items() if unit not in MAGNITUDES})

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
        extent = None if cells.dates else self.extent
        if cells.gaps:
            words, counts = zip(*cells.gaps)
            self.add_words(SpellingTally(arrow.strings(words), np.array(counts)), marks)
        values = Reading(marks=marks).unmarked(cells.values)
        self.extent = extent and extent.including(values)
        kind, missing = DATE if cells.dates or cells.durations else NUMBER, np.isnan(values)
        self.cells[kind] += (count := len(values) - int(np.count_nonzero(missing)))
        for sample in (values[: 2 * MAX_EXAMPLES], values):
            if len(self.examples[kind]) < MAX_EXAMPLES:
                self.examples[kind].update(_distinct(sample[~np.isnan(sample)])[:MAX_EXAMPLES])
        if count:
            self.signs.add("")
            if kind == DATE:
                self.traits.add("duration" if cells.durations else "dated")
            if cells.offsets is not None:
                self.zones.update(_distinct(cells.offsets[~missing]))
            if cells.decimal:
                self.proofs[cells.decimal] += count

    def add_words(self, tally: SpellingTally, marks: tuple[str, ...]) -> None:
        """Count cells of text."""
        spellings, self.extent = Spellings(tally.words, marks), None
        if (spellings.kinds == DATE).any():
            self._add_dates(tally, spellings)
        kinds, index = spellings.kinds, spellings.shapes.index
        for kind, count in enumerate(np.bincount(kinds, tally.counts).tolist()):
            self.cells[kind] += int(count)
            if count and kind in self.examples and len(self.examples[kind]) < MAX_EXAMPLES:
                chosen = np.flatnonzero(kinds == kind)[:MAX_EXAMPLES]
                self.examples[kind].update(arrow.take(tally.words, chosen).to_pylist())
        counts = np.bincount(index, tally.counts * (kinds == NUMBER))
        for shape in np.flatnonzero(counts).tolist():
            form = spellings.forms[shape]
            assert isinstance(form, NumberForm)
            self.signs.add("%" if form.percent else form.currency)
            if form.evidence:
                self.proofs[form.evidence] += int(counts[shape])
            elif form.doubtful:
                self._doubt("decimal", tally, (index == shape) & (kinds == NUMBER))
            if form.unit:
                self.suffixes[form.unit] += int(counts[shape])
            self.credits += int(counts[shape]) * (form.side == "cr")
            if form.bound and len(self.bounds) < MAX_EXAMPLES:
                chosen = np.flatnonzero((index == shape) & (kinds == NUMBER))[:MAX_EXAMPLES]
                self.bounds.update(arrow.take(tally.words, chosen).to_pylist())
            self.traits.update(_number_traits(form, spellings.shapes.texts[shape]))

    def _add_dates(self, tally: SpellingTally, spellings: Spellings) -> None:
        day_first = month_first = spellings.dates("dmy")
        if any(isinstance(form, DateForm) and form.ordered for form in spellings.forms):
            month_first = spellings.dates("mdy")
        is_dmy, is_mdy = ~np.isnan(day_first), ~np.isnan(month_first)
        spellings.kinds[(spellings.kinds == DATE) & ~is_dmy & ~is_mdy] = WORD
        for form, members, digits in spellings.times():
            if not (readable := spellings.kinds[members] == DATE).any():
                continue
            if isinstance(form, DateForm) and form.zoned:
                self.zones.update(_distinct(form.offsets(digits[readable])))
            self.traits.update(_time_traits(form, day_first[members[readable]]))
        self.proofs += Counter(
            dmy=int(tally.counts[is_dmy & ~is_mdy].sum()),
            mdy=int(tally.counts[is_mdy & ~is_dmy].sum()),
        )
        self._doubt("date_order", tally, is_dmy & is_mdy & (day_first != month_first))

    def _doubt(self, setting: str, tally: SpellingTally, doubtful: Array) -> None:
        if doubtful.any():
            cell = tally.words[int(doubtful.argmax())].as_py()
            if setting not in self.doubts or ("," in cell and "," not in self.doubts[setting]):
                self.doubts[setting] = cell


def _distinct(values: Array) -> list[Any]:
    # Plain np.unique imports numpy.ma, which would slow the start of every command.
    return np.unique(values, return_counts=True)[0].tolist()


def _number_traits(form: NumberForm, shape: str) -> list[Trait]:
    is_measured = bool(form.evidence or form.doubtful or form.percent or form.currency)
    is_power = form.unit in MAGNITUDES and (bool(form.currency) or form.unit not in _MAY_BE_UNITS)
    traits: dict[Trait, bool] = {
        "padded": form.padded,
        "measured": is_measured,
        "long": not is_measured and form.digits > 15,
        "abbreviated": is_power,
        "capital M": form.unit == "m" and shape.endswith(("9M", "0M")),
        "dr": form.side == "dr",
    }
    return [trait for trait, holds in traits.items() if holds]


def _time_traits(form: DateForm | DurationForm, days: Array) -> list[Trait]:
    if isinstance(form, DurationForm):
        is_duration, clock = True, form.clock
    elif "year" in form.fields:
        return ["dated", "dotted"] if form.ordered and form.dotted else ["dated"]
    else:
        is_duration, clock = days.max() > 1, "h:mm:ss" if "second" in form.fields else "h:mm"
    traits: dict[Trait, bool] = {
        "duration": is_duration, "h:mm": clock == "h:mm", "h:mm:ss": clock == "h:mm:ss",
    }  # fmt: skip
    return [trait for trait, holds in traits.items() if holds]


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


def survey_of(table: ParsedTable, name: str, origin: int, marks: tuple[str, ...]) -> Survey:
    """Survey a column in one of the table's sources."""

    def look() -> Survey:
        shares = table.scan(name, partial(_look, marks), origin)
        first = next(shares, None) or Survey()
        return sum(shares, first)

    return table.memo(("survey", name, origin, marks), look)


def survey(table: ParsedTable, name: str, marks: tuple[str, ...]) -> Survey:
    """Survey a column in all sources."""
    first, *others = (survey_of(table, name, i, marks) for i in range(len(table.origins)))
    return sum(others, first)
