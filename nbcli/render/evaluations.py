"""The result of `evaluate` for people, and the ways of writing a metric that `compare` shares."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np

from nbcli.core.arrays import ranking
from nbcli.evaluation.gates import Gate
from nbcli.evaluation.groups import MIN_GROUP_ROWS
from nbcli.evaluation.measured import Contrast, Evaluation
from nbcli.evaluation.metrics import METRICS, REFERRAL_METRICS, by_class, described
from nbcli.evaluation.proportions import UNKNOWN, Interval
from nbcli.evaluation.ranking import TopList
from nbcli.learning.policy import Policy, probability_text
from nbcli.render.blocks import (
    Block,
    Cell,
    Grid,
    Line,
    amount,
    brief,
    figure,
    left_out,
    probability,
)
from nbcli.support.errors import counted, listed, shown

NUMBERED_FROM = 6  # classes; the confusion matrix then has numbers for headings
MAX_SHOWN_CLASSES = 15  # with more, only the weakest classes and the commonest mistakes are shown
SHOWN_MISTAKES = 10
ALL_IN_JSON = "--format json and --report give all"
MAX_SHOWN_GROUPS = 40
MAX_SHOWN_DECISIONS = 8  # whose shares a table of groups has room for
INTERVAL_HEADER = ("metric", "value", "95% interval")
HEADINGS = {
    "balanced_accuracy": "bal. acc.",
    "calibration_error": "calib. error",
    "decided_accuracy": "decided acc.",
    "seconds": "time (s)",
}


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
    yield from gates_grids(result.verdicts)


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
        title = f"Fairness by {found.column}, in who is given {shown(result.focus_name)}"
        yield Grid(INTERVAL_HEADER, "t", rows, title=title, footer=" ".join(notes))


def groups_grids(result: Evaluation) -> Iterator[Grid]:
    """Show, for each column, its groups' main metrics and their shares of the decisions."""
    policy, sought = result.policy, result.focus_name
    names = ["accuracy", "auc", "log_loss" if policy.losses is None else "cost", *REFERRAL_METRICS]
    names = [*shown_metrics(names, policy), f"precision:{sought}", f"recall:{sought}"]
    decisions = policy.decisions
    if len(decisions) > MAX_SHOWN_DECISIONS:
        decisions = (sought, *decisions[len(policy.classes) :])
    for column, members in groupby(result.groups, lambda group: group.column):
        every = list(members)
        largest = ranking(np.array([group.rows for group in every]))[:MAX_SHOWN_GROUPS]
        groups = [every[i] for i in sorted(largest)]
        notes = ["Under each figure is its 95% interval."]
        if any(group.small for group in groups):
            notes.append(f"A small group has under {MIN_GROUP_ROWS} rows, too few to judge by.")
        notes.append(left_out(len(every) - len(groups), "group", "--format csv gives all"))
        rows: list[Line] = [
            [
                Cell(_value_name(group.value), "", "small" if group.small else ""),
                f"{group.rows:,}",
                *(Cell(figure(group.metrics[m], 3), "", _short(group.intervals[m])) for m in names),
                *(f"{group.selected[decision]:.1%}" for decision in decisions),
            ]
            for group in groups
        ]
        header: Line = [column, "rows", *map(heading, names)]
        header += [Cell("decided", "", decision) for decision in decisions]
        yield Grid(header, "t", rows, title=f"By {column}", footer=" ".join(notes))


def _short(interval: Interval) -> str:
    """Write an interval in few characters, unless it has a minus sign to tell from a dash."""
    text = span(interval, 2)
    return text if "-" in text else text.replace(" to ", "–")


def _value_name(value: str | None) -> str:
    return "(missing)" if value is None else brief(value)


def metrics_grid(result: Evaluation) -> Grid:
    """Show each metric with its interval, and beside them any for rows of known entities."""
    header, results, footer = [*INTERVAL_HEADER], [result], ""
    if result.entity is not None:
        header[1:] = "new", "95% interval", "known", "95% interval"
        results.append(result.entity.known)
        footer = (
            f"New: rows whose {shown(result.entity.column)} the model never saw. Known: further "
            "rows of those that it learned from."
        )
    rows = []
    for name in shown_metrics(filter(METRICS.get, result.metrics), result.policy):
        rows.append([METRICS[name].title])
        for each in results:
            rows[-1] += shown_value(name, each.metrics[name]), span(each.intervals.get(name))
        if name == "auc" and len(result.labels) == 2 and result.entity is None:
            for title, (value, ends) in zip(("KS", "Gini"), result.separation.values()):
                rows.append([title, figure(value), span(ends)])
    size, how = counted(len(result.predictions), "row"), result.held_out
    title = f"On {size}, held out {how}" if how else f"{result.model} on {size}"
    return Grid(header, "t", rows, title=title, footer=footer)


def decision_notes(result: Evaluation) -> Iterator[Cell]:
    """Say whether the model learned from these rows, how it decided, and if its promise held."""
    if result.learned_share:
        which = "these" if result.learned_share > 0.95 else "some of these"
        yield Cell(
            f"The model was trained on {which} rows, so the figures are too optimistic.", "bold"
        )
    if result.policy.rule:
        yield Cell(result.policy.rule)
    if (point := result.point) is None:
        return
    if result.policy.positive is None:
        low, high = result.intervals["decided_accuracy"]
        value, ends = 1 - result.metrics["decided_accuracy"], (1 - high, 1 - low)
    else:
        metric = f"{point.measure}:{result.policy.classes[result.policy.positive]}"
        value, ends = result.metrics[metric], result.intervals[metric]
    if not math.isnan(value):
        side = "at most" if point.promise == "max_error" else "at least"
        verdict = ", which breaks that promise" if point.is_broken(*ends) else ""
        yield Cell(
            f"That was chosen for {point.measure} of {side} {point.figure:g}. On these rows it is "
            f"{figure(value, 3)} ({span(ends, 3)}){verdict}.",
            "bold" if verdict else "",
        )


def classes_grid(result: Evaluation, limit: int | None = None) -> Grid:
    """Show each label's precision, recall and F1, with their intervals beneath.

    Of more labels than the `limit`, only those with the lowest F1 are shown.
    """
    codes, title, footer = np.arange(len(result.labels)), "", ""
    sizes = result.confusion.sum(axis=1)
    figures = by_class(result.confusion, len(result.policy.classes))
    if limit is not None and len(codes) > limit:
        codes = np.argsort(figures["f1"], kind="stable")[:SHOWN_MISTAKES]
        title = "The weakest classes, by F1"
        footer = left_out(len(sizes) - len(codes), "class", ALL_IN_JSON)
    known = {} if result.metrics.keys() <= METRICS.keys() else result.intervals
    rows: list[Line] = []
    for c in codes.tolist():
        label = result.labels[c]
        rows.append([label, amount(sizes[c])])
        for name, values in figures.items():
            rows[-1].append(Cell(figure(values[c]), "", span(known.get(f"{name}:{label}"), 3)))
    return Grid(["class", "rows", "precision", "recall", "F1"], "t", rows, 1, title, footer)


def mistakes_grid(result: Evaluation, limit: int | None = SHOWN_MISTAKES) -> Grid:
    """Show the largest cells of the confusion matrix that are off its diagonal."""
    sizes, mistakes = result.confusion.sum(axis=1), result.confusion.copy()
    np.fill_diagonal(mistakes[: len(result.policy.classes)], 0)
    n_cells = int(np.count_nonzero(mistakes))
    largest = np.argsort(-mistakes.ravel(), kind="stable")[: min(n_cells, limit or n_cells)]
    rows = []
    for i, j in zip(*np.unravel_index(largest, mistakes.shape)):
        n, decision = mistakes[i, j], result.policy.decisions[j]
        rows.append([result.labels[i], decision, amount(n), f"{n / sizes[i]:.1%}"])
    header = ["true class", "prediction", "rows", "of the class"]
    footer = left_out(n_cells - len(rows), "confusion", ALL_IN_JSON)
    return Grid(header, "ttnn", rows, title="The commonest confusions", footer=footer)


def confusion_grid(result: Evaluation) -> Grid:
    """Show the confusion matrix."""
    k, rows = len(result.policy.classes), list[Line]()
    numbered = k >= NUMBERED_FROM
    for i, (name, counts) in enumerate(zip(result.labels, result.confusion)):
        texts = (amount(n) if n or not numbered else "·" for n in counts)
        cells = (Cell(text, "bold" * (i == j < k)) for j, text in enumerate(texts))
        rows.append([f"{i + 1}:{name}" if numbered else name, *cells])
    decisions = enumerate(result.policy.decisions)
    header = [str(j + 1) if numbered and j < k else name for j, name in decisions]
    title = "Confusion matrix: true class by row, prediction by column"
    return Grid([result.target, *header], "t", rows, title=title)


def lift_grid(result: Evaluation) -> Grid:
    """Show what each longer list of the likeliest rows would hold."""
    rows = []
    for size, precision, recall, lift, threshold in result.lift:
        lowest = (probability_text if 0.999 < threshold < 1 else probability)(threshold)
        top = f"{size / len(result.predictions):.0%}"
        rows.append([top, f"{size:,}", figure(precision), figure(recall), figure(lift, 2), lowest])
    title = f"Lift: the rows likeliest to be {shown(result.focus_name)}"
    footer = "Lift is the precision over that of a random list. --class picks the class."
    return Grid(["top", *TopList._fields], "n", rows, title=title, footer=footer)


def top_grids(result: Evaluation) -> Iterator[Grid]:
    """Show the list that --top asks for, if it asks for one."""
    if (top := result.top) is None:
        return
    ends, name = result.ranking.top_intervals(top.rows), shown(result.focus_name)
    rows = [[key, figure(getattr(top, key)), span(ends[key])] for key in ends]
    rows += [["lift", figure(top.lift, 2), ""], ["threshold", probability(top.threshold), ""]]
    title = f"The {counted(top.rows, 'row')} likeliest to be {name}"
    yield Grid(INTERVAL_HEADER, "t", rows, title=title)


def contrast_sentence(found: Contrast) -> str:
    """Say how a model compares with another."""
    verdict = "worse than" if found.worse else "better than" if found.better else "within noise of"
    ends = span((found.low, found.high))
    return (
        f"This model is {verdict if ends else 'not comparable with'} {found.model}: its "
        f"{described(found.metric).title} is {figure(found.value + found.difference)} against "
        f"{figure(found.value)}, a difference of {figure(found.difference)}"
        + (f" (95% interval {ends}, paired by row)." if ends else ".")
    )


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
