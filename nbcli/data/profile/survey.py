"""What a column's cells look like, and what they prove about the file's conventions."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from nbcli.core.arrays import Array
from nbcli.data import arrow
from nbcli.data.cells import Numbers
from nbcli.data.notation.dates import DateForm
from nbcli.data.notation.numbers import NumberForm
from nbcli.data.notation.spellings import DATE, GAP, NUMBER, WORD, Reading, Spellings
from nbcli.data.profile.census import SpellingTally, tallies
from nbcli.data.read.table import ParsedTable

EXAMPLES = 32
FIRST_LOOK = 2048  # distinct cells; if most are words, the rest need no look


@dataclass
class Survey:
    """Counts of cells, and a few distinct examples, by kind.

    `proofs` counts the cells that can be read under only one decimal mark or order of day and
    month. `doubts` has a cell that can be read under either, by the name of the setting.
    `signs` has each currency, "%", and "" for a bare number. The `traits` of some cell may be
    "padded" with zeros, "measured" with a mark or a sign, too "long" for a float, or "dotted".
    """

    cells: Counter[int] = field(default_factory=Counter)
    examples: dict[int, set[object]] = field(
        default_factory=lambda: {kind: set() for kind in (GAP, NUMBER, DATE, WORD)}
    )
    proofs: Counter[str] = field(default_factory=Counter)
    doubts: dict[str, str] = field(default_factory=dict)
    signs: set[str] = field(default_factory=set)
    traits: set[str] = field(default_factory=set)
    units: Counter[str] = field(default_factory=Counter)  # cells with each, such as kg

    def __add__(self, other: "Survey") -> "Survey":
        return Survey(
            self.cells + other.cells,
            {kind: own | other.examples[kind] for kind, own in self.examples.items()},
            self.proofs + other.proofs,
            other.doubts | self.doubts,
            self.signs | other.signs,
            self.traits | other.traits,
            self.units + other.units,
        )

    @property
    def main(self) -> int:
        """NUMBER or DATE, whichever more cells are."""
        return DATE if self.cells[DATE] > self.cells[NUMBER] else NUMBER

    @property
    def unit(self) -> str:
        """The unit that most numbers have, if they have one."""
        return next((u for u, count in self.units.items() if 2 * count > self.cells[NUMBER]), "")

    @property
    def strays(self) -> int:
        """How many cells are neither missing nor of the main kind and unit."""
        if self.main == DATE:
            return self.cells[WORD] + self.cells[NUMBER]
        return self.cells[WORD] + self.cells[DATE] + self.units.total() - self.units[self.unit]

    def add_floats(self, cells: Numbers, marks: tuple[str, ...]) -> None:
        """Count cells that are floats already."""
        values, _ = Reading(cells.dates, marks=marks).of_cells(cells)
        kind, present = DATE if cells.dates else NUMBER, ~np.isnan(values)
        self.cells[kind] += (count := int(np.count_nonzero(present)))
        for sample in (values[: 2 * EXAMPLES], values):
            if len(self.examples[kind]) < EXAMPLES:
                self.examples[kind].update(np.unique(sample[~np.isnan(sample)])[:EXAMPLES].tolist())
        if count:
            self.signs.add("")
            self.proofs.update({cells.decimal: count} if cells.decimal else {})

    def add_words(self, tally: SpellingTally, marks: tuple[str, ...]) -> None:
        """Count cells of text."""
        spellings = Spellings(tally.words, marks)
        if (spellings.kinds == DATE).any():
            self._add_dates(tally, spellings)
        kinds, index = spellings.kinds, spellings.shapes.index
        for kind, count in enumerate(np.bincount(kinds, tally.counts).tolist()):
            self.cells[kind] += int(count)
            if count and kind in self.examples and len(self.examples[kind]) < EXAMPLES:
                chosen = np.flatnonzero(kinds == kind)[:EXAMPLES]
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
                self.units[form.unit] += int(counts[shape])
            if form.padded:
                self.traits.add("padded")
            if form.evidence or form.doubtful or form.percent or form.currency:
                self.traits.add("measured")
            elif form.digits > 15:
                self.traits.add("long")

    def _add_dates(self, tally: SpellingTally, spellings: Spellings) -> None:
        day_first = month_first = spellings.dates("dmy")
        forms = [form for form in spellings.forms if isinstance(form, DateForm) and form.ordered]
        if forms:
            month_first = spellings.dates("mdy")
            self.traits.update("dotted" for form in forms if form.dotted)
        is_dmy, is_mdy = ~np.isnan(day_first), ~np.isnan(month_first)
        spellings.kinds[(spellings.kinds == DATE) & ~is_dmy & ~is_mdy] = WORD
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


def survey_of(table: ParsedTable, name: str, origin: int, marks: tuple[str, ...]) -> Survey:
    """A survey of a column in one of the table's sources."""

    def look() -> Survey:
        found = Survey()
        for part in tallies(table.pieces(name, origin)):
            if isinstance(part, Numbers):
                found.add_floats(part, marks)
                continue
            if len(part) > FIRST_LOOK:
                first = Survey()
                first.add_words(
                    SpellingTally(part.words[:FIRST_LOOK], np.ones(FIRST_LOOK, int)), marks
                )
                if first.cells[WORD] > 0.6 * FIRST_LOOK + found.cells[found.main]:
                    return found + first
            found.add_words(part, marks)
        return found

    return table.memo(("survey", name, origin, marks), look)


def survey(table: ParsedTable, name: str, marks: tuple[str, ...]) -> Survey:
    """A survey of a column in all sources."""
    first, *others = (survey_of(table, name, i, marks) for i in range(len(table.origins)))
    return sum(others, first)
