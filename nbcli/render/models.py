"""What a model is: the summary after training, and its structure and tables."""

import json
import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

from nbcli.core.arrays import Array
from nbcli.explaining.description import Description, FeatureView, Overview
from nbcli.render import machine
from nbcli.render.blocks import (
    Block,
    Branch,
    Cell,
    Grid,
    amount,
    bar,
    brief,
    figure,
    fitting,
    left_out,
    probability,
    visible,
)  # fmt: skip
from nbcli.support.errors import counted, listed

SHOWN_COLUMNS = 40
SHOWN_LEAVES = 8  # of a tree with no edges between features
SHOWN_TABLES = 12
SHOWN_LINES = 24  # of one table
SHOWN_CLASSES = 6  # with more, a table has only the largest
FIGURES = 62  # characters for those, in a table with no parent
SHOWN_DEPENDENCES = 10
ALL = "--all shows everything"


def overview_json(own: Overview, output: str) -> bytes:
    """What `train`, `update` and `merge` did."""
    return machine.json_document(
        {
            "model": own.model,
            "output": visible(output),
            "rows": own.n_rows,
            "target": own.target,
            "classes": own.classes,
            "class_counts": dict(zip(own.classes, own.counts.tolist())),
            "columns": [{"name": name, "role": role} for name, role in own.roles.items()],
            "structure": own.structure,
            "edges": own.edges,
        }
    )


def overview_csv(own: Overview) -> bytes:
    """Each column's role and parents."""
    rows = [(name, role, ", ".join(own.parents(name))) for name, role in own.roles.items()]
    return machine.csv_table(["column", "role", "parents"], rows)


def overview_blocks(own: Overview, verb: str, output: str) -> Iterator[Block]:
    """The same for people."""
    yield Cell(f"{verb} {own.model} on {counted(own.n_rows, 'row')}.", "bold")
    sizes = [f"{brief(name, 30)} ({amount(n)})" for name, n in zip(own.classes, own.counts)]
    yield Cell(f"{own.target} has {counted(len(sizes), 'class')}: {listed(sizes, 24)}.")
    names = list(own.roles)
    rows = [[name, own.roles[name], ", ".join(own.parents(name))] for name in names[:SHOWN_COLUMNS]]
    rest = Counter(own.roles[name].partition(",")[0] for name in names[SHOWN_COLUMNS:])
    how = listed([f"{n:,} {role}" for role, n in rest.items()])
    width = 3 if own.edges else 2
    footer = left_out(rest.total(), "column", how)
    yield Grid(["column", "role", "parents"][:width], "ttt"[:width], rows, footer=footer)
    yield from _structure(own)
    yield Cell(f"Saved to {output}.")


def _structure(own: Overview) -> Iterator[Cell]:
    yield Cell(f"Structure: {own.structure}.")
    for name, given in own.decisions.items():
        if given:
            yield Cell(f"It decides with the {name} {json.dumps(given, ensure_ascii=False)}.")
    if own.temperature not in (None, 1):
        yield Cell(f"Calibrated with a temperature of {own.temperature:.4g}.")
    if own.likelihoods:
        steps = counted(len(own.likelihoods) - 1, "step")
        yield Cell(f"EM took {steps} to reach an objective of {own.likelihoods[-1]:,.2f}.")


def as_json(described: Description) -> bytes:
    """The structure, the features by falling information, and the learned tables."""
    own = described.overview

    def by_class(values: Array) -> dict[str, float]:
        return dict(zip(own.classes, values.tolist()))

    def feature(view: FeatureView) -> dict[str, Any]:
        found = {"name": view.name, "type": view.type, "information": view.information}
        found |= {"parents": own.parents(view.name), "weight": view.weight, "cuts": view.cuts}
        words = [[{"word": word, "lead": lead} for word, lead in each] for each in view.words]
        return found | ({"words": dict(zip(own.classes, words))} if words else {})

    tables = {
        view.name: {
            "kind": table.what,
            "size": table.size,
            "rows": [
                {
                    "value": key[0],
                    "given": dict(zip(table.given, key[1:])),
                    "by_class": by_class(row),
                }
                for key, row in zip(table.keys, table.figures)
            ],
        }
        for view in described.features
        if (table := view.table)
    }
    return machine.json_document(
        {
            "model": own.model,
            "target": own.target,
            "classes": own.classes,
            "rows": own.n_rows,
            "prior": by_class(described.prior),
            "structure": own.structure,
            "features": list(map(feature, described.features)),
            "edges": own.edges,
            "edge_strengths": described.strengths,
            "dependences": [
                {"between": pair, "nats": nats} for *pair, nats in described.dependences
            ],
            "members": [{"name": name, "weight": weight} for name, weight in described.members],
            **own.decisions,
            "temperature": own.temperature,
            "em_objective": own.likelihoods,
            "notes": described.notes,
            "tables": tables,
            **described.details,
        }
    )


def as_csv(described: Description) -> bytes:
    """The learned tables, one line for each value in each context."""
    rows = [("prior", "probability", "", "", *described.prior)]
    for view in described.features:
        if table := view.table:
            for key, figures in zip(table.keys, table.figures):
                given = ", ".join(map("{} = {}".format, table.given, key[1:]))
                rows.append((view.name, table.what, key[0], given, *figures))
    return machine.csv_table(
        ["feature", "kind", "value", "given", *described.overview.classes], rows
    )


def as_dot(described: Description) -> bytes:
    """The graph for Graphviz. Labels and widths give the information along each edge, in nats."""
    own = described.overview

    def node(name: str) -> str:
        escaped = visible(name).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
        return f'"{escaped}"'

    links = [
        (own.target, view.name, view.information, "color=gray60") for view in described.features
    ]
    links += [(*edge, nats, "color=black") for edge, nats in zip(own.edges, described.strengths)]
    links += [(*link, "dir=none, style=dashed") for link in described.dependences]
    most = max((nats for *_, nats, _ in links), default=0.0) or 1.0
    lines = ["digraph nbcli {", "  node [shape=box, style=rounded];"]
    lines.append(f"  {node(own.target)} [shape=ellipse, style=bold];")
    lines += [
        f"  {node(a)} -> {node(b)} "
        f'[label="{nats:.3f}", penwidth={0.5 + 3.5 * nats / most:.2f}, {style}];'
        for a, b, nats, style in links
    ]
    return "\n".join([*lines, "}", ""]).encode()


def blocks(described: Description, everything: bool = False) -> Iterator[Block]:
    """The structure as a tree, the features by information, and the first tables."""
    own = described.overview
    yield Cell(f"{own.model} for {own.target}, trained on {counted(own.n_rows, 'row')}.", "bold")
    yield from _structure(own)
    yield from map(Cell, described.notes)
    features = described.features[: None if everything else SHOWN_COLUMNS]
    yield _tree(described, features if own.edges or everything else features[:SHOWN_LEAVES])
    if described.members:
        rows = [[name, figure(weight, 3)] for name, weight in described.members]
        yield Grid(["member", "weight"], "tn", rows, title="Members")
    yield _ranking(features, len(described.features))
    if links := described.dependences[: None if everything else SHOWN_DEPENDENCES]:
        rows = [[a, b, figure(nats)] for a, b, nats in links]
        yield Grid(
            ["feature", "and", "nats"], "ttn", rows, 2, "Strongest dependences, given the class"
        )
    rows = [
        [c, amount(n), probability(p)] for c, n, p in zip(own.classes, own.counts, described.prior)
    ]
    yield Grid(["class", "rows", "prior"], "tnn", rows, title="Classes")
    views = [view for view in described.features if view.table or view.words]
    for view in views[: None if everything else SHOWN_TABLES]:
        yield _words(view, own) if view.words else _table(view, own, everything)
    if not everything and len(views) > SHOWN_TABLES:
        yield Cell(left_out(len(views) - SHOWN_TABLES, "table", ALL), "dim")


def _tree(described: Description, features: list[FeatureView]) -> Branch:
    """Each feature under its first parent. The class is a parent of all."""
    own, strengths = described.overview, dict(zip(described.overview.edges, described.strengths))
    root, branches = Branch(own.target, "the class"), {v.name: Branch(v.name) for v in features}
    for name, branch in branches.items():
        parents = own.parents(name)
        first = next((parent for parent in parents if parent in branches), None)
        notes = [f"{strengths[first, name]:.3f} nats"] if first is not None else []
        others = [parent for parent in parents if parent != first]
        branch.note = ", ".join(notes + ([f"also given {listed(others, 3)}"] if others else []))
        (root if first is None else branches[first]).children.append(branch)
    if hidden := len(described.features) - len(features):
        root.children.append(Branch(f"and {counted(hidden, 'more feature')}"))
    return root


def _ranking(features: list[FeatureView], total: int) -> Grid:
    most = max((view.information for view in features), default=0.0) or 1.0
    weighted = any(view.weight is not None for view in features)
    rows: list[list[Cell | str]] = [
        [
            view.name,
            view.role,
            *([figure(math.nan if view.weight is None else view.weight, 3)] if weighted else []),
            figure(view.information),
            Cell(bar(view.information / most, 12), "cyan"),
        ]
        for view in features
    ]
    header = ["feature", "role", *(["weight"] if weighted else []), "nats", ""]
    title, footer = "Information about the class", left_out(total - len(rows), "feature", ALL)
    return Grid(header, "ttnnb" if weighted else "ttnb", rows, 1, title, footer)


def _table(view: FeatureView, own: Overview, everything: bool) -> Grid:
    table = view.table
    assert table is not None
    shown = list(range(len(own.classes)))
    if not everything and len(shown) > SHOWN_CLASSES:
        room = FIGURES - 18 * len(table.given)
        shown = sorted(fitting(sorted(shown, key=lambda c: -own.counts[c]), own.classes, room))
    show = probability if table.what == "probability" else "{:.6g}".format
    rows = [
        [*key[1:], key[0], *map(show, figures[shown])]
        for key, figures in zip(table.keys[: None if everything else SHOWN_LINES], table.figures)
    ]
    title = f"P({view.name} | {', '.join([own.target, *table.given])})"
    footers = [
        left_out(table.size - len(rows), "row", "they are the rarest" if everything else ALL),
        left_out(len(own.classes) - len(shown), "class", ALL),
    ]
    keys = len(table.given) + 1
    header = [*table.given, view.name, *(own.classes[c] for c in shown)]
    title = title if table.what == "probability" else f"{view.name} in each class"
    return Grid(header, "t" * keys + "n" * len(shown), rows, keys, title, " ".join(footers).strip())


def _words(view: FeatureView, own: Overview) -> Grid:
    rows = [[c, ", ".join(word for word, _ in words)] for c, words in zip(own.classes, view.words)]
    return Grid(["class", "words"], "tt", rows, title=f"The most telling words of {view.name}")
