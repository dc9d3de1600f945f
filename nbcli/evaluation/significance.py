"""Whether one model's lead over another is more than noise."""

import math
from typing import NamedTuple

import numpy as np

from nbcli.core.arrays import Array

SIGNIFICANCE_LEVEL = 0.05


class Lead(NamedTuple):
    """The mean difference between two models over the folds, and its two-sided p-value."""

    difference: float
    p_value: float
    significant: bool


def corrected_test(differences: Array, n_folds: int, past_only: bool = False) -> Lead | None:
    """Run Nadeau and Bengio's (2003) paired t-test. Training sets overlap, so the variance of the
    mean over J folds is not s²/J but s² (1/J + tested rows / training rows)."""
    differences = differences[~np.isnan(differences)]
    if len(differences) < 2:
        return None
    mean, overlap = float(differences.mean()), 2 / (n_folds + 1) if past_only else 1 / (n_folds - 1)
    error = math.sqrt(differences.var(ddof=1) * (1 / len(differences) + overlap))
    p_value = student_tails(abs(round(mean, 14)) / max(error, 1e-15), len(differences) - 1)
    return Lead(mean, p_value, p_value < SIGNIFICANCE_LEVEL)


def student_tails(t: float, freedom: int) -> float:
    """Give P(|T| > t) by the finite series of Abramowitz and Stegun, 26.7.3 and 26.7.4.

    SciPy has this too, but importing it takes longer than comparing on a small table.

    >>> round(student_tails(2.262157, 9), 6), round(student_tails(2.228139, 10), 6)
    (0.05, 0.05)
    """
    angle, is_odd = math.atan(t / math.sqrt(freedom)), freedom % 2
    powers = np.arange(2 + is_odd, freedom - 1, 2)
    terms = np.cumprod((powers - 1) / powers * math.cos(angle) ** 2)
    series = math.sin(angle) * (1 + float(terms.sum())) * (freedom > 1)
    return max(1 - ((angle + series * math.cos(angle)) * 2 / math.pi if is_odd else series), 0.0)
