"""Cross-validation of several models on the same folds."""

import math
import operator
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array, ratio
from nbcli.evaluation.entries import BASELINE, entries
from nbcli.evaluation.gates import Verdict, gates, metric_named
from nbcli.evaluation.metrics import Predictions, described, pooled
from nbcli.evaluation.schemes import (
    REPEATS_SAMPLE_ROWS,
    STRATIFIED,
    Scheme,
    labels_and_keys,
    remark_on_repeats,
    require_one_folding,
    scheme_of,
)
from nbcli.evaluation.significance import Lead, corrected_test
from nbcli.evaluation.validation import Entry, Trial, tested_rows, trials
from nbcli.learning.columns import schema_for
from nbcli.learning.dataset import Dataset
from nbcli.learning.folds import CountedRows
from nbcli.learning.leaks import warn_of_leaks
from nbcli.learning.options import applied, warn_of_unused
from nbcli.learning.policy import Policy
from nbcli.settings import PROMISE, Settings, changed, in_groups, replaced
from nbcli.support.errors import NbcliError, SpecError
from nbcli.support.messages import warn
from nbcli.support.parallel import Workers
from nbcli.tables.table import ParsedTable


@dataclass(frozen=True)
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


@dataclass(frozen=True)
class Comparison:
    """The `results`, ranked by `metric`. `skipped` says why an entry could not run, and `verdicts`
    are those of the gates on the best."""

    schema: Schema
    policy: Policy
    scheme: Scheme
    metric: str
    results: list[Result]
    skipped: dict[str, str]
    lead: Lead | None
    unranked: str | None = None  # the baseline, where the others keep a promise that it cannot
    verdicts: tuple[Verdict, ...] = ()

    @property
    def best(self) -> Result:
        """The first in the ranking, the majority baseline aside."""
        return next((found for found in self.results if found.name != BASELINE), self.results[0])

    @property
    def has_clear_winner(self) -> bool:
        """Whether the best model leads all others by more than noise."""
        return self.best is self.results[0] and self.lead is not None and self.lead.is_significant

    @cached_property
    def tested(self) -> Array:
        """The repeat, the fold and the index of each row of a result's predictions, (3, rows)."""
        return tested_rows(self.scheme)

    @property
    def n_rows(self) -> int:
        """How many rows each repeat tests."""
        return int(np.count_nonzero(self.scheme.folds[0] >= 0))

    @property
    def failures(self) -> list[str]:
        """The message of each gate that failed."""
        return [f"{self.best.name}'s {gate.failure}" for gate in self.verdicts if gate.failure]


def compare(table: ParsedTable, settings: Settings, workers: Workers) -> Comparison:
    """Cross-validate every entry. One that cannot run is left out, unless none can."""
    if settings.classes is not None:
        raise SpecError("Latent classes (--classes) have no labels to be compared with.")
    require_one_folding(settings)
    running, failures = _prepare(table, settings, workers)
    _require_one(running, failures)
    first = next((entry for name, entry in running.items() if name != BASELINE), None)
    first = first or running[BASELINE]
    data, has_costs = first.rows.data, bool(settings.costs)
    metric = settings.metric or _default_metric(settings)
    metric = metric_named(metric, "--metric", has_costs, data.schema)
    limits = gates(settings, has_costs, data.schema)
    of_classes = tuple(name for name in (metric, *(gate.metric for gate in limits)) if ":" in name)
    running = {name: replace(entry, of_classes=of_classes) for name, entry in running.items()}
    warn_of_unused([(entry.given, entry.rows.data.schema) for entry in running.values()])
    scheme = scheme_of(table, labels_and_keys(data)[0], data.schema.classes, settings)
    sample = data.sample(REPEATS_SAMPLE_ROWS, settings.seed)
    remark_on_repeats(sample, scheme)
    warn_of_leaks(data.schema, sample)
    done = _run(running, failures, scheme, workers)
    threads = Workers(workers.jobs if workers.client is None else 1)
    measured = threads.map(lambda name: _result(name, running[name], done[name], scheme), running)
    results, lead = sorted(measured, key=lambda result: _rank(metric, result)), None
    aside = BASELINE if BASELINE in running and changed(settings, in_groups(PROMISE)) else None
    results.sort(key=lambda result: result.name == aside)
    if len(results) > 1 and results[1].name != aside:
        by_fold = [result.by_fold[metric] for result in results[:2]]
        lead = corrected_test(by_fold[0] - by_fold[1], scheme.n_folds, scheme.past_only)
    skipped = {name: str(error) for name, error in failures.items()}
    found = Comparison(data.schema, first.policy, scheme, metric, results, skipped, lead, aside)
    verdicts = tuple(gate.verdict(found.best.metrics[gate.metric]) for gate in limits)
    return replace(found, verdicts=verdicts)


def _default_metric(settings: Settings) -> str:
    """Name what ranks the models. Under a promise, that is what is left to gain beside it."""
    if settings.max_error is not None:
        return "coverage"
    if settings.min_precision:
        return f"recall:{next(iter(settings.min_precision))}"
    if settings.min_recall:
        return f"precision:{next(iter(settings.min_recall))}"
    return "cost" if settings.costs else "accuracy"


def _prepare(
    table: ParsedTable, settings: Settings, workers: Workers
) -> tuple[dict[str, Entry], dict[str, NbcliError]]:
    """Make the entries. Those that read the table alike share its encoded rows."""
    ready, failures, shared = {}, {}, list[CountedRows]()
    compared = entries(settings)
    has_em = any(given.em for given in (settings, *compared.values()))
    for name, given in compared.items():
        try:
            used = applied(given)
            schema = schema_for(table, replaced(used, em=used.em or has_em))
            policy = Policy.of(schema, used)
            rows = next((known for known in shared if known.data.schema == schema), None)
            if rows is None:
                shared.append(rows := CountedRows(Dataset.of_table(table, schema, workers).held()))
        except NbcliError as error:
            failures[name] = error
            continue
        if name == BASELINE:  # it has no threshold to choose
            used = replaced(used, **dict.fromkeys(in_groups(PROMISE)))
        ready[name] = Entry(given, used, rows, policy)
    if len({rows.data.schema.classes for rows in shared}) > 1:
        raise SpecError("The variants declare different classes.", "Set values at the top.")
    return ready, failures


def _run(
    running: dict[str, Entry], failures: dict[str, NbcliError], scheme: Scheme, workers: Workers
) -> dict[str, list[Trial]]:
    """Give each entry's trials. An entry that fails moves from `running` to `failures`."""
    done: dict[str, list[Trial]] = {name: [] for name in running}
    for fold in trials(running, scheme, workers):
        for name, trial in fold.items():
            if isinstance(trial, Trial):
                done[name].append(trial)
            elif running.pop(name, None):
                failures[name] = trial
                _require_one(running, failures)
    for name, error in failures.items():
        warn(f"{name} is left out. {error}")
    return done


def _require_one(running: dict[str, Entry], failures: dict[str, NbcliError]) -> None:
    """The majority class alone is no comparison, so then the first failure is the error."""
    if failures and not running.keys() - {BASELINE}:
        raise next(iter(failures.values()))


def _result(name: str, entry: Entry, done: list[Trial], scheme: Scheme) -> Result:
    by_fold = {key: np.array([trial.metrics[key] for trial in done]) for key in done[0].metrics}
    parts = ranked = [trial.predictions for trial in done]
    if scheme.name != STRATIFIED or all(_is_prior(trial).all() for trial in done):
        common = np.mean([trial.prior for trial in done], axis=0)
        ranked = [_under_prior(common, trial) for trial in done]
    sums = reduce(operator.add, (trial.sums for trial in done))
    metrics = pooled(ranked, sums, entry.policy, entry.of_classes, entry.is_large)
    metrics["seconds"] = float(by_fold["seconds"].sum())
    return Result(name, entry.settings, metrics, by_fold, parts)


def _is_prior(trial: Trial) -> Array:
    return (np.abs(trial.predictions.posteriors - trial.prior) < 1e-12).all(axis=1)


def _under_prior(common: Array, trial: Trial) -> Predictions:
    """Move a fold's posteriors to the prior that all folds share, so that they can be ranked.

    A fold that holds out more of a class is trained on less of it, so pooled as they are, the
    posteriors would rank that class's rows too low.
    """
    moved = ratio(trial.predictions.posteriors, trial.prior, 1.0) * common
    moved /= moved.sum(axis=1, keepdims=True)
    moved[_is_prior(trial)] = common
    return replace(trial.predictions, posteriors=moved)


def _rank(metric: str, result: Result) -> tuple[float, float]:
    """Give the key that sorts the best first. Log loss breaks ties."""
    value = result.metrics[metric] * (-1 if described(metric).more_is_better else 1)
    value = math.inf if math.isnan(value) else value
    return round(value, 12), round(result.metrics["log_loss"], 12)
