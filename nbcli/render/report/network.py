"""Which graph of a model to show, and how much of it."""

from nbcli.explaining.description import Description
from nbcli.render.blocks import left_out
from nbcli.render.report.canvas import Chart, quoted
from nbcli.render.report.layouts import Link, arcs, forest
from nbcli.support.errors import listed

MOST_NODES = 40
FEW_LINKS = 20  # with more, arcs are hard to follow


def network_chart(described: Description) -> Chart | None:
    """The edges between features, else the strongest dependences, else the class's own edges."""
    own, target = described.overview, quoted(described.overview.target)
    if own.edges:
        return _directed([Link(*edge, nats) for edge, nats in zip(own.edges, described.strengths)])
    if links := [Link(*pair) for pair in described.dependences]:
        kept = _strongest(links)[:FEW_LINKS]
        caption = f"There is no single graph. Arcs join features that go together, given {target}."
        return Chart("The strongest dependences", arcs(kept, False), caption + _key(kept, links))
    # A latent class is no column, so a feature may have its name.
    root = own.target + " (latent)" * any(view.name == own.target for view in described.features)
    if links := [Link(root, view.name, view.information) for view in described.features]:
        kept = _strongest(links)[:FEW_LINKS]
        caption = f"Arrows lead from {target} to the features."
        return Chart(
            "The network", forest(kept, {}) or arcs(kept, True), caption + _key(kept, links)
        )
    return None


def _directed(links: list[Link]) -> Chart:
    """In a large graph each feature hangs from its strongest parent, and names its others."""
    caption = "Arrows lead from parent to child. The class, a parent of all, is not drawn."
    parents: dict[str, list[Link]] = {}
    for link in sorted(links, key=lambda own: -own.nats):
        parents.setdefault(link.end, []).append(link)
    notes = {
        child: "+ " + listed([link.start for link in own[1:]], 2)
        for child, own in parents.items()
        if own[1:]
    }
    firsts = [own[0] for own in parents.values()]
    kept = _strongest(firsts)
    if (not notes or len(links) > FEW_LINKS) and (axes := forest(kept, notes)):
        caption += " A feature's weaker parents are named under it, after a +." * bool(notes)
        return Chart("The network", axes, caption + _key(kept, firsts))
    kept = _strongest(links)[: 2 * FEW_LINKS]
    return Chart("The network", arcs(kept, True), caption + _key(kept, links))


def _strongest(links: list[Link]) -> list[Link]:
    kept, nodes = list[Link](), set[str]()
    for link in sorted(links, key=lambda own: -own.nats):
        nodes |= {link.start, link.end}
        if len(nodes) > MOST_NODES:
            break
        kept.append(link)
    return kept


def _key(kept: list[Link], links: list[Link]) -> str:
    rest = left_out(len(links) - len(kept), "line", "they are weaker")
    return f" A thicker line carries more information, up to {kept[0].nats:z.3f} nats. {rest}"
