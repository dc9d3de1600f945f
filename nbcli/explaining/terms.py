"""Why a row got its posterior: the terms that add up to its log scores."""

from collections.abc import Iterator, Sequence
from dataclasses import field
from typing import Any

import numpy as np

from nbcli.columns.encode.picking import Picked
from nbcli.core.arrays import Array, softmax
from nbcli.core.calendar import LABELS, date_part
from nbcli.core.rows import Rows
from nbcli.explaining.calculation import LINE_FIELDS, Working
from nbcli.explaining.card import Summand, bin_labels
from nbcli.explaining.reasons import Contrast
from nbcli.explaining.tables import bin_names
from nbcli.explaining.words import word_terms, worded_features
from nbcli.learning.model import TrainedModel
from nbcli.learning.policy import Policy
from nbcli.learning.predict import Findings
from nbcli.scorer.network import Term
from nbcli.support.frozen import frozen

MAX_WORDS = 12
PRIOR, GIVEN_PRIORS = "prior", "given priors"


@frozen
class RowTerm:
    """One term of a row's log scores. `lead` is its value for the row's focus less its rival's.

    `words` are those that weigh most in a text, and `parts` what came through derived axes. Each
    has its portion of the term.
    """

    name: str
    log: Array
    lead: float
    is_feature: bool = False
    value: str | None = None
    note: str | None = None  # the value's bin, or why the value was not used
    given: dict[str, str | None] = field(default_factory=dict)
    words: list["RowTerm"] = field(default_factory=list)
    parts: list["RowTerm"] = field(default_factory=list)


@frozen
class Explanation:
    """One row. Its `terms` start with the prior, and go on by the falling size of their leads.

    Leads weigh the class `focus` against `rival`. `before` explains the row as it was, where
    cells were changed.
    """

    policy: Policy
    row: int
    carried: dict[str, str]
    decision: int
    likeliest: int
    focus: int
    rival: int
    posterior: Array
    log_score: Array
    risks: Array | None
    terms: list[RowTerm]
    before: "Explanation | None" = None
    working: Working | None = None
    score: int | None = None  # of a scorecard
    summands: list[Summand] | None = None  # its working

    @property
    def prediction(self) -> str:
        """The name of the decision."""
        return self.policy.decisions[self.decision]

    def working_table(self) -> tuple[list[str], list[tuple[Any, ...]]]:
        """Give the header and the lines of the working: its factors, or a scorecard's points."""
        if self.working is None:
            points = [(self.row, *summand, self.score) for summand in self.summands or ()]
            return ["row", *Summand._fields, "score"], points
        lines = self.working.lines(self.policy.classes, self.posterior)
        return ["row", *LINE_FIELDS], [(self.row, *line) for line in lines]


def explain(
    model: TrainedModel,
    policy: Policy,
    picked: Picked,
    numbers: Sequence[int],
    focus: int | None = None,
) -> list[Explanation]:
    """Explain each picked row. `numbers` are theirs in the file, from 1.

    Unless a `focus` is given, it is the second of two classes, and otherwise the class decided.
    """
    coded, network = model.coder(picked.rows), model.network
    terms = network.terms(coded)
    if not model.family.has_prior:
        terms = terms[1:]
    if policy.priors is not None:
        shift = np.tile(policy.shift(network.log_prior), (len(coded), 1))
        terms.insert(model.family.has_prior, Term(GIVEN_PRIORS, shift))
    n_priors = model.family.has_prior + (policy.priors is not None) + model.family.has_card
    absent = set(range(len(model.schema.features))) - {term.source for term in terms}
    terms += [Term(j, np.zeros((len(coded), len(policy.classes)))) for j in sorted(absent)]
    outcome = policy.decide(network.scores(coded), network.log_prior)
    Findings.of(model, coded, outcome, numbers).say(model)
    if focus is None and len(policy.classes) == 2:
        focus = 1
    contrast = Contrast.of(outcome, focus, softmax(network.log_prior))
    namer = _Namer(model, coded, picked)
    found, likeliest = [], outcome.likeliest
    for i, sides in enumerate(zip(contrast.favoured.tolist(), contrast.rival.tolist())):
        named = [namer.named(term, i, sides) for term in terms]
        found.append(
            Explanation(
                policy=policy,
                row=numbers[i],
                carried=picked.carried[i],
                decision=int(outcome.decisions[i]),
                likeliest=int(likeliest[i]),
                focus=sides[0],
                rival=sides[1],
                posterior=outcome.posteriors[i],
                log_score=outcome.scores[i],
                risks=None if outcome.risks is None else outcome.risks[i],
                terms=named[:n_priors] + _by_size(named[n_priors:]),
                score=int(model.points.scale.score(outcome.scores[i])) if model.points else None,
            )
        )
    return found


def lead_of(log: Array, focus: int, rival: int) -> float:
    """Subtract the rival's figure from the focus's. Two impossibilities differ by 0."""
    return 0.0 if log[focus] == log[rival] else float(log[focus] - log[rival])


def _by_size(terms: Sequence[RowTerm]) -> list[RowTerm]:
    return sorted(terms, key=lambda term: -round(min(abs(term.lead), 1e300), 11))


class _Namer:
    """Puts terms into the user's own names and values."""

    def __init__(self, model: TrainedModel, coded: Rows, picked: Picked) -> None:
        self.model, self.features = model, model.schema.features
        self.coded, self.picked = coded, picked
        self.observed = [coded.observed(j) for j in range(len(self.features))]
        self.bins = {j: bin_names(self.features[j], cuts) for j, cuts in model.coder.cuts.items()}
        self.card_bins = bin_labels(model, coded)
        self.words = {j: word_terms(model, coded, j, w) for j, w in worded_features(model).items()}

    def named(self, term: Term, i: int, sides: tuple[int, int]) -> RowTerm:
        log, cells = term.log[i], self.picked.cells[i]
        if isinstance(j := term.source, str):
            return RowTerm(j, log, lead_of(log, *sides))
        note = None
        if not self.observed[j][i]:
            note = "missing" if cells[j] is None else "not seen in training"
        elif j in self.card_bins:
            note = self.card_bins[j][i]
        elif j in self.bins:
            note = self.bins[j][self.coded.array(j)[i]]
        given = {
            self.features[p].name: cells[p] if self.observed[p][i] else None for p in term.given
        }
        words = _by_size(list(self._words(j, i, sides)))[:MAX_WORDS]
        parts = _by_size(list(self._parts(term, j, i, sides)))
        name = self.features[j].name
        return RowTerm(name, log, lead_of(log, *sides), True, cells[j], note, given, words, parts)

    def _parts(self, term: Term, j: int, i: int, sides: tuple[int, int]) -> Iterator[RowTerm]:
        values = {}
        for part, labels in LABELS.items() if j in self.model.task.dates else ():
            if (code := date_part(part, self.picked.rows.array(j)[i]).item()) >= 0:
                values[f"{part} of {self.features[j].name}"] = labels[code]
        for name, logs in term.parts.items():
            if logs[i].any():
                yield RowTerm(name, logs[i], lead_of(logs[i], *sides), value=values.get(name))

    def _words(self, j: int, i: int, sides: tuple[int, int]) -> Iterator[RowTerm]:
        if (found := self.words.get(j)) is None:
            return
        for entry in range(*found.rows.searchsorted([i, i + 1])):
            if (log := found.logs[entry]).any():
                word, uses = found.words[found.codes[entry]], f"{found.uses[entry]:.3g}"
                yield RowTerm(word, log, lead_of(log, *sides), True, uses)
