"""Which graph of a model to show, and how much of it."""

from nbcli.explaining.description import Description
from nbcli.render.blocks import left_out
from nbcli.render.report.canvas import Chart, quoted
from nbcli.render.report.layouts import Link, arcs, forest
from nbcli.support.errors import listed

MAX_NODES = 40
MAX_ARCS = 20  # with more, arcs are hard to follow


def network_chart(described: Description) -> Chart | None:
    """Draw the edges between features, else the strongest dependences, else the class's edges."""
    overview, target = described.overview, quoted(described.overview.target)
    if overview.edges:
        return _directed(
            [Link(*edge, nats) for edge, nats in zip(overview.edges, described.strengths)]
        )
    if links := [Link(*pair) for pair in described.dependences]:
        kept = _strongest(links)[:MAX_ARCS]
        caption = f"There is no single graph. Arcs join features that go together, given {target}."
        return Chart("The strongest dependences", arcs(kept, False), caption + _key(kept, links))
    # A latent class is no column, so a feature may have its name.
    root = overview.target + " (latent)" * any(
        view.name == overview.target for view in described.features
    )
    if links := [Link(root, view.name, view.information) for view in described.features]:
        kept = _strongest(links)[:MAX_ARCS]
        caption = f"Arrows lead from {target} to the features."
        return Chart(
            "The network", forest(kept, {}) or arcs(kept, True), caption + _key(kept, links)
        )
    return None


def _directed(links: list[Link]) -> Chart:
    """Draw a graph. In a large one each feature hangs from its strongest parent alone."""
    caption = "Arrows lead from parent to child. The class, a parent of all, is not drawn."
    parents: dict[str, list[Link]] = {}
    for link in sorted(links, key=lambda link: -link.nats):
        parents.setdefault(link.end, []).append(link)
    notes = {
        child: "+ " + listed([link.start for link in inward[1:]], 2)
        for child, inward in parents.items()
        if inward[1:]
    }
    firsts = [inward[0] for inward in parents.values()]
    kept = _strongest(firsts)
    if (not notes or len(links) > MAX_ARCS) and (axes := forest(kept, notes)):
        caption += " A feature's weaker parents are named under it, after a +." * bool(notes)
        return Chart("The network", axes, caption + _key(kept, firsts))
    kept = _strongest(links)[: 2 * MAX_ARCS]
    return Chart("The network", arcs(kept, True), caption + _key(kept, links))


def _strongest(links: list[Link]) -> list[Link]:
    kept, nodes = list[Link](), set[str]()
    for link in sorted(links, key=lambda link: -link.nats):
        nodes |= {link.start, link.end}
        if len(nodes) > MAX_NODES:
            break
        kept.append(link)
    return kept


def _key(kept: list[Link], links: list[Link]) -> str:
    rest = left_out(len(links) - len(kept), "line", "they are weaker")
    return f" A thicker line carries more information, up to {kept[0].nats:z.3f} nats. {rest}"
