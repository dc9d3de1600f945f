"""The loop over folds. The folds share their counts, so that the rows are counted only once."""

import operator
import pickle
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial, reduce
from typing import TypeVar

import numpy as np

from nbcli.core.arrays import Array
from nbcli.core.duplicates import copy_groups, row_hashes
from nbcli.core.folds import Plan
from nbcli.core.pairs import pair_cells
from nbcli.core.rows import Domain, Rows, joined
from nbcli.core.statistics import CountingPlan, Statistics
from nbcli.learning.dataset import MIN_THREADED_ROWS, Dataset
from nbcli.settings import Settings
from nbcli.support.frozen import frozen
from nbcli.support.messages import progress
from nbcli.support.parallel import Workers

T = TypeVar("T")

SAMPLE_ROWS = 20_000  # that tell copies from rows that are equal by chance
FOLDS_AT_ONCE = 4  # each holds a model in training, so memory grows with this
MAX_KEPT_FOLDS = 20  # whose rows and counts are all kept
MAX_KEPT_CELLS = 1 << 24  # in the counts of all folds together


def fold_keys(data: Dataset, settings: Settings) -> tuple[Array, Array | None, Array | None]:
    """Read what the planner needs: each row's label, -1 if it does not count, group and time.

    Where rows have no groups but many copies, as after oversampling, a row's copies are its group.
    """
    labels, groups, times, hashes = map(joined, zip(*data.map(_keys, "Reading")))
    assert labels is not None
    if hashes is not None:
        groups = copy_groups(hashes, labels, data.sample(SAMPLE_ROWS, settings.seed))
    return labels, groups, times


def _keys(rows: Rows) -> tuple[Array | None, ...]:
    hashes = None if rows.has_keys else row_hashes(rows)
    return np.where(rows.usable, rows.labels, -1), rows.groups, rows.times, hashes


def cross_validate(
    data: Dataset, plan: Plan, work: Callable[["Fold"], T], label: str
) -> Iterator[T]:
    """Yield the result of the work on each fold, in order. `label` names it in the progress line.

    Folds run side by side where the rows are in memory, and are enough to keep the threads out of
    each other's way.
    """
    whole, workers = _CountedRows(data), data.workers
    is_local = data.in_memory and data.n_rows >= MIN_THREADED_ROWS and workers.client is None
    at_once = min(workers.jobs, FOLDS_AT_ONCE, plan.n_folds) if is_local else 1
    each = data if at_once == 1 else replace(data, workers=Workers(workers.jobs // at_once))
    if is_local and plan.n_folds <= MAX_KEPT_FOLDS and plan.folds.min() >= 0:
        tested = (np.flatnonzero(plan.folds == number) for number in range(plan.n_folds))
        whole.parts = list(workers.map(partial(_part, replace(data, workers=Workers())), tested))

    def run(number: int) -> T:
        train, test = plan.split(number)
        tested = whole.parts[number] if whole.parts else _part(each, test)
        rows = vars(each.select(train))
        return work(Fold(**rows, number=number, index=train, whole=whole, held_out=tested))

    with progress(label, plan.n_folds, "folds") as advance:
        for result in Workers(at_once).map(run, range(plan.n_folds)):
            advance(1)
            yield result


def _part(data: Dataset, index: Array) -> "_CountedRows":
    return _CountedRows(data.select(index).held())


@dataclass(eq=False)
class _CountedRows:
    """Rows whose counts are made once, for all folds and models.

    If they are divided into `parts`, whose counts are needed anyway, theirs are the sum of those.
    """

    data: Dataset
    parts: list["_CountedRows"] = field(default_factory=list)
    counted: dict[CountingPlan, tuple[Statistics, float]] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def count(self, domain: Domain, plan: CountingPlan) -> tuple[Statistics, float]:
        """Give the statistics, and the seconds that they took to count."""
        with self.lock:
            if plan not in self.counted:
                start = time.perf_counter()
                self.counted[plan] = self._count(domain, plan), time.perf_counter() - start
            return self.counted[plan]

    def _count(self, domain: Domain, plan: CountingPlan) -> Statistics:
        cells = pair_cells([domain.sizes[j] for j in plan.pairs], domain.n_classes)
        if not self.parts or cells * len(self.parts) > MAX_KEPT_CELLS:
            return self.data.count(domain, plan)
        each = self.data.workers.map(lambda part: part.count(domain, plan)[0], self.parts)
        return reduce(operator.add, each)


@frozen
class Fold(Dataset):
    """The training rows of a fold, which are counted once for all the models that ask the same.

    Counts of categories come by subtracting the held-out rows' from the whole's. That is exact for
    whole numbers, and leaks nothing: the values that only the held-out rows have are left with
    counts of zero, and training drops those. Bins depend on the fold, so rows that have gone
    through such `changes` are counted afresh.

    `saved` are the seconds that a model was spared because another had counted the same. Its time
    includes them, so that it does not depend on which model came first.
    """

    _: KW_ONLY
    number: int
    index: Array
    whole: _CountedRows
    held_out: _CountedRows
    changes: tuple[Callable[[Rows], Rows], ...] = ()
    counted: dict[Hashable, tuple[Statistics, float]] = field(default_factory=dict)
    saved: list[float] = field(default_factory=list)

    @property
    def tested(self) -> Dataset:
        """The rows that are held out."""
        return self.held_out.data

    def changed(self, change: Callable[[Rows], Rows]) -> Dataset:
        return replace(self, pieces=super().changed(change).pieces, changes=(*self.changes, change))

    def select(self, index: Array) -> Dataset:
        """Select straight from all rows, so that a small sample does not copy the fold first."""
        rows = replace(self.whole.data, workers=self.workers).select(self.index[index])
        return reduce(Dataset.changed, self.changes, rows)

    def count(self, domain: Domain, plan: CountingPlan) -> Statistics:
        # A change can travel to a worker, so its pickle tells when two models bin alike.
        key, start = (pickle.dumps(self.changes), domain, plan), time.perf_counter()
        if key not in self.counted:
            self.counted[key] = self._count(domain, plan)
        stats, seconds = self.counted[key]
        self.saved.append(seconds - (time.perf_counter() - start))
        return stats

    def _count(self, domain: Domain, plan: CountingPlan) -> tuple[Statistics, float]:
        start, n_rows = time.perf_counter(), self.whole.data.n_rows
        is_rest = self.n_rows + self.tested.n_rows == n_rows and not self.changes
        if not (plan.subtracts and is_rest) or self.schema.weight is not None:
            return super().count(domain, plan), time.perf_counter() - start
        total, for_all = self.whole.count(domain, plan)
        part, for_this = self.held_out.count(domain, plan)
        return total - part, for_this + for_all * self.tested.n_rows / n_rows
