"""Charts that help to decide and to trust: gains, thresholds, groups and a second model."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
from matplotlib.axes import Axes

from nbcli.evaluation.measured import Contrast, Evaluation
from nbcli.evaluation.metrics import described
from nbcli.evaluation.proportions import Interval
from nbcli.learning.policy import probability_text
from nbcli.render import measures
from nbcli.render.blocks import figure
from nbcli.render.report import marks
from nbcli.render.report.canvas import BLUE, GREY, INK, ORANGE, Chart, Key, named, quoted
from nbcli.render.report.curves import guide, square
from nbcli.render.report.sweep import Sweep, error_by_coverage, thinned


def list_charts(result: Evaluation) -> Iterator[Chart]:
    """Draw what a list finds as it grows, and the precision and recall at each threshold."""
    sweep, name = Sweep.of(result.predictions, result.lift_class), result.labels[result.lift_class]
    if not sweep.hits[-1]:
        return
    recall, precision = sweep.precision_recall()
    listed = (sweep.hits + sweep.alarms) / (sweep.hits[-1] + sweep.alarms[-1])
    axes, key = square("share of the rows listed", "share of the class found"), Key.nth(0, "model")
    axes.plot(*thinned(listed, recall), linewidth=1.8, **key.pen)
    keys = [key, guide(axes, "a random list", (0, 1), (0, 1))]
    caption = f"How many of the rows that are {quoted(name)} a list of the likeliest ones holds."
    yield Chart("Gains", axes, caption, keys)
    axes, keys = square("threshold", "share"), [Key.nth(0, "precision"), Key.nth(1, "recall")]
    for key, shares in zip(keys, (precision, recall)):
        axes.plot(*thinned(sweep.thresholds[1:], shares[1:]), linewidth=1.8, **key.pen)
    if (threshold := result.policy.threshold) and result.policy.positive == result.lift_class:
        keys.append(_in_use(axes, threshold, threshold))
    caption = f"What deciding {quoted(name)} from each threshold up would give on these rows."
    yield Chart("Precision and recall by threshold", axes, caption, keys)


def referral_chart(result: Evaluation) -> Chart:
    """Draw the error among the decided rows against how many are decided, the surest first."""
    coverage, error = thinned(*error_by_coverage(result.predictions))
    axes, keys = square("share of the rows decided", "error among them"), [Key.nth(0, "model")]
    axes.plot(coverage, error, linewidth=1.8, **keys[0].pen)
    top = max(error[coverage >= 0.02].max(), 0.01)
    if result.point is not None and result.point.promise == "max_error":
        limit = result.point.figure
        keys.append(guide(axes, f"the promised error ({limit:g})", (0, 1), (limit, limit)))
        keys.append(_in_use(axes, result.metrics["coverage"], result.point.threshold))
        top = max(top, limit)
    axes.set_ylim(-0.03 * top, 1.1 * top)
    caption = "The error if only the surest rows get a class, and the rest go to a person."
    return Chart("Error against coverage", axes, caption, keys)


def _in_use(axes: Axes, x: float, threshold: float) -> Key:
    key = Key(f"the threshold in use ({probability_text(threshold)})", INK, (2, 3))
    axes.axvline(x, linewidth=1, **key.pen)
    return key


def group_charts(result: Evaluation) -> Iterator[Chart]:
    """Draw each group's accuracy with its interval, and its share of one decision."""
    sought = result.labels[result.lift_class]
    refers = len(result.policy.decisions) > len(result.policy.classes)
    metric = "decided_accuracy" if refers else "accuracy"
    title = described(metric).title
    for column, members in groupby(result.groups, lambda group: group.column):
        groups = measures.largest(list(members))
        names = list(map(measures.group_name, groups))
        colours = [GREY if group.is_small else BLUE for group in groups]
        values = [group.metrics[metric] for group in groups]
        axes = marks.lines(names, [figure(value, 3) for value in values], title)
        _strokes(axes, values, [group.intervals[metric] for group in groups], colours)
        axes.axvline(result.metrics[metric], color=GREY, linewidth=1, linestyle=(0, (2, 3)))
        caption = (
            "A stroke is a 95% interval, and the dotted line is all rows. Grey groups are small."
        )
        yield Chart(f"{title.capitalize()} by {named(column)}", axes, caption)
        shares = np.array([group.selected[sought] for group in groups])
        axes = marks.lines(names, [f"{share:.1%}" for share in shares], "share of the group")
        marks.bars(axes, np.zeros(len(shares)), shares, colours)
        caption = f"How often the rows of each group get the decision {quoted(sought)}."
        yield Chart(f"Decisions by {named(column)}", axes, caption)


def contrast_chart(found: Contrast) -> Chart:
    """Draw the difference between two models, with its interval."""
    title, more_is_better = described(found.metric)
    axis = (
        f"this model less {named(found.other)} ({'more' if more_is_better else 'less'} is better)"
    )
    axes = marks.lines([title], [figure(found.difference)], axis)
    colour = ORANGE if found.worse else BLUE if found.better else GREY
    _strokes(axes, [found.difference], [(found.low, found.high)], [colour])
    axes.axvline(0, color=INK, linewidth=1)
    caption = "The stroke is a 95% interval. If it crosses the line, the difference may be noise."
    return Chart("The difference", axes, caption)


def _strokes(
    axes: Axes, values: Sequence[float], intervals: Sequence[Interval], colours: Sequence[str]
) -> None:
    for y, (value, ends, colour) in enumerate(zip(values, intervals, colours)):
        axes.plot(ends, [y, y], color=colour, linewidth=2)
        axes.plot(value, y, "o", color=colour, markersize=8, markeredgecolor="white")
