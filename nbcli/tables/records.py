"""Reading JSON, ARFF, Stata, SPSS and SAS, whose rows come as Python values, as Arrow batches."""

import io
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from nbcli.cells import arrow
from nbcli.cells.keys import number_text
from nbcli.support import limits
from nbcli.support.errors import DataError, import_extra, shown
from nbcli.support.messages import notice
from nbcli.tables.blocks import too_long
from nbcli.tables.decoding import decoded
from nbcli.tables.dialect import whole_lines
from nbcli.tables.layout import check_width
from nbcli.tables.opening import OpenFile

PIECE_BYTES = 1 << 20
BATCH_CELLS = 1 << 18
_STATISTICAL_READERS = {
    "Stata": "read_dta", "SPSS": "read_sav", "SAS": "read_sas7bdat", "SAS transport": "read_xport",
}  # fmt: skip
STATISTICAL_BATCH_CELLS = 1 << 21  # large, since each batch reads its way past the earlier rows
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
        return arrow.strings(["" if v is None or v != v else str(v) for v in values])


def _text(file: OpenFile, name: str, encoding: str) -> Iterator[bytes]:
    return decoded(iter(partial(file.stream.read, PIECE_BYTES), b""), name, encoding)


def json_batches(file: OpenFile, name: str, encoding: str) -> Iterator[Any]:
    """Read JSON Lines or an array of objects. A nested object's keys become `outer.inner`."""
    names: list[str] = []
    known: set[str] = set()
    rows: list[dict[str, Any]] = []
    pieces = map(bytes.decode, _text(file, name, encoding))
    for record in _records(_json_values(pieces, name), name):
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
        pieces = whole_lines(_text(file, name, encoding))
        for line, data in enumerate(itertools.chain.from_iterable(map(io.BytesIO, pieces)), 1):
            if len(data) > limits.ROW_BYTES:
                raise too_long(name, line)
            text = data.decode()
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


def statistical_batches(file: OpenFile, name: str, encoding: str) -> Iterator[Any]:
    """Read a file of Stata, SPSS or SAS. A labelled value becomes its label."""
    pyreadstat = import_extra("pyreadstat", "formats", f"Reading {file.format} files")
    stream = file.seekable()
    if file.format == "SAS transport" and stream.seek(0, io.SEEK_END) % 80:  # it counts no rows
        raise EOFError("its last record of 80 bytes is not whole")

    def read(**options: Any) -> tuple[dict[str, Any], Any]:
        stream.seek(0)
        given = None if encoding == "utf-8" else encoding  # most of these files name their own
        reader = getattr(pyreadstat, _STATISTICAL_READERS[file.format])
        return reader(stream, output_format="dict", encoding=given, **options)

    try:
        _, about = read(metadataonly=True)
        check_width(about.number_columns, name)
        labels = about.variable_value_labels
        if file.format == "SAS" and (catalog := _catalog_beside(Path(file.name))):
            notice(f"{name}: the value labels are read from {catalog}.")
            sets = pyreadstat.read_sas7bcat(str(catalog), output_format="dict")[1].value_labels
            labels = {column: sets.get(used) for column, used in about.variable_to_label.items()}
        types, step = (
            about.readstat_variable_types,
            STATISTICAL_BATCH_CELLS // (about.number_columns + 1),
        )
        start = 0
        while start % step == 0 and start != about.number_rows:
            columns, _ = read(row_offset=start, row_limit=step)
            arrays = {c: _labelled_array(x, labels.get(c), types[c]) for c, x in columns.items()}
            if not (batch := pa.record_batch(arrays)).num_rows:
                break
            yield batch
            start += batch.num_rows
        if start < (about.number_rows or 0):
            raise EOFError(f"it has {start:,} of its {about.number_rows:,} rows")
    except (
        pyreadstat.ReadstatError,
        pyreadstat.PyreadstatError,
        UnicodeError,
        OverflowError,
    ) as error:
        message = f"{name} cannot be read as a {file.format} file: {shown(str(error), 100)}."
        raise DataError(message, "Copy or export it again, or name its --encoding.") from error


def _catalog_beside(path: Path) -> Path | None:
    """Find the file in which SAS keeps a table's value labels."""
    beside = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    return next((catalog for catalog in beside if catalog.is_file()), None)


def _labelled_array(values: Any, labels: dict[Any, str] | None, stored_type: str) -> Any:
    if labels and not labels.keys().isdisjoint(values):
        spelled = (number_text(v) if isinstance(v, float) and v == v else v for v in values)
        return array_of([labels.get(value) or text for value, text in zip(values, spelled)])
    array = array_of(values)
    # A float of 32 bits is read by its own digits, so that 0.1 does not become 0.100000001.
    return array.cast(pa.float32()) if stored_type == "float" and array.type == "double" else array
