"""Measuring what a model relies on, from the terms of some rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nbcli.core.arrays import Array, ranking, ratio, softmax
from nbcli.core.rows import Rows
from nbcli.data.detect.matching import marks_for, weight_column
from nbcli.data.encode import readers
from nbcli.data.read.table import ParsedTable
from nbcli.explaining.centring import centred, finite, sums_by_bin
from nbcli.explaining.description import is_ensemble
from nbcli.explaining.grouping import (
    MAX_BINS,
    Grouping,
    by_calendar,
    by_leaning,
    by_range,
    by_value,
)
from nbcli.explaining.interactions import InteractionSearch, Remainder
from nbcli.learning.dataset import Dataset
from nbcli.learning.model import TrainedModel
from nbcli.learning.records.reliance import Effect, Reliance
from nbcli.support.errors import DataError
from nbcli.support.parallel import Workers

MIN_STORED_ROWS = 20
MAX_STORED_ROWS = 5_000
MAX_STORED_TERMS = 1_000_000  # rows · features · classes, which are in memory together
MIN_UPDATE_ROWS = 200  # an update with fewer leaves a larger summary as it was
MAX_GIVEN_ROWS = 100_000
MAX_GIVEN_TERMS = 20_000_000
ENSEMBLE_ROWS = 2_000
ENSEMBLE_PASSES = 6

# The work of training and of the summary, in units of what it takes to read and count one cell.
START_UP_WORK = 6_000_000
SUMMARY_SHARE = 0.05
BINNING_WORK = 3.0  # for each cell
TERM_WORK = 1.0  # for each cell and class
MIXING_WORK = 0.3  # for each cell, class and other feature, where terms depend on all features


def stored_reliance(
    model: TrainedModel, sample: Rows, earlier: TrainedModel | None = None
) -> Reliance | None:
    """Measure the summary that a model file keeps, on a sample that is encoded under its schema.

    After an update, the sample is of the added rows and `earlier` is the model before them.
    """
    rows = sample if model.settings.em else sample.labelled()
    kept = None if earlier is None else earlier.reliance
    n_added = model.learned.stats.n_rows - (earlier.learned.stats.n_rows if earlier else 0)
    if earlier and len(rows) < min(MIN_UPDATE_ROWS, kept.n_rows if kept else MIN_UPDATE_ROWS):
        return kept
    drawn_from, size = max(n_added, len(rows)), sample_size(model, n_added)
    if len(rows) > size:
        rng = np.random.default_rng(model.settings.seed)
        rows = rows[np.sort(rng.choice(len(rows), size, replace=False))]
    if not rows.mass.any():
        return kept
    measured = replace(measure_reliance(model, rows), drawn_from=drawn_from)
    return replace(measured, origin="training" if earlier is None else "update")


def merged_reliance(parts: Sequence[TrainedModel]) -> Reliance | None:
    """Choose the summary of the largest part, since a merge has no rows to measure one on."""
    stored = [part.reliance for part in parts if part.reliance is not None]
    return max(stored, key=lambda reliance: reliance.model_rows, default=None)


def sample_size(model: TrainedModel, n_trained: int) -> int:
    """Work out how many rows can be summarised in a small share of the work of training."""
    n_features, n_classes = max(len(model.schema.features), 1), len(model.schema.classes)
    if is_ensemble(model):  # training scores each row many times over, whatever the columns
        size = max(n_trained // ENSEMBLE_PASSES, ENSEMBLE_ROWS)
    else:
        mixing = MIXING_WORK * n_features * model.family.mixes_features(model.learned)
        by_row = n_features * (BINNING_WORK + n_classes * (TERM_WORK + mixing))
        size = int(SUMMARY_SHARE * (START_UP_WORK + n_features * n_trained) / by_row)
    size = min(size, MAX_STORED_ROWS, MAX_STORED_TERMS // (n_features * n_classes))
    return max(size, MIN_STORED_ROWS)


def table_reliance(model: TrainedModel, table: ParsedTable, workers: Workers) -> Reliance:
    """Measure the summary on a table's rows, or on a seeded sample if they are too many to hold."""
    schema = model.schema
    terms_by_row = max(len(schema.features), 1) * len(schema.classes)
    size = int(np.clip(MAX_GIVEN_TERMS // terms_by_row, MIN_STORED_ROWS, MAX_GIVEN_ROWS))
    index = np.arange(table.n_rows)
    if table.n_rows > size:
        index = np.sort(np.random.default_rng(model.settings.seed).choice(index, size, False))
    rows = Dataset.of_table(table, schema, workers, "predict").select(index).rows()
    if name := weight_column(schema, table, required=False):
        weights = readers.weights(table, name, marks_for(schema, table))(table.rows(index.tolist()))
        if not weights.any():
            raise DataError(
                f"{table.name}: every row has a weight of 0.", "Give some row a weight."
            )
        rows = replace(rows, weights=weights)[np.flatnonzero(weights)]
    return replace(measure_reliance(model, rows), drawn_from=table.n_rows)


def measure_reliance(model: TrainedModel, rows: Rows) -> Reliance:
    """Summarise the terms of rows that are encoded under the model's schema."""
    network, features = model.network, model.schema.features
    prior, weights = softmax(network.log_prior), rows.mass / rows.mass.sum()
    terms = {term.source: term for term in network.terms(model.coder(rows))}
    edges = [(p, j) for j, term in terms.items() if isinstance(j, int) for p in term.given]
    is_mixed = model.family.mixes_features(model.learned)
    word_weights, unused = network.word_weights(), np.zeros((len(rows), len(prior)))
    sizes, effects, remainders = np.zeros(len(features)), [], {}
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
        groupings = _groupings(model, rows, j, word_weights.get(j), is_mixed)
        found = [_effect(grouping, by_class, weights) for grouping in groupings]
        if column.type == "text":
            effects.append(_word_effect(model, rows, j, word_weights.get(j), by_class, weights))
        else:
            effects.append(found[0])
        if found[1:]:
            calendars[j] = {part.name: effect for part, effect in zip(groupings[1:], found[1:])}
        if found and (is_mixed or edges):
            best = int(np.argmax([effect.size(prior) for effect in found])) if found[1:] else 0
            by_class -= found[best].log.T.take(groupings[best].codes, axis=1)
            remainders[j] = Remainder(by_class, groupings[best])
    scale = float(sizes.sum()) or 1.0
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
        interactions=InteractionSearch(remainders, prior, weights, scale).strongest(
            None if is_mixed else edges
        ),
        calendars=calendars,
        parts={j: {name: size / scale for name, size in parts[j].items()} for j in parts},
    )


def _groupings(
    model: TrainedModel, rows: Rows, j: int, word_weights: Array | None, may_interact: bool
) -> list[Grouping]:
    """Bin the rows by a feature, and by a date's parts. A text needs bins only to interact."""
    column = model.schema.features[j]
    if column.type == "text":
        if word_weights is None or not may_interact:
            return []
        return [by_leaning(column.name, rows.bag(j), word_weights, model.schema.classes)]
    if column.type == "category":
        return [by_value(column.name, rows.array(j), column.values)]
    calendar = by_calendar(column.name, rows.array(j)) if j in model.task.dates else []
    return [by_range(column, rows.array(j), model.coder.cuts.get(j)), *calendar]


def _effect(grouping: Grouping, by_class: Array, weights: Array) -> Effect:
    codes, n_bins = grouping.codes, len(grouping)
    means = ratio(sums_by_bin(codes, n_bins, by_class * weights), np.bincount(codes, weights))
    rows = tuple(np.bincount(codes).tolist())
    return Effect(
        grouping.labels, rows, means.T, grouping.spans, grouping.has_other, grouping.has_missing
    )


def _word_effect(
    model: TrainedModel,
    rows: Rows,
    j: int,
    word_weights: Array | None,
    by_class: Array,
    weights: Array,
) -> Effect:
    """Average a text's term over the rows with each telling word. A row may have several.

    A word is telling by its weight times the root of its rows. The weight alone would pick rare
    words, and the product with the rows would pick "the".
    """
    bag = rows.bag(j)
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
    labels = tuple(model.schema.features[j].values[word] for word in words.tolist())
    return Effect(labels, tuple(having[words].tolist()), means)
