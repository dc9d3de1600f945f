"""Counting a table's rows in each feature's bins, and warning of the features that have drifted."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array
from nbcli.core.rows import Bag, Rows
from nbcli.core.statistics import Statistics
from nbcli.drift.baseline import Baseline, effective_rows, sampled, scaled
from nbcli.drift.bins import MISSING, bins_of
from nbcli.drift.shift import Shift
from nbcli.support.errors import listed, shown
from nbcli.support.messages import notice, warn

MIN_ROWS_TO_WARN = 30
MAX_ROWS_TO_WARN = 100_000  # a larger table is sampled for the warnings of predict and evaluate


class Monitor:
    """A monitor counts the batches of a table, and compares their total with the training rows.

    Of the table's `n_rows` it looks at a random `share`.
    """

    def __init__(
        self, schema: Schema, stats: Statistics, baseline: Baseline, n_rows: int, share: float = 1.0
    ) -> None:
        self.schema, self.stats, self.baseline = schema, stats, baseline
        self.n_rows, self.share = n_rows, share
        self.bins = [bins_of(c, j, stats, baseline) for j, c in enumerate(schema.features)]

    @classmethod
    def for_warnings(
        cls, schema: Schema, stats: Statistics, baseline: Baseline | None, n_rows: int
    ) -> "Monitor | None":
        """Make a monitor for so many new rows, unless they or training's are too few to judge."""
        if baseline is None or min(n_rows, stats.n_rows) < MIN_ROWS_TO_WARN:
            return None
        return cls(schema, stats, baseline, n_rows, MAX_ROWS_TO_WARN / n_rows)

    def count(self, rows: Rows) -> Array:
        """Count a batch as it is encoded, before any binning. The counts of batches add.

        They are the sum of the weights, the sum of their squares, each feature's weight of empty
        cells, and then each feature's counts.
        """
        rows = sampled(rows, self.share)
        mass = rows.mass
        empty = [
            mass @ ~(column.present if isinstance(column, Bag) else rows.observed(j))
            for j, column in enumerate(rows.columns)
        ]
        counts = (bins.count(rows, j) for j, bins in enumerate(self.bins))
        return np.fromiter([mass.sum(), mass @ mass, np.array(empty), *counts], object)

    def shifts(self, counts: Array, unseen: Sequence[Counter[str]]) -> list[Shift]:
        """Compare each feature with training, and list them by falling PSI.

        `unseen` has each feature's unknown values in the whole table, which were read as missing.
        """
        weight, squares, empty, *by_feature = counts
        shifts, n_tests = [], len(self.bins) + 1  # the predictions are tested too
        for j, (name, bins) in enumerate(zip(self.schema.names, self.bins)):
            if name == self.schema.entity:  # new entities are what the model was trained for
                continue
            unknown = min(unseen[j].total() / self.n_rows * weight, empty[j])
            found = bins.compare(by_feature[j], unknown)
            missing = self.baseline.missing[j]
            if not np.isnan(missing) or empty[j] >= weight:
                found.append((MISSING, np.nan_to_num(missing), empty[j] - unknown))
            names, *weights = zip(*found)
            before = scaled(np.array(weights[0]), self.baseline.n_rows)
            after = scaled(np.array(weights[1]), effective_rows(weight, squares))
            shifts.append(Shift(name, names, before, after, n_tests))
        return sorted(shifts, key=lambda shift: -shift.psi)

    def warn(self, counts: Array, unseen: Sequence[Counter[str]], weighted: bool) -> None:
        """Warn of the columns that have drifted, in rows that may have been `weighted`.

        If only the training rows had weights, that may be the cause, so it is a notice.
        """
        shifts = self.shifts(counts, unseen) if counts[0] else []
        if not (drifted := [shift for shift in shifts if shift.drifted]):
            return
        named = [f"{shown(shift.name)} (PSI {shift.psi:.2f}; {shift.change})" for shift in drifted]
        message = f"These columns have drifted far from the training data: {listed(named, 6)}."
        if self.schema.weight is not None and not weighted:
            notice(f"{message} That may only be because the training rows were weighted.")
        else:
            warn(f"{message} For details, run nbcli drift.")
