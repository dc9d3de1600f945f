"""A category's values: which spellings are one value, and which of them to show."""

import unicodedata
from collections import Counter
from collections.abc import Iterable

from nbcli.cells.keys import (
    GAP_WORDS,
    key,
    missing_keys,
    natural_order,
    plain_number,
)
from nbcli.cells.spellings import WORD
from nbcli.cells.synonyms import label_synonyms, stem, truth, truth_synonyms
from nbcli.columns.profile.census import census
from nbcli.columns.profile.measures import missing_flag, quoted
from nbcli.columns.profile.survey import survey
from nbcli.columns.schema import Column
from nbcli.support import limits
from nbcli.support.errors import DataError, counted, listed, shown
from nbcli.support.messages import notice, warn
from nbcli.tables.table import ParsedTable

_NO_LABEL = GAP_WORDS - {"none", "nil"}


def gap_labels(labels: Iterable[str]) -> frozenset[str]:
    """List the keys that mean "no label": NA and the like, if the other labels are all numbers."""
    others = [folded for label in labels if (folded := key(label)) not in _NO_LABEL]
    is_numeric = others and all(plain_number(folded) is not None for folded in others)
    return _NO_LABEL if is_numeric else frozenset()


def counted_values(
    table: ParsedTable, name: str, column: Column, marks: tuple[str, ...], case_sensitive: bool
) -> dict[str, int]:
    """Count the cells of each value in the table's column `name`, under its usual spelling."""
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


def synonyms(
    column: Column, spellings: Iterable[str], case_sensitive: bool, is_target: bool
) -> dict[str, str]:
    """Find the column's value that each spelling stands for, where their keys differ."""
    if not is_target and (case_sensitive or column.matching == "typed"):
        return {}
    known = dict(zip(column.keys(case_sensitive), column.values))
    same = {text: known.get(column.key(text, case_sensitive)) for text in spellings}
    new = [text for text, value in same.items() if value is None]
    if is_target and new:
        present = set(filter(None, same.values()))
        return label_synonyms(new, column.values, present, case_sensitive)
    return truth_synonyms(new, column.values)


def is_read_as_numbers(
    table: ParsedTable, name: str, column: Column, marks: tuple[str, ...]
) -> bool:
    """Say whether a category's cells are numbers, and not true and false in place of 1 and 0."""
    if column.matching != "number":
        return False
    words = survey(table, name, marks).examples[WORD]
    are_truths = bool(words) and all(truth(str(word)) is not None for word in words)
    return not (are_truths and column.values == ("0", "1"))


def say_synonyms(name: str, same: dict[str, str], is_target: bool) -> None:
    """Say which spellings are read as which values. For labels, taking 1 for yes is a warning."""
    pairs = sorted(same.items())
    examples = listed([f"{shown(text, 30)} as {shown(value, 30)}" for text, value in pairs], 3)
    initials = ({stem(text)[:1], stem(value)[:1]} for text, value in pairs)
    is_guess = is_target and any(pair in ({"1", "y"}, {"0", "n"}) for pair in initials)
    advice = "" if is_target else f" Train with --categorical {quoted(name)} to keep them apart."
    (warn if is_guess else notice)(f"Column {shown(name)}: reading {examples}.{advice}")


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
    seen: dict[object, str] = {}
    by_key = {key(value): value for value in natural_order(values)}
    are_truths = is_target and all(truth(folded) is not None for folded in by_key)
    for folded, value in by_key.items():
        meaning: object = folded.removesuffix(".") or folded
        if are_truths:
            meaning = truth(folded) if len(by_key) > 2 else stem(folded)
        elif is_target:
            number = plain_number(stem(folded))
            meaning = stem(folded) if number is None else number
        if (other := seen.setdefault(meaning, value)) != value:
            say = warn if is_target else notice  # "Acme Inc" beside "Acme Inc." spoils no metric
            say(
                f"Column {shown(name)} has both {shown(other)} and {shown(value)}, which count as "
                f"different {'classes' if is_target else 'values'}. If they are one, write them "
                "the same way."
            )
            return
