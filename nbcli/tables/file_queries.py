"""A query on files, which DuckDB runs with no extensions and no network.

A CSV file that the query names as a table is parsed by nbcli first, and DuckDB reads a clean copy.
So titles, totals, encodings and the flags for reading are handled as in any other command.
"""

import glob
import re
import tempfile
from collections.abc import Generator
from datetime import timedelta
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
from duckdb import ConstantExpression as Constant
from pyarrow import csv

from nbcli.settings import READING, Settings, changed
from nbcli.support.errors import DataError, shown
from nbcli.support.parallel import workers
from nbcli.tables.table import open_table

BATCH_ROWS = 16_384

_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
}
# DuckDB would also detect booleans and zones, which turns the label yes into True, and drops the
# offset of a time. As text, they are read as in any other file.
_CSV_TYPES = ["BIGINT", "HUGEINT", "DOUBLE", "DATE", "TIMESTAMP", "VARCHAR"]
_WORDS = re.compile(
    r"""--[^\n]*|/\*.*?\*/|([(\[]\s*)?(?:'((?:[^']|'')*)'|"([^"]*)"|([\w./]+))""", re.DOTALL
)


def named_files(query: str, folder: Path) -> dict[str, list[str]]:
    """Find the files that a query names, by the name or pattern that stands for them."""
    found = {}
    for _, *spellings in _WORDS.findall(query):
        name = "".join(spellings).replace("''", "'")
        if re.search(r"\.\w+$", name):
            pattern = str(Path(glob.escape(str(folder)), Path(name).expanduser()))
            found[name] = sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207
    return {name: files for name, files in found.items() if files}


def batches(query: str, folder: Path, settings: Settings) -> Generator[Any, None, None]:
    """Yield the rows of one SELECT as Arrow batches. Its files are looked for in `folder`."""
    query = re.sub(r"(?i)\bread_csv_auto(?=\s*\()", "read_csv", query)  # its synonym stays DuckDB's
    try:
        with (
            tempfile.TemporaryDirectory(prefix="nbcli-") as spill,
            duckdb.connect(config=_CONFIG | {"temp_directory": spill}) as connection,
        ):
            kinds = [statement.type for statement in connection.extract_statements(query)]
            if kinds != [duckdb.StatementType.SELECT]:
                raise DataError("--query must be one SELECT, since a query may only read.")
            connection.execute("SET python_enable_replacements = false; SET TimeZone = 'UTC'")
            connection.execute("SET enable_progress_bar = false")
            connection.execute(f"SET file_search_path = {Constant(str(folder))}")
            copies = _clean_copies(query, folder, Path(spill), settings)
            _define_csv_reader(connection, copies, settings)
            connection.execute("SET lock_configuration = true")
            for batch in connection.sql(query).to_arrow_reader(BATCH_ROWS):
                yield pa.record_batch(list(map(_plain, batch.columns)), names=batch.schema.names)
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        reason = " ".join(str(error).partition("\n\n")[0].split()).rstrip(".")[:400]
        if "extension" in reason.lower():  # its text may quote a signed URL
            raise DataError(
                "The query needs an extension of DuckDB, and nbcli fetches none.",
                hint="A query reads local CSV, Parquet and JSON files. Copy or convert any others.",
            ) from None
        hint = "If numbers were read as text, pass --missing NA or --decimal ',' as they need."
        raise DataError(f"The query failed: {reason}.", hint * ("VARCHAR" in reason)) from None


def _clean_copies(query: str, folder: Path, spill: Path, settings: Settings) -> dict[str, str]:
    """Copy each CSV file or pattern that is no function's argument, with its cells as typed."""
    words = (rest for bracket, *rest in _WORDS.findall(query) if not bracket)
    tables, copies = {"".join(word).replace("''", "'") for word in words}, {}
    as_typed = Settings(**changed(settings, READING), keep=("*",))
    for i, (name, files) in enumerate(named_files(query, folder).items()):
        if name in tables and re.search(r"\.[ct]sv(\.gz|\.zst)?$", name, re.IGNORECASE):
            copies[name] = str(spill / f"{i}.csv")
            with workers(settings.jobs) as pool, open_table(files, as_typed, pool) as table:
                schema = pa.schema([(column, pa.large_string()) for column in table.names])
                options = csv.WriteOptions(delimiter=";")
                with csv.CSVWriter(copies[name], schema, write_options=options) as writer:
                    for batch in table.batches():
                        writer.write(pa.table(list(map(batch.text, table.names)), schema=schema))
    return copies


def _define_csv_reader(connection: Any, copies: dict[str, str], settings: Settings) -> None:
    """Redefine read_csv_auto, which DuckDB calls for a CSV file that is named as a table."""
    options = (
        "delim = ';', quote = '\"', escape = '\"', header = true, skip = 0, sample_size = -1, "
        f"decimal_separator = {Constant(settings.decimal or '.')}, "
        f"nullstr = {Constant(['', '?', *settings.missing])}, "
        f"auto_type_candidates = {Constant(_CSV_TYPES)}"
    )
    cases = "WHEN '' THEN ''"
    for name, copy in copies.items():
        arguments = f"{Constant(copy)}, {options}"
        arguments += _date_formats(connection, name, arguments, settings.date_order)
        cases += f" WHEN {Constant(name)} THEN {Constant(f'FROM read_csv({arguments})')}"
    reading = f"CASE path {cases} ELSE error('There is no file ' || path) END"
    connection.execute(f"CREATE MACRO read_csv_auto(path) AS TABLE FROM query({reading})")


def _date_formats(connection: Any, name: str, arguments: str, order: str | None) -> str:
    """Give the arguments that settle the order of day and month, where DuckDB would only guess."""
    sniffing = f"SELECT DateFormat, TimestampFormat, Columns FROM sniff_csv({arguments})"
    *forms, columns = connection.execute(sniffing).fetchone()
    found = ""
    for kind, form in zip(("DATE", "TIMESTAMP"), forms):
        names = [column["name"] for column in columns if column["type"] == kind]
        if not (names and form) or form.startswith("%Y"):
            continue
        if order:
            parts = {"d": "%d", "m": "%m", "y": "%Y" if "%Y" in form else "%y"}
            form = form[2].join(parts[letter] for letter in order) + form[8:]
        found += (option := f", {kind}FORMAT = {Constant(form)}")
        days = ", ".join(f"day({_identifier(column)})" for column in names)
        proof = f"FROM read_csv({arguments}{option}) WHERE greatest({days}) > 12 LIMIT 1"
        if not order and ("%y" in form or not connection.execute(proof).fetchall()):
            raise DataError(
                f"{name}: the dates in column {shown(names[0])} can be read in several orders.",
                hint="Pass --date-order dmy, mdy or ymd.",
            )
    return found


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _plain(array: Any) -> Any:
    """Turn SQL's intervals into durations, with 30 days to a month as in DuckDB."""
    if not pa.types.is_interval(array.type):
        return array
    spans = [
        span and timedelta(30 * span.months + span.days, microseconds=span.nanoseconds / 1000)
        for span in array.to_pylist()
    ]
    return pa.array(spans, pa.duration("us"))
