"""Finding the counts behind a row's terms, so that its calculation can be shown.

Every figure is the model's own. A fraction is shown beside it only where it gives that figure.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from nbcli.columns.encode.picking import Picked
from nbcli.core.arrays import Array, log
from nbcli.explaining.calculation import Fraction, Product, Step, Working
from nbcli.explaining.tables import bin_names
from nbcli.learning.model import TrainedModel
from nbcli.learning.policy import Policy
from nbcli.scorer.backoff import Backoff
from nbcli.scorer.lookup import Lookup
from nbcli.scorer.mixture import Mixture
from nbcli.scorer.network import Term
from nbcli.scorer.quadratic import Gaussians


def workings(model: TrainedModel, policy: Policy, picked: Picked) -> list[Working]:
    """Set out the calculation of each picked row."""
    calculator, log_prior = _Calculator(model, picked), model.network.log_prior
    found = []
    for i in range(len(picked.rows)):
        working = Working(calculator.products(i))
        if model.scale != 1:
            evidence = working.log_mean - np.where(np.isinf(log_prior), 0.0, log_prior)
            change = np.where(np.isinf(evidence), 0.0, evidence) * (model.scale - 1)
            note = f"Calibration raises all but the prior to the power {model.scale:.4g}."
            working.adjustments.append(Step("calibration", change, note=note))
        if policy.priors is not None:
            working.adjustments.append(Step("given prior ÷ trained prior", policy.shift(log_prior)))
        found.append(working)
    return found


class _Calculator:
    """Finds the counts behind the terms of some rows."""

    def __init__(self, model: TrainedModel, picked: Picked) -> None:
        self.model, self.cells, self.coded = model, picked.cells, model.coder(picked.rows)
        self.stats, self.smoothing = model.learned.stats, model.task.smoothing
        self.target, factors = model.schema.target.name, model.network.factors
        self.terms = replace(model.network, scale=1.0).terms(self.coded)[1:]
        self.word_weights = replace(model.network, scale=1.0).word_weights()
        self.members = [
            member
            for f in factors
            if isinstance(f, Mixture)
            for member in f.member_terms(self.coded)
        ]
        tables = (table for f in factors if isinstance(f, Lookup) for table in f.tables)
        self.sparse = {table.features[0]: table for table in tables if isinstance(table, Backoff)}
        self.gaussians = {
            j: (means, np.sqrt(variances))
            for f in factors
            if isinstance(f, Gaussians)
            for j, means, variances in zip(f.features, f.means, f.variances)
        }

    def products(self, i: int) -> list[Product]:
        found = []
        for parent, is_used, terms in self.members:
            if is_used[i]:
                paired = {term.source for term in terms}
                root = next(term for term in terms if term.source == parent)
                rest = [term for term in terms if term.source != parent]
                rest += [term for term in self.terms if term.source not in paired]
                steps = [self._joint(parent, root.log[i], i), *self._steps(rest, i)]
                found.append(Product(steps, self.model.task.names[parent]))
        return found or [Product([self._prior(), *self._steps(self.terms, i)])]

    def _prior(self) -> Step:
        counts, added = self.stats.classes, self.smoothing.classes
        step = Step(f"P({self.target})", self.model.network.log_prior)
        if not self.model.family.has_prior:
            return replace(step, note="This model has no prior.")
        return _checked(step, Fraction.of(counts, counts.sum(), added, added.sum()))

    def _joint(self, parent: int, term: Array, i: int) -> Step:
        counts, alphas = self.stats.singles[parent], self.smoothing.alphas[parent]
        code, added_total = self.coded.array(parent)[i], alphas.sum() * counts.shape[1]
        step = Step(
            f"P({self.target}, {self._cell(parent, i)})", term + self.model.network.log_prior
        )
        return _checked(step, Fraction.of(counts[code], counts.sum(), alphas[code], added_total))

    def _steps(self, terms: Sequence[Term], i: int) -> Iterator[Step]:
        order = {name: place for place, name in enumerate(self.model.schema.columns)}
        features = [(j, term) for term in terms if isinstance(j := term.source, int)]
        for j, term in sorted(features, key=lambda f: order.get(self.model.task.names[f[0]], 0)):
            kind = self.model.task.domain.kinds[j]
            known = [p for p in term.given if self.coded.array(p)[i] >= 0]
            given = ", ".join([self.target, *(self._cell(p, i) for p in known)])
            step = Step(f"P({self._cell(j, i)} | {given})", term.log[i])
            if kind == "text":
                yield from self._words(j, term.log[i], i)
            elif not self.coded.observed(j)[i]:
                yield replace(step, note="A missing or unseen value is left out.")
            elif kind == "count":
                yield self._count(step, j, i)
            elif kind == "discrete":
                is_summed = len(known) < len(term.given) and j not in self.sparse
                note = "A parent that is missing is summed out." if is_summed else ""
                yield _checked(replace(step, note=note), self._table(j, term.given, i))
            elif j in self.gaussians:
                yield replace(step, gaussian=self.gaussians[j])
            else:
                yield replace(step, note="Each number is given those before it in name order.")

    def _cell(self, j: int, i: int) -> str:
        column, cuts = self.model.schema.features[j], self.model.coder.cuts.get(j)
        if cuts is None or (code := self.coded.array(j)[i]) < 0:
            return f"{column.name} = {self.cells[i][j] or '?'}"
        name = bin_names(column, cuts)[code]
        return f"{column.name} {name}" if name[0] in "≤>" else f"{column.name} = {name}"

    def _table(self, j: int, parents: tuple[int, ...], i: int) -> Fraction:
        """Count the rows that agree with this one in its known parents."""
        codes, alphas = self.coded.matrix((j, *parents))[i], self.smoothing.alphas[j]
        known = np.flatnonzero(codes >= 0)[1:].tolist()
        if (table := self.sparse.get(j)) is not None:
            (count,), (total,) = table.levels(codes[None], known)[-1]
            alphas = table.base * table.strength_given(known) if table.is_group else alphas
        else:
            counts = self.stats.table(j, *parents)[:, codes[1]] if known else self.stats.singles[j]
            count, total = counts[codes[0]], counts.sum(axis=0)
        return Fraction.of(count, total, alphas[codes[0]], alphas.sum())

    def _words(self, j: int, term: Array, i: int) -> Iterator[Step]:
        bag, tally, alphas = self.coded.bag(j), self.stats.tallies[j], self.smoothing.alphas[j]
        column, used = self.model.schema.features[j], self.model.words(j)
        totals, mass = tally.totals[used].sum(axis=0), alphas[used].sum()
        entries, steps = slice(*bag.starts[i : i + 2]), []
        for word, uses in zip(bag.words[entries].tolist(), bag.counts[entries].tolist()):
            label = f"{column.name} has “{column.values[word]}”"
            if used[word] and self.model.family.counts_absent_words:
                added = alphas[word]
                fraction = Fraction.of(tally.having[word], tally.filled, added, 2 * added)
                steps.append(Step(f"P({label} | {self.target})", log(fraction.value), fraction))
            elif used[word] and self.word_weights[j][word].any():
                step = Step(label, self.word_weights[j][word] * uses)
                fraction = Fraction.of(tally.totals[word], totals, alphas[word], mass)
                steps.append(self._drawn(step, fraction, uses))
        if self.model.family.counts_absent_words and bag.present[i]:
            present = np.sum([np.zeros_like(term), *(step.log for step in steps)], axis=0)
            absent = term - np.where(np.isfinite(present), present, 0.0)
            label = f"P({column.name} has none of its other words | {self.target})"
            steps.append(Step(label, absent, note="Each absent word counts 1 − its probability."))
            if np.isnan(present).any():  # a class has no text at all, and so no fractions
                steps = [Step(f"P({column.name} | {self.target})", term)]
        yield from steps

    def _count(self, step: Step, j: int, i: int) -> Step:
        tallies, alphas = self.stats.tallies, self.smoothing.alphas
        uses, added = float(self.coded.array(j)[i]), alphas[j][0]
        if self.model.family.counts_absent_words:
            having, filled = tallies[j].having[0], tallies[j].filled
            count = having if uses else filled - having
            return _checked(step, Fraction.of(count, filled, added, 2 * added))
        columns = self.model.task.domain.of_kind("count")
        totals = np.sum([tallies[column].totals[0] for column in columns], axis=0)
        mass = sum(alphas[column][0] for column in columns)
        fraction = Fraction.of(tallies[j].totals[0], totals, added, mass)
        return self._drawn(replace(step, label=self.model.task.names[j]), fraction, uses)

    def _drawn(self, step: Step, fraction: Fraction, uses: float) -> Step:
        """Show so many draws of a word from its class, or from all the other classes."""
        given = self.target
        if not self.model.family.has_prior:
            count, total = (part.sum() - part for part in (fraction.count, fraction.total))
            fraction, uses = replace(fraction, count=count, total=total), -uses
            given = f"any other {self.target}"
        return _checked(replace(step, label=f"P({step.label} | {given})", power=uses), fraction)


def _checked(step: Step, fraction: Fraction) -> Step:
    """Attach a fraction to a step if it gives the step's figure."""
    with np.errstate(invalid="ignore"):
        logs = log(fraction.value) * step.power if step.power else np.zeros_like(step.log)
    is_empty = np.isnan(fraction.value)
    if np.allclose(logs[~is_empty], step.log[~is_empty], rtol=1e-9, atol=1e-9):
        note = "Where no row has these parents' values, a table with fewer parents is used."
        return replace(step, fraction=fraction, note=note if is_empty.any() else "")
    note = step.note or "A figure with no fraction is smoothed towards a table with fewer parents."
    return replace(step, power=1.0, note=note)
