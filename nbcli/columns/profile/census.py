"""Counting a column's distinct spellings, in bounded memory."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from nbcli.cells import arrow
from nbcli.cells.storage import Cells, Numbers, in_runs
from nbcli.core.arrays import Array
from nbcli.support import limits
from nbcli.support.frozen import frozen
from nbcli.tables.table import ParsedTable

TALLY_WORDS = 1 << 16
TALLY_BYTES = 2 << 20


@frozen
class SpellingTally:
    """Distinct words, and how many cells have each. It is not `complete` if it hit a limit."""

    words: arrow.Strings
    counts: Array
    complete: bool = True

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, index: Array | slice) -> "SpellingTally":
        chosen = np.arange(len(self))[index]
        return SpellingTally(arrow.take(self.words, chosen), self.counts[chosen], self.complete)

    def items(self) -> Iterator[tuple[str, int]]:
        """Yield each word with its count."""
        return zip(self.words.to_pylist(), self.counts.tolist())


def _sum(parts: Sequence[SpellingTally]) -> SpellingTally:
    words, index = arrow.factorized(arrow.concatenated([part.words for part in parts]))
    counts = np.bincount(index, np.concatenate([part.counts for part in parts]), len(words))
    return SpellingTally(words, counts.astype(np.int64), all(part.complete for part in parts))


def tallies(pieces: Iterable[Cells]) -> Iterator[SpellingTally | Numbers]:
    """Add up a column's pieces of text into a few tallies. Pieces of floats pass through."""
    waiting: list[SpellingTally] = []
    words = nbytes = 0
    for cells in in_runs(pieces):
        if isinstance(cells, Numbers):
            yield cells
            continue
        waiting.append(SpellingTally(cells.words, cells.counts))
        words, nbytes = words + len(cells.words), nbytes + cells.words.get_total_buffer_size()
        if words > TALLY_WORDS or nbytes > TALLY_BYTES:
            yield _sum(waiting)
            waiting, words, nbytes = [], 0, 0
    if waiting:
        yield _sum(waiting)


def _spelled(pieces: Iterable[Cells]) -> Iterator[SpellingTally]:
    parts = tallies(cells.coded() for cells in pieces)
    return (part for part in parts if isinstance(part, SpellingTally))


def spellings(table: ParsedTable, name: str) -> Iterator[tuple[str, int]]:
    """Yield each of a column's spellings with its count. Past a limit, one may come again."""
    tally = census(table, name)
    for part in [tally] if tally.complete else _spelled(table.pieces(name)):
        yield from part.items()


def _count(max_bytes: int, pieces: Iterator[Cells]) -> SpellingTally:
    return _bounded_sum(max_bytes, _spelled(pieces))


def _add(max_bytes: int, *parts: SpellingTally) -> SpellingTally:
    return _bounded_sum(max_bytes, iter(parts))


def _bounded_sum(max_bytes: int, parts: Iterator[SpellingTally]) -> SpellingTally:
    """Add up tallies until they are past the limit for categories, or past so many bytes."""
    total = next(parts)
    while total.complete and len(total) <= limits.CATEGORIES and total.words.nbytes <= max_bytes:
        if (part := next(parts, None)) is None:
            return total
        total = _sum([total, part])
    return SpellingTally(total.words, total.counts, complete=False)


def census(table: ParsedTable, name: str, max_bytes: int = limits.CATEGORY_BYTES) -> SpellingTally:
    """Tally a whole column, or its first rows if it has more values than a category may."""

    def count() -> SpellingTally:
        parts = table.scan(name, partial(_count, max_bytes), add=partial(_add, max_bytes))
        return _bounded_sum(max_bytes, parts)

    # A count that ended within a smaller bound is the whole count.
    if max_bytes > TALLY_BYTES and (first := census(table, name, TALLY_BYTES)).complete:
        return first
    return table.memo(("census", name, max_bytes), count)
