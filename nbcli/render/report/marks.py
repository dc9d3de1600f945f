"""What charts are made of: a canvas, labels, bars, shaded cells and an axis of odds.

Lengths are in CSS pixels. The browser sets the text, in fonts that matplotlib may not have. So
margins come from an estimate of each label's width, and legends are left to the page.
"""

import math
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from rich.cells import cell_len

from nbcli.core.arrays import Array
from nbcli.render.blocks import Cell, Grid, Line, brief, visible
from nbcli.render.wording import times
from nbcli.support.frozen import frozen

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

ROUND_FACTORS = (1.02, 1.05, 1.1, 1.2, 1.5, 2, 3, 5, 10)
MIN_SHADE_RANGE = 0.2  # nats; weaker cells stay pale
SHADES = 4  # of each colour, in the page's style sheet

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


@frozen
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


def lines(labels: Sequence[str], figures: Sequence[str], axis: str, room: float = LABEL) -> Axes:
    """Make axes with a line for each label and figure, at y = 0, 1, … from the top."""
    labels = [fitted(label, room) for label in labels]
    left, right = max(widest(labels) + 10, 24), max(widest(figures) + 14, 24)
    height = min(max(LINE, 130 / len(labels)), 32) * len(labels)
    axes = canvas(height, left=left, right=right, top=4, bottom=44 if axis else 26)
    inner = WIDTH - left - right
    for y, (label, text) in enumerate(zip(labels, figures)):
        place = axes.get_yaxis_transform()
        axes.text(-8 / inner, y, label, transform=place, ha="right", va="center")
        axes.text(1 + (right - 2) / inner, y, text, transform=place, ha="right", va="center")
    axes.set(ylim=(len(labels) - 0.5, -0.5), yticks=[])
    axes.set_xlabel(axis)
    axes.spines["left"].set_visible(False)
    axes.locator_params(axis="x", nbins=4)
    axes.grid(axis="x")
    return axes


def bars(axes: Axes, starts: Array, lengths: Array, colours: Sequence[str] = ()) -> None:
    """Draw a bar on each line, by default blue to the right and orange to the left.

    An infinite bar is pale, and runs to the edge under an arrowhead.
    """
    finite = np.isfinite(lengths)
    reach = np.concatenate([[0.0], starts, (starts + lengths)[finite]])
    span = float(np.ptp(reach)) or 1.0
    low = reach.min() - span * (0.3 if (lengths == -np.inf).any() else 0.03)
    high = reach.max() + span * (0.3 if (lengths == np.inf).any() else 0.03)
    ends = np.clip(starts + np.where(np.isnan(lengths), 0.0, lengths), low, high)
    colours = colours or [BLUE if length > 0 else ORANGE for length in lengths]
    faces = [colour + ("" if is_finite else "55") for colour, is_finite in zip(colours, finite)]
    axes.barh(range(len(ends)), ends - starts, 0.68, starts, color=faces)
    for y in np.flatnonzero(np.isinf(lengths)).tolist():
        head = ">" if lengths[y] > 0 else "<"
        axes.plot(ends[y], y, head, color=colours[y], markersize=8, clip_on=False)
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.set_xlim(low, high)


def bar_chart(labels: Sequence[str], figures: Sequence[str], axis: str, lengths: Array) -> Axes:
    """Draw a bar from zero for each label, with its figure at the right."""
    axes = lines(labels, figures, axis)
    bars(axes, np.zeros(len(figures)), lengths)
    return axes


def heat_map(
    header: Sequence[str],
    labels: Sequence[str],
    values: Array,
    strengths: Array,
    write: Callable[[float], str],
) -> Grid:
    """Tabulate values, shaded from orange at a strength of -1 to blue at 1. NaN is left empty."""
    rows: list[Line] = [[label] for label in labels]
    for (i, j), value in np.ndenumerate(values):
        shade = f"shade{SHADES * strengths[i, j]:z.0f}"
        rows[i].append("" if np.isnan(value) else Cell(write(value), shade))
    return Grid(header, "t", rows)


def odds_map(header: Sequence[str], labels: Sequence[str], nats: Array) -> Grid:
    """Tabulate changes in log odds as shaded factors."""
    darkest = max(float(np.abs(np.nan_to_num(nats)).max()), MIN_SHADE_RANGE)
    return heat_map(header, labels, nats, nats / darkest, times)


def odds_ticks(axis: Axis, most: int) -> None:
    """Label an axis of log odds with a few round factors, such as ×2 and ÷10."""
    low, high = sorted(axis.get_view_interval())
    low, high = min(low, -0.02), max(high, 0.02)
    least = (high - low) / (most + 0.5)
    factor = next((factor for factor in ROUND_FACTORS if math.log(factor) >= least), None)
    step = math.log(10) * math.ceil(least / math.log(10)) if factor is None else math.log(factor)
    ticks = np.arange(math.ceil(low / step), math.floor(high / step) + 1) * step
    axis.set_ticks(ticks, [re.sub(r"\.0+$|(?<=\.\d)0$", "", times(tick)) for tick in ticks])


def sides(left: str, right: str) -> list[Key]:
    """Make the legend of `bars`, given the class that each side favours."""
    return [Key(f"for {left}", ORANGE), Key(f"for {right}", BLUE)]
