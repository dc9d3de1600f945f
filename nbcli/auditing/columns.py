"""The faults of whole columns: constants, and markers of a missing value."""

from collections.abc import Iterator

import numpy as np

from nbcli.auditing.findings import Finding
from nbcli.columns.profile.sentinels import sentinels
from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array
from nbcli.core.duplicates import cell_keys
from nbcli.core.rows import Rows
from nbcli.support.errors import counted, missing_flag, quoted, shown
from nbcli.tables.table import ParsedTable


def varying(first: Rows, rows: Rows) -> Array:
    """Tell for each feature whether some row differs from the `first` row of the table."""
    pairs = zip(map(cell_keys, first.columns), map(cell_keys, rows.columns))
    return np.array([((a != b) & ((a == a) | (b == b))).any() for a, b in pairs])  # NaN equals NaN


def constant_columns(schema: Schema, first: Rows, varies: Array) -> Iterator[Finding]:
    """Describe the columns that never vary. One value beside gaps does, as the gaps may matter."""
    for j in np.flatnonzero(~varies).tolist():
        column, state = schema.features[j], "has the same text"
        if not first.observed(j)[0]:
            state = "is empty"
        elif column.type != "text":
            cell = first.array(j).item()
            state = f"is {shown(column.values[cell] if column.values else column.show(cell))}"
        message = (
            f"Column {shown(column.name)} {state} in every row, so it says nothing. If it should "
            f"vary, check the export; otherwise pass --ignore {quoted(column.name)}."
        )
        yield Finding("constant", message, column.name)


def sentinel_columns(table: ParsedTable, schema: Schema) -> Iterator[Finding]:
    """Find the numbers and dates, such as -999, that seem to stand for a missing value."""
    for column in schema.features:
        for code, n_rows in sentinels(table, column.name).items():
            text = column.show(code)
            message = (
                f"Column {shown(column.name)} is {text} in {counted(n_rows, 'row')}, unlike its "
                f"other values. If that marks a missing value, pass {missing_flag(text)}."
            )
            yield Finding("sentinel", message, column.name, details={"value": text, "rows": n_rows})
