"""Applying each column's frozen reader to a table: check all its cells, then encode its batches."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias, cast

import numpy as np

from nbcli.cells import arrow
from nbcli.cells.arrow import Strings
from nbcli.cells.choices import choices_of
from nbcli.cells.keys import key, missing_keys
from nbcli.cells.spellings import marked
from nbcli.cells.storage import Cells, DictionaryCells, Numbers, in_runs
from nbcli.cells.synonyms import stem
from nbcli.columns.categorical import UNSEEN, CategoryReader, label_synonyms
from nbcli.columns.detect.matching import marks_for, tokenizer_for
from nbcli.columns.detect.numbers import inferred_columns, say_how_read
from nbcli.columns.numeric import NumberReader
from nbcli.columns.profile.categories import gap_labels, say_merged
from nbcli.columns.profile.census import spellings
from nbcli.columns.profile.measures import Measure
from nbcli.columns.profile.survey import survey
from nbcli.columns.profile.tokens import Tokenizer, Tokens
from nbcli.columns.schema import Column, Schema
from nbcli.core.arrays import Array, code_type, starts_of
from nbcli.core.rows import MISSING, Bag, Rows
from nbcli.support.errors import shown
from nbcli.support.messages import warn
from nbcli.tables.batch import CellBatch
from nbcli.tables.table import ParsedTable

MAX_UNSEEN_EXAMPLES = 1000
MAX_PHRASE_CHARACTERS = 4000  # the words after these count only in the bag
NEGATIVE_COUNT = (
    "holds counts, but {} is negative.",
    "Negative values in data need a model for measurements, such as nb, or one that is trained "
    "with the column in --ignore.",
)


def rows_of(columns: Sequence[Array | Bag], labels: Array, with_unseen: Iterable[int]) -> Rows:
    """Make rows of encoded columns. Where some have the code UNSEEN, that becomes a mask."""
    unseen = {j: np.equal(cast(Array, columns[j]), UNSEEN) for j in with_unseen}
    coded = (
        np.maximum(cast(Array, x), MISSING) if j in unseen else x for j, x in enumerate(columns)
    )
    return Rows(tuple(coded), labels, unseen=unseen)


def absent_value(column: Column) -> float:
    """Give the code or number of a column that new rows lack: its constant, or missing."""
    if column.type == "category":
        return 0 if column.constant else MISSING
    return float(column.span[0]) if column.span and column.constant else np.nan


class Repeated(NamedTuple):
    """A reader of a column that the table lacks, which has one code or number in every row."""

    value: float

    def __call__(self, batch: CellBatch) -> Array:
        return np.full(len(batch), self.value, float if isinstance(self.value, float) else np.int8)


class Categories(NamedTuple):
    """A reader of categories. The spelling words[i] has the code codes[i], and others the last."""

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
    """A reader of numbers or dates, with a frozen reader for each source."""

    name: str
    readers: list[NumberReader]

    def __call__(self, batch: CellBatch) -> Array:
        pieces = batch.pieces[self.name]
        readers = [self.readers[origin] for origin in batch.origins]
        if len(set(batch.origins)) == 1 or len(set(readers)) == 1:
            if not any(isinstance(cells, Numbers) for cells in pieces):
                words = arrow.concatenated([cells.words for cells in pieces])
                return _spread(pieces, readers[0].of_words(words)[0])
            return np.concatenate([readers[0].of_cells(run)[0] for run in in_runs(pieces)])
        return np.concatenate([how.of_cells(cells)[0] for how, cells in zip(readers, pieces)])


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


class Phrases(NamedTuple):
    """A reader of a column's cells as strings, which are empty where a cell is missing."""

    name: str
    marks: tuple[str, ...]

    def __call__(self, batch: CellBatch) -> Array:
        pieces = [cells.coded() for cells in batch.pieces[self.name]]
        return _spread(pieces, self.of(arrow.concatenated([cells.words for cells in pieces])))

    def of(self, cells: Strings) -> Array:
        """Read some cells."""
        found = np.array([cell[:MAX_PHRASE_CHARACTERS] for cell in cells.to_pylist()], object)
        found[marked(cells, self.marks)] = ""
        return found


Reader: TypeAlias = Repeated | Categories | Floats | Texts


def reader_for(
    schema: Schema,
    table: ParsedTable,
    name: str | None,
    column: Column,
    unseen: Counter[str],
    trained: Mapping[str, Column],
) -> Reader:
    """Check the table's column `name` as a model's `column`. New values are counted in `unseen`."""
    if name is None:
        return Repeated(absent_value(column))
    marks = marks_for(schema, table)
    if column.type == "text":
        if column.separator:  # a cell counts under the first of its new choices
            known = {*column.values, *missing_keys(marks, schema.case_sensitive)}
            for cell, count in spellings(table, name):
                if new := choices_of(cell, column.separator, schema.case_sensitive) - known:
                    _count_unseen(unseen, min(new), count)
        return Texts(name, tokenizer_for(schema, marks, column), arrow.strings(column.values))
    if column.type == "category":
        reader = category_reader(schema, table, name, column)
        return _categories(table, name, column, reader.code, unseen)
    measure = Measure(table, name, column, marks, trained)
    if column not in inferred_columns(table):  # or else detection has done this
        measure.check()
        say_how_read(measure, survey(table, name, marks))
    if column.type == "count":
        measure.refuse(_is_negative, *NEGATIVE_COUNT)
    return Floats(name, measure.readers)


def category_reader(
    schema: Schema, table: ParsedTable, name: str, column: Column
) -> CategoryReader:
    """Make a category's reader, which takes any numbers in the convention of the table."""
    marks = schema.marks_of(column, table.settings.missing)
    numbers = (
        Measure(table, name, column, marks).readers[0] if column.matching == "number" else None
    )
    return CategoryReader(column, marks, schema.case_sensitive, numbers)


def labels(schema: Schema, table: ParsedTable, name: str, unseen: Counter[str]) -> Categories:
    """Match each of the table's labels to a class."""
    target, gaps = schema.target, gap_labels(schema.classes)
    reader = category_reader(schema, table, name, target)
    same = label_synonyms(target, dict(spellings(table, name)), schema.case_sensitive)
    for label, value in same.items():
        if {stem(label)[:1], stem(value)[:1]} in ({"1", "y"}, {"0", "n"}):
            warn(f"Column {shown(name)}: reading the label {shown(label)} as {shown(value)}.")
    is_typed = all(origin.delimiter for origin in table.origins)  # a float has no spelling

    def code(label: str) -> int:
        found = (reader.exact if is_typed else reader.code)(same.get(label, label))
        return MISSING if found == UNSEEN and key(label) in gaps else found

    return _categories(table, name, target, code, unseen)


def _categories(
    table: ParsedTable,
    name: str,
    column: Column,
    code_of: Callable[[str], int],
    unseen: Counter[str],
) -> Categories:
    """Look up each of the table's spellings once."""
    found: dict[str, int] = {}
    for word, count in spellings(table, name):
        if (code := code_of(word)) == UNSEEN:
            _count_unseen(unseen, word, count)
        else:
            found[word] = code
    if column.matching != "number":
        say_merged(name, {word: column.values[code] for word, code in found.items() if code >= 0})
    lookup = np.array([*found.values(), UNSEEN], code_type(column.size))
    return Categories(name, arrow.strings(list(found)), lookup)


def _count_unseen(unseen: Counter[str], word: str, count: int) -> None:
    """Count the cells of a new value. Past a bound on examples, they are counted under ""."""
    unseen[word if word in unseen or len(unseen) < MAX_UNSEEN_EXAMPLES else ""] += count


def weights(table: ParsedTable, name: str, marks: tuple[str, ...]) -> Floats:
    """Check a column of row weights."""
    measure = Measure(table, name, Column(name, "number", scale="fraction"), marks)
    hint = "Give every row a weight of 0 or more. An ordinary row has 1."
    if (extent := measure.check()).low < 0 or extent.gaps:
        measure.refuse(_is_negative, "holds weights, but {} is negative.", hint)
        measure.refuse(np.isnan, "holds weights, but this one is missing ({}).", hint)
    return Floats(name, measure.readers)


def _is_negative(values: Array) -> Array:
    return values < 0
