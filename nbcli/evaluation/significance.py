"""Whether one model's lead over another is more than noise."""

import math
from dataclasses import dataclass

import numpy as np

from nbcli.core.arrays import Array

SIGNIFICANCE_LEVEL = 0.05


@dataclass(frozen=True)
class Lead:
    """The mean difference between two models over the folds, and its two-sided p-value."""

    difference: float
    p_value: float

    @property
    def is_significant(self) -> bool:
        """Whether chance is an unlikely cause."""
        return self.p_value < SIGNIFICANCE_LEVEL


def corrected_test(differences: Array, n_folds: int, past_only: bool = False) -> Lead | None:
    """Run Nadeau and Bengio's (2003) paired t-test. Training sets overlap, so the variance of the
    mean over J folds is not s²/J but s² (1/J + tested rows / training rows)."""
    from scipy.special import stdtr

    differences = differences[~np.isnan(differences)]
    if len(differences) < 2:
        return None
    mean, overlap = float(differences.mean()), 2 / (n_folds + 1) if past_only else 1 / (n_folds - 1)
    error = math.sqrt(differences.var(ddof=1) * (1 / len(differences) + overlap))
    if error < 1e-15:
        return Lead(mean, 1.0 if abs(mean) < 1e-15 else 0.0)
    return Lead(mean, float(2 * stdtr(len(differences) - 1, -abs(mean) / error)))
