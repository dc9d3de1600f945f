"""Quadratic discriminant analysis: one Gaussian with a full covariance for each class."""

from typing import Any

import numpy as np

from nbcli.core.statistics import CountingPlan, Statistics
from nbcli.models import estimates, parts
from nbcli.models.base import TABLE_OPTIONS, Data, Family, FamilyState, StructureSummary, Task
from nbcli.scorer.network import Factor
from nbcli.scorer.quadratic import Multivariate
from nbcli.support import limits
from nbcli.support.errors import counted


class Qda(Family):
    """P(c) N(x; μ_c, Σ_c), times naive terms for the columns that are not numbers."""

    options = TABLE_OPTIONS | {"variance", "shrinkage"}
    numeric = "gaussian"

    def learn(self, data: Data, stats: Statistics, task: Task) -> FamilyState:
        numbers = task.domain.of_kind("number")
        if not numbers:
            return FamilyState(stats, notes=("With no numeric column, qda is naive Bayes.",))
        limits.check_cells(
            3 * len(numbers) ** 2 * task.domain.n_classes,
            f"The covariances of {len(numbers):,} numeric columns",
            hint="Leave columns out with --ignore, or use --model nb.",
        )
        return FamilyState(stats | data.count(CountingPlan(scatter=numbers)))

    def factors(self, learned: FamilyState, task: Task) -> list[Factor]:
        stats, gaussian = learned.stats, _gaussian(learned, task)
        naive = [*parts.table_factors(stats, {}, task), *parts.text_factors(stats, task)]
        return naive if gaussian is None else [gaussian, *naive]

    def mixes_features(self, learned: FamilyState) -> bool:
        return learned.stats.scatter is not None

    def summary(self, learned: FamilyState, task: Task) -> StructureSummary:
        if (gaussian := _gaussian(learned, task)) is None:
            return StructureSummary("every feature depends on the class alone")
        # Two Gaussians with correlation r share -½ log(1 - r²) nats.
        nats = -0.5 * np.log(np.maximum(1 - gaussian.correlations**2, 1e-12))
        nats = np.average(nats, axis=0, weights=learned.stats.classes)
        return StructureSummary(
            f"a Gaussian over {counted(len(gaussian.features), 'column')} for each class",
            lambda: parts.strongest(nats, gaussian.features),
        )

    def details(self, learned: FamilyState, task: Task) -> dict[str, Any]:
        if (gaussian := _gaussian(learned, task)) is None:
            return {}
        scales = gaussian.scales
        matrices = gaussian.correlations * scales[:, None] * scales[:, :, None]
        names = [task.names[j] for j in gaussian.features]
        return {"covariance": {"features": names, "by_class": matrices.tolist()}}


def _gaussian(learned: FamilyState, task: Task) -> Multivariate | None:
    if not any(len(histogram.keys) > 1 for histogram in learned.stats.histograms.values()):
        return None
    settings = task.settings
    return estimates.multivariate(
        learned.stats, settings.variance == "unbiased", settings.shrinkage
    )
