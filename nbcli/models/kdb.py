"""The k-dependence Bayesian classifier (Sahami, 1996)."""

from nbcli.core.arrays import ranking
from nbcli.core.graph import Parents
from nbcli.core.statistics import Statistics
from nbcli.models import parts
from nbcli.models.base import Data, Family, FamilyState, StructureSummary, Task
from nbcli.models.nb import OneNetwork
from nbcli.support.errors import counted


class Kdb(OneNetwork):
    """Features by falling I(X; C). Each takes the k earlier ones that it depends on most."""

    options = Family.options | {"k"}

    def learn(self, data: Data, stats: Statistics, task: Task) -> FamilyState:
        learned = parts.count_pairs(data, stats, task)
        features = parts.candidates(learned.stats, task)
        nats = parts.dependence(learned.stats.pairs, features)
        order = [features.index(j) for j in parts.by_information(stats, features)]
        parents: Parents = {}
        for rank in range(1, len(order)):
            child, earlier = features[order[rank]], sorted(order[:rank])
            for i in ranking(nats[order[rank], earlier])[: parts.most_parents(task)]:
                above = (*parents.get(child, ()), features[earlier[i]])
                if parts.fits(task, child, *above):
                    parents[child] = above
        return parts.count_families(data, learned, parents, task)

    def summary(self, learned: FamilyState, task: Task) -> StructureSummary:
        return StructureSummary(
            f"each feature has up to {counted(parts.most_parents(task), 'parent')}"
        )

    def chosen(self, learned: FamilyState, task: Task) -> str | None:
        return "the structure"
