"""The page of `explain`. Its tables are the ones that the terminal shows."""

import math
from dataclasses import replace

import numpy as np

from nbcli.explaining.description import Description, provenance
from nbcli.explaining.terms import Explanation, RowTerm
from nbcli.render import explanations, models
from nbcli.render.blocks import Cell
from nbcli.render.card import card_blocks
from nbcli.render.explanations import label_of, strongest_terms
from nbcli.render.report import marks
from nbcli.render.report.document import Folded, Part, Section, document
from nbcli.render.report.effects import RelianceCharts
from nbcli.render.report.marks import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    Chart,
    drawing,
    named,
    quoted,
)
from nbcli.render.report.network import network_chart
from nbcli.render.wording import percent, times

LABEL_WIDTH = 200


@drawing()
def explanation_page(described: Description, rows: list[Explanation], focus: str | None) -> str:
    """Write a waterfall for each row, then what the model relies on, and then its structure."""
    return document(
        f"Explanation of {described.kind} for {quoted(described.target)}",
        [Cell(models.title_of(described), "bold"), Cell(provenance(described))],
        [
            *map(_row, rows),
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
    charts = RelianceCharts(described, described.reliance, focus)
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
    parts += models.left_out_columns(described)
    if not (described.members or described.card):
        parts += filter(None, [network_chart(described)])
    return [*parts, Folded("What was learned", learned)] if learned else parts


def _row(row: Explanation) -> Section:
    parts: list[Part] = [_waterfall(row), *explanations.row_blocks(row)]
    return Section(explanations.headline(row), parts, f"Row {row.row:,}")


def _label(term: RowTerm) -> str:
    """Shorten a long name and a long value separately, so that something is left of each."""
    if term.value is None:
        return label_of(term)
    room = LABEL_WIDTH - marks.text_width(" = ")
    value = marks.fitted(term.value, max(room - marks.text_width(term.name), 0.4 * room))
    name = marks.fitted(term.name, room - marks.text_width(value))
    return label_of(replace(term, name=name, value=value))


def _waterfall(row: Explanation) -> Chart:
    """Draw the way from even odds to the odds of the focus against its rival."""
    focus, rival = (named(row.policy.classes[c]) for c in (row.focus, row.rival))
    terms = sorted(strongest_terms(row.terms), key=lambda term: math.isinf(term.lead))
    labels, leads = map(_label, terms), [term.lead for term in terms]
    lengths = np.array([*leads, sum(leads)])
    ends = np.cumsum(np.where(np.isfinite(leads), leads, 0.0))
    axes = marks.lines([*labels, "all together"], list(map(times, lengths)), "odds", LABEL_WIDTH)
    colours = [*(BLUE if lead > 0 else ORANGE for lead in leads), INK]
    marks.bars(axes, np.array([0.0, *ends[:-1], 0.0]), lengths, colours)
    marks.odds_ticks(axes.xaxis, 3)
    joins = np.arange(len(ends) - (not math.isfinite(lengths[-1])))
    axes.vlines(ends[joins], joins - 0.34, joins + 1.34, GREY, linewidth=0.6)
    caption = (
        f"Each bar multiplies or divides the odds of {quoted(focus)} against {quoted(rival)}, and "
        f"starts where the one above it ends. That gives {quoted(focus)} a probability of "
        f"{percent(row.posterior[row.focus])}."
    )
    if np.isinf(lengths).any():
        caption += " An arrow is a value that rules a class out."
    if np.isinf(row.log_score).all():
        caption += " Every class is ruled out here, so the posterior is the prior."
    keys = marks.sides(rival, focus)
    return Chart(f"The case for {quoted(focus)} against {quoted(rival)}", axes, caption, keys)
