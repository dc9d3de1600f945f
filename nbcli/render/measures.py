"""The results of `compare` and `evaluate`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from nbcli.data.arrow import strings, to_arrow
from nbcli.data.read.table import ParsedTable
from nbcli.evaluation.compare import Comparison, Result
from nbcli.evaluation.evaluate import Evaluation
from nbcli.evaluation.metrics import METRICS, by_class
from nbcli.render import machine
from nbcli.render.blocks import Block, Cell, Grid, amount, figure
from nbcli.support.errors import counted

HEADINGS = {
    "balanced_accuracy": "bal. acc.",
    "calibration_error": "calib. error",
    "seconds": "time (s)",
}
NUMBERED_FROM = 6  # classes; the confusion matrix then has numbers for headings


def _show(metric: str, value: float) -> str:
    return figure(value, 2 if metric == "seconds" else 4)


def _fields(result: Result) -> dict[str, Any]:
    spreads = {f"{metric}_std": result.spread(metric) for metric in result.metrics}
    return {"model": result.name, **result.metrics, **spreads}


def comparison_json(own: Comparison) -> bytes:
    """The models from best to worst, and the test of the first one's lead."""
    lead = own.lead and {
        "leader": own.results[0].name,
        "runner_up": own.results[1].name,
        "difference": own.lead.difference,
        "p_value": own.lead.p_value,
        "significant": own.lead.is_significant,
    }
    return machine.json_document(
        {
            "rows": own.n_rows,
            "folds": own.scheme.n_folds,
            "repeats": len(own.scheme.folds),
            "metric": own.metric,
            "best": own.best.name,
            "models": list(map(_fields, own.results)),
            "lead": lead,
            "skipped": own.skipped,
        }
    )


def comparison_csv(own: Comparison) -> bytes:
    """One line for each model."""
    rows = list(map(_fields, own.results))
    return machine.csv_table(list(rows[0]), [list(row.values()) for row in rows])


def comparison_title(own: Comparison) -> str:
    """What was compared, and how."""
    repeats = len(own.scheme.folds)
    folds = f"{counted(own.scheme.n_folds, 'fold')}, {own.scheme.name}"
    return f"{counted(own.n_rows, 'row')} in {folds}" + (
        f", {repeats} times" if repeats > 1 else ""
    )


def verdict(own: Comparison) -> str:
    """Whether the first model's lead is more than noise."""
    if own.lead is None:
        return ""
    first, second = own.results[:2]
    lead, title = (
        abs(first.metrics[own.metric] - second.metrics[own.metric]),
        METRICS[own.metric][0],
    )
    if lead < 1e-12:
        return f"{first.name} and {second.name} tie on {title}. Ties are ranked by log loss."
    judgement = "more than noise" if own.lead.is_significant else "within noise"
    p_value = f"p = {own.lead.p_value:.3f}" if own.lead.p_value >= 0.001 else "p < 0.001"
    return (
        f"{first.name} leads {second.name} by {figure(lead)} in {title}, which is {judgement} "
        f"({p_value}, corrected paired t-test)."
    )


def comparison_blocks(own: Comparison) -> Iterator[Block]:
    """The ranking. Under each figure is its standard deviation between folds."""
    metrics, rows = list(own.results[0].metrics), []
    for result in own.results:
        style = "bold" if result is own.best else ""
        row: list[Cell | str] = [Cell(result.name, style)]
        for metric in metrics:
            spread = result.spread(metric)
            below = "" if metric == "seconds" or np.isnan(spread) else f"±{figure(spread, 3)}"
            row.append(Cell(_show(metric, result.metrics[metric]), style, below))
        rows.append(row)
    header = ["model", *(HEADINGS.get(metric, METRICS[metric][0]) for metric in metrics)]
    footer = (
        f"Ranked by {METRICS[own.metric][0]}. Pooled over all folds, ± their standard deviation."
    )
    yield Grid(header, "t" + "n" * len(metrics), rows, title=comparison_title(own), footer=footer)
    if own.lead is not None:
        yield Cell(verdict(own))
    yield from (Cell(f"{name} is left out. {why}") for name, why in own.skipped.items())


def out_of_fold(own: Comparison, table: ParsedTable, carried: list[str]) -> Iterator[bytes]:
    """CSV: each model's prediction for each tested row, with the table's carried columns."""
    kept = {name: pa.concat_arrays([b.text(name) for b in table.batches()]) for name in carried}
    policy, (repeats, folds, index) = own.policy, own.tested
    names = ["model", "repeat", "fold", "row", *kept, "actual", "prediction"]
    yield machine.csv_header([*names, *(f"p_{name}" for name in policy.classes)])
    order = np.lexsort((index, repeats))
    labels = machine.csv_text(strings(list(policy.decisions)))
    for result in own.results:
        name = machine.csv_text(strings([result.name]))[0].as_py()
        for part in np.array_split(order, len(order) // 100_000 + 1):
            rows = result.predictions[part]
            columns = [name, *(machine.numbers(each[part] + 1) for each in (repeats, folds, index))]
            columns += [
                machine.csv_text(cells.take(to_arrow(index[part]))) for cells in kept.values()
            ]
            columns += [labels.take(to_arrow(codes)) for codes in (rows.labels, rows.decisions)]
            yield machine.csv_lines([*columns, *map(machine.numbers, rows.posteriors.T)])


def evaluation_json(own: Evaluation) -> bytes:
    """The metrics at the top level, and the confusion matrix by true class and then decision."""
    confusion = own.confusion
    counts = confusion.astype(int) if (confusion == confusion.round()).all() else confusion
    figures = zip(own.labels, *by_class(confusion, len(own.policy.classes)))
    return machine.json_document(
        {
            "model": own.model,
            "rows": len(own.predictions),
            **own.metrics,
            "classes": own.labels,
            "confusion": {
                c: dict(zip(own.policy.decisions, row)) for c, row in zip(own.labels, counts)
            },
            "by_class": {c: {"precision": p, "recall": r, "f1": f1} for c, p, r, f1 in figures},
        }
    )


def evaluation_csv(own: Evaluation) -> bytes:
    """One line of metrics."""
    row = [own.model, len(own.predictions), *own.metrics.values()]
    return machine.csv_table(["model", "rows", *own.metrics], [row])


def evaluation_blocks(own: Evaluation) -> Iterator[Block]:
    """The metrics, each class's own, and the confusion matrix."""
    rows: list[list[Cell | str]]
    rows = [[METRICS[metric][0], _show(metric, value)] for metric, value in own.metrics.items()]
    title = f"{own.model} on {counted(len(own.predictions), 'row')}"
    yield Grid(["metric", "value"], "tn", rows, title=title)
    confusion, decisions, k = own.confusion, own.policy.decisions, len(own.policy.classes)
    numbered = k >= NUMBERED_FROM
    figures = zip(own.labels, confusion.sum(axis=1), *by_class(confusion, k))
    rows = [[name, amount(n), *map(figure, rest)] for name, n, *rest in figures]
    yield Grid(["class", "rows", "precision", "recall", "F1"], "tnnnn", rows)
    rows = [
        [
            f"{i + 1}:{name}" if numbered else name,
            *(
                Cell(amount(n) if n or not numbered else "·", "bold" * (i == j < k))
                for j, n in enumerate(row)
            ),
        ]
        for i, (name, row) in enumerate(zip(own.labels, confusion))
    ]
    header = [str(j + 1) if numbered and j < k else name for j, name in enumerate(decisions)]
    title = "Confusion matrix: true class by row, prediction by column"
    yield Grid([own.target, *header], "t" + "n" * len(header), rows, title=title)


def with_failures(blocks: Iterator[Block], failures: list[str], style: str) -> list[Block]:
    """A job summary is read without standard error, so in Markdown it names the failed gates."""
    return [*blocks, *(Cell(f"Failed: {own}.", "bold") for own in failures if style == "markdown")]
