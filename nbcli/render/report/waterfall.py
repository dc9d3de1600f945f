"""Charts of one row: its terms added up one after another, and the posterior that they give."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nbcli.explaining.terms import Explanation, Reason
from nbcli.learning.policy import Policy
from nbcli.render.blocks import left_out, probability
from nbcli.render.explanations import label_of
from nbcli.render.report import marks
from nbcli.render.report.canvas import (
    BLUE,
    GREY,
    INK,
    SIDES,
    Chart,
    Key,
    fitted,
    named,
    quoted,
    text_width,
)
from nbcli.support.errors import counted

MOST_STEPS = 16
MOST_CLASSES = 12
ROOM = 200  # for a label


def steps(own: Explanation) -> list[tuple[str, float]]:
    """Labelled parts of the likeliest class's lead over its rival. The smallest are lumped."""
    found = list(_parts(own))
    if len(found) <= MOST_STEPS + 1:
        return found
    by_size = sorted(range(1, len(found)), key=lambda i: -abs(found[i][1]))
    kept, rest = sorted([0, *by_size[: MOST_STEPS - 1]]), by_size[MOST_STEPS - 1 :]
    lumped = counted(len(rest), "more term"), sum(found[i][1] for i in rest)
    return [*(found[i] for i in kept), lumped]


def _parts(own: Explanation) -> Iterator[tuple[str, float]]:
    for reason in own.reasons:
        if not reason.words or not math.isfinite(reason.influence):
            yield _label(reason), reason.influence
            continue
        for word in reason.words:
            yield f"“{word.name}”" + f" ×{word.value}" * (word.value != "1"), word.influence
        if abs(rest := reason.influence - sum(word.influence for word in reason.words)) > 1e-9:
            yield f"the rest of {reason.name}", rest


def _label(reason: Reason) -> str:
    """A long name and a long value are cut apart, so that something is left of each."""
    if reason.value is None:
        return label_of(reason)
    room = ROOM - text_width(" = ")
    value = fitted(reason.value, max(room - text_width(reason.name), 0.4 * room))
    return label_of(
        replace(reason, name=fitted(reason.name, room - text_width(value)), value=value)
    )


def waterfall(own: Explanation, policy: Policy) -> Chart:
    """From even odds to the log odds of the likeliest class against the next."""
    winner, rival = (named(policy.classes[c]) for c in (own.likeliest, own.rival))
    labels, parts = zip(*sorted(steps(own), key=lambda step: math.isinf(step[1])))
    lengths = np.array([*parts, sum(parts)])
    ends = np.cumsum(np.where(np.isfinite(parts), parts, 0.0))
    axes = marks.lines(
        [*labels, "total"], list(map(marks.signed, lengths)), "log odds (nats)", ROOM
    )
    against, towards = SIDES[::-1] if len(policy.classes) == 2 and own.rival else SIDES
    colours = [*(towards if part > 0 else against for part in parts), INK]
    marks.bars(axes, np.array([0.0, *ends[:-1], 0.0]), lengths, colours)
    joins = np.arange(len(ends) - (not math.isfinite(lengths[-1])))
    axes.vlines(ends[joins], joins - 0.34, joins + 1.34, GREY, linewidth=0.6)
    caption = (
        "Each bar starts where the one above it ends, and together they give the log odds of "
        f"{quoted(winner)} against {quoted(rival)}. One nat multiplies the odds by 2.72."
    )
    if np.isinf(lengths).any():
        caption += " An arrow is a term that rules a class out."
    if np.isinf(own.log_score).all():
        caption += " Every class is ruled out here, so the posterior is the prior."
    keys = [Key(f"for {rival}", against), Key(f"for {winner}", towards)]
    return Chart(f"The case for {quoted(winner)} against {quoted(rival)}", axes, caption, keys)


def posterior_chart(own: Explanation, policy: Policy) -> Chart:
    """The probabilities of the likeliest classes."""
    shown = np.argsort(-own.posterior, kind="stable")[:MOST_CLASSES]
    shares = own.posterior[shown]
    names = [policy.classes[c] for c in shown]
    axes = marks.lines(names, list(map(probability, shares)), "probability")
    colours = [SIDES[c] if len(shown) == 2 else BLUE for c in shown]
    marks.bars(axes, np.zeros(len(shown)), shares, colours)
    axes.set_xlim(0, 1)
    rest = left_out(len(policy.classes) - len(shown), "class", "they are less likely")
    return Chart("Posterior", axes, f"How probable each class is, given the row. {rest}")
