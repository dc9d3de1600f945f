"""Workbooks. A sheet is written out as CSV text, so that every rule of a CSV file holds for it."""

import datetime
import io
import itertools
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import xlrd
from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from nbcli.cells.keys import key
from nbcli.cells.storage import ticks_text
from nbcli.support import limits
from nbcli.support.errors import DataError, NbcliError, counted, listed, shown, suggestion
from nbcli.support.messages import notice
from nbcli.tables import cell_formats
from nbcli.tables.cell_formats import ERROR, PERCENT, Formats
from nbcli.tables.csv_reader import CsvReader
from nbcli.tables.dialect import Dialect
from nbcli.tables.layout import MAX_TITLE_ROWS
from nbcli.tables.opening import OpenFile, too_large
from nbcli.tables.origin import Origin
from nbcli.tables.parsing import MAY_BE_GROUPED
from nbcli.tables.request import ReadRequest

PIECE_ROWS = 2_000
_DIALECT = Dialect(",", quote=None)
_HIDING = str.maketrans({mark: _DIALECT.stand_ins[mark] for mark in '",\n'} | {"\r": "", "\0": ""})
_ERROR_TEXTS = {"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#SPILL!"}
_SAVE_AS_CSV = "Save the sheet as CSV UTF-8, which has no limit."

Row = Sequence[Any]


def sheet_reader(file: OpenFile, origin: Origin, request: ReadRequest) -> CsvReader:
    """Start on the sheet that the settings name, or else on the first that holds a table."""
    with _damage_reported(origin.name):
        book = _Workbook(file, origin.name)
        given = request.settings.sheet
        sheet = book.first_table() if given is None else book.named(given)
        rows, found = book.read(sheet)
    if len(book.sheets) > 1:
        origin.name += f", sheet {shown(sheet, 40)}"
    pieces, errors = _as_csv(rows, found, request.settings.decimal or ".")
    if errors:
        places = listed([xlrd.cellname(*place) for place in errors], 5)
        cells = counted(len(errors), "cell")
        notice(f"{origin.name}: an error is read as missing in {cells} ({places}).")
    return CsvReader(pieces, origin, request, _DIALECT)


class _Workbook:
    """A workbook. Each sheet is measured first, since calamine lays out its empty cells too."""

    def __init__(self, file: OpenFile, name: str) -> None:
        self.name, content = name, file.stream.read(limits.UNPACKED_BYTES + 1)
        self._check_size(len(content))
        self._formats: Callable[[str], Formats] = partial(cell_formats.of_xls, content)
        if content.startswith(b"PK"):
            archive = zipfile.ZipFile(io.BytesIO(content))
            self._check_size(sum(entry.file_size for entry in archive.infolist()))
            self._formats = partial(cell_formats.of_xlsx, archive)
            if "content.xml" in archive.namelist():
                self._formats = cell_formats.of_ods(archive).__getitem__
        self._book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        self.sheets = [
            sheet for sheet in self._book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet
        ]
        self._read: dict[str, tuple[list[list[Any]], Formats]] = {}

    def _check_size(self, nbytes: int) -> None:
        if nbytes > limits.UNPACKED_BYTES:
            raise too_large(self.name, "a workbook", _SAVE_AS_CSV)

    def read(self, sheet: str) -> tuple[list[list[Any]], Formats]:
        """Read a sheet's values from A1 on, and their formats."""
        if sheet not in self._read:
            found, loaded = self._formats(sheet), self._book.get_sheet_by_name(sheet)
            found.merged += loaded.merged_cell_ranges or []
            rows = loaded.to_python(False)
            _fill_merged(rows, found)
            self._read[sheet] = rows, found
        return self._read[sheet]

    def named(self, given: str) -> str:
        """Find the sheet that has this name, or else this number."""
        names = self._book.sheet_names
        if found := [name for name in names if key(name) == key(given)]:
            return found[0]
        if given.isdecimal() and 1 <= int(given) <= len(names):
            return names[int(given) - 1]
        message = f"{self.name} has no sheet {shown(given)}, which --sheet names."
        raise DataError(message, suggestion(given, names))

    def first_table(self) -> str:
        """Find the first sheet that shows a table, and name the others that do."""
        visible = [sheet for sheet in self.sheets if sheet.visible == SheetVisibleEnum.Visible]
        names = [sheet.name for sheet in visible or self.sheets]
        tables = [name for name in names if _holds_table(self.read(name)[0])]
        if len(tables) > 1:
            others = listed([shown(name, 40) for name in tables[1:]])
            notice(
                f"{self.name}: reading the sheet {shown(tables[0], 40)}. There is also a table in "
                f"{others}; --sheet chooses."
            )
        return (tables or sorted(names, key=lambda name: -len(self.read(name)[0])))[0]


def _fill_merged(rows: list[list[Any]], found: Formats) -> None:
    """Give each cell of a merged range of data its value. Titles, names and notes stay single."""
    height, width = len(rows), max(map(len, rows), default=0)
    ranges = [
        (range(top, min(bottom + 1, height)), range(left, min(right + 1, width)))
        for (top, left), (bottom, right) in found.merged
        if top < height and left < width
    ]
    if not ranges:
        return
    if sum(len(down) * len(across) for down, across in ranges) > height * width:
        raise ValueError("its merged cells overlap")
    filled = [len(row) - row.count("") for row in rows[:MAX_TITLE_ROWS]]
    for down, across in ranges:
        for i in range(down.start + 1, min(down.stop, len(filled))):
            filled[i] += rows[down.start][across.start] != ""
    header = filled.index(max(filled))
    for down, across in sorted(ranges, key=lambda pair: pair[0].start):
        top, left = down.start, across.start
        value, kind = rows[top][left], found.cells.get((top, left))
        if header in down:
            rows[top][left], rows[header][left] = "", value
        elif top > header and (len(across) < max(filled) or len(across) == 1):
            for i, j in itertools.product(down, across):
                if j == left or rows[header][j] != "":
                    rows[i][j] = value
                    found.cells.update({(i, j): kind} if kind else {})


def _holds_table(rows: Sequence[Row]) -> bool:
    """Say whether at least two rows have at least two cells."""
    wide = (row for row in rows if len(row) - row.count("") > 1)
    return next(wide, None) is not None and next(wide, None) is not None


@contextmanager
def _damage_reported(name: str) -> Iterator[None]:
    try:
        yield
    except cell_formats.SheetTooLargeError:
        raise DataError(
            f"{name} has a sheet that spans more than the limit of {limits.SHEET_CELLS:,} cells.",
            hint=f"Look for a stray cell far from the table. {_SAVE_AS_CSV}",
        ) from None
    except (NbcliError, MemoryError):
        raise
    except PasswordError:
        raise DataError(f"{name} is locked with a password.", "Save a copy without one.") from None
    except BaseException as error:  # four parsers raise what they like, and calamine may panic
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        message = f"{name} is a damaged workbook, or none: {shown(str(error), 100)}."
        raise DataError(message, "Open it in a spreadsheet, and save it again.") from error


def _as_csv(
    rows: Sequence[Row], found: Formats, decimal: str
) -> tuple[list[bytes], list[tuple[int, int]]]:
    """Write a sheet as pieces of CSV text, with all its digits. Also list the cells with errors."""
    decimal, pieces, errors = decimal.translate(_HIDING), [], []
    # A text such as 1,5 would make the file's 1.234 a thousand, which 1.2340 cannot be.
    words = {cell for row in rows for cell in row if type(cell) is str and "," in cell}
    pads = any(re.search(r"\d,\d", word) for word in words)

    def number(digits: str) -> str:
        digits += "0" if pads and MAY_BE_GROUPED.fullmatch(digits) else ""
        return digits.replace(".", decimal)

    def text(cell: Any, place: tuple[int, int]) -> str:
        if (kind := found.cells.get(place)) == ERROR or cell in _ERROR_TEXTS:
            errors.append(place)
            return ""
        if type(cell) is str:
            return cell.translate(_HIDING)
        if type(cell) in (float, int):
            if kind == PERCENT:
                return number(f"{100 * cell:.15g}") + "%"
            if kind and cell >= 0 and cell % 1 == 0:
                return _padded(int(cell), kind)
            return number(repr(cell).removesuffix(".0"))
        if isinstance(cell, datetime.timedelta):
            return ticks_text(round(cell.total_seconds() * 1000), 1000)
        return str(cell).removesuffix(" 00:00:00").upper()  # a date, a time, TRUE or FALSE

    for start in range(0, len(rows), PIECE_ROWS):
        lines = [
            ",".join([text(cell, (i, j)) for j, cell in enumerate(row)])
            for i, row in enumerate(rows[start : start + PIECE_ROWS], start)
        ]
        pieces.append("\n".join([*lines, ""]).encode(errors="replace"))
    return pieces, errors


def _padded(number: int, code: str) -> str:
    """Write a number in a format of zeros.

    >>> _padded(2134, "00000"), _padded(1234, "000-00"), _padded(1234, "00")
    ('02134', '012-34', '1234')
    """
    places = code.count("0")
    digits = f"{number:0{places}}"
    return digits[:-places] + code.replace("0", "{}").format(*digits[-places:])
