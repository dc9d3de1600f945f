"""Two ways to draw a graph. Both take its links from the strongest down."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyBboxPatch, PathPatch
from matplotlib.path import Path

from nbcli.core.arrays import starts_of
from nbcli.render.report.canvas import BLUE, GREY, WIDTH, canvas, fitted, text_width, widest

MAX_TREE_WIDTH = 1300
ROW, GAP, PADDING = 28, 34, 7

Point = tuple[float, float]


class Link(NamedTuple):
    """An edge or a dependence, with the information that its ends share."""

    start: str
    end: str
    nats: float


def forest(links: list[Link], notes: Mapping[str, str]) -> Axes | None:
    """Draw trees that grow from left to right, or give None if they are too deep for a page.

    Each leaf has a row, each parent is level with its middle child, and a note goes under its node.
    """
    children = {link.end for link in links}
    depths: dict[str, int] = {}
    rows: dict[str, float] = {}
    leaves: list[str] = []

    def place(name: str, depth: int) -> float:
        below = [place(link.end, depth + 1) for link in links if link.start == name]
        depths[name], rows[name] = depth, (below[0] + below[-1]) / 2 if below else len(leaves)
        leaves.extend([] if below else [name])
        return rows[name]

    for root in dict.fromkeys(link.start for link in links if link.start not in children):
        place(root, 0)
    labels, levels = {name: fitted(name, 150) for name in rows}, range(max(depths.values()) + 1)
    gap = GAP * (2 if len(levels) <= 2 else 1)
    notes = {name: fitted(notes[name], 150) for name in rows if name in notes}
    sizes = {name: widest([labels[name], notes.get(name, "")]) for name in rows}
    widths = [max(sizes[name] for name in rows if depths[name] == d) for d in levels]
    lefts = starts_of(np.ceil(widths) + 2 * PADDING + gap) + 2
    if (width := lefts[-1] - gap + 2) > MAX_TREE_WIDTH:
        return None
    pitch = ROW + 16 * bool(notes)
    axes = _sheet(width, len(leaves) * pitch + 8 * bool(notes))
    starts = {name: (float(lefts[depths[name]]), (rows[name] + 0.5) * pitch) for name in rows}
    ends = {name: _node(axes, labels[name], *starts[name]) for name in rows}
    for name, note in notes.items():
        axes.text(starts[name][0] + 2, starts[name][1] + 23, note, color=GREY, fontsize=11)
    for link in links:
        (x, y), (to_x, to_y) = ends[link.start], starts[link.end]
        bend, to_x = to_x - gap, to_x - 6
        middle = (bend + to_x) / 2
        points = [(x, y), (bend, y), (middle, y), (middle, to_y), (to_x, to_y)]
        _edge(axes, points, link.nats / (links[0].nats or 1.0), ">")
    return axes


def arcs(links: list[Link], is_directed: bool) -> Axes:
    """Draw a column of names joined by arcs, so that no edge passes behind a name."""
    order = _chained(links)
    labels = [fitted(name) for name in order]
    left = widest(labels) + 2 * PADDING + 2
    axes = _sheet(WIDTH, len(order) * ROW)
    for row, label in enumerate(labels):
        _node(axes, label, 2, (row + 0.5) * ROW, left - 2)
    spans = [abs(order.index(link.start) - order.index(link.end)) for link in links]
    for link, span in zip(links, spans):
        # Arcs leave a name below its middle and arrive above it, so that the two do not merge.
        apart = 4 * is_directed
        y, to_y = ((order.index(name) + 0.5) * ROW for name in link[:2])
        far = left + 16 + (WIDTH - left - 24) / 0.78 * (span / max(*spans, 6)) ** 0.75
        points = [(left, y + apart), (left, y + apart), (far, y + apart), (far, to_y - apart)]
        points.append((left + 6 * is_directed, to_y - apart))
        _edge(axes, points, link.nats / (links[0].nats or 1.0), "<" * is_directed)
    return axes


def _chained(links: list[Link]) -> list[str]:
    """Order the names to keep strong arcs short: each link joins the chains of its ends."""
    chains = {name: [name] for link in links for name in link[:2]}
    for start, end, _ in links:
        if (first := chains[start]) is not (second := chains[end]):
            joined = first[:: 1 if 2 * first.index(start) >= len(first) - 1 else -1]
            joined += second[:: 1 if 2 * second.index(end) < len(second) else -1]
            chains |= dict.fromkeys(joined, joined)
    return list(dict.fromkeys(name for chain in chains.values() for name in chain))


def _sheet(width: float, height: float) -> Axes:
    axes = canvas(height, width)
    axes.set(xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    return axes


def _node(axes: Axes, label: str, x: float, y: float, width: float = 0) -> Point:
    """Draw a name from this point rightwards, and give the point where its box ends."""
    width = width or text_width(label) + 2 * PADDING
    shape = "round,pad=0,rounding_size=6"
    axes.add_artist(FancyBboxPatch((x, y - 11), width, 22, shape, fc="#eef5fa", ec="#9cc3dd"))
    axes.text(x + width / 2, y, label, ha="center", va="center")
    return x + width, y


def _edge(axes: Axes, points: Sequence[Point], strength: float, head: str) -> None:
    """Draw a straight stretch and then a cubic curve. `strength` is at most 1."""
    strength = max(strength, 0.0)
    path = Path(points, [Path.MOVETO, Path.LINETO, *[Path.CURVE4] * 3])
    width, alpha = 0.8 + 3 * strength, 0.4 + 0.45 * strength
    axes.add_artist(PathPatch(path, fill=False, color=BLUE, linewidth=width, alpha=alpha))
    if head:
        axes.plot(*points[-1], head, color=BLUE, markersize=7 + 2 * strength, markeredgewidth=0)
