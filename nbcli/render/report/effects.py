"""What each feature says about the class."""

from collections.abc import Iterator, Sequence

import numpy as np

from nbcli.core.arrays import Array, log, logsumexp, ranking
from nbcli.core.tree import Tree
from nbcli.data.schema import Column
from nbcli.explaining.description import Description, FeatureView, bin_names
from nbcli.learning.model import TrainedModel
from nbcli.render.blocks import Cell, figure, left_out
from nbcli.render.report import marks
from nbcli.render.report.canvas import (
    BLUE,
    COLOURS,
    SIDES,
    Chart,
    Key,
    canvas,
    named,
    quoted,
    widest,
)

MOST_FEATURES = 12
MOST_VALUES = 16
MOST_CLASSES = 26
MOST_WORDS = 24
DARKEST = 3.0  # nats
LEGEND = (-3, -1, 1, 3)


def information_chart(described: Description) -> Chart:
    """The features that tell most about the class."""
    views = described.features[: 2 * MOST_FEATURES]
    nats = np.array([view.information for view in views])
    axes = marks.lines([view.name for view in views], [figure(n, 3) for n in nats], "nats")
    marks.bars(axes, np.zeros(len(nats)), nats)
    caption = "The mutual information of each feature and the class: a longer bar tells more. "
    caption += left_out(len(described.features) - len(views), "feature", "they tell less")
    return Chart(f"What tells most about {quoted(described.overview.target)}", axes, caption)


def effects(model: TrainedModel, described: Description) -> Iterator[Chart | Cell]:
    """A chart for each of the most informative features. Columns of counts share one."""
    index = {name: j for j, name in enumerate(model.task.names)}
    singles = model.learned.stats.singles
    counts: dict[str, Array] = {}
    views = []
    for view in described.features:
        if view.table and view.table.what == "log weight":
            counts[view.name] = view.table.figures[0]
        elif view.table or any(view.words) or index[view.name] in singles:
            views.append(view)
    if counts:
        names, logs = list(counts)[:MOST_VALUES], np.array(list(counts.values())[:MOST_VALUES])
        rest = left_out(len(counts) - len(names), "column", "they tell less")
        yield _evidence("Counts", "a count of one in each column", names, logs, described, rest)
    for view in views[:MOST_FEATURES]:
        j = index[view.name]
        if any(view.words):
            yield _words(view, described)
        elif view.table and view.table.what == "gaussian":
            yield _gaussians(model.schema.features[j], view.table.figures, described)
        elif len(singles.get(j, ())):
            yield _values(model, j, described)
    if len(views) > MOST_FEATURES:
        yield Cell(left_out(len(views) - MOST_FEATURES, "feature", "they tell less"), "dim")


def log_likelihoods(model: TrainedModel, j: int) -> Array:
    """log P(value | class) of a discrete feature, whatever its parents, (values, classes)."""
    table = Tree.estimate(model.learned.stats, {j: ()}, model.task.smoothing).tables[j]
    return log(table[:, 0])


def _values(model: TrainedModel, j: int, described: Description) -> Chart:
    column, cuts = model.schema.features[j], model.coder.cuts.get(j)
    names = list(column.values or [""]) if cuts is None else bin_names(column, cuts)
    kept = np.sort(ranking(model.learned.stats.singles[j].sum(axis=1))[:MOST_VALUES])
    noun = "value" if cuts is None else "bin"
    rest = left_out(len(names) - len(kept), noun, "they are rarer")
    logs = log_likelihoods(model, j)[kept]
    if cuts is None and logs.shape[1] == 2 and column.matching != "number":
        order = np.argsort(_less(logs[:, 0], logs[:, 1]), kind="stable")
        kept, logs = kept[order], logs[order]
    return _evidence(column.name, f"each {noun}", [names[v] for v in kept], logs, described, rest)


def _evidence(
    title: str, what: str, names: Sequence[str], logs: Array, described: Description, rest: str
) -> Chart:
    """`logs` are (names, classes). Two classes get bars, and more get shaded cells."""
    classes = described.overview.classes
    if len(classes) == 2:
        leads = _less(logs[:, 1], logs[:, 0])
        axes = marks.lines(names, list(map(marks.signed, leads)), "change in log odds (nats)")
        marks.bars(axes, np.zeros(len(leads)), leads)
        caption = f"How far {what} moves the odds, and towards which class. {rest}"
        return Chart(title, axes, caption, _sides(classes))
    shown, others = _largest(described)
    lifts = _less(logs, logsumexp(logs + log(described.prior))[:, None]).T[shown]
    texts = [[marks.signed(lift) if len(names) <= 5 else "" for lift in row] for row in lifts]
    axes = marks.cells([classes[c] for c in shown], names, np.clip(lifts / DARKEST, -1, 1), texts)
    caption = f"How much {what} raises or lowers the log probability of each class. {rest} {others}"
    keys = [Key(f"{nats:+} nats".replace("-", "−"), marks.shade(nats / DARKEST)) for nats in LEGEND]
    return Chart(title, axes, caption, keys)


def _gaussians(column: Column, figures: Array, described: Description) -> Chart:
    classes, (means, spreads) = described.overview.classes, figures
    # Many bells hide each other, and one narrow bell flattens the rest.
    if len(classes) <= len(COLOURS) and spreads.max() < 20 * spreads.min():
        axes = canvas(150, left=30, right=30, top=6, bottom=26)
        keys = [Key.nth(c, named(name)) for c, name in enumerate(classes)]
        if len(keys) == 2:
            keys = [key._replace(colour=colour) for key, colour in zip(keys, SIDES)]
        z = np.linspace(-3.5, 3.5, 71)
        for key, mean, spread in zip(keys, means, spreads):
            x, density = mean + z * spread, np.exp(-z * z / 2) * spreads.min() / spread
            axes.plot(x, density, linewidth=1.8, **key.pen)
            axes.fill_between(x, density, color=key.colour, alpha=0.1, linewidth=0)
        axes.set(yticks=[], ylim=(0, 1.05))
        axes.spines["left"].set_visible(False)
        caption = "The Gaussian of each class. A value favours the class whose curve is highest."
    else:
        (shown, others), keys = _largest(described), []
        shown.sort(key=lambda c: means[c])
        in_days = column.type == "date" and spreads.max() > 3
        texts = map(column.show, (means.round() if in_days else means)[shown].tolist())
        axes = marks.lines([classes[c] for c in shown], list(texts), "")
        marks.intervals(axes, means[shown], spreads[shown], [BLUE] * len(shown))
        caption = f"Each class's mean, with one standard deviation to either side. {others}"
    axes.xaxis.set_major_formatter(lambda value, _: column.show(float(value)))
    room = widest(column.show(float(tick)) for tick in axes.get_xticks()) + 20
    axes.locator_params(axis="x", nbins=int(np.clip(axes.bbox.width // room, 1, 6)), min_n_ticks=1)
    return Chart(column.name, axes, caption, keys)


def _words(view: FeatureView, described: Description) -> Chart:
    classes, (shown, others) = described.overview.classes, _largest(described)
    each = max(MOST_WORDS // len(shown), 1)
    found = [
        (c, word, np.inf if lead > 1e9 else lead)  # the description caps an infinite lead
        for c in shown
        for word, lead in sorted(view.words[c][:each], key=lambda own: -own[1])
    ]
    if len(classes) == 2:
        labels, keys = [word for _, word, _ in found], _sides(classes)
        leads = np.array([lead if c else -lead for c, _, lead in found])
    else:
        labels, keys = [f"{classes[c]}: {word}" for c, word, _ in found], []
        leads = np.array([lead for *_, lead in found])
    axes = marks.lines(labels or [""], list(map(marks.signed, leads)), "change in log odds (nats)")
    marks.bars(axes, np.zeros(len(leads)), leads)
    caption = "The most telling words, and how far one use puts their class ahead of the next."
    return Chart(view.name, axes, f"{caption} {others}", keys)


def _less(logs: Array, others: Array) -> Array:
    """The difference, which is 0 between two impossibilities."""
    return np.where(logs == others, 0.0, logs - np.where(logs == others, 0.0, others))


def _sides(classes: Sequence[str]) -> list[Key]:
    return [Key(f"for {named(name)}", colour) for name, colour in zip(classes, SIDES)]


def _largest(described: Description) -> tuple[list[int], str]:
    """The classes that there is room for, and a sentence about any others."""
    counts = described.overview.counts
    shown = sorted(ranking(counts)[:MOST_CLASSES].tolist())
    return shown, left_out(len(counts) - len(shown), "class", "they are smaller")
