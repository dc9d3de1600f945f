"""Working on the columns of a table whose cells a cluster's workers hold."""

import pickle
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial, reduce
from typing import Any, TypeVar

from nbcli.cells.storage import Cells, DictionaryCells
from nbcli.core.arrays import Array
from nbcli.support.errors import DataError
from nbcli.support.parallel import Workers

T = TypeVar("T")


def held_columns(
    share: Any,
    index: int,
    rows: Array | slice | None,
    names: Sequence[str],
    own_names: Mapping[str, str],
    constants: Mapping[str, str],
) -> dict[str, Cells]:
    """Give some rows of a share's chunk. Its source has its `own_names` for the table's columns,
    and a column that the chunk lacks is one of the `constants`, or empty."""
    chunk, found = share.chunks[index], {}
    for name in names:
        if (cells := chunk.columns.get(own := own_names.get(name, ""))) is None:
            cells = DictionaryCells.repeated(constants.get(own, ""), len(chunk.lines))
        found[name] = cells if rows is None else cells[rows]
    return found


class HeldScans:
    """Sums over columns. Each pass costs a task for every share, so there are few passes.

    Inference asks the same of one column after another. Once a second column is asked, the pass
    also answers for all the other columns that are stored as that one is.
    """

    def __init__(self, names: Sequence[str], workers: Workers) -> None:
        self._names, self._workers = names, workers
        self._answers: dict[Hashable, dict[str, Any]] = {}

    def total(
        self,
        name: str,
        function: Callable[[Iterator[Cells]], T],
        add: Callable[[T, T], T],
        origin: int | None,
        shares: Iterable[list[Any]],
    ) -> T:
        """Add up a function of a column's pieces in each share, which is its chunks' tickets."""
        answers = self._answers.setdefault((pickle.dumps(function), origin), {})
        if name not in answers:
            others = [other for other in self._names if answers and other not in (name, *answers)]
            add_each = partial(_add_each, add)
            sums = self._workers.sums(partial(_answers, function, name, others), shares, add_each)
            answers |= reduce(add_each, sums)
        return answers[name]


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
