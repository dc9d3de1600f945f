"""Training and testing each entry on each fold."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from nbcli.core.arrays import Array, softmax
from nbcli.evaluation.metrics import Predictions, Sums, pooled
from nbcli.evaluation.promises import choose_operating_point, predictions_of
from nbcli.evaluation.schemes import Scheme
from nbcli.learning.dataset import MIN_THREADED_ROWS
from nbcli.learning.folds import CountedRows, Fold, Split
from nbcli.learning.policy import Policy
from nbcli.learning.train import RecodedModel, learn
from nbcli.settings import Settings
from nbcli.support.errors import NbcliError, shown
from nbcli.support.messages import Advance, notice, progress
from nbcli.support.parallel import Workers

FOLDS_AT_ONCE = 4  # each holds a model in training, so memory grows with this
MAX_KEPT_FOLDS = 20  # whose rows and counts are all kept
MIN_ROWS_FOR_STEPPED_AUC = 200_000


@dataclass(frozen=True)
class Entry:
    """A model to be tested. `given` are its settings as the user gave them. `of_classes` are the
    metrics of single classes that are wanted, such as recall:yes."""

    given: Settings
    settings: Settings
    rows: CountedRows
    policy: Policy
    of_classes: tuple[str, ...] = ()

    @property
    def is_large(self) -> bool:
        """Whether sorting all posteriors for the AUC would take a good part of the time."""
        return self.rows.data.n_rows >= MIN_ROWS_FOR_STEPPED_AUC


@dataclass(frozen=True)
class Trial:
    """One entry on one fold. `prior` is what its model gives a row with no values."""

    predictions: Predictions
    sums: Sums
    metrics: dict[str, float]
    prior: Array


def trials(
    entries: dict[str, Entry], scheme: Scheme, workers: Workers
) -> Iterator[dict[str, Trial | NbcliError]]:
    """Yield, fold by fold, each entry's trial or why it failed. The caller may drop entries.

    Folds run side by side where the rows are in memory, and are enough to keep the threads out of
    each other's way.
    """
    shared = {entry.rows for entry in entries.values()}
    is_large = all(rows.data.in_memory and rows.data.n_rows >= MIN_THREADED_ROWS for rows in shared)
    is_local = is_large and workers.client is None
    at_once = min(workers.jobs, FOLDS_AT_ONCE) if is_local else 1
    each = Workers(workers.jobs // at_once, workers.client)
    if is_local and scheme.n_folds <= MAX_KEPT_FOLDS and not scheme.past_only:
        for rows in shared:
            rows.divide(scheme.folds[0])
    with progress("Comparing", len(scheme.folds) * scheme.n_folds, "folds") as advance:
        numbered = enumerate(scheme.splits())
        yield from Workers(at_once).map(partial(_test, entries, each, advance), numbered)


def tested_rows(scheme: Scheme) -> Array:
    """Give the repeat, the fold and the index of each tested row, (3, rows), in trial order."""
    parts = []
    for repeat, folds in enumerate(scheme.folds):
        index = np.argsort(folds, kind="stable")[np.count_nonzero(folds < 0) :]
        parts.append(np.stack(np.broadcast_arrays(repeat, folds[index], index)))
    return np.concatenate(parts, axis=1)


def _test(
    entries: dict[str, Entry], workers: Workers, advance: Advance, numbered: tuple[int, Split]
) -> dict[str, Trial | NbcliError]:
    """Try every entry on one fold. Remarks on the models are made in the first fold only."""
    number, split = numbered
    found: dict[str, Trial | NbcliError] = {}
    folds: dict[CountedRows, Fold] = {}
    for name, entry in list(entries.items()):
        advance(0, f"fold {number + 1}: {name}")
        if entry.rows not in folds:
            folds[entry.rows] = Fold.of(entry.rows, split, number, workers)
        try:
            fitted, found[name] = _trial(entry, folds[entry.rows])
        except NbcliError as error:
            found[name] = error
            continue
        for note in fitted.model.learned.notes if number == 0 else ():
            notice(f"{shown(name)}: {note}")
    advance(1)
    return found


def _trial(entry: Entry, fold: Fold) -> tuple[RecodedModel, Trial]:
    start = time.perf_counter() + sum(fold.saved)
    fitted, policy = learn(fold, entry.settings), entry.policy
    if (point := choose_operating_point(fitted, fold)) is not None:
        policy = Policy.of(fold.schema, entry.settings, point=point)
    rows = predictions_of(fitted, policy, fold.tested.data)
    seconds = time.perf_counter() + sum(fold.saved) - start
    sums = Sums.of(rows, policy)
    metrics = pooled([rows], sums, policy, entry.of_classes, entry.is_large) | {"seconds": seconds}
    prior = softmax(fitted.log_prior) if policy.priors is None else policy.priors
    return fitted, Trial(rows, sums, metrics, prior)
