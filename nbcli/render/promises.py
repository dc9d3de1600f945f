"""What `train` says of the threshold that it chose, and of the rows that it held out.

The modules that measure are imported only for held-out rows, so a plain `train` starts quickly.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from nbcli.learning.model import TrainedModel
from nbcli.learning.policy import Policy, decision_fields
from nbcli.render.blocks import Block, Cell, Grid
from nbcli.render.machine import csv_records
from nbcli.support.errors import counted, shown

if TYPE_CHECKING:
    from nbcli.evaluation.measured import Evaluation

MEANINGS = {
    "precision": "precision: right among the rows given {}",
    "recall": "recall: found among the rows that are {}",
    "selected": "rows given {}",
    "error": "error among the decided rows",
    "coverage": "coverage: rows given a class",
}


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


def training_blocks(model: TrainedModel, held: "Evaluation | None") -> Iterator[Block]:
    """Show the threshold, then the metrics on the held-out rows."""
    yield from decision_blocks(model)
    if held is not None:
        from nbcli.render import measures

        title = f"On {counted(len(held.predictions), 'row')}, held out {held.held_out}"
        yield measures.metrics_grid(held, title)
        yield measures.classes_grid(held, measures.MAX_SHOWN_CLASSES)
        yield Cell("These figures are of a model without those rows. The saved one has all.", "dim")


def training_fields(model: TrainedModel, held: "Evaluation | None") -> dict[str, Any]:
    """Give the same for JSON: `decision` and `holdout`, where they apply."""
    fields = {} if (decision := decision_fields(model)) is None else {"decision": decision}
    if held is not None:
        from nbcli.evaluation.fields import evaluation_fields

        fields["holdout"] = measured = evaluation_fields(held)
        fields |= {"entity": measured["entity"]} if held.entity else {}
    return fields


def training_csv(model: TrainedModel, held: "Evaluation | None") -> bytes | None:
    """Give the same as one line of CSV, or None if no threshold was chosen and no row held out."""
    if (point := model.operating_point) is None and held is None:
        return None
    from nbcli.evaluation.fields import evaluation_lines

    line = {"model": model.settings.model} if held is None else evaluation_lines(held)[0]
    if point is not None:
        line |= {"rule": point.promise, "class": point.positive, "threshold": point.threshold}
        for name, figures in point.expected.items():
            line |= dict(zip((f"expected_{name}{end}" for end in ("", "_low", "_high")), figures))
    return csv_records([line])
