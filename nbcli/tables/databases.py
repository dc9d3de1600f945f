"""Connecting to a database through SQLAlchemy, and reading a table or a query in batches."""

import json
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import UUID

import pyarrow as pa
import sqlalchemy as sa

from nbcli.support.errors import DataError, UsageError, import_extra, shown, suggestion

BATCH_CELLS = 200_000
FIRST_BATCH_ROWS = 100  # before the number of columns is known
CONNECT_SECONDS = 10

_READ_ONLY = {
    "postgresql": "SET TRANSACTION READ ONLY",
    "mysql": "SET SESSION TRANSACTION READ ONLY",
    "mariadb": "SET SESSION TRANSACTION READ ONLY",
}


class Database:
    """A database at a URL. Its `name` has no user, password or parameters, and may be shown."""

    def __init__(self, address: str) -> None:
        scheme = address.partition(":")[0]
        try:
            # Otherwise a part of the password would be taken for the host, and shown.
            if not scheme.startswith("sqlite") and re.search(r"@.*@|\?.*=.*@", address, re.DOTALL):
                raise ValueError
            url = sa.make_url(re.sub("^postgres:", "postgresql:", address))
        except (ValueError, sa.exc.ArgumentError):
            raise UsageError(
                f"The {scheme} URL cannot be read. It is not shown, as it may hold a password.",
                hint="Write it as postgresql://user:password@host:5432/database or "
                "sqlite:///file.db. In a user or a password, write @ as %40 and ? as %3F.",
            ) from None
        self.url, self.dialect = url, url.get_backend_name()
        port = f":{url.port}" if url.port else ""
        self.name = f"{url.drivername}://{url.host or ''}{port}/{url.database or ''}"
        self.file = Path(url.database or "") if self.dialect == "sqlite" else None

    @contextmanager
    def transaction(self, writes: bool) -> Iterator[sa.Connection]:
        """Open a transaction. One that `writes` is committed if its block ends without an error."""
        action = f"{'write to' if writes else 'read'} {self.name}"
        try:
            engine = self._engine(writes)
            driver_error = engine.dialect.loaded_dbapi.Error
        except (ImportError, sa.exc.ArgumentError) as error:
            hint = f"Install SQLAlchemy's driver for {self.url.drivername}, or check the URL."
            raise DataError(f"Cannot {action}: {self._reason(error)}.", hint) from None
        try:
            with engine.connect() as connection:
                if self.dialect == "sqlite":  # whose driver would begin only at the first INSERT
                    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
                elif not writes and self.dialect in _READ_ONLY:
                    connection.exec_driver_sql(_READ_ONLY[self.dialect])
                yield connection
                if writes:
                    connection.commit()
        except (sa.exc.SQLAlchemyError, driver_error, UnicodeError) as error:
            hint = "No row was written." if writes else ""
            raise DataError(f"Cannot {action}: {self._reason(error)}.", hint) from None

    def _engine(self, writes: bool) -> sa.Engine:
        url = self.url
        if url.drivername in ("postgresql", "postgresql+psycopg"):
            import_extra("psycopg", "postgres", "PostgreSQL")
            url = url.set(drivername="postgresql+psycopg")
            url = url.set(query={"connect_timeout": str(CONNECT_SECONDS), **url.query})
        elif self.file is not None:
            if not (self.file.is_file() or (writes and url.database not in (None, "", ":memory:"))):
                hint = "Three slashes precede a relative path, and four an absolute one."
                raise DataError(f"There is no SQLite file at {self.name}.", hint)
            mode = {"mode": "rwc" if writes else "ro", "uri": "true"}
            url = url.set(database=self.file.absolute().as_uri()).update_query_dict(mode)
        return sa.create_engine(url, poolclass=sa.NullPool)

    def _reason(self, error: Exception) -> str:
        """Give the first line of a driver's error. Later lines quote the query or the rows."""
        text = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
        secrets = [self.url.password, *self.url.normalized_query.get("password", ())]
        for secret in filter(None, secrets):
            text = text.replace(secret, "***")
        if text in ("not authorized", "authorization denied"):
            return "a query may only read"
        return text.rstrip(".")[:300]

    def batches(self, table: str | None, query: str | None) -> Generator[Any, None, None]:
        """Yield the rows of a table or of a query as Arrow batches, from a server-side cursor."""
        if query is not None and self.dialect not in (*_READ_ONLY, "sqlite"):
            raise DataError(
                f"nbcli cannot make a query read-only in {self.dialect}, so it runs none there.",
                hint="Create a view, and name it with --table.",
            )
        with self.transaction(writes=False) as connection:
            options = {"stream_results": True}
            result: Any
            if query is None:
                schema, name = self._existing(connection, table)
                everything = sa.select(sa.text("*")).select_from(sa.table(name, schema=schema))
                result = connection.execute(everything, execution_options=options)
            else:
                if self.dialect == "sqlite":
                    connection.connection.set_authorizer(_no_other_files)
                options["no_parameters"] = True  # so that % and :name are the query's own
                result = connection.exec_driver_sql(query, execution_options=options)
            with result:
                names, size = list(result.keys()), FIRST_BATCH_ROWS
                while rows := result.fetchmany(size):
                    yield pa.record_batch([_array(cells) for cells in zip(*rows)], names=names)
                    size = BATCH_CELLS // len(names) + 1

    def _existing(self, connection: sa.Connection, table: str | None) -> tuple[str | None, str]:
        inspector = sa.inspect(connection)
        schema, name = split_name(inspector, table or "")
        if table is not None and inspector.has_table(name, schema):
            return schema, name
        known = [*inspector.get_table_names(schema), *inspector.get_view_names(schema)]
        hint = suggestion(name, known) if known else "It has no tables."
        if table is None:
            raise UsageError(f"{self.name} is a database, so it needs --table or --query.", hint)
        raise DataError(f"{self.name} has no table {shown(table)}.", hint)


def split_name(inspector: sa.Inspector, table: str) -> tuple[str | None, str]:
    """Split schema.table, if there is such a schema. Otherwise a dot is part of the name."""
    schema, dot, name = table.partition(".")
    if dot and schema in inspector.get_schema_names():
        return sa.quoted_name(schema, True), sa.quoted_name(name, True)
    return None, sa.quoted_name(table, True)


def _no_other_files(action: int, *_: Any) -> int:
    """Refuse ATTACH and VACUUM INTO, which create a file even on a read-only connection."""
    import sqlite3

    return sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_ATTACH else sqlite3.SQLITE_OK


def _array(cells: Sequence[Any]) -> Any:
    """Convert a column of a driver's values. Mixed or unusual types become text.

    Moments are put in UTC, so that the zone of the connection changes no result.
    """
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {UUID}:
        return pa.array([cell and cell.bytes for cell in cells], pa.uuid())
    if kinds <= {int, float} or (
        len(kinds) == 1 and kinds <= {str, bool, Decimal, date, datetime, timedelta}
    ):
        with suppress(pa.ArrowException, OverflowError, TypeError):
            array = pa.array(cells)
            return array.cast(pa.timestamp("us", "UTC")) if getattr(array.type, "tz", "") else array
    return pa.array([_text(cell) for cell in cells], pa.string())


def _text(cell: Any) -> str | None:
    if cell is None or cell != cell:
        return None
    if isinstance(cell, dict | list):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return cell.hex() if isinstance(cell, bytes | memoryview) else str(cell)
