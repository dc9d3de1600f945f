"""From records, which are dicts of cells, to a model's codes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np

from nbcli.cells import arrow
from nbcli.cells.keys import NameIndex
from nbcli.cells.storage import from_arrow, ticks_text
from nbcli.columns.categorical import UNSEEN, CategoryReader
from nbcli.columns.detect.matching import tokenizer_for
from nbcli.columns.encode.readers import NEGATIVE_COUNT, Phrases, absent_value, rows_of
from nbcli.columns.numeric import NumberReader
from nbcli.columns.schema import Column, Schema
from nbcli.core.arrays import code_type
from nbcli.core.rows import MISSING, Bag, Rows
from nbcli.settings import Settings
from nbcli.support import limits
from nbcli.support.errors import DataError, listed, shown

Record = Mapping[Any, Any]
CACHED_CELLS = 1024  # of each column, with their values


class RecordReader:
    """A reader of records, as the rows of a table would be read. Threads may share one.

    A cell is a string as typed, a number, a date or None. `settings` may give marks of a missing
    value, the decimal mark and the order of dates.
    """

    def __init__(self, schema: Schema, settings: Settings | None = None) -> None:
        self.schema, self.settings = schema, settings or Settings()
        self._readers = [self._reader(column) for column in schema.features]
        self._types = [
            code_type(c.size) if c.type == "category" else float for c in schema.features
        ]
        self._by_type: dict[Any, list[int]] = {}
        for j, column in enumerate(schema.features):
            if column.type != "text":
                self._by_type.setdefault(self._types[j], []).append(j)
        self._categories = schema.domain.of_kind("discrete")
        self._phrases = {
            j: Phrases(column.name, schema.marks_of(column, self.settings.missing))
            for j, column in enumerate(schema.features)
            if column.phrases
        }
        self._keys = lru_cache(maxsize=64)(self._find_keys)

    def __reduce__(self) -> tuple[Any, ...]:
        return RecordReader, (self.schema, self.settings)

    def values(self, record: Record, where: str = "The record") -> list[Any]:
        """Give each feature's code (or MISSING or UNSEEN), number (NaN if missing) or bag."""
        if not hasattr(record, "keys"):
            raise DataError(f"{where} is no dict of cells, but a {type(record).__name__}.")
        try:
            parts = zip(self.schema.features, self._keys(tuple(record.keys())), self._readers)
            return [absent_value(c) if at is None else read(record[at]) for c, at, read in parts]
        except DataError as error:
            raise DataError(f"{where}{error.message}", error.hint) from None

    def one(self, record: Record, where: str = "The record") -> Rows:
        """Encode one record, which an error calls `where`."""
        values = self.values(record, where)
        columns = list(values)
        for kind, features in self._by_type.items():  # one array is quicker to make than many
            cells = np.array([values[j] for j in features], kind).reshape(-1, 1)
            for j, cell in zip(features, cells):
                columns[j] = cell
        unseen = [j for j in self._categories if values[j] == UNSEEN]
        labels = np.array([MISSING], np.int8)
        rows = rows_of(columns, labels, unseen) if unseen else Rows(tuple(columns), labels)
        return self._with_texts(rows, [record]) if self._phrases else rows

    def many(self, records: Sequence[Record], where: str = "") -> Rows:
        """Encode one or more records. An error names the row, unless `where` names them all."""
        rows = [self.values(record, where or f"Row {i + 1}") for i, record in enumerate(records)]
        columns = [
            Bag.joined(cells) if isinstance(cells[0], Bag) else np.array(cells, kind)
            for cells, kind in zip(zip(*rows), self._types)
        ]
        unseen = [j for j in self._categories if any(row[j] == UNSEEN for row in rows)]
        labels = np.full(len(rows), MISSING, np.int8)
        return self._with_texts(rows_of(columns, labels, unseen), records)

    def _with_texts(self, rows: Rows, records: Sequence[Record]) -> Rows:
        texts = {
            j: read.of(
                arrow.strings([_text(r.get(self._keys(tuple(r.keys()))[j])) for r in records])
            )
            for j, read in self._phrases.items()
        }
        return replace(rows, texts=texts)

    def _find_keys(self, keys: tuple[Any, ...]) -> list[Any]:
        """Find each feature's key among a record's, or None for one that it may lack."""
        schema, by_name = self.schema, {" ".join(str(name).split()): name for name in keys}
        known = list(dict.fromkeys((*schema.columns, *schema.names)))
        found = NameIndex(list(by_name), schema.case_sensitive).pair(known)
        if absent := [
            shown(c.name) for c in schema.features if c.is_needed and c.name not in found
        ]:
            message = f" has no column {listed(absent, 5)}, which the model needs."
            raise DataError(message, "Add it; if it is empty or null, it counts as missing.")
        return [by_name.get(found.get(name, "\0")) for name in schema.names]

    def _reader(self, column: Column) -> Callable[[Any], Any]:
        settings, marks = self.settings, self.schema.marks_of(column, self.settings.missing)
        if column.type == "text":
            return self._text_reader(column, marks)
        numbers = NumberReader(column, marks, settings.decimal, settings.date_order)
        if column.type == "category":
            code = lru_cache(CACHED_CELLS)(
                CategoryReader(column, marks, self.schema.case_sensitive, numbers).code
            )
            return lambda cell: code(_text(cell))
        of_text = lru_cache(CACHED_CELLS)(numbers.of_text)

        is_literal = column.type == "number" and not numbers.largest_fraction
        missing = numbers.missing_numbers

        def read(cell: Any) -> float:
            if is_literal and type(cell) is int and abs(cell) < 2**53 and cell not in missing:
                return float(cell)
            if type(cell) is float:
                value = numbers.of_number(float(cell))
            elif isinstance(cell, Real | Decimal) and not isinstance(cell, bool):
                # A float32 is read by its digits, and a Fraction has none.
                value = numbers.of_number(float(cell if "/" in str(cell) else str(cell)))
            else:
                value = of_text(_text(cell))
            if value is None or abs(value) > limits.MAGNITUDE:
                fault, hint = numbers.fault(_text(cell))
            elif value < 0 and column.type == "count":
                fault, hint = NEGATIVE_COUNT[0].format(shown(_text(cell))), NEGATIVE_COUNT[1]
            else:
                return value
            raise DataError(f": column {shown(column.name)} {fault}", hint)

        return read

    def _text_reader(self, column: Column, marks: tuple[str, ...]) -> Callable[[Any], Bag]:
        tokenizer = tokenizer_for(self.schema, marks, column)
        codes = {word: code for code, word in enumerate(column.values)}

        def read(cell: Any) -> Bag:
            if column.separator and isinstance(cell, list | tuple | set):
                cell = column.separator.join(map(_text, cell))
            tokens = tokenizer(from_arrow(arrow.strings([_text(cell)])))
            found = [codes.get(word, MISSING) for word in tokens.words.to_pylist()]
            return tokens.bag.renumbered(np.array(found, np.int32))

        return read


def _text(cell: Any) -> str:
    """Write a cell as a file would have it."""
    if isinstance(cell, str):
        return cell.strip()
    if cell is None or (text := str(cell)) in ("nan", "NaN", "NaT", "<NA>"):
        return ""
    if isinstance(cell, timedelta):
        return ticks_text(cell // timedelta(microseconds=1), 10**6)
    return text.removesuffix(".0" if isinstance(cell, Real) else " 00:00:00")
