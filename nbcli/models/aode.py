"""Averaged one-dependence estimators (Webb, Boughton and Wang, 2005)."""

from functools import partial

import numpy as np

from nbcli.core.arrays import Array, log, ratio
from nbcli.core.statistics import Statistics
from nbcli.models import estimates, parts
from nbcli.models.base import Data, Family, FamilyState, StructureSummary, Task
from nbcli.scorer.lookup import Lookup
from nbcli.scorer.mixture import Mixture
from nbcli.scorer.network import Factor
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
        stars, paired = estimates.Stars(stats, task.smoothing), stats.pairs.features
        least = 1.0 if task.settings.min_count is None else task.settings.min_count
        is_member = np.isin(paired, members).repeat(stats.pairs.sizes)
        mixture = Mixture(
            stars.layout,
            task.domain.n_classes,
            usable=np.append(False, is_member & (stars.singles.sum(axis=1) >= least)),
            estimate=partial(_member, stars, stats, task),
            fallback=Lookup([estimates.table(stats, j, (), task.smoothing) for j in paired]),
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


def _member(
    stars: estimates.Stars, stats: Statistics, task: Task, position: int, values: Array
) -> Array:
    return stars.table(position, _root(stats, stars.layout.features[position], task), values)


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
