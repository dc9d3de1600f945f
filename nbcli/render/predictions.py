"""Predictions for machines, a batch at a time, and the first few for people."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from nbcli.core.arrays import Array, logsumexp
from nbcli.core.decision import Outcome
from nbcli.data.arrow import strings, to_arrow
from nbcli.learning.policy import Policy
from nbcli.learning.predict import Scored
from nbcli.render import machine
from nbcli.render.blocks import Block, Cell, Grid, bar, brief, figure, left_out, probability

WIDE_COLUMNS = 6  # figures for a row; with more, each class gets a line
SHOWN_LINES = 60


@dataclass(frozen=True)
class Writer:
    """The fields of each row. `scores` adds the log scores, and `is_joint` their evidence."""

    policy: Policy
    carried: list[str]
    scores: bool = False
    is_joint: bool = True
    raw: bool = False

    def _figures(self, outcome: Outcome) -> Iterator[tuple[str, str, tuple[str, ...], Array]]:
        """Each group of figures: its prefix in CSV, its key in JSON, its names and its values."""
        yield "p_", "posterior", self.policy.classes, outcome.posteriors
        if self.scores:
            yield "log_", "log_score", self.policy.classes, outcome.scores
        if outcome.risks is not None:
            yield "risk_", "risk", self.policy.decisions, outcome.risks

    def csv(self, scored: Scored) -> bytes:
        """A batch's lines, after the header if it is the first."""
        outcome, decisions = scored.outcome, strings(list(self.policy.decisions))
        names = ["prediction"]
        columns = [machine.csv_text(decisions, self.raw).take(to_arrow(outcome.decisions))]
        for prefix, _, own, values in self._figures(outcome):
            names += [prefix + name for name in own]
            columns += map(machine.numbers, values.T)
            if prefix == "log_":
                names.append("log_evidence")
                columns.append(machine.numbers(logsumexp(values)) if self.is_joint else "")
        kept = [machine.csv_text(scored.batch.text(name), self.raw) for name in self.carried]
        lines = machine.csv_lines([*kept, *columns])
        if scored.batch.start:
            return lines
        return machine.csv_header([*_apart(self.carried, names), *names], self.raw) + lines

    def json(self, scored: Scored) -> bytes:
        """A batch's objects, each on a line of its own after a comma."""
        outcome, start = scored.outcome, scored.batch.start
        decisions = machine.json_text(strings(list(self.policy.decisions)))
        parts = [',\n{"row":', machine.numbers(np.arange(len(outcome.decisions)) + start + 1)]
        if self.carried:
            cells = [machine.json_text(scored.batch.text(name)) for name in self.carried]
            parts += _json_object("kept", self.carried, cells)
        parts += [',"prediction":', decisions.take(to_arrow(outcome.decisions))]
        for _, key, names, values in self._figures(outcome):
            parts += _json_object(key, names, [machine.numbers(own, "null") for own in values.T])
        if self.scores:
            evidence = (
                machine.numbers(logsumexp(outcome.scores), "null") if self.is_joint else "null"
            )
            parts += [',"log_evidence":', evidence]
        return machine.content(machine.joined([*parts, "}"]))

    def blocks(self, batches: Iterable[Scored], n_rows: int, limit: int | None) -> list[Block]:
        """A table of the first rows, with every class's log score and posterior."""
        classes = self.policy.classes
        risks = () if self.policy.losses is None else self.policy.decisions
        is_wide = 2 * len(classes) + len(risks) <= WIDE_COLUMNS
        if limit is None:
            limit = 20 if is_wide else max(SHOWN_LINES // len(self.policy.decisions), 1)
        lines: list[list[Cell | str]] = []
        for scored in batches:
            n = max(min(limit - scored.batch.start, len(scored.rows)), 0)
            kept = [scored.batch.text(name)[:n].to_pylist() for name in self.carried if n]
            for i in range(n):
                start = [f"{scored.batch.start + i + 1:,}", *(brief(own[i]) for own in kept)]
                lines += (self._wide if is_wide else self._long)(start, scored.outcome, i)
        header: list[Cell | str] = ["row", *self.carried]
        kinds = "n" + "t" * (len(self.carried) + 1)
        if is_wide:
            groups = {"log score": classes, "posterior": classes, "risk": risks}
            header += ["prediction", *(Cell(what, "", c) for what in groups for c in groups[what])]
            kinds = kinds.ljust(len(header), "n")
        else:
            header += ["class", "log score", "posterior", "risk" if risks else "", ""]
            kinds += "nnnb" if risks else "nnbb"
        footer = left_out(n_rows - limit, "row", "--limit N shows more, and --format csv all")
        return [Grid(header, kinds, lines if is_wide else lines[:-1], footer=footer)]

    def _wide(self, start: list[str], outcome: Outcome, i: int) -> Iterator[list[Cell | str]]:
        decision = Cell(self.policy.decisions[outcome.decisions[i]], "bold")
        best = outcome.posteriors[i].max()
        shares = [Cell(probability(p), "bold" if p == best else "") for p in outcome.posteriors[i]]
        risks = () if outcome.risks is None else outcome.risks[i]
        yield [*start, decision, *map(figure, outcome.scores[i]), *shares, *map(figure, risks)]

    def _long(self, start: list[str], outcome: Outcome, i: int) -> Iterator[list[Cell | str]]:
        scores, posteriors = outcome.scores[i], outcome.posteriors[i]
        classes = sorted(range(len(scores)), key=lambda c: -scores[c])
        for c in [*classes, *range(len(classes), len(self.policy.decisions))]:
            is_chosen = bool(c == outcome.decisions[i])
            figures = [figure(scores[c]), probability(posteriors[c])] if c in classes else ["", ""]
            last = bar(posteriors[c], 6) if outcome.risks is None else figure(outcome.risks[i, c])
            name = Cell(self.policy.decisions[c], "bold" * is_chosen)
            yield [*start, name, *figures, last, "← prediction" * is_chosen]
            start = [""] * len(start)
        yield []


def json_rows(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """A document around objects that each follow a comma. It starts when the first is ready."""
    started = False
    for piece in filter(None, pieces):
        yield piece if started else b'{"rows": [' + piece[1:]
        started = True
    yield b"\n]}\n" if started else b'{"rows": []}\n'


def _json_object(key: str, names: Iterable[str], columns: list[Any]) -> list[Any]:
    parts: list[Any] = []
    for name, column in zip(names, columns):
        lead = "," if parts else f',"{key}":{{'
        parts += [f"{lead}{machine.json_value(name).decode()}:", column]
    return [*parts, "}"]


def _apart(carried: list[str], names: list[str]) -> list[str]:
    """A kept column may not take the name of one of ours."""
    return [f"{name}_kept" if name in names else name for name in carried]
