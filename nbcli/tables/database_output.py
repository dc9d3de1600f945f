"""Writing rows to a database's table: all of them, or none."""

import itertools
from collections.abc import Callable, Collection, Iterable
from datetime import date, datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

import pyarrow as pa
import sqlalchemy as sa

from nbcli.core.arrays import slices
from nbcli.support.errors import DataError, listed, shown
from nbcli.support.frozen import frozen
from nbcli.tables.databases import Database, split_name

INSERT_ROWS = 5_000

# In the others, CREATE and DROP cannot be undone, so a failure would leave half of the work.
_TRANSACTIONAL_DDL = ("postgresql", "sqlite", "mssql")


@frozen
class OutputTable:
    """A table to write. `if_exists` is fail, append or replace."""

    database: Database
    name: str
    if_exists: str

    def check(self) -> None:
        """Refuse, before any work is done, a database out of reach or a table that must stay."""
        if self.database.file is None or self.database.file.exists():
            with self.database.transaction(writes=False) as connection:
                self._existing(connection)

    def write(self, batches: Iterable[Any], source_types: dict[str, set[Any]]) -> int:
        """Write Arrow batches in one transaction, and count the rows.

        A column of text that was read in one of `source_types` gets that type back, for joins.
        """
        batches = iter(batches)
        first, n_rows = next(batches), 0
        kinds, parsers = zip(*(self._type(f, source_types.get(f.name, ())) for f in first.schema))
        with self.database.transaction(writes=True) as connection:
            table = self._prepared(connection, first.schema.names, kinds)
            for batch in itertools.chain([first], batches):
                for rows in slices(batch.num_rows, INSERT_ROWS):
                    _insert(connection, table, zip(*map(_values, batch[rows].columns, parsers)))
                n_rows += batch.num_rows
        return n_rows

    def _existing(self, connection: sa.Connection) -> dict[str, Any] | None:
        """Give the type of each column of the table, if it exists and may be changed."""
        inspector = sa.inspect(connection)
        schema, name = split_name(inspector, self.name)
        if not inspector.has_table(name, schema):
            return None
        if self.if_exists == "fail":
            raise DataError(
                f"Table {shown(self.name)} exists in {self.database.name}, and is unchanged.",
                hint="Pass --if-exists append or --if-exists replace, or name another table.",
            )
        return {column["name"]: column["type"] for column in inspector.get_columns(name, schema)}

    def _prepared(self, connection: sa.Connection, names: list[str], kinds: Any) -> sa.Table:
        """Create the table, or empty it, or check that rows can be added to it."""
        schema, name = split_name(sa.inspect(connection), self.name)
        limit = connection.dialect.max_identifier_length
        for long in (text for text in (name, *names) if len(text.encode()) > limit):
            message = f"The name {shown(long)} is over {self.database.dialect}'s {limit} bytes."
            raise DataError(message, "Shorten it, or write a file.")
        if len(set(names)) < len(names):
            raise DataError("Two columns of the predictions have one name.", "Write a file.")
        columns = (
            sa.Column(column, kind, key=f"c{i}", quote=True)
            for i, (column, kind) in enumerate(zip(names, kinds))
        )
        table = sa.Table(name, sa.MetaData(), *columns, schema=schema)
        existing, wanted = self._existing(connection), dict(zip(names, kinds))
        if existing is not None and self.if_exists == "append":
            if absent := [shown(column) for column in names if column not in existing]:
                raise DataError(
                    f"Table {shown(self.name)} has no column {listed(absent)}, and is unchanged.",
                    hint="Add it, or pass --if-exists replace.",
                )
        elif existing is not None and _python_types(existing) == _python_types(wanted):
            connection.execute(table.delete())  # which keeps its indexes, grants and views
        elif self.database.dialect not in _TRANSACTIONAL_DDL:
            raise DataError(
                f"{self.database.dialect} cannot undo the creation of a table if writing fails.",
                hint=f"Create it with the columns {listed(names, 20)}, and pass --if-exists.",
            )
        else:
            if existing is not None:
                table.drop(connection)
            table.create(connection)
        return table

    def _type(self, field: Any, seen: Collection[Any]) -> tuple[Any, Callable[[str], Any] | None]:
        """Choose a column's SQL type, and the function that reads its cells if they are text."""
        types = pa.types
        if not types.is_string(field.type) and not types.is_large_string(field.type):
            return sa.BigInteger() if types.is_integer(field.type) else sa.Double(), None
        choices: list[tuple[Any, Any, Any]] = [
            (types.is_signed_integer, sa.BigInteger(), int),
            (lambda kind: types.is_floating(kind) or types.is_integer(kind), sa.Double(), float),
        ]
        if self.database.dialect != "sqlite":  # which has no such types
            has_zone = any(getattr(kind, "tz", None) for kind in seen)
            choices += [
                (types.is_decimal, sa.Numeric(), Decimal),
                (types.is_boolean, sa.Boolean(), "True".__eq__),
                (types.is_date, sa.Date(), date.fromisoformat),
                (types.is_timestamp, sa.DateTime(has_zone), datetime.fromisoformat),
                (pa.uuid().equals, sa.Uuid(), UUID),
            ]
        fitting = ((kind, parse) for test, kind, parse in choices if seen and all(map(test, seen)))
        return next(fitting, (sa.UnicodeText(), str))


def _python_types(kinds: dict[str, Any]) -> dict[str, type] | None:
    try:
        return {name: kind.python_type for name, kind in kinds.items()}
    except NotImplementedError:  # a type that SQLAlchemy does not know
        return None


def _values(column: Any, parse: Callable[[str], Any] | None) -> list[Any]:
    """Give a column's cells in Python's types. An empty cell and NaN become NULL."""
    if parse:
        return [parse(cell) if cell else None for cell in column.to_pylist()]
    return [cell if cell == cell else None for cell in column.to_pylist()]


def _insert(connection: sa.Connection, table: sa.Table, rows: Iterable[tuple[Any, ...]]) -> None:
    if connection.dialect.driver != "psycopg":
        keys = table.columns.keys()
        connection.execute(table.insert(), [dict(zip(keys, row)) for row in rows])
        return
    from psycopg import sql

    # COPY saves PostgreSQL a statement for each row.
    name = sql.Identifier(*filter(None, (table.schema, table.name)))
    columns = sql.SQL(", ").join(sql.Identifier(column.name) for column in table.columns)
    cursor: Any = connection.connection.cursor()
    with cursor, cursor.copy(sql.SQL("COPY {} ({}) FROM STDIN").format(name, columns)) as copy:
        for row in rows:
            copy.write_row(row)
