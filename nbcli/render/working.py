"""A row's calculation, written out."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from nbcli.core.arrays import Array
from nbcli.explaining.calculation import Product, Step, Working, exp, number
from nbcli.explaining.terms import Explanation
from nbcli.render.blocks import Block, Cell, Grid, Line, brief, left_out, probability

SHOWN_CLASSES = 4
SHOWN_PRODUCTS = 6
SHOWN_STEPS = 40


def working_blocks(row: Explanation, everything: bool) -> Iterator[Block]:
    """Show a table for each product, and then the division by the evidence."""
    working, classes = row.working, row.policy.classes
    assert working is not None
    likeliest = np.argsort(-row.posterior, kind="stable")[: None if everything else SHOWN_CLASSES]
    shown = sorted(likeliest.tolist())
    header = ["factor", *(classes[c] for c in shown)]
    products = working.products[: None if everything else SHOWN_PRODUCTS]
    is_mixture = products[0].parent is not None

    def total(label: str, logs: Array) -> Line:
        return [Cell(label, "bold"), *(Cell(number(logs[c]), "bold") for c in shown)]

    lines: list[Line] = []
    for product in products:
        lines = [_line(step, shown) for step in _first_steps(product, everything)]
        lines += [[], total("product", product.log)]
        if is_mixture:
            yield Grid(header, "t", lines, title=f"With {product.parent} as the parent")
            lines = [total(f"mean of the {len(working.products):,} products", working.log_mean)]
    if working.adjustments:
        lines += [_line(step, shown) for step in working.adjustments]
        lines.append(total("score", working.log_score))
    evidence = number(working.log_evidence)
    shares = [Cell(probability(row.posterior[c]), "bold") for c in shown]
    lines.append([Cell(f"÷ the evidence, {evidence}", "bold"), *shares])
    yield Grid(header, "t", lines)
    scores = " + ".join(number(working.log_score[c]) for c in shown)
    scores += " + …" * (len(shown) < len(classes))
    yield Cell(f"The evidence is the sum over the classes: {scores} = {evidence}.")
    hidden = {"network": len(working.products) - len(products), "class": len(classes) - len(shown)}
    notes = _notes(working) + [left_out(n, what, "--all shows all") for what, n in hidden.items()]
    if note := " ".join(filter(None, notes)):
        yield Cell(note, "dim")


def _first_steps(product: Product, everything: bool) -> list[Step]:
    rest = product.steps[SHOWN_STEPS:]
    if everything or len(rest) < 2:
        return product.steps
    return [*product.steps[:SHOWN_STEPS], Step(f"{len(rest):,} more factors", Product(rest).log)]


def _line(step: Step, shown: list[int]) -> Line:
    line: Line = [brief(step.label, 120)]
    for c in shown:
        text = step.written(c)
        is_whole = step.fraction is not None and not np.isnan(step.fraction.value[c])
        line.append(text if is_whole else " = ".join(filter(None, [text, number(step.log[c])])))
    return line


def _notes(working: Working) -> list[str]:
    steps = [step for product in working.products for step in product.steps] + working.adjustments
    notes = [step.note for step in steps]
    if any(step.gaussian for step in steps):
        notes.insert(0, "N(mean, sd²) is the class's normal density at the value.")
    if any(step.fraction and step.fraction.added_total.any() for step in steps):
        notes.insert(0, "A fraction is (rows with the value + smoothing) / (rows + all smoothing).")
    if working.log_evidence == -math.inf:
        notes.append("Every class is ruled out, so the probabilities are the prior's.")
    return list(dict.fromkeys(notes))


def working_fields(working: Working, classes: Sequence[str]) -> dict[str, Any]:
    """Give each factor's counts and figure by class, the products, and the evidence."""

    def figure(step: Step, c: int) -> dict[str, Any]:
        found: dict[str, Any] = {"value": exp(step.log[c]), "working": step.written(c)}
        if step.fraction is not None:
            found |= {name: float(part[c]) for name, part in vars(step.fraction).items()}
            found["power"] = step.power
        if step.gaussian is not None:
            found |= {"mean": float(step.gaussian[0][c]), "sd": float(step.gaussian[1][c])}
        return found

    def factor(step: Step) -> dict[str, Any]:
        by_class = {name: figure(step, c) for c, name in enumerate(classes)}
        note = {"note": step.note} if step.note else {}
        return {"name": step.label, "by_class": by_class, **note}

    def numbers(logs: Array) -> dict[str, float]:
        return dict(zip(classes, map(exp, logs)))

    return {
        "products": [
            {"parent": p.parent, "factors": list(map(factor, p.steps)), "product": numbers(p.log)}
            for p in working.products
        ],
        "adjustments": list(map(factor, working.adjustments)),
        "score": numbers(working.log_score),
        "evidence": exp(working.log_evidence),
    }
