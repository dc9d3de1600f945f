"""A query on files, which DuckDB runs with no extensions and no network."""

import glob
import re
import tempfile
from collections.abc import Generator
from datetime import timedelta
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from nbcli.settings import Settings, changed, flag
from nbcli.support.errors import DataError, UsageError, shown

BATCH_ROWS = 16_384

_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
}
# DuckDB would also detect booleans and zones, which turns the label yes into True, and drops the
# offset of a time. As text, they are read as in any other file.
_CSV_TYPES = ["BIGINT", "HUGEINT", "DOUBLE", "DATE", "TIMESTAMP", "VARCHAR"]
_CSV_OPTIONS = {
    "delimiter": "delim",
    "quote": "quote",
    "escape": "escape",
    "decimal": "decimal_separator",
    "encoding": "encoding",
}
_MARKS = {"tab": "\t", "space": " ", "none": ""}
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
    for name in changed(settings, ["sheet", "skip_rows", "skip_footer"]):
        hint = "Give read_csv its own options in the query, such as read_csv('a.csv', skip=2)."
        raise UsageError(f"{flag(name)} does not apply to the files of a query.", hint)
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
            connection.execute(f"SET file_search_path = {_literal(str(folder))}")
            if "read_csv_auto" not in query.lower():
                _define_csv_reader(connection, query, folder, settings)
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
        is_text = "VARCHAR" in reason
        hint = "If a column of numbers has a mark such as NA, pass --missing NA." if is_text else ""
        raise DataError(f"The query failed: {reason}.", hint) from None


def _define_csv_reader(connection: Any, query: str, folder: Path, settings: Settings) -> None:
    """Redefine read_csv_auto, which DuckDB calls for a CSV file that is named as a table."""
    given = changed(settings, list(_CSV_OPTIONS))
    values = {_CSV_OPTIONS[name]: _MARKS.get(value, value) for name, value in given.items()}
    values |= {"auto_type_candidates": _CSV_TYPES, "nullstr": ["", "?", *settings.missing]}
    options = ", ".join(f"{name} = {_literal(value)}" for name, value in values.items())
    options += f", header = {not settings.no_header}"
    arguments = {"".join(rest) for bracket, *rest in _WORDS.findall(query) if bracket}
    cases = {"dateformat": "", "timestampformat": ""}
    for name, files in named_files(query, folder).items():
        if name not in arguments and re.search(r"\.[ct]sv(\.gz|\.zst)?$", name, re.IGNORECASE):
            for option, form in _date_formats(connection, name, files, options, settings).items():
                cases[option] += f"WHEN {_literal(name)} THEN {_literal(form)} "
    options += "".join(f", {key} = CASE path {c}ELSE 'auto' END" for key, c in cases.items() if c)
    connection.execute(
        "CREATE MACRO read_csv_auto(path) AS TABLE "
        f"FROM read_csv(path, {options}, sample_size = -1, union_by_name = true)"
    )


def _date_formats(
    connection: Any, name: str, files: list[str], options: str, settings: Settings
) -> dict[str, str]:
    """Settle the order of day and month in a file's dates, where DuckDB would only guess."""
    sniffing = f"SELECT DateFormat, TimestampFormat, Columns FROM sniff_csv(?, {options})"
    *forms, columns = connection.execute(sniffing, files[:1]).fetchone()
    found = {}
    for kind, form in zip(("DATE", "TIMESTAMP"), forms):
        names = [column["name"] for column in columns if column["type"] == kind]
        if not (names and form) or form.startswith("%Y"):
            continue
        option = f"{kind.lower()}format"
        if settings.date_order:
            parts = {"d": "%d", "m": "%m", "y": "%Y" if "%Y" in form else "%y"}
            form = form[2].join(parts[letter] for letter in settings.date_order) + form[8:]
        else:
            days = ", ".join(f"day({_identifier(column)})" for column in names)
            rows = f"read_csv({_literal(files)}, {options}, {option} = {_literal(form)})"
            proof = f"SELECT 1 FROM {rows} WHERE greatest({days}) > 12 LIMIT 1"
            if "%y" in form or not connection.execute(proof).fetchall():
                raise DataError(
                    f"{name}: the dates in column {shown(names[0])} can be read in several orders.",
                    hint="Pass --date-order dmy or mdy.",
                )
        found[option] = form
    return found


def _literal(value: str | list[str]) -> str:
    """Write a constant, for a macro, in which no value can be bound."""
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    return "'" + value.replace("'", "''") + "'"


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
