"""The pages of `evaluate` and `compare`. Their tables are the ones that the terminal shows."""

from dataclasses import replace

import numpy as np

from nbcli.evaluation.compare import Comparison, Result
from nbcli.evaluation.entries import BASELINE
from nbcli.evaluation.measured import Evaluation
from nbcli.evaluation.metrics import described
from nbcli.models.scorecard.card import PointScale
from nbcli.render import comparisons, evaluations, measures
from nbcli.render.blocks import Cell, Grid
from nbcli.render.report import decisions
from nbcli.render.report.canvas import drawing, named, quoted
from nbcli.render.report.curves import curves
from nbcli.render.report.document import Part, Section, document
from nbcli.render.report.scores import MAX_MATRIX_CLASSES, confusion_table, ranking_chart
from nbcli.render.report.validation import Provenance, drift_section, model_sections


@drawing()
def comparison_page(found: Comparison) -> str:
    """Show the ranking and the verdict, the best model's mistakes, and the leaders' curves."""

    def evaluation(result: Result) -> Evaluation:
        names = result.name, found.schema.target.name, found.schema.classes
        sought = found.schema.code(found.schema.target, result.settings.class_ or "")
        return Evaluation(*names, found.policy, result.predictions, result.metrics, sought=sought)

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
def evaluation_page(result: Evaluation, source: Provenance | None = None) -> str:
    """Show the metrics, the decisions and the curves, and with a `source` the model itself."""
    metrics, summary = measures.metrics_grid(result), list(measures.decision_notes(result))
    timeless = [row for row in metrics.rows if row[0] != described("seconds").title]
    gates = [measures.gates_grid(result.verdicts)] if result.verdicts else []
    if result.contrast is not None:
        summary.append(Cell(measures.contrast_sentence(result.contrast)))
    focus, points = result.labels[result.lift_class], source and source.described.model.points
    bands = _bands(result, points.scale if points else None)
    lists: list[Part] = [measures.lift_grid(result), *measures.top_grids(result)]
    lists += [*decisions.threshold_chart(result), decisions.referral_chart(result)]
    return document(
        f"Evaluation of {result.model} for {quoted(result.target)}",
        [
            Cell(f"{metrics.title}. The class of interest is {quoted(focus)}.", "bold"),
            *summary,
            *_failed(result.failures),
        ],
        [
            Section("Metrics", [replace(metrics, title="", rows=timeless), *gates]),
            *(model_sections(source, focus) if source else ()),
            Section("Observed against predicted", [decisions.band_chart(result), bands]),
            Section("Decisions", _mistakes(result)),
            Section(
                "Groups", [*evaluations.fairness_grids(result), *evaluations.groups_grids(result)]
            ),
            *([drift_section(source.drift)] if source else ()),
            Section("Lists and thresholds", lists),
            Section("Curves", list(curves([result]))),
        ],
    )


def _bands(result: Evaluation, scale: PointScale | None) -> Grid:
    """Tabulate the rates by band: of a scorecard's points, or else of the probability."""
    grid = measures.bands_grid(result)
    if scale is None:
        return grid
    rows = []
    for band, row in zip(result.bands, grid.rows):
        shares = np.array([[1 - p, p] for p in (band.low, band.high)]).clip(1e-300)
        scores = scale.score(np.log(shares if result.lift_class else shares[:, ::-1]))
        rows.append([f"{scores.min()} to {scores.max()}", *row[1:]])
    title = grid.title.replace("band of probability", "band of score")
    return replace(grid, header=["score", *grid.header[1:]], rows=rows, title=title)


def _failed(failures: list[str]) -> list[Cell]:
    return [Cell(f"Failed: {failure}.", "bold") for failure in failures]


def _mistakes(result: Evaluation) -> list[Part]:
    """Show the confusion matrix, and each class's figures."""
    parts: list[Part] = [confusion_table(result)]
    if len(result.labels) > MAX_MATRIX_CLASSES:
        parts.append(measures.mistakes_grid(result, None))
    return [*parts, replace(measures.classes_grid(result), title="Each class")]
