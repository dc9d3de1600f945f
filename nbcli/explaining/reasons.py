"""Each row's strongest reasons: the features, or a text's words, that most favour a class."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from nbcli.cells import arrow
from nbcli.cells.arrow import Strings
from nbcli.core.arrays import Array, slices, softmax
from nbcli.core.decision import Outcome
from nbcli.core.rows import Rows
from nbcli.explaining.words import WordTerms, word_terms, worded_features
from nbcli.learning.model import TrainedModel
from nbcli.support.frozen import frozen

TERMS_AT_ONCE = 1 << 20  # rows · features · classes
MISSING, UNSEEN = "(missing)", "(not seen in training)"
MIN_WEIGHT = 1e-9  # a smaller lead is rounding error

CellReader = Callable[[int, Array], Strings]  # a feature's cells as typed, in some rising rows


@frozen
class Contrast:
    """For each row, the class that is explained and its nearest `rival`."""

    favoured: Array
    rival: Array
    prior: Array

    @classmethod
    def of(cls, outcome: Outcome, focus: int | None, prior: Array) -> "Contrast":
        """Explain the class `focus`, or else the one decided, against the next by score."""
        favoured = outcome.classes if focus is None else np.full(len(outcome.scores), focus)
        others = np.maximum(outcome.scores, -1e300)
        others[np.arange(len(others)), favoured] = -np.inf
        return cls(favoured, others.argmax(axis=1), prior)

    def __getitem__(self, index: Array | slice) -> "Contrast":
        return Contrast(self.favoured[index], self.rival[index], self.prior)

    def weigher(self) -> Callable[[Array], Array]:
        """Make the function from a term, (rows, classes), to its weight as a reason in each row.

        The weight is the term's lead for the favoured class over the prior's mean of the others.
        It is 0 unless the term leads the rival too, so a reason never speaks against its class.
        """
        n_rows, n_classes = len(self.favoured), len(self.prior)
        starts = np.arange(n_rows) * n_classes
        favoured, rival = starts + self.favoured, starts + self.rival
        shares = np.tile(np.maximum(self.prior, 1e-300), (n_rows, 1))
        shares.put(favoured, 0.0)
        shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)
        sign = np.where(self.favoured, 1.0, -1.0)

        def weigh(logs: Array) -> Array:
            with np.errstate(invalid="ignore"):  # a term that rules the class out gives NaN
                if n_classes == 2:
                    lead = (logs[:, 1] - logs[:, 0]) * sign
                    return np.where(lead > MIN_WEIGHT, lead, 0.0)
                logs = np.ascontiguousarray(logs)
                term = logs.take(favoured)
                lead = term - np.einsum("rc,rc->r", logs, shares)
                is_for = (lead > MIN_WEIGHT) & (term - logs.take(rival) > MIN_WEIGHT)
                return np.where(is_for, lead, 0.0)

        return weigh


def strongest_reasons(
    model: TrainedModel, rows: Rows, outcome: Outcome, focus: int | None, n: int, cells: CellReader
) -> tuple[list[Strings], list[Array]]:
    """Give n columns of "column = value", and n of their weights. No reason is null and NaN."""
    if not n:
        return [], []
    network, coded = model.network, model.coder(rows)
    focus = model.focus if model.points and focus is None else focus
    contrast = Contrast.of(outcome, focus, softmax(network.log_prior))
    worded = worded_features(model)
    step = TERMS_AT_ONCE // (max(len(rows.columns), 1) * len(contrast.prior))
    found = [
        _strongest(model, coded[part], contrast[part], worded, n)
        for part in slices(len(rows), max(step, 64))
    ]
    features, words, weights = (np.concatenate(parts) for parts in zip(*found))
    texts = _written(model, rows, features, words, cells)
    return texts, list(np.where(features < 0, np.nan, weights).T)


def _strongest(
    model: TrainedModel, coded: Rows, contrast: Contrast, worded: dict[int, Array | None], n: int
) -> tuple[Array, Array, Array]:
    """Find each reason's feature, word and weight, all (rows, n), with -1 and None for none."""
    weigh = contrast.weigher()
    terms = {term.source: term.log for term in model.network.terms(coded)}
    plain = [j for j in range(len(coded.columns)) if j in terms and j not in worded]
    lost = None
    if model.points:
        from nbcli.explaining.card import points_lost

        lost = points_lost(model, model.points, coded, contrast.favoured)
    candidates = [np.zeros(len(coded)), *(lost[j] if lost else weigh(terms[j]) for j in plain)]
    owners, words = [-1, *plain], [np.full(len(coded), None)]
    for j, by_word in worded.items():
        best = _best_words(word_terms(model, coded, j, by_word), contrast, n)
        candidates += list(best[1] * (weigh(terms[j]) > 0))
        owners += [j] * len(best[0])
        words += list(best[0])
    table, rows = np.stack(candidates, axis=1), np.arange(len(coded))
    places, weights = np.zeros((len(coded), n), np.intp), np.zeros((len(coded), n))
    for rank in range(min(n, len(candidates) - 1)):
        places[:, rank] = table.argmax(axis=1)
        weights[:, rank] = table[rows, places[:, rank]]
        table[rows, places[:, rank]] = 0.0
    chosen_words = np.stack(words)[np.maximum(places - len(plain), 0), rows[:, None]]
    return np.array(owners)[places], chosen_words, weights


def _best_words(terms: WordTerms, contrast: Contrast, n: int) -> tuple[Array, Array]:
    """Find the n weightiest words of each text, and their weights, both (n, rows)."""
    owners, shape = terms.rows, (n, len(contrast.favoured))
    weights = contrast[owners].weigher()(terms.logs)
    words, best = np.full(shape, None), np.zeros(shape)
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    for rank in range(n if len(starts) else 0):
        best[rank, owners[starts]] = np.maximum.reduceat(weights, starts)
        entries = np.flatnonzero((weights == best[rank, owners]) & (weights > 0))
        entries = entries[np.diff(owners[entries], prepend=-1) > 0]
        words[rank, owners[entries]] = [terms.words[c] for c in terms.codes[entries].tolist()]
        weights[entries] = 0.0
    return words, best


def _written(
    model: TrainedModel, rows: Rows, features: Array, words: Array, cells: CellReader
) -> list[Strings]:
    """Write the reasons a feature at a time, and then put each in its place."""
    n, flat = features.shape[1], features.ravel()
    texts, places = [pa.nulls(1, pa.string())], np.zeros(len(flat), np.intp)
    for j in np.flatnonzero(np.bincount(flat + 1)[1:]).tolist():
        column, entries = model.schema.features[j], np.flatnonzero(flat == j)
        if words.take(entries[0]) is not None:
            values = arrow.strings(words.take(entries).tolist())
        else:
            values = _as_read(cells(j, entries // n), rows, j, entries // n)
        places[entries] = sum(map(len, texts)) + np.arange(len(entries))
        name, between = arrow.text_scalar(column.name), arrow.text_scalar(" = ")
        texts.append(arrow.call("binary_join_element_wise", name, values, between))
    written = arrow.concatenated(texts)
    return [arrow.take(written, places[rank::n]) for rank in range(n)]


def _as_read(typed: Strings, rows: Rows, feature: int, index: Array) -> Strings:
    """Give some rows' cells as typed, but say which the model read as missing or had never seen."""
    if (is_known := rows.observed(feature)[index]).all():
        return typed
    unknown = arrow.text_scalar(MISSING)
    if feature in rows.unseen:
        parts = typed, arrow.text_scalar(UNSEEN), arrow.text_scalar(" ")
        noted = arrow.call("binary_join_element_wise", *parts)
        unknown = arrow.call("if_else", arrow.to_arrow(rows.unseen[feature][index]), noted, unknown)
    return arrow.call("if_else", arrow.to_arrow(is_known), typed, unknown)
