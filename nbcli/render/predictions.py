"""Predictions for machines, a batch at a time, and the first few for people."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from nbcli.cells import arrow
from nbcli.core.arrays import Array, logsumexp
from nbcli.explaining.listing import Listing, Request, kept_names
from nbcli.learning.policy import Policy
from nbcli.render import machine
from nbcli.render.blocks import Block, Cell, Grid, bar, brief, figure, left_out, probability
from nbcli.render.wording import percent

WIDE_COLUMNS = 6  # figures for a row; with more, each class gets a line
SHOWN_ROWS = 20
SHOWN_LINES = 60

Line = list[Cell | str]


@dataclass(frozen=True)
class Writer:
    """Writes each row's fields. `scores` adds the log scores, and `is_joint` their evidence."""

    policy: Policy
    request: Request
    scores: bool = False
    is_joint: bool = True
    raw: bool = False

    def _figures(self, listing: Listing) -> Iterator[tuple[str, str, tuple[str, ...], Array]]:
        """Yield each group of figures: its prefix in CSV, its key in JSON, its names and values."""
        yield "p_", "posterior", self.policy.classes, listing.posteriors
        if self.scores:
            yield "log_", "log_score", self.policy.classes, listing.scores
        if listing.risks is not None:
            yield "risk_", "risk", self.policy.decisions, listing.risks

    def csv(self, listing: Listing) -> bytes:
        """Write a batch's lines, after the header if it is the first."""
        decisions = machine.csv_text(arrow.strings(self.policy.decisions), self.raw)
        names, columns = ["prediction"], [arrow.take(decisions, listing.decisions)]
        for prefix, _, labels, values in self._figures(listing):
            names += [prefix + label for label in labels]
            columns += map(machine.numbers, values.T)
            if prefix == "log_":
                names.append("log_evidence")
                columns.append(machine.numbers(logsumexp(values)) if self.is_joint else "")
        for rank, (reasons, weights) in enumerate(zip(listing.reasons, listing.weights.T), 1):
            names += [f"reason_{rank}", f"reason_{rank}_weight"]
            figures = _where(np.isnan(weights), "", machine.numbers(weights))
            columns += [machine.csv_text(reasons, self.raw), figures]
        is_ranked = self.request.top is not None
        kept = [machine.csv_text(cells, self.raw) for cells in listing.kept]
        numbers = [machine.numbers(listing.numbers)] if is_ranked else []
        lines = machine.csv_lines([*numbers, *kept, *columns])
        if not is_ranked and listing.numbers[0] > 1:
            return lines
        first = ["row"] * is_ranked
        header = [*first, *kept_names(self.request.carried, [*first, *names]), *names]
        return machine.csv_header(header, self.raw) + lines

    def json(self, listing: Listing) -> bytes:
        """Write a batch's objects, each on a line of its own after a comma."""
        decisions = machine.json_text(arrow.strings(self.policy.decisions))
        parts = [',\n{"row":', machine.numbers(listing.numbers)]
        if listing.kept:
            parts += _json_object(
                "kept", self.request.carried, map(machine.json_text, listing.kept)
            )
        parts += [',"prediction":', arrow.take(decisions, listing.decisions)]
        for _, key, names, values in self._figures(listing):
            parts += _json_object(key, names, (machine.numbers(v, "null") for v in values.T))
        if self.scores:
            evidence = machine.numbers(logsumexp(listing.scores), "null")
            parts += [',"log_evidence":', evidence if self.is_joint else "null"]
        for rank, (reasons, weights) in enumerate(zip(listing.reasons, listing.weights.T), 1):
            texts = _where(np.isnan(weights), "null", machine.json_text(reasons))
            parts += [f',"reason_{rank}":', texts]
            parts += [f',"reason_{rank}_weight":', machine.numbers(weights, "null")]
        return machine.content(machine.joined([*parts, "}"]))

    def blocks(self, batches: Iterable[Listing], n_rows: int, limit: int | None) -> list[Block]:
        """Show a table of the first rows, with their reasons or else every class's figures."""
        request, classes = self.request, self.policy.classes
        risks = () if self.policy.losses is None else self.policy.decisions
        header: Line = ["row", *request.carried]
        kinds, default = "n" + "t" * (len(request.carried) + 1), SHOWN_ROWS
        if request.n_reasons or request.top:
            focus = "" if request.focus is None else f"of {classes[request.focus]}"
            header += ["prediction", Cell("probability", "", focus)]
            header += [f"reasons {focus.replace('of', 'for', 1)}".strip()] * bool(request.n_reasons)
            kinds, lines_of = (kinds + "nt")[: len(header)], self._with_reasons
        elif 2 * len(classes) + len(risks) <= WIDE_COLUMNS:
            groups = {"log score": classes, "posterior": classes, "risk": risks}
            header += ["prediction", *(Cell(what, "", c) for what in groups for c in groups[what])]
            kinds, lines_of = kinds.ljust(len(header), "n"), self._wide
        else:
            header += ["class", "log score", "posterior", "risk" if risks else "", ""]
            kinds, lines_of = kinds + ("nnnb" if risks else "nnbb"), self._long
            default = max(SHOWN_LINES // len(self.policy.decisions), 1)
        n_rows, room = min(n_rows, request.top or n_rows), limit or default
        footer = left_out(n_rows - room, "row", "--limit N shows more, and --format csv all")
        lines: list[Line] = []
        for listing in batches:
            for i in range(min(room, len(listing))):
                kept = (brief(cells[i].as_py()) for cells in listing.kept)
                lines += lines_of([f"{listing.numbers[i]:,}", *kept], listing, i)
            room -= len(listing)
        return [Grid(header, kinds, lines if lines[-1] else lines[:-1], footer=footer)]

    def _with_reasons(self, start: list[str], listing: Listing, i: int) -> Iterator[Line]:
        decision, shares, c = listing.decisions[i], listing.posteriors[i], self.request.focus
        if c is None:
            c = decision if decision < len(shares) else shares.argmax()
        line: Line = [*start, Cell(self.policy.decisions[decision], "bold"), percent(shares[c])]
        if not listing.reasons:
            yield line
            return
        reasons = [brief(text) for column in listing.reasons if (text := column[i].as_py())]
        for reason in reasons or [""]:
            yield [*line, reason]
            line = [""] * len(line)

    def _wide(self, start: list[str], listing: Listing, i: int) -> Iterator[Line]:
        decision = Cell(self.policy.decisions[listing.decisions[i]], "bold")
        best = listing.posteriors[i].max()
        shares = [Cell(probability(p), "bold" if p == best else "") for p in listing.posteriors[i]]
        risks = () if listing.risks is None else listing.risks[i]
        yield [*start, decision, *map(figure, listing.scores[i]), *shares, *map(figure, risks)]

    def _long(self, start: list[str], listing: Listing, i: int) -> Iterator[Line]:
        scores, posteriors = listing.scores[i], listing.posteriors[i]
        classes = sorted(range(len(scores)), key=lambda c: -scores[c])
        for c in [*classes, *range(len(classes), len(self.policy.decisions))]:
            is_chosen, is_class = bool(c == listing.decisions[i]), c < len(scores)
            figures = [figure(scores[c]), probability(posteriors[c])] if is_class else ["", ""]
            last = bar(posteriors[c], 6) if is_class else ""
            if listing.risks is not None:
                last = figure(listing.risks[i, c])
            name = Cell(self.policy.decisions[c], "bold" * is_chosen)
            yield [*start, name, *figures, last, "← prediction" * is_chosen]
            start = [""] * len(start)
        yield []


def json_rows(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Put a document around objects that each follow a comma, once the first is ready."""
    started = False
    for piece in filter(None, pieces):
        yield piece if started else b'{"rows": [' + piece[1:]
        started = True
    yield b"\n]}\n" if started else b'{"rows": []}\n'


def _json_object(key: str, names: Iterable[str], columns: Iterable[Any]) -> list[Any]:
    parts: list[Any] = []
    for name, column in zip(names, columns):
        lead = "," if parts else f',"{key}":{{'
        parts += [f"{lead}{machine.json_value(name).decode()}:", column]
    return [*parts, "}"]


def _where(mask: Array, text: str, otherwise: Any) -> Any:
    return arrow.call("if_else", arrow.to_arrow(mask), arrow.text_scalar(text), otherwise)
