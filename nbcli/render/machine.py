"""CSV and JSON, built a column at a time in Arrow."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
import orjson
import pyarrow as pa

from nbcli.cells.arrow import (
    bytes_of,
    call,
    cast,
    from_bytes,
    kernels,
    strings,
    take,
    text_scalar,
    to_arrow,
)
from nbcli.core.arrays import CACHE_CELLS, Array, slices

JOINED_ROWS = 1 << 14  # of CSV at once, so that the memory of one block serves the next
_FORMULA = r"^([\t\r]|\s*[=+\-@＝＋－＠])"
_HARMLESS = r"^ *[+\-]([0-9.,]*[0-9]\.?([eE][+\-]?[0-9]+)?%?)? *$"  # a number, or a sign alone


def json_document(value: Any) -> bytes:
    """Write indented JSON. JSON has no infinity or NaN, so those are null."""
    return msgspec.json.format(json_value(value), indent=2) + b"\n"


def json_value(value: Any) -> bytes:
    """Write JSON on one line."""
    return msgspec.json.encode(value, enc_hook=lambda array: array.tolist())


def joined(parts: Sequence[Any], separator: str = "") -> Any:
    """Join, for each row, the texts of these columns and constants."""
    columns = [text_scalar(part) if isinstance(part, str) else part for part in parts]
    return call("binary_join_element_wise", *columns, text_scalar(separator))


def content(lines: Any) -> bytes:
    """Give the bytes of all texts of a column, end to end."""
    return bytes_of(lines)[1].tobytes()


def numbers(values: Array, nothing: str = "") -> Any:
    """Write the shortest texts that give these numbers back, and `nothing` for NaN.

    JSON has no infinity either, so where `nothing` is "null" it stands for those too. A matrix
    gives one text for each row, with commas.

    >>> numbers(np.array([[0.5, 1], [-np.inf, np.nan]])).to_pylist()
    ['0.5,1', '-inf,']
    """
    if values.dtype.kind != "f" or not len(values):
        return cast(to_arrow(values.ravel()), pa.string())
    if len(values) > 1 and values.size > CACHE_CELLS:  # orjson reserves far more than it writes
        parts = slices(len(values), CACHE_CELLS // values[0].size)
        return pa.concat_arrays([numbers(values[part], nothing) for part in parts])
    matrix = np.ascontiguousarray(values.reshape(len(values), -1) + 0, float)
    is_finite = np.isfinite(matrix).all()
    if not is_finite and matrix.shape[1] > 1:
        return joined([numbers(column, nothing) for column in matrix.T], ",")
    content = orjson.dumps(matrix, option=orjson.OPT_SERIALIZE_NUMPY)  # thrice as fast as Arrow
    if (np.floor(matrix) == matrix).any():
        content = content.replace(b".0,", b",").replace(b".0]", b"]")
    text = np.frombuffer(content, np.uint8)
    ends = np.flatnonzero(text == ord("]"))[:-1]  # every second piece lies between two rows
    offsets = np.stack([np.append(2, ends[:-1] + 3), ends], axis=1).ravel()
    texts = take(from_bytes(offsets, text), np.arange(0, len(offsets), 2))
    if is_finite or nothing == "null":
        return texts
    kinds = np.select([np.isnan(matrix), matrix == np.inf, matrix == -np.inf], [1, 2, 3]).ravel()
    others = take(strings(["", nothing, "inf", "-inf"]), kinds)
    return call("if_else", to_arrow(kinds == 0), texts, others)


def _matches(cells: Any, pattern: str) -> Any:
    return call("match_substring_regex", cells, options=kernels.MatchSubstringOptions(pattern))


def _replaced(cells: Any, old: str, new: str) -> Any:
    return call("replace_substring", cells, options=kernels.ReplaceSubstringOptions(old, new))


def csv_text(cells: Any, raw: bool = False) -> Any:
    """Quote the cells that need it. Unless `raw`, a formula gets an apostrophe before it."""
    if not raw and (risky := _matches(cells, _FORMULA)).true_count:
        risky = call("and_not", risky, _matches(cells, _HARMLESS))
        cells = call("if_else", risky, joined(["'", cells]), cells)
    # A spreadsheet that splits at semicolons or tabs must not find a formula after one.
    if (special := _matches(cells, '[",;\t\r\n]')).true_count:
        quoted = joined(['"', _replaced(cells, '"', '""'), '"'])
        cells = call("if_else", special, quoted, cells)
    return cells


def json_text(cells: Any) -> Any:
    """Write cells as JSON strings."""
    if _matches(cells, r'["\\\x00-\x1f]').true_count:
        for character in ["\\", '"', *map(chr, range(32))]:
            cells = _replaced(cells, character, json_value(character).decode()[1:-1])
    return joined(['"', cells, '"'])


def csv_lines(columns: Sequence[Any]) -> bytes:
    """Write one line for each row of columns that are ready for CSV."""
    parts = [part for column in columns for part in (column, ",")]
    blocks = (
        [part if isinstance(part, str) else part[rows] for part in parts[:-1]]
        for rows in slices(len(columns[0]), JOINED_ROWS)
    )
    return b"".join([bytes_of(joined([*block, "\n"]))[1].data for block in blocks])


def csv_header(names: Sequence[str], raw: bool = False) -> bytes:
    """Write the first line of a CSV file."""
    return (",".join(csv_text(strings(list(names)), raw).to_pylist()) + "\n").encode()


def csv_table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> bytes:
    """Write a small table of texts and numbers. None and NaN are empty cells."""
    return csv_header(header) + csv_rows(rows)


def csv_records(records: Sequence[dict[str, Any]]) -> bytes:
    """Write a line for each record, though some may lack some of the fields."""
    header = list(dict.fromkeys(name for record in records for name in record))
    return csv_table(header, [list(map(record.get, header)) for record in records])


def csv_rows(rows: Sequence[Sequence[Any]]) -> bytes:
    """Write the rows of a small table, with no header."""

    def column(cells: Sequence[Any]) -> Any:
        texts = ["" if cell is None or cell != cell else str(cell) for cell in cells]
        return csv_text(strings(texts), raw=not any(isinstance(cell, str) for cell in cells))

    return csv_lines([column(cells) for cells in zip(*rows)]) if rows else b""
