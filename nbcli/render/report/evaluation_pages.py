"""The pages of `evaluate` and `compare`. Their tables are the ones that the terminal shows."""

from dataclasses import replace

from nbcli.evaluation.compare import Comparison, Result
from nbcli.evaluation.entries import BASELINE
from nbcli.evaluation.measured import Evaluation
from nbcli.render import comparisons, measures
from nbcli.render.blocks import Cell
from nbcli.render.report import decisions
from nbcli.render.report.canvas import drawing, named, quoted
from nbcli.render.report.curves import curves
from nbcli.render.report.document import Part, Section, document
from nbcli.render.report.scores import confusion_table, ranking_chart


@drawing()
def comparison_page(found: Comparison) -> str:
    """Show the ranking and the verdict, the best model's mistakes, and the leaders' curves."""

    def evaluation(result: Result) -> Evaluation:
        names = result.name, found.schema.target.name, found.schema.classes
        return Evaluation(*names, found.policy, result.predictions, result.metrics)

    table, *sentences = comparisons.comparison_blocks(found)
    others = [r for r in found.results if r is not found.best and r.name != BASELINE]
    leaders = [evaluation(result) for result in (found.best, *others)]
    mistakes = _mistakes(leaders[0])
    if (repeats := len(found.scheme.plans)) > 1:
        mistakes.insert(0, Cell(f"Each row counts {repeats} times, once for each repeat.", "dim"))
    headline = f"The best model is {found.best.name}."
    if found.lead is not None and not found.has_clear_winner:
        headline = f"No model is clearly best. Baseline aside, {found.best.name} ranks first."
    gates = [measures.gates_grid(found.verdicts)] if found.verdicts else []
    return document(
        f"Comparison of models for {quoted(found.schema.target.name)}",
        [Cell(headline, "bold"), *_failed(found.failures)],
        [
            Section("Ranking", [*sentences, ranking_chart(found), table, *gates]),
            Section(f"The decisions of {named(found.best.name)}", mistakes),
            Section("Curves", list(curves(leaders))),
        ],
    )


@drawing()
def evaluation_page(result: Evaluation) -> str:
    """Show the metrics, the mistakes, the lift and the curves, and whatever was asked for."""
    metrics, summary = measures.metrics_grid(result), list(measures.decision_notes(result))
    gates = [measures.gates_grid(result.verdicts)] if result.verdicts else []
    if result.contrast is not None:
        summary.append(Cell(measures.contrast_sentence(result.contrast)))
    lists = [*decisions.threshold_chart(result), decisions.referral_chart(result)]
    return document(
        f"Evaluation of {result.model} for {quoted(result.target)}",
        [Cell(f"{metrics.title}.", "bold"), *summary, *_failed(result.failures)],
        [
            Section("Metrics", [replace(metrics, title=""), *gates]),
            Section("Decisions", _mistakes(result)),
            Section("Lists and thresholds", [measures.lift_grid(result), *lists]),
            Section("Groups", list(measures.groups_grids(result))),
            Section("Curves", list(curves([result]))),
        ],
    )


def _failed(failures: list[str]) -> list[Cell]:
    return [Cell(f"Failed: {failure}.", "bold") for failure in failures]


def _mistakes(result: Evaluation) -> list[Part]:
    """Show the confusion matrix, and each class's figures."""
    return [confusion_table(result), replace(measures.classes_grid(result), title="Each class")]
