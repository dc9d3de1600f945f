"""Every number and category as one byte, its axis, which is what most members read.

The bytes depend on ranks alone, so neither a unit nor an origin changes a posterior.
"""

from dataclasses import replace

import numpy as np

from nbcli.core.arrays import Array, by_class, ranking
from nbcli.core.binning import mdl_places, midpoints, quantile_places, to_bins
from nbcli.core.recoding import Recoding
from nbcli.core.rows import Domain, Rows
from nbcli.models.auto import params
from nbcli.models.base import Task
from nbcli.scorer.formulas import CODES, GAP, Formula
from nbcli.support.frozen import frozen


@frozen
class Axis:
    """A number's `cuts`, or the code in `places` of each of a category's values.

    Where training saw it missing, that is a value of its own: an axis that `is_ordered` then
    `has_gaps`, and any other has a code for being `missing`. Otherwise a gap adds no term.
    """

    feature: int
    has_gaps: bool
    cuts: Array | None = None
    places: Array | None = None
    missing: int = GAP
    has_ranks: bool = False  # whether the places are the bins of an ordered category

    @property
    def is_ordered(self) -> bool:
        """Whether neighbouring codes stand for neighbouring values."""
        return self.has_ranks or self.cuts is not None

    def formula(self) -> Formula:
        """Give the formula of a row's byte."""
        column = Formula("column", feature=self.feature)
        if self.cuts is not None:
            return binned(column, self.cuts, GAP)
        assert self.places is not None
        return column.then("take", np.append(self.places, self.missing).astype(np.uint8))

    def recoded(self, recoding: Recoding) -> "Axis":
        """Return the axis under new codes. A new value has no place."""
        change = recoding.features.get(self.feature)
        if change is None or self.places is None:
            return self
        return replace(self, places=(GAP - change.of_counts(GAP - self.places, 0)).astype(np.uint8))


def binned(number: Formula, cuts: Array, gap: int) -> Formula:
    """Give the formula of a number's bin, which is `gap` for NaN."""
    return number.then("cut", cuts).then("take", np.r_[: len(cuts) + 1, gap].astype(np.uint8))


def gap_flag(feature: int, domain: Domain) -> Formula:
    """Give the formula that is GAP where a row lacks this feature, and otherwise 0."""
    size, column = domain.sizes[feature], Formula("column", feature=feature)
    if domain.kinds[feature] == "text":
        n_words = Formula("words", (), np.ones(size), feature)
        return n_words.then("cut", [0.5]).then("take", np.array([GAP, 0], np.uint8))
    if domain.kinds[feature] == "number":
        return binned(column, np.zeros(0), GAP)
    return column.then("take", np.r_[np.zeros(size), GAP].astype(np.uint8))


def ranks_of(feature: int, task: Task) -> Array:
    """Give each value of an ordered category its place in the order."""
    return np.argsort(task.orders[feature]).astype(float)


def find_axis(rows: Rows, feature: int, task: Task) -> tuple[Axis, Array] | None:
    """Find a feature's axis, and the codes at which its MDL bins start. A constant has none."""
    values, has, domain = rows.array(feature), rows.observed(feature), task.domain
    if has_ranks := feature in task.orders:
        values = ranks_of(feature, task)[values]
    distinct, place = np.unique(values[has], return_inverse=True)
    has_gaps, sharp, most = not has.all(), np.zeros(0, np.intp), params.MAX_VALUES
    if len(distinct) + has_gaps < 2:
        return None
    weights = np.bincount(place, rows.mass[has])
    if domain.kinds[feature] == "discrete" and not has_ranks:
        places = np.full(domain.sizes[feature], most - 1 if len(distinct) > most else GAP, np.uint8)
        places[distinct[ranking(weights)]] = np.arange(len(distinct)).clip(max=most - 1)
        missing = min(len(distinct), most) if has_gaps else GAP
        return Axis(feature, False, places=places, missing=missing), sharp
    if len(distinct) > 2:
        tried = quantile_places(weights, params.MDL_CANDIDATES)
        cells = tried.searchsorted(np.arange(len(weights)), side="right")[place]
        counts = by_class(cells, len(tried) + 1, rows.labels[has], domain.n_classes, rows.mass[has])
        found = np.sort(np.array(mdl_places(counts[:, counts.any(axis=0)]), np.intp))
        sharp = tried[found[:: len(found) // params.MAX_MDL_CUTS + 1] - 1]
    above = np.union1d(quantile_places(weights, params.QUANTILES), sharp)
    cuts, sharp = midpoints(distinct, above), above.searchsorted(sharp) + 1
    if has_ranks:  # a level that no row has falls into the bin of its nearest neighbour
        places = to_bins(ranks_of(feature, task), cuts).astype(np.uint8)
        return Axis(feature, has_gaps, places=places, has_ranks=True), sharp
    return Axis(feature, has_gaps, cuts=cuts), sharp


def bins_at(places: Array) -> Array:
    """Give the bin of each byte, where a new bin starts at each of these codes.

    >>> bins_at(np.array([1, 3]))[[0, 1, 2, 3, 4, GAP]].tolist()
    [0, 1, 1, 2, 2, 3]
    """
    starts = np.zeros(CODES, np.uint8)
    starts[places] = starts[GAP] = 1
    return starts.cumsum(dtype=np.uint8)
