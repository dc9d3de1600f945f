"""Randomised k-dependence networks (Sahami, 1996), with their log terms averaged by feature."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nbcli.core.arrays import Array, ranking
from nbcli.core.pairs import Pairs, pair_cells
from nbcli.core.rows import Domain
from nbcli.core.smoothing import STRENGTHS
from nbcli.models.auto.sample import Sample, drawn
from nbcli.models.auto.tables import Budget, CountTable, CountTables, grow

NETWORKS = 16
MOST_TABLES = 2048  # in all networks, unless one alone has more
PARENTS = 4
BINS = 6
HUBS = 128  # the most informative axes, which alone can be parents
PAIR_CELLS = 1 << 23
BUDGET = Budget(filled=2_400_000, cells=64_000_000)
TINY = np.float32(1e-30)


def dependence(sample: Sample) -> tuple[Array, Array]:
    """The hubs, rising, and I(X_i; X_j | C) among them."""
    hubs, sizes = ranking(sample.information)[:HUBS], sample.coarse.sizes
    while pair_cells([sizes[i] for i in hubs], sample.n_classes) > PAIR_CELLS:
        hubs = hubs[:-1]
    hubs = np.sort(hubs)
    columns = sample.coarse.columns(sample.codes[:, : sample.n_fit])
    domain = Domain(sample.n_classes, tuple("discrete" for _ in sizes), tuple(sizes))
    rows = replace(sample.fitting, columns=tuple(columns))
    return hubs, Pairs.count(rows, hubs.tolist(), domain).dependence


def draw(
    sample: Sample, hubs: Array, nats: Array, rng: np.random.Generator
) -> Iterator[tuple[CountTables, list[Array]]]:
    """Each network, and for each of its tables the fitting rows' contexts.

    A network shifts the bins of every number, orders the axes by their information, and gives
    each the earlier ones that it depends on most as its parents, all with some chance.
    """
    n_axes, merit = len(sample.axes), np.log(sample.information)
    n_networks = min(max(MOST_TABLES // n_axes, 1), NETWORKS)
    budget = BUDGET.shared(n_networks * n_axes)
    affinity = np.tile(merit[hubs] / 2, (n_axes, 1))
    affinity[hubs] += np.log(np.maximum(nats, 1e-9))
    for _ in range(n_networks):
        views = sample.views([sample.places(i, BINS, rng.random()) for i in range(n_axes)])
        columns, sizes = views.columns(sample.codes), views.sizes
        position, grown = np.argsort(drawn(merit, rng)), []
        for child in range(n_axes):
            earlier = np.flatnonzero(position[hubs] < position[child])
            parents = hubs[earlier[drawn(affinity[child, earlier], rng)[:PARENTS]]]
            grown.append(grow(child, parents.tolist(), columns, sizes, sample, budget))
        yield CountTables(views, tuple(table for table, _ in grown)), [own for _, own in grown]


def left_out(
    table: CountTable, columns: Sequence[Array], contexts: Array, labels: Array, mass: Array
) -> tuple[CountTable, Array]:
    """The table with the strengths of highest leave-one-out likelihood, and each row's
    log P(x | c, parents) from the counts without it, (rows, classes)."""
    assert table.child is not None
    counts, totals, base = _parts(table)
    k, lineage = table.shape[2], table.contexts.lineage(contexts)
    own, mass, strengths = np.arange(len(labels)) * k + labels, mass.astype(np.float32), []
    found = base.take(columns[table.child]).repeat(k).reshape(-1, k)
    for level, places in zip(lineage, table.places(columns, lineage)):
        tops, bottoms = counts.reshape(-1, k).take(places, 0), totals[0].take(level, 0)
        stopped = np.flatnonzero(level < 0)
        tops[stopped] = bottoms[stopped] = 0
        top, bottom = (np.maximum(part.take(own) - mass, 0) for part in (tops, bottoms))
        tops.ravel()[own], bottoms.ravel()[own] = top, bottom
        best, by_row = _strengths(top, bottom, found.take(own), mass)
        strengths.append(best)
        found = (tops + by_row * found) / (bottoms + by_row)
    return replace(table, strengths=tuple(strengths)), np.log(found + TINY)


def _strengths(top: Array, bottom: Array, before: Array, mass: Array) -> tuple[float, Array]:
    """The strength that predicts the rows best, and what it would be without each row, (rows, 1).

    A row counts twice in the choice, to first order: it is predicted, and it predicts others.
    Over hundreds of tables, that small say in its own favour would pass for a signal.
    """
    grid = STRENGTHS.astype(np.float32)[:, None]
    fits = np.log((top + grid * before) / (bottom + grid) + TINY) * mass
    total = fits.sum(axis=1, dtype=float, keepdims=True)
    by_row = (total - 2 * fits).argmax(axis=0)
    return float(STRENGTHS[total.argmax()]), grid.take(by_row, axis=0)


def _parts(table: CountTable) -> tuple[Array, Array, Array]:
    """The counts, their sums over the values, and P(x), to which every estimate backs off."""
    counts = table.dense()
    values = counts[:, :1].sum(axis=2, keepdims=True)
    values += values > 0
    return counts, counts.sum(axis=0, keepdims=True), values / values.sum()


@dataclass(frozen=True)
class NetworkScorer:
    """One network. `weights` and `has_gaps` are by axis, and `offsets` are (axes, classes)."""

    network: CountTables
    weights: Array
    offsets: Array
    has_gaps: Array

    @cached_property
    def _logs(self) -> list[Array]:
        found = []
        for table in self.network.tables:
            counts, totals, base = _parts(table)
            logs = np.log(table.smoothed(counts, totals, base) + TINY)
            logs *= np.float32(self.weights[table.child])
            logs += self.offsets[table.child].astype(np.float32)
            logs[-1] *= self.has_gaps[table.child]
            found.append(logs.reshape(-1, table.shape[2]))
        return found

    def terms(self, codes: Array) -> Iterator[tuple[int, Array]]:
        """Each axis with its term, (rows, classes)."""
        columns = self.network.views.columns(codes)
        for table, logs in zip(self.network.tables, self._logs):
            assert table.child is not None
            yield table.child, logs.take(table.places(columns, table.contexts.find(columns)), 0)

    def add(self, codes: Array, scores: Array) -> None:
        """Add the sum of the terms to `scores`."""
        for _, logs in self.terms(codes):
            scores += logs
