"""A sum over a text's n-grams: its words, its pairs of words and its runs of letters.

An n-gram is known by a hash of its characters, so a word that training never saw still counts
through the runs of letters that it shares with other words.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nbcli.cells.words import words_of
from nbcli.core.arrays import Array, spans, starts_of
from nbcli.core.rows import Bag, Rows
from nbcli.scorer.network import Factor, Term
from nbcli.scorer.words import word_sums
from nbcli.support.frozen import frozen

# Hashes are in model files, so these four are part of the format.
RUN_LENGTHS = (3, 4)  # counting the space on either side of a word
WORDS_WITH_RUNS = 48  # later words give no runs, for a long text has words enough
_BASE, _MIXER = 0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93

SLICE_CHARACTERS = 1 << 17  # that are cut into n-grams at once


class Uses(NamedTuple):
    """Each use of an n-gram: its hash, its row, and the first and last word that it covers.

    A run of letters has an odd hash. Words are numbered through all the rows.
    """

    hashes: Array
    rows: Array
    first: Array
    last: Array


def ngram_uses(texts: Array, case_sensitive: bool) -> Uses:
    """Find the n-grams of some texts. The start and the end of a text pair with a word too.

    >>> uses = ngram_uses(np.array(["To be", "to"], object), False)
    >>> np.bincount(uses.rows).tolist()  # words, pairs, and " to", "to ", " to " for each word
    [11, 6]
    """
    lines = (" ".join(words_of(text, case_sensitive)) for text in texts.tolist())
    text = " \n " + "".join([f"{line} \n " if line else "\n " for line in lines])
    points = np.frombuffer(text.encode("utf-32-le"), np.uint32)
    spaces = np.flatnonzero(points == ord(" "))
    is_break = points[spaces[:-1] + 1] == ord("\n")
    tokens = np.flatnonzero(~is_break)
    words, rows = np.arange(len(tokens)), np.cumsum(is_break)[tokens] - 1
    starts, ends = spaces[tokens], spaces[tokens + 1] + 1
    opens, closes = words[is_break[tokens - 1]], is_break[tokens + 1]
    found = [
        (starts, ends, words, words),
        (starts, spaces[tokens + 2] + 1, words, words + ~closes),
        (spaces[tokens[opens] - 1], ends[opens], opens, opens),
    ]
    early = words[words - rows.searchsorted(rows) < WORDS_WITH_RUNS]
    for length in RUN_LENGTHS:
        counts = np.maximum((ends - starts)[early] - length + 1, 0)
        run_starts, owners = spans(starts[early], counts), early.repeat(counts)
        found.append((run_starts, run_starts + length, owners, owners))
    starts, ends, first, last = map(np.concatenate, zip(*found))
    hashes = _hashes(points, starts, ends) << np.uint32(1)
    hashes[2 * len(words) + len(opens) :] |= np.uint32(1)
    return Uses(hashes, rows[first], first, last)


def _hashes(points: Array, starts: Array, ends: Array) -> Array:
    """Hash stretches of characters, each as a polynomial modulo 2⁶⁴, from running sums."""
    powers, inverses = (
        np.full(len(points), base, np.uint64).cumprod() for base in (_BASE, pow(_BASE, -1, 2**64))
    )
    sums = np.zeros(len(points) + 1, np.uint64)
    np.cumsum(points * powers, out=sums[1:])
    whole = (sums[ends] - sums[starts]) * inverses[starts]
    return ((whole ^ (whole >> np.uint64(32))) * np.uint64(_MIXER) >> np.uint64(33)).astype("u4")


def parts_of(texts: Array) -> list[Array]:
    """Cut texts into consecutive parts that are small enough to work on at once."""
    if len(texts) < 2:
        return [texts]
    parts = np.cumsum([len(text) + 1 for text in texts.tolist()]) // SLICE_CHARACTERS
    return np.split(texts, np.flatnonzero(np.diff(parts)) + 1)


@frozen
class Vocabulary:
    """The rising `hashes` of the known n-grams, and how many of `n_rows` texts had each."""

    hashes: Array
    frequencies: Array
    n_rows: int

    def __add__(self, other: "Vocabulary") -> "Vocabulary":
        hashes, places = np.unique(np.append(self.hashes, other.hashes), return_inverse=True)
        frequencies = np.bincount(places, np.append(self.frequencies, other.frequencies))
        return Vocabulary(hashes, frequencies.astype(np.uint32), self.n_rows + other.n_rows)

    @cached_property
    def _idf(self) -> Array:
        return 1 + np.log((1.0 + self.n_rows) / (1.0 + self.frequencies))

    def tfidf(self, uses: Uses, n_rows: int) -> tuple[Bag, Array]:
        """Give each row's sublinear TF-IDF, and each use's entry in it, or -1 if it is unknown.

        The runs of letters are scaled to length 1, and so are the words with their pairs.
        """
        distinct, entries, counts = np.unique(
            uses.rows << 32 | uses.hashes, return_inverse=True, return_counts=True
        )
        hashes = distinct.astype(np.uint32)
        codes = self.hashes.searchsorted(hashes)
        known = codes < len(self.hashes)
        known[known] = self.hashes[codes[known]] == hashes[known]
        codes, rows = codes[known].astype(np.int32), distinct[known] >> 32
        values = (1 + np.log(counts[known])) * self._idf[codes]
        blocks = 2 * rows + (hashes[known] & 1)
        values /= np.sqrt(np.bincount(blocks, values**2))[blocks]
        starts = rows.searchsorted(np.arange(n_rows + 1))
        bag = Bag(starts, codes, values, np.diff(starts) > 0)
        return bag, np.where(known, np.cumsum(known) - 1, -1)[entries]


@frozen
class Ngrams(Factor):
    """A feature's text, where each n-gram adds its line of `logs` times its TF-IDF.

    The sum is multiplied by the first of the `scales`, or by the last if the feature has no value
    that training had.
    """

    feature: int
    vocabulary: Vocabulary
    logs: Array
    scales: Array
    case_sensitive: bool

    @cached_property
    def _logs(self) -> Array:
        return self.logs.astype(np.float32)

    def _scales(self, rows: Rows) -> Array:
        return np.where(rows.observed(self.feature), self.scales[0], self.scales[-1])[:, None]

    def _tfidf(self, texts: Array) -> tuple[Uses, Bag, Array]:
        uses = ngram_uses(texts, self.case_sensitive)
        return uses, *self.vocabulary.tfidf(uses, len(texts))

    def sums(self, texts: Array) -> Array:
        """Give each text's sum before it is scaled, (texts, classes)."""
        index = {text: place for place, text in enumerate(dict.fromkeys(texts.tolist()))}
        parts = parts_of(np.array(list(index), object))
        sums = np.concatenate([word_sums(self._tfidf(part)[1], self._logs) for part in parts])
        return sums[[index[text] for text in texts.tolist()]]

    def terms(self, rows: Rows) -> Iterator[Term]:
        yield Term(self.feature, self.sums(rows.texts[self.feature]) * self._scales(rows))

    def word_logs(self, rows: Rows) -> tuple[Array, list[str], Array]:
        """Give the row, the spelling and the part of the term of each word of each text.

        A word has its own n-gram, its runs of letters, and half of each pair that it is in.
        """
        texts = rows.texts[self.feature]
        split = [words_of(text, self.case_sensitive) for text in texts.tolist()]
        found = []
        for part in parts_of(texts):
            uses, bag, entries = self._tfidf(part)
            known = entries >= 0
            entries, halves = entries[known], np.append(uses.first[known], uses.last[known])
            values = bag.counts[entries] / (2 * np.bincount(entries)[entries])
            order = np.argsort(halves, kind="stable") % max(len(entries), 1)
            sizes = np.bincount(halves, minlength=uses.last.max(initial=-1) + 1)
            by_word = Bag(starts_of(sizes), bag.words[entries[order]], values[order], sizes > 0)
            found.append(word_sums(by_word, self._logs))
        owners = np.repeat(np.arange(len(split)), [len(words) for words in split])
        logs = np.concatenate(found) * self._scales(rows)[owners]
        return owners, [word for words in split for word in words], logs
