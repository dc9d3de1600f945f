"""Every number and category as one byte, which is what most members read.

The bytes depend on ranks alone, so neither a unit nor an origin changes a posterior.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nbcli.core.arrays import Array, by_class, ranking
from nbcli.core.binning import mdl_places, to_bins
from nbcli.core.recoding import Recoding
from nbcli.core.rows import Domain, Rows
from nbcli.support.errors import require

CODES = 256
GAP = CODES - 1  # the code of a missing number, and of a value that has no place
MAX_VALUES = 32  # of a category; the rarest values share the last code
MAX_SHARP_CUTS = 64  # cuts where the class changes
MDL_CELLS = 1024  # that those cuts are chosen among

# Even steps in the middle, and ever finer ones in the tails, where rare values tell a lot.
_TAIL = np.geomspace(0.0007, 0.05, 26)[:-1]
QUANTILES = np.concatenate([_TAIL, np.linspace(0.05, 0.95, 136), 1 - _TAIL[::-1]])


@dataclass(frozen=True)
class Axis:
    """A number's `cuts`, or the code in `places` of each of a category's values.

    Where training saw it missing, that is a value of its own: a number then `has_gaps`, and a
    category has a code for being `missing`. Otherwise a gap adds no term.
    """

    feature: int
    has_gaps: bool
    cuts: Array | None = None
    places: Array | None = None
    missing: int = GAP

    def codes(self, rows: Rows) -> Array:
        """Look up each row's byte."""
        values = rows.array(self.feature)
        if self.cuts is not None:
            return to_bins(values, self.cuts).astype(np.uint8)  # -1 wraps round to GAP
        assert self.places is not None
        return np.append(self.places, self.missing).astype(np.uint8).take(values)

    def recoded(self, recoding: Recoding) -> "Axis":
        """Return the axis under new codes. A new value has no place."""
        change = recoding.features.get(self.feature)
        if change is None or self.places is None:
            return self
        return replace(self, places=(GAP - change.of_counts(GAP - self.places, 0)).astype(np.uint8))

    def check(self, domain: Domain) -> None:
        """Raise ValueError unless the axis fits its feature."""
        require(self.feature in range(len(domain.kinds)), "features")
        kind, size, places = domain.kinds[self.feature], domain.sizes[self.feature], self.places
        if self.cuts is not None:
            require(kind == "number" and are_cuts(self.cuts), "cuts")
        else:
            fits = places is not None and are_indices(places, CODES) and len(places) == size
            require(kind == "discrete" and fits and self.missing in range(CODES), "values")


def are_finite(array: Array, *shape: int) -> bool:
    """Whether an array from a model file has this shape, and holds finite floats."""
    return array.shape == shape and array.dtype.kind == "f" and bool(np.isfinite(array).all())


def are_indices(array: Array, size: int | Array) -> bool:
    """Whether an array from a model file is flat, and holds indices below `size`."""
    is_flat = array.ndim == 1 and array.dtype.kind in "iu"
    return is_flat and bool(((array >= 0) & (array < size)).all())


def are_cuts(array: Array) -> bool:
    """Whether an array from a model file holds few enough cuts for its bins to fit in a byte."""
    return are_finite(array, min(array.size, GAP - 1))


def nearest_places(weights: Array, shares: Array) -> Array:
    """Count how many of the ordered values lie below the cut that is nearest to each share."""
    middles = (np.cumsum(weights) - weights / 2) / weights.sum()
    return np.searchsorted(middles.round(12), shares).clip(1, len(weights) - 1)


def find_axis(rows: Rows, feature: int, domain: Domain) -> tuple[Axis, Array] | None:
    """Find a feature's axis and the codes where the class changes sharply. A constant has none."""
    values, has = rows.array(feature), rows.observed(feature)
    distinct, place = np.unique(values[has], return_inverse=True)
    has_gaps, sharp = not has.all(), np.zeros(0, np.intp)
    if len(distinct) + has_gaps < 2:
        return None
    weights = np.bincount(place, rows.mass[has])
    if domain.kinds[feature] == "discrete":
        unsampled = MAX_VALUES - 1 if len(distinct) > MAX_VALUES else GAP
        places = np.full(domain.sizes[feature], unsampled, np.uint8)
        places[distinct[ranking(weights)]] = np.arange(len(distinct)).clip(max=MAX_VALUES - 1)
        missing = min(len(distinct), MAX_VALUES) if has_gaps else GAP
        return Axis(feature, False, places=places, missing=missing), sharp
    above = np.arange(1, len(distinct))
    if len(distinct) > 2:
        sharp = _sharp_places(place, weights, rows.labels[has], rows.mass[has], domain.n_classes)
    if len(above) > len(QUANTILES):
        above = np.union1d(nearest_places(weights, QUANTILES), sharp)
    cuts = (distinct[above - 1] + distinct[above]) / 2
    return Axis(feature, has_gaps, cuts=cuts), np.searchsorted(above, sharp) + 1


def _sharp_places(place: Array, weights: Array, labels: Array, mass: Array, k: int) -> Array:
    """Find the cuts of Fayyad and Irani (1993), as how many distinct values lie below each."""
    above = np.arange(1, len(weights))
    if len(above) > MDL_CELLS:
        above = np.unique(nearest_places(weights, np.arange(1, MDL_CELLS) / MDL_CELLS))
    cells = np.searchsorted(above, np.arange(len(weights)), side="right")[place]
    counts = by_class(cells, len(above) + 1, labels, k, mass)
    found = np.sort(np.array(mdl_places(counts[:, counts.any(axis=0)]), np.intp))
    return above[found[:: len(found) // MAX_SHARP_CUTS + 1] - 1]


@dataclass(frozen=True)
class Views:
    """Coarser codes for some `axes`. Each row of `bins` maps a byte to a bin, and a gap to the
    last bin."""

    axes: Array
    bins: Array

    @cached_property
    def sizes(self) -> Array:
        """How many bins each view has."""
        return self.bins[:, GAP].astype(np.intp) + 1

    def columns(self, codes: Array) -> list[Array]:
        """Look up each row's bin in each view."""
        return [bins.take(codes[axis]) for axis, bins in zip(self.axes, self.bins)]

    def with_constant(self) -> "Views":
        """Add a last view that puts every row into one bin."""
        return Views(np.append(self.axes, 0), np.vstack([self.bins, np.zeros(CODES, np.uint8)]))

    def check(self, n_axes: int) -> None:
        """Raise ValueError unless each view reads an axis, and has the gap in its last bin."""
        is_shaped = self.bins.shape == (len(self.axes), CODES) and self.bins.dtype == np.uint8
        require(are_indices(self.axes, n_axes) and is_shaped, "views")
        require((self.bins <= self.bins[:, GAP:]).all(), "views")


def bins_at(places: Array) -> Array:
    """Give the bin of each byte, where a new bin starts at each of these codes.

    >>> bins_at(np.array([1, 3]))[[0, 1, 2, 3, 4, GAP]].tolist()
    [0, 1, 1, 2, 2, 3]
    """
    starts = np.zeros(CODES, np.uint8)
    starts[places] = starts[GAP] = 1
    return starts.cumsum(dtype=np.uint8)
