"""Data that comes from SQL: a database's table or query, or a query on files."""

from collections.abc import Generator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nbcli.settings import Settings
from nbcli.support.errors import DataError, UsageError, import_extra, shown
from nbcli.support.messages import progress
from nbcli.support.urls import is_url
from nbcli.tables.sources import BatchSource

if TYPE_CHECKING:
    from nbcli.tables.databases import Database


class Query(str):
    """Rows from SQL. It stands among the names of files, as a name with no password or query.

    `files` are the local files that it reads. `types` has the Arrow types seen in each column.
    """

    source: BatchSource
    files: list[str]
    table: str | None
    types: dict[str, set[Any]]

    @classmethod
    def of(cls, name: str, source: BatchSource, files: list[str], table: str | None) -> "Query":
        """Make one that a model file knows by its `name`, and messages by that of its `source`."""
        query = cls(name)
        query.source = BatchSource(source.name, partial(query._read, source))
        query.files, query.table, query.types = files, table, {}
        return query

    def _read(self, source: BatchSource) -> Generator[Any, None, None]:
        with closing(source.batches()) as batches, progress("Querying", None, "rows") as advance:
            for batch in batches:
                for name, column in zip(batch.schema.names, batch.columns):
                    if column.null_count < len(column):
                        self.types.setdefault(name, set()).add(column.type)
                advance(batch.num_rows)
                yield batch
        if not self.types:
            raise DataError(f"{source.name} has no rows with values.", "Check the table or query.")


def database_at(address: str) -> "Database":
    """Parse a database's URL. This connects nowhere."""
    import_extra("sqlalchemy", "postgres" if address.startswith("postgres") else "db", "A database")
    from nbcli.tables.databases import Database

    return Database(address)


def queries(data: Sequence[str], settings: Settings, folder: Path) -> list[Query]:
    """Give the `table` or `query` of each database in `data`, or with none the query on files."""
    table, query = settings.table, settings.query
    if table is not None and query is not None:
        raise UsageError("--table and --query each say what to read, so leave one of them out.")
    what = "The query's result" if table is None else f"Table {shown(table)}"
    if not data and query is not None:
        import_extra("duckdb", "duckdb", "--query on files")
        from nbcli.tables import file_queries

        named = file_queries.named_files(query, folder)
        source = BatchSource(what, partial(file_queries.batches, query, folder, settings))
        files = [file for matches in named.values() for file in matches]
        return [Query.of(f"duckdb://{','.join(named)}", source, files, None)]
    data = [f"sqlite:///{name}" if _is_sqlite_file(name) else name for name in data]
    if not data or not all(map(is_url, data)):
        raise UsageError(
            f"{'--query' if table is None else '--table'} needs a database's URL as DATA, such as "
            "sqlite:///bank.db, and no files beside it.",
            hint="To query files, leave out DATA, and name them in the query: "
            "--query \"select * from 'loans.csv'\".",
        )
    found = []
    for database in map(database_at, data):
        source = BatchSource(f"{what} in {database.name}", partial(database.batches, table, query))
        files = [str(database.file)] if database.file else []
        found.append(Query.of(database.name, source, files, table))
    return found


def _is_sqlite_file(name: str) -> bool:
    if is_url(name) or not Path(name).is_file():
        return False
    with Path(name).open("rb") as stream:
        return stream.read(16) == b"SQLite format 3\0"
