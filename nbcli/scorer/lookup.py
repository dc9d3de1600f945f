"""The table lookup: a term for each combination of some features' values."""

from collections.abc import Iterator, Sequence
from dataclasses import field, replace
from functools import cached_property

import numpy as np

from nbcli.core.arrays import CACHE_CELLS, Array, slices, starts_of
from nbcli.core.binning import Binner
from nbcli.core.joint import cells_of, key_space, keys_of
from nbcli.core.rows import Rows
from nbcli.scorer.backoff import Backoff
from nbcli.scorer.network import Factor, Term
from nbcli.support.frozen import frozen

SMALL_CELLS = 1 << 17  # a table this small is worked out whole, and stacked with the others
MERGED_CELLS = 1 << 13  # tables are added up beforehand while their sum is this small
FEW_ROWS = 64  # so few are looked up in all tables at once


@frozen
class Table:
    """Log terms with an axis for each of the `features`, and a last one for the class.

    Along a feature's axis, the first line is for a missing value. The term belongs to the first
    feature, given the others, unless it has a `name` of its own.
    """

    features: tuple[int, ...]
    logs: Array
    name: str | None = None

    @classmethod
    def joined(cls, *tables: "Table | Backoff") -> "Table":
        """Add tables up into one, over all of their features."""
        sizes = _sizes(*tables)
        features, lengths = list(sizes), list(sizes.values())
        cells = cells_of(np.arange(key_space(lengths)), lengths)
        logs = [t.look_up(cells[:, list(map(features.index, t.features))]) for t in tables]
        return cls(tuple(features), np.sum(logs, axis=0).reshape(*np.add(lengths, 1), -1))

    @property
    def sizes(self) -> tuple[int, ...]:
        """How many values each feature has."""
        return tuple(length - 1 for length in self.logs.shape[:-1])

    def look_up(self, cells: Array) -> Array:
        """Find the term of each row of codes, (rows, features), in each class."""
        return self.logs.reshape(-1, self.logs.shape[-1]).take(keys_of(cells, self.sizes), axis=0)


@frozen
class Constant(Factor):
    """A named term, by class, that is the same in every row."""

    name: str
    logs: Array

    def terms(self, rows: Rows) -> Iterator[Term]:
        yield Term(self.name, np.tile(self.logs, (len(rows), 1)))

    def total(self, rows: Rows) -> Array:
        return self.logs


@frozen
class Lookup(Factor):
    """The sum of some tables' terms.

    The tables read a number by its bin among the `cuts`, and a category that has `groups` by the
    group of its code. The last of those is the group of a missing value. A value that training
    never saw counts as missing, unless `unseen` gives its feature a group for it.
    """

    tables: Sequence[Table | Backoff]
    cuts: dict[int, Array] = field(default_factory=dict)
    groups: dict[int, Array] = field(default_factory=dict)
    unseen: dict[int, int] = field(default_factory=dict)

    def terms(self, rows: Rows) -> Iterator[Term]:
        rows = self.binned(rows)
        for table in self.tables:
            (first, *others), logs = table.features, table.look_up(rows.matrix(table.features))
            name = table.name if isinstance(table, Table) else None
            yield Term(first, logs, tuple(others)) if name is None else Term(name, logs)

    def total(self, rows: Rows) -> Array | float:
        if not self.tables:
            return 0.0
        rows, (small, tables) = self.binned(rows), self._by_size
        total = np.zeros((len(rows), self._n_classes))
        if small and len(rows) <= FEW_ROWS:
            features, members, strides, starts, logs = self._stacked
            lines = (rows.matrix(features).T[members] * strides).sum(axis=1) + starts
            total += logs.take(lines, axis=0).sum(axis=0)
        else:
            tables = tables + (self._merged if len(rows) > MERGED_CELLS else small)
        for part in slices(len(rows), CACHE_CELLS // self._n_classes) if tables else ():
            block = rows[part]
            for table in tables:
                total[part] += table.look_up(block.matrix(table.features))
        return total

    def binned(self, rows: Rows) -> Rows:
        """Give the rows with the codes that the tables read."""
        if not (self.cuts or self.groups):
            return rows
        columns = list(rows.columns)
        for j, binner in self._binners.items():
            columns[j] = binner(rows.array(j))
        grouped = {j: groups.take(rows.array(j)) for j, groups in self.groups.items()}
        for j, codes in grouped.items():
            columns[j] = codes
        for j in self.unseen.keys() & rows.unseen.keys():
            columns[j] = np.where(rows.unseen[j], self.unseen[j], grouped[j])
        return replace(rows, columns=tuple(columns))

    @cached_property
    def _binners(self) -> dict[int, Binner]:
        return {j: Binner(cuts) for j, cuts in self.cuts.items()}

    @cached_property
    def _n_classes(self) -> int:
        first = self.tables[0]
        return (first.logs if isinstance(first, Table) else first.joint.counts).shape[-1]

    @cached_property
    def _by_size(self) -> tuple[list[Table], list[Table | Backoff]]:
        """The small tables, each worked out whole, and the large ones."""
        small, large = list[Table](), list[Table | Backoff]()
        for table in self.tables:
            if key_space(table.sizes) * self._n_classes > SMALL_CELLS:
                large.append(table)
            else:
                small.append(table if isinstance(table, Table) else Table.joined(table))
        return small, large

    @cached_property
    def _merged(self) -> list[Table]:
        """The small tables as fewer, since a row then needs fewer lookups."""
        groups: list[list[Table]] = [[]]
        for table in sorted(self._by_size[0], key=lambda t: (t.features[1:], t.logs.size)):
            lines = key_space(list(_sizes(*groups[-1], table).values()))
            if lines * self._n_classes > MERGED_CELLS:
                groups.append([])
            groups[-1].append(table)
        return [Table.joined(*group) for group in groups if group]

    @cached_property
    def _stacked(self) -> tuple[list[int], Array, Array, Array, Array]:
        """The small tables end to end: all their features, each table's `members` among those
        with their `strides`, the line of each table's first codes, and the `logs`."""
        small = self._by_size[0]
        features = sorted(_sizes(*small))
        places = {j: place for place, j in enumerate(features)}
        members, strides = np.zeros((2, len(small), max(len(t.features) for t in small)), np.intp)
        for table, member, stride in zip(small, members, strides):
            for i, j in enumerate(table.features):
                member[i], stride[i] = places[j], key_space(table.sizes[i + 1 :])
        logs = [table.logs.reshape(-1, self._n_classes) for table in small]
        starts = starts_of(list(map(len, logs)))[:-1] + strides.sum(axis=1)
        return features, members, strides[..., None], starts[:, None], np.concatenate(logs)


def _sizes(*tables: Table | Backoff) -> dict[int, int]:
    """Give the number of values of each feature that these tables read."""
    return {j: size for table in tables for j, size in zip(table.features, table.sizes)}
