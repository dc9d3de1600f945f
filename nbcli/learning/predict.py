"""Scoring a table, a batch at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, TypeVar

import numpy as np

from nbcli.columns.encode.encoder import Encoder
from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array
from nbcli.core.decision import Outcome
from nbcli.core.rows import Rows
from nbcli.drift.monitor import Monitor
from nbcli.learning.model import TrainedModel
from nbcli.learning.policy import Policy
from nbcli.support.errors import counted, listed
from nbcli.support.frozen import frozen
from nbcli.support.messages import progress, warn
from nbcli.support.parallel import Workers
from nbcli.tables.batch import CellBatch
from nbcli.tables.table import ParsedTable

T = TypeVar("T")

SHOWN_ROWS = 5  # that a warning names


@frozen
class Scored:
    """A batch of a table, encoded and decided."""

    batch: CellBatch
    rows: Rows
    outcome: Outcome


@frozen
class _RowSet:
    """How many rows are of some kind, and the numbers of the first few."""

    size: int = 0
    first: tuple[int, ...] = ()

    @classmethod
    def of(cls, marked: Array, numbers: Sequence[int]) -> "_RowSet":
        places = np.flatnonzero(marked)
        return cls(len(places), tuple(numbers[i] for i in places[:SHOWN_ROWS]))

    def __add__(self, other: "_RowSet") -> "_RowSet":
        return _RowSet(self.size + other.size, (self.first + other.first)[:SHOWN_ROWS])

    def __str__(self) -> str:
        more = ", …" if self.size > SHOWN_ROWS else ""
        return f"{counted(self.size, 'row')} (row {listed(self.first)}{more})"


@frozen
class Findings:
    """The rows that have no usable value, and those that are impossible in every class."""

    blank: _RowSet = _RowSet()
    impossible: _RowSet = _RowSet()

    @classmethod
    def of(
        cls, model: TrainedModel, coded: Rows, outcome: Outcome, numbers: Sequence[int]
    ) -> "Findings":
        """Look through coded rows, whose `numbers` are those that the user knows them by."""
        blank = np.ones(len(coded), bool)
        for j, kind in enumerate(model.task.domain.kinds):
            if not blank.any():
                break
            zeros_count = model.family.counts_absent_words or j in model.task.matrices
            blank &= ~(
                coded.bag(j).present if kind == "text" and zeros_count else coded.observed(j)
            )
        for j in model.ngrams if blank.any() else ():
            blank &= coded.texts[j] == ""
        return cls(_RowSet.of(blank, numbers), _RowSet.of(outcome.impossible, numbers))

    def __add__(self, other: "Findings") -> "Findings":
        return Findings(self.blank + other.blank, self.impossible + other.impossible)

    def say(self, model: TrainedModel) -> None:
        """Warn of each kind of row that was found."""
        if self.blank.size:
            gaps = " and from which cells are missing" * model.family.reads_gaps(model.learned)
            warn(
                f"{self.blank} had no usable values, since all are missing or were never seen. "
                f"Such a row is scored from the class frequencies{gaps}."
            )
        if self.impossible.size:
            warn(
                f"{self.impossible} came out as impossible in every class. Such a row is scored "
                "from the class frequencies. An --alpha above 0 avoids that."
            )


def predict(
    model: TrainedModel,
    table: ParsedTable,
    policy: Policy,
    workers: Workers,
    finish: Callable[[Scored], T],
    labels: Schema | None = None,
) -> Iterator[T]:
    """Yield `finish` of each scored batch, in order. It runs on the workers.

    With `labels`, the model's schema with the table's labels in it, those are read too. Warnings
    follow the last batch.
    """
    purpose: Literal["predict", "evaluate"] = "predict" if labels is None else "evaluate"
    encoder = Encoder(labels or model.schema, table, purpose)
    monitor = Monitor.for_warnings(model.schema, model.learned.stats, model.baseline, table.n_rows)
    if workers.client is None:
        model.network.prepare(table.n_rows)  # estimated here, or each thread would do it
    else:
        model = replace(model)  # the counts are smaller than the tables made from them
    findings, counts = Findings(), None
    with progress("Predicting", table.n_rows, "rows") as advance:
        work = partial(_score, model, policy, encoder, monitor, finish)
        for result, n_rows, found, batch_counts in workers.map(work, table.batches()):
            findings += found
            if batch_counts is not None:
                counts = batch_counts if counts is None else counts + batch_counts
            advance(n_rows)
            yield result
    findings.say(model)
    if monitor is not None and counts is not None:
        monitor.warn(counts, encoder.unseen, weighted=encoder.weights is not None)


def _score(
    model: TrainedModel,
    policy: Policy,
    encoder: Encoder,
    monitor: Monitor | None,
    finish: Callable[[Scored], T],
    batch: CellBatch,
) -> tuple[T, int, Findings, Array | None]:
    rows = encoder(batch)
    coded = model.coder(rows)
    outcome = policy.decide(model.network.scores(coded), model.network.log_prior)
    numbers = range(batch.start + 1, batch.start + len(rows) + 1)
    findings = Findings.of(model, coded, outcome, numbers)
    counts = None if monitor is None else monitor.count(rows)
    return finish(Scored(batch, rows, outcome)), len(rows), findings, counts
