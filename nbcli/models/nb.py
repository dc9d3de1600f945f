"""Naive Bayes, and the majority class that every model should beat."""

from nbcli.models.base import Family, FamilyState, StructureSummary, Task
from nbcli.models.parts import network_factors
from nbcli.scorer.network import Factor


class OneNetwork(Family):
    """A family whose models are one network. It has only to choose the parents."""

    def factors(self, learned: FamilyState, task: Task) -> list[Factor]:
        return network_factors(learned.stats, self.parents(learned, task), task)


class NaiveBayes(OneNetwork):
    """P(c) Π P(x_i | c)."""

    numeric = "gaussian"
    learns_by_em = True

    def summary(self, learned: FamilyState, task: Task) -> StructureSummary:
        return StructureSummary("every feature depends on the class alone")


class Majority(Family):
    """P(c) alone."""

    options = frozenset({"prior_alpha"})
    numeric = "gaussian"

    def factors(self, learned: FamilyState, task: Task) -> list[Factor]:
        return []

    def summary(self, learned: FamilyState, task: Task) -> StructureSummary:
        return StructureSummary("the prior alone")
