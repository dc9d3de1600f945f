"""Where rows come from: files, folders, patterns, URLs, standard input and tables in memory."""

import glob
import io
import re
import sys
import zlib
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple, TypeAlias, cast

from nbcli.cells.storage import Cells
from nbcli.support.errors import DataError, listed, nearest, shown
from nbcli.support.files import is_url, without_secrets
from nbcli.support.messages import notice

Format = Literal["CSV", "Parquet", "Feather", "Arrow", "workbook"]

_FORMATS: dict[bytes, Format] = {
    b"PAR1\x15": "Parquet",
    b"ARROW1\0\0": "Feather",
    b"\xff\xff\xff\xff": "Arrow",  # its streams
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
}
_PART_OF_DATA_SET = re.compile(
    r"\.(parquet|parq|pq|feather|arrow)$|=[^/]*/|^part[-.]", re.IGNORECASE
)
_SAVE_AS_CSV = "Save the sheet as CSV (in a spreadsheet: Save As, CSV UTF-8)."
_UNPACK = "Unpack it first. Only gzip is read directly."
_FOREIGN = {
    b"FEA1\0\0\0\0": ("a Feather file of version 1", "Save it again with a current Arrow."),
    b"%PDF-": ("a PDF document", "Export the table as CSV."),
    b"SQLite format 3": ("an SQLite database", "Export the table as CSV."),
    b"\x89PNG": ("a picture", "Name a CSV or Parquet file."),
    b"\xff\xd8\xff": ("a picture", "Name a CSV or Parquet file."),
    b'{"': ("JSON", "Export the table as CSV."),
    b'[{"': ("JSON", "Export the table as CSV."),
    b"<?xml": ("an XML document", _SAVE_AS_CSV),  # many an .xls download is XML or HTML
    b"<html": ("a web page", _SAVE_AS_CSV),
    b"<!DOCTYPE": ("a web page", _SAVE_AS_CSV),
    b"BZh91AY": ("a bzip2 archive", _UNPACK),
    b"\xfd7zXZ": ("an xz archive", _UNPACK),
    b"\x28\xb5\x2f\xfd": ("a Zstandard archive", _UNPACK),
    b"\x80\x04\x95": ("a model file or another pickle", "Check the order of the arguments."),
    b"\x80\x05\x95": ("a model file or another pickle", "Check the order of the arguments."),
}


@dataclass(frozen=True)
class MemoryTable:
    """Columns that are in memory already. `categorical` names those whose numbers are labels."""

    name: str
    names: tuple[str, ...]
    columns: tuple[Cells, ...]
    n_rows: int
    detect_ids: bool = True
    categorical: frozenset[str] = frozenset()


@dataclass(frozen=True)
class BatchSource:
    """A source of Arrow record batches, such as a query. Only one batch is in memory at a time.

    `batches()` is called once, and its generator is closed when reading ends or fails. The first
    batch, which may be empty, names the columns. A column's type may differ between batches.
    """

    name: str
    batches: Callable[[], Generator[Any, None, None]]


Source: TypeAlias = str | Path | MemoryTable | BatchSource


def expand(names: Sequence[str]) -> list[str]:
    """List the files that names, folders and patterns stand for, each one's in sorted order."""
    return [file for name in names for file in (_at_url(name) if is_url(name) else _on_disk(name))]


def _on_disk(name: str) -> list[str]:
    path = Path(name)
    try:
        is_folder, exists = path.is_dir(), path.exists()
        if name != "-" and is_folder:
            files = sorted(file for file in path.rglob("*") if file.is_file())
            return _data_set(name, {file.relative_to(path).as_posix(): str(file) for file in files})
    except OSError as error:
        raise DataError(f"Cannot read {name}: {error.strerror}.") from error
    return [name] if name == "-" or exists else _matches(name)


def _at_url(url: str) -> list[str]:
    from nbcli.tables import urls

    if urls.is_web(url) or urls.status(url):
        return [url]
    if not (files := urls.files_under(url)):
        raise DataError(f"There is no file at {label(url)}.", "Check the address.")
    folder = label(url).rstrip("/") + "/"
    if not label(files[0]).startswith(folder):  # it is a pattern
        return files
    return _data_set(label(url), {label(file).removeprefix(folder): file for file in files})


def _data_set(folder: str, files: dict[str, str]) -> list[str]:
    """Choose a data set's parts among a folder's files, which are given by their paths in it."""
    if any(re.match(r"_delta_log/|\.hoodie/|metadata/.*\.metadata\.json", path) for path in files):
        raise DataError(
            f"{folder} is a Delta, Hudi or Iceberg table, whose folder keeps deleted rows.",
            hint="Export its current rows as Parquet.",
        )
    shown_files = {
        path: file for path, file in files.items() if not re.search(r"(^|/)[._][^=/]*(/|$)", path)
    }
    if not (
        parts := [file for path, file in shown_files.items() if _PART_OF_DATA_SET.search(path)]
    ):
        hint = f"Name a file, or a pattern such as {shown(folder.rstrip('/') + '/*.csv', 200)}."
        raise DataError(f"{folder} is a folder, and holds no Parquet or partitioned files.", hint)
    if left_out := [path for path in shown_files if not _PART_OF_DATA_SET.search(path)]:
        notice(f"{folder}: left out {listed(left_out, 3)}, as no part of the data set.")
    return parts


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


def label(file: str) -> str:
    """Name a file for a message."""
    if is_url(file):
        return without_secrets(file)
    return "standard input" if file == "-" else file


def status(file: str) -> tuple[int, int | None] | None:
    """Find a file's size and the time of its last change, unless it can only be streamed."""
    if is_url(file):
        from nbcli.tables import urls

        return None if urls.is_web(file) else urls.status(file)
    if file == "-" or not Path(file).is_file():
        return None
    found = Path(file).stat()
    return found.st_size, found.st_mtime_ns


class Opened(NamedTuple):
    """An open file. `stream` gives its content, unpacked."""

    stream: BinaryIO
    raw: BinaryIO
    format: Format

    @property
    def position(self) -> int:
        """The number of the file's bytes that have been read."""
        return self.raw.tell() if self.raw.seekable() else 0

    def seekable(self) -> BinaryIO:
        """Give the content for reading in any order, which takes a pipe's into memory."""
        return self.stream if self.raw.seekable() else io.BytesIO(self.stream.read())


@contextmanager
def opened(file: str) -> Iterator[Opened]:
    """Open a file, a URL or standard input. Its first bytes tell its format, not its name."""
    try:
        with ExitStack() as stack:
            stream = raw = (
                _standard_input() if file == "-" else stack.enter_context(open_bytes(file))
            )
            if (start := _start(raw)).startswith(b"\x1f\x8b"):
                import gzip

                stream = cast(BinaryIO, stack.enter_context(gzip.GzipFile(fileobj=raw)))
                start = _start(stream)
            for magic, (what, hint) in _FOREIGN.items():
                if start.startswith(magic):
                    raise DataError(f"{label(file)} is {what}, not a CSV table.", hint)
            formats = [found for magic, found in _FORMATS.items() if start.startswith(magic)]
            yield Opened(stream, raw, formats[0] if formats else "CSV")
    except (OSError, EOFError, zlib.error) as error:
        if reason := getattr(error, "strerror", None):
            raise DataError(f"Cannot read {label(file)}: {reason}.") from error
        message = f"{label(file)} is damaged or cut short: {str(error).rstrip('.')}."
        raise DataError(message, "Copy or export it again.") from error


def open_bytes(file: str) -> AbstractContextManager[BinaryIO]:
    """Open a file or a URL as it is stored."""
    if is_url(file):
        from nbcli.tables import urls

        return urls.opened(file)
    return Path(file).open("rb")


def _standard_input() -> BinaryIO:
    if sys.stdin is None:
        raise DataError("Standard input is closed.", "Pipe a table in, or name a file.")
    return sys.stdin.buffer


def _start(stream: BinaryIO) -> bytes:
    """Look at the first bytes, which stay in the stream."""
    if hasattr(stream, "peek"):
        return cast(io.BufferedReader, stream).peek(32)
    start = stream.read(32)
    stream.seek(-len(start), io.SEEK_CUR)
    return start
