"""Reading tables whose columns have types: Parquet, Feather and other Arrow record batches."""

import base64
import io
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from nbcli.cells.storage import Cells, DictionaryCells, from_arrow, spelled_by
from nbcli.core.arrays import slices
from nbcli.support.errors import DataError, shown
from nbcli.support.frozen import frozen
from nbcli.tables.opening import OpenFile
from nbcli.tables.origin import Chunk, Origin
from nbcli.tables.request import ReadRequest

CHUNK_CELLS = 1 << 21
MAX_CHUNK_ROWS = 1 << 16
PARQUET_BUFFER_BYTES = 1 << 20  # for each column
FEATHER_READ_BYTES = 4 << 20  # a larger batch is read a few columns at a time


@frozen
class BatchConverter:
    """Turns record batches into chunks. `chosen` has the column's name for each wanted field."""

    name: str
    chosen: dict[str, str]
    ignored: frozenset[str]

    @classmethod
    def of(cls, schema: Any, origin: Origin, request: ReadRequest) -> "BatchConverter":
        """Name an origin's columns, and choose those to read. A named pandas index comes first."""
        index, categorical = _index_and_categories(schema)
        fields = [field for field in schema.names if not field.startswith("__index_level_")]
        fields.sort(key=lambda field: field not in index)
        origin.names = request.names([field.strip() for field in fields], origin.name)
        name_of = dict(zip(fields, origin.names))
        origin.categorical = frozenset(name_of[f] for f in name_of.keys() & (categorical - index))
        origin.ids = frozenset(name_of[field] for field in name_of.keys() & index)
        origin.parsed = frozenset(request.wanted(origin.names) if fields else ())
        chosen = {field: name for field, name in name_of.items() if name in origin.parsed}
        return cls(origin.name, chosen, frozenset(request.ignored(origin.names)))

    @property
    def chunk_rows(self) -> int:
        """The largest number of rows in a chunk."""
        return min(CHUNK_CELLS // (len(self.chosen) + 1) + 1, MAX_CHUNK_ROWS)

    def chunks(self, batches: Iterable[Any], start: int = 1) -> Iterator[Chunk]:
        """Convert the wanted columns of some batches, whose rows are numbered from `start`."""
        for batch in batches:
            fields = [field for field in batch.schema.names if field in self.chosen]
            for rows in slices(batch.num_rows, self.chunk_rows):
                lines = range(start, start + batch.num_rows)[rows]
                yield Chunk.of(lines, {self.chosen[f]: self._cells(batch, f, rows) for f in fields})
            start += batch.num_rows

    def parquet_chunks(self, parquet: Any, row_groups: list[int] | None = None) -> Iterator[Chunk]:
        """Read some row groups of a Parquet file, or all."""
        return self.chunks(parquet.iter_batches(self.chunk_rows, row_groups, list(self.chosen)))

    def _cells(self, batch: Any, field: str, rows: slice) -> Cells:
        array = batch.column(field)[rows]
        if len(array) < batch.num_rows and array.type not in (pa.string(), pa.large_string()):
            array = pa.concat_arrays([array])  # a slice would keep, and pickle, all the rows
        if (frequency := _period_frequency(batch.schema.field(field))) is not None:
            from pandas import Period

            ordinals = getattr(array, "storage", array)
            return spelled_by(lambda n: str(Period(ordinal=n, freq=frequency)), ordinals)
        try:
            return from_arrow(array)
        except pa.ArrowException as error:
            if self.chosen[field] in self.ignored:
                return DictionaryCells.empty(len(array))
            message = f"{self.name}: column {shown(field)} holds neither text, numbers nor dates."
            raise DataError(message, "Leave it out with --ignore.") from error


def batch_chunks(batches: Iterable[Any], origin: Origin, request: ReadRequest) -> Iterator[Chunk]:
    """Read record batches. A later one may have more columns, which the earlier rows lack."""
    fields, start = None, 1
    for batch in batches:
        if batch.schema.names != fields:
            fields, converter = batch.schema.names, BatchConverter.of(batch.schema, origin, request)
        yield from converter.chunks([batch], start)
        start += batch.num_rows


def file_chunks(file: OpenFile, origin: Origin, request: ReadRequest) -> Iterator[Chunk]:
    """Read a Parquet file, a Feather file or an Arrow stream."""
    if file.format == "Parquet":
        parquet, schema = open_parquet(file)
        return BatchConverter.of(schema, origin, request).parquet_chunks(parquet)
    if file.format == "Feather":
        return _feather_chunks(file.seekable(), origin, request)
    return batch_chunks(map(_checked, pa.ipc.open_stream(file.stream)), origin, request)


def _feather_chunks(stream: Any, origin: Origin, request: ReadRequest) -> Iterator[Chunk]:
    """Read each batch in groups of columns, since one batch may be the whole of a large file."""
    whole = pa.ipc.open_file(stream)
    converter = BatchConverter.of(whole.schema, origin, request)
    fields = [i for i, field in enumerate(whole.schema.names) if field in converter.chosen] or [0]
    batch_bytes = stream.seek(0, io.SEEK_END) // max(whole.num_record_batches, 1)
    groups = np.array_split(fields, min(batch_bytes // FEATHER_READ_BYTES + 1, len(fields)))
    options = (pa.ipc.IpcReadOptions(included_fields=group.tolist()) for group in groups)
    readers, start = [pa.ipc.open_file(stream, options=each) for each in options], 1
    for index in range(whole.num_record_batches):
        parts = []
        for reader in readers:
            chunks = converter.chunks([_checked(reader.get_batch(index))], start)
            parts.append([chunk.spooled(origin.spool) for chunk in chunks])
            if len(readers) > 1:  # Arrow reserves room for the whole batch, and keeps what it used
                pa.default_memory_pool().release_unused()
        for row in zip(*parts):
            columns = {name: ticket for part in row for name, ticket in part.columns.items()}
            yield replace(row[0], columns=columns, nbytes=sum(part.nbytes for part in row))
            start += len(row[0].lines)


def _checked(batch: Any) -> Any:
    batch.validate(full=True)  # Arrow takes the file's offsets on trust
    return batch


def open_parquet(file: OpenFile) -> tuple[Any, Any]:
    """Open a Parquet file. Also find the schema that it was saved from, which has dictionaries."""
    from pyarrow.parquet import ParquetFile

    parquet = ParquetFile(
        file.seekable(),
        page_checksum_verification=True,
        pre_buffer=False,  # which keeps every row group that has been read
        buffer_size=PARQUET_BUFFER_BYTES,
        coerce_int96_timestamp_unit="us",  # nanoseconds end in the year 2262
    )
    schema = parquet.schema_arrow
    with suppress(KeyError, TypeError, ValueError):
        saved = base64.b64decode(parquet.metadata.metadata[b"ARROW:schema"])
        if (original := pa.ipc.read_schema(pa.py_buffer(saved))).names == schema.names:
            schema = original.with_metadata(schema.metadata or {})
    return parquet, schema


def _index_and_categories(schema: Any) -> tuple[set[str], set[str]]:
    """Find the fields that were a DataFrame's index, and those that are categorical."""
    index: set[str] = set()
    categorical = {field.name for field in schema if pa.types.is_dictionary(field.type)}
    with suppress(KeyError, TypeError, ValueError):  # most files have no such metadata
        pandas = json.loads(schema.metadata[b"pandas"])
        index = {field for field in pandas["index_columns"] if isinstance(field, str)}
        columns = pandas["columns"]
        categorical |= {c["field_name"] for c in columns if c["pandas_type"] == "categorical"}
    return index, categorical


def _period_frequency(field: Any) -> str | None:
    """Find the frequency of a field of pandas periods, which are stored as bare whole numbers."""
    metadata = field.metadata or {}
    if metadata.get(b"ARROW:extension:name") == b"pandas.period":  # pandas is not imported yet
        return json.loads(metadata[b"ARROW:extension:metadata"])["freq"]
    return getattr(field.type, "freq", None)
