"""The family `auto`."""

from dataclasses import replace

import numpy as np

from nbcli.core.recoding import Recoding
from nbcli.core.rows import Domain
from nbcli.core.statistics import Statistics
from nbcli.models.auto import params
from nbcli.models.base import Data, FamilyState, StructureSummary, Task
from nbcli.models.nb import NaiveBayes
from nbcli.scorer.network import Factor
from nbcli.settings import changed, flag
from nbcli.support.errors import counted

KEPT_VALUES = 65  # of a number's distinct values, in the model file


class Auto(NaiveBayes):
    """log P(c) plus a weighted sum of several classifiers' terms for each feature.

    Where there is too little to choose the weights on, it is naive Bayes.
    """

    options = frozenset({"alpha", "prior_alpha", "pseudo_counts", "cuts", "monotone"})
    is_joint = False
    learns_by_em = False
    reads_clock = True
    reads_phrases = True
    holds_rows_out = True
    learns_from_gaps = True

    def least_value_rows(self, n_rows: int) -> int:
        """A value of one row teaches the members nothing, and would give away that row's label."""
        return 1 if n_rows < params.MIN_ROWS else 2

    def learn(self, data: Data, stats: Statistics, task: Task) -> FamilyState:
        if stats.n_rows < params.MIN_ROWS:
            rows = counted(stats.n_rows, "row")
            return _naive(stats, f"only {rows}, fewer than {params.MIN_ROWS}")
        if np.count_nonzero(stats.classes) < 2:
            return _naive(stats, "only one class")
        from nbcli.models.auto.sample import Sample
        from nbcli.models.auto.training import train

        sample = Sample.of(data, stats, task)
        if len(sample) < params.MIN_ROWS:  # copies are weights, and add no rows
            return _naive(stats, f"only {counted(len(sample), 'row')} besides their copies")
        if not (sample.n_axes or sample.reserved or task.domain.of_kind("text")):
            return _naive(stats, "no column that varies")
        notes = sample.notes + _smoothing_notes(task)
        return FamilyState(_thinned(stats), own=train(data, sample), notes=notes)

    def factors(self, learned: FamilyState, task: Task) -> list[Factor]:
        if (ensemble := learned.own) is None:
            return super().factors(learned, task)
        return ensemble.compile(ensemble.basis(learned.stats, task))

    def summary(self, learned: FamilyState, task: Task) -> StructureSummary:
        if (ensemble := learned.own) is None:
            return StructureSummary("naive Bayes: every feature depends on the class alone")
        basis, members = ensemble.basis(learned.stats, task), ensemble.members
        rows = counted(ensemble.n_fit, "held-out row")
        return StructureSummary(
            f"{counted(len(members), 'member')}, weighted on {rows}",
            lambda: list(ensemble.dependences),
            [(member.label(basis), float(member.weights.mean())) for member in members],
            dict.fromkeys(basis.features, 0.0)
            | {j: w for member in members for j, w in member.feature_weights(basis).items()},
        )

    def is_gaussian(self, learned: FamilyState) -> bool:
        return self.fell_back(learned)

    def mixes_features(self, learned: FamilyState) -> bool:
        return not self.fell_back(learned)

    def reads_gaps(self, learned: FamilyState) -> bool:
        return (ensemble := learned.own) is not None and ensemble.reads_gaps

    def fell_back(self, learned: FamilyState) -> bool:
        return learned.own is None

    def merge_obstacle(self, learned: FamilyState) -> str | None:
        if self.fell_back(learned):
            return None
        return "The members and weights of model auto are chosen from each one's own rows."

    def own_type(self) -> type:
        from nbcli.models.auto.ensemble import Ensemble

        return Ensemble

    def check(self, learned: FamilyState, domain: Domain) -> None:
        if (ensemble := learned.own) is not None:
            ensemble.check(domain)

    def chosen(self, learned: FamilyState, task: Task) -> str:
        if self.fell_back(learned):
            return "the choice of naive Bayes"
        return "the members' structure, splits and weights"

    def updated(
        self, learned: FamilyState, recoding: Recoding, data: Data, task: Task
    ) -> FamilyState:
        found = super().updated(learned, recoding, data, task)
        if (ensemble := learned.own) is None:
            return found
        from nbcli.models.auto.training import updated

        ensemble = ensemble.recoded(recoding)
        ensemble = updated(ensemble, ensemble.basis(learned.stats.recoded(recoding), task), data)
        return replace(found, stats=_thinned(found.stats), own=ensemble)


def _naive(stats: Statistics, reason: str) -> FamilyState:
    return FamilyState(stats, notes=(f"With {reason}, auto falls back to naive Bayes.",))


def _smoothing_notes(task: Task) -> tuple[str, ...]:
    return tuple(
        f"In auto, {flag(name)} smooths only the prior and any text. The other features back "
        "off, with strengths that are chosen from the data."
        for name in changed(task.settings, ["alpha", "pseudo_counts"])
    )


def _thinned(stats: Statistics) -> Statistics:
    """Keep only the middle few of each number's distinct values. No member reads them, and they
    still show how finely the column is measured."""
    histograms = {}
    for j, histogram in stats.histograms.items():
        start = max(len(histogram.keys) - KEPT_VALUES, 0) // 2
        histograms[j] = replace(histogram, keys=histogram.keys[start : start + KEPT_VALUES])
    return replace(stats, histograms=histograms)
