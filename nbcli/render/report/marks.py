"""The forms that several charts share: bars, intervals, shaded cells and an axis of odds."""

import math
import re
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap, to_hex
from numpy.typing import ArrayLike

from nbcli.core.arrays import Array
from nbcli.render.report.canvas import (
    BLUE,
    GREY,
    LABEL,
    LINE,
    ORANGE,
    PALE,
    WIDTH,
    Key,
    canvas,
    fitted,
    text_width,
    widest,
)
from nbcli.render.wording import times

ROUND_FACTORS = (1.02, 1.05, 1.1, 1.2, 1.5, 2, 3, 5, 10)
MIN_SHADE_RANGE = 0.2  # nats; weaker cells stay pale

# Our orange and blue, made light enough to write on.
_SHADES = LinearSegmentedColormap.from_list("shades", ["#e28546", "white", "#4d9fd1"], 255)


def lines(labels: Sequence[str], figures: Sequence[str], axis: str, room: float = LABEL) -> Axes:
    """Make axes with a line for each label and figure, at y = 0, 1, … from the top."""
    labels = [fitted(label, room) for label in labels]
    left, right = max(widest(labels) + 10, 24), max(widest(figures) + 14, 24)
    axes = canvas(
        min(max(LINE, 130 / len(labels)), 32) * len(labels),
        left=left,
        right=right,
        top=4,
        bottom=44 if axis else 26,
    )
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


def bar_chart(
    labels: Sequence[str],
    figures: Sequence[str],
    axis: str,
    lengths: ArrayLike,
    colours: Sequence[str] = (),
) -> Axes:
    """Draw a bar from zero for each label, with its figure at the right."""
    axes = lines(labels, figures, axis)
    bars(axes, np.zeros(len(figures)), np.asarray(lengths, float), colours)
    return axes


def intervals(axes: Axes, values: ArrayLike, ends: ArrayLike, colours: Sequence[str]) -> None:
    """Draw a dot for each value, on a stroke between the ends of its interval."""
    places = np.arange(len(colours))
    axes.hlines(places, *np.transpose(ends), colours, linewidth=2)
    axes.scatter(values, places, 64, colours, edgecolors="white", zorder=3)


def shade(strength: float) -> str:
    """Pick a colour from orange at -1, through white, to blue at 1."""
    return to_hex(_SHADES((strength + 1) / 2))


def cells(
    rows: Sequence[str], columns: Sequence[str], strengths: Array, texts: Sequence[Sequence[str]]
) -> Axes:
    """Draw a matrix, with each cell's text on the `shade` of its strength."""
    rows, columns = [fitted(label) for label in rows], [fitted(label, 150) for label in columns]
    left, needed = widest(rows) + 12, widest(text for row in texts for text in row) + 6
    step = max(min((WIDTH - left - 2) / len(columns), 110), needed, 18)
    top, right, is_slanted = 24.0, 2.0, widest(columns) + 6 > step
    if is_slanted:
        top = 0.71 * widest(columns) + 20
        step = max(min((WIDTH - left - top / 2) / len(columns), step), needed, 18)
        beyond = [
            0.71 * text_width(text) - step * (i + 0.5) for i, text in enumerate(columns[::-1])
        ]
        right = max(*beyond, 0) + 8
    height = float(np.clip(150 / len(rows), LINE, 48)) * len(rows)
    width = left + step * len(columns) + right
    axes = canvas(height, width, left=left, right=right, top=top, bottom=2)
    axes.set(xlim=(0, len(columns)), ylim=(len(rows), 0))
    axes.set_axis_off()
    filled = np.argwhere(strengths != 0)
    boxes = [[(x, y), (x + 1, y), (x + 1, y + 1), (x, y + 1)] for y, x in filled]
    faces = [shade(strengths[y, x]) for y, x in filled]
    axes.add_collection(PolyCollection(boxes, facecolors=faces, linewidths=0))
    axes.hlines(range(len(rows) + 1), 0, len(columns), PALE, linewidth=0.5, clip_on=False)
    axes.vlines(range(len(columns) + 1), 0, len(rows), PALE, linewidth=0.5, clip_on=False)
    for y, (label, row) in enumerate(zip(rows, texts)):
        axes.text(-8 / step, y + 0.5, label, ha="right", va="center")
        for x, text in enumerate(row):
            if text:
                axes.text(x + 0.5, y + 0.5, text, ha="center", va="center")
    for x, label in enumerate(columns):
        place = (x + 0.5, -7 * len(rows) / height)
        side, angle = ("left", 45) if is_slanted else ("center", 0)
        axes.text(*place, label, ha=side, rotation=angle, rotation_mode="anchor")
    return axes


def odds_cells(rows: Sequence[str], columns: Sequence[str], nats: Array) -> tuple[Axes, list[Key]]:
    """Draw changes in log odds as shaded cells, with a legend. NaN leaves a cell empty."""
    darkest = max(float(np.abs(np.nan_to_num(nats)).max()), MIN_SHADE_RANGE)
    texts = [["" if np.isnan(cell) else times(cell) for cell in row] for row in nats]
    keys = [Key(times(side * darkest), shade(side)) for side in (-1.0, -0.5, 0.5, 1.0)]
    return cells(rows, columns, np.nan_to_num(nats) / darkest, texts), keys


def odds_ticks(axis: Axis, most: int) -> None:
    """Label an axis of log odds with a few round factors, such as ×2 and ÷10."""
    low, high = sorted(axis.get_view_interval())
    low, high = min(low, -0.02), max(high, 0.02)
    least = (high - low) / (most + 0.5)
    factor = next((factor for factor in ROUND_FACTORS if math.log(factor) >= least), None)
    step = math.log(10) * math.ceil(least / math.log(10)) if factor is None else math.log(factor)
    ticks = np.arange(math.ceil(low / step), math.floor(high / step) + 1) * step
    axis.set_ticks(ticks, [re.sub(r"\.0+$|(?<=\.\d)0$", "", times(tick)) for tick in ticks])
