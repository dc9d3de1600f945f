"""`predict -o URL --output-table`: predictions as the rows of a database's table."""

import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nbcli.cells import arrow
from nbcli.explaining.fields import Labels, Layout
from nbcli.explaining.listing import Listing
from nbcli.support.errors import UsageError, counted, shown
from nbcli.support.messages import notice
from nbcli.tables.queries import Query, database_at


class TableWriter:
    """Writes predictions to a table, which is checked before any of the `inputs` is read."""

    def __init__(
        self, address: str | None, name: str | None, if_exists: str | None, inputs: Sequence[str]
    ) -> None:
        if not (name and address and "://" in address):
            raise UsageError(
                "Writing to a database takes both its URL and a table's name.",
                hint="For example: -o sqlite:///bank.db --output-table scores.",
            )
        database = database_at(address)
        from nbcli.tables.database_output import OutputTable

        self._queries = [source for source in inputs if isinstance(source, Query)]
        for query in self._queries:
            is_same = query == database.name or any(
                database.file and database.file.resolve() == Path(file).resolve()
                for file in query.files
            )
            if is_same and name.casefold() == (query.table or "").casefold():
                message = f"The output would change {shown(name)}, which this command also reads."
                raise UsageError(message, "Name another table.")
        self._table = OutputTable(database, name, if_exists or "fail")
        self._table.check()

    def write(self, layout: Layout, listings: Iterable[Listing]) -> None:
        """Write all rows or none. Kept columns that came from SQL keep their types."""

        def batch(listing: Listing) -> Any:
            names, columns = zip(*layout.table(listing))
            return pa.record_batch(list(map(_array, columns)), names=list(names))

        batches = map(batch, listings)
        first, carried = next(batches), layout.request.carried
        kept = first.schema.names[bool(layout.request.top) :]  # after `row`, and maybe renamed
        types = {
            name: {kind for query in self._queries for kind in query.types.get(source, ())}
            for name, source in zip(kept, carried)
        }
        n_rows = self._table.write(itertools.chain([first], batches), types)
        table, database = shown(self._table.name), self._table.database.name
        notice(f"Wrote {counted(n_rows, 'row')} to {table} in {database}.")


def _array(column: Any) -> Any:
    if isinstance(column, Labels):
        return arrow.take(arrow.strings(column.names), column.codes)
    return pa.array(column) if isinstance(column, np.ndarray) else column
