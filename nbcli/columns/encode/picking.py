"""Encoding a few chosen rows, perhaps with cells changed, and keeping their text to show."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nbcli.cells import arrow
from nbcli.cells.spellings import marked
from nbcli.columns.detect.matching import carried, feature_columns
from nbcli.columns.encode.encoder import Encoder
from nbcli.columns.encode.records import RecordReader
from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array
from nbcli.core.rows import Bag, Rows
from nbcli.settings import Settings
from nbcli.support.errors import DataError, counted
from nbcli.support.frozen import frozen
from nbcli.tables.table import ParsedTable


@frozen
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
    if table is not None and (outside := [i for i in indices if not 0 <= i < table.n_rows]):
        message = f"{table.name} has {counted(table.n_rows, 'row')}, and no row {outside[0] + 1}."
        raise DataError(message, "Rows count from 1, below the header.")
    # A column that is replaced need not be readable, or there at all.
    n_rows, everything = 1 if table is None else len(indices), range(len(schema.features))
    given = [j for j in everything if j in changed or table is None]
    texts = {j: [changed.get(j, "")] * n_rows for j in given}
    record = {schema.features[j].name: texts[j][0] for j in given}
    rows = RecordReader(_only(schema, given), settings).many([record] * n_rows, "--set")
    parts, kept = [(given, rows)], {}
    if table is not None:
        rest, batch = [j for j in everything if j not in changed], table.rows(indices)
        unchanged = _only(schema, rest)
        parts.append((rest, Encoder(unchanged, table, "predict")(batch)))
        for j, name in zip(rest, feature_columns(unchanged, table)):
            texts[j] = [""] * n_rows if name is None else batch.text(name).to_pylist()
        kept = {n: batch.text(n).to_pylist() for n in carried(table, schema, settings.keep)}
    columns = {j: x for js, part in parts for j, x in zip(js, part.columns)}
    rows = replace(
        rows,
        columns=tuple(columns[j] for j in everything),
        unseen={js[i]: mask for js, part in parts for i, mask in part.unseen.items()},
        texts={js[i]: cells for js, part in parts for i, cells in part.texts.items()},
    )
    cells: list[list[str | None]] = [[] for _ in range(n_rows)]
    for j in everything:
        marks = ("", "?", *schema.marks_of(schema.features[j], settings.missing))
        missing = marked(arrow.strings(texts[j]), marks) | _is_nan(columns[j])
        for row, text, is_missing in zip(cells, texts[j], missing.tolist()):
            row.append(None if is_missing else text)
    return Picked(rows, cells, [{name: kept[name][i] for name in kept} for i in range(n_rows)])


def _only(schema: Schema, features: Sequence[int]) -> Schema:
    return replace(schema, features=tuple(schema.features[j] for j in features))


def _is_nan(encoded: Array | Bag) -> Array | bool:
    return False if isinstance(encoded, Bag) else np.isnan(encoded)
