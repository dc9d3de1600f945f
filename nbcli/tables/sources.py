"""Finding and loading the sources of rows: files, folders, URLs, queries and tables in memory."""

import glob
import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import unquote

from nbcli.cells.keys import NameIndex
from nbcli.cells.storage import Cells
from nbcli.support.errors import DataError, counted, listed, nearest, shown
from nbcli.support.frozen import frozen
from nbcli.support.messages import Advance, notice, progress
from nbcli.support.urls import is_url
from nbcli.tables import columnar
from nbcli.tables.csv_reader import CsvReader
from nbcli.tables.opening import ARROW_FORMATS, OpenFile, label, opened, status
from nbcli.tables.origin import Chunk, Origin
from nbcli.tables.request import ReadRequest
from nbcli.tables.spool import Spool

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_DATA_FILE = re.compile(r"\.(parquet|parq|pq|feather|arrow)$|=[^/]*/|^part[-.]", re.IGNORECASE)
_FOLDER_MARK = "_$folder$"  # ends the empty keys by which Hadoop marks folders in S3
_HIDDEN = re.compile(r"(^|/)[._][^=/]*(/|$)")


@frozen
class MemoryTable:
    """Columns that are in memory already. `categorical` names those whose numbers are labels."""

    name: str
    names: tuple[str, ...]
    columns: tuple[Cells, ...]
    n_rows: int
    detect_ids: bool = True
    categorical: frozenset[str] = frozenset()

    def load(self, origin: Origin, request: ReadRequest) -> None:
        """Take the table as one chunk, which is not spooled since it is in memory already."""
        origin.names = request.names(self.names, self.name)
        origin.parsed = frozenset(origin.names)
        origin.detect_ids, origin.categorical = self.detect_ids, self.categorical
        if self.n_rows:
            columns = dict(zip(origin.names, self.columns))
            origin.chunks.append(Chunk.of(range(1, self.n_rows + 1), columns))


@frozen
class BatchSource:
    """A source of Arrow record batches, such as a query. Only one batch is in memory at a time.

    The first batch, which may be empty, names the columns. A column's type may differ later.
    """

    name: str
    batches: Callable[[], Generator[Any, None, None]]

    def load(self, origin: Origin, request: ReadRequest) -> None:
        """Read the batches. Their generator is closed when reading ends or fails."""
        with closing(self.batches()) as batches:
            for chunk in columnar.batch_chunks(batches, origin, request):
                origin.add(chunk)


Source: TypeAlias = str | Path | MemoryTable | BatchSource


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

            shared = share_out(files, sizes, origins, request)
        for i, (source, origin) in enumerate(zip(each, origins)):
            if i in shared:
                shared[i].gather(advance)
            elif isinstance(source, str):
                _load_file(source, origin, request, advance)
            else:
                source.load(origin, request)
    _add_partition_columns([origins[i] for i in files], list(files.values()), request)
    return origins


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
    if file.format in ARROW_FORMATS:
        return columnar.file_chunks(file, origin, request)
    from nbcli.tables.records import arff_batches, json_batches, statistical_batches

    read = {"JSON": json_batches, "ARFF": arff_batches}.get(file.format, statistical_batches)
    batches = read(file, origin.name, request.settings.encoding)
    return columnar.batch_chunks(batches, origin, request)


def expand(names: Sequence[str]) -> list[str]:
    """List the files that names, folders and patterns stand for, each one's in sorted order."""
    return [file for name in names for file in (_at_url(name) if is_url(name) else _on_disk(name))]


def _on_disk(name: str) -> list[str]:
    path = Path(name)
    try:
        if name != "-" and path.is_dir():
            files = sorted(file for file in path.rglob("*") if file.is_file())
            return _data_set_parts(name, {f.relative_to(path).as_posix(): str(f) for f in files})
        return [name] if name == "-" or path.exists() else _matches(name)
    except OSError as error:
        raise DataError(f"Cannot read {name}: {error.strerror}.") from error


def _at_url(url: str) -> list[str]:
    from nbcli.tables import remote

    if remote.is_web(url):
        return [url]
    if not (files := [file for file in remote.files_at(url) if _FOLDER_MARK not in file]):
        raise DataError(f"There is no file at {label(url)}.", "Check the address.")
    folder = unquote(label(url)).rstrip("/") + "/"
    paths = {unquote(label(file)): file for file in files}
    if not all(path.startswith(folder) for path in paths):  # it is a file or a pattern
        return files
    return _data_set_parts(label(url), {p.removeprefix(folder): file for p, file in paths.items()})


def _matches(pattern: str) -> list[str]:
    found = glob.glob(pattern, recursive=True)  # noqa: PTH207 (the pattern may be absolute)
    if files := sorted(name for name in found if Path(name).is_file()):
        return files
    if any(sign in pattern for sign in "*?["):
        raise DataError(f"No file matches {pattern}.", "Check the pattern and the folder.")
    path = Path(pattern)
    close = nearest(path.name, (other.name for other in path.parent.glob("*")), 0.75)
    hint = f"Did you mean {path.parent / close}?" if close else "Check the name and the folder."
    raise DataError(f"There is no file {pattern}.", hint)


def _data_set_parts(folder: str, files: dict[str, str]) -> list[str]:
    """Choose a data set's parts among a folder's files, which are given by their paths in it."""
    if any(re.match(r"_delta_log/|\.hoodie/|metadata/.*\.metadata\.json", path) for path in files):
        raise DataError(
            f"{folder} is a Delta, Hudi or Iceberg table, whose folder keeps deleted rows.",
            hint="Export its current rows as Parquet.",
        )
    visible = [path for path in files if not _HIDDEN.search(path) and _FOLDER_MARK not in path]
    if not (parts := [files[path] for path in visible if _DATA_FILE.search(path)]):
        hint = f"Name a file, or a pattern such as {shown(folder.rstrip('/') + '/*.csv', 200)}."
        raise DataError(f"{folder} is a folder, and holds no Parquet or partitioned files.", hint)
    if left_out := [path for path in visible if not _DATA_FILE.search(path)]:
        notice(f"{folder}: skipped {listed(left_out, 3)}, which is not part of the data set.")
    return parts


def _add_partition_columns(
    origins: Sequence[Origin], files: Sequence[str], request: ReadRequest
) -> None:
    """Give each file's rows the columns that its folders name, ahead of those that it holds.

    A folder above all the files tells the rows nothing, so it counts only if it is asked for.
    """
    partitions = [_partition(label(file)) for file in files]
    names = list(dict.fromkeys(name for partition in partitions for name in partition))
    asked = request.asked_for(names)
    names = [
        name
        for name in names
        if name in asked or len({partition.get(name) for partition in partitions} - {None}) > 1
    ]
    for origin, partition in zip(origins, partitions):
        held = NameIndex(origin.names, request.case_sensitive)
        origin.constants = {
            name: partition[name] for name in names if name in partition and not held.find(name)
        }
        origin.names = [*origin.constants, *origin.names]
    added = [shown(name) for name in names if any(name in origin.constants for origin in origins)]
    if added and request.model is None:
        notice(f"Read from the folders' names: {counted(len(added), 'column')}, {listed(added)}.")


def _partition(file: str) -> dict[str, str]:
    pairs = (folder.partition("=") for folder in re.split(r"[/\\]", file)[:-1])
    return {
        unquote(name).strip(): "" if value == _NO_VALUE else unquote(value)
        for name, sign, value in pairs
        if name and sign
    }
