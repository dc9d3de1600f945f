"""Parsing one block of CSV text into typed columns."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv

from nbcli.cells import arrow
from nbcli.cells.storage import Cells, DictionaryCells, Numbers, from_arrow
from nbcli.core.arrays import Array
from nbcli.support import limits
from nbcli.support.errors import DataError
from nbcli.tables.blocks import QUOTE, Block, outside_quotes, too_long
from nbcli.tables.decoding import NEWLINE
from nbcli.tables.dialect import Dialect

#: A column is parsed as distinct words, as whole numbers, as floats, or as floats among which
#: there may be words such as NA. The last is slower, since those words are counted.
ParseForm = Literal["words", "whole", "floats", "gappy"]

MIN_RUN_ON_CELLS = 3  # fewer delimiters than this may be in a cell by chance
_EMPTY = ["", "?"]
_GAP_WORDS = ["NA", "N/A", "#N/A", "NULL", "null", "NaN", "nan", "None", "\\N"]
_WORDS = pa.dictionary(pa.int32(), pa.string())
_WHOLE = re.compile(r"-?[1-9]\d{0,14}|0", re.ASCII)
_FLOAT = re.compile(r"-?\d*+(?:([.,])\d++)?(?:[eE][-+]?\d++)?", re.ASCII)
MAY_BE_GROUPED = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")


class ReadPlan(NamedTuple):
    """How to parse a file of `width` columns, of which the first `named` have names."""

    name: str
    delimiter: str
    width: int
    named: int
    forms: dict[int, ParseForm]
    decimal: str = "."  # Arrow takes one mark for all columns
    dialect: Dialect = Dialect()


class ParsedChunk(NamedTuple):
    """Some rows' columns by position, with the line of each row, empty row and short row.

    `run_on` has the lines of the rows that may be several, joined by stray quotes.
    """

    columns: dict[int, Cells]
    lines: Array | range
    blank: Array
    short: Array
    run_on: Array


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
    settled = any(mark in cell and not MAY_BE_GROUPED.fullmatch(cell) for cell in distinct)
    if decimal == mark or (decimal is None and settled):
        return "floats" if set(sample).isdisjoint(_GAP_WORDS) else "gappy", mark
    return "words", decimal


def parse(plan: ReadPlan, block: Block) -> ParsedChunk:
    """Parse a block's rows. Empty ones are dropped, and short ones filled with empty cells."""
    text = np.frombuffer(block.data, np.uint8)
    quotes = np.flatnonzero(text == QUOTE) if b'"' in block.data else np.empty(0, np.intp)
    ends, lines = _records(text, quotes, block.line)
    lengths = np.diff(ends, prepend=-1)
    if lengths.max() > limits.ROW_BYTES:
        raise too_long(plan.name, lines[int(lengths.argmax())])
    is_blank = _blank(text, ends, lengths, quotes, plan.delimiter)
    blank = short = run_on = np.empty(0, np.intp)
    if not isinstance(lines, range):  # some cell has line breaks
        run_on = lines[_run_on(plan, text, lines - block.line)]
    if is_blank.any():
        blank, lines = np.asarray(lines)[is_blank], np.asarray(lines)[~is_blank]
        text = text[np.repeat(~is_blank, lengths)]
    if not len(lines):
        return ParsedChunk({}, lines, blank, short, run_on)
    columns = _columns(plan, text, plan.forms)
    if columns is None:
        even, short = _evened(plan, text, np.asarray(lines))
        columns = None if even is text else _columns(plan, even, plan.forms)
        wary: dict[int, ParseForm] = {
            i: "gappy" if form == "floats" else form for i, form in plan.forms.items()
        }
        columns = columns or _columns(plan, even, wary)
    if columns is None or any(len(cells) != len(lines) for cells in columns.values()):
        message = f"{plan.name}: the rows from line {block.line} on cannot be read as CSV."
        raise DataError(message, "Check the quotes, or pass --delimiter.")
    if plan.dialect.hides:
        columns = {i: _restored(cells, plan.dialect) for i, cells in columns.items()}
    return ParsedChunk(columns, lines, blank, short, run_on)


def _restored(cells: Cells, dialect: Dialect) -> Cells:
    if isinstance(cells, Numbers):
        return cells
    return DictionaryCells(dialect.restored(cells.words), cells.codes, cells.counts)


def _records(text: Array, quotes: Array, line: int) -> tuple[Array, Array | range]:
    """Find where each record ends, and the line that it starts on."""
    breaks = np.flatnonzero(text == NEWLINE)
    if len(quotes):
        closing = np.flatnonzero(np.searchsorted(quotes, breaks) % 2 == 0)
        if len(closing) < len(breaks):
            return breaks[closing], line + np.append(0, closing[:-1] + 1)
    return breaks, range(line, line + len(breaks))


def _run_on(plan: ReadPlan, text: Array, starts: Array) -> Array:
    """Mark the records that are several whole rows. `starts` are their lines in the text.

    A cell that starts with a quote and a later one that ends with one make valid CSV of that kind.
    """
    breaks = np.flatnonzero(text == NEWLINE)
    marks = np.flatnonzero(text == ord(plan.delimiter))
    marks = marks[text[marks + 1] != ord(" ")]  # the commas of a sentence are no sign
    is_row = np.diff(np.searchsorted(marks, breaks), prepend=0) == plan.width - 1
    swallowed = (np.diff(starts, append=len(breaks)) - 1) * (plan.width - 1)
    return np.logical_and.reduceat(is_row, starts) & (swallowed >= MIN_RUN_ON_CELLS)


def _blank(text: Array, ends: Array, lengths: Array, quotes: Array, delimiter: str) -> Array:
    """Mark the records that have nothing but delimiters, spaces and empty quotes."""
    content = np.ones(256, bool)
    content[list(b' \t\n"' + delimiter.encode())] = False
    starts = ends - lengths + 1
    filled = content[text[starts]]
    for probe in (ends - 1, starts + 1, ends - 2):  # these nearly always settle it
        if filled.all():
            break
        filled |= content[text[np.clip(probe, starts, ends)]]
    if not filled.all():
        is_content = content[text]
        marks = np.flatnonzero(text == ord(delimiter))
        is_content[marks[np.searchsorted(quotes, marks) % 2 == 1]] = True
        is_content[quotes[2::2][quotes[2::2] - quotes[1:-1:2] == 1]] = True  # a doubled quote
        filled = np.logical_or.reduceat(is_content, starts)
    return ~filled


def _evened(plan: ReadPlan, text: Array, lines: Array) -> tuple[Array, Array]:
    """Pad every row to full width. Also return the lines of the rows that lacked named cells."""
    quotes = np.flatnonzero(text == QUOTE)
    ends = outside_quotes(text, NEWLINE, quotes)
    marks = outside_quotes(text, ord(plan.delimiter), quotes)
    widths = np.diff(np.searchsorted(marks, ends), prepend=0) + 1
    lacking = plan.width - widths
    if (lacking < 0).any():
        row = int(np.argmax(lacking < 0))
        raise too_many_cells(f"{plan.name}, line {lines[row]}", int(widths[row]), plan.named)
    if lacking.sum() > limits.PADDING_CELLS:
        row = int(np.argmax(lacking))
        raise DataError(
            f"{plan.name}, line {lines[row]}: this row has {widths[row]:,} of {plan.named:,} "
            f"cells, and the rows near it lack more than the limit of {limits.PADDING_CELLS:,}.",
            hint="Check the header and --delimiter, or save the file with its empty cells.",
        )
    if lacking.any():
        even = np.full(len(text) + lacking.sum(), ord(plan.delimiter), np.uint8)
        runs = np.stack([np.diff(ends, prepend=0), lacking], 1).ravel()
        even[:-1][np.repeat(np.arange(len(runs)) % 2 == 0, runs)] = text[:-1]
        even[-1] = NEWLINE
        text = even
    return text, lines[widths < plan.named]


def too_many_cells(where: str, found: int, named: int) -> DataError:
    """Make the error for a row that goes on past the header."""
    return DataError(
        f"{where}: the row has {found:,} cells, but the header names {named:,} columns.",
        hint="Put quotes around a cell that contains the delimiter, or name the file's own "
        "--delimiter, --quote or --escape. --skip-rows and --skip-footer leave lines out.",
    )


def _columns(plan: ReadPlan, text: Array, forms: dict[int, ParseForm]) -> dict[int, Cells] | None:
    """Parse the wanted columns, or give None if a row has another width or a float is no float."""
    types = {"words": _WORDS, "whole": pa.string(), "floats": pa.float64(), "gappy": pa.string()}
    try:
        table = csv.read_csv(
            pa.BufferReader(pa.py_buffer(text)),
            csv.ReadOptions(
                use_threads=False,
                block_size=len(text) + 1,
                column_names=[str(i) for i in range(plan.width)],
            ),
            csv.ParseOptions(delimiter=plan.delimiter, newlines_in_values=True),
            csv.ConvertOptions(
                check_utf8=False,
                column_types={str(i): types[form] for i, form in forms.items()},
                include_columns=[str(i) for i in forms],
                null_values=_EMPTY,
                decimal_point=plan.decimal,
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns: dict[int, Cells] = {}
    for (i, form), column in zip(forms.items(), table.columns):
        array = arrow.concatenated(column.chunks)
        if form == "floats":
            columns[i] = floats = Numbers(arrow.to_numpy(array, np.nan), plan.decimal)
            if np.count_nonzero(np.isnan(floats.values)) > array.null_count:
                return None  # Arrow takes NaN and nan(1) for numbers, and their spelling is lost
        elif form == "gappy":
            columns[i] = _gappy_floats(array, plan.decimal) or from_arrow(array)
        elif form == "whole" and (values := _whole_numbers(array)) is not None:
            columns[i] = Numbers(values)
        else:
            columns[i] = from_arrow(array)
    return columns


def _gappy_floats(words: arrow.Strings, decimal: str) -> Numbers | None:
    """Read cells as floats and count the gaps, if each is a float or a usual word for a gap."""
    offsets, data = arrow.bytes_of(words)
    if decimal == ",":
        if (data == ord(".")).any():
            return None
        words = arrow.from_bytes(offsets, data + (data == ord(",")) * np.uint8(ord(".") - ord(",")))
    gap = arrow.index_in(words, arrow.strings(_GAP_WORDS + _EMPTY))
    is_number = arrow.to_arrow(gap < 0).buffers()[1]
    numbers = pa.Array.from_buffers(words.type, len(words), [is_number, *words.buffers()[1:]])
    try:
        values = arrow.to_numpy(arrow.cast(numbers, pa.float64()), np.nan)
    except pa.ArrowInvalid:
        return None
    if np.count_nonzero(np.isnan(values)) > numbers.null_count:
        return None
    counts = np.bincount(gap[gap >= 0]).tolist()
    return Numbers(values, decimal, gaps=tuple(pair for pair in zip(_GAP_WORDS, counts) if pair[1]))


def _whole_numbers(words: arrow.Strings) -> Array | None:
    """Read cells as floats, if each is empty or a whole number that loses no spelling that way."""
    offsets, data = arrow.bytes_of(words)
    lengths = np.diff(offsets)
    filled = np.flatnonzero(lengths)
    if len(filled) < len(words):
        words, lengths = arrow.take(words, filled), lengths[filled]
    if not len(filled) or lengths.max() > 15:
        return None
    try:
        whole = arrow.to_numpy(arrow.cast(words, pa.int64()))
    except pa.ArrowInvalid:
        return None
    starts = offsets[filled]
    first = data[starts + (data[starts] == ord("-"))]
    if ((first <= ord("0")) & (lengths > 1)).any():  # 007, 0x1F or +7
        return None
    values = np.full(len(offsets) - 1, np.nan)
    values[filled] = whole
    return values
