"""Training and testing each entry on each fold."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from nbcli.core.arrays import Array
from nbcli.core.rows import Rows
from nbcli.evaluation.metrics import Predictions, Sums, pooled
from nbcli.evaluation.schemes import Scheme
from nbcli.learning.dataset import SHARED_FROM
from nbcli.learning.folds import Fold, Shared, Split
from nbcli.learning.information import warn_of_leaks
from nbcli.learning.policy import Policy
from nbcli.learning.train import RecodedModel, learn
from nbcli.settings import Settings
from nbcli.support.errors import NbcliError, shown
from nbcli.support.messages import notice, progress
from nbcli.support.parallel import Workers

FOLDS_AT_ONCE = 4  # each holds a model in training, so memory grows with this
KEPT_FOLDS = 20  # the most whose rows and counts are all kept


@dataclass(frozen=True)
class Entry:
    """A model to be tested. `given` are its settings as the user gave them."""

    given: Settings
    settings: Settings
    rows: Shared
    policy: Policy


@dataclass(frozen=True)
class Trial:
    """One entry on one fold."""

    predictions: Predictions
    sums: Sums
    metrics: dict[str, float]


def trials(
    entries: dict[str, Entry], scheme: Scheme, workers: Workers
) -> Iterator[dict[str, Trial | NbcliError]]:
    """For each fold in turn, each entry's trial or why it failed. The caller may drop entries.

    Folds run side by side where the rows are in memory, and are enough to keep the threads out of
    each other's way.
    """
    shared = {entry.rows for entry in entries.values()}
    is_large = all(own.data.in_memory and own.data.n_rows >= SHARED_FROM for own in shared)
    is_local = is_large and workers.client is None
    at_once = min(workers.jobs, FOLDS_AT_ONCE) if is_local else 1
    each = Workers(workers.jobs // at_once, workers.client)
    if is_local and scheme.n_folds <= KEPT_FOLDS and not scheme.past_only:
        for own in shared:
            own.divide(scheme.folds[0])
    with progress("Comparing", len(scheme.folds) * scheme.n_folds, "folds") as advance:
        numbered = enumerate(scheme.splits())
        for found in Workers(at_once).map(partial(_test, entries, each), numbered):
            advance(1)
            yield found


def tested_rows(scheme: Scheme) -> Array:
    """The repeat, the fold and the index of each tested row, (3, rows), in the trials' order."""
    parts = []
    for repeat, folds in enumerate(scheme.folds):
        index = np.argsort(folds.astype(np.int16), kind="stable")[np.count_nonzero(folds < 0) :]
        parts.append(np.stack(np.broadcast_arrays(repeat, folds[index], index)))
    return np.concatenate(parts, axis=1)


def _test(
    entries: dict[str, Entry], workers: Workers, numbered: tuple[int, Split]
) -> dict[str, Trial | NbcliError]:
    """Remarks on the models are made in the first fold only."""
    number, split = numbered
    found: dict[str, Trial | NbcliError] = {}
    folds: dict[Shared, Fold] = {}
    for name, entry in list(entries.items()):
        if entry.rows not in folds:
            folds[entry.rows] = Fold.of(entry.rows, split, number, workers)
        try:
            fitted, found[name] = _trial(entry, folds[entry.rows])
        except NbcliError as error:
            found[name] = error
            continue
        for note in fitted.model.learned.notes if number == 0 else ():
            notice(f"{shown(name)}: {note}")
        if number == 0 and len(found) == 1:
            warn_of_leaks(fitted.model)
    return found


def _trial(entry: Entry, fold: Fold) -> tuple[RecodedModel, Trial]:
    start = time.perf_counter() + sum(fold.saved)
    fitted = learn(fold, entry.settings)
    parts = fold.tested.data.map(partial(_predictions, fitted, entry.policy))
    rows = Predictions.joined(list(parts))
    seconds = time.perf_counter() + sum(fold.saved) - start
    sums = Sums.of(rows, entry.policy.losses)
    metrics = pooled([rows], sums, entry.policy.losses) | {"seconds": seconds}
    return fitted, Trial(rows, sums, metrics)


def _predictions(fitted: RecodedModel, policy: Policy, rows: Rows) -> Predictions:
    outcome = policy.decide(fitted.scores(rows), fitted.log_prior)
    return Predictions(rows.labels, outcome.posteriors, outcome.decisions, rows.mass)
