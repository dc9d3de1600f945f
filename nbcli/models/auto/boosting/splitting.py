"""Finding each node's best split in its histograms.

A split sends a row to the right if its bin is among `span` bins from `low` on. An axis's last bin
holds the gaps, so the span says which way those go. A span of 0 is no split.
"""

import numpy as np

from nbcli.core.arrays import Array
from nbcli.core.compiled import Kernel
from nbcli.models.auto.boosting.histogram import CURVATURE_BITS, CURVATURE_MASK


def _best_splits_loop(
    sums: Array, starts: Array, values: Array, strength: float, min_curvature: int, min_gain: float
) -> tuple[Array, Array]:
    n_nodes, _, n_outputs = sums.shape
    splits, rights = np.zeros((3, n_nodes), np.int64), np.zeros((n_nodes, n_outputs), np.int64)
    totals, running = np.empty(n_outputs, np.int64), np.empty(256, np.int64)
    gains, weights = np.empty(256), np.empty(256, np.int64)
    for node in range(n_nodes):
        best, total_weight = np.float32(min_gain), 0
        for c in range(n_outputs):
            totals[c] = sums[node, : starts[1], c].sum()
            total_weight += totals[c] & CURVATURE_MASK
        if total_weight <= 2 * min_curvature:
            continue
        for number in range(len(starts) - 1):
            cells = sums[node, starts[number] : starts[number + 1]]
            gap = len(cells) - 1
            for gap_is_left in range(1 + cells[gap].any()):
                gains[:gap], weights[:gap] = 0, 0
                for c in range(n_outputs):
                    left, value, total = cells[gap, c] * gap_is_left, values[node, c], totals[c]
                    for b in range(gap):
                        left += cells[b, c]
                        running[b] = left
                    for b in range(gap):
                        word, rest = running[b], total - running[b]
                        h_left, h_right = float(np.int32(word)), float(np.int32(rest))
                        g_left = float(np.int32(word >> CURVATURE_BITS)) - value * h_left
                        g_right = float(np.int32(rest >> CURVATURE_BITS)) - value * h_right
                        h_left, h_right = h_left + strength, h_right + strength
                        top = g_left * g_left * h_right + g_right * g_right * h_left
                        gains[b] += top / (h_left * h_right)
                        weights[b] += word & CURVATURE_MASK
                for b in range(gap):
                    gain = np.float32(gains[b])
                    if gain > best and min_curvature < weights[b] < total_weight - min_curvature:
                        best = gain
                        splits[0, node], splits[1, node] = number, b + 1
                        splits[2, node] = gap - b - gap_is_left
        first = starts[splits[0, node]] + splits[1, node]
        for c in range(n_outputs):
            rights[node, c] = sums[node, first : first + splits[2, node], c].sum()
    return splits, rights


def _best_splits_plain(
    sums: Array, starts: Array, values: Array, strength: float, min_curvature: int, min_gain: float
) -> tuple[Array, Array]:
    """Return each node's axis number, low and span, (3, nodes), and the sums that go right.

    The gain is taken on what the node's own value leaves over. Each side needs more than
    `min_curvature`, the gain must exceed `min_gain`, and the first of equal splits wins.
    """
    widths = np.diff(starts).tolist()
    splits = np.array(
        [
            (number, low, width - low - gap_is_left)
            for number, width in enumerate(widths)
            for gap_is_left in (0, 1)
            for low in range(1, width)
        ]
    ).T
    running = np.pad(sums.cumsum(axis=1), ((0, 0), (1, 0), (0, 0)))
    firsts = starts[splits[0]] + splits[1]
    rights = running[:, firsts + splits[2]] - running[:, firsts]
    sides = running[:, starts[1], None] - rights, rights
    curvatures = [side & CURVATURE_MASK for side in sides]
    g_left, g_right = (
        (s >> CURVATURE_BITS) - values[:, None] * h for s, h in zip(sides, curvatures)
    )
    h_left, h_right = (h + strength for h in curvatures)
    gains = (g_left * g_left * h_right + g_right * g_right * h_left) / (h_left * h_right)
    allowed = np.minimum(*(h.sum(axis=2) for h in curvatures)) > min_curvature
    gains = gains.cumsum(axis=2)[..., -1].astype(np.float32) * allowed
    best, is_split = gains.argmax(axis=1), gains.max(axis=1) > np.float32(min_gain)
    return splits[:, best] * is_split, rights[np.arange(len(best)), best] * is_split[:, None]


best_splits = Kernel(
    _best_splits_loop, _best_splits_plain, lambda sums, *_: 3e-4 + sums.size * 5e-8
)
