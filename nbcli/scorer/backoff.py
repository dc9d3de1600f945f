"""A table that is too large to write out: sparse counts, which back off to wider contexts."""

import math
from collections.abc import Sequence
from dataclasses import field

import numpy as np

from nbcli.core.arrays import Array, log, patterns
from nbcli.core.joint import Joint, keys_of
from nbcli.core.smoothing import Level, backed_off
from nbcli.support.frozen import frozen


@frozen
class Backoff:
    """log P(x | c, parents), as (n + m · wider) / (N + m), where m is the `strength`.

    The wider estimate is the `base` probability of x. If the table `is_nested`, it is instead the
    same formula with one parent fewer, down to the base. A missing parent is left out, and where
    the table `is_group`, multiplies m by its number of values. The chain of a group's tables then
    equals one smoothed table over all its members.
    """

    joint: Joint
    base: Array
    strength: float
    is_nested: bool
    is_group: bool = False
    _margins: dict[tuple[int, ...], tuple[Array, Array]] = field(default_factory=dict)

    @property
    def features(self) -> tuple[int, ...]:
        """The child, and then its parents."""
        return self.joint.family

    @property
    def sizes(self) -> tuple[int, ...]:
        """How many values each feature has."""
        return self.joint.sizes

    def look_up(self, cells: Array) -> Array:
        """Find the term of each row of codes, (rows, features), in each class."""
        found = np.zeros((len(cells), self.joint.counts.shape[1]))
        for observed, index in patterns(cells >= 0):
            if observed[0]:
                parents = np.flatnonzero(observed)[1:].tolist()
                levels, base = self.levels(cells[index], parents), self.base[cells[index, :1]]
                found[index] = log(backed_off(levels, base, self.strength_given(parents)))
        return found

    def strength_given(self, parents: Sequence[int]) -> float:
        """Give m for the rows that have only these parents, by their positions in the family."""
        absent = (size for i, size in enumerate(self.sizes) if i and i not in parents)
        return self.strength * (math.prod(absent) if self.is_group else 1)

    def levels(self, cells: Array, parents: Sequence[int]) -> list[Level]:
        """Find n and N for each row in each context that the estimate passes through."""
        depths = range(len(parents) + 1) if self.is_nested else [len(parents)]
        contexts = (tuple(parents[:depth]) for depth in depths)
        return [(self._counts(cells, (0, *each)), self._counts(cells, each)) for each in contexts]

    def _counts(self, cells: Array, members: tuple[int, ...]) -> Array:
        """Count the training rows that agree with each row on these members."""
        if members not in self._margins:
            keys, counts = self.joint.margin(members)
            none = np.zeros(counts.shape[1])  # a last line, for the keys that no row had
            self._margins[members] = np.append(keys, -1), np.vstack([counts, none])
        keys, counts = self._margins[members]
        wanted = keys_of(cells[:, list(members)], [self.sizes[m] for m in members])
        place = keys[:-1].searchsorted(wanted)
        return counts[np.where(keys[place] == wanted, place, -1)]
