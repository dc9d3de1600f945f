"""Any acyclic graph over the features: given as edges, or found by hill-climbing on BIC."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import cache

from nbcli.core.arrays import ranking, xlogx
from nbcli.core.graph import Parents, find_cycle
from nbcli.core.rows import Rows
from nbcli.core.statistics import Statistics
from nbcli.models import parts
from nbcli.models.base import Data, Family, FamilyState, StructureSummary, Task
from nbcli.models.nb import OneNetwork
from nbcli.support.errors import SpecError, counted

NEIGHBOURS = 20  # the parents that are tried for a feature: those it depends on most

Score = Callable[[int, tuple[int, ...]], float]


class BayesNet(OneNetwork):
    """P(c) Π P(x_i | c, parents)."""

    options = Family.options | {"edges", "k"}

    def learn(self, data: Data, stats: Statistics, task: Task) -> FamilyState:
        if task.settings.edges is not None:
            return parts.count_families(data, FamilyState(stats), _given(task), task)
        learned = parts.count_pairs(data, stats, task)
        features = parts.candidates(learned.stats, task)
        neighbours = {
            j: [features[i] for i in ranking(nats) if features[i] != j][:NEIGHBOURS]
            for j, nats in zip(features, parts.dependence(learned.stats.pairs, features))
        }
        score = _bic(data.sample(parts.SEARCH_ROWS, task.settings.seed), task)
        parents = climb(score, neighbours, parts.most_parents(task))
        return parts.count_families(data, learned, parents, task)

    def summary(self, learned: FamilyState, task: Task) -> StructureSummary:
        edges = counted(sum(map(len, self.parents(learned, task).values())), "edge")
        return StructureSummary(
            f"{edges}, {'found by BIC' if task.settings.edges is None else 'as given'}"
        )

    def chosen(self, learned: FamilyState, task: Task) -> str | None:
        return "the structure" if task.settings.edges is None else None


def _given(task: Task) -> Parents:
    parents: Parents = {}
    for edge in task.settings.edges or ():
        parent, child = (task.named(name, "edges") for name in edge)
        parents[child] = tuple(sorted({*parents.get(child, ()), parent}))
    if cycle := find_cycle(parents):
        raise SpecError(
            f"The edges form a cycle: {' -> '.join(task.names[j] for j in cycle)}.",
            hint="Remove or reverse one of them.",
        )
    return parents


def _bic(rows: Rows, task: Task) -> Score:
    """A feature's log likelihood given the class and its parents, less ½ log n a parameter."""
    sizes, price = task.domain.sizes, math.log(max(rows.mass.sum(), 2.0)) / 2

    @cache
    def nats(features: tuple[int, ...]) -> float:
        counts = parts.combinations(rows, features, task)[1]
        return float(xlogx(counts).sum())

    @cache
    def score(child: int, parents: tuple[int, ...]) -> float:
        if not parts.fits(task, child, *parents):
            return -math.inf
        contexts = task.domain.n_classes * math.prod(sizes[j] for j in parents)
        likelihood = nats(tuple(sorted((child, *parents)))) - nats(parents)
        return likelihood - price * contexts * (sizes[child] - 1)

    return score


def climb(score: Score, neighbours: dict[int, list[int]], most: int) -> Parents:
    """Add, remove or reverse one edge at a time, always the best, until none gains anything."""
    parents: Parents = dict.fromkeys(neighbours, ())

    def toggled(child: int, parent: int) -> tuple[int, ...]:
        return tuple(sorted(set(parents[child]) ^ {parent}))

    def gain(child: int, parent: int) -> float:
        above = toggled(child, parent)
        return (
            score(child, above) - score(child, parents[child]) if len(above) <= most else -math.inf
        )

    def toggles(child: int) -> list[tuple[float, int, int, bool]]:
        found = [(gain(child, j), j) for j in {*neighbours[child], *parents[child]}]
        return [(-round(nats, 6), j, child, False) for nats, j in found if nats > 1e-6]

    def reversals() -> Iterator[tuple[float, int, int, bool]]:
        for child, above in parents.items():
            for parent in above:
                if (nats := gain(child, parent) + gain(parent, child)) > 1e-6:
                    yield -round(nats, 6), parent, child, True

    moves = {child: toggles(child) for child in parents}
    while True:
        for _, parent, child, reverse in sorted(itertools.chain(*moves.values(), reversals())):
            after = parents | {child: toggled(child, parent)}
            if reverse:
                after[parent] = toggled(parent, child)
            if find_cycle(after) is None:
                parents = after
                moves |= {child: toggles(child), parent: toggles(parent)}
                break
        else:
            return {child: above for child, above in parents.items() if above}
