"""An evaluation in plain values: what `evaluate` writes as JSON and CSV, and returns in Python."""

import math
from typing import Any

import numpy as np

from nbcli.evaluation.groups import Fairness, Group
from nbcli.evaluation.measured import Evaluation
from nbcli.evaluation.metrics import CLASS_METRICS, METRICS, by_class
from nbcli.evaluation.proportions import Interval


def evaluation_fields(result: Evaluation) -> dict[str, Any]:
    """Give the metrics at the top level, then their intervals and every other part."""
    confusion, policy = result.confusion, result.policy
    counts = confusion.astype(int) if (confusion == confusion.round()).all() else confusion
    areas = [result.metrics.get(f"auc:{label}", math.nan) for label in result.labels]
    figures = np.column_stack([*by_class(confusion, len(policy.classes)).values(), areas]).tolist()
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
            label: dict(zip(CLASS_METRICS, row)) for label, row in zip(result.labels, figures)
        },
        "intervals": _measured(
            in_order(result.intervals)
            | {name: ends for name, (_, ends) in result.separation.items()}
        ),
        "class_intervals": {label: {} for label in policy.classes},
        "lift_class": result.focus_name,
        "lift": [top._asdict() for top in result.lift],
        **{name: value for name, (value, _) in result.separation.items()},
        "bands": [band._asdict() | {"interval": list(band.interval)} for band in result.bands],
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
        fields["fairness"] = [_fairness_fields(each, result.focus_name) for each in result.fairness]
    if (top := result.top) is not None:
        intervals = _measured(result.ranking.top_intervals(top.rows))
        fields["top"] = {"class": fields["lift_class"], **top._asdict(), "intervals": intervals}
    if (entity := result.entity) is not None:
        fields["entity"] = {"column": entity.column, "known": evaluation_fields(entity.known)}
    if result.contrast is not None:
        fields["against"] = result.contrast._asdict()
    return fields


def in_order(by_metric: dict[str, Any]) -> dict[str, Any]:
    """Pick the metrics of all classes together. The released ones come first, in their order."""
    return {name: by_metric[name] for name in METRICS if name in by_metric}


def _measured(intervals: dict[str, Interval]) -> dict[str, list[float]]:
    return {name: list(ends) for name, ends in intervals.items() if not math.isnan(ends[0])}


def _group_fields(group: Group) -> dict[str, Any]:
    fields = group._asdict() | {"intervals": _measured(group.intervals)}
    return {name: x for name, x in fields.items() if name != "metrics"} | group.metrics


def _fairness_fields(found: Fairness, label: str) -> dict[str, Any]:
    names = {"column": found.column, "class": label}
    return names | found.metrics | {"intervals": _measured(found.intervals), "small": found.small}


def evaluation_lines(result: Evaluation) -> list[dict[str, Any]]:
    """Give the lines of the CSV: the metrics of all rows, and then those of each group."""
    first = {"model": result.model, "rows": len(result.predictions), **in_order(result.metrics)}
    first |= _ends(in_order(result.intervals)) | {
        gate.metric: gate.value for gate in result.verdicts
    }
    if result.contrast is not None:
        first |= {f"against_{name}": value for name, value in result.contrast._asdict().items()}
    first |= {name: value for name, (value, _) in result.separation.items()}
    if (top := result.top) is not None:
        first |= {f"top_{name}": value for name, value in top._asdict().items()}
    if (entity := result.entity) is not None:
        first["entity"] = entity.column
        first |= {f"known_{name}": x for name, x in in_order(entity.known.metrics).items()}
    lines = [first | ({"passed": not result.failures} if result.verdicts else {})]
    by_column = {found.column: found.metrics | _ends(found.intervals) for found in result.fairness}
    for group in result.groups:
        line = {"model": result.model, **dict(zip(Group._fields[:4], group)), **group.metrics}
        shares = {f"selected_{name}": share for name, share in group.selected.items()}
        lines.append(line | _ends(group.intervals) | shares | by_column[group.column])
    return lines


def _ends(intervals: dict[str, Interval]) -> dict[str, float]:
    return {
        f"{name}_{side}": end
        for name, ends in intervals.items()
        for side, end in zip(("low", "high"), ends)
    }
