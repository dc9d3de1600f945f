"""When two spellings are the same name or value, and the order that values sort in."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cached_property

_STRAIGHT = str.maketrans(
    dict.fromkeys("‘’‚‛ʼ", "'")
    | dict.fromkeys("“”„‟", '"')
    | dict.fromkeys("‐‑‒–—―−", "-")
    | dict.fromkeys("\u00ad\u200b\u200e\u200f\u2060\ufeff", "")  # these do not show
)
_PLAIN_NUMBER = re.compile(r"[-+]?(?:\d++(?:\.\d*+)?|\.\d++)(?:[eE][-+]?\d++)?", re.ASCII)
_WHOLE_WITH_ZEROS = re.compile(r"(-?(?:0|[1-9]\d*+))(?:\.0++|,00?)", re.ASCII)

#: Keys that mean "missing" among numbers, and are values like any other among words.
GAP_WORDS = frozenset(
    {"na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "\\n", "nil", "none"}
    | {"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}  # a spreadsheet's errors
)
#: Keys that stand for a gap among numbers, but are no surprise among words.
GAP_SIGNS = frozenset({"-", "--", "---", "."})


def key(text: str, case_sensitive: bool = False) -> str:
    """Reduce a spelling to its key, which ignores Unicode form, spacing and letter case.

    >>> key(" CAFE\u0301  d’Or ") == key("café d'or")
    True
    """
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_STRAIGHT)
        if not case_sensitive:
            text = unicodedata.normalize("NFKC", text.casefold())
    elif not case_sensitive:
        text = text.lower()
    return " ".join(text.split())


def is_gap(text: str) -> bool:
    """Say whether a spelling is a usual mark of a missing value, such as NA or a dash."""
    return (folded := key(text)) in GAP_WORDS or folded in GAP_SIGNS


def without_zeros(folded: str) -> str:
    """Drop the zeros after a whole number's decimal mark, so that the key 1.0 is 1.

    >>> [without_zeros(text) for text in ("1.0", "1.10", "01.0")]
    ['1', '1.10', '01.0']
    """
    match = _WHOLE_WITH_ZEROS.fullmatch(folded)
    return match[1] if match else folded


def missing_keys(marks: Iterable[str], case_sensitive: bool) -> frozenset[str]:
    """List the keys of the cells that are missing in any column."""
    return frozenset({"", "?", *(key(mark, case_sensitive) for mark in marks)})


def plain_number(text: str) -> float | None:
    """Read a number that is written as a program would write it, or return None."""
    return float(text) if _PLAIN_NUMBER.fullmatch(text) else None


def number_text(number: float) -> str:
    """Write a number in its shortest spelling.

    >>> number_text(2.0), number_text(-0.0), number_text(0.1)
    ('2', '0', '0.1')
    """
    return repr(float(number) + 0.0).removesuffix(".0")


def natural_order(values: Iterable[str]) -> list[str]:
    """Sort values as numbers if all are numbers, else by code point.

    >>> natural_order(["10", "-1", "9"]), natural_order(["10", "a", "9"])
    (['-1', '9', '10'], ['10', '9', 'a'])
    """
    ordered = sorted(values)
    if all(_PLAIN_NUMBER.fullmatch(value) for value in ordered):
        ordered.sort(key=float)
    return ordered


class NameIndex:
    """An index of columns, which finds them by the names that people type."""

    def __init__(self, names: Sequence[str], case_sensitive: bool) -> None:
        self.case_sensitive = case_sensitive
        self._names = set(names)
        counts = Counter(key(name, case_sensitive) for name in dict.fromkeys(names))
        self._clashing = {folded for folded, count in counts.items() if count > 1}
        self._by_key = {self._key(name): name for name in names}
        self._by_letters: dict[str, list[str]] = {}
        for folded, name in self._by_key.items():
            self._by_letters.setdefault(_letters(folded), []).append(name)

    def _key(self, name: str) -> str:
        """Letter case counts in the names that differ in nothing else, such as `b` and `B`."""
        folded = key(name, self.case_sensitive)
        return key(name, True) if folded in self._clashing else folded

    def find(self, name: str) -> str | None:
        """Find the column of this name, else the only one that differs in spaces or underscores."""
        folded = self._key(name)
        if folded in self._by_key:
            return self._by_key[folded]
        close = self._by_letters.get(_letters(folded), [])
        return close[0] if len(close) == 1 else None

    def match(self, pattern: str) -> list[str]:
        """Find the columns that a name, a pattern such as `word_*` or a list stands for."""
        if (name := self.find(pattern)) is not None:
            return [name]
        folded = key(pattern, self.case_sensitive)
        names = self._by_key.values()
        found = [name for name in names if fnmatchcase(key(name, self.case_sensitive), folded)]
        if not found and "," in pattern:
            parts = [self.match(part) for part in pattern.split(",")]
            return [name for part in parts for name in part] if all(parts) else []
        return found

    def pair(self, others: Sequence[str]) -> dict[str, str]:
        """Pair each of another table's names with its column here. None is given out twice."""
        pairs = {other: other for other in others if other in self._names}
        for find in (self._exact, self.find, self._rewritten):
            taken = set(pairs.values())
            found = {other: find(other) for other in others if other not in pairs}
            claims = Counter(found.values())
            free = {name for name, count in claims.items() if count == 1} - taken
            pairs |= {other: name for other, name in found.items() if name and name in free}
        return pairs

    def _exact(self, name: str) -> str | None:
        return self._by_key.get(self._key(name))

    def _rewritten(self, name: str) -> str | None:
        """Find the column whose name R or a warehouse made of this one, or the other way round."""
        folded = key(name, self.case_sensitive)
        close = self._by_identifier.get(_identifier(folded), [])
        is_rewritten = any(re.fullmatch(r"[\w.]+", text) for text in (folded, *close))
        return close[0] if len(close) == 1 and is_rewritten else None

    @cached_property
    def _by_identifier(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for folded, name in self._by_key.items():
            found.setdefault(_identifier(folded), []).append(name)
        return found


def _letters(folded: str) -> str:
    return folded.replace(" ", "").replace("_", "")


def _identifier(folded: str) -> str:
    """Keep a name's letters and digits, without accents or the X that R puts before a sign.

    >>> _identifier("x2024.größe..cm.") == _identifier("2024 große (cm)")
    True
    """
    plain = unicodedata.normalize("NFD", re.sub(r"^[xX](?=[\d._])", "", folded))
    return re.sub(r"[\W_]", "", plain) or folded
