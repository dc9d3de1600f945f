"""The tables of `evaluate` for people, and the ways of writing a metric that others share."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from nbcli.evaluation.gates import Gate
from nbcli.evaluation.measured import Contrast, Evaluation
from nbcli.evaluation.metrics import METRICS, REFERRAL_METRICS, by_class, described
from nbcli.evaluation.proportions import UNKNOWN, Interval
from nbcli.learning.policy import Policy, probability_text
from nbcli.render.blocks import Cell, Grid, amount, figure, left_out, probability
from nbcli.support.errors import counted, shown

HEADINGS = {
    "balanced_accuracy": "bal. acc.",
    "calibration_error": "calib. error",
    "decided_accuracy": "decided acc.",
    "seconds": "time (s)",
}
NUMBERED_FROM = 6  # classes; the confusion matrix then has numbers for headings
MAX_SHOWN_CLASSES = 15  # with more, only the weakest classes and the commonest mistakes are shown
SHOWN_MISTAKES = 10
ALL_IN_JSON = "--format json and --report give all"


def shown_value(metric: str, value: float) -> str:
    """Write a metric's value."""
    return figure(value, 2 if metric == "seconds" else 4)


def span(interval: Interval, decimals: int = 4) -> str:
    """Write an interval, or nothing if it cannot be measured.

    >>> span((0.25, 0.5), 2), span((math.nan, math.nan))
    ('0.25 to 0.50', '')
    """
    low, high = interval
    return "" if math.isnan(low) else f"{figure(low, decimals)} to {figure(high, decimals)}"


def heading(metric: str) -> str:
    """Give a metric's title, shortened for the head of a column."""
    return HEADINGS.get(metric, described(metric).title)


def shown_metrics(metrics: Iterable[str], policy: Policy, wanted: str = "") -> list[str]:
    """Put metrics in order for a table, without coverage where every row gets a class."""
    refers = len(policy.decisions) > len(policy.classes)
    names = [name for name in metrics if refers or name == wanted or name not in REFERRAL_METRICS]
    return sorted(names, key=lambda name: (name == "seconds", name not in REFERRAL_METRICS))


def metrics_grid(result: Evaluation, title: str = "") -> Grid:
    """Show each metric with its interval."""
    known, rows = result.entity and result.entity.known, []
    for name in shown_metrics(filter(METRICS.get, result.metrics), result.policy):
        rows.append([METRICS[name].title])
        for each in filter(None, (result, known)):
            rows[-1] += (
                shown_value(name, each.metrics[name]),
                span(each.intervals.get(name, UNKNOWN)),
            )
        if name == "auc" and len(result.labels) == 2 and not known:
            titles = {"ks": "KS", "gini": "Gini"}
            rows += [
                [titles[key], figure(x), span(ends)] for key, (x, ends) in result.separation.items()
            ]
    header = (
        ["metric", "new", "95% interval", "known", "95% interval"]
        if known
        else ["metric", "value", "95% interval"]
    )
    title = title or f"{result.model} on {counted(len(result.predictions), 'row')}"
    footer = "" if result.entity is None else entity_note(result.entity.column)
    return Grid(header, "t" + "n" * (len(header) - 1), rows, title=title, footer=footer)


def entity_note(column: str) -> str:
    """Say what the figures for new and for known entities are."""
    return (
        f"New: rows whose {shown(column)} the model never saw. Known: further rows of those that "
        "it learned from."
    )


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
    confusion, names = result.confusion, ("precision", "recall", "f1")
    known = {} if result.metrics.keys() <= METRICS.keys() else result.intervals
    figures = list(
        zip(result.labels, confusion.sum(axis=1), *by_class(confusion, len(result.policy.classes)))
    )
    title = footer = ""
    if limit is not None and len(figures) > limit:
        figures = sorted(figures, key=lambda row: np.nan_to_num(row[-1], nan=2))[:SHOWN_MISTAKES]
        title = "The weakest classes, by F1"
        footer = f"{len(result.labels) - len(figures):,} more classes left out; {ALL_IN_JSON}."
    rows: list[list[Cell | str]] = []
    for label, size, *values in figures:
        ends = [known.get(f"{name}:{label}", UNKNOWN) for name in names]
        cells = [Cell(figure(value), "", span(end, 3)) for value, end in zip(values, ends)]
        rows.append([label, amount(size), *cells])
    return Grid(
        ["class", "rows", "precision", "recall", "F1"], "tnnnn", rows, title=title, footer=footer
    )


def mistakes_grid(result: Evaluation, limit: int | None = SHOWN_MISTAKES) -> Grid:
    """Show the largest cells of the confusion matrix that are off its diagonal."""
    sizes, mistakes = result.confusion.sum(axis=1), result.confusion.copy()
    np.fill_diagonal(mistakes[: len(result.policy.classes)], 0)
    n_cells = int(np.count_nonzero(mistakes))
    largest = np.argsort(-mistakes.ravel(), kind="stable")[: min(n_cells, limit or n_cells)]
    rows = [
        [
            result.labels[i],
            result.policy.decisions[j],
            amount(mistakes[i, j]),
            f"{mistakes[i, j] / sizes[i]:.1%}",
        ]
        for i, j in zip(*np.unravel_index(largest, mistakes.shape))
    ]
    header = ["true class", "prediction", "rows", "of the class"]
    footer = left_out(n_cells - len(rows), "confusion", ALL_IN_JSON)
    return Grid(header, "ttnn", rows, title="The commonest confusions", footer=footer)


def confusion_grid(result: Evaluation) -> Grid:
    """Show the confusion matrix."""
    k = len(result.policy.classes)
    numbered = k >= NUMBERED_FROM
    rows: list[list[Cell | str]] = [
        [
            f"{i + 1}:{name}" if numbered else name,
            *(
                Cell(amount(n) if n or not numbered else "·", "bold" * (i == j < k))
                for j, n in enumerate(row)
            ),
        ]
        for i, (name, row) in enumerate(zip(result.labels, result.confusion))
    ]
    decisions = enumerate(result.policy.decisions)
    header = [str(j + 1) if numbered and j < k else name for j, name in decisions]
    title = "Confusion matrix: true class by row, prediction by column"
    return Grid([result.target, *header], "t" + "n" * len(header), rows, title=title)


def lift_grid(result: Evaluation) -> Grid:
    """Show what each longer list of the likeliest rows would hold."""
    total, name = len(result.predictions), shown(result.policy.classes[result.lift_class])
    rows = [
        [
            f"{tenth.rows / total:.0%}",
            f"{tenth.rows:,}",
            figure(tenth.precision),
            figure(tenth.recall),
            figure(tenth.lift, 2),
            (probability_text if 0.999 < tenth.threshold < 1 else probability)(tenth.threshold),
        ]
        for tenth in result.lift
    ]
    return Grid(
        ["top", "rows", "precision", "recall", "lift", "threshold"],
        "nnnnnn",
        rows,
        title=f"Lift: the rows likeliest to be {name}",
        footer="Lift is the precision over that of a random list. --class picks the class.",
    )


def top_grids(result: Evaluation) -> Iterator[Grid]:
    """Show the list that --top asks for, if it asks for one."""
    if (top := result.top) is None:
        return
    ends, name = result.ranking.top_intervals(top.rows), shown(result.labels[result.lift_class])
    rows = [[key, figure(getattr(top, key)), span(ends[key])] for key in ends]
    rows += [["lift", figure(top.lift, 2), ""], ["threshold", probability(top.threshold), ""]]
    title = f"The {counted(top.rows, 'row')} likeliest to be {name}"
    yield Grid(["metric", "value", "95% interval"], "tnn", rows, title=title)


def bands_grid(result: Evaluation) -> Grid:
    """Show the predicted and the observed rate of one class, by band of its posterior."""
    rows = [
        [
            f"{probability(band.low)} to {probability(band.high)}",
            f"{band.rows:,}",
            *map(figure, (band.predicted, band.observed)),
            span(band.interval),
        ]
        for band in result.bands
    ]
    title = f"The rate of {shown(result.labels[result.lift_class])}, by band of probability"
    header = ["probability", "rows", "predicted", "observed", "95% interval"]
    return Grid(header, "nnnnn", rows, title=title)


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


def gates_grid(verdicts: Sequence[Gate]) -> Grid:
    """Show each gate and its result."""
    rows: list[list[Cell | str]] = [
        [
            described(verdict.metric).title + (f" by {verdict.column}" if verdict.column else ""),
            f"{'at least' if verdict.side == 'under' else 'at most'} {verdict.limit:.6g}",
            figure(verdict.value),
            Cell("failed", "bold") if verdict.failure else "passed",
        ]
        for verdict in verdicts
    ]
    return Grid(["gate", "limit", "value", "result"], "tnnt", rows, title="Gates")
