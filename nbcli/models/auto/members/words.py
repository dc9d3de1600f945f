"""A logistic regression on a text's n-grams, which weighs its words together.

Naive terms count correlated words twice, which costs most with short texts and many classes.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from nbcli.core.arrays import Array
from nbcli.core.recoding import Recoding
from nbcli.core.rows import Bag, Rows
from nbcli.models.auto import params
from nbcli.models.auto.batch import Basis, Batch
from nbcli.models.auto.members.base import Draft, Member
from nbcli.models.auto.members.descent import descend
from nbcli.models.auto.sample import Sample, generator
from nbcli.models.auto.stacking import stack
from nbcli.scorer.network import Factor
from nbcli.scorer.ngrams import Ngrams, Vocabulary, ngram_uses, parts_of
from nbcli.scorer.words import word_sums
from nbcli.support.errors import require
from nbcli.support.frozen import frozen


class WordWeights(Member, frozen=True, kw_only=True, tag="words"):
    """The `logs`, (n-grams, classes), of one text or of a category whose values are phrases.

    A category has two channels, for the values that training had and for new ones, since its words
    add little to a value's own counts and are all that is known of a new value.
    """

    feature: int
    vocabulary: Vocabulary
    logs: Array
    learning_rate: float

    counts_rows = False

    @classmethod
    def draw(cls, sample: Sample, rng: "np.random.Generator") -> Iterator[Draft]:
        """Fit one regression without each block of folds, and take their mean."""
        for j in sorted(sample.rows.texts.keys() - sample.reserved):
            fitting = _Fitting.of(sample.batch, j, None)
            blocks = sample.folds[: len(fitting.rows)]
            blocks = blocks * params.WORD_BLOCKS // (blocks[-1] + 1)
            if blocks[-1] and len(fitting.vocabulary.hashes):
                rate, logs, scores = fitting.cross_fitted(blocks, int(rng.integers(2**32)), sample)
                channels = _channels(sample.batch[: len(blocks)], j)
                member = cls(
                    weights=np.ones(len(channels)),
                    feature=j,
                    vocabulary=fitting.vocabulary,
                    logs=logs.astype(np.float16),
                    learning_rate=rate,
                )
                yield Draft(member, channels[:, :, None] * scores)

    def label(self, basis: Basis) -> str:
        return f"words of {basis.task.names[self.feature]}, weighed together"

    def compile(self, basis: Basis) -> list[Factor]:
        n_ngrams, domain = len(self.vocabulary.hashes), basis.task.domain
        require(n_ngrams > 0 and self.logs.shape == (n_ngrams, domain.n_classes), "n-grams")
        require(len(self.weights) == 1 + (domain.kinds[self.feature] == "discrete"), "n-grams")
        return [self._factor(basis, self.weights)]

    def _factor(self, basis: Basis, scales: Array) -> Ngrams:
        case_sensitive = basis.task.settings.case_sensitive
        return Ngrams(self.feature, self.vocabulary, self.logs, scales, case_sensitive)

    def left_out(self, batch: Batch) -> Array:
        """Score rows past those that it was fitted to."""
        scores = self._factor(batch.basis, np.ones(1)).total(batch.rows)
        return _channels(batch, self.feature)[:, :, None] * scores

    def recoded(self, recoding: Recoding) -> Self:
        return self.changed(logs=recoding.of_classes(self.logs).astype(np.float16))

    def refitted(self, batch: Batch, scores: Array) -> Self:
        """Go on descending on the new rows. An n-gram's learning rate falls with the share of its
        rows that came earlier, so a few new rows do not undo what many taught."""
        fitting = _Fitting.of(batch, self.feature, self.vocabulary)
        old, new = self.vocabulary, fitting.vocabulary
        places = new.hashes.searchsorted(old.hashes)
        logs = np.zeros((len(new.hashes), batch.n_classes), np.float32)
        earlier = np.zeros(len(new.hashes))
        logs[places], earlier[places] = self.logs, old.frequencies / new.frequencies[places]
        masses: Array = np.bincount(batch.rows.labels, batch.rows.weights, batch.n_classes)
        masses = masses + batch.basis.stats.classes / batch.basis.unit + 1
        fitting = replace(fitting, log_prior=np.log(masses / masses.sum()))
        rng = generator(batch.basis.task.settings.seed, "words")
        logs = fitting.descended(logs, fitting.rows.mass, self.learning_rate * (1 - earlier), rng)
        return self.changed(vocabulary=new, logs=logs.astype(np.float16))

    def feature_weights(self, basis: Basis) -> dict[int, float]:
        return {} if self.feature in basis.features else {self.feature: float(self.weights[0])}


def _channels(batch: Batch, feature: int) -> Array:
    """Mark each training row's channel, (channels, rows). A category's value is new to a row if
    no other row has it."""
    if (counts := batch.basis.stats.singles.get(feature)) is None:
        return np.ones((1, len(batch)))
    sizes = np.append(counts.sum(axis=1) / batch.basis.unit, 0)[batch.rows.array(feature)]
    is_new = sizes - batch.counted_mass < 0.5
    return np.stack([~is_new, is_new]).astype(float)


@frozen
class _Fitting:
    """As many of a batch's first `rows` as the memory allows, and their TF-IDF in a `bag`."""

    rows: Rows
    vocabulary: Vocabulary
    bag: Bag
    n_distinct: int
    log_prior: Array

    @classmethod
    def of(cls, batch: Batch, feature: int, earlier: Vocabulary | None) -> "_Fitting":
        """Choose the commonest n-grams, and keep all those of an `earlier` vocabulary."""
        settings, found, n_rows = batch.basis.task.settings, list[Array](), 0
        for texts in parts_of(batch.rows.texts[feature]):
            uses = ngram_uses(texts, settings.case_sensitive)
            found.append(np.unique_counts(uses.rows << 32 | uses.hashes).values.astype(np.uint32))
            n_rows += len(texts)
            if sum(map(len, found)) > params.WORD_ENTRIES:
                break
        hashes, frequencies = np.unique_counts(np.concatenate(found))
        size = min(params.WORD_CELLS // batch.n_classes, settings.max_words or params.WORD_CELLS)
        kept = np.argsort(-frequencies, kind="stable")[:size]
        kept = np.sort(kept[frequencies[kept] >= max(params.MIN_CELL_ROWS, settings.min_frequency)])
        vocabulary = Vocabulary(hashes[kept], frequencies[kept].astype(np.uint32), n_rows)
        vocabulary = vocabulary if earlier is None else earlier + vocabulary
        rows, bags = batch.rows[:n_rows], list[Bag]()
        for texts in parts_of(rows.texts[feature]):
            bag, _ = vocabulary.tfidf(ngram_uses(texts, settings.case_sensitive), len(texts))
            bags.append(replace(bag, counts=bag.counts.astype(np.float32)))
        n_distinct = len(set(rows.texts[feature].tolist()))
        return cls(rows, vocabulary, Bag.joined(bags), n_distinct, batch.basis.log_prior)

    def descended(
        self, logs: Array, shares: Array, rates: Array, rng: "np.random.Generator"
    ) -> Array:
        """Descend on the rows, by their `shares`. Texts that repeat need fewer passes."""
        steps = params.WORD_PASSES * np.sqrt(self.n_distinct * len(self.rows)) * np.mean(shares > 0)
        step_work = (len(self.bag.words) / len(self.rows) + 1) * (logs.shape[1] + 16)
        n_steps = int(min(steps, params.WORD_WORK / step_work)) + 1
        arguments = self.rows.labels, shares, self.log_prior, n_steps, rates
        return descend(logs, self.bag, *arguments, rng)

    def cross_fitted(self, blocks: Array, seed: int, sample: Sample) -> tuple[float, Array, Array]:
        """Give the learning rate, the mean of the blocks' regressions and the held-out scores.

        The rate falls for as long as that lowers the held-out loss, as it does if labels are noisy.
        """
        size, k = len(self.vocabulary.hashes), len(self.log_prior)

        def fitted(block: int, rate: float) -> tuple[Array, Array]:
            shares, rng = self.rows.mass * (blocks != block), np.random.default_rng([seed, block])
            logs = self.descended(np.zeros((size, k), np.float32), shares, np.full(size, rate), rng)
            return logs, word_sums(self.bag[np.flatnonzero(blocks == block)], logs)

        def loss(fits: list[tuple[Array, Array]]) -> float:
            scores = np.concatenate([scores for _, scores in fits])[: params.WORD_TUNING_ROWS]
            return stack([scores[None]], self.log_prior, self.rows[: len(scores)]).loss

        numbers = np.unique(blocks).tolist()
        tuning = numbers[: numbers.index(blocks[: params.WORD_TUNING_ROWS][-1]) + 1]
        best: tuple[float, float, list[tuple[Array, Array]]] = (np.inf, 0.0, [])
        for rate in params.WORD_LEARNING_RATES:
            fits = sample.side_by_side(partial(fitted, rate=rate), tuning)
            if (found := loss(fits)) >= best[0]:
                break
            best = found, rate, fits
        _, rate, fits = best
        fits += sample.side_by_side(partial(fitted, rate=rate), numbers[len(tuning) :])
        mean: Any = sum(logs for logs, _ in fits) / np.float32(len(fits))
        return rate, mean, np.concatenate([scores for _, scores in fits])
