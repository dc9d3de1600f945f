"""The result of `drift`, for people and for programs."""

from collections.abc import Iterator, Sequence
from typing import Any

from nbcli.drift.comparison import Drift
from nbcli.drift.shift import DRIFTED_PSI
from nbcli.render.blocks import Block, Cell, Grid, brief, failed_gates, figure, footnotes, left_out
from nbcli.render.machine import csv_table
from nbcli.support.errors import counted

SHOWN_COLUMNS = 20  # unless more have drifted


def verdict(drift: Drift, failures: Sequence[str] = ()) -> list[Cell]:
    """Say how many columns have drifted, how much of the model rests on them, and what failed."""
    compared = (
        f"Compared {drift.source} ({counted(drift.n_rows, 'row')}) with the training rows "
        f"({drift.trained_rows:,})."
    )
    if drifted := drift.drifted:
        share = sum(drift.importance[shift.name] for shift in drifted)
        found = (
            f"{len(drifted):,} of {counted(len(drift.features), 'column')} drifted, with "
            f"{share:.0%} of the model's importance."
        )
    else:
        found = "No column has drifted."
    if drift.prediction_drifted:
        found += f" The predictions have drifted: {drift.prediction_change}."
    return [Cell(found, "bold"), *failed_gates(failures), Cell(compared)]


def feature_grid(drift: Drift, show_all: bool) -> Grid:
    """Tabulate the columns by falling PSI."""
    shown = [
        shift
        for rank, shift in enumerate(drift.features)
        if show_all or rank < SHOWN_COLUMNS or shift.drifted
    ]
    rows = [
        [
            Cell(brief(shift.name), "bold" * shift.drifted),
            figure(shift.psi, 3),
            Cell("yes", "bold") if shift.drifted else "no",
            f"{drift.importance[shift.name]:.1%}",
            shift.change if shift.beyond_chance else "",
        ]
        for shift in shown
    ]
    footer = f"Drifted: a PSI of {DRIFTED_PSI} or more, and more than chance gives. "
    footer += left_out(len(drift.features) - len(shown), "column", "--all shows them")
    header = ["column", "PSI", "drifted", "importance", "what moved"]
    return Grid(header, "tnnnt", rows, footer=footer)


def prediction_title(drift: Drift) -> str:
    """Name the comparison of the predictions, with its result."""
    what = "Predictions" if drift.has_decisions else "Mean probabilities"
    title = f"{what}: PSI {figure(drift.prediction.psi, 3)}"
    if drift.prediction_drifted:
        return f"{title}, drifted"
    return title + ", but no column has moved" * drift.prediction.drifted


def drift_blocks(drift: Drift, show_all: bool) -> Iterator[Block]:
    """Lay out the verdict, the columns and the predictions."""
    yield from verdict(drift)
    yield feature_grid(drift, show_all)
    shift, title = drift.prediction, prediction_title(drift)
    if show_all or len(shift.bins) <= SHOWN_COLUMNS:
        rows = [[brief(c), f"{p:.1%}", f"{q:.1%}"] for c, p, q in zip(shift.bins, *shift.shares)]
        yield Grid([brief(shift.name), "training", "now"], "t", rows, title=title)
    else:
        yield Cell(f"{title}; {drift.prediction_change}.")
    yield from footnotes(drift.notes)


def drift_fields(drift: Drift, gates: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Give the whole result for JSON, with the outcome of each gate."""
    *features, prediction = drift.records()
    document = {"rows": drift.n_rows, "features": features, "prediction": prediction}
    return document | {"gates": gates, "notes": drift.notes}


def drift_csv(drift: Drift) -> bytes:
    """Write a line for each feature, and a last one for the predictions."""
    header = ["name", "psi", "drifted", "importance", "change", "kind"]
    rows = [record | {"drifted": str(record["drifted"]).lower()} for record in drift.records()]
    return csv_table(header, [[row[name] for name in header] for row in rows])
