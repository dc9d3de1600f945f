"""The forms that several charts share: bars, shaded cells and an axis of odds."""

import math
import re
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from nbcli.core.arrays import Array
from nbcli.render.blocks import Cell, Grid, Line
from nbcli.render.report.canvas import (
    BLUE,
    GREY,
    LABEL,
    LINE,
    ORANGE,
    WIDTH,
    canvas,
    fitted,
    widest,
)
from nbcli.render.wording import times

ROUND_FACTORS = (1.02, 1.05, 1.1, 1.2, 1.5, 2, 3, 5, 10)
MIN_SHADE_RANGE = 0.2  # nats; weaker cells stay pale
SHADES = 4  # of each colour, in the page's style sheet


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
