"""Limits on metrics, for pipelines, and the metrics that settings name."""

import math
import re
from dataclasses import replace
from typing import Any

from nbcli.columns.schema import Schema
from nbcli.evaluation.metrics import CLASS_METRICS, FAIRNESS_METRICS, METRICS, described
from nbcli.learning.model import code_of
from nbcli.settings import Settings, flag
from nbcli.support.errors import SpecError, shown, suggestion
from nbcli.support.frozen import frozen

DRIFT_METRIC = "psi"  # a spec may hold its gate beside the others, for `drift` alone


@frozen
class Gate:
    """A gate fails when its metric is on one `side` of a limit, "under" or "over".

    Once it is judged, it has the metric's `value`, and a `failure` that is empty if it passed.
    """

    metric: str
    side: str
    limit: float
    value: float = math.nan
    failure: str = ""
    column: str | None = None  # whose groups a metric of fairness compares

    def record(self) -> dict[str, Any]:
        """Give the fields for JSON."""
        fields = {"metric": self.metric, "limit": self.limit, "value": self.value}
        fields |= {"passed": not self.failure, "side": self.side}
        return fields | ({"column": self.column} if self.column else {})

    def judged(self, value: float) -> "Gate":
        """Judge the metric's value. One that cannot be measured fails."""
        miss, failure = (value - self.limit) * (-1 if self.side == "under" else 1), ""
        name = self.metric if self.column is None else f"{self.metric} by {shown(self.column)}"
        if math.isnan(value):
            failure = f"{name} cannot be measured on these rows"
        elif miss > 1e-12:
            failure = f"{name} is {value:.6g}, which is {miss:.3g} {self.side} {self.limit:g}"
        return replace(self, value=value, failure=failure)


def written_gates(settings: Settings) -> list[Gate]:
    """Parse the gates of the settings, with their metrics named as the user wrote them."""
    found = []
    for side in ("under", "over"):
        for given in getattr(settings, f"fail_{side}"):
            # A comma parts two gates only after a limit, since a class's name may have one.
            for text in re.findall(r".+?=[\d\s.%eE+-]+(?=,\s*[A-Za-z])|.+", given, re.DOTALL):
                name, _, number = text.removeprefix(",").rpartition("=")
                try:
                    limit = float(number.strip().removesuffix("%")) / (100 if "%" in number else 1)
                except ValueError:
                    limit = math.nan
                if not (name and math.isfinite(limit)):
                    raise SpecError(
                        f"--fail-{side} cannot be {shown(text)}.",
                        hint="Give a metric and a number, such as accuracy=0.9 or recall:yes=0.8.",
                    )
                found.append(Gate(name.strip(), side, limit))
    return found


def gates(settings: Settings, has_costs: bool, schema: Schema | None = None) -> list[Gate]:
    """Check the gates on a model's metrics. With no `schema`, the classes go unchecked."""
    found = []
    for gate in written_gates(settings):
        if gate.metric.lower() == DRIFT_METRIC:
            continue
        setting = flag(f"fail_{gate.side}")
        if (metric := gate.metric.lower().replace("-", "_")) not in FAIRNESS_METRICS:
            metric = metric_named(gate.metric, setting, has_costs, schema)
        if described(metric).more_is_better and gate.limit > 1:
            raise SpecError(
                f"{setting} {gate.metric}={gate.limit:g}: {metric} is a fraction, from 0 to 1."
            )
        found.append(Gate(metric, gate.side, gate.limit))
    return found


def names_drift(settings: Settings) -> bool:
    """Tell whether a gate of the settings is one that only `drift` measures."""
    return any(gate.metric.lower() == DRIFT_METRIC for gate in written_gates(settings))


def metric_named(text: str, setting: str, has_costs: bool, schema: Schema | None = None) -> str:
    """Give the metric that a setting names, with any class spelt as the `schema` spells it."""
    name, colon, label = (part.strip() for part in text.partition(":"))
    metric = name.lower().replace("-", "_")
    if metric in CLASS_METRICS and label:
        if schema is not None:
            label = schema.classes[code_of(schema, schema.target, label, setting)]
        return f"{metric}:{label}"
    if metric in CLASS_METRICS and (colon or metric not in METRICS):
        raise SpecError(f"{setting}: {metric} needs a class.", f"Name it, as in {metric}:yes.")
    if colon:
        message = f"{setting}: {shown(name)} is not a metric of one class."
        raise SpecError(message, suggestion(name, CLASS_METRICS))
    if metric not in METRICS:
        hint = suggestion(
            name, [*METRICS, *CLASS_METRICS, *(FAIRNESS_METRICS if "fail" in setting else ())]
        )
        raise SpecError(f"{setting}: {shown(text)} is not a metric.", hint)
    if metric == "cost" and not has_costs:
        raise SpecError(f"{setting} names cost, but there are no costs.", "Pass --costs.")
    return metric
