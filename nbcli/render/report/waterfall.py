"""Charts of one row: its terms added up one after another, and the posterior that they give."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nbcli.explaining.terms import Explanation, RowTerm
from nbcli.learning.policy import Policy
from nbcli.render.blocks import left_out
from nbcli.render.explanations import label_of
from nbcli.render.report import marks
from nbcli.render.report.canvas import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    Chart,
    Key,
    fitted,
    named,
    quoted,
    text_width,
)
from nbcli.render.wording import percent, times

MAX_STEPS = 16
MAX_CLASSES = 12
LABEL_WIDTH = 200
MIN_PART_SHARE = 0.25  # of a term, for a derived axis to get a step of its own


def steps(row: Explanation) -> list[tuple[str, float]]:
    """Label the parts of the focus's lead over its rival, with the smallest lumped together."""
    found = list(_steps(row))
    if len(found) <= MAX_STEPS + 1:
        return found
    by_size = sorted(range(1, len(found)), key=lambda i: -abs(found[i][1]))
    kept, rest = sorted([0, *by_size[: MAX_STEPS - 1]]), by_size[MAX_STEPS - 1 :]
    lumped = f"{len(rest):,} more", sum(found[i][1] for i in rest)
    return [*(found[i] for i in kept), lumped]


def _steps(row: Explanation) -> Iterator[tuple[str, float]]:
    for term in row.terms:
        portions = [
            (f"“{word.name}”" + f" ×{word.value}" * (word.value != "1"), word.lead)
            for word in term.words
        ] or [
            (label_of(part), part.lead)
            for part in term.parts
            if abs(part.lead) > MIN_PART_SHARE * abs(term.lead)
        ]
        if not portions or not math.isfinite(term.lead):
            yield _label(term), term.lead
            continue
        yield from portions
        if abs(rest := term.lead - sum(lead for _, lead in portions)) > 1e-9:
            yield f"the rest of {term.name}" if term.words else _label(term), rest


def _label(term: RowTerm) -> str:
    """Shorten a long name and a long value separately, so that something is left of each."""
    if term.value is None:
        return label_of(term)
    room = LABEL_WIDTH - text_width(" = ")
    value = fitted(term.value, max(room - text_width(term.name), 0.4 * room))
    return label_of(replace(term, name=fitted(term.name, room - text_width(value)), value=value))


def waterfall(row: Explanation, policy: Policy) -> Chart:
    """Draw the way from even odds to the odds of the focus against its rival."""
    focus, rival = (named(policy.classes[c]) for c in (row.focus, row.rival))
    labels, leads = zip(*sorted(steps(row), key=lambda step: math.isinf(step[1])))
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


def posterior_chart(row: Explanation, policy: Policy) -> Chart:
    """Draw the probabilities of the likeliest classes."""
    shown = np.argsort(-row.posterior, kind="stable")[:MAX_CLASSES].tolist()
    shares = row.posterior[shown]
    names = [policy.classes[c] for c in shown]
    colours = [{row.rival: ORANGE, row.focus: BLUE}.get(c, GREY) for c in shown]
    axes = marks.bar_chart(names, list(map(percent, shares)), "probability", shares, colours)
    axes.set_xlim(0, 1)
    rest = left_out(len(policy.classes) - len(shown), "class", "they are less likely")
    return Chart("Probabilities", axes, f"How probable each class is, given the row. {rest}")
