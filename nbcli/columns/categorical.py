"""The frozen reader of a column of categories."""

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from nbcli.cells.keys import is_gap, missing_keys, number_text, plain_number, without_zeros
from nbcli.cells.synonyms import matched_labels, stem, truth, truth_synonyms
from nbcli.columns.numeric import NumberReader
from nbcli.columns.schema import Column
from nbcli.core.rows import MISSING

UNSEEN = -2


class CategoryReader:
    """A reader of cells as a `column` of categories. `numbers` reads those that are numbers."""

    def __init__(
        self,
        column: Column,
        marks: tuple[str, ...],
        case_sensitive: bool,
        numbers: NumberReader | None = None,
    ) -> None:
        self.column, self.case_sensitive = column, case_sensitive
        self.numbers = numbers or NumberReader(column, marks)
        missing = missing_keys(marks, case_sensitive) | {self._key(mark) for mark in marks}
        self._codes = {folded: code for code, folded in enumerate(column.keys(case_sensitive))}
        self._codes |= dict.fromkeys(missing, MISSING)

    def exact(self, cell: str) -> int:
        """Find the code of the value that has a cell's key, or MISSING, or UNSEEN."""
        return self._codes.get(self._key(cell), UNSEEN)

    def code(self, cell: str) -> int:
        """Find a cell's code as `exact` does, or else as another program's spelling of a value."""
        if (code := self.exact(cell)) != UNSEEN:
            return code
        number = self._number(cell)
        if is_gap(cell) or (number is not None and math.isnan(number)):
            return MISSING
        if number is not None and (identity := _identity(number)) in self._by_number:
            return self._by_number[identity]
        if self.column.matching == "typed":
            return UNSEEN
        if (folded := stem(cell, self.case_sensitive)) in self._by_stem:
            return self._by_stem[folded]
        if truth(cell) is None or self.case_sensitive:
            return UNSEEN
        same = truth_synonyms([cell], self.column.values)
        return self.exact(same[cell]) if same else UNSEEN

    def _key(self, cell: str) -> str:
        return self.column.key(cell, self.case_sensitive)

    def _number(self, cell: str) -> float | None:
        """Read a cell as a number, if it may be a value that a program wrote again as one."""
        if self.column.matching == "number":
            return self.numbers.of_text(cell)
        number = plain_number(cell)
        # A program drops zeros. With more of them, 1.10 may be another code than 1.1.
        is_shortest = number is not None and number_text(number) == without_zeros(cell)
        return (
            number if is_shortest or (self.column.matching == "loose" and cell.isdigit()) else None
        )

    @cached_property
    def _by_stem(self) -> dict[str, int]:
        values = enumerate(self.column.values)
        return {stem(value, self.case_sensitive): code for code, value in values}

    @cached_property
    def _by_number(self) -> dict[float, int]:
        found: dict[float, int] = {}
        for code, value in enumerate(self.column.values):
            if (number := plain_number(value)) is not None and abs(number) < 2**53:
                found[_identity(number)] = UNSEEN if _identity(number) in found else code
        return found


def label_synonyms(target: Column, labels: Iterable[str], case_sensitive: bool) -> dict[str, str]:
    """Find the class that each of a file's labels stands for, where their keys differ."""
    reader = CategoryReader(target, (), case_sensitive)
    codes = {label: reader.exact(label) for label in labels}
    new = [label for label, code in codes.items() if code == UNSEEN]
    present = {target.values[code] for code in codes.values() if code >= 0}
    return matched_labels(new, target.values, present, case_sensitive) if new else {}


def _identity(number: float) -> float:
    """Reduce a number to what is left of it as a 32-bit float, unless it is whole."""
    return number if number % 1 == 0 else float(np.float32(number))
