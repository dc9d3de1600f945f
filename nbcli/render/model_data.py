"""A model's description for machines, as JSON, CSV and DOT."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from nbcli.core.arrays import Array
from nbcli.explaining.description import Description, FeatureView, provenance
from nbcli.learning.policy import decision_fields
from nbcli.learning.records.reliance import Effect, Interaction, Reliance
from nbcli.render import machine
from nbcli.render.blocks import visible


def model_fields(described: Description) -> dict[str, Any]:
    """Give the structure, the features by falling importance, and the learned tables."""

    def by_class(values: Array) -> dict[str, float]:
        return dict(zip(described.classes, values.tolist()))

    def feature(view: FeatureView) -> dict[str, Any]:
        found = {"name": view.name, "type": view.type, "information": view.information}
        found |= {"parents": described.parents(view.name), "weight": view.weight, "cuts": view.cuts}
        words = [[{"word": word, "lead": lead} for word, lead in each] for each in view.words]
        found |= _reliance_fields(view, described.reliance)
        return found | ({"words": dict(zip(described.classes, words))} if words else {})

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
    return {
        "model": described.kind,
        "target": described.target,
        "classes": described.classes,
        "rows": described.n_rows,
        "prior": by_class(described.prior),
        "structure": described.structure,
        "features": list(map(feature, described.features)),
        **_summary_fields(described),
        "edges": described.edges,
        "edge_strengths": [nats for *_, nats in described.links],
        "dependences": [{"between": pair, "nats": nats} for *pair, nats in described.dependences],
        "members": [{"name": name, "weight": weight} for name, weight in described.members],
        **described.decisions,
        "decision": decision_fields(described.model),
        "temperature": described.temperature,
        "em_objective": described.model.likelihoods,
        "notes": described.notes,
        "tables": tables,
        "class": described.focus,
        "monotone": described.monotone,
        **({"card": described.card} if described.card else {}),
        **described.details,
    }


def model_csv(described: Description) -> bytes:
    """Write a line for each value in each context of the learned tables, with the importance.

    A feature of an ensemble has no table, so it gives its effect. A scorecard gives its card.
    """
    if described.card:
        return machine.csv_records(described.card.records())
    classes, summary = described.classes, described.reliance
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


def model_dot(described: Description) -> bytes:
    """Write the graph for Graphviz, with the information along each edge in nats.

    An ensemble has no graph, so its edges give the importances and the interactions.
    """
    views = described.features

    def node(name: str) -> str:
        escaped = visible(name).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
        return f'"{escaped}"'

    sizes, pairs = [view.information for view in views], described.dependences
    if described.members and described.reliance:
        sizes, pairs = [view.importance or 0.0 for view in views], described.interactions
    links = [
        (described.target, view.name, size, "color=gray60") for view, size in zip(views, sizes)
    ]
    links += [(*edge, "color=black") for edge in described.links]
    links += [(*pair, "dir=none, style=dashed") for pair in pairs]
    largest = max((size for *_, size, _ in links), default=0.0) or 1.0
    lines = ["digraph nbcli {", "  node [shape=box, style=rounded];"]
    lines.append(f"  {node(described.target)} [shape=ellipse, style=bold];")
    lines += [
        f"  {node(a)} -> {node(b)} "
        f'[label="{size:.3f}", penwidth={0.5 + 3.5 * size / largest:.2f}, {style}];'
        for a, b, size, style in links
    ]
    return "\n".join([*lines, "}", ""]).encode()


def _reliance_fields(view: FeatureView, reliance: Reliance | None) -> dict[str, Any]:
    """Give the summary's fields of one feature."""
    if reliance is None or view.effect is None:
        return {"importance": None, "effect": []}
    found = {"importance": view.importance, "effect": _bins(view.effect, view.type, reliance)}
    parts = [
        {
            "name": name,
            "importance": view.parts.get(name, 0.0),
            "effect": _bins(view.calendar[name], "", reliance) if name in view.calendar else [],
        }
        for name in sorted(view.calendar | view.parts, key=lambda n: (-view.parts.get(n, 0), n))
    ]
    return found | ({"parts": parts} if parts else {})


def _bins(effect: Effect, kind: str, reliance: Reliance) -> list[dict[str, Any]]:
    bins: list[dict[str, Any]] = [
        {"value": label, "label": label, "rows": rows, "log": dict(zip(reliance.classes, logs))}
        for label, rows, logs in zip(effect.labels, effect.rows, effect.log.tolist())
    ]
    for entry, (low, middle, high) in zip(bins, effect.spans if kind != "date" else ()):
        entry |= {"value": middle, "low": low, "high": high}
    if effect.has_missing:
        bins[-1]["value"] = None
    return bins


def _summary_fields(described: Description) -> dict[str, Any]:
    """Give the interactions, and say which rows the summary describes."""
    reliance, note = described.reliance, provenance(described)
    if reliance is None:
        return {"interactions": [], "summary": {"rows": 0, "current": False, "note": note}}
    interactions = [
        {"features": names, "importance": importance, "cells": list(_cells(pair, reliance))}
        for pair, (*names, importance) in zip(reliance.interactions, described.interactions)
    ]
    about = {"rows": reliance.n_rows, "drawn_from": reliance.drawn_from, "origin": reliance.origin}
    status = {"current": described.is_summary_current, "note": note}
    return {"interactions": interactions, "summary": about | status}


def _cells(pair: Interaction, reliance: Reliance) -> Iterator[dict[str, Any]]:
    for a, b in np.argwhere(pair.rows).tolist():
        yield {
            "values": dict(zip(pair.axes, (pair.labels[0][a], pair.labels[1][b]))),
            "rows": int(pair.rows[a, b]),
            "log": dict(zip(reliance.classes, pair.log[a, b].tolist())),
        }
