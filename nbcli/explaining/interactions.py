"""Finding the pairs of features that act together."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from nbcli.core.arrays import Array, ratio, sum_by
from nbcli.explaining.grouping import Grouping
from nbcli.learning.records.reliance import MIN_IMPORTANCE, Interaction

MAX_INTERACTIONS = 10
MAX_CANDIDATES = 12  # the features with the largest remainders, whose pairs are measured
CELL_STRENGTH = 5.0  # a cell of n rows keeps n / (n + this) of its mean
MIN_SIGNAL = 2.0  # how many times the cells' means must vary more than chance would make them


class InteractionSearch(NamedTuple):
    """A search among the `remainders`: what is left of each feature's centred term, (classes,
    rows), once its effect over the bins of its grouping is taken out.

    `weights` are the rows', and sum to 1. `scale` is the total size of all terms.
    """

    remainders: dict[int, Array]
    groupings: dict[int, Grouping]
    prior: Array
    weights: Array
    scale: float

    def strongest(self, edges: Sequence[tuple[int, int]] | None) -> tuple[Interaction, ...]:
        """Measure the likeliest pairs: among a graph's (parent, child) `edges`, or among all."""
        sizes = {j: self.prior @ np.abs(u) @ self.weights for j, u in self.remainders.items()}
        largest = sorted(sizes, key=lambda j: -round(sizes[j], 11))[:MAX_CANDIDATES]
        pairs = list(combinations(largest, 2))
        if edges is not None:
            pairs = [(parent, j) for parent, j in edges if j in largest and parent in sizes]
        coarse = {j: self.groupings[j].coarse() for j in set().union(*pairs)}
        distinct = {(min(pair), max(pair)) for pair in pairs}
        found = [self._measured(j, k, coarse[j], coarse[k]) for j, k in distinct]
        found.sort(key=lambda pair: (-round(pair.importance, 11), pair.features))
        return tuple(pair for pair in found[:MAX_INTERACTIONS] if pair.importance >= MIN_IMPORTANCE)

    def _measured(self, j: int, k: int, first: Grouping, second: Grouping) -> Interaction:
        shape, n_cells = (len(first), len(second)), len(first) * len(second)
        cells = first.codes * len(second) + second.codes
        both = self.remainders[j] + self.remainders[k]
        rows, mass = np.bincount(cells, None, n_cells), np.bincount(cells, self.weights, n_cells)
        means = ratio(sum_by(cells, (both * self.weights).T, n_cells).T, mass)
        between = self.prior @ means**2 @ mass
        within = self.prior @ both**2 @ self.weights - between
        n_filled = np.count_nonzero(rows)
        is_signal = between * (len(cells) - n_filled) > MIN_SIGNAL * within * n_filled
        means *= is_signal * rows / (rows + CELL_STRENGTH)
        return Interaction(
            features=(j, k),
            importance=float(self.prior @ np.abs(means) @ mass / self.scale),
            axes=(first.name, second.name),
            labels=(first.labels, second.labels),
            rows=rows.reshape(shape).astype(float),
            log=means.T.reshape(*shape, -1),
        )
