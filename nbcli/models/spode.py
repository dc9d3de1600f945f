"""The superparent one-dependence estimator (Keogh and Pazzani, 1999)."""

from dataclasses import replace

import numpy as np

from nbcli.core.arrays import Array, log, ranking
from nbcli.core.decision import log_losses
from nbcli.core.graph import Parents
from nbcli.core.packing import join_lines
from nbcli.core.rows import Rows
from nbcli.core.statistics import Statistics
from nbcli.core.superparents import Cells, StarTables, by_parent
from nbcli.models import parts
from nbcli.models.base import Data, Family, FamilyState, StructureSummary, Task
from nbcli.models.nb import OneNetwork

SAMPLE_ROWS = 4_000  # that the parent is chosen on; down to 500 when there are many columns
SAMPLE_WORK = 200_000_000  # rows · features²


class Spode(OneNetwork):
    """SPODE scores by P(c) P(x_p | c) Π P(x_i | c, x_p), for one parent p."""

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
        loss = LeftOutLoss(data.sample(size, task.settings.seed), learned.stats, task)
        losses = np.array(data.side_by_side(loss, features))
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


class LeftOutLoss:
    """A candidate parent's mean log loss, when each row is scored by the counts without it.

    Leaving a row out changes only the tables of its class. Where the row lacks the parent,
    naive Bayes stands in.
    """

    def __init__(self, rows: Rows, stats: Statistics, task: Task) -> None:
        self.rows, self.stars = rows, StarTables(stats, task.smoothing)
        self.cells = Cells(rows, self.stars.pairs)
        self.at_labels = np.arange(len(rows)), rows.labels
        classes, pseudo_counts = stats.classes, task.smoothing.classes
        self.prior = np.tile(log(classes + pseudo_counts), (len(rows), 1))
        self.prior[self.at_labels] = log(np.maximum(classes - 1, 0) + pseudo_counts)[rows.labels]
        self.alone = [log(self.stars.siblings.tables(None, left_out)) for left_out in (0, 1)]
        whole, less = (np.pad(logs, ((1, 0), (0, 0), (0, 0))) for logs in self.alone)
        self.naive = self._scores(whole, less, self.cells.numbers, np.zeros(len(rows), np.intp))

    def __call__(self, feature: int) -> float:
        pairs, rows = self.stars.pairs, self.rows
        position = pairs.features.index(feature)
        values = slice(*pairs.starts[position : position + 2])
        whole, less = (
            self.stars.logs(position, self.alone[left_out][values, 0], left_out=left_out)
            for left_out in (0, 1)
        )
        parent = np.maximum(rows.array(feature), 0)
        scores = self._scores(whole, less, self.cells.lines(position), parent)
        scores = np.where(rows.observed(feature)[:, None], scores, self.naive)
        return float(np.average(log_losses(scores, rows.labels), weights=rows.mass))

    def _scores(self, whole: Array, less: Array, lines: Array, parent: Array) -> Array:
        """Score each row by the `whole` table, but its class by the table of one row `less`."""
        table, offsets = by_parent(whole, parent)
        scores = join_lines(table, lines, offsets=offsets)
        offsets += self.rows.labels * np.intp(len(table))
        scores[self.at_labels] = join_lines(less.T.ravel(), lines, offsets=offsets)
        return scores + self.prior
