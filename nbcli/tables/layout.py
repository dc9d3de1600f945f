"""Finding a CSV file's delimiter and header from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from nbcli.cells.keys import GAP_WORDS, key
from nbcli.support import limits
from nbcli.support.errors import DataError
from nbcli.tables.dialect import DELIMITERS, delimiter_named

SAMPLE_ROWS = 100
MIN_SAMPLE_ROWS = 8
SAMPLE_CHARACTERS = 200_000
MAX_TITLE_ROWS = 40
NO_DELIMITER = "\x1f"  # for a file of one column, whose commas belong to its cells
_SEP_LINE = re.compile(r'"?sep=([^"\n])"?[,;\t| ]*\n', re.IGNORECASE)
_RULE = re.compile(r":?-+:?")
_NUMERAL = re.compile(r"[-+(]?[$€£¥]?[.,]?\d[-\d.,:/ ]*+(?:[eE][-+]?\d+)?[%)]?")


class Record(NamedTuple):
    """A row's cells, and the lines that it spans, counted from 1.

    It is `prose` if a space follows each of its commas, as in a sentence, and `quoted` if its
    first cell is.
    """

    cells: list[str]
    line: int
    last_line: int
    prose: bool = False
    quoted: bool = False

    @property
    def filled(self) -> int:
        """How many cells are not empty."""
        return len(self.cells) - self.cells.count("")

    @property
    def reach(self) -> int:
        """How many cells there are up to the last that is not empty."""
        return next((i for i in range(len(self.cells), 0, -1) if self.cells[i - 1]), 0)


class Layout(NamedTuple):
    """How a file is laid out.

    `header` is None where there is none. Rows have `width` cells, which is more than the header
    has if all end in a delimiter. `titles` are the rows above the header, and `body` some below.
    `below_header` is the last row before the data, such as the dashes that Markdown has there.
    With `row_names`, each row starts with a cell that the header has no name for.
    """

    delimiter: str
    header: Record | None
    width: int
    titles: list[Record]
    body: list[Record]
    below_header: Record | None = None
    row_names: bool = False

    @property
    def first_line(self) -> int:
        """The line of the header, or of the first row if there is none."""
        return (self.header or self.body[0]).line

    @property
    def lines_above(self) -> int:
        """The number of lines before the data."""
        last = self.below_header or self.header
        return last.last_line if last else self.first_line - 1

    def without(self, rows: Sequence[Record]) -> "Layout":
        """Leave out the first rows of the body."""
        return self._replace(body=self.body[len(rows) :], below_header=rows[-1]) if rows else self


def check_width(width: int, name: str) -> None:
    """Refuse a table of too many columns."""
    if width > limits.COLUMNS:
        raise DataError(
            f"{name} has more than the limit of {limits.COLUMNS:,} columns.",
            hint="Keep fewer. Counts of words can be given as one column of text instead.",
        )


def is_numeral(cell: str) -> bool:
    """Say whether a cell looks like a number or a date, and so not like a column's name."""
    return _NUMERAL.fullmatch(cell) is not None


def find_layout(
    head: Sequence[str],
    name: str,
    delimiter: str | None = None,
    has_header: bool = True,
    is_known: Callable[[str], bool] | None = None,
) -> Layout:
    """Find the layout of a file that starts with the whole lines `head`.

    `is_known` recognises the names of a model's columns, which settle where the header is.
    """
    if head and (declared := _SEP_LINE.match(head[0])):
        delimiter, head = delimiter or delimiter_named(declared[1]), ["\n", *head[1:]]
    text = "".join(head)
    options = delimiter or [mark for mark in DELIMITERS if mark in text or mark == ","]

    def split_by(mark: str) -> tuple[tuple[int, ...], str, list[Record], int]:
        """Score a delimiter. Also give it, the rows that it makes, and the index of the header."""
        if not (rows := _records(head, mark)):
            hint = "It needs a header and a row that --skip-rows and --skip-footer leave in."
            raise DataError(f"{name} is empty.", hint)
        known, top = _known_header(rows, is_known) if has_header and is_known else (0, 0)
        if not known and not (has_header and _has_row_names(rows[0], rows[1:], mark)):
            top = _header_row(rows) if has_header else _first_wide(rows)
        widths = [len(row.cells) for row in rows[top:]]
        split = sum(1 if width > 1 else -1 for width in widths) / len(rows)
        even = widths.count(widths[0]) / len(rows)
        return (known, widths[0] > 1, round(1000 * (split + even / 2))), mark, rows, top

    _, mark, rows, top = max(map(split_by, options), key=lambda scored: scored[0])
    if len(rows[top].cells) == 1 and not delimiter:
        mark = NO_DELIMITER
    return _layout(name, mark, rows, top, has_header)


def _layout(name: str, delimiter: str, rows: list[Record], top: int, has_header: bool) -> Layout:
    first, body = rows[top], rows[top + has_header :]
    width = len(first.cells)
    check_width(width, name)
    rule = body.pop(0) if has_header and body and _is_rule(body[0], first) else None
    if has_header and _has_row_names(first, body, delimiter):
        return Layout(delimiter, first, width + 1, rows[:top], body, row_names=True)
    if body:
        usual = Counter(len(row.cells) for row in body).most_common(1)[0][0]
        padded = all(len(row.cells) >= usual and row.reach <= width for row in body)
        if width < usual <= limits.COLUMNS and (padded or not has_header):
            width = usual
    return Layout(delimiter, first if has_header else None, width, rows[:top], body, rule)


def _has_row_names(header: Record, body: Sequence[Record], delimiter: str) -> bool:
    """Say whether each row has a name before the header's columns, as from R's write.table.

    A first row that reads as names itself is rather the header, below a title with commas in it.
    """
    width = len(header.cells)
    if width < 2 or header.filled < width or header.prose or not body:
        return False
    if any(len(row.cells) != width + 1 for row in body) or all(row.reach <= width for row in body):
        return False
    names = {row.cells[0] for row in body} - {""}
    if len(names) < len(body):
        return False
    if all(name.isdecimal() for name in names) or all(row.quoted for row in (header, *body)):
        return True
    return delimiter in "\t " and not _is_names(body[0], body[1:])


def _is_rule(row: Record, header: Record) -> bool:
    dashes = [cell for cell in row.cells if _RULE.fullmatch(cell)]
    return len(dashes) == row.filled >= max(header.filled, 2) and max(map(len, dashes)) >= 3


def starts_rows(lines: Sequence[str], delimiter: str, width: int) -> bool:
    """Say whether the first few records in these lines are each as wide as the table."""
    return all(len(row.cells) == width for row in _records(lines, delimiter, MIN_SAMPLE_ROWS))


def _records(lines: Sequence[str], delimiter: str, count: int = SAMPLE_ROWS) -> list[Record]:
    """Split the first rows that are not empty into their cells."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.ROW_BYTES))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")
    rows: list[Record] = []
    start = size = 0
    for cells in reader:
        if rows and cells and cells[-1].endswith("\n") and reader.line_num == len(lines):
            break  # the lines end within this row
        line, size = lines[start].rstrip("\n"), size + sum(map(len, cells))
        if any(cells := [cell.strip() for cell in cells[: limits.COLUMNS + 1]]):
            prose = delimiter == "," and 0 < line.count(", ") == line.rstrip(",").count(",")
            rows.append(Record(cells, start + 1, reader.line_num, prose, line.startswith('"')))
        if len(rows) >= (count if size < SAMPLE_CHARACTERS else MIN_SAMPLE_ROWS):
            break
        start = reader.line_num
    return rows


def _known_header(rows: Sequence[Record], is_known: Callable[[str], bool]) -> tuple[int, int]:
    """Find the row with the most known names. Return their number, and the row's index."""
    best = top = 0
    for index, row in enumerate(rows[:MAX_TITLE_ROWS]):
        if len(row.cells) > best and (known := sum(map(is_known, set(row.cells)))) > best:
            best, top = known, index
        if best > 2:
            break
    return best, top


def _first_wide(rows: Sequence[Record]) -> int:
    """Find the first row that is more than a title of one cell."""
    later = rows[len(rows) // 2 :]
    if 2 * sum(len(row.cells) > 1 for row in later) <= len(later):
        return 0
    return next((i for i, row in enumerate(rows[:MAX_TITLE_ROWS]) if len(row.cells) > 1), 0)


def _header_row(rows: Sequence[Record]) -> int:
    """Find the first row that spans the table. Rows above it are titles, or export details."""
    reaches = sorted(row.reach for row in rows[len(rows) // 2 :])
    reach = reaches[len(reaches) // 2]
    several = [i for i, row in enumerate(rows[:MAX_TITLE_ROWS]) if row.filled > 1]
    if reach < 2 or not several:
        return _first_wide(rows)
    for index in several:
        row, below = rows[index], rows[index + 1 :]
        if row.reach >= reach and 2 * row.filled > reach and not row.cells[0].startswith("# "):
            if _is_caption(row, below):
                return index + 1
            return index if _is_names(row, below) else several[0]
    return several[0]


def _is_caption(row: Record, below: Sequence[Record]) -> bool:
    """Say whether a row spans the table only by chance, and the next one is the header.

    It is a title with commas in it, or names groups of columns. The next row must be unlike the
    data in most columns: a word above numbers, or a new word above words that repeat.
    """
    if len(below) < 6:
        return False
    header, *body = below
    if not ((row.prose and not header.prose) or "" in row.cells[1 : row.reach]):
        return False
    if header.filled < max(other.reach for other in body) or not _is_names(header, body):
        return False
    unlike = 0
    for i, name in enumerate(header.cells):
        cells = [other.cells[i] for other in body if i < len(other.cells) and other.cells[i]]
        if not name[:1].isalpha() or name in cells or key(name) in GAP_WORDS:
            return False
        unlike += bool(cells) and (all(map(is_numeral, cells)) or 2 * len(set(cells)) <= len(cells))
    return 2 * unlike > header.filled


def _is_names(row: Record, below: Sequence[Record]) -> bool:
    """Say whether a row reads as names: the rows below fit it, and few are numbers or recur."""
    if 4 * sum(len(other.cells) > len(row.cells) for other in below) > len(below) or (
        2 * sum(len(other.cells) < row.reach for other in below) > len(below)
    ):
        return False
    recurring = {
        i for other in below for i, (a, b) in enumerate(zip(row.cells, other.cells)) if a and a == b
    }
    names = [key(cell) for cell in row.cells if cell]
    return 4 * (len(recurring) + sum(map(is_numeral, names))) < len(names)
