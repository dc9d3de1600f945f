"""A survey's several choices in one cell: Email;Phone or ["Email", "Phone"]."""

from collections import Counter
from collections.abc import Sequence

from nbcli.cells.keys import key

SEPARATORS = ";|\n,"  # a choice may itself hold one of the later ones
MAX_SUGGESTED_CHOICES = 60


def choices_of(cell: str, separator: str, case_sensitive: bool = False) -> set[str]:
    """Split a cell into the keys of its choices, without the brackets and quotes of a list.

    >>> sorted(choices_of("['Post', 'By phone', 'post']", ","))
    ['by phone', 'post']
    """
    if cell[:1] + cell[-1:] in ("[]", "{}"):
        cell = cell[1:-1]
    return {key(part, case_sensitive).strip("'\"") for part in cell.split(separator)} - {""}


def separator_of(cells: Sequence[str]) -> str:
    """Find the mark that stands between the choices in these cells."""
    joined = "".join(cells)
    return next((mark for mark in SEPARATORS if mark in joined), SEPARATORS[0])


def example_of_choices(cells: Sequence[str]) -> str | None:
    """Give a cell with several choices, if these distinct cells combine a few in varying numbers.

    >>> example_of_choices(["a", "a;b", "b;c", "c"]), example_of_choices(["Leeds, UK", "York, UK"])
    ('a;b', None)
    """
    separator = separator_of(cells)
    several = [cell for cell in cells if separator in cell]
    if len(several) < max(2, len(cells) / 4):
        return None
    sets = [choices_of(cell, separator) for cell in cells]
    uses = Counter(choice for chosen in sets for choice in chosen)
    recurring = sum(count for count in uses.values() if count > 1)
    is_few = len(uses) <= min(len(cells), MAX_SUGGESTED_CHOICES)
    varies = len(set(map(len, sets))) > 1
    return several[0] if is_few and varies and recurring >= 0.8 * uses.total() else None
