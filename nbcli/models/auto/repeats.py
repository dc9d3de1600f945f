"""What it is to leave one row out, where rows repeat or stand for many.

A row's twin in the counts predicts it perfectly. That is fair if new rows will have twins too,
and misleading if the twin is a copy, as after oversampling a class.
"""

from dataclasses import replace

import numpy as np

from nbcli.core.arrays import Array
from nbcli.core.rows import Bag, Rows

CHANCE = 0.1  # twins that independent features would give; a rarer twin is taken for a copy
COPIES = 0.15, 2 / 3  # with a smaller share they do no harm, and with a larger they are the rule


def observations(rows: Rows, most: int, rng: np.random.Generator) -> tuple[Rows, float]:
    """Shuffled rows that can each be left out whole, and the share of the weight that they hold.

    Copies become one row with their summed weight. A table of counts, which lists a combination
    of values once for each class, becomes a row for each count, or a sample of `most` of those.
    """
    keys = [_sort_key(column) for column in rows.columns]
    order = np.lexsort([rows.mass, rows.labels, *keys])
    rows, keys, share = rows[order], [key[order] for key in keys], 1.0
    alike = np.arange(len(rows)) > 0  # whether a row has the values of the one before
    for key in keys:
        alike[1:] &= key[1:] == key[:-1]
    twins, mass = alike & (np.diff(rows.labels, prepend=0) == 0), rows.mass
    shared = mass @ (alike | np.roll(alike, -1)) / mass.sum()
    if not twins.any() and shared > 0.5 and (mass % 1 == 0).all():
        share = min(most / mass.sum(), 1.0)
        ticks = (np.arange(min(most, mass.sum())) + 0.5) / share
        rows = replace(rows[np.searchsorted(np.cumsum(mass), ticks)], weights=None)
    elif twins.mean() > COPIES[0]:
        copies = twins & (_expected_twins(keys) < CHANCE)
        if COPIES[0] < copies.mean() < COPIES[1]:
            firsts = np.flatnonzero(~copies)
            rows = replace(rows[firsts], weights=np.add.reduceat(mass, firsts))
    return rows[rng.permutation(len(rows))], share


def _sort_key(column: Array | Bag) -> Array:
    """Numbers that are equal for equal cells."""
    if not isinstance(column, Bag):
        return np.where(np.isnan(column), np.inf, column) if column.dtype.kind == "f" else column
    uses = column.counts * np.log(column.words + np.pi)
    return np.bincount(column.owners, uses, len(column)).round(9)


def _expected_twins(keys: list[Array]) -> Array:
    """How many rows would have each row's values, were the features independent."""
    n = len(keys[0])
    logs = np.zeros(n)
    for key in keys:
        _, place, counts = np.unique(key, return_inverse=True, return_counts=True)
        logs += np.log(counts / n)[place]
    return n * np.exp(logs)
