"""How model format 1 keeps `auto`, and its conversion to today's members.

The fields of these classes are those of the released files, so they can never change.
"""

from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from nbcli.core.arrays import Array, starts_of
from nbcli.models.auto.contexts import MAX_LEVELS, Contexts
from nbcli.models.auto.counts import CountTables
from nbcli.models.auto.ensemble import Ensemble
from nbcli.models.auto.grid import CODES, Axis, Views, are_finite, are_indices
from nbcli.models.auto.members import AnyMember
from nbcli.models.auto.members.chains import Chains
from nbcli.models.auto.members.densities import Linear, Mixtures, Quadratic
from nbcli.models.auto.members.naive import Naive
from nbcli.models.auto.members.networks import Networks
from nbcli.models.auto.student import Density
from nbcli.support.errors import require

MAX_CELLS = 1 << 29  # in all tables of a file
DENSITIES: dict[str, type[Linear | Quadratic | Mixtures]] = {
    "linear": Linear, "quadratic": Quadratic, "mixture": Mixtures,
}  # fmt: skip


@dataclass(frozen=True)
class OldContexts:
    """One table's contexts, for ever longer beginnings of a `path` of views.

    Context 0 is the empty one. Context i + 1 narrows context keys[i] // width by the value
    keys[i] % width. Those with l values are numbered from starts[l] up to starts[l + 1].
    """

    path: tuple[int, ...]
    width: int
    keys: Array
    starts: tuple[int, ...]

    @property
    def wider(self) -> Array:
        """The context that each narrows, or -1 for the empty one."""
        return np.append(-1, self.keys // self.width)


@dataclass(frozen=True)
class OldTable:
    """The weight of the rows by value of the view `child`, narrowest context and class.

    `cells` are the flat indices of those that are not empty. With no child there is one value.
    `strengths` say for each level how many rows the estimate of the level before counts for.
    """

    contexts: OldContexts
    child: int | None
    shape: tuple[int, int, int]
    cells: Array
    counts: Array
    strengths: tuple[float, ...] = ()

    def dense(self) -> Array:
        """Count each row in every context that it has, (contexts, values, classes)."""
        counts = np.bincount(self.cells, self.counts, np.prod(self.shape)).reshape(self.shape)
        counts, starts, wider = (
            counts.swapaxes(0, 1).copy(),
            self.contexts.starts,
            self.contexts.wider,
        )
        for start, stop in zip(starts[-2:0:-1], starts[:1:-1]):
            np.add.at(counts, wider[start:stop], counts[start:stop].copy())
        return counts.astype(np.float32)

    def check(self, sizes: list[int], n_classes: int) -> None:
        """Raise ValueError unless the table fits views of these sizes."""
        contexts, starts, views = self.contexts, np.array(self.contexts.starts), range(len(sizes))
        require(0 < contexts.width <= CODES and len(contexts.path) < MAX_LEVELS, "paths")
        require(all(i in views and sizes[i] <= contexts.width for i in contexts.path), "paths")
        require(len(starts) == len(contexts.path) + 2 == len(self.strengths) + 1, "levels")
        require(contexts.starts[:2] == (0, 1) and (np.diff(starts) > 0).all(), "levels")
        require(contexts.keys.shape == (starts[-1] - 1,), "contexts")
        first, last = (edges.repeat(np.diff(starts[1:])) for edges in (starts[:-2], starts[1:-1]))
        require(are_indices(contexts.wider[1:] - first, last - first), "contexts")
        values = 1 if self.child is None else sizes[self.child]
        require(self.shape == (values, starts[-1], n_classes), "tables")
        require(are_indices(self.cells, int(np.prod(self.shape))), "cells")
        require(are_finite(self.counts, len(self.cells)), "counts")


@dataclass(frozen=True)
class OldTables:
    """The tables of one network or of all chains, and the views that they read."""

    views: Views
    tables: tuple[OldTable, ...]


@dataclass(frozen=True)
class OldMembers:
    """Structure and counts. `names` has the member that each of the `densities` is part of, and
    `unit` is the weight that counts as one row."""

    axes: tuple[Axis, ...]
    unit: float
    networks: tuple[OldTables, ...] = ()
    chains: tuple[OldTables, ...] = ()
    densities: tuple[Density, ...] = ()
    names: tuple[str, ...] = ()


@dataclass(frozen=True)
class OldEnsemble:
    """The members and their weights.

    `weights` are by member, and `axis_weights` are the networks' weight for each axis. `offsets`
    are by class, and each axis carries its part in `shares` of them. `naive` has the weight of
    each text and wide category, and `strengths` its smoothing, which is 1 if absent.
    """

    members: OldMembers
    weights: dict[str, float]
    axis_weights: Array
    offsets: Array
    shares: Array
    naive: dict[int, float]
    strengths: dict[int, float]
    dependences: tuple[tuple[int, int, float], ...]
    n_fit: int

    def check(self, n_classes: int) -> None:
        """Raise ValueError unless the tables can be converted. The result is checked later."""
        old, n_axes = self.members, len(self.members.axes)
        groups = old.networks + old.chains
        cells = sum(np.prod(table.shape, dtype=float) for group in groups for table in group.tables)
        require(cells <= MAX_CELLS, "size of the tables")
        for group in groups:
            group.views.check(n_axes)
            require(
                0 < len(group.views.axes) <= max(n_axes, 4096) and group.tables, "number of views"
            )
            sizes = group.views.sizes.tolist()
            for table in group.tables:
                table.check(sizes, n_classes)
        for network in old.networks:
            require([table.child for table in network.tables] == list(range(n_axes)), "networks")
        require(
            all(table.child is None for group in old.chains for table in group.tables), "chains"
        )
        require(
            len(old.names) == len(old.densities) and set(old.names) <= set(DENSITIES), "members"
        )
        require(
            are_finite(self.axis_weights, n_axes) and are_finite(self.shares, n_axes), "weights"
        )

    def converted(self) -> Ensemble:
        """Build the same model in today's form."""
        old, members = self.members, list[AnyMember]()
        if old.networks:
            slots = np.arange(len(old.axes))
            members.append(
                Networks(weights=self.axis_weights, tables=_joined(old.networks), slots=slots)
            )
        for group in old.chains:
            members.append(
                Chains(weights=np.array([self.weights["chains"]]), tables=_joined((group,)))
            )
        for name in dict.fromkeys(old.names):
            parts = tuple(part for part, kind in zip(old.densities, old.names) if kind == name)
            members.append(DENSITIES[name](weights=np.array([self.weights[name]]), parts=parts))
        for j, weight in self.naive.items():
            members.append(
                Naive(weights=np.array([weight]), feature=j, strength=self.strengths.get(j, 1.0))
            )
        shares = dict(zip((axis.feature for axis in old.axes), self.shares.tolist()))
        shares = shares or {j: 1 / len(self.naive) for j in self.naive}
        return Ensemble(
            old.axes, old.unit, tuple(members), self.offsets, shares, self.dependences, self.n_fit
        )


def converted(stored: dict[str, Any], n_classes: int) -> Ensemble:
    """Check the stored data of a format 1 ensemble, and convert it."""
    old = msgspec.convert(stored, OldEnsemble, dec_hook=lambda _, array: array, str_keys=True)
    old.check(n_classes)
    return old.converted()


def _joined(groups: tuple[OldTables, ...]) -> CountTables:
    """Put the first table of each group, then the second of each, and so on, into shared arrays."""
    shifts = starts_of([len(group.views.axes) for group in groups]).tolist()
    views = Views(*map(np.concatenate, zip(*((g.views.axes, g.views.bins) for g in groups))))
    tables = [pair for row in zip(*(g.tables for g in groups)) for pair in zip(row, shifts)]
    depth = max(len(table.contexts.path) for table, _ in tables)
    paths, strengths = (
        np.full((len(tables), depth), -1),
        np.ones((len(tables), depth + 1), np.float32),
    )
    levels, wider, values, lines, n_contexts = [], [], [], [], 0
    for number, (table, shift) in enumerate(tables):
        contexts = table.contexts
        paths[number, : len(contexts.path)] = np.array(contexts.path, np.intp) + shift
        strengths[number, : len(table.strengths)] = table.strengths
        levels.append(
            np.arange(len(contexts.path) + 1, dtype=np.int8).repeat(np.diff(contexts.starts))
        )
        wider.append(contexts.wider + n_contexts)
        values.append(np.append(0, contexts.keys % contexts.width))
        lines.append(table.dense().reshape(-1, table.shape[2]))
        n_contexts += table.shape[1]
    level = np.concatenate(levels)
    order, numbers = np.argsort(level, kind="stable"), np.empty(n_contexts, np.int32)
    numbers[order] = np.arange(n_contexts)
    parents = np.where(level > 0, numbers[np.concatenate(wider)], -1)[order].astype(np.int32)
    line_levels = np.concatenate(
        [part.repeat(table.shape[0]) for part, (table, _) in zip(levels, tables)]
    )
    counts = np.concatenate(lines)[np.argsort(line_levels, kind="stable")]
    is_posterior = tables[0][0].child is None
    children = [len(views.axes) if t.child is None else t.child + shift for t, shift in tables]
    starts, last_values = (
        tuple(starts_of(np.bincount(level)).tolist()),
        np.concatenate(values)[order].astype(np.uint8),
    )
    joined = Contexts(
        views.with_constant() if is_posterior else views, paths, starts, parents, last_values
    )
    return CountTables(joined, np.array(children), is_posterior, counts, strengths)
