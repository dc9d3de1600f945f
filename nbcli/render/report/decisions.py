"""Charts that help to decide and to trust: gains, thresholds, groups and a second model."""

from collections.abc import Iterator
from itertools import groupby

from nbcli.evaluation.measured import Contrast, Evaluation
from nbcli.evaluation.metrics import described
from nbcli.render import measures
from nbcli.render.blocks import figure
from nbcli.render.report import marks
from nbcli.render.report.canvas import BLUE, GREY, INK, ORANGE, Chart, named, quoted
from nbcli.render.report.curves import draw_lines, guide, square, threshold_line
from nbcli.render.report.sweep import Sweep, error_by_coverage, thinned


def list_charts(result: Evaluation) -> Iterator[Chart]:
    """Draw what a list finds as it grows, and the precision and recall at each threshold."""
    sweep, name = Sweep.of(result.predictions, result.lift_class), result.labels[result.lift_class]
    if not sweep.true_positives[-1]:
        return
    recall, precision = sweep.precision_recall()
    listed = sweep.selected / sweep.selected[-1]
    axes = square("share of the rows listed", "share of the class found")
    keys = draw_lines(axes, ["model"], [thinned(listed, recall)])
    keys.append(guide(axes, "a random list", (0, 1), (0, 1)))
    caption = f"How many of the rows that are {quoted(name)} a list of the likeliest ones holds."
    yield Chart("Gains", axes, caption, keys)
    axes = square("threshold", "share")
    lines = [thinned(sweep.thresholds[1:], shares[1:]) for shares in (precision, recall)]
    keys = draw_lines(axes, ["precision", "recall"], lines)
    if (threshold := result.policy.threshold) and result.policy.positive == result.lift_class:
        keys.append(threshold_line(axes, threshold, threshold))
    caption = f"What deciding {quoted(name)} from each threshold up would give on these rows."
    yield Chart("Precision and recall by threshold", axes, caption, keys)


def referral_chart(result: Evaluation) -> Chart:
    """Draw the error among the decided rows against how many are decided, the surest first."""
    coverage, error = thinned(*error_by_coverage(result.predictions))
    axes = square("share of the rows decided", "error among them")
    keys = draw_lines(axes, ["model"], [(coverage, error)])
    top = max(error[coverage >= 0.02].max(), 0.01)
    if result.point is not None and result.point.promise == "max_error":
        limit = result.point.figure
        keys.append(guide(axes, f"the promised error ({limit:g})", (0, 1), (limit, limit)))
        keys.append(threshold_line(axes, result.metrics["coverage"], result.point.threshold))
        top = max(top, limit)
    axes.set_ylim(-0.03 * top, 1.1 * top)
    caption = "The error if only the surest rows get a class, and the rest go to a person."
    return Chart("Error against coverage", axes, caption, keys)


def group_charts(result: Evaluation) -> Iterator[Chart]:
    """Draw each group's accuracy with its interval, and its share of one decision."""
    sought = result.labels[result.lift_class]
    refers = len(result.policy.decisions) > len(result.policy.classes)
    metric = "decided_accuracy" if refers else "accuracy"
    title = described(metric).title
    for column, members in groupby(result.groups, lambda group: group.column):
        groups = measures.largest(list(members))
        names = list(map(measures.group_name, groups))
        colours = [GREY if group.small else BLUE for group in groups]
        values = [group.metrics[metric] for group in groups]
        axes = marks.lines(names, [figure(value, 3) for value in values], title)
        marks.intervals(axes, values, [group.intervals[metric] for group in groups], colours)
        axes.axvline(result.metrics[metric], color=GREY, linewidth=1, linestyle=(0, (2, 3)))
        caption = (
            "A stroke is a 95% interval, and the dotted line is all rows. Grey groups are small."
        )
        yield Chart(f"{title.capitalize()} by {named(column)}", axes, caption)
        shares = [group.selected[sought] for group in groups]
        axes = marks.bar_chart(names, [f"{s:.1%}" for s in shares], "share", shares, colours)
        caption = f"How often the rows of each group get the decision {quoted(sought)}."
        yield Chart(f"Decisions by {named(column)}", axes, caption)


def contrast_chart(found: Contrast) -> Chart:
    """Draw the difference between two models, with its interval."""
    title, more_is_better = described(found.metric)
    axis = f"this model − {named(found.model)} ({'more' if more_is_better else 'less'} is better)"
    axes = marks.lines([title], [figure(found.difference)], axis)
    colour = ORANGE if found.worse else BLUE if found.better else GREY
    marks.intervals(axes, [found.difference], [(found.low, found.high)], [colour])
    axes.axvline(0, color=INK, linewidth=1)
    caption = "The stroke is a 95% interval. If it crosses the line, the difference may be noise."
    return Chart("The difference", axes, caption)
