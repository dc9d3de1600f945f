"""A category's values: which spellings are one value, and which of them to show."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable

from nbcli.cells.keys import GAP_WORDS, key, missing_keys, plain_number
from nbcli.columns.profile.census import census
from nbcli.columns.schema import Column
from nbcli.support import limits
from nbcli.support.errors import DataError, counted, listed, missing_flag, quoted, shown
from nbcli.support.messages import notice
from nbcli.tables.table import ParsedTable

_NO_LABEL = GAP_WORDS - {"none", "nil"}


def gap_labels(labels: Iterable[str]) -> frozenset[str]:
    """List the keys that mean "no label": NA and the like, if the other labels are all numbers."""
    others = [folded for label in labels if (folded := key(label)) not in _NO_LABEL]
    is_numeric = others and all(plain_number(folded) is not None for folded in others)
    return _NO_LABEL if is_numeric else frozenset()


def counted_values(
    table: ParsedTable, name: str, column: Column, marks: tuple[str, ...], case_sensitive: bool
) -> Counter[str]:
    """Count the cells of each value in the table's column `name`, under its usual spelling."""
    tally = census(table, name)
    if not tally.complete:
        raise DataError(
            f"{table.name}: column {shown(name)} is past the limit for categories, which is "
            f"{limits.CATEGORIES:,} different values or {limits.CATEGORY_BYTES >> 20} MB of them.",
            hint=f"Pass --ignore {quoted(name)}, or name it in --keep, --text or --continuous.",
        )
    missing = missing_keys(marks, case_sensitive) | {column.key(m, case_sensitive) for m in marks}
    by_key: dict[str, dict[str, int]] = defaultdict(dict)
    for word, count in tally.items():
        found, word = by_key[column.key(word, case_sensitive)], unicodedata.normalize("NFC", word)
        found[word] = found.get(word, 0) + count
    return Counter(
        {_usual(found): sum(found.values()) for x, found in by_key.items() if x not in missing}
    )


def _usual(counts: dict[str, int]) -> str:
    return min(counts, key=lambda word: (-counts[word], len(word), word))


def say_merged(name: str, same: dict[str, str]) -> None:
    """Say which spellings are read as which values, where they do not look the same."""
    pairs = sorted((a, b) for a, b in same.items() if a != b and key(a, True) != key(b, True))
    if pairs:
        examples = listed([f"{shown(word, 30)} as {shown(value, 30)}" for word, value in pairs], 3)
        in_case = any(key(word) == key(value) for word, value in pairs)
        apart = "--case-sensitive" if in_case else f"--categorical {quoted(name)}"
        notice(f"Column {shown(name)}: reading {examples}. Train with {apart} to keep them apart.")


def say_of_gaps(name: str, values: Counter[str]) -> None:
    """Point out the values that may be marks of a missing one."""
    if gaps := sorted(value for value in values if len(value) < 5 and key(value) in GAP_WORDS):
        cells = counted(sum(values[value] for value in gaps), "cell")
        notice(
            f"Column {shown(name)}: {listed([shown(value) for value in gaps])} is read as a value "
            f"({cells}). If it marks a missing one, pass {missing_flag(gaps[0])}."
        )
