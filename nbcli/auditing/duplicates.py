"""Findings on rows that have the same value in every feature, with the same label or another."""

import numpy as np

from nbcli.auditing.findings import MAX_LISTED_ROWS, Finding
from nbcli.core.arrays import Array
from nbcli.core.duplicates import duplicate_chances, first_equal
from nbcli.core.rows import Rows
from nbcli.support.errors import counted, shown

MIN_NATURAL_SHARE = 0.1  # of the duplicates; if chance would give this many, all may be natural
CHANCE_ROWS = 20_000  # that the chance of a duplicate is estimated from
ADVICE = {  # by whether the labels conflict, and whether chance explains the duplicates
    (True, False): "Correct the wrong one, or remove both.",
    (False, False): "Remove it, unless it is a separate case.",
    (True, True): "Add a column that tells them apart, if there is one.",
    (False, True): "Keep them, unless one case was entered twice.",
}


def are_natural(first: Array, sample: Rows) -> bool:
    """Tell whether chance explains the duplicates. `first` is each row's first equal row."""
    n_duplicates = np.count_nonzero(first != np.arange(len(first)))
    pairs = len(first) * (len(first) - 1) / 2
    chance = duplicate_chances(sample[:CHANCE_ROWS]).mean() if n_duplicates else 0.0
    return bool(pairs * chance > MIN_NATURAL_SHARE * n_duplicates)


def duplicate_rows(
    hashes: Array, labels: Array, classes: tuple[str, ...], sample: Rows
) -> tuple[list[Finding], int]:
    """List the conflicts and then the copies among the labelled rows, and count both.

    Where a random `sample` of the rows shows that chance explains them, only one of each is listed.
    """
    rows = np.flatnonzero(labels >= 0)
    first = first_equal(hashes[rows])
    is_natural, same_label = are_natural(first, sample), rows[first_equal(first, labels[rows])]
    is_copy = same_label != rows
    is_conflict = (rows[first] != rows) & ~is_copy
    found = []
    for chosen, earlier, conflicts in (
        (is_conflict, rows[first], True),
        (is_copy, same_label, False),
    ):
        advice = ADVICE[conflicts, is_natural]
        if is_natural:
            advice = (
                f"The table has {counted(int(chosen.sum()), 'such row')}, which chance can "
                f"explain, as the columns have few values. {advice}"
            )
        listed = np.flatnonzero(chosen)[: 1 if is_natural else MAX_LISTED_ROWS]
        for row, other in zip(rows[listed].tolist(), earlier[listed].tolist()):
            fact = f"Row {row + 1} repeats row {other + 1}."
            if conflicts:
                fact = (
                    f"Row {row + 1} has the features of row {other + 1} and a conflicting label, "
                    f"{shown(classes[labels[row]])} against {shown(classes[labels[other]])}."
                )
            details = {"same_as": other + 1, "conflicting": conflicts}
            found.append(Finding("duplicate", f"{fact} {advice}", row=row + 1, details=details))
    return found, int(is_copy.sum() + is_conflict.sum())
