"""A row's explanation for people: what counted, how much, and for which class."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nbcli.core.arrays import softmax
from nbcli.explaining.terms import GIVEN_PRIORS, PRIOR, Explanation, RowTerm, lead_of
from nbcli.render.blocks import Block, Cell, Grid, Line, brief, figure, probability
from nbcli.render.card import sum_grid
from nbcli.render.wording import percent, times
from nbcli.render.working import working_blocks

SHOWN_CLASSES = 4  # with more, only the likeliest are shown
SHOWN_TERMS = 15
SHOWN_PARTS = 3
SHOWN_GAPS = 4
MIN_SHOWN_LEAD = 0.005  # of a part, in nats
BAR_WIDTH = 6  # characters on each side

PLAIN_NAMES = {
    PRIOR: "starting point",
    GIVEN_PRIORS: "the class shares given",
    "base": "the card's base",
    "mixture": "averaging the networks",
}


def headline(row: Explanation) -> str:
    """Say what was decided for a row."""
    kept = ", ".join(f"{name} {brief(value, 30)}" for name, value in row.carried.items())
    start = f"Row {row.row:,}{f' ({kept})' if kept else ''}: {row.prediction}"
    start += "" if row.score is None else f", score {row.score}"
    likeliest, share = row.policy.classes[row.likeliest], probability(row.posterior[row.likeliest])
    if row.decision == row.likeliest:
        return f"{start}, with probability {share}"
    if row.risks is not None:
        return f"{start} is cheapest, though {likeliest} is likeliest, with probability {share}"
    if row.decision < len(row.policy.classes):
        return f"{start}, with probability {probability(row.posterior[row.decision])}"
    return f"{start}; {likeliest} is likeliest, with probability {share}"


def row_blocks(row: Explanation, everything: bool = False) -> Iterator[Block]:
    """Show the working if the row has one, else its terms: in plain words, or all in logs."""
    title = headline(row)
    if row.before is not None:
        yield before_and_after(row, row.before)
    if row.summands is not None:
        yield replace(sum_grid(row.summands), title=title)
    elif row.working is not None:
        yield Cell(title, "bold")
        yield from working_blocks(row, everything)
    else:
        yield replace((log_table if everything else odds_table)(row), title=title)
    if row.risks is not None:
        risks = [f"{name} {figure(risk)}" for name, risk in zip(row.policy.decisions, row.risks)]
        yield Cell(f"Risk of each decision: {', '.join(risks)}.")
    elif row.policy.rule:
        yield Cell(row.policy.rule)


def odds_table(row: Explanation) -> Grid:
    """Tabulate how each term multiplies the odds, and the probability after it."""
    focus, rival = (brief(row.policy.classes[c], 30) for c in (row.focus, row.rival))
    terms = strongest_terms(row.terms)
    scale = _scale(terms)
    running = softmax(np.cumsum([term.log for term in terms], axis=0))[:, row.focus]
    running[-1] = row.posterior[row.focus]
    earlier = (
        {(term.name, term.is_feature): term for term in row.before.terms} if row.before else {}
    )
    lines: list[Line] = []
    for term, share in zip(terms, running.tolist()):
        odds = Cell(times(term.lead))
        if (old := earlier.get((term.name, term.is_feature))) is not None:
            was = times(lead_of(old.log, row.focus, row.rival))
            odds = odds._replace(below=f"was {was}" * (was != odds.text))
        lines.append([_label(term, True), odds, percent(share), _bars(term, scale)])
        for label, portion in _portions(term, SHOWN_PARTS):
            lines.append([label, Cell(times(portion.lead), "dim"), "", _bars(portion, scale)])
    header: Line = ["what counts", "odds", Cell("chance of", "", focus), _sides(row)]
    footer = f"Each line multiplies or divides the odds of {focus} against {rival}."
    if len(row.policy.classes) > 2:
        ranked = np.argsort(-row.posterior, kind="stable")[:SHOWN_CLASSES]
        shares = (f"{brief(row.policy.classes[c], 30)} {percent(row.posterior[c])}" for c in ranked)
        footer += f" Likeliest: {', '.join(shares)}."
    return Grid(header, "tnnb", lines, footer=footer)


def log_table(row: Explanation) -> Grid:
    """Tabulate each term's log in each class, with their sums and the posterior."""
    scale, lines = _scale(row.terms), list[Line]()
    for term in row.terms:
        figures: Line = [figure(log, 3) for log in term.log]
        lines.append([_label(term, False), *figures, _bars(term, scale)])
        for label, portion in _portions(term, None):
            figures = [Cell(figure(log, 3), "dim") for log in portion.log]
            lines.append([label, *figures, _bars(portion, scale)])
    totals = {
        "log score": [figure(log, 3) for log in row.log_score],
        "posterior": list(map(probability, row.posterior)),
    }
    lines.append([])
    for name, texts in totals.items():
        lines.append([Cell(name, "bold"), *(Cell(text, "bold") for text in texts), ""])
    header, kinds = ["term", *row.policy.classes, _sides(row)], f"t{'n' * len(row.posterior)}b"
    return Grid(header, kinds, lines, footer="A class's terms add up to its log score.")


def before_and_after(after: Explanation, before: Explanation) -> Grid:
    """Tabulate the changed cells, the prediction and the probabilities, as they were and are."""
    values = {term.name: term.value for term in before.terms if term.is_feature}
    lines: list[Line] = [
        [term.name, *(brief(value or "(missing)", 40) for value in (values[term.name], term.value))]
        for term in after.terms
        if term.is_feature and term.value != values[term.name]
    ]
    decisions = (Cell(row.prediction, "bold") for row in (before, after))
    lines += [*[[]] * bool(lines), [Cell("prediction", "bold"), *decisions]]
    ranked = np.argsort(-np.maximum(before.posterior, after.posterior), kind="stable")
    for c in sorted(ranked[:SHOWN_CLASSES].tolist()):
        shares = (probability(row.posterior[c]) for row in (before, after))
        lines.append([f"probability of {after.policy.classes[c]}", *shares])
    return Grid(["", "before", "after"], "ttt", lines, title=f"Row {after.row:,}, before and after")


def strongest_terms(terms: list[RowTerm]) -> list[RowTerm]:
    """Keep the strongest terms, then the sum of the rest, and then one line for many gaps."""
    is_gap = [term.is_feature and term.value is None and not term.log.any() for term in terms]
    if sum(is_gap) > SHOWN_GAPS:
        filled = [term for term, gap in zip(terms, is_gap) if not gap]
        gaps = RowTerm(f"{sum(is_gap):,} missing features", np.zeros_like(terms[0].log), 0.0)
        return [*strongest_terms(filled), gaps]
    rest = terms[SHOWN_TERMS:]
    if len(rest) < 2:
        return terms
    logs, lead = np.sum([term.log for term in rest], axis=0), sum(term.lead for term in rest)
    return [*terms[:SHOWN_TERMS], RowTerm(f"{len(rest):,} more (see --all)", logs, lead)]


def label_of(term: RowTerm) -> str:
    """Write a term's name in plain words, with its value."""
    if term.value is not None:
        return f"{term.name} = {brief(term.value, 40)}"
    return f"{term.name} (missing)" if term.is_feature else PLAIN_NAMES.get(term.name, term.name)


def given_of(term: RowTerm) -> str:
    """Write a term's parents with their values."""
    given = term.given.items()
    return ", ".join(f"{name} = {'?' if value is None else brief(value)}" for name, value in given)


def _label(term: RowTerm, is_plain: bool) -> Cell:
    """Write a term with its value's bin, and its parents beneath."""
    noted = label_of(term) + (f" ({term.note})" if term.note and term.value else "")
    label, given = noted if is_plain or term.is_feature else term.name, given_of(term)
    return Cell(label, below=given and f"  given {given}")


def _portions(term: RowTerm, n_parts: int | None) -> Iterator[tuple[Cell, RowTerm]]:
    """Yield the words and the derived axes that are shown under a term, with their labels."""
    for word in term.words:
        yield Cell(f"  {word.name}" + f" ×{word.value}" * (word.value != "1"), "dim"), word
    for part in term.parts[:n_parts]:
        if n_parts is None or abs(part.lead) >= MIN_SHOWN_LEAD:
            yield Cell(f"  {label_of(part)}", "dim"), part


def _sides(row: Explanation) -> str:
    rival, focus = (brief(row.policy.classes[c], 2 * BAR_WIDTH) for c in (row.rival, row.focus))
    if max(len(rival), len(focus)) > BAR_WIDTH + 1 or " " in rival + focus:
        return "against│for"
    return f"{rival}│".rjust(BAR_WIDTH + 2) + focus


def _scale(terms: list[RowTerm]) -> float:
    return max((abs(term.lead) for term in terms if math.isfinite(term.lead)), default=0.0)


def _bars(term: RowTerm, scale: float) -> Cell:
    if math.isnan(term.lead) or not term.lead:
        return Cell("│".rjust(BAR_WIDTH + 2), "dim")
    halves = round(2 * BAR_WIDTH * (1.0 if abs(term.lead) >= scale else abs(term.lead) / scale))
    whole = "█" * (halves // 2)
    if term.lead > 0:
        return Cell("│".rjust(BAR_WIDTH + 2) + whole + "▌" * (halves % 2), "blue")
    return Cell(("▐" * (halves % 2) + whole + "│").rjust(BAR_WIDTH + 2), "yellow")
