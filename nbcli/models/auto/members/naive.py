"""Texts, and categories with too many values for the deep tables: each given the class alone.

These members keep no counts of their own, but read the statistics that every model has.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from nbcli.core.arrays import Array, log, ratio, slices, sum_by
from nbcli.core.rows import Domain
from nbcli.core.smoothing import STRENGTHS
from nbcli.models.auto.batch import Basis, Batch
from nbcli.models.auto.grid import MAX_VALUES, are_finite
from nbcli.models.auto.members.base import Draft, Member
from nbcli.models.estimates import word_logs
from nbcli.scorer.network import Term
from nbcli.scorer.words import Words
from nbcli.settings import changed
from nbcli.support.errors import require

if TYPE_CHECKING:
    from nbcli.models.auto.sample import Sample

MIN_ALPHA = 1e-3  # a term of -inf could not be weighted
TEXT_STRENGTHS = 4.0 ** -np.arange(5)  # what the words' pseudo-counts may be multiplied by
TUNING_CELLS = 1 << 15  # rows times classes


class Naive(Member, frozen=True, kw_only=True, tag="naive"):
    """One text or category, whose smoothing has this `strength`."""

    feature: int
    strength: float

    @classmethod
    def draw(cls, sample: "Sample", rng: "np.random.Generator") -> Iterator[Draft]:
        """Choose each one's strength by how well it alone classifies the held-out rows.

        A whole pseudo-count for each word swamps a small class, and more so with n-grams or TF-IDF.
        """
        basis = sample.batch.basis
        tried = {
            j: STRENGTHS.tolist()
            for j, counts in basis.stats.singles.items()
            if np.count_nonzero(counts.any(axis=1)) > MAX_VALUES
        }
        is_given = changed(basis.task.settings, ["alpha", "pseudo_counts"])
        for j in basis.task.domain.of_kind("text"):
            tried[j] = [1.0] if is_given else (TEXT_STRENGTHS * basis.unit).tolist()
        n_rows = max(TUNING_CELLS // sample.batch.n_classes, 100)
        for j, strengths in tried.items():
            members = [cls(weights=np.ones(1), feature=j, strength=m) for m in strengths]
            yield Draft(min(members, key=lambda member: sample.loss_alone(member, n_rows)))

    def label(self, basis: Basis) -> str:
        return f"{basis.task.names[self.feature]} alone"

    def _is_text(self, basis: Basis) -> bool:
        return basis.task.domain.kinds[self.feature] == "text"

    def _pseudo_counts(self, basis: Basis) -> tuple[Array, Array]:
        """Give each word's pseudo-count, and whether the word is used."""
        tally, settings = basis.stats.tallies[self.feature], basis.task.settings
        alphas = np.maximum(basis.task.smoothing.alphas[self.feature], MIN_ALPHA) * self.strength
        return alphas, tally.vocabulary(settings.min_frequency, settings.max_words)

    def _text(self, basis: Basis) -> Words:
        if (key := (self.feature, self.strength)) not in basis.estimated:
            tally = basis.stats.tallies[self.feature]
            events = word_logs("multinomial", tally, *self._pseudo_counts(basis))
            basis.estimated[key] = Words(self.feature, *events)
        return basis.estimated[key]

    def _text_left_out(self, batch: Batch) -> Array:
        """Score each text by the counts without it. A word that no other row has is unseen."""
        tally, (alphas, used) = (
            batch.basis.stats.tallies[self.feature],
            self._pseudo_counts(batch.basis),
        )
        bag, labels = batch.rows.bag(self.feature), batch.rows.labels
        owners, mass = bag.owners, batch.rows.mass * batch.basis.unit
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

    def channels(self, batch: Batch) -> Array:
        if not self._is_text(batch.basis):
            return category_term(batch, self.feature, self.strength)[None]
        if batch.is_left_out:
            return self._text_left_out(batch)[None]
        return next(self._text(batch.basis).terms(batch.rows)).log[None]

    def terms(self, batch: Batch) -> Iterator[Term]:
        yield Term(self.feature, self.total(batch))

    def feature_weights(self, basis: Basis) -> dict[int, float]:
        return {} if self.feature in basis.features else {self.feature: float(self.weights[0])}

    def word_weights(self, basis: Basis) -> dict[int, Array]:
        found = self._text(basis).word_weights() if self._is_text(basis) else {}
        return {j: weights * self.weights[0] for j, weights in found.items()}

    def scores_every_value(self, feature: int) -> bool:
        return feature == self.feature

    def check(self, domain: Domain, n_axes: int) -> None:
        require(self.feature in domain.of_kind("discrete") + domain.of_kind("text"), "naive terms")
        require(are_finite(self.weights, 1) and self.strength > 0, "naive terms")


def category_term(batch: Batch, feature: int, strength: float) -> Array:
    """Work out log P(x | c) - log P(x), where P(c | x) backs off to P(c) with this strength."""
    table, basis = batch.basis.stats.singles[feature], batch.basis
    if feature not in basis.estimated:
        sizes = table.sum(axis=0) / basis.unit
        basis.estimated[feature] = (sizes + 1) / (sizes.sum() + len(sizes))
    counts = table.take(batch.rows.array(feature), axis=0) / basis.unit
    if batch.is_left_out:
        cells = np.arange(len(batch)), batch.rows.labels
        counts[cells] = np.maximum(counts[cells] - batch.rows.mass, 0)
    totals = counts.sum(axis=1, keepdims=True)
    logs = np.log((counts / basis.estimated[feature] + strength) / (totals + strength))
    return logs * batch.rows.observed(feature)[:, None]
