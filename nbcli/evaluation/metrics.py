"""How good predictions are."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nbcli.core.arrays import Array, ratio
from nbcli.core.decision import CLIP, first_best

CALIBRATION_BINS = 10

# Each metric's title, and whether more is better.
METRICS = {
    "accuracy": ("accuracy", True),
    "balanced_accuracy": ("balanced accuracy", True),
    "macro_f1": ("macro F1", True),
    "log_loss": ("log loss", False),
    "brier": ("Brier", False),
    "auc": ("AUC", True),
    "calibration_error": ("calibration error", False),
    "cost": ("cost", False),
    "seconds": ("seconds", False),
}


@dataclass(frozen=True)
class Predictions:
    """Labelled rows with their posteriors and decisions.

    The codes of `labels` and `decisions` both start with the posteriors' classes. Later labels
    are classes that the model never saw, and later decisions are no class, so both are mistakes.
    """

    labels: Array
    posteriors: Array
    decisions: Array
    weights: Array

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: Array | slice) -> "Predictions":
        return Predictions(*(part[index] for part in vars(self).values()))

    @classmethod
    def joined(cls, parts: list["Predictions"]) -> "Predictions":
        """The rows of all parts."""
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts))))

    def confusion(self, n_labels: int, n_decisions: int) -> Array:
        """The weight of each true class and decision, (labels, decisions)."""
        cells = self.labels.astype(np.intp) * n_decisions + self.decisions
        return np.bincount(cells, self.weights, n_labels * n_decisions).reshape(n_labels, -1)


@dataclass(frozen=True)
class Sums:
    """What adds up from fold to fold, weighted: all that is needed for any metric but AUC."""

    confusion: Array
    log_loss: float
    squared_error: float
    bins: Array  # see `_bins`

    @classmethod
    def of(cls, rows: Predictions, losses: Array | None) -> "Sums":
        """`losses` tell how many decisions there are."""
        k = rows.posteriors.shape[1]
        n_labels = max(k, int(rows.labels.max()) + 1)
        own = rows.posteriors[np.arange(len(rows)), np.minimum(rows.labels, k - 1)]
        own *= rows.labels < k
        squares = np.einsum("rc,rc->r", rows.posteriors, rows.posteriors)
        return cls(
            rows.confusion(n_labels, k if losses is None else losses.shape[1]),
            float(-rows.weights @ np.log(np.maximum(own, CLIP))),
            float(rows.weights @ (squares - 2 * own + 1)),
            _bins(rows),
        )

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(*map(operator.add, vars(self).values(), vars(other).values()))


def measure(rows: Predictions, losses: Array | None = None) -> dict[str, float]:
    """Every metric but time. One that these rows cannot give, as AUC with one class, is NaN."""
    return pooled([rows], Sums.of(rows, losses), losses)


def pooled(parts: Sequence[Predictions], sums: Sums, losses: Array | None) -> dict[str, float]:
    """As `measure`, for the rows of several parts, whose sums are known."""
    k, confusion = parts[0].posteriors.shape[1], sums.confusion
    truths, (_, recall, f1) = confusion.sum(axis=1), by_class(confusion, k)
    (_, stated, hits), total = sums.bins, truths.sum()
    found = {
        "accuracy": confusion[:k, :k].trace() / total,
        "balanced_accuracy": np.nanmean(recall),
        "macro_f1": np.nanmean(f1),
        "log_loss": sums.log_loss / total,
        # For two classes the convention is one class's squared error, which is half the sum.
        "brier": sums.squared_error / total / (2 if len(truths) == 2 else 1),
        "auc": _mean_auc(parts, truths[:k]),
        "calibration_error": np.abs(stated - hits).sum() / total,
    }
    if losses is not None:
        unseen = confusion[k:].sum()  # their mistakes are unnamed, so each costs 1
        found["cost"] = ((confusion[:k] * losses).sum() + unseen) / total
    return {name: float(value) + 0.0 for name, value in found.items()}


def by_class(confusion: Array, n_classes: int) -> tuple[Array, Array, Array]:
    """Each label's precision, recall and F1; NaN where there is nothing to divide by."""
    known = confusion[:, :n_classes]
    unseen = (0, len(confusion) - n_classes)
    right, decided = np.pad(known.diagonal(), unseen), np.pad(known.sum(axis=0), unseen)
    truths = confusion.sum(axis=1)
    f1 = ratio(2 * right, truths + decided, np.nan)
    return ratio(right, decided, np.nan), ratio(right, truths, np.nan), f1


def reliability(rows: Predictions) -> tuple[Array, Array, Array]:
    """In equal bins of the likeliest class's posterior: its mean, the share of rows that are of
    that class, and the weight of the rows."""
    mass, stated, hits = _bins(rows)
    return ratio(stated, mass), ratio(hits, mass), mass


def _bins(rows: Predictions) -> Array:
    """In each bin of `reliability`, the weighted sums of 1, of the posterior and of the hits."""
    likeliest, confidence = first_best(rows.posteriors), rows.posteriors.max(axis=1)
    bins = np.clip(
        np.ceil(confidence * CALIBRATION_BINS).astype(np.intp) - 1, 0, CALIBRATION_BINS - 1
    )
    summed = 1.0, confidence, likeliest == rows.labels
    return np.array([np.bincount(bins, rows.weights * own, CALIBRATION_BINS) for own in summed])


def _mean_auc(parts: Sequence[Predictions], truths: Array) -> float:
    """Each class against the rest, averaged over the classes that have rows."""
    classes = np.flatnonzero(truths > 0)
    if len(classes) < 2:
        return np.nan
    labels, first = np.concatenate([own.labels for own in parts]), parts[0].weights[0]
    is_even = all((own.weights == first).all() for own in parts)
    weights = None if is_even else np.concatenate([own.weights for own in parts])
    areas = [
        auc(np.concatenate([own.posteriors[:, c] for own in parts]), labels == c, weights)
        for c in (classes[1:] if len(truths) == 2 else classes)
    ]
    return float(np.mean(areas))


def auc(scores: Array, positive: Array, weights: Array | None = None) -> float:
    """The chance that a positive row outscores a negative one, with ties counting half.

    The scores are probabilities.

    >>> auc(np.array([0.1, 0.4, 0.4, 0.8]), np.array([False, False, True, True]))
    0.875
    """
    if weights is None:
        # A float ≥ 0 sorts as its bits do, which leaves room for the label in the lowest bit.
        keys = scores.view(np.uint64) << np.uint64(1)
        keys |= positive
        keys.sort()
        ranks = np.flatnonzero(keys & np.uint64(1) != 0)
        tied = keys[ranks[keys[ranks] - keys[ranks - 1] == 1]]
        low, middle, high = (
            keys.searchsorted(tied - np.uint64(1) + np.uint64(i)) for i in range(3)
        )
        own, others = len(ranks), len(keys) - len(ranks)
        wins = ranks.sum() - own * (own - 1) / 2 - (middle - low) @ (high - middle) / 2
        return float(wins / (own * others))
    order = np.argsort(scores)
    ranked, positive, weights = scores[order], positive[order], weights[order]
    below, positives = np.append(0.0, np.cumsum(weights * ~positive)), ranked[positive]
    sides = below[ranked.searchsorted(positives)] + below[ranked.searchsorted(positives, "right")]
    return float(weights[positive] @ sides / 2 / (weights[positive].sum() * below[-1]))
