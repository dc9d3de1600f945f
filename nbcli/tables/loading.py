"""Loading each source with the reader for its format, here or on a cluster's workers."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from nbcli.support.errors import DataError
from nbcli.support.messages import Advance, progress
from nbcli.tables import columnar
from nbcli.tables.csv_reader import CsvReader
from nbcli.tables.opening import OpenFile, label, opened, status
from nbcli.tables.origin import Chunk, Origin
from nbcli.tables.request import ReadRequest
from nbcli.tables.sources import BatchSource, MemoryTable, Source, add_partition_columns, expand
from nbcli.tables.spool import Spool


def load_sources(sources: Sequence[Source], request: ReadRequest, spool: Spool) -> list[Origin]:
    """Load files, folders, patterns, record batches and tables in memory, in their order."""
    each: list[str | MemoryTable | BatchSource] = []
    for source in sources:
        each += expand([str(source)]) if isinstance(source, str | Path) else [source]
    if not each:
        raise DataError("There is no data to read.", "Name a file, or - for standard input.")
    origins = [Origin(label(s) if isinstance(s, str) else s.name, spool) for s in each]
    files = {i: source for i, source in enumerate(each) if isinstance(source, str)}
    sizes = {i: found.size for i, file in files.items() if (found := status(file))}
    total = sum(sizes.values()) if len(sizes) == len(each) else None
    with progress("Reading", total, "bytes") as advance:
        shared = {}
        if spool.workers.client is not None:
            from nbcli.tables.file_parts import share_out

            shared = share_out(files, sizes, origins, request, spool.workers)
        for i, (source, origin) in enumerate(zip(each, origins)):
            if i in shared:
                shared[i].gather(advance)
            elif isinstance(source, MemoryTable):
                _load_memory(source, origin, request)
            elif isinstance(source, BatchSource):
                with closing(source.batches()) as batches:
                    for chunk in columnar.batch_chunks(batches, origin, request):
                        origin.add(chunk)
            else:
                _load_file(source, origin, request, advance)
    add_partition_columns([origins[i] for i in files], list(files.values()), request)
    return origins


def _load_memory(table: MemoryTable, origin: Origin, request: ReadRequest) -> None:
    """Take a table as one chunk, which is not spooled since it is in memory already."""
    origin.names = request.names(table.names, table.name)
    origin.parsed = frozenset(origin.names)
    origin.detect_ids, origin.categorical = table.detect_ids, table.categorical
    if table.n_rows:
        columns = dict(zip(origin.names, table.columns))
        origin.chunks.append(Chunk.of(range(1, table.n_rows + 1), columns))


def _load_file(source: str, origin: Origin, request: ReadRequest, advance: Advance) -> None:
    with opened(source) as file:
        reported = 0
        for chunk in _chunks(file, origin, request):
            origin.add(chunk)
            advance(max(file.position - reported, 0))
            reported = max(file.position, reported)


def _chunks(file: OpenFile, origin: Origin, request: ReadRequest) -> Iterator[Chunk]:
    """Start the reader for a file's format. It names the origin's columns, and yields its rows."""
    if file.format == "CSV":
        return CsvReader.of_stream(file.stream, origin, request).chunks()
    if file.format == "workbook":
        from nbcli.tables.workbooks import sheet_reader

        return sheet_reader(file, origin, request).chunks()
    if file.format in ("Parquet", "Feather", "Arrow"):
        return columnar.file_chunks(file, origin, request)
    from nbcli.tables.records import arff_batches, json_batches
    from nbcli.tables.statistical import statistical_batches

    read = {"JSON": json_batches, "ARFF": arff_batches}.get(file.format, statistical_batches)
    batches = read(file, origin.name, request.settings.encoding)
    return columnar.batch_chunks(batches, origin, request)
