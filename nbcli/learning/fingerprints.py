"""Hashes by which a model recognises the rows that it learned from.

New rows of a few categories equal training rows by chance. So a table is recognised by its size
and its first rows, or else by holding more of the rare training rows than chance would give.
"""

import math
import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array
from nbcli.core.duplicates import row_hashes
from nbcli.core.rows import Rows
from nbcli.learning.dataset import Dataset
from nbcli.support.errors import DataError
from nbcli.support.frozen import frozen

DIGESTED_ROWS = 10_000
MARKS_PER_TABLE, MAX_MARKS = 2_000, 16_000  # the second is of all tables together
MAX_TABLES = 200  # past this, the oldest but the first are forgotten
MIN_DISTINCT_ROWS, MIN_RECURRING_ROWS = 5, 30  # a table with fewer of both may recur by chance
MIN_LEARNED_SHARE = 0.02  # of the rows; fewer hardly move a metric
MIN_REFUSED_SHARE = 0.1  # of an update's rows; or else half of a table that was learned


class RowHasher:
    """Hashes rows by their cells and label, to 32 bits. A hash stays when the codes move."""

    def __init__(self, schema: Schema) -> None:
        # Code -1, a missing cell, takes the last entry.
        spellings = ((*column.values, "?") for column in (*schema.features, schema.target))
        self.lookups = [
            np.fromiter(map(zlib.crc32, map(str.encode, values)), np.uint64) for values in spellings
        ]

    def __call__(self, rows: Rows) -> Array:
        hashes = row_hashes(Rows((*rows.columns, rows.labels), rows.labels), self.lookups)
        return (hashes >> np.uint64(32)).astype(np.uint32)


@frozen
class Fingerprint:
    """The fingerprint of one table that was learned from, which had `n_rows`.

    `digest` sums the hashes of its first rows. `marks` are the hashes of some rows that a sample
    held only once, and a new row has a given one of them with a probability below `chance`.
    """

    n_rows: int
    digest: int
    marks: Array
    chance: float

    @classmethod
    def of(cls, data: Dataset, sample: Rows, schema: Schema) -> "Fingerprint":
        """Take the fingerprint of a table, given a random sample of it under a model's schema."""
        hashes = RowHasher(schema)(sample)
        digest = _digest(hashes, sample.labels >= 0)
        if len(sample) < data.n_rows:
            first = data.select(np.arange(min(DIGESTED_ROWS, data.n_rows))).rows()
            digest = _digest(RowHasher(data.schema)(first), first.labels >= 0)
        distinct, counts = np.unique(hashes[sample.usable], return_counts=True)
        singles, n_doubles = distinct[counts == 1], np.count_nonzero(counts == 2)
        # By Good and Turing, a new row is one of the singles with probability 2 · doubles / rows.
        chance = 2 * (math.sqrt(n_doubles) + 1.5) ** 2 / max(int(counts.sum()), 1)
        return cls(data.n_rows, digest, singles[:MARKS_PER_TABLE], chance / (len(singles) or 1))

    def is_same_table(self, other: "Fingerprint") -> bool:
        """Tell whether both are of one table, which is too large to have recurred by chance."""
        is_varied = len(self.marks) >= MIN_DISTINCT_ROWS or self.n_rows >= MIN_RECURRING_ROWS
        return self.n_rows == other.n_rows and is_varied and self.digest == other.digest

    def learned_rows(self, hashes: Array) -> float:
        """Estimate how many rows with these sorted hashes are this table's, beyond chance."""
        places = hashes.searchsorted(self.marks).clip(max=len(hashes) - 1)
        hits = np.count_nonzero(hashes[places] == self.marks)
        by_chance = len(hashes) * len(self.marks) * (self.chance + 2.0**-32)
        is_clear = hits > by_chance + 3 * math.sqrt(by_chance) + 2
        return hits / len(self.marks) * self.n_rows if is_clear else 0.0


@frozen
class Fingerprints:
    """The fingerprints of the tables that went into a model, in the order of learning."""

    tables: tuple[Fingerprint, ...] = ()

    def __add__(self, other: "Fingerprints") -> "Fingerprints":
        tables = self.tables + other.tables
        tables = tables[:1] + tables[1:][1 - MAX_TABLES :]
        kept = MAX_MARKS // max(len(tables), 1)
        return Fingerprints(tuple(replace(table, marks=table.marks[:kept]) for table in tables))

    def has(self, n_rows: int, digest: int) -> bool:
        """Tell whether one of the tables had this size and these first rows."""
        return any((table.n_rows, table.digest) == (n_rows, digest) for table in self.tables)


def refuse_repeats(known: Fingerprints, new: Fingerprint, hashes: Array, name: str) -> None:
    """Refuse a table of which many rows have been learned. `hashes` are those of a sample of it."""
    if any(map(new.is_same_table, known.tables)):
        which = "the rows"
    else:
        hashes = np.sort(hashes)
        counts = [table.learned_rows(hashes) for table in known.tables] if len(hashes) else [0.0]
        share = sum(counts) / max(len(hashes), 1)
        of_table = max(n / table.n_rows for n, table in zip(counts, known.tables))
        if share < MIN_REFUSED_SHARE and of_table * new.n_rows < len(hashes) / 2 + 1:
            return
        which = "the rows" if share > 0.95 else f"about {share:.0%} of the rows"
    raise DataError(
        f"The model has already learned from {which} of {name}, which would count twice.",
        hint="Give only the new rows. To insist, pass --allow-repeats (allow_repeats in Python).",
    )


def refuse_shared_tables(prints: Sequence[Fingerprints | None], names: Sequence[str]) -> None:
    """Refuse to merge models, which have these names, if two have learned from the same table."""
    seen: list[tuple[str, Fingerprint]] = []
    for name, own in zip(names, prints):
        tables = own.tables if own else ()
        if others := [other for other, table in seen if any(map(table.is_same_table, tables))]:
            raise DataError(
                f"{others[0]} and {name} have learned from the same rows, which would count twice.",
                hint="Leave one of them out. To insist, pass --allow-repeats.",
            )
        seen += [(name, table) for table in tables]


def learned_share(prints: Fingerprints, hashes: Array, labelled: Array) -> float:
    """Estimate the share of a table's labelled rows that were learned from; 0 if chance will do."""
    if prints.has(len(hashes), _digest(hashes, labelled)):
        return 1.0
    hashes = np.sort(hashes[labelled])
    share = min(sum(table.learned_rows(hashes) for table in prints.tables) / len(hashes), 1.0)
    return share if share >= MIN_LEARNED_SHARE else 0.0


def _digest(hashes: Array, labelled: Array) -> int:
    return int(hashes[:DIGESTED_ROWS][labelled[:DIGESTED_ROWS]].sum(dtype=np.uint64))
