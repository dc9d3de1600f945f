"""Scoring a table, a batch at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, TypeVar

import numpy as np

from nbcli.core.decision import Outcome
from nbcli.core.rows import Rows
from nbcli.core.statistics import Statistics
from nbcli.data.encode.encoder import Encoder
from nbcli.data.read.table import Batch, ParsedTable
from nbcli.data.schema import Schema
from nbcli.learning.drift import margins, warn_of_drift
from nbcli.learning.model import TrainedModel
from nbcli.learning.policy import Policy
from nbcli.support.errors import counted, listed
from nbcli.support.messages import notice, progress, warn
from nbcli.support.parallel import Workers

T = TypeVar("T")

SHOWN_ROWS = 5  # that a warning names


@dataclass(frozen=True)
class Scored:
    """A batch of a table, encoded and decided."""

    batch: Batch
    rows: Rows
    outcome: Outcome


@dataclass(frozen=True)
class _RowSet:
    """How many rows are of some kind, and the numbers of the first few."""

    size: int = 0
    first: tuple[int, ...] = ()

    def __add__(self, other: "_RowSet") -> "_RowSet":
        return _RowSet(self.size + other.size, (self.first + other.first)[:SHOWN_ROWS])

    def __str__(self) -> str:
        more = ", …" if self.size > SHOWN_ROWS else ""
        return f"{counted(self.size, 'row')} (row {listed(self.first)}{more})"


@dataclass(frozen=True)
class Findings:
    """What is worth saying about scored rows."""

    blank: _RowSet
    impossible: _RowSet
    overruled: _RowSet
    margins: Statistics

    @classmethod
    def of(
        cls, model: TrainedModel, coded: Rows, outcome: Outcome, numbers: Sequence[int]
    ) -> "Findings":
        """Of coded rows, whose `numbers` are those that the user knows them by."""
        blank = np.ones(len(coded), bool)
        for j, kind in enumerate(model.task.domain.kinds):
            if not blank.any():
                break
            absence_counts = kind == "text" and model.settings.model == "bernoulli"
            blank &= ~(coded.bag(j).present if absence_counts else coded.observed(j))
        overruled = outcome.risks is not None and outcome.decisions != outcome.likeliest
        kinds = (np.flatnonzero(mask) for mask in (blank, outcome.impossible, overruled))
        sets = [_RowSet(len(own), tuple(numbers[i] for i in own[:SHOWN_ROWS])) for own in kinds]
        return cls(sets[0], sets[1], sets[2], margins(coded, model.task.domain))

    def __add__(self, other: "Findings") -> "Findings":
        return Findings(*(a + b for a, b in zip(vars(self).values(), vars(other).values())))

    def say(self, model: TrainedModel, weighted: bool = False) -> None:
        """Give the notices and warnings, for rows that may have been `weighted`."""
        if self.blank.size:
            ensemble = model.learned.ensemble
            gaps = " and what gaps meant in training" if ensemble and ensemble.reads_gaps else ""
            warn(
                f"{self.blank} got only the prior{gaps}: every value is missing or was never seen."
            )
        if self.impossible.size:
            warn(
                f"{self.impossible} got the prior, being impossible under every class. "
                "An --alpha above 0 avoids that."
            )
        if self.overruled.size:
            notice(f"In {self.overruled} the cheapest decision is not the likeliest class.")
        warn_of_drift(model, self.margins, weighted)


def predict(
    model: TrainedModel,
    table: ParsedTable,
    policy: Policy,
    workers: Workers,
    finish: Callable[[Scored], T],
    labels: Schema | None = None,
) -> Iterator[T]:
    """`finish` of each scored batch, in order; it runs on the workers. Warnings follow the last.

    With `labels`, the model's schema with the table's labels in it, those are read too.
    """
    purpose: Literal["predict", "evaluate"] = "predict" if labels is None else "evaluate"
    encoder = Encoder(labels or model.schema, table, purpose)
    if workers.client is None:
        _ = model.network  # estimated here, or each thread would do it
    else:
        model = replace(model)  # the counts are smaller than the tables made from them
    findings = None
    with progress("Predicting", table.n_rows, "rows") as advance:
        work = partial(_score, model, policy, encoder, finish)
        for result, n_rows, own in workers.map(work, table.batches()):
            findings = own if findings is None else findings + own
            advance(n_rows)
            yield result
    if findings is not None:
        findings.say(model, weighted=encoder.weights is not None)


def _score(
    model: TrainedModel,
    policy: Policy,
    encoder: Encoder,
    finish: Callable[[Scored], T],
    batch: Batch,
) -> tuple[T, int, Findings]:
    rows = encoder(batch)
    coded = model.coder(rows)
    outcome = policy.decide(model.network.scores(coded), model.network.log_prior)
    numbers = range(batch.start + 1, batch.start + len(rows) + 1)
    findings = Findings.of(model, coded, outcome, numbers)
    return finish(Scored(batch, rows, outcome)), len(rows), findings
