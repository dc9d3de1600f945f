"""Rows as the members of `auto` count them."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from nbcli.core.arrays import Array
from nbcli.core.rows import Rows
from nbcli.core.statistics import Statistics
from nbcli.models.auto import params
from nbcli.models.auto.binning import Axis
from nbcli.models.base import Task
from nbcli.scorer.formulas import Formula, Program
from nbcli.support.frozen import frozen


def evenly_spaced(n_rows: int, most: int) -> Array:
    """Give the indices of all rows, or of so many at even steps."""
    return np.arange(min(n_rows, most)) * n_rows // min(n_rows, most)


@frozen
class Basis:
    """What all members of one model share. `unit` is the weight that counts as one row."""

    axes: tuple[Axis, ...]
    unit: float
    stats: Statistics
    task: Task

    @cached_property
    def features(self) -> list[int]:
        """The feature that each axis reads."""
        return [axis.feature for axis in self.axes]

    @cached_property
    def inputs(self) -> list[Formula]:
        """The formula of each axis."""
        return [axis.formula() for axis in self.axes]

    @cached_property
    def has_gaps(self) -> Array:
        """Whether a gap is a value of its own on each axis."""
        return np.array([axis.has_gaps for axis in self.axes], bool)

    @property
    def log_prior(self) -> Array:
        """The model's log prior, kept finite."""
        return np.maximum(self.task.smoothing.log_prior(self.stats.classes), -50)

    def batch(self, rows: Rows) -> "Batch":
        """Code the rows on the axes, and put their weights into units."""
        weights = rows.weights if self.unit == 1 else rows.mass / self.unit
        rows = replace(rows, labels=rows.labels.astype(np.intp), weights=weights)
        return Batch(self, rows, Program(self.inputs)(rows))


@frozen
class Batch:
    """Labelled rows with their byte on each axis, (axes, rows).

    The bits of a row's number in `splits` say which half it is in under each split. Rows that
    `are_counted` are among the members' counts, and must be left out to be scored. A context then
    serves a row only where the other rows hold at least `min_mass`.
    """

    basis: Basis
    rows: Rows
    codes: Array
    splits: Array | None = None
    are_counted: bool = False
    min_mass: float = -1.0

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Array | slice) -> "Batch":
        splits = None if self.splits is None else self.splits[index]
        codes = np.ascontiguousarray(self.codes[:, index])
        return replace(self, rows=self.rows[index], codes=codes, splits=splits)

    @property
    def n_classes(self) -> int:
        """How many classes the model has."""
        return self.basis.task.domain.n_classes

    @property
    def counted_mass(self) -> Array:
        """The weight that each row has in the members' counts."""
        return self.rows.mass * self.are_counted

    def spread(self, max_rows: int) -> "Batch":
        """Pick at most so many rows, evenly spaced."""
        if len(self) <= max_rows:
            return self
        return self[evenly_spaced(len(self), max_rows)]

    def half(self, number: int) -> Array:
        """Mark the rows in one half. Halves 0 and 1 are one split, 2 and 3 the next.

        What is chosen on a half is judged on the other, for on its own rows it would look better
        than it is, even with each row left out of the counts.
        """
        assert self.splits is not None
        return (self.splits >> (number // 2 % params.N_SPLITS)) & 1 == number % 2
