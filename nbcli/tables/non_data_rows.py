"""Rows of a CSV file that are probably not data: descriptions, a second header, totals."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import takewhile

import numpy as np

from nbcli.cells import arrow
from nbcli.cells.keys import GAP_SIGNS, GAP_WORDS, key
from nbcli.cells.storage import Cells, DictionaryCells, texts
from nbcli.core.arrays import Array
from nbcli.support.errors import DataError, counted, shown
from nbcli.support.messages import notice, warn
from nbcli.tables.layout import Layout, is_numeral
from nbcli.tables.origin import LineCount, Origin
from nbcli.tables.request import ReadRequest
from nbcli.tables.trimming import Ending

MAX_INSPECTED_COLUMNS = 12  # enough to recognise such a row, however wide the table
MAX_DESCRIPTION_ROWS = 3
MIN_PLAIN_ROWS = 8  # below the descriptions; fewer cannot show what a column is like
MAX_FOOTER_ROWS = 8
SHOWN_LINES = 5
_TOTAL = re.compile(
    r"((grand |sub)?totals?|(closing|ending) balance"
    r"|sum|summe|gesamt|totale|итого|合计|总计|合計):?"
)
_UNIT = re.compile(r"\[.{0,12}\]|\(\D{0,12}\)|units?")


def warn_of_descriptions(origin: Origin, layout: Layout) -> None:
    """Point out first rows that hold units, a survey's questions or the real names."""
    rows = [row.cells for row in layout.body]
    if len(rows) < 3 or layout.header is None:
        return
    top, plain = rows[:MAX_DESCRIPTION_ROWS], rows[MAX_DESCRIPTION_ROWS:]
    if not (found := list(takewhile(lambda row: _is_units(row) or _is_unlike(row, plain), top))):
        return
    first, last = layout.body[0].line, layout.body[len(found) - 1].last_line
    example = shown(next(filter(None, rows[0])), 40)
    what = "a row of units" if _is_units(rows[0]) else "a description of the columns"
    advice = f"To leave it out, pass --skip-rows {first if first == last else f'{first}-{last}'}"
    if len(found) == 1 and not _is_units(rows[0]):
        advice += f", or --skip-rows {layout.header.last_line} if it is the header"
    warn(f"{origin.where(first)} looks like {what} ({example}), and is read as data. {advice}.")


def _is_units(row: Sequence[str]) -> bool:
    cells = [key(cell) for cell in row if cell]
    return 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) > len(cells)


def _is_unlike(row: Sequence[str], plain: Sequence[Sequence[str]]) -> bool:
    """Say whether a row has new words in nearly every column of numbers or of repeated words."""
    if len(plain) < MIN_PLAIN_ROWS:
        return False
    telling = unlike = above_numbers = 0
    for i, cell in enumerate(row[: 4 * MAX_INSPECTED_COLUMNS]):
        below = [other[i] for other in plain if i < len(other) and not _is_gap(other[i])]
        are_numbers = all(map(is_numeral, below))
        if not _is_gap(cell) and below and (are_numbers or 3 * len(set(below)) <= len(below)):
            is_new = not is_numeral(cell) and key(cell) not in set(map(key, below))
            telling, unlike = telling + 1, unlike + is_new
            above_numbers += is_new and are_numbers
    return 5 * unlike >= 4 * telling and unlike + above_numbers >= 3


def _is_gap(cell: str) -> bool:
    return cell in ("", "?") or cell in GAP_SIGNS or cell.lower() in GAP_WORDS


def check_rows(origin: Origin, request: ReadRequest, ending: Ending) -> None:
    """Report the lines of a parsed text that were skipped, and those that may not be data."""
    name, skip_footer = origin.name, request.settings.skip_footer
    blank, short, joined = (
        origin.irregular.get(kind, LineCount()) for kind in ("blank", "short", "joined")
    )
    if blank.count:
        notice(f"{name}: skipped {counted(blank.count, 'empty row')} ({_places(origin, blank)}).")
    if ending.footer:
        notice(f"{name}: skipped the footer, from {shown(ending.footer, 40)} on.")
    if ending.stated_rows is not None and ending.stated_rows != origin.n_rows:
        warn(
            f"{name}: the footer counts {counted(ending.stated_rows, 'row')}, but "
            f"{origin.n_rows:,} were read. Check that the file is whole."
        )
    if joined.count:
        warn(
            f"{name}: a quoted cell holds lines that look like whole rows "
            f"({_places(origin, joined)}). Close the quote, or pass --quote none."
        )
    if not origin.chunks:
        return
    last_lines, n_footer = origin.chunks[-1].lines, 0
    if short.count:
        if short.count < len(last_lines) and short.first[0] >= last_lines[-short.count - 2 :][0]:
            n_footer = len(last_lines) - bisect_left(last_lines, short.first[0])
        flag = f" If they are a footer, pass --skip-footer {skip_footer + n_footer}."
        warn(
            f"{name}: fewer cells than the header has in {counted(short.count, 'row')} "
            f"({_places(origin, short)}). The last cells are read as missing; check that the file "
            f"is not cut short.{flag if n_footer else ''}"
        )
    if not request.settings.no_header:
        _refuse_repeated_header(origin)
    if not n_footer:
        _warn_of_footer(origin, skip_footer)
        if ending.lacks_line_end:
            _warn_of_cut_label(origin, request)


def _places(origin: Origin, lines: LineCount) -> str:
    numbers = ", ".join(map(str, lines.first[:SHOWN_LINES])) + ", …" * (lines.count > SHOWN_LINES)
    return f"{origin.unit}{'s' * (lines.count > 1)} {numbers}"


def _refuse_repeated_header(origin: Origin) -> None:
    """Refuse files that were joined end to end, which have their headers among the rows."""
    names = _inspected(origin)
    if len(names) < 2 or any(map(is_numeral, names)):
        return
    found = (origin.find(name, partial(_equal, name)) for name in names)
    if (lines := next(found)).count and all(other == lines for other in found):
        raise DataError(
            f"{origin.where(lines.first[0])}: the header is repeated here.",
            hint=f"Pass --skip-rows {','.join(map(str, lines.first))}. Several files need no "
            "joining: name them all.",
        )


def _warn_of_footer(origin: Origin, skip_footer: int) -> None:
    """Point out a last row of totals, or a few rows below an empty one that are mostly empty."""
    if origin.n_rows < 3 or not (names := _inspected(origin)):
        return
    last_rows = _last_rows(origin, names)
    lines = [line for near in origin.chunks[-2:] for line in near.lines[-MAX_FOOTER_ROWS - 1 :]]
    apart = next((n for n in range(1, len(lines)) if lines[-n] > lines[-n - 1] + 1), 0)
    is_apart = 0 < apart <= len(last_rows) and all(
        2 * sum(map(bool, row)) <= len(row) and not row[-1] for row in last_rows[-apart:]
    )
    for count in [apart] if is_apart else range(min(len(last_rows), 3), 0, -1):
        cells = [(name, cell) for name, cell in zip(names, last_rows[-count]) if cell]
        if not cells:
            continue
        name, first = cells[0]
        is_total = _TOTAL.fullmatch(key(first))
        if is_apart or (is_total and origin.find(name, partial(_equal, first)).count == 1):
            what = "a footer" if is_apart else "a row of totals"
            warn(
                f"{origin.where(lines[-count])} looks like {what} ({shown(first, 40)}), and is "
                f"read as data. To leave it out, pass --skip-footer {skip_footer + count}."
            )
            return


def _warn_of_cut_label(origin: Origin, request: ReadRequest) -> None:
    """Point out a last cell, with no line end after it, that is the start of a usual value."""
    if (name := origin.names[-1]) not in origin.parsed:
        return
    (cell,) = _last_rows(origin, [name])[-1]
    if not cell or (is_numeral(cell) and not request.wanted(origin.names).get(name)):
        return
    begun = sum(origin.scan(name, partial(_starting, cell)), Counter[str]())
    if begun.pop(cell.lower(), 0) == 1 and max(begun.values(), default=0) > 1:
        usual, count = begun.most_common(1)[0]
        warn(
            f"{origin.where(origin.chunks[-1].lines[-1])}: the file ends in {shown(cell, 40)}, "
            f"which is the start of {shown(usual, 40)} ({counted(count, 'row')}), so it may be cut "
            "off. Export it again, or pass --skip-footer 1. If it is whole, end it with a line end."
        )


def _inspected(origin: Origin) -> list[str]:
    return [name for name in origin.names if name in origin.parsed][:MAX_INSPECTED_COLUMNS]


def _last_rows(origin: Origin, names: Sequence[str]) -> list[tuple[str, ...]]:
    tickets = [origin.ticket(origin.chunks[-1], name) for name in names]
    return list(zip(*next(origin.spool.scan(tickets, _last_cells))))


def _last_cells(columns: Iterable[Cells]) -> list[list[str]]:
    return [texts(cells[-MAX_FOOTER_ROWS - 1 :]).to_pylist() for cells in columns]


def _starting(start: str, pieces: Iterable[Cells]) -> Counter[str]:
    """Count the cells that have this start, by their spelling in lower case."""
    found: Counter[str] = Counter()
    options = arrow.kernels.MatchSubstringOptions(start, ignore_case=True)
    for cells in pieces:
        if isinstance(cells, DictionaryCells):
            begun = arrow.to_numpy(arrow.call("starts_with", cells.words, options=options))
            for i in np.flatnonzero(begun)[:100].tolist():
                found[cells.words[i].as_py().lower()] += int(cells.counts[i])
    return found


def _equal(text: str, cells: Cells) -> Array:
    if not isinstance(cells, DictionaryCells):
        return np.zeros(len(cells), bool)
    found = arrow.index_in(cells.words, arrow.strings([text])) >= 0
    return found[cells.codes] if found.any() else np.zeros(len(cells), bool)
