"""Curves that judge the posteriors: ROC, precision-recall, calibration, cost and coverage."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes

from nbcli.core.arrays import Array, ranking
from nbcli.evaluation.measured import Evaluation
from nbcli.evaluation.metrics import Predictions
from nbcli.evaluation.ranking import Ranking
from nbcli.learning.policy import probability_text
from nbcli.render.blocks import Cell, figure
from nbcli.render.report import marks
from nbcli.render.report.marks import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    PALE,
    Chart,
    Key,
    named,
    quoted,
)

MAX_CURVES = 30  # classes; the largest are drawn
THRESHOLDS = np.arange(401) / 400
STEPS = 300  # points kept for each unit of a curve's length

Points = tuple[Array, Array]  # their x and their y


def curves(models: Sequence[Evaluation]) -> Iterator[Chart | Cell]:
    """Draw the curves that apply to models that were tested on the same rows, the best first."""
    models, first = models[: len(COLOURS)], models[0]
    classes, rows = first.policy.classes, first.predictions
    sizes = np.bincount(rows.labels, rows.weights, len(classes))
    present = [c for c in ranking(sizes[: len(classes)]).tolist() if sizes[c] > 0]
    if len(present) < 2:
        yield Cell("ROC and precision-recall curves need rows of two classes that the model knows.")
    else:
        yield from _roc_and_precision(models, present)
    yield _reliability(models)
    if len(classes) == 2:
        yield _cost(models, first.focus)


def _roc_and_precision(models: Sequence[Evaluation], present: list[int]) -> Iterator[Chart]:
    """Draw a line for each model, or with more than two classes, each class's under the first."""
    first, rows = models[0], models[0].predictions
    if rows.n_classes == 2:
        lines = [_measured(each.model, each.predictions, first.focus) for each in models]
        subject = f"The positive class is {quoted(first.focus_name)}."
    else:
        lines = [_measured(first.labels[c], rows, c) for c in sorted(present[:MAX_CURVES])]
        subject = f"Each line is one class against the rest, under {named(first.model)}."
    if len(present) > MAX_CURVES:
        subject += f" Only the {MAX_CURVES} largest classes of {len(present):,} are drawn."
    if len(lines) > len(COLOURS):
        lines.sort(key=lambda line: line[2])
        subject += " Those with the least average precision are in colour."
    names, areas, precisions, rocs, precision_recalls = zip(*lines)
    axes = _square("false positive rate", "true positive rate")
    is_alone = len(lines) == 1  # and then its AUC stands among the metrics
    labels = [name + f" (AUC {area:.3f})" * (not is_alone) for name, area in zip(names, areas)]
    keys = [*_draw_lines(axes, labels, rocs), _guide(axes, "chance", 0, 1)]
    how = "The nearer to the top left, the more of the class is found for few false alarms."
    yield Chart("ROC curve", axes, f"{subject} {how}", keys)
    axes = _square("recall", "precision")
    labels = [f"{name} (AP {precision:.3f})" for name, precision in zip(names, precisions)]
    keys = _draw_lines(axes, labels, precision_recalls, "steps-pre")
    if rows.n_classes == 2:
        share = float(np.average(rows.labels == first.focus, weights=rows.weights))
        keys.append(_guide(axes, "chance", share, share))
    how = (
        "Recall is the share of the class that is found, and precision the share of the finds that "
        "are right, so the top right is best. AP is the average precision."
    )
    yield Chart("Precision and recall", axes, f"{subject} {how}", keys)


def _measured(name: str, rows: Predictions, code: int) -> tuple[str, float, float, Points, Points]:
    """Give a line's label, its AUC, its average precision, and the points of its two curves."""
    ranked = Ranking.of(rows, code)
    points = thinned(*ranked.roc()), thinned(*ranked.precision_recall())
    return named(name), ranked.auc(), ranked.average_precision(), *points


def _reliability(models: Sequence[Evaluation]) -> Chart:
    axes, keys = _square("posterior of the likeliest class", "share of rows where it is right"), []
    for i, result in enumerate(models):
        sums = result.predictions.reliability()
        mass, stated, right = sums[:, sums[0] > 0]
        stated, right = stated / mass, right / mass
        keys.append(key := Key.nth(i, named(result.model)))
        axes.plot(stated, right, linewidth=1.4, zorder=9 - i, **key.pen)
        areas = 10 + 220 * mass / mass.sum()
        axes.scatter(stated, right, areas, key.colour, linewidths=0, zorder=9 - i, clip_on=False)
    low = min(0.48, axes.dataLim.x0 - 0.04, axes.dataLim.y0 - 0.04)
    axes.set(xlim=(low, 1.02), ylim=(low, 1.02))
    keys.append(_guide(axes, "perfectly calibrated", 0, 1))
    caption = (
        "Rows are grouped by how sure the model was, and a larger dot holds more of them. "
        "Below the diagonal the model is too sure of itself; above it, too modest."
    )
    return Chart("Reliability", axes, caption, keys)


def _cost(models: Sequence[Evaluation], positive: int) -> Chart:
    policy = models[0].policy
    losses = 1 - np.eye(2) if policy.losses is None else policy.losses
    name = quoted(policy.classes[positive])
    axes = _square("threshold", "mean cost of a row")
    means = [costs(result.predictions, positive, losses, THRESHOLDS) for result in models]
    keys = _draw_lines(axes, [named(m.model) for m in models], [(THRESHOLDS, y) for y in means])
    caption = f"The cost of deciding for {name} whenever its posterior reaches the threshold"
    caption += ", if each mistake costs 1." if policy.losses is None else ", under the given costs."
    reach = [0.0, np.min(means), np.max(means)]
    threshold = policy.threshold if policy.positive is not None else break_even(positive, losses)
    if policy.threshold is not None and policy.positive != positive:
        threshold = None if policy.positive is None else 1 - policy.threshold
    if policy.losses is not None and len(policy.decisions) > 2:
        reach.append(cost := models[0].metrics["cost"])
        label = f"{named(models[0].model)} with every decision ({figure(cost)})"
        keys.append(_guide(axes, label, cost, cost))
        caption += " The curves leave out the decisions that are no class."
    elif threshold is not None and len(policy.decisions) == 2:
        keys.append(_threshold_line(axes, threshold, threshold))
    margin = 0.03 * (float(np.ptp(reach)) or 1.0)
    axes.set_ylim(min(reach) - margin, max(reach) + margin)
    return Chart("Cost against threshold", axes, caption, keys)


def _square(x: str, y: str) -> Axes:
    """Make axes from 0 to 1, with these labels."""
    axes = marks.canvas(270, left=62, right=14, top=16, bottom=44)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=x, ylabel=y)
    axes.ticklabel_format(axis="y", scilimits=(-3, 4))
    axes.grid()
    return axes


def _draw_lines(
    axes: Axes, labels: list[str], lines: Sequence[Points], steps: str = "default"
) -> list[Key]:
    """Draw the first lines in colour and on top, and any others in grey."""
    keys = [Key.nth(i, label) for i, label in enumerate(labels[: len(COLOURS)])]
    for i, points in enumerate(lines):
        pen = keys[i].pen | {"zorder": 9 - i} if i < len(keys) else {"color": PALE, "zorder": 2}
        axes.plot(*points, drawstyle=steps, linewidth=1.8 if i < len(keys) else 1, **pen)
    rest = len(lines) - len(keys)
    return [*keys, Key(f"{rest} more", PALE, ())] if rest else keys


def _threshold_line(axes: Axes, x: float, threshold: float) -> Key:
    """Draw a vertical line at `x`, where the model's threshold lies."""
    key = Key(f"the threshold in use ({probability_text(threshold)})", INK, (2, 3))
    axes.axvline(x, linewidth=1, **key.pen)
    return key


def _guide(axes: Axes, label: str, left: float, right: float) -> Key:
    """Draw a dotted line to compare with, from one height at 0 to another at 1."""
    key = Key(label, GREY, (2, 3))
    axes.plot((0, 1), (left, right), linewidth=1, **key.pen)
    return key


def threshold_chart(result: Evaluation) -> Iterator[Chart]:
    """Draw the precision and the recall at each threshold, if any row is of the class."""
    if not result.ranking.positive.any():
        return
    (recall, precision), name = result.ranking.precision_recall(), result.focus_name
    axes = _square("threshold", "share")
    lines = [thinned(result.ranking.sweep[0][1:], shares[1:]) for shares in (precision, recall)]
    keys = _draw_lines(axes, ["precision", "recall"], lines)
    if (threshold := result.policy.threshold) and result.policy.positive == result.focus:
        keys.append(_threshold_line(axes, threshold, threshold))
    caption = f"What deciding {quoted(name)} from each threshold up would give on these rows."
    yield Chart("Precision and recall by threshold", axes, caption, keys)


def band_chart(result: Evaluation) -> Chart:
    """Draw each band's observed rate, with its interval, against its mean probability."""
    predicted, observed, ends = zip(*((b.predicted, b.observed, b.interval) for b in result.bands))
    axes, (lows, highs) = _square("predicted rate", "observed rate"), zip(*ends)
    axes.vlines(predicted, lows, highs, BLUE, linewidth=1.5)
    axes.scatter(predicted, observed, 30, BLUE, zorder=3)
    top = min(1.1 * max(*predicted, *highs, 0.01), 1.02)
    axes.set(xlim=(-0.02 * top, top), ylim=(-0.02 * top, top))
    keys = [_guide(axes, "perfectly calibrated", 0, 1)]
    caption = "A dot is a band of rows, and its stroke a 95% interval."
    return Chart(f"The rate of {quoted(result.focus_name)}", axes, caption, keys)


def referral_chart(result: Evaluation) -> Chart:
    """Draw the error among the decided rows against how many are decided, the surest first."""
    (highest, _, hits), weights = result.predictions.confidence(), result.predictions.weights
    order = np.argsort(-highest)
    _, right, wrong = Ranking(highest[order], hits[order], weights[order]).sweep
    decided = (right + wrong)[1:]
    coverage, error = thinned(decided / decided[-1], wrong[1:] / decided)
    axes = _square("share of the rows decided", "error among them")
    keys = _draw_lines(axes, ["model"], [(coverage, error)])
    top = max(error[coverage >= 0.02].max(), 0.01)
    if result.point is not None and result.point.promise == "max_error":
        limit = result.point.figure
        keys.append(_guide(axes, f"the promised error ({limit:g})", limit, limit))
        keys.append(_threshold_line(axes, result.metrics["coverage"], result.point.threshold))
        top = max(top, limit)
    axes.set_ylim(-0.03 * top, 1.1 * top)
    caption = "The error if only the surest rows get a class, and the rest go to a person."
    return Chart("Error against coverage", axes, caption, keys)


def costs(rows: Predictions, positive: int, losses: Array, thresholds: Array) -> Array:
    """Give the mean cost of deciding one of two classes where its posterior reaches each
    threshold, and else the other. A label that the model never saw costs 1."""
    known, negative = rows.labels < 2, 1 - positive
    scores, true, false = Ranking.of(rows[known], positive).sweep
    at = np.searchsorted(-scores, -thresholds, "right") - 1
    total = np.full(len(thresholds), float(rows.weights[~known].sum()))
    for truth, picked in ((positive, true), (negative, false)):
        total += picked[at] * losses[truth, positive]
        total += (picked[-1] - picked[at]) * losses[truth, negative]
    return total / rows.weights.sum()


def break_even(positive: int, losses: Array) -> float | None:
    """Give the posterior above which a class is the cheaper of two to decide (Elkan, 2001).

    >>> break_even(1, np.array([[0, 1], [4, 0]]))
    0.2
    """
    negative = 1 - positive
    alarm = losses[negative, positive] - losses[negative, negative]
    miss = losses[positive, negative] - losses[positive, positive]
    return float(alarm / (alarm + miss)) if min(alarm, miss) >= 0 and alarm + miss else None


def thinned(x: Array, y: Array) -> Points:
    """Keep enough points of a curve in the unit square that none is off by over 1 / `STEPS`."""
    length = np.append(0.0, np.cumsum(np.abs(np.diff(x)) + np.abs(np.diff(y))))
    moves = np.diff(np.floor(length * STEPS)) > 0
    kept = np.append(True, moves) | np.append(moves, True)
    return x[kept], y[kept]
