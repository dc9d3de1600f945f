"""The faults of whole columns: leaks, constants, and stand-ins for a missing value."""

from collections.abc import Iterator

import numpy as np

from nbcli.auditing.findings import Finding
from nbcli.columns.profile.measures import missing_flag, quoted
from nbcli.columns.profile.sentinels import sentinels
from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array
from nbcli.core.duplicates import cell_keys
from nbcli.core.rows import Rows
from nbcli.learning.leaks import find_leaks
from nbcli.support.errors import counted, shown
from nbcli.tables.table import ParsedTable


def leaking_columns(schema: Schema, sample: Rows) -> Iterator[Finding]:
    """Find the columns that give the target away in a sample of the rows."""
    for leak in find_leaks(schema, sample):
        yield Finding("leak", leak.message, leak.column, details={"accuracy": leak.accuracy})


def column_extremes(rows: Rows, feature: int) -> tuple[float, float, bool]:
    """Find a feature's least and greatest value, and whether it has a gap.

    A text's value is its hash.
    """
    values, known = cell_keys(rows.columns[feature]), rows.observed(feature)
    values = values if known.all() else values[known]
    if not len(values):
        return np.inf, -np.inf, True
    return values.min(), values.max(), len(values) < len(rows)


def constant_columns(schema: Schema, extremes: Array) -> Iterator[Finding]:
    """Find the columns that never vary, from the `column_extremes` (chunks, features, 3).

    One value beside gaps is no constant, since the gaps can tell the classes apart.
    """
    lows, highs = extremes[..., 0].min(axis=0), extremes[..., 1].max(axis=0)
    for column, low, high, gaps in zip(schema.features, lows, highs, extremes[..., 2].max(axis=0)):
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


def sentinel_columns(table: ParsedTable, schema: Schema) -> Iterator[Finding]:
    """Find the numbers and dates, such as -999, that seem to stand for a missing value."""
    for column in schema.features:
        for text, n_rows in sentinels(table, column.name, column, schema.missing):
            message = (
                f"Column {shown(column.name)} is {text} in {counted(n_rows, 'row')}, unlike its "
                f"other values. If that marks a missing value, pass {missing_flag(text)}."
            )
            yield Finding("sentinel", message, column.name, details={"value": text, "rows": n_rows})
