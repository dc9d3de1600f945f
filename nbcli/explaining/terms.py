"""Why a row got its posterior: the terms that add up to its log scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from nbcli.core.arrays import LOWEST, Array, ranking
from nbcli.core.network import Term
from nbcli.core.rows import Rows
from nbcli.data.encode.encoder import Picked
from nbcli.explaining.description import bin_names
from nbcli.learning.model import TrainedModel
from nbcli.learning.policy import Policy
from nbcli.learning.predict import Findings

MOST_WORDS = 12


@dataclass(frozen=True)
class Reason:
    """One term of a row's log scores. `influence` is its value for the likeliest class less that
    for the next. `words` are the ones that weigh most in a text, each with its part of the term."""

    name: str
    log: Array
    influence: float
    is_feature: bool = False
    value: str | None = None
    note: str | None = None  # its bin, or why the value was not used
    given: dict[str, str | None] = field(default_factory=dict)
    words: list["Reason"] = field(default_factory=list)


@dataclass(frozen=True)
class Explanation:
    """One row. `reasons` start with the prior, and go on by falling influence."""

    row: int
    carried: dict[str, str]
    decision: int
    likeliest: int
    rival: int
    posterior: Array
    log_score: Array
    risks: Array | None
    reasons: list[Reason]


def explain(
    model: TrainedModel, policy: Policy, picked: Picked, numbers: Sequence[int]
) -> list[Explanation]:
    """The explanation of each picked row. `numbers` are theirs in the file, from 1."""
    coded, network = model.coder(picked.rows), model.network
    terms = network.terms(coded)
    if not model.family.has_prior:
        terms = terms[1:]
    if policy.priors is not None:
        shift = np.tile(policy.shift(network.log_prior), (len(coded), 1))
        terms.insert(model.family.has_prior, Term("given priors", shift))
    absent = set(range(len(model.schema.features))) - {term.source for term in terms}
    terms += [Term(j, np.zeros((len(coded), len(policy.classes)))) for j in sorted(absent)]
    outcome = policy.decide(network.scores(coded), network.log_prior)
    Findings.of(model, coded, outcome, numbers).say(model)
    writer, found = _Writer(model, coded, picked.cells), []
    for i, likeliest in enumerate(outcome.likeliest.tolist()):
        by_score = ranking(np.maximum(outcome.scores[i], LOWEST / 1e20)).tolist()
        rival = next((c for c in by_score if c != likeliest), likeliest)
        reasons = [writer.reason(term, i, likeliest, rival) for term in terms]
        reasons.sort(key=lambda own: ("prior" not in own.name or own.is_feature, -_size(own)))
        found.append(
            Explanation(
                row=numbers[i],
                carried=picked.carried[i],
                decision=int(outcome.decisions[i]),
                likeliest=likeliest,
                rival=rival,
                posterior=outcome.posteriors[i],
                log_score=outcome.scores[i],
                risks=None if outcome.risks is None else outcome.risks[i],
                reasons=reasons,
            )
        )
    return found


def _size(reason: Reason) -> float:
    is_prior = reason.name == "prior" and not reason.is_feature
    return np.inf if is_prior else round(min(abs(reason.influence), 1e300), 11)


def _influence(log: Array, winner: int, rival: int) -> float:
    return 0.0 if log[winner] == log[rival] else float(log[winner] - log[rival])


class _Writer:
    """Puts terms into the user's own names and values."""

    def __init__(self, model: TrainedModel, coded: Rows, cells: list[list[str | None]]) -> None:
        self.features, self.coded, self.cells = model.schema.features, coded, cells
        self.observed = [coded.observed(j) for j in range(len(self.features))]
        self.bins = {j: bin_names(self.features[j], cuts) for j, cuts in model.coder.cuts.items()}
        self.counts_uses = model.settings.model != "bernoulli"
        self.weights = model.network.word_weights()

    def reason(self, term: Term, i: int, winner: int, rival: int) -> Reason:
        log = term.log[i]
        influence = _influence(log, winner, rival)
        if isinstance(j := term.source, str):
            return Reason(j, log, influence)
        value, note = self.cells[i][j], None
        if not self.observed[j][i]:
            note = "missing" if value is None else "not seen in training"
        elif j in self.bins:
            note = self.bins[j][self.coded.array(j)[i]]
        given = {
            self.features[p].name: self.cells[i][p] if self.observed[p][i] else None
            for p in term.given
        }
        words = sorted(self._words(j, i, winner, rival), key=lambda own: -_size(own))[:MOST_WORDS]
        return Reason(self.features[j].name, log, influence, True, value, note, given, words)

    def _words(self, j: int, i: int, winner: int, rival: int) -> Iterator[Reason]:
        if j not in self.weights:
            return
        bag = self.coded.bag(j)
        own = slice(*bag.starts[i : i + 2])
        for word, count in zip(bag.words[own].tolist(), bag.counts[own].tolist()):
            log = self.weights[j][word] * (count if self.counts_uses else 1.0)
            if log.any():
                influence = _influence(log, winner, rival)
                yield Reason(self.features[j].values[word], log, influence, True, f"{count:.3g}")
