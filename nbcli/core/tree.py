"""Discrete features with at most one parent each: naive Bayes, SPODE and TAN.

A missing parent is summed out exactly. The walk is depth first, and keeps for each missing parent
what the features so far say about its value. So each term is the feature's probability given the
class and the observed features before it, and the terms multiply to the marginal.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nbcli.core.arrays import CACHE_CELLS, Array, log, slices, softmax, xlogy
from nbcli.core.graph import Parents, children_of, walk
from nbcli.core.network import Factor, Term
from nbcli.core.packing import code_limit, join_lines, packed
from nbcli.core.rows import Rows
from nbcli.core.smoothing import Smoothing
from nbcli.core.statistics import Statistics

BELIEF_CELLS = 1 << 22


@dataclass
class _Hidden:
    """A parent in the `rows` that lack it. Arrays are (those rows, its values, classes)."""

    rows: Array
    before: Array  # its distribution given what came before it in the walk
    evidence: Array  # the log likelihood of what has been seen below it

    def belief(self, among: Array | slice = slice(None)) -> Array:
        return softmax(log(self.before[among]) + self.evidence[among], axis=1)


@dataclass(frozen=True)
class Tree(Factor):
    """`tables` hold P(x | c, parent), (values, parent's values or 1, classes)."""

    parents: Parents
    tables: dict[int, Array]
    smoothing: Smoothing

    @classmethod
    def estimate(cls, stats: Statistics, parents: Parents, smoothing: Smoothing) -> "Tree":
        """The tables of a forest."""
        tables = {
            j: smoothing.tables([j], stats.singles[j], stats.table(j, *own) if own else None)
            for j, own in parents.items()
        }
        return cls(parents, tables, smoothing)

    @cached_property
    def _logs(self) -> dict[int, Array]:
        """Log tables with a first row and column of zeros, for missing values."""
        return {j: np.pad(log(own), ((1, 0), (1, 0), (0, 0))) for j, own in self.tables.items()}

    @cached_property
    def _inner(self) -> set[int]:
        return {own[0] for own in self.parents.values() if own}

    def _parent_codes(self, rows: Rows, j: int) -> Array:
        own = self.parents[j]
        return rows.array(own[0]) if own else np.zeros(len(rows), np.int8)

    def _slices(self, rows: Rows) -> Iterator[slice]:
        """Few enough rows at a time that the beliefs about their missing parents fit in memory."""
        cells = sum(self.tables[j][:, 0].size for j in self._inner if not rows.observed(j).all())
        return slices(len(rows), BELIEF_CELLS // cells if cells else len(rows))

    def total(self, rows: Rows) -> Array | float:
        if not self.tables:
            return 0.0
        total, lacks_parent = self._looked_up(rows), np.zeros(len(rows), bool)
        for j in self._inner:
            lacks_parent |= rows.array(j) < 0
        index = np.flatnonzero(lacks_parent)
        for part in self._slices(rows[index]) if len(index) else ():
            total[index[part]] = sum(logs for _, logs in self._walk(rows[index[part]], {}))
        return total

    def _looked_up(self, rows: Rows) -> Array:
        """The total in the rows that have every parent. Siblings are looked up together."""
        tables, lines, start = [], [], 0
        for siblings in children_of(self.parents).values():
            logs, columns = [self._logs[j] for j in siblings], [rows.array(j) for j in siblings]
            width, parent = logs[0].shape[1], self._parent_codes(rows, siblings[0])
            for pack in packed(columns, [len(table) - 1 for table in logs], code_limit(len(rows))):
                table = np.sum([logs[i][x + 1] for i, x in zip(pack.members, pack.values)], axis=0)
                tables.append(table.reshape(-1, table.shape[2]))
                lines.append(pack.code(columns) * np.int32(width) + np.int32(start + 1) + parent)
                start += len(tables[-1])
        table, stacked = np.concatenate(tables), np.stack(lines)
        parts = slices(len(rows), CACHE_CELLS // table.shape[1])
        return np.concatenate([join_lines(table, stacked[:, part]) for part in parts])

    def terms(self, rows: Rows) -> Iterator[Term]:
        parts = [dict(self._walk(rows[part], {})) for part in self._slices(rows)]
        for j in parts[0]:
            yield Term(j, np.concatenate([part[j] for part in parts]), self.parents[j])

    def _walk(self, rows: Rows, hidden: dict[int, _Hidden]) -> Iterator[tuple[int, Array]]:
        """Each feature's term. Fills `hidden` with the parents that some rows lack."""
        for j, entering in walk(self.parents):
            above = hidden.get(self.parents[j][0]) if self.parents[j] else None
            if entering:
                yield j, self._enter(rows, j, above, hidden)
            elif above is not None and j in hidden:
                both = rows.array(j)[above.rows] < 0
                evidence = hidden[j].evidence[self._parent_codes(rows, j)[hidden[j].rows] < 0]
                above.evidence[both] += log(self._upward(j, softmax(evidence, axis=1)))

    def _upward(self, j: int, likelihood: Array) -> Array:
        return np.einsum("rvc,vpc->rpc", likelihood, self.tables[j])

    def _enter(
        self, rows: Rows, j: int, above: _Hidden | None, hidden: dict[int, _Hidden]
    ) -> Array:
        table, logs = self.tables[j], self._logs[j]
        x, parent = rows.array(j), self._parent_codes(rows, j)
        cells = x.astype(np.intp) * logs.shape[1] + (logs.shape[1] + 1)
        cells += parent
        term = logs.reshape(-1, logs.shape[2]).take(cells, axis=0)
        if j in self._inner and (lacking := np.flatnonzero(x < 0)).size:
            before = table[:, parent[lacking]].swapaxes(0, 1)
            if above is not None:
                belief = above.belief(x[above.rows] < 0)
                before[parent[lacking] < 0] = np.einsum("rpc,vpc->rvc", belief, table)
            hidden[j] = _Hidden(lacking, before, np.zeros_like(before))
        if above is not None:
            seen = x[above.rows] >= 0
            likelihood = table[x[above.rows[seen]]]
            term[above.rows[seen]] = log((above.belief(seen) * likelihood).sum(axis=1))
            above.evidence[seen] += log(likelihood)
        return term

    def expected_counts(self, rows: Rows, shares: Array) -> dict[int, Array]:
        """EM's counts, shaped as the tables, when each row has these weights in each class.

        Missing parents are filled in by their posterior. A missing leaf affects nothing else,
        so it is simply left out.
        """
        found = {j: np.zeros_like(table) for j, table in self.tables.items()}
        for part in self._slices(rows):
            own, weights = rows[part], shares[part]
            hidden: dict[int, _Hidden] = {}
            filled: dict[int, Array] = {}  # the weight of each value, in the rows that lack it
            for j in [j for j, _ in self._walk(own, hidden)]:
                x, parent = own.array(j), self._parent_codes(own, j)
                whole = (x >= 0) & (parent >= 0)
                np.add.at(found[j], (x[whole], parent[whole]), weights[whole])
                above = self.parents[j][0] if (parent < 0).any() else None
                if above is not None:
                    beneath = x[hidden[above].rows]
                    np.add.at(found[j], beneath[beneath >= 0], filled[above][beneath >= 0])
                if j not in hidden:
                    continue
                lacking, known = hidden[j].rows, parent[hidden[j].rows] >= 0
                filled[j] = hidden[j].belief() * weights[lacking, None]
                np.add.at(found[j].swapaxes(0, 1), parent[lacking[known]], filled[j][known])
                if above is not None:
                    likelihood = softmax(hidden[j].evidence[~known], axis=1)
                    reach = np.maximum(self._upward(j, likelihood), 1e-300)
                    outer = filled[above][beneath < 0] / reach
                    found[j] += np.einsum("rpc,rvc->vpc", outer, likelihood) * self.tables[j]
                    down = np.einsum("rpc,vpc->rvc", outer, self.tables[j])
                    filled[j][~known] = down * likelihood
        return found

    def log_smoothing_prior(self) -> float:
        alphas = self.smoothing.alphas
        return sum(xlogy(alphas[j][:, None, None], own).sum() for j, own in self.tables.items())
