"""The lines that `predict` gives: every row's, or those of the likeliest few, with reasons."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields
from typing import Any, TypeVar

import numpy as np

from nbcli.cells import arrow
from nbcli.cells.arrow import Strings
from nbcli.cells.storage import texts
from nbcli.columns.detect.matching import feature_columns
from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array, starts_of
from nbcli.explaining.reasons import strongest_reasons
from nbcli.learning.model import TrainedModel
from nbcli.learning.policy import Policy
from nbcli.learning.predict import Scored, predict
from nbcli.settings import Settings, replaced
from nbcli.support.errors import SpecError, shown, suggestion
from nbcli.support.parallel import Workers
from nbcli.tables.batch import CellBatch
from nbcli.tables.table import ParsedTable

T = TypeVar("T")


@dataclass(frozen=True)
class Listing:
    """Some rows' predictions. `numbers` count from 1, and `kept` and `reasons` are columns of text.

    `weights` are those of the reasons, (rows, reasons).
    """

    numbers: Array
    scores: Array
    posteriors: Array
    decisions: Array
    risks: Array | None
    kept: list[Strings]
    reasons: list[Strings]
    weights: Array

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: Array) -> "Listing":
        return self._mapped(lambda array: array[index], lambda cells: arrow.take(cells, index))

    def __add__(self, other: "Listing") -> "Listing":
        return self._mapped(lambda *both: np.concatenate(both), _joined, other)

    def _mapped(
        self, of_arrays: Callable[..., Array], of_texts: Callable[..., Strings], *others: "Listing"
    ) -> "Listing":
        def mapped(name: str) -> Any:
            values = [getattr(listing, name) for listing in (self, *others)]
            if isinstance(values[0], list):
                return list(map(of_texts, *values))
            return None if values[0] is None else of_arrays(*values)

        return Listing(*(mapped(field.name) for field in fields(self)))


def _joined(*columns: Strings) -> Strings:
    return arrow.concatenated(columns)


def class_named(schema: Schema, name: str | None) -> int | None:
    """Find the code of the class that --class names."""
    if name is None:
        return None
    if (code := schema.code(schema.target, name)) is None:
        raise SpecError(
            f"--class names {shown(name)}, which is not a class of {shown(schema.target.name)}. "
            + suggestion(name, schema.classes)
        )
    return code


def kept_names(carried: Iterable[str], taken: list[str]) -> list[str]:
    """Name the kept columns in a CSV file, where none may take the name of one of ours."""
    return [f"{name}_kept" if name in taken else name for name in carried]


def as_typed(settings: Settings, schema: Schema) -> Settings:
    """Have a table keep the spelling of its numbers too, so that 1.50 is not shown as 1.5."""
    return replaced(settings, keep=(*settings.keep, *schema.names))


@dataclass(frozen=True)
class Request:
    """What to list: the `carried` columns, so many reasons, and the `top` rows for a class."""

    carried: list[str]
    n_reasons: int = 0
    top: int | None = None
    focus: int | None = None

    @classmethod
    def of(cls, schema: Schema, settings: Settings) -> "Request":
        """Check the settings, before any table is read. The carried columns are known later."""
        focus = class_named(schema, settings.class_)
        if settings.top is not None and focus is None:
            raise SpecError(
                "--top needs --class, to say which class the rows are ranked for.",
                suggestion("", schema.classes),
            )
        return cls([], settings.reasons or 0, settings.top, focus)


@dataclass(frozen=True)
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
        request, batch, outcome = self.request, scored.batch, scored.outcome
        chosen = np.sort(_likeliest(outcome.posteriors, request)) if request.top else slice(None)
        index = np.arange(len(batch))[chosen]
        scores, decisions = outcome.scores[chosen], outcome.decisions[chosen]
        reasons: list[Strings] = []
        weights = np.empty((len(index), 0))
        if self.model is not None:
            # A row that is referred has no class, and gets the reasons for its likeliest.
            favoured = np.where(decisions < scores.shape[1], decisions, outcome.likeliest[chosen])
            if request.focus is not None:
                favoured[:] = request.focus
            reasons, weights = strongest_reasons(
                self.model,
                scored.rows[chosen],
                favoured,
                scores,
                request.n_reasons,
                lambda j, rows: _cells(batch, self.columns[j], index[rows]),
            )
        return Listing(
            numbers=index + batch.start + 1,
            scores=scores,
            posteriors=outcome.posteriors[chosen],
            decisions=decisions,
            risks=None if outcome.risks is None else outcome.risks[chosen],
            kept=[_cells(batch, name, index) for name in request.carried],
            reasons=reasons,
            weights=weights,
        )


def listings(
    model: TrainedModel, table: ParsedTable, policy: Policy, workers: Workers, request: Request
) -> Iterator[Listing]:
    """Yield each batch's listing, or with `top` the one list of the likeliest rows.

    Only the best so far and one batch's best are held, so memory grows with `top` alone.
    """
    batches = predict(model, table, policy, workers, Lister.of(model, table, request))
    if request.top is None:
        yield from batches
        return
    best = None
    for listing in batches:
        best = listing if best is None else best + listing
        best = best[_likeliest(best.posteriors, request)]
    if best is not None:
        yield best


def _likeliest(posteriors: Array, request: Request) -> Array:
    """Index the top rows in order. Rows that tie keep their order, as in `evaluate`'s lift."""
    return np.argsort(-posteriors[:, request.focus], kind="stable")[: request.top]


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
