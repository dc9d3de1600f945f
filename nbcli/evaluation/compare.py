"""Cross-validation of several models on the same folds."""

import math
import time
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from nbcli.core.arrays import Array
from nbcli.core.rows import Rows
from nbcli.data.roles import detect
from nbcli.data.schema import Schema
from nbcli.data.table import Table
from nbcli.errors import NbcliError, SpecError, shown
from nbcli.evaluation.entries import entries
from nbcli.evaluation.gates import metric_named
from nbcli.evaluation.metrics import METRICS, Predictions, measure
from nbcli.evaluation.schemes import Scheme, scheme_of
from nbcli.evaluation.significance import Lead, corrected_test
from nbcli.learning.dataset import Dataset
from nbcli.learning.folds import Fold, Shared, splits
from nbcli.learning.information import warn_of_leaks
from nbcli.learning.options import applied, warn_of_unused
from nbcli.learning.policy import Policy
from nbcli.learning.train import Fitted, learn
from nbcli.messages import notice, progress, warn
from nbcli.parallel import Workers
from nbcli.settings import Settings


@dataclass(frozen=True)
class Result:
    """One entry. `metrics` are pooled over all tested rows, and `by_fold` are each fold's own."""

    name: str
    settings: Settings
    metrics: dict[str, float]
    by_fold: dict[str, Array]
    predictions: Predictions  # of the tested rows, fold after fold

    def spread(self, metric: str) -> float:
        """The standard deviation between folds."""
        known = self.by_fold[metric][~np.isnan(self.by_fold[metric])]
        return float(known.std(ddof=1)) if len(known) > 1 else math.nan


@dataclass(frozen=True)
class Comparison:
    """`results` are ranked by `metric`. `skipped` says why an entry could not run. `tested` has
    the repeat, the fold and the index of each row of a result's predictions, (3, rows)."""

    schema: Schema
    policy: Policy
    scheme: Scheme
    metric: str
    results: list[Result]
    skipped: dict[str, str]
    lead: Lead | None
    tested: Array

    @property
    def best(self) -> Result:
        """The first in the ranking, the majority baseline aside."""
        return next((own for own in self.results if own.name != "majority"), self.results[0])

    @property
    def n_rows(self) -> int:
        """How many rows each repeat tests."""
        return self.tested.shape[1] // len(self.scheme.folds)


@dataclass
class _Run:
    """An entry while it is being tested."""

    given: Settings
    settings: Settings
    whole: Shared
    policy: Policy
    parts: list[Predictions] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)

    def test(self, fold: Fold) -> Fitted:
        """Train on one fold's training rows, and predict its others."""
        start = time.perf_counter()
        borrowed = fold.borrowed
        fitted = learn(fold, self.settings)
        log_prior = fitted.widened(fitted.model.network.log_prior)
        parts = fold.tested.data.map(partial(_predictions, fitted, self.policy, log_prior))
        self.parts.append(Predictions.joined(list(parts)))
        self.seconds.append(time.perf_counter() - start + fold.borrowed - borrowed)
        return fitted


def compare(table: Table, settings: Settings, workers: Workers) -> Comparison:
    """Cross-validate every entry. One that cannot run is left out, unless none can."""
    if settings.classes is not None:
        raise SpecError("Latent classes (--classes) have no labels to be compared with.")
    metric = settings.metric or ("cost" if settings.costs else "accuracy")
    metric = metric_named(metric, "--metric", bool(settings.costs))
    failures: dict[str, NbcliError] = {}
    runs = _prepare(table, settings, workers, failures)
    _require_one(runs, failures)
    first = next(iter(runs.values()))
    schema = first.whole.data.schema
    warn_of_unused([(run.given, run.whole.data.schema) for run in runs.values()])
    labels = np.concatenate(list(first.whole.data.map(_usable_labels, "Reading")))
    scheme = scheme_of(table, labels, schema.classes, settings)
    tested = _cross_validate(runs, scheme, failures)
    for name, error in failures.items():
        warn(f"{name} is left out. {error}")
    finish = partial(_result, losses=first.policy.losses)
    results = list(Workers(workers.jobs if workers.client is None else 1).map(finish, runs.items()))
    results.sort(key=partial(_rank, metric))
    lead = None
    if len(results) > 1:
        by_fold = [result.by_fold[metric] for result in results[:2]]
        lead = corrected_test(by_fold[0] - by_fold[1], scheme.n_folds, scheme.past_only)
    skipped = {name: str(error) for name, error in failures.items()}
    return Comparison(schema, first.policy, scheme, metric, results, skipped, lead, tested)


def _prepare(
    table: Table, settings: Settings, workers: Workers, failures: dict[str, NbcliError]
) -> dict[str, _Run]:
    runs, shared = {}, list[Shared]()
    for name, given in entries(settings).items():
        try:
            own = applied(given)
            schema = detect(table, own)
            whole = next((known for known in shared if known.data.schema == schema), None)
            if whole is None:
                data = Dataset.of_table(table, schema, workers).held()
                shared.append(whole := Shared(data, weighted=schema.weight is not None))
            runs[name] = _Run(given, own, whole, Policy.of(schema, own))
        except NbcliError as error:
            failures[name] = error
    if len({run.whole.data.schema.classes for run in runs.values()}) > 1:
        raise SpecError("The variants declare different classes.", "Set values at the top.")
    return runs


def _require_one(runs: dict[str, _Run], failures: dict[str, NbcliError]) -> None:
    """The majority class alone is no comparison, so then the first failure is the error."""
    if failures and not runs.keys() - {"majority"}:
        raise next(iter(failures.values()))


def _cross_validate(
    runs: dict[str, _Run], scheme: Scheme, failures: dict[str, NbcliError]
) -> Array:
    tested: list[Array] = []
    with progress("Comparing", len(scheme.folds) * scheme.n_folds * len(runs), "fits") as advance:
        for repeat, assigned in enumerate(scheme.folds):
            for number, split in enumerate(splits(assigned, scheme.past_only)):
                folds: dict[int, Fold] = {}
                for position, (name, run) in enumerate(list(runs.items())):
                    try:
                        if id(run.whole) not in folds:
                            folds[id(run.whole)] = Fold.of(run.whole, split)
                        fitted = run.test(folds[id(run.whole)])
                    except NbcliError as error:
                        failures[name] = error
                        del runs[name]
                        _require_one(runs, failures)
                        continue
                    if not tested:
                        _remark(name, fitted, position == 0)
                    advance(1, name)
                tested.append(np.stack(np.broadcast_arrays(repeat, number, split.test)))
    return np.concatenate(tested, axis=1)


def _remark(name: str, fitted: Fitted, is_first: bool) -> None:
    for note in fitted.model.learned.notes:
        notice(f"{shown(name)}: {note}")
    if is_first:
        warn_of_leaks(fitted.model)


def _usable_labels(rows: Rows) -> Array:
    return np.where(rows.usable, rows.labels, -1)


def _predictions(fitted: Fitted, policy: Policy, log_prior: Array, rows: Rows) -> Predictions:
    outcome = policy.decide(fitted.scores(rows), log_prior)
    return Predictions(rows.labels, outcome.posteriors, outcome.decisions, rows.mass)


def _result(entry: tuple[str, _Run], losses: Array | None) -> Result:
    name, run = entry
    folds = [measure(part, losses) | {"seconds": own} for part, own in zip(run.parts, run.seconds)]
    pooled, run.parts = Predictions.joined(run.parts), []
    metrics = measure(pooled, losses) | {"seconds": sum(run.seconds)}
    by_fold = {metric: np.array([fold[metric] for fold in folds]) for metric in metrics}
    return Result(name, run.settings, metrics, by_fold, pooled)


def _rank(metric: str, result: Result) -> tuple[float, float]:
    """Log loss breaks ties."""
    value = result.metrics[metric] * (-1 if METRICS[metric][1] else 1)
    return math.inf if math.isnan(value) else round(value, 12), round(
        result.metrics["log_loss"], 12
    )
