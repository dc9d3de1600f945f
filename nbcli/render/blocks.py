"""Sentences and tables: a result before it is written as text, Markdown or HTML."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from nbcli.support.errors import counted

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class Cell(NamedTuple):
    """Text with a style: Rich's, or a page's class. `below` is a fainter second line."""

    text: str
    style: str = ""
    below: str = ""


Line = list[Cell | str]


@dataclass
class Grid:
    """A table. `kinds` has a letter for each column: t for text, which may wrap, n for a number
    and b for a bar, which never do. Columns past the last letter are numbers. If the table is
    split, each part repeats the first `keys` columns. An empty row starts a new section."""

    header: Sequence[Cell | str]
    kinds: str
    rows: Sequence[Sequence[Cell | str]]
    keys: int = 1
    title: str = ""
    footer: str = ""

    def __post_init__(self) -> None:
        self.kinds, self.footer = self.kinds.ljust(len(self.header), "n"), self.footer.strip()


Block = Cell | Grid


def visible(text: str) -> str:
    r"""Spell out control characters, so that a terminal shows them and does not obey them.

    >>> print(visible("a\x1b[2Jb"))
    a\x1b[2Jb
    """
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def brief(text: str, width: int = 60) -> str:
    """Put a long text on one line, and cut it short. This is not for numbers."""
    text = " ".join(text.split()) if len(text) > width or "\n" in text else text
    return text if len(text) <= width else text[: width - 1] + "…"


def figure(value: float, decimals: int = 4) -> str:
    """Write a number with fixed decimals, or in scientific notation if it is huge.

    >>> figure(-3.88386), figure(-1e-9), figure(float("-inf")), figure(float("nan"))
    ('-3.8839', '0.0000', '-inf', 'n/a')
    """
    if math.isnan(value):
        return "n/a"
    return f"{value:z.{decimals}{'e' if abs(value) >= 1e9 else 'f'}}"


def probability(value: float) -> str:
    """Write a probability. A tiny one is not shown as zero.

    >>> probability(0.25), probability(3.21e-9), probability(0.0)
    ('0.2500', '3.2e-09', '0.0000')
    """
    return f"{value:.1e}" if 0 < value < 5e-5 else f"{value:.4f}"


def amount(value: float) -> str:
    """Write a count, which weights can make fractional."""
    return f"{value:,.0f}" if abs(value - round(value)) < 1e-9 else f"{value:,.2f}"


def bar(share: float, width: int) -> str:
    """Draw a bar for a share from 0 to 1, in eighths of a character."""
    whole, eighths = divmod(round(min(share, 1.0) * width * 8), 8)
    return "█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip()


def left_out(number: int, what: str, how: str) -> str:
    """Say how many rows or columns a table leaves out, and how to see them."""
    return f"{counted(number, f'more {what}')} left out; {how}." if number > 0 else ""


def footnotes(notes: Iterable[str]) -> list[Cell]:
    """Make faint sentences of some notes."""
    return [Cell(note, "dim") for note in notes]


def failed_gates(failures: Iterable[str]) -> list[Cell]:
    """Make a bold sentence of each failed gate's message."""
    return [Cell(f"Failed: {failure}.", "bold") for failure in failures]
