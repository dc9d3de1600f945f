"""Loading tables whose columns have types: Parquet, Feather, and tables in memory."""

import base64
import itertools
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from nbcli.cells.storage import Cells, DictionaryCells, from_arrow
from nbcli.core.arrays import slices
from nbcli.support.errors import DataError, shown
from nbcli.tables.origin import Origin
from nbcli.tables.selection import Needs
from nbcli.tables.sources import BatchSource, MemoryTable, Opened
from nbcli.tables.spool import Spool

CHUNK_CELLS = 1 << 21
MAX_CHUNK_ROWS = 1 << 16


def load_memory(table: MemoryTable, needs: Needs) -> Origin:
    """Take a table in memory as one chunk."""
    names = needs.names(table.names, table.name)
    origin = Origin(table.name, names, None, [], table.detect_ids, table.categorical)
    origin.add(range(1, table.n_rows + 1), dict(zip(names, table.columns)), lambda cells: cells)
    return origin


@dataclass(frozen=True)
class BatchReader:
    """Turns a file's batches into cells. `chosen` has our name for each of its wanted fields."""

    name: str
    chosen: dict[str, str]
    ignored: frozenset[str]

    @property
    def chunk_rows(self) -> int:
        """The number of rows in a chunk."""
        return min(CHUNK_CELLS // (len(self.chosen) + 1) + 1, MAX_CHUNK_ROWS)

    def parquet_batches(self, parquet: Any, row_groups: Sequence[int] | None = None) -> Any:
        """Iterate over the batches of some row groups of a Parquet file, or of all."""
        return parquet.iter_batches(self.chunk_rows, row_groups, list(self.chosen))

    def columns(self, batch: Any) -> dict[str, Cells]:
        """Convert the wanted columns of a batch."""
        columns = {}
        for field, name in self.chosen.items():
            try:
                columns[name] = _cells(batch.column(field), batch.schema.field(field), self.name)
            except DataError:
                if name not in self.ignored:
                    raise
                columns[name] = DictionaryCells.empty(batch.num_rows)
        return columns


def load_batches(source: BatchSource, needs: Needs, spool: Spool) -> Origin:
    """Load Arrow record batches, one at a time."""
    with closing(source.batches()) as batches:
        if (first := next(batches, None)) is None:
            return Origin(source.name, [])
        origin, reader = describe(first.schema, source.name, needs)
        start = 1
        for batch in _sliced(itertools.chain([first], batches), reader.chunk_rows):
            origin.add(range(start, start + batch.num_rows), reader.columns(batch), spool.put)
            start += batch.num_rows
    return origin


def load_columnar(
    file: Opened, name: str, needs: Needs, spool: Spool, tick: Callable[[], None]
) -> Origin:
    """Load a Parquet or Feather file, a batch at a time."""
    with checked(name, file.format):
        if file.format == "Parquet":
            parquet = open_parquet(file)
            origin, reader = describe(parquet_schema(parquet), name, needs)
            batches = reader.parquet_batches(parquet)
        else:
            is_stream = file.format == "Arrow"
            ipc = (
                pa.ipc.open_stream(file.stream) if is_stream else pa.ipc.open_file(file.seekable())
            )
            origin, reader = describe(ipc.schema, name, needs)
            whole = ipc if is_stream else map(ipc.get_batch, range(ipc.num_record_batches))
            batches = _sliced(whole, reader.chunk_rows)
        start = 1
        for batch in batches:
            origin.add(range(start, start + batch.num_rows), reader.columns(batch), spool.put)
            start += batch.num_rows
            tick()
    return origin


def _sliced(batches: Iterator[Any], n_rows: int) -> Iterator[Any]:
    for batch in batches:
        batch.validate(full=True)  # Arrow takes a Feather file's offsets on trust
        yield from (batch[part] for part in slices(batch.num_rows, n_rows))


@contextmanager
def checked(name: str, file_format: str) -> Iterator[None]:
    """Report what Arrow raises as damage to the file."""
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if getattr(error, "errno", None) or isinstance(error, MemoryError):
            raise
        reason = str(error).strip().partition("\n")[0].rstrip(".")[:200]
        message = f"{name} is a damaged {file_format} file: {reason}."
        raise DataError(message, "Copy or export it again.") from error


def open_parquet(file: Opened) -> Any:
    """Open a Parquet file so that each page is checked against its checksum, if it has one."""
    from pyarrow import parquet

    return parquet.ParquetFile(file.seekable(), page_checksum_verification=True)


def parquet_schema(parquet: Any) -> Any:
    """Find the schema that a Parquet file was saved from, which tells its dictionaries."""
    schema = parquet.schema_arrow
    with suppress(KeyError, TypeError, ValueError):
        saved = base64.b64decode(parquet.metadata.metadata[b"ARROW:schema"])
        if (original := pa.ipc.read_schema(pa.py_buffer(saved))).names == schema.names:
            return original.with_metadata(schema.metadata or {})
    return schema


def describe(schema: Any, name: str, needs: Needs) -> tuple[Origin, BatchReader]:
    """Name a file's columns, and choose those to read. A named pandas index comes first."""
    fields, index, categorical = _roles(schema)
    fields.sort(key=lambda field: field not in index)
    names = needs.names([field.strip() for field in fields], name)
    name_of = dict(zip(fields, names))
    origin = Origin(
        name,
        names,
        categorical=frozenset(name_of[field] for field in fields if field in categorical - index),
        ids=frozenset(name_of[field] for field in fields if field in index),
    )
    wanted = needs.wanted(names) if names else {}
    chosen = {field: name_of[field] for field in fields if name_of[field] in wanted}
    return origin, BatchReader(name, chosen, frozenset(needs.ignored(names)))


def _roles(schema: Any) -> tuple[list[str], set[str], set[str]]:
    """List a schema's fields, but for an unnamed index. Also find its index and its categories."""
    index: set[str] = set()
    categorical = {field.name for field in schema if pa.types.is_dictionary(field.type)}
    with suppress(KeyError, TypeError, ValueError):  # most files have no such metadata
        pandas = json.loads(schema.metadata[b"pandas"])
        index = {field for field in pandas["index_columns"] if isinstance(field, str)}
        categorical |= {
            column["field_name"]
            for column in pandas["columns"]
            if column["pandas_type"] == "categorical"
        }
    fields = [field for field in schema.names if not field.startswith("__index_level_")]
    return fields, index, categorical


def _cells(array: Any, field: Any, where: str) -> Cells:
    if (frequency := _period_frequency(field)) is not None:
        from nbcli.tables.frames import from_periods

        return from_periods(getattr(array, "storage", array), frequency)
    try:
        return from_arrow(array)
    except pa.ArrowException as error:
        message = f"{where}: column {shown(field.name)} holds neither text, numbers nor dates."
        raise DataError(message, "Leave it out with --ignore.") from error


def _period_frequency(field: Any) -> str | None:
    """Find the frequency of a field of pandas periods, which are stored as bare whole numbers."""
    metadata = field.metadata or {}
    if metadata.get(b"ARROW:extension:name") == b"pandas.period":  # pandas is not imported yet
        return json.loads(metadata[b"ARROW:extension:metadata"])["freq"]
    return getattr(field.type, "freq", None)
