"""The baseline: what a model keeps of its training rows, beside its counts, to measure drift."""

import math
from collections.abc import Callable, Collection
from dataclasses import field, replace
from itertools import permutations

import numpy as np

from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array, ratio
from nbcli.core.binning import quantile_places
from nbcli.core.calendar import LABELS, date_part
from nbcli.core.decision import Outcome
from nbcli.core.rows import Rows
from nbcli.core.statistics import Statistics
from nbcli.support.errors import require
from nbcli.support.frozen import frozen

KEPT_QUANTILES = 100  # a multiple of ten, so that the deciles are among them


@frozen
class Decider:
    """A model's way to `decide` rows, under the settings in `rule`, for up to `max_rows`."""

    decide: Callable[[Rows], Outcome]
    rule: str
    max_rows: int

    def count(self, rows: Rows) -> tuple[Array, Array]:
        """Sum the weight of the rows that get each class, and their posteriors.

        A row that is referred counts for its likeliest class. A model is surer of its training
        rows than of any others, so the share of referrals would seem to drift at once.
        """
        outcome = self.decide(rows)
        posteriors = rows.mass @ outcome.posteriors
        return np.bincount(outcome.classes, rows.mass, len(posteriors)), posteriors


@frozen
class Quantiles:
    """Quantiles hold a numeric column's distribution in a form that adds.

    For each of some rising `values` they have the weight of the rows `under` it, and `up_to` and
    including it. Between two values the weight is taken to be spread evenly, unless the quantiles
    are `coarse`: then nothing is known there, and a sum keeps the same values.
    """

    values: Array
    under: Array
    up_to: Array
    coarse: bool = False

    @classmethod
    def of(cls, values: Array, weights: Array) -> "Quantiles":
        """Summarise the values that are not missing."""
        known = ~np.isnan(values)
        distinct, place = np.unique(values[known], return_inverse=True)
        ends = np.append(0.0, np.bincount(place, weights[known]).cumsum())
        return cls(distinct.astype(np.float64), ends[:-1], ends[1:])._thinned()

    @property
    def total(self) -> float:
        """The weight of all values."""
        return float(self.up_to.max(initial=0.0))

    def places(self, parts: int) -> Array:
        """Index the values that end each of so many equal parts of the weight, each value once."""
        return quantile_places(np.diff(self.up_to, prepend=0.0), parts, nearest=False) - 1

    def __add__(self, other: "Quantiles") -> "Quantiles":
        if not (self.total and other.total):
            return self if self.total else other
        coarse = [part.values for part in (self, other) if part.coarse]
        values = coarse[0] if coarse else np.union1d(self.values, other.values)
        under, up_to = self._weights_at(values) + other._weights_at(values)
        return Quantiles(values, under, up_to, bool(coarse))._thinned()

    def _weights_at(self, points: Array) -> Array:
        """Give the weight under each point and the weight up to it, (2, points)."""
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
        return Quantiles(self.values[kept], self.under[kept], self.up_to[kept], self.coarse)

    def check(self) -> None:
        """Raise ValueError unless the values and their weights rise."""
        steps = np.diff(np.stack([self.under, self.up_to], axis=1).ravel(), prepend=0.0)
        require(self.values.shape == self.under.shape == (self.values.size,), "quantiles")
        require((self.values[1:] > self.values[:-1]).all(), "order of quantiles")
        require((steps >= -1e-9 * self.total).all(), "weights of quantiles")


@frozen
class DatePart:
    """Something that a model derives from a date, with its `quantiles` in training.

    Its `kind` is a part of the calendar, or else "difference" for the days between two `features`.
    """

    kind: str
    features: tuple[int, ...]
    quantiles: Quantiles

    def __add__(self, other: "DatePart") -> "DatePart":
        return replace(self, quantiles=self.quantiles + other.quantiles)


def part_values(kind: str, features: tuple[int, ...], rows: Rows) -> Array:
    """Work out a part of a date for each row, or NaN where it has none."""
    if kind not in LABELS:
        return np.round(rows.array(features[0]) - rows.array(features[1]), 6)
    codes = date_part(kind, rows.array(features[0]))
    return np.where(codes < 0, np.nan, codes)


def _date_parts(
    rows: Rows, mass: Array, schema: Schema, used: Collection[str]
) -> dict[str, DatePart]:
    """Summarise the parts of dates whose names are among those `used`."""
    dates = {j: column.name for j, column in enumerate(schema.features) if column.type == "date"}
    parts: dict[str, tuple[str, tuple[int, ...]]] = {
        f"{kind} of {name}": (kind, (j,)) for j, name in dates.items() for kind in LABELS
    }
    parts |= {f"{dates[j]} − {dates[k]}": ("difference", (j, k)) for j, k in permutations(dates, 2)}
    return {
        name: DatePart(*part, Quantiles.of(part_values(*part, rows), mass))
        for name, part in parts.items()
        if name in used
    }


@frozen
class Baseline:
    """A baseline summarises sampled training rows, which are worth `n_rows` unweighted ones.

    Weights are scaled to those of all training rows, so two baselines add. By feature, `missing`
    is the weight of the empty cells (NaN if unknown), and `unfamiliar` that of the values that the
    model dropped as too rare, or of the texts that share no word with another row.
    `decisions` are the model's on these rows, under the `rule`.
    `parts` are the parts of dates that the model uses, by name.
    """

    n_rows: float
    numbers: dict[int, Quantiles]
    missing: Array
    unfamiliar: Array
    decisions: dict[str, float]
    rule: str
    parts: dict[str, DatePart] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        rows: Rows,
        weight: float,
        schema: Schema,
        stats: Statistics,
        decider: Decider,
    ) -> "Baseline":
        """Summarise a sample that stands for training rows of this total weight."""
        mass = scaled(rows.mass, weight)
        missing, unfamiliar = np.zeros((2, len(rows.columns)))
        numbers = {}
        for j, kind in enumerate(schema.domain.kinds):
            present = rows.bag(j).present if kind == "text" else rows.observed(j)
            unfamiliar[j] = mass @ rows.unseen[j] if j in rows.unseen else 0.0
            missing[j] = max(mass @ ~present - unfamiliar[j], 0.0)
            if kind == "text":
                unfamiliar[j] = mass @ (present & ~_has_shared_word(stats, rows, j))
            elif kind != "discrete":
                numbers[j] = Quantiles.of(rows.array(j), mass)
        decided, _ = decider.count(sampled(rows, decider.max_rows / max(len(rows), 1)))
        decisions = dict(zip(schema.classes, scaled(decided, weight).tolist()))
        n_rows = effective_rows(mass.sum(), float(mass @ mass))
        return cls(n_rows, numbers, missing, unfamiliar, decisions, decider.rule)

    def with_parts(
        self, rows: Rows, weight: float, schema: Schema, used: Collection[str]
    ) -> "Baseline":
        """Also summarise, in the same sample, the parts of dates that the model uses."""
        return replace(self, parts=_date_parts(rows, scaled(rows.mass, weight), schema, used))

    def __add__(self, other: "Baseline") -> "Baseline":
        names = self.decisions | other.decisions if self.rule == other.rule else {}
        both = [name for name in self.parts if name in other.parts]
        return Baseline(
            self.n_rows + other.n_rows,
            {j: own + other.numbers[j] for j, own in self.numbers.items() if j in other.numbers},
            self.missing + other.missing,
            self.unfamiliar + other.unfamiliar,
            {name: self.decisions.get(name, 0) + other.decisions.get(name, 0) for name in names},
            self.rule if names else "",
            self.parts
            | other.parts
            | {name: self.parts[name] + other.parts[name] for name in both},
        )

    def decided(self, schema: Schema) -> Array:
        """Give the weight of each class's decisions. An update may have spelt a class anew."""
        weights = dict.fromkeys(schema.target.keys(schema.case_sensitive), 0.0)
        for name, weight in self.decisions.items():
            weights[schema.target.key(name, schema.case_sensitive)] += weight
        return np.array(list(weights.values()))

    def check(self, schema: Schema) -> None:
        """Raise ValueError unless the baseline fits a model's features."""
        domain = schema.domain
        numeric = {*domain.of_kind("number"), *domain.of_kind("count")}
        require(0 <= self.n_rows < math.inf and self.numbers.keys() <= numeric, "baseline")
        require(self.missing.shape == self.unfamiliar.shape == (len(domain.kinds),), "gaps")
        for part in self.parts.values():
            is_whole = len(part.features) == 1 + (part.kind not in LABELS)
            require(is_whole and set(part.features) <= numeric, "parts of dates")
        for quantiles in (*self.numbers.values(), *(p.quantiles for p in self.parts.values())):
            quantiles.check()


def effective_rows(weight: float, squares: float) -> float:
    """Say how many unweighted rows some weights are worth, from their sum and squares (Kish).

    >>> effective_rows(3 * 2.0, 3 * 2.0**2)
    3.0
    """
    return float(weight**2 / squares) if squares > 0 else 0.0


def scaled(weights: Array, total: float) -> Array:
    """Scale some weights so that they sum to a total."""
    return ratio(weights.clip(min=0), weights.clip(min=0).sum()) * total


def sampled(rows: Rows, share: float) -> Rows:
    """Draw a share of the rows at random, and the same ones each time."""
    if share >= 1:
        return rows
    size = max(round(len(rows) * share), 1)
    return rows[np.sort(np.random.default_rng(len(rows)).choice(len(rows), size, replace=False))]


def _has_shared_word(stats: Statistics, rows: Rows, feature: int) -> Array:
    """Tell whether each text would have a known word, had its row been left out of training."""
    bag, having = rows.bag(feature), stats.tallies[feature].having.sum(axis=1)
    shared = having[bag.words] > rows.mass[bag.owners] * (1 + 1e-9)
    return np.bincount(bag.owners, shared, len(bag)) > 0
