"""Rows of a CSV file that are probably not data: descriptions, a second header, totals."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from nbcli.cells import arrow
from nbcli.cells.keys import GAP_SIGNS, GAP_WORDS, key
from nbcli.cells.storage import Cells, DictionaryCells, texts
from nbcli.core.arrays import Array
from nbcli.support.errors import DataError, counted, shown
from nbcli.support.messages import warn
from nbcli.tables.layout import Layout, is_numeral
from nbcli.tables.origin import Origin
from nbcli.tables.selection import Needs
from nbcli.tables.spool import Spool

MAX_INSPECTED_COLUMNS = 12  # enough to recognise such a row, however wide the table
MAX_DESCRIPTION_ROWS = 3
MIN_PLAIN_ROWS = 8  # below the descriptions; fewer cannot show what a column is like
MAX_FOOTER_ROWS = 8
_TOTAL = re.compile(
    r"((grand |sub)?totals?|(closing|ending) balance"
    r"|sum|summe|gesamt|totale|итого|合计|总计|合計):?"
)
_UNIT = re.compile(r"\[.{0,12}\]|\(\D{0,12}\)|units?")


def warn_of_descriptions(origin: Origin, layout: Layout, head: str) -> None:
    """Point out first rows that hold units, a survey's questions or the real names."""
    rows, count = layout.sample, 0
    if len(rows) < 3:
        return
    plain = rows[MAX_DESCRIPTION_ROWS:]
    while count < MAX_DESCRIPTION_ROWS and (
        _is_units(rows[count]) or _is_unlike(rows[count], plain)
    ):
        count += 1
    if not count or layout.header is None:
        return
    first = head.count("\n", 0, layout.body[0].start) + 1
    last = head.count("\n", 0, layout.body[count - 1].end)
    example, lines = shown(next(filter(None, rows[0])), 40), f"{first}-{last}"
    what = "a row of units" if _is_units(rows[0]) else "a description of the columns"
    advice = f"To leave it out, pass --skip-rows {first if first == last else lines}"
    if count == 1 and not _is_units(rows[0]):
        advice += (
            f", or --skip-rows {head.count(chr(10), 0, layout.header.end)} if it is the header"
        )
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


def refuse_repeated_header(origin: Origin, spool: Spool) -> None:
    """Refuse files that were joined end to end, which have their headers among the rows."""
    names = _parsed(origin)
    if len(names) < 2 or any(map(is_numeral, names)):
        return
    count = _count(origin, names[0], names[0], spool)
    if not count or any(_count(origin, name, name, spool) != count for name in names[1:]):
        return
    lines: list[int] = []
    for chunk in origin.chunks:
        same = np.all([_equal(spool.get(chunk.tickets[name]), name) for name in names], axis=0)
        lines += np.asarray(chunk.lines)[same].tolist()
    if len(lines) == count:
        raise DataError(
            f"{origin.where(lines[0])}: the header is repeated here.",
            hint=f"Pass --skip-rows {','.join(map(str, lines[:20]))}. Several files need no "
            "joining: name them all.",
        )


def warn_of_footer(origin: Origin, spool: Spool, needs: Needs) -> None:
    """Point out a last row of totals, or a few rows below an empty one that are mostly empty."""
    chunk, names = origin.chunks[-1], _parsed(origin)
    if origin.n_rows < 3 or not names:
        return
    (last_rows,) = spool.scan([chunk.tickets[name] for name in names], _last_rows)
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
        if is_apart or (_TOTAL.fullmatch(key(first)) and _count(origin, name, first, spool) == 1):
            what = "a footer" if is_apart else "a row of totals"
            warn(
                f"{origin.where(lines[-count])} looks like {what} ({shown(first, 40)}), and is "
                "read as data. To leave it out, pass "
                f"--skip-footer {needs.settings.skip_footer + count}."
            )
            return


def warn_of_cut_label(origin: Origin, spool: Spool, needs: Needs) -> None:
    """Point out a last cell, with no line end after it, that is the start of a usual value."""
    name = origin.names[-1]
    if name not in origin.chunks[-1].tickets:
        return
    (last_rows,) = spool.scan(origin.tickets(name)[-1:], _last_rows)
    cell = last_rows[-1][0]
    if not cell or (is_numeral(cell) and not needs.wanted(origin.names).get(name)):
        return
    begun = sum(spool.scan(origin.tickets(name), partial(_starting, cell)), Counter[str]())
    if begun.pop(cell.lower(), 0) == 1 and max(begun.values(), default=0) > 1:
        usual, count = begun.most_common(1)[0]
        warn(
            f"{origin.where(origin.chunks[-1].lines[-1])}: the file ends in {shown(cell, 40)}, "
            f"which is the start of {shown(usual, 40)} ({counted(count, 'row')}), so it may be cut "
            "off. Export it again, or pass --skip-footer 1. If it is whole, end it with a line end."
        )


def _parsed(origin: Origin) -> list[str]:
    parsed = [name for name in origin.names if name in origin.chunks[0].tickets]
    return parsed[:MAX_INSPECTED_COLUMNS]


def _last_rows(columns: Iterable[Cells]) -> list[tuple[str, ...]]:
    return list(zip(*(texts(cells[-MAX_FOOTER_ROWS - 1 :]).to_pylist() for cells in columns)))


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


def _equal(cells: Cells, text: str) -> Array:
    if not isinstance(cells, DictionaryCells):
        return np.zeros(len(cells), bool)
    found = arrow.index_in(cells.words, arrow.strings([text])) >= 0
    return found[cells.codes] if found.any() else np.zeros(len(cells), bool)


def _count(origin: Origin, name: str, text: str, spool: Spool) -> int:
    return sum(spool.scan(origin.tickets(name), partial(_count_equal, text)))


def _count_equal(text: str, pieces: Iterable[Cells]) -> int:
    return sum(int(np.count_nonzero(_equal(cells, text))) for cells in pieces)
