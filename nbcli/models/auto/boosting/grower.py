"""Growing one tree from histograms of the gradients.

With G and H a node's summed gradients and curvatures, its value is (G + λ · its parent's value) /
(H + λ): a Newton step that backs off to the wider context, as the other members' estimates do.

G and H are rounded to whole numbers and share one 64-bit word, so one addition sums both. Such sums
are exact in any order, which is why compiled and plain code grow the same trees.
"""

from typing import Any

import numpy as np

from nbcli.core.arrays import Array
from nbcli.core.compiled import Kernel
from nbcli.scorer.forest import N_NODES, N_SPLITS

CURVATURE_BITS = 32  # the low bits of a word; the gradient has the others
CURVATURE_MASK = (1 << CURVATURE_BITS) - 1
LANES = 4  # outputs that one vector addition serves


def _grow(
    bins: Array, axes: Array, groups: Array, gap_sides: Array, rows: Array, words: Array,
    strength: float, min_curvature: int, min_gain: float,
) -> tuple[Array, Array, Array, Array]:  # fmt: skip
    """Grow a tree on some `axes` of the `bins`, from the `words` of some `rows`, (outputs, rows).

    It may cut only between the rising `groups` of each axis's bins. The last group is the gaps',
    which may go to so many `gap_sides`. Return the arrays of a forest of that one tree.
    """
    starts = np.zeros(len(axes) + 1, np.intp)
    for i, axis in enumerate(axes):
        starts[i + 1] = starts[i] + groups[axis, -1] + 1
    cells, candidates = (
        _cells(bins, axes, groups, starts, rows),
        _candidates(starts, gap_sides[axes]),
    )
    split_axes, splits = np.zeros((1, N_SPLITS), np.uint16), np.zeros((2, 1, N_SPLITS), np.uint8)
    values, members = np.zeros((N_NODES, len(words))), np.arange(len(rows)).astype(np.uint32)
    pending = [(0, members, _histogram(cells, words, members, starts[-1]))]
    while pending:
        node, members, sums = pending.pop()
        best = _best_split(
            sums, starts, candidates, values[node], strength, min_curvature, min_gain
        )
        if best < 0:
            continue
        i, begin, end = candidates[0, best], candidates[1, best], candidates[2, best]
        low, past = (
            _below(groups[axes[i]], begin - starts[i]),
            _below(groups[axes[i]], end - starts[i]),
        )
        split_axes[0, node], splits[0, 0, node], splits[1, 0, node] = axes[i], low, past - low
        for c in range(len(words)):
            right = sums[c, end] - sums[c, begin]
            for child, word in ((2 * node + 1, sums[c, starts[1]] - right), (2 * node + 2, right)):
                top = (word >> CURVATURE_BITS) + strength * values[node, c]
                values[child, c] = top / ((word & CURVATURE_MASK) + strength)
        if 2 * node + 1 < N_SPLITS:
            sides = _partition(cells[:, i], members, begin, end)
            lighter = int(len(sides[1]) < len(sides[0]))
            counted = _histogram(cells, words, sides[lighter], starts[-1])
            sums -= counted
            pending.append((2 * node + 2 - lighter, sides[1 - lighter], sums))
            pending.append((2 * node + 1 + lighter, sides[lighter], counted))
    for node in range(N_SPLITS):
        for c in range(0 if splits[1, 0, node] else len(words)):
            values[2 * node + 1, c] = values[2 * node + 2, c] = values[node, c]
    return split_axes, splits[0], splits[1], values.reshape(1, N_NODES, -1)


def _below(groups: Array, group: int) -> int:
    """Count the bins below a group."""
    return int(groups.searchsorted(group))


def _below_loop(groups: Array, group: int) -> int:
    n = 0
    for i in range(len(groups)):
        n += groups[i] < group
    return n


def _candidates(starts: Array, gap_sides: Array) -> Array:
    """List the splits as an axis's number and the range of its cells that go right, (3, splits)."""
    found, n = np.empty((3, 2 * starts[-1]), np.uint16), 0
    for i, n_sides in enumerate(gap_sides):
        for gap_is_left in range(n_sides):
            for begin in range(starts[i] + 1, starts[i + 1] - gap_is_left):
                found[0, n], found[1, n], found[2, n] = i, begin, starts[i + 1] - gap_is_left
                n += 1
    return found[:, :n].copy()


def _cells(bins: Array, axes: Array, groups: Array, starts: Array, rows: Array) -> Array:
    """Find each row's cell of the histogram on each axis, (rows, axes)."""
    return (groups[axes, bins[np.ix_(axes, rows)].T] + starts[:-1]).astype(np.uint16)


def _cells_loop(bins: Array, axes: Array, groups: Array, starts: Array, rows: Array) -> Array:
    cells = np.empty((len(rows), len(axes)), np.uint16)
    for first in range(0, len(rows), 512):
        some, block = rows[first : first + 512], cells[first : first + 512]
        for i, axis in enumerate(axes):
            column, lookup, start = bins[axis], groups[axis], starts[i]
            for j in range(len(some)):
                block[j, i] = start + lookup[column[some[j]]]
    return cells


def _histogram(cells: Array, words: Array, members: Array, size: int) -> Array:
    """Sum the members' words below each cell, (outputs, cells + 1)."""
    sums, places = np.zeros((len(words), size + 1), np.int64), cells[members].ravel()
    for line, own in zip(sums[:, 1:], words[:, members]):
        np.add.at(line, places, own.repeat(cells.shape[1]))
    return sums.cumsum(axis=1)


def _histogram_loop(cells: Array, words: Array, members: Array, size: int) -> Array:
    n_outputs, sums = len(words), np.zeros((len(words), size + 1), np.int64)
    if n_outputs == 1:
        line, running = sums[0, 1:], 0
        for row in members:
            word = words[0, row]
            for i in range(cells.shape[1]):
                line[cells[row, i]] += word
        for cell in range(size):
            running += line[cell]
            line[cell] = running
        return sums
    by_cell, own = np.empty((size, LANES), np.int64), np.zeros(LANES, np.int64)
    for first in range(0, n_outputs, LANES):
        by_cell[:], some = 0, words[first : first + LANES]
        for row in members:
            for c in range(len(some)):
                own[c] = some[c, row]
            _add_to_lines(by_cell, cells[row], own)
        for c in range(len(some)):
            line, running = sums[first + c, 1:], 0
            for cell in range(size):
                running += by_cell[cell, c]
                line[cell] = running
    return sums


def _add_to_lines(table: Array, lines: Array, words: Array) -> None:
    """Add `LANES` words to each of some different lines of a table."""
    table[lines] += words


def _add_to_lines_in_vectors(_: Any, table: Any, lines: Any, words: Any) -> tuple[Any, Any]:
    """Give the signature of `_add_to_lines`, and its code in LLVM."""
    from llvmlite import ir
    from numba import void
    from numba.core import cgutils

    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        table, lines, words = (
            context.make_array(t)(context, builder, v) for t, v in zip(signature.args, values)
        )
        vectors = ir.VectorType(ir.IntType(64), LANES).as_pointer()
        added = builder.load(builder.bitcast(words.data, vectors), align=8)
        with cgutils.for_range(builder, lines.nitems) as loop:
            line = builder.zext(
                builder.load(builder.gep(lines.data, [loop.index])), loop.index.type
            )
            place = builder.gep(builder.bitcast(table.data, vectors), [line])
            builder.store(builder.add(builder.load(place, align=8), added), place, align=8)

    return void(table, lines, words), code


def _partition(column: Array, members: Array, begin: int, end: int) -> tuple[Array, Array]:
    """Divide the members into those that go left and those that go right."""
    is_right = (column[members] >= begin) & (column[members] < end)
    return members[~is_right], members[is_right]


def _partition_loop(column: Array, members: Array, begin: int, end: int) -> tuple[Array, Array]:
    rights, n_left, n_right = np.empty_like(members), np.uint64(0), np.uint64(0)
    for row in members:
        is_right = (column[row] >= begin) & (column[row] < end)
        members[n_left] = rights[n_right] = row
        n_left, n_right = n_left + np.uint64(not is_right), n_right + np.uint64(is_right)
    return members[:n_left], rights[:n_right]


def _gain(left: Array, right: Array, value: Any, strength: float) -> Any:
    """Give the gain of a split in one output, on what the node's own value leaves over."""
    h_left, h_right = np.float32(np.int32(left)), np.float32(np.int32(right))
    g_left = np.float32(np.int32(left >> CURVATURE_BITS)) - np.float32(value) * h_left
    g_right = np.float32(np.int32(right >> CURVATURE_BITS)) - np.float32(value) * h_right
    h_left, h_right = h_left + np.float32(strength), h_right + np.float32(strength)
    return (g_left * g_left * h_right + g_right * g_right * h_left) / (h_left * h_right)


def _best_split(
    sums: Array, starts: Array, candidates: Array, values: Array, strength: float,
    min_curvature: int, min_gain: float,
) -> int:  # fmt: skip
    """Pick the first of the candidates with the most gain, or -1 if none has over `min_gain`. Each
    side needs more than `min_curvature`."""
    rights = sums[:, candidates[2]] - sums[:, candidates[1]]
    sides = sums[:, starts[1], None] - rights, rights
    gains = _gain(*sides, values[:, None], strength).cumsum(axis=0)[-1]
    gains *= np.minimum(*((side & CURVATURE_MASK).sum(axis=0) for side in sides)) > min_curvature
    return int(gains.argmax()) if gains.max(initial=0) > np.float32(min_gain) else -1


def _best_split_loop(
    sums: Array, starts: Array, candidates: Array, values: Array, strength: float,
    min_curvature: int, min_gain: float,
) -> int:  # fmt: skip
    n, whole = candidates.shape[1], 0
    for c in range(len(sums)):
        whole += sums[c, starts[1]] & CURVATURE_MASK
    if whole <= 2 * min_curvature:
        return -1
    gains, weights, rights = np.zeros(n, np.float32), np.zeros(n, np.int64), np.empty(n, np.int64)
    for c in range(len(sums)):
        total, value = sums[c, starts[1]], values[c]
        for j in range(n):
            rights[j] = sums[c, candidates[2, j]] - sums[c, candidates[1, j]]
        for j in range(n):
            gains[j] += _gain(total - rights[j], rights[j], value, strength)
            weights[j] += rights[j] & CURVATURE_MASK
    best, most = -1, np.float32(min_gain)
    for j in range(n):
        if gains[j] > most and min_curvature < weights[j] < whole - min_curvature:
            best, most = j, gains[j]
    return best


grow = Kernel(
    _grow,
    _grow,
    lambda _, axes, *rest: 4e-3 + len(axes) * rest[3].size * 2e-8,
    {
        _candidates: _candidates,
        _gain: _gain,
        _below: _below_loop,
        _cells: _cells_loop,
        _histogram: _histogram_loop,
        _partition: _partition_loop,
        _best_split: _best_split_loop,
    },
    {_add_to_lines: _add_to_lines_in_vectors},
)


def _gradients_loop(
    odds: Array, labels: Array, mass: Array, draws: Array, floor: float, slope: float, scale: float
) -> tuple[Array, Array, int]:
    n_outputs, first_class, n, largest = odds.shape[1], int(odds.shape[1] == 1), 0, 0
    totals, chances = np.empty(len(odds), np.float32), np.empty(len(odds), np.float32)
    flat, one = odds.reshape(-1), np.float32(1)
    if first_class:  # a loop of its own, which is done 8 rows at a time
        for row in range(len(odds)):
            totals[row], chances[row] = one + flat[row], flat[row] if labels[row] else one
    else:
        for row in range(len(odds)):
            total = np.float32(0)
            for c in range(n_outputs):
                total += odds[row, c]
            totals[row], chances[row] = total, odds[row, labels[row]]
    for row in range(len(odds)):
        error = np.float32(slope) * (totals[row] - chances[row]) / totals[row]
        chances[row] = mass[row] * (np.float32(floor) + error)
    rows = np.empty(len(odds), np.uint32)
    for row in range(len(odds)):
        rows[np.uint64(n)] = row
        n += draws[row] < chances[row]
    words = np.empty((n_outputs, n), np.int64)
    for i, row in enumerate(rows[:n]):
        weight, curvatures = scale * mass[row] / min(chances[row], one), 0
        for c in range(n_outputs):
            share = np.float64(odds[row, c] / totals[row])
            gradient = int(((labels[row] == c + first_class) - share) * weight)
            curvature = int(share * (1 - share) * weight + 0.5)
            words[c, i] = (gradient << CURVATURE_BITS) + curvature
            curvatures += curvature
        largest = max(largest, curvatures)
    return rows[:n], words, largest


def _gradients_plain(
    odds: Array, labels: Array, mass: Array, draws: Array, floor: float, slope: float, scale: float
) -> tuple[Array, Array, int]:
    """Draw rows, and give their words, (outputs, rows), and the largest curvature of one.

    `odds` are the exponentials of the outputs. A row's chance is its mass times the `floor` plus
    the `slope` times its error. Its weight makes up for that chance, and is times `scale`.
    """
    first_class = int(odds.shape[1] == 1)
    odds = np.hstack([np.ones((len(odds), first_class), np.float32), odds])
    totals, own = odds.cumsum(axis=1)[:, -1], odds[np.arange(len(odds)), labels]
    chances = mass * (np.float32(floor) + np.float32(slope) * (totals - own) / totals)
    rows = np.flatnonzero(draws < chances).astype(np.uint32)
    weights = scale * mass[rows].astype(float) / chances[rows].clip(max=1)
    shares = (odds[rows].T / totals[rows]).astype(float)
    errors = (labels[rows] == np.arange(len(shares))[:, None]) - shares
    curvatures = (shares * (1 - shares) * weights + 0.5).astype(np.int64)[first_class:]
    words = ((errors * weights).astype(np.int64)[first_class:] << CURVATURE_BITS) + curvatures
    return rows, np.ascontiguousarray(words), int(curvatures.sum(axis=0).max(initial=0))


gradients = Kernel(_gradients_loop, _gradients_plain, lambda odds, *_: odds.size * 3e-8)
