"""The sum over words: those of a text, or count columns as the words of one document."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from nbcli.core.arrays import CACHE_CELLS, LOWEST, Array, slices
from nbcli.core.rows import Bag, Rows
from nbcli.scorer.network import Factor, Term
from nbcli.support.frozen import frozen


def word_sums(bag: Bag, weights: Array, counts_once: bool = False) -> Array:
    """Add up the `weights`, (words, classes), of each row's uses of words, (rows, classes)."""
    owners, k = bag.owners, weights.shape[1]
    sums = np.zeros((len(bag), k))
    for part in slices(len(owners), CACHE_CELLS // k) if len(owners) else ():
        found = weights.take(bag.words[part], axis=0)
        found = found if counts_once else found * bag.counts[part, None]
        firsts = np.flatnonzero(np.append(True, owners[part][1:] != owners[part][:-1]))
        sums[owners[part][firsts]] += np.add.reduceat(found, firsts, dtype=float)
    return sums


@frozen
class Words(Factor):
    """A text, where each use of a word adds its line of `present`, (words, classes).

    With `absent`, a word counts once however often it is used, and adds that line if it is not.
    """

    feature: int
    present: Array
    absent: Array | None = None

    @cached_property
    def _absences(self) -> tuple[Array, Array, Array]:
        """The sum of all absent lines, and what using each word changes in it. Infinities cannot
        be subtracted, so the words that a class cannot do without are marked instead."""
        assert self.absent is not None
        needed = np.isinf(self.absent)
        finite = np.where(needed, 0.0, self.absent)
        return finite.sum(axis=0), self.present - finite, needed if needed.any() else needed[:0]

    def terms(self, rows: Rows) -> Iterator[Term]:
        bag = rows.bag(self.feature)
        if self.absent is None:
            logs = word_sums(bag, self.present)
        else:
            empty, gains, needed = self._absences
            logs = empty + word_sums(bag, gains, counts_once=True)
            if len(needed):
                logs[word_sums(bag, needed, counts_once=True) < needed.sum(axis=0)] = -np.inf
            logs[~bag.present] = 0.0
        yield Term(self.feature, logs)

    def word_weights(self) -> dict[int, Array]:
        return {self.feature: self.present if self.absent is None else self._absences[1]}


@frozen
class Counts(Factor):
    """Count columns, each of which is a word as in `Words`."""

    features: tuple[int, ...]
    present: Array
    absent: Array | None = None

    def _sum(self, rows: Rows, some: slice) -> Array:
        counts, present = rows.matrix(self.features[some]), self.present[some].clip(LOWEST)
        with np.errstate(over="ignore"):  # 0 · -inf would be NaN, so LOWEST stands in for -inf
            if self.absent is None:
                logs = np.fmax(counts, 0.0) @ present
            else:
                logs = (counts > 0) @ present + (counts == 0) @ self.absent[some].clip(LOWEST)
        return np.where(logs < LOWEST / 1e100, -np.inf, logs)

    def terms(self, rows: Rows) -> Iterator[Term]:
        return (Term(j, self._sum(rows, slice(i, i + 1))) for i, j in enumerate(self.features))

    def total(self, rows: Rows) -> Array | float:
        blocks = slices(len(self.features), 16 * CACHE_CELLS // max(len(rows), 1))
        return sum((self._sum(rows, some) for some in blocks), 0.0)
