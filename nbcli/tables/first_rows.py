"""Telling whether a text's first rows are data: units, types and questions, or a missing header."""

import re
from collections.abc import Sequence
from itertools import takewhile

from nbcli.cells.keys import GAP_SIGNS, GAP_WORDS, key
from nbcli.support.errors import DataError, shown
from nbcli.support.messages import notice, warn
from nbcli.tables.layout import Layout, Record, is_numeral
from nbcli.tables.origin import Origin

MAX_DESCRIPTION_ROWS = 3
MIN_DATA_ROWS = 8  # fewer cannot show what a column is like
MAX_COMPARED_COLUMNS = 48
MIN_SENTENCE_SPACES = 3
KEEP_ALL = "If it is data, pass --skip-rows none."
_DASHES = {"", "-", "–", "—"}
_UNIT = re.compile(
    r"""\[.{0,20}\] | \(\D.{0,20}\) | units?:? | [%‰$€£¥\#] | °[cf]? | usd | eur | gbp | chf
    | (?:[kcmμnd]?(?:m[23]?|g|l|s|w|v|a|pa|hz|mol|j)|h|min|d|yrs?|lbs?|oz|ft|in|mi|bpm|mmhg|kcal)
      (?:/\w{1,4})?
    | (?:year|month|week|day|hour|minute|second|dollar|euro|meter|metre|count|percent)s?""",
    re.VERBOSE,
)
_TYPE = re.compile(
    r"""<?(?:u?int(?:eger)?|float|double|dbl|real|num(?:ber|eric(?:al)?)?|decimal|continuous|discrete
    |str(?:ing)?|text|n?(?:var)?char(?:acter)?|chr|object|fct|factor|categor(?:y|ical)|nominal|enum
    |ordinal|binary|bool(?:ean)?|lgl|logical|date(?:time)?|time(?:stamp)?|(?:big|small|tiny)int|long
    |[uif](?:8|16|32|64)|class|meta|feature|target|label)\d*(?:\([\d, ]+\)|\[\w+\])?>?""",
    re.VERBOSE,
)


class _Column:
    """Some cells of a column, without its gaps."""

    def __init__(self, rows: Sequence[Record], index: int) -> None:
        cells = (row.cells[index] for row in rows if index < len(row.cells))
        self.cells = [cell for cell in cells if not is_gap(cell)]
        self.keys = set(map(key, self.cells))
        self.is_numeric = bool(self.cells) and all(map(is_numeral, self.cells))
        self.is_repetitive = len(self.cells) >= max(3 * len(self.keys), 1)

    def is_foreign(self, cell: str) -> bool:
        """Say whether a cell is a word that the column does not have."""
        return not is_numeral(cell) and key(cell) not in self.keys


def is_gap(cell: str) -> bool:
    """Say whether a cell is empty, or a usual mark for a missing value."""
    return cell in ("", "?") or cell in GAP_SIGNS or cell.lower() in GAP_WORDS


def _beside(row: Record, below: Sequence[Record]) -> list[tuple[str, _Column]]:
    """Pair a row's filled cells with their columns."""
    cells = [(i, cell) for i, cell in enumerate(row.cells) if not is_gap(cell)]
    return [(cell, _Column(below, i)) for i, cell in cells[:MAX_COMPARED_COLUMNS]]


def header_is_data(header: Record, body: Sequence[Record]) -> bool:
    """Say whether a first row is like the others in several columns, and hardly has a name.

    One such column is too few, since a column `spam` may well hold `spam` and `ham`.
    """
    body = [row for row in body if row.cells != header.cells]  # as in files that were joined
    if header.cells[:3] in (["0", "1", "2"], ["1", "2", "3"]):
        return False
    recurring = similar = foreign = 0
    for cell, column in _beside(header, body):
        if not is_numeral(cell) and 2 * sum(map(is_numeral, column.cells)) > len(column.cells):
            return False
        if key(cell) in column.keys and (column.is_repetitive or not column.is_numeric):
            recurring += 1
        elif column.is_repetitive and not column.is_numeric:
            foreign += 1
        else:
            similar += column.is_numeric or cell.count(" ") >= MIN_SENTENCE_SPACES
    needed = 2 if len(body) >= MIN_DATA_ROWS else max(2, 0.6 * header.filled)
    return recurring > 2 * foreign and recurring + similar >= needed


def description_rows(origin: Origin, layout: Layout, for_model: bool) -> list[Record]:
    """Find the rows of units or types below the header. Refuse others that seem to be no data."""
    assert layout.header is not None
    rows = layout.body
    top = rows[: min(MAX_DESCRIPTION_ROWS, len(rows) // 2)]
    data = rows[len(top) :]
    found = list(takewhile(lambda row: _kind(row, data) or is_unlike(row, data), top))
    if unclear := [row for row in found if not _kind(row, data)]:
        first, last = found[0].line, found[-1].last_line
        hint = f"To leave it out, pass --skip-rows {first if first == last else f'{first}-{last}'}"
        if len(found) == 1:
            hint += f", or --skip-rows {layout.header.last_line} if it is the header"
        message = f"{origin.where(unclear[0].line)} looks like a description of the columns"
        message += f" ({shown(next(filter(None, unclear[0].cells)), 40)})."
        if for_model and not any(column.is_numeric for _, column in _beside(unclear[0], data)):
            warn(f"{message} It is read as a row of new values. {hint}.")
            return []
        raise DataError(message, f"{hint}. {KEEP_ALL}")
    for row in found:
        example = shown(min(filter(None, row.cells), key=is_gap), 40)
        notice(f"{origin.where(row.line)}: skipped a row of {_kind(row, data)} ({example}).")
    return found


def _kind(row: Record, data: Sequence[Record]) -> str:
    """Name a row that is plainly one of units or of types, or else give ""."""
    if any(map(is_numeral, row.cells)):
        return ""
    if set(row.cells) <= _DASHES:  # for "no unit", unless the file marks its gaps so
        return "" if any(_DASHES.intersection(other.cells) - {""} for other in data) else "units"
    pairs = _beside(row, data)
    if not pairs or not all(column.is_foreign(cell) for cell, column in pairs):
        return ""
    for kind, pattern in (("units", _UNIT), ("types", _TYPE)):
        matched = [
            column
            for cell, column in pairs
            if pattern.fullmatch(key(cell))
            and not (column.keys and all(map(pattern.fullmatch, column.keys)))
        ]
        # Above words alone, M and L may be a sex and a size. Orange marks its target as "class".
        is_telling = any(column.is_numeric for column in matched) or (
            kind == "types" and (len(matched) > 1 or pairs[0][0] == "class")
        )
        if 2 * len(matched) > len(pairs) and is_telling:
            return kind
    # Words above numbers alone can be neither data nor the names of all the columns.
    above_numbers = {cell for cell, column in pairs if column.is_numeric}
    return "units" if 1 < len(above_numbers) == len(pairs) < len(row.cells) else ""


def is_unlike(row: Record, data: Sequence[Record]) -> bool:
    """Say whether a row has new words in nearly every column of numbers or of repeated words."""
    if len(data) < MIN_DATA_ROWS:
        return False
    telling = [(cell, c) for cell, c in _beside(row, data) if c.is_numeric or c.is_repetitive]
    unlike = [column for cell, column in telling if column.is_foreign(cell)]
    evidence = len(unlike) + sum(column.is_numeric for column in unlike)
    return 5 * len(unlike) >= 4 * len(telling) and evidence >= 3
