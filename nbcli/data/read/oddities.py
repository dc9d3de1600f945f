"""Rows of a CSV file that are probably not data: a second header, units, totals."""

import re

import numpy as np

from nbcli.core.arrays import Array
from nbcli.data import arrow
from nbcli.data.cells import Cells, DictionaryCells, texts
from nbcli.data.notation.keys import key
from nbcli.data.read.layout import is_numeral
from nbcli.data.read.loading import Origin, Stored
from nbcli.data.read.spool import Spool
from nbcli.support.errors import DataError, shown
from nbcli.support.messages import warn

COLUMNS_SEEN = 12  # enough to recognise such a row, however wide the table
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum|summe|gesamt|totale|итого|合计|总计|合計")
_UNIT = re.compile(r"\[.{0,12}\]|\(\D{0,12}\)|units?")


def check_rows(origin: Origin, spool: Spool, no_header: bool) -> None:
    """Refuse a header that comes again, and warn of a row of units or of totals."""
    if not origin.chunks:
        return
    first, last = origin.chunks[0], origin.chunks[-1]
    names = [name for name in origin.names if name in first.tickets][:COLUMNS_SEEN]
    if len(names) > 1 and not no_header:
        _check_header(origin, names, spool)
    if len(first.lines) < 3:
        return
    units = [cell for cell in _row(first, 0, names, spool).values() if cell]
    if units and 2 * sum(bool(_UNIT.fullmatch(key(cell))) for cell in units) > len(units):
        warn(
            f"{origin.where(first.lines[0])} looks like a row of units ({shown(units[0])}), and "
            "is read as data. Remove it if it is not."
        )
    cells = [(name, cell) for name, cell in _row(last, -1, names, spool).items() if cell]
    if cells and _TOTAL.fullmatch(key(cells[0][1])) and _count(origin, *cells[0], spool) == 1:
        warn(
            f"{origin.where(last.lines[-1])} looks like a row of totals ({shown(cells[0][1])}), "
            "and is read as data. Remove it if it is not."
        )


def _check_header(origin: Origin, names: list[str], spool: Spool) -> None:
    """Files that were joined end to end have their headers among the rows."""
    lines: list[int] = []
    for chunk in origin.chunks:
        same = np.ones(len(chunk.lines), bool)
        for name in names:
            same &= _equal(spool.get(chunk.tickets[name]), name)
            if not same.any():
                break
        else:
            lines += np.asarray(chunk.lines)[same].tolist()
    if not lines or any(map(is_numeral, names)):
        return
    if all(_count(origin, name, name, spool) == len(lines) for name in names):
        raise DataError(
            f"{origin.where(lines[0])}: the header is repeated here.",
            hint="Remove the line. Several files need no joining: name them all.",
        )


def _equal(cells: Cells, text: str) -> Array:
    if not isinstance(cells, DictionaryCells):
        return np.zeros(len(cells), bool)
    found = arrow.index_in(cells.words, arrow.strings([text])) >= 0
    return found[cells.codes] if found.any() else np.zeros(len(cells), bool)


def _count(origin: Origin, name: str, text: str, spool: Spool) -> int:
    return sum(int(_equal(spool.get(chunk.tickets[name]), text).sum()) for chunk in origin.chunks)


def _row(chunk: Stored, row: int, names: list[str], spool: Spool) -> dict[str, str]:
    index = np.array([row])
    return {name: texts(spool.get(chunk.tickets[name])[index]).to_pylist()[0] for name in names}
