"""A number's effect as a curve, above a histogram of the rows."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from nbcli.core.arrays import Array
from nbcli.learning.records.reliance import Effect
from nbcli.render.report import marks
from nbcli.render.report.canvas import BLUE, GREY, INK, ORANGE, PALE, Key, canvas, fitted, widest
from nbcli.render.wording import ends_of

CURVE_HEIGHT, HISTOGRAM_HEIGHT, GAP, TICKS_HEIGHT = 140, 30, 8, 26
MARGIN = 50  # at either side, which half of a tick's label may use
MAX_WIDTH_SHARE = 0.45  # of the axis; one bin that is wider would squeeze the rest together


def effect_curve(
    effect: Effect, leads: Array, keys: Sequence[Key], is_date: bool
) -> tuple[Axes, bool]:
    """Draw `leads`, (bins, lines), and say whether uneven bins had to be spaced evenly.

    With no `keys` there is one line, shaded by the side that it is on.
    """
    n_bins = len(effect.labels) - effect.has_missing
    rows, leads = np.array(effect.rows[:n_bins]), leads[:n_bins]
    places = np.arange(n_bins, dtype=float)
    lows, middles, highs = np.array(effect.spans).T if effect.spans else (places,) * 3
    steps = np.diff([lows[0], *middles, highs[-1]])
    is_even = n_bins > 3 and bool(steps.max() > MAX_WIDTH_SHARE * steps.sum())
    if is_even:
        lows = middles = highs = places
    below = HISTOGRAM_HEIGHT + GAP + TICKS_HEIGHT
    axes = canvas(CURVE_HEIGHT, left=MARGIN, right=MARGIN, top=8, bottom=below)
    axes.axhline(0, color=GREY, linewidth=0.8)
    for key, line in zip(keys or [Key("", INK)], leads.T):
        axes.plot(middles, line, linewidth=1.8, marker="o", markersize=3, **key.pen)
    for colour, side in () if keys else ((BLUE, leads[:, 0] > 0), (ORANGE, leads[:, 0] < 0)):
        axes.fill_between(middles, leads[:, 0], where=side, interpolate=True, fc=colour, alpha=0.3)
    margin = 0.02 * (highs[-1] - lows[0])
    axes.set(xlim=(lows[0] - margin, highs[-1] + margin), xticks=[])
    axes.spines[["left", "bottom"]].set_visible(False)
    marks.odds_ticks(axes.yaxis, 5)
    axes.grid(axis="y")

    histogram = _histogram(axes, lows, highs, rows)
    if is_even or is_date or not effect.spans:
        _tick_bins(histogram, effect.labels[:n_bins], lows)
    else:
        histogram.xaxis.set_major_formatter(lambda value, _: f"{value:z,.10g}")
        room = widest(f"{tick:,.10g}" for tick in histogram.get_xticks()) + 24
        histogram.locator_params(axis="x", nbins=int(np.clip(axes.bbox.width // room, 2, 7)))
    return axes, is_even


def _histogram(curve: Axes, lows: Array, highs: Array, rows: Array) -> Axes:
    """Draw the rows under a curve: a stroke for each single value, or else a density."""
    box, height = curve.get_position(), curve.figure.bbox.height
    place = (box.x0, TICKS_HEIGHT / height, box.width, HISTOGRAM_HEIGHT / height)
    axes = curve.figure.add_axes(place, facecolor="none")
    if (lows == highs).all():
        width = max(np.diff(lows).min() * 0.8, (highs[-1] - lows[0]) / 100)
        axes.bar(lows, rows, min(width, (highs[-1] - lows[0]) / 25), color=PALE)
    else:
        edges = np.array([lows[0], *(highs[:-1] + lows[1:]) / 2, highs[-1]])
        density = rows / np.maximum(np.diff(edges), (edges[-1] - edges[0]) / 100)
        axes.stairs(density, edges, fill=True, color=PALE)
    axes.text(-0.02, 0.3, "rows", transform=axes.transAxes, ha="right", color=GREY)
    axes.set(xlim=curve.get_xlim(), yticks=[])
    axes.spines["left"].set_visible(False)
    return axes


def _tick_bins(axes: Axes, labels: Sequence[str], places: Array) -> None:
    """Label as many bins by their lowest values as there is room for."""
    texts = [fitted(ends_of(label)[0], 2 * MARGIN) for label in labels]
    room = (1.5 * widest(texts) + 10) / axes.bbox.width * np.ptp(axes.get_xlim())
    kept = [0]
    for i in range(1, len(texts)):
        if places[i] - places[kept[-1]] >= room:
            kept.append(i)
    axes.set_xticks(places[kept], [texts[i] for i in kept])
