"""Dividing rows into folds, and the training rows of one fold."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nbcli.core.arrays import Array
from nbcli.core.rows import Domain
from nbcli.core.statistics import Plan, Statistics
from nbcli.learning.dataset import Dataset


class Split(NamedTuple):
    """The rising indices of the rows to train on, and of those to test on."""

    train: Array
    test: Array


def stratified(labels: Array, n_folds: int, rng: np.random.Generator) -> Array:
    """Each row's fold. Classes are dealt out in turn, so folds differ by at most one row."""
    shuffled = rng.permutation(len(labels))
    folds = np.empty(len(labels), np.int32)
    folds[shuffled[np.argsort(labels[shuffled], kind="stable")]] = np.arange(len(labels)) % n_folds
    return folds


def splits(folds: Array, past_only: bool = False) -> Iterator[Split]:
    """Each fold against the others, or against those before it. Fold -1 is never tested."""
    for fold in np.flatnonzero(np.bincount(folds + 1)[1:]):
        tested = folds == fold
        yield Split(np.flatnonzero(folds < fold if past_only else ~tested), np.flatnonzero(tested))


@dataclass
class Shared:
    """Counts of all rows, made once for all folds and models, with the seconds that each took."""

    data: Dataset
    weighted: bool
    counted: dict[Plan, tuple[Statistics, float]] = field(default_factory=dict)
    borrowed: float = 0.0  # the seconds saved so far, which a model's time must still include

    def count(self, domain: Domain, plan: Plan, share: float = 1.0) -> Statistics:
        """The statistics, for which the caller is charged this share of their time."""
        if plan not in self.counted:
            start = time.perf_counter()
            self.counted[plan] = self.data.count(domain, plan), time.perf_counter() - start
            self.borrowed -= self.counted[plan][1]
        self.borrowed += self.counted[plan][1] * share
        return self.counted[plan][0]


@dataclass(frozen=True)
class Fold(Dataset):
    """All rows but the `tested` ones. Counts of categories come by subtraction.

    That is exact for whole numbers, and leaks nothing: the values that only the tested rows have
    are left with counts of zero, and training drops those. Bins depend on the fold, so whatever
    is binned is counted afresh.
    """

    whole: Shared
    tested: Shared

    @classmethod
    def of(cls, whole: Shared, split: Split) -> "Fold":
        """The training rows of one split."""
        data = whole.data
        tested = Shared(data.select(split.test).held(), whole.weighted)
        rest = data.select(split.train)
        return cls(data.schema, rest.n_rows, rest.pieces, data.workers, whole, tested)

    def count(self, domain: Domain, plan: Plan) -> Statistics:
        is_rest = self.n_rows + self.tested.data.n_rows == self.whole.data.n_rows
        if not (plan.subtracts and is_rest) or self.whole.weighted:
            return super().count(domain, plan)
        share = self.tested.data.n_rows / self.whole.data.n_rows
        return self.whole.count(domain, plan, share) - self.tested.count(domain, plan)

    @property
    def borrowed(self) -> float:
        """The seconds that shared counts have saved."""
        return self.whole.borrowed + self.tested.borrowed
