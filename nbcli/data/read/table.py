"""A table that is parsed once and can then be read many times, by column or in batches of rows."""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from nbcli.core.arrays import Array, slices
from nbcli.data import arrow
from nbcli.data.cells import Cells, DictionaryCells, texts
from nbcli.data.notation.keys import Names
from nbcli.data.read.loading import Origin, Stored, load_memory, load_parquet, load_text
from nbcli.data.read.needs import Needs
from nbcli.data.read.oddities import check_rows
from nbcli.data.read.sources import MemoryTable, Source, expand, label, opened, size
from nbcli.data.read.spool import Spool
from nbcli.data.schema import Schema
from nbcli.settings import Settings, flag
from nbcli.support.errors import DataError, counted, shown, suggestion
from nbcli.support.messages import Advance, progress
from nbcli.support.parallel import Workers

BATCH_ROWS = 131_072
BATCH_BYTES = 16 << 20

T = TypeVar("T")


@dataclass(frozen=True)
class Batch:
    """Consecutive rows. Each column is in pieces, and piece i is from the source origins[i]."""

    start: int
    length: int
    origins: list[int]
    pieces: dict[Hashable, list[Any]]

    def __len__(self) -> int:
        return self.length

    def text(self, name: str) -> arrow.Strings:
        """A column's cells as they were typed, "" where empty."""
        return arrow.concatenated([texts(cells) for cells in self.pieces[name]])


class _Part(NamedTuple):
    """A chunk of one of the sources, and the index of its first row in the whole table."""

    origin: int
    start: int
    chunk: Stored


class ParsedTable:
    """The rows of one or more sources, whose columns are matched by name."""

    def __init__(self, origins: list[Origin], needs: Needs, workers: Workers, spool: Spool) -> None:
        self.origins, self.settings, self.workers = origins, needs.settings, workers
        self.case_sensitive = needs.case_sensitive
        self._spool = spool
        self._memos: dict[Hashable, Any] = {}
        self._derived: dict[Hashable, list[Any]] = {}
        self._parts: list[_Part] = []
        self._own: list[dict[str, str]] = []  # for each source, its name for each column
        names: dict[str, None] = {}
        self.n_rows = 0
        for index, origin in enumerate(origins):
            pairs = Names(list(names), self.case_sensitive).pair(origin.names) if names else {}
            self._own.append({pairs.get(own, own): own for own in origin.names})
            names |= dict.fromkeys(self._own[-1])
            for chunk in origin.chunks:
                self._parts.append(_Part(index, self.n_rows, chunk))
                self.n_rows += len(chunk.lines)
        self.names = tuple(names)
        self.index = Names(self.names, self.case_sensitive)
        self.name = origins[0].name
        if len(origins) > 1:
            self.name += f" and {counted(len(origins) - 1, 'more file')}"
        first = self._parts[0] if self._parts else _Part(0, 0, Stored(range(0), {}, 0))
        self.parsed = [
            name
            for name in self.names
            if name not in self._own[first.origin]
            or self._own[first.origin][name] in first.chunk.tickets
        ]

    def find(self, name: str, setting: str) -> str:
        """The column that the user named in a setting."""
        found = self.index.find(name)
        if found is None:
            raise self._no_column(name, setting)
        return found

    def match(self, patterns: Sequence[str], setting: str) -> list[str]:
        """The columns that names or patterns in a setting stand for."""
        found: list[str] = []
        for pattern in patterns:
            if not (matched := self.index.match(pattern)):
                raise self._no_column(pattern, setting)
            found += matched
        return list(dict.fromkeys(found))

    def _no_column(self, name: str, setting: str) -> DataError:
        message = f"{self.name} has no column {shown(name)}, which {flag(setting)} names."
        return DataError(message, suggestion(name, self.names))

    def lacking(self, name: str) -> str | None:
        """The first source that does not have a column, if any."""
        return next((o.name for o, own in zip(self.origins, self._own) if name not in own), None)

    def memo(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Something that is worked out from the cells, once."""
        if key not in self._memos:
            self._memos[key] = compute()
        return self._memos[key]

    def _piece(self, part: _Part, name: str) -> Cells:
        ticket = part.chunk.tickets.get(self._own[part.origin].get(name, ""))
        return (
            DictionaryCells.empty(len(part.chunk.lines))
            if ticket is None
            else self._spool.get(ticket)
        )

    def pieces(self, name: str, origin: int | None = None) -> Iterator[Cells]:
        """A column's cells, from one source or from all."""
        parts = (part for part in self._parts if origin in (None, part.origin))
        return (self._piece(part, name) for part in parts)

    def scan(
        self, name: str, function: Callable[[Iterator[Cells]], T], origin: int | None = None
    ) -> Iterator[T]:
        """Yield a function of a column's pieces: of all, or of each share that a worker holds."""
        yield function(self.pieces(name, origin))

    def derive(
        self,
        key: Hashable,
        name: str,
        function: Callable[[Cells], Any],
        label: str,
        summary: Callable[[Any], Any] = lambda result: result,
    ) -> Iterator[Any]:
        """A function of each piece of a column. It is kept, and batches carry it under `key`."""
        if key not in self._derived:
            tickets = []
            with progress(label, self.n_rows, "rows") as advance:
                for result, part in zip(self.workers.map(function, self.pieces(name)), self._parts):
                    tickets.append(self._spool.put(result))
                    advance(len(part.chunk.lines))
            self._derived[key] = tickets
        return map(summary, map(self._spool.get, self._derived[key]))

    def rows_where(
        self, name: str, test: Callable[[Cells], Array], origin: int | None = None
    ) -> Iterator[int]:
        """The rows whose cell in a column passes a test."""
        for part in self._parts:
            if origin in (None, part.origin):
                yield from map(int, part.start + np.flatnonzero(test(self._piece(part, name))))

    def _part_of(self, row: int) -> _Part:
        return self._parts[bisect_right(self._parts, row, key=lambda part: part.start) - 1]

    def where(self, row: int) -> str:
        """A row's file and line, for a message."""
        part = self._part_of(row)
        return self.origins[part.origin].where(int(part.chunk.lines[row - part.start]))

    def cell(self, name: str, row: int) -> str:
        """One cell's text."""
        part = self._part_of(row)
        cells = self._piece(part, name)[row - part.start : row - part.start + 1]
        return texts(cells).to_pylist()[0]

    def batches(self) -> Iterator[Batch]:
        """All rows in order, in batches of bounded size."""
        group: list[tuple[int, slice | None]] = []
        start = rows = nbytes = 0
        for index, (_, _, chunk) in enumerate(self._parts):
            length = len(chunk.lines)
            step = max(min(BATCH_ROWS, length * BATCH_BYTES // max(chunk.nbytes, 1)), 1)
            for span in slices(length, step):
                count = min(step, length - span.start)
                share = chunk.nbytes * count // length
                if group and (rows + count > BATCH_ROWS or nbytes + share > BATCH_BYTES):
                    yield self._batch(start, rows, group)
                    group, start, rows, nbytes = [], start + rows, 0, 0
                group.append((index, None if count == length else span))
                rows, nbytes = rows + count, nbytes + share
        if group:
            yield self._batch(start, rows, group)

    def rows(self, indices: Sequence[int]) -> Batch:
        """Some rows, in the order given."""
        starts = np.array([part.start for part in self._parts])
        parts = np.searchsorted(starts, indices, side="right") - 1
        runs = np.flatnonzero(np.diff(parts, prepend=-1))
        within = np.split(np.asarray(indices) - starts[parts], runs[1:])
        return self._batch(indices[0], len(indices), list(zip(parts[runs].tolist(), within)))

    def _batch(self, start: int, length: int, group: Sequence[tuple[int, Any]]) -> Batch:
        pieces: dict[Hashable, list[Any]] = {key: [] for key in (*self.parsed, *self._derived)}
        for index, rows in group:
            whole = [self._piece(self._parts[index], name) for name in self.parsed]
            whole += [self._spool.get(tickets[index]) for tickets in self._derived.values()]
            for column, piece in zip(pieces.values(), whole):
                column.append(piece if rows is None else piece[rows])
        return Batch(start, length, [self._parts[index].origin for index, _ in group], pieces)


@contextmanager
def open_table(
    sources: Sequence[Source], settings: Settings, workers: Workers, schema: Schema | None = None
) -> Iterator[ParsedTable]:
    """Parse files, patterns or tables in memory, for a new model or for the one with `schema`."""
    with closing(Spool()) as spool:
        yield read_table(sources, settings, workers, schema, spool)


def read_table(
    sources: Sequence[Source],
    settings: Settings,
    workers: Workers,
    schema: Schema | None = None,
    spool: Spool | None = None,
) -> ParsedTable:
    """As `open_table`, for a table that lives as long as something refers to it."""
    needs, spool = Needs(settings, schema), spool or Spool()
    each: list[str | MemoryTable] = []
    for source in sources:
        each += [source] if isinstance(source, MemoryTable) else expand([str(source)])
    if not each:
        raise DataError("There is no data to read.", "Name a file, or - for standard input.")
    sizes = [size(source) for source in each if isinstance(source, str)]
    total = None if None in sizes else sum(filter(None, sizes))
    with progress("Reading", total, "bytes") as advance:
        origins = [_load(source, needs, spool, workers, advance) for source in each]
    table = ParsedTable(origins, needs, workers, spool)
    if not table.n_rows:
        raise DataError(f"{table.name} has a header but no rows.", "Check the export that made it.")
    return table


def _load(
    source: str | MemoryTable, needs: Needs, spool: Spool, workers: Workers, advance: Advance
) -> Origin:
    if isinstance(source, MemoryTable):
        return load_memory(source, needs)
    with opened(source) as file:
        reported = 0

        def tick() -> None:
            nonlocal reported
            position = max(file.position, reported)
            advance(position - reported)
            reported = position

        if file.parquet:
            return load_parquet(file, label(source), needs, spool, tick)
        origin = load_text(file, label(source), needs, spool, tick, workers)
    check_rows(origin, spool, needs.settings.no_header)
    return origin
