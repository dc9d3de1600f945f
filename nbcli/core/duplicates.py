"""Finding equal rows, and telling copies from rows that are equal by chance.

A row's duplicate among the training rows predicts it perfectly. That is fair if new rows will have
duplicates too, and misleading if the duplicate is a copy, as after oversampling a class.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nbcli.core.arrays import Array
from nbcli.core.rows import Bag, Rows
from nbcli.support.frozen import frozen

MAX_CHANCE_DUPLICATES = 0.1  # a duplicate is a copy if independent features would give it fewer
MAX_NATURAL_SHARE, MAX_NATURAL_CLASS_SHARE = 0.15, 1 / 3  # any table may have so many duplicates
MIN_COPIES_PER_CLASS = 10  # for a class's share of copies to mean anything
MIN_SHARE_IN_EVERY_CLASS = 0.05  # of copies; oversampling leaves the largest class with none
MIN_SHARE_AS_RULE = 2 / 3  # with more copies, and many in every class, rows repeat by nature
MIN_TELLING_COPIES = 20  # fewer cannot show that new rows will repeat these too
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def row_hashes(rows: Rows, value_hashes: Sequence[Array] = ()) -> Array:
    """Hash each row's features to 64 bits. Texts are equal if they have the same words as often.

    With `value_hashes`, a hash of each value of each column, the result does not depend on how the
    values are numbered. Model files keep such hashes, so the formula must not change.
    """
    hashes = np.zeros(len(rows), np.uint64)
    for j, column in enumerate(rows.columns):
        hashed = value_hashes[j].take if value_hashes else _scrambled
        if isinstance(column, Bag):
            fractions = (column.counts % 1).astype(np.float32).view(np.uint32)
            uses = hashed(column.words) * (column.counts.astype(np.uint64) + fractions)
            hashes += np.diff(np.append(np.uint64(0), np.cumsum(uses))[column.starts])
        elif column.dtype.kind == "f":
            hashes += np.where(np.isnan(column), np.inf, column + 0.0).astype("f8").view("u8")
            hashes ^= hashes >> np.uint64(32)  # round numbers differ only in their high bits
        else:
            hashes += hashed(column)
        hashes *= _MULTIPLIER
    return hashes


def _scrambled(codes: Array) -> Array:
    hashes = (codes.astype(np.int64) + 2).view(np.uint64) * _MULTIPLIER
    return (hashes ^ (hashes >> np.uint64(29))) * _MULTIPLIER


def cell_keys(column: Array | Bag) -> Array:
    """Give a column as numbers that are equal where its cells are, which for a text is its hash."""
    if isinstance(column, Bag):
        return row_hashes(Rows((column,), column.present))
    return column


def first_equal(keys: Array, labels: Array | None = None) -> Array:
    """Give each row the index of the first row with its key, and with its label if those are given.

    >>> first_equal(np.array([7, 5, 7, 7]), np.array([0, 0, 1, 0])).tolist()
    [0, 1, 2, 0]
    """
    ordered = np.sort(keys)
    if (ordered[1:] != ordered[:-1]).all():
        return np.arange(len(keys))
    _, first, place = np.unique(keys, return_index=True, return_inverse=True)
    return first[place] if labels is None else first_equal(place * (int(labels.max()) + 2) + labels)


def duplicate_chances(rows: Rows) -> Array:
    """Estimate for each row the chance that another equals it, were the features independent."""
    chances = np.ones(len(rows))
    for column in rows.columns:
        _, place, counts = np.unique(cell_keys(column), return_inverse=True, return_counts=True)
        chances *= (counts[place] - 1) / max(len(rows) - 1, 1)
    return chances


@frozen
class Duplicates:
    """The equal rows among some rows that are in memory."""

    rows: Rows

    @cached_property
    def first(self) -> Array:
        """The index of the first row with each row's features, which may be its own."""
        return first_equal(row_hashes(self.rows))

    @cached_property
    def repeats(self) -> Array:
        """Whether each row has the features and the label of an earlier one."""
        return first_equal(self.first, self.rows.labels) != np.arange(len(self.rows))

    @cached_property
    def copies(self) -> Array | None:
        """The repeats that chance does not explain, or None if they are too few to matter."""
        if not _are_many(self.repeats, self.rows.labels):
            return None
        expected = len(self.rows) * duplicate_chances(self.rows)
        copies = self.repeats & (expected < MAX_CHANCE_DUPLICATES)
        return copies if _are_many(copies, self.rows.labels) else None

    @property
    def are_counts(self) -> bool:
        """Whether the rows are a table of counts, which lists a combination once for each class."""
        if (weights := self.rows.weights) is None or self.repeats.any() or (weights % 1).any():
            return False
        return bool(weights @ (np.bincount(self.first)[self.first] > 1) > weights.sum() / 2)


def copy_groups(hashes: Array, labels: Array, sample: Rows) -> Array | None:
    """Number a table's rows so that a row and its copies share a number, if copies are many.

    `hashes` are the `row_hashes` of all rows. A random `sample` of the rows shows in which classes
    the duplicates are more than chance gives.
    """
    first, own = first_equal(hashes, labels), np.arange(len(hashes))
    if not _are_many(repeats := first != own, labels):
        return None
    is_repeated = np.isin(row_hashes(sample), hashes[repeats])
    is_unlikely = len(hashes) * duplicate_chances(sample) < MAX_CHANCE_DUPLICATES
    votes = np.where(is_unlikely, 1, -1) * is_repeated
    is_copied = np.bincount(sample.labels.astype(np.intp) + 1, votes, int(labels.max()) + 2) > 0
    copies = repeats & is_copied[labels.astype(np.intp) + 1]
    return np.where(copies, first, own) if _are_many(copies, labels) else None


def _by_class(marked: Array, labels: Array) -> tuple[Array, Array]:
    """Count the marked rows, and all rows: first those with no label, then each class's."""
    classes = labels.astype(np.intp) + 1
    return np.bincount(classes, marked), np.bincount(classes)


def _are_many(marked: Array, labels: Array) -> bool:
    counts, sizes = _by_class(marked, labels)
    in_class = (counts >= MIN_COPIES_PER_CLASS) & (counts > MAX_NATURAL_CLASS_SHARE * sizes)
    return bool(marked.sum() > MAX_NATURAL_SHARE * len(marked) or in_class.any())


class Observations(NamedTuple):
    """Shuffled `rows` that can each be left out whole, and hold a `share` of the table's weight.

    The `notes` tell the user what was assumed about the duplicates.
    """

    rows: Rows
    share: float = 1.0
    notes: tuple[str, ...] = ()


def observations(
    rows: Rows, max_rows: int, rng: "np.random.Generator", hedges: bool = False
) -> Observations:
    """Make rows that can each be left out whole, and shuffle them whatever order they came in.

    Copies become one row with their summed weight. A table of counts becomes a row for each count,
    up to `max_rows`. Where the table cannot tell whether new rows will repeat its own, a caller
    that `hedges` gets half of the copies as rows of their own.
    """
    duplicates = Duplicates(rows[_content_order(rows)])
    found = Observations(duplicates.rows)
    if duplicates.are_counts:
        found = _expanded_counts(duplicates.rows, max_rows)
    elif duplicates.copies is not None:
        found = _merged_copies(duplicates, duplicates.copies, hedges)
    return found._replace(rows=found.rows[rng.permutation(len(found.rows))])


def _content_order(rows: Rows) -> Array:
    """Sort the rows by their cells. Unlike an order by hash, this one survives a change of unit."""
    ranks, span = np.zeros(len(rows), np.int64), 1
    for key in map(cell_keys, (*rows.columns, rows.labels, rows.mass)):
        codes = key.astype(np.int64) + 1 if key.dtype.kind == "i" else _ranks(key)
        size = int(codes.max(initial=0)) + 1
        if span * size >= 1 << 62:
            ranks = _ranks(ranks)
            if (span := int(ranks.max()) + 1) == len(rows):
                break
        ranks, span = ranks * size + codes, span * size
    return np.argsort(ranks)


def _ranks(keys: Array) -> Array:
    return np.unique(keys, return_inverse=True)[1]


def _expanded_counts(rows: Rows, max_rows: int) -> Observations:
    total = rows.mass.sum()
    share = min(max_rows / total, 1.0)
    ticks = (np.arange(min(max_rows, total)) + 0.5) / share
    return Observations(
        replace(rows[np.searchsorted(np.cumsum(rows.mass), ticks)], weights=None), share
    )


def _merged_copies(duplicates: Duplicates, copies: Array, hedges: bool) -> Observations:
    """Add each copy's weight to the row before it. The rows must be sorted by their cells."""
    rows, repeats, notes = duplicates.rows, duplicates.repeats, tuple[str, ...]()
    counts, sizes = _by_class(copies, rows.labels)
    finding = f"{repeats.mean():.0%} of the rows repeat an earlier one, so auto expects"
    advice = "If they are only copies, remove them, or it will be too sure."
    # Where every row comes a multiple of some number of times, the whole table was copied.
    times = np.gcd.reduce(np.diff(np.flatnonzero(~repeats), append=len(rows)))
    if times == 1 and copies.sum() >= MIN_TELLING_COPIES:
        are_many = counts + MIN_COPIES_PER_CLASS > MAX_NATURAL_SHARE * sizes
        if copies.mean() >= MIN_SHARE_AS_RULE and are_many.all():
            return Observations(rows, notes=(f"{finding} new rows to repeat these too. {advice}",))
        are_some = (counts >= MIN_SHARE_IN_EVERY_CLASS * sizes) | (sizes < MIN_COPIES_PER_CLASS)
        if hedges and are_some.all():
            is_first_copy = copies & ~np.roll(copies, 1)
            copies = copies & (is_first_copy.cumsum() % 2 == 0)
            notes = (f"{finding} some new rows to repeat these too. {advice}",)
    firsts = np.flatnonzero(~copies)
    merged = replace(rows[firsts], weights=np.add.reduceat(rows.mass, firsts))
    return Observations(merged, notes=notes)
