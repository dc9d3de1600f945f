"""Discrete features with at most one parent each: naive Bayes, SPODE and TAN.

A missing parent is summed out exactly. The walk is depth first, and keeps for each missing parent
what the features so far say about its value. So each term is the feature's probability given the
class and the observed features before it, and the terms multiply to the marginal.
"""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from nbcli.core.arrays import CACHE_CELLS, Array, log, slices, softmax, xlogy
from nbcli.core.graph import Parents, children_of, walk
from nbcli.core.packing import code_limit, join_lines, packed
from nbcli.core.rows import Rows
from nbcli.core.smoothing import Smoothing
from nbcli.core.statistics import Statistics
from nbcli.scorer.network import Factor, Term

BELIEF_CELLS = 1 << 22
MIN_SHARED_CELLS = 256  # of one row's beliefs, for the rows that share them to be worth finding


def _through(table: Array, messages: Array) -> Array:
    """Pass messages, (rows, values, classes), through a table (values, other values, classes)."""
    if not len(messages):
        return np.empty((0, *table.shape[1:]))
    left, right = (np.ascontiguousarray(np.moveaxis(each, 2, 0)) for each in (messages, table))
    return np.moveaxis(left @ right, 0, 2)


def _padded(logs: Array) -> Array:
    """Put a row and a column of zeros before a table. `np.pad` is slow to start."""
    padded = np.zeros((1 + logs.shape[0], 1 + logs.shape[1], logs.shape[2]))
    padded[1:, 1:] = logs
    return padded


@dataclass
class _Hidden:
    """A parent in the `rows` that lack it. Arrays are (those rows, its values, classes)."""

    rows: Array
    before: Array  # its distribution given what came before it in the walk
    evidence: Array  # the log likelihood of what has been seen below it

    def belief(self, among: Array | slice = slice(None)) -> Array:
        """Work out the parent's distribution given all that has been seen, in some rows."""
        return softmax(log(self.before[among]) + self.evidence[among], axis=1)


@dataclass(frozen=True)
class Tree(Factor):
    """A forest whose `tables` hold P(x | c, parent), (values, parent's values or 1, classes)."""

    parents: Parents
    tables: dict[int, Array]
    smoothing: Smoothing

    @classmethod
    def estimate(cls, stats: Statistics, parents: Parents, smoothing: Smoothing) -> "Tree":
        """Estimate the tables of a forest."""
        tables = {
            j: smoothing.tables([j], stats.singles[j], stats.table(j, *above) if above else None)
            for j, above in parents.items()
        }
        return cls(parents, tables, smoothing)

    @cached_property
    def _logs(self) -> dict[int, Array]:
        """Log tables with a first row and column of zeros, for missing values."""
        return {j: _padded(log(table)) for j, table in self.tables.items()}

    @cached_property
    def _inner(self) -> set[int]:
        """The features that are parents."""
        return {above[0] for above in self.parents.values() if above}

    def _parent_codes(self, rows: Rows, j: int) -> Array:
        above = self.parents[j]
        return rows.array(above[0]) if above else np.zeros(len(rows), np.int8)

    def _gappy(self, rows: Rows) -> list[int]:
        """Find the parents that some of these rows lack."""
        return [j for j in sorted(self._inner) if not rows.observed(j).all()]

    def _belief_cells(self, rows: Rows) -> int:
        return sum(self.tables[j][:, 0].size for j in self._gappy(rows))

    def _slices(self, rows: Rows) -> Iterator[slice]:
        """Take few enough rows at a time that beliefs about missing parents fit in memory."""
        cells = self._belief_cells(rows)
        return slices(len(rows), BELIEF_CELLS // cells if cells else len(rows))

    def total(self, rows: Rows) -> Array | float:
        if not self.tables:
            return 0.0
        total = self._looked_up(rows)
        for _, orphans, logs in self._summed_out(rows):
            total[orphans] += logs
        return total

    def _looked_up(self, rows: Rows) -> Array:
        """Add up the terms whose parents are present. Siblings are looked up together."""
        n_lines = sum(table[..., 0].size for table in self.tables.values())
        if n_lines > len(rows) * len(self.tables):  # packing the tables would cost more
            return reduce(operator.iadd, (self._term(rows, j) for j in self.tables))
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
        terms = {j: self._term(rows, j) for j, entering in walk(self.parents) if entering}
        for j, orphans, logs in self._summed_out(rows):
            terms[j][orphans] = logs
        return (Term(j, logs, self.parents[j]) for j, logs in terms.items())

    def _term(self, rows: Rows, j: int) -> Array:
        """Look a feature's term up. It is 0 in the rows that lack the feature or its parent."""
        logs = self._logs[j]
        cells = rows.array(j).astype(np.intp) * logs.shape[1] + (logs.shape[1] + 1)
        cells += self._parent_codes(rows, j)
        return logs.reshape(-1, logs.shape[2]).take(cells, axis=0)

    def _summed_out(self, rows: Rows) -> Iterator[tuple[int, Array, Array]]:
        """Yield each feature whose parent some rows lack, those rows, and its terms in them."""
        if not (gappy := self._gappy(rows)):
            return
        children = [j for j, above in self.parents.items() if above and above[0] in gappy]
        index = np.flatnonzero((rows.matrix(gappy) < 0).any(axis=1))
        lacking = walked = rows[index]
        places = np.arange(len(index))
        if self._belief_cells(rows) >= MIN_SHARED_CELLS:
            # Only a missing parent's neighbours bear on it, so rows alike in those share a walk.
            near = sorted({*gappy, *children, *(i for j in gappy for i in self.parents[j])})
            _, firsts, places = np.unique(lacking.matrix(near), True, True, axis=0)
            walked = lacking[firsts]
        parts = [dict(self._walk(walked[part], {})) for part in self._slices(walked)]
        for j in children:
            orphans = np.flatnonzero(self._parent_codes(lacking, j) < 0)
            logs = np.concatenate([part[j] for part in parts])
            yield j, index[orphans], logs[places.ravel()[orphans]]

    def _walk(self, rows: Rows, hidden: dict[int, _Hidden]) -> Iterator[tuple[int, Array]]:
        """Yield each feature's term, and fill `hidden` with the parents that some rows lack."""
        for j, entering in walk(self.parents):
            above = hidden.get(self.parents[j][0]) if self.parents[j] else None
            if entering:
                yield j, self._enter(rows, j, above, hidden)
            elif above is not None and j in hidden:
                both = rows.array(j)[above.rows] < 0
                evidence = hidden[j].evidence[self._parent_codes(rows, j)[hidden[j].rows] < 0]
                above.evidence[both] += log(_through(self.tables[j], softmax(evidence, axis=1)))

    def _enter(
        self, rows: Rows, j: int, above: _Hidden | None, hidden: dict[int, _Hidden]
    ) -> Array:
        """Work out a feature's term, and pass what it shows to its parent where that is hidden."""
        table, term = self.tables[j], self._term(rows, j)
        x, parent = rows.array(j), self._parent_codes(rows, j)
        if j in self._inner and (lacking := np.flatnonzero(x < 0)).size:
            before = table.take(parent[lacking], axis=1).swapaxes(0, 1)
            if above is not None:
                belief = above.belief(x[above.rows] < 0)
                before[parent[lacking] < 0] = _through(table.swapaxes(0, 1), belief)
            hidden[j] = _Hidden(lacking, before, np.zeros_like(before))
        if above is not None:
            seen = x[above.rows] >= 0
            likelihood = table[x[above.rows[seen]]]
            term[above.rows[seen]] = log((above.belief(seen) * likelihood).sum(axis=1))
            above.evidence[seen] += log(likelihood)
        return term

    def expected_counts(self, rows: Rows, shares: Array) -> dict[int, Array]:
        """Find EM's counts, shaped as the tables, when each row has these weights in each class.

        Missing parents are filled in by their posterior. A missing leaf affects nothing else,
        so it is simply left out.
        """
        counts = {j: np.zeros_like(table) for j, table in self.tables.items()}
        for part in self._slices(rows):
            block, weights = rows[part], shares[part]
            hidden: dict[int, _Hidden] = {}
            filled: dict[int, Array] = {}  # the weight of each value, in the rows that lack it
            for j in [j for j, _ in self._walk(block, hidden)]:
                table, x, parent = self.tables[j], block.array(j), self._parent_codes(block, j)
                whole = (x >= 0) & (parent >= 0)
                np.add.at(counts[j], (x[whole], parent[whole]), weights[whole])
                above = self.parents[j][0] if (parent < 0).any() else None
                if above is not None:
                    beneath = x[hidden[above].rows]
                    np.add.at(counts[j], beneath[beneath >= 0], filled[above][beneath >= 0])
                if j not in hidden:
                    continue
                lacking, known = hidden[j].rows, parent[hidden[j].rows] >= 0
                filled[j] = hidden[j].belief() * weights[lacking, None]
                np.add.at(counts[j].swapaxes(0, 1), parent[lacking[known]], filled[j][known])
                if above is not None:
                    likelihood = softmax(hidden[j].evidence[~known], axis=1)
                    reach = np.maximum(_through(table, likelihood), 1e-300)
                    outer = filled[above][beneath < 0] / reach
                    counts[j] += np.einsum("rpc,rvc->vpc", outer, likelihood, optimize=True) * table
                    down = _through(table.swapaxes(0, 1), outer)
                    filled[j][~known] = down * likelihood
        return counts

    def log_smoothing_prior(self) -> float:
        alphas = self.smoothing.alphas
        return sum(xlogy(alphas[j][:, None, None], table).sum() for j, table in self.tables.items())
