"""Comparing a whole table, and a model's predictions for it, with the training rows."""

import operator
from collections.abc import Collection, Sequence
from functools import cached_property, partial, reduce
from typing import Any

from nbcli.cells.keys import NameIndex
from nbcli.columns.encode.encoder import Encoder
from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array
from nbcli.drift.baseline import Decider, effective_rows, sampled, scaled
from nbcli.drift.monitor import MIN_ROWS_TO_WARN, Monitor
from nbcli.drift.shift import DRIFTED_PSI, Shift
from nbcli.support.errors import DataError, SpecError, counted, listed, shown
from nbcli.support.frozen import frozen
from nbcli.support.messages import progress
from nbcli.tables.batch import CellBatch
from nbcli.tables.table import ParsedTable

FEW_ROWS = 1_000  # are all scored. Of more, at most half are, so drift is quicker than predict


@frozen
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
    def has_moved(self) -> bool:
        """Whether a feature has moved, so that a shift in the predictions is due to the new rows.

        An overfitted model treats its training rows unlike any others, and an overconfident
        one's mean posteriors never match the classes' shares.
        """
        return any(s.beyond_chance if self.has_decisions else s.drifted for s in self.features)

    @cached_property
    def multiplied(self) -> Shift | None:
        """The class whose share of the predictions has doubled or halved, if any has.

        Overfitting makes a rare class's share fall on new rows, and not rise. So only a fall needs
        a feature to have moved too.
        """
        return self.prediction.multiplied(self.has_moved) if self.has_decisions else None

    @property
    def prediction_drifted(self) -> bool:
        """Whether the predictions have drifted."""
        return (self.prediction.drifted and self.has_moved) or self.multiplied is not None

    @property
    def prediction_change(self) -> str:
        """A phrase that says which class's share has moved."""
        if self.multiplied is None:
            return self.prediction.change
        before, after = self.multiplied.shares[:, 0]
        name, how = shown(self.multiplied.bins[0], 50)[1:-1], "rose" if after > before else "fell"
        return f"{name} {how} from {before:.1%} to {after:.1%} of rows"

    def judged(self, limit: float) -> tuple[float, str]:
        """Give the highest PSI that a limit applies to, and a message if any is over the limit.

        Each doubling or halving of a class's share counts as a PSI of `DRIFTED_PSI`.
        """
        found = [(s.psi, f"{shown(s.name)} ({s.psi:.3g})", s.beyond_chance) for s in self.features]
        psi = self.prediction.psi if self.has_decisions and self.has_moved else 0.0
        if self.multiplied and (worth := DRIFTED_PSI * abs(self.multiplied.doublings)) > psi:
            how = f"{self.prediction_change}, which counts as {worth:.3g}"
            found.append((worth, f"the predictions ({how})", True))
        else:
            found.append((psi, f"the predictions ({psi:.3g})", self.prediction.beyond_chance))
        found.sort(key=lambda entry: -entry[0])
        if not (over := [entry for entry in found if entry[0] > limit]):
            return found[0][0], ""
        _, names, are_beyond_chance = zip(*over)
        doubt = "" if any(are_beyond_chance) else ", though chance can give that with so few rows"
        return found[0][0], f"psi is over {limit:g} for {listed(names, 6)}{doubt}"

    def records(self) -> list[dict[str, Any]]:
        """Describe each feature, and lastly the predictions, in plain values."""
        features = [
            _record(shift, "feature", shift.drifted, self.importance[shift.name])
            for shift in self.features
        ]
        prediction = _record(self.prediction, "prediction", self.prediction_drifted, None)
        return [*features, prediction | {"change": self.prediction_change}]


def _record(shift: Shift, kind: str, drifted: bool, importance: float | None) -> dict[str, Any]:
    bins = zip(shift.bins, *shift.shares.tolist())
    return {
        "name": shift.name,
        "psi": shift.psi,
        "drifted": drifted,
        "importance": importance,
        "change": shift.change,
        "kind": kind,
        "cells": [{"value": name, "training": before, "now": now} for name, before, now in bins],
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


def compare(
    table: ParsedTable,
    monitor: Monitor,
    decider: Decider,
    importance: Array,
    ignored: Collection[str] = (),
) -> Drift:
    """Compare a table, which needs no labels, with training. `ignored` features are left out."""
    schema, baseline, stats = monitor.schema, monitor.baseline, monitor.stats
    encoder, has_decisions = Encoder(schema, table, "describe"), baseline.rule == decider.rule
    share = min(max(table.n_rows // 2, FEW_ROWS), decider.max_rows, table.n_rows) / table.n_rows
    work, parts = partial(_count, encoder, monitor, decider, share), []
    with progress("Comparing", table.n_rows, "rows") as advance:
        for n_rows, *part in table.workers.map(work, table.batches()):
            parts.append(part)
            advance(n_rows)
    counts, decided, posteriors = (reduce(operator.add, column) for column in zip(*parts))
    if not (n_effective := effective_rows(*counts[:2])):
        raise DataError(f"{table.name}: every row has a weight of 0.", "Give some row a weight.")
    before, after = scaled(stats.classes, stats.n_rows), scaled(posteriors, n_effective * share)
    if has_decisions:
        before = scaled(baseline.decided(schema), min(baseline.n_rows, decider.max_rows))
        after = scaled(decided, n_effective * share)
    return Drift(
        table.name,
        table.n_rows,
        stats.n_rows,
        [shift for shift in monitor.shifts(counts, encoder.unseen) if shift.name not in ignored],
        dict(zip(schema.names, importance.tolist())),
        Shift(schema.target.name, schema.classes, before, after, len(schema.features) + 1),
        has_decisions,
        _notes(monitor, has_decisions, weighted=encoder.weights is not None),
    )


def _count(
    encoder: Encoder, monitor: Monitor, decider: Decider, share: float, batch: CellBatch
) -> tuple[int, Array, Array, Array]:
    """Count a batch's rows, their bins, and the decisions and the posteriors of a share of them."""
    rows = encoder(batch)
    return len(rows), monitor.count(rows), *decider.count(sampled(rows, share))


def _notes(monitor: Monitor, has_decisions: bool, weighted: bool) -> list[str]:
    notes = []
    if (fewest := min(monitor.n_rows, monitor.stats.n_rows)) < MIN_ROWS_TO_WARN:
        notes.append(f"With only {counted(fewest, 'row')}, chance alone can give a large PSI.")
    if monitor.schema.weight is not None and not weighted:
        notes.append(
            f"The training rows were weighted by {shown(monitor.schema.weight)} and these are "
            "not, which may be all that differs."
        )
    if not has_decisions:
        notes.append(
            "The model's decisions on its training rows are not known, so its mean probabilities "
            "are compared with the classes' shares, and no gate applies to them. Train again to "
            "compare its decisions, and every number's deciles."
        )
    return notes
