"""Telling whether a text's last rows are data: totals, and notes below an empty line."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nbcli.cells import arrow
from nbcli.cells.keys import key
from nbcli.cells.storage import Cells, DictionaryCells, Numbers, in_runs, texts
from nbcli.core.arrays import Array
from nbcli.support import limits
from nbcli.support.errors import DataError, shown
from nbcli.support.messages import notice
from nbcli.tables.first_rows import KEEP_ALL, MIN_DATA_ROWS, is_gap
from nbcli.tables.layout import is_numeral
from nbcli.tables.origin import LineCount, Origin

MAX_FOOTER_ROWS = 8
MAX_SUMMARY_ROWS = 5
MAX_INSPECTED_COLUMNS = 48  # enough to recognise such a row, however wide the table
_TOTAL = re.compile(
    r"((grand|overall|sub|net)[ -]?)?(totals?|sum)|(closing|ending) balance"
    r"|(gesamt|summe|gesamtsumme|totale?|totaal|totaux|suma|soma|итого|всего|合计|总计|合計)"
)
_STATISTIC = re.compile(
    r"(average|avg|mean|median|min(imum)?|max(imum)?|count|std|all|overall|mittelwert|moyenne|平均)"
)


def inspected(origin: Origin) -> list[str]:
    """List the parsed columns that are looked at: in a wide table, the first and the last ones."""
    names = [name for name in origin.names if name in origin.parsed]
    half = MAX_INSPECTED_COLUMNS // 2
    return names[:half] + names[half:][-half:]


def last_cells(origin: Origin, names: Sequence[str], count: int) -> list[tuple[str, ...]]:
    """Give the texts of the last rows."""
    rows: list[tuple[str, ...]] = []
    for chunk in reversed(origin.chunks):
        if len(rows) >= count:
            break
        tickets = [origin.ticket(chunk, name) for name in names]
        rows[:0] = zip(*next(origin.spool.scan(tickets, partial(_last_texts, count))))
    return rows[-count:]


def _last_texts(count: int, columns: Iterable[Cells]) -> list[list[str]]:
    return [texts(cells[-count:]).to_pylist() for cells in columns]


def is_equal(text: str, cells: Cells) -> Array:
    """Mark the cells that are this text."""
    if not isinstance(cells, DictionaryCells):
        return np.zeros(len(cells), bool)
    found = arrow.index_in(cells.words, arrow.strings([text])) >= 0
    return found[cells.codes] if found.any() else np.zeros(len(cells), bool)


def drop_footer(origin: Origin, skip_footer: int, for_model: bool) -> None:
    """Leave out last rows that are plainly no data. Refuse those that may be totals."""
    names = inspected(origin)
    if origin.n_rows < 3 or len(names) < 2:
        return
    rows = last_cells(origin, names, MAX_FOOTER_ROWS + MIN_DATA_ROWS)
    lines = [int(n) for chunk in origin.chunks[-len(rows) :] for n in chunk.lines[-len(rows) :]]
    lines, ending = lines[-len(rows) :], _LastRows(origin, names, rows, for_model, {})
    n_notes = next((n for n in range(1, len(lines)) if lines[-n] > lines[-n - 1] + 1), 0)
    if not (0 < n_notes <= min(MAX_FOOTER_ROWS, origin.n_rows // 2) and ending.are_notes(n_notes)):
        n_notes = 0
    count, what = n_notes, "the footer"
    for back in range(min(n_notes + MAX_SUMMARY_ROWS, len(rows) - 2), n_notes, -1):
        if (is_summary := ending.is_summary(back)) is False:
            continue
        is_last = all(map(ending.titles, range(n_notes + 1, back)))
        if is_summary is None and not is_last:
            continue
        if not (is_summary and is_last):
            raise DataError(
                f"{origin.where(lines[-back])} looks like a row of totals ({ending.shown(back)}).",
                hint=f"To leave it out, pass --skip-footer {skip_footer + back}. {KEEP_ALL}",
            )
        count, what = back, "the totals"
        break
    if count:
        notice(f"{origin.where(lines[-count])}: skipped {what}, from {ending.shown(count)} on.")
        origin.drop_last(count)


class _LastRows(NamedTuple):
    """The last `rows` of a table in the columns `names`. They are counted `back`, from 1."""

    origin: Origin
    names: list[str]
    rows: list[tuple[str, ...]]
    for_model: bool
    sums: dict[int, Any]  # by column, as far as `_sums_and_counts` has been needed

    def shown(self, back: int) -> str:
        """Quote a row's first word, or else its first number."""
        return shown(min(self.rows[-back], key=lambda cell: (not cell, is_numeral(cell))), 40)

    def are_notes(self, count: int) -> bool:
        """Say whether the last rows are mostly empty, unlike the others, and start a new word."""
        rows, filled = self.rows[-count:], [sum(map(bool, row)) for row in self.rows]
        most = min((len(rows[0]) + 1) // 2, sorted(filled[:-count])[len(filled[:-count]) // 4] - 1)
        # A cell of several lines also parts the rows' line numbers.
        is_apart = self.origin.irregular.get("blank", LineCount()).count > 0
        if not is_apart or max(filled[-count:]) > most or any(row[-1] for row in rows):
            return False
        return bool(rows[0][0]) and self._is_new_word(0, rows[0][0])

    def _is_new_word(self, index: int, cell: str) -> bool:
        if is_gap(cell) or is_numeral(cell):
            return False
        return self.origin.find(self.names[index], partial(is_equal, cell)).count == 1

    def titles(self, back: int) -> dict[int, str]:
        """Find a row's words such as Total and Mean, by column, if no other row has them."""
        words = {i: key(cell).strip("*-=_#.: ") for i, cell in enumerate(self.rows[-back])}
        return {
            i: word
            for i, word in words.items()
            if (_TOTAL.fullmatch(word) or _STATISTIC.fullmatch(word) or word.startswith("total "))
            and self._is_new_word(i, self.rows[-back][i])
        }

    def is_summary(self, back: int) -> bool | None:
        """Say whether a row holds the totals or the means of those above it, or None if unclear."""
        row, above = self.rows[-back], self.rows[:-back][-MIN_DATA_ROWS:]
        numbers = {i: cell for i, cell in enumerate(row) if is_numeral(cell)}
        words = [i for i, cell in enumerate(row) if i not in numbers and not is_gap(cell)]
        titles = self.titles(back)
        is_total = any(map(_TOTAL.fullmatch, titles.values()))
        # Few rows are much larger than those above them, which saves summing most tables.
        sizes = {i: max(_size(other[i]) for other in above) for i in numbers}
        large = [i for i, cell in numbers.items() if _size(cell) > 2 * sizes[i] > 0]
        tried = numbers if is_total else large if len(above) == MIN_DATA_ROWS else []
        if any(self._is_sum(back, i, row[i]) for i in tried):
            n_sums = sum(self._is_sum(back, i, cell) for i, cell in numbers.items())
            if titles or n_sums == len(numbers) > 1:
                return True
            if 2 * n_sums >= len(numbers) and all(self._is_new_word(i, row[i]) for i in words):
                return None
        if not titles or len(words) > len(titles):  # it has values, as a row of data does
            return False
        is_amid_numbers = any(all(is_numeral(other[i]) for other in above) for i in titles)
        if is_amid_numbers and (is_total or len(above) == MIN_DATA_ROWS):
            return True  # the word stands where a number should
        if not is_total:
            return len(numbers) > 1 and all(self._is_mean(back, *pair) for pair in numbers.items())
        return True if not self.for_model and not row[-1] else None

    def _is_sum(self, back: int, index: int, cell: str) -> bool:
        """Say whether a cell is the sum of those above it, which may each have been rounded."""
        for mark in ".,":
            value, total, count = self._sums(back, index, mark)
            slack = _last_digit(cell, mark) * count**0.5 if mark in cell else 0
            if value and abs(total - value) <= slack + 1e-12 * abs(value):
                return True
        return False

    def _is_mean(self, back: int, index: int, cell: str) -> bool:
        sums = ((mark, *self._sums(back, index, mark)) for mark in ".,")
        return any(abs(total - x * n) <= _last_digit(cell, mark) * n for mark, x, total, n in sums)

    def _sums(self, back: int, index: int, mark: str) -> tuple[float, float, float]:
        """Give a cell's value, and the sum and the count of the numbers above it."""
        if index not in self.sums:
            self.sums[index] = sum(self.origin.scan(self.names[index], _sums_and_counts))
        total, count = self.sums[index][".,".index(mark)]
        below = _values(arrow.strings([row[index] for row in self.rows[-back:]]), mark)
        return below[0], total - np.nansum(below), count - np.isfinite(below).sum()


def _last_digit(cell: str, mark: str) -> float:
    """Give the worth of a number's last digit, such as 0.01 for 12.50."""
    return 10.0 ** -len(re.sub(r"\D", "", cell.partition(mark)[2]))


def _size(cell: str) -> float:
    """Give roughly the magnitude of a number: that of its digits before a last mark."""
    whole = re.sub(r"\D", "", re.sub(r"[.,](\d{1,2}|\d{4,})\D*$", "", cell))
    return float(whole or 0) if is_numeral(cell) else 0


def _values(words: arrow.Strings, mark: str) -> Array:
    """Read numbers with this decimal mark, whatever surrounds their digits. Others are NaN."""
    words = arrow.replaced(arrow.replaced(words, r"^\(", "-"), rf"[^-\d{mark}]", "")
    words = arrow.replaced(words, ",", ".")
    pattern = arrow.kernels.MatchSubstringOptions(r"^-?(\d{1,30}(\.\d*)?|\.\d+)$")
    is_number = arrow.call("match_substring_regex", words, options=pattern)
    return arrow.floats(arrow.call("if_else", is_number, words, arrow.text_scalar("nan")))


def _sums_and_counts(pieces: Iterable[Cells]) -> Array:
    """Add up a column's numbers and count them, with a decimal point and with a comma."""
    found = np.zeros((2, 2))
    for cells in in_runs(pieces):
        for line, mark in zip(found, ".,"):
            values = (
                cells.values
                if isinstance(cells, Numbers)
                else _values(cells.words, mark)[cells.codes]
            )
            is_number = np.abs(values) <= limits.MAGNITUDE
            line += values.sum(where=is_number), np.count_nonzero(is_number)
    return found
