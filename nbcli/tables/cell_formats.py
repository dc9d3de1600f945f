"""What calamine does not tell of a sheet: percentages, zero-padded codes, errors and its extent."""

import io
import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import IO
from xml.etree import ElementTree
from xml.parsers import expat
from zipfile import ZipFile

import xlrd

from nbcli.support import limits

ERROR, PERCENT = "#", "%"
_BUILT_IN_PERCENT = ("9", "10")
_LITERALS = re.compile(r'"[^"]*"|\\.|\[[^]]*\]|[_*].')
_CODE = re.compile(r"0[-0 ]*0")


Span = tuple[tuple[int, int], tuple[int, int]]


class SheetTooLargeError(Exception):
    """A sheet spans more cells than the limit."""


@dataclass
class Formats:
    """By row and column from 0, the cells that are an ERROR, a PERCENT or a code such as 00000.

    `merged` has the first and the last cell of each merged range.
    """

    cells: dict[tuple[int, int], str] = field(default_factory=dict)
    merged: list[Span] = field(default_factory=list)
    height: int = 0
    width: int = 0

    def add(self, row: int, column: int, kind: str | None) -> None:
        """Note a cell that is not empty."""
        if row >= self.height or column >= self.width:
            self.height, self.width = max(self.height, row + 1), max(self.width, column + 1)
            if self.height * self.width > limits.SHEET_CELLS:
                raise SheetTooLargeError
        if kind:
            self.cells[row, column] = kind


def kind_of(number_format: str) -> str | None:
    """Tell whether a number format shows a percentage or pads a code with zeros.

    >>> [kind_of(text) for text in ("0.0%", '0"%"', "00000", r"000\\-00", "0.00")]
    ['%', None, '00000', '000-00', None]
    """
    positive = number_format.partition(";")[0]
    if "%" in _LITERALS.sub("", positive):
        return PERCENT
    code = re.sub(r'["\\]', "", positive)
    return code if _CODE.fullmatch(code) else None


def _walk(
    stream: IO[bytes],
    start: Callable[[str, dict[str, str]], None],
    text: Callable[[str], None] | None = None,
) -> None:
    """Call `start` with each element's name, less its prefix, and its attributes."""
    parser, local = expat.ParserCreate(), cache(lambda tag: tag.rpartition(":")[2])
    parser.StartElementHandler = lambda tag, attributes: start(local(tag), attributes)
    parser.CharacterDataHandler = text
    parser.ParseFile(stream)


def of_xlsx(archive: ZipFile, sheet: str) -> Formats:
    """Scan one sheet of an .xlsx workbook."""
    kinds, found = _xlsx_styles(archive), Formats()
    row = column = -1
    cell: dict[str, str] = {}

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, cell
        if tag == "c":
            cell, column = attributes, column + 1
            if place := cell.get("r"):
                letters = place.rstrip("0123456789")
                row, column = int(place[len(letters) :]) - 1, _column_index(letters)
        elif tag in ("v", "is"):
            found.add(row, column, ERROR if cell.get("t") == "e" else kinds.get(cell.get("s", "0")))
        elif tag == "row":
            row, column = int(attributes.get("r", row + 2)) - 1, -1

    with archive.open(_xlsx_path(archive, sheet)) as stream:
        _walk(stream, start)
    return found


@cache
def _column_index(letters: str) -> int:
    return sum((ord(letter) % 32) * 26**i for i, letter in enumerate(letters[::-1])) - 1


def _xlsx_path(archive: ZipFile, sheet: str) -> str:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    entry = next(entry for entry in sheets if entry.get("name") == sheet)
    link = next(value for name, value in entry.items() if name.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(entry.attrib["Target"] for entry in links if entry.get("Id") == link)
    return posixpath.normpath(posixpath.join("/xl", target))[1:]


def _xlsx_styles(archive: ZipFile) -> dict[str, str | None]:
    """Find the kind of each numbered style."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    kinds: dict[str | None, str | None] = dict.fromkeys(_BUILT_IN_PERCENT, PERCENT)
    for entry in styles.iterfind("{*}numFmts/{*}numFmt"):
        kinds[entry.get("numFmtId")] = kind_of(entry.get("formatCode", ""))
    entries = styles.iterfind("{*}cellXfs/{*}xf")
    return {str(i): kinds.get(entry.get("numFmtId")) for i, entry in enumerate(entries)}


def of_ods(archive: ZipFile) -> dict[str, Formats]:
    """Scan every sheet of an .ods workbook, whose cells hold their text as it is shown."""
    sheets: dict[str, Formats] = {}
    found, rows, columns, cell = Formats(), range(0), range(0), dict[str, str]()

    def add(kind: str | None) -> None:
        found.add(rows[-1], columns[-1], None)
        if kind:
            found.cells.update({(row, column): kind for row in rows for column in columns})

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal found, rows, columns, cell
        if tag == "table":
            found, rows = sheets.setdefault(attributes.get("table:name", ""), Formats()), range(0)
        elif tag == "table-row":
            count = int(attributes.get("table:number-rows-repeated", 1))
            rows, columns = range(rows.stop, rows.stop + count), range(0)
        elif tag in ("table-cell", "covered-table-cell"):
            count = int(attributes.get("table:number-columns-repeated", 1))
            columns, cell = range(columns.stop, columns.stop + count), attributes
            spans = [int(cell.get(f"table:number-{way}-spanned", 1)) for way in ("rows", "columns")]
            if max(spans) > 1:
                last = rows[0] + spans[0] - 1, columns[0] + spans[1] - 1
                found.merged.append(((rows[0], columns[0]), last))
            if cell.get("calcext:value-type") == "error":
                add(ERROR)
            elif kind := cell.get("office:value-type"):
                add(PERCENT if kind == "percentage" else None)

    def text(shown: str) -> None:
        is_padded = shown[0] == "0" and _CODE.fullmatch(code := re.sub(r"\d", "0", shown))
        if is_padded and cell.get("office:value-type") == "float":
            add(code)

    with archive.open("content.xml") as stream:
        _walk(stream, start, text)
    return sheets


def of_xls(content: bytes, sheet: str) -> Formats:
    """Scan one sheet of an .xls workbook."""
    book = xlrd.open_workbook(
        file_contents=content,
        logfile=io.StringIO(),
        formatting_info=True,
        on_demand=True,
        ragged_rows=True,
    )
    kinds = [kind_of(book.format_map[xf.format_key].format_str or "") for xf in book.xf_list]
    found = Formats()
    for row, cells in enumerate(book.sheet_by_name(sheet).get_rows()):
        for column, cell in enumerate(cells):
            if cell.ctype == xlrd.XL_CELL_ERROR:
                found.add(row, column, ERROR)
            elif cell.ctype == xlrd.XL_CELL_NUMBER:
                found.add(row, column, kinds[cell.xf_index])
    return found
