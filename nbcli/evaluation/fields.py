"""An evaluation in plain values: what `evaluate` writes as JSON, and returns in Python."""

import math
from typing import Any

from nbcli.evaluation.measured import Evaluation, Group
from nbcli.evaluation.metrics import METRICS, by_class
from nbcli.evaluation.proportions import Interval


def evaluation_fields(result: Evaluation) -> dict[str, Any]:
    """Give the metrics at the top level, then their intervals and every other part."""
    confusion, policy = result.confusion, result.policy
    counts = confusion.astype(int) if (confusion == confusion.round()).all() else confusion
    figures = zip(
        result.labels, *(each.tolist() for each in by_class(confusion, len(policy.classes)))
    )
    fields = {
        "model": result.model,
        "rows": len(result.predictions),
        **in_order(result.metrics),
        "classes": list(result.labels),
        "confusion": {
            label: dict(zip(policy.decisions, row))
            for label, row in zip(result.labels, counts.tolist())
        },
        "by_class": {
            label: {
                "precision": precision,
                "recall": recall,
                "f1": f1,
                "auc": result.metrics.get(f"auc:{label}", math.nan),
            }
            for label, precision, recall, f1 in figures
        },
        "intervals": _measured(in_order(result.intervals)),
        "class_intervals": {label: {} for label in policy.classes},
        "lift_class": policy.classes[result.lift_class],
        "lift": [tenth._asdict() for tenth in result.lift],
        "learned_share": result.learned_share,
        "gates": [verdict.record() for verdict in result.verdicts],
    }
    for metric, ends in _measured(result.intervals).items():
        name, colon, label = metric.partition(":")
        if colon:
            fields["class_intervals"][label][name] = ends
    if policy.threshold is not None:
        positive = None if policy.positive is None else policy.classes[policy.positive]
        fields["decision"] = {"class": positive, "threshold": policy.threshold}
    if result.groups:
        fields["groups"] = list(map(_group_fields, result.groups))
    if (found := result.contrast) is not None:
        fields["against"] = {
            "metric": found.metric,
            "difference": found.difference,
            "low": found.low,
            "high": found.high,
            "worse": found.worse,
            "better": found.better,
            "model": found.other,
            "value": found.other_value,
        }
    return fields


def in_order(by_metric: dict[str, Any]) -> dict[str, Any]:
    """Pick the metrics of all classes together. The released ones come first, in their order."""
    return {name: by_metric[name] for name in METRICS if name in by_metric}


def _measured(intervals: dict[str, Interval]) -> dict[str, list[float]]:
    return {name: list(ends) for name, ends in intervals.items() if not math.isnan(ends[0])}


def _group_fields(group: Group) -> dict[str, Any]:
    return {
        "column": group.column,
        "value": group.value,
        "rows": group.n_rows,
        "small": group.is_small,
        **group.metrics,
        "intervals": _measured(group.intervals),
        "selected": group.selected,
    }
