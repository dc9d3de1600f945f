"""What differs between DuckDB, PostgreSQL and SQLite. sqlglot quotes every name and text."""

from collections.abc import Iterable
from typing import Any

import sqlglot
from sqlglot import exp

from nbcli.core.arrays import Array
from nbcli.support.errors import UsageError, shown

#: Stands for the log of zero, which SQL cannot write. Sums of it stay finite.
LOWEST = -1e290


def number(value: float) -> str:
    """Write a float in full. Its exponent makes it a double rather than a decimal.

    >>> number(0.25), number(-1e-7), number(float("-inf"))
    ('0.25e0', '(-1e-07)', '(-1e+290)')
    """
    text = repr(max(float(value), LOWEST) + 0.0)
    text = text if "e" in text else f"{text.removesuffix('.0')}e0"
    return f"({text})" if text[0] == "-" else text


def _digits(values: Array) -> list[str]:
    return list(map(repr, values.clip(LOWEST).tolist()))


class DuckDB:
    """The SQL of DuckDB, from which the others differ."""

    name = "duckdb"
    title = "DuckDB"
    barrier = ""  # ends a step, so that the engine does not copy its expressions into later ones
    most_columns = 5_000
    lowers_names = False  # whether a name that is not quoted stands for its lower case
    double_type = "DOUBLE"
    array = "CAST('[{}]' AS DOUBLE[])"
    search = "REGEXP_MATCHES({}, '[{}]')"
    collation = ""  # compares texts by their bytes

    def identifier(self, name: str) -> str:
        """Quote the name of a column."""
        return exp.to_identifier(name, quoted=True).sql(self.name)

    def string(self, text: str) -> str:
        """Quote a text."""
        return exp.Literal.string(text).sql(self.name)

    def table(self, name: str) -> str:
        """Write a table's name, which may have a schema. What is no such name is quoted whole."""
        try:
            parts: list[Any] = sqlglot.parse_one(name, into=exp.Table, dialect=self.name).parts
        except sqlglot.errors.SqlglotError:
            parts = []
        is_name = all(isinstance(part, exp.Identifier) for part in parts)
        if not is_name or ".".join(part.sql(self.name, comments=False) for part in parts) != name:
            parts = [exp.Identifier(this=name, quoted=True)]
        if not name or "\0" in name:
            raise UsageError(f"--table cannot be {shown(name)}.", "Name the table of new rows.")
        names = (p.name.lower() if self.lowers_names and not p.quoted else p.name for p in parts)
        return ".".join(map(self.identifier, names))

    def double(self, value: str) -> str:
        """Make a value a double."""
        return f"CAST({value} AS {self.double_type})"

    def greatest(self, values: Iterable[str]) -> str:
        """Take the highest of some values."""
        first, *rest = values
        return f"GREATEST({', '.join([first, *rest])})" if rest else first

    def item(self, values: Array, index: str) -> str:
        """Look up a constant array of floats at an index that starts from 0."""
        return f"{self.array.format(','.join(_digits(values)))}[{index} + 1]"

    def has(self, text: str, characters: str) -> str:
        """Test whether a text has any character of a class such as 0-9 or ^a-z."""
        return self.search.format(text, characters)

    def read_text(self, cell: str) -> str:
        """Read a cell of any type as text."""
        return f"CAST({cell} AS TEXT){self.collation}"

    def read_number(self, cell: str, from_text: bool) -> str:
        """Read a numeric cell, as NULL if it is missing and as 1e300 if it is unreadable.

        A 32-bit float is read by its digits. With `from_text`, so is a text that is a number.
        """
        text = f"TRY_CAST(NULLIF(CAST({cell} AS TEXT), '') AS DOUBLE)"
        of_text = f"COALESCE({text}, 1e300)" if from_text else "1e300"
        return (
            f"NULLIF(CASE WHEN TYPEOF({cell}) = 'FLOAT' THEN {text} "
            f"WHEN TYPEOF({cell}) <> 'VARCHAR' THEN CAST({cell} AS DOUBLE) "
            f"WHEN CAST({cell} AS TEXT) <> '' THEN {of_text} END, CAST('NaN' AS DOUBLE))"
        )

    def read_seconds(self, cell: str, refuses_zones: bool) -> str:
        """Read a date as seconds since 1970, or a time of day or a duration as seconds, with NULL
        and 1e300 as in `read_number`. One with a time zone is in UTC, or else unreadable."""
        return self._seconds(cell, f"EPOCH({cell})", f"TYPEOF({cell})", refuses_zones)

    def _seconds(self, cell: str, seconds: str, kind: str, refuses_zones: bool) -> str:
        is_read = f"{seconds} IS NOT NULL"
        if refuses_zones:
            is_read += f" AND LOWER({kind}) NOT LIKE '%with time zone'"
        return f"CASE WHEN {is_read} THEN {seconds} WHEN {cell} IS NOT NULL THEN 1e300 END"


class PostgreSQL(DuckDB):
    """The SQL of PostgreSQL 12 and later."""

    name = "postgres"
    title = "PostgreSQL"
    barrier = "OFFSET 0"
    most_columns = 1_600
    lowers_names = True
    double_type = "DOUBLE PRECISION"
    array = "(CAST('{{{}}}' AS DOUBLE PRECISION[]))"
    search = "{} ~ '[{}]'"
    collation = ' COLLATE "C"'

    def read_number(self, cell: str, from_text: bool) -> str:
        text = f"CAST({cell} AS TEXT)"
        is_text = f"CAST(PG_TYPEOF({cell}) AS TEXT) ~ 'text|character'"
        return (
            f"CASE WHEN {text} IN ('', 'NaN') THEN NULL "
            + ("" if from_text else f"WHEN {is_text} AND {cell} IS NOT NULL THEN 1e300 ")
            + f"WHEN {text} !~ '^-?[0-9]+([.][0-9]+)?([eE][-+]?[0-9][0-9]?)?$' THEN 1e300 "
            f"ELSE {self.double(text)} END"
        )

    def read_seconds(self, cell: str, refuses_zones: bool) -> str:
        seconds = self.double(f"EXTRACT(EPOCH FROM {cell})")
        return self._seconds(cell, seconds, f"CAST(PG_TYPEOF({cell}) AS TEXT)", refuses_zones)


class SQLite(DuckDB):
    """The SQL of SQLite 3.35 and later, with its mathematical functions.

    It has no arrays, so a constant one is a string of bytes with fields of equal width.
    """

    name = "sqlite"
    title = "SQLite"
    barrier = "LIMIT -1 OFFSET 0"
    most_columns = 2_000
    double_type = "REAL"
    search = "{} GLOB '*[{}]*'"
    collation = " COLLATE BINARY"

    def greatest(self, values: Iterable[str]) -> str:
        found = list(values)
        while len(found) > 1:  # a function takes at most 127 arguments
            parts = [found[start : start + 100] for start in range(0, len(found), 100)]
            found = [f"MAX({', '.join(part)})" if part[1:] else part[0] for part in parts]
        return found[0]

    def item(self, values: Array, index: str) -> str:
        width = max(map(len, digits := _digits(values))) + 1
        fields = "".join(text.ljust(width) for text in digits)
        step = f"{width} * LENGTH(CAST(' ' AS BLOB))"  # a database may hold its texts as UTF-16
        return self.double(f"SUBSTR(CAST('{fields}' AS BLOB), ({index}) * {step} + 1, {step})")

    def read_number(self, cell: str, from_text: bool) -> str:
        is_number = f"TYPEOF({cell}) IN ('integer', 'real')"
        if from_text:  # the comparison converts a text only if all of it is a number
            is_number = f"{cell} = CAST({cell} AS NUMERIC)"
        return f"CASE WHEN {is_number} THEN {self.double(cell)} WHEN {cell} <> '' THEN 1e300 END"

    def read_seconds(self, cell: str, refuses_zones: bool) -> str:
        def fraction(start: int) -> str:
            rest = f"SUBSTR({cell}, {start})"
            return f"CASE WHEN {rest} LIKE '.%' THEN {rest} + 0 ELSE 0 END"

        minutes = f"CASE WHEN {cell} GLOB '*:*[-+][0-9][0-9]' THEN ':00' ELSE '' END"  # of a zone
        whole = f"STRFTIME('%s', REPLACE({cell}, '.', '.000') || {minutes})"  # never rounded up
        is_date = f"{cell} GLOB '[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]*'"
        if refuses_zones:
            is_date += f" AND SUBSTR({cell}, 11) NOT GLOB '*[-+Zz]*'"
        is_time = f"{cell} GLOB '[0-9][0-9]:[0-9][0-9]*' AND {cell} NOT GLOB '*[-+Zz]*'"
        return (
            f"CASE WHEN {is_date} THEN COALESCE({whole} + {fraction(20)}, 1e300) "
            f"WHEN {is_time} THEN COALESCE({whole} - 946684800 + {fraction(9)}, 1e300) "
            f"WHEN {cell} <> '' THEN 1e300 END"
        )


Dialect = DuckDB
DIALECTS: dict[str, Dialect] = {"duckdb": DuckDB(), "postgresql": PostgreSQL(), "sqlite": SQLite()}
