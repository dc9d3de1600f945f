"""A category's values: which spellings are one value, and which of them to show."""

import unicodedata
from collections import Counter
from collections.abc import Iterable

from nbcli.data.notation.keys import (
    GAP_WORDS,
    key,
    missing_keys,
    natural_order,
    plain_number,
    without_zeros,
)
from nbcli.data.profile.census import census
from nbcli.data.profile.measures import missing_flag, quoted
from nbcli.data.read.table import ParsedTable
from nbcli.data.schema import Column
from nbcli.support import limits
from nbcli.support.errors import DataError, counted, listed, shown
from nbcli.support.messages import notice, warn

_NO_LABEL = GAP_WORDS - {"none", "nil"}


def gap_labels(labels: Iterable[str]) -> frozenset[str]:
    """The keys that mean "no label": NA and the like, if the other labels are all numbers."""
    others = [folded for label in labels if (folded := key(label)) not in _NO_LABEL]
    is_numeric = others and all(plain_number(folded) is not None for folded in others)
    return _NO_LABEL if is_numeric else frozenset()


def counted_values(
    table: ParsedTable, name: str, column: Column, marks: tuple[str, ...], case_sensitive: bool
) -> dict[str, int]:
    """The usual spelling of each value in the table's column `name`, with its number of cells."""
    tally = census(table, name)
    if not tally.complete:
        raise DataError(
            f"{table.name}: column {shown(name)} is past the limit for categories, which is "
            f"{limits.CATEGORIES:,} different values or {limits.CATEGORY_BYTES >> 20} MB of them.",
            hint=f"Pass --ignore {quoted(name)}, or name it in --keep, --text or --continuous.",
        )
    missing = missing_keys(marks, case_sensitive) | {column.key(m, case_sensitive) for m in marks}
    by_key: dict[str, list[tuple[str, int]]] = {}
    for word, count in tally.items():
        by_key.setdefault(column.key(word, case_sensitive), []).append((word, count))
    values: dict[str, int] = {}
    merged: list[list[str]] = []
    for folded, found in by_key.items():
        if folded in missing:
            continue
        if len(found) == 1:
            values[_composed(found[0][0])] = found[0][1]
            continue
        counts: Counter[str] = Counter()
        for word, count in found:
            counts[_composed(word)] += count
        spellings = sorted(counts, key=lambda word: (-counts[word], len(word), word))
        values[spellings[0]] = counts.total()
        if len(spellings) > 1:
            merged.append(spellings[:2])
    if merged:
        say_merged(name, sorted(merged))
    return values


def _composed(word: str) -> str:
    return word if word.isascii() else unicodedata.normalize("NFC", word)


def say_merged(name: str, pairs: list[list[str]]) -> None:
    """Say that in each pair, the second spelling is read as the first."""
    examples = listed([f"{shown(other, 30)} as {shown(usual, 30)}" for usual, other in pairs], 3)
    in_case = any(a != b and key(a) == key(b) and key(a, True) != key(b, True) for a, b in pairs)
    advice = " Train with --case-sensitive to keep them apart." if in_case else ""
    notice(f"Column {shown(name)}: reading {examples}.{advice}")


def remark_on_values(name: str, values: dict[str, int], is_target: bool) -> None:
    """Point out the values that may be gaps, or slips for each other."""
    by_key = {key(value): value for value in natural_order(values)}
    gaps = [value for folded, value in by_key.items() if folded in GAP_WORDS]
    if gaps:
        cells = counted(sum(values[value] for value in gaps), "cell")
        notice(
            f"Column {shown(name)}: {listed([shown(value) for value in gaps])} is read as a value "
            f"({cells}). If it marks a missing one, pass {missing_flag(gaps[0])}."
        )
    warn_of_twins(name, values, is_target)


def warn_of_twins(name: str, values: Iterable[str], is_target: bool = True) -> None:
    """Point out values that differ only in a last full stop, or labels such as 1 and 1.0."""
    seen: dict[str, str] = {}
    for folded, value in {key(value): value for value in natural_order(values)}.items():
        stem = folded.removesuffix(".") or folded
        if is_target and (number := plain_number(without_zeros(stem))) is not None:
            stem = repr(number)
        if (other := seen.setdefault(stem, value)) != value:
            say = warn if is_target else notice  # "Acme Inc" beside "Acme Inc." spoils no metric
            say(
                f"Column {shown(name)} has both {shown(other)} and {shown(value)}, which count as "
                f"different {'classes' if is_target else 'values'}. If they are one, write them "
                "the same way."
            )
            return
