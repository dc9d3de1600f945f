"""A model's graph as an arc diagram: a column of names, so that no edge passes behind one."""

import numpy as np

from nbcli.explaining.description import Description
from nbcli.render.blocks import left_out
from nbcli.render.report import marks
from nbcli.render.report.marks import BLUE, Chart, quoted

MAX_ARCS = 30  # with more, arcs are hard to follow

Link = tuple[str, str, float]  # two names, and the information that they share, in nats


def network_chart(described: Description) -> Chart | None:
    """Draw the edges between features, else the strongest dependences, else the class's edges."""
    target = quoted(described.target)
    if links := described.links:
        caption = "Arrows lead from parent to child. The class, a parent of all, is not drawn."
        return _arc_diagram("The network", caption, links, is_directed=True)
    if links := described.dependences:
        caption = f"There is no single graph. Arcs join features that go together, given {target}."
        return _arc_diagram("The strongest dependences", caption, links, is_directed=False)
    # A latent class is no column, so a feature may have its name.
    is_taken = any(view.name == described.target for view in described.features)
    root = described.target + " (latent)" * is_taken
    if links := [(root, view.name, view.information) for view in described.features]:
        caption = f"Arrows lead from {target} to the features."
        return _arc_diagram("The network", caption, links, is_directed=True)
    return None


def _arc_diagram(title: str, caption: str, links: list[Link], is_directed: bool) -> Chart:
    kept = sorted(links, key=lambda link: -link[2])[:MAX_ARCS]
    names, most = _node_order(kept), kept[0][2]
    axes = marks.lines(names, [""] * len(names), "")
    axes.set(xlim=(-0.03, 1.02), frame_on=False, xticks=[])
    angles = np.linspace(0, np.pi, 40)
    # Arcs leave a name below its middle and arrive above it, so that the two do not merge.
    offset = 0.18 * is_directed
    for first, second, nats in kept:
        start, end = names.index(first) + offset, names.index(second) - offset
        width = (abs(end - start) / len(names)) ** 0.5
        strength = max(nats, 0.0) / (most or 1.0)
        x, y = width * np.sin(angles), start + (end - start) * (1 - np.cos(angles)) / 2
        axes.plot(x, y, color=BLUE, linewidth=0.8 + 3 * strength, alpha=0.4 + 0.45 * strength)
        if is_directed:
            axes.plot(0, end, "<", color=BLUE, markersize=8, markeredgewidth=0)
    caption += f" A thicker line carries more information, up to {most:z.3f} nats. "
    return Chart(title, axes, caption + left_out(len(links) - len(kept), "line", "they are weaker"))


def _node_order(links: list[Link]) -> list[str]:
    """Order the names to keep strong arcs short: each link joins the chains of its ends."""
    chains = {name: [name] for link in links for name in link[:2]}
    for start, end, _ in links:
        if (first := chains[start]) is not (second := chains[end]):
            joined = first[:: 1 if 2 * first.index(start) >= len(first) - 1 else -1]
            joined += second[:: 1 if 2 * second.index(end) < len(second) else -1]
            chains |= dict.fromkeys(joined, joined)
    return list(dict.fromkeys(name for chain in chains.values() for name in chain))
