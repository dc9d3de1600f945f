"""A model's metrics on some labelled rows, with their intervals, the lift and the groups."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array
from nbcli.evaluation.gates import Verdict
from nbcli.evaluation.intervals import Intervals
from nbcli.evaluation.metrics import CLASS_METRICS, Predictions, measure
from nbcli.evaluation.proportions import Interval
from nbcli.learning.policy import Policy
from nbcli.learning.records.operating_point import OperatingPoint
from nbcli.settings import Settings

MIN_GROUP_ROWS = 30  # a group with fewer is marked as small


class Decile(NamedTuple):
    """The first `rows` by one class's posterior, of which the lowest is the `threshold`."""

    rows: int
    precision: float
    recall: float
    lift: float
    threshold: float


@dataclass(frozen=True)
class Group:
    """The rows that have one `value` in a `column`; None is an empty cell. `selected` is each
    decision's share of them."""

    column: str
    value: str | None
    n_rows: int
    metrics: dict[str, float]
    intervals: dict[str, Interval]
    selected: dict[str, float]

    @property
    def is_small(self) -> bool:
        """Whether the rows are too few for their figures to say much."""
        return self.n_rows < MIN_GROUP_ROWS


@dataclass(frozen=True)
class Contrast:
    """A model's `value` of a metric beside that of the `other` model on the same rows, with the
    ends of the 95% interval of their difference."""

    metric: str
    other: str
    value: float
    other_value: float
    low: float
    high: float
    worse: bool
    better: bool

    @property
    def difference(self) -> float:
        """This model's value less the other's."""
        return self.value - self.other_value


@dataclass(frozen=True)
class Evaluation:
    """The result of measuring a model. `labels` are its classes, then any that only the rows have.

    `metrics` may hold those of single classes too, such as recall:yes. The lift is that of the
    class `sought`. `learned_share` is how many of the rows the model seems to have learned from.
    """

    model: str
    target: str
    labels: tuple[str, ...]
    policy: Policy
    predictions: Predictions
    metrics: dict[str, float]
    seed: int = 0
    clusters: Array | None = None  # each row's, where rows come in groups that may be alike
    sought: int | None = None
    point: OperatingPoint | None = None
    learned_share: float = 0.0
    groups: tuple[Group, ...] = ()
    contrast: Contrast | None = None
    verdicts: tuple[Verdict, ...] = ()

    @classmethod
    def of(
        cls,
        settings: Settings,
        labels: Schema,
        policy: Policy,
        rows: Predictions,
        seconds: float,
        **more: Any,
    ) -> "Evaluation":
        """Measure the `rows` that a model with these settings took so many `seconds` to predict."""
        metrics = measure(rows, policy, class_metrics(policy)) | {"seconds": seconds}
        names = settings.model, labels.target.name, labels.classes
        return cls(*names, policy, rows, metrics, settings.seed, **more)

    @cached_property
    def confusion(self) -> Array:
        """The weight of each true class and decision."""
        return self.predictions.confusion(len(self.labels), len(self.policy.decisions))

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        """The 95% interval of each metric."""
        return Intervals(self.predictions, self.policy, self.seed, self.clusters).around(
            self.metrics
        )

    @property
    def overall(self) -> dict[str, float]:
        """The metrics that are not of a single class."""
        return {name: value for name, value in self.metrics.items() if ":" not in name}

    @property
    def lift_class(self) -> int:
        """The class that the lift is about: the one sought, or else the rarest that has rows."""
        if self.sought is not None:
            return self.sought
        sizes = self.confusion.sum(axis=1)[: len(self.policy.classes)]
        return len(sizes) - 1 - int(np.where(sizes > 0, sizes, np.inf)[::-1].argmin())

    @cached_property
    def lift(self) -> list[Decile]:
        """The lift of the first tenth of the rows, of the first two tenths, and so on."""
        return lift_by_deciles(self.predictions, self.lift_class)

    @property
    def failures(self) -> list[str]:
        """The message of each gate that failed."""
        return [verdict.failure for verdict in self.verdicts if verdict.failure]


def class_metrics(policy: Policy) -> list[str]:
    """Name every metric of every class."""
    return [f"{name}:{label}" for label in policy.classes for name in CLASS_METRICS]


def lift_by_deciles(rows: Predictions, sought: int) -> list[Decile]:
    """Measure the lists that `predict --top` would give, in which ties keep the file's order."""
    scores = np.ascontiguousarray(rows.posteriors[:, sought])
    sizes = sorted({-(-len(rows) * tenth // 10) for tenth in range(1, 11)})
    gains, rising = rows.weights * (rows.labels == sought), np.partition(scores, -np.array(sizes))
    total, tenths = float(gains.sum()) or math.nan, []
    base_rate = total / rows.weights.sum()
    for size in sizes:
        threshold = rising[-size]
        listed = scores > threshold
        listed[np.flatnonzero(scores == threshold)[: size - np.count_nonzero(listed)]] = True
        found, weight = (gains * listed).sum(), (rows.weights * listed).sum()
        figures = found / weight, found / total, found / weight / base_rate, threshold
        tenths.append(Decile(size, *map(float, figures)))
    return tenths
