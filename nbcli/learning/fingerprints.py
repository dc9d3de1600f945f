"""Recognising the rows that a model learned from, without taking a natural twin for one.

New rows of a few categories repeat the training rows by nature. So a table is recognised by its
size and its first rows, or else by holding more of the rare training rows than chance would give.
"""

import math
import zlib
from collections.abc import Sequence

import numpy as np

from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array
from nbcli.core.duplicates import row_hashes
from nbcli.core.rows import Rows
from nbcli.learning.dataset import Dataset
from nbcli.learning.model import TrainedModel
from nbcli.learning.records.fingerprints import Fingerprints, TablePrint
from nbcli.support.messages import notice

DIGESTED_ROWS = 10_000
MARKS_PER_TABLE = 2_000
MIN_LEARNED_SHARE = 0.02  # of the rows; fewer hardly move a metric
MIN_ROWS_TO_NOTICE_A_REPEAT = 30


class RowHasher:
    """Hashes rows by their cells and label. A hash stays the same when the codes move."""

    def __init__(self, schema: Schema) -> None:
        # Code -1, a missing cell, takes the last entry.
        spellings = ((*column.values, "?") for column in (*schema.features, schema.target))
        self.lookups = [
            np.fromiter(map(zlib.crc32, map(str.encode, values)), np.uint64) for values in spellings
        ]

    def __call__(self, rows: Rows) -> Array:
        """Give each row's 32-bit hash."""
        hashes = row_hashes(Rows((*rows.columns, rows.labels), rows.labels), self.lookups)
        return (hashes >> np.uint64(32)).astype(np.uint32)


def take_fingerprints(
    model: TrainedModel, data: Dataset, sample: Rows, earlier: TrainedModel | None = None
) -> Fingerprints | None:
    """Take the print of the table `data`, from which `sample` was drawn under the model's schema.

    After an update, `earlier` is the model before these rows.
    """
    known = None if earlier is None else earlier.fingerprints
    if model.schema.latent:
        return known
    hasher = RowHasher(model.schema)
    hashes = hasher(sample)
    if len(sample) == data.n_rows:
        digest = _digest(hashes, sample.labels >= 0)
    else:
        first = data.select(np.arange(min(DIGESTED_ROWS, data.n_rows))).rows()
        hasher = hasher if data.schema == model.schema else RowHasher(data.schema)
        digest = _digest(hasher(first), first.labels >= 0)
    distinct, counts = np.unique(hashes[sample.usable], return_counts=True)
    singles, n_doubles = distinct[counts == 1], np.count_nonzero(counts == 2)
    # By Good and Turing, a new row repeats one of the singles with probability 2 · doubles / rows.
    repeats = 2 * (math.sqrt(n_doubles) + 1.5) ** 2 / max(int(counts.sum()), 1)
    table = TablePrint(
        data.n_rows, digest, singles[:MARKS_PER_TABLE], repeats / (len(singles) or 1)
    )
    if known is None:
        return Fingerprints((table,))
    if data.n_rows >= MIN_ROWS_TO_NOTICE_A_REPEAT and _is_among(known, data.n_rows, digest):
        notice("The model has learned from these very rows before, so they now count twice.")
    return known + Fingerprints((table,))


def merge_fingerprints(parts: Sequence[TrainedModel]) -> Fingerprints | None:
    """Join the prints of the models that have any."""
    prints = [part.fingerprints for part in parts if part.fingerprints is not None]
    return sum(prints[1:], prints[0]) if prints else None


def learned_share(prints: Fingerprints, hashes: Array, labelled: Array) -> float:
    """Estimate the share of a table's labelled rows that were learned from; 0 if chance will do."""
    if _is_among(prints, len(hashes), _digest(hashes, labelled)):
        return 1.0
    found, n_learned = np.sort(hashes[labelled]), 0.0
    for table in prints.tables:
        places = found.searchsorted(table.marks).clip(max=len(found) - 1)
        hits = np.count_nonzero(found[places] == table.marks)
        by_chance = len(found) * len(table.marks) * (table.chance + 2.0**-32)
        if hits > by_chance + 3 * math.sqrt(by_chance) + 2:
            n_learned += hits / len(table.marks) * table.n_rows
    share = min(n_learned / len(found), 1.0)
    return share if share >= MIN_LEARNED_SHARE else 0.0


def _digest(hashes: Array, labelled: Array) -> int:
    return int(hashes[:DIGESTED_ROWS][labelled[:DIGESTED_ROWS]].sum(dtype=np.uint64))


def _is_among(prints: Fingerprints, n_rows: int, digest: int) -> bool:
    return any((table.n_rows, table.digest) == (n_rows, digest) for table in prints.tables)
