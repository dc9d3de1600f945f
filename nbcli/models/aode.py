"""Averaged one-dependence estimators (Webb, Boughton and Wang, 2005)."""

import numpy as np

from nbcli.core.arrays import Array, log, ratio
from nbcli.core.statistics import Statistics
from nbcli.models import parts
from nbcli.models.base import Data, Family, FamilyState, StructureSummary, Task
from nbcli.scorer.network import Factor
from nbcli.scorer.superparents import Mixture, StarTables
from nbcli.scorer.tree import Tree
from nbcli.support.errors import counted


class Aode(Family):
    """AODE scores by the mean over each feature p of P(c, x_p) Π P(x_i | c, x_p)."""

    options = Family.options | {"min_count"}

    def learn(self, data: Data, stats: Statistics, task: Task) -> FamilyState:
        return parts.count_pairs(data, stats, task)

    def factors(self, learned: FamilyState, task: Task) -> list[Factor]:
        stats, members = learned.stats, parts.candidates(learned.stats, task)
        if stats.pairs is None or not members:
            return parts.network_factors(stats, {}, task)
        paired = stats.pairs.features
        positions = {paired.index(j): j for j in members}
        mixture = Mixture(
            StarTables(stats, task.smoothing),
            roots={i: _root(stats, j, task) for i, j in positions.items()},
            usable={i: _usable(stats.singles[j], task) for i, j in positions.items()},
            fallback=Tree.estimate(stats, dict.fromkeys(paired, ()), task.smoothing),
        )
        rest = parts.table_factors(stats, {}, task, without=set(paired))
        return [mixture, *rest, *parts.other_factors(stats, task)]

    def mixes_features(self, learned: FamilyState) -> bool:
        return True

    def summary(self, learned: FamilyState, task: Task) -> StructureSummary:
        members = parts.candidates(learned.stats, task)
        return StructureSummary(
            f"the mean of {counted(len(members), 'network')}, each with one feature as the "
            "parent of all others",
            lambda: parts.strongest(parts.dependence(learned.stats.pairs, members), members),
        )


def _usable(counts: Array, task: Task) -> Array:
    """Find whether each value, and lastly a missing one, was seen often enough to be a parent."""
    least = 1.0 if task.settings.min_count is None else task.settings.min_count
    return np.append(counts.sum(axis=1) >= least, False)


def _root(stats: Statistics, j: int, task: Task) -> Array:
    """Estimate a parent's term: log P(c, x_p) - log P(c), since the scorer adds the prior."""
    counts, log_prior = stats.singles[j], task.smoothing.log_prior(stats.classes)
    if task.smoothing.backoff:
        return log(task.smoothing.tables([j], counts)[:, 0])
    # What the classes' pseudo-counts have beyond alpha is shared among the parent's values.
    beyond = (task.smoothing.classes - task.settings.alpha) / len(counts)
    alphas = np.maximum(task.smoothing.alphas[j][:, None] + beyond, 0.0)
    joint = ratio(counts + alphas, (counts + alphas).sum())
    return log(joint) - np.where(np.isinf(log_prior), 0.0, log_prior)
