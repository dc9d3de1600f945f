"""Growing one tree, level by level, and giving values to the nodes of a grown one.

With G and H a node's summed gradients and curvatures, its value is (G + λ · its parent's value) /
(H + λ): a Newton step that backs off to the wider context, as the other members' estimates do.
"""

import numpy as np

from nbcli.core.arrays import Array, starts_of
from nbcli.core.compiled import Kernel
from nbcli.models.auto.boosting.histogram import CURVATURE_BITS, CURVATURE_MASK, Gradients, add_rows
from nbcli.models.auto.boosting.predictor import DEPTH, N_LEAVES, N_NODES, N_SPLITS, Forest, descend
from nbcli.models.auto.boosting.splitting import best_splits

STRENGTH = 10.0  # λ


def grow(
    bins: Array, widths: Array, axes: Array, gradients: Gradients, min_gain: float
) -> tuple[Forest, Array]:
    """Grow a tree on some of the axes, which have `widths` bins. Also return every row's leaf.

    A split must gain `min_gain`, which is on the scale of a chi-squared statistic.
    """
    starts, (rows, words, scale, max_curvature) = starts_of(widths[axes]), gradients
    split_axes, (lows, spans) = np.zeros(N_SPLITS, np.uint16), np.zeros((2, N_SPLITS), np.uint8)
    totals = np.empty((N_NODES, words.shape[1]), np.int64)
    values, nodes = np.zeros(totals.shape), np.zeros(bins.shape[1], np.uint8)
    wanted, strength, above = np.ones(1, np.uint8), STRENGTH * scale, np.zeros((0, 0, 0), np.int64)
    for level in range(DEPTH):
        here = slice((1 << level) - 1, (2 << level) - 1)
        sums = np.zeros((len(wanted), starts[-1], words.shape[1]), np.int64)
        add_rows(bins, axes, starts, rows, words, nodes, wanted, sums)
        if level:
            complete(above, wanted, sums)
        else:
            totals[0] = sums[0, : starts[1]].sum(axis=0)
        splits, rights = best_splits(
            sums, starts, values[here], strength, max_curvature, min_gain * scale
        )
        split_axes[here], lows[here], spans[here] = axes[splits[0]], splits[1], splits[2]
        descend(bins, split_axes[here], lows[here], spans[here], nodes)
        wanted, above = divide(here.start, rights, strength, max_curvature, totals, values), sums
    return Forest(split_axes[None], lows[None], spans[None], values[None]), nodes


def node_values(leaves: Array, gradients: Gradients) -> Array:
    """Work out the value of each node of a grown tree from the rows' leaves, (nodes, outputs)."""
    rows, words, scale, max_curvature = gradients
    sums, zero = np.zeros((1, N_LEAVES, words.shape[1]), np.int64), np.zeros(1, np.intp)
    add_rows(
        leaves[None], zero, zero, rows, words, leaves * np.uint8(0), np.ones(1, np.uint8), sums
    )
    totals, values = (
        np.empty((N_NODES, words.shape[1]), np.int64),
        np.zeros((N_NODES, words.shape[1])),
    )
    totals[0] = sums[0].sum(axis=0)
    for level in range(DEPTH):
        rights = sums.reshape(1 << level, 2, -1, words.shape[1])[:, 1].sum(axis=1)
        divide((1 << level) - 1, rights, STRENGTH * scale, max_curvature, totals, values)
    return values


def _complete_loop(above: Array, wanted: Array, sums: Array) -> None:
    for parent in range(len(above)):
        left_is_counted = wanted[2 * parent]
        whole, part = above[parent].ravel(), sums[2 * parent + 1 - left_is_counted].ravel()
        rest = sums[2 * parent + left_is_counted].ravel()
        for cell in range(len(rest)):
            rest[cell] = whole[cell] - part[cell]


def _complete_plain(above: Array, wanted: Array, sums: Array) -> None:
    """Fill in the histograms that were not wanted: each is its parent's less its sibling's."""
    sums[wanted == 0] = above - sums[wanted == 1]


def _divide_loop(
    first: int, rights: Array, strength: float, max_curvature: int, totals: Array, values: Array
) -> Array:
    wanted, weights = np.empty(2 * len(rights), np.uint8), np.empty(2, np.int64)
    for i in range(len(rights)):
        node = first + i
        weights[:] = 0
        for c in range(rights.shape[1]):
            totals[2 * node + 1, c] = totals[node, c] - rights[i, c]
            totals[2 * node + 2, c] = rights[i, c]
            for side in range(2):
                weights[side] += totals[2 * node + 1 + side, c] & CURVATURE_MASK
        for child in range(2 * node + 1, 2 * node + 3):
            for c in range(rights.shape[1]):
                word = totals[child, c]
                top = (word >> CURVATURE_BITS) + strength * values[node, c]
                value = top / ((word & CURVATURE_MASK) + strength)
                values[child, c] = value if weights.min() > max_curvature else values[node, c]
        wanted[2 * i], wanted[2 * i + 1] = weights[0] < weights[1], weights[0] >= weights[1]
    return wanted


def _divide_plain(
    first: int, rights: Array, strength: float, max_curvature: int, totals: Array, values: Array
) -> Array:
    """Fill in the totals and values of the children of the level that starts at node `first`, and
    mark the lighter child of each node.

    Children keep their parent's value unless both have more curvature than a single row can.
    """
    here, below = slice(first, 2 * first + 1), slice(2 * first + 1, 4 * first + 3)
    words = np.stack([totals[here] - rights, rights], axis=1)
    curvatures, wider = words & CURVATURE_MASK, values[here, None]
    found = ((words >> CURVATURE_BITS) + strength * wider) / (curvatures + strength)
    left, right = curvatures.sum(axis=2).T
    found = np.where((np.minimum(left, right) > max_curvature)[:, None, None], found, wider)
    totals[below], values[below] = (part.reshape(2 * len(rights), -1) for part in (words, found))
    return np.stack([left < right, left >= right], axis=1).ravel().astype(np.uint8)


complete = Kernel(_complete_loop, _complete_plain, lambda above, *_: above.size * 3e-9)
divide = Kernel(_divide_loop, _divide_plain, lambda *_: 3e-5)
