"""What it is to leave one row out, where rows repeat or stand for many.

A row's twin in the counts predicts it perfectly. That is fair if new rows will have twins too,
and misleading if the twin is a copy, as after oversampling a class.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nbcli.core.arrays import Array
from nbcli.core.rows import Bag, Rows

CHANCE = 0.1  # twins that independent features would give; a rarer twin is taken for a copy
# Tables have some twins by nature. These are the shares, of all rows or of a class, past that.
MANY, MANY_IN_CLASS = 0.15, 1 / 3
FEWEST = 10  # copies, for a class's share to mean anything
MOST = 2 / 3  # with more, and many in every class, twins are the rule


class Observations(NamedTuple):
    """Shuffled rows that can each be left out whole, the share of the weight that they hold, and
    what was assumed of them."""

    rows: Rows
    share: float = 1.0
    notes: tuple[str, ...] = ()


class _Sorted(NamedTuple):
    """Rows in order, and whether each is `alike` the one before in its values, or in its class
    too, which makes it a twin."""

    rows: Rows
    keys: list[Array]
    alike: Array
    twins: Array

    @classmethod
    def of(cls, rows: Rows) -> "_Sorted":
        keys = [_sort_key(column) for column in rows.columns]
        order = np.lexsort([rows.mass, rows.labels, *keys])
        rows, keys, alike = rows[order], [key[order] for key in keys], np.arange(len(rows)) > 0
        for key in keys:
            alike[1:] &= key[1:] == key[:-1]
        return cls(rows, keys, alike, alike & (np.diff(rows.labels, prepend=0) == 0))

    @property
    def are_counts(self) -> bool:
        mass = self.rows.mass
        shared = mass @ (self.alike | np.roll(self.alike, -1)) > mass.sum() / 2
        return bool(shared and not self.twins.any() and (mass % 1 == 0).all())

    @property
    def copies(self) -> Array | None:
        """The twins that chance does not explain, if they are many."""
        if not self._are_many(self.twins):
            return None
        copies = self.twins & (_expected_twins(self.keys) < CHANCE)
        return copies if self._are_many(copies) else None

    def by_class(self, marked: Array) -> tuple[Array, Array]:
        """How many rows are marked, and how many there are: with no label, then in each class."""
        classes = self.rows.labels.astype(np.intp) + 1
        return np.bincount(classes, marked), np.bincount(classes)

    def _are_many(self, marked: Array) -> bool:
        counts, sizes = self.by_class(marked)
        in_class = (counts >= FEWEST) & (counts > MANY_IN_CLASS * sizes)
        return bool(marked.mean() > MANY or in_class.any())


def are_counts(rows: Rows) -> bool:
    """Whether rows are a table of counts, which lists each combination once for each class."""
    return rows.weights is not None and _Sorted.of(rows).are_counts


def has_copies(rows: Rows) -> bool:
    """Whether many rows, or many of one class, are copies of others."""
    return _Sorted.of(rows).copies is not None


def observations(rows: Rows, most: int, rng: np.random.Generator) -> Observations:
    """Copies become one row with their summed weight. A table of counts becomes a row for each
    count, or a sample of `most` of those."""
    own = _Sorted.of(rows)
    found = _spelled_out(own.rows, most) if own.are_counts else _without_copies(own)
    return found._replace(rows=found.rows[rng.permutation(len(found.rows))])


def _spelled_out(rows: Rows, most: int) -> Observations:
    total = rows.mass.sum()
    share = min(most / total, 1.0)
    ticks = (np.arange(min(most, total)) + 0.5) / share
    return Observations(
        replace(rows[np.searchsorted(np.cumsum(rows.mass), ticks)], weights=None), share
    )


def _without_copies(own: _Sorted) -> Observations:
    rows, twins, copies = own.rows, own.twins, own.copies
    if copies is None:
        return Observations(rows)
    counts, sizes = own.by_class(copies)
    is_the_rule = copies.mean() >= MOST and (counts + FEWEST > MANY * sizes).all()
    if not is_the_rule or np.gcd.reduce(np.diff(np.flatnonzero(~twins), append=len(rows))) > 1:
        firsts = np.flatnonzero(~copies)
        return Observations(replace(rows[firsts], weights=np.add.reduceat(rows.mass, firsts)))
    note = (
        f"{twins.mean():.0%} of the rows repeat an earlier one, so auto expects new rows to repeat "
        "these too. If they are only copies, remove them, or it will be too sure."
    )
    return Observations(rows, notes=(note,))


def _sort_key(column: Array | Bag) -> Array:
    """Numbers that are equal for equal cells."""
    if not isinstance(column, Bag):
        return np.where(np.isnan(column), np.inf, column) if column.dtype.kind == "f" else column
    uses = column.counts * np.log(column.words + np.pi)
    return np.bincount(column.owners, uses, len(column)).round(9)


def _expected_twins(keys: list[Array]) -> Array:
    """How many rows would have each row's values, were the features independent."""
    n = len(keys[0])
    logs = np.zeros(n)
    for key in keys:
        _, place, counts = np.unique(key, return_inverse=True, return_counts=True)
        logs += np.log(counts / n)[place]
    return n * np.exp(logs)
