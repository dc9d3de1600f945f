"""The ensemble of `auto`, for which formats 1 and 2 each had a field in every model."""

from typing import Any

from nbcli.store.migrations.auto_format1 import as_format2

DENSITIES = "linear", "quadratic", "mixtures"


def upgrade(header: dict[str, Any]) -> None:
    """Move the ensemble into the family's own state, and its members' fields to today's places."""
    learned = header["model"]["learned"]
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
