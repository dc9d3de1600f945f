"""The whole result of `evaluate` for people, and its tables of groups."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from nbcli.evaluation.fairness import MIN_GROUP_ROWS
from nbcli.evaluation.measured import Evaluation, Group
from nbcli.evaluation.metrics import REFERRAL_METRICS, described
from nbcli.evaluation.proportions import Interval
from nbcli.render.blocks import Block, Cell, Grid, brief, figure, left_out
from nbcli.render.measures import (
    MAX_SHOWN_CLASSES,
    classes_grid,
    confusion_grid,
    contrast_sentence,
    decision_notes,
    gates_grid,
    heading,
    lift_grid,
    metrics_grid,
    mistakes_grid,
    shown_metrics,
    span,
    top_grids,
)
from nbcli.support.errors import listed, shown

MAX_SHOWN_GROUPS = 40
MAX_SHOWN_DECISIONS = 8  # whose shares a table of groups has room for


def evaluation_blocks(result: Evaluation) -> Iterator[Block]:
    """Show the metrics, each class's, the confusion matrix, the lift and whatever was asked for."""
    yield metrics_grid(result)
    yield from decision_notes(result)
    yield classes_grid(result, MAX_SHOWN_CLASSES)
    yield (mistakes_grid if len(result.labels) > MAX_SHOWN_CLASSES else confusion_grid)(result)
    yield lift_grid(result)
    yield from (*top_grids(result), *groups_grids(result), *fairness_grids(result))
    if result.contrast is not None:
        yield Cell(contrast_sentence(result.contrast), "bold")
    if result.verdicts:
        yield gates_grid(result.verdicts)


def fairness_grids(result: Evaluation) -> Iterator[Grid]:
    """Show, for each column, the ratio and the gaps between its groups."""
    for found in result.fairness:
        rows = [
            [described(name).title, figure(value), span(found.intervals[name])]
            for name, value in found.metrics.items()
        ]
        notes = [
            "The ratio is the lowest group's rate over the highest's, and a gap is the highest "
            "less the lowest."
        ]
        everywhere = found.small["selection_ratio"]
        for name, values in found.small.items():
            what = "" if values is everywhere else f" the {described(name).title}"
            if small := [_value_name(x) for x in values if not what or x not in everywhere]:
                notes.append(f"Too small to judge{what}, and so left out: {listed(small)}.")
        title = f"Fairness by {found.column}, in who is given {shown(found.label)}"
        yield Grid(
            ["metric", "value", "95% interval"], "tnn", rows, title=title, footer=" ".join(notes)
        )


def groups_grids(result: Evaluation) -> Iterator[Grid]:
    """Show, for each column, its groups' main metrics and their shares of the decisions."""
    policy, sought = result.policy, result.policy.classes[result.lift_class]
    names = ["accuracy", "auc", "cost" if policy.losses is not None else "log_loss"]
    names = shown_metrics(
        [*names, *REFERRAL_METRICS, f"precision:{sought}", f"recall:{sought}"], policy
    )
    decisions = policy.decisions
    if len(decisions) > MAX_SHOWN_DECISIONS:
        decisions = (sought, *decisions[len(policy.classes) :])
    for column, members in groupby(result.groups, lambda group: group.column):
        every = list(members)
        groups = largest(every)
        notes = ["Under each figure is its 95% interval."]
        if any(group.small for group in groups):
            notes.append(f"A small group has under {MIN_GROUP_ROWS} rows, too few to judge by.")
        notes.append(left_out(len(every) - len(groups), "group", "--format csv gives all"))
        rows: list[list[Cell | str]] = [
            [
                Cell(group_name(group), "", "small" if group.small else ""),
                f"{group.rows:,}",
                *(Cell(figure(group.metrics[m], 3), "", _short(group.intervals[m])) for m in names),
                *(f"{group.selected[decision]:.1%}" for decision in decisions),
            ]
            for group in groups
        ]
        header: list[Cell | str] = [column, "rows", *map(heading, names)]
        header += [Cell("decided", "", decision) for decision in decisions]
        kinds, footer = "t" + "n" * (len(header) - 1), " ".join(notes).strip()
        yield Grid(header, kinds, rows, title=f"By {column}", footer=footer)


def _short(interval: Interval) -> str:
    """Write an interval in few characters, unless it has a minus sign to tell from a dash."""
    text = span(interval, 2)
    return text if "-" in text else text.replace(" to ", "–")


def largest(groups: Sequence[Group]) -> list[Group]:
    """Keep as many of the largest groups as people will read, in their order."""
    kept = sorted(range(len(groups)), key=lambda i: -groups[i].rows)[:MAX_SHOWN_GROUPS]
    return [groups[i] for i in sorted(kept)]


def group_name(group: Group) -> str:
    """Name a group by its value."""
    return _value_name(group.value)


def _value_name(value: str | None) -> str:
    return "(missing)" if value is None else brief(value)
