"""Chains: a few features, each of which depends on the class and on all before it.

They find exact rules and sharp thresholds, which information between pairs cannot see. By Bayes'
rule, a link's term log P(x | c, before) - log P(x | before) is the change that it makes to the
log posterior, so a chain needs only the class counts in each of its contexts.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nbcli.core.arrays import Array, ranking, ratio
from nbcli.core.joint import distinct_keys
from nbcli.models.auto.grid import Views, bins_at
from nbcli.models.auto.sample import Half, Sample, drawn
from nbcli.models.auto.tables import Budget, CountTable, CountTables, grow

CHAINS = 64
LINKS = 16
CANDIDATES = 16  # for each link
THRESHOLDS = 16  # of a number, besides its sharp cuts
MOST_AXES = 256
SEARCH_ROWS = 1500
STRENGTH = 1.0
DOUBT = 0.01  # added to each posterior, shared among the classes, so that no chain has a veto
BUDGET = Budget(filled=800_000, cells=32_000_000)


@dataclass(frozen=True)
class _Pool:
    """The views that a link may be, the log of each one's chance, and the fitting rows' bins."""

    views: Views
    chances: Array
    columns: Array

    @classmethod
    def of(cls, sample: Sample, half: Half, rng: np.random.Generator) -> "_Pool":
        axes, bins, chances = [], list[Array](), []
        for axis in ranking(half.information)[:MOST_AXES].tolist():
            places = sample.places(axis, THRESHOLDS, rng.random())
            is_ordered = sample.is_ordered(axis)
            own = np.union1d(places, sample.sharp[axis])[:, None] if is_ordered else places[None]
            axes += [axis] * len(own)
            bins += map(bins_at, own)
            chances += [np.sqrt(half.information[axis]) / len(own)] * len(own)
        views = Views(np.array(axes), np.array(bins))
        columns = np.array(views.columns(sample.codes[:, : sample.n_fit]))
        return cls(views, np.log(chances), columns)


@dataclass(frozen=True)
class _Groups:
    """Rows grouped by the links so far, alone and with the class, and each row's leave-one-out
    posterior of its own class."""

    contexts: Array
    with_class: Array
    posterior: Array

    def tried(self, columns: Array, mass: Array | None) -> tuple[Array, Array]:
        """For each of several next links, (links, rows), the posteriors and whether it splits."""
        top, bottom = (_others(own, columns, mass) for own in (self.with_class, self.contexts))
        fellow = np.empty(len(self.contexts), np.intp)
        fellow[self.contexts] = np.arange(len(fellow))
        splits = (columns != columns.take(fellow[self.contexts], axis=1)).any(axis=1)
        return (top + STRENGTH * self.posterior) / (bottom + STRENGTH), splits

    def narrowed(self, column: Array, posterior: Array) -> "_Groups":
        width = int(column.max()) + 1
        keys = (own * width + column for own in (self.contexts, self.with_class))
        contexts, with_class = (distinct_keys(own, int(own.max()) + 1)[1] for own in keys)
        return _Groups(contexts, with_class, posterior)


def _others(groups: Array, columns: Array, mass: Array | None) -> Array:
    """The weight of the other rows that share each row's group and its bin in each column."""
    size = groups.max() + 1
    keys = columns * size
    keys += groups
    keys += np.arange(len(columns))[:, None] * (size * (int(columns.max()) + 1))
    if mass is None:
        return np.bincount(keys.ravel()).take(keys) - 1
    return np.maximum(np.bincount(keys.ravel(), np.tile(mass, len(columns))).take(keys) - mass, 0)


def draw(sample: Sample, rng: np.random.Generator) -> tuple[CountTables, list[Array], Array]:
    """The chains, the fitting rows' contexts in each, and which of those rows each was chosen
    without, (chains, rows). Later chains attend more to the rows that earlier ones miss."""
    rows, budget = sample.fitting, BUDGET.shared(CHAINS)
    prior = np.bincount(sample.rows.labels, sample.rows.weights)[rows.labels] / len(sample.rows)
    start = _Groups(np.zeros(len(rows), np.intp), rows.labels, prior)
    unused, hits = np.ones((CHAINS, len(rows)), bool), np.zeros(len(rows))
    links: dict[tuple[int, bytes], int] = {}
    paths = []
    for number in range(CHAINS):
        if number % 16 == 0:
            halves = [(half, _Pool.of(sample, half, rng)) for half in sample.halves(rng)]
        half, pool = halves[number % 2]
        index = rng.permutation(half.rows)[:SEARCH_ROWS]
        missed = 1 - ratio(hits, unused[:number].sum(axis=0))
        attention = (np.sqrt(missed.clip(0)) + 0.02) * rows.mass
        path = _search(pool, start, index, rows.weights, attention[index], rng)
        unused[number, index] = False
        hits += unused[number] * _followed(start, pool.columns[path], rows.weights)
        keys = [(int(pool.views.axes[view]), pool.views.bins[view].tobytes()) for view in path]
        paths.append([links.setdefault(key, len(links)) for key in keys])
    links = links or {(0, sample.coarse.bins[0].tobytes()): 0}
    bins = np.array([np.frombuffer(own, np.uint8) for _, own in links])
    views = Views(np.array([axis for axis, _ in links]), bins)
    columns, sizes = views.columns(sample.codes), views.sizes
    grown = [grow(None, path, columns, sizes, sample, budget) for path in paths]
    tables = [replace(t, strengths=(STRENGTH,) * (len(t.contexts.path) + 1)) for t, _ in grown]
    return CountTables(views, tuple(tables)), [own for _, own in grown], unused


def _search(
    pool: _Pool,
    start: _Groups,
    index: Array,
    weights: Array | None,
    attention: Array,
    rng: np.random.Generator,
) -> list[int]:
    """Each link is the one of a few candidates that best predicts these rows, each left out."""
    groups = _Groups(start.contexts[index], start.with_class[index], start.posterior[index])
    mass, path = None if weights is None else weights[index], []
    for _ in range(LINKS):
        candidates = drawn(pool.chances, rng)[:CANDIDATES]
        columns = pool.columns[candidates].take(index, axis=1)
        posteriors, splits = groups.tried(columns, mass)
        if splits.any():
            best = np.where(splits, np.log(posteriors) @ attention, -np.inf).round(6).argmax()
            groups = groups.narrowed(columns[best], posteriors[best])
            path.append(int(candidates[best]))
    return path


def _followed(groups: _Groups, columns: Array, mass: Array | None) -> Array:
    """The rows' posteriors after all these links."""
    for column in columns:
        groups = groups.narrowed(column, groups.tried(column[None], mass)[0][0])
    return groups.posterior


def left_out(table: CountTable, contexts: Array, labels: Array, mass: Array) -> Array:
    """The sum of a chain's terms for each row from the counts without it, (rows, classes)."""
    (counts,) = table.dense()
    prior, totals, own = _prior(counts), counts.sum(axis=1), (np.arange(len(labels)), labels)
    found, mass = np.tile(prior, (len(labels), 1)), mass.astype(np.float32)
    for level in table.contexts.lineage(contexts)[1:]:
        reached = level >= 0
        tops = counts.take(level, axis=0)
        tops[own] = np.maximum(tops[own] - mass, 0)
        share = reached / (np.maximum(totals.take(level) - mass, 0) + np.float32(STRENGTH))
        tops *= share[:, None]
        found *= np.where(reached, share * np.float32(STRENGTH), 1)[:, None]
        found += tops
    return _logs(found) - _logs(prior)


def _prior(counts: Array) -> Array:
    return counts[0] / counts[0].sum()


def _logs(posteriors: Array) -> Array:
    return np.log(posteriors + DOUBT / posteriors.shape[-1])


@dataclass(frozen=True)
class ChainScorer:
    """All chains, each with this weight."""

    chains: CountTables
    weight: float

    @cached_property
    def _sums(self) -> list[Array]:
        """For each chain, the sum of the terms that lead to each context."""
        found = []
        for table in self.chains.tables:
            counts = table.dense()
            logs = _logs(table.smoothed(counts, counts.sum(2, keepdims=True), _prior(counts[0]))[0])
            found.append((logs - logs[0]) * np.float32(self.weight))
        return found

    def terms(self, codes: Array) -> Iterator[tuple[int, Array]]:
        """Each link's axis with its term, (rows, classes)."""
        views = self.chains.views
        columns = views.columns(codes)
        for table, sums in zip(self.chains.tables, self._sums):
            contexts = table.contexts
            for view, own in zip(contexts.path, contexts.lineage(contexts.find(columns))[1:]):
                step = sums[own].astype(float) - sums[contexts.wider[own]]
                yield int(views.axes[view]), step * (own >= 0)[:, None]

    def add(self, codes: Array, scores: Array) -> None:
        """Add the sum of the terms to `scores`."""
        columns = self.chains.views.columns(codes)
        for table, sums in zip(self.chains.tables, self._sums):
            scores += sums.take(table.contexts.find(columns), axis=0)
