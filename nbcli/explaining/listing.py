"""The rows that `predict` gives: all of them or the likeliest few, with kept cells and reasons."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace
from typing import Any, TypeVar

import numpy as np

from nbcli.cells import arrow
from nbcli.cells.arrow import Strings
from nbcli.cells.storage import texts
from nbcli.columns.detect.matching import feature_columns
from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array, starts_of
from nbcli.core.decision import Outcome
from nbcli.explaining.reasons import strongest_reasons
from nbcli.learning.model import TrainedModel, code_of
from nbcli.learning.policy import Policy
from nbcli.learning.predict import Scored, predict
from nbcli.settings import Settings, replaced
from nbcli.support.errors import SpecError, suggestion
from nbcli.support.frozen import frozen
from nbcli.tables.batch import CellBatch
from nbcli.tables.table import ParsedTable

T = TypeVar("T")


@frozen
class Request:
    """What to give of each row: the `carried` columns, so many reasons, and the log `scores`.

    The reasons are for the class `focus`, if there is one, and only its `top` rows are listed.
    """

    carried: Sequence[str] = ()
    n_reasons: int = 0
    top: float | None = None  # an int is a number of rows, and a float a share of them
    focus: int | None = None
    scores: bool = False

    @classmethod
    def of(cls, model: TrainedModel, settings: Settings, scores: bool = False) -> "Request":
        """Check the settings, before any table is read. The carried columns are known later."""
        schema, stored = model.schema, None if settings.top is None else model.settings.class_
        focus = class_named(schema, settings.class_ or stored)
        if settings.top is not None and focus is None:
            raise SpecError(
                "--top needs --class, to say which class the rows are ranked for.",
                suggestion("", schema.classes),
            )
        return cls((), settings.reasons or 0, settings.top, focus, scores)


@frozen
class Listing:
    """Some rows' predictions. `numbers` count from 1, and the lists hold columns."""

    numbers: Array
    outcome: Outcome
    kept: list[Strings]
    reasons: list[Strings]
    weights: list[Array]  # of the reasons; NaN where a row has no such reason

    def __len__(self) -> int:
        return len(self.numbers)

    def __add__(self, other: "Listing") -> "Listing":
        return _combined(_joined, self, other)


def _combined(combine: Callable[..., Any], first: Any, *others: Any) -> Any:
    """Apply a function to each column of a listing, and the same column of any others."""
    if isinstance(first, Listing | Outcome):
        values = ([getattr(each, f.name) for each in (first, *others)] for f in fields(first))
        return type(first)(*(_combined(combine, *field) for field in values))
    if isinstance(first, list):
        return [_combined(combine, *columns) for columns in zip(first, *others)]
    return None if first is None else combine(first, *others)


def _taken(rows: T, index: Array) -> T:
    def take(column: Any) -> Any:
        return column[index] if isinstance(column, np.ndarray) else arrow.take(column, index)

    return _combined(take, rows)


def _joined(*columns: Any) -> Any:
    return (np.concatenate if isinstance(columns[0], np.ndarray) else arrow.concatenated)(columns)


def top_rows(top: float, n_rows: int) -> int:
    """Turn --top into a number of rows. A share is rounded up.

    >>> top_rows(0.07, 100), top_rows(0.05, 30), top_rows(1.0, 30), top_rows(1, 30)
    (7, 2, 30, 1)
    """
    return min(top if isinstance(top, int) else max(math.ceil(round(top * n_rows, 6)), 1), n_rows)


def class_named(schema: Schema, name: str | None) -> int | None:
    """Find the code of the class that --class names."""
    try:
        return None if name is None else code_of(schema, schema.target, name, "--class")
    except SpecError as error:
        raise SpecError(f"{error.message} {error.hint}") from None


def as_typed(settings: Settings, schema: Schema) -> Settings:
    """Have a table keep the spelling of its numbers too, so that 1.50 is not shown as 1.5."""
    return replaced(settings, keep=(*settings.keep, *schema.names))


def listings(
    model: TrainedModel, table: ParsedTable, policy: Policy, request: Request
) -> Iterator[Listing]:
    """Yield each batch's listing, or with `top` the one list of the likeliest rows.

    Only the best so far and one batch's best are held, so memory grows with `top` alone.
    """
    if request.top is not None:
        request = replace(request, top=top_rows(request.top, table.n_rows))
    batches = predict(model, table, policy, table.workers, Lister.of(model, table, request))
    if request.top is None:
        yield from batches
        return
    best = None
    for listing in batches:
        best = listing if best is None else best + listing
        best = _taken(best, _top_rows(best.outcome, request))
    if best is not None:
        yield best


def _top_rows(outcome: Outcome, request: Request) -> Array:
    """Index the top rows in order. Rows that tie keep their order, as in `evaluate`'s lift."""
    return np.argsort(-outcome.posteriors[:, request.focus], kind="stable")[: int(request.top or 0)]


@frozen
class Lister:
    """Turns a scored batch into its listing, on a worker. Only reasons need the `model` there."""

    request: Request
    model: TrainedModel | None
    columns: list[str | None]  # the table's name for each feature

    @classmethod
    def of(cls, model: TrainedModel, table: ParsedTable, request: Request) -> "Lister":
        """Prepare to list a table's rows."""
        needed = model if request.n_reasons else None
        return cls(request, needed, feature_columns(model.schema, table))

    def written(self, write: Callable[[Listing], T], scored: Scored) -> T:
        """List a batch, and write it at once."""
        return write(self(scored))

    def __call__(self, scored: Scored) -> Listing:
        request, batch, rows, outcome = self.request, scored.batch, scored.rows, scored.outcome
        index = np.arange(len(batch))
        if request.top:
            index = np.sort(_top_rows(outcome, request))
            rows, outcome = rows[index], _taken(outcome, index)
        kept = [_cells(batch, name, index) for name in request.carried]
        numbers, focus, n_reasons = index + batch.start + 1, request.focus, request.n_reasons
        if self.model is None:
            return Listing(numbers, outcome, kept, [], [])

        def cells(j: int, chosen: Array) -> Strings:
            return _cells(batch, self.columns[j], index[chosen])

        reasons = strongest_reasons(self.model, rows, outcome, focus, n_reasons, cells)
        return Listing(numbers, outcome, kept, *reasons)


def _cells(batch: CellBatch, name: str | None, rows: Array) -> Strings:
    """Read a column's cells as typed in some rising rows, without spelling out the others."""
    if name is None:
        return arrow.strings([""] * len(rows))
    if len(rows) == len(batch):
        return batch.text(name)
    pieces = batch.pieces[name]
    starts = starts_of([len(cells) for cells in pieces])
    parts = np.split(rows, rows.searchsorted(starts[1:-1]))
    return arrow.concatenated(
        [texts(cells[part - start]) for cells, part, start in zip(pieces, parts, starts)]
    )
