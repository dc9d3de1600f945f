"""From a table's cells to a model's codes."""

from collections import Counter
from dataclasses import replace
from typing import Literal

import numpy as np

from nbcli.columns.detect.matching import (
    feature_columns,
    marks_for,
    target_column,
    weight_column,
)
from nbcli.columns.encode import readers
from nbcli.columns.encode.readers import Repeated, reader_for
from nbcli.columns.schema import Schema
from nbcli.core.rows import MISSING, Rows
from nbcli.support.errors import counted, listed, shown
from nbcli.support.messages import notice, warn
from nbcli.tables.batch import CellBatch
from nbcli.tables.table import ParsedTable

Purpose = Literal["train", "evaluate", "describe", "predict"]
MAX_UNSEEN_WARNINGS = 5  # the columns after these share one warning
MAX_HARMLESS_SHARE = 0.05  # of an evaluation's rows, with a new value in one column


class Encoder:
    """An encoder of a table's batches. Making it checks every cell, so using it cannot fail."""

    def __init__(self, schema: Schema, table: ParsedTable, purpose: Purpose) -> None:
        found = list(zip(feature_columns(schema, table), schema.features))
        trained = {name: column for name, column in found if name and column.span}
        self.unseen = [Counter[str]() for _ in found]  # for each feature, each new value's rows
        self.features = [
            reader_for(schema, table, name, column, new, trained)
            for (name, column), new in zip(found, self.unseen)
        ]
        # New values of an entity are usual, and new phrases count by their words.
        unseen = {
            name: new
            for (name, column), new in zip(found, self.unseen)
            if name and column.name != schema.entity and not column.phrases
        }
        self._phrases = {
            j: readers.Phrases(name, schema.marks_of(column, table.settings.missing))
            for j, (name, column) in enumerate(found)
            if name and column.phrases
        }
        kinds = schema.domain.kinds
        self._with_unseen = [j for j, new in enumerate(self.unseen) if new and kinds[j] != "text"]
        self.labels: readers.Categories | Repeated = Repeated(MISSING)
        if purpose == "evaluate" or (purpose == "train" and not schema.latent):
            name = target_column(schema, table)
            new = unseen.setdefault(name, Counter())
            self.labels = readers.labels(schema, table, name, new)
        self.weights: readers.Floats | None = None
        if purpose != "predict" and (weight := weight_column(schema, table, purpose == "train")):
            self.weights = readers.weights(table, weight, marks_for(schema, table))
        pruned = {name for name, column in found if name and column.pruned}
        _warn_unseen(table, {name: new for name, new in unseen.items() if new}, purpose, pruned)

    def __call__(self, batch: CellBatch) -> Rows:
        """Encode the rows of a batch."""
        weights = None if self.weights is None else self.weights(batch)
        columns, labels = [read(batch) for read in self.features], self.labels(batch)
        rows = readers.rows_of(columns, np.maximum(labels, MISSING), self._with_unseen)
        texts = {j: read(batch) for j, read in self._phrases.items()}
        return replace(rows, weights=weights, texts=texts)


def _warn_unseen(
    table: ParsedTable, unseen: dict[str, Counter[str]], purpose: Purpose, pruned: set[str]
) -> None:
    """Warn of new values. In an evaluation a few hardly move a metric, so those get a notice.

    So do those of a column that had rare values in training too. Drift warns if they are too many.
    """
    few = max(MAX_HARMLESS_SHARE * table.n_rows, 1)
    harmless = {name for name, new in unseen.items() if new.total() <= few or name in pruned}
    harmless = harmless if purpose in ("evaluate", "describe") else set()
    worst_first = sorted(unseen.items(), key=lambda item: item[0] in harmless)
    for name, new in worst_first[:MAX_UNSEEN_WARNINGS]:
        ranked = sorted(new.items(), key=lambda item: (-item[1], item[0]))
        examples = [f"{shown(word, 30)} ({count:,})" for word, count in ranked if word]
        more = f"{listed(examples[:3])} and many more" if "" in new else listed(examples, 3)
        (notice if name in harmless else warn)(
            f"{table.name}: column {shown(name)} has values not seen in training"
            f"{', or seen only once' * (name in pruned)}, in "
            f"{counted(new.total(), 'row')}: {more}."
        )
    if rest := worst_first[MAX_UNSEEN_WARNINGS:]:
        names = listed([f"{shown(name)} ({counted(new.total(), 'row')})" for name, new in rest])
        say = notice if rest[0][0] in harmless else warn
        say(f"{table.name}: more columns have values not seen in training: {names}.")
