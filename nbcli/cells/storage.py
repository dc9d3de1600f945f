"""A run of one column's cells, in the two forms that a table stores."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import field, replace
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from nbcli.cells import arrow
from nbcli.cells.arrow import Strings
from nbcli.core.arrays import CACHE_CELLS, Array
from nbcli.support.frozen import frozen

UNIX_DAY = 25_569  # 1970-01-01 on the time line
DAY_SECONDS = 86_400
EXACT_BELOW = 1e15  # a float holds every digit of a smaller whole number
UUID_BYTES = 16
_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


@frozen
class DictionaryCells:
    """Cell i is words[codes[i]], and word w is in counts[w] cells. An empty cell is ""."""

    words: Strings
    codes: Array
    counts: Array
    levels: tuple[str, ...] = field(default=(), kw_only=True)  # all values, if they have an order

    @classmethod
    def of(cls, words: Strings, codes: Array) -> "DictionaryCells":
        """Make the cells with these codes, of which -1 is an empty cell."""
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
    def categorical(cls, values: "Cells", codes: Array, ordered: bool) -> "DictionaryCells":
        """Make the cells that are these values by their codes, of which -1 is an empty cell."""
        known = values.coded()
        cells = cls.of(known.words, np.append(known.codes.astype(int), -1)[codes])
        levels = arrow.take(known.words, known.codes).to_pylist() if ordered else ()
        return replace(cells, levels=tuple(levels))

    @classmethod
    def empty(cls, length: int) -> "DictionaryCells":
        """Make cells with nothing in them."""
        return cls.repeated("", length)

    @classmethod
    def repeated(cls, word: str, length: int) -> "DictionaryCells":
        """Make cells that all hold one word."""
        return cls.of(arrow.strings([word]), np.zeros(length, np.uint8))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, index: Array | slice) -> "DictionaryCells":
        return DictionaryCells.of(self.words, self.codes[index])

    @property
    def nbytes(self) -> int:
        """The memory that the cells take."""
        return self.words.get_total_buffer_size() + self.codes.nbytes + self.counts.nbytes

    def coded(self) -> "DictionaryCells":
        """Give the cells as text, which they are already."""
        return self


@frozen
class Numbers:
    """Floats, NaN where missing: numbers, `dates` as days on the time line, or `durations` in days.

    `decimal` is the mark that a file wrote them with, and `gaps` counts the words such as NA that
    it wrote for a missing one. `offsets` are the minutes by which zoned times are ahead of UTC.
    `original` is the Arrow array that they came from, where a float cannot give it back.
    """

    values: Array
    decimal: str = ""
    dates: bool = False
    durations: bool = False
    offsets: Array | None = None
    gaps: tuple[tuple[str, int], ...] = ()
    original: Any = None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Array | slice) -> "Numbers":
        offsets, original = None if self.offsets is None else self.offsets[index], self.original
        if original is not None:
            original = arrow.take(original, np.arange(len(self))[index])
        return replace(self, values=self.values[index], offsets=offsets, gaps=(), original=original)

    @property
    def nbytes(self) -> int:
        """The memory that the cells take."""
        parts = (self.values, self.offsets, self.original)
        return sum(part.nbytes for part in parts if part is not None)

    @property
    def is_plain(self) -> bool:
        """Whether the floats are the only array."""
        return self.offsets is None and self.original is None

    @property
    def form(self) -> tuple[str, bool, bool]:
        """What the floats stand for, and how they were written."""
        return self.decimal, self.dates, self.durations

    def coded(self) -> DictionaryCells:
        """Give the cells as text, each in its shortest spelling."""
        present = ~np.isnan(self.values)
        found, inverse = arrow.factorized(arrow.to_arrow(self.values[present]))
        distinct, codes = arrow.to_numpy(found), np.full(len(self), -1)
        codes[present] = inverse
        if self.dates:
            micros = np.round((distinct - UNIX_DAY) * DAY_SECONDS * 1e3).astype(np.int64) * 1000
            stamps = arrow.cast(arrow.to_arrow(micros).view(pa.timestamp("us")), pa.string())
            return DictionaryCells.of(arrow.replaced(stamps, r"( 00:00:00)?\.0+$", ""), codes)
        if (np.abs(distinct) < 2**53).all() and (distinct == np.floor(distinct)).all():
            distinct = distinct.astype(np.int64)
        return DictionaryCells.of(arrow.cast(arrow.to_arrow(distinct), pa.string()), codes)


Cells: TypeAlias = DictionaryCells | Numbers


def in_runs(pieces: Iterable[Cells]) -> Iterator[Cells]:
    """Join neighbouring pieces of plain floats, since every piece has a cost of its own."""
    run: list[Numbers] = []

    def joined() -> Iterator[Numbers]:
        if len(run) > 1:
            run[:] = [replace(run[0], values=np.concatenate([cells.values for cells in run]))]
        yield from run
        run.clear()

    for cells in pieces:
        if isinstance(cells, Numbers) and cells.is_plain and not cells.gaps:
            if run and (cells.form != run[0].form or len(run) * len(cells) >= CACHE_CELLS):
                yield from joined()
            run.append(cells)
        else:
            yield from joined()
            yield cells
    yield from joined()


def from_arrow(array: Any) -> Cells:
    """Turn an Arrow array of text, numbers, booleans, dates, times or UUIDs into cells."""
    kind, types = array.type, pa.types
    if types.is_null(kind):
        return DictionaryCells.empty(len(array))
    if types.is_dictionary(kind) and types.is_string(kind.value_type) and not kind.ordered:
        if array.dictionary.null_count:
            return from_arrow(array.dictionary_decode())
        words = arrow.call("utf8_trim_whitespace", array.dictionary)
        codes = array.indices if kind.index_type == pa.int32() else array.indices.cast(pa.int32())
        return DictionaryCells.of(words, arrow.to_numpy(codes, -1))
    if types.is_dictionary(kind):
        indices = arrow.to_numpy(arrow.cast(array.indices, pa.int32()), -1)
        return DictionaryCells.categorical(from_arrow(array.dictionary), indices, kind.ordered)
    if isinstance(kind, pa.BaseExtensionType):
        return from_arrow(array.storage)
    if kind == pa.binary(UUID_BYTES):
        from uuid import UUID

        return spelled_by(lambda value: str(UUID(bytes=value)), array)
    if types.is_boolean(kind):
        codes = arrow.to_numpy(arrow.cast(array, pa.int8()), -1)
        return DictionaryCells.of(arrow.strings(["False", "True"]), codes)
    if types.is_temporal(kind) and not types.is_interval(kind):
        return _from_temporal(array)
    if kind == pa.float32() or types.is_decimal(kind):  # by their digits, as a CSV file has them
        values = arrow.floats(arrow.cast(array, pa.string()))
        if kind == pa.float32():
            return Numbers(values)
        if kind.scale > 0 or not (np.abs(values) >= EXACT_BELOW).any():
            if kind.bit_width < 128:  # Arrow has few functions for the narrow ones
                array = arrow.cast(array, pa.decimal128(kind.precision, kind.scale))
            return Numbers(values, original=array)
    elif types.is_floating(kind) or types.is_integer(kind):
        with suppress(pa.ArrowInvalid):  # an ID with more digits than a float holds
            return Numbers(arrow.floats(array))
    return from_arrow(arrow.call("dictionary_encode", arrow.cast(array, pa.string())))


def spelled_by(spell: Callable[[Any], str], array: Any) -> DictionaryCells:
    """Turn an Arrow array into text, by a function that is called once for each distinct value."""
    distinct, codes = arrow.factorized(array)
    return DictionaryCells.of(arrow.strings(list(map(spell, distinct.to_pylist()))), codes)


def _from_temporal(array: Any) -> Numbers:
    """Turn moments into days on the time line, and durations into days."""
    if pa.types.is_date(array.type):
        return replace(_from_temporal(arrow.cast(array, pa.timestamp("ms"))), original=None)
    per_second = _TICKS[array.type.unit]
    seconds, fraction = np.divmod(_ticks(array), per_second)
    offsets = None
    if pa.types.is_timestamp(array.type):
        seconds += UNIX_DAY * DAY_SECONDS
        offsets = utc_offsets(array) if array.type.tz else None
    days = (seconds + fraction / per_second) / DAY_SECONDS
    days[arrow.to_numpy(arrow.call("is_null", array))] = np.nan
    durations = pa.types.is_duration(array.type)
    return Numbers(days, dates=not durations, durations=durations, offsets=offsets, original=array)


def utc_offsets(timestamps: Any) -> Array:
    """Find the minutes by which each of some zoned timestamps is ahead of UTC."""
    ahead = _ticks(arrow.call("local_timestamp", timestamps)) - _ticks(timestamps)
    return (ahead // (60 * _TICKS[timestamps.type.unit])).astype(np.int16)


def _ticks(array: Any) -> Array:
    whole = array.view(pa.int32() if array.type.bit_width == 32 else pa.int64())
    return arrow.to_numpy(whole).astype(np.int64)


def texts(cells: Cells) -> Strings:
    """Give one string for each cell, as its source had it."""
    if isinstance(cells, Numbers) and cells.original is not None:
        distinct, codes = arrow.factorized(cells.original)
        cells = DictionaryCells.of(_spelled(distinct), codes)
    coded = cells.coded()
    return arrow.take(coded.words, coded.codes)


def _spelled(array: Any) -> Strings:
    """Write decimals, times and durations out in full."""
    if pa.types.is_decimal(array.type):
        return arrow.strings([f"{number:f}" for number in array.to_pylist()])
    if pa.types.is_duration(array.type):
        per_second = _TICKS[array.type.unit]
        words = arrow.strings([ticks_text(n, per_second) for n in _ticks(array).tolist()])
    else:
        words = arrow.cast(array, pa.string())
    if getattr(array.type, "tz", None):
        words = arrow.replaced(arrow.replaced(words, "Z$", "+0000"), r"(\d\d)$", r":\1")
    words = arrow.replaced(words, r"\.0+($|[-+])", r"\1")
    words = arrow.replaced(words, r"(\.\d{6})000($|[-+])", r"\1\2")
    return arrow.replaced(words, " 00:00:00$", "") if pa.types.is_timestamp(array.type) else words


def ticks_text(ticks: int, per_second: int) -> str:
    """Write a length of time in hours, minutes and seconds.

    >>> ticks_text(-93_600, 1), ticks_text(1_500, 1000)
    ('-26:00:00', '00:00:01.500')
    """
    seconds, fraction = divmod(abs(ticks), per_second)
    clock = f"{'-' * (ticks < 0)}{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{clock}.{fraction:0{len(str(per_second)) - 1}}" if fraction else clock
