"""Thresholds on metrics, for pipelines."""

import math
import re
from dataclasses import dataclass

from nbcli.evaluation.metrics import METRICS
from nbcli.settings import Settings, flag
from nbcli.support.errors import SpecError, shown, suggestion


@dataclass(frozen=True)
class Gate:
    """Fails when a metric is under, or over, a threshold."""

    metric: str
    side: str
    threshold: float

    def failure(self, metrics: dict[str, float]) -> str | None:
        """By how much these metrics miss, if they do. A metric that cannot be measured misses."""
        value, miss = metrics[self.metric], metrics[self.metric] - self.threshold
        if math.isnan(value):
            return f"{self.metric} cannot be measured on these rows"
        if (-miss if self.side == "under" else miss) <= 1e-12:
            return None
        return (
            f"{self.metric} is {value:.6g}, which is {abs(miss):.3g} {self.side} {self.threshold:g}"
        )


def gates(settings: Settings, has_costs: bool) -> list[Gate]:
    """The gates that the settings ask for."""
    found = []
    for side in ("under", "over"):
        setting = flag(f"fail_{side}")
        given = getattr(settings, f"fail_{side}")
        for text in (part for own in given for part in re.split(r",(?=\s*[A-Za-z])", own)):
            name, _, number = text.partition("=")
            try:
                threshold = float(number.strip().removesuffix("%")) / (100 if "%" in number else 1)
            except ValueError:
                threshold = math.nan
            if not math.isfinite(threshold):
                raise SpecError(
                    f"{setting} cannot be {shown(text)}.",
                    hint="Give a metric and a number, such as accuracy=0.9.",
                )
            metric = metric_named(name, setting, has_costs)
            if METRICS[metric][1] and threshold > 1:
                raise SpecError(f"{setting} {text}: {metric} is a fraction, from 0 to 1.")
            found.append(Gate(metric, side, threshold))
    return found


def failures(own: list[Gate], metrics: dict[str, float]) -> list[str]:
    """What each failed gate has to say."""
    return [failure for gate in own if (failure := gate.failure(metrics))]


def metric_named(name: str, setting: str, has_costs: bool) -> str:
    """The metric that a setting names."""
    metric = name.strip().lower().replace("-", "_")
    if metric not in METRICS:
        raise SpecError(f"{setting}: {shown(name)} is not a metric.", suggestion(name, METRICS))
    if metric == "cost" and not has_costs:
        raise SpecError(f"{setting} names cost, but there are no costs.", "Pass --costs.")
    return metric
