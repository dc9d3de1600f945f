"""A run of one column's cells, in the two forms that a table stores."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from nbcli.core.arrays import Array
from nbcli.data import arrow
from nbcli.data.arrow import Strings

UNIX_DAY = 25_569  # 1970-01-01 on the time line
DAY_SECONDS = 86_400
_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


@dataclass(frozen=True)
class DictionaryCells:
    """Cell i is words[codes[i]], and word w is in counts[w] cells. An empty cell is ""."""

    words: Strings
    codes: Array
    counts: Array

    @classmethod
    def of(cls, words: Strings, codes: Array) -> "DictionaryCells":
        """The cells with these codes, of which -1 is an empty cell."""
        if len(codes) and codes.min() < 0:
            codes = np.where(codes < 0, len(words), codes)
            words = arrow.concatenated([words, arrow.strings([""])])
        counts = np.bincount(codes, minlength=len(words)).astype(np.int32)
        if not counts.all():
            used = np.flatnonzero(counts)
            words, codes = arrow.take(words, used), (np.cumsum(counts > 0) - 1)[codes]
            counts = counts[used]
        return cls(words, codes.astype(np.min_scalar_type(len(words))), counts)

    @classmethod
    def empty(cls, length: int) -> "DictionaryCells":
        """Cells with nothing in them."""
        return cls.of(arrow.strings([""]), np.zeros(length, np.uint8))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, index: Array | slice) -> "DictionaryCells":
        return DictionaryCells.of(self.words, self.codes[index])

    @property
    def nbytes(self) -> int:
        """The memory that the cells take."""
        return self.words.get_total_buffer_size() + self.codes.nbytes + self.counts.nbytes

    def coded(self) -> "DictionaryCells":
        """The cells as text."""
        return self


@dataclass(frozen=True)
class Numbers:
    """Floats, NaN where missing: numbers, or with `dates` days on the time line.

    `decimal` is the mark that a file wrote them with, if they had one.
    """

    values: Array
    decimal: str = ""
    dates: bool = False

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Array | slice) -> "Numbers":
        return Numbers(self.values[index], self.decimal, self.dates)

    @property
    def nbytes(self) -> int:
        """The memory that the cells take."""
        return self.values.nbytes

    def coded(self) -> DictionaryCells:
        """The cells as text, each in its shortest spelling."""
        present = ~np.isnan(self.values)
        distinct, inverse = np.unique(self.values[present], return_inverse=True)
        codes = np.full(len(self), -1)
        codes[present] = inverse
        if self.dates:
            micros = np.round((distinct - UNIX_DAY) * DAY_SECONDS * 1e3).astype(np.int64) * 1000
            stamps = arrow.cast(arrow.to_arrow(micros).view(pa.timestamp("us")), pa.string())
            zeros = arrow.kernels.ReplaceSubstringOptions(r"( 00:00:00)?\.0+$", "")
            return DictionaryCells.of(
                arrow.call("replace_substring_regex", stamps, options=zeros), codes
            )
        if (np.abs(distinct) < 2**53).all() and (distinct == np.floor(distinct)).all():
            distinct = distinct.astype(np.int64)
        return DictionaryCells.of(arrow.cast(arrow.to_arrow(distinct), pa.string()), codes)


Cells: TypeAlias = DictionaryCells | Numbers


def from_arrow(array: Any) -> Cells:
    """The cells of an Arrow array of text, numbers, booleans, dates or times."""
    kind, types = array.type, pa.types
    if types.is_null(kind):
        return DictionaryCells.empty(len(array))
    if types.is_dictionary(kind) and types.is_string(kind.value_type):
        if array.dictionary.null_count:
            return from_arrow(array.dictionary_decode())
        words = arrow.call("utf8_trim_whitespace", array.dictionary)
        codes = array.indices if kind.index_type == pa.int32() else array.indices.cast(pa.int32())
        return DictionaryCells.of(words, arrow.to_numpy(codes, -1))
    if types.is_dictionary(kind):
        return from_arrow(array.dictionary_decode())
    if types.is_boolean(kind):
        codes = arrow.to_numpy(arrow.cast(array, pa.int8()), -1)
        return DictionaryCells.of(arrow.strings(["False", "True"]), codes)
    if types.is_temporal(kind):
        return _from_temporal(array)
    if kind == pa.float32() or types.is_decimal(kind):  # by their digits, as a CSV file has them
        array = arrow.cast(arrow.cast(array, pa.string()), pa.float64())
    if types.is_floating(array.type) or types.is_integer(kind):
        try:
            return Numbers(arrow.to_numpy(arrow.cast(array, pa.float64()), np.nan))
        except pa.ArrowInvalid:  # an ID with more digits than a float holds
            pass
    return from_arrow(arrow.call("dictionary_encode", arrow.cast(array, pa.string())))


def _from_temporal(array: Any) -> Numbers:
    """Moments as days on the time line, and durations as days."""
    kind = array.type
    if pa.types.is_date(kind):
        array = arrow.cast(array, pa.timestamp("ms"))
    per_second = _TICKS[array.type.unit]
    whole = array.view(pa.int32() if array.type.bit_width == 32 else pa.int64())
    seconds, ticks = np.divmod(arrow.to_numpy(whole).astype(np.int64), per_second)
    if pa.types.is_timestamp(array.type):
        seconds += UNIX_DAY * DAY_SECONDS
    days = (seconds + ticks / per_second) / DAY_SECONDS
    days[arrow.to_numpy(arrow.call("is_null", array))] = np.nan
    return Numbers(days, dates=not pa.types.is_duration(kind))


def texts(cells: Cells) -> Strings:
    """One string for each cell."""
    coded = cells.coded()
    return arrow.take(coded.words, coded.codes)
