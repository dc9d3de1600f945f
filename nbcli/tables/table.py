"""A table that is parsed once and can then be read many times, by column or in batches of rows."""

import itertools
import operator
import pickle
from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial, reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np

from nbcli.cells.keys import NameIndex
from nbcli.cells.storage import Cells, texts
from nbcli.core.arrays import Array, slices
from nbcli.settings import Settings, flag
from nbcli.support.errors import DataError, counted, shown, suggestion
from nbcli.support.messages import progress
from nbcli.support.parallel import Workers
from nbcli.tables.batch import CellBatch, HeldPieces
from nbcli.tables.held import held_columns, held_total
from nbcli.tables.origin import Chunk, Origin
from nbcli.tables.request import ReadRequest, TrainedColumns
from nbcli.tables.sources import Source, load_sources
from nbcli.tables.spool import Deferred, Spool

BATCH_ROWS = 131_072
BATCH_BYTES = 16 << 20
EDGE_ROWS = 3  # so near to the top or the end, an odd row may be a description or a footer

T = TypeVar("T")


class _PlacedChunk(NamedTuple):
    """A chunk of one of the sources, and the index of its first row in the whole table."""

    origin: int
    start: int
    chunk: Chunk


class ParsedTable(AbstractContextManager["ParsedTable"]):
    """The rows of one or more sources, whose columns are matched by name."""

    def __init__(self, origins: list[Origin], request: ReadRequest, spool: Spool) -> None:
        self.origins, self.settings, self.workers = origins, request.settings, spool.workers
        self.case_sensitive = request.case_sensitive
        self._spool = spool
        self._memos: dict[Hashable, Any] = {}
        self._derived: dict[Hashable, list[Any]] = {}
        self._parts: list[_PlacedChunk] = []
        self._names_in: list[dict[str, str]] = []  # for each source, its name for each column
        names: dict[str, None] = {}
        self.n_rows = 0
        for index, origin in enumerate(origins):
            pairs = NameIndex(list(names), self.case_sensitive).pair(origin.names) if names else {}
            self._names_in.append({pairs.get(name, name): name for name in origin.names})
            names |= dict.fromkeys(self._names_in[-1])
            for chunk in origin.chunks:
                self._parts.append(_PlacedChunk(index, self.n_rows, chunk))
                self.n_rows += len(chunk.lines)
        self.names = tuple(names)
        self.index = NameIndex(self.names, self.case_sensitive)
        self.name = origins[0].name
        if len(origins) > 1:
            self.name += f" and {counted(len(origins) - 1, 'more file')}"
        first = self._parts[0].origin if self._parts else 0
        origin, its_names = origins[first], self._names_in[first]
        unread = set(origin.names) - origin.parsed - origin.constants.keys()
        self.parsed = [name for name in self.names if its_names.get(name) not in unread]
        self._is_held = any(part.chunk.share is not None for part in self._parts)

    def __exit__(self, *_: object) -> None:
        self._spool.close()

    def find(self, name: str, setting: str) -> str:
        """Find the column that the user named in a setting."""
        if (found := self.index.find(name)) is None:
            raise self._no_column(name, setting)
        return found

    def match(self, patterns: Sequence[str], setting: str) -> list[str]:
        """Find the columns that names or patterns in a setting stand for."""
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
        """Name the first source that does not have a column, if any."""
        sources = zip(self.origins, self._names_in)
        return next((origin.name for origin, names in sources if name not in names), None)

    def memo(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute something from the cells once, and remember it under `key`."""
        if key not in self._memos:
            self._memos[key] = compute()
        return self._memos[key]

    def _ticket(self, part: _PlacedChunk, name: str) -> Any:
        its_name = self._names_in[part.origin].get(name, "")
        return self.origins[part.origin].ticket(part.chunk, its_name)

    def _parts_of(self, origin: int | None) -> list[_PlacedChunk]:
        return [part for part in self._parts if origin in (None, part.origin)]

    def _piece(self, part: _PlacedChunk, name: str) -> Cells:
        return self._spool.get(self._ticket(part, name))

    def pieces(self, name: str, origin: int | None = None) -> Iterator[Cells]:
        """Yield a column's cells, from one source or from all. On a cluster this fetches them."""
        return (self._piece(part, name) for part in self._parts_of(origin))

    def scan(
        self,
        name: str,
        function: Callable[[Iterator[Cells]], T],
        origin: int | None = None,
        add: Callable[[T, T], T] = operator.add,
    ) -> Iterator[T]:
        """Yield a function of runs of a column's pieces. Workers `add` up those that they hold."""
        if not (parts := self._parts_of(origin)):
            return iter([function(iter(()))])
        if not all(part.chunk.share for part in parts):
            return self._spool.scan((self._ticket(part, name) for part in parts), function)
        answers: dict[str, T] = self.memo(("scan", pickle.dumps(function), origin), dict)
        if name not in answers:
            # Inference asks the same of one column after another, which a second question shows.
            others = [other for other in self.parsed if answers and other not in (name, *answers)]
            runs = itertools.groupby(parts, lambda part: part.chunk.share)
            shares = ([self._chunk_ticket(part) for part in run] for _, run in runs)
            answers |= held_total(self.workers, shares, function, add, name, others)
        return iter([answers[name]])

    def derive(
        self,
        key: Hashable,
        name: str,
        function: Callable[[Cells], Any],
        label: str,
        summary: Callable[[Any], T],
        add: Callable[[T, T], T],
    ) -> Iterator[T]:
        """Yield the summaries of a function of a column's pieces, of which workers `add` up theirs.

        The results are kept, and batches carry them under `key`, unless workers hold the cells.
        """
        if self._is_held:
            return self.scan(name, partial(_summed, function, summary, add), add=add)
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
        """Yield the rows whose cell in a column passes a test."""
        for part in self._parts_of(origin):
            yield from map(int, part.start + np.flatnonzero(test(self._piece(part, name))))

    def _part_of(self, row: int) -> _PlacedChunk:
        return self._parts[bisect_right(self._parts, row, key=lambda part: part.start) - 1]

    def where(self, row: int) -> str:
        """Name a row's file and line, for a message."""
        part = self._part_of(row)
        return self.origins[part.origin].where(int(part.chunk.lines[row - part.start]))

    def skipping_flag(self, row: int) -> str | None:
        """Give the flag that leaves out a row near the top or the end of a text, if it is one."""
        index = self._part_of(row).origin
        origin = self.origins[index]
        above = row - sum(earlier.n_rows for earlier in self.origins[:index])
        if origin.delimiter is None or origin.n_rows <= 2 * EDGE_ROWS:
            return None
        if origin.n_rows - above <= EDGE_ROWS:
            return f"--skip-footer {self.settings.skip_footer + origin.n_rows - above}"
        return "--skip-rows" if above < EDGE_ROWS else None

    def cell(self, name: str, row: int) -> str:
        """Give one cell's text."""
        part = self._part_of(row)
        cells = self._piece(part, name)[row - part.start : row - part.start + 1]
        return texts(cells).to_pylist()[0]

    def batches(self) -> Iterator[CellBatch]:
        """Yield all rows in order, in batches of bounded size."""
        group: list[tuple[int, slice | None]] = []
        start = rows = nbytes = 0
        share = None
        for index, (_, _, chunk) in enumerate(self._parts):
            length = len(chunk.lines)
            step = max(min(BATCH_ROWS, length * BATCH_BYTES // max(chunk.nbytes, 1)), 1)
            for span in slices(length, step):
                count = min(step, length - span.start)
                size = chunk.nbytes * count // length
                is_full = rows + count > BATCH_ROWS or nbytes + size > BATCH_BYTES
                if group and (is_full or chunk.share is not share):
                    yield self._batch(start, rows, group)
                    group, start, rows, nbytes = [], start + rows, 0, 0
                whole = count == length
                group.append((index, None if whole else slice(span.start, span.start + count)))
                rows, nbytes, share = rows + count, nbytes + size, chunk.share
        if group:
            yield self._batch(start, rows, group)

    def rows(self, indices: Sequence[int]) -> CellBatch:
        """Make a batch of some rows, in the order given."""
        starts = np.array([part.start for part in self._parts])
        parts = np.searchsorted(starts, indices, side="right") - 1
        runs = np.flatnonzero(np.diff(parts, prepend=-1))
        within = np.split(np.asarray(indices) - starts[parts], runs[1:])
        return self._batch(indices[0], len(indices), list(zip(parts[runs].tolist(), within)))

    def _batch(self, start: int, length: int, group: Sequence[tuple[int, Any]]) -> CellBatch:
        origins = [self._parts[index].origin for index, _ in group]
        shares = {self._parts[index].chunk.share for index, _ in group}
        if shares != {None}:
            share = self._parts[group[0][0]].chunk.share
            tickets = [self._chunk_ticket(self._parts[index], rows) for index, rows in group]
            held = HeldPieces(tickets, self.parsed, self._spool)
            return CellBatch(start, length, origins, held, None if shares - {share} else share)
        pieces: dict[Hashable, list[Any]] = {key: [] for key in (*self.parsed, *self._derived)}
        for index, rows in group:
            whole = [self._piece(self._parts[index], name) for name in self.parsed]
            whole += [self._spool.get(derived[index]) for derived in self._derived.values()]
            for column, piece in zip(pieces.values(), whole):
                column.append(piece if rows is None else piece[rows])
        return CellBatch(start, length, origins, pieces)

    def _chunk_ticket(self, part: _PlacedChunk, rows: Array | slice | None = None) -> Any:
        """Give one ticket for some rows of all the columns of a chunk that a worker may hold."""
        chunk = part.chunk
        if chunk.share is None:
            pieces = {name: self._piece(part, name) for name in self.parsed}
            return {name: cells if rows is None else cells[rows] for name, cells in pieces.items()}
        names = self.parsed, self._names_in[part.origin], self.origins[part.origin].constants
        place = chunk.share, chunk.index, len(chunk.lines)
        return Deferred(held_columns, (*place, rows, *names), chunk.share)


def _summed(
    function: Callable[[Cells], Any],
    summary: Callable[[Any], T],
    add: Callable[[T, T], T],
    pieces: Iterator[Cells],
) -> T:
    return reduce(add, map(summary, map(function, pieces)))


def open_table(
    sources: Sequence[Source],
    settings: Settings,
    workers: Workers,
    schema: TrainedColumns | None = None,
) -> ParsedTable:
    """Parse some sources as one table, for a new model or for the one with `schema`."""
    request, spool = ReadRequest(settings, schema), Spool(workers)
    table = ParsedTable(load_sources(sources, request, spool), request, spool)
    if not table.n_rows:
        raise DataError(f"{table.name} has a header but no rows.", "Check the export that made it.")
    return table
