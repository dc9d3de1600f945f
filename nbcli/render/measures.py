"""How `evaluate` and `compare` write a metric, an interval and the gates."""

import math
from collections.abc import Iterable, Sequence

from nbcli.evaluation.gates import Gate
from nbcli.evaluation.metrics import REFERRAL_METRICS, described
from nbcli.evaluation.proportions import UNKNOWN, Interval
from nbcli.learning.policy import Policy
from nbcli.render.blocks import Cell, Grid, Line, figure

INTERVAL_HEADER = ("metric", "value", "95% interval")
HEADINGS = {
    "balanced_accuracy": "bal. acc.",
    "calibration_error": "calib. error",
    "decided_accuracy": "decided acc.",
    "seconds": "time (s)",
}


def shown_value(metric: str, value: float) -> str:
    """Write a metric's value."""
    return figure(value, 2 if metric == "seconds" else 4)


def span(interval: Interval | None, decimals: int = 4) -> str:
    """Write an interval, or nothing if it cannot be measured.

    >>> span((0.25, 0.5), 2), span((math.nan, math.nan))
    ('0.25 to 0.50', '')
    """
    low, high = interval or UNKNOWN
    return "" if math.isnan(low) else f"{figure(low, decimals)} to {figure(high, decimals)}"


def heading(metric: str) -> str:
    """Give a metric's title, shortened for the head of a column."""
    return HEADINGS.get(metric, described(metric).title)


def shown_metrics(metrics: Iterable[str], policy: Policy, wanted: str = "") -> list[str]:
    """Put metrics in order for a table, without coverage where every row gets a class."""
    refers = len(policy.decisions) > len(policy.classes)
    names = [name for name in metrics if refers or name == wanted or name not in REFERRAL_METRICS]
    return sorted(names, key=lambda name: (name == "seconds", name not in REFERRAL_METRICS))


def gates_grids(verdicts: Sequence[Gate]) -> list[Grid]:
    """Show each gate and its result, if there are any."""
    rows: list[Line] = [
        [
            described(verdict.metric).title + (f" by {verdict.column}" if verdict.column else ""),
            f"{'at least' if verdict.side == 'under' else 'at most'} {verdict.limit:.6g}",
            figure(verdict.value),
            Cell("failed", "bold") if verdict.failure else "passed",
        ]
        for verdict in verdicts
    ]
    return [Grid(["gate", "limit", "value", "result"], "tnnt", rows, title="Gates")] if rows else []
