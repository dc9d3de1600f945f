"""The page of `explain`. Its tables are the ones that the terminal shows."""

from dataclasses import replace

from nbcli.explaining.description import Description
from nbcli.explaining.summary import provenance
from nbcli.explaining.terms import Explanation
from nbcli.learning.policy import Policy
from nbcli.render import explanations, models, reliance, working
from nbcli.render.blocks import Cell
from nbcli.render.report.canvas import drawing, quoted
from nbcli.render.report.document import Folded, Part, Section, document, sentences_and_tables
from nbcli.render.report.effects import RelianceCharts
from nbcli.render.report.network import network_chart
from nbcli.render.report.waterfall import posterior_chart, waterfall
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
            *_summary(described, focus),
            Section("The model", _structure(described)),
        ],
    )


def _summary(described: Description, focus: str | None) -> list[Section]:
    if described.reliance is None or not described.features:
        return []
    summary = described.reliance
    words = EffectWords(described.overview.target, summary.classes, summary.prior, focus)
    charts = RelianceCharts(described, summary, words)
    in_words, *pairs = sentences_and_tables(reliance.blocks(described, focus, False, False))[1]
    note = (
        "An effect multiplies or divides the odds, compared with an average row. It is the mean "
        "over the rows with that value, and shows what the model does, not what causes what."
    )
    effects: list[Part] = [Cell(note, "dim"), *charts.effects()]
    return [
        Section("What it relies on", [charts.importance(), replace(in_words, title="In words")]),
        Section("Each feature's effect", effects),
        Section("Interactions", [*charts.heat_maps(), *pairs]),
    ]


def _structure(described: Description) -> list[Part]:
    sentences, tables = sentences_and_tables(
        models.structure_blocks(described, bool(described.members))
    )
    learned = list(models.table_blocks(described, False))
    chart = None if described.members else network_chart(described)
    parts: list[Part] = [*sentences, *([chart] if chart else []), *tables]
    return [*parts, Folded("What was learned", learned)] if learned else parts


def _row(row: Explanation, policy: Policy) -> Section:
    sentences, _ = sentences_and_tables(explanations.blocks(replace(row, working=None), policy))
    parts: list[Part] = [*sentences, waterfall(row, policy), posterior_chart(row, policy)]
    if row.before is not None:
        parts.append(explanations.before_and_after(row, row.before, policy))
    if row.working is not None:
        notes, tables = sentences_and_tables(working.blocks(row, policy.classes, False))
        parts += [*tables, *notes]
    parts.append(Folded("The terms as a table", [explanations.log_table(row, policy, False)]))
    return Section(explanations.headline(row, policy), parts, f"Row {row.row:,}")
