"""Tree-augmented naive Bayes (Friedman, Geiger and Goldszmidt, 1997)."""

from nbcli.core.graph import Parents, spanning_tree
from nbcli.core.statistics import Statistics
from nbcli.models.base import Data, Family, FamilyState, StructureSummary, Task
from nbcli.models.nb import OneNetwork
from nbcli.models.parts import by_information, candidates, count_pairs, dependence


class Tan(OneNetwork):
    """The maximum spanning tree on I(X_i; X_j | C), directed away from a root."""

    options = Family.options | {"root"}
    learns_by_em = True
    em_start = "nb"

    def learn(self, data: Data, stats: Statistics, task: Task) -> FamilyState:
        return count_pairs(data, stats, task)

    def parents(self, learned: FamilyState, task: Task) -> Parents:
        if learned.parents is not None:
            return learned.parents
        features = candidates(learned.stats, task)
        root = None if task.settings.root is None else task.named(task.settings.root, "root")
        if not features:
            return {}
        if root is None or root not in features:
            root = by_information(learned.stats, features)[0]
        tree = spanning_tree(dependence(learned.stats.pairs, features), features.index(root))
        return {features[child]: (features[parent],) for child, parent in sorted(tree.items())}

    def summary(self, learned: FamilyState, task: Task) -> StructureSummary:
        parents = self.parents(learned, task)
        roots = [j for (j,) in parents.values() if j not in parents]
        return StructureSummary(
            f"a tree with the root {task.names[roots[0]]}" if roots else "no edges"
        )
