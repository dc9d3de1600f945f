"""What a model is: the summary after training, and its structure and tables."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from nbcli.core.arrays import Array
from nbcli.explaining.description import Description, FeatureView, Overview
from nbcli.learning.policy import decision_fields
from nbcli.render import machine, promises, reliance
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
from nbcli.render.reliance import SHOW_ALL
from nbcli.support.errors import counted, listed

SHOWN_COLUMNS = 40
SHOWN_TABLES = 12
SHOWN_LINES = 24  # of one table
SHOWN_CLASSES = 6  # with more, a table has only the largest
FIGURES_WIDTH = 62  # characters for those, in a table with no parent
SHOWN_DEPENDENCES = 10


def overview_json(overview: Overview, output: str) -> bytes:
    """Write what `train`, `update` or `merge` did."""
    return machine.json_document(
        {
            "model": overview.model,
            "output": visible(output),
            "rows": overview.n_rows,
            "target": overview.target,
            "classes": overview.classes,
            "class_counts": dict(zip(overview.classes, overview.counts.tolist())),
            "columns": [{"name": name, "role": role} for name, role in overview.roles.items()],
            "structure": overview.structure,
            "edges": overview.edges,
        }
    )


def overview_csv(overview: Overview) -> bytes:
    """Write each column's role and parents."""
    rows = [
        (name, role, ", ".join(overview.parents(name))) for name, role in overview.roles.items()
    ]
    return machine.csv_table(["column", "role", "parents"], rows)


def overview_blocks(overview: Overview, verb: str, output: str) -> Iterator[Block]:
    """Show people what `train`, `update` or `merge` did."""
    yield Cell(f"{verb} {overview.model} on {counted(overview.n_rows, 'row')}.", "bold")
    sizes = [
        f"{brief(name, 30)} ({amount(n)})" for name, n in zip(overview.classes, overview.counts)
    ]
    yield Cell(f"{overview.target} has {counted(len(sizes), 'class')}: {listed(sizes, 24)}.")
    names = list(overview.roles)
    rows = [
        [name, overview.roles[name], ", ".join(overview.parents(name))]
        for name in names[:SHOWN_COLUMNS]
    ]
    rest = Counter(overview.roles[name].partition(",")[0] for name in names[SHOWN_COLUMNS:])
    how = listed([f"{n:,} {role}" for role, n in rest.items()])
    width = 3 if overview.edges else 2
    footer = left_out(rest.total(), "column", how)
    yield Grid(["column", "role", "parents"][:width], "ttt"[:width], rows, footer=footer)
    yield from _structure(overview)
    yield Cell(f"Saved to {output}.")


def _structure(overview: Overview) -> Iterator[Cell]:
    yield Cell(f"Structure: {overview.structure}.")
    for name, given in overview.decisions.items():
        if given:
            yield Cell(f"It decides with the {name} {json.dumps(given, ensure_ascii=False)}.")
    if overview.temperature not in (None, 1):
        yield Cell(f"Calibrated with a temperature of {overview.temperature:.4g}.")
    if overview.likelihoods:
        steps = counted(len(overview.likelihoods) - 1, "step")
        yield Cell(f"EM took {steps} to reach an objective of {overview.likelihoods[-1]:,.2f}.")


def as_json(described: Description) -> bytes:
    """Write the structure, the features by falling importance, and the learned tables."""
    overview = described.overview

    def by_class(values: Array) -> dict[str, float]:
        return dict(zip(overview.classes, values.tolist()))

    def feature(view: FeatureView) -> dict[str, Any]:
        found = {"name": view.name, "type": view.type, "information": view.information}
        found |= {"parents": overview.parents(view.name), "weight": view.weight, "cuts": view.cuts}
        words = [[{"word": word, "lead": lead} for word, lead in each] for each in view.words]
        found |= reliance.feature_json(view, described.reliance)
        return found | ({"words": dict(zip(overview.classes, words))} if words else {})

    tables = {
        view.name: {
            "kind": table.kind,
            "size": table.size,
            "used": table.is_used,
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
            "model": overview.model,
            "target": overview.target,
            "classes": overview.classes,
            "rows": overview.n_rows,
            "prior": by_class(described.prior),
            "structure": overview.structure,
            "features": list(map(feature, described.features)),
            **reliance.summary_json(described),
            "edges": overview.edges,
            "edge_strengths": described.strengths,
            "dependences": [
                {"between": pair, "nats": nats} for *pair, nats in described.dependences
            ],
            "members": [{"name": name, "weight": weight} for name, weight in described.members],
            **overview.decisions,
            "decision": decision_fields(described.model),
            "temperature": overview.temperature,
            "em_objective": overview.likelihoods,
            "notes": described.notes,
            "tables": tables,
            **described.details,
        }
    )


def as_csv(described: Description) -> bytes:
    """Write a line for each value in each context of the learned tables, with the importance.

    A feature of an ensemble has no table, so it gives its effect.
    """
    classes, summary = described.overview.classes, described.reliance
    rows = [("prior", "probability", "", "", *described.prior, None)]
    for view in described.features:
        if (table := view.table) and (table.is_used or not described.members or not summary):
            for key, figures in zip(table.keys, table.figures):
                given = ", ".join(map("{} = {}".format, table.given, key[1:]))
                rows.append((view.name, table.kind, key[0], given, *figures, view.importance))
        elif summary and view.effect and described.members:
            for label, logs in zip(view.effect.labels, view.effect.log):
                by_class = map(dict(zip(summary.classes, logs)).get, classes)
                rows.append((view.name, "effect", label, "", *by_class, view.importance))
    return machine.csv_table(["feature", "kind", "value", "given", *classes, "importance"], rows)


def as_dot(described: Description) -> bytes:
    """Write the graph for Graphviz, with the information along each edge in nats.

    An ensemble has no graph, so its edges give the importances and the interactions.
    """
    overview, views = described.overview, described.features

    def node(name: str) -> str:
        escaped = visible(name).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
        return f'"{escaped}"'

    sizes, pairs = [view.information for view in views], described.dependences
    if described.members and described.reliance:
        sizes, pairs = [view.importance or 0.0 for view in views], described.interactions
    links = [(overview.target, view.name, size, "color=gray60") for view, size in zip(views, sizes)]
    links += [
        (*edge, nats, "color=black") for edge, nats in zip(overview.edges, described.strengths)
    ]
    links += [(*pair, "dir=none, style=dashed") for pair in pairs]
    largest = max((size for *_, size, _ in links), default=0.0) or 1.0
    lines = ["digraph nbcli {", "  node [shape=box, style=rounded];"]
    lines.append(f"  {node(overview.target)} [shape=ellipse, style=bold];")
    lines += [
        f"  {node(a)} -> {node(b)} "
        f'[label="{size:.3f}", penwidth={0.5 + 3.5 * size / largest:.2f}, {style}];'
        for a, b, size, style in links
    ]
    return "\n".join([*lines, "}", ""]).encode()


def blocks(
    described: Description,
    everything: bool = False,
    focus: str | None = None,
    only_summary: bool = False,
) -> Iterator[Block]:
    """Show what the model relies on, its structure, and the tables that it scores with."""
    yield Cell(title_of(described.overview), "bold")
    yield from reliance.blocks(described, focus, everything)
    if not only_summary:
        yield from structure_blocks(described, everything)
        yield from table_blocks(described, everything)


def title_of(overview: Overview) -> str:
    """Name a model in one sentence."""
    return f"{overview.model} for {overview.target}, trained on {counted(overview.n_rows, 'row')}."


def structure_blocks(described: Description, everything: bool) -> Iterator[Block]:
    """Show the classes and how the model is put together."""
    overview, is_ensemble = described.overview, bool(described.members)
    features = described.features[: None if everything else SHOWN_COLUMNS]
    if described.reliance is None:
        yield _features(features, len(described.features), is_ensemble)
    classes = zip(overview.classes, overview.counts, described.prior)
    rows = [[name, amount(n), probability(prior)] for name, n, prior in classes]
    yield Grid(["class", "rows", "prior"], "tnn", rows, title="Classes")
    yield from _structure(overview)
    yield from map(Cell, described.notes)
    yield from promises.decision_blocks(described.model)
    if is_ensemble and everything:
        rows = [[name, figure(weight, 3)] for name, weight in described.members]
        yield Grid(["member", "weight"], "tn", rows, title="Members")
    if is_ensemble:
        return
    if overview.edges:
        yield _tree(described, features)
    if links := described.dependences[: None if everything else SHOWN_DEPENDENCES]:
        rows = [[a, b, figure(nats)] for a, b, nats in links]
        title = "Strongest dependences, given the class"
        yield Grid(["feature", "and", "nats"], "ttn", rows, 2, title)


def table_blocks(described: Description, everything: bool) -> Iterator[Grid | Cell]:
    """Show the first tables that the model scores with, and the words that it weighs most."""
    overview = described.overview
    views = [v for v in described.features if (v.table and v.table.is_used) or v.words]
    for view in views[: None if everything else SHOWN_TABLES]:
        yield _words(view, overview) if view.words else _table(view, overview, everything)
    if not everything and len(views) > SHOWN_TABLES:
        yield Cell(left_out(len(views) - SHOWN_TABLES, "table", SHOW_ALL), "dim")


def _tree(described: Description, features: list[FeatureView]) -> Branch:
    """Hang each feature under its first parent. The class is a parent of all."""
    overview, strengths = (
        described.overview,
        dict(zip(described.overview.edges, described.strengths)),
    )
    root, branches = (
        Branch(overview.target, "the class"),
        {v.name: Branch(v.name) for v in features},
    )
    for name, branch in branches.items():
        parents = overview.parents(name)
        first = next((parent for parent in parents if parent in branches), None)
        notes = [f"{strengths[first, name]:.3f} nats"] if first is not None else []
        others = [parent for parent in parents if parent != first]
        branch.note = ", ".join(notes + ([f"also given {listed(others, 3)}"] if others else []))
        (root if first is None else branches[first]).children.append(branch)
    if hidden := len(described.features) - len(features):
        root.children.append(Branch(f"and {counted(hidden, 'more feature')}"))
    return root


def _features(features: list[FeatureView], total: int, is_ensemble: bool) -> Grid:
    """List the features where no summary ranks them. Information would misrank an ensemble's."""
    footer = left_out(total - len(features), "feature", SHOW_ALL)
    if is_ensemble:
        names = sorted([view.name, view.role] for view in features)
        return Grid(["feature", "role"], "tt", names, 1, "Features, by name", footer)
    top = max((view.information for view in features), default=0.0) or 1.0
    rows: list[list[Cell | str]] = [
        [v.name, v.role, figure(v.information), Cell(bar(v.information / top, 12), "cyan")]
        for v in features
    ]
    return Grid(
        ["feature", "role", "nats", ""], "ttnb", rows, 1, "Information about the class", footer
    )


def _table(view: FeatureView, overview: Overview, everything: bool) -> Grid:
    table = view.table
    assert table is not None
    shown = list(range(len(overview.classes)))
    if not everything and len(shown) > SHOWN_CLASSES:
        room = FIGURES_WIDTH - 18 * len(table.given)
        shown = sorted(
            fitting(sorted(shown, key=lambda c: -overview.counts[c]), overview.classes, room)
        )
    show = probability if table.kind == "probability" else "{:.6g}".format
    rows = [
        [*key[1:], key[0], *map(show, figures[shown])]
        for key, figures in zip(table.keys[: None if everything else SHOWN_LINES], table.figures)
    ]
    title = f"P({view.name} | {', '.join([overview.target, *table.given])})"
    footers = [
        left_out(table.size - len(rows), "row", "they are the rarest" if everything else SHOW_ALL),
        left_out(len(overview.classes) - len(shown), "class", SHOW_ALL),
    ]
    keys = len(table.given) + 1
    header = [*table.given, view.name, *(overview.classes[c] for c in shown)]
    title = title if table.kind == "probability" else f"{view.name} in each class"
    return Grid(header, "t" * keys + "n" * len(shown), rows, keys, title, " ".join(footers).strip())


def _words(view: FeatureView, overview: Overview) -> Grid:
    rows = [
        [c, ", ".join(word for word, _ in words)] for c, words in zip(overview.classes, view.words)
    ]
    return Grid(["class", "words"], "tt", rows, title=f"The most telling words of {view.name}")
