"""Finding numbers such as -999 or 99 that may stand for a missing value."""

from collections import Counter

import numpy as np

from nbcli.columns.numeric import LAST_DAY, SENTINELS, NumberReader
from nbcli.columns.profile.measures import Extent, Measure
from nbcli.columns.schema import Column
from nbcli.core.arrays import Array
from nbcli.support.errors import counted, listed, missing_flag, quoted, shown
from nbcli.support.frozen import frozen
from nbcli.support.messages import notice, warn
from nbcli.tables.table import ParsedTable

MIN_SPIKE_ROWS = 5
SPIKE_WIDTH = 0.05  # values within this share of a code are its neighbours

_NINES = [10**digits - 1 for digits in range(2, 11)]
# Surveys add 97 and 98, or 77 and 88, for "refused" and "do not know".
_SIZES = [
    *(code for nines in _NINES for code in (nines, nines - 1, nines - 2)),
    *(nines // 9 * digit for nines in _NINES[:5] for digit in (7, 8)),
    *(float(f"{nines}.{decimals}") for nines in _NINES[:4] for decimals in (9, 99)),
]
_OVERFLOWS = [2**15 - 1, 2**16 - 1, 2**31 - 1, 2**32 - 1]  # integers' ends
_CODES = {-1, -7, -8, -9, LAST_DAY, *SENTINELS, *_OVERFLOWS, *_SIZES, *(-size for size in _SIZES)}
_SORTED_CODES = np.array(sorted(_CODES))
# These are rare enough as measurements to be suspected even among other values.
_INNER_CODES = (-999.0, -9999.0, -99999.0)


@frozen
class _CodeCounts:
    """The rows of each code, the rows near each inner code, and the range of the other values."""

    rows: Counter[float]
    neighbours: Counter[float]
    others: Extent

    @classmethod
    def of(cls, values: Array, strays: Array, counts: Array) -> "_CodeCounts":
        is_code = _SORTED_CODES.take(np.searchsorted(_SORTED_CODES, values), mode="clip") == values
        codes, index = np.unique(values[is_code], return_inverse=True)
        rows = zip(codes.tolist(), np.bincount(index, counts[is_code]).astype(int).tolist())
        rest = np.where(is_code, np.nan, values)
        near = {x: int(counts[np.abs(rest - x) < SPIKE_WIDTH * -x].sum()) for x in _INNER_CODES}
        return cls(Counter(dict(rows)), Counter(near), Extent.of(rest, strays, counts))

    def __add__(self, other: "_CodeCounts") -> "_CodeCounts":
        neighbours = self.neighbours + other.neighbours
        return _CodeCounts(self.rows + other.rows, neighbours, self.others + other.others)

    def is_spike(self, code: float) -> bool:
        least = max(MIN_SPIKE_ROWS, 2 * self.neighbours[code] + 1)
        return code in _INNER_CODES and self.rows[code] >= least


def sentinels(table: ParsedTable, name: str) -> dict[float, int]:
    """Give the codes for "missing" that inference found in a column, with the rows of each."""
    return table.memo(("sentinels", name), dict)


def find_sentinels(measure: Measure) -> dict[float, int]:
    """Count the values of a column that look like codes for "missing"."""
    extent, codes = measure.extent(), sentinels(measure.table, measure.name)
    if extent.low <= _INNER_CODES[0] or not _CODES.isdisjoint({extent.low, extent.high}):
        found, n_rows = measure.total(_CodeCounts.of), measure.table.n_rows
        codes |= {
            code: count
            for code, count in found.rows.most_common()
            if len(found.others.few) > 1
            and (found.is_spike(code) or _stands_apart(code, count, found.others, n_rows))
        }
    return codes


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


def warn_of_sentinels(table: ParsedTable, column: Column, declared: bool) -> None:
    """Name the flag that makes doubtful codes missing. A `declared` column gets only a notice."""
    reader, name = NumberReader(column), column.name
    found = sentinels(table, name).items()
    if doubtful := {
        x: rows for x, rows in found if column.type == "number" and x not in reader.missing_numbers
    }:
        cells = listed([f"{column.show(x)} ({counted(n, 'row')})" for x, n in doubtful.items()], 4)
        flags = " ".join(missing_flag(column.show(x)) for x in list(doubtful)[:4])
        otherwise = "" if declared else f"; if not, --continuous {quoted(name)} confirms it"
        (notice if declared else warn)(
            f"Column {shown(name)} has {cells}, unlike its other values, and is learned as it "
            f"stands. If that marks a missing value, pass {flags}{otherwise}."
        )
