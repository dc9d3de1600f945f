"""The fields of a prediction, which CSV, JSON, DataFrames and single records all take from here."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nbcli.cells import arrow
from nbcli.core.arrays import Array, logsumexp
from nbcli.core.rows import Rows
from nbcli.explaining.listing import Listing, Request
from nbcli.explaining.reasons import strongest_reasons
from nbcli.learning.model import TrainedModel
from nbcli.learning.policy import Policy
from nbcli.support.frozen import frozen

if TYPE_CHECKING:
    from nbcli.models.scorecard.card import PointScale


class Labels(NamedTuple):
    """A column of classes or decisions, as `codes` into their `names`."""

    codes: Array
    names: Sequence[str]


class Field(NamedTuple):
    """One `key` of a row's JSON. Each of its `columns` is an array, `Labels` or Arrow strings.

    With `names`, the field is an object with those keys, which in a table follow the `prefix`.
    """

    key: str
    columns: Sequence[Any]
    names: Sequence[str] = ()
    prefix: str = ""


@frozen
class Layout:
    """Says which fields a prediction has. `is_joint` is whether log scores have an evidence."""

    policy: Policy
    request: Request
    is_joint: bool
    scale: "PointScale | None" = None  # of a scorecard's points

    @classmethod
    def of(cls, model: TrainedModel, policy: Policy, request: Request) -> "Layout":
        """Lay out a model's predictions."""
        return cls(policy, request, model.is_joint, model.points.scale if model.points else None)

    def fields(self, listing: Listing) -> Iterator[Field]:
        """Yield the fields in the order of the output."""
        outcome, classes, decisions = listing.outcome, self.policy.classes, self.policy.decisions
        yield Field("row", [listing.numbers])
        if listing.kept:
            yield Field("kept", listing.kept, self.request.carried)
        yield Field("prediction", [Labels(outcome.decisions, decisions)])
        yield Field("posterior", list(outcome.posteriors.T), classes, "p_")
        if self.scale is not None:
            yield Field("score", [self.scale.score(outcome.scores)])
        if self.request.scores:
            yield Field("log_score", list(outcome.scores.T), classes, "log_")
            evidence = logsumexp(outcome.scores) if self.is_joint else np.full(len(listing), np.nan)
            yield Field("log_evidence", [evidence])
        if outcome.risks is not None:
            yield Field("risk", list(outcome.risks.T), decisions, "risk_")
        for rank, (reasons, weights) in enumerate(zip(listing.reasons, listing.weights), 1):
            yield Field(f"reason_{rank}", [reasons])
            yield Field(f"reason_{rank}_weight", [weights])
        if len(decisions) > len(classes):  # so some rows may be referred
            yield Field("likeliest", [Labels(outcome.likeliest, classes)])

    def table(self, listing: Listing, numbered: bool = False) -> list[tuple[str, Any]]:
        """Give the name and the values of each column of a flat table, such as a CSV file.

        The rows' numbers are among them if the list is ranked, or `numbered`.
        """
        number, *fields = self.fields(listing)
        first = [("row", number.columns[0])] if numbered or self.request.top else []
        ours = [
            (field.prefix + name, column)
            for field in fields[bool(listing.kept) :]
            for name, column in zip(field.names or [field.key], field.columns)
        ]
        names = kept_names(self.request.carried, [name for name, _ in (*first, *ours)])
        return [*first, *zip(names, listing.kept), *ours]

    def records(self, listing: Listing) -> list[dict[str, Any]]:
        """Give each row's element of `rows` in `predict --format json`, in plain values."""
        records: list[dict[str, Any]] = [{} for _ in range(len(listing))]
        for key, columns, names, _ in self.fields(listing):
            for record, *values in zip(records, *map(_plain, columns)):
                record[key] = dict(zip(names, values)) if names else values[0]
        return records


def prediction_records(
    model: TrainedModel,
    layout: Layout,
    rows: Rows,
    cells: Sequence[Mapping[str, str]],
    first_number: int = 1,
) -> list[dict[str, Any]]:
    """Predict a few encoded rows, and give their elements of `rows` in `predict --format json`.

    `cells` has each row's cells as typed, by the model's names. Only kept columns and reasons read
    them, and an absent one is empty.
    """
    request, names = layout.request, model.task.names

    def column(name: str, index: Iterable[int]) -> arrow.Strings:
        return arrow.strings([cells[i].get(name, "") for i in index])

    outcome = layout.policy.decide(model.scores(rows), model.network.log_prior)
    kept = [column(name, range(len(rows))) for name in request.carried]
    reasons = strongest_reasons(
        model, rows, outcome, request.focus, request.n_reasons, lambda j, i: column(names[j], i)
    )
    return layout.records(Listing(np.arange(len(rows)) + first_number, outcome, kept, *reasons))


def kept_names(carried: Iterable[str], taken: Sequence[str]) -> list[str]:
    """Name the kept columns in a flat table, where none may take the name of one of ours."""
    return [f"{name}_kept" if name in taken else name for name in carried]


def _plain(column: Any) -> list[Any]:
    if isinstance(column, Labels):
        return [column.names[code] for code in column.codes.tolist()]
    if isinstance(column, np.ndarray):  # JSON has no infinity
        return [value if math.isfinite(value) else None for value in column.tolist()]
    return list(column.to_pylist())
