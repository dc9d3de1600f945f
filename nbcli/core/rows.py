"""Encoded rows: what every count and every score is computed from."""

import sys
from collections.abc import Sequence
from dataclasses import field, replace
from typing import Literal

import numpy as np

from nbcli.core.arrays import Array, spans, starts_of
from nbcli.support.frozen import frozen

MISSING = -1
Kind = Literal["discrete", "number", "count", "text"]


@frozen
class Domain:
    """What each feature is, and how many values or words it has. Features are in name order."""

    n_classes: int
    kinds: tuple[Kind, ...]
    sizes: tuple[int, ...]

    def of_kind(self, kind: Kind) -> tuple[int, ...]:
        """The features of one kind."""
        return tuple(j for j, found in enumerate(self.kinds) if found == kind)

    def varying(self, features: Sequence[int]) -> tuple[int, ...]:
        """Pick out the features that have more than one value."""
        return tuple(j for j in features if self.sizes[j] > 1)


@frozen
class Bag:
    """Sparse word counts. Row i has words[starts[i]:starts[i + 1]]; `present` if it had a text."""

    starts: Array
    words: Array
    counts: Array
    present: Array

    def __len__(self) -> int:
        return len(self.present)

    def __getitem__(self, index: Array | slice) -> "Bag":
        lengths = np.diff(self.starts)[index]
        entries = spans(self.starts[:-1][index], lengths)
        return Bag(
            starts_of(lengths), self.words[entries], self.counts[entries], self.present[index]
        )

    @classmethod
    def joined(cls, bags: Sequence["Bag"]) -> "Bag":
        """The rows of all bags, in order."""
        fields = zip(*((np.diff(bag.starts), bag.words, bag.counts, bag.present) for bag in bags))
        lengths, *rest = map(np.concatenate, fields)
        return cls(starts_of(lengths), *rest)

    @property
    def owners(self) -> Array:
        """The row of each entry."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    def renumbered(self, mapping: Array) -> "Bag":
        """Word w becomes mapping[w], and is dropped where that is negative."""
        words = mapping.astype(np.int32, copy=False)[self.words]
        kept = words >= 0
        if kept.all():
            return replace(self, words=words)
        return Bag(starts_of(kept)[self.starts], words[kept], self.counts[kept], self.present)

    def tfidf(self, idf: Array) -> "Bag":
        """Counts times inverse document frequency, each row scaled to length 1."""
        bag = self.renumbered(np.where(idf > 0, np.arange(len(idf)), MISSING))
        weights, owners = bag.counts * idf[bag.words], bag.owners
        return replace(bag, counts=weights / np.sqrt(np.bincount(owners, weights**2))[owners])


@frozen
class Rows:
    """Encoded rows. A feature has codes (-1 if missing), floats (NaN if missing) or a bag.

    `labels` are class codes, -1 where a row has none. No `weights` means 1 for each row.
    `groups` and `times`, where rows have them, say which rows may be held out from which.
    `unseen` marks, by feature, the cells whose -1 is a value that training lacked, and no gap.
    `texts` are, by feature, the cells as strings, where a model reads their words in order.
    """

    columns: tuple[Array | Bag, ...]
    labels: Array
    weights: Array | None = None
    groups: Array | None = None
    times: Array | None = None
    unseen: dict[int, Array] = field(default_factory=dict, kw_only=True)
    texts: dict[int, Array] = field(default_factory=dict, kw_only=True)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: Array | slice) -> "Rows":
        optional = self.weights, self.groups, self.times
        picked = (None if values is None else values[index] for values in optional)
        columns = tuple(column[index] for column in self.columns)
        unseen = {j: mask[index] for j, mask in self.unseen.items()}
        texts = {j: cells[index] for j, cells in self.texts.items()}
        return Rows(columns, self.labels[index], *picked, unseen=unseen, texts=texts)

    @property
    def has_keys(self) -> bool:
        """Whether the rows have groups or times."""
        return self.groups is not None or self.times is not None

    def array(self, feature: int) -> Array:
        """The codes or floats of a feature."""
        column = self.columns[feature]
        assert not isinstance(column, Bag)
        return column

    def bag(self, feature: int) -> Bag:
        """The words of a text feature."""
        column = self.columns[feature]
        assert isinstance(column, Bag)
        return column

    def matrix(self, features: Sequence[int]) -> Array:
        """Several features' codes or floats, (rows, features)."""
        if not features:
            return np.empty((len(self), 0), np.intp)
        return np.array([self.columns[j] for j in features]).T

    def observed(self, feature: int) -> Array:
        """Whether each row has a known value, or a known word, in this feature."""
        column = self.columns[feature]
        if isinstance(column, Bag):
            return np.diff(column.starts) > 0
        return ~np.isnan(column) if column.dtype.kind == "f" else column >= 0

    @property
    def nbytes(self) -> int:
        """The memory that the features take."""
        # A few of the strings stand for all, and equal cells of a category share one.
        strings = (
            sum(map(sys.getsizeof, set(x[:100]))) * len(x) // 100 for x in self.texts.values()
        )
        return sum(strings) + sum(
            cells.words.nbytes + cells.counts.nbytes if isinstance(cells, Bag) else cells.nbytes
            for cells in self.columns
        )

    @property
    def mass(self) -> Array:
        """Each row's weight."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def usable(self) -> Array:
        """Whether each row counts in training: it has a label and some weight."""
        labelled = self.labels >= 0
        return labelled if self.weights is None else labelled & (self.weights > 0)

    def labelled(self) -> "Rows":
        """The rows that count in training."""
        usable = self.usable
        return self if usable.all() else self[np.flatnonzero(usable)]


def concatenate(parts: Sequence[Rows]) -> Rows:
    """The rows of all parts, in order."""
    if len(parts) == 1:
        return parts[0]
    columns: list[Array | Bag] = []
    for j, column in enumerate(parts[0].columns):
        if isinstance(column, Bag):
            columns.append(Bag.joined([part.bag(j) for part in parts]))
        else:
            columns.append(np.concatenate([part.array(j) for part in parts]))
    weighted = any(part.weights is not None for part in parts)
    weights = np.concatenate([part.mass for part in parts]) if weighted else None
    labels = np.concatenate([part.labels for part in parts])
    groups, times = joined([part.groups for part in parts]), joined([part.times for part in parts])
    unseen = {
        j: np.concatenate([part.unseen.get(j, np.zeros(len(part), bool)) for part in parts])
        for j in {j for part in parts for j in part.unseen}
    }
    texts = {j: np.concatenate([part.texts[j] for part in parts]) for j in parts[0].texts}
    return Rows(tuple(columns), labels, weights, groups, times, unseen=unseen, texts=texts)


def joined(parts: Sequence[Array | None]) -> Array | None:
    """Concatenate the parts of an array that rows need not have."""
    present = [part for part in parts if part is not None]
    return np.concatenate(present) if present else None
