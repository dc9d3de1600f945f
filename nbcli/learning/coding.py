"""From the rows as they were read to the rows that a model sees: seen values, bins and TF-IDF."""

from collections.abc import Callable, Iterable
from dataclasses import field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from nbcli.core.arrays import Array
from nbcli.core.binning import Binner
from nbcli.core.recoding import Recoding
from nbcli.core.rows import Domain, Rows
from nbcli.core.statistics import CountingPlan, Statistics
from nbcli.learning.dataset import MIN_THREADED_ROWS, Dataset
from nbcli.support.frozen import frozen
from nbcli.support.parallel import Workers

T = TypeVar("T")


@frozen
class Coder:
    """A coder of rows. By feature, it has a binned number's cuts and the IDF of a text's words."""

    cuts: dict[int, Array] = field(default_factory=dict)
    idf: dict[int, Array] = field(default_factory=dict)

    @cached_property
    def _binners(self) -> dict[int, Binner]:
        return {j: Binner(cuts) for j, cuts in self.cuts.items()}

    def __call__(self, rows: Rows) -> Rows:
        if not (self.cuts or self.idf):
            return rows
        columns = list(rows.columns)
        for j, binner in self._binners.items():
            columns[j] = binner(rows.array(j))
        for j, idf in self.idf.items():
            columns[j] = rows.bag(j).tfidf(idf)
        return replace(rows, columns=tuple(columns))

    def domain(self, raw: Domain) -> Domain:
        """Give the features' kinds and sizes after coding, in which binned numbers are discrete."""
        kinds, sizes = list(raw.kinds), list(raw.sizes)
        for j, cuts in self.cuts.items():
            kinds[j], sizes[j] = "discrete", len(cuts) + 1
        return Domain(raw.n_classes, tuple(kinds), tuple(sizes))


@frozen
class CodedDataset:
    """A dataset as a family of models reads it. `usable` is the share of rows with a label."""

    data: Dataset
    recoding: Recoding
    coder: Coder
    domain: Domain
    usable: float = 1.0

    @property
    def dataset(self) -> Dataset:
        """The coded rows, with a label or without."""
        if not (self.recoding or self.coder.cuts or self.coder.idf):
            return self.data
        return self.data.changed(partial(_code, self.recoding, self.coder))

    def count(self, plan: CountingPlan) -> Statistics:
        """Count the statistics of all rows."""
        if self.coder.cuts or self.coder.idf or not self.recoding:
            return self.dataset.count(self.domain, plan)
        # Counts under the table's own codes can be shared between folds.
        return self.data.count(self.data.schema.domain, plan).recoded(self.recoding)

    def total(self, count: Callable[[Rows], T]) -> T:
        """Add up `count` over chunks of labelled rows."""
        return self.dataset.changed(Rows.labelled).total(count)

    def sample(self, size: int, seed: int) -> Rows:
        """Draw about `size` labelled rows at random, or take all if there are no more."""
        rows = self.data.sample(int(np.ceil(size / self.usable)), seed)
        return _code(self.recoding, self.coder, rows).labelled()

    def side_by_side(self, work: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
        """Do the work for each item on this machine's threads, and return the results in order."""
        is_worth_it = self.data.n_rows >= MIN_THREADED_ROWS // 20
        return (self.data.workers if is_worth_it else Workers()).side_by_side(work, items)


def _code(recoding: Recoding, coder: Coder, rows: Rows) -> Rows:
    return coder(recoding.of_rows(rows))
