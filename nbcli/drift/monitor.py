"""Counting a table's rows in each feature's bins, and warning of the features that have drifted."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array
from nbcli.core.rows import Bag, Rows
from nbcli.core.statistics import Statistics
from nbcli.drift.baseline import Baseline, effective_rows, sampled, scaled
from nbcli.drift.bins import MISSING, Part, bins_of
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
        self.bins = [(j, bins_of(c, j, stats, baseline)) for j, c in enumerate(schema.features)]
        self.bins += [
            (j, Part(name, part)) for name, part in baseline.parts.items() for j in part.features
        ]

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
        cells, and then the counts of each feature and each part of a date.
        """
        rows = sampled(rows, self.share)
        mass = rows.mass
        empty = [
            mass @ ~(column.present if isinstance(column, Bag) else rows.observed(j))
            for j, column in enumerate(rows.columns)
        ]
        counts = (bins.count(rows, j) for j, bins in self.bins)
        return np.fromiter([mass.sum(), mass @ mass, np.array(empty), *counts], object)

    def shifts(self, counts: Array, unseen: Sequence[Counter[str]]) -> list[Shift]:
        """Compare each feature with training, and list them by falling PSI.

        `unseen` has each feature's unknown values in the whole table, which were read as missing.
        """
        weight, squares, empty, *by_bins = counts
        shifts, n_tests = dict[int, Shift](), len(by_bins) + 1  # the predictions are tested too
        for (j, bins), counted in zip(self.bins, by_bins):
            column, is_empty = self.schema.features[j], np.isclose(empty[j], weight)
            # New entities are what the model was trained for, and an unused column may be absent.
            if column.name == self.schema.entity or (is_empty and not column.is_needed):
                continue
            unknown = min(unseen[j].total() / self.n_rows * weight, empty[j])
            found, missing = bins.compare(counted, unknown), self.baseline.missing[j]
            if j not in shifts and (not np.isnan(missing) or is_empty):
                found.append((MISSING, np.nan_to_num(missing), empty[j] - unknown))
            if not found:
                continue
            names, before, after = map(np.array, zip(*found))
            before = scaled(before, self.baseline.n_rows * before.sum() / self.stats.classes.sum())
            after = scaled(after, effective_rows(weight, squares) * after.sum() / weight)
            shift = Shift(column.name, names.tolist(), before, after, n_tests)
            # A date is shown by whichever of its parts has moved most.
            shifts[j] = max(shifts.get(j, shift), shift, key=lambda s: (s.drifted, s.psi))
        return sorted(shifts.values(), key=lambda shift: -shift.psi)

    def warn(self, counts: Array, unseen: Sequence[Counter[str]], weighted: bool) -> None:
        """Warn of the used columns that have drifted, in rows that may have been `weighted`.

        If only the training rows had weights, that may be the cause, so it is a notice.
        """
        shifts = self.shifts(counts, unseen) if counts[0] else []
        needed = {column.name for column in self.schema.features if column.is_needed}
        if not (drifted := [shift for shift in shifts if shift.drifted and shift.name in needed]):
            return
        named = [f"{shown(shift.name)} (PSI {shift.psi:.2f}; {shift.change})" for shift in drifted]
        message = f"These columns have drifted far from the training data: {listed(named, 6)}."
        if self.schema.weight is not None and not weighted:
            notice(f"{message} That may only be because the training rows were weighted.")
        else:
            warn(f"{message} For details, run nbcli drift.")
