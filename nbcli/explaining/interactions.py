"""Finding the pairs of features that act together."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nbcli.core.arrays import Array, ranking, ratio
from nbcli.explaining.centring import sums_by_bin
from nbcli.explaining.grouping import MAX_COARSE_BINS, Grouping
from nbcli.learning.records.reliance import Interaction

MAX_INTERACTIONS = 10
MIN_IMPORTANCE = 0.005
MAX_ANCHORS = 10  # the features with the largest remainders, which are tried with every other
MAX_CANDIDATES = 16  # the pairs that are measured in full
CELL_STRENGTH = 5.0  # a cell of n rows keeps n / (n + this) of its mean
MIN_SIGNAL = 2.0  # how many times the cells' means must vary more than chance would make them

Pair = tuple[int, int]


@dataclass(frozen=True)
class Remainder:
    """What is left of a feature's centred term, (classes, rows), once its effect is taken out."""

    by_class: Array
    grouping: Grouping

    @cached_property
    def coarse(self) -> Grouping:
        """The feature's coarse bins."""
        return self.grouping.coarse()


@dataclass(frozen=True)
class InteractionSearch:
    """The remainders by feature. `weights` sum to 1, and `scale` is the total size of all terms."""

    remainders: dict[int, Remainder]
    prior: Array
    weights: Array
    scale: float

    def strongest(self, edges: Iterable[Pair] | None) -> tuple[Interaction, ...]:
        """Measure the likeliest pairs: among a graph's (parent, child) `edges`, or among all."""
        if edges is None:
            pairs = self._screened()
        else:
            pairs = sorted(edges, key=lambda edge: -self._sizes.get(edge[1], 0.0))
            pairs = [pair for pair in pairs if self.remainders.keys() >= set(pair)]
        found = [self._measured(min(pair), max(pair)) for pair in pairs[:MAX_CANDIDATES]]
        found.sort(key=lambda pair: (-round(pair.importance, 11), pair.features))
        return tuple(pair for pair in found[:MAX_INTERACTIONS] if pair.importance >= MIN_IMPORTANCE)

    @cached_property
    def _sizes(self) -> dict[int, float]:
        return {
            j: float(self.prior @ np.abs(remainder.by_class) @ self.weights)
            for j, remainder in self.remainders.items()
        }

    def _screened(self) -> list[Pair]:
        """Rank pairs by how much of one's remainder, in one class, their cells explain.

        Only the largest remainders are tried, so the cost grows with the columns and not with
        their square.
        """
        features = list(self.remainders)
        sizes, width = np.array(list(self._sizes.values())), MAX_COARSE_BINS + 1
        if len(features) < 2:
            return []
        partners = np.stack([remainder.coarse.codes for remainder in self.remainders.values()])
        partners = (partners + width * np.arange(len(features))[:, None]) * width
        shape = len(features), width * width
        scores: dict[Pair, float] = {}
        for anchor in ranking(sizes)[:MAX_ANCHORS].tolist():
            j = features[anchor]
            weighted = self.remainders[j].by_class * self.weights
            values = weighted[np.argmax(self.prior * np.abs(weighted).sum(axis=1))]
            cells = (partners + self.remainders[j].coarse.codes).ravel()
            rows = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
            sums = np.bincount(cells, np.tile(values, len(features)), rows.size).reshape(shape)
            by_chance = np.count_nonzero(rows, axis=1) * np.mean(values**2)
            explained = (sums**2 / np.maximum(rows, 1)).sum(axis=1) - by_chance
            for partner in ranking(explained * len(values))[:MAX_CANDIDATES].tolist():
                if partner != anchor and explained[partner] > 0:
                    pair = min(j, features[partner]), max(j, features[partner])
                    scores[pair] = scores.get(pair, 0.0) + explained[partner] ** 0.5
        return sorted(scores, key=lambda pair: (-scores[pair], pair))

    def _measured(self, j: int, k: int) -> Interaction:
        first, second = self.remainders[j].coarse, self.remainders[k].coarse
        shape, n_cells = (len(first), len(second)), len(first) * len(second)
        cells = first.codes * len(second) + second.codes
        both = self.remainders[j].by_class + self.remainders[k].by_class
        rows, mass = np.bincount(cells, None, n_cells), np.bincount(cells, self.weights, n_cells)
        means = ratio(sums_by_bin(cells, n_cells, both * self.weights), mass)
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
