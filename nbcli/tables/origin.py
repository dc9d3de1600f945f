"""One source's rows, once they are parsed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nbcli.cells.storage import Cells, DictionaryCells
from nbcli.core.arrays import Array
from nbcli.support.parallel import Kept


class StoredChunk(NamedTuple):
    """Some rows: the line or number of each, and the spool's ticket for each column.

    `nbytes` is about the memory that they take while they are worked on. If a cluster's worker
    holds them, they are part of its `share`.
    """

    lines: Array | range
    tickets: Mapping[str, Any]
    nbytes: int
    share: Kept | None = None


@dataclass
class Origin:
    """A loaded source. It has a `delimiter` if its cells are text, as in CSV or a workbook.

    The source itself may say that some columns are `categorical`, or are `ids` that label the rows.
    `constants` are the columns that its path gives, as in `branch=north/`.
    """

    name: str
    names: list[str]
    delimiter: str | None = None
    chunks: list[StoredChunk] = field(default_factory=list)
    detect_ids: bool = True
    categorical: frozenset[str] = frozenset()
    ids: frozenset[str] = frozenset()
    constants: dict[str, str] = field(default_factory=dict)
    unit: str = "row"  # what a message calls a row's place

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return sum(len(chunk.lines) for chunk in self.chunks)

    def add(self, lines: Array | range, columns: dict[str, Cells], put: Callable[..., Any]) -> None:
        """Keep some rows."""
        if len(lines):
            tickets = {name: put(cells) for name, cells in columns.items()}
            self.chunks.append(StoredChunk(lines, tickets, working_bytes(columns)))

    def tickets(self, name: str) -> list[Any]:
        """List the ticket for each piece of a column."""
        return [chunk.tickets[name] for chunk in self.chunks]

    def where(self, line: int) -> str:
        """Name a row's place, for a message."""
        if self.name.startswith("--"):  # the cells were given by a flag
            return self.name
        return f"{self.name}, {self.unit} {line}"


def working_bytes(columns: Mapping[Any, Cells]) -> int:
    """Estimate the memory of some cells once their codes are floats, and their texts are bags."""
    return sum(
        cells.nbytes * (4 if isinstance(cells, DictionaryCells) else 1)
        for cells in columns.values()
    )
