"""How far one column has moved: its PSI, and whether chance explains that."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from nbcli.core.arrays import Array, ratio
from nbcli.core.statistics import information
from nbcli.support.errors import shown
from nbcli.support.frozen import frozen

DRIFTED_PSI = 0.25
FALSE_ALARM_RATE = 0.005  # the share of unchanged tables in which chance may flag any column


@frozen
class Shift:
    """A shift has the rows in each of a column's `bins`, `before` (in training) and `after` (now).

    It is one of `n_tests` that are judged together.
    """

    name: str
    bins: Sequence[str]
    before: Array
    after: Array
    n_tests: int = 1

    @cached_property
    def psi(self) -> float:
        """The population stability index, Σ (q − p) ln(q / p), with half a row added to each bin.

        >>> shift = Shift("x", ["a", "b"], np.array([49.5, 49.5]), np.array([79.5, 19.5]))
        >>> round(shift.psi, 6) == round(0.3 * math.log(0.8 / 0.5) - 0.3 * math.log(0.2 / 0.5), 6)
        True
        """
        p, q = ((rows + 0.5) / (rows + 0.5).sum() for rows in (self.before, self.after))
        return float((q - p) @ np.log(q / p))

    @property
    def beyond_chance(self) -> bool:
        """Whether a G-test refuses that both sets of rows come from one distribution."""
        from statistics import NormalDist

        counts = np.stack([self.before, self.after], axis=1)
        freedom = max(int(np.count_nonzero(counts.sum(axis=1) > 1e-9)) - 1, 1)
        # Wilson and Hilferty's cube approximates the chi-squared quantile without SciPy.
        score, variance = -NormalDist().inv_cdf(FALSE_ALARM_RATE / self.n_tests), 2 / (9 * freedom)
        critical = freedom * (1 - variance + score * math.sqrt(variance)) ** 3
        return bool(2 * counts.sum() * information(counts) > critical)

    @cached_property
    def drifted(self) -> bool:
        """Whether the shift is large, and more than chance gives at these sizes."""
        return self.psi >= DRIFTED_PSI and self.beyond_chance

    @property
    def shares(self) -> Array:
        """Each bin's share of the rows before and after, (2, cells)."""
        return np.stack([ratio(rows, rows.sum()) for rows in (self.before, self.after)])

    @property
    def change(self) -> str:
        """A phrase that says which bin gained the most rows."""
        before, after = self.shares
        most = int(np.argmax(after - before))
        gain = after[most] - before[most]
        if gain < 0.0005:
            return "no change"
        name, digits = shown(self.bins[most], 50)[1:-1], 0 if gain >= 0.02 else 1
        return f"{name} rose from {before[most]:.{digits}%} to {after[most]:.{digits}%} of rows"

    def multiplied(self, falls_count: bool) -> "Shift | None":
        """Find the bin whose share has changed by the largest factor, if that is two or more.

        PSI hardly notices a rare bin: 1% to 5% gives 0.07. The result is that bin and the rest.
        """
        n_tests, found = self.n_tests * len(self.bins), []
        for name, before, after in zip(self.bins, self.before, self.after):
            then = np.array([before, self.before.sum() - before])
            now = np.array([after, self.after.sum() - after])
            one = Shift(self.name, [name, "the rest"], then, now, n_tests)
            if (one.doublings >= 1 or (falls_count and one.doublings <= -1)) and one.beyond_chance:
                found.append(one)
        return max(found, key=lambda one: abs(one.doublings), default=None)

    @cached_property
    def doublings(self) -> float:
        """How many times the first bin's share has doubled, with half a row added to each side."""
        before, after = ((rows[0] + 0.5) / (rows.sum() + 1) for rows in (self.before, self.after))
        return math.log2(after / before)
