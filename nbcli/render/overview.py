"""What `train`, `update` and `merge` print: the model, its threshold, and any held-out figures.

The modules that measure are imported only for held-out rows, so a plain `train` starts quickly.
"""

import json
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from nbcli.explaining.description import Overview
from nbcli.learning.model import TrainedModel
from nbcli.learning.policy import Policy, decision_fields
from nbcli.render import machine
from nbcli.render.blocks import Block, Cell, Grid, amount, brief, left_out, visible
from nbcli.support.errors import counted, listed, shown

if TYPE_CHECKING:
    from nbcli.evaluation.measured import Evaluation

SHOWN_COLUMNS = 40
COLUMN_FIELDS = ["column", "role", "parents"]
MEANINGS = {
    "precision": "precision: right among the rows given {}",
    "recall": "recall: found among the rows that are {}",
    "selected": "rows given {}",
    "error": "error among the decided rows",
    "coverage": "coverage: rows given a class",
}


def overview_fields(overview: Overview, held: "Evaluation | None", output: str) -> dict[str, Any]:
    """Give the fields for JSON, with `decision` and `holdout` where they apply."""
    fields = {
        "model": overview.kind,
        "output": visible(output),
        "rows": overview.n_rows,
        "target": overview.target,
        "classes": overview.classes,
        "class_counts": dict(zip(overview.classes, overview.counts.tolist())),
        "columns": [{"name": name, "role": role} for name, role in overview.roles.items()],
        "structure": overview.structure,
        "edges": overview.edges,
    }
    if (decision := decision_fields(overview.model)) is not None:
        fields["decision"] = decision
    if held is not None:
        from nbcli.evaluation.fields import evaluation_fields

        fields["holdout"] = measured = evaluation_fields(held)
        fields |= {"entity": measured["entity"]} if held.entity else {}
    return fields


def overview_csv(overview: Overview, held: "Evaluation | None") -> bytes:
    """Write one line on a chosen threshold and the held-out rows, or else each column's role."""
    if (point := overview.model.operating_point) is None and held is None:
        return machine.csv_table(COLUMN_FIELDS, _columns(overview))
    from nbcli.evaluation.fields import evaluation_lines

    line = {"model": overview.kind} if held is None else evaluation_lines(held)[0]
    if point is not None:
        line |= {"rule": point.promise, "class": point.positive, "threshold": point.threshold}
        for name, figures in point.expected.items():
            line |= dict(zip((f"expected_{name}{end}" for end in ("", "_low", "_high")), figures))
    return machine.csv_records([line])


def _columns(overview: Overview, limit: int | None = None) -> list[list[str]]:
    roles = list(overview.roles.items())[:limit]
    return [[name, role, ", ".join(overview.parents(name))] for name, role in roles]


def overview_blocks(
    overview: Overview, held: "Evaluation | None", verb: str, output: str
) -> Iterator[Block]:
    """Show people the classes, the columns, the threshold, and the metrics on held-out rows."""
    yield Cell(f"{verb} {overview.kind} on {counted(overview.n_rows, 'row')}.", "bold")
    sizes = [f"{brief(c, 30)} ({amount(n)})" for c, n in zip(overview.classes, overview.counts)]
    yield Cell(f"{overview.target} has {counted(len(sizes), 'class')}: {listed(sizes, 24)}.")
    rest = Counter(role.partition(",")[0] for role in [*overview.roles.values()][SHOWN_COLUMNS:])
    how = listed([f"{n:,} {role}" for role, n in rest.items()])
    width, rows = 3 if overview.edges else 2, _columns(overview, SHOWN_COLUMNS)
    footer = left_out(rest.total(), "column", how)
    yield Grid(COLUMN_FIELDS[:width], "t" * width, rows, footer=footer)
    yield from structure_sentences(overview)
    yield from decision_blocks(overview.model)
    if held is not None:
        from nbcli.render.evaluations import MAX_SHOWN_CLASSES, classes_grid, metrics_grid

        yield metrics_grid(held)
        yield classes_grid(held, MAX_SHOWN_CLASSES)
        yield Cell("These figures are of a model without those rows. The saved one has all.", "dim")
    yield Cell(f"Saved to {output}.")


def structure_sentences(overview: Overview) -> Iterator[Cell]:
    """Name the structure, and any directions, costs, priors, temperature and EM run."""
    yield Cell(f"Structure: {overview.structure}.")
    if overview.monotone:
        directions = ", ".join(f"{name} {way}" for name, way in overview.monotone.items())
        yield Cell(f"Monotone in the probability of {overview.focus}: {directions}.")
    for name, given in overview.decisions.items():
        if given and name != "unsure":  # the threshold's own sentence has that word
            yield Cell(f"It decides with the {name} {json.dumps(given, ensure_ascii=False)}.")
    if overview.temperature not in (None, 1):
        yield Cell(f"Calibrated with a temperature of {overview.temperature:.4g}.")
    if overview.model.likelihoods:
        steps = counted(len(overview.model.likelihoods) - 1, "step")
        yield Cell(
            f"EM took {steps} to reach an objective of {overview.model.likelihoods[-1]:,.2f}."
        )


def decision_blocks(model: TrainedModel) -> Iterator[Block]:
    """Say how the model's threshold decides, and what to expect of it."""
    if (point := model.operating_point) is None and not model.settings.threshold:
        return
    yield Cell(Policy.for_model(model).rule, "bold")
    if point is None:
        return
    name, side = shown(point.positive or ""), "most" if point.promise == "max_error" else "least"
    footer = (
        f"The threshold was chosen for {point.measure} of at {side} {point.figure:g}, "
        f"with 90% confidence, on {counted(point.tested_rows, 'out-of-fold row')}."
    )
    if point.model_rows != model.learned.stats.n_rows:
        footer += f" These figures are from when the model had {counted(point.model_rows, 'row')}."
    rows = [
        [MEANINGS.get(measure, "").format(name), f"{value:.1%}", f"{low:.1%} to {high:.1%}"]
        for measure, (value, low, high) in point.expected.items()
    ]
    yield Grid(["expected on new rows", "value", "95% interval"], "tnn", rows, footer=footer)
