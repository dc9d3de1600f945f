"""Every number and category as one byte, which is all that the members read.

The bytes depend on ranks alone, so neither a unit nor an origin changes a posterior.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from nbcli.core.arrays import Array, by_class, ranking
from nbcli.core.binning import mdl_places, to_bins
from nbcli.core.recoding import Recoding
from nbcli.core.rows import Domain, Rows

CODES = 256
GAP = CODES - 1  # the code of a missing number, and of a value that has no place
MOST_VALUES = 32  # of a category; the rarest values share the last code
MOST_SHARP = 64  # cuts where the class changes
MDL_CELLS = 1024  # that those cuts are chosen among

# Evenly spaced normal scores, so that the tails are cut as finely as the middle.
QUANTILES = np.array([(1 + math.erf(z / math.sqrt(2))) / 2 for z in np.linspace(-3.2, 3.2, 160)])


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
        """Each row's byte."""
        values = rows.array(self.feature)
        if self.cuts is not None:
            return to_bins(values, self.cuts).astype(np.uint8)  # -1 wraps round to GAP
        assert self.places is not None
        return np.append(self.places, self.missing).astype(np.uint8)[values]

    def recoded(self, recoding: Recoding) -> "Axis":
        """Under new codes. A new value has no place."""
        change = recoding.features.get(self.feature)
        if change is None or self.places is None:
            return self
        return replace(self, places=(GAP - change.of_counts(GAP - self.places, 0)).astype(np.uint8))


def codes_of(axes: tuple[Axis, ...], rows: Rows) -> Array:
    """The bytes of all axes, (axes, rows)."""
    return np.array([axis.codes(rows) for axis in axes], np.uint8).reshape(len(axes), len(rows))


def nearest_places(weights: Array, shares: Array) -> Array:
    """How many of the ordered values lie below the cut that is nearest to each share."""
    middles = (np.cumsum(weights) - weights / 2) / weights.sum()
    return np.searchsorted(middles.round(12), shares).clip(1, len(weights) - 1)


def find_axis(rows: Rows, feature: int, domain: Domain) -> tuple[Axis, Array] | None:
    """A feature's axis and the codes at which the class changes sharply; None if it is constant."""
    values, has = rows.array(feature), rows.observed(feature)
    distinct, place = np.unique(values[has], return_inverse=True)
    has_gaps, sharp = not has.all(), np.zeros(0, np.intp)
    if len(distinct) + has_gaps < 2:
        return None
    weights = np.bincount(place, rows.mass[has])
    if domain.kinds[feature] == "discrete":
        unsampled = MOST_VALUES - 1 if len(distinct) > MOST_VALUES else GAP
        places = np.full(domain.sizes[feature], unsampled, np.uint8)
        places[distinct[ranking(weights)]] = np.arange(len(distinct)).clip(max=MOST_VALUES - 1)
        missing = min(len(distinct), MOST_VALUES) if has_gaps else GAP
        return Axis(feature, False, places=places, missing=missing), sharp
    above = np.arange(1, len(distinct))
    if len(distinct) > 2:
        sharp = _sharp_places(place, weights, rows.labels[has], rows.mass[has], domain.n_classes)
    if len(above) > len(QUANTILES):
        above = np.union1d(nearest_places(weights, QUANTILES), sharp)
    cuts = (distinct[above - 1] + distinct[above]) / 2
    return Axis(feature, has_gaps, cuts=cuts), np.searchsorted(above, sharp) + 1


def _sharp_places(place: Array, weights: Array, labels: Array, mass: Array, k: int) -> Array:
    """The cuts of Fayyad and Irani (1993), as how many distinct values lie below each."""
    above = np.arange(1, len(weights))
    if len(above) > MDL_CELLS:
        above = np.unique(nearest_places(weights, np.arange(1, MDL_CELLS) / MDL_CELLS))
    cells = np.searchsorted(above, np.arange(len(weights)), side="right")[place]
    counts = by_class(cells, len(above) + 1, labels, k, mass)
    found = np.sort(np.array(mdl_places(counts[:, counts.any(axis=0)]), np.intp))
    return above[found[:: len(found) // MOST_SHARP + 1] - 1]


@dataclass(frozen=True)
class Views:
    """Coarser codes for some `axes`. Each row of `bins` maps a byte to a bin, and a gap to the
    last bin."""

    axes: Array
    bins: Array

    @property
    def sizes(self) -> list[int]:
        """How many bins each view has."""
        return (self.bins[:, GAP].astype(int) + 1).tolist()

    def columns(self, codes: Array) -> list[Array]:
        """Each view's bin for each row."""
        return [bins.take(codes[axis]) for axis, bins in zip(self.axes, self.bins)]


def bins_at(places: Array) -> Array:
    """The bin of each byte, where a new bin starts at each of these codes.

    >>> bins_at(np.array([1, 3]))[[0, 1, 2, 3, 4, GAP]].tolist()
    [0, 1, 1, 2, 2, 3]
    """
    starts = np.zeros(CODES, np.uint8)
    starts[places] = starts[GAP] = 1
    return starts.cumsum(dtype=np.uint8)
