"""From a file's bytes to UTF-8 with one kind of line end."""

import codecs
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from nbcli.support.errors import DataError, SpecError, shown

NEWLINE = ord("\n")


def count_lines(data: bytes) -> int:
    """Count the line ends."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == NEWLINE))


def decoded(
    stream: BinaryIO, name: str, encoding: str, size: int, line: int = 1
) -> Iterator[bytes]:
    """Yield a text that starts on `line` in pieces of about `size` bytes, as plain UTF-8."""
    decoder = _decoder(encoding)
    is_utf8 = codecs.lookup(encoding).name == "utf-8"
    held = b""
    while True:
        data = raw = stream.read(size)
        if not (is_utf8 and raw.isascii() and not decoder.getstate()[0]):
            try:
                # Files that were joined end to end have a byte-order mark at each seam.
                data = decoder.decode(raw, final=not raw).replace("\ufeff", "").encode()
            except UnicodeError as error:
                raise _undecodable(error, name, encoding, line) from None
        data, held = held + data, b""
        if b"\r" in data:
            if raw and data.endswith(b"\r"):  # its \n may be in the next piece
                data, held = data[:-1], b"\r"
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if (zero := data.find(b"\0")) >= 0:
            raise DataError(
                f"{name}, line {line + count_lines(data[:zero])}: there is a zero (NUL) byte, so "
                f"this is a binary file, a damaged one, or text that is not {encoding}.",
                hint="Save it as CSV UTF-8, or name its encoding, such as --encoding utf-16.",
            )
        if data:
            line += count_lines(data)
            yield data
        if not raw:
            break


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        "a".encode(encoding)  # refuses codecs that are not for text, such as zip
        return codecs.getincrementaldecoder(encoding)()
    except (LookupError, ValueError):
        raise SpecError(
            f"encoding (--encoding) cannot be {shown(encoding)}.",
            hint="Usual ones are utf-8, windows-1252, utf-16, shift_jis and gb18030.",
        ) from None


def _undecodable(error: UnicodeError, name: str, encoding: str, line: int) -> DataError:
    found, example = "the bytes are", "windows-1252"
    if isinstance(error, UnicodeDecodeError):
        line += error.object[: error.start].decode(encoding, "replace").count("\n")
        found = f"the byte 0x{error.object[error.start]:02x} is"
        if error.object.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            example = "utf-16"
    return DataError(
        f"{name}, line {line}: {found} not {encoding} text.",
        hint=f"Name the file's encoding, such as --encoding {example}, or save it as CSV UTF-8.",
    )
