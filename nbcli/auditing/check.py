"""Auditing a table before a model is trained on it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nbcli.auditing.duplicates import Duplicates, row_hashes
from nbcli.auditing.findings import KINDS, MAX_LISTED_ROWS, Audit, Finding, Kind
from nbcli.auditing.labels import held_out_posteriors, rare_classes, suspect_labels
from nbcli.core.arrays import Array
from nbcli.core.rows import Bag, Rows
from nbcli.data.detect.roles import detect
from nbcli.data.encode.encoder import group_codes
from nbcli.data.profile.measures import missing_flag, quoted
from nbcli.data.profile.sentinels import sentinels
from nbcli.data.read.table import ParsedTable
from nbcli.data.schema import Schema
from nbcli.learning.dataset import Dataset
from nbcli.learning.folds import stratified
from nbcli.learning.leaks import find_leaks
from nbcli.learning.options import applied, warn_of_unused
from nbcli.settings import Settings, replaced
from nbcli.support.errors import DataError, counted, shown
from nbcli.support.parallel import Workers

MAX_SAMPLED_ROWS = 200_000  # whose labels are judged
MAX_SAMPLED_CELLS = 20_000_000  # rows times the features, or times the classes
MAX_LEAK_ROWS = 50_000
MIN_ROWS_TO_JUDGE_LABELS = 30
MAX_ROWS_FOR_THREE_FOLDS = 20_000  # more rows get two folds, which cost about one training


class _Chunk(NamedTuple):
    """What is kept of a chunk: each row's label and hash, and each feature's `_extremes`."""

    labels: Array
    hashes: Array
    extremes: Array


def audit(table: ParsedTable, settings: Settings, workers: Workers) -> Audit:
    """Find what is wrong with a table that is read as `train` would read it."""
    given = replaced(settings, em=False, classes=None)
    settings = applied(given)
    schema = detect(table, settings)
    warn_of_unused([(given, schema)])
    data = Dataset.of_table(table, schema, workers)
    data = data.held() if workers.client is None else data
    chunks = list(data.map(_chunk, "Checking"))
    labels = np.concatenate([chunk.labels for chunk in chunks])
    if not len(usable := np.flatnonzero(labels >= 0)):
        raise DataError("No row has both a label and a weight above zero.")
    indices, sample = _shuffled_sample(data, usable, settings.seed)
    duplicates = Duplicates.of(np.concatenate([chunk.hashes for chunk in chunks]), sample)
    sizes = dict(zip(schema.classes, np.bincount(labels[usable]).tolist()))

    found = [
        Finding("leak", leak.message, leak.column, details={"accuracy": leak.accuracy})
        for leak in find_leaks(schema, sample[:MAX_LEAK_ROWS])
    ]
    found += _sentinels(table, schema)
    found += rare_classes(sizes, schema.target.name)
    found += _constants(schema, np.stack([chunk.extremes for chunk in chunks]))
    counts: dict[Kind, int] = {kind: sum(f.kind == kind for f in found) for kind in KINDS}
    repeats, counts["duplicate"] = duplicates.findings(labels, schema)
    found += repeats

    folds = _folds(table, settings, sample.labels, indices, duplicates)
    if len(sample) < MIN_ROWS_TO_JUDGE_LABELS or folds.min() == folds.max():
        notes = ["Labels were not judged: too few rows are left when some are held out."]
    else:
        posteriors = held_out_posteriors(sample, folds, schema, settings, workers)
        suspects, counts["suspect_label"] = suspect_labels(
            posteriors, sample.labels, indices, schema
        )
        found += suspects
        notes = [_how_judged(settings.model, folds, len(usable))]
    if max(counts["suspect_label"], 0 if duplicates.are_natural else len(repeats)) > MAX_LISTED_ROWS:
        notes.append(f"At most {MAX_LISTED_ROWS:,} suspects, copies and conflicts each are listed.")
    found.sort(key=lambda finding: KINDS.index(finding.kind))
    features, target = len(schema.features), schema.target.name
    return Audit(table.name, table.n_rows, features, target, sizes, found, counts, notes)


def _chunk(rows: Rows) -> _Chunk:
    extremes = np.array([_extremes(rows, j) for j in range(len(rows.columns))], float)
    return _Chunk(np.where(rows.usable, rows.labels, -1), row_hashes(rows), extremes)


def _extremes(rows: Rows, feature: int) -> tuple[float, float, bool]:
    """A feature's least and greatest value, and whether it has a gap. A text's hash is its value."""
    column, known = rows.columns[feature], rows.observed(feature)
    values = row_hashes(Rows((column,), rows.labels)) if isinstance(column, Bag) else column
    values = values if known.all() else values[known]
    if not len(values):
        return np.inf, -np.inf, True
    return values.min(), values.max(), len(values) < len(rows)


def _shuffled_sample(data: Dataset, usable: Array, seed: int) -> tuple[Array, Rows]:
    """Draw as many of the usable rows as are affordable. Return their indices, and the rows."""
    width = max(len(data.schema.features), len(data.schema.classes))
    size = min(len(usable), MAX_SAMPLED_ROWS, MAX_SAMPLED_CELLS // width)
    rng = np.random.default_rng(seed)
    indices = np.sort(rng.choice(usable, size, replace=False, shuffle=False))
    order = rng.permutation(size)
    return indices[order], data.select(indices).rows()[order]


def _folds(
    table: ParsedTable, settings: Settings, labels: Array, indices: Array, duplicates: Duplicates
) -> Array:
    """Give each sampled row a fold, which it shares with its group, or else with its copies."""
    n_folds = 3 if len(labels) <= MAX_ROWS_FOR_THREE_FOLDS else 2
    if settings.group_column is not None:
        groups = group_codes(table, settings.group_column)[indices]
    else:
        groups = indices if duplicates.are_natural else duplicates.first[indices]
    _, first, place = np.unique(groups, return_index=True, return_inverse=True)
    return stratified(labels[first], n_folds, np.random.default_rng(settings.seed))[place]


def _how_judged(model: str, folds: Array, n_labelled: int) -> str:
    sampled = f", in a random {len(folds):,} of {n_labelled:,} rows" * (len(folds) < n_labelled)
    return (
        f"Labels were judged by {model} on {folds.max() + 1} folds{sampled}. Where the classes "
        "overlap, many suspects are only unusual rows."
    )


def _constants(schema: Schema, extremes: Array) -> Iterator[Finding]:
    """`extremes` are (chunks, features, 3). One value beside gaps is no constant: gaps can tell."""
    lows, highs = extremes[..., 0].min(axis=0), extremes[..., 1].max(axis=0)
    for column, low, high, gaps in zip(schema.features, lows, highs, extremes[..., 2].any(axis=0)):
        if low > high:
            state = "is empty"
        elif low < high or gaps:
            continue
        elif column.type == "text":
            state = "has the same text"
        else:
            value = column.values[int(low)] if column.type == "category" else column.show(low)
            state = f"is {shown(value)}"
        message = (
            f"Column {shown(column.name)} {state} in every row, so it says nothing. If it should "
            f"vary, check the export; otherwise pass --ignore {quoted(column.name)}."
        )
        yield Finding("constant", message, column.name)


def _sentinels(table: ParsedTable, schema: Schema) -> Iterator[Finding]:
    """Find the numbers and dates, such as -999, that seem to stand for a missing value."""
    for column in schema.features:
        for text, n_rows in sentinels(table, column.name, column, schema.missing):
            message = (
                f"Column {shown(column.name)} is {text} in {counted(n_rows, 'row')}, unlike its "
                f"other values. If that marks a missing value, pass {missing_flag(text)}."
            )
            yield Finding("sentinel", message, column.name, details={"value": text, "rows": n_rows})
