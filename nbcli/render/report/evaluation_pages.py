"""The pages of `evaluate` and `compare`. Their tables are the ones that the terminal shows."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from nbcli.core.arrays import Array, ranking, ratio
from nbcli.drift.comparison import Drift
from nbcli.evaluation.compare import Comparison, Result
from nbcli.evaluation.entries import BASELINE
from nbcli.evaluation.measured import Evaluation
from nbcli.evaluation.metrics import described
from nbcli.explaining.description import Description
from nbcli.models.scorecard.card import PointScale
from nbcli.render import comparisons, evaluations, models
from nbcli.render.blocks import (
    Cell,
    Grid,
    amount,
    failed_gates,
    figure,
    footnotes,
    left_out,
    probability,
)
from nbcli.render.drift import drift_blocks
from nbcli.render.evaluations import gates_grids, span
from nbcli.render.report import marks
from nbcli.render.report.curves import band_chart, curves, referral_chart, threshold_chart
from nbcli.render.report.document import Part, Section, document
from nbcli.render.report.explanation_page import card_sections, summary_sections
from nbcli.render.report.marks import BLUE, GREY, Chart, drawing, named, quoted
from nbcli.settings import KEPT_IN_MODEL, changed, spec_key
from nbcli.support.errors import listed, shown
from nbcli.support.frozen import frozen

MAX_MATRIX_CLASSES = 26  # of a confusion matrix
MAX_NAMED = 30  # files, or classes


@frozen
class Provenance:
    """A model with its `file` and that file's SHA-256, and the `drift` of the evaluated rows."""

    described: Description
    file: str
    checksum: str
    training_files: Sequence[str]
    drift: Drift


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
    return document(
        f"Comparison of models for {quoted(found.schema.target.name)}",
        [Cell(headline, "bold"), *failed_gates(found.failures)],
        [
            Section(
                "Ranking", [*sentences, _ranking_chart(found), table, *gates_grids(found.verdicts)]
            ),
            Section(f"The decisions of {named(found.best.name)}", mistakes),
            Section("Curves", list(curves(leaders))),
        ],
    )


@drawing()
def evaluation_page(result: Evaluation, source: Provenance | None = None) -> str:
    """Show the metrics, the decisions and the curves, and with a `source` the model itself."""
    metrics, summary = evaluations.metrics_grid(result), list(evaluations.decision_notes(result))
    timeless = [row for row in metrics.rows if row[0] != described("seconds").title]
    gates = gates_grids(result.verdicts)
    if result.contrast is not None:
        summary.append(Cell(evaluations.contrast_sentence(result.contrast)))
    focus, points = result.focus_name, source and source.described.model.points
    bands = _bands(result, points.scale if points else None)
    lists: list[Part] = [evaluations.lift_grid(result), *evaluations.top_grids(result)]
    lists += [*threshold_chart(result), referral_chart(result)]
    return document(
        f"Evaluation of {result.model} for {quoted(result.target)}",
        [
            Cell(f"{metrics.title}. The class of interest is {quoted(focus)}.", "bold"),
            *summary,
            *failed_gates(result.failures),
        ],
        [
            Section("Metrics", [replace(metrics, title="", rows=timeless), *gates]),
            *(_model_sections(source, focus) if source else ()),
            Section("Observed against predicted", [band_chart(result), bands]),
            Section("Decisions", _mistakes(result)),
            Section(
                "Groups", [*evaluations.fairness_grids(result), *evaluations.groups_grids(result)]
            ),
            Section(
                "Drift from training", list(drift_blocks(source.drift, True)) if source else ()
            ),
            Section("Lists and thresholds", lists),
            Section("Curves", list(curves([result]))),
        ],
    )


def _bands(result: Evaluation, scale: PointScale | None) -> Grid:
    """Tabulate the rates by band: of a scorecard's points, or else of the probability."""
    rows, unit = [], "probability" if scale is None else "score"
    for low, high, size, predicted, observed, interval in result.bands:
        ends = f"{probability(low)} to {probability(high)}"
        if scale is not None:
            shares = np.array([[1 - low, low], [1 - high, high]]).clip(1e-300)
            scores = scale.score(np.log(shares if result.focus else shares[:, ::-1]))
            ends = f"{scores.min()} to {scores.max()}"
        rows.append([ends, f"{size:,}", figure(predicted), figure(observed), span(interval)])
    title = f"The rate of {shown(result.focus_name)}, by band of {unit}"
    return Grid([unit, "rows", "predicted", "observed", "95% interval"], "n", rows, title=title)


def _mistakes(result: Evaluation) -> list[Part]:
    """Show the confusion matrix, and each class's figures."""
    parts: list[Part] = [_confusion_table(result)]
    if len(result.labels) > MAX_MATRIX_CLASSES:
        parts.append(evaluations.mistakes_grid(result, None))
    return [*parts, replace(evaluations.classes_grid(result), title="Each class")]


def _ranking_chart(found: Comparison) -> Chart:
    """Draw each model's figure, with its spread between the folds."""
    results, (title, more_is_better) = found.results, described(found.metric)
    pooled = np.array([result.metrics[found.metric] for result in results])
    spreads = np.array([result.spread(found.metric) for result in results])
    axis = f"{title} ({'more' if more_is_better else 'less'} is better)"
    axes = marks.lines([result.name for result in results], list(map(figure, pooled)), axis)
    caption = (
        "A dot is a model's figure over all tested rows, and its stroke reaches one standard "
        "deviation between folds to either side."
    )
    colours = [BLUE if r is found.best and found.has_clear_winner else GREY for r in results]
    axes.hlines(np.arange(len(results)), pooled - spreads, pooled + spreads, colours, linewidth=2)
    axes.scatter(pooled, np.arange(len(results)), 64, colours, edgecolors="white", zorder=3)
    return Chart(f"Models by {title}", axes, caption)


def _confusion_table(result: Evaluation) -> Grid:
    """Shade the true classes by decisions. Among too many, the commonest mistakes are kept."""
    counts, k = result.confusion, len(result.policy.classes)
    is_right = np.eye(*counts.shape, dtype=np.bool_) & (np.arange(counts.shape[1]) < k)
    wrong = counts * ~is_right
    mistakes = np.maximum(wrong[:k].max(axis=1), wrong[:, :k].max(axis=0))
    classes = _largest(mistakes, MAX_MATRIX_CLASSES)
    rows = classes + [k + i for i in _largest(counts[k:].sum(axis=1), MAX_MATRIX_CLASSES // 3)]
    columns = classes + list(range(k, counts.shape[1]))
    # The root keeps a rare mistake in sight.
    shades = np.sqrt(ratio(counts, counts.sum(axis=1, keepdims=True))) * np.where(is_right, 1, -1)
    footer = (
        "Each row is a true class, and each column a decision. Blue is right, and a darker cell "
        "holds more of its row. "
    )
    footer += left_out(len(counts) - len(rows), "class", "they are confused less often")
    header = [result.target, *(result.policy.decisions[j] for j in columns)]
    labels = [result.labels[i] + " (new)" * (i >= k) for i in rows]
    cells = np.ix_(rows, columns)
    table = marks.heat_map(header, labels, counts[cells], shades[cells], amount)
    return replace(table, title="Confusion matrix", footer=footer)


def _largest(weights: Array, limit: int) -> list[int]:
    return sorted(ranking(weights)[:limit].tolist())


def _model_sections(source: Provenance, focus: str) -> Iterator[Section]:
    """Show the model's identity and settings, the columns that it leaves out, and its effects."""
    described = source.described
    parts = [_identity(source), _settings(described), *models.left_out_columns(described)]
    if not described.left_out:
        parts.append(Grid(["column", "why"], "tt", [["(none)", ""]], title="Columns left out"))
    yield Section("The model", [*parts, _directions(described), *footnotes(described.notes)])
    yield from card_sections(described) or summary_sections(described, focus)


def _identity(source: Provenance) -> Grid:
    described = source.described
    sizes = [f"{name} ({amount(n)})" for name, n in zip(described.classes, described.counts)]
    rows = [
        ["model file", source.file],
        ["SHA-256", source.checksum],
        ["kind", f"{described.kind}: {described.structure}"],
        ["training files", listed(source.training_files, MAX_NAMED) or "(none: fitted in Python)"],
        ["training rows", f"{described.n_rows:,}"],
        ["target", described.target],
        ["classes", listed(sizes, MAX_NAMED)],
        ["evaluated on", source.drift.source],
    ]
    return Grid(["item", "value"], "tt", rows, title="Identity")


def _settings(described: Description) -> Grid:
    settings = described.model.settings
    given = {"model": settings.model, "seed": settings.seed} | changed(settings, KEPT_IN_MODEL)
    rows = [
        [spec_key(name), value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)]
        for name, value in given.items()
        if name != "data"
    ]
    footer = "Every other setting has its default."
    return Grid(["setting", "value"], "tt", rows, title="Settings", footer=footer)


def _directions(described: Description) -> Grid:
    task, focus = described.model.task, described.focus
    rows = [
        [task.names[j], f"the probability of {focus} never {'falls' if sign > 0 else 'rises'}"]
        for j, sign in task.directions.items()
    ]
    footer = "Each holds for every row and value, with all else fixed." * bool(rows)
    header = ["column", "as it rises"]
    return Grid(header, "tt", rows or [["(none)", ""]], title="Imposed directions", footer=footer)
