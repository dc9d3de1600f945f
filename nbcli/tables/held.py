"""Working on the columns of a table whose cells a cluster's workers hold."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial, reduce
from typing import Any, TypeVar

from nbcli.cells.storage import Cells
from nbcli.core.arrays import Array
from nbcli.support.errors import DataError
from nbcli.support.parallel import Workers
from nbcli.tables.origin import held_cells

T = TypeVar("T")


def held_columns(
    share: Any,
    index: int,
    n_rows: int,
    rows: Array | slice | None,
    names: Sequence[str],
    own_names: Mapping[str, str],
    constants: Mapping[str, str],
) -> dict[str, Cells]:
    """Give some rows of a share's chunk, whose source has its `own_names` for the columns."""
    found = {}
    for name in names:
        own = own_names.get(name, "")
        cells = held_cells(share, index, own, constants.get(own, ""), n_rows)
        found[name] = cells if rows is None else cells[rows]
    return found


def held_total(
    workers: Workers,
    shares: Iterable[list[Any]],
    function: Callable[[Iterator[Cells]], T],
    add: Callable[[T, T], T],
    name: str,
    others: list[str],
) -> dict[str, T]:
    """Add up a function of a column's pieces in each share, which is its chunks' tickets.

    Each pass costs a task for every share, so it also answers for those of the `others` that are
    stored as this column is.
    """
    add_each = partial(_add_each, add)
    sums = workers.sums(partial(_answers, function, name, others), shares, add_each)
    return reduce(add_each, sums)


def _answers(
    function: Callable[[Iterator[Cells]], T],
    name: str,
    others: list[str],
    chunks: list[dict[str, Cells]],
) -> dict[str, T]:
    found = {name: function(chunk[name] for chunk in chunks)}
    for other in others:
        if type(chunks[0][other]) is type(chunks[0][name]):
            with suppress(DataError):  # it is raised if that column is really asked
                found[other] = function(chunk[other] for chunk in chunks)
    return found


def _add_each(add: Callable[[T, T], T], first: dict[str, T], second: dict[str, T]) -> dict[str, T]:
    return {name: add(first[name], second[name]) for name in first if name in second}
