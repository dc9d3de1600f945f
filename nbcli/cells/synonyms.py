"""Spellings that another program gave to a known value: 1.0 for 1, `yes.` for yes, 1 for true."""

import re
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from functools import lru_cache

from nbcli.cells.keys import GAP_WORDS, key, plain_number, without_zeros

# Spreadsheets write true and false in the user's language.
_TRUE = "1 t y yes true wahr vrai verdadero vero verdadeiro waar"
_FALSE = "0 f n no false falsch faux falso onwaar"
TRUTHS = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(_FALSE.split(), False)
_DECIMAL = r"(?a)[-+]?\d{1,30}(?:[.,](\d{1,6}))?"


def stem(text: str, case_sensitive: bool = False) -> str:
    """Reduce a label to its key, without quotes, a last full stop or the .0 of a whole number.

    >>> [stem(label) for label in ("Yes.", "b'1.0'", "1.10")]
    ['yes', '1', '1.10']
    """
    folded = key(text, case_sensitive)
    if folded[-1:] in "'\"" and (quoted := re.fullmatch(r"""b?(['"])(.+)\1""", folded)):
        folded = quoted[2]
    return without_zeros(folded.removesuffix(".") or folded)


@lru_cache(maxsize=4096)
def truth(text: str) -> bool | None:
    """Say whether a spelling means true or false, or return None if it means neither."""
    return TRUTHS.get(stem(text))


def matched_labels(
    new: Sequence[str], known: Sequence[str], present: Iterable[str], case_sensitive: bool
) -> dict[str, str]:
    """Find the known label that each new one safely stands for.

    `present` are the known labels that the file has too. A file with both 01 and 1 tells them
    apart, and 1.10 is 1.1 only where all labels of one side have the same number of decimals.

    >>> matched_labels(["1.0", "02", "1.10"], ["1", "2", "1.1"], [], False)
    {'1.0': '1', '02': '2'}
    """
    found = _paired(new, known, lambda label: stem(label, case_sensitive))
    taken = {*present, *found.values()}
    is_formatted = _has_fixed_decimals([*new, *present]) or _has_fixed_decimals(known)

    def number(label: str) -> Hashable:
        if not re.fullmatch(_DECIMAL, text := stem(label)):
            return None
        text = text.replace(",", ".")
        if "." not in text:
            return int(text)
        return float(text) if is_formatted else text

    by_value = _paired([label for label in new if label not in found], known, number)
    claims = list(by_value.values())
    for label, same in by_value.items():
        if same not in taken and claims.count(same) == 1:
            found[label] = same
    rest = [label for label in new if label not in found]
    return found | ({} if case_sensitive else truth_synonyms(rest, known))


def truth_synonyms(new: Sequence[str], known: Sequence[str]) -> dict[str, str]:
    """Match other ways to write true and false to the one pair that is among the known values.

    Beside 2, a 1 is a count. Beside an unknown word, a letter may be any code.

    >>> truth_synonyms(["1", "0"], ["false", "true"]), truth_synonyms(["1", "2"], ["no", "yes"])
    ({'1': 'true', '0': 'false'}, {})
    """
    if not any(truth(value) is not None for value in new):
        return {}
    pair = sorted(
        (stem(value) for value in known if truth(value) is not None), key=TRUTHS.__getitem__
    )
    if [TRUTHS[value] for value in pair] != [False, True] or pair in (["n", "t"], ["f", "y"]):
        return {}
    if any(truth(value) is None and plain_number(value) is not None for value in (*new, *known)):
        return {}
    if any(truth(value) is None and key(value) not in GAP_WORDS for value in new):
        new = [value for value in new if len(stem(value)) > 1]
    return _paired(new, known, truth)


def merged_stems(values: Collection[str], case_sensitive: bool) -> dict[str, str]:
    """Map each value to the shortest that has its stem.

    >>> merged_stems(["gold.", "gold", "tin."], False)
    {'gold': 'gold', 'tin.': 'tin.', 'gold.': 'gold'}
    """
    shortest: dict[str, str] = {}
    ordered = sorted(values, key=lambda value: (len(value), value))
    return {value: shortest.setdefault(stem(value, case_sensitive), value) for value in ordered}


def merged_truths(values: Sequence[str]) -> dict[str, str]:
    """Map further spellings of true and of false to one each, beside at most one other value.

    >>> merged_truths(["0", "1", "false", "true", "unknown"]), merged_truths(["T", "F", "N"])
    ({'0': 'false', '1': 'true'}, {})
    """
    others = [value for value in values if truth(value) is None]
    if len(others) == len(values) or sum(key(other) not in GAP_WORDS for other in others) > 1:
        return {}
    sides = [[value for value in values if truth(value) is side] for side in (False, True)]
    kept = others + [max(sorted(side), key=len) for side in sides if side]
    same = truth_synonyms(rest := [value for value in values if value not in kept], kept)
    is_third_letter = len(same) == 1 and any(len(a + b) == 2 for a, b in same.items())
    return same if len(same) == len(rest) and not is_third_letter else {}


def _paired(
    new: Iterable[str], known: Iterable[str], meaning: Callable[[str], Hashable]
) -> dict[str, str]:
    """Pair each new spelling with the known one of the same meaning, if there is only one."""
    by_meaning: dict[Hashable, list[str]] = {}
    for value in known:
        by_meaning.setdefault(meaning(value), []).append(value)
    by_meaning.pop(None, None)
    found = {value: by_meaning.get(meaning(value), []) for value in new}
    return {value: same[0] for value, same in found.items() if len(same) == 1}


def _has_fixed_decimals(labels: Sequence[str]) -> bool:
    matches = [re.fullmatch(_DECIMAL, label) for label in labels]
    widths = {len(match[1] or "") if match else 0 for match in matches}
    is_padded = any(label.endswith("0") for label in labels)
    return len(labels) > 1 and len(widths) == 1 and widths != {0} and is_padded
