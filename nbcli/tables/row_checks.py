"""Checking a parsed text as a whole: what was skipped, and whether it is cut off or joined."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from functools import partial

import numpy as np

from nbcli.cells import arrow
from nbcli.cells.storage import Cells, DictionaryCells
from nbcli.support.errors import DataError, counted, shown
from nbcli.support.messages import notice, warn
from nbcli.tables.first_rows import KEEP_ALL, MIN_DATA_ROWS
from nbcli.tables.last_rows import drop_footer, inspected, is_equal, last_cells
from nbcli.tables.layout import is_numeral
from nbcli.tables.origin import LineCount, Origin
from nbcli.tables.request import ReadRequest
from nbcli.tables.trimming import Ending

SHOWN_LINES = 5


def check_rows(origin: Origin, request: ReadRequest, ending: Ending) -> None:
    """Report the lines that were skipped, leave out a footer, and refuse a text that is cut off."""
    name, settings = origin.name, request.settings
    blank, short, joined = (
        origin.irregular.get(kind, LineCount()) for kind in ("blank", "short", "joined")
    )
    if blank.count:
        notice(f"{name}: skipped {counted(blank.count, 'empty row')} ({_places(origin, blank)}).")
    if ending.footer:
        notice(f"{name}: skipped the footer, from {shown(ending.footer, 40)} on.")
    if (stated := ending.stated_rows) is not None and stated != origin.n_rows:
        message = f"{name}: the footer counts {counted(stated, 'row')}, but {origin.n_rows:,} "
        if stated > origin.n_rows + blank.count and not (
            settings.skip_rows or settings.skip_footer
        ):
            hint = "Export it again, or pass --skip-rows none to read the rows that are there."
            raise DataError(f"{message}are there.", hint)
        warn(f"{message}were read. Check that the file is whole.")
    if joined.count:
        warn(
            f"{name}: a quoted cell holds lines that look like whole rows "
            f"({_places(origin, joined)}). Close the quote, or pass --quote none."
        )
    if not origin.chunks:
        return
    if not settings.no_header:
        _refuse_repeated_header(origin)
    last_line = origin.chunks[-1].lines[-1]
    if not request.keeps_all_rows:
        drop_footer(origin, settings.skip_footer, request.model is not None)
        if ending.lacks_line_end and origin.chunks[-1].lines[-1] == last_line:
            _check_last_label(origin, request)
    kept = tuple(line for line in short.first if line <= origin.chunks[-1].lines[-1])
    if kept:
        count = short.count - len(short.first) + len(kept)
        _check_short_rows(origin, request, LineCount(count, kept))


def _check_short_rows(origin: Origin, request: ReadRequest, short: LineCount) -> None:
    """Warn of short rows. Refuse them if only the last rows are, since they may be no data."""
    message = (
        f"{origin.name}: fewer cells than the header has in {counted(short.count, 'row')} "
        f"({_places(origin, short)})."
    )
    lines = [n for chunk in origin.chunks[-SHOWN_LINES:] for n in chunk.lines[-SHOWN_LINES:]]
    is_at_end = len(lines) - bisect_left(lines, short.first[0]) == short.count < len(lines)
    if is_at_end and origin.n_rows > MIN_DATA_ROWS and not request.keeps_all_rows:
        flag = f"--skip-footer {request.settings.skip_footer + short.count}"
        hint = f"If the file is cut short, export it again. If this is a footer, pass {flag}."
        raise DataError(message, f"{hint} {KEEP_ALL}")
    warn(f"{message} The last cells are read as missing; check that no delimiter is lost.")


def _places(origin: Origin, lines: LineCount) -> str:
    numbers = ", ".join(map(str, lines.first[:SHOWN_LINES])) + ", …" * (lines.count > SHOWN_LINES)
    return f"{origin.unit}{'s' * (lines.count > 1)} {numbers}"


def _refuse_repeated_header(origin: Origin) -> None:
    """Refuse files that were joined end to end, which have their headers among the rows."""
    names = inspected(origin)
    if len(names) < 2 or any(map(is_numeral, names)):
        return
    found = (origin.find(name, partial(is_equal, name)) for name in names)
    if (lines := next(found)).count and all(other == lines for other in found):
        raise DataError(
            f"{origin.where(lines.first[0])}: the header is repeated here.",
            hint=f"Pass --skip-rows {','.join(map(str, lines.first))}. Several files need no "
            "joining: name them all.",
        )


def _check_last_label(origin: Origin, request: ReadRequest) -> None:
    """Find a last cell, with no line end after it, that is the start of a usual value."""
    if (name := origin.names[-1]) not in origin.parsed:
        return
    [(cell,)] = last_cells(origin, [name], 1)
    is_label = request.wanted(origin.names).get(name)
    if not cell or (is_numeral(cell) and not is_label):
        return
    begun = sum(origin.scan(name, partial(_starting, cell)), Counter[str]())
    if begun.pop(cell.lower(), 0) == 1 and max(begun.values(), default=0) > 1:
        usual, count = begun.most_common(1)[0]
        message = (
            f"{origin.where(origin.chunks[-1].lines[-1])}: the file ends in {shown(cell, 40)}, "
            f"which is the start of {shown(usual, 40)} ({counted(count, 'row')}), so it may be cut "
            "off."
        )
        hint = "Export it again, or pass --skip-footer 1. If it is whole, end it with a line end."
        if is_label and request.model is None:  # it would become a class
            raise DataError(message, hint)
        warn(f"{message} {hint}")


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
