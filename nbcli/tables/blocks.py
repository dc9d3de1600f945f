"""Cutting CSV text into blocks of whole records, which can be parsed apart.

A line end ends a record if an even number of quotes come before it. That holds only where quotes
are regular, as in RFC 4180, so text with others (`5" pipe`, `a, "b, c"`) is first rewritten.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from nbcli.core.arrays import Array
from nbcli.support import limits
from nbcli.support.errors import DataError
from nbcli.tables.decoding import NEWLINE, count_lines

QUOTE = ord('"')
ESCAPE_HINT = "If a backslash escapes the quotes, pass --escape '\\'."
_QUOTE_HINT = (
    'Close the quote; one inside a quoted cell is written twice: "". If the file quotes no cells, '
    "pass --quote none."
)


class OpenEndError(DataError):
    """A text ends inside a quoted cell."""


class Block(NamedTuple):
    """Whole records with regular quotes, and the line that the first is on."""

    data: bytes
    line: int


def blocks(pieces: Iterable[bytes], name: str, delimiter: str, line: int) -> Iterator[Block]:
    """Regroup pieces of text, which start on `line`, into blocks."""
    rest = b""
    for piece in pieces:
        end = piece.rfind(b"\n") + 1
        if not end:
            rest += piece
        else:
            data = b"".join((rest, memoryview(piece)[:end]))
            data, unfinished = _whole_records(data, name, delimiter, line)
            rest = unfinished + piece[end:]
            if data:
                yield Block(data, line)
                line += count_lines(data)
        if len(rest) > limits.ROW_BYTES:
            raise too_long(name, line)
    if rest:
        quotes = np.flatnonzero(np.frombuffer(rest, np.uint8) == QUOTE)
        opening = quotes[::2][np.append(True, quotes[2::2] - quotes[1::2] > 1)][-1]
        raise OpenEndError(*_unclosed(name, delimiter, rest, int(opening), line).args)


def too_long(name: str, line: int) -> DataError:
    """Make the error for a row past the limit."""
    return DataError(
        f"{name}, line {line}: the row is longer than the limit of {limits.ROW_BYTES >> 20} MB.",
        hint="Look for a quote there that is never closed (--quote none), or shorten the cell.",
    )


def outside_quotes(text: Array, byte: int, quotes: Array) -> Array:
    """Find where a byte occurs in regular text, other than in quoted cells."""
    places = np.flatnonzero(text == byte)
    return places[np.searchsorted(quotes, places) % 2 == 0] if len(quotes) else places


def _whole_records(data: bytes, name: str, delimiter: str, line: int) -> tuple[bytes, bytes]:
    """Split whole lines into regular records, and a last one whose quote is still open."""
    if b'"' not in data:
        return data, b""
    text = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(text == QUOTE)
    may_touch = np.zeros(256, bool)
    may_touch[[ord(delimiter), NEWLINE, QUOTE]] = True
    # Before the first byte comes the last, which is a line end.
    if not (may_touch[text[quotes[::2] - 1]].all() and may_touch[text[quotes[1::2] + 1]].all()):
        data = _regular(data, name, delimiter, line)
        text = np.frombuffer(data, np.uint8)
        quotes = np.flatnonzero(text == QUOTE)
    if len(quotes) % 2 == 0:
        return data, b""
    ends = outside_quotes(text, NEWLINE, quotes)
    end = int(ends[-1]) + 1 if len(ends) else 0
    return data[:end], data[end:]


def _regular(data: bytes, name: str, delimiter: str, line: int) -> bytes:
    """Drop the spaces around quoted cells, and quote the cells that merely contain quotes."""
    mark = delimiter.encode()
    spaces = b" \t".replace(mark, b"")
    pattern = rb"""(?<![^%(mark)b\n]) (?:
        [%(spaces)b]*+ (?P<quoted> " (?:[^"]++|"")*+ ) (?: (?P<closed>") [^%(mark)b\n]*+ | \Z )
        | [^%(mark)b\n"]++ " [^%(mark)b\n]*+
    )""" % {b"mark": re.escape(mark), b"spaces": re.escape(spaces)}

    def rewrite(cell: re.Match[bytes]) -> bytes:
        if (quoted := cell["quoted"]) is not None:
            if cell["closed"] is None:
                return quoted
            if not data[cell.end("closed") : cell.end()].strip():
                return quoted + b'"'
            if quoted.endswith(b"\\"):
                where = f"{name}, line {line + count_lines(data[: cell.start()])}"
                raise DataError(f'{where}: a quoted cell goes on after \\".', ESCAPE_HINT)
            if mark in quoted or b"\n" in quoted:  # it was closed by another cell's opening quote
                raise _unclosed(name, delimiter, data, cell.start("quoted"), line)
        return b'"' + cell[0].replace(b'"', b'""') + b'"'

    return re.sub(pattern, rewrite, data, flags=re.VERBOSE)


def _unclosed(name: str, delimiter: str, data: bytes, opening: int, line: int) -> DataError:
    before = re.sub(rb'"[^"]*"', b"", data[:opening]).rpartition(b"\n")[2]
    return DataError(
        f"{name}, line {line + count_lines(data[:opening])}, "
        f"column {before.count(delimiter.encode()) + 1}: a quote opens and is not closed.",
        hint=f"{ESCAPE_HINT} {_QUOTE_HINT}" if b'\\"' in data else _QUOTE_HINT,
    )
