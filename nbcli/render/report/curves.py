"""Curves that judge the posteriors: ROC, precision-recall, reliability and cost."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from nbcli.core.arrays import Array, ranking
from nbcli.evaluation.evaluate import Evaluation
from nbcli.evaluation.metrics import Predictions, auc, reliability
from nbcli.render.blocks import Cell, figure
from nbcli.render.report.canvas import COLOURS, GREY, INK, PALE, Chart, Key, canvas, named, quoted
from nbcli.render.report.sweep import Sweep, break_even, costs, thinned

MOST_CURVES = 30  # classes; the largest are drawn
THRESHOLDS = np.arange(401) / 400


class _Ranked(NamedTuple):
    """How well posteriors put one class's rows first. The curves are thinned."""

    name: str
    roc: tuple[Array, Array]
    area: float
    precision_recall: tuple[Array, Array]
    average_precision: float


def curves(models: Sequence[Evaluation]) -> Iterator[Chart | Cell]:
    """Those that apply, for models that were tested on the same rows, the best first."""
    models, first = models[: len(COLOURS)], models[0]
    classes, rows = first.policy.classes, first.predictions
    sizes = np.bincount(rows.labels, rows.weights, len(classes))
    present = [c for c in ranking(sizes[: len(classes)]).tolist() if sizes[c] > 0]
    positive = int(len(classes) == 2 and sizes[1] <= sizes[0])  # the rarer is the one sought
    if len(present) < 2:
        yield Cell("ROC and precision-recall curves need rows of two classes that the model knows.")
    elif len(classes) == 2:
        ranked = [
            _ranked(own.model, own.predictions, positive, own.metrics["auc"]) for own in models
        ]
        subject = f"The positive class is {quoted(classes[positive])}."
        yield from _roc_and_precision(ranked, subject, sizes[positive] / sizes.sum())
    else:
        yield from _each_class(first, present)
    yield _reliability(models)
    if len(classes) == 2:
        yield _cost(models, positive)


def _ranked(name: str, rows: Predictions, positive: int, area: float) -> _Ranked:
    sweep = Sweep.of(rows, positive)
    roc, precision = thinned(*sweep.roc()), thinned(*sweep.precision_recall())
    return _Ranked(named(name), roc, area, precision, sweep.average_precision())


def _each_class(own: Evaluation, present: list[int]) -> Iterator[Chart]:
    rows, ranked = own.predictions, []
    weights = rows.weights if np.ptp(rows.weights) else None
    for c in sorted(present[:MOST_CURVES]):
        area = auc(np.ascontiguousarray(rows.posteriors[:, c]), rows.labels == c, weights)
        ranked.append(_ranked(own.labels[c], rows, c, area))
    subject = f"Each line is one class against the rest, under {named(own.model)}."
    if len(present) > MOST_CURVES:
        subject += f" Only the {MOST_CURVES} largest classes of {len(present):,} are drawn."
    if len(ranked) > len(COLOURS):
        ranked.sort(key=lambda each: each.average_precision)
        subject += " Those with the least average precision are in colour."
    return _roc_and_precision(ranked, subject, None)


def _roc_and_precision(ranked: list[_Ranked], subject: str, share: float | None) -> Iterator[Chart]:
    axes = _square("false positive rate", "true positive rate")
    keys = _draw(axes, [(f"{own.name} (AUC {figure(own.area, 3)})", own.roc) for own in ranked])
    keys.append(_guide(axes, "chance", (0, 1), (0, 1)))
    how = "The nearer to the top left, the more of the class is found for few false alarms."
    yield Chart("ROC curve", axes, f"{subject} {how}", keys)
    axes = _square("recall", "precision")
    labels = [f"{own.name} (AP {figure(own.average_precision, 3)})" for own in ranked]
    keys = _draw(axes, list(zip(labels, (own.precision_recall for own in ranked))), "steps-pre")
    if share is not None:
        keys.append(_guide(axes, "chance", (0, 1), (share, share)))
    how = (
        "Recall is the share of the class that is found, and precision the share of the finds that "
        "are right, so the top right is best. AP is the average precision."
    )
    yield Chart("Precision and recall", axes, f"{subject} {how}", keys)


def _reliability(models: Sequence[Evaluation]) -> Chart:
    axes, keys = _square("posterior of the likeliest class", "share of rows where it is right"), []
    for i, own in enumerate(models):
        stated, right, mass = reliability(own.predictions)
        stated, right, mass = stated[mass > 0], right[mass > 0], mass[mass > 0]
        error = figure(own.metrics["calibration_error"], 3)
        keys.append(key := Key.nth(i, f"{named(own.model)} (error {error})"))
        axes.plot(stated, right, linewidth=1.4, zorder=9 - i, **key.pen)
        areas = 10 + 220 * mass / mass.sum()
        axes.scatter(stated, right, areas, key.colour, linewidths=0, zorder=9 - i, clip_on=False)
    low = min(0.48, axes.dataLim.x0 - 0.04, axes.dataLim.y0 - 0.04)
    axes.set(xlim=(low, 1.02), ylim=(low, 1.02))
    keys.append(_guide(axes, "perfectly calibrated", (0, 1), (0, 1)))
    caption = (
        "Rows are grouped by how sure the model was, and a larger dot holds more of them. "
        "Below the diagonal the model is too sure of itself; above it, too modest."
    )
    return Chart("Reliability", axes, caption, keys)


def _cost(models: Sequence[Evaluation], positive: int) -> Chart:
    policy = models[0].policy
    losses, name = (
        1 - np.eye(2) if policy.losses is None else policy.losses,
        policy.classes[positive],
    )
    axes = _square("threshold", "mean cost of a row")
    means = [costs(own.predictions, positive, losses, THRESHOLDS) for own in models]
    keys = _draw(axes, [(named(own.model), (THRESHOLDS, y)) for own, y in zip(models, means)])
    caption = (
        f"The cost of deciding for {quoted(name)} whenever its posterior reaches the threshold"
    )
    caption += ", if each mistake costs 1." if policy.losses is None else ", under the given costs."
    least = int(means[0].argmin())
    caption += (
        f" For {named(models[0].model)} it is least near {THRESHOLDS[least]:.2f}, at "
        f"{figure(means[0][least])}, which may not hold on new rows."
    )
    reach = [0.0, np.min(means), np.max(means)]
    if len(policy.decisions) > 2:
        reach.append(cost := models[0].metrics["cost"])
        label = f"{named(models[0].model)} with every decision ({figure(cost)})"
        keys.append(_guide(axes, label, (0, 1), (cost, cost)))
        caption += " The curves leave out the decisions that are no class."
    elif (threshold := break_even(positive, losses)) is not None:
        keys.append(key := Key(f"the threshold in use ({threshold:.3g})", INK, (2, 3)))
        axes.axvline(threshold, linewidth=1, **key.pen)
    margin = 0.03 * (float(np.ptp(reach)) or 1.0)
    axes.set_ylim(min(reach) - margin, max(reach) + margin)
    return Chart("Cost against threshold", axes, caption, keys)


def _square(x: str, y: str) -> Axes:
    axes = canvas(270, left=62, right=14, top=16, bottom=44)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=x, ylabel=y)
    axes.ticklabel_format(axis="y", scilimits=(-3, 4))
    axes.grid()
    return axes


def _draw(
    axes: Axes, lines: list[tuple[str, tuple[Array, Array]]], steps: str = "default"
) -> list[Key]:
    """The first lines in colour and on top, and any others in grey."""
    keys = [Key.nth(i, label) for i, (label, _) in enumerate(lines[: len(COLOURS)])]
    for i, (_, points) in enumerate(lines):
        pen = keys[i].pen | {"zorder": 9 - i} if i < len(keys) else {"color": PALE, "zorder": 2}
        axes.plot(*points, drawstyle=steps, linewidth=1.8 if i < len(keys) else 1, **pen)
    rest = len(lines) - len(keys)
    return [*keys, Key(f"{rest} more", PALE, ())] if rest else keys


def _guide(axes: Axes, label: str, x: tuple[float, float], y: tuple[float, float]) -> Key:
    key = Key(label, GREY, (2, 3))
    axes.plot(x, y, linewidth=1, **key.pen)
    return key
