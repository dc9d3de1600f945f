"""Choosing the threshold that keeps a promise of precision, recall or error on new rows."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from nbcli.core.arrays import Array, ratio
from nbcli.core.decision import first_best, lowest_reaching
from nbcli.core.duplicates import observations
from nbcli.core.folds import plan_folds
from nbcli.core.recoding import Recoding, Renumbering
from nbcli.core.rows import Rows
from nbcli.evaluation.metrics import Predictions
from nbcli.evaluation.proportions import design_effect, effective_size, share_with_interval, wilson
from nbcli.learning.dataset import Dataset
from nbcli.learning.folds import Fold, cross_validate, fold_keys
from nbcli.learning.model import TrainedModel
from nbcli.learning.policy import Policy, probability_text
from nbcli.learning.records.operating_point import OperatingPoint, Promise
from nbcli.learning.train import RecodedModel, learn
from nbcli.settings import Settings, flag
from nbcli.support.errors import DataError, counted, shown
from nbcli.support.messages import notice, warn

FOLDS = 5
ENOUGH_TESTED_ROWS = 200_000  # the further folds of a larger table are not run
MAX_ROWS_CHECKED_FOR_COPIES = 100_000
Z_90 = 1.2815515655446004  # the normal quantile of a one-sided 90% bound


@dataclass(frozen=True)
class _Trials:
    """Rows as a promise sees them: the `scores` that a threshold cuts, and whether each row would
    be one of the `hits` if it were selected."""

    promise: Promise
    scores: Array
    hits: Array
    weights: Array

    @classmethod
    def of(cls, promise: Promise, rows: Predictions, policy: Policy) -> "_Trials":
        weights = rows.weights
        if policy.priors is not None:  # the promise is about rows in these proportions
            sizes = np.bincount(rows.labels, weights, len(policy.priors))
            weights = weights * ratio(policy.priors * sizes.sum(), sizes)[rows.labels]
        if policy.positive is None:
            hits = first_best(rows.posteriors) == rows.labels
            return cls(promise, rows.posteriors.max(axis=1), hits, weights)
        scores = rows.posteriors[:, policy.positive]
        return cls(promise, scores, rows.labels == policy.positive, weights)

    def lower_bounds(self, thresholds: Array, inflation: float) -> Array:
        """Bound the precision, the recall or the share of right decisions at each threshold."""
        order = np.argsort(-self.scores)
        reached = np.searchsorted(-self.scores[order], -lowest_reaching(thresholds), "right")
        weights, hits = self.weights[order], self.weights[order] * self.hits[order]
        right, mass, squares = (
            np.append(0.0, values.cumsum())[reached] for values in (hits, weights, weights**2)
        )
        if self.promise == "min_recall":
            mass, squares = hits.sum(), (hits**2).sum()
        sizes = effective_size(mass, squares) / inflation
        return wilson(np.minimum(ratio(right, mass), 1.0), sizes, Z_90)[0]

    def shares(self, threshold: float) -> dict[str, tuple[Array, Array]]:
        """Give the hits and the weights whose share each measure of a threshold is."""
        selected = self.scores >= lowest_reaching(threshold)
        if self.promise == "max_error":
            error = ~self.hits, self.weights * selected
            return {"error": error, "coverage": (selected, self.weights)}
        return {
            "precision": (self.hits, self.weights * selected),
            "recall": (selected, self.weights * self.hits),
            "selected": (selected, self.weights),
        }


def promise_of(settings: Settings) -> tuple[Promise, float] | None:
    """Give the promise that the settings ask for, with its figure."""
    if settings.max_error is not None:
        return "max_error", settings.max_error
    if settings.min_precision:
        return "min_precision", max(settings.min_precision.values())
    return ("min_recall", max(settings.min_recall.values())) if settings.min_recall else None


def choose_operating_point(
    fitted: RecodedModel, data: Dataset, or_best: bool = False
) -> OperatingPoint | None:
    """Choose the threshold for the model of `data`, if its settings make a promise.

    A figure that cannot be met is an error, or with `or_best` gives way to the best that can.
    """
    settings = fitted.model.settings
    if (asked := promise_of(settings)) is None:
        return None
    (promise, figure), policy = asked, Policy.of(data.schema, settings)
    held_out, final, groups = _out_of_fold(fitted, data, policy)
    trials = [_Trials.of(promise, rows, policy) for rows in (held_out, final)]
    wanted = 1 - figure if promise == "max_error" else figure
    threshold, best = _threshold(trials, wanted, 1.0)
    hits, weights = trials[0].shares(threshold)[promise[4:]]
    inflation = design_effect(weights * (hits - ratio(weights @ hits, weights.sum())), groups)
    if inflation > 1:
        threshold, best = _threshold(trials, wanted, inflation)
    name = None if policy.positive is None else policy.classes[policy.positive]
    if best < wanted and not (or_best and best > 0):
        raise _unmet(promise, figure, name, best, len(held_out))
    if best < wanted:
        notice(f"Without the held-out rows {flag(promise)} is out of reach, so the best is tested.")
    expected = {
        measure: share_with_interval(hits, weights, groups)
        for measure, (hits, weights) in trials[0].shares(threshold).items()
        if weights.any()
    }
    n_rows = fitted.model.learned.stats.n_rows
    return OperatingPoint(promise, figure, name, threshold, expected, len(held_out), n_rows)


def _threshold(trials: list[_Trials], wanted: float, inflation: float) -> tuple[float, float]:
    """Give the threshold whose bound meets a figure, or else comes nearest, and the best bound.

    The bound must also hold for the final model. Alike rows get a slightly different posterior in
    each fold, so a threshold can split them there, while that model takes all of them or none.
    """
    promise, thresholds = trials[0].promise, np.unique(trials[0].scores)
    bounds = np.min([each.lower_bounds(thresholds, inflation) for each in trials], axis=0)
    met = np.flatnonzero(bounds >= min(wanted, bounds.max()))
    place = met[-1] if promise == "min_recall" else met[0]
    is_everything = promise == "max_error" and place == 0
    return 0.0 if is_everything else min(float(thresholds[place]), 1.0), float(bounds.max())


def _unmet(
    promise: Promise, figure: float, name: str | None, best: float, n_rows: int
) -> DataError:
    digits = 3 if best < 0.99 else 4 if best < 0.999 else 6
    best = math.floor(best * 10**digits) / 10**digits
    asked = f"{figure:g}" if name is None else f"{name}={figure:g}"
    reachable = f"{1 - best if name is None else best:.{digits}f}"
    return DataError(
        f"{flag(promise)} {shown(asked)[1:-1]} cannot be met: the best {promise[4:]} that "
        f"{counted(n_rows, 'out-of-fold row')} can promise is {reachable}.",
        hint="Ask for that, or train on more rows or with more telling columns.",
    )


def _out_of_fold(
    fitted: RecodedModel, data: Dataset, policy: Policy
) -> tuple[Predictions, Predictions, Array | None]:
    """Predict rows by models that never saw them, and by the final one. Also give their groups."""
    settings = fitted.model.settings
    rng = np.random.default_rng(settings.seed)
    if data.n_rows <= MAX_ROWS_CHECKED_FOR_COPIES and not (
        settings.group_column or settings.time_column
    ):
        rows = observations(data.rows(), MAX_ROWS_CHECKED_FOR_COPIES, rng).rows
        data = Dataset.of_rows(rows, data.schema, data.workers)
    labels, groups, times = fold_keys(data, settings)
    plan = plan_folds(labels, FOLDS, rng, groups, times).last(ENOUGH_TESTED_ROWS)
    if not plan.n_folds:
        raise DataError("There is only one group, time or row, so none can be held out.")

    def predicted(fold: Fold) -> list[Predictions]:
        return [
            predictions_of(each, policy, fold.tested) for each in (learn(fold, settings), fitted)
        ]

    held_out, final = map(
        Predictions.joined, zip(*cross_validate(data, plan, predicted, "Choosing the threshold"))
    )
    return held_out, final, None if groups is None else groups[plan.tested]


def predictions_of(fitted: RecodedModel, policy: Policy, data: Dataset) -> Predictions:
    """Predict rows that are coded as the model's training rows were."""
    work = partial(_predictions, fitted, fitted.log_prior, policy)
    return Predictions.joined(list(data.map(work, "Predicting")))


def _predictions(fitted: RecodedModel, log_prior: Array, policy: Policy, rows: Rows) -> Predictions:
    outcome = policy.decide(fitted.scores(rows), log_prior)
    return Predictions(rows.labels, outcome.posteriors, outcome.decisions, rows.mass)


def review_operating_point(
    earlier: TrainedModel, model: TrainedModel, added: Rows | None = None
) -> None:
    """Say that a grown model keeps its threshold, and warn if that failed on the `added` rows.

    Those rows are under the grown model's schema. They are new to the earlier one, so they test it.
    """
    if (point := model.operating_point) is None:
        return
    notice(
        f"The threshold {probability_text(point.threshold)} is kept. It was chosen when the model "
        f"had {counted(point.model_rows, 'row')}, so check its {point.measure} on fresh rows with "
        "nbcli evaluate, or train on all the rows to choose afresh."
    )
    if added is None or not added.usable.any():
        return
    policy, forward = Policy.for_model(model), earlier.schema.recoding_to(model.schema)
    backward = Recoding(
        forward.classes and _undone(forward.classes),
        {j: _undone(change) for j, change in forward.features.items()},
    )
    fitted = RecodedModel(earlier, backward)
    rows = _predictions(fitted, fitted.log_prior, policy, added.labelled())
    hits, weights = _Trials.of(point.promise, rows, policy).shares(point.threshold)[point.measure]
    share, low, high = share_with_interval(hits, weights)
    if point.is_broken(low, high):
        warn(
            f"On the added rows, the threshold's {point.measure} was {share:.3f} ({low:.3f} to "
            f"{high:.3f}), where {point.figure:g} was promised. Train again to choose afresh."
        )


def _undone(change: Renumbering) -> Renumbering:
    codes, kept = np.full(change.size, -1), np.flatnonzero(change.codes >= 0)
    codes[change.codes[kept]] = kept
    return Renumbering(codes, len(change.codes))
