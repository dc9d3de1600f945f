"""Finding numbers such as -999 that stand for a missing value."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np

from nbcli.cells.keys import number_text
from nbcli.cells.spellings import Reading
from nbcli.cells.storage import Cells
from nbcli.columns.profile.extent import Extent
from nbcli.columns.profile.measures import Measure, missing_flag, quoted
from nbcli.columns.schema import Column
from nbcli.core.arrays import Array
from nbcli.support.errors import counted, listed, shown
from nbcli.support.messages import notice, warn
from nbcli.tables.table import ParsedTable

LAST_DAY = 2_958_465  # 9999-12-31, which databases write for "never"
MIN_SPIKE_ROWS = 5
SPIKE_WIDTH = 0.05  # values within this share of a code are its neighbours

_NINES = [10**digits - 1 for digits in range(2, 11)]
# Surveys add 97 and 98, or 77 and 88, for "refused" and "do not know".
_SIZES = [
    *(code for nines in _NINES for code in (nines, nines - 1, nines - 2)),
    *(nines // 9 * digit for nines in _NINES[:5] for digit in (7, 8)),
    *(float(f"{nines}.{decimals}") for nines in _NINES[:4] for decimals in (9, 99)),
]
_OVERFLOWS = [2**15 - 1, -(2**15), 2**16 - 1, 2**31 - 1, -(2**31), 2**32 - 1]  # integers' ends
_CODES = {-1, -7, -8, -9, -999.25, *_OVERFLOWS, *_SIZES, *(-size for size in _SIZES)}
_SORTED_CODES = np.array(sorted(_CODES))
# These are rare enough as measurements to be suspected even among other values.
_INNER_CODES = (-999.0, -9999.0, -99999.0)


def sentinels(
    table: ParsedTable, name: str, column: Column, marks: tuple[str, ...]
) -> list[tuple[str, int]]:
    """Find the values of a numeric column that look like codes for "missing", with their rows."""
    if column.type not in ("number", "date") or column.scale == "duration":
        return []
    measure = Measure(table, name, column, marks)
    return table.memo(("sentinels", name, *measure.readings), lambda: _find(measure))


def _find(measure: Measure) -> list[tuple[str, int]]:
    extent = measure.extent()
    if measure.readings[0].dates:
        return _last_days(measure) if extent.low < LAST_DAY <= extent.high else []
    is_at_an_end = not {extent.low, extent.high}.isdisjoint(_CODES)
    if not is_at_an_end and extent.low > _INNER_CODES[0]:
        return []
    rows: Counter[float] = Counter()
    neighbours: Counter[float] = Counter()
    others = Extent()
    for origin, reading in enumerate(measure.readings):
        for share in measure.table.scan(measure.name, partial(_count_codes, reading), origin):
            rows, neighbours, others = rows + share[0], neighbours + share[1], others + share[2]
    if len(others.few) < 2:
        return []

    def is_spike(code: float) -> bool:
        return code in _INNER_CODES and rows[code] >= max(MIN_SPIKE_ROWS, 2 * neighbours[code] + 1)

    return [
        (number_text(code), count)
        for code, count in sorted(rows.items(), key=lambda item: (-item[1], item[0]))
        if is_spike(code) or _stands_apart(code, count, others, measure.table.n_rows)
    ]


def _count_codes(
    reading: Reading, pieces: Iterator[Cells]
) -> tuple[Counter[float], Counter[float], Extent]:
    """Count each code's rows and the rows near each inner code, and find the others' range."""
    rows: Counter[float] = Counter()
    neighbours: Counter[float] = Counter()
    others = Extent()
    for cells in pieces:
        values, _ = reading.of_cells(cells)
        is_code = _SORTED_CODES.take(np.searchsorted(_SORTED_CODES, values), mode="clip") == values
        codes, counts = np.unique(values[is_code], return_counts=True)
        rows.update(dict(zip(codes.tolist(), counts.tolist())))
        rest: Array = values[~is_code]
        others = others.including(rest)
        for code in _INNER_CODES:
            neighbours[code] += int(np.count_nonzero(np.abs(rest - code) < SPIKE_WIDTH * -code))
    return rows, neighbours, others


def _stands_apart(code: float, count: int, others: Extent, n_rows: int) -> bool:
    """Say whether a code lies far from the other values, or recurs below 0 where none does."""
    distance, span = max(others.low - code, code - others.high), others.high - others.low
    if code < 0 <= others.low and count > 1:
        is_common = count >= max(MIN_SPIKE_ROWS, n_rows / 100) and span >= 10 * -code
        if code <= -99 or is_common:
            return True
    if abs(code) < 10 or (count == 1 and abs(code) < 900):
        return distance > 10 * span
    return distance > (span if count > 1 else 3 * span)


def _last_days(measure: Measure) -> list[tuple[str, int]]:
    _, cell = measure.first(lambda values, _: values >= LAST_DAY)
    return [(cell, sum(int((values >= LAST_DAY).sum()) for values in measure.pieces()))]


def warn_of_sentinels(
    table: ParsedTable, name: str, column: Column, marks: tuple[str, ...], declared: bool = False
) -> None:
    """Name the flag that makes such codes missing. A `declared` column gets only a notice."""
    if found := sentinels(table, name, column, marks):
        cells = listed([f"{text} ({counted(rows, 'row')})" for text, rows in found], 4)
        flags = " ".join(missing_flag(text) for text, _ in found[:4])
        otherwise = "" if declared else f"; if not, --continuous {quoted(name)} confirms it"
        (notice if declared else warn)(
            f"Column {shown(name)} has {cells}, unlike its other values, and is learned as it "
            f"stands. If that marks a missing value, pass {flags}{otherwise}."
        )
