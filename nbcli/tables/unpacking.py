"""Compressed files and zip archives, which are unpacked as they are read."""

import importlib
import io
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

import pyarrow as pa

from nbcli.support import limits
from nbcli.support.errors import DataError, counted, listed, shown
from nbcli.support.messages import notice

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


def unpacked(stream: Any, name: str, stack: ExitStack) -> Any:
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
                stream = stack.enter_context(seekable_copy(stream, name, is_packed=layer > 0))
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


@contextmanager
def seekable_copy(stream: IO[bytes], name: str, is_packed: bool) -> Iterator[IO[bytes]]:
    """Copy a stream to a temporary file, for a format that is not read from start to end."""
    with tempfile.TemporaryFile() as copy:
        while data := stream.read(1 << 20):
            copy.write(data)
            if is_packed and copy.tell() > limits.UNPACKED_BYTES:
                limit = f"{limits.UNPACKED_BYTES >> 20} MB"
                message = f"{name} unpacks to more than the limit for its format, {limit}."
                raise DataError(message, "Unpack it first.")
        copy.seek(0)
        yield copy
