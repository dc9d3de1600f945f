"""The models for text and counts: multinomial, Bernoulli and complement naive Bayes."""

import numpy as np

from nbcli.core.statistics import Tally
from nbcli.models import parts
from nbcli.models.base import TABLE_OPTIONS, Family, FamilyState, StructureSummary, Task
from nbcli.models.estimates import EventModel, word_logs
from nbcli.scorer.network import Factor
from nbcli.scorer.words import Counts


class Multinomial(Family):
    """P(c) Π θ^x over the words. Each text is a document, and the count columns together are one.

    Categories add naive terms.
    """

    options = TABLE_OPTIONS
    numeric = "count"
    learns_by_em = True
    events: EventModel = "multinomial"
    description = "each use of a word is one draw from its class's vocabulary"

    def factors(self, learned: FamilyState, task: Task) -> list[Factor]:
        stats, counts = learned.stats, task.domain.of_kind("count")
        factors = parts.table_factors(stats, {}, task)
        factors += parts.text_factors(stats, task, self.events)
        if counts:
            tallies = [stats.tallies[j] for j in counts]
            parts_of = zip(*((each.totals, each.having, each.filled) for each in tallies))
            alphas = np.concatenate([task.smoothing.alphas[j] for j in counts])
            tally, used = Tally(*map(np.vstack, parts_of)), np.ones(len(counts), bool)
            factors.append(Counts(counts, *word_logs(self.events, tally, alphas, used)))
        return factors

    def summary(self, learned: FamilyState, task: Task) -> StructureSummary:
        return StructureSummary(self.description)


class Bernoulli(Multinomial):
    """P(c) Π θ or 1 - θ, as each word is present or absent."""

    counts_absent_words = True
    events = "bernoulli"
    description = "each word is present or absent, whatever the others are"


class Complement(Multinomial):
    """-Σ x log θ, with θ from all the other classes, and no prior (Rennie et al., 2003)."""

    options = TABLE_OPTIONS - {"prior_alpha"}
    is_joint = False
    has_prior = False
    em_start = "multinomial"
    events = "complement"
    description = "a class scores by how badly the other classes explain the words"
