"""Rows as the members of `auto` read them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from nbcli.core.arrays import Array
from nbcli.core.rows import Rows
from nbcli.core.statistics import Statistics
from nbcli.models.auto.grid import GAP, Axis

if TYPE_CHECKING:
    from nbcli.models.base import Task

DEALINGS = 4  # the ways in which the training rows are dealt into two halves
HALVES = 2 * DEALINGS


@dataclass(frozen=True)
class Basis:
    """What all members of one model share. `unit` is the weight that counts as one row, and
    `estimated` keeps whatever a member works out from the statistics."""

    axes: tuple[Axis, ...]
    unit: float
    stats: Statistics
    task: "Task"
    estimated: dict[Any, Any] = field(default_factory=dict)

    @cached_property
    def features(self) -> list[int]:
        """The feature that each axis reads."""
        return [axis.feature for axis in self.axes]

    @cached_property
    def has_gaps(self) -> Array:
        """Whether a gap is a value of its own on each axis."""
        return np.array([axis.has_gaps for axis in self.axes], bool)

    def batch(self, rows: Rows) -> "Batch":
        """Code the rows on the axes, and put their weights into units."""
        codes = np.empty((len(self.axes), len(rows)), np.uint8)
        for line, axis in zip(codes, self.axes):
            line[:] = axis.codes(rows)
        weights = rows.weights if self.unit == 1 else rows.mass / self.unit
        return Batch(
            self, replace(rows, labels=rows.labels.astype(np.intp), weights=weights), codes
        )


@dataclass(frozen=True)
class Batch:
    """Rows with their byte on each axis, (axes, rows).

    Training rows have `lots`, whose bits say which half each is in under each dealing. If they are
    `is_left_out`, each is scored as if it had not been counted, and a context serves it only where
    the other rows hold at least `min_mass`.
    """

    basis: Basis
    rows: Rows
    codes: Array
    lots: Array | None = None
    is_left_out: bool = False
    min_mass: float = -1.0

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Array | slice) -> "Batch":
        lots = None if self.lots is None else self.lots[index]
        codes = np.ascontiguousarray(self.codes[:, index])
        return replace(self, rows=self.rows[index], codes=codes, lots=lots)

    @property
    def n_classes(self) -> int:
        """How many classes the model has."""
        return self.basis.task.domain.n_classes

    @cached_property
    def known(self) -> Array:
        """Whether each row's byte on each axis is evidence, (axes, rows). A gap is so only on an
        axis that had gaps in training."""
        return (self.codes != GAP) | self.basis.has_gaps[:, None]

    def spread(self, max_rows: int) -> "Batch":
        """Pick at most so many rows, evenly spaced."""
        if len(self) <= max_rows:
            return self
        return self[np.arange(max_rows) * len(self) // max_rows]

    def half(self, number: int) -> Array:
        """Mark the training rows in one half. Halves 0 and 1 are one dealing, 2 and 3 the next.

        What is chosen on a half is judged on the other, for on its own rows it would look better
        than it is, even with each row left out of the counts.
        """
        assert self.lots is not None
        return (self.lots >> (number // 2 % DEALINGS)) & 1 == number % 2
