"""How many of a list's rows to expect to be of its class, with a 95% interval."""

import math
from typing import NamedTuple

import numpy as np

from nbcli.core.arrays import Array, ratio
from nbcli.learning.model import TrainedModel
from nbcli.learning.policy import Policy
from nbcli.support.errors import counted, shown

Z = 1.96
BANDS = 1 / (1 + np.exp(-np.array([-4, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 4, 6, 10])))  # their edges


class Expected(NamedTuple):
    """The sum of a list's probabilities, and the ends of an interval for its true count."""

    rows: float
    low: float
    high: float

    def sentence(self, n_listed: int, label: str) -> str:
        """Say what to expect of a list of so many rows."""
        return (
            f"Of {counted(n_listed, 'listed row')}, the probabilities add up to {self.rows:,.1f} "
            f"of class {shown(label)}. Expect {self.low:,.0f} to {self.high:,.0f} (95% interval)."
        )


def calibration_table(posteriors: Array, labels: Array, weights: Array) -> Array:
    """Count the labelled rows in each band of each class's probability, and sum how many more are
    of the class than the probabilities say. The result is (2, classes, bands)."""
    k, n_bands = posteriors.shape[1], len(BANDS) + 1
    cells = (BANDS.searchsorted(posteriors) + n_bands * np.arange(k)).ravel()
    mass = np.repeat(ratio(weights, weights.mean()) * (labels >= 0), k)
    excess = ((labels[:, None] == np.arange(k)) - posteriors).ravel()
    sums = [np.bincount(cells, each, k * n_bands) for each in (mass, mass * excess)]
    return np.reshape(sums, (2, k, n_bands))


def expected_rows(
    model: TrainedModel, policy: Policy, focus: int, shares: Array, n_rows: int
) -> Expected:
    """Estimate how many listed rows are of the class `focus`, from their probabilities of it.

    The list was chosen from `n_rows`. The interval has the chance of each row, and that of the
    training rows like these, from which the probabilities were learned. Where the training rows
    plainly differed from their probabilities, as with naive Bayes, it reaches to their rate too.
    """
    total, n_listed = float(shares.sum()), len(shares)
    spread = 1 + n_rows / model.learned.stats.n_rows
    variance = float(shares @ (1 - shares)) * spread
    ends = _ends(total, variance, spread)
    summary, label = model.reliance if policy.priors is None else None, policy.classes[focus]
    if summary and summary.calibration is not None and label in summary.classes:
        rows, excess = summary.calibration[:, summary.classes.index(label)]
        bands = BANDS.searchsorted(shares)
        rates = np.clip(shares + ratio(excess, rows)[bands], 0, 1)
        listed = np.bincount(bands, minlength=len(rows))
        noise = float((rates * (1 - rates)) @ ratio(listed, rows)[bands])
        # An ensemble fits its training rows too well, so more hits among them are no evidence.
        gap = min(rates.sum() - total, 0.0) if model.is_ensemble else rates.sum() - total
        if abs(gap) > math.sqrt(noise):
            ends += _ends(total + gap, float(rates @ (1 - rates)) + noise, spread)
    return Expected(total, max(math.floor(min(ends)), 0), min(math.ceil(max(ends)), n_listed))


def _ends(count: float, variance: float, spread: float) -> list[float]:
    """Give the ends of a count's interval. Even certain rows may hold an exception or two."""
    reach = Z * math.sqrt(variance + spread / 4)
    return [count - reach, count + reach]
