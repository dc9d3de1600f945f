"""A sparse matrix of counts as one column of a table, so that it never has to be made dense.

Each row is a bag of words, and each word is the position of one of the matrix's columns.
"""

from typing import Any

import numpy as np

from nbcli.cells import arrow
from nbcli.cells.storage import DictionaryCells
from nbcli.core.arrays import Array
from nbcli.core.rows import Bag
from nbcli.support import limits
from nbcli.support.errors import DataError
from nbcli.support.frozen import frozen
from nbcli.tables.sources import MemoryTable

MATRIX_COLUMN = "counts"


@frozen
class MatrixCells(DictionaryCells):
    """The rows of a matrix, whose columns are named in `positions`. As text they are empty."""

    positions: arrow.Strings
    bag: Bag

    def __getitem__(self, index: Array | slice) -> "MatrixCells":
        return _cells(self.positions, self.bag[index])

    @property
    def nbytes(self) -> int:
        """The memory that the rows take."""
        return self.bag.starts.nbytes + self.bag.words.nbytes + self.bag.counts.nbytes


def _cells(positions: arrow.Strings, bag: Bag) -> MatrixCells:
    empty = DictionaryCells.empty(len(bag))
    return MatrixCells(empty.words, empty.codes, empty.counts, positions, bag)


def matrix_source(matrix: Any) -> MemoryTable:
    """Make a table of one column from a SciPy sparse matrix, or from a dense one, of counts."""
    from scipy import sparse

    rows = sparse.csr_array(matrix, dtype=float, copy=True)
    n_rows, width = rows.shape
    if width > limits.WORDS:
        message = f"X has {width:,} columns; the limit for a sparse matrix is {limits.WORDS:,}."
        raise DataError(message, "Keep fewer columns.")
    rows.sum_duplicates()
    rows.data[np.isnan(rows.data)] = 0
    rows.eliminate_zeros()
    if (wrong := (rows.data < 0) | (rows.data > limits.MAGNITUDE)).any():
        entry = int(wrong.argmax())
        raise DataError(
            f"X, row {np.searchsorted(rows.indptr, entry, 'right')}: column "
            f"{rows.indices[entry]} holds counts, but has {rows.data[entry]:g}.",
            hint="Negative values in data need a model for measurements, such as nb. No count "
            f"may be past {limits.MAGNITUDE:g}.",
        )
    starts, words = rows.indptr.astype(np.intp), rows.indices.astype(np.int32, copy=False)
    positions = arrow.strings([str(position) for position in range(width)])
    cells = _cells(positions, Bag(starts, words, rows.data, np.ones(n_rows, bool)))
    return MemoryTable("X", (MATRIX_COLUMN,), (cells,), n_rows, detect_ids=False)
