"""A row's explanation for machines, as JSON and as CSV."""

from collections.abc import Iterator, Sequence
from typing import Any

from nbcli.core.arrays import Array
from nbcli.explaining.calculation import LINE_FIELDS
from nbcli.explaining.card import Summand
from nbcli.explaining.fields import kept_names
from nbcli.explaining.terms import Explanation, RowTerm
from nbcli.learning.policy import Policy
from nbcli.render import machine, working
from nbcli.render.explanations import given_of


def as_json(rows: Sequence[Explanation], policy: Policy) -> bytes:
    """Write each row's object on a line of its own, after a comma."""

    def by_class(values: Array) -> dict[str, float]:
        return dict(zip(policy.decisions, values.tolist()))

    def of_term(term: RowTerm) -> dict[str, Any]:
        found = {"name": term.name, "value": term.value, "given": term.given}
        words = [
            {"word": word.name, "count": float(word.value or 0), "log": by_class(word.log)}
            for word in term.words
        ]
        parts = [{"name": p.name, "value": p.value, "log": by_class(p.log)} for p in term.parts]
        more = {"log": by_class(term.log), "note": term.note, "words": words, "parts": parts}
        return found | {key: value for key, value in more.items() if value}

    def outcome(row: Explanation) -> dict[str, Any]:
        found: dict[str, Any] = {"prediction": policy.decisions[row.decision]}
        found |= {"posterior": by_class(row.posterior), "log_score": by_class(row.log_score)}
        if row.score is not None:
            found["score"] = row.score
        if row.risks is not None:
            found["risk"] = by_class(row.risks)
        if row.risks is not None or policy.rule:
            found["likeliest"] = policy.classes[row.likeliest]
        found["terms"] = list(map(of_term, row.terms))
        if row.before is not None:
            found["before"] = outcome(row.before)
        if row.working is not None:
            found["working"] = working.as_json(row.working, policy.classes)
        if row.summands is not None:
            found["working"] = {"points": [summand._asdict() for summand in row.summands]}
        return found

    objects = (
        {"row": r.row} | ({"kept": r.carried} if r.carried else {}) | outcome(r) for r in rows
    )
    return b"".join(b",\n" + machine.json_value(found) for found in objects)


def csv_header(first: Explanation, policy: Policy) -> bytes:
    """Write the first line of `as_csv`, for rows that are like this one."""
    logs, shares = ([f"{prefix}_{name}" for name in policy.classes] for prefix in ("log", "p"))
    names = ["row", "prediction", "term", "value", "given", *logs, *shares]
    if first.working is not None:
        names = ["row", *LINE_FIELDS, "prediction"]
    elif first.summands is not None:
        names = ["row", *Summand._fields, "score", "prediction"]
    elif first.before is not None:
        names += [f"before_{name}" for name in ("prediction", "value", *logs, *shares)]
    return machine.csv_header([*names, *kept_names(first.carried, names)])


def as_csv(rows: Sequence[Explanation], policy: Policy) -> bytes:
    """Write a line for each term of each row, or for each step of its working."""
    return machine.csv_rows(
        [(*line, *row.carried.values()) for row in rows for line in _lines(row, policy)]
    )


def _lines(row: Explanation, policy: Policy) -> Iterator[tuple[Any, ...]]:
    decision, before = policy.decisions[row.decision], row.before
    if row.working is not None:
        yield from (
            (row.row, *line, decision) for line in row.working.lines(policy.classes, row.posterior)
        )
        return
    if row.summands is not None:
        yield from ((row.row, *summand, row.score, decision) for summand in row.summands)
        return
    earlier = {(term.name, term.is_feature): term for term in before.terms} if before else {}
    for term in row.terms:
        line = row.row, decision, term.name, term.value, given_of(term), *term.log, *row.posterior
        if before is not None:
            old = earlier[term.name, term.is_feature]
            line += policy.decisions[before.decision], old.value, *old.log, *before.posterior
        yield line
