"""A row's explanation for machines, as JSON and as CSV."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from nbcli.core.arrays import Array
from nbcli.explaining.fields import kept_names
from nbcli.explaining.terms import Explanation, RowTerm
from nbcli.render import machine
from nbcli.render.explanations import given_of
from nbcli.render.working import working_fields


def json_lines(rows: Sequence[Explanation]) -> bytes:
    """Write each row's object on a line of its own, after a comma."""
    objects = ({"row": r.row} | ({"kept": r.carried} if r.carried else {}) | _row(r) for r in rows)
    return b"".join(b",\n" + machine.json_value(found) for found in objects)


def _row(row: Explanation) -> dict[str, Any]:
    def by_class(values: Array) -> dict[str, float]:
        return dict(zip(row.policy.decisions, values.tolist()))

    def of_term(term: RowTerm) -> dict[str, Any]:
        found = {"name": term.name, "value": term.value, "given": term.given}
        words = [
            {"word": word.name, "count": float(word.value or 0), "log": by_class(word.log)}
            for word in term.words
        ]
        parts = [{"name": p.name, "value": p.value, "log": by_class(p.log)} for p in term.parts]
        more = {"log": by_class(term.log), "note": term.note, "words": words, "parts": parts}
        return found | {key: value for key, value in more.items() if value}

    may_differ = row.risks is not None or row.policy.rule
    fields = {
        "prediction": row.prediction,
        "posterior": by_class(row.posterior),
        "log_score": by_class(row.log_score),
        "score": row.score,
        "risk": None if row.risks is None else by_class(row.risks),
        "likeliest": row.policy.classes[row.likeliest] if may_differ else None,
        "terms": list(map(of_term, row.terms)),
        "before": row.before and _row(row.before),
        "working": row.working and working_fields(row.working, row.policy.classes),
    }
    if row.summands is not None:
        fields["working"] = {"points": [summand._asdict() for summand in row.summands]}
    return {key: value for key, value in fields.items() if value is not None}


def csv_lines(parts: Iterable[Sequence[Explanation]]) -> Iterator[bytes]:
    """Write a header, and then a line for each term of each row, or each step of its working."""
    for number, rows in enumerate(parts):
        if not number:
            names, _ = _table(rows[0])
            yield machine.csv_header([*names, *kept_names(rows[0].carried, names)])
        lines = [(*line, *row.carried.values()) for row in rows for line in _table(row)[1]]
        yield machine.csv_rows(lines)


def _table(row: Explanation) -> tuple[list[str], list[tuple[Any, ...]]]:
    if row.working is not None or row.summands is not None:
        names, lines = row.working_table()
        return [*names, "prediction"], [(*line, row.prediction) for line in lines]
    figures = [f"{prefix}_{name}" for prefix in ("log", "p") for name in row.policy.classes]
    names = ["row", "prediction", "term", "value", "given", *figures]
    start = row.row, row.prediction
    lines = [(*start, t.name, t.value, given_of(t), *t.log, *row.posterior) for t in row.terms]
    if (before := row.before) is not None:
        names += [f"before_{name}" for name in ("prediction", "value", *figures)]
        earlier = {(term.name, term.is_feature): term for term in before.terms}
        for i, term in enumerate(row.terms):
            old = earlier[term.name, term.is_feature]
            lines[i] += before.prediction, old.value, *old.log, *before.posterior
    return names, lines
