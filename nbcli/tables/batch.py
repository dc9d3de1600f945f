"""Consecutive rows of a parsed table, which are the unit of encoding and predicting."""

from collections import UserDict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

from nbcli.cells import arrow
from nbcli.cells.storage import texts
from nbcli.support.parallel import Kept
from nbcli.tables.spool import Spool


@dataclass(frozen=True)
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


class HeldPieces(UserDict[Hashable, list[Any]]):
    """A batch's columns as tickets. They are fetched if they are read here."""

    def __init__(self, tickets: dict[Hashable, list[Any]], spool: Spool) -> None:
        self.data, self._spool = tickets, spool

    def __getitem__(self, name: Hashable) -> list[Any]:
        return [cells for run in self._spool.scan(self.data[name], list) for cells in run]

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self.data,)
