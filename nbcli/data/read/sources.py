"""Where rows come from: files, patterns, standard input and tables in memory."""

import glob
import io
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeAlias, cast

from nbcli.data.cells import Cells
from nbcli.support.errors import DataError, nearest, shown

_SAVE_AS_CSV = "Save the sheet as CSV (in a spreadsheet: Save As, CSV UTF-8)."
_UNPACK = "Unpack it first. Only gzip is read directly."
_FOREIGN = {
    b"PK\x03\x04": ("a workbook or a zip archive", _SAVE_AS_CSV),
    b"\xd0\xcf\x11\xe0": ("an Excel workbook", _SAVE_AS_CSV),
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


Source: TypeAlias = str | Path | MemoryTable


def expand(names: Sequence[str]) -> list[str]:
    """The files that names and patterns stand for. A pattern's files are sorted."""
    files: list[str] = []
    for name in names:
        path = Path(name)
        try:
            is_folder, exists = path.is_dir(), path.exists()
        except OSError as error:
            raise DataError(f"Cannot read {name}: {error.strerror}.") from error
        if name == "-" or (exists and not is_folder):
            files.append(name)
        elif is_folder:
            hint = f"Name a file, or a pattern such as {shown(str(path / '*.csv'), 200)}."
            raise DataError(f"{name} is a folder.", hint)
        else:
            files += _matches(name)
    return files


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
    """What messages call a file."""
    return "standard input" if file == "-" else file


def size(file: str) -> int | None:
    """A file's length in bytes, unless it is a pipe."""
    return Path(file).stat().st_size if file != "-" and Path(file).is_file() else None


class Opened(NamedTuple):
    """An open file. `stream` gives its content, unpacked."""

    stream: BinaryIO
    raw: BinaryIO
    parquet: bool

    @property
    def position(self) -> int:
        """How much of the file on disk has been read."""
        return self.raw.tell() if self.raw.seekable() else 0


@contextmanager
def opened(file: str) -> Iterator[Opened]:
    """Open a file or standard input, whatever its name ends in."""
    try:
        with ExitStack() as stack:
            raw = _standard_input() if file == "-" else stack.enter_context(Path(file).open("rb"))
            stream = raw
            if (start := _start(raw)).startswith(b"\x1f\x8b"):
                import gzip

                stream = cast(BinaryIO, stack.enter_context(gzip.GzipFile(fileobj=raw)))
                start = _start(stream)
            for magic, (what, hint) in _FOREIGN.items():
                if start.startswith(magic):
                    raise DataError(f"{label(file)} is {what}, not a CSV table.", hint)
            yield Opened(stream, raw, start.startswith(b"PAR1\x15"))
    except (OSError, EOFError, zlib.error) as error:
        if reason := getattr(error, "strerror", None):
            raise DataError(f"Cannot read {label(file)}: {reason}.") from error
        message = f"{label(file)} is damaged or cut short: {str(error).rstrip('.')}."
        raise DataError(message, "Copy or export it again.") from error


def _standard_input() -> BinaryIO:
    if sys.stdin is None:
        raise DataError("Standard input is closed.", "Pipe a table in, or name a file.")
    return sys.stdin.buffer


def _start(stream: BinaryIO) -> bytes:
    """The first bytes, which stay in the stream."""
    if hasattr(stream, "peek"):
        return cast(io.BufferedReader, stream).peek(32)
    start = stream.read(32)
    stream.seek(-len(start), io.SEEK_CUR)
    return start
