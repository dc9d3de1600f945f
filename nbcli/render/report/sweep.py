"""One class against the rest at every threshold: the figures behind the curves."""

from dataclasses import dataclass

import numpy as np

from nbcli.core.arrays import Array, ratio
from nbcli.evaluation.metrics import Predictions

STEPS = 300  # points kept for each unit of a curve's length


@dataclass(frozen=True)
class Sweep:
    """The weights of the true and the false positives at each threshold.

    The `thresholds` fall from infinity through each distinct posterior.
    """

    thresholds: Array
    true_positives: Array
    false_positives: Array

    @classmethod
    def of(cls, rows: Predictions, positive: int) -> "Sweep":
        """Sweep the posteriors of the class with this code."""
        scores = np.ascontiguousarray(rows.posteriors[:, positive])
        order = np.argsort(-scores)
        order = order[rows.weights[order] > 0]
        scores, weights = scores[order], rows.weights[order]
        last = np.flatnonzero(np.diff(scores, append=-np.inf))
        is_positive = rows.labels[order] == positive
        sums = np.cumsum([weights * is_positive, weights * ~is_positive], axis=1)[:, last]
        return cls(np.append(np.inf, scores[last]), *np.pad(sums, ((0, 0), (1, 0))))

    @property
    def selected(self) -> Array:
        """The weight of all rows that reach each threshold."""
        return self.true_positives + self.false_positives

    def roc(self) -> tuple[Array, Array]:
        """Give the false and the true positive rates."""
        false, true = self.false_positives, self.true_positives
        return false / false[-1], true / true[-1]

    def auc(self) -> float:
        """Give the area under the ROC curve."""
        return float(np.trapezoid(*self.roc()[::-1]))

    def precision_recall(self) -> tuple[Array, Array]:
        """Give recall and precision. Where no row is selected, precision is 1 by convention."""
        recall = self.true_positives / self.true_positives[-1]
        return recall, ratio(self.true_positives, self.selected, 1.0)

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
    for truth, picked in ((positive, sweep.true_positives), (negative, sweep.false_positives)):
        total += picked[at] * losses[truth, positive]
        total += (picked[-1] - picked[at]) * losses[truth, negative]
    return total / rows.weights.sum()


def error_by_coverage(rows: Predictions) -> tuple[Array, Array]:
    """Give the share of the rows that reach each highest posterior, and the error among those."""
    highest, _, hits = rows.confidence()
    sure = Predictions(np.where(hits, 0, 1), highest[:, None], rows.decisions, rows.weights)
    sweep = Sweep.of(sure, 0)
    decided = sweep.selected[1:]
    return decided / decided[-1], sweep.false_positives[1:] / decided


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
