"""Dividing rows into folds, and the training rows of one fold, whose counts are shared."""

import operator
import pickle
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from nbcli.core.arrays import Array
from nbcli.core.pairs import pair_cells
from nbcli.core.rows import Domain, Rows
from nbcli.core.statistics import CountingPlan, Statistics
from nbcli.learning.dataset import Dataset
from nbcli.support.parallel import Workers

MAX_KEPT_CELLS = 1 << 24  # in the counts of all folds together


class Split(NamedTuple):
    """The rising indices of the rows to train on, and of those to test on."""

    train: Array
    test: Array


def stratified(labels: Array, n_folds: int, rng: "np.random.Generator") -> Array:
    """Give each row's fold. Classes are dealt out in turn, so folds differ by at most one row."""
    shuffled = rng.permutation(len(labels))
    folds = np.empty(len(labels), np.int32)
    folds[shuffled[np.argsort(labels[shuffled], kind="stable")]] = np.arange(len(labels)) % n_folds
    return folds


def splits(
    folds: Array, past_only: bool = False, homes: Array | None = None, latest_first: bool = False
) -> Iterator[Split]:
    """Set each fold against the others, or against those before it. Fold -1 is never tested.

    With `homes`, a row is kept out of training as if that were its fold.
    """
    homes = folds if homes is None else homes
    for fold in np.flatnonzero(np.bincount(folds + 1)[1:])[:: -1 if latest_first else 1].tolist():
        trained = homes < fold if past_only else homes != fold
        yield Split(np.flatnonzero(trained), np.flatnonzero(folds == fold))


@dataclass(eq=False)
class CountedRows:
    """Rows whose counts are made once, for all folds and models.

    If they are divided into `parts`, whose counts are needed anyway, theirs are the sum of those.
    """

    data: Dataset
    parts: list["CountedRows"] = field(default_factory=list)
    counted: dict[CountingPlan, tuple[Statistics, float]] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def part(self, index: Array, workers: Workers) -> "CountedRows":
        """Take the rows with these rising indices."""
        return CountedRows(replace(self.data, workers=workers).select(index).held())

    def divide(self, folds: Array) -> None:
        """Make a part of each fold. Every row that counts must be in one."""
        tested = (np.flatnonzero(folds == fold) for fold in range(folds.max() + 1))
        self.parts = list(self.data.workers.map(partial(self.part, workers=Workers()), tested))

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


@dataclass(frozen=True, kw_only=True)
class _Remembering(Dataset):
    """Rows that are counted once for all the models that ask the same, even after a change.

    `saved` are the seconds that a model was spared because another had counted the same. Its time
    includes them, so that it does not depend on which model came first.
    """

    changes: tuple[Callable[[Rows], Rows], ...] = ()
    counted: dict[Hashable, tuple[Statistics, float]] = field(default_factory=dict)
    saved: list[float] = field(default_factory=list)

    def changed(self, change: Callable[[Rows], Rows]) -> Dataset:
        changes = (*self.changes, change)
        rows = vars(super().changed(change))
        return _Remembering(**rows, changes=changes, counted=self.counted, saved=self.saved)

    def count(self, domain: Domain, plan: CountingPlan) -> Statistics:
        # A change can travel to a worker, so its pickle tells when two models bin alike.
        key, start = (pickle.dumps(self.changes), domain, plan), time.perf_counter()
        if key not in self.counted:
            self.counted[key] = self._count(domain, plan)
        stats, seconds = self.counted[key]
        self.saved.append(seconds - (time.perf_counter() - start))
        return stats

    def _count(self, domain: Domain, plan: CountingPlan) -> tuple[Statistics, float]:
        start = time.perf_counter()
        return super().count(domain, plan), time.perf_counter() - start


@dataclass(frozen=True, kw_only=True)
class Fold(_Remembering):
    """All rows but the `tested` ones. Counts of categories come by subtraction.

    That is exact for whole numbers, and leaks nothing: the values that only the tested rows
    have are left with counts of zero, and training drops those. Bins depend on the fold, so
    whatever is binned is counted afresh.
    """

    whole: CountedRows
    tested: CountedRows
    index: Array

    @classmethod
    def of(cls, whole: CountedRows, split: Split, number: int, workers: Workers) -> "Fold":
        """Take the training rows of the split that has this place among all."""
        data = replace(whole.data, workers=workers).select(split.train)
        is_part = number < len(whole.parts)
        tested = whole.parts[number] if is_part else whole.part(split.test, workers)
        return cls(**vars(data), whole=whole, tested=tested, index=split.train)

    def select(self, index: Array) -> Dataset:
        """Select straight from all rows, so that a small sample does not copy the fold first."""
        return replace(self.whole.data, workers=self.workers).select(self.index[index])

    def _count(self, domain: Domain, plan: CountingPlan) -> tuple[Statistics, float]:
        whole, tested = self.whole, self.tested
        is_rest = self.n_rows + tested.data.n_rows == whole.data.n_rows
        if not (plan.subtracts and is_rest) or self.schema.weight is not None:
            return super()._count(domain, plan)
        (total, for_all), (part, for_this) = whole.count(domain, plan), tested.count(domain, plan)
        return total - part, for_this + for_all * tested.data.n_rows / whole.data.n_rows
