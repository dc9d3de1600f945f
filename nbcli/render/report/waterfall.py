"""A row's terms, added up one after another."""

import math
from dataclasses import replace

import numpy as np

from nbcli.explaining.terms import Explanation, RowTerm
from nbcli.learning.policy import Policy
from nbcli.render.explanations import label_of, strongest_terms
from nbcli.render.report import canvas, marks
from nbcli.render.report.canvas import BLUE, GREY, INK, ORANGE, Chart, Key, named, quoted
from nbcli.render.wording import percent, times

LABEL_WIDTH = 200


def _label(term: RowTerm) -> str:
    """Shorten a long name and a long value separately, so that something is left of each."""
    if term.value is None:
        return label_of(term)
    room = LABEL_WIDTH - canvas.text_width(" = ")
    value = canvas.fitted(term.value, max(room - canvas.text_width(term.name), 0.4 * room))
    name = canvas.fitted(term.name, room - canvas.text_width(value))
    return label_of(replace(term, name=name, value=value))


def waterfall(row: Explanation, policy: Policy) -> Chart:
    """Draw the way from even odds to the odds of the focus against its rival."""
    focus, rival = (named(policy.classes[c]) for c in (row.focus, row.rival))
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
    keys = [Key(f"for {rival}", ORANGE), Key(f"for {focus}", BLUE)]
    return Chart(f"The case for {quoted(focus)} against {quoted(rival)}", axes, caption, keys)
