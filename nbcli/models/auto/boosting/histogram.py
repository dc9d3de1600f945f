"""The gradients and curvatures of the log loss, and their sums by node and bin.

Both are rounded to whole numbers and share one 64-bit word, so one addition sums both. Such sums
are exact in any order, which is why compiled and plain code grow the same trees.
"""

from typing import NamedTuple

import numpy as np

from nbcli.core.arrays import Array
from nbcli.core.compiled import Kernel

CURVATURE_BITS = 32  # the low bits of a word; the gradient has the others
CURVATURE_MASK = (1 << CURVATURE_BITS) - 1
MAX_SCORE = 60.0  # its exponential is still a 32-bit float


class Gradients(NamedTuple):
    """Some `rows` and their packed `words`, (rows, outputs), in which one row's weight is `scale`.

    No single row has more curvature, over all outputs, than `max_curvature`.
    """

    rows: Array
    words: Array
    scale: float
    max_curvature: int

    @classmethod
    def of(cls, scores: Array, labels: Array, mass: Array, rows: Array) -> "Gradients":
        """Differentiate at these rows' scores. One output is the log odds of the second class."""
        odds = scores.take(rows, axis=0)
        np.exp(odds.clip(-MAX_SCORE, MAX_SCORE, out=odds), out=odds)
        mass = mass.take(rows)
        scale, words = 2.0**30 / max(float(mass.sum()), 1e-9), np.empty(odds.shape, np.int64)
        return cls(rows, words, scale, pack(odds, labels.take(rows), mass * scale, words))


def _pack_loop(odds: Array, labels: Array, mass: Array, words: Array) -> int:
    n_outputs, largest = odds.shape[1], 0
    first_class = int(n_outputs == 1)
    for row in range(len(odds)):
        total, curvatures = float(first_class), 0
        for c in range(n_outputs):
            total += float(odds[row, c])
        inverse = 1 / total
        for c in range(n_outputs):
            share = float(odds[row, c]) * inverse
            gradient = int(((labels[row] == c + first_class) - share) * mass[row])
            curvature = int(share * (1 - share) * mass[row] + 0.5)
            words[row, c] = (gradient << CURVATURE_BITS) + curvature
            curvatures += curvature
        largest = max(largest, curvatures)
    return largest


def _pack_plain(odds: Array, labels: Array, mass: Array, words: Array) -> int:
    """Fill in the words, and return the largest curvature of a row."""
    first_class = int(odds.shape[1] == 1)
    shares = odds * (1 / (odds.cumsum(axis=1, dtype=float)[:, -1:] + first_class))
    is_true = labels[:, None] == np.arange(odds.shape[1]) + first_class
    curvatures = (shares * (1 - shares) * mass[:, None] + 0.5).astype(np.int64)
    words[:] = (
        ((is_true - shares) * mass[:, None]).astype(np.int64) << CURVATURE_BITS
    ) + curvatures
    return int(curvatures.sum(axis=1).max(initial=0))


def _add_rows_loop(
    bins: Array, axes: Array, starts: Array, rows: Array, words: Array, nodes: Array,
    wanted: Array, sums: Array,
) -> None:  # fmt: skip
    n_rows, (_, width, n_outputs) = 0, sums.shape
    places, picked = np.empty(len(rows), np.uint32), np.empty(len(rows), np.uint32)
    for i in range(len(rows)):
        places[n_rows] = i
        n_rows += wanted[nodes[rows[i]]]
    firsts, found = np.empty(n_rows, np.uint32), np.empty((n_rows, n_outputs), np.int64)
    for i in range(n_rows):
        picked[i] = rows[places[i]]
        firsts[i] = nodes[picked[i]] * width
        for c in range(n_outputs):
            found[i, c] = words[places[i], c]
    flat, flat_words = sums.reshape(-1), found.reshape(-1)
    for number in range(len(axes)):
        column, cells = bins[axes[number]], flat[starts[number] * n_outputs :]
        if n_outputs == 1:
            for i in range(n_rows):
                cells[firsts[i] + column[picked[i]]] += flat_words[i]
        else:
            step = np.uint64(n_outputs)
            for i in range(np.uint64(n_rows)):
                cell, word = (firsts[i] + column[picked[i]]) * step, np.uint64(i) * step
                for c in range(step):
                    cells[cell + np.uint64(c)] += flat_words[word + np.uint64(c)]


def _add_rows_plain(
    bins: Array, axes: Array, starts: Array, rows: Array, words: Array, nodes: Array,
    wanted: Array, sums: Array,
) -> None:  # fmt: skip
    """Add the words of the rows in the `wanted` nodes to `sums`, (nodes, bins, outputs), where the
    bins of these axes are laid end to end from `starts`."""
    places = np.flatnonzero(wanted.take(nodes.take(rows)))
    picked, found = rows.take(places), words.take(places, axis=0).ravel()
    firsts, outputs = nodes.take(picked) * np.intp(sums.shape[1]), np.arange(sums.shape[2])
    for axis, start in zip(axes, starts):
        cells = (firsts + start + bins[axis].take(picked))[:, None] * len(outputs) + outputs
        np.add.at(sums.ravel(), cells.ravel(), found)


pack = Kernel(_pack_loop, _pack_plain, lambda odds, *_: odds.size * 2e-8)
add_rows = Kernel(_add_rows_loop, _add_rows_plain, lambda *args: len(args[1]) * args[4].size * 4e-9)
