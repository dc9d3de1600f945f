"""Choosing the rows on which to measure what a model relies on: in training, or from a table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nbcli.core.arrays import softmax
from nbcli.core.rows import Rows
from nbcli.explaining.expected import calibration_table
from nbcli.explaining.importance import measure_reliance
from nbcli.learning.dataset import Dataset
from nbcli.learning.model import TrainedModel
from nbcli.learning.records.reliance import Reliance
from nbcli.support.errors import DataError
from nbcli.tables.table import ParsedTable

MIN_STORED_ROWS = 20
MAX_STORED_ROWS = 5_000
MAX_STORED_TERMS = 1_000_000  # rows · features · classes, which are in memory together
MIN_UPDATE_ROWS = 200  # an update with fewer leaves a larger summary as it was
MAX_GIVEN_ROWS = 100_000
MAX_GIVEN_TERMS = 20_000_000
ENSEMBLE_ROWS = 1_000
ENSEMBLE_PASSES = 10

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
    calibration = calibration_table(softmax(model.scores(rows)), rows.labels, rows.mass)
    measured = replace(
        measure_reliance(model, rows), drawn_from=drawn_from, calibration=calibration
    )
    return replace(measured, origin="training" if earlier is None else "update")


def merged_reliance(parts: Sequence[TrainedModel]) -> Reliance | None:
    """Choose the summary of the largest part, since a merge has no rows to measure one on."""
    stored = [part.reliance for part in parts if part.reliance is not None]
    return max(stored, key=lambda reliance: reliance.model_rows, default=None)


def sample_size(model: TrainedModel, n_trained: int) -> int:
    """Work out how many rows can be summarised in a small share of the work of training."""
    n_features, n_classes = max(len(model.schema.features), 1), len(model.schema.classes)
    if model.is_ensemble:  # training scores each row many times over, whatever the columns
        size = max(n_trained // ENSEMBLE_PASSES, ENSEMBLE_ROWS)
    else:
        mixing = MIXING_WORK * n_features * model.family.mixes_features(model.learned)
        by_row = n_features * (BINNING_WORK + n_classes * (TERM_WORK + mixing))
        size = int(SUMMARY_SHARE * (START_UP_WORK + n_features * n_trained) / by_row)
    size = min(size, MAX_STORED_ROWS, MAX_STORED_TERMS // (n_features * n_classes))
    return max(size, MIN_STORED_ROWS)


def table_reliance(model: TrainedModel, table: ParsedTable) -> Reliance:
    """Measure the summary on a table's rows, or on a seeded sample if they are too many to hold."""
    terms_by_row = max(len(model.schema.features), 1) * len(model.schema.classes)
    size = int(np.clip(MAX_GIVEN_TERMS // terms_by_row, MIN_STORED_ROWS, MAX_GIVEN_ROWS))
    data = Dataset.of_table(table, model.schema, table.workers, "describe")
    rows = data.sample(size, model.settings.seed)
    if not rows.mass.any():
        raise DataError(f"{table.name}: every row has a weight of 0.", "Give some row a weight.")
    measured = measure_reliance(model, rows[np.flatnonzero(rows.mass)])
    return replace(measured, drawn_from=table.n_rows)
