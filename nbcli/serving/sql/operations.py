"""The scorer's operations in SQL. Each gives a list of terms for every class."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from nbcli.core.arrays import Array
from nbcli.core.graph import walk
from nbcli.core.joint import cells_of, key_space, keys_of
from nbcli.learning.model import TrainedModel
from nbcli.models.scorecard.card import PointScale
from nbcli.scorer.backoff import Backoff
from nbcli.scorer.lookup import Constant, Lookup, Table
from nbcli.scorer.missing_parents import MissingParents
from nbcli.scorer.mixture import Mixture
from nbcli.scorer.network import Factor
from nbcli.scorer.quadratic import Gaussians
from nbcli.serving.sql.dialects import LOWEST, number
from nbcli.serving.sql.inputs import Inputs
from nbcli.serving.sql.query import TooLarge, log, total

EXPORTED = Constant, Lookup, Gaussians, MissingParents, Mixture
MAX_DENSE_LINES = 5_000  # a table with no more combinations is written out whole
MAX_SPARSE_SHARE = 0.25  # and so is one in which more of them occurred

_PLAIN = Lookup([])  # reads each feature by its own codes

Terms = Iterator[tuple[int, str]]  # each with its class


class Operations:
    """Writes a model's factors in a query.

    Summing a missing parent out takes a column for each of its values in each class, and a sparse
    table grows with each parent that may be missing. Past what the `effort` allows, a feature is
    added to the `required` ones, and rows that lack it are not scored.
    """

    def __init__(self, model: TrainedModel, inputs: Inputs, effort: int) -> None:
        self.inputs, self.query, self.effort = inputs, inputs.query, effort
        self.cuts, self.classes = model.coder.cuts, range(len(model.schema.classes))
        self.sizes = model.task.domain.sizes
        self.required: set[int] = set()

    def code(self, j: int, lookup: Lookup = _PLAIN) -> str:
        """Give a feature's line in the tables of a lookup."""
        cuts = lookup.cuts.get(j, self.cuts.get(j))
        size = self.sizes[j] if cuts is None else len(cuts) + 1
        lines = tuple((lookup.groups.get(j, np.append(np.arange(size), -1)) + 1).tolist())
        if cuts is None:
            return self.inputs.category(j, lines, lookup.unseen.get(j, -1) + 1)
        return self.inputs.bin(j, tuple(cuts.tolist()), lines)

    def _require(self, j: int, unless: str = "FALSE") -> None:
        self.required.add(j)
        self.inputs.conditions.append(f"({self.code(j)} > 0 OR {unless})")

    def sums(self, factors: Sequence[Factor]) -> list[str]:
        """Add up the factors' terms in each class."""
        found: list[list[str]] = [[] for _ in self.classes]
        for factor in factors:
            for c, term in self._terms(factor):
                found[c].append(term)
        return list(map(total, found))

    def points(self, factors: Sequence[Factor], scale: PointScale) -> list[str]:
        """Give what `sums` gives for a scorecard, but by adding the points of its printed card."""
        lookups, terms = [each for each in factors if isinstance(each, Lookup)], list[str]()
        for lookup in lookups:
            for table in lookup.tables:
                assert isinstance(table, Table)
                points = np.rint(2 * scale.points(table.logs)) / 2  # a pair's are in two halves
                as_one_class = Table(table.features, points[..., None])
                terms += [term for _, term in self._dense(as_one_class, lookup)]
        earned = self.query.let("points", total(terms))
        others = self.sums([each for each in factors if not isinstance(each, Lookup)])
        return [f"({s} + {earned} * {number(n)})" for s, n in zip(others, scale.logs(np.array(1)))]

    def _terms(self, factor: Factor) -> Terms:
        if isinstance(factor, Constant):
            yield from enumerate(map(number, factor.logs))
        elif isinstance(factor, Lookup):
            for table in factor.tables:
                if isinstance(table, Backoff) and key_space(table.sizes) > MAX_DENSE_LINES:
                    yield from self._sparse(table)
                else:
                    dense = table if isinstance(table, Table) else Table.joined(table)
                    yield from self._dense(dense, factor)
        elif isinstance(factor, Gaussians):
            yield from self._gaussians(factor)
        elif isinstance(factor, MissingParents):
            yield from self._missing_parents(factor)
        else:
            assert isinstance(factor, Mixture)
            yield from self._mixture(factor)

    def _dense(self, table: Table, lookup: Lookup) -> Terms:
        if not table.logs.any():  # a constant column has no terms, so the rows need not have it
            return
        query, logs = self.query, table.logs
        codes, classes = [self.code(j, lookup) for j in table.features], range(logs.shape[-1])
        is_large = len(codes) == 2 and key_space(table.sizes) > MAX_DENSE_LINES
        for axis in (0, 1) if is_large else ():
            # The values that never occurred with a parent's value all have its lowest term.
            lowest = logs.min(axis=axis, keepdims=True)
            keys = np.flatnonzero((logs != lowest).any(axis=2))
            if len(keys) < MAX_SPARSE_SHARE * key_space(table.sizes):
                values = logs.reshape(-1, logs.shape[2])[keys]
                place, found = query.sparse(keys, values, _key(codes, table.sizes, wide=True))
                for c in classes:
                    otherwise = query.item(lowest[..., c].ravel(), codes[1 - axis])
                    yield c, f"CASE {place} WHEN 0 THEN {otherwise} ELSE {found[c]} END"
                return
        for c in classes:
            yield c, query.item(logs[..., c].ravel(), _key(codes, table.sizes))

    def _gaussians(self, factor: Gaussians) -> Terms:
        for j, *of_feature in zip(factor.features, factor.means, *factor.coefficients):
            x = self.inputs.measurement(j)
            x = self.query.let("number", f"CASE WHEN ABS({x}) < 1e100 THEN {x} END")
            for c, (mean, a, b) in enumerate(zip(*(map(number, each) for each in of_feature))):
                yield c, f"COALESCE({a} * ({x} - {mean}) * ({x} - {mean}) + {b}, 0)"

    def _sparse(self, table: Backoff) -> Terms:
        """Work out a table's estimate from its counts, as `Backoff.look_up` does."""
        query, codes = self.query, list(map(self.code, table.features))
        n_parents = len(table.sizes) - 1
        parents = range(1, n_parents + 1)
        most_missing = n_parents
        while most_missing and len(table.joint.cells) > 100 * self.effort / sum(
            math.comb(n_parents, n) for n in range(1, most_missing + 1)
        ):
            most_missing -= 1
        if most_missing < n_parents:
            gaps = total(f"CASE {codes[i]} WHEN 0 THEN 1 ELSE 0 END" for i in parents)
            for j in table.features[1:]:
                self._require(j, f"{codes[0]} = 0 OR {gaps} <= {most_missing}")

        def counts(members: Sequence[int]) -> list[str]:
            keys, found = _margins(table, members, most_missing)
            key = _key([codes[m] for m in members], [table.sizes[m] for m in members], wide=True)
            return [query.let("count", n) for n in query.sparse(keys, found, key)[1]]

        strength = query.dialect.double(number(table.strength))
        for i in parents if table.is_group else ():
            strength += f" * CASE {codes[i]} WHEN 0 THEN {table.sizes[i]} ELSE 1 END"
        base = query.let("base", query.item(np.append(1.0, table.base), codes[0]))
        estimates = [base for _ in self.classes]
        for depth in range(n_parents + 1) if table.is_nested else [n_parents]:
            is_left_out = f"{codes[depth]} = 0 OR " if table.is_nested else ""
            levels = zip(counts([0, *parents[:depth]]), counts(parents[:depth]), estimates)
            estimates = [
                query.let(
                    "estimate",
                    f"CASE WHEN {is_left_out}{N} + {strength} = 0 THEN {wider} "
                    f"ELSE ({n} + {strength} * {wider}) / ({N} + {strength}) END",
                )
                for n, N, wider in levels
            ]
        for c, estimate in enumerate(estimates):
            yield c, f"CASE {codes[0]} WHEN 0 THEN 0 ELSE {log(estimate)} END"

    def _missing_parents(self, factor: MissingParents) -> Terms:
        """Pass each missing parent's likelihood up the forest, from the leaves."""
        query, parents, k = self.query, factor.parents, len(self.classes)
        tables = {t.features[0]: t.logs for t in factor.forest}
        children: dict[int, list[int]] = {}
        for j, above in parents.items():
            if above and tables[j].any():
                children.setdefault(above[0], []).append(j)
        # For each missing parent and class: the highest log likelihood that the features below it
        # have under any of its values, and each value's likelihood as a share of that.
        messages: dict[int, list[tuple[str, list[str]]]] = {}

        def summed_out(j: int, c: int, probabilities: Sequence[str]) -> str:
            top, shares = messages[j][c]
            return f"{top} + {log(total(map('{} * {}'.format, probabilities, shares)))}"

        def below(child: int, value: int, c: int) -> str:
            code, logs = self.code(child), tables[child][:, value, c]
            if child not in messages:
                return query.item(logs, code)
            query.count(len(logs))
            hidden = summed_out(child, c, list(map(number, np.exp(logs[1:]))))
            return f"CASE {code} WHEN 0 THEN {hidden} ELSE {query.item(logs, code)} END"

        for j in (j for j, entering in walk(parents) if not entering and j in children):
            code, size = self.code(j), len(tables[j]) - 1
            if size * k > self.effort or tables[j].size > 50 * self.effort:
                self._require(j)
                continue
            messages[j] = []
            for c in self.classes:
                sums = (total(below(i, v + 1, c) for i in children[j]) for v in range(size))
                logs = [query.let("below", f"CASE {code} WHEN 0 THEN {s} END") for s in sums]
                top, shares = query.shares(logs)
                messages[j].append((top, [query.let("share", share) for share in shares]))
                table, is_top = np.exp(tables[j][1:, ..., c]), f"{code} = 0"
                if parents[j]:
                    parent = self.code(parents[j][0])
                    given = [query.item(t, parent) for t in table]
                    is_top += f" AND {parent} > 0"
                else:
                    given = list(map(number, table))
                term = f"CASE WHEN {is_top} THEN {summed_out(j, c, given)} ELSE 0 END"
                yield c, query.let("term", term)

    def _mixture(self, factor: Mixture) -> Terms:
        """Take the log of the mean over the members that a row can use."""
        query, (features, starts) = self.query, factor.layout
        sizes = np.diff(starts)
        if len(features) * len(self.classes) > query.dialect.most_columns:
            raise TooLarge(f"it needs more than {query.dialect.most_columns:,} columns at once")
        members, uses = list[list[str]](), []
        for position, (parent, start, size) in enumerate(zip(features, starts, sizes)):
            usable = np.append(False, factor.usable[start + 1 :][:size])
            if not usable.any():
                continue
            logs = np.pad(factor.table(position, np.arange(size)), ((1, 0), (0, 0), (0, 0)))
            tables = [Table((parent,), logs[:, start + 1])]
            for child, low, n in zip(features, starts, sizes):
                lines = factor.layout.lines(np.append(0, low + 1 + np.arange(n)), position)
                tables += [Table((parent, child), logs[:, lines])] if child != parent else []
            uses.append(query.let("used", query.item(usable.astype(float), self.code(parent))))
            sums = self.sums([Lookup(tables)])
            cases = (f"CASE {uses[-1]} WHEN 1 THEN {s} ELSE {number(LOWEST)} END" for s in sums)
            members.append([query.let("member", query.dialect.double(case)) for case in cases])
        fallback = self.sums([factor.fallback])
        if not members:
            yield from enumerate(fallback)
            return
        n_used = query.let("members", total(uses))
        for c, logs_of_members in enumerate(zip(*members)):
            top, shares = query.shares(logs_of_members)
            mean = f"{top} + LN({total(shares)} / {n_used})"
            yield c, f"CASE {n_used} WHEN 0 THEN {fallback[c]} ELSE {mean} END"


def _key(codes: Sequence[str], sizes: Sequence[int], wide: bool = False) -> str:
    """Number a combination of codes as `keys_of` does, in 64 bits if `wide`."""
    codes = [f"CAST({code} AS BIGINT)" for code in codes] if wide else codes
    strides = (key_space(sizes[i + 1 :]) for i in range(len(codes)))
    return " + ".join(code if n == 1 else f"{code} * {n}" for code, n in zip(codes, strides)) or "0"


def _margins(table: Backoff, members: Sequence[int], most_missing: int) -> tuple[Array, Array]:
    """List the keys and the counts of some members' values, also with a few parents missing."""
    sizes, parents = [table.sizes[m] for m in members], [m for m in members if m]
    keys, counts = [], []
    for n in range(min(most_missing, len(parents)) + 1):
        for missing in itertools.combinations(parents, n):
            known = [m for m in members if m not in missing]
            found, of_keys = table.joint.margin(known)
            cells = np.full((len(found), len(members)), -1)
            if known:
                values = cells_of(found, [table.sizes[m] for m in known])
                cells[:, list(map(members.index, known))] = values
            is_whole = (cells >= 0).sum(axis=1) == len(known)
            keys.append(keys_of(cells[is_whole], sizes))
            counts.append(of_keys[is_whole])
    return np.concatenate(keys), np.concatenate(counts)
