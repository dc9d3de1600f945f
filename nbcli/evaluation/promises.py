"""Choosing the threshold that keeps a promise of precision, recall or error on new rows."""

from bisect import bisect_left
from functools import partial
from typing import get_args

import numpy as np

from nbcli.core.arrays import Array
from nbcli.core.duplicates import observations
from nbcli.core.folds import plan_folds
from nbcli.core.recoding import Recoding, Renumbering
from nbcli.core.rows import Rows
from nbcli.evaluation.metrics import Predictions
from nbcli.evaluation.proportions import share_with_interval
from nbcli.evaluation.thresholds import ScoredRows, safe_threshold
from nbcli.learning.dataset import Dataset
from nbcli.learning.folds import Fold, cross_validate, fold_keys
from nbcli.learning.model import TrainedModel
from nbcli.learning.policy import Policy, probability_text
from nbcli.learning.records.operating_point import OperatingPoint, Promise
from nbcli.learning.train import RecodedModel, learn
from nbcli.settings import flag
from nbcli.support.errors import DataError, counted, shown
from nbcli.support.messages import notice, warn

FOLDS = 5
ENOUGH_TESTED_ROWS = 200_000  # the further folds of a larger table are not run
MAX_ROWS_CHECKED_FOR_COPIES = 100_000
OFFERED_FIGURES = (0.999, 0.99, 0.98, 0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1)


def choose_operating_point(
    fitted: RecodedModel, data: Dataset, or_best: bool = False
) -> OperatingPoint | None:
    """Choose the threshold for the model of `data`, if its settings make a promise.

    A figure that cannot be met is an error, or with `or_best` gives way to the best that can.
    """
    settings = fitted.model.settings
    if (promise := next((p for p in get_args(Promise) if getattr(settings, p)), None)) is None:
        return None
    given, policy = getattr(settings, promise), Policy.of(data.schema, settings)
    figure = given if promise == "max_error" else max(given.values())
    held_out, final = _out_of_fold(fitted, data, policy, promise)
    threshold = safe_threshold(held_out, final, 1 - figure if promise == "max_error" else figure)
    name = None if policy.positive is None else policy.classes[policy.positive]
    if threshold is None:
        offers = _offers(held_out, final)
        if not (or_best and offers):
            raise _unmet(figure, name, held_out, offers)
        notice(f"Without the held-out rows {flag(promise)} is out of reach, so the best is tested.")
        threshold = offers[max(offers)]
    expected = {
        measure: share_with_interval(hits, weights, held_out.clusters)
        for measure, (hits, weights) in held_out.shares(threshold).items()
        if weights.any()
    }
    sizes = len(held_out.scores), fitted.model.learned.stats.n_rows
    return OperatingPoint(promise, figure, name, threshold, expected, *sizes)


def _offers(held_out: ScoredRows, final: ScoredRows) -> dict[float, float]:
    """Give the thresholds of the best share of hits that can be promised, and of a few lower."""
    find, best = partial(safe_threshold, held_out, final), 0.0
    for steps in (1_000, 10_000, 1_000_000):  # more digits are needed only close to 1
        best = bisect_left(range(1, steps), True, key=lambda i: find(i / steps) is None) / steps
        if best < 1 - 10 / steps:
            break
    shares = [best, *(share for share in OFFERED_FIGURES if share < best)][:4]
    offers: dict[float, float] = {}
    for share in filter(None, shares):
        if (found := find(share)) is not None and found not in offers.values():
            offers[share] = found
    return offers


def _unmet(
    figure: float, name: str | None, rows: ScoredRows, offers: dict[float, float]
) -> DataError:
    """Word the error of a promise that cannot be met, with what can be had and at what price."""
    setting, n_rows = flag(rows.promise), counted(len(rows.scores), "out-of-fold row")
    start = f"{setting} {shown(f'{figure:g}' if name is None else f'{name}={figure:g}')[1:-1]}"
    advice = "train on more rows, or with more informative columns."
    if not offers:
        return DataError(
            f"{start} cannot be met: {n_rows} can promise nothing.", advice.capitalize()
        )
    figures, prices = [f"{1 - x if name is None else x:.6g}" for x in offers], []
    for text, threshold in zip(figures, offers.values()):
        shares = {key: share_with_interval(*x)[0] for key, x in rows.shares(threshold).items()}
        other = "precision" if rows.promise == "min_recall" else "recall"
        if name is None:
            prices.append(f"{text} decides {shares['coverage']:.1%} of the rows")
        else:
            selects = f"{text} selects {shares['selected']:.1%} of the rows"
            prices.append(f"{selects}, with {other} {shares[other]:.1%}")
    return DataError(
        f"{start} cannot be met: the best {rows.promise[4:]} that {n_rows} can promise is "
        f"{figures[0]}.",
        hint=f"A looser figure has more coverage: {'; '.join(prices)}. Or {advice}",
    )


def _out_of_fold(
    fitted: RecodedModel, data: Dataset, policy: Policy, promise: Promise
) -> list[ScoredRows]:
    """Predict rows by models that never saw them, and by the final one."""
    settings = fitted.model.settings
    rng = np.random.default_rng(settings.seed)
    if data.n_rows <= MAX_ROWS_CHECKED_FOR_COPIES and not (rows := data.rows()).has_keys:
        rows = observations(rows, MAX_ROWS_CHECKED_FOR_COPIES, rng).rows
        data = Dataset.of_rows(rows, data.schema, data.workers)
    labels, groups, times = fold_keys(data, settings)
    plan = plan_folds(labels, FOLDS, rng, groups, times).last(ENOUGH_TESTED_ROWS)
    if not plan.n_folds:
        raise DataError("There is only one group, time or row, so none can be held out.")

    def predicted(fold: Fold) -> list[Predictions]:
        return [
            predictions_of(each, policy, fold.tested) for each in (learn(fold, settings), fitted)
        ]

    by_model = zip(*cross_validate(data, plan, predicted, "Choosing the threshold"))
    clusters = None if groups is None else groups[plan.tested]
    return [
        ScoredRows.of(promise, Predictions.joined(parts), policy, clusters) for parts in by_model
    ]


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
    scored = ScoredRows.of(point.promise, rows, policy, added.labelled().groups)
    hits, weights = scored.shares(point.threshold)[point.measure]
    share, low, high = share_with_interval(hits, weights, scored.clusters)
    if point.is_broken(low, high):
        warn(
            f"On the added rows, the threshold's {point.measure} was {share:.3f} ({low:.3f} to "
            f"{high:.3f}), where {point.figure:g} was promised. Train again to choose afresh."
        )


def _undone(change: Renumbering) -> Renumbering:
    codes, kept = np.full(change.size, -1), np.flatnonzero(change.codes >= 0)
    codes[change.codes[kept]] = kept
    return Renumbering(codes, len(change.codes))
