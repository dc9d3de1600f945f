"""The result of `evaluate` as CSV."""

from typing import Any

from nbcli.evaluation.fields import evaluation_fields, in_order
from nbcli.evaluation.measured import Decile, Evaluation
from nbcli.evaluation.proportions import Interval
from nbcli.render import machine


def evaluation_line(result: Evaluation) -> dict[str, Any]:
    """Give the fields of the first line of the CSV."""
    line = {"model": result.model, "rows": len(result.predictions), **in_order(result.metrics)}
    line |= _ends(in_order(result.intervals))
    line |= {verdict.metric: verdict.value for verdict in result.verdicts}
    if result.contrast is not None:
        against = evaluation_fields(result)["against"]
        line |= {f"against_{name}": value for name, value in against.items()}
    return line | ({"passed": not result.failures} if result.verdicts else {})


def _ends(intervals: dict[str, Interval]) -> dict[str, float]:
    return {
        f"{name}_{side}": end
        for name, ends in intervals.items()
        for side, end in zip(("low", "high"), ends)
    }


def evaluation_csv(result: Evaluation) -> bytes:
    """Give one line of metrics for all rows, and then one for each group."""
    lines = [evaluation_line(result)]
    for group in result.groups:
        line = {"model": result.model, "column": group.column, "value": group.value}
        shares = {f"selected_{name}": share for name, share in group.selected.items()}
        fields = {"rows": group.n_rows, "small": group.is_small, **group.metrics}
        lines.append(line | fields | _ends(group.intervals) | shares)
    return csv_of(lines)


def csv_of(lines: list[dict[str, Any]]) -> bytes:
    """Write lines that may each lack some of the columns."""
    header = list(dict.fromkeys(name for line in lines for name in line))
    return machine.csv_table(header, [list(map(line.get, header)) for line in lines])


def lift_csv(result: Evaluation) -> bytes:
    """Give one line to each tenth."""
    return machine.csv_table(Decile._fields, result.lift)
