"""Measuring importances, effects and interactions from the terms of some rows."""

from dataclasses import replace

import numpy as np

from nbcli.columns.schema import Column
from nbcli.core.arrays import Array, ranking, ratio, softmax
from nbcli.core.rows import Bag, Rows
from nbcli.explaining.grouping import MAX_BINS, groupings_of
from nbcli.explaining.interactions import InteractionSearch
from nbcli.explaining.words import word_weights
from nbcli.learning.model import TrainedModel
from nbcli.learning.records.reliance import Effect, Reliance
from nbcli.settings import replaced

INFINITE = 500.0  # nats; a larger term of an unsmoothed model comes from a count of zero
RULED_OUT = 20.0  # nats below the lowest other class, where a term is the log of zero
MAX_NATS = 1e100  # a far outlier's Gaussian term is cut off here, so that its square is finite


def measure_reliance(model: TrainedModel, rows: Rows) -> Reliance:
    """Summarise the terms of rows that are encoded under the model's schema.

    Without smoothing, a count of zero gives an infinite term, which has no mean. Such a model is
    summarised as if each count had half a row more.
    """
    network, features = model.network, model.schema.features
    prior, weights = softmax(network.log_prior), rows.mass / rows.mass.sum()
    terms = {term.source: term for term in network.terms(model.coder(rows))}
    if not model.settings.alpha and any(np.abs(t.log).max() > INFINITE for t in terms.values()):
        smoothed = replaced(
            model.settings, alpha=0.5, prior_alpha=model.settings.prior_alpha or 0.0
        )
        return measure_reliance(replace(model, settings=smoothed), rows)
    edges = [(p, j) for j, term in terms.items() if isinstance(j, int) for p in term.given]
    is_mixed = model.family.mixes_features(model.learned)
    by_word, unused = word_weights(model), np.zeros((len(rows), len(prior)))
    sizes, effects, remainders, bins = np.zeros(len(features)), [], {}, {}
    calendars: dict[int, dict[str, Effect]] = {}
    parts: dict[int, dict[str, float]] = {}
    for j, column in enumerate(features):
        term = terms.pop(j, None)
        by_class = centred(unused if term is None else term.log, prior, weights)
        sizes[j] = prior @ np.abs(by_class) @ weights
        if term is not None and term.parts:
            parts[j] = {
                name: float(prior @ np.abs(centred(log, prior, weights)) @ weights)
                for name, log in term.parts.items()
            }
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
    search = InteractionSearch(remainders, bins, prior, weights, scale)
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
        parts={j: {name: size / scale for name, size in parts[j].items()} for j in parts},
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
