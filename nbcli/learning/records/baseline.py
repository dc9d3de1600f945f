"""What the training rows looked like, beyond the counts that a model keeps in order to score."""

import math
from dataclasses import dataclass

import numpy as np

from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array, ratio
from nbcli.support.errors import require

KEPT_QUANTILES = 100  # a multiple of ten, so that the deciles are among them


@dataclass(frozen=True)
class Quantiles:
    """Quantiles hold a numeric column's distribution in a form that adds.

    For each of some rising `values` they have the weight of the rows `under` it, and `up_to` and
    including it. Between two values the weight is taken to be spread evenly.
    """

    values: Array
    under: Array
    up_to: Array

    @classmethod
    def of(cls, values: Array, weights: Array | None, scale: float) -> "Quantiles":
        """Summarise the values that are not missing. Each row counts `scale` times its weight."""
        known = ~np.isnan(values)
        if weights is None:  # which needs no indirect sort, and is several times as fast
            distinct, counts = np.unique(values[known], return_counts=True)
        else:
            distinct, place = np.unique(values[known], return_inverse=True)
            counts = np.bincount(place, weights[known])
        ends = np.concatenate([[0.0], scale * np.cumsum(counts)])
        return cls(distinct.astype(np.float64), ends[:-1], ends[1:])._thinned()

    @property
    def total(self) -> float:
        """The weight of all values."""
        return float(self.up_to.max(initial=0.0))

    def places(self, parts: int) -> Array:
        """Index the values that cut the weight into so many equal parts, each value once."""
        targets = np.arange(1, parts) / parts * self.total * (1 - 1e-12)
        return np.flatnonzero(np.bincount(self.up_to.searchsorted(targets))[: len(self.values)])

    def __add__(self, other: "Quantiles") -> "Quantiles":
        if not (self.total and other.total):
            return self if self.total else other
        values = np.unique(np.concatenate([self.values, other.values]), return_inverse=True)[0]
        under, up_to = self._weights_at(values) + other._weights_at(values)
        return Quantiles(values, under, up_to)._thinned()

    def _weights_at(self, points: Array) -> Array:
        """The weight under each point and the weight up to it, (2, points)."""
        low = (self.values.searchsorted(points, "right") - 1).clip(min=0)
        high = (low + 1).clip(max=len(self.values) - 1)
        way = ratio(points - self.values[low], self.values[high] - self.values[low])
        up_to = self.up_to[low] + way * (self.under[high] - self.up_to[low])
        under = np.where(points == self.values[low], self.under[low], up_to)
        return np.stack([under, up_to]) * (points >= self.values[0])

    def _thinned(self) -> "Quantiles":
        if len(self.values) <= KEPT_QUANTILES:
            return self
        kept = sorted({0, *self.places(KEPT_QUANTILES).tolist(), len(self.values) - 1})
        return Quantiles(self.values[kept], self.under[kept], self.up_to[kept])

    def check(self) -> None:
        """Raise ValueError unless the values and their weights rise."""
        for array in (self.values, self.under, self.up_to):
            is_shaped = array.shape == (self.values.size,) and array.dtype == np.float64
            require(is_shaped and np.isfinite(array).all(), "quantiles")
        require((self.values[1:] > self.values[:-1]).all(), "order of quantiles")
        steps = np.diff(np.stack([self.under, self.up_to], axis=1).ravel(), prepend=0.0)
        require((steps >= -1e-9 * self.total).all(), "weights of quantiles")


@dataclass(frozen=True)
class Baseline:
    """A baseline summarises sampled training rows, which are worth `n_rows` unweighted ones.

    Weights are scaled to those of all training rows, so two baselines add. By feature, `missing`
    is the weight of the empty cells, and `unfamiliar` that of the texts that share no word with
    another row. `decisions` are what the model made of the rows, under the settings in `rule`.
    """

    n_rows: float
    numbers: dict[int, Quantiles]
    missing: Array
    unfamiliar: Array
    decisions: dict[str, float]
    rule: str

    def __add__(self, other: "Baseline") -> "Baseline":
        names = self.decisions | other.decisions if self.rule == other.rule else {}
        return Baseline(
            self.n_rows + other.n_rows,
            {j: quantiles + other.numbers[j] for j, quantiles in self.numbers.items()},
            self.missing + other.missing,
            self.unfamiliar + other.unfamiliar,
            {name: self.decisions.get(name, 0) + other.decisions.get(name, 0) for name in names},
            self.rule if names else "",
        )

    def check(self, schema: Schema) -> None:
        """Raise ValueError unless the baseline fits a model's features."""
        domain = schema.domain
        require(0 < self.n_rows < math.inf, "rows of the baseline")
        numeric = {*domain.of_kind("number"), *domain.of_kind("count")}
        require(self.numbers.keys() == numeric, "columns of the baseline")
        for quantiles in self.numbers.values():
            quantiles.check()
        require(self.missing.shape == self.unfamiliar.shape == (len(domain.kinds),), "gaps")
        weights = np.concatenate([self.missing, self.unfamiliar, [*self.decisions.values()]])
        require(((weights >= 0) & (weights < math.inf)).all(), "weights of the baseline")
