"""Reading JSON and ARFF, whose rows come as Python values, as Arrow record batches."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from nbcli.cells import arrow
from nbcli.support import limits
from nbcli.support.errors import DataError, shown
from nbcli.tables.blocks import too_long
from nbcli.tables.decoding import decoded
from nbcli.tables.layout import check_width
from nbcli.tables.opening import OpenFile

PIECE_BYTES = 1 << 20
BATCH_CELLS = 1 << 18
_JSON_HINT = "Save it as one object for each row: in pandas, to_json(orient='records')."
_BETWEEN_RECORDS = re.compile(r"[\s,]*")
# liac-arff refuses dates and ranges, cuts the fractions off integers, and needs a space here.
_ARFF_ATTRIBUTE = re.compile(
    r"""(?i)\s*@attribute\s+('(?:[^'\\]|\\.)*'|"[^"]*"|[^\s{]+)\s*"""
    r"(?:(\{.*\})|(numeric|real|integer)|string|date)"
)


def array_of(values: Sequence[Any]) -> Any:
    """Make an Arrow array of Python values, which are written as text if their types differ."""
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError):
        cells = ("" if v is None or v != v else str(v) for v in values)
        return arrow.strings(list(cells))


def _text(file: OpenFile, name: str, encoding: str) -> Iterator[str]:
    pieces = iter(partial(file.stream.read, PIECE_BYTES), b"")
    return map(bytes.decode, decoded(pieces, name, encoding))


def json_batches(file: OpenFile, name: str, encoding: str) -> Iterator[Any]:
    """Read JSON Lines or an array of objects. A nested object's keys become `outer.inner`."""
    names: list[str] = []
    known: set[str] = set()
    rows: list[dict[str, Any]] = []
    for record in _records(_json_values(_text(file, name, encoding), name), name):
        rows.append(row := _flattened(record) if dict in map(type, record.values()) else record)
        if not known.issuperset(row):
            check_width(len(known | row.keys()), name)
            names, known = _merged(names, list(row)), known | row.keys()
        if len(rows) * (len(names) + 1) >= BATCH_CELLS:
            yield _batch(rows, names)
            rows = []
    yield _batch(rows, names)


def _batch(rows: Sequence[dict[str, Any]], names: Sequence[str]) -> Any:
    return pa.record_batch({name: array_of([row.get(name) for row in rows]) for name in names})


def _merged(names: list[str], keys: list[str]) -> list[str]:
    """Add new keys, each before the known key that follows it, since writers leave out nulls.

    >>> _merged(["a", "label"], ["a", "b", "label", "c"])
    ['a', 'b', 'label', 'c']
    """
    before: dict[str, list[str]] = {name: [] for name in names}
    new: list[str] = []
    for key in keys:
        if key in before:
            before[key], new = new, []
        else:
            new.append(key)
    return [*(key for name in names for key in (*before[name], name)), *new]


def _flattened(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    row: dict[str, Any] = {}
    for key, value in record.items():
        row |= (
            _flattened(value, f"{prefix}{key}.") if type(value) is dict else {prefix + key: value}
        )
    return row


def _records(values: Iterator[Any], name: str) -> Iterator[dict[str, Any]]:
    """Check that values are records. A lone object may wrap them, as in {"data": [...]}."""
    first = list(itertools.islice(values, 2))
    if len(first) == 1 and type(first[0]) is dict:
        parts = [part for part in first[0].values() if isinstance(part, list | dict)]
        lists = [part for part in parts if type(part) is list and part and type(part[0]) is dict]
        if len(lists) == 1:
            first = lists[0]
        elif parts and len(parts) == len(first[0]):
            raise DataError(f"{name} is one JSON object, not a list of records.", _JSON_HINT)
    for number, value in enumerate(itertools.chain(first, values), 1):
        if type(value) is not dict:
            raise DataError(f"{name}, row {number}: this JSON value is no object.", _JSON_HINT)
        yield value


def _json_values(pieces: Iterator[str], name: str) -> Iterator[Any]:
    """Yield the items of a JSON array, or values that follow each other, in flat memory."""
    text, line, decode = next(pieces, ""), 1, json.JSONDecoder().raw_decode
    is_open = text.lstrip().startswith("[")
    at = text.find("[") + 1 if is_open else 0
    while True:
        at = _BETWEEN_RECORDS.match(text, at).end()  # type: ignore[union-attr]
        if is_open and text.startswith("]", at):
            at, is_open = at + 1, False
            continue
        try:
            value, at = decode(text, at)
        except (ValueError, RecursionError) as error:  # or the value goes on in the next piece
            line, text, skipped, at = line + text.count("\n", 0, at), text[at:], at, 0
            stop = getattr(error, "pos", skipped) - skipped
            if "\n" not in text[stop:] and (piece := next(pieces, None)) is not None:
                if len(text) > limits.ROW_BYTES:
                    raise too_long(name, line) from None
                text += piece
            elif text or is_open:
                where = f"{name}, line {line + text.count(chr(10), 0, stop)}"
                reason = getattr(error, "msg", "A value is too large").lower()
                message = f"{where}: the JSON is damaged or cut short ({reason})."
                raise DataError(message, "Export it again.") from None
            else:
                return
        else:
            yield value


def arff_batches(file: OpenFile, name: str, encoding: str) -> Iterator[Any]:
    """Read Weka's ARFF, dense or sparse. A nominal attribute is categorical."""
    import arff

    line = 0

    def lines() -> Iterator[str]:
        nonlocal line
        width = 0
        for line, text in enumerate(_lines(_text(file, name, encoding), name), 1):  # noqa: B007
            if found := _ARFF_ATTRIBUTE.match(text):
                check_width(width := width + 1, name)
                text = f"@attribute {found[1]} {found[2] or ('real' if found[3] else 'string')}"
            start = text.lstrip()[:9].lower()
            if not start.startswith("%"):
                yield "@relation table" if start == "@relation" else text

    try:
        table = arff.load(lines(), return_type=arff.DENSE_GEN)
        names, kinds = zip(*table["attributes"])
        while rows := list(itertools.islice(table["data"], BATCH_CELLS // len(names))):
            arrays = zip(map(array_of, zip(*rows)), kinds)
            columns = [a.dictionary_encode() if type(kind) is list else a for a, kind in arrays]
            yield pa.record_batch(columns, names)
    except DataError:
        raise
    except (arff.ArffException, ValueError) as error:
        kind = re.sub("(?<=.)([A-Z])", r" \1", type(error).__name__).lower()
        message = f"{name}, line {line}: this cannot be read as ARFF ({shown(kind)})."
        raise DataError(message, "Check the line against the @attribute lines.") from None


def _lines(pieces: Iterable[str], name: str) -> Iterator[str]:
    rest, line = "", 1
    for piece in pieces:
        *lines, rest = (rest + piece).split("\n")
        yield from lines
        if len(rest) > limits.ROW_BYTES:
            raise too_long(name, line + len(lines))
        line += len(lines)
    yield rest
