"""From a file's bytes to UTF-8 with one kind of line end."""

import codecs
import io
import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from nbcli.support.errors import DataError, SpecError, shown

NEWLINE = ord("\n")


def count_lines(data: bytes) -> int:
    """Count the line ends, several times as fast as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == NEWLINE))


def checked_codec(encoding: str) -> codecs.CodecInfo:
    """Look up the codec that the `encoding` setting names."""
    try:
        "a".encode(encoding)  # refuses codecs that are not for text, such as zip
    except (LookupError, ValueError):
        raise SpecError(
            f"encoding (--encoding) cannot be {shown(encoding)}.",
            hint="Usual ones are utf-8, windows-1252, utf-16, shift_jis and gb18030.",
        ) from None
    return codecs.lookup(encoding)


def decoded(pieces: Iterable[bytes], name: str, encoding: str, line: int = 1) -> Iterator[bytes]:
    """Decode the pieces of a text that starts on `line`, and yield them as UTF-8."""
    codec = checked_codec(encoding)
    decoder = io.IncrementalNewlineDecoder(codec.incrementaldecoder(), translate=True)
    for data in itertools.chain(pieces, [b""]):
        # Decoding and encoding plain ASCII would add 5% to the time of reading, and change nothing.
        is_plain = codec.name == "utf-8" and data.isascii() and b"\r" not in data
        if not is_plain or any(decoder.getstate()):
            try:
                # Files that were joined end to end have a byte-order mark at each seam.
                data = decoder.decode(data, final=not data).replace("\ufeff", "").encode()
            except UnicodeError as error:
                raise _undecodable(error, name, encoding, line) from None
        if (zero := data.find(b"\0")) >= 0:
            raise DataError(
                f"{name}, line {line + count_lines(data[:zero])}: there is a zero (NUL) byte, so "
                f"this is a binary file, a damaged one, or text that is not {encoding}.",
                hint="Save it as CSV UTF-8, or name its encoding, such as --encoding utf-16.",
            )
        if data:
            line += count_lines(data)
            yield data


def _undecodable(error: UnicodeError, name: str, encoding: str, line: int) -> DataError:
    found = "the bytes are"
    if isinstance(error, UnicodeDecodeError):
        line += error.object[: error.start].decode(encoding, "replace").count("\n")
        found = f"the byte 0x{error.object[error.start]:02x} is"
    return DataError(
        f"{name}, line {line}: {found} not {encoding} text.",
        hint="Name the file's encoding, such as --encoding windows-1252 or --encoding utf-16.",
    )
