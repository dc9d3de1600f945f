"""Upgrading a file of an earlier format, before it is decoded into today's classes.

Only this package knows the earlier formats. The header is changed in place. It is plain dicts and
lists, with NumPy arrays where the file has arrays, and may be given today's dataclasses.
"""

from typing import Any

import numpy as np

from nbcli.drift.baseline import Baseline, Quantiles
from nbcli.store.migrations.auto_format1 import as_format2

UNFAMILIAR_SHARE = 0.1  # of texts that may have no known word, which was not counted
DENSITIES = "linear", "quadratic", "mixtures"


def upgrade(header: dict[str, Any]) -> None:
    """Change the header of a file of any earlier format into that of today's format."""
    model = header["model"]
    if not model.get("baseline"):
        model["baseline"] = _coarse_baseline(model)
    _move_ensemble(model["learned"])
    # With no decimal mark and no `span`, a reader infers the mark from each file, as it used to.
    for column in model["schema"]["features"]:
        column["decimal"] = model["settings"].get("decimal")


def _move_ensemble(learned: dict[str, Any]) -> None:
    """Move `auto`'s ensemble into the family's own state, and its members' fields too."""
    old, ensemble = learned.pop("ensemble", None), learned.pop("auto", None)
    learned["own"] = ensemble = ensemble if old is None else as_format2(old)
    for member in ensemble["members"] if ensemble else ():
        if member["kind"] in DENSITIES:
            member.update(kind="densities", shape=member["kind"])
        elif tables := member.get("tables"):
            tables["contexts"]["children"] = tables.pop("children")
        elif member["kind"] == "trees":
            member["middles"] = member["axes"].pop("middles")
            for derived in member["axes"]["derived"]:
                derived["encoder"] = derived.pop("shares")


def _coarse_baseline(model: dict[str, Any]) -> Baseline:
    """Make the baseline for drift, which format 1 lacks, from the model's counts."""
    stats, features = model["learned"]["stats"], model["schema"]["features"]
    total, numbers, filled = stats["classes"].sum(), {}, np.zeros(len(features))
    for key, moments in stats["moments"].items():
        filled[int(key)] = moments["count"].sum()
    for key, counts in stats["singles"].items():
        filled[int(key)] = counts.sum()
        if (cuts := model["coder"]["cuts"].get(key)) is not None:
            ends = counts.sum(axis=1).cumsum()
            numbers[int(key)] = Quantiles(np.append(cuts, 1e300), ends, ends, coarse=True)
    for key, tally in stats["tallies"].items():
        filled[int(key)] = n = tally["filled"].sum()
        if features[int(key)]["type"] == "count":
            ends = np.array([[0.0, 1e300], [0.0, n], [n - tally["having"].sum(), n]])
            numbers[int(key)] = Quantiles(ends[0], ends[1], ends[2], coarse=True)
    missing = (total - filled).clip(min=0)
    if model["settings"].get("em"):  # which filled in the gaps of the parents
        missing[list(set().union(*(model["learned"]["parents"] or {}).values()))] = np.nan
    unfamiliar = UNFAMILIAR_SHARE * filled * [column["type"] == "text" for column in features]
    return Baseline(stats["n_rows"], numbers, missing, unfamiliar, {}, "")
