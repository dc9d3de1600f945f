"""The training rows that the members' structure and weights are chosen on."""

import zlib
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from nbcli.core.arrays import Array, by_class
from nbcli.core.binning import quantile_places
from nbcli.core.duplicates import observations
from nbcli.core.folds import contiguous_folds
from nbcli.core.rows import Domain, Rows
from nbcli.core.statistics import Statistics, information
from nbcli.models.auto import params
from nbcli.models.auto.batch import Basis, Batch, evenly_spaced
from nbcli.models.auto.binning import bins_at, find_axis
from nbcli.models.base import Data, Task
from nbcli.scorer.contexts import Views
from nbcli.scorer.formulas import GAP
from nbcli.support.frozen import frozen


def sample_size(domain: Domain) -> int:
    """Decide how many rows to draw. A wide table may have twice the cells, to keep enough rows."""
    by_cells = params.SAMPLE_CELLS // max(len(domain.kinds), 4 * domain.n_classes)
    return min(max(by_cells, min(params.STRUCTURE_ROWS, 2 * by_cells)), params.SAMPLE_ROWS)


def generator(seed: int, purpose: str) -> "np.random.Generator":
    """Start the random numbers for one purpose, so that no purpose changes another's draws."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode())])


@frozen
class Sample:
    """A `batch` of training rows in the order of their `folds`, and each axis's `sharp` MDL cuts.

    The rows are shuffled, by whole groups if they have any, and come latest first if they have
    times. `share` is the part of all rows that was drawn. `evidence` gives what the members so far
    add to the log prior of each of the first so many rows, when it is held out. `keys` are the
    categories that name the groups. `counting_gain` is the share of the loss that the members have
    saved by counting all rows, and not only those that they were drawn on.
    """

    batch: Batch
    folds: Array
    sharp: tuple[Array, ...]
    share: float
    keys: tuple[int, ...]
    notes: tuple[str, ...]
    side_by_side: Callable[[Callable[[Any], Any], Iterable[Any]], list[Any]]
    evidence: Callable[[int], Array] = np.zeros
    counting_gain: float = 0.0

    @classmethod
    def of(cls, data: Data, stats: Statistics, task: Task) -> "Sample":
        """Draw the rows, and cut the axes. The order of the rows changes nothing if all fit."""
        domain, seed = task.domain, task.settings.seed
        rows, rng = data.sample(sample_size(domain), seed), generator(seed, "sample")
        share = len(rows) / stats.n_rows
        rows, part, notes = observations(rows, sample_size(domain), rng, hedges=True)
        order, folds, units = contiguous_folds(
            len(rows), params.N_FOLDS, rng, rows.groups, rows.times
        )
        rows = rows[order] if units[-1] else rows
        # In this unit the weights add up to Kish's effective number of rows.
        unit = float(rows.mass @ (rows.mass / rows.mass.sum())) if rows.weights is not None else 1.0
        some = rows[evenly_spaced(len(rows), params.STRUCTURE_ROWS)]
        some = replace(some, labels=some.labels.astype(np.intp), weights=some.mass / unit)
        keys = tuple(j for j in domain.of_kind("discrete") if _is_key(some, j))
        features = sorted(
            {*domain.of_kind("discrete"), *domain.of_kind("number")} - {*keys, *task.directions}
        )
        found = [*filter(None, data.side_by_side(lambda j: find_axis(some, j, task), features))]
        batch = Basis(tuple(axis for axis, _ in found), unit, stats, task).batch(rows)
        min_mass = (params.MIN_CELL_ROWS - 0.5) * float(np.median(batch.rows.mass))
        batch = replace(batch, splits=units.astype(np.uint8), are_counted=True, min_mass=min_mass)
        sharp = tuple(cuts for _, cuts in found)
        return cls(batch, folds, sharp, share * part, keys, notes, data.side_by_side)

    def __len__(self) -> int:
        return len(self.batch)

    def head(self, n_rows: int) -> "Sample":
        """Keep no more than the first so many rows, in folds of their own."""
        if len(self) <= n_rows:
            return self
        batch = self.batch[:n_rows]
        units = np.cumsum(np.diff(np.asarray(batch.splits), prepend=0) != 0)
        folds = units.searchsorted(units) * params.N_FOLDS // n_rows
        return replace(self, batch=batch, folds=folds, share=self.share * n_rows / len(self))

    @property
    def rows(self) -> Rows:
        """The rows, with their weights in units."""
        return self.batch.rows

    @property
    def basis(self) -> Basis:
        """The axes, the statistics and the task."""
        return self.batch.basis

    @property
    def n_axes(self) -> int:
        """How many numbers and categories vary."""
        return len(self.sharp)

    @property
    def reserved(self) -> tuple[int, ...]:
        """The features that have no axis, since only one member may read each: the intercepts read
        the keys, and the trees the monotone features."""
        return (*self.keys, *self.basis.task.directions)

    def n_draws(self, work: float, limits: tuple[int, int]) -> int:
        """Decide how many random draws this much work allows for the table, within limits."""
        most = limits[1] * np.clip(len(self) / params.MORE_DRAWS_ROWS, 1, params.MORE_DRAWS)
        return round(np.clip(work * self.share / len(self), limits[0], most))

    def price(self, full: float, half_price_rows: int) -> float:
        """Give the part of a `full` price that the table pays, which rises with its rows."""
        return full * len(self) / (len(self) + half_price_rows * self.share)

    @cached_property
    def some(self) -> Batch:
        """Enough of the rows to describe each axis."""
        return self.batch.spread(params.STRUCTURE_ROWS)

    @cached_property
    def weights(self) -> list[Array]:
        """For each axis, the weight of each of its codes but the gap."""
        counts = (np.bincount(codes, self.some.rows.weights, GAP) for codes in self.some.codes)
        return [np.trim_zeros(by_code[:GAP], "b").astype(float) for by_code in counts]

    def is_ordered(self, axis: int) -> bool:
        """Whether an axis has an order, and more than two values."""
        return self.basis.axes[axis].is_ordered and len(self.weights[axis]) > 2

    def places(self, axis: int, bins: int, shift: float = 0.0) -> Array:
        """Find the codes at which bins of equal weight start, all moved down by a share of a bin.

        A category, or a number with no more than `bins` values, keeps its values apart.
        """
        weights = self.weights[axis]
        if not self.is_ordered(axis) or len(weights) <= bins:
            return np.arange(1, len(weights))
        return quantile_places(weights, (np.arange(1, bins + (shift > 0)) - shift) / bins)

    @cached_property
    def coarse(self) -> Views:
        """A view of each axis, with numbers cut into a few bins."""
        return _views([self.places(axis, params.INFORMATION_BINS) for axis in range(self.n_axes)])

    @cached_property
    def information(self) -> Array:
        """Each axis's I(X; C), which is never quite 0."""
        coarse = (self.places(axis, params.INFORMATION_BINS) for axis in range(self.n_axes))
        return _information(_views(list(map(np.append, coarse, self.sharp))), self.some)

    @cached_property
    def half_information(self) -> list[Array]:
        """Each axis's I(X; C) in each half of the rows."""
        some = self.batch.spread(params.STRUCTURE_ROWS // params.N_HALVES)
        halves = (some[np.flatnonzero(some.half(number))] for number in range(params.N_HALVES))
        return [_information(self.coarse, half) for half in halves]


def _is_key(rows: Rows, feature: int) -> bool:
    """Whether a category has one value for each of the rows' groups, and no other."""
    if rows.groups is None or (has := rows.observed(feature)).mean() < 0.5:
        return False
    values, groups = (
        np.unique(part[has], return_inverse=True)[1] for part in (rows.array(feature), rows.groups)
    )
    return 0 < values.max() == groups.max() == len(np.unique(values * len(rows) + groups)) - 1


def _views(places: list[Array]) -> Views:
    return Views(np.arange(len(places)), np.array([bins_at(starts) for starts in places]))


def _information(views: Views, batch: Batch) -> Array:
    if not len(views.axes):
        return np.zeros(0)
    classed, size = (batch.rows.labels, batch.n_classes, batch.rows.weights), views.sizes.max()
    counts = [by_class(column, int(size), *classed) for column in views.columns(batch.codes)]
    return np.maximum(information(np.array(counts)), 1e-9)
