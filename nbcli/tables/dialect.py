"""Rewriting text that has other quotes, escapes or runs of spaces as ordinary CSV.

A character that must not act as a quote, a delimiter or a line end is hidden behind a stand-in
until the cells are parsed. Stand-ins begin with a zero byte, which no readable file has.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from nbcli.cells import arrow
from nbcli.settings import Settings
from nbcli.support import limits
from nbcli.support.errors import SpecError, shown
from nbcli.support.frozen import frozen

DELIMITERS = "\t;|,"  # a comma is the likeliest to be there by chance, so it loses ties
_DELIMITER_NAMES = {
    "tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " ",
}  # fmt: skip
_FIRST_STAND_IN = 0x0E  # the next dozen control characters are not white space
_SINGLE_QUOTED_OR_BARE = re.compile(
    r" *+(?:('(?:\\'|[^'\n]|'')*+') *+(?![^,;\t|\r\n])|([^,;\t|\r\n]++))"
)
_SPARE_SPACES = re.compile(rb'((?<![^ \n])"(?:[^"\n]|"")*+")|(?<![^ \n]) ++| ++(?=\n)')


@frozen
class Dialect:
    """How a file marks its cells. The `delimiter` is None if it has to be detected."""

    delimiter: str | None = None
    quote: str | None = '"'
    escape: str | None = None
    space_runs: bool = False

    @classmethod
    def of(cls, settings: Settings) -> "Dialect":
        """Read the dialect from the settings, and refuse one that contradicts itself."""
        given = settings.delimiter
        delimiter = None if given is None else delimiter_named(given)
        quote = None if settings.quote.lower() == "none" else settings.quote
        escape = None if settings.escape == quote else settings.escape
        for setting, mark in (("quote", quote), ("escape", escape)):
            if mark and (len(mark) > 1 or mark in f"{delimiter or DELIMITERS}\r\n\0"):
                raise SpecError(
                    f"{setting} (--{setting}) cannot be {shown(mark)}.",
                    hint="Give one character that is not the delimiter.",
                )
        return cls(delimiter, quote, escape, (given or "").lower() == "space")

    @cached_property
    def stand_ins(self) -> dict[str, str]:
        """The stand-in for each character that may have to be hidden."""
        marks = f'"\n{DELIMITERS}{self.delimiter or ""}{self.quote or ""}{self.escape or ""}'
        return {mark: "\0" + chr(_FIRST_STAND_IN + i) for i, mark in enumerate(marks)}

    @property
    def hides(self) -> bool:
        """Whether parsed cells have to be restored."""
        return self.quote != '"' or self.escape is not None

    def ordinary(self, pieces: Iterable[bytes]) -> Iterable[bytes]:
        """Rewrite pieces of text with double quotes and single delimiters."""
        return map(self._rewrite, whole_lines(pieces)) if self.hides or self.space_runs else pieces

    def _rewrite(self, data: bytes) -> bytes:
        if self.escape:
            hidden = {(self.escape + mark).encode(): to for mark, to in self.stand_ins.items()}
            escaped = b"|".join(map(re.escape, hidden))
            data = re.sub(escaped, lambda pair: hidden[pair[0]].encode(), data)
        if self.quote != '"':
            data = data.replace(b'"', self.stand_ins['"'].encode())
            data = data.replace(self.quote.encode(), b'"') if self.quote else data
        return _SPARE_SPACES.sub(rb"\1", data.replace(b"\t", b" ")) if self.space_runs else data

    def restored(self, cells: list[str]) -> list[str]:
        """Give parsed cells their hidden characters back."""
        return self.restored_array(arrow.strings(cells)).to_pylist() if self.hides else cells

    def restored_array(self, words: arrow.Strings) -> arrow.Strings:
        """Give the cells in an Arrow array their hidden characters back."""
        pairs = [('"', self.quote or '"'), *((to, mark) for mark, to in self.stand_ins.items())]
        for old, new in pairs:
            options = arrow.kernels.ReplaceSubstringOptions(old, new)
            words = arrow.call("replace_substring", words, options=options)
        return words


def has_single_quotes(text: str) -> bool:
    """Say whether many lines of a text have a cell in single quotes, and no cell denies it.

    >>> has_single_quotes("'a, b',1\\n'c',2\\n"), has_single_quotes("'s-Gravenhage,1\\n")
    (True, False)
    """
    if "'" not in text:
        return False
    cells = _SINGLE_QUOTED_OR_BARE.findall(text[: text.rfind("\n")])
    n_quoted = sum(bool(quoted) for quoted, _ in cells)
    is_denied = any(bare.startswith(("'", '"')) for _, bare in cells)
    return 4 * n_quoted >= max(text.count("\n"), 1) and not is_denied


def delimiter_named(setting: str) -> str:
    """Find the character that the `delimiter` setting stands for."""
    delimiter = _DELIMITER_NAMES.get(setting.lower(), setting)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
        raise SpecError(
            f"delimiter (--delimiter) cannot be {shown(setting)}.",
            hint="Give one ASCII character other than a quote, or tab, or space.",
        )
    return delimiter


def whole_lines(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Regroup pieces to end at line ends. A line past the limit goes on, to be refused later."""
    rest = b""
    for piece in pieces:
        rest += piece
        if end := rest.rfind(b"\n") + 1 or (len(rest) if len(rest) > limits.ROW_BYTES else 0):
            yield rest[:end]
            rest = rest[end:]
    if rest:
        yield rest
