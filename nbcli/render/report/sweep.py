"""One class against the rest at every threshold: the figures behind the curves."""

from dataclasses import dataclass

import numpy as np

from nbcli.core.arrays import Array
from nbcli.evaluation.metrics import Predictions

STEPS = 300  # points kept for each unit of a curve's length


@dataclass(frozen=True)
class Sweep:
    """The `thresholds` fall from infinity through each distinct posterior. `hits` and `alarms`
    are the weights of the class's rows, and of the others, whose posterior is at least that."""

    thresholds: Array
    hits: Array
    alarms: Array

    @classmethod
    def of(cls, rows: Predictions, positive: int) -> "Sweep":
        """Sweep the posteriors of the class with this code."""
        scores = np.ascontiguousarray(rows.posteriors[:, positive])
        order = np.argsort(-scores)
        order = order[rows.weights[order] > 0]
        scores, weights, is_hit = scores[order], rows.weights[order], rows.labels[order] == positive
        last = np.flatnonzero(np.diff(scores, append=-np.inf))
        hits, alarms = (
            np.append(0.0, np.cumsum(weights * side)[last]) for side in (is_hit, ~is_hit)
        )
        return cls(np.append(np.inf, scores[last]), hits, alarms)

    def roc(self) -> tuple[Array, Array]:
        """Give the false and the true positive rates."""
        return self.alarms / self.alarms[-1], self.hits / self.hits[-1]

    def precision_recall(self) -> tuple[Array, Array]:
        """Give recall and precision. Where no row is picked, precision is 1 by convention."""
        precision = self.hits[1:] / (self.hits[1:] + self.alarms[1:])
        return self.hits / self.hits[-1], np.append(1.0, precision)

    def average_precision(self) -> float:
        """Give the mean precision at the rows of the class."""
        recall, precision = self.precision_recall()
        return float(np.diff(recall) @ precision[1:])


def costs(rows: Predictions, positive: int, losses: Array, thresholds: Array) -> Array:
    """Give the mean cost of deciding one of two classes where its posterior reaches each
    threshold, and else the other. A label that the model never saw costs 1."""
    known, negative = rows.labels < 2, 1 - positive
    sweep = Sweep.of(rows[known], positive)
    at = np.searchsorted(-sweep.thresholds, -thresholds, "right") - 1
    total = np.full(len(thresholds), float(rows.weights[~known].sum()))
    for truth, picked in ((positive, sweep.hits), (negative, sweep.alarms)):
        total += picked[at] * losses[truth, positive]
        total += (picked[-1] - picked[at]) * losses[truth, negative]
    return total / rows.weights.sum()


def error_by_coverage(rows: Predictions) -> tuple[Array, Array]:
    """Give the share of the rows that reach each highest posterior, and the error among those."""
    highest, _, hits = rows.confidence()
    sure = Predictions(np.where(hits, 0, 1), highest[:, None], rows.decisions, rows.weights)
    sweep = Sweep.of(sure, 0)
    decided = (sweep.hits + sweep.alarms)[1:]
    return decided / decided[-1], sweep.alarms[1:] / decided


def break_even(positive: int, losses: Array) -> float | None:
    """Give the posterior above which a class is the cheaper of two to decide (Elkan, 2001).

    >>> break_even(1, np.array([[0, 1], [4, 0]]))
    0.2
    """
    negative = 1 - positive
    alarm = losses[negative, positive] - losses[negative, negative]
    miss = losses[positive, negative] - losses[positive, positive]
    return float(alarm / (alarm + miss)) if min(alarm, miss) >= 0 and alarm + miss else None


def thinned(x: Array, y: Array) -> tuple[Array, Array]:
    """Keep enough points of a curve in the unit square that none is off by over 1 / `STEPS`."""
    length = np.append(0.0, np.cumsum(np.abs(np.diff(x)) + np.abs(np.diff(y))))
    moves = np.diff(np.floor(length * STEPS)) > 0
    kept = np.append(True, moves) | np.append(moves, True)
    return x[kept], y[kept]
