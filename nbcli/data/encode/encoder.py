"""From a table's cells to a model's codes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from nbcli.core.arrays import Array
from nbcli.core.rows import Bag, Rows
from nbcli.data import arrow
from nbcli.data.cells import from_arrow
from nbcli.data.detect.matching import (
    carried,
    feature_columns,
    marks_for,
    target_column,
    weight_column,
)
from nbcli.data.encode import readers
from nbcli.data.encode.ordering import group_codes, time_values
from nbcli.data.encode.readers import Absent, Reader, reader_for
from nbcli.data.notation.spellings import marked
from nbcli.data.read.sources import MemoryTable
from nbcli.data.read.table import Batch, ParsedTable, read_table
from nbcli.data.schema import Schema
from nbcli.settings import Settings
from nbcli.support.errors import DataError, counted, listed, shown
from nbcli.support.messages import warn
from nbcli.support.parallel import Workers

__all__ = ["Encoder", "Picked", "Purpose", "carried", "group_codes", "pick", "time_values"]

Purpose = Literal["train", "evaluate", "predict"]
MAX_UNSEEN_WARNINGS = 5  # the columns after these share one warning


class Encoder:
    """An encoder of a table's batches. Making it checks every cell, so using it cannot fail."""

    def __init__(self, schema: Schema, table: ParsedTable, purpose: Purpose) -> None:
        unseen: dict[str, Counter[str]] = {}
        self.features: list[Reader] = []
        self.unseen: list[Counter[str]] = []  # for each feature, the rows with each new value
        for column, name in zip(schema.features, feature_columns(schema, table)):
            self.unseen.append(Counter())
            if name is None:
                self.features.append(Absent())
            else:
                new = unseen[name] = self.unseen[-1]
                self.features.append(reader_for(schema, table, name, column, new))
        self.labels: readers.Categories | Absent = Absent()
        if purpose == "evaluate" or (purpose == "train" and not schema.latent):
            name = target_column(schema, table)
            new = unseen.setdefault(name, Counter())
            self.labels = readers.categories(schema, table, name, schema.target, new)
        self.weights: readers.Floats | None = None
        if purpose != "predict" and (name := weight_column(schema, table, purpose == "train")):
            self.weights = readers.weights(table, name, marks_for(schema, table))
        _warn_unseen(table, {name: new for name, new in unseen.items() if new})

    def __call__(self, batch: Batch) -> Rows:
        """Encode the rows of a batch."""
        weights = None if self.weights is None else self.weights(batch)
        return Rows(tuple(read(batch) for read in self.features), self.labels(batch), weights)


def _warn_unseen(table: ParsedTable, unseen: dict[str, Counter[str]]) -> None:
    for name, new in list(unseen.items())[:MAX_UNSEEN_WARNINGS]:
        ranked = sorted(new.items(), key=lambda item: (-item[1], item[0]))
        examples = [f"{shown(word, 30)} ({count:,})" for word, count in ranked if word]
        more = f"{listed(examples[:3])} and many more" if "" in new else listed(examples, 3)
        warn(
            f"{table.name}: column {shown(name)} has values not seen in training, which count as "
            f"missing, in {counted(new.total(), 'row')}: {more}."
        )
    if rest := list(unseen.items())[MAX_UNSEEN_WARNINGS:]:
        names = listed([f"{shown(name)} ({counted(new.total(), 'row')})" for name, new in rest])
        warn(f"{table.name}: more columns have values not seen in training: {names}.")


@dataclass(frozen=True)
class Picked:
    """Some rows, with each feature's cell (None if missing) and the carried cells, for display."""

    rows: Rows
    cells: list[list[str | None]]
    carried: list[dict[str, str]]


def pick(
    schema: Schema,
    table: ParsedTable | None,
    indices: Sequence[int],
    changes: dict[str, str],
    settings: Settings,
) -> Picked:
    """Pick rows of a table, with some cells changed. With no table, make a row of those cells."""
    changed = {schema.find(name, "--set"): cell for name, cell in changes.items()}
    cells = (from_arrow(arrow.strings([changed.get(j, "")])) for j in range(len(schema.features)))
    source = MemoryTable("--set", tuple(schema.names), tuple(cells), 1)
    typed = read_table([source], settings, Workers(), schema)
    if table is None:
        return _picked(schema, typed, [0], ())
    if outside := [index for index in indices if not 0 <= index < table.n_rows]:
        message = f"{table.name} has {counted(table.n_rows, 'row')}, and no row {outside[0] + 1}."
        raise DataError(message, "Rows count from 1, below the header.")
    # A column that is replaced need not be readable, or there at all.
    rest = [j for j in range(len(schema.features)) if j not in changed]
    unchanged = replace(schema, features=tuple(schema.features[j] for j in rest))
    original = _picked(unchanged, table, indices, settings.keep)
    if not changed:
        return original
    given = _picked(schema, typed, [0] * len(indices), ())
    columns = list(given.rows.columns)
    for place, j in enumerate(rest):
        columns[j] = original.rows.columns[place]
        for row, shown_cells in zip(given.cells, original.cells):
            row[j] = shown_cells[place]
    return Picked(replace(original.rows, columns=tuple(columns)), given.cells, original.carried)


def _picked(
    schema: Schema, table: ParsedTable, indices: Sequence[int], keep: Sequence[str]
) -> Picked:
    batch = table.rows(indices)
    rows = Encoder(schema, table, "predict")(batch)
    marks = ("", "?", *marks_for(schema, table))
    cells: list[list[str | None]] = [[] for _ in indices]
    for name, encoded in zip(feature_columns(schema, table), rows.columns):
        texts = arrow.strings([""] * len(batch)) if name is None else batch.text(name)
        missing = marked(texts, marks) | _is_nan(encoded)
        for row, text, is_missing in zip(cells, texts.to_pylist(), missing.tolist()):
            row.append(None if is_missing else text)
    kept = {name: batch.text(name).to_pylist() for name in carried(table, schema, keep)}
    return Picked(
        rows, cells, [{name: texts[i] for name, texts in kept.items()} for i in range(len(batch))]
    )


def _is_nan(encoded: Array | Bag) -> Array | bool:
    return False if isinstance(encoded, Bag) else np.isnan(encoded)
