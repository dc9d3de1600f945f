"""How far a table has drifted from a model's training rows, column by column."""

import operator
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from nbcli.cells.keys import NameIndex
from nbcli.columns.detect.matching import marks_for, weight_column
from nbcli.columns.encode import readers
from nbcli.columns.encode.encoder import Encoder
from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array, ratio, softmax
from nbcli.learning.baseline import (
    MAX_SCORED_ROWS,
    count_decisions,
    decision_rule,
    drawn,
    n_scored_rows,
)
from nbcli.learning.drift import MIN_ROWS_TO_WARN, CellCounts, Monitor, Shift, scaled
from nbcli.learning.information import informations
from nbcli.learning.model import TrainedModel
from nbcli.learning.policy import Policy
from nbcli.support.errors import DataError, SpecError, counted, shown
from nbcli.support.messages import progress
from nbcli.support.parallel import Workers
from nbcli.tables.batch import CellBatch
from nbcli.tables.table import ParsedTable

FEW_ROWS = 1_000  # are all scored. Of more, at most half are, so drift is quicker than predict


@dataclass(frozen=True)
class Drift:
    """A table's drift has the `features` by falling PSI, their `importance`, and the `prediction`.

    Unless `has_decisions`, the model file does not hold what the model made of its training rows,
    and the prediction compares the mean posteriors with the classes' shares in training.
    """

    source: str
    n_rows: int
    trained_rows: int
    features: list[Shift]
    importance: dict[str, float]
    prediction: Shift
    has_decisions: bool
    notes: list[str]

    @property
    def drifted(self) -> list[Shift]:
        """The features that have drifted."""
        return [shift for shift in self.features if shift.drifted]

    @property
    def prediction_counts(self) -> bool:
        """Whether a shift in the predictions can be put down to the new rows.

        An overfitted model treats its training rows unlike any others, and an overconfident
        one's mean posteriors never match the classes' shares. So a feature must have moved too.
        """
        return any(s.beyond_chance if self.has_decisions else s.drifted for s in self.features)

    @property
    def prediction_drifted(self) -> bool:
        """Whether the predictions have drifted."""
        return self.prediction.drifted and self.prediction_counts

    @property
    def gated(self) -> list[Shift]:
        """The shifts that a limit on PSI applies to, by falling PSI."""
        predictions = [self.prediction] if self.has_decisions and self.prediction_counts else []
        return sorted([*self.features, *predictions], key=lambda shift: -shift.psi)

    def records(self) -> list[dict[str, Any]]:
        """Describe each feature, and lastly the predictions, in plain values."""
        features = [
            _record(shift, "feature", shift.drifted, self.importance[shift.name])
            for shift in self.features
        ]
        return [*features, _record(self.prediction, "prediction", self.prediction_drifted, None)]


def _record(shift: Shift, kind: str, drifted: bool, importance: float | None) -> dict[str, Any]:
    cells = () if shift.moments else zip(shift.cells, *shift.shares.tolist())
    return {
        "name": shift.name,
        "psi": shift.psi,
        "drifted": drifted,
        "importance": importance,
        "change": shift.change,
        "kind": kind,
        "cells": [{"value": cell, "training": before, "now": now} for cell, before, now in cells],
    }


def ignored_features(schema: Schema, patterns: Sequence[str]) -> set[str]:
    """Find the features that `ignore` names. It may also name what training set aside."""
    aside = NameIndex(list(schema.set_aside), schema.case_sensitive)
    features = NameIndex(schema.names, schema.case_sensitive)
    wanted = [
        pattern for pattern in patterns if features.match(pattern) or not aside.match(pattern)
    ]
    ignored = {schema.names[j] for j in schema.match(wanted, "ignore")}
    if len(ignored) == len(schema.features):
        raise SpecError("--ignore leaves no column to compare.")
    return ignored


def measure_drift(
    model: TrainedModel, table: ParsedTable, workers: Workers, ignored: Collection[str] = ()
) -> Drift:
    """Compare a table, which needs no labels, with the rows that a model was trained on.

    The features that are named in `ignored` are left out of the result.
    """
    schema, baseline = model.schema, model.baseline
    encoder, monitor = Encoder(schema, table, "predict"), Monitor(model, table.n_rows)
    if name := weight_column(schema, table, required=False):
        encoder.weights = readers.weights(table, name, marks_for(schema, table))
    has_decisions = baseline is not None and baseline.rule == decision_rule(model)
    policy = Policy.for_model(model) if has_decisions else None
    if workers.client is None:
        _ = model.network  # estimated here, or each thread would do it
    n_scored = min(max(table.n_rows // 2, FEW_ROWS), MAX_SCORED_ROWS)
    scored_share = min(n_scored / table.n_rows, 1.0)
    work = partial(_count, model, policy, encoder, monitor, scored_share)
    parts = []
    with progress("Comparing", table.n_rows, "rows") as advance:
        for n_rows, *part in workers.map(work, table.batches()):
            parts.append(part)
            advance(n_rows)
    counts, predicted = (reduce(operator.add, column) for column in zip(*parts))
    if not counts.weight:
        raise DataError(f"{table.name}: every row has a weight of 0.", "Give some row a weight.")
    return Drift(
        table.name,
        table.n_rows,
        model.learned.stats.n_rows,
        [shift for shift in monitor.shifts(counts, encoder.unseen) if shift.name not in ignored],
        dict(zip(schema.names, _importances(model).tolist())),
        _prediction_shift(model, has_decisions, scaled(predicted, counts.n_rows * scored_share)),
        has_decisions,
        _notes(model, table, has_decisions, weighted=encoder.weights is not None),
    )


def _count(
    model: TrainedModel,
    policy: Policy | None,
    encoder: Encoder,
    monitor: Monitor,
    scored_share: float,
    batch: CellBatch,
) -> tuple[int, CellCounts, Array]:
    """Count a batch's rows, their cells, and some rows' decisions (with no policy, posteriors)."""
    rows = encoder(batch)
    scored = drawn(rows, scored_share)
    if policy is None:
        return len(rows), monitor.count(rows), scored.mass @ softmax(model.scores(scored))
    return len(rows), monitor.count(rows), count_decisions(model, policy, scored)


def _prediction_shift(model: TrainedModel, has_decisions: bool, predicted: Array) -> Shift:
    """Compare the new rows' predictions with training's decisions, or else with its classes."""
    schema, baseline, stats = model.schema, model.baseline, model.learned.stats
    trained = scaled(stats.classes, stats.n_rows)
    if has_decisions and baseline is not None:
        weights = [baseline.decisions.get(name, 0.0) for name in schema.classes]
        trained = scaled(weights, min(baseline.n_rows, n_scored_rows(model)))
    return Shift(schema.target.name, schema.classes, trained, predicted, len(schema.features) + 1)


def _importances(model: TrainedModel) -> Array:
    """Give the stored importances, or else each feature's share of the information on the class."""
    if model.reliance is not None:
        return model.reliance.importance
    nats = informations(model.learned.stats)
    shares = np.array([nats[j] for j in range(len(model.schema.features))])
    return ratio(shares, shares.sum())


def _notes(
    model: TrainedModel, table: ParsedTable, has_decisions: bool, weighted: bool
) -> list[str]:
    notes = []
    if (fewest := min(table.n_rows, model.learned.stats.n_rows)) < MIN_ROWS_TO_WARN:
        notes.append(f"With only {counted(fewest, 'row')}, chance alone can give a large PSI.")
    if model.schema.weight is not None and not weighted:
        notes.append(
            f"The training rows were weighted by {shown(model.schema.weight)} and these are not, "
            "which may be all that differs."
        )
    if model.baseline is None:
        notes.append(
            "This model file holds no baseline, so numbers are judged by its bins, or as normal "
            "curves by their mean and spread. Train again to compare deciles."
        )
    if model.reliance is None:
        notes.append(
            "This model file holds no importances, so those shown are shares of the mutual "
            "information with the class."
        )
    if not has_decisions:
        notes.append(
            "The model's decisions on its training rows are not known, so its mean probabilities "
            "are compared with the classes' shares, and no gate applies to them."
        )
    return notes
