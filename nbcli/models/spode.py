"""The superparent one-dependence estimator (Keogh and Pazzani, 1999)."""

from dataclasses import replace

import numpy as np

from nbcli.core.arrays import ranking, slices
from nbcli.core.graph import Parents
from nbcli.core.statistics import Statistics
from nbcli.models import parts
from nbcli.models.base import Data, Family, FamilyState, StructureSummary, Task
from nbcli.models.left_out import ParentTrial
from nbcli.models.nb import OneNetwork

SAMPLE_ROWS = 4_000  # that the parent is chosen on; down to 500 when there are many columns
SAMPLE_WORK = 200_000_000  # rows · features²
PARENTS_AT_ONCE = 32


class Spode(OneNetwork):
    """SPODE scores by P(c) P(x_p | c) Π P(x_i | c, x_p), for one parent p."""

    options = Family.options | {"parent"}
    learns_by_em = True
    em_start = "nb"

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
        trial = ParentTrial(data.sample(size, task.settings.seed), learned.stats, task.smoothing)
        batches = [features[part] for part in slices(len(features), PARENTS_AT_ONCE)]
        losses = np.concatenate(data.side_by_side(trial.losses, batches))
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
