"""Whether new rows look like the training rows, by the population stability index (PSI)."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nbcli.core.arrays import Array, ratio
from nbcli.core.rows import Rows
from nbcli.core.statistics import information
from nbcli.learning.baseline import drawn, effective_rows
from nbcli.learning.drift_bins import MISSING, yardstick
from nbcli.learning.model import TrainedModel
from nbcli.support.errors import listed, shown
from nbcli.support.messages import notice, warn

DRIFTED_PSI = 0.25
FALSE_ALARM_RATE = 0.005  # the share of undrifted tables in which chance may flag any column
MIN_ROWS_TO_WARN = 30
MAX_ROWS_TO_WARN = 100_000  # a larger table is sampled for the warnings of predict and evaluate


@dataclass(frozen=True)
class Shift:
    """A shift has the rows in each of a column's `cells`, `before` (in training) and `after` (now).

    It is one of `n_tests` that are judged together. Where the cells are only inferred from a mean
    and a spread, `moments` says how those changed.
    """

    name: str
    cells: Sequence[str]
    before: Array
    after: Array
    n_tests: int = 1
    moments: str = ""

    @cached_property
    def psi(self) -> float:
        """The population stability index, Σ (q − p) ln(q / p), with half a row added to each cell.

        >>> shift = Shift("x", ["a", "b"], np.array([49.5, 49.5]), np.array([79.5, 19.5]))
        >>> round(shift.psi, 6) == round(0.3 * math.log(0.8 / 0.5) - 0.3 * math.log(0.2 / 0.5), 6)
        True
        """
        p, q = ((rows + 0.5) / (rows + 0.5).sum() for rows in (self.before, self.after))
        return float((q - p) @ np.log(q / p))

    @property
    def beyond_chance(self) -> bool:
        """Whether a G-test refuses that both sets of rows come from one distribution."""
        from statistics import NormalDist

        counts = np.stack([self.before, self.after], axis=1)
        freedom = max(int(np.count_nonzero(counts.sum(axis=1) > 1e-9)) - 1, 1)
        # Wilson and Hilferty's cube approximates the chi-squared quantile without SciPy.
        score, variance = -NormalDist().inv_cdf(FALSE_ALARM_RATE / self.n_tests), 2 / (9 * freedom)
        critical = freedom * (1 - variance + score * math.sqrt(variance)) ** 3
        return bool(2 * counts.sum() * information(counts) > critical)

    @cached_property
    def drifted(self) -> bool:
        """Whether the shift is large, and more than chance gives at these sizes."""
        return self.psi >= DRIFTED_PSI and self.beyond_chance

    @property
    def shares(self) -> Array:
        """Each cell's share of the rows before and after, (2, cells)."""
        return np.stack([ratio(rows, rows.sum()) for rows in (self.before, self.after)])

    @property
    def change(self) -> str:
        """A phrase that says which cell gained the most rows."""
        before, after = self.shares
        cell = int(np.argmax(after - before))
        gain = after[cell] - before[cell]
        if gain < 0.0005:
            return "no change"
        if self.moments and self.cells[cell] != MISSING:
            return self.moments
        name, digits = shown(self.cells[cell], 50)[1:-1], 0 if gain >= 0.02 else 1
        return f"{name} rose from {before[cell]:.{digits}%} to {after[cell]:.{digits}%} of rows"


@dataclass(frozen=True)
class CellCounts:
    """New rows are counted in the cells of all `features`. `squares` sums the squared weights."""

    weight: float
    squares: float
    features: list[Array]

    def __add__(self, other: "CellCounts") -> "CellCounts":
        features = [first + second for first, second in zip(self.features, other.features)]
        return CellCounts(self.weight + other.weight, self.squares + other.squares, features)

    @property
    def n_rows(self) -> float:
        """How many unweighted rows the counted rows are worth."""
        return effective_rows(self.weight, self.squares)


class Monitor:
    """A monitor counts the batches of a table, and compares their total with the training rows.

    Of the table's `n_rows` it looks at a random `share`.
    """

    def __init__(self, model: TrainedModel, n_rows: int, share: float = 1.0) -> None:
        self.n_rows, self.share = n_rows, share
        self.yardsticks = [yardstick(model, j) for j in range(len(model.schema.features))]
        self.trained_with_weights = model.schema.weight is not None
        self.gaps_unknown: set[int] = set()
        if model.settings.em and model.baseline is None:  # EM has filled in its parents' gaps
            self.gaps_unknown.update(*(model.learned.parents or {}).values())

    @classmethod
    def for_warnings(cls, model: TrainedModel, n_rows: int) -> "Monitor | None":
        """Make a monitor for so many new rows, unless they or training's are too few to judge."""
        if min(n_rows, model.learned.stats.n_rows) < MIN_ROWS_TO_WARN:
            return None
        return cls(model, n_rows, MAX_ROWS_TO_WARN / n_rows)

    def count(self, rows: Rows) -> CellCounts:
        """Count a batch as the encoder gives it, before any binning."""
        rows = drawn(rows, self.share)
        counts = [stick.count(rows, j) for j, stick in enumerate(self.yardsticks)]
        mass = rows.mass
        return CellCounts(float(mass.sum()), float(mass @ mass), counts)

    def shifts(self, counts: CellCounts, unseen: Sequence[Counter[str]]) -> list[Shift]:
        """Compare each feature with training, and list them by falling PSI.

        `unseen` has the encoder's count of each feature's unknown values.
        """
        shifts, n_tests = [], len(self.yardsticks) + 1  # the predictions are tested too
        for j, stick in enumerate(self.yardsticks):
            cells = stick.compare(counts.features[j], unseen[j].total() / self.n_rows)
            filled = [cell for cell in cells if cell[0] != MISSING]
            if j in self.gaps_unknown and any(weight_now for *_, weight_now in filled):
                cells = filled
            names, before, after = zip(*cells)
            sides = scaled(before, stick.n_rows), scaled(after, counts.n_rows)
            moments = stick.moments(counts.features[j])
            shifts.append(Shift(stick.column.name, names, *sides, n_tests, moments))
        return sorted(shifts, key=lambda shift: -shift.psi)

    def warn(self, counts: CellCounts, unseen: Sequence[Counter[str]], weighted: bool) -> None:
        """Warn of the columns that have drifted, in rows that may have been `weighted`.

        If only the training rows had weights, that may be the cause, so it is a notice.
        """
        shifts = self.shifts(counts, unseen) if counts.weight else []
        if not (drifted := [shift for shift in shifts if shift.drifted]):
            return
        named = [f"{shown(shift.name)} (PSI {shift.psi:.2f}; {shift.change})" for shift in drifted]
        message = f"These columns have drifted far from the training data: {listed(named, 6)}."
        if self.trained_with_weights and not weighted:
            notice(f"{message} That may only be because the training rows were weighted.")
        else:
            warn(f"{message} For details, run nbcli drift.")


def scaled(weights: Sequence[float] | Array, n_rows: float) -> Array:
    """Scale the weights of some cells so that they sum to a number of rows."""
    cells = np.array(weights, float).clip(min=0)
    return ratio(cells, cells.sum()) * n_rows
