"""Rows that have the same value in every feature, with the same label or with another."""

from dataclasses import dataclass

import numpy as np

from nbcli.auditing.findings import MAX_LISTED_ROWS, Finding
from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array
from nbcli.core.rows import Bag, Rows
from nbcli.support.errors import counted, shown

MIN_NATURAL_SHARE = 0.1  # of the repeats; if independent columns would give this many, all may be
CHANCE_ROWS = 20_000  # that the chance of a repeat is estimated from


def row_hashes(rows: Rows) -> Array:
    """Hash each row's features to 64 bits."""
    hashes = np.zeros(len(rows), np.uint64)
    for column in rows.columns:
        hashes = _mixed(hashes ^ _cell_keys(column))
    return hashes


def _cell_keys(column: Array | Bag) -> Array:
    """Give equal cells equal keys. Two texts are equal if they have the same words as often."""
    if isinstance(column, Bag):
        uses = _mixed(_mixed(_cell_keys(column.words)) ^ _cell_keys(column.counts))
        sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(uses)])
        return np.diff(sums[column.starts])
    if column.dtype.kind == "f":
        return np.where(np.isnan(column), np.inf, column + 0.0).astype(np.float64).view(np.uint64)
    return column.astype(np.int64).view(np.uint64)


def _mixed(keys: Array) -> Array:
    """Scramble keys, as SplitMix64 does."""
    keys = keys + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys ^= keys >> np.uint64(shift)
        keys *= np.uint64(factor)
    return keys ^ (keys >> np.uint64(31))


@dataclass(frozen=True)
class Duplicates:
    """For each row, the index of the `first` row with its features, which may be itself.

    Repeats `are_natural` if the columns have so few values that different cases must share them.
    """

    first: Array
    are_natural: bool

    @classmethod
    def of(cls, hashes: Array, sample: Rows) -> "Duplicates":
        """Match the rows by their hashes. A random sample of them says what chance would give."""
        first = _first_alike(hashes)
        repeats = np.count_nonzero(first != np.arange(len(first)))
        pairs = len(hashes) * (len(hashes) - 1) / 2
        is_natural = repeats and pairs * _chance_of_twin(sample) >= MIN_NATURAL_SHARE * repeats
        return cls(first, bool(is_natural))

    def findings(self, labels: Array, schema: Schema) -> tuple[list[Finding], int]:
        """List the conflicts and then the copies, and count both. A label of -1 is none."""
        labelled = np.flatnonzero(labels >= 0)
        groups, classes = self.first[labelled], labels[labelled]
        first = labelled[_first_alike(groups)]
        twin = labelled[_first_alike(groups * len(schema.classes) + classes)]
        is_copy = twin != labelled
        is_conflict = (first != labelled) & ~is_copy
        found = []
        for chosen, earlier, conflicting in ((is_conflict, first, True), (is_copy, twin, False)):
            listed = np.flatnonzero(chosen)[: 1 if self.are_natural else MAX_LISTED_ROWS]
            for row, other in zip(labelled[listed].tolist(), earlier[listed].tolist()):
                names = [shown(schema.classes[labels[i]]) for i in (row, other)]
                message = self._message(row + 1, other + 1, names, int(chosen.sum()))
                details = {"same_as": other + 1, "conflicting": conflicting}
                found.append(Finding("duplicate", message, row=row + 1, details=details))
        return found, int(is_copy.sum() + is_conflict.sum())

    def _message(self, row: int, other: int, labels: list[str], n_rows: int) -> str:
        conflicts = labels[0] != labels[1]
        fact = (
            f"Row {row} has the features of row {other} and a conflicting label, {labels[0]} "
            f"against {labels[1]}."
            if conflicts
            else f"Row {row} repeats row {other}."
        )
        if not self.are_natural:
            if conflicts:
                return f"{fact} Correct the wrong one, or remove both."
            return f"{fact} Remove it, unless it is a separate case."
        advice = (
            "Add a column that tells them apart, if there is one."
            if conflicts
            else "Keep them, unless one case was entered twice."
        )
        return (
            f"{fact} The table has {counted(n_rows, 'such row')}, which chance can explain, as "
            f"the columns have few values. {advice}"
        )


def _first_alike(keys: Array) -> Array:
    """For each key, the index of its first occurrence."""
    ordered = np.sort(keys)
    if (ordered[1:] != ordered[:-1]).all():
        return np.arange(len(keys))
    _, first, place = np.unique(keys, return_index=True, return_inverse=True)
    return first[place]


def _chance_of_twin(sample: Rows) -> float:
    """The chance that two rows are equal, were the features independent."""
    rows, chance = sample[:CHANCE_ROWS], 1.0
    for column in rows.columns:
        counts = np.unique(_cell_keys(column), return_counts=True)[1]
        chance *= float(counts @ (counts - 1)) / max(len(rows) * (len(rows) - 1), 1)
    return chance
