"""Quadratic discriminant analysis: one Gaussian with a full covariance for each class."""

from typing import Any

import numpy as np

from nbcli import limits
from nbcli.core.gaussian import Multivariate
from nbcli.core.network import Factor
from nbcli.core.statistics import Plan, Statistics
from nbcli.errors import counted
from nbcli.models import parts
from nbcli.models.base import TABLE_OPTIONS, Data, Family, Learned, Summary, Task


class Qda(Family):
    """P(c) N(x; μ_c, Σ_c), times naive terms for the columns that are not numbers."""

    options = TABLE_OPTIONS | {"variance", "shrinkage"}
    numeric = "gaussian"

    def learn(self, data: Data, stats: Statistics, task: Task) -> Learned:
        numbers = task.domain.of_kind("number")
        if not numbers:
            return Learned(stats, notes=("With no numeric column, qda is naive Bayes.",))
        limits.check_cells(
            3 * len(numbers) ** 2 * task.domain.n_classes,
            f"The covariances of {len(numbers):,} numeric columns",
            hint="Leave columns out with --ignore, or use --model nb.",
        )
        return Learned(stats | data.count(Plan(scatter=numbers)))

    def factors(self, learned: Learned, task: Task) -> list[Factor]:
        stats, gaussian = learned.stats, _gaussian(learned, task)
        naive = [*parts.table_factors(stats, {}, task), *parts.text_factors(stats, task)]
        return naive if gaussian is None else [gaussian, *naive]

    def summary(self, learned: Learned, task: Task) -> Summary:
        if (gaussian := _gaussian(learned, task)) is None:
            return Summary("every feature depends on the class alone")
        # Two Gaussians with correlation r share -½ log(1 - r²) nats.
        nats = -0.5 * np.log(np.maximum(1 - gaussian.correlations**2, 1e-12))
        nats = np.average(nats, axis=0, weights=learned.stats.classes)
        return Summary(
            f"a Gaussian over {counted(len(gaussian.features), 'column')} for each class",
            lambda: parts.strongest(nats, gaussian.features),
        )

    def details(self, learned: Learned, task: Task) -> dict[str, Any]:
        if (gaussian := _gaussian(learned, task)) is None:
            return {}
        scales = gaussian.scales.T
        matrices = gaussian.correlations * scales[:, None] * scales[:, :, None]
        names = [task.names[j] for j in gaussian.features]
        return {"covariance": {"features": names, "by_class": matrices.tolist()}}


def _gaussian(learned: Learned, task: Task) -> Multivariate | None:
    if not any(len(own.keys) > 1 for own in learned.stats.histograms.values()):
        return None
    settings = task.settings
    return Multivariate.estimate(learned.stats, settings.variance == "unbiased", settings.shrinkage)
