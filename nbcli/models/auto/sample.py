"""The rows that structure and weights are chosen on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nbcli.core.arrays import Array, by_class
from nbcli.core.repeats import observations
from nbcli.core.rows import Domain, Rows
from nbcli.core.statistics import information
from nbcli.models.auto.grid import GAP, Axis, Views, bins_at, codes_of, find_axis, nearest_places

STRUCTURE_ROWS = 50_000
STRUCTURE_CELLS = 1 << 24  # rows times features
WEIGHT_ROWS = 5_000
WEIGHT_CELLS = 1 << 19  # rows times classes
BINS = 5  # of a number, when information is measured


def sample_size(domain: Domain) -> int:
    """How many rows to draw."""
    return min(STRUCTURE_ROWS, STRUCTURE_CELLS // max(len(domain.kinds), 1))


@dataclass(frozen=True)
class Half:
    """Half of the fitting rows, and each axis's information about the class in them.

    A choice that is made on one half is judged on the other, for on its own rows it would look
    better than it is, even with a row left out of the counts.
    """

    rows: Array
    information: Array


@dataclass(frozen=True)
class Sample:
    """Shuffled rows, with their `codes` (axes, rows) and each axis's `sharp` cuts.

    Weights are in units of `unit`, the mean weight. The first `n_fit` rows are the fitting rows:
    each is scored as if it had not been counted. `share` is the part of all rows that was drawn.
    """

    rows: Rows
    axes: tuple[Axis, ...]
    sharp: tuple[Array, ...]
    codes: Array
    n_classes: int
    n_fit: int
    unit: float
    share: float
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, rows: Rows, domain: Domain, n_rows: int, rng: np.random.Generator) -> "Sample":
        """From labelled rows, whose order changes nothing."""
        share = len(rows) / n_rows
        rows, part, notes = observations(rows, sample_size(domain), rng)
        unit = float(rows.mass.mean())
        rows = in_units(rows, unit)
        features = sorted(domain.of_kind("discrete") + domain.of_kind("number"))
        found = [own for j in features if (own := find_axis(rows, j, domain))]
        axes, sharp, k = tuple(a for a, _ in found), tuple(s for _, s in found), domain.n_classes
        n_fit = min(len(rows), WEIGHT_ROWS, WEIGHT_CELLS // k)
        return cls(rows, axes, sharp, codes_of(axes, rows), k, n_fit, unit, share * part, notes)

    @cached_property
    def fitting(self) -> Rows:
        """The fitting rows."""
        return self.rows[: self.n_fit]

    @cached_property
    def weights(self) -> list[Array]:
        """For each axis, the weight of each of its codes but the gap."""
        return [
            np.trim_zeros(np.bincount(own, self.rows.weights, GAP)[:GAP], "b").astype(float)
            for own in self.codes
        ]

    def is_ordered(self, axis: int) -> bool:
        """Whether an axis is a number with more than two values."""
        return self.axes[axis].cuts is not None and len(self.weights[axis]) > 2

    def places(self, axis: int, bins: int, shift: float = 0.0) -> Array:
        """The codes at which bins of equal weight start, all moved down by a share of one bin.

        A category, or a number with no more than `bins` values, keeps its values apart.
        """
        weights = self.weights[axis]
        if not self.is_ordered(axis) or len(weights) <= bins:
            return np.arange(1, len(weights))
        return nearest_places(weights, (np.arange(1, bins + (shift > 0)) - shift) / bins)

    def views(self, places: list[Array]) -> Views:
        """One view of each axis."""
        return Views(np.arange(len(places)), np.array([bins_at(own) for own in places]))

    @cached_property
    def coarse(self) -> Views:
        """Each axis with its numbers cut at the quintiles."""
        return self.views([self.places(axis, BINS) for axis in range(len(self.axes))])

    @cached_property
    def information(self) -> Array:
        """Each axis's I(X; C), which is never quite 0."""
        places = [np.append(self.places(i, BINS), own) for i, own in enumerate(self.sharp)]
        return self._information(self.views(places), np.arange(len(self.rows)))

    def halves(self, rng: np.random.Generator) -> list[Half]:
        """The fitting rows, dealt into two at random."""
        dealt = np.array_split(rng.permutation(self.n_fit), 2)
        return [Half(own, self._information(self.coarse, own)) for own in dealt]

    def _information(self, views: Views, index: Array) -> Array:
        classed = self.rows.labels[index], self.n_classes, self.rows.mass[index]
        columns = zip(views.columns(self.codes[:, index]), views.sizes)
        nats = [information(by_class(column, size, *classed)) for column, size in columns]
        return np.maximum(nats, 1e-9)


def in_units(rows: Rows, unit: float) -> Rows:
    """With the weights divided by `unit`, and labels that are wide enough for arithmetic."""
    weights = rows.weights if unit == 1 else rows.mass / unit
    return replace(rows, labels=rows.labels.astype(np.intp), weights=weights)


def drawn(logs: Array, rng: np.random.Generator) -> Array:
    """Indices drawn without replacement in proportion to exp(logs), by adding Gumbel noise."""
    return np.argsort(-logs - rng.gumbel(size=len(logs)))
