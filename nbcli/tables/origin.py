"""The parsed rows of one source, in chunks."""

import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from nbcli.cells.storage import Cells, DictionaryCells
from nbcli.core.arrays import Array
from nbcli.support.frozen import frozen
from nbcli.support.parallel import Kept
from nbcli.tables.spool import Deferred, Spool

LINES_KEPT = 20


@frozen
class LineCount:
    """A number of lines, and the first few of them."""

    count: int = 0
    first: tuple[int, ...] = ()

    @classmethod
    def of(cls, lines: Array) -> "LineCount":
        """Count some lines."""
        return cls(len(lines), tuple(lines[:LINES_KEPT].tolist()))

    def plus(self, count: int, first: Iterable[int]) -> "LineCount":
        """Add later lines."""
        return LineCount(self.count + count, (*self.first, *map(int, first))[:LINES_KEPT])


@frozen
class Chunk:
    """Consecutive rows: the line or number of each, and each column's cells or spool ticket.

    `nbytes` is about the memory that they take while they are worked on. `irregular` counts the
    lines that need a message, by kind. If a worker holds the cells, there are no `columns` here,
    and the chunk is number `index` in that worker's `share`.
    """

    lines: Array | range
    columns: Mapping[str, Any]
    nbytes: int
    irregular: Mapping[str, LineCount]
    share: Kept | None = None
    index: int = 0

    @classmethod
    def of(
        cls, lines: Array | range, columns: Mapping[str, Cells], **irregular: LineCount
    ) -> "Chunk":
        """Make a chunk of cells. Text takes more memory later, as floats or bags of words."""
        sizes = (c.nbytes * (4 if isinstance(c, DictionaryCells) else 1) for c in columns.values())
        return cls(lines, columns, sum(sizes), irregular)

    def spooled(self, spool: Spool) -> "Chunk":
        """Hand the cells to a spool, and keep their tickets."""
        return replace(self, columns={name: spool.put(c) for name, c in self.columns.items()})


@dataclass
class Origin:
    """One source. It has a `delimiter` if its cells are text, as in CSV or a workbook.

    Of its columns, only the `parsed` ones are in its chunks, and `constants` come from its path,
    as in `branch=north/`. It may declare some `categorical`, or `ids` that label the rows.
    """

    name: str
    spool: Spool
    names: list[str] = field(default_factory=list)
    parsed: frozenset[str] = frozenset()
    delimiter: str | None = None
    chunks: list[Chunk] = field(default_factory=list)
    irregular: dict[str, LineCount] = field(default_factory=dict)
    detect_ids: bool = True
    categorical: frozenset[str] = frozenset()
    ids: frozenset[str] = frozenset()
    constants: dict[str, str] = field(default_factory=dict)
    unit: str = "row"  # what a message calls a row's place

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return sum(len(chunk.lines) for chunk in self.chunks)

    def add(self, chunk: Chunk, offset: int = 0) -> None:
        """Keep the next chunk, whose lines are numbered from the line after `offset`."""
        for kind, found in chunk.irregular.items():
            earlier = self.irregular.get(kind, LineCount())
            self.irregular[kind] = earlier.plus(found.count, (n + offset for n in found.first))
        if len(lines := chunk.lines):
            if isinstance(lines, range):
                lines = range(lines.start + offset, lines.stop + offset)
            else:
                lines = lines + offset
            self.chunks.append(replace(chunk.spooled(self.spool), lines=lines))

    def drop_last(self, n_rows: int) -> None:
        """Leave out the last rows."""
        while n_rows >= len(self.chunks[-1].lines):
            n_rows -= len(self.chunks.pop().lines)
        if n_rows:
            last, kept = self.chunks[-1], slice(-n_rows)
            cut = {name: Deferred(operator.getitem, (c, kept)) for name, c in last.columns.items()}
            self.chunks[-1] = replace(last, lines=last.lines[kept], columns=cut)

    def ticket(self, chunk: Chunk, name: str) -> Any:
        """Give the ticket for a chunk's piece of a column. A column that it lacks is empty."""
        absent = self.constants.get(name, ""), len(chunk.lines)
        if chunk.share is not None:
            return Deferred(held_cells, (chunk.share, chunk.index, name, *absent), chunk.share)
        if name in chunk.columns:
            return chunk.columns[name]
        return Deferred(DictionaryCells.repeated, absent)

    def scan(self, name: str, function: Callable[[Iterator[Cells]], Any]) -> Iterator[Any]:
        """Yield a function of a column's pieces: of all, or of each share that a worker holds."""
        return self.spool.scan((self.ticket(chunk, name) for chunk in self.chunks), function)

    def find(self, name: str, test: Callable[[Cells], Array]) -> LineCount:
        """Count the lines whose cell in a column passes a test."""
        found, runs = LineCount(), self.scan(name, partial(_passing, test))
        for chunk, rows in zip(self.chunks, itertools.chain.from_iterable(runs)):
            found = found.plus(rows.count, (chunk.lines[row] for row in rows.first))
        return found

    def where(self, line: int) -> str:
        """Name a row's place, for a message."""
        if self.name.startswith("--"):  # the cells were given by a flag
            return self.name
        return f"{self.name}, {self.unit} {line}"


def held_cells(share: Any, index: int, name: str, constant: str, n_rows: int) -> Cells:
    """Give the first rows of a column in a worker's share, or a `constant` if it has no such."""
    if (cells := share.chunks[index].columns.get(name)) is None:
        return DictionaryCells.repeated(constant, n_rows)
    return cells if len(cells) == n_rows else cells[:n_rows]


def _passing(test: Callable[[Cells], Array], pieces: Iterable[Cells]) -> list[LineCount]:
    return [LineCount.of(np.flatnonzero(test(cells))) for cells in pieces]
