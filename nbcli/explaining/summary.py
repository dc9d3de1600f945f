"""A model's summary as a flat table, and which rows it describes."""

from typing import Any

from nbcli.explaining.description import Description
from nbcli.learning.records.reliance import Effect
from nbcli.support.errors import counted

NO_SUMMARY = "This model file holds no summary of what the model relies on."
MEASURE_COMMAND = "nbcli explain MODEL DATA --summary"
ROW_NAMES = {"training": "training row", "update": "added row", "given": "given row"}


def provenance(described: Description, remedy: str = MEASURE_COMMAND) -> str:
    """Say which rows the summary describes, and how to measure one where it is old or absent."""
    reliance = described.reliance
    if reliance is None:
        return f"{NO_SUMMARY} To measure one on some rows, run: {remedy}"
    rows = f"the {counted(reliance.drawn_from, ROW_NAMES[reliance.origin])}"
    rows += " of an update" * (reliance.origin == "update")
    if reliance.n_rows < reliance.drawn_from:
        rows = f"a sample of {reliance.n_rows:,} of {rows}"
    if described.is_summary_current:
        return f"Measured on {rows}."
    return (
        f"Measured on {rows}, before an update or a merge took the model from "
        f"{reliance.model_rows:,} rows to {described.overview.n_rows:,}. To measure it afresh, "
        f"run: {remedy}"
    )


def summary_table(described: Description) -> tuple[list[str], list[tuple[Any, ...]]]:
    """Lay the summary out flat: a line for each feature, part, bin and interaction."""
    reliance = described.reliance
    assert reliance is not None
    blank = (None,) * (2 + len(reliance.classes))
    lines: list[tuple[Any, ...]] = []

    def add_bins(feature: str, part: str | None, effect: Effect | None) -> None:
        bins = zip(effect.labels, effect.rows, effect.log.tolist()) if effect else ()
        lines.extend(("effect", feature, part, None, label, n, *logs) for label, n, logs in bins)

    lines += [("feature", view.name, None, view.importance, *blank) for view in described.features]
    lines += [("interaction", *pair, *blank) for pair in described.interactions]
    for view in described.features:
        add_bins(view.name, None, view.effect)
        for name in view.calendar | view.parts:
            lines.append(("part", view.name, name, view.parts.get(name, 0.0), *blank))
            add_bins(view.name, name, view.calendar.get(name))
    header = ["kind", "feature", "with", "importance", "value", "rows"]
    return [*header, *(f"log_{name}" for name in reliance.classes)], lines
