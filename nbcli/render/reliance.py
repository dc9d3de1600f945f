"""What a model relies on, for people and for machines."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from nbcli.explaining.description import Description, FeatureView
from nbcli.explaining.summary import provenance
from nbcli.learning.records.reliance import MIN_IMPORTANCE, Effect, Interaction, Reliance
from nbcli.render.blocks import Block, Cell, Grid, bar, left_out
from nbcli.render.wording import EffectWords, percent
from nbcli.support.errors import listed

SHOWN_FEATURES = 15
SHOWN_PARTS = 3
SHOWN_INTERACTIONS = 5
MIN_ALONE_SHARE = 0.3  # of a feature's importance; a smaller effect is not described
SHOW_ALL = "--all shows everything"


def used_parts(view: FeatureView) -> list[tuple[str, float]]:
    """List a feature's derived axes that matter, with their importances, the greatest first."""
    parts = sorted(view.parts.items(), key=lambda part: -part[1])
    return [part for part in parts if part[1] >= MIN_IMPORTANCE]


def blocks(
    described: Description, focus: str | None, everything: bool, has_charts: bool = True
) -> Iterator[Block]:
    """Show the features by importance, each with its effect, and then the interactions."""
    reliance = described.reliance
    if reliance is None:
        yield Cell(provenance(described))
        return
    words = EffectWords(described.overview.target, reliance.classes, reliance.prior, focus)
    views = described.features[: None if everything else SHOWN_FEATURES]
    top = float(reliance.importance.max(initial=0.0)) or 1.0
    rows: list[list[Cell | str]] = []
    for view in views:
        share = view.importance or 0.0
        effect = _effect_cell(described, reliance, view, words)
        rows.append([view.name, percent(share), Cell(bar(share / top, 8), "cyan"), effect])
        for name, part in used_parts(view)[: None if everything else SHOWN_PARTS]:
            effect = words.cell(view.calendar[name], True) if name in view.calendar else Cell("")
            rows.append([Cell(f"  {name}", "dim"), Cell(percent(part), "dim"), "", effect])
    if not has_charts:
        rows = [[*row[:-1], row[-1].text if isinstance(row[-1], Cell) else row[-1]] for row in rows]
    footer = (
        f"Importance is a feature's share of all that moves predictions. {provenance(described)}"
    )
    if any(isinstance(row[-1], Cell) and row[-1].below for row in rows):
        footer = f"A chart is high where values favour {words.focus_name}. {footer}"
    footer += " " + left_out(len(described.features) - len(views), "feature", SHOW_ALL)
    header = ["feature", "importance", "", "effect"]
    yield Grid(header, "tnbt", rows, title="What it relies on", footer=footer.strip())
    if pairs := reliance.interactions[: None if everything else SHOWN_INTERACTIONS]:
        rows = [
            [" and ".join(pair.axes), percent(pair.importance), words.of_pair(pair)]
            for pair in pairs
        ]
        footer = "An interaction is what two features add to their separate effects. "
        footer += left_out(len(reliance.interactions) - len(pairs), "pair", SHOW_ALL)
        header = ["features", "importance", "for example"]
        yield Grid(header, "tnt", rows, title="Strongest interactions", footer=footer.strip())


def _effect_cell(
    described: Description, reliance: Reliance, view: FeatureView, words: EffectWords
) -> Cell:
    assert view.effect is not None
    partners = [
        second if first == view.name else first
        for first, second, _ in described.interactions
        if view.name in (first, second)
    ]
    size = (view.importance or 0.0) * reliance.scale
    if view.type == "text" or view.effect.size(reliance.prior) > MIN_ALONE_SHARE * size:
        return words.cell(view.effect, bool(view.effect.spans))
    if parts := used_parts(view):
        return Cell(f"mostly through {parts[0][0]}")
    if partners:
        return Cell(f"mostly through its interaction with {listed(partners, 2)}")
    return Cell("mostly through interactions" if size else "none")


def feature_json(view: FeatureView, reliance: Reliance | None) -> dict[str, Any]:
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


def summary_json(described: Description) -> dict[str, Any]:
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
