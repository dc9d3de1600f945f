"""Hashes by which a model recognises the rows that it learned from."""

import math
from dataclasses import dataclass, replace

import numpy as np

from nbcli.core.arrays import Array
from nbcli.support.errors import require

MAX_TABLES = 200  # past this, the oldest but the first are forgotten
MAX_MARKS = 16_000  # of all tables together


@dataclass(frozen=True)
class TablePrint:
    """One table that was learned from, which had `n_rows`, with a label or without.

    `digest` sums the hashes of its first rows. `marks` are the rising hashes of some rows that a
    sample held only once, and a new row has a given one of them with a probability below `chance`.
    """

    n_rows: int
    digest: int
    marks: Array
    chance: float


@dataclass(frozen=True)
class Fingerprints:
    """The prints of the tables that went into a model, in the order of learning."""

    tables: tuple[TablePrint, ...]

    def __add__(self, other: "Fingerprints") -> "Fingerprints":
        tables = self.tables + other.tables
        tables = tables[:1] + tables[1:][1 - MAX_TABLES :]
        kept = MAX_MARKS // len(tables)
        return Fingerprints(tuple(replace(table, marks=table.marks[:kept]) for table in tables))

    def check(self) -> None:
        """Raise ValueError unless each table's marks can be searched."""
        require(0 < len(self.tables) <= MAX_TABLES, "number of fingerprints")
        for table in self.tables:
            marks = table.marks
            require(marks.ndim == 1 and marks.dtype == np.uint32, "fingerprints")
            require((marks[1:] > marks[:-1]).all(), "order of fingerprints")
            require(table.n_rows > 0 and 0 <= table.chance < math.inf, "rows of fingerprints")
