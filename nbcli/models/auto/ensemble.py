"""What a model file keeps of `auto`, and how that compiles to the scorer's operations."""

from dataclasses import replace

import numpy as np

from nbcli.core.arrays import Array
from nbcli.core.recoding import Recoding
from nbcli.core.rows import Domain
from nbcli.core.statistics import Statistics
from nbcli.models.auto import params
from nbcli.models.auto.batch import Basis
from nbcli.models.auto.binning import Axis, gap_flag
from nbcli.models.auto.members import AnyMember
from nbcli.models.auto.members.naive import category_lookup
from nbcli.models.base import Task
from nbcli.scorer.formulas import CODES, GAP, BinnedFactor, BinnedSum, Offsets
from nbcli.scorer.network import Factor
from nbcli.support.errors import require
from nbcli.support.frozen import frozen


@frozen
class Ensemble:
    """The weighted `members`, the `axes` that they read, and the weight that counts as one row.

    `offsets` are by class, and each feature that a row has carries its part in `shares` of them.
    `dependences` are (feature, feature, nats), and `n_fit` rows chose the weights. The `reserved`
    features are read by one member, or by none.
    """

    axes: tuple[Axis, ...]
    unit: float
    members: tuple[AnyMember, ...]
    offsets: Array
    shares: dict[int, float]
    dependences: tuple[tuple[int, int, float], ...]
    n_fit: int
    reserved: tuple[int, ...] = ()

    def basis(self, stats: Statistics, task: Task) -> Basis:
        """Gather what the members share."""
        return Basis(self.axes, self.unit, stats, task)

    def check(self, domain: Domain) -> None:
        """Raise ValueError unless the features fit the model. Compiling checks the members."""
        paired = {j for pair in self.dependences for j in pair[:2]}
        require(paired.union(self.shares) <= set(range(len(domain.kinds))), "features")
        require(self.offsets.shape == (domain.n_classes,) and self.unit > 0, "weights")
        for axis in self.axes:
            kind, size = domain.kinds[axis.feature], domain.sizes[axis.feature]
            require(kind == "number" if axis.places is None else len(axis.places) == size, "axes")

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

    def compile(self, basis: Basis) -> list[Factor]:
        """Give the factors of the offsets, the members, and the values that updates have added."""
        factors = [factor for member in self.members for factor in member.compile(basis)]
        factors += [self._offsets(basis), *self._new_values(basis)]
        binned = BinnedSum.of([factor for factor in factors if isinstance(factor, BinnedFactor)])
        return [binned, *(factor for factor in factors if not isinstance(factor, BinnedFactor))]

    def _offsets(self, basis: Basis) -> Offsets:
        inputs = {j: gap_flag(j, basis.task.domain) for j in self.shares}
        for axis, formula in zip(self.axes, basis.inputs):
            inputs[axis.feature] = (
                formula.then("take", np.zeros(CODES)) if axis.has_gaps else formula
            )
        logs = np.outer(list(self.shares.values()), self.offsets)
        return Offsets([inputs[j] for j in self.shares], list(self.shares), logs)

    def _new_values(self, basis: Basis) -> list[Factor]:
        """Give naive terms to the values of categories that came after the members' structure."""
        domain = basis.task.domain
        places = {axis.feature: axis.places for axis in self.axes if axis.places is not None}
        are_new = {
            j: places.get(j, np.full(domain.sizes[j], GAP)) == GAP
            for j in domain.varying(domain.of_kind("discrete"))
            if j not in self.reserved
            and not any(member.scores_every_value(j) for member in self.members)
        }
        strength = params.NEW_VALUE_STRENGTH
        return [category_lookup(basis, j, strength, new) for j, new in are_new.items() if new.any()]
