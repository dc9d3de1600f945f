"""Opening a file, a URL or standard input: unpacking it, and telling its format."""

import io
import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from nbcli.support.errors import DataError
from nbcli.support.files import Stamp
from nbcli.support.urls import is_url, without_secrets
from nbcli.tables.unpacking import START_BYTES, seekable_copy, unpacked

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
        return self.stack.enter_context(seekable_copy(self.stream, label(self.name), is_packed))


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
    """Open a file, a URL or standard input. Its first bytes tell its format, not its name."""
    name = label(file)
    try:
        with open_raw(file) as stored, ExitStack() as stack:
            before = _version(file, stored)
            raw = io.BufferedReader(stored, START_BYTES)
            stack.callback(raw.detach)  # closing it is left to its owner
            stream = unpacked(raw, name, stack)
            yield OpenFile(file, stream, raw, _format(stream.peek(), name), stack)
            if _version(file, stored) != before:
                message = f"{name} was cut short or changed while it was being read."
                raise DataError(message, "Run the command again once the file is complete.")
    except (OSError, EOFError) as error:
        if reason := getattr(error, "strerror", None):
            raise DataError(f"Cannot read {name}: {reason}.") from error
        message = f"{name} is damaged or cut short: {str(error).rstrip('.')}."
        raise DataError(message, "Copy or export it again.") from error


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
