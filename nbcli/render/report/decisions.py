"""Charts that help to decide: calibration, the threshold, and referring the unsure rows."""

from collections.abc import Iterator

from nbcli.evaluation.measured import Evaluation
from nbcli.render.report.canvas import BLUE, Chart, quoted
from nbcli.render.report.curves import draw_lines, guide, square, threshold_line
from nbcli.render.report.sweep import Sweep, error_by_coverage, thinned


def threshold_chart(result: Evaluation) -> Iterator[Chart]:
    """Draw the precision and the recall at each threshold, if any row is of the class."""
    sweep, name = Sweep.of(result.predictions, result.focus), result.labels[result.focus]
    if not sweep.true_positives[-1]:
        return
    recall, precision = sweep.precision_recall()
    axes = square("threshold", "share")
    lines = [thinned(sweep.thresholds[1:], shares[1:]) for shares in (precision, recall)]
    keys = draw_lines(axes, ["precision", "recall"], lines)
    if (threshold := result.policy.threshold) and result.policy.positive == result.focus:
        keys.append(threshold_line(axes, threshold, threshold))
    caption = f"What deciding {quoted(name)} from each threshold up would give on these rows."
    yield Chart("Precision and recall by threshold", axes, caption, keys)


def band_chart(result: Evaluation) -> Chart:
    """Draw each band's observed rate, with its interval, against its mean probability."""
    predicted, observed, ends = zip(*((b.predicted, b.observed, b.interval) for b in result.bands))
    axes, (lows, highs) = square("predicted rate", "observed rate"), zip(*ends)
    axes.vlines(predicted, lows, highs, BLUE, linewidth=1.5)
    axes.scatter(predicted, observed, 30, BLUE, zorder=3)
    top = min(1.1 * max(*predicted, *highs, 0.01), 1.02)
    axes.set(xlim=(-0.02 * top, top), ylim=(-0.02 * top, top))
    keys = [guide(axes, "perfectly calibrated", (0, 1), (0, 1))]
    caption = "A dot is a band of rows, and its stroke a 95% interval."
    return Chart(f"The rate of {quoted(result.labels[result.focus])}", axes, caption, keys)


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
