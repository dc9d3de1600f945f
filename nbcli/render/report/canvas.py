"""What every chart is drawn on. Lengths are in CSS pixels.

The browser sets the text, in fonts that matplotlib may not have. So margins come from an estimate
of each label's width, and legends are left to the page, where they can wrap.
"""

import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from rich.cells import cell_len

from nbcli.render.blocks import brief, visible

WIDTH = 420  # still legible when a phone shrinks it
FONT = 12
LINE = 21  # of a chart that has one for each label
LABEL = 170  # the most room that a label gets

# From Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
BLUE, ORANGE = "#0072b2", "#d55e00"
COLOURS = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
DASHES = ((), (4, 1.5), (1, 1.2), (5, 1.2, 1, 1.2), (2.5, 2.5), (8, 2))
INK, GREY, PALE = "#1f2933", "#616e7c", "#c5ccd3"

# How much wider than a digit some signs are in Helvetica or DejaVu Sans, in ems.
_EXTRA_WIDTHS = {
    "[W@…]": 0.45,
    "[Mm%]": 0.3,
    "[A-HK-LN-VX-Zw&#+<=>^~]": 0.18,
    "[Iijlft.,:;' ]": -0.25,
}

_STYLE: Any = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": FONT,
    "text.color": INK,
    "axes.labelcolor": GREY,
    "axes.edgecolor": PALE,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "grid.color": "#e9ecef",
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 6,
    "ytick.major.pad": 6,
}


class Key(NamedTuple):
    """An entry of a legend: a line with these dashes, or with None a patch."""

    label: str
    colour: str
    dashes: tuple[float, ...] | None = None

    @classmethod
    def nth(cls, number: int, label: str) -> "Key":
        """Make the key of one of several lines. They differ in their dashes too, for print."""
        return cls(label, COLOURS[number], DASHES[number])

    @property
    def pen(self) -> dict[str, Any]:
        """The keywords that make `Axes.plot` draw this line."""
        return {"color": self.colour, "linestyle": (0, self.dashes) if self.dashes else "-"}


@dataclass(frozen=True)
class Chart:
    """A drawing, with a caption that says how to read it."""

    title: str
    axes: Axes
    caption: str
    legend: Sequence[Key] = ()


@contextmanager
def drawing() -> Iterator[None]:
    """Draw in our style, whatever the user's matplotlibrc, with no complaints about fonts."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def canvas(height: float, *, left: float, right: float, top: float, bottom: float) -> Axes:
    """Make axes of this height, with margins for their labels."""
    whole = top + height + bottom
    figure = Figure((WIDTH / 72, whole / 72), dpi=72, frameon=False)
    box = (left / WIDTH, bottom / whole, 1 - (left + right) / WIDTH, height / whole)
    return figure.add_axes(box, facecolor="none")


def text_width(text: str) -> float:
    """Estimate how wide a browser sets this text, erring on the wide side."""
    extra = sum(ems * len(re.findall(letters, text)) for letters, ems in _EXTRA_WIDTHS.items())
    return FONT * (0.56 * cell_len(text) + extra)


def widest(texts: Iterable[str]) -> float:
    """Estimate the width of the widest text."""
    return max(map(text_width, texts), default=0.0)


def fitted(text: str, room: float = LABEL) -> str:
    """Fit a user's text into a label. It loses its middle, as names often differ at the end.

    >>> fitted("123456789", 40)  # four digits of 6.7 pixels, and an ellipsis of 12.1
    '12…89'
    """
    text = re.sub("[\ufffe\uffff]", "\ufffd", visible(text))  # XML cannot hold these two
    short, kept = text, min(len(text), 60)
    while text_width(short) > room and kept > 2:
        kept -= 1
        short = f"{text[: (kept + 1) // 2]}…{text[-(kept // 2) :]}"
    return short


def named(text: str) -> str:
    """Make a user's text short and printable, for a caption, a legend or an axis."""
    return visible(brief(text, 48))


def quoted(text: str) -> str:
    """Shorten and quote a user's text, where it could be taken for a word of the sentence."""
    return f"“{named(text)}”"
