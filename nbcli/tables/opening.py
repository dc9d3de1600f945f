"""Loading each source in the way that suits its format, here or on a cluster's workers."""

from collections.abc import Sequence
from pathlib import Path

from nbcli.support.errors import DataError
from nbcli.support.messages import Advance, progress
from nbcli.support.parallel import Workers
from nbcli.tables.columnar import load_batches, load_columnar, load_memory
from nbcli.tables.loading import TextLoader
from nbcli.tables.origin import Origin
from nbcli.tables.partitions import add_partition_columns
from nbcli.tables.selection import Needs
from nbcli.tables.sources import BatchSource, MemoryTable, Source, expand, label, opened, status
from nbcli.tables.spool import Spool


def load_sources(
    sources: Sequence[Source], needs: Needs, spool: Spool, workers: Workers
) -> list[Origin]:
    """Load files, folders, patterns and tables in memory, in their order."""
    each: list[Source] = []
    for source in sources:
        each += expand([str(source)]) if isinstance(source, str | Path) else [source]
    if not each:
        raise DataError("There is no data to read.", "Name a file, or - for standard input.")
    files = {i: source for i, source in enumerate(each) if isinstance(source, str)}
    sizes = {i: found[0] for i, file in files.items() if (found := status(file))}
    total = sum(sizes.values()) if len(sizes) == len(files) else None
    origins: list[Origin] = []
    with progress("Reading", total, "bytes") as advance:
        shared = {}
        if workers.client is not None:
            from nbcli.tables.file_parts import share_out

            shared = share_out({i: (files[i], size) for i, size in sizes.items()}, needs, workers)
        for i, source in enumerate(each):
            if isinstance(source, MemoryTable):
                origins.append(load_memory(source, needs))
            elif isinstance(source, BatchSource):
                origins.append(load_batches(source, needs, spool))
            elif i in shared:
                origins.append(shared[i].gather(spool, advance))
            else:
                origins.append(_load_file(files[i], needs, spool, workers, advance))
    add_partition_columns([origins[i] for i in files], list(files.values()), needs)
    return origins


def _load_file(
    source: str, needs: Needs, spool: Spool, workers: Workers, advance: Advance
) -> Origin:
    with opened(source) as file:
        name, reported = label(source), 0

        def tick() -> None:
            nonlocal reported
            position = max(file.position, reported)
            advance(position - reported)
            reported = position

        if file.format == "CSV":
            return TextLoader.of_stream(file.stream, name, needs).load(spool, workers, tick)
        if file.format == "workbook":
            from nbcli.tables.workbooks import sheet_loader

            return sheet_loader(file, name, needs).load(spool, workers, tick)
        return load_columnar(file, name, needs, spool, tick)
