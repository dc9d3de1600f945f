"""The superparent one-dependence estimator (Keogh and Pazzani, 1999)."""

from dataclasses import replace

import numpy as np

from nbcli.core.arrays import Array, log, ranking
from nbcli.core.decision import log_losses
from nbcli.core.graph import Parents
from nbcli.core.rows import Rows
from nbcli.core.statistics import Statistics
from nbcli.core.superparents import Children, child_table
from nbcli.models import parts
from nbcli.models.base import Data, Family, FamilyState, StructureSummary, Task
from nbcli.models.nb import OneNetwork

SAMPLE_ROWS = 4_000  # that the parent is chosen on; down to 500 when there are many columns
SAMPLE_WORK = 200_000_000  # rows · features²


class Spode(OneNetwork):
    """P(c) P(x_p | c) Π P(x_i | c, x_p), for one parent p."""

    options = Family.options | {"parent"}
    learns_by_em = True
    em_start = "nb"
    learns_structure_after_em = True

    def learn(self, data: Data, stats: Statistics, task: Task) -> FamilyState:
        choice = task.settings.parent or "cv"
        if choice not in ("cv", "mi"):
            star = _star(task.named(choice, "parent"), task.domain.of_kind("discrete"))
            return parts.count_families(data, FamilyState(stats), star, task)
        learned = parts.count_pairs(data, stats, task)
        features = parts.candidates(learned.stats, task)
        if choice == "mi" or len(features) < 2:
            return learned
        size = min(SAMPLE_ROWS, max(500, SAMPLE_WORK // len(features) ** 2))
        losses = left_out_losses(data.sample(size, task.settings.seed), learned.stats, task)
        return replace(learned, parents=_star(features[ranking(-losses)[0]], features))

    def parents(self, learned: FamilyState, task: Task) -> Parents:
        features = parts.candidates(learned.stats, task)
        if learned.parents is not None or not features:
            return learned.parents or {}
        return _star(parts.by_information(learned.stats, features)[0], features)

    def summary(self, learned: FamilyState, task: Task) -> StructureSummary:
        parents = self.parents(learned, task)
        if not parents:
            return StructureSummary("no edges")
        how = {"cv": ", chosen by leave-one-out", "mi": ", chosen by mutual information"}
        name = task.names[next(iter(parents.values()))[0]]
        return StructureSummary(
            f"the superparent is {name}{how.get(task.settings.parent or 'cv', '')}"
        )

    def chosen(self, learned: FamilyState, task: Task) -> str | None:
        return "the superparent" if task.settings.parent in (None, "cv") else None


def _star(parent: int, features: tuple[int, ...]) -> Parents:
    return {j: (parent,) for j in features if j != parent}


def left_out_losses(rows: Rows, stats: Statistics, task: Task) -> Array:
    """Each candidate parent's mean log loss, when each row is scored by the counts without it.

    Leaving a row out changes only the tables of its own class. Where the row lacks the parent,
    naive Bayes stands in.
    """
    assert stats.pairs is not None
    own, smoothing, k = (np.arange(len(rows)), rows.labels), task.smoothing, len(stats.classes)
    naive = np.tile(log(stats.classes + smoothing.classes), (len(rows), 1))
    naive[own] = log(np.maximum(stats.classes - 1, 0) + smoothing.classes)[rows.labels]
    prior, alone = naive.copy(), {}
    for j in stats.pairs.features:
        alone[j] = [log(smoothing.tables([j], stats.singles[j], None, out)[:, 0]) for out in (0, 1)]
        logs = alone[j][0].take(rows.array(j), axis=0)
        logs[own] = alone[j][1][rows.array(j), rows.labels]
        naive += np.where(rows.observed(j)[:, None], logs, 0.0)
    children, losses = Children(rows, stats.pairs), []
    for j in parts.candidates(stats, task):
        position = stats.pairs.features.index(j)
        whole, less = (child_table(stats, position, smoothing, alone[j][n], n) for n in (0, 1))
        scores = np.concatenate([logs for _, logs in children.totals(position, whole)])
        cells = children.lines(position) * less[0].size
        cells += np.maximum(rows.array(j), 0) * np.intp(k) + rows.labels
        scores[own] = less.take(cells).sum(axis=0)
        scores = np.where(rows.observed(j)[:, None], scores + prior, naive)
        losses.append(np.average(log_losses(scores, rows.labels), weights=rows.mass))
    return np.array(losses)
