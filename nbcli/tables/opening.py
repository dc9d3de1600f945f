"""Opening a file, a URL or standard input: unpacking it, and telling its format."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, cast

from nbcli.support.errors import DataError
from nbcli.support.files import Stamp, is_url, without_secrets

Magic = bytes | tuple[bytes, ...]  # the first bytes of a format's files
_FORMATS: dict[Magic, str] = {
    b"PAR1\x15": "Parquet",
    b"ARROW1\0\0": "Feather",
    b"\xff\xff\xff\xff": "Arrow",  # its streams
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): "workbook",
}
_SAVE_AS_CSV = "Save the sheet as CSV (in a spreadsheet: Save As, CSV UTF-8)."
_UNREADABLE: dict[Magic, tuple[str, str]] = {
    b"FEA1\0\0\0\0": ("a Feather file of version 1", "Save it again with a current Arrow."),
    b"%PDF-": ("a PDF document", "Export the table as CSV."),
    b"SQLite format 3": ("an SQLite database", "Name it as sqlite:///FILE, with --table."),
    (b"\x89PNG", b"\xff\xd8\xff"): ("a picture", "Name a CSV or Parquet file."),
    (b'{"', b'[{"'): ("JSON", "Export the table as CSV."),
    b"<?xml": ("an XML document", _SAVE_AS_CSV),  # many an .xls download is XML or HTML
    (b"<html", b"<!DOCTYPE"): ("a web page", _SAVE_AS_CSV),
    (b"BZh91AY", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): ("an archive", "Unpack it, or use gzip."),
    (b"\x80\x04\x95", b"\x80\x05\x95"): ("a model file or a pickle", "Check the arguments' order."),
}


class OpenFile(NamedTuple):
    """An open file. `stream` gives its content unpacked, and `raw` as it is stored."""

    stream: Any
    raw: Any
    format: str

    @property
    def position(self) -> int:
        """The number of the file's bytes that have been read."""
        return self.raw.tell() if self.raw.seekable() else 0

    def seekable(self) -> Any:
        """Give the content for reading in any order, which takes a pipe's into memory."""
        return self.stream if self.raw.seekable() else io.BytesIO(self.stream.read())


def label(file: str) -> str:
    """Name a file for a message."""
    return "standard input" if file == "-" else without_secrets(file) if is_url(file) else file


def status(file: str) -> Stamp | None:
    """Find a file's size and the time of its last change, unless it can only be streamed."""
    if is_url(file):
        from nbcli.tables import urls

        return urls.status(file)
    return Stamp.of(Path(file)) if file != "-" and Path(file).is_file() else None


@contextmanager
def opened(file: str) -> Iterator[OpenFile]:
    """Open a file, a URL or standard input. Its first bytes tell its format, not its name."""
    try:
        with open_raw(file) as raw:
            stream = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            start = stream.peek(32)
            for magic, (what, hint) in _UNREADABLE.items():
                if start.startswith(magic):
                    raise DataError(f"{label(file)} is {what}, not a CSV table.", hint)
            formats = (found for magic, found in _FORMATS.items() if start.startswith(magic))
            yield OpenFile(stream, raw, next(formats, "CSV"))
    except (OSError, EOFError, zlib.error) as error:
        if reason := getattr(error, "strerror", None):
            raise DataError(f"Cannot read {label(file)}: {reason}.") from error
        message = f"{label(file)} is damaged or cut short: {str(error).rstrip('.')}."
        raise DataError(message, "Copy or export it again.") from error


def open_raw(file: str) -> AbstractContextManager[Any]:
    """Open a file, a URL or standard input as a buffered stream of the bytes that are stored."""
    if is_url(file):
        from nbcli.tables import urls

        return urls.opened(file)
    if file != "-":
        return Path(file).open("rb")
    if sys.stdin is None or sys.stdin.closed:
        raise DataError("Standard input is closed.", "Pipe a table in, or name a file.")
    return io.BufferedReader(cast(Any, sys.stdin.buffer))
