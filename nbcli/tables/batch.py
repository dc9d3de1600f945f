"""Consecutive rows of a parsed table, which are the unit of encoding and predicting."""

import operator
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

from nbcli.cells import arrow
from nbcli.cells.storage import Cells, texts
from nbcli.support.frozen import frozen
from nbcli.support.parallel import Kept
from nbcli.tables.spool import Deferred, Spool, share_of


@frozen
class CellBatch:
    """Consecutive rows. Each column is in pieces, and piece i is from the source origins[i].

    If the rows are in a worker's `share`, the batch is light until it is sent there or read.
    """

    start: int
    length: int
    origins: list[int]
    pieces: Mapping[Hashable, list[Any]]
    share: Kept | None = None

    def __len__(self) -> int:
        return self.length

    def __reduce__(self) -> tuple[Any, ...]:
        return CellBatch, (self.start, self.length, self.origins, self.pieces)

    def text(self, name: str) -> arrow.Strings:
        """Give a column's cells as they were typed, "" where empty."""
        return arrow.concatenated([texts(cells) for cells in self.pieces[name]])


class HeldPieces(Mapping[Hashable, list[Any]]):
    """A batch's columns, from a ticket for each of its chunks. They are fetched if read here."""

    def __init__(self, tickets: list[Any], names: Sequence[str], spool: Spool) -> None:
        self._tickets, self._names, self._spool = tickets, names, spool

    def __getitem__(self, name: Hashable) -> list[Any]:
        if name not in self._names:
            raise KeyError(name)
        column = (Deferred(operator.getitem, (t, name), share_of(t)) for t in self._tickets)
        return [cells for run in self._spool.scan(column, list) for cells in run]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __reduce__(self) -> tuple[Any, ...]:
        return _by_column, (self._tickets,)


def _by_column(chunks: list[dict[str, Cells]]) -> dict[str, list[Cells]]:
    return {name: [chunk[name] for chunk in chunks] for name in chunks[0]}
