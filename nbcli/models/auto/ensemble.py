"""What a model file keeps of `auto`, and the factor that scores rows by it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from nbcli.core.arrays import Array, slices
from nbcli.core.recoding import Recoding
from nbcli.core.rows import Domain, Rows
from nbcli.core.statistics import Statistics
from nbcli.models.auto.batch import Basis, Batch
from nbcli.models.auto.grid import GAP, Axis, are_finite
from nbcli.models.auto.members import AnyMember
from nbcli.models.auto.members.naive import category_term
from nbcli.scorer.network import Factor, Term
from nbcli.support.errors import require

if TYPE_CHECKING:
    from nbcli.models.base import Task

SLICE_ROWS = 32_768  # few enough that their bins stay in the processor's cache
UNPLACED_STRENGTH = 4.0  # no rows are at hand to choose it on, so a value's first few count little


@dataclass(frozen=True)
class Ensemble:
    """The weighted `members`, the `axes` that they read, and the weight that counts as one row.

    `offsets` are by class, and each feature that a row has carries its part in `shares` of them.
    `dependences` are (feature, feature, nats), and `n_fit` rows chose the weights.
    """

    axes: tuple[Axis, ...]
    unit: float
    members: tuple[AnyMember, ...]
    offsets: Array
    shares: dict[int, float]
    dependences: tuple[tuple[int, int, float], ...]
    n_fit: int

    def basis(self, stats: Statistics, task: "Task") -> Basis:
        """Gather what the members share."""
        return Basis(self.axes, self.unit, stats, task)

    @property
    def reads_gaps(self) -> bool:
        """Whether being missing is evidence in any feature."""
        on_axes = any(axis.has_gaps or axis.missing != GAP for axis in self.axes)
        return on_axes or any(member.reads_gaps for member in self.members)

    def recoded(self, recoding: Recoding) -> "Ensemble":
        """Return the same model under new codes of classes, values and words."""
        return replace(
            self,
            axes=tuple(axis.recoded(recoding) for axis in self.axes),
            members=tuple(member.recoded(recoding) for member in self.members),
            offsets=recoding.of_classes(self.offsets),
        )

    def check(self, domain: Domain) -> None:
        """Raise ValueError unless the arrays fit the model and each other."""
        features = set(range(len(domain.kinds)))
        require(are_finite(self.offsets, domain.n_classes) and self.unit > 0, "weights")
        require(features >= {j for pair in self.dependences for j in pair[:2]}, "pairs")
        require(features >= self.shares.keys(), "shares of the offsets")
        for axis in self.axes:
            axis.check(domain)
        for member in self.members:
            member.check(domain, len(self.axes))


@dataclass(frozen=True)
class EnsembleFactor(Factor):
    """The sum of the members, with one term for each feature."""

    ensemble: Ensemble
    basis: Basis

    @cached_property
    def _unplaced(self) -> dict[int, Array]:
        """By category, which values no member reads, since they came after the structure."""
        domain, members = self.basis.task.domain, self.ensemble.members
        places = {axis.feature: axis.places for axis in self.basis.axes if axis.places is not None}
        found = {
            j: places.get(j, np.full(domain.sizes[j], GAP)) == GAP
            for j in domain.varying(domain.of_kind("discrete"))
            if not any(member.scores_every_value(j) for member in members)
        }
        return {j: values for j, values in found.items() if values.any()}

    def _unplaced_terms(self, batch: Batch) -> Iterator[Term]:
        for j, values in self._unplaced.items():
            is_unplaced = values.take(batch.rows.array(j))[:, None]
            yield Term(j, category_term(batch, j, UNPLACED_STRENGTH) * is_unplaced)

    def _offset_shares(self, batch: Batch) -> Iterator[tuple[int, Array]]:
        """Yield each feature with the share of the offsets that it carries in each row."""
        known = dict(zip(self.basis.features, batch.known))
        for j, share in self.ensemble.shares.items():
            yield j, share * (known[j] if j in known else batch.rows.observed(j))

    def terms(self, rows: Rows) -> Iterator[Term]:
        batch = self.basis.batch(rows)
        for j, shares in self._offset_shares(batch):
            yield Term(j, shares[:, None] * self.ensemble.offsets)
        yield from self._unplaced_terms(batch)
        for member in self.ensemble.members:
            yield from member.terms(batch)

    def total(self, rows: Rows) -> Array:
        scores = np.empty((len(rows), len(self.ensemble.offsets)))
        for part in slices(len(rows), SLICE_ROWS):
            batch = self.basis.batch(rows[part])
            shares = sum((shares for _, shares in self._offset_shares(batch)), np.zeros(len(batch)))
            scores[part] = shares[:, None] * self.ensemble.offsets
            for term in self._unplaced_terms(batch):
                scores[part] += term.log
            for member in self.ensemble.members:
                scores[part] += member.total(batch)
        return scores

    def word_weights(self) -> dict[int, Array]:
        by_member = (member.word_weights(self.basis) for member in self.ensemble.members)
        return {j: weights for found in by_member for j, weights in found.items()}
