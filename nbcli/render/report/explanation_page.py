"""The page of `explain`. Its tables are the ones that the terminal shows."""

from dataclasses import replace

from nbcli.explaining.description import Description, describe
from nbcli.explaining.terms import Explanation
from nbcli.learning.model import TrainedModel
from nbcli.learning.policy import Policy
from nbcli.render import explanations, models
from nbcli.render.blocks import Cell, Grid
from nbcli.render.report.canvas import drawing, quoted
from nbcli.render.report.document import (
    Folded,
    Part,
    Section,
    document,
    sentences_and_tables,
)
from nbcli.render.report.effects import effects, information_chart
from nbcli.render.report.network import network_chart
from nbcli.render.report.waterfall import posterior_chart, waterfall


@drawing()
def explanation_page(model: TrainedModel, policy: Policy, rows: list[Explanation]) -> str:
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


def _model_blocks(described: Description) -> tuple[list[Cell], list[Grid], list[Grid | Cell]]:
    """The sentences, the tables about the whole model, and each feature's own."""
    bare = [replace(view, table=None, words=[]) for view in described.features]
    general = list(models.blocks(replace(described, features=bare)))
    learned = [b for b in models.blocks(described) if b not in general]
    return *sentences_and_tables(general), [b for b in learned if isinstance(b, Grid | Cell)]


def _row(own: Explanation, policy: Policy) -> Section:
    remarks, tables = sentences_and_tables(explanations.blocks(own, policy))
    footer = "A class's terms add up to its log score."
    if len(policy.classes) > explanations.SHOWN_CLASSES:
        footer += " Only the likeliest classes are shown."
    terms = [replace(table, title="", footer=footer) for table in tables]
    charts = waterfall(own, policy), posterior_chart(own, policy)
    parts: list[Part] = [*remarks, *charts, Folded("The terms as a table", terms)]
    return Section(explanations.headline(own, policy), parts, f"Row {own.row:,}")
