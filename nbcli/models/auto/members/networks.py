"""Randomised k-dependence networks (Sahami, 1996), with their log terms averaged by feature."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Self

import numpy as np

from nbcli.core.arrays import Array, ranking, slices
from nbcli.core.pairs import Pairs, pair_cells
from nbcli.core.recoding import Recoding
from nbcli.core.rows import Domain
from nbcli.core.smoothing import STRENGTHS
from nbcli.models.auto import params
from nbcli.models.auto.batch import Basis, Batch
from nbcli.models.auto.binning import bins_at
from nbcli.models.auto.members.base import Draft, Member, stratified_fractions, weighted_order
from nbcli.models.auto.members.count_tables import CountTables, backed_off
from nbcli.models.auto.sample import Sample
from nbcli.scorer.contexts import BLOCK_CELLS, Contexts, ContextSum, Views
from nbcli.scorer.formulas import GAP
from nbcli.scorer.network import Factor

TINY = np.float32(1e-30)


class Networks(Member, frozen=True, kw_only=True, tag="networks"):
    """`tables` has each network's table of the first axis, then those of the second, and so on.
    `slots` says which of the weights each axis has."""

    tables: CountTables
    slots: Array

    @classmethod
    def draw(cls, sample: Sample, rng: "np.random.Generator") -> Iterator[Draft]:
        if not sample.n_axes:
            return
        views, paths = _structures(sample, rng)
        children, batch = np.arange(len(paths)), sample.batch[: params.TUNING_ROWS]
        tables = CountTables.grow(views, paths, children, sample.batch, params.NETWORK_CELLS)
        slots = np.argsort(ranking(sample.information)).clip(max=params.MAX_CHANNELS - 1)
        member = cls(weights=np.ones(slots.max() + 1), tables=tables, slots=slots)
        yield Draft(member, member.left_out(batch, tunes=True))

    def label(self, basis: Basis) -> str:
        return f"networks of up to {params.N_PARENTS} parents (mean weight)"

    def compile(self, basis: Basis) -> list[Factor]:
        contexts: Contexts = self.tables.contexts
        contexts.check(len(basis.axes))
        axes = contexts.views.axes[contexts.children][contexts.tables]
        weights = self.weights[self.slots] * len(self.slots) / len(contexts.paths)
        scales = weights[axes].astype(np.float32).repeat(contexts.heights)
        scales[contexts.firsts[1:] - 1] *= basis.has_gaps[axes]  # a context's last line is a gap's
        logs = np.log(self.tables.smoothed() + TINY) * scales[:, None]
        return [ContextSum(basis.inputs, basis.features, contexts, logs, is_chain=False)]

    def left_out(self, batch: Batch, tunes: bool = False) -> Array:
        """Give each channel its axes' mean log P(x | c, parents). With `tunes`, the rows first
        choose the tables' strengths."""
        sums = np.zeros((len(self.weights), len(batch), batch.n_classes))
        by_axis = np.arange(len(self.tables.strengths)).reshape(len(self.slots), -1)
        known = (batch.codes != GAP) | batch.basis.has_gaps[:, None]
        for axes in slices(len(by_axis), BLOCK_CELLS // max(by_axis.shape[1] * sums[0].size, 1)):
            tables = by_axis[axes].ravel()
            strengths = _tune(self.tables, batch, tables) if tunes else None
            logs = self.tables.left_out(batch, tables, strengths)
            np.log(np.add(logs, TINY, out=logs), out=logs)
            means = logs.reshape(*by_axis[axes].shape, *sums[0].shape).mean(axis=1)
            for slot, mean in zip(self.slots[axes], means * known[axes, :, None]):
                sums[slot] += mean
        return sums

    def feature_weights(self, basis: Basis) -> dict[int, float]:
        return dict(zip(basis.features, self.weights[self.slots].tolist()))

    def counted(self, batch: Batch) -> Self:
        return self.changed(tables=self.tables.counted(batch))

    def __add__(self, other: Self) -> Self:
        return self.changed(tables=self.tables + other.tables)

    def recoded(self, recoding: Recoding) -> Self:
        return self.changed(tables=self.tables.recoded(recoding, params.NETWORK_CELLS))


def dependence(sample: Sample) -> tuple[Array, Array]:
    """Find the hubs, in rising order, and I(X_i; X_j | C) among them."""
    hubs, sizes = ranking(sample.information)[: params.N_HUBS], sample.coarse.sizes.tolist()
    batch = sample.batch.spread(params.PAIR_ROWS)
    while pair_cells([sizes[i] for i in hubs], batch.n_classes) > params.PAIR_CELLS:
        hubs = hubs[:-1]
    hubs = np.sort(hubs)
    domain = Domain(batch.n_classes, tuple("discrete" for _ in sizes), tuple(sizes))
    rows = replace(batch.rows, columns=tuple(sample.coarse.columns(batch.codes)))
    return hubs, Pairs.count(rows, hubs.tolist(), domain).dependence


def _structures(sample: Sample, rng: "np.random.Generator") -> tuple[Views, Array]:
    """Draw each table's view of its child, and its path of parents among those views.

    A network shifts the bins of every number, orders the axes by their information, and gives
    each the earlier ones that it depends on most as its parents, all with some randomness.
    """
    n_axes, merit, (hubs, nats) = sample.n_axes, np.log(sample.information), dependence(sample)
    n = sample.n_draws(params.NETWORK_WORK, params.NETWORKS)
    n = max(min(n, params.NETWORK_TABLES // n_axes), 1)
    power = np.clip((len(sample) / params.ORDER_POWER_ROWS) ** 2, *params.ORDER_POWERS)
    affinity = np.tile(merit[hubs] / 2, (n_axes, 1))
    affinity[hubs] += np.log(np.maximum(nats, 1e-9))
    paths = np.full((n_axes, n, params.N_PARENTS), -1)
    fractions = (stratified_fractions(logs.shape, n, rng) for logs in (merit, affinity))
    for network, (of_order, of_parents) in enumerate(zip(*fractions)):
        position = np.argsort(weighted_order(merit * power, of_order))
        is_earlier = position[hubs] < position[:, None]
        chosen = weighted_order(np.where(is_earlier, affinity, -np.inf), of_parents)
        chosen = chosen[:, : params.N_PARENTS]
        parents = np.where(
            np.take_along_axis(is_earlier, chosen, 1), hubs[chosen] * n + network, -1
        )
        paths[:, network, : parents.shape[1]] = parents
    shifts = np.ndenumerate(stratified_fractions((n_axes,), n, rng).T)
    bins = [bins_at(sample.places(axis, params.NETWORK_BINS, shift)) for (axis, _), shift in shifts]
    return Views(np.arange(n_axes).repeat(n), np.array(bins)), paths.reshape(n_axes * n, -1)


def _tune(counted: CountTables, batch: Batch, tables: Array) -> Array:
    """Give each level of these tables the strength that predicts the left-out rows best. Return
    what each strength would be without each row, (tables, levels, rows).

    A row counts twice in the choice, to first order: it is predicted, and it predicts others.
    Over hundreds of tables, that small say in its own favour would pass for a signal.
    """
    labels, mass, k = batch.rows.labels, batch.rows.mass.astype(np.float32), batch.n_classes
    contexts, grid = counted.contexts, STRENGTHS.astype(np.float32)
    path = contexts.climb(contexts.lines(batch.codes, tables))
    chosen = np.full((len(tables), len(path), len(batch)), grid[-1])
    estimates = counted.base[path[0], labels]
    for level, lines in enumerate(path):
        owners = counted.owners.take(lines)
        reached = owners >= contexts.starts[level]
        reached &= (level == 0) | (counted.sizes.take(owners) - mass >= batch.min_mass)
        count = np.maximum(counted.counts.take(lines * np.intp(k) + labels) - mass, 0) * reached
        total = np.maximum(counted.totals.take(owners * np.intp(k) + labels) - mass, 0) * reached
        fits = np.log(backed_off(count, total, estimates, grid[:, None, None]) + TINY)
        fits *= 2 * mass
        sums = fits.sum(axis=2, dtype=float) / 2
        counted.strengths[tables, level] = grid[::-1][sums[::-1].round(4).argmax(axis=0)]
        fits -= (sums - sums.max(axis=0)).astype(np.float32)[..., None]
        lowest = fits[-1]
        for strength, lost in zip(grid[-2::-1], fits[-2::-1]):
            np.copyto(chosen[:, level], strength, where=lost < lowest)
            lowest = np.minimum(lowest, lost)
        estimates = backed_off(count, total, estimates, chosen[:, level])
    return chosen
