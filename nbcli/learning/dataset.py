"""Encoded rows that can be read any number of times, a chunk at a time."""

import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import field, replace
from functools import partial, reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np

from nbcli.columns.encode.encoder import Encoder, Purpose
from nbcli.columns.encode.ordering import group_codes, time_values
from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array, slices
from nbcli.core.rows import Domain, Rows, concatenate
from nbcli.core.statistics import CountingPlan, Statistics
from nbcli.support.frozen import frozen
from nbcli.support.messages import progress
from nbcli.support.parallel import Kept, Workers
from nbcli.tables.table import ParsedTable

T = TypeVar("T")

CHUNK_ROWS = 131_072
MIN_THREADED_ROWS = 20_000  # fewer are not worth sharing between threads
SAMPLE_BYTES = 128 << 20
MEMORY_BYTES = 256 << 20  # encoded rows of this size are held when they are read many times


class Piece(NamedTuple):
    """A chunk of rows that a worker can make for itself, perhaps from its `share` of a file."""

    n_rows: int
    load: Callable[[], Rows]
    share: Kept | None = None

    def changed(self, change: Callable[[Rows], Rows], n_rows: int | None = None) -> "Piece":
        """Make the piece that has these rows after a change, which may leave `n_rows`."""
        load = partial(_after, change, self.load)
        return Piece(self.n_rows if n_rows is None else n_rows, load, self.share)


@frozen
class Dataset:
    """A table's encoded rows. `pieces` starts from the first chunk each time it is called."""

    schema: Schema
    n_rows: int
    pieces: Callable[[], Iterable[Piece]]
    workers: Workers
    in_memory: bool = False
    pick: Callable[[Array], Rows] | None = field(default=None, kw_only=True)  # encodes a few rows

    @classmethod
    def of_table(
        cls,
        table: ParsedTable,
        schema: Schema,
        workers: Workers,
        purpose: Purpose = "train",
    ) -> "Dataset":
        """Take a table's rows, which are encoded as they are needed."""
        encoder = Encoder(schema, table, purpose)

        def pieces() -> Iterator[Piece]:
            return (Piece(len(b), partial(encoder, b), b.share) for b in table.batches())

        def pick(index: Array) -> Rows:
            return encoder(table.rows(index.tolist()))

        is_cheaper = workers.client is None and not schema.domain.of_kind("text")
        data = cls(schema, table.n_rows, pieces, workers, pick=pick if is_cheaper else None)
        return data.with_keys(**_keys_of(table)) if purpose == "train" else data

    @classmethod
    def of_rows(cls, rows: Rows, schema: Schema, workers: Workers) -> "Dataset":
        """Take rows that are in memory."""
        n_pieces = max(
            min(workers.jobs, 2 * len(rows) // MIN_THREADED_ROWS), -(-len(rows) // CHUNK_ROWS), 1
        )
        chunks = [rows[part] for part in slices(len(rows), -(-len(rows) // n_pieces))]
        pieces = [Piece(len(chunk), partial(_same, chunk)) for chunk in chunks]
        return cls(schema, len(rows), lambda: pieces, workers, in_memory=True)

    def map(self, function: Callable[[Rows], T], label: str = "Counting") -> Iterator[T]:
        """Yield the function's result for each chunk, in order."""
        results = self.workers.map(partial(_apply, function), self.pieces())
        return self._tracked(results, label)

    def _tracked(self, results: Iterable[tuple[int, T]], label: str) -> Iterator[T]:
        with progress(label, self.n_rows, "rows") as advance:
            for n_rows, result in results:
                advance(n_rows)
                yield result

    def total(self, function: Callable[[Rows], T], label: str = "Counting") -> T:
        """Add up the function's results. Workers that hold the rows add up their own."""

        def sums() -> Iterator[tuple[int, T]]:
            for is_here, run in itertools.groupby(self.pieces(), lambda piece: not piece.share):
                if is_here:
                    yield from self.workers.map(partial(_apply, function), run)
                else:
                    shares = itertools.groupby(run, operator.attrgetter("share"))
                    items = (list(pieces) for _, pieces in shares)
                    yield from self.workers.sums(partial(_add_up, function), items, _added)

        return reduce(operator.add, self._tracked(sums(), label))

    def count(self, domain: Domain, plan: CountingPlan) -> Statistics:
        """Count the statistics of the labelled rows."""
        return self.total(partial(Statistics.count, domain=domain, plan=plan))

    def changed(self, change: Callable[[Rows], Rows]) -> "Dataset":
        """Give the dataset whose chunks pass through `change` as they are read."""

        def pieces() -> Iterator[Piece]:
            return (piece.changed(change) for piece in self.pieces())

        return Dataset(self.schema, self.n_rows, pieces, self.workers)

    def with_keys(self, **keys: Any) -> "Dataset":
        """Give each row its `groups` or `times`, which are arrays over all the rows."""

        def pieces() -> Iterator[Piece]:
            start = 0
            for piece in self.pieces():
                own = {name: each[start : start + piece.n_rows] for name, each in keys.items()}
                yield piece.changed(partial(replace, **own))
                start += piece.n_rows

        return replace(self, pieces=pieces, pick=None) if keys else self

    def select(self, index: Array) -> "Dataset":
        """Give the dataset of the rows with these rising indices."""

        def pieces() -> Iterator[Piece]:
            start = 0
            for piece in self.pieces():
                low, high = np.searchsorted(index, [start, start + piece.n_rows])
                if high > low or not (start or len(index)):
                    pick = operator.itemgetter(index[low:high] - start)
                    yield piece.changed(pick, int(high - low))
                if high == len(index):
                    return
                start += piece.n_rows

        return Dataset(self.schema, len(index), pieces, self.workers)

    def rows(self) -> Rows:
        """Bring all the rows into memory."""
        return concatenate(self.total(_listed, "Reading"))

    def sample(self, size: int, seed: int) -> Rows:
        """Draw `size` rows at random and keep their order, or take all if there are no more.

        Of long texts it draws no more than fit in `SAMPLE_BYTES`.
        """
        if self.schema.domain.of_kind("text"):
            first = next(iter(self.pieces())).load()
            size = min(size, SAMPLE_BYTES * len(first) // max(first.nbytes, 1) + 1)
        if size >= self.n_rows:
            return self.rows()
        drawn = np.random.default_rng(seed).choice(self.n_rows, size, replace=False)
        if self.pick is not None and size <= self.n_rows // 10:
            return self.pick(np.sort(drawn))
        return self.select(np.sort(drawn)).rows()

    def held(self, limit: int = MEMORY_BYTES) -> "Dataset":
        """Hold the rows in memory if they fit in `limit` bytes, so that many passes are cheap."""
        first = next(iter(self.pieces()))
        if first.load().nbytes * self.n_rows > limit * max(first.n_rows, 1):
            return self
        # Larger chunks count faster, but a text's are large already: a row has many words.
        is_small = self.n_rows <= CHUNK_ROWS or first.n_rows < MIN_THREADED_ROWS
        if is_small and not self.schema.domain.of_kind("text"):
            return Dataset.of_rows(self.rows(), self.schema, self.workers)
        pieces = [Piece(len(rows), partial(_same, rows)) for rows in self.map(_same, "Reading")]
        return replace(self, pieces=lambda: pieces, in_memory=True, pick=None)


def _keys_of(table: ParsedTable) -> dict[str, Any]:
    """Read each row's group and time, if the settings name such columns."""
    group, time = table.settings.grouping, table.settings.time_column
    keys = {} if group is None else {"groups": group_codes(table, group, gaps_allowed=True)}
    return keys if time is None else keys | {"times": time_values(table, time, gaps_allowed=True)}


def _add_up(function: Callable[[Rows], T], pieces: list[Piece]) -> tuple[int, T]:
    return reduce(_added, (_apply(function, piece) for piece in pieces))


def _added(first: tuple[int, Any], second: tuple[int, Any]) -> tuple[int, Any]:
    return first[0] + second[0], first[1] + second[1]


def _listed(rows: Rows) -> list[Rows]:
    return [rows]


def _same(rows: Rows) -> Rows:
    return rows


def _after(change: Callable[[Rows], Rows], load: Callable[[], Rows]) -> Rows:
    return change(load())


def _apply(function: Callable[[Rows], T], piece: Piece) -> tuple[int, T]:
    return piece.n_rows, function(piece.load())
