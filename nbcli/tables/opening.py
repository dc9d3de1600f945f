"""Opening a file, a URL or standard input: unpacking it, and telling its format."""

import importlib
import io
import os
import re
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any, NamedTuple

import pyarrow as pa

from nbcli.support import limits
from nbcli.support.errors import DataError, counted, listed, shown
from nbcli.support.files import Stamp
from nbcli.support.messages import notice
from nbcli.support.urls import is_url, without_secrets

START_BYTES = 1 << 16  # how much of a stream can be looked at before it is read
MAX_LAYERS = 3  # as in a gzipped file in a zip archive; some archives hold themselves
_COMPRESSIONS = {
    rb"\x1f\x8b": "gzip",
    rb"BZh[1-9]1AY&SY": "bz2",
    rb"\xfd7zXZ\0": "lzma",
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": "zstd",
}
_WORKBOOK_ENTRIES = {"xl/workbook.xml", "content.xml"}
_HIDDEN = re.compile(r"(^|/)(\.[^./]|__MACOSX/|Thumbs\.db$|desktop\.ini$)|/$")
_NOTES = re.compile(r"(?i)(^|/)(read.?me|licen[cs]e)[^/]*$|\.(md|pdf|docx?|html?|names)$")
# Patterns for the first bytes of each format. Whatever matches none is CSV.
_FORMATS = {
    rb"PAR1\x15": "Parquet",
    rb"ARROW1\0\0": "Feather",
    rb"\xff{4}": "Arrow",  # its streams
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "workbook",
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01": "Stata",
    rb"\$FL[23]@": "SPSS",
    rb"\0{12}\xc2\xea\x81\x60": "SAS",
    rb"HEADER RECORD\*{7}LIB": "SAS transport",
}
ARROW_FORMATS = ("Parquet", "Feather", "Arrow")
_TEXT_FORMATS = {
    r'((```|//|/\*|# ).*+\s*+)*+\[?\s*\{\s*("([^"\\]|\\.)*+"\s*:|\})|\[\s*\]\s*\Z': "JSON",
    r"(?i)(%.*+\s*+)*+@relation\s|(%.*+\s*+){100,}+\Z": "ARFF",
}
_SAVE_AS_CSV = "Save the sheet as CSV (in a spreadsheet: Save As, CSV UTF-8)."
_UNREADABLE = {
    rb"FEA1\0{4}": ("a Feather file of version 1", "Save it again with a current Arrow."),
    rb"%PDF-": ("a PDF document", "Export the table as CSV."),
    rb"SQLite format 3": ("an SQLite database", "Name it as sqlite:///FILE, with --table."),
    rb"\x89PNG|\xff\xd8\xff": ("a picture", "Name a CSV or Parquet file."),
    rb"<\?xml": ("an XML document", _SAVE_AS_CSV),  # many an .xls download is XML or HTML
    rb"<html|<!DOCTYPE": ("a web page", _SAVE_AS_CSV),
    rb"(?s).{256}\0ustar|7z\xbc\xaf|Rar!\x1a": ("a tar, 7z or RAR archive", "Unpack it first."),
    rb"\x80[\x04\x05]\x95": ("a model file or a pickle", "Check the order of the arguments."),
}


class OpenFile(NamedTuple):
    """The open file `name`. `stream` gives its content unpacked, and `raw` as it is stored."""

    name: str
    stream: Any
    raw: Any
    format: str
    stack: ExitStack

    @property
    def position(self) -> int:
        """The number of the file's bytes that have been read."""
        return self.raw.tell() if self.raw.seekable() else 0

    def seekable(self) -> Any:
        """Give the content for reading in any order, from a temporary copy if need be."""
        is_packed = self.stream is not self.raw
        if self.raw.seekable() and not is_packed:
            return self.raw
        return _seekable_copy(self.stream, label(self.name), self.stack, is_packed)


def label(file: str) -> str:
    """Name a file for a message."""
    return "standard input" if file == "-" else without_secrets(file) if is_url(file) else file


def status(file: str) -> Stamp | None:
    """Find a file's size and the time of its last change, unless it can only be streamed."""
    if is_url(file):
        from nbcli.tables import remote

        return remote.status(file)
    return Stamp.of(Path(file)) if file != "-" and Path(file).is_file() else None


@contextmanager
def opened(file: str) -> Iterator[OpenFile]:
    """Open a file, a URL or standard input. Its first bytes tell its format, not its name.

    What the system or Arrow raises while the file is read becomes an error that names it.
    """
    name, kind = label(file), ""
    try:
        with open_raw(file) as stored, ExitStack() as stack:
            before = _version(file, stored)
            raw = io.BufferedReader(stored, START_BYTES)
            stack.callback(raw.detach)  # closing it is left to its owner
            stream = _unpacked(raw, name, stack)
            kind = _format(stream.peek(), name)
            yield OpenFile(file, stream, raw, kind, stack)
            if _version(file, stored) != before:
                message = f"{name} was cut short or changed while it was being read."
                raise DataError(message, "Run the command again once the file is complete.")
    except MemoryError:  # of which Arrow has a kind of its own
        raise
    except (OSError, EOFError, UnicodeError, pa.ArrowException) as error:
        if reason := getattr(error, "strerror", None):
            raise DataError(f"Cannot read {name}: {reason}.") from error
        state = f"a damaged {kind} file" if kind in ARROW_FORMATS else "damaged or cut short"
        reason = str(error).strip().partition("\n")[0].rstrip(".")[:200]
        raise DataError(f"{name} is {state}: {reason}.", "Copy or export it again.") from error


def open_raw(file: str) -> AbstractContextManager[Any]:
    """Open a file, a URL or standard input as a stream of the bytes that are stored."""
    if is_url(file):
        from nbcli.tables import remote

        return remote.opened(file)
    if file != "-":
        return Path(file).open("rb")
    if sys.stdin is None:
        raise DataError("Standard input is closed.", "Pipe a table in, or name a file.")
    return nullcontext(sys.stdin.buffer)


def _version(file: str, stream: Any) -> object:
    """Tell the versions of an open file apart. Another that takes its name does not change it."""
    if is_url(file):
        return status(file)
    try:
        found = os.fstat(stream.fileno())
    except io.UnsupportedOperation:
        return None
    return (found.st_size, found.st_mtime_ns) if stat.S_ISREG(found.st_mode) else None


def _format(start: bytes, name: str) -> str:
    for pattern, (what, hint) in _UNREADABLE.items():
        if re.match(pattern, start):
            raise DataError(f"{name} is {what}, not a table that nbcli reads.", hint)
    text = start.replace(b"\0", b"").decode("ascii", "ignore").lstrip()  # also if it is UTF-16
    found = [kind for pattern, kind in _FORMATS.items() if re.match(pattern, start)]
    found += [kind for pattern, kind in _TEXT_FORMATS.items() if re.match(pattern, text)]
    return found[0] if found else "CSV"


class _Reader(io.RawIOBase):
    """Reads a stream and leaves it open. Each decompressor's own errors become EOFError."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _damage_as_eof():
            return self._stream.readinto(buffer)


@contextmanager
def _damage_as_eof() -> Iterator[None]:
    try:
        yield
    except (OSError, MemoryError, DataError):
        raise
    except Exception as error:
        raise EOFError(error) from error


def _unpacked(stream: Any, name: str, stack: ExitStack) -> Any:
    """Give the content of a buffered stream, which is the stream itself unless it is packed."""
    for layer in range(MAX_LAYERS):
        start = stream.peek()
        kind = next((kind for magic, kind in _COMPRESSIONS.items() if re.match(magic, start)), "")
        if kind == "zstd":
            inner = pa.CompressedInputStream(_Reader(stream), kind)
        elif kind:
            inner = importlib.import_module(kind).open(stream)
        elif start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            if not stream.seekable():
                stream = _seekable_copy(stream, name, stack, is_packed=layer > 0)
            if (inner := _table_in_zip(stream, name)) is None:
                stream.seek(0)
                break
        else:
            break
        stream = io.BufferedReader(_Reader(stack.enter_context(inner)), START_BYTES)
    return stream


def _table_in_zip(stream: IO[bytes], name: str) -> IO[bytes] | None:
    """Open the one table in a zip archive, or give None if the archive is a workbook."""
    import zipfile

    with _damage_as_eof():
        archive = zipfile.ZipFile(stream)
        if _WORKBOOK_ENTRIES.intersection(archive.namelist()):
            return None
        files = [entry for entry in archive.namelist() if not _HIDDEN.search(entry)]
        tables = [entry for entry in files if not _NOTES.search(entry)]
        if len(tables) != 1:
            names = f" ({listed([shown(entry) for entry in files], 4)})" if files else ""
            raise DataError(
                f"{name} is a zip archive of {counted(len(files), 'file')}{names}, not one table.",
                hint="Unpack it, and name the files to read.",
            )
        if archive.getinfo(tables[0]).flag_bits & 1:
            raise DataError(f"{name} is locked with a password.", "Unpack it first.")
        if len(files) > 1:
            notice(f"{name}: reading {shown(tables[0])}, the only table in it.")
        return archive.open(tables[0])


def _seekable_copy(stream: IO[bytes], name: str, stack: ExitStack, is_packed: bool) -> IO[bytes]:
    """Copy a stream to a temporary file, for a format that is not read from start to end."""
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    while data := stream.read(1 << 20):
        copy.write(data)
        if is_packed and copy.tell() > limits.UNPACKED_BYTES:
            raise too_large(name, "its format", "Unpack it first.")
    copy.seek(0)
    return copy


def too_large(name: str, what: str, hint: str) -> DataError:
    """Make the error for a file that has to be unpacked whole, and is past the limit."""
    limit = f"{limits.UNPACKED_BYTES >> 20} MB"
    return DataError(f"{name} unpacks to more than the limit for {what}, {limit}.", hint)
