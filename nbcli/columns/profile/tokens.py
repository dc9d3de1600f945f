"""Turning texts into bags of words.

Arrow splits at ASCII spaces and punctuation. Whatever else there is to do (other scripts, letter
case, runs of characters) is done once for each distinct piece, on arrays of code points.
"""

from functools import cache
from operator import attrgetter

import numpy as np

from nbcli.cells import arrow
from nbcli.cells.arrow import Strings
from nbcli.cells.choices import choices_of
from nbcli.cells.keys import key
from nbcli.cells.spellings import marked
from nbcli.cells.storage import Cells
from nbcli.cells.words import LETTER, SPACELESS, character_kind
from nbcli.columns.profile.matrix import MatrixCells
from nbcli.core.arrays import Array, spans, starts_of
from nbcli.core.rows import Bag
from nbcli.support import limits
from nbcli.support.errors import DataError, shown
from nbcli.support.frozen import frozen
from nbcli.tables.table import ParsedTable


@frozen
class Tokens:
    """A bag for each cell, whose codes stand for `words`."""

    words: Strings
    bag: Bag

    def __getitem__(self, index: Array | slice) -> "Tokens":
        return Tokens(self.words, self.bag[index])

    @property
    def nbytes(self) -> int:
        """The memory that the words and bags take."""
        arrays = (self.words, self.bag.starts, self.bag.words, self.bag.counts)
        return sum(array.nbytes for array in arrays)


@frozen
class Tokenizer:
    """A splitter of cells into runs of up to `ngrams` words, or into runs of `characters`.

    With a `separator`, the words are the choices that it stands between.

    >>> from nbcli.cells.storage import from_arrow
    >>> sorted(Tokenizer()(from_arrow(arrow.strings(["Café, CAFÉ! 小麦"]))).words.to_pylist())
    ['café', '小', '小麦', '麦']
    """

    ngrams: int = 1
    characters: int | None = None
    case_sensitive: bool = False
    marks: tuple[str, ...] = ()
    separator: str = ""

    def __call__(self, cells: Cells) -> Tokens:
        if isinstance(cells, MatrixCells):
            return Tokens(cells.positions, cells.bag)
        coded = cells.coded()
        present = ~marked(coded.words, ("", "?", *self.marks))
        split = self._choices if self.separator else self._tokens
        tokens = _counted(*split(coded.words, present), present)
        is_in_order = np.array_equal(coded.codes, np.arange(len(present)))
        return tokens if is_in_order else tokens[coded.codes]

    def _choices(self, texts: Strings, present: Array) -> tuple[Strings, Array, Array]:
        """Find the distinct choices, and the choice and the text of each use."""
        chosen = [
            sorted(choices_of(text, self.separator, self.case_sensitive)) if is_present else []
            for text, is_present in zip(texts.to_pylist(), present.tolist())
        ]
        words, codes = arrow.factorized(arrow.strings([word for row in chosen for word in row]))
        return words, codes, np.repeat(np.arange(len(chosen)), [len(row) for row in chosen])

    def _tokens(self, texts: Strings, present: Array) -> tuple[Strings, Array, Array]:
        """Find the distinct tokens, and the token and the text of each use."""
        offsets, data = arrow.bytes_of(texts)
        plain = data.tobytes().translate(_ascii_table(self.case_sensitive, bool(self.characters)))
        split = arrow.call("ascii_split_whitespace", arrow.from_bytes(offsets, plain))
        owners = np.repeat(
            np.arange(len(texts), dtype=np.int32), np.diff(arrow.to_numpy(split.offsets))
        )
        words, codes = arrow.factorized(split.values)
        del split
        kept = (np.diff(arrow.bytes_of(words)[0]) > 0)[codes] & present[owners]
        codes, owners = codes[kept], owners[kept]
        in_line = np.ones(len(codes), bool)
        if len(codes) and (self.characters or not plain.isascii()):
            words, codes, owners, in_line = self._refined(words, codes, owners)
        if self.ngrams > 1 and not self.characters:
            words, codes, owners = _with_runs(words, codes, owners, in_line, self.ngrams)
        return words, codes, owners

    def _refined(
        self, pieces: Strings, codes: Array, owners: Array
    ) -> tuple[Strings, Array, Array, Array]:
        """Replace each piece by its tokens, and say which of those are in the line of words."""
        folded = "".join(f" {key(piece, self.case_sensitive)} \0" for piece in pieces.to_pylist())
        points = np.frombuffer(folded.encode("utf-32-le"), np.uint32)
        ends = np.flatnonzero(points == 0)
        if self.characters:
            starts, lengths = _windows(ends, self.characters)
            in_line = np.ones(len(starts), bool)
        else:
            starts, lengths, in_line = _words(points)
        words, token_codes = arrow.factorized(_cut(points, starts, lengths))
        sizes = np.bincount(np.searchsorted(ends, starts), minlength=len(pieces))
        entries = spans(starts_of(sizes)[codes], sizes[codes])
        return words, token_codes[entries], np.repeat(owners, sizes[codes]), in_line[entries]


@cache
def _ascii_table(case_sensitive: bool, keep_punctuation: bool) -> bytes:
    """Make the table that maps each byte to itself, its lower case or a space."""
    table = bytes(range(256)) if case_sensitive else bytes(range(256)).lower()
    return bytes(
        byte if byte > 127 or chr(byte).isalnum() or (keep_punctuation and byte > 32) else 32
        for byte in table
    )


def _words(points: Array) -> tuple[Array, Array, Array]:
    """Find where each token starts, how long it is, and whether it is in the line of words.

    A script without spaces gives each character, and beside the line each pair of neighbours.
    """
    distinct = np.flatnonzero(np.bincount(points))
    kind_of = np.zeros(distinct[-1] + 1, np.int8)
    kind_of[distinct] = [character_kind(point) for point in distinct.tolist()]
    kinds = kind_of[points]
    edges = np.flatnonzero(np.diff(kinds == LETTER, prepend=False))
    singles = np.flatnonzero(kinds >= SPACELESS)
    pairs = np.flatnonzero((kinds[:-1] == SPACELESS) & (kinds[1:] == SPACELESS))
    starts = np.concatenate([edges[::2], singles, pairs])
    lengths = np.concatenate(
        [edges[1::2] - edges[::2], np.full(len(singles), 1), np.full(len(pairs), 2)]
    )
    order = np.argsort(starts, kind="stable")
    return starts[order], lengths[order], order < len(starts) - len(pairs)


def _windows(ends: Array, size: int) -> tuple[Array, Array]:
    """Find each run of `size` characters in the pieces that end here, or a shorter piece whole."""
    lengths = np.diff(ends, prepend=-1) - 1
    counts = np.maximum(lengths - size, 0) + 1
    return spans(ends - lengths, counts), np.repeat(np.minimum(lengths, size), counts)


def _cut(points: Array, starts: Array, lengths: Array) -> Strings:
    chosen = points[spans(starts, lengths)]
    widths = 1 + (chosen > 0x7F).astype(np.int8) + (chosen > 0x7FF) + (chosen > 0xFFFF)
    data = chosen.tobytes().decode("utf-32-le").encode()
    return arrow.from_bytes(starts_of(widths)[starts_of(lengths)], data)


def _with_runs(
    words: Strings, codes: Array, owners: Array, in_line: Array, longest: int
) -> tuple[Strings, Array, Array]:
    """Add the runs of two or more words, with a space between them."""
    line, line_owners = codes[in_line], owners[in_line]
    all_words, all_codes, all_owners = [words], [codes], [owners]
    starts, runs, total = np.arange(len(line)), line, len(words)
    for extra in range(1, longest):
        fits = starts + extra < len(line)
        fits[fits] = line_owners[starts[fits] + extra] == line_owners[starts[fits]]
        starts = starts[fits]
        joined = runs[fits].astype(np.int64) * len(words) + line[starts + extra]
        distinct, runs = arrow.factorized(arrow.to_arrow(joined))
        heads, lasts = np.divmod(arrow.to_numpy(distinct), max(len(words), 1))
        parts = arrow.take(all_words[-1], heads), arrow.take(words, lasts), arrow.text_scalar(" ")
        all_words.append(arrow.call("binary_join_element_wise", *parts))
        all_codes.append(runs + total)
        all_owners.append(line_owners[starts])
        total += len(distinct)
    return arrow.concatenated(all_words), np.concatenate(all_codes), np.concatenate(all_owners)


def _counted(words: Strings, codes: Array, owners: Array, present: Array) -> Tokens:
    used = np.bincount(codes, minlength=len(words)) > 0
    size = max(len(words), 1)
    entries: Array = (
        owners.astype(np.int32 if size * (len(present) + 1) < 2**31 else np.int64) * size
    )
    entries += codes
    entries.sort()
    firsts = np.flatnonzero(np.diff(entries, prepend=entries.dtype.type(-1)))
    counts = np.diff(firsts, append=len(entries)).astype(np.int32)
    entries = entries[firsts]
    starts = np.searchsorted(entries, np.arange(len(present) + 1, dtype=entries.dtype) * size)
    renumbered = (np.cumsum(used) - 1).astype(np.int32)[entries % size]
    return Tokens(arrow.take(words, np.flatnonzero(used)), Bag(starts, renumbered, counts, present))


def _union(first: Strings, second: Strings) -> Strings:
    """Join two lists of words, unless the first is past the limit as it is."""
    both = [first] if len(first) > limits.WORDS else [first, second]
    return arrow.call("unique", arrow.concatenated(both))


def vocabulary(table: ParsedTable, name: str, tokenizer: Tokenizer) -> tuple[str, ...]:
    """List a column's words by code point. Its bags stay with the table, for the encoder."""

    def gather() -> tuple[str, ...]:
        found = [arrow.strings([])]
        parts = table.derive(
            (name, tokenizer), name, tokenizer, "Finding words", attrgetter("words"), _union
        )
        for words in parts:
            found.append(words)
            if sum(map(len, found[1:])) > len(found[0]):
                found = [distinct(found)]
        words = distinct(found)
        return tuple(
            arrow.call("array_take", words, arrow.call("array_sort_indices", words)).to_pylist()
        )

    def distinct(parts: list[Strings]) -> Strings:
        words = arrow.call("unique", arrow.concatenated(parts))
        if len(words) > limits.WORDS:
            raise DataError(
                f"{table.name}: column {shown(name)} has more than the limit of "
                f"{limits.WORDS:,} different words.",
                hint="Lower --ngrams or --char-ngrams, or leave the column out with --ignore.",
            )
        return words

    return table.memo(("vocabulary", name, tokenizer), gather)
