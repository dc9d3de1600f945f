"""Measuring importances, effects and interactions from the terms of some rows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from nbcli.columns.schema import Column
from nbcli.core.arrays import Array, ranking, ratio, softmax, sum_by
from nbcli.core.rows import Bag, Rows
from nbcli.explaining.grouping import MAX_BINS, Grouping, groupings_of
from nbcli.explaining.words import word_weights
from nbcli.learning.model import TrainedModel
from nbcli.learning.records.reliance import MIN_IMPORTANCE, Effect, Interaction, Reliance
from nbcli.settings import replaced

INFINITE = 500.0  # nats; a larger term of an unsmoothed model comes from a count of zero
RULED_OUT = 20.0  # nats below the lowest other class, where a term is the log of zero
MAX_NATS = 1e100  # a far outlier's Gaussian term is cut off here, so that its square is finite
MAX_INTERACTIONS = 10
MAX_CANDIDATES = 12  # the features with the largest remainders, whose pairs are measured
CELL_STRENGTH = 5.0  # a cell of n rows keeps n / (n + this) of its mean
MIN_SIGNAL = 2.0  # how many times the cells' means must vary more than chance would make them


def measure_reliance(model: TrainedModel, rows: Rows) -> Reliance:
    """Summarise the terms of rows that are encoded under the model's schema.

    Without smoothing, a count of zero gives an infinite term, which has no mean. Such a model is
    summarised as if each count had half a row more.
    """
    network, features = model.network, model.schema.features
    prior, weights = softmax(network.log_prior), rows.mass / rows.mass.sum()
    terms = {term.source: term for term in network.terms(model.coder(rows))}
    if not model.settings.alpha and any(np.abs(t.log).max() > INFINITE for t in terms.values()):
        prior_alpha = model.settings.prior_alpha or 0.0
        smoothed = replaced(model.settings, alpha=0.5, prior_alpha=prior_alpha)
        return measure_reliance(replace(model, settings=smoothed), rows)
    edges = [(p, j) for j, term in terms.items() if isinstance(j, int) for p in term.given]
    is_mixed = model.family.mixes_features(model.learned)
    by_word, unused = word_weights(model), np.zeros((len(rows), len(prior)))
    sizes, effects, remainders, bins = np.zeros(len(features)), [], {}, {}
    calendars, parts = {}, {}

    def size(by_class: Array) -> float:
        return float(prior @ np.abs(by_class) @ weights)

    for j, column in enumerate(features):
        term = terms.pop(j, None)
        by_class = centred(unused if term is None else term.log, prior, weights)
        sizes[j] = size(by_class)
        if term is not None and term.parts:
            parts[j] = {name: size(centred(x, prior, weights)) for name, x in term.parts.items()}
        groupings = groupings_of(model, rows, j, by_word.get(j) if is_mixed else None)
        found = [grouping.effect(by_class, weights) for grouping in groupings]
        if column.type == "text":
            effects.append(_word_effect(column, rows.bag(j), by_word.get(j), by_class, weights))
        else:
            effects.append(found[0])
        if found[1:]:
            calendars[j] = {part.name: effect for part, effect in zip(groupings[1:], found[1:])}
        if found and (is_mixed or edges):
            best = int(np.argmax([effect.size(prior) for effect in found])) if found[1:] else 0
            bins[j] = groupings[best]
            remainders[j] = by_class - found[best].log.T.take(bins[j].codes, axis=1)
    scale = float(sizes.sum()) or 1.0
    search = _InteractionSearch(remainders, bins, prior, weights, scale)
    return Reliance(
        origin="given",
        n_rows=len(rows),
        drawn_from=len(rows),
        model_rows=model.learned.stats.n_rows,
        classes=model.schema.classes,
        prior=prior,
        scale=scale,
        importance=sizes / scale,
        effects=tuple(effects),
        interactions=search.strongest(None if is_mixed else edges),
        calendars=calendars,
        parts={j: {name: nats / scale for name, nats in parts[j].items()} for j in parts},
    )


def _word_effect(
    column: Column, bag: Bag, word_weights: Array | None, by_class: Array, weights: Array
) -> Effect:
    """Average a text's term over the rows with each telling word. A row may have several.

    A word is telling by its weight times the root of its rows. The weight alone would pick rare
    words, and the product with the rows would pick "the".
    """
    having = np.bincount(bag.words)
    words = np.flatnonzero(having)
    leads = np.ones(len(words))
    if word_weights is not None:
        leads = np.ptp(finite(word_weights[words]), axis=1)
    chosen = ranking(leads * np.sqrt(having[words]))[:MAX_BINS]
    words = words[chosen[leads[chosen] > 0]]
    owners, means = bag.owners, np.zeros((len(words), len(by_class)))
    for place, word in enumerate(words):
        index = owners[bag.words == word]
        means[place] = ratio(by_class[:, index] @ weights[index], weights[index].sum())
    labels = tuple(column.values[word] for word in words.tolist())
    return Effect(labels, tuple(having[words].tolist()), means)


def finite(logs: Array) -> Array:
    """Replace each log of zero in (rows, classes), so that means can be taken.

    >>> finite(np.array([[-1.0, -np.inf], [-np.inf, -np.inf]])).tolist()
    [[-1.0, -21.0], [-20.0, -20.0]]
    """
    if logs.min(initial=0.0) > -MAX_NATS:
        return logs
    is_zero = np.isneginf(logs)
    lowest = np.where(is_zero, 0.0, logs).min(axis=1, keepdims=True)
    return np.maximum(np.where(is_zero, lowest - RULED_OUT, logs), -MAX_NATS)


def centred(logs: Array, prior: Array, weights: Array) -> Array:
    """Take from a term its mean over the classes, and then that result's mean over the rows.

    The result is (classes, rows), because NumPy is slow along a short last axis. `weights` sum
    to 1. What is left of a term that does not vary is rounding error, and becomes 0.
    """
    by_class = np.array(finite(logs).T, order="C")
    by_class -= prior @ by_class
    by_class -= (by_class @ weights)[:, None]
    return by_class if by_class.max() > 1e-11 else np.zeros_like(by_class)


class _InteractionSearch(NamedTuple):
    """A search among the `remainders`: what is left of each feature's centred term, (classes,
    rows), once its effect over the bins of its grouping is taken out.

    `weights` are the rows', and sum to 1. `scale` is the total size of all terms.
    """

    remainders: dict[int, Array]
    groupings: dict[int, Grouping]
    prior: Array
    weights: Array
    scale: float

    def strongest(self, edges: Sequence[tuple[int, int]] | None) -> tuple[Interaction, ...]:
        """Measure the likeliest pairs: among a graph's (parent, child) `edges`, or among all."""
        sizes = {j: self.prior @ np.abs(u) @ self.weights for j, u in self.remainders.items()}
        largest = sorted(sizes, key=lambda j: -round(sizes[j], 11))[:MAX_CANDIDATES]
        pairs = list(combinations(largest, 2))
        if edges is not None:
            pairs = [(parent, j) for parent, j in edges if j in largest and parent in sizes]
        coarse = {j: self.groupings[j].coarse() for j in set().union(*pairs)}
        distinct = {(min(pair), max(pair)) for pair in pairs}
        found = [self._measured(j, k, coarse[j], coarse[k]) for j, k in distinct]
        found.sort(key=lambda pair: (-round(pair.importance, 11), pair.features))
        return tuple(pair for pair in found[:MAX_INTERACTIONS] if pair.importance >= MIN_IMPORTANCE)

    def _measured(self, j: int, k: int, first: Grouping, second: Grouping) -> Interaction:
        shape, n_cells = (len(first), len(second)), len(first) * len(second)
        cells = first.codes * len(second) + second.codes
        both = self.remainders[j] + self.remainders[k]
        rows, mass = np.bincount(cells, None, n_cells), np.bincount(cells, self.weights, n_cells)
        means = ratio(sum_by(cells, (both * self.weights).T, n_cells).T, mass)
        between = self.prior @ means**2 @ mass
        within = self.prior @ both**2 @ self.weights - between
        n_filled = np.count_nonzero(rows)
        is_signal = between * (len(cells) - n_filled) > MIN_SIGNAL * within * n_filled
        means *= is_signal * rows / (rows + CELL_STRENGTH)
        return Interaction(
            features=(j, k),
            importance=float(self.prior @ np.abs(means) @ mass / self.scale),
            axes=(first.name, second.name),
            labels=(first.labels, second.labels),
            rows=rows.reshape(shape).astype(float),
            log=means.T.reshape(*shape, -1),
        )
