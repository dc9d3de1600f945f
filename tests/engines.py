"""Running an exported query on a frame, in each of the three engines."""

import datetime
import sqlite3
from contextlib import closing

import duckdb
import pandas as pd

DIALECTS = ["duckdb", "sqlite", "postgresql"]
TYPES = {
    str: "TEXT", float: "DOUBLE PRECISION", int: "BIGINT", bool: "BOOLEAN",
    datetime.date: "DATE", datetime.datetime: "TIMESTAMP", datetime.time: "TIME",
    datetime.timedelta: "INTERVAL",
}  # fmt: skip


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def connect(dialect, request):
    if dialect == "postgresql":
        address = request.getfixturevalue("postgres")
        import psycopg

        return psycopg.connect(address, autocommit=True, cursor_factory=psycopg.RawCursor)
    return duckdb.connect() if dialect == "duckdb" else sqlite3.connect(":memory:")


def scored(dialect, request, sql, columns, table="data", types=()):
    """Put columns of Python values into a typed table, and give the query's result as a frame."""
    kinds = {
        name: TYPES[next((type(cell) for cell in cells if cell is not None), str)]
        for name, cells in columns.items()
    } | dict(types)
    rows = list(zip(*columns.values()))
    if dialect == "sqlite":
        dates = (datetime.date, datetime.time)
        rows = [[str(cell) if isinstance(cell, dates) else cell for cell in row] for row in rows]
    marks = ", ".join("?" if dialect == "sqlite" else f"${i + 1}" for i in range(len(columns)))
    with closing(connect(dialect, request)) as connection:
        cursor = connection.cursor()
        declared = ", ".join(f"{quoted(name)} {kind}" for name, kind in kinds.items())
        cursor.execute(f"DROP TABLE IF EXISTS {quoted(table)}")
        cursor.execute(f"CREATE TABLE {quoted(table)} ({declared})")
        cursor.executemany(f"INSERT INTO {quoted(table)} VALUES ({marks})", rows)
        cursor.execute(sql)
        return pd.DataFrame(cursor.fetchall(), columns=[each[0] for each in cursor.description])


def cells_of(frame):
    return {name: [None if pd.isna(x) else x for x in frame[name].tolist()] for name in frame}
