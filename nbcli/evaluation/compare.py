"""Cross-validation of several models on the same folds."""

import math
import operator
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from nbcli.core.arrays import Array
from nbcli.core.repeats import are_counts, has_copies
from nbcli.core.rows import Rows
from nbcli.data.detect.roles import detect
from nbcli.data.read.table import ParsedTable
from nbcli.data.schema import Schema
from nbcli.evaluation.entries import entries
from nbcli.evaluation.gates import metric_named
from nbcli.evaluation.metrics import METRICS, Predictions, pooled
from nbcli.evaluation.schemes import Scheme, scheme_of
from nbcli.evaluation.significance import Lead, corrected_test
from nbcli.evaluation.validation import Entry, Trial, tested_rows, trials
from nbcli.learning.dataset import Dataset
from nbcli.learning.folds import Shared
from nbcli.learning.options import applied, warn_of_unused
from nbcli.learning.policy import Policy
from nbcli.settings import Settings, replaced
from nbcli.support.errors import NbcliError, SpecError
from nbcli.support.messages import notice, warn
from nbcli.support.parallel import Workers

REPEATS_ROWS = 20_000  # that are looked at, to tell copies or a table of counts


@dataclass(frozen=True)
class Result:
    """One entry. `metrics` are pooled over all tested rows, and `by_fold` are each fold's own."""

    name: str
    settings: Settings
    metrics: dict[str, float]
    by_fold: dict[str, Array]
    parts: list[Predictions]  # of each fold's tested rows

    @cached_property
    def predictions(self) -> Predictions:
        """Of all tested rows, fold after fold."""
        return Predictions.joined(self.parts)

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


def compare(table: ParsedTable, settings: Settings, workers: Workers) -> Comparison:
    """Cross-validate every entry. One that cannot run is left out, unless none can."""
    if settings.classes is not None:
        raise SpecError("Latent classes (--classes) have no labels to be compared with.")
    metric = settings.metric or ("cost" if settings.costs else "accuracy")
    metric = metric_named(metric, "--metric", bool(settings.costs))
    running, failures = _prepare(table, settings, workers)
    _require_one(running, failures)
    first = next(iter(running.values()))
    schema = first.rows.data.schema
    warn_of_unused([(entry.given, entry.rows.data.schema) for entry in running.values()])
    labels = np.concatenate(list(first.rows.data.map(_usable_labels, "Reading")))
    scheme = scheme_of(table, labels, schema.classes, settings)
    _remark_on_repeats(first.rows.data, scheme, settings)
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
    threads = Workers(workers.jobs if workers.client is None else 1)
    unranked = threads.map(lambda name: _result(name, running[name], done[name]), running)
    results, lead = sorted(unranked, key=lambda result: _rank(metric, result)), None
    if len(results) > 1:
        by_fold = [result.by_fold[metric] for result in results[:2]]
        lead = corrected_test(by_fold[0] - by_fold[1], scheme.n_folds, scheme.past_only)
    skipped, tested = {name: str(error) for name, error in failures.items()}, tested_rows(scheme)
    return Comparison(schema, first.policy, scheme, metric, results, skipped, lead, tested)


def _prepare(
    table: ParsedTable, settings: Settings, workers: Workers
) -> tuple[dict[str, Entry], dict[str, NbcliError]]:
    """Entries that read the table alike share its encoded rows."""
    ready, failures, shared = {}, {}, list[Shared]()
    compared = entries(settings)
    has_em = any(own.em for own in (settings, *compared.values()))
    for name, given in compared.items():
        try:
            own = applied(given)
            schema = detect(table, replaced(own, em=own.em or has_em))
            rows = next((known for known in shared if known.data.schema == schema), None)
            if rows is None:
                shared.append(rows := Shared(Dataset.of_table(table, schema, workers).held()))
            ready[name] = Entry(given, own, rows, Policy.of(schema, own))
        except NbcliError as error:
            failures[name] = error
    if len({rows.data.schema.classes for rows in shared}) > 1:
        raise SpecError("The variants declare different classes.", "Set values at the top.")
    return ready, failures


def _require_one(running: dict[str, Entry], failures: dict[str, NbcliError]) -> None:
    """The majority class alone is no comparison, so then the first failure is the error."""
    if failures and not running.keys() - {"majority"}:
        raise next(iter(failures.values()))


def _remark_on_repeats(data: Dataset, scheme: Scheme, settings: Settings) -> None:
    rows = data.sample(REPEATS_ROWS, settings.seed).labelled()
    if len(rows) and scheme.keys is None and has_copies(rows):
        notice(
            "Many rows are copies of others, as after oversampling. A copy in another fold gives "
            "the answer away, so unless new rows will repeat these too, remove the copies and "
            "give the rows a --weight."
        )
    if len(rows) and are_counts(rows):
        warn(
            "This looks like a table of counts. A fold holds out whole lines, and so all the rows "
            "of a kind, which makes every model look worse than it is. Compare on a file with a "
            "line for each row."
        )


def _usable_labels(rows: Rows) -> Array:
    return np.where(rows.usable, rows.labels, -1)


def _result(name: str, entry: Entry, done: list[Trial]) -> Result:
    by_fold = {key: np.array([own.metrics[key] for own in done]) for key in done[0].metrics}
    parts = [own.predictions for own in done]
    metrics = pooled(parts, reduce(operator.add, (own.sums for own in done)), entry.policy.losses)
    metrics["seconds"] = float(by_fold["seconds"].sum())
    return Result(name, entry.settings, metrics, by_fold, parts)


def _rank(metric: str, result: Result) -> tuple[float, float]:
    """Log loss breaks ties."""
    value = result.metrics[metric] * (-1 if METRICS[metric][1] else 1)
    value = math.inf if math.isnan(value) else value
    return round(value, 12), round(result.metrics["log_loss"], 12)
