"""Choosing the rows of a table to explain, and explaining them with any cells changed."""

import difflib
import itertools
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import field, replace
from functools import partial

import numpy as np

from nbcli.cells.keys import key, number_text, plain_number
from nbcli.cells.storage import Cells
from nbcli.columns.detect.matching import carried
from nbcli.columns.encode.picking import pick
from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array
from nbcli.explaining.card import row_sums
from nbcli.explaining.terms import Explanation, explain
from nbcli.explaining.working import workings
from nbcli.learning.model import TrainedModel
from nbcli.learning.policy import Policy
from nbcli.settings import Settings
from nbcli.support.errors import DataError, NbcliWarning, listed, shown
from nbcli.support.frozen import frozen
from nbcli.tables.table import ParsedTable

TERMS_AT_ONCE = 2_000_000  # rows · features · classes
MIN_ROWS_AT_ONCE = 5
MAX_COMPARED_IDS = 50_000  # for the suggestions when an ID is absent
NAMED_ROWS = 5


@frozen
class Explainer:
    """Explains rows with the `changes` made to their cells, and if asked shows the working."""

    model: TrainedModel
    policy: Policy
    settings: Settings
    changes: dict[str, str] = field(default_factory=dict)
    focus: int | None = None
    shows_working: bool = False

    def parts(
        self, table: ParsedTable | None, numbers: Sequence[int]
    ) -> Iterator[list[Explanation]]:
        """Explain the rows with these numbers, as many at a time as memory allows."""
        schema = self.model.schema
        terms_by_row = (len(schema.features) + 1) * len(schema.classes)
        if self.shows_working:
            terms_by_row *= 10 * len(schema.features)
        step = max(TERMS_AT_ONCE // max(terms_by_row, 1), MIN_ROWS_AT_ONCE)
        for start in range(0, len(numbers), step):
            yield self._explained(table, numbers[start : start + step])

    def _explained(self, table: ParsedTable | None, numbers: Sequence[int]) -> list[Explanation]:
        model, indices = self.model, [number - 1 for number in numbers]
        picked = pick(model.schema, table, indices, self.changes, self.settings)
        found = explain(model, self.policy, picked, numbers, self.focus)
        if self.shows_working and model.points:
            scores = [row.score or 0 for row in found]
            sums = row_sums(model, model.coder(picked.rows), picked.cells, scores)
            found = [replace(row, summands=summands) for row, summands in zip(found, sums)]
        elif self.shows_working:
            worked = workings(model, self.policy, picked)
            found = [replace(row, working=working) for row, working in zip(found, worked)]
        if table is None or not self.changes:
            return found
        # A cell that is replaced need not be readable, and then there is no "before".
        with warnings.catch_warnings(action="ignore", category=NbcliWarning):
            try:
                picked = pick(model.schema, table, indices, {}, self.settings)
            except DataError:
                return found
            before = explain(model, self.policy, picked, numbers, self.focus)
        return [replace(row, before=earlier) for row, earlier in zip(found, before)]


def row_with_id(table: ParsedTable, schema: Schema, keep: Sequence[str], wanted: str) -> int:
    """Find the number of the one row that has this value in an ID column, or else a kept one.

    COL=VALUE looks in that column alone. A value as typed wins over one that is spelt otherwise.
    """
    names = carried(table, schema, keep)
    if not names:
        raise DataError(
            f"--id cannot find {shown(wanted)}: {table.name} has no ID or kept column.",
            hint="Name the column with --keep COL, or pick the row with --row N.",
        )
    column, equals, value = wanted.partition("=")
    if equals and (name := table.index.find(column.strip())) in names:
        names, wanted = [str(name)], value
    wanted = wanted.strip()
    ids = {table.index.find(name) for name, role in schema.set_aside.items() if role == "ID"}
    groups = [[name for name in names if name in ids], [name for name in names if name not in ids]]
    folds: list[Callable[[str], str]] = [str, _folded]
    for group, fold in itertools.product(groups, folds):
        found = (table.rows_where(name, partial(_equals, fold, wanted)) for name in group)
        if rows := sorted({row + 1 for row in itertools.chain.from_iterable(found)}):
            if len(rows) == 1:
                return rows[0]
            raise DataError(
                f"--id {shown(wanted)} matches {len(rows):,} rows of {table.name}: "
                f"{listed(rows, NAMED_ROWS)}. Pick one with --row N."
            )
    columns = " or ".join(map(shown, names))
    pieces = itertools.chain.from_iterable(table.pieces(name) for name in names)
    words = (word[:60] for cells in pieces for word in cells.coded().words.to_pylist())
    close = difflib.get_close_matches(wanted[:60], set(itertools.islice(words, MAX_COMPARED_IDS)))
    choices = listed([shown(choice) for choice in close])
    raise DataError(
        f"No row of {table.name} has {shown(wanted)} in {columns}."
        + f" The nearest: {choices}." * bool(choices)
    )


def _equals(fold: Callable[[str], str], wanted: str, cells: Cells) -> Array:
    coded, folded = cells.coded(), fold(wanted)
    return np.array([fold(word) == folded for word in coded.words.to_pylist()])[coded.codes]


def _folded(text: str) -> str:
    """Make 007, 7 and 7.0 one ID, as a spreadsheet does. A float would round a long one."""
    number = plain_number(text) if len(text) < 16 else None
    return key(text) if number is None else number_text(number)
