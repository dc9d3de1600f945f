"""The reasons for a row's posterior."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from nbcli.core.arrays import LOWEST
from nbcli.learning.explain import Explanation, Reason
from nbcli.learning.policy import Policy
from nbcli.render import machine
from nbcli.render.blocks import Block, Cell, Grid, brief, figure, left_out, probability

SHOWN_CLASSES = 3  # the likeliest, when there are more than one above this
SHOWN_TERMS = 25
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
    if len(classes) > SHOWN_CLASSES + 1 and not everything:
        shown = np.argsort(-np.maximum(own.log_score, LOWEST), kind="stable")[
            :SHOWN_CLASSES
        ].tolist()
    reasons = own.reasons
    if len(reasons) > SHOWN_TERMS + 1 and not everything:
        rest = reasons[SHOWN_TERMS:]
        influence = sum(reason.influence for reason in rest)
        others = Reason(
            f"{len(rest):,} more terms", np.sum([r.log for r in rest], axis=0), influence
        )
        reasons = [*reasons[:SHOWN_TERMS], others]
    scale = max((abs(r.influence) for r in reasons if math.isfinite(r.influence)), default=0.0)
    has_given = any(reason.given for reason in reasons)

    def line(
        label: Cell, given: str, values: Any, end: Cell | str = "", show: Any = figure
    ) -> list[Cell | str]:
        figures = [Cell(show(values[c]), label.style) for c in shown]
        return [label, *([given] if has_given else []), *figures, end]

    rows = []
    for reason in reasons:
        label = Cell(label_of(reason), below=reason.note or "" if reason.value else "")
        rows.append(line(label, _given(reason), reason.log, _bars(reason.influence, scale), _short))
        for word in reason.words:
            label = Cell(f"  {word.name}" + ("" if word.value == "1" else f" ×{word.value}"), "dim")
            rows.append(line(label, "", word.log, _bars(word.influence, scale), _short))
    rows += [[], line(Cell("log score", "bold"), "", own.log_score, show=_short)]
    rows.append(line(Cell("posterior", "bold"), "", own.posterior, show=probability))
    header = [
        "term",
        *(["given"] if has_given else []),
        *(classes[c] for c in shown),
        "against│for",
    ]
    footer = f"Bars weigh {classes[own.likeliest]} against {classes[own.rival]}. "
    footer += left_out(len(classes) - len(shown), "class", "--all shows every class and term")
    kinds = "t" * (1 + has_given) + "n" * len(shown) + "b"
    yield Grid(header, kinds, rows, title=headline(own, policy), footer=footer.strip())
    if own.risks is not None:
        risks = [f"{name} {figure(risk)}" for name, risk in zip(policy.decisions, own.risks)]
        yield Cell(f"Risk of each decision: {', '.join(risks)}.")


def label_of(reason: Reason) -> str:
    """A term's name, with its value."""
    if not reason.is_feature:
        return reason.name
    return (
        f"{reason.name} (missing)"
        if reason.value is None
        else f"{reason.name} = {brief(reason.value, 40)}"
    )


def _short(value: float) -> str:
    return figure(value, 3)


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
