"""Leaving lines out of a text: those that `skip_rows` names, and the footer."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from nbcli.support import limits

NEAR_END_BYTES = 4096
_COUNT_LINES = 2  # SQL Server puts the time of completion below its count of rows
# These are the last lines of psql, SQL Server, Oracle and MySQL, and of a Markdown code block.
_KNOWN_FOOTER = re.compile(
    rb"""(?<![^\n]) [ "]*+ (?P<text>
        \( (\d{1,15}) \ (?:rows?|row\(s\)) (?:\ affected)? \) | ```
        | (\d{1,15}) \ (?:rows?|row\(s\)) \ (?:selected|affected|in\ set) \.? (?:\ \([\w. ]++\))?
    ) [\s",;|]*+ (?:Completion\ time:[^\n]*+\s*+)? \Z""",
    re.VERBOSE | re.IGNORECASE,
)


@dataclass
class Ending:
    """What was found at the end of a text. It is filled in when the last piece has been read.

    `footer` is the first line that was left out, and `stated_rows` the count that it gave, if any.
    """

    lacks_line_end: bool = False
    footer: str = ""
    stated_rows: int | None = None


def without_lines(pieces: Iterable[bytes], spans: Sequence[range]) -> Iterator[bytes]:
    """Empty the lines in these spans, so that the others keep their numbers."""
    line, stop = 1, max((span.stop for span in spans), default=0)
    for piece in pieces:
        if line < stop:
            lines = piece.split(b"\n")
            for span in spans:
                inside = slice(max(span.start - line, 0), max(span.stop - line, 0))
                lines[inside] = [b""] * len(lines[inside])
            piece, line = b"\n".join(lines), line + len(lines) - 1
        if piece:
            yield piece


def without_footer(pieces: Iterable[bytes], count: int, ending: Ending) -> Iterator[bytes]:
    """Drop the last `count` lines that are not empty, and a database's count of rows above them.

    The text that is left ends in a line end.
    """
    held, spare = b"", count + _COUNT_LINES
    for piece in pieces:
        if _start_of_last(piece, spare) or len(held) > 2 * limits.ROW_BYTES:
            if held:
                yield held
            held = piece
        else:
            held += piece
            if start := _start_of_last(held, spare):
                yield held[:start]
                held = held[start:]
    end = _start_of_last(held, count) if count else len(held)
    ending.footer = held[end:].strip().partition(b"\n")[0].decode(errors="replace")
    if stated := _KNOWN_FOOTER.search(held, max(end - NEAR_END_BYTES, 0), end):
        end, ending.footer = stated.start(), stated["text"].decode()
        ending.stated_rows = int(number) if (number := stated[2] or stated[3]) else None
    if held := held[:end]:
        ending.lacks_line_end = not held.endswith(b"\n")
        yield held + b"\n" * ending.lacks_line_end


def _start_of_last(data: bytes, count: int) -> int:
    """Find where the last `count` lines that are not empty start, or 0 if no line precedes them."""
    backwards = re.compile(rb'(?:[\s,;|"]*+[^\n]++){%d}(?=\n)' % count)
    found = backwards.match(data[: -NEAR_END_BYTES - 1 : -1]) or backwards.match(data[::-1])
    return len(data) - found.end() if found else 0
