"""Predictions for machines, a batch at a time, and the first few for people."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from nbcli.cells import arrow
from nbcli.cells.arrow import Strings
from nbcli.core.decision import Outcome
from nbcli.explaining.fields import Labels, Layout
from nbcli.explaining.listing import Listing, top_rows
from nbcli.render import machine
from nbcli.render.blocks import Block, Cell, Grid, bar, brief, figure, left_out, probability
from nbcli.render.wording import percent
from nbcli.support.frozen import frozen

WIDE_COLUMNS = 6  # figures for a row; with more, each class gets a line
SHOWN_ROWS = 20
SHOWN_LINES = 60

Line = list[Cell | str]


@frozen
class Writer:
    """Writes predictions in each format. With `raw`, CSV puts no apostrophe before a formula."""

    layout: Layout
    raw: bool = False

    def csv(self, listing: Listing) -> bytes:
        """Write a batch's lines, after the header if it is the first."""
        names, columns = zip(*self.layout.table(listing))
        quote = partial(machine.csv_text, raw=self.raw)
        lines = machine.csv_lines([_written(part, quote, "") for part in _floats_joined(columns)])
        is_first = self.layout.request.top or listing.numbers[0] == 1
        return machine.csv_header(names, self.raw) + lines if is_first else lines

    def jsonl(self, listing: Listing) -> bytes:
        """Write a batch's objects, each on a line of its own."""
        return self.json(listing, "", "\n")

    def json(self, listing: Listing, before: str = ",\n", after: str = "") -> bytes:
        """Write a batch's objects, by default as `json_rows` takes them."""
        parts, opening = [], before + "{"
        for key, columns, names, _ in self.layout.fields(listing):
            opening += f'"{key}":' + "{" * bool(names)
            for name, column in zip(names or [""], columns):
                opening += f"{machine.json_value(name).decode()}:" if names else ""
                parts += [opening, _written(column, machine.json_text, "null")]
                opening = ","
            opening = "}," if names else ","
        return machine.content(machine.joined([*parts, opening[:-1] + "}" + after]))

    def blocks(self, batches: Iterable[Listing], n_rows: int, limit: int | None) -> list[Block]:
        """Show a table of the first rows, with their reasons or else every class's figures."""
        request, policy = self.layout.request, self.layout.policy
        classes, risks = policy.classes, () if policy.losses is None else policy.decisions
        header: Line = ["row", *request.carried]
        header += ["score"] * ((scale := self.layout.scale) is not None)
        kinds, default = "n" + "t" * len(request.carried) + "n" * bool(scale) + "t", SHOWN_ROWS
        if request.n_reasons or request.top:
            focus = "" if request.focus is None else f"of {classes[request.focus]}"
            header += ["prediction", Cell("probability", "", focus)]
            reasons = f"reasons {focus.replace('of', 'for', 1)}".strip()
            reasons = "most points lost" if scale and not focus else reasons
            header += [reasons] * bool(request.n_reasons)
            kinds, lines_of = (kinds + "nt")[: len(header)], self._with_reasons
        elif 2 * len(classes) + len(risks) <= WIDE_COLUMNS:
            groups = {"log score": classes, "posterior": classes, "risk": risks}
            header += ["prediction", *(Cell(what, "", c) for what in groups for c in groups[what])]
            kinds, lines_of = kinds.ljust(len(header), "n"), self._wide
        else:
            header += ["class", "log score", "posterior", "risk" if risks else "", ""]
            kinds, lines_of = kinds + ("nnnb" if risks else "nnbb"), self._long
            default = max(SHOWN_LINES // len(policy.decisions), 1)
        n_rows, room = top_rows(request.top or n_rows, n_rows), limit or default
        footer = left_out(n_rows - room, "row", "--limit N shows more, and --format csv all")
        lines: list[Line] = []
        for listing in batches:
            for i in range(min(room, len(listing))):
                kept = (brief(cells[i].as_py()) for cells in listing.kept)
                start: Line = [f"{listing.numbers[i]:,}", *kept]
                start += [str(scale.score(listing.outcome.scores[i]))] if scale else []
                for line in lines_of(listing, i):
                    lines.append([*start, *line] if line else [])
                    start = [""] * len(start)
            room -= len(listing)
        return [Grid(header, kinds, lines if lines[-1] else lines[:-1], footer=footer)]

    def _decision(self, outcome: Outcome, i: int) -> Cell:
        policy, decision = self.layout.policy, outcome.decisions[i]
        is_referred = decision >= len(policy.classes)
        likeliest = f"likeliest: {policy.classes[outcome.classes[i]]}"
        return Cell(policy.decisions[decision], "bold", likeliest if is_referred else "")

    def _with_reasons(self, listing: Listing, i: int) -> Iterator[Line]:
        outcome, focus = listing.outcome, self.layout.request.focus
        share = outcome.posteriors[i, outcome.classes[i] if focus is None else focus]
        reasons = [brief(column[i].as_py() or "", 100) for column in listing.reasons]
        yield [self._decision(outcome, i), percent(share), *reasons[:1]]
        for reason in filter(None, reasons[1:]):
            yield ["", "", reason]

    def _wide(self, listing: Listing, i: int) -> Iterator[Line]:
        outcome = listing.outcome
        scores, posteriors = map(figure, outcome.scores[i]), outcome.posteriors[i]
        shares = [Cell(probability(p), "bold" if p == posteriors.max() else "") for p in posteriors]
        risks = () if outcome.risks is None else outcome.risks[i]
        yield [self._decision(outcome, i), *scores, *shares, *map(figure, risks)]

    def _long(self, listing: Listing, i: int) -> Iterator[Line]:
        outcome, decisions = listing.outcome, self.layout.policy.decisions
        scores, posteriors = outcome.scores[i], outcome.posteriors[i]
        classes = sorted(range(len(scores)), key=lambda c: -scores[c])
        for c in [*classes, *range(len(classes), len(decisions))]:
            is_chosen, is_class = bool(c == outcome.decisions[i]), c < len(scores)
            figures = [figure(scores[c]), probability(posteriors[c])] if is_class else ["", ""]
            last = bar(posteriors[c], 6) if is_class else ""
            if outcome.risks is not None:
                last = figure(outcome.risks[i, c])
            yield [
                Cell(decisions[c], "bold" * is_chosen),
                *figures,
                last,
                "← prediction" * is_chosen,
            ]
        yield []


def json_rows(pieces: Iterable[bytes], more: dict[str, Any] | None = None) -> Iterator[bytes]:
    """Put a document around objects that each follow a comma, once the first is ready.

    `more` are the fields that follow the rows.
    """
    started = False
    for piece in filter(None, pieces):
        yield piece if started else b'{"rows": [' + piece[1:]
        started = True
    rest = b"," + machine.json_value(more)[1:] if more else b"}"
    yield (b"\n]" if started else b'{"rows": []') + rest + b"\n"


def _floats_joined(columns: Iterable[Any]) -> Iterator[Any]:
    """Make a matrix of neighbouring columns of floats, which are written faster together."""
    for are_floats, group in itertools.groupby(columns, _is_floats):
        run = list(group)
        yield from [np.stack(run, axis=1)] if are_floats else run


def _is_floats(column: Any) -> bool:
    return isinstance(column, np.ndarray) and column.dtype.kind == "f"


def _written(column: Any, quote: Callable[[Strings], Strings], nothing: str) -> Strings:
    """Write a field's column as text, with `nothing` where it has no value."""
    if isinstance(column, Labels):
        return arrow.take(quote(arrow.strings(column.names)), column.codes)
    if isinstance(column, np.ndarray):
        return machine.numbers(column, nothing)
    return arrow.call("coalesce", quote(column), arrow.text_scalar(nothing))
