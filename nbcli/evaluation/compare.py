"""Cross-validation of several models on the same folds."""

import itertools
import math
import operator
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from typing import NamedTuple

import numpy as np

from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array, ratio, softmax
from nbcli.evaluation.entries import BASELINE, Entry, grouped_entries, prepared
from nbcli.evaluation.gates import Gate, gates, metric_named
from nbcli.evaluation.metrics import FAIRNESS_METRICS, Predictions, Sums, described, pooled
from nbcli.evaluation.promises import choose_operating_point, predictions_of
from nbcli.evaluation.schemes import STRATIFIED, Scheme, known_scheme, scheme_of, warn_of_counts
from nbcli.evaluation.significance import Lead, corrected_test
from nbcli.learning.entities import find_entity, grouped
from nbcli.learning.folds import SAMPLE_ROWS, Fold, cross_validate
from nbcli.learning.leaks import warn_of_leaks
from nbcli.learning.options import warn_of_unused
from nbcli.learning.policy import Policy
from nbcli.learning.train import learn
from nbcli.settings import PROMISE, Settings, changed, in_groups
from nbcli.support.errors import NbcliError, SpecError, shown
from nbcli.support.frozen import frozen
from nbcli.support.messages import notice, progress, warn
from nbcli.support.parallel import Workers
from nbcli.tables.table import ParsedTable

MIN_ROWS_FOR_STEPPED_AUC = 200_000  # where sorting the posteriors takes a good part of the time
Measure = Callable[[list[Predictions], Sums, Policy], dict[str, float]]


class _FoldResult(NamedTuple):
    """One entry's result on one fold. `prior` is what its model gives a row with no values."""

    predictions: Predictions
    sums: Sums
    metrics: dict[str, float]
    prior: Array
    notes: tuple[str, ...]


@frozen
class Result:
    """One entry's `metrics`, pooled over all tested rows, and those `by_fold`."""

    name: str
    settings: Settings
    metrics: dict[str, float]
    by_fold: dict[str, Array]
    parts: list[Predictions]  # of each fold's tested rows

    @cached_property
    def predictions(self) -> Predictions:
        """The predictions for all tested rows, fold after fold."""
        return Predictions.joined(self.parts)

    def spread(self, metric: str) -> float:
        """Give a metric's standard deviation between folds."""
        known = self.by_fold[metric][~np.isnan(self.by_fold[metric])]
        return float(known.std(ddof=1)) if len(known) > 1 else math.nan


@dataclass
class Comparison:
    """The `results`, ranked by `metric`. `skipped` says why an entry could not run, and `verdicts`
    are those of the gates on the best."""

    schema: Schema
    policy: Policy
    scheme: Scheme
    metric: str
    results: list[Result]
    skipped: dict[str, str]
    unranked: str | None = None  # the baseline, where the others keep a promise that it cannot
    lead: Lead | None = None
    verdicts: Sequence[Gate] = ()
    entity: str | None = None  # the column that was found to name entities, and made the folds
    known: dict[str, Result] = field(default_factory=dict)  # on further rows of known entities

    @property
    def best(self) -> Result:
        """The first in the ranking, the majority baseline aside."""
        return next((found for found in self.results if found.name != BASELINE), self.results[0])

    @property
    def has_clear_winner(self) -> bool:
        """Whether the best model leads all others by more than noise."""
        return self.best is self.results[0] and self.lead is not None and self.lead.significant

    @property
    def n_folds(self) -> int:
        """How many folds a repeat has."""
        return self.scheme.plans[0].n_folds

    @property
    def n_rows(self) -> int:
        """How many rows each repeat tests."""
        return int(np.count_nonzero(self.scheme.plans[0].folds >= 0))

    @property
    def failures(self) -> list[str]:
        """The message of each gate that failed."""
        return [f"{self.best.name}'s {gate.failure}" for gate in self.verdicts if gate.failure]


def compare(table: ParsedTable, settings: Settings) -> Comparison:
    """Cross-validate every entry. One that cannot run is left out, unless none can."""
    if settings.classes is not None:
        raise SpecError("Latent classes (--classes) have no labels to be compared with.")
    running, failures = prepared(table, settings)
    _require_one(running, failures)
    first = next((entry for name, entry in running.items() if name != BASELINE), None)
    first = first or running[BASELINE]
    data, has_costs = first.data, bool(settings.costs)
    metric = settings.metric or _default_metric(settings)
    metric = metric_named(metric, "--metric", has_costs, data.schema)
    # A spec may hold gates on fairness too, since `evaluate` reads the same spec.
    limits = [
        g for g in gates(settings, has_costs, data.schema) if g.metric not in FAIRNESS_METRICS
    ]
    of_classes = tuple(name for name in (metric, *(gate.metric for gate in limits)) if ":" in name)
    warn_of_unused([(entry.given, entry.data.schema) for entry in running.values()])
    entity = find_entity(table, data, settings)
    if entity is not None:
        running = grouped_entries(running, table, entity)
        data = grouped(data, table, entity, first.settings)
    scheme, sample = scheme_of(table, data, settings), data.sample(SAMPLE_ROWS, settings.seed)
    warn_of_counts(sample)
    warn_of_leaks(data.schema, sample)
    measure = partial(
        pooled, of_classes=of_classes, in_steps=data.n_rows >= MIN_ROWS_FOR_STEPPED_AUC
    )
    measured = _run(running, failures, scheme, measure)
    for name, error in failures.items():
        warn(f"{name} is left out. {error}")
    aside = BASELINE if BASELINE in running and changed(settings, in_groups(PROMISE)) else None
    results = sorted(measured.values(), key=lambda x: (x.name == aside, _rank(metric, x)))
    skipped = {name: str(error) for name, error in failures.items()}
    found = Comparison(data.schema, first.policy, scheme, metric, results, skipped, aside)
    if len(results) > 1 and results[1].name != aside:
        differences = results[0].by_fold[metric] - results[1].by_fold[metric]
        found.lead = corrected_test(differences, found.n_folds, bool(settings.time_column))
    found.verdicts = [gate.judged(found.best.metrics[gate.metric]) for gate in limits]
    if entity is not None and settings.fold_column is None:
        found.entity, known = entity, known_scheme(data, settings, found.n_folds)
        with suppress(NbcliError):  # every model may fail on these folds, as a promise can
            found.known = _run(running, {}, known, measure) if known.plans[0].n_folds else {}
    return found


def _default_metric(settings: Settings) -> str:
    """Name what ranks the models. Under a promise, that is what is left to gain beside it."""
    if settings.max_error is not None:
        return "coverage"
    if settings.min_precision:
        return f"recall:{next(iter(settings.min_precision))}"
    if settings.min_recall:
        return f"precision:{next(iter(settings.min_recall))}"
    return "cost" if settings.costs else "accuracy"


def _run(
    running: dict[str, Entry], failures: dict[str, NbcliError], scheme: Scheme, measure: Measure
) -> dict[str, Result]:
    """Give each entry's result. One that fails moves from `running` to `failures`."""
    done: dict[str, list[_FoldResult]] = {name: [] for name in running}
    datasets = {id(entry.data): entry.data for entry in running.values()}.values()

    def test_all(fold: Fold) -> dict[str, _FoldResult]:
        found = {}
        for name, entry in list(running.items()):
            if entry.data.schema == fold.schema:
                advance(0, f"fold {fold.number + 1}: {name}")
                try:
                    found[name] = _test(entry, fold, measure)
                except NbcliError as error:
                    running.pop(name, None)
                    failures.setdefault(name, error)
        return found

    total = len(datasets) * sum(plan.n_folds for plan in scheme.plans)
    with progress("Comparing", total, "folds") as advance:
        for data, plan in itertools.product(datasets, scheme.plans):
            for found in cross_validate(data, plan, test_all, "Comparing"):
                _require_one(running, failures)
                for name, result in found.items():
                    done[name].append(result)
                advance(1)
    for name in running:
        for note in done[name][0].notes:
            notice(f"{shown(name)}: {note}")
    threads = Workers(data.workers.jobs if data.workers.client is None else 1)
    results = threads.map(
        lambda name: _result(name, running[name], done[name], scheme, measure), running
    )
    return dict(zip(running, results))


def _test(entry: Entry, fold: Fold, measure: Measure) -> _FoldResult:
    start = time.perf_counter() + sum(fold.saved)
    fitted = learn(fold, entry.settings)
    point = choose_operating_point(fitted, fold)
    policy = entry.policy if point is None else replace(entry.policy, threshold=point.threshold)
    rows = predictions_of(fitted, policy, fold.tested)
    seconds, sums = time.perf_counter() + sum(fold.saved) - start, Sums.of(rows, policy)
    metrics = measure([rows], sums, policy) | {"seconds": seconds}
    prior = softmax(fitted.log_prior) if policy.priors is None else policy.priors
    return _FoldResult(rows, sums, metrics, prior, fitted.model.learned.notes)


def _require_one(running: dict[str, Entry], failures: dict[str, NbcliError]) -> None:
    """The majority class alone is no comparison, so then the first failure is the error."""
    if failures and not running.keys() - {BASELINE}:
        raise next(iter(failures.values()))


def _result(
    name: str, entry: Entry, done: list[_FoldResult], scheme: Scheme, measure: Measure
) -> Result:
    by_fold = {key: np.array([fold.metrics[key] for fold in done]) for key in done[0].metrics}
    parts = ranked = [fold.predictions for fold in done]
    if scheme.name != STRATIFIED or all(_is_prior(fold).all() for fold in done):
        common = np.mean([fold.prior for fold in done], axis=0)
        ranked = [_under_prior(common, fold) for fold in done]
    sums = reduce(operator.add, (fold.sums for fold in done))
    metrics = measure(ranked, sums, entry.policy)
    metrics["seconds"] = float(by_fold["seconds"].sum())
    return Result(name, entry.settings, metrics, by_fold, parts)


def _is_prior(fold: _FoldResult) -> Array:
    return (np.abs(fold.predictions.posteriors - fold.prior) < 1e-12).all(axis=1)


def _under_prior(common: Array, fold: _FoldResult) -> Predictions:
    """Move a fold's posteriors to the prior that all folds share, so that they can be ranked.

    A fold that holds out more of a class is trained on less of it, so pooled as they are, the
    posteriors would rank that class's rows too low.
    """
    moved = ratio(fold.predictions.posteriors, fold.prior, 1.0) * common
    moved /= moved.sum(axis=1, keepdims=True)
    moved[_is_prior(fold)] = common
    return replace(fold.predictions, posteriors=moved)


def _rank(metric: str, result: Result) -> tuple[float, float]:
    """Give the key that sorts the best first. Log loss breaks ties."""
    value = result.metrics[metric] * (-1 if described(metric).more_is_better else 1)
    value = math.inf if math.isnan(value) else value
    return round(value, 12), round(result.metrics["log_loss"], 12)
