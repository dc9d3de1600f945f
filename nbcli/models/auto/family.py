"""The family `auto`."""

from dataclasses import replace

import numpy as np

from nbcli.core.network import Factor
from nbcli.core.recoding import Recoding
from nbcli.core.rows import Domain
from nbcli.core.statistics import Statistics
from nbcli.models.auto.naive import Category, Offset, text_factor
from nbcli.models.auto.sample import Sample, sample_size
from nbcli.models.auto.scoring import Joined
from nbcli.models.auto.training import train
from nbcli.models.base import Data, FamilyState, StructureSummary, Task
from nbcli.models.nb import NaiveBayes
from nbcli.settings import changed, flag
from nbcli.support.errors import counted

FEWEST_ROWS = 30
UNPLACED_STRENGTH = 4.0  # no rows are at hand to choose it on, so a value's first few count little
KEPT_VALUES = 65  # of a number's distinct values, in the model file

LABELS = {
    "networks": "networks of up to 4 parents (mean weight)",
    "chains": "chains of features",
    "linear": "Student-t, one covariance",
    "quadratic": "Student-t, a covariance by class",
    "mixture": "mixtures of Student-t",
}


class Auto(NaiveBayes):
    """log P(c) plus a weighted sum of several Bayesian classifiers' terms for each feature.

    Where there is too little to choose the weights on, it is naive Bayes.
    """

    options = frozenset({"alpha", "prior_alpha", "pseudo_counts", "cuts"})
    is_joint = False
    learns_by_em = False

    def learn(self, data: Data, stats: Statistics, task: Task) -> FamilyState:
        if stats.n_rows < FEWEST_ROWS:
            return _naive(stats, f"only {counted(stats.n_rows, 'row')}, fewer than {FEWEST_ROWS}")
        if np.count_nonzero(stats.classes) < 2:
            return _naive(stats, "only one class")
        rows = data.sample(sample_size(task.domain), task.settings.seed)
        rng = np.random.default_rng(task.settings.seed)
        sample = Sample.of(rows, task.domain, stats.n_rows, rng) if len(rows) > 1 else None
        if sample is None or not (sample.axes or task.domain.of_kind("text")):
            return _naive(stats, "no column that varies")
        ensemble = train(data, sample, stats, task, rng)
        return FamilyState(
            _thinned(stats), ensemble=ensemble, notes=sample.notes + _smoothing_notes(task)
        )

    def factors(self, learned: FamilyState, task: Task) -> list[Factor]:
        if (ensemble := learned.ensemble) is None:
            return super().factors(learned, task)
        factors: list[Factor] = [Joined.of(ensemble)]
        singles, unit = learned.stats.singles, ensemble.members.unit
        for j, values in ensemble.unplaced(task.domain).items():
            factors.append(Category(j, singles[j] / unit, UNPLACED_STRENGTH, values=values))
        for j, weight in ensemble.naive.items():
            strength = ensemble.strengths.get(j, 1.0)
            if task.domain.kinds[j] == "text":
                factors.append(text_factor(learned.stats, j, task, strength, weight))
            else:
                factors.append(Category(j, singles[j] / unit, strength, weight))
            if not ensemble.members.axes:
                factors.append(Offset(j, ensemble.offsets / len(ensemble.naive)))
        return factors

    def summary(self, learned: FamilyState, task: Task) -> StructureSummary:
        if (ensemble := learned.ensemble) is None:
            return StructureSummary("naive Bayes: every feature depends on the class alone")
        members = [(LABELS.get(name, name), own) for name, own in ensemble.weights.items()]
        members += [(f"{task.names[j]} alone", own) for j, own in ensemble.naive.items()]
        features = [axis.feature for axis in ensemble.members.axes]
        return StructureSummary(
            f"{counted(sum(own > 0 for _, own in members), 'member')}, weighted by leaving out "
            f"each of {counted(ensemble.n_fit, 'row')}",
            lambda: list(ensemble.dependences),
            members,
            ensemble.naive | dict(zip(features, ensemble.axis_weights.tolist())),
        )

    def is_gaussian(self, learned: FamilyState) -> bool:
        return learned.ensemble is None

    def reads_gaps(self, learned: FamilyState) -> bool:
        return learned.ensemble is not None and learned.ensemble.reads_gaps

    def fell_back(self, learned: FamilyState) -> bool:
        return learned.ensemble is None

    def merge_obstacle(self, learned: FamilyState) -> str | None:
        if learned.ensemble is None:
            return None
        return "The members and weights of model auto are chosen from each one's own rows."

    def check(self, learned: FamilyState, domain: Domain) -> None:
        if learned.ensemble is not None:
            learned.ensemble.check(domain)

    def chosen(self, learned: FamilyState, task: Task) -> str:
        if learned.ensemble is None:
            return "the choice of naive Bayes"
        return "the members' structure and weights"

    def updated(
        self, learned: FamilyState, recoding: Recoding, data: Data, task: Task
    ) -> FamilyState:
        found = super().updated(learned, recoding, data, task)
        if (ensemble := learned.ensemble) is None:
            return found
        members = ensemble.members.recoded(recoding)
        members += data.total(members.counted)
        ensemble = replace(ensemble, members=members, offsets=recoding.of_classes(ensemble.offsets))
        return replace(found, stats=_thinned(found.stats), ensemble=ensemble)


def _naive(stats: Statistics, reason: str) -> FamilyState:
    return FamilyState(stats, notes=(f"With {reason}, auto falls back to naive Bayes.",))


def _smoothing_notes(task: Task) -> tuple[str, ...]:
    return tuple(
        f"In auto, {flag(name)} smooths only the prior and any text. The other features back "
        "off, with strengths that are chosen from the data."
        for name in changed(task.settings, ["alpha", "pseudo_counts"])
    )


def _thinned(stats: Statistics) -> Statistics:
    """With only the middle few of each number's distinct values. No member reads them, and they
    still show how finely the column is measured."""
    histograms = {}
    for j, own in stats.histograms.items():
        start = max(len(own.keys) - KEPT_VALUES, 0) // 2
        histograms[j] = replace(own, keys=own.keys[start : start + KEPT_VALUES])
    return replace(stats, histograms=histograms)
