"""The one binner: choosing where to cut a numeric column, and finding each value's bin.

A cut is first found as a place: how many of the sorted distinct values lie below it.
"""

import math

import numpy as np

from nbcli.core.arrays import Array, code_type, xlogx
from nbcli.core.compiled import Kernel
from nbcli.core.histogram import Histogram
from nbcli.core.rows import MISSING

DEFAULT_BINS = 5
SEARCH_BLOCK, GROUP_EDGES = 1024, 16
MAX_SEARCHED_VALUES = 500  # so few are searched for sooner than a loop over the cuts starts
MAX_COMPARED_CUTS = 125  # comparing with so many cuts has no branches, and beats a search


def find_cuts(
    histogram: Histogram, method: str, bins: int = DEFAULT_BINS, n_classes: int | None = None
) -> Array:
    """Find the rising cut points of `mdl`, `quantile`, `width` or `mdl+quantile`.

    Counts past the first `n_classes` are of rows with no label, which MDL cannot use.
    """
    values, counts = histogram.values, histogram.counts
    assert counts is not None
    if len(values) < 2:
        return np.empty(0)
    if method == "width":
        return values[0] + (values[-1] - values[0]) * np.arange(1, bins) / bins
    places: set[int] = set()
    if "mdl" in method:
        places.update(mdl_places(counts[:, :n_classes]))
    if "quantile" in method:
        places.update(quantile_places(counts.sum(axis=1), bins, nearest=False))
    return midpoints(values, np.array(sorted(places), np.intp))


def midpoints(values: Array, places: Array) -> Array:
    """Turn places among rising values into cuts midway between the neighbours."""
    return values[places - 1] / 2 + values[places] / 2


def quantile_places(weights: Array, bins: int | Array, nearest: bool = True) -> Array:
    """Find the distinct places that cut weighted values into equal `bins`, or at given shares.

    A cut is the one `nearest` to its share, or else the first that reaches it, as in the textbook
    models. No more values than bins are all kept apart.

    >>> quantile_places(np.array([1, 1, 1, 5, 2]), 2).tolist()
    [3]
    """
    shares = bins if isinstance(bins, np.ndarray) else np.arange(1, bins) / bins
    if len(weights) <= len(shares) + 1:
        return np.arange(1, len(weights))
    reached = (np.cumsum(weights) - nearest * weights / 2) / weights.sum()
    places = reached.searchsorted(shares - 1e-12) + (not nearest)
    return np.flatnonzero(np.bincount(places.clip(1, len(weights) - 1)))


def quantile_cuts(values: Array, bins: int | Array, weights: Array | None = None) -> Array:
    """Cut a column's finite values into equal `bins`, or at given shares of their weight."""
    finite = np.isfinite(values)
    if weights is None:
        distinct, totals = np.unique(values[finite], return_counts=True)
    else:
        distinct, index = np.unique(values[finite], return_inverse=True)
        totals = np.bincount(index, weights[finite])
    return midpoints(distinct, quantile_places(totals, bins))


def mdl_places(counts: Array) -> list[int]:
    """Split where entropy falls most, while the split pays for itself (Fayyad and Irani, 1993).

    `counts` are (values, classes), and each place is how many values lie below a cut.
    """
    by_class = np.ascontiguousarray(counts.T)  # NumPy is slow along a short last axis
    places, pending = [], [(0, len(counts))]
    while pending:
        low, high = pending.pop()
        if high - low < 2 or not by_class[:, low:high].any():
            continue
        cumulative = np.cumsum(by_class[:, low:high], axis=1)
        whole, left = cumulative[:, -1], cumulative[:, :-1]
        right, n = whole[:, None] - left, whole.sum()
        remaining = (_bits(left) + _bits(right)) / n
        best = int(np.argmin(np.round(remaining, 12)))
        k = int(np.count_nonzero(whole))
        delta = math.log2(3**k - 2) - _described(whole)
        delta += _described(left[:, best]) + _described(right[:, best])
        gain = _bits(whole) / n - remaining[best]
        if n > 1 and gain > max(1e-12, (math.log2(n - 1) + delta) / n):
            places.append(low + best + 1)
            pending += [(low, low + best + 1), (low + best + 1, high)]
    return places


def _bits(counts: Array) -> Array:
    """Multiply the rows by their entropy in bits, for class counts along the first axis."""
    return (xlogx(counts.sum(axis=0)) - xlogx(counts).sum(axis=0)) / math.log(2)


def _described(counts: Array) -> float:
    """Multiply the number of classes present by their entropy."""
    return float(np.count_nonzero(counts) * _bits(counts) / max(counts.sum(), 1e-300))


class Binner:
    """Finds the bins of a column's values. Keep one where single rows are binned often."""

    def __init__(self, cuts: Array) -> None:
        # A value on a cut goes to the lower bin, even if it was rounded a hair above.
        self.edges = np.append(cuts + 4 * np.spacing(np.abs(cuts)), np.inf)
        self.codes = np.append(np.arange(len(cuts) + 1), MISSING).astype(code_type(len(cuts) + 1))

    def __call__(self, values: Array) -> Array:
        if len(values) <= MAX_SEARCHED_VALUES:
            return self.codes.take(self.edges.searchsorted(values))  # NaN sorts after infinity
        codes = np.zeros(len(values), self.codes.dtype)
        _search(np.ascontiguousarray(values, float), self.edges[:-1], codes)
        return codes


def to_bins(values: Array, cuts: Array) -> Array:
    """Find each value's bin, or -1 where it is missing."""
    return Binner(cuts)(values)


def _search_loop(values: Array, edges: Array, codes: Array) -> None:
    # With no branch: compare with the last edge of each group, and then with that group's edges.
    size = 1 if len(edges) <= 2 * GROUP_EDGES else GROUP_EDGES
    padded, places = np.full(len(edges) + size, np.inf), np.empty(SEARCH_BLOCK, np.int64)
    padded[: len(edges)] = edges
    for start in range(0, len(values), SEARCH_BLOCK):
        block, found = values[start : start + SEARCH_BLOCK], codes[start : start + SEARCH_BLOCK]
        places[:] = 0
        for edge in edges[size - 1 :: size]:
            for i in range(len(block)):
                places[i] += block[i] > edge
        for i in range(len(block) if size > 1 else 0):
            first, below = np.uint64(places[i] * size), 0
            for j in range(GROUP_EDGES):
                below += block[i] > padded[first + np.uint64(j)]
            places[i] = places[i] * size + below
        for i in range(len(block)):
            found[i] = MISSING if np.isnan(block[i]) else places[i]


def _search_plain(values: Array, edges: Array, codes: Array) -> None:
    """Count the edges below each value, into `codes` that start at 0."""
    if len(edges) > MAX_COMPARED_CUTS:
        codes[:] = np.searchsorted(edges, values)
    else:
        for edge in edges:
            codes += (values > edge).view(np.int8)
    codes[np.isnan(values)] = MISSING


_search = Kernel(
    _search_loop, _search_plain, lambda values, edges, _: len(values) * min(len(edges), 200) * 2e-10
)
