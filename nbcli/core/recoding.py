"""Changing the codes of classes, values and words, so that statistics can be added or narrowed."""

from dataclasses import replace

import numpy as np

from nbcli.core.arrays import Array, code_type
from nbcli.core.rows import MISSING, Bag, Rows
from nbcli.support.frozen import frozen


@frozen
class Renumbering:
    """Old code i becomes codes[i], one of `size` new codes, or -1 to drop it."""

    codes: Array
    size: int

    @classmethod
    def keeping(cls, kept: Array, least: int = 0) -> "Renumbering":
        """Keeps the order of the `kept` codes and drops the others. The size is at `least` this."""
        return cls(np.where(kept, np.cumsum(kept) - 1, MISSING), max(int(kept.sum()), int(least)))

    def of_codes(self, codes: Array) -> Array:
        """The new codes. Missing stays missing."""
        return np.append(self.codes, MISSING).astype(code_type(self.size))[codes]

    def of_counts(self, counts: Array, axis: int) -> Array:
        """Move an axis that is indexed by code. New codes get zeros."""
        old = np.flatnonzero(self.codes >= 0)
        source = np.moveaxis(counts, axis, 0)
        moved = np.zeros((self.size, *source.shape[1:]))
        moved[self.codes[old]] = source[old]
        return np.ascontiguousarray(np.moveaxis(moved, 0, axis))


@frozen
class Recoding:
    """Renumberings for the classes, if they change, and for each feature that changes."""

    classes: Renumbering | None
    features: dict[int, Renumbering]

    def __bool__(self) -> bool:
        return self.classes is not None or bool(self.features)

    def of_rows(self, rows: Rows) -> Rows:
        """The same rows under the new codes."""
        columns, unseen = list(rows.columns), dict(rows.unseen)
        for j, change in self.features.items():
            if isinstance(column := columns[j], Bag):
                columns[j] = column.renumbered(change.codes)
                continue
            columns[j] = codes = change.of_codes(column)
            if (dropped := (codes < 0) & (column >= 0)).any():
                unseen[j] = dropped | unseen.get(j, False)
        labels = rows.labels if self.classes is None else self.classes.of_codes(rows.labels)
        return replace(rows, columns=tuple(columns), labels=labels, unseen=unseen)

    def of_classes(self, counts: Array) -> Array:
        """An array whose last axis is the class."""
        return counts if self.classes is None else self.classes.of_counts(counts, -1)

    def of_table(self, feature: int, counts: Array) -> Array:
        """An array whose first axis is a feature's value and whose last is the class."""
        if feature in self.features:
            counts = self.features[feature].of_counts(counts, 0)
        return self.of_classes(counts)
