"""Randomised k-dependence networks (Sahami, 1996), with their log terms averaged by feature."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self

import numpy as np

from nbcli.core.arrays import Array, ranking, slices
from nbcli.core.pairs import Pairs, pair_cells
from nbcli.core.recoding import Recoding
from nbcli.core.rows import Domain
from nbcli.core.smoothing import STRENGTHS
from nbcli.models.auto.batch import Basis, Batch
from nbcli.models.auto.counts import CountTables, Level, backed_off
from nbcli.models.auto.grid import Views, are_finite, are_indices, bins_at
from nbcli.models.auto.members.base import Draft, Member, dealt, drawn
from nbcli.scorer.network import Term
from nbcli.support.errors import require

if TYPE_CHECKING:
    from nbcli.models.auto.sample import Sample

NETWORKS, LARGE_TABLE_NETWORKS = 16, 4
STEADY_NETWORKS, STEADY_TABLES = 64, 640  # the most of each that are drawn for steadiness alone
MAX_TABLES = 1024  # in all networks, unless one alone has more
MAX_CELLS = 3_000_000
PARENTS = 4
BINS = 6
HUBS = 128  # the most informative axes, which alone can be parents
PAIR_ROWS, PAIR_CELLS = 5_000, 1 << 23
TUNING_ROWS = 1_000
MAX_CHANNELS = 256  # the axes past these share the last weight
BLOCK_CELLS = 1 << 18
TINY = np.float32(1e-30)


class Networks(Member, frozen=True, kw_only=True, tag="networks"):
    """`tables` has each network's table of the first axis, then those of the second, and so on.
    `slots` says which of the weights each axis has."""

    tables: CountTables
    slots: Array

    @classmethod
    def draw(cls, sample: "Sample", rng: "np.random.Generator") -> Iterator[Draft]:
        if not sample.n_axes:
            return
        views, paths = _structures(sample, rng)
        tables = CountTables.grow(views, paths, np.arange(len(paths)), sample.batch, MAX_CELLS)
        slots = np.argsort(ranking(sample.information)).clip(max=MAX_CHANNELS - 1)
        member = cls(weights=np.ones(slots.max() + 1), tables=tables, slots=slots)
        batch = sample.batch[:TUNING_ROWS]
        yield Draft(member, member._estimated(batch, slots, partial(_tune, tables, batch)))

    def label(self, basis: Basis) -> str:
        return f"networks of up to {PARENTS} parents (mean weight)"

    @property
    def _n_networks(self) -> int:
        return len(self.tables.children) // len(self.slots)

    def _estimated(
        self, batch: Batch, targets: Array, choose: Callable[[Level], Array] | None = None
    ) -> Array:
        """Add each axis's mean log P(x | c, parents) to its target, (targets, rows, classes)."""
        n_networks, shape = self._n_networks, (len(batch), batch.n_classes)
        sums, everyone = np.zeros((targets.max() + 1, *shape)), np.arange(len(self.tables.children))
        for axes in slices(len(self.slots), BLOCK_CELLS // max(n_networks * math.prod(shape), 1)):
            tables = everyone[axes.start * n_networks : axes.stop * n_networks]
            *_, estimates = self.tables.estimates(batch, tables, choose)
            estimates += TINY
            logs = np.log(estimates, out=estimates).reshape(
                len(tables) // n_networks, n_networks, *shape
            )
            means = logs.sum(axis=1, dtype=float) * (batch.known[axes, :, None] / n_networks)
            for target, mean in zip(targets[axes], means):
                sums[target] += mean
        return sums

    @cached_property
    def _logs(self) -> Array:
        return np.log(self.tables.smoothed() + TINY)

    def _weighted(self, batch: Batch, by_axis: bool) -> Array:
        """Weigh the mean log terms, and keep them by axis or add them up, (…, rows, classes)."""
        axes, weights = np.arange(len(self.slots)), self.weights[self.slots]
        if not self.tables.repays_smoothing(batch):
            terms = self._estimated(batch, axes) * weights[:, None, None]
            return terms if by_axis else terms.sum(axis=0, keepdims=True)
        sums = np.zeros((len(axes) if by_axis else 1, len(batch), batch.n_classes))
        n_networks, contexts = self._n_networks, self.tables.contexts
        for axis in np.flatnonzero(weights):
            tables = axis * n_networks + np.arange(n_networks)
            current = contexts.narrowest(batch.codes, tables)
            shares, targets = (
                np.full(n_networks, weights[axis] / n_networks),
                np.full(n_networks, axis * by_axis),
            )
            unknown = np.flatnonzero(~batch.known[axis])
            before = sums[targets[0], unknown]
            self.tables.add_lines(batch, tables, current, 0, self._logs, shares, targets, sums)
            sums[targets[0], unknown] = before
        return sums

    def channels(self, batch: Batch) -> Array:
        return self._estimated(batch, self.slots)

    def terms(self, batch: Batch) -> Iterator[Term]:
        return map(Term, batch.basis.features, self._weighted(batch, by_axis=True))

    def total(self, batch: Batch) -> Array:
        return self._weighted(batch, by_axis=False)[0]

    def feature_weights(self, basis: Basis) -> dict[int, float]:
        return dict(zip(basis.features, self.weights[self.slots].tolist()))

    def counted(self, batch: Batch) -> Self:
        return self.changed(tables=self.tables.counted(batch))

    def __add__(self, other: Self) -> Self:
        return self.changed(tables=self.tables + other.tables)

    def recoded(self, recoding: Recoding) -> Self:
        return self.changed(tables=self.tables.recoded(recoding, MAX_CELLS))

    def check(self, domain: Domain, n_axes: int) -> None:
        self.tables.check(n_axes, domain.n_classes)
        require(
            are_finite(self.weights, self.weights.size) and len(self.slots) == n_axes, "weights"
        )
        require(are_indices(self.slots, len(self.weights)), "weights")
        require(
            len(self.tables.children) % n_axes == 0 and not self.tables.is_posterior, "networks"
        )


def dependence(sample: "Sample") -> tuple[Array, Array]:
    """Find the hubs, in rising order, and I(X_i; X_j | C) among them."""
    hubs, sizes = ranking(sample.information)[:HUBS], sample.coarse.sizes.tolist()
    batch = sample.batch.spread(PAIR_ROWS)
    while pair_cells([sizes[i] for i in hubs], batch.n_classes) > PAIR_CELLS:
        hubs = hubs[:-1]
    hubs = np.sort(hubs)
    domain = Domain(batch.n_classes, tuple("discrete" for _ in sizes), tuple(sizes))
    rows = replace(batch.rows, columns=tuple(sample.coarse.columns(batch.codes)))
    return hubs, Pairs.count(rows, hubs.tolist(), domain).dependence


def _n_networks(sample: "Sample") -> int:
    """Decide how many networks to draw. A few predict as well, but many steady the reasons."""
    wanted = LARGE_TABLE_NETWORKS if sample.is_of_large_table else NETWORKS
    if sample.wants_steadiness:
        wanted = min(max(STEADY_TABLES // sample.n_axes, NETWORKS), STEADY_NETWORKS)
    return max(min(wanted, MAX_TABLES // sample.n_axes), 1)


def _structures(sample: "Sample", rng: "np.random.Generator") -> tuple[Views, Array]:
    """Draw each table's view of its child, and its path of parents among those views.

    A network shifts the bins of every number, orders the axes by their information, and gives
    each the earlier ones that it depends on most as its parents, all with some chance.
    """
    n_axes, merit, (hubs, nats) = sample.n_axes, np.log(sample.information), dependence(sample)
    n_networks = _n_networks(sample)
    affinity = np.tile(merit[hubs] / 2, (n_axes, 1))
    affinity[hubs] += np.log(np.maximum(nats, 1e-9))
    paths = np.full((n_axes, n_networks, PARENTS), -1)
    chances = zip(dealt(merit.shape, n_networks, rng), dealt(affinity.shape, n_networks, rng))
    for network, (of_order, of_parents) in enumerate(chances):
        position = np.argsort(drawn(merit, of_order))
        is_earlier = position[hubs] < position[:, None]
        chosen = drawn(np.where(is_earlier, affinity, -np.inf), of_parents)[:, :PARENTS]
        parents = np.where(
            np.take_along_axis(is_earlier, chosen, 1), hubs[chosen] * n_networks + network, -1
        )
        paths[:, network, : parents.shape[1]] = parents
    shifts = dealt((n_axes,), n_networks, rng).T
    bins = [bins_at(sample.places(i, BINS, shift)) for i in range(n_axes) for shift in shifts[i]]
    return Views(np.arange(n_axes).repeat(n_networks), np.array(bins)), paths.reshape(-1, PARENTS)


def _tune(tables: CountTables, batch: Batch, level: Level) -> Array:
    """Give a level's tables the strengths that predict the left-out rows best. Return what each
    strength would be without each row, (tables, rows).

    A row counts twice in the choice, to first order: it is predicted, and it predicts others.
    Over hundreds of tables, that small say in its own favour would pass for a signal.
    """
    labels, mass, k = batch.rows.labels, batch.rows.mass.astype(np.float32), batch.n_classes
    reached = level.contexts >= tables.contexts.starts[level.number]
    reached &= (level.number == 0) | (tables.sizes.take(level.contexts) - mass >= batch.min_mass)
    cells = tables.lines(batch, level.tables, level.contexts) * np.intp(k) + labels
    count = np.maximum(tables.counts.take(cells) - mass, 0) * reached
    total = np.maximum(tables.totals.take(level.contexts * np.intp(k) + labels) - mass, 0) * reached
    wider = level.estimates.reshape(len(cells), -1).take(
        np.arange(len(labels)) * k + labels, axis=1
    )
    grid = STRENGTHS.astype(np.float32)
    fits = np.log(backed_off(count, total, wider, grid[:, None, None]) + TINY)
    fits *= 2 * mass
    sums = fits.sum(axis=2, dtype=float) / 2
    best = len(grid) - 1 - sums[::-1].round(4).argmax(axis=0)
    tables.strengths[level.tables, level.number] = grid[best]
    fits -= (sums - sums.max(axis=0)).astype(np.float32)[..., None]
    chosen, lowest = np.full(count.shape, grid[-1]), fits[-1]
    for strength, lost in zip(grid[-2::-1], fits[-2::-1]):
        np.copyto(chosen, strength, where=lost < lowest)
        lowest = np.minimum(lowest, lost)
    return chosen
