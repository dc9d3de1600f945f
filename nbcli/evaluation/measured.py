"""A model's metrics on some labelled rows, with their intervals, the lift and the groups."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array
from nbcli.evaluation.gates import Gate
from nbcli.evaluation.intervals import Intervals
from nbcli.evaluation.metrics import CLASS_METRICS, Predictions, measure
from nbcli.evaluation.proportions import Interval
from nbcli.learning.policy import Policy
from nbcli.learning.records.operating_point import OperatingPoint
from nbcli.settings import Settings

MIN_GROUP_ROWS = 30  # a group with fewer is marked as small


class TopList(NamedTuple):
    """The first `rows` by one class's posterior, of which the lowest is the `threshold`."""

    rows: int
    precision: float
    recall: float
    lift: float
    threshold: float


class Group(NamedTuple):
    """The rows that have one `value` in a `column`; None is an empty cell. `selected` is each
    decision's share of them. They are `small` if they are too few for their figures to say much."""

    column: str
    value: str | None
    rows: int
    small: bool
    metrics: dict[str, float]
    intervals: dict[str, Interval]
    selected: dict[str, float]


class Contrast(NamedTuple):
    """A metric's `difference` from its `value` for another `model` on the same rows, with the ends
    of the difference's 95% interval."""

    metric: str
    difference: float
    low: float
    high: float
    worse: bool
    better: bool
    model: str
    value: float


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
    held_out: str = ""  # how the rows were taken, if training held them out
    sought: int | None = None
    point: OperatingPoint | None = None
    learned_share: float = 0.0
    groups: tuple[Group, ...] = ()
    contrast: Contrast | None = None
    verdicts: tuple[Gate, ...] = ()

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
        of_classes = (f"{name}:{label}" for label in policy.classes for name in CLASS_METRICS)
        metrics = measure(rows, policy, of_classes) | {"seconds": seconds}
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
    def lift_class(self) -> int:
        """The class that the lift is about: the one sought, or else the rarest that has rows."""
        if self.sought is not None:
            return self.sought
        sizes = self.confusion.sum(axis=1)[: len(self.policy.classes)]
        return len(sizes) - 1 - int(np.where(sizes > 0, sizes, np.inf)[::-1].argmin())

    @cached_property
    def lift(self) -> list[TopList]:
        """The lists of the first tenth of the rows, of the first two tenths, and so on."""
        return self.top_lists({-(-len(self.predictions) * tenth // 10) for tenth in range(1, 11)})

    def top_lists(self, sizes: Iterable[int]) -> list[TopList]:
        """Measure the lists that `predict --top` gives, in which ties keep the file's order."""
        rows, scores = self.predictions, self.predictions.posteriors[:, self.lift_class]
        order = np.argsort(-scores, kind="stable")
        listed, found = (
            each[order].cumsum()
            for each in (rows.weights, rows.weights * (rows.labels == self.lift_class))
        )
        last, total = np.array(sorted(sizes)) - 1, found[-1] or math.nan
        precision = found[last] / listed[last]
        figures = (
            precision,
            found[last] / total,
            precision * listed[-1] / total,
            scores[order[last]],
        )
        return list(map(TopList, *(each.tolist() for each in (last + 1, *figures))))

    @property
    def failures(self) -> list[str]:
        """The message of each gate that failed."""
        return [verdict.failure for verdict in self.verdicts if verdict.failure]
