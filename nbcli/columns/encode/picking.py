"""Encoding a few chosen rows, perhaps with cells changed, and keeping their text to show."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nbcli.cells import arrow
from nbcli.cells.spellings import marked
from nbcli.cells.storage import from_arrow
from nbcli.columns.detect.matching import (
    carried,
    feature_columns,
    marks_for,
)
from nbcli.columns.encode.encoder import Encoder
from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array
from nbcli.core.rows import Bag, Rows
from nbcli.settings import Settings
from nbcli.support.errors import DataError, counted
from nbcli.support.parallel import Workers
from nbcli.tables.sources import MemoryTable
from nbcli.tables.table import ParsedTable, open_table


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
    typed = open_table([source], settings, Workers(), schema)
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
