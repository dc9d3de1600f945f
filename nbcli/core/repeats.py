"""What it is to leave one row out, where rows repeat or stand for many.

A row's twin in the counts predicts it perfectly. That is fair if new rows will have twins too,
and misleading if the twin is a copy, as after oversampling a class.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nbcli.core.arrays import Array
from nbcli.core.rows import Bag, Rows

MAX_CHANCE_TWINS = 0.1  # a twin is a copy if independent features would give the row fewer
MAX_NATURAL_SHARE, MAX_NATURAL_CLASS_SHARE = 0.15, 1 / 3  # any table may have so many twins
MIN_COPIES_PER_CLASS = 10  # for a class's share of copies to mean anything
MIN_SHARE_IN_EVERY_CLASS = 0.05  # of copies; oversampling leaves the largest class with none
MIN_SHARE_AS_RULE = 2 / 3  # with more copies, and many in every class, rows repeat by nature


class Observations(NamedTuple):
    """Shuffled rows that can each be left out whole, the share of the weight that they hold, and
    what was assumed of them."""

    rows: Rows
    share: float = 1.0
    notes: tuple[str, ...] = ()


class _SortedRows(NamedTuple):
    """An `order` of the `source` rows that depends on their contents alone.

    In that order, `alike` marks each row that has the values of the one before it, and `twins`
    those that have its class too.
    """

    source: Rows
    order: Array
    alike: Array
    twins: Array

    @classmethod
    def of(cls, rows: Rows) -> "_SortedRows":
        order, alike = np.arange(len(rows)), np.arange(len(rows)) > 0
        for key in _packed_keys(rows):
            order, alike = _refined(order, alike, key)
        order, twins = _refined(order, alike, rows.labels)
        if rows.weights is not None:
            order, _ = _refined(order, twins, rows.weights)
        return cls(rows, order, alike, twins)

    @property
    def are_counts(self) -> bool:
        """Whether most weight is on values that are listed once for each of their classes."""
        mass = self.source.mass[self.order]
        shared = mass @ (self.alike | np.roll(self.alike, -1)) > mass.sum() / 2
        return bool(shared and not self.twins.any() and (mass % 1 == 0).all())

    @property
    def copies(self) -> Array | None:
        """The twins that chance does not explain, if they are many."""
        if not self._are_many(self.twins):
            return None
        copies = self.twins & (_expected_twins(self.source)[self.order] < MAX_CHANCE_TWINS)
        return copies if self._are_many(copies) else None

    def by_class(self, marked: Array) -> tuple[Array, Array]:
        """Count the marked rows, and all rows: first those with no label, then each class's."""
        classes = self.source.labels[self.order].astype(np.intp) + 1
        return np.bincount(classes, marked), np.bincount(classes)

    def _are_many(self, marked: Array) -> bool:
        counts, sizes = self.by_class(marked)
        in_class = (counts >= MIN_COPIES_PER_CLASS) & (counts > MAX_NATURAL_CLASS_SHARE * sizes)
        return bool(marked.mean() > MAX_NATURAL_SHARE or in_class.any())


def are_counts(rows: Rows) -> bool:
    """Whether rows are a table of counts, which lists each combination once for each class."""
    return rows.weights is not None and _SortedRows.of(rows).are_counts


def has_copies(rows: Rows) -> bool:
    """Whether many rows, or many of one class, are copies of others."""
    return _SortedRows.of(rows).copies is not None


def observations(
    rows: Rows, max_rows: int, rng: "np.random.Generator", hedges: bool = False
) -> Observations:
    """Make rows that can each be left out whole, and shuffle them.

    Copies become one row with their summed weight. A table of counts becomes a row for each count,
    up to `max_rows`. Where the table cannot tell whether new rows will repeat its own, a caller
    that `hedges` gets half of the copies as rows of their own.
    """
    ordered = _SortedRows.of(rows)
    if ordered.are_counts:
        found = _spelled_out(rows[ordered.order], max_rows)
    elif (copies := ordered.copies) is not None:
        found = _without_copies(ordered, copies, hedges)
    else:
        return Observations(rows[ordered.order[rng.permutation(len(rows))]])
    return found._replace(rows=found.rows[rng.permutation(len(found.rows))])


def _spelled_out(rows: Rows, max_rows: int) -> Observations:
    total = rows.mass.sum()
    share = min(max_rows / total, 1.0)
    ticks = (np.arange(min(max_rows, total)) + 0.5) / share
    return Observations(
        replace(rows[np.searchsorted(np.cumsum(rows.mass), ticks)], weights=None), share
    )


def _without_copies(ordered: _SortedRows, copies: Array, hedges: bool) -> Observations:
    rows, twins, notes = ordered.source[ordered.order], ordered.twins, tuple[str, ...]()
    counts, sizes = ordered.by_class(copies)
    repeats = f"{twins.mean():.0%} of the rows repeat an earlier one, so auto expects"
    advice = "If they are only copies, remove them, or it will be too sure."
    if np.gcd.reduce(np.diff(np.flatnonzero(~twins), append=len(rows))) == 1:
        are_many = counts + MIN_COPIES_PER_CLASS > MAX_NATURAL_SHARE * sizes
        if copies.mean() >= MIN_SHARE_AS_RULE and are_many.all():
            return Observations(rows, notes=(f"{repeats} new rows to repeat these too. {advice}",))
        are_some = (counts >= MIN_SHARE_IN_EVERY_CLASS * sizes) | (sizes < MIN_COPIES_PER_CLASS)
        if hedges and are_some.all():
            is_first_copy = copies & ~np.roll(copies, 1)
            copies = copies & (is_first_copy.cumsum() % 2 == 0)
            notes = (f"{repeats} some new rows to repeat these too. {advice}",)
    firsts = np.flatnonzero(~copies)
    merged = replace(rows[firsts], weights=np.add.reduceat(rows.mass, firsts))
    return Observations(merged, notes=notes)


def _refined(order: Array, alike: Array, key: Array) -> tuple[Array, Array]:
    """Sort each run of rows that are `alike` by one more key, and mark those that still are."""
    tied = np.flatnonzero(alike | np.roll(alike, -1))
    if not len(tied):
        return order, alike
    runs, keys = (~alike[tied]).cumsum(), key[order[tied]]
    moves = np.argsort(keys) if runs[-1] == 1 else np.lexsort([keys, runs])
    order, alike, keys = order.copy(), alike.copy(), keys[moves]
    order[tied] = order[tied[moves]]
    alike[tied[1:]] &= keys[1:] == keys[:-1]
    return order, alike


def _packed_keys(rows: Rows) -> Iterator[Array]:
    """Yield keys that are all equal only for equal rows. Several categories share one key."""
    packed, span = np.zeros(len(rows), np.int64), 1
    for column in rows.columns:
        if isinstance(column, Bag) or column.dtype.kind == "f":
            yield _sort_key(column)
            continue
        size = int(column.max(initial=0)) + 2
        if span * size >= 1 << 62:
            yield packed
            packed, span = np.zeros(len(rows), np.int64), 1
        packed *= size
        packed += column
        span *= size
    yield packed


def _sort_key(column: Array | Bag) -> Array:
    """Turn a column into numbers that are equal for equal cells."""
    if not isinstance(column, Bag):
        return np.where(np.isnan(column), np.inf, column) if column.dtype.kind == "f" else column
    uses = column.counts * np.log(column.words + np.pi)
    return np.bincount(column.owners, uses, len(column)).round(9)


def _expected_twins(rows: Rows) -> Array:
    """Work out how many rows would have each row's values, were the features independent."""
    logs = np.zeros(len(rows))
    for column in rows.columns:
        _, place, counts = np.unique(_sort_key(column), return_inverse=True, return_counts=True)
        logs += np.log(counts / len(rows))[place]
    return len(rows) * np.exp(logs)
