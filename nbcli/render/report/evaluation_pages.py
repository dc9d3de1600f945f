"""The pages of `evaluate` and `compare`. Their tables are the ones that the terminal shows."""

from dataclasses import replace

from nbcli.evaluation.compare import Comparison, Result
from nbcli.evaluation.evaluate import Evaluation
from nbcli.render import measures
from nbcli.render.blocks import Cell, Grid
from nbcli.render.report.canvas import drawing, named, quoted
from nbcli.render.report.curves import curves
from nbcli.render.report.document import (
    Folded,
    Part,
    Section,
    Tiles,
    document,
    sentences_and_tables,
)
from nbcli.render.report.scores import MOST_CLASSES, confusion_chart, ranking_chart


@drawing()
def comparison_page(own: Comparison) -> str:
    """The ranking and the verdict, the best model's mistakes, and the leading models' curves."""

    def evaluation(result: Result) -> Evaluation:
        names = result.name, own.schema.target.name, own.schema.classes
        return Evaluation(*names, own.policy, result.predictions, result.metrics)

    remarks, tables = sentences_and_tables(measures.comparison_blocks(own))
    others = [r for r in own.results if r is not own.best and r.name != "majority"]
    leaders = [evaluation(result) for result in (own.best, *others)]
    _, mistakes = _scores(leaders[0])
    if (repeats := len(own.scheme.folds)) > 1:
        mistakes.insert(0, Cell(f"Each row counts {repeats} times, once for each repeat.", "dim"))
    return document(
        f"Comparison of models for {quoted(own.schema.target.name)}",
        [Cell(f"The best model is {own.best.name}.", "bold"), *remarks],
        [
            Section("Ranking", [ranking_chart(own), *tables]),
            Section(f"The decisions of {named(own.best.name)}", mistakes),
            Section("Curves", list(curves(leaders))),
        ],
    )


@drawing()
def evaluation_page(own: Evaluation) -> str:
    """The metrics, the mistakes and the curves."""
    metrics, mistakes = _scores(own)
    return document(
        f"Evaluation of {own.model} for {quoted(own.target)}",
        [Cell(f"{metrics.title}.", "bold")],
        [
            Section("Metrics", [Tiles(metrics.rows)]),
            Section("Decisions", mistakes),
            Section("Curves", list(curves([own]))),
        ],
    )


def _scores(own: Evaluation) -> tuple[Grid, list[Part]]:
    """The table of metrics, and all that shows the mistakes."""
    remarks, (metrics, *by_class, matrix) = sentences_and_tables(measures.evaluation_blocks(own))
    tables = [replace(table, title=table.title or "Each class") for table in by_class]
    parts: list[Part] = [*remarks, confusion_chart(own), *tables]
    if len(own.policy.decisions) <= 2 * MOST_CLASSES:
        parts.append(Folded("The confusion matrix as a table", [matrix]))
    return metrics, parts
