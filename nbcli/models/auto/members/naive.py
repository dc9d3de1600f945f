"""Texts, and categories with too many values for the deep tables: each given the class alone.

These members keep no counts of their own, but read the statistics that every model has.
"""

from collections.abc import Iterator

import numpy as np

from nbcli.core.arrays import Array, log, ratio, slices, sum_by
from nbcli.core.smoothing import STRENGTHS
from nbcli.models.auto import params
from nbcli.models.auto.batch import Basis, Batch
from nbcli.models.auto.members.base import Draft, Member
from nbcli.models.auto.sample import Sample
from nbcli.models.auto.stacking import stack
from nbcli.models.estimates import word_logs
from nbcli.scorer.lookup import Lookup, Table
from nbcli.scorer.network import Factor
from nbcli.scorer.words import Words
from nbcli.settings import changed

MIN_ALPHA = 1e-3  # a term of -inf could not be weighted


class Naive(Member, frozen=True, kw_only=True, tag="naive"):
    """One text or category, whose smoothing has this `strength`."""

    feature: int
    strength: float

    @classmethod
    def draw(cls, sample: Sample, rng: "np.random.Generator") -> Iterator[Draft]:
        """Choose each one's strength by how well it alone classifies the held-out rows.

        A whole pseudo-count for each word swamps a small class, and more so with n-grams or TF-IDF.
        """
        basis = sample.basis
        tried = {
            j: STRENGTHS.tolist()
            for j, counts in basis.stats.singles.items()
            if np.count_nonzero(counts.any(axis=1)) > params.MAX_VALUES and j not in sample.reserved
        }
        is_given = changed(basis.task.settings, ["alpha", "pseudo_counts"])
        for j in basis.task.domain.of_kind("text"):
            tried[j] = [1.0] if is_given else (params.TEXT_STRENGTHS * basis.unit).tolist()
        batch = sample.batch[: max(params.NAIVE_TUNING_CELLS // sample.batch.n_classes, 100)]
        for j, strengths in tried.items():
            members = [cls(weights=np.ones(1), feature=j, strength=m) for m in strengths]
            losses = [stack([m.left_out(batch)], basis.log_prior, batch.rows).loss for m in members]
            yield Draft(members[np.argmin(losses)])

    def label(self, basis: Basis) -> str:
        return f"{basis.task.names[self.feature]} alone"

    def compile(self, basis: Basis) -> list[Factor]:
        if self.feature in basis.stats.singles:
            return [category_lookup(basis, self.feature, self.strength, self.weights)]
        tally = basis.stats.tallies[self.feature]
        logs, _ = word_logs("multinomial", tally, *self._pseudo_counts(basis))
        return [Words(self.feature, logs * self.weights[0])]

    def _pseudo_counts(self, basis: Basis) -> tuple[Array, Array]:
        """Give each word's pseudo-count, and whether the word is used."""
        tally, settings = basis.stats.tallies[self.feature], basis.task.settings
        alphas = np.maximum(basis.task.smoothing.alphas[self.feature], MIN_ALPHA) * self.strength
        return alphas, tally.vocabulary(settings.min_frequency, settings.max_words)

    def left_out(self, batch: Batch) -> Array:
        basis, j = batch.basis, self.feature
        if j not in basis.stats.singles:
            return self._text_left_out(batch)[None]
        counts = basis.stats.singles[j].take(batch.rows.array(j), axis=0) / basis.unit
        cells = np.arange(len(batch)), batch.rows.labels
        counts[cells] = np.maximum(counts[cells] - batch.counted_mass, 0)
        return (_log_ratios(basis, j, counts, self.strength) * batch.rows.observed(j)[:, None])[
            None
        ]

    def _text_left_out(self, batch: Batch) -> Array:
        """Score each text by the counts without it. A word that no other row has is unseen."""
        tally = batch.basis.stats.tallies[self.feature]
        alphas, used = self._pseudo_counts(batch.basis)
        bag, labels = batch.rows.bag(self.feature), batch.rows.labels
        owners, mass = bag.owners, batch.counted_mass * batch.basis.unit
        removed = bag.counts * used[bag.words] * mass[owners]
        sizes = np.tile(used @ tally.totals + used @ alphas, (len(batch), 1))
        sizes[np.arange(len(batch)), labels] -= np.bincount(owners, removed, len(batch))
        found = np.zeros((len(batch), batch.n_classes))
        for part in slices(len(owners), (1 << 20) // batch.n_classes):
            words, rows = bag.words[part], owners[part]
            counts = tally.totals[words]
            counts[np.arange(len(rows)), labels[rows]] -= removed[part]
            uses = bag.counts[part] * used[words] * (counts.sum(axis=1) > 1e-9 * removed[part])
            shares = ratio(np.maximum(counts, 0) + alphas[words, None], sizes[rows], 1.0)
            found += sum_by(rows, log(shares) * uses[:, None], len(batch))
        return found

    def feature_weights(self, basis: Basis) -> dict[int, float]:
        return {} if self.feature in basis.features else {self.feature: float(self.weights[0])}

    def scores_every_value(self, feature: int) -> bool:
        return feature == self.feature


def category_lookup(basis: Basis, feature: int, strength: float, weights: Array) -> Lookup:
    """Give a category's naive terms, with one weight for all its values or one for each."""
    logs = _log_ratios(basis, feature, basis.stats.singles[feature] / basis.unit, strength)
    return Lookup([Table((feature,), np.pad(logs * weights[:, None], ((1, 0), (0, 0))))])


def _log_ratios(basis: Basis, feature: int, counts: Array, strength: float) -> Array:
    """Work out log P(x | c) - log P(x) from values' counts, (values, classes), where P(c | x) backs
    off to P(c) with this strength."""
    sizes = basis.stats.singles[feature].sum(axis=0) / basis.unit + 1
    totals = counts.sum(axis=1, keepdims=True)
    return np.log((counts * (sizes.sum() / sizes) + strength) / (totals + strength))
