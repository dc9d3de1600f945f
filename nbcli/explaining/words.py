"""What each word adds to a text's term, through its own weight and through its n-grams."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nbcli.core.arrays import Array
from nbcli.core.rows import Rows
from nbcli.learning.model import TrainedModel


class WordTerms(NamedTuple):
    """An entry for each word of each row, in the order of the `rows`. Entry i is the word
    `words[codes[i]]`, with its `uses` in that row and its part of the term in `logs[i]`."""

    rows: Array
    codes: Array
    words: Sequence[str]
    uses: Array
    logs: Array


def worded_features(model: TrainedModel) -> dict[int, Array | None]:
    """Find the texts whose terms can be split by word, each with any weights of its own words."""
    texts = model.task.domain.of_kind("text")
    weights = model.network.word_weights() if texts else {}
    return {j: weights.get(j) for j in texts if j in weights or j in model.ngrams}


def word_terms(model: TrainedModel, coded: Rows, j: int, weights: Array | None) -> WordTerms:
    """Split the term of one of the `worded_features` among each row's words."""
    network, known, bag = model.network, model.schema.features[j].values, coded.bag(j)
    own = None
    if weights is not None:
        uses = 1.0 if model.family.counts_absent_words else bag.counts[:, None]
        own = WordTerms(bag.owners, bag.words, known, bag.counts, weights[bag.words] * uses)
        if j not in model.ngrams:
            return own
    rows, words, logs = model.ngrams[j].word_logs(coded)
    n_uses, logs = len(rows), logs * network.scale
    if own is not None:
        words += [known[code] for code in own.codes.tolist()]
        rows, logs = np.append(rows, own.rows), np.concatenate([logs, own.logs])
    index = {word: code for code, word in enumerate(dict.fromkeys(words))}
    entries, places = np.unique(
        rows << 32 | np.array([index[word] for word in words], np.intp), return_inverse=True
    )
    sums = np.zeros((len(entries), logs.shape[1]))
    np.add.at(sums, places, logs)
    counts = np.bincount(places[:n_uses], minlength=len(entries)).clip(1)
    return WordTerms(entries >> 32, entries & 0xFFFFFFFF, list(index), counts, sums)


def word_weights(model: TrainedModel) -> dict[int, Array]:
    """For each text, give the term of each of its known words as a text by itself."""
    network, found = model.network, model.network.word_weights()
    for j in model.ngrams.keys() & model.task.domain.of_kind("text"):
        factor, words = model.ngrams[j], np.array(model.schema.features[j].values, object)
        found[j] = found.get(j, 0.0) + factor.sums(words) * (factor.scales[0] * network.scale)
    return found
