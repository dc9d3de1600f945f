"""Charts of what a model relies on: importances, effects and interactions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from nbcli.core.arrays import Array, ranking
from nbcli.explaining.description import Description
from nbcli.learning.records.reliance import MIN_IMPORTANCE, Effect, Interaction, Reliance
from nbcli.render.blocks import Block, Cell, Grid, left_out
from nbcli.render.models import used_parts
from nbcli.render.report import marks
from nbcli.render.report.marks import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    ORANGE,
    PALE,
    Chart,
    Key,
    named,
    quoted,
)
from nbcli.render.wording import EffectWords, ends_of, percent, times
from nbcli.support.errors import counted

MAX_BARS = 24
MAX_FEATURES = 40
MAX_CLASSES = 12
MAX_HEAT_MAPS = 6
MIN_CURVE_BINS = 3
MAX_LISTED_BINS = 12  # a calendar with more, the hours of a day, is drawn as a curve
CURVE_HEIGHT, HISTOGRAM_HEIGHT, GAP, TICKS_HEIGHT = 140, 30, 8, 26
MARGIN = 50  # at either side, which half of a tick's label may use
MAX_WIDTH_SHARE = 0.45  # of the axis; one bin that is wider would squeeze the rest together


class RelianceCharts:
    """Draws a summary. With two classes, every chart favours the focus upwards or to the right."""

    def __init__(self, described: Description, reliance: Reliance, focus: str | None) -> None:
        self.described, self.reliance = described, reliance
        self.words = words = EffectWords(described.target, reliance.classes, reliance.prior, focus)
        self.names = names = [named(words.name(c)) for c in range(len(reliance.classes))]
        self.is_binary, self.odds_label = len(names) == 2, f"odds of {names[words.focus_code]}"
        self.sides = marks.sides(names[words.focus_code - 1], names[words.focus_code])

    def importance(self) -> Chart:
        """Draw a bar for each of the most important features."""
        features = self.described.features
        views = features[:MAX_BARS]
        shares = np.array([view.importance for view in views])
        names, figures = [view.name for view in views], list(map(percent, shares))
        axes = marks.bar_chart(names, figures, "importance, %", 100 * shares)
        caption = "Each feature's share of all that moves the model's predictions. "
        caption += left_out(len(features) - len(views), "feature", "they matter less")
        return Chart(f"What decides {quoted(self.described.target)}", axes, caption)

    def effects(self) -> Iterator[Chart | Block]:
        """Draw each feature that the model uses, and each part of a date that matters."""
        features = self.described.features
        views = [view for view in features if view.importance][:MAX_FEATURES]
        for view in views:
            assert view.effect is not None
            share = f"Importance {percent(view.importance or 0.0)}"
            parts = ", ".join(
                f"{named(name)} {percent(part)}" for name, part in used_parts(view)[:3]
            )
            share += f" ({parts})." if parts else "."
            if view.effect.labels:
                yield self._effect(view.name, view.effect, view.type, share)
            for name, effect in view.calendar.items():
                if view.parts.get(name, 0.0) >= MIN_IMPORTANCE:
                    yield self._effect(name, effect, "calendar", f"A part of {quoted(view.name)}.")
        if rest := left_out(len(features) - len(views), "feature", "they matter less"):
            yield Cell(rest, "dim")

    def heat_maps(self) -> Iterator[Grid]:
        """Draw each strong interaction."""
        return map(self._heat_map, self.reliance.interactions[:MAX_HEAT_MAPS])

    def _shown_classes(self, limit: int) -> tuple[list[int], str]:
        """Pick the focus and the largest classes, and say how many others there are."""
        order = ranking(self.reliance.prior).tolist()
        if self.words.focus is not None:
            order.sort(key=lambda c: c != self.words.focus_code)
        return sorted(order[:limit]), left_out(len(order) - limit, "class", "they are smaller")

    def _effect(self, title: str, effect: Effect, kind: str, start: str) -> Chart | Grid:
        n_values = len(effect.labels) - effect.has_missing
        is_long_calendar = kind == "calendar" and n_values > MAX_LISTED_BINS
        if is_long_calendar or len(effect.spans) >= MIN_CURVE_BINS:
            return self._curve(title, effect, kind == "date", start)
        order = np.arange(len(effect.labels))
        if self.is_binary:
            leads = self.words.leads(effect.log)[:, self.words.focus_code]
            if kind in ("categorical", "text"):
                n_common = n_values - effect.has_other
                order[:n_common] = np.argsort(-leads[:n_common], kind="stable")
            figures = [f"{times(leads[i])}  ({effect.rows[i]:,})" for i in order]
            labels = [effect.labels[i] for i in order]
            axes = marks.bar_chart(labels, figures, self.odds_label, leads[order])
            marks.odds_ticks(axes.xaxis, 3)
            caption = f"{start} Each value's effect on the odds, with its rows in brackets."
            return Chart(title, axes, caption, self.sides)
        shown, others = self._shown_classes(MAX_CLASSES)
        labels = [f"{label} ({rows:,})" for label, rows in zip(effect.labels, effect.rows)]
        leads = self.words.leads(effect.log)[:, shown]
        table = marks.odds_map([title, *(self.reliance.classes[c] for c in shown)], labels, leads)
        caption = f"{start} Each value's effect on each class's odds, with its rows in brackets."
        return replace(table, title=title, footer=f"{caption} {others}")

    def _curve(self, title: str, effect: Effect, is_date: bool, start: str) -> Chart:
        shown, others = self._shown_classes(len(COLOURS))
        keys = [Key.nth(place, self.names[c]) for place, c in enumerate(shown)]
        if self.is_binary:
            shown, keys = [self.words.focus_code], []
        leads = self.words.leads(effect.log)[:, shown]
        axes, is_even = _draw_curve(effect, leads, keys, is_date)
        whose = f"the {self.odds_label}" if self.is_binary else "each class's odds"
        caption = f"{start} The effect on {whose}, above the number of rows."
        caption += " The bins are evenly spaced, whatever their widths." * is_even
        if effect.has_missing:
            c = int(np.argmax(leads[-1]))
            caption += f" Missing in {counted(effect.rows[-1], 'row')}: {times(leads[-1, c])}"
            caption += "." if self.is_binary else f" for {self.names[shown[c]]}."
        return Chart(title, axes, f"{caption} {others}", keys or self.sides)

    def _heat_map(self, pair: Interaction) -> Grid:
        c = self.words.focus_code
        if not self.is_binary and self.words.focus is None:
            c = int(np.argmax(np.tensordot(pair.rows, np.abs(pair.log), 2) * self.reliance.prior))
        leads = np.where(pair.rows > 0, self.words.leads(pair.log)[..., c], np.nan)
        (first, second), labels = pair.axes, pair.labels
        if len(labels[1]) > len(labels[0]):  # a page has more room downwards
            first, second, labels, leads = second, first, labels[::-1], leads.T
        table = marks.odds_map([first, *labels[1]], labels[0], leads)
        caption = (
            f"Importance {percent(pair.importance)}. Rows are {quoted(first)}, and columns "
            f"{quoted(second)}. A cell is what the two do together to the odds of {self.names[c]}, "
            "beyond their separate effects."
        )
        caption += " No row lies in an empty cell." * bool(np.isnan(leads).any())
        return replace(table, title=f"{named(first)} and {named(second)}", footer=caption)


def _draw_curve(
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
    axes = marks.canvas(CURVE_HEIGHT, left=MARGIN, right=MARGIN, top=8, bottom=below)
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
        room = marks.widest(f"{tick:,.10g}" for tick in histogram.get_xticks()) + 24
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
    texts = [marks.fitted(ends_of(label)[0], 2 * MARGIN) for label in labels]
    room = (1.5 * marks.widest(texts) + 10) / axes.bbox.width * np.ptp(axes.get_xlim())
    kept = [0]
    for i in range(1, len(texts)):
        if places[i] - places[kept[-1]] >= room:
            kept.append(i)
    axes.set_xticks(places[kept], [texts[i] for i in kept])
