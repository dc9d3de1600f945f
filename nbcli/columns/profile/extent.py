"""The range of a column's numbers, which adds up over its pieces."""

from dataclasses import dataclass

import numpy as np

from nbcli.core.arrays import Array

GLANCE_VALUES = 64  # a column's first values nearly always show that it has many, or fractions


@dataclass(frozen=True)
class Extent:
    """The range of some numbers. `few` are all their distinct values, if there are under three."""

    low: float = np.inf
    high: float = -np.inf
    few: frozenset[float] = frozenset()
    whole: bool = True

    def __add__(self, other: "Extent") -> "Extent":
        low, high = min(self.low, other.low), max(self.high, other.high)
        return Extent(low, high, self.few | other.few, self.whole and other.whole)

    def including(self, values: Array) -> "Extent":
        """Widen the extent by these values, leaving out NaN."""
        low = float(np.fmin.reduce(values, initial=np.nan))
        if np.isnan(low):
            return self
        high = float(np.fmax.reduce(values))
        few, whole = self.few, self.whole
        for part in (values[:GLANCE_VALUES], values):
            if len(few) < 3:
                few |= {low, high, *part[(part > low) & (part < high)][:1].tolist()}
            whole = whole and not (np.floor(part) < part).any()
        return Extent(min(self.low, low), max(self.high, high), few, whole)
