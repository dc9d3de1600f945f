"""CSV and JSON, built a column at a time in Arrow."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nbcli.core.arrays import Array
from nbcli.data.arrow import strings, text_scalar, to_arrow

_FORMULA = r"^([\t\r]|\s*[=+\-@＝＋－＠])"
_HARMLESS = r"^ *[+\-]([0-9.,]*[0-9]\.?([eE][+\-]?[0-9]+)?%?)? *$"  # a number, or a sign alone


def json_document(value: Any) -> bytes:
    """Indented JSON. It has no infinity or NaN, so those are null."""
    return msgspec.json.format(json_value(value), indent=2) + b"\n"


def json_value(value: Any) -> bytes:
    """JSON on one line."""
    return msgspec.json.encode(value, enc_hook=lambda array: array.tolist())


def joined(parts: Sequence[Any], separator: str = "") -> Any:
    """For each row, the texts of these columns and constants with a separator between."""
    columns = [text_scalar(part) if isinstance(part, str) else part for part in parts]
    return pc.binary_join_element_wise(*columns, text_scalar(separator))


def content(lines: Any) -> bytes:
    """The bytes of all texts of a column, end to end."""
    if not len(lines):
        return b""
    _, offsets, data = lines.buffers()
    ends = np.frombuffer(offsets, np.int32)[lines.offset :]
    return data[int(ends[0]) : int(ends[len(lines)])].to_pybytes()


def numbers(values: Array, otherwise: str | None = None) -> Any:
    """The shortest texts that give these numbers back. `otherwise` stands for infinities."""
    texts = pc.cast(to_arrow(np.ascontiguousarray(values + 0)), pa.string())
    if otherwise is None or (finite := np.isfinite(values)).all():
        return texts
    return pc.if_else(to_arrow(finite), texts, text_scalar(otherwise))


def csv_text(cells: Any, raw: bool = False) -> Any:
    """Cells quoted where they need it. Unless `raw`, a formula gets an apostrophe before it."""
    if not raw and pc.any(risky := pc.match_substring_regex(cells, _FORMULA)).as_py():
        risky = pc.and_not(risky, pc.match_substring_regex(cells, _HARMLESS))
        cells = pc.if_else(risky, joined(["'", cells]), cells)
    # A spreadsheet that splits at semicolons or tabs must not find a formula after one.
    if pc.any(special := pc.match_substring_regex(cells, '[",;\t\r\n]')).as_py():
        quoted = joined(['"', pc.replace_substring(cells, '"', '""'), '"'])
        cells = pc.if_else(special, quoted, cells)
    return cells


def json_text(cells: Any) -> Any:
    """Cells as JSON strings."""
    if pc.any(pc.match_substring_regex(cells, r'["\\\x00-\x1f]')).as_py():
        for character in ["\\", '"', *map(chr, range(32))]:
            cells = pc.replace_substring(cells, character, json_value(character).decode()[1:-1])
    return joined(['"', cells, '"'])


def csv_lines(columns: Sequence[Any]) -> bytes:
    """One line for each row of columns that are ready for CSV."""
    return content(joined([*columns[:-1], joined([columns[-1], "\n"])], ","))


def csv_header(names: Sequence[str], raw: bool = False) -> bytes:
    """The first line."""
    return (",".join(csv_text(strings(list(names)), raw).to_pylist()) + "\n").encode()


def csv_table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> bytes:
    """A small table of texts and numbers. None and NaN are empty cells."""
    return csv_header(header) + csv_rows(rows)


def csv_rows(rows: Sequence[Sequence[Any]]) -> bytes:
    """The same without a header."""

    def column(cells: Sequence[Any]) -> Any:
        texts = ["" if cell is None or cell != cell else str(cell) for cell in cells]
        return csv_text(strings(texts), raw=not any(isinstance(cell, str) for cell in cells))

    return csv_lines([column(cells) for cells in zip(*rows)]) if rows else b""
