"""Groups of features that depend on each other, and on no other group (Pazzani, 1996)."""

import math

import numpy as np

from nbcli.core.arrays import Array
from nbcli.core.decision import log_losses
from nbcli.core.rows import Rows
from nbcli.core.statistics import Statistics
from nbcli.models import estimates, parts
from nbcli.models.base import Data, Family, FamilyState, StructureSummary, Task
from nbcli.scorer.lookup import Lookup
from nbcli.scorer.network import Factor
from nbcli.support.errors import SpecError, listed, shown

JOINS_TRIED = 60  # at each step: those of the most dependent pairs of features

Group = tuple[int, ...]


class Grouped(Family):
    """P(c) Π P(x_group | c). By the chain rule, a member's parents are the members before it."""

    options = Family.options | {"groups"}

    def learn(self, data: Data, stats: Statistics, task: Task) -> FamilyState:
        if task.settings.groups is not None:
            learned, groups = FamilyState(stats), _given(task)
        else:
            learned = parts.count_pairs(data, stats, task)
            groups = _search(data.sample(parts.SEARCH_ROWS, task.settings.seed), learned, task)
        parents = {j: group[:i] for group in groups if len(group) > 1 for i, j in enumerate(group)}
        return parts.count_families(data, learned, parents, task)

    def factors(self, learned: FamilyState, task: Task) -> list[Factor]:
        stats, sizes = learned.stats, task.domain.sizes
        chains = [
            estimates.sparse_table(
                stats.joints[j], task.smoothing, math.prod(sizes[m] for m in group[i + 1 :])
            )
            for group in _groups(learned)
            for i, j in enumerate(group)
        ]
        alone = parts.table_factors(stats, {}, task, without=stats.joints)
        return [Lookup(chains), *alone, *parts.other_factors(stats, task)]

    def summary(self, learned: FamilyState, task: Task) -> StructureSummary:
        groups = [" + ".join(task.names[j] for j in group) for group in _groups(learned)]
        return StructureSummary(
            f"the groups are {listed(groups)}" if groups else "no features are grouped"
        )

    def chosen(self, learned: FamilyState, task: Task) -> str | None:
        return "the groups" if task.settings.groups is None else None


def _groups(learned: FamilyState) -> list[Group]:
    chains = sorted(((*above, j) for j, above in (learned.parents or {}).items()), key=len)
    return sorted({chain[0]: chain for chain in chains}.values())


def _given(task: Task) -> list[Group]:
    groups, taken = [], set[int]()
    for names in task.settings.groups or ():
        group = task.discrete(sorted(set(task.lookup.match(names, "groups"))), "groups")
        if twice := taken.intersection(group):
            raise SpecError(
                f"{shown(task.names[min(twice)])} is in two groups.",
                hint="Join those groups, or use --model bn with --edges.",
            )
        taken.update(group)
        groups.append(group)
    return groups


def _search(rows: Rows, learned: FamilyState, task: Task) -> list[Group]:
    """Join the two groups that lower the leave-one-out log loss most, for as long as the gain is
    more than its standard error."""
    features = parts.candidates(learned.stats, task)
    pairs = parts.strongest(
        parts.dependence(learned.stats.pairs, features), features, JOINS_TRIED * 20
    )
    is_own = rows.labels[:, None] == np.arange(task.domain.n_classes)
    others = np.maximum(rows.mass @ is_own - is_own, 0)  # each class's weight without the row
    alpha = max(task.settings.alpha, 0.01)  # with none, a combination seen once would be impossible

    def term(group: Group) -> Array:
        place, counts = parts.combinations(rows, group, task)
        cells = math.prod(task.domain.sizes[j] for j in group)
        return np.log((np.maximum(counts[place] - is_own, 0) + alpha) / (others + cells * alpha))

    group_of: dict[int, Group] = {j: (j,) for j in features}
    scores = sum(map(term, group_of.values()), np.log(others + alpha))
    while True:
        losses = log_losses(scores, rows.labels)
        best: tuple[float, Group, Array] = (0.0, (), scores)
        joins = dict.fromkeys(
            tuple(sorted((group_of[a], group_of[b]))) for a, b, _ in pairs if b not in group_of[a]
        )
        for first, second in list(joins)[:JOINS_TRIED]:
            joined = tuple(sorted(first + second))
            if parts.fits(task, *joined):
                after = scores + term(joined) - term(first) - term(second)
                gains = losses - log_losses(after, rows.labels)
                gain = round(float(rows.mass @ gains), 6)
                if gain > max(best[0], math.sqrt(rows.mass @ gains**2), 0.5):
                    best = gain, joined, after
        if not best[1]:
            return sorted(set(group_of.values()))
        _, joined, scores = best
        group_of |= dict.fromkeys(joined, joined)
