"""Curves that judge the posteriors: ROC, precision-recall, reliability and cost."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes

from nbcli.core.arrays import Array, ranking
from nbcli.evaluation.measured import Evaluation
from nbcli.evaluation.metrics import reliability
from nbcli.learning.policy import probability_text
from nbcli.render.blocks import Cell, figure
from nbcli.render.report.canvas import COLOURS, GREY, INK, PALE, Chart, Key, canvas, named, quoted
from nbcli.render.report.sweep import Sweep, break_even, costs, thinned

MAX_CURVES = 30  # classes; the largest are drawn
THRESHOLDS = np.arange(401) / 400


def curves(models: Sequence[Evaluation]) -> Iterator[Chart | Cell]:
    """Draw the curves that apply to models that were tested on the same rows, the best first."""
    models, first = models[: len(COLOURS)], models[0]
    classes, rows = first.policy.classes, first.predictions
    sizes = np.bincount(rows.labels, rows.weights, len(classes))
    present = [c for c in ranking(sizes[: len(classes)]).tolist() if sizes[c] > 0]
    positive = first.focus
    if len(present) < 2:
        yield Cell("ROC and precision-recall curves need rows of two classes that the model knows.")
    elif len(classes) == 2:
        sweeps = [(result.model, Sweep.of(result.predictions, positive)) for result in models]
        subject = f"The positive class is {quoted(classes[positive])}."
        yield from _roc_and_precision(sweeps, subject, sizes[positive] / sizes.sum())
    else:
        yield from _each_class(first, present)
    yield _reliability(models)
    if len(classes) == 2:
        yield _cost(models, positive)


def _each_class(result: Evaluation, present: list[int]) -> Iterator[Chart]:
    drawn = sorted(present[:MAX_CURVES])
    sweeps = [(result.labels[c], Sweep.of(result.predictions, c)) for c in drawn]
    subject = f"Each line is one class against the rest, under {named(result.model)}."
    if len(present) > MAX_CURVES:
        subject += f" Only the {MAX_CURVES} largest classes of {len(present):,} are drawn."
    if len(sweeps) > len(COLOURS):
        sweeps.sort(key=lambda line: line[1].average_precision())
        subject += " Those with the least average precision are in colour."
    return _roc_and_precision(sweeps, subject, None)


def _roc_and_precision(
    sweeps: list[tuple[str, Sweep]], subject: str, share: float | None
) -> Iterator[Chart]:
    axes = square("false positive rate", "true positive rate")
    is_alone = len(sweeps) == 1  # and then its AUC stands among the metrics
    labels = [named(name) + f" (AUC {sweep.auc():.3f})" * (not is_alone) for name, sweep in sweeps]
    keys = draw_lines(axes, labels, [thinned(*sweep.roc()) for _, sweep in sweeps])
    keys.append(guide(axes, "chance", (0, 1), (0, 1)))
    how = "The nearer to the top left, the more of the class is found for few false alarms."
    yield Chart("ROC curve", axes, f"{subject} {how}", keys)
    axes = square("recall", "precision")
    labels = [f"{named(name)} (AP {sweep.average_precision():.3f})" for name, sweep in sweeps]
    lines = [thinned(*sweep.precision_recall()) for _, sweep in sweeps]
    keys = draw_lines(axes, labels, lines, "steps-pre")
    if share is not None:
        keys.append(guide(axes, "chance", (0, 1), (share, share)))
    how = (
        "Recall is the share of the class that is found, and precision the share of the finds that "
        "are right, so the top right is best. AP is the average precision."
    )
    yield Chart("Precision and recall", axes, f"{subject} {how}", keys)


def _reliability(models: Sequence[Evaluation]) -> Chart:
    axes, keys = square("posterior of the likeliest class", "share of rows where it is right"), []
    for i, result in enumerate(models):
        stated, right, mass = reliability(result.predictions)
        stated, right, mass = stated[mass > 0], right[mass > 0], mass[mass > 0]
        keys.append(key := Key.nth(i, named(result.model)))
        axes.plot(stated, right, linewidth=1.4, zorder=9 - i, **key.pen)
        areas = 10 + 220 * mass / mass.sum()
        axes.scatter(stated, right, areas, key.colour, linewidths=0, zorder=9 - i, clip_on=False)
    low = min(0.48, axes.dataLim.x0 - 0.04, axes.dataLim.y0 - 0.04)
    axes.set(xlim=(low, 1.02), ylim=(low, 1.02))
    keys.append(guide(axes, "perfectly calibrated", (0, 1), (0, 1)))
    caption = (
        "Rows are grouped by how sure the model was, and a larger dot holds more of them. "
        "Below the diagonal the model is too sure of itself; above it, too modest."
    )
    return Chart("Reliability", axes, caption, keys)


def _cost(models: Sequence[Evaluation], positive: int) -> Chart:
    policy = models[0].policy
    losses = 1 - np.eye(2) if policy.losses is None else policy.losses
    name = quoted(policy.classes[positive])
    axes = square("threshold", "mean cost of a row")
    means = [costs(result.predictions, positive, losses, THRESHOLDS) for result in models]
    keys = draw_lines(axes, [named(m.model) for m in models], [(THRESHOLDS, y) for y in means])
    caption = f"The cost of deciding for {name} whenever its posterior reaches the threshold"
    caption += ", if each mistake costs 1." if policy.losses is None else ", under the given costs."
    reach = [0.0, np.min(means), np.max(means)]
    threshold = policy.threshold if policy.positive is not None else break_even(positive, losses)
    if policy.threshold is not None and policy.positive != positive:
        threshold = None if policy.positive is None else 1 - policy.threshold
    if policy.losses is not None and len(policy.decisions) > 2:
        reach.append(cost := models[0].metrics["cost"])
        label = f"{named(models[0].model)} with every decision ({figure(cost)})"
        keys.append(guide(axes, label, (0, 1), (cost, cost)))
        caption += " The curves leave out the decisions that are no class."
    elif threshold is not None and len(policy.decisions) == 2:
        keys.append(threshold_line(axes, threshold, threshold))
    margin = 0.03 * (float(np.ptp(reach)) or 1.0)
    axes.set_ylim(min(reach) - margin, max(reach) + margin)
    return Chart("Cost against threshold", axes, caption, keys)


def square(x: str, y: str) -> Axes:
    """Make axes from 0 to 1, with these labels."""
    axes = canvas(270, left=62, right=14, top=16, bottom=44)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=x, ylabel=y)
    axes.ticklabel_format(axis="y", scilimits=(-3, 4))
    axes.grid()
    return axes


def draw_lines(
    axes: Axes, labels: list[str], lines: list[tuple[Array, Array]], steps: str = "default"
) -> list[Key]:
    """Draw the first lines in colour and on top, and any others in grey."""
    keys = [Key.nth(i, label) for i, label in enumerate(labels[: len(COLOURS)])]
    for i, points in enumerate(lines):
        pen = keys[i].pen | {"zorder": 9 - i} if i < len(keys) else {"color": PALE, "zorder": 2}
        axes.plot(*points, drawstyle=steps, linewidth=1.8 if i < len(keys) else 1, **pen)
    rest = len(lines) - len(keys)
    return [*keys, Key(f"{rest} more", PALE, ())] if rest else keys


def threshold_line(axes: Axes, x: float, threshold: float) -> Key:
    """Draw a vertical line at `x`, where the model's threshold lies."""
    key = Key(f"the threshold in use ({probability_text(threshold)})", INK, (2, 3))
    axes.axvline(x, linewidth=1, **key.pen)
    return key


def guide(axes: Axes, label: str, x: tuple[float, float], y: tuple[float, float]) -> Key:
    """Draw a dotted line to compare with."""
    key = Key(label, GREY, (2, 3))
    axes.plot(x, y, linewidth=1, **key.pen)
    return key
