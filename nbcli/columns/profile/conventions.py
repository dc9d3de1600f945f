"""Settling how each file writes its ambiguous numbers and dates, such as 1.234 or 03/04/2025.

A flag decides. Otherwise a file is read as in training, unless it is plainly in another convention
throughout. Too few cells to show that are an error, since the reading of the others hangs on them.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from nbcli.cells import arrow
from nbcli.cells.numbers import MAGNITUDES
from nbcli.cells.spellings import NUMBER
from nbcli.cells.storage import Cells
from nbcli.columns.numeric import NumberReader
from nbcli.columns.profile.survey import Survey, survey
from nbcli.columns.schema import EPOCH, Column
from nbcli.core.arrays import Array
from nbcli.settings import flag
from nbcli.support.errors import DataError, counted, shown
from nbcli.support.messages import notice, warn
from nbcli.tables.table import ParsedTable

#: The options of each setting. A file with semicolons usually has the second.
_OPTIONS = {"decimal": (".", ","), "date_order": ("mdy", "dmy")}
_NAMES = {".": "a decimal point", ",": "a decimal comma"}
_NAMES |= {"mdy": "the month first", "dmy": "the day first"}
FEW_CELLS = 4
_POINT_CURRENCIES = {"$", "£", "¥", "usd", "gbp"}  # $1,234 has no three decimals


class SourceColumn(NamedTuple):
    """A column in one of a table's sources. `trained` has the model's columns, by name."""

    table: ParsedTable
    name: str
    origin: int
    marks: tuple[str, ...]
    trained: Mapping[str, Column]

    def reader(self, column: Column) -> NumberReader:
        """Make the reader of this source's cells as a model's `column`."""
        if not column.unit and (unit := self._survey(self.name).unit) not in MAGNITUDES:
            column = replace(column, unit=unit)
        order = self._settled("date_order", column) if column.type == "date" else None
        return NumberReader(column, self.marks, self._settled("decimal", column), order)

    def _survey(self, name: str) -> Survey:
        return survey(self.table, name, self.marks, self.origin)

    def _settled(self, setting: str, column: Column) -> Any:
        """Give the source's convention, or None to read its cells as in training."""
        # The training table itself stays in the conventions that were inferred from it.
        inferred: dict[str, Any] = self.table.memo(("inferred", self.name, self.origin), dict)
        if setting in inferred:
            return inferred[setting]
        option = getattr(self.table.settings, setting)
        if setting == "date_order":
            option = option or self._year_first(column)
        option = option or self._proved(setting, column)
        if column.span:
            return option or self._by_size(setting, column)
        return inferred.setdefault(setting, option or self._assumed(setting, column))

    def _year_first(self, column: Column) -> str | None:
        """Give "ymd" if dates such as 24/03/17 have the year first. It is an error if they may."""
        seen = self._survey(self.name)
        if not seen.proofs["may be ymd"] or seen.proofs["not ymd"]:
            return None
        if column.date_order == "ymd" or seen.proofs["ymd"] > 1:
            return "ymd"
        first, last = seen.two_digits("first"), seen.two_digits("year")
        # Days vary more than years do, unless all dates are the first or the last of a month.
        may_be = last[-1] - last[0] > first[-1] - first[0] + 5 and any(1 < x < 28 for x in first)
        if column.span:
            low, high = (EPOCH.year + int(day // 365.25) for day in column.span)
            near = {year % 100 for year in range(low - 1, high + 6)}
            may_be = near.issuperset(first) and not near.issuperset(last)
            may_be = may_be and (column.date_order is None or len(last) > FEW_CELLS + len(first))
        if may_be:
            cell = seen.cited["may be ymd"]
            raise DataError(
                f"{self._place(cell)}: column {shown(self.name)} has dates such as {shown(cell)}, "
                "which may have the year first.",
                hint="Pass --date-order ymd, or else dmy or mdy.",
            )
        return None

    def _usual(self, setting: str) -> str:
        return _OPTIONS[setting][self.table.origins[self.origin].delimiter == ";"]

    def _presumed(self, setting: str, column: Column) -> str | None:
        """Give the convention of training, or the one that the cells' form makes all but sure."""
        seen, delimiter = self._survey(self.name), self.table.origins[self.origin].delimiter
        if (trained := getattr(column, setting)) in _OPTIONS[setting]:
            return trained
        if setting == "date_order":
            return "dmy" if "dotted" in seen.times else None
        if "," not in seen.cited.get(setting, ""):
            return "." if delimiter in (",", None) else None  # as any program writes 1.234
        is_money = sum(map(seen.tally("symbol").__getitem__, _POINT_CURRENCIES))
        return "." if delimiter != ";" and is_money == seen.cells[NUMBER] else None

    def _evidence(self, setting: str, column: Column) -> Iterator[Survey]:
        """Yield the column's survey, and then that of all columns that were written like it."""
        yield self._survey(self.name)
        like = [
            n for n, c in self.trained.items() if getattr(c, setting) == getattr(column, setting)
        ]
        surveys = map(self._survey, like or self.table.parsed)
        yield self.table.memo(
            ("evidence", self.origin, self.marks, *like),
            lambda: sum((seen for seen in surveys if not seen.strays), Survey()),
        )

    def _proved(self, setting: str, column: Column) -> str | None:
        """Find the convention that the cells show, if they show one."""
        seen, usual = self._survey(self.name), self._usual(setting)
        ambiguous, cell = seen.proofs[setting], seen.cited.get(setting, "")
        if column.span and not ambiguous:
            return None
        # It takes a third of the cells that matter to overturn a presumption, and else a few.
        expected = self._presumed(setting, column)
        needed = ambiguous / 2 if expected else min(10, ambiguous / 20)
        is_open = ambiguous <= FEW_CELLS and not (expected or column.span)
        if not (expected or column.span or (setting == "decimal" and "." in cell)):
            expected = usual
        against: list[tuple[str, str]] = []
        for evidence in self._evidence(setting, column):
            proved = sorted(
                filter(evidence.proofs.get, _OPTIONS[setting]), key=evidence.proofs.__getitem__
            )
            if proved and not ambiguous:
                return proved[-1]
            if len(proved) == 1:
                # One cell is enough only beside a few, with the delimiter or nothing against it.
                is_backed = is_open or (ambiguous <= FEW_CELLS and proved[0] == usual == ",")
                least = max(needed, 1 if is_backed else 2)
                if proved[0] == expected or evidence.proofs[proved[0]] >= least:
                    return proved[0]
            if len(proved) == 1 or (proved and evidence is seen):
                against.append((proved[0], evidence.cited.get(proved[0], "")))
        if not against:
            return None
        option, witness = against[0]
        raise DataError(
            f"{self._place(witness)}: {shown(witness) if witness else 'some cell'} has "
            f"{_NAMES[option]}, which is too little to show that {shown(cell)} and "
            f"{counted(ambiguous - 1, 'more cell')} of column {shown(self.name)} have it too.",
            hint=f"Correct the cell, or say how to read those: {_flags(setting)}.",
        )

    def _place(self, cell: str) -> str:
        """Name the line on which the column has a cell, or else the source."""
        rows = self.table.rows_where(self.name, partial(_holds, cell), self.origin)
        return next(map(self.table.where, rows), self.table.origins[self.origin].name)

    def _by_size(self, setting: str, column: Column) -> str | None:
        """Take the mark that goes with the delimiter, where training's gives impossible sizes."""
        seen, usual = self._survey(self.name), self._usual(setting)
        cell, source = seen.cited.get(setting), self.table.origins[self.origin]
        if cell is None or (trained := getattr(column, setting)) in (None, usual, "ymd"):
            return None
        if setting == "decimal" and NumberReader(column).of_text(cell) is None:
            is_plain = source.delimiter and (seen.proofs[setting] > 1 or usual == ",")
            return usual if is_plain else None
        notice(f"{self._doubt(setting)} Taking {_NAMES[trained]}, as in training.")
        return None

    def _assumed(self, setting: str, column: Column) -> str | None:
        """Choose a convention that no cell of a training file proves, or refuse to guess one."""
        presumed, usual = self._presumed(setting, column), self._usual(setting)
        seen = self._survey(self.name)
        if presumed or not seen.proofs[setting]:
            return presumed or (usual if setting == "decimal" else None)
        # A delimiter says little of dates, and programs write 2.137 between semicolons too.
        is_all_points = (
            "," not in seen.cited[setting] and seen.proofs[setting] == seen.cells[NUMBER]
        )
        if setting == "date_order" or (usual == "," and is_all_points):
            raise DataError(self._doubt(setting), f"Pass {_flags(setting)}.")
        doubt = self.table.memo((setting, self.origin), lambda: self._doubt(setting))
        warn(f"{doubt} Assuming {_NAMES[usual]} throughout; pass {_flags(setting)}.")
        return usual

    def _doubt(self, setting: str) -> str:
        cell, (first, second) = self._survey(self.name).cited[setting], _OPTIONS[setting]
        return (
            f"{self.table.origins[self.origin].name}: nothing shows whether {shown(cell)} (column "
            f"{shown(self.name)}) has {_NAMES[first]} or {_NAMES[second]}."
        )


def _flags(setting: str) -> str:
    return " or ".join(f"{flag(setting)} {option!r}" for option in _OPTIONS[setting])


def _holds(word: str, cells: Cells) -> Array:
    coded = cells.coded()
    return (arrow.index_in(coded.words, arrow.strings([word])) == 0)[coded.codes]
