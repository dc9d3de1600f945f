"""What each command's page holds. The tables are the ones that the terminal shows."""

from collections.abc import Iterable
from dataclasses import replace

from nbcli.evaluation.compare import Comparison, Result
from nbcli.evaluation.evaluate import Evaluation
from nbcli.learning.describe import Description, describe
from nbcli.learning.explain import Explanation
from nbcli.learning.model import Model
from nbcli.learning.policy import Policy
from nbcli.render import explanations, measures, models
from nbcli.render.blocks import Block, Cell, Grid
from nbcli.render.report.canvas import drawing, named, quoted
from nbcli.render.report.curves import curves
from nbcli.render.report.document import Folded, Part, Section, Tiles, document
from nbcli.render.report.effects import effects, information_chart
from nbcli.render.report.network import network_chart
from nbcli.render.report.scores import MOST_CLASSES, confusion_chart, ranking_chart
from nbcli.render.report.waterfall import posterior_chart, waterfall


@drawing()
def comparison_page(own: Comparison) -> str:
    """The ranking and the verdict, the best model's mistakes, and the leading models' curves."""

    def evaluation(result: Result) -> Evaluation:
        names = result.name, own.schema.target.name, own.schema.classes
        return Evaluation(*names, own.policy, result.predictions, result.metrics)

    remarks, tables = _apart(measures.comparison_blocks(own))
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


@drawing()
def explanation_page(model: Model, policy: Policy, rows: list[Explanation]) -> str:
    """A waterfall for each row, and then the model: its network and its features."""
    described = describe(model)
    remarks, tables, learned = _model_blocks(described)
    structure: list[Part] = [chart] if (chart := network_chart(described)) else []
    structure += [information_chart(described)] if described.features else []
    charts: list[Part] = list(effects(model, described))
    if charts:
        note = "The most informative features, each taken alone."
        if described.overview.edges or described.dependences or described.members:
            note += " This model also weighs features together, so a row's terms can differ."
        charts.insert(0, Cell(note, "dim"))
    return document(
        f"Explanation of {described.overview.model} for {quoted(described.overview.target)}",
        remarks,
        [
            *(_row(own, policy) for own in rows),
            Section("Structure", structure),
            Section("Each feature's effect", charts),
            Section(
                "Tables", [*tables, *([Folded("What was learned", learned)] if learned else [])]
            ),
        ],
    )


def _apart(blocks: Iterable[Block]) -> tuple[list[Cell], list[Grid]]:
    """The sentences and the tables. A tree is dropped, as a chart takes its place."""
    own = list(blocks)
    return [b for b in own if isinstance(b, Cell)], [b for b in own if isinstance(b, Grid)]


def _scores(own: Evaluation) -> tuple[Grid, list[Part]]:
    """The table of metrics, and all that shows the mistakes."""
    remarks, (metrics, *by_class, matrix) = _apart(measures.evaluation_blocks(own))
    tables = [replace(table, title=table.title or "Each class") for table in by_class]
    parts: list[Part] = [*remarks, confusion_chart(own), *tables]
    if len(own.policy.decisions) <= 2 * MOST_CLASSES:
        parts.append(Folded("The confusion matrix as a table", [matrix]))
    return metrics, parts


def _model_blocks(described: Description) -> tuple[list[Cell], list[Grid], list[Grid | Cell]]:
    """The sentences, the tables about the whole model, and each feature's own."""
    bare = [replace(view, table=None, words=[]) for view in described.features]
    general = list(models.blocks(replace(described, features=bare)))
    learned = [b for b in models.blocks(described) if b not in general]
    return *_apart(general), [b for b in learned if isinstance(b, Grid | Cell)]


def _row(own: Explanation, policy: Policy) -> Section:
    remarks, tables = _apart(explanations.blocks(own, policy))
    footer = "A class's terms add up to its log score."
    if len(policy.classes) > explanations.SHOWN_CLASSES:
        footer += " Only the likeliest classes are shown."
    terms = [replace(table, title="", footer=footer) for table in tables]
    charts = waterfall(own, policy), posterior_chart(own, policy)
    parts: list[Part] = [*remarks, *charts, Folded("The terms as a table", terms)]
    return Section(explanations.headline(own, policy), parts, f"Row {own.row:,}")
