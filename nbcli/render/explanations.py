"""The reasons for a row's posterior."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from nbcli.core.arrays import Array
from nbcli.explaining.terms import Explanation, Reason
from nbcli.learning.policy import Policy
from nbcli.render import machine
from nbcli.render.blocks import Block, Cell, Grid, brief, figure, fitting, left_out, probability

SHOWN_CLASSES = 4  # with more, only the likeliest are shown
SHOWN_TERMS = 25
SHOWN_GAPS = 4
TEXT_AND_FIGURES = 62  # characters, which with the bars make 80
FIGURES = 30  # characters, for the classes that are shown
BAR = 6  # characters on each side


def as_json(explanations: Sequence[Explanation], policy: Policy) -> bytes:
    """Each row's object on a line of its own, after a comma."""

    def by_class(values: Any) -> dict[str, float]:
        return dict(zip(policy.decisions, values.tolist()))

    def term(reason: Reason) -> dict[str, Any]:
        found: dict[str, Any] = {"name": reason.name, "value": reason.value, "given": reason.given}
        found |= {"log": by_class(reason.log)} | ({"note": reason.note} if reason.note else {})
        words = [
            {"word": w.name, "count": float(w.value or 0), "log": by_class(w.log)}
            for w in reason.words
        ]
        return found | ({"words": words} if words else {})

    def row(own: Explanation) -> dict[str, Any]:
        found: dict[str, Any] = {"row": own.row} | ({"kept": own.carried} if own.carried else {})
        found["prediction"] = policy.decisions[own.decision]
        found |= {"posterior": by_class(own.posterior), "log_score": by_class(own.log_score)}
        if own.risks is not None:
            found |= {"risk": by_class(own.risks), "likeliest": policy.classes[own.likeliest]}
        return found | {"terms": list(map(term, own.reasons))}

    return b"".join(b",\n" + machine.json_value(row(own)) for own in explanations)


def csv_header(policy: Policy) -> bytes:
    """The first line of `as_csv`."""
    names = ["row", "prediction", "term", "value", "given"]
    return machine.csv_header([*names, *(f"log_{name}" for name in policy.classes)])


def as_csv(explanations: Sequence[Explanation], policy: Policy) -> bytes:
    """A line for each term of each row."""
    return machine.csv_rows(
        [
            (
                own.row,
                policy.decisions[own.decision],
                term.name,
                term.value,
                _given(term),
                *term.log,
            )
            for own in explanations
            for term in own.reasons
        ]
    )


def headline(own: Explanation, policy: Policy) -> str:
    """What was decided for a row."""
    kept = ", ".join(f"{name} {brief(value, 30)}" for name, value in own.carried.items())
    start = f"Row {own.row:,}{f' ({kept})' if kept else ''}: {policy.decisions[own.decision]}"
    likeliest, share = policy.classes[own.likeliest], probability(own.posterior[own.likeliest])
    if own.decision == own.likeliest:
        return f"{start}, with probability {share}"
    return f"{start} is cheapest, though {likeliest} is likeliest, with probability {share}"


def blocks(own: Explanation, policy: Policy, everything: bool = False) -> Iterator[Block]:
    """A table of the terms, with bars against and for the likeliest class."""
    classes, shown = policy.classes, list(range(len(policy.classes)))
    if len(classes) > SHOWN_CLASSES and not everything:
        shown = fitting(sorted(shown, key=lambda c: -own.log_score[c]), classes, FIGURES)
    reasons = own.reasons if everything else _first_reasons(own.reasons)
    scale = max((abs(r.influence) for r in reasons if math.isfinite(r.influence)), default=0.0)
    labels, givens = list(map(_noted, reasons)), list(map(_given, reasons))
    # Parents get a column of their own where there is room, and else go under the feature.
    width = (
        max(map(len, labels))
        + max(map(len, givens))
        + sum(max(len(classes[c]), 6) + 2 for c in shown)
    )
    beside = ["given"] if any(givens) and width <= TEXT_AND_FIGURES else []

    def line(label: Cell, logs: Array, end: Cell | str = "", given: str = "") -> list[Cell | str]:
        below = f"  given {given}" if given and not beside else ""
        figures = [Cell(figure(logs[c], 3), label.style) for c in shown]
        return [label._replace(below=below), *(given for _ in beside), *figures, end]

    rows = []
    for reason, label, given in zip(reasons, labels, givens):
        rows.append(line(Cell(label), reason.log, _bars(reason.influence, scale), given))
        for word in reason.words:
            label = f"  {word.name}" + ("" if word.value == "1" else f" ×{word.value}")
            rows.append(line(Cell(label, "dim"), word.log, _bars(word.influence, scale)))
    shares = [Cell(probability(own.posterior[c]), "bold") for c in shown]
    rows += [[], line(Cell("log score", "bold"), own.log_score)]
    rows.append([Cell("posterior", "bold"), *("" for _ in beside), *shares, ""])
    header = ["term", *beside, *(classes[c] for c in shown), "against│for"]
    footer = f"Bars weigh {classes[own.likeliest]} against {classes[own.rival]}. "
    footer += left_out(len(classes) - len(shown), "class", "--all shows every class and term")
    kinds = "t" * (1 + len(beside)) + "n" * len(shown) + "b"
    yield Grid(header, kinds, rows, title=headline(own, policy), footer=footer.strip())
    if own.risks is not None:
        risks = [f"{name} {figure(risk)}" for name, risk in zip(policy.decisions, own.risks)]
        yield Cell(f"Risk of each decision: {', '.join(risks)}.")


def _first_reasons(reasons: list[Reason]) -> list[Reason]:
    """The strongest, then the sum of the rest, then one line for many gaps."""
    is_gap = [own.is_feature and own.value is None and not own.log.any() for own in reasons]
    if sum(is_gap) > SHOWN_GAPS:
        filled = [own for own, gap in zip(reasons, is_gap) if not gap]
        gaps = Reason(f"{sum(is_gap):,} missing features", np.zeros_like(reasons[0].log), 0.0)
        return [*_first_reasons(filled), gaps]
    rest = reasons[SHOWN_TERMS:]
    if len(rest) < 2:
        return reasons
    logs, influence = np.sum([r.log for r in rest], axis=0), sum(r.influence for r in rest)
    return [*reasons[:SHOWN_TERMS], Reason(f"{len(rest):,} more terms", logs, influence)]


def label_of(reason: Reason) -> str:
    """A term's name, with its value."""
    if not reason.is_feature:
        return reason.name
    if reason.value is None:
        return f"{reason.name} (missing)"
    return f"{reason.name} = {brief(reason.value, 40)}"


def _noted(reason: Reason) -> str:
    return label_of(reason) + (f" ({reason.note})" if reason.note and reason.value else "")


def _given(reason: Reason) -> str:
    given = reason.given.items()
    return ", ".join(f"{name} = {'?' if value is None else brief(value)}" for name, value in given)


def _bars(influence: float, scale: float) -> Cell:
    if math.isnan(influence) or not influence:
        return Cell("│".rjust(BAR + 2), "dim")
    halves = round(2 * BAR * (1.0 if math.isinf(influence) else min(abs(influence) / scale, 1)))
    whole = "█" * (halves // 2)
    if influence > 0:
        return Cell("│".rjust(BAR + 2) + whole + "▌" * (halves % 2), "green")
    return Cell(("▐" * (halves % 2) + whole + "│").rjust(BAR + 2), "red")
