"""What a model file keeps of `auto`."""

from dataclasses import dataclass, replace

import numpy as np

from nbcli.core.arrays import Array
from nbcli.core.recoding import Recoding
from nbcli.core.rows import Domain, Rows
from nbcli.models.auto.densities import Density
from nbcli.models.auto.grid import CODES, GAP, Axis, codes_of
from nbcli.models.auto.sample import in_units
from nbcli.models.auto.tables import CountTable, CountTables
from nbcli.support.errors import require

MOST_CELLS = 1 << 29  # in all tables of a file; training stays far below, but classes can be added


@dataclass(frozen=True)
class Members:
    """Structure and counts. `names` has the member that each of the `densities` is part of, and
    `unit` is the weight that counts as one row."""

    axes: tuple[Axis, ...]
    unit: float
    networks: tuple[CountTables, ...] = ()
    chains: tuple[CountTables, ...] = ()
    densities: tuple[Density, ...] = ()
    names: tuple[str, ...] = ()

    def counted(self, rows: Rows) -> "Members":
        """The same structure with the counts of these rows alone."""
        codes, rows = codes_of(self.axes, rows), in_units(rows, self.unit)
        return replace(
            self,
            networks=tuple(own.counted(codes, rows) for own in self.networks),
            chains=tuple(own.counted(codes, rows) for own in self.chains),
            densities=tuple(own.counted(codes, rows) for own in self.densities),
        )

    def __add__(self, other: "Members") -> "Members":
        return replace(
            self,
            networks=tuple(a + b for a, b in zip(self.networks, other.networks)),
            chains=tuple(a + b for a, b in zip(self.chains, other.chains)),
            densities=tuple(a + b for a, b in zip(self.densities, other.densities)),
        )

    def recoded(self, recoding: Recoding) -> "Members":
        """The same counts under new codes."""
        return replace(
            self,
            axes=tuple(own.recoded(recoding) for own in self.axes),
            networks=tuple(own.recoded(recoding) for own in self.networks),
            chains=tuple(own.recoded(recoding) for own in self.chains),
            densities=tuple(own.recoded(recoding) for own in self.densities),
        )


@dataclass(frozen=True)
class Ensemble:
    """The members and their weights.

    `weights` are by member, and `axis_weights` are the networks' weight for each axis. `offsets`
    are by class, and each axis carries its part in `shares` of them. `naive` has the weight of
    each text and wide category, and `strengths` its smoothing, which is 1 if absent. `dependences`
    are (feature, feature, nats), and `n_fit` rows chose the weights.
    """

    members: Members
    weights: dict[str, float]
    axis_weights: Array
    offsets: Array
    shares: Array
    naive: dict[int, float]
    strengths: dict[int, float]
    dependences: tuple[tuple[int, int, float], ...]
    n_fit: int

    @property
    def reads_gaps(self) -> bool:
        """Whether being missing is evidence in any feature."""
        return any(axis.has_gaps or axis.missing != GAP for axis in self.members.axes)

    def unplaced(self, domain: Domain) -> dict[int, Array]:
        """By category, which values no member reads: those that came after the structure."""
        places = {own.feature: own.places for own in self.members.axes if own.places is not None}
        found = {
            j: places.get(j, np.full(domain.sizes[j], GAP)) == GAP
            for j in domain.varying(domain.of_kind("discrete"))
            if j not in self.naive
        }
        return {j: own for j, own in found.items() if own.any()}

    def check(self, domain: Domain) -> None:
        """Raise ValueError unless the arrays fit the domain and each other."""
        own, k = self.members, domain.n_classes
        n_axes, features = len(own.axes), range(len(domain.kinds))
        for axis in own.axes:
            _check_axis(axis, domain)
        tables = [table for group in own.networks + own.chains for table in group.tables]
        require(sum(table.size for table in tables) <= MOST_CELLS, "size of the tables")
        require(sum(len(t.contexts) * t.contexts.width for t in tables) <= MOST_CELLS, "contexts")
        for group in own.networks + own.chains:
            _check_tables(group, n_axes, k)
        for group in own.networks:
            require(all(t.child in range(n_axes) for t in group.tables), "networks")
        require(all(t.child is None for group in own.chains for t in group.tables), "chains")
        for density in own.densities:
            _check_density(density, n_axes, k)
        needed = {*own.names, *(["chains"] if own.chains else [])}
        require(len(own.names) == len(own.densities) and needed <= set(self.weights), "members")
        by_axis = _are_finite(self.axis_weights, n_axes) and _are_finite(self.shares, n_axes)
        require(by_axis and _are_finite(self.offsets, k) and own.unit > 0, "weights")
        alone = {*domain.of_kind("discrete"), *domain.of_kind("text")}
        require(set(self.strengths) <= set(self.naive) <= alone, "naive terms")
        require(all(strength > 0 for strength in self.strengths.values()), "strengths")
        require(all(i in features and j in features for i, j, _ in self.dependences), "pairs")


def _are_finite(array: Array, *shape: int) -> bool:
    return array.shape == shape and array.dtype.kind == "f" and bool(np.isfinite(array).all())


def _are_below(array: Array, size: int | Array) -> bool:
    is_flat = array.ndim == 1 and array.dtype.kind in "iu"
    return is_flat and bool(((array >= 0) & (array < size)).all())


def _check_axis(axis: Axis, domain: Domain) -> None:
    require(axis.feature in range(len(domain.kinds)), "features")
    kind, size, places = domain.kinds[axis.feature], domain.sizes[axis.feature], axis.places
    if axis.cuts is not None:
        require(kind == "number" and _are_finite(axis.cuts, min(axis.cuts.size, GAP - 1)), "cuts")
    else:
        fits = places is not None and _are_below(places, CODES) and len(places) == size
        require(kind == "discrete" and fits and axis.missing in range(CODES), "values")


def _check_tables(group: CountTables, n_axes: int, k: int) -> None:
    axes, bins = group.views.axes, group.views.bins
    is_shaped = bins.shape == (len(axes), CODES) and bins.dtype == np.uint8
    require(_are_below(axes, n_axes) and is_shaped and (bins <= bins[:, GAP:]).all(), "views")
    require(0 < len(axes) <= max(n_axes, 4096) and group.tables, "number of views")
    sizes = group.views.sizes
    for table in group.tables:
        _check_table(table, sizes, k)


def _check_table(table: CountTable, sizes: list[int], k: int) -> None:
    contexts = table.contexts
    starts, views = np.array(contexts.starts), range(len(sizes))
    require(0 < contexts.width <= CODES and len(contexts.path) <= 64, "paths")
    require(all(i in views and sizes[i] <= contexts.width for i in contexts.path), "paths")
    require(len(starts) == len(contexts.path) + 2 == len(table.strengths) + 1, "levels")
    require(contexts.starts[:2] == (0, 1) and (np.diff(starts) > 0).all(), "levels")
    require(contexts.keys.shape == (starts[-1] - 1,), "contexts")
    first, last = (own.repeat(np.diff(starts[1:])) for own in (starts[:-2], starts[1:-1]))
    require(_are_below(contexts.wider[1:] - first, last - first), "contexts")
    values = 1 if table.child is None else sizes[table.child]
    require(table.shape == (values, len(contexts), k) and min(table.strengths) > 0, "tables")
    require(_are_below(table.cells, table.size), "cells")
    require(_are_finite(table.counts, len(table.cells)) and table.counts.min() >= 0, "counts")


def _check_density(own: Density, n_axes: int, k: int) -> None:
    n, d = len(own.owners), len(own.axes)
    require(0 < d <= 256 and _are_below(own.axes, n_axes) and n <= 8 * k, "dimensions")
    is_sorted = _are_below(own.owners, k) and (np.diff(own.owners) >= 0).all()
    require(is_sorted and len(np.unique(own.owners)) == k, "components")
    require(_are_finite(own.scores, d, CODES) and _are_finite(own.centres, n, d), "scores")
    require(_are_finite(own.counts, n) and _are_finite(own.sums, n, d), "moments")
    require(_are_finite(own.squares, 1 if own.pooling is None else n, d, d), "scatter")
