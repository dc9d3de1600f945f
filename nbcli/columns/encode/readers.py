"""The readers that turn a batch's cells into codes, floats or bags, one for each column type."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from nbcli.cells import arrow
from nbcli.cells.arrow import Strings
from nbcli.cells.choices import choices_of
from nbcli.cells.keys import key, missing_keys, plain_number
from nbcli.cells.spellings import Reading
from nbcli.cells.storage import Cells, DictionaryCells, Numbers
from nbcli.columns.detect.matching import marks_for, tokenizer_for
from nbcli.columns.detect.notices import remark_on_measure
from nbcli.columns.profile.categories import (
    gap_labels,
    is_read_as_numbers,
    say_merged,
    say_synonyms,
    synonyms,
)
from nbcli.columns.profile.census import census, spelled
from nbcli.columns.profile.measures import Measure
from nbcli.columns.profile.survey import survey
from nbcli.columns.profile.tokens import Tokenizer, Tokens
from nbcli.columns.schema import Column, Schema
from nbcli.core.arrays import Array, code_type, starts_of
from nbcli.core.rows import MISSING, Bag
from nbcli.support.errors import DataError, shown
from nbcli.tables.batch import CellBatch
from nbcli.tables.table import ParsedTable

MAX_UNSEEN_EXAMPLES = 1000


class Reader(Protocol):
    """A reader encodes one column of a batch."""

    def __call__(self, batch: CellBatch) -> Array | Bag: ...


class Absent:
    """A reader of a category that the table lacks, which is missing in every row."""

    def __call__(self, batch: CellBatch) -> Array:
        return np.full(len(batch), MISSING, np.int8)


class Categories(NamedTuple):
    """A reader of categories. The spelling words[i] has the code codes[i], and any other -1."""

    name: str
    words: Strings
    codes: Array

    def __call__(self, batch: CellBatch) -> Array:
        return self.of_pieces(batch.pieces[self.name])

    def of_pieces(self, column: Iterable[Cells]) -> Array:
        """Look up the code of each cell."""
        pieces = [cells.coded() for cells in column]
        words = arrow.concatenated([cells.words for cells in pieces])
        return _spread(pieces, self.codes[arrow.index_in(words, self.words)])


def _spread(pieces: Sequence[DictionaryCells], by_word: Array) -> Array:
    """Turn a value for each word of each piece into a value for each cell."""
    values = np.empty(sum(map(len, pieces)), by_word.dtype)
    row = word = 0
    for cells in pieces:
        by_word[word:].take(cells.codes, out=values[row : row + len(cells)], mode="wrap")
        row, word = row + len(cells), word + len(cells.words)
    return values


class Floats(NamedTuple):
    """A reader of numbers or dates, with a reading for each source."""

    name: str
    readings: list[Reading]

    def __call__(self, batch: CellBatch) -> Array:
        pieces = batch.pieces[self.name]
        readings = [self.readings[origin] for origin in batch.origins]
        if len(set(readings)) == 1 and not any(isinstance(cells, Numbers) for cells in pieces):
            words = arrow.concatenated([cells.words for cells in pieces])
            return _spread(pieces, readings[0].of_words(words)[0])
        return np.concatenate([how.of_cells(cells)[0] for how, cells in zip(readings, pieces)])


class NumberedCategories(NamedTuple):
    """A reader of categories that are numbers, however these are written."""

    floats: Floats
    values: Array  # ascending

    def __call__(self, batch: CellBatch) -> Array:
        return self.codes(self.floats(batch))

    def is_new(self, numbers: Array, strays: Array) -> Array:
        """Say which cells are neither missing nor one of the values."""
        return strays | ((self.codes(numbers) < 0) & ~np.isnan(numbers))

    def codes(self, numbers: Array) -> Array:
        """Look up the code of each number."""
        codes = np.full(len(numbers), MISSING, code_type(len(self.values)))
        if len(self.values) <= 4:
            for code, value in enumerate(self.values.tolist()):
                codes += (numbers == value).view(np.int8) * np.int8(code + 1)
            return codes
        places = np.searchsorted(self.values, numbers).clip(max=len(self.values) - 1)
        return np.where(self.values[places] == numbers, places.astype(codes.dtype), codes)


class Texts(NamedTuple):
    """A reader of texts, as bags of the words that are in a vocabulary."""

    name: str
    tokenizer: Tokenizer
    vocabulary: Strings

    def __call__(self, batch: CellBatch) -> Bag:
        pieces: list[Tokens] = batch.pieces.get((self.name, self.tokenizer)) or [
            self.tokenizer(cells) for cells in batch.pieces[self.name]
        ]
        words = arrow.concatenated([tokens.words for tokens in pieces])
        bounds = starts_of([len(tokens.words) for tokens in pieces])
        codes = np.split(self._codes(words), bounds[1:-1])
        return Bag.joined([tokens.bag.renumbered(part) for tokens, part in zip(pieces, codes)])

    def _codes(self, words: Strings) -> Array:
        # A batch has few of a large vocabulary's words, so it is those that are hashed.
        distinct, index = arrow.factorized(words)
        codes = np.full(len(distinct) + 1, MISSING, np.int32)
        codes[arrow.index_in(self.vocabulary, distinct)] = np.arange(len(self.vocabulary))
        return codes[index]


def reader_for(
    schema: Schema, table: ParsedTable, name: str, column: Column, unseen: Counter[str]
) -> Reader:
    """Check the table's column `name` as a model's `column`. New values are counted in `unseen`."""
    marks = marks_for(schema, table)
    if column.type == "text":
        tokenizer = tokenizer_for(schema, table, column)
        if column.separator:
            _count_unseen_choices(table, name, column, tokenizer, unseen)
        return Texts(name, tokenizer, arrow.strings(column.values))
    if column.type != "category":
        return _floats(table, name, column, marks)
    if is_read_as_numbers(table, name, column, marks):
        return _numbered(table, name, column, marks, unseen)
    return categories(schema, table, name, column, unseen)


def categories(
    schema: Schema, table: ParsedTable, name: str, column: Column, unseen: Counter[str]
) -> Categories:
    """Match each spelling in the table to a value."""
    case_sensitive, marks = schema.case_sensitive, marks_for(schema, table)
    codes = {folded: code for code, folded in enumerate(column.keys(case_sensitive))}
    missing = missing_keys(marks, case_sensitive) | {column.key(m, case_sensitive) for m in marks}
    is_target = column is schema.target
    gaps = gap_labels(column.values) if is_target else ()
    by_number: dict[float | None, int] = {}
    if not all(origin.delimiter for origin in table.origins):  # a float has no spelling of its own
        by_number = {plain_number(value): code for code, value in enumerate(column.values)}
        by_number.pop(None, None)
    found: dict[str, int] = {}
    new: Counter[str] = Counter()
    for word, count in _spellings(table, name):
        if (folded := column.key(word, case_sensitive)) in missing:
            continue
        code = codes.get(folded)
        if code is None and by_number:
            code = by_number.get(plain_number(word))
        if code is not None:
            found[word] = code
        elif key(word) not in gaps:
            _count_unseen(new, word, count)
    same = synonyms(column, [*found, *new], case_sensitive, is_target) if new else {}
    if same := {word: value for word, value in same.items() if word in new}:
        say_synonyms(name, same, is_target)
        found |= {word: column.values.index(value) for word, value in same.items()}
    unseen.update({word: count for word, count in new.items() if word not in same})
    others = [[column.values[code], word] for word, code in found.items()]
    others = [
        [a, b] for a, b in others if a != b and a not in found and a.casefold() == b.casefold()
    ]
    if others:
        say_merged(name, sorted(others))
    lookup = np.array([*found.values(), MISSING], code_type(column.size))
    return Categories(name, arrow.strings(list(found)), lookup)


def _count_unseen(unseen: Counter[str], word: str, count: int) -> None:
    """Count the cells of a new value. Past a bound on examples, they are counted under ""."""
    unseen[word if word in unseen or len(unseen) < MAX_UNSEEN_EXAMPLES else ""] += count


def _count_unseen_choices(
    table: ParsedTable, name: str, column: Column, tokenizer: Tokenizer, unseen: Counter[str]
) -> None:
    """Count each cell that has a new choice, under the first such choice."""
    known = {*column.values, *missing_keys(tokenizer.marks, tokenizer.case_sensitive)}
    for cell, count in _spellings(table, name):
        if new := choices_of(cell, column.separator, tokenizer.case_sensitive) - known:
            _count_unseen(unseen, min(new), count)


def _spellings(table: ParsedTable, name: str) -> Iterator[tuple[str, int]]:
    tally = census(table, name)
    for part in [tally] if tally.complete else spelled(table, name):
        yield from part.items()


def _numbered(
    table: ParsedTable, name: str, column: Column, marks: tuple[str, ...], unseen: Counter[str]
) -> NumberedCategories:
    measure = Measure(table, name, column, marks)
    values = np.array([float(value) for value in column.values])
    reader = NumberedCategories(Floats(name, measure.readings), values)
    if measure.has(reader.is_new):
        for origin, reading in enumerate(measure.readings):
            for cells in table.pieces(name, origin):
                coded = cells[reader.is_new(*reading.of_cells(cells))].coded()
                for word, count in zip(coded.words.to_pylist(), coded.counts.tolist()):
                    _count_unseen(unseen, word, count)
    return reader


def _floats(table: ParsedTable, name: str, column: Column, marks: tuple[str, ...]) -> Floats:
    measure = Measure(table, name, column, marks)
    extent = measure.extent()
    if column.type == "count" and extent.low < 0:
        where, cell = measure.first(lambda values, _: values < 0)
        raise DataError(
            f"{where}: column {shown(name)} holds counts, but {shown(cell)} is negative.",
            hint="Negative values in data need a model for measurements, such as nb, or one that "
            "is trained with the column in --ignore.",
        )
    remark_on_measure(measure, survey(table, name, marks), column)
    return Floats(name, measure.readings)


def _is_missing(values: Array, _: Array) -> Array:
    return np.isnan(values)


def weights(table: ParsedTable, name: str, marks: tuple[str, ...]) -> Floats:
    """Check a column of row weights."""
    measure = Measure(table, name, Column(name, "number", scale="fraction"), marks)
    if measure.extent().low < 0:
        problem, (where, cell) = "negative", measure.first(lambda values, _: values < 0)
    elif measure.has(_is_missing):
        problem, (where, cell) = "missing", measure.first(_is_missing)
    else:
        return Floats(name, measure.readings)
    raise DataError(
        f"{where}: the weight in column {shown(name)} is {problem} ({shown(cell)}).",
        hint="Give every row a weight of 0 or more. An ordinary row has 1.",
    )
