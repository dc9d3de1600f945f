"""Cutting a numeric column into bins, from its histogram."""

import math

import numpy as np

from nbcli.core.arrays import Array, code_type, xlogx
from nbcli.core.compiled import Kernel
from nbcli.core.histogram import Histogram
from nbcli.core.rows import MISSING

DEFAULT_BINS = 5
SEARCH_BLOCK, GROUP_EDGES = 1024, 16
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
        places.update(quantile_places(counts.sum(axis=1), bins))
    above = np.array(sorted(places), np.intp)
    return (values[above - 1] + values[above]) / 2


def quantile_places(weights: Array, bins: int) -> list[int]:
    """Count the distinct values below each cut. At most `bins` values are all kept apart."""
    if len(weights) <= bins:
        return list(range(1, len(weights)))
    reached = np.cumsum(weights) / weights.sum()
    places = np.searchsorted(reached, np.arange(1, bins) / bins - 1e-12) + 1
    return np.minimum(places, len(weights) - 1).tolist()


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


def to_bins(values: Array, cuts: Array) -> Array:
    """Find each value's bin. One on a cut goes to the lower bin, even if rounded a hair above."""
    codes = np.zeros(len(values), code_type(len(cuts) + 1))
    _search(np.ascontiguousarray(values, float), cuts + 4 * np.spacing(np.abs(cuts)), codes)
    return codes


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
