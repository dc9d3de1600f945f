"""Summing out missing parents exactly, where each feature has one parent at most.

The walk is depth first, and keeps for each missing parent what the features so far say about its
value. So each term is the feature's probability given the class and the observed features before
it, and the terms multiply to the marginal.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nbcli.core.arrays import Array, log, slices, softmax, sum_by
from nbcli.core.graph import Parents, walk
from nbcli.core.rows import Rows
from nbcli.scorer.lookup import Table
from nbcli.scorer.network import Factor, Term
from nbcli.support.frozen import frozen

BELIEF_CELLS = 1 << 22
MIN_SHARED_CELLS = 256  # of one row's beliefs, for the rows that share them to be worth finding


def _through(table: Array, messages: Array) -> Array:
    """Pass messages, (rows, values, classes), through a table (values, other values, classes)."""
    if not len(messages):
        return np.empty((0, *table.shape[1:]))
    left, right = (np.ascontiguousarray(np.moveaxis(each, 2, 0)) for each in (messages, table))
    return np.moveaxis(left @ right, 0, 2)


@dataclass
class _Hidden:
    """A parent in the `rows` that lack it. Arrays are (those rows, its values, classes)."""

    rows: Array
    before: Array  # its distribution given what came before it in the walk
    evidence: Array  # the log likelihood of what has been seen below it

    def belief(self, among: Array | slice = slice(None)) -> Array:
        """Work out the parent's distribution given all that has been seen, in some rows."""
        return softmax(log(self.before[among]) + self.evidence[among], axis=1)


@frozen
class MissingParents(Factor):
    """The terms of the features whose parent a row lacks, in a forest of tables.

    A `Lookup` of the same `forest` gives all other terms.
    """

    forest: Sequence[Table]

    @cached_property
    def parents(self) -> Parents:
        """Each feature's one parent, or none."""
        return {table.features[0]: table.features[1:] for table in self.forest}

    @cached_property
    def tables(self) -> dict[int, Array]:
        """Each feature's P(x | c, parent), (values, parent's values or 1, classes)."""
        return {
            t.features[0]: np.exp(t.logs[1:, 1:] if t.features[1:] else t.logs[1:, None])
            for t in self.forest
        }

    @cached_property
    def _inner(self) -> list[int]:
        """The features that are parents."""
        return sorted({j for above in self.parents.values() for j in above})

    @cached_property
    def _steps(self) -> list[tuple[int, bool]]:
        return list(walk(self.parents))

    def _parent_codes(self, rows: Rows, j: int) -> Array:
        above = self.parents[j]
        return rows.array(above[0]) if above else np.zeros(len(rows), np.int8)

    def _gappy(self, rows: Rows) -> list[int]:
        """Find the parents that some of these rows lack."""
        lowest = rows.matrix(self._inner).min(axis=0, initial=0)
        return [self._inner[i] for i in (lowest < 0).nonzero()[0]]

    def _belief_cells(self, gappy: list[int]) -> int:
        return sum(self.tables[j][:, 0].size for j in gappy)

    def _slices(self, rows: Rows, gappy: list[int]) -> Iterator[slice]:
        """Take few enough rows at a time that beliefs about missing parents fit in memory."""
        return slices(len(rows), BELIEF_CELLS // max(self._belief_cells(gappy), 1))

    def total(self, rows: Rows) -> Array:
        total = np.zeros((len(rows), self.forest[0].logs.shape[-1]))
        for _, orphans, logs in self._summed_out(rows):
            total[orphans] += logs
        return total

    def terms(self, rows: Rows) -> Iterator[Term]:
        for j, orphans, logs in self._summed_out(rows):
            yield Term(j, sum_by(orphans, logs, len(rows)))

    def _summed_out(self, rows: Rows) -> Iterator[tuple[int, Array, Array]]:
        """Yield each feature whose parent some rows lack, those rows, and its terms in them."""
        if not (gappy := self._gappy(rows)):
            return
        index = np.flatnonzero((rows.matrix(gappy) < 0).any(axis=1))
        children = [j for j, above in self.parents.items() if above and above[0] in gappy]
        walked, places = rows[index], np.arange(len(index))
        if len(index) > 1 and self._belief_cells(gappy) >= MIN_SHARED_CELLS:
            # Only a missing parent's neighbours bear on it, so rows alike in those share a walk.
            near = sorted({*gappy, *children, *(i for j in gappy for i in self.parents[j])})
            _, firsts, places = np.unique(walked.matrix(near), True, True, axis=0)
            walked = walked[firsts]
        steps = [step for step in self._steps if step[0] in gappy or step[0] in children]
        parts = [self._walk(walked[part], steps)[0] for part in self._slices(walked, gappy)]
        for j in children:
            orphans = np.flatnonzero(self._parent_codes(rows, j)[index] < 0)
            logs = np.concatenate([part[j] for part in parts])
            yield j, index[orphans], logs[places.ravel()[orphans]]

    def _walk(
        self, rows: Rows, steps: list[tuple[int, bool]]
    ) -> tuple[dict[int, Array], dict[int, _Hidden]]:
        """Give each feature's term in the rows that lack its parent, and the hidden parents."""
        terms, hidden = dict[int, Array](), dict[int, _Hidden]()
        for j, entering in steps:
            table, x, parent = self.tables[j], rows.array(j), self._parent_codes(rows, j)
            above = hidden.get(self.parents[j][0]) if self.parents[j] else None
            if not entering:
                if above is not None and j in hidden:
                    shares = softmax(hidden[j].evidence[parent[hidden[j].rows] < 0], axis=1)
                    above.evidence[x[above.rows] < 0] += log(_through(table, shares))
                continue
            terms[j] = np.zeros((len(rows), table.shape[2]))
            if j in self._inner and (lacking := np.flatnonzero(x < 0)).size:
                before = table.take(parent[lacking], axis=1).swapaxes(0, 1)
                if above is not None:
                    belief = above.belief(x[above.rows] < 0)
                    before[parent[lacking] < 0] = _through(table.swapaxes(0, 1), belief)
                hidden[j] = _Hidden(lacking, before, np.zeros_like(before))
            if above is not None:
                seen = x[above.rows] >= 0
                likelihood = table[x[above.rows[seen]]]
                terms[j][above.rows[seen]] = log((above.belief(seen) * likelihood).sum(axis=1))
                above.evidence[seen] += log(likelihood)
        return terms, hidden

    def expected_counts(self, rows: Rows, shares: Array) -> dict[int, Array]:
        """Find EM's counts, shaped as the tables, when each row has these weights in each class.

        Missing parents are filled in by their posterior. A missing leaf affects nothing else,
        so it is simply left out.
        """
        counts = {j: np.zeros_like(table) for j, table in self.tables.items()}
        for part in self._slices(rows, self._gappy(rows)):
            block, weights = rows[part], shares[part]
            terms, hidden = self._walk(block, self._steps)
            filled: dict[int, Array] = {}  # the weight of each value, in the rows that lack it
            for j in terms:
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
