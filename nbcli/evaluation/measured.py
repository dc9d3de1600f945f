"""A model's metrics on some labelled rows, with their intervals, the lift and the groups."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array
from nbcli.evaluation.gates import Gate
from nbcli.evaluation.groups import Fairness, Group
from nbcli.evaluation.intervals import Intervals
from nbcli.evaluation.metrics import CLASS_METRICS, Predictions, measure
from nbcli.evaluation.proportions import Interval
from nbcli.evaluation.ranking import Band, Ranking, TopList
from nbcli.learning.policy import Policy
from nbcli.learning.records.operating_point import OperatingPoint
from nbcli.settings import Settings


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


@dataclass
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
    groups: list[Group] = field(default_factory=list)
    fairness: list[Fairness] = field(default_factory=list)
    top_rows: int | None = None  # the length of the list that was asked for
    entity: "KnownEntities | None" = None
    contrast: Contrast | None = None
    verdicts: list[Gate] = field(default_factory=list)

    @classmethod
    def of(
        cls, settings: Settings, labels: Schema, policy: Policy, rows: Predictions, seconds: float
    ) -> "Evaluation":
        """Measure the `rows` that a model with these settings took so many `seconds` to predict."""
        of_classes = (f"{name}:{label}" for label in policy.classes for name in CLASS_METRICS)
        metrics = measure(rows, policy, of_classes) | {"seconds": seconds}
        names = settings.model, labels.target.name, labels.classes
        return cls(*names, policy, rows, metrics, settings.seed)

    @cached_property
    def confusion(self) -> Array:
        """The weight of each true class and decision."""
        return self.predictions.confusion(len(self.labels), len(self.policy.decisions))

    @cached_property
    def sampling(self) -> Intervals:
        """How the metrics would vary from one sample of such rows to another."""
        return Intervals(self.predictions, self.policy, self.seed, self.clusters)

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        """The 95% interval of each metric."""
        return self.sampling.around(self.metrics)

    @property
    def focus(self) -> int:
        """The class of interest: the one sought, or else the rarest that has rows."""
        if self.sought is not None:
            return self.sought
        sizes = self.confusion.sum(axis=1)[: len(self.policy.classes)]
        return len(sizes) - 1 - int(np.where(sizes > 0, sizes, np.inf)[::-1].argmin())

    @property
    def focus_name(self) -> str:
        """The name of the class `focus`."""
        return self.labels[self.focus]

    @cached_property
    def ranking(self) -> Ranking:
        """The rows by their posterior of the class `focus`."""
        return Ranking.of(self.predictions, self.focus, self.clusters, stable=True)

    @cached_property
    def lift(self) -> list[TopList]:
        """The lists of the first tenth of the rows, of the first two tenths, and so on."""
        return self.ranking.top_lists({-(-len(self.predictions) * i // 10) for i in range(1, 11)})

    @property
    def top(self) -> TopList | None:
        """The list that was asked for."""
        return None if self.top_rows is None else self.ranking.top_lists([self.top_rows])[0]

    @cached_property
    def bands(self) -> list[Band]:
        """The predicted and the observed rate of the class `focus`, by band of posterior."""
        return self.ranking.bands()

    @cached_property
    def separation(self) -> dict[str, tuple[float, Interval]]:
        """KS and Gini of the class `focus` against the rest, each with its interval."""
        area = f"auc:{self.focus_name}"
        gini, low, high = (2 * x - 1 for x in (self.metrics[area], *self.intervals[area]))
        return {"ks": self.ranking.ks(), "gini": (gini, (low, high))}

    @property
    def failures(self) -> list[str]:
        """The message of each gate that failed."""
        return [verdict.failure for verdict in self.verdicts if verdict.failure]


class KnownEntities(NamedTuple):
    """The `column` that was found to name entities, and the result on rows of `known` ones."""

    column: str
    known: Evaluation
