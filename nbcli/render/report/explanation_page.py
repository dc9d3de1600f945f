"""The page of `explain`. Its tables are the ones that the terminal shows."""

from nbcli.explaining.description import Description
from nbcli.explaining.summary import provenance
from nbcli.explaining.terms import Explanation
from nbcli.learning.policy import Policy
from nbcli.render import explanations, models
from nbcli.render.blocks import Cell
from nbcli.render.card import card_blocks
from nbcli.render.report.canvas import drawing, quoted
from nbcli.render.report.document import Folded, Part, Section, document
from nbcli.render.report.effects import RelianceCharts
from nbcli.render.report.network import network_chart
from nbcli.render.report.waterfall import waterfall
from nbcli.render.wording import EffectWords


@drawing()
def explanation_page(
    described: Description, policy: Policy, rows: list[Explanation], focus: str | None = None
) -> str:
    """Write a waterfall for each row, then what the model relies on, and then its structure."""
    overview = described.overview
    return document(
        f"Explanation of {overview.model} for {quoted(overview.target)}",
        [Cell(models.title_of(overview), "bold"), Cell(provenance(described))],
        [
            *(_row(row, policy) for row in rows),
            *card_sections(described),
            *summary_sections(described, focus),
            Section("The model", _structure(described)),
        ],
    )


def card_sections(described: Description) -> list[Section]:
    """Show a scorecard whole, with every value of every bin."""
    return [Section("The card", list(card_blocks(described.card, True)))] if described.card else []


def summary_sections(described: Description, focus: str | None) -> list[Section]:
    """Show the importances, the effects and the interactions."""
    if described.reliance is None or not described.features:
        return [Section("What it relies on", [Cell(provenance(described))])]
    summary = described.reliance
    words = EffectWords(described.overview.target, summary.classes, summary.prior, focus)
    charts = RelianceCharts(described, summary, words)
    in_words, *pairs = models.reliance_blocks(described, focus, False, has_charts=False)
    note = (
        "An effect multiplies or divides the odds, compared with an average row. It is the mean "
        "over the rows with that value, and shows what the model does, not what causes what."
    )
    effects: list[Part] = [Cell(note, "dim"), *charts.effects()]
    return [
        Section("What it relies on", [charts.importance(), in_words]),
        Section("Each feature's effect", effects),
        Section("Interactions", [*charts.heat_maps(), *pairs]),
    ]


def _structure(described: Description) -> list[Part]:
    learned = list(models.table_blocks(described, False))
    parts: list[Part] = list(models.structure_blocks(described, bool(described.members)))
    parts += models.left_out_columns(described.overview)
    if not (described.members or described.card):
        parts += filter(None, [network_chart(described)])
    return [*parts, Folded("What was learned", learned)] if learned else parts


def _row(row: Explanation, policy: Policy) -> Section:
    parts: list[Part] = [waterfall(row, policy), *explanations.blocks(row, policy)]
    return Section(explanations.headline(row, policy), parts, f"Row {row.row:,}")
