"""Parsing one block of CSV text into typed columns."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv

from nbcli.cells import arrow
from nbcli.cells.storage import Cells, DictionaryCells, Numbers, from_arrow
from nbcli.core.arrays import Array
from nbcli.support import limits
from nbcli.support.errors import DataError
from nbcli.tables.blocks import QUOTE, Block, blocks, outside_quotes, too_long
from nbcli.tables.decoding import NEWLINE
from nbcli.tables.dialect import Dialect
from nbcli.tables.origin import Chunk, LineCount
from nbcli.tables.trimming import without_lines

#: A column is parsed as distinct words, as whole numbers, as floats, or as floats among which
#: there may be words such as NA. The last is slower, since those words are counted.
ParseForm = Literal["words", "whole", "floats", "floats_with_gaps"]

BLOCK_COLUMNS = 250  # a wider table takes larger blocks, since each column of each has a fixed cost
MIN_JOINED_CELLS = 3  # fewer delimiters than this may be in a cell by chance
_EMPTY = ["", "?"]
_GAP_WORDS = ["NA", "N/A", "#N/A", "NULL", "null", "NaN", "nan", "None", "\\N"]
_TYPES = {"words": pa.dictionary(pa.int32(), pa.string()), "floats": pa.float64()}
_WHOLE = re.compile(r"-?[1-9]\d{0,14}|0", re.ASCII)
_FLOAT = re.compile(r"-?\d*+(?:([.,])\d++)?(?:[eE][-+]?\d++)?", re.ASCII)
MAY_BE_GROUPED = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")


class ParsePlan(NamedTuple):
    """How to parse a file. Its header gives the first `named` of the columns' `names`.

    Only the columns in `forms` are parsed, and the lines in `skipped` are left out.
    """

    name: str
    delimiter: str
    names: tuple[str, ...]
    named: int
    forms: dict[str, ParseForm]
    decimal: str  # Arrow takes one mark for all columns
    dialect: Dialect
    skipped: tuple[range, ...]

    def blocks(self, pieces: Iterable[bytes], line: int = 1) -> Iterator[Block]:
        """Regroup pieces of ordinary CSV text, which start on `line`, into blocks."""
        kept = without_lines(pieces, self.skipped)
        count = min(len(self.names) // BLOCK_COLUMNS + 1, 4)
        joined = iter(lambda: b"".join(itertools.islice(kept, count)), b"")
        return blocks(joined, self.name, self.delimiter, line)


def form_of(sample: Sequence[str], decimal: str | None) -> tuple[ParseForm, str | None]:
    """Choose the quickest form that loses no meaning for a column that starts with these cells.

    Also return the decimal mark: the one that was given, or else the one that the cells prove.
    """
    distinct = set(sample).difference(_EMPTY, _GAP_WORDS)
    if len(distinct) < max(5, len(sample) // 2):
        return "words", decimal
    if all(map(_WHOLE.fullmatch, distinct)):
        return "whole", decimal
    matches = [_FLOAT.fullmatch(cell) for cell in distinct]
    marks = {match[1] for match in matches if match and match[1]}
    if not all(matches) or len(marks) != 1:
        return "words", decimal
    mark = marks.pop()
    is_proof = [not MAY_BE_GROUPED.fullmatch(cell) for cell in distinct if mark in cell]
    if decimal == mark or (decimal is None and 3 * sum(is_proof) >= len(is_proof)):
        return "floats" if set(sample).isdisjoint(_GAP_WORDS) else "floats_with_gaps", mark
    return "words", decimal


def parse(plan: ParsePlan, block: Block) -> Chunk:
    """Parse a block's rows. Blank ones are dropped, and short ones filled with empty cells.

    The chunk counts both kinds, and the rows that may be several, joined by stray quotes.
    """
    text = np.frombuffer(block.data, np.uint8)
    quotes = np.flatnonzero(text == QUOTE) if b'"' in block.data else np.empty(0, np.intp)
    ends, lines = _records(text, quotes, block.line)
    lengths = np.diff(ends, prepend=-1)
    if lengths.max() > limits.ROW_BYTES:
        raise too_long(plan.name, lines[int(lengths.argmax())])
    irregular = {}
    if not isinstance(lines, range):  # some cell has line breaks
        irregular["joined"] = LineCount.of(lines[_joined(plan, text, lines - block.line)])
    if (is_blank := _blank(text, ends, plan.delimiter)).any():
        lines = np.arange(lines.start, lines.stop) if isinstance(lines, range) else lines
        blank, lines = lines[is_blank], lines[~is_blank]
        text = text[np.repeat(~is_blank, lengths)]
        for span in plan.skipped:
            blank = blank[(blank < span.start) | (blank >= span.stop)]
        irregular["blank"] = LineCount.of(blank)
    columns = _columns(plan, text, plan.forms) if len(lines) else {}
    if columns is None:
        even, irregular["short"] = _evened(plan, text, np.asarray(lines))
        slower: dict[str, ParseForm] = {
            name: "floats_with_gaps" if form == "floats" else form
            for name, form in plan.forms.items()
        }
        columns = _columns(plan, even, plan.forms) or _columns(plan, even, slower)
    if columns is None or any(len(cells) != len(lines) for cells in columns.values()):
        message = f"{plan.name}: the rows from line {block.line} on cannot be read as CSV."
        raise DataError(message, "Check the quotes, or pass --delimiter.")
    for name, cells in columns.items():
        if plan.dialect.hides and isinstance(cells, DictionaryCells):
            columns[name] = replace(cells, words=plan.dialect.restored_array(cells.words))
    return Chunk.of(lines, columns, **irregular)


def is_filled(cells: Cells) -> Array:
    """Mark the cells that are not empty."""
    coded = cells.coded()
    return (np.diff(arrow.bytes_of(coded.words)[0]) > 0)[coded.codes]


def _records(text: Array, quotes: Array, line: int) -> tuple[Array, Array | range]:
    """Find where each record ends, and the line that it starts on."""
    breaks = np.flatnonzero(text == NEWLINE)
    if len(quotes):
        closing = np.flatnonzero(np.searchsorted(quotes, breaks) % 2 == 0)
        if len(closing) < len(breaks):
            return breaks[closing], line + np.append(0, closing[:-1] + 1)
    return breaks, range(line, line + len(breaks))


def _joined(plan: ParsePlan, text: Array, starts: Array) -> Array:
    """Mark the records that are several whole rows. `starts` are their lines in the text.

    A cell that starts with a quote and a later one that ends with one make valid CSV of that kind.
    """
    breaks = np.flatnonzero(text == NEWLINE)
    marks = np.flatnonzero(text == ord(plan.delimiter))
    marks = marks[text[marks + 1] != ord(" ")]  # the commas of a sentence are no sign
    is_row = np.diff(np.searchsorted(marks, breaks), prepend=0) == len(plan.names) - 1
    swallowed = (np.diff(starts, append=len(breaks)) - 1) * (len(plan.names) - 1)
    return np.logical_and.reduceat(is_row, starts) & (swallowed >= MIN_JOINED_CELLS)


def _blank(text: Array, ends: Array, delimiter: str) -> Array:
    """Mark the records that have nothing but delimiters, spaces and empty quotes."""
    starts = np.append(0, ends + 1)
    is_blank = np.isin(text[starts[:-1]], list(b' \t\n"' + delimiter.encode()))
    if len(rows := np.flatnonzero(is_blank)):
        mark = rf"\x{ord(delimiter):02x}"
        blank = arrow.kernels.MatchSubstringOptions(rf'^(?:(?:"\s*"|[ \t]*)[{mark}\n])*$')
        records = arrow.take(arrow.from_bytes(starts, text), rows)
        is_blank[rows] = arrow.to_numpy(arrow.call("match_substring_regex", records, options=blank))
    return is_blank


def _evened(plan: ParsePlan, text: Array, lines: Array) -> tuple[Array, LineCount]:
    """Pad short rows, and drop empty cells past the last column. Also count the short rows."""
    quotes = np.flatnonzero(text == QUOTE)
    ends = outside_quotes(text, NEWLINE, quotes)
    marks = outside_quotes(text, ord(plan.delimiter), quotes)
    widths = np.diff(np.searchsorted(marks, ends), prepend=0) + 1
    lacking = len(plan.names) - widths
    if len(long := np.flatnonzero(lacking < 0)):
        cuts = marks[np.searchsorted(marks, ends[long]) + lacking[long]]
        spans = np.stack([cuts, ends[long]], 1).ravel()
        is_extra = np.repeat(np.arange(len(spans) + 1) % 2 == 1, np.diff([0, *spans, len(text)]))
        is_tail = is_extra.copy()
        is_tail[ends[long]] = True
        is_empty = _blank(text[is_tail], np.cumsum(ends[long] - cuts + 1) - 1, plan.delimiter)
        if not is_empty.all():
            row = long[np.argmin(is_empty)]
            raise too_many_cells(f"{plan.name}, line {lines[row]}", int(widths[row]), plan.named)
        return _evened(plan, text[~is_extra], lines)
    if lacking.sum() > limits.PADDING_CELLS:
        row = int(np.argmax(lacking))
        raise DataError(
            f"{plan.name}, line {lines[row]}: this row has {widths[row]:,} of {plan.named:,} "
            f"cells, and the rows near it lack more than the limit of {limits.PADDING_CELLS:,}.",
            hint="Check the header and --delimiter, or save the file with its empty cells.",
        )
    even = np.insert(text, np.repeat(ends, lacking), ord(plan.delimiter))
    return even, LineCount.of(lines[widths < plan.named])


def too_many_cells(where: str, found: int, named: int) -> DataError:
    """Make the error for a row that goes on past the header."""
    return DataError(
        f"{where}: the row has {found:,} cells, but the header names {named:,} columns.",
        hint="Put quotes around a cell that contains the delimiter, or name the file's own "
        "--delimiter, --quote or --escape. --skip-rows and --skip-footer leave lines out.",
    )


def _columns(plan: ParsePlan, text: Array, forms: dict[str, ParseForm]) -> dict[str, Cells] | None:
    """Parse the wanted columns, or give None if a row has another width or a float is no float."""
    try:
        table = csv.read_csv(
            pa.BufferReader(pa.py_buffer(text)),
            csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=plan.names),
            csv.ParseOptions(delimiter=plan.delimiter, newlines_in_values=True),
            csv.ConvertOptions(
                check_utf8=False,
                column_types={name: _TYPES.get(form, pa.string()) for name, form in forms.items()},
                include_columns=list(forms),
                null_values=_EMPTY,
                decimal_point=plan.decimal,
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns: dict[str, Cells] = {}
    for (name, form), column in zip(forms.items(), table.columns):
        array = arrow.concatenated(column.chunks)
        if form == "floats":
            numbers = _floats(array, plan.decimal)
            if numbers is None:
                return None
        elif form == "whole":
            numbers = _whole_numbers(array)
        else:
            numbers = None if form == "words" else _floats_with_gaps(array, plan.decimal)
        columns[name] = numbers or from_arrow(array)
    return columns


def _floats(array: Any, decimal: str) -> Numbers | None:
    """Refuse NaN and nan(1), which Arrow takes for numbers, so that their spelling is lost."""
    values = arrow.to_numpy(array, np.nan)
    is_exact = np.count_nonzero(np.isnan(values)) == array.null_count
    return Numbers(values, decimal) if is_exact else None


def _cast(words: arrow.Strings, is_number: Array, decimal: str = "") -> Numbers | None:
    """Read the marked cells as floats, if each is one."""
    buffers = [arrow.to_arrow(is_number).buffers()[1], *words.buffers()[1:]]
    try:
        floats = arrow.cast(pa.Array.from_buffers(words.type, len(words), buffers), pa.float64())
    except pa.ArrowInvalid:
        return None
    return _floats(floats, decimal)


def _floats_with_gaps(words: arrow.Strings, decimal: str) -> Numbers | None:
    """Read cells as floats and count the gaps, if each is a float or a usual word for a gap."""
    offsets, data = arrow.bytes_of(words)
    if decimal == ",":
        if (data == ord(".")).any():
            return None
        words = arrow.from_bytes(offsets, data + (data == ord(",")) * np.uint8(ord(".") - ord(",")))
    gap = arrow.index_in(words, arrow.strings(_GAP_WORDS + _EMPTY))
    counts = zip(_GAP_WORDS, np.bincount(gap[gap >= 0]).tolist())
    numbers = _cast(words, gap < 0, decimal)
    return numbers and replace(numbers, gaps=tuple(pair for pair in counts if pair[1]))


def _whole_numbers(words: arrow.Strings) -> Numbers | None:
    """Read cells as floats, if each is empty or a whole number that loses no spelling that way."""
    offsets, data = arrow.bytes_of(words)
    lengths, is_minus = np.diff(offsets), data == ord("-")
    starts = offsets[:-1][lengths > 1]
    if not len(data) or lengths.max() > 15 or not (is_minus | (data - ord("0") < 10)).all():
        return None
    has_leading_zero = (data[starts + is_minus[starts]] == ord("0")).any()
    return None if has_leading_zero else _cast(words, lengths > 0)
