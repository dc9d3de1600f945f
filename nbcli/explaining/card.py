"""A scorecard in the user's names: its printed tables, one row's sum, and the points lost."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nbcli.columns.schema import Column
from nbcli.core.arrays import Array, ranking, ratio
from nbcli.core.rows import Rows
from nbcli.learning.model import TrainedModel
from nbcli.models.scorecard.binning import Bins
from nbcli.models.scorecard.card import CardTable, Points
from nbcli.support.errors import counted
from nbcli.support.frozen import frozen

MISSING_BIN, NEUTRAL_BIN = "(missing)", "(any other value)"
HALF_ROW = 0.5  # is added to both counts of a bin that lacks one, to keep its evidence finite


@frozen
class CardLine:
    """One cell of a table, with a label in `bins` for each feature.

    `rate` is that of the card's class. `woe` is the weight of evidence: the log of the cell's share
    of the other classes over its share of that class. Only two classes have `points`.
    """

    bins: tuple[str, ...]
    rows: float
    rate: float | None
    woe: float | None
    points: int | None
    log: dict[str, float]
    values: tuple[list[str] | None, ...]  # of each feature that is a category


@frozen
class PrintedTable:
    """The table of one feature or of two."""

    features: tuple[str, ...]
    information_value: float
    monotone: str | None
    cuts: list[list[float] | None]  # of each feature that is a number
    lines: list[CardLine]

    @property
    def name(self) -> str:
        """The feature's name, or both of a pair's."""
        return " and ".join(self.features)


@frozen
class PrintedCard:
    """A whole card about the class `focus`, with its tables by falling information value."""

    focus: str
    scale: dict[str, float] | None
    base_points: int | None
    base_log: dict[str, float]
    tables: list[PrintedTable]

    def records(self) -> list[dict[str, Any]]:
        """Give the card as the lines of one flat table, of which the first is the base."""

        def amounts(points: int | None, log: dict[str, float]) -> dict[str, Any]:
            return {f"log_{c}": log[c] for c in log} if points is None else {"points": points}

        empty = dict.fromkeys(["bin", "rows", "rate", "woe", "information_value"])
        base = {"feature": "(base)", **empty, **amounts(self.base_points, self.base_log)}
        return [base] + [
            {"feature": table.name, "bin": " and ".join(line.bins), "rows": line.rows}
            | {"rate": line.rate, "woe": line.woe, "information_value": table.information_value}
            | amounts(line.points, line.log)
            for table in self.tables
            for line in table.lines
        ]


class Summand(NamedTuple):
    """A line of one row's sum: a `feature` or a pair, its `value` and `bin`, and the points."""

    feature: str
    value: str | None
    bin: str | None
    points: int


def printed_card(model: TrainedModel) -> PrintedCard | None:
    """Describe the card of a model that has one."""
    if (card := model.family.card(model.learned)) is None:
        return None
    classes, points = model.schema.classes, model.points
    focus = classes[model.task.focus]
    by_table = points.tables if points else [None] * len(card.tables)
    tables = [_printed(model, table, cells) for table, cells in zip(card.tables, by_table)]
    order = ranking(np.array([table.information_value for table in tables]))
    tables = sorted((tables[i] for i in order), key=lambda table: len(table.features))
    if points is None:
        return PrintedCard(focus, None, None, dict(zip(classes, card.base.tolist())), tables)
    scale = {name: getattr(points.scale, name) for name in ("base", "odds", "double")}
    base = points.scale.logs(np.array(points.base - points.scale.even))
    return PrintedCard(focus, scale, points.base, dict(zip(classes, base.tolist())), tables)


def _printed(model: TrainedModel, table: CardTable, points: Array | None) -> PrintedTable:
    rows, of_class = table.counts.sum(axis=-1), table.counts[..., model.task.focus]
    counts = np.array([rows - of_class, of_class]).clip(0)
    totals = counts.reshape(2, -1).sum(axis=1).reshape(2, *[1] * rows.ndim)
    others, own = ratio(counts + HALF_ROW * (counts.min(axis=0) == 0), totals, 1.0)
    woe = np.log(others / own) * (rows > 0)
    logs = table.logs if points is None or not model.points else model.points.scale.logs(points)
    axes = [_printed_lines(model, bins) for bins in table.bins]
    lines = [
        CardLine(
            bins=tuple(axis[i][0] for axis, i in zip(axes, cell)),
            rows=float(rows[cell]),
            rate=float(of_class[cell] / rows[cell]) if rows[cell] else None,
            woe=float(woe[cell]) if rows[cell] else None,
            points=None if points is None else int(points[cell]),
            log=dict(zip(model.schema.classes, logs[cell].tolist())),
            values=tuple(axis[i][1] for axis, i in zip(axes, cell)),
        )
        for cell in itertools.product(*axes)
        if rows[cell] or len(axes) == 1
    ]
    direction = model.task.directions.get(table.features[0])
    return PrintedTable(
        features=tuple(model.task.names[j] for j in table.features),
        information_value=float(((others - own) * woe).sum()),
        monotone=None if direction is None else "up" if direction > 0 else "down",
        cuts=[None if (c := _cuts(model, b)) is None else c.tolist() for b in table.bins],
        lines=lines,
    )


def _printed_lines(model: TrainedModel, bins: Bins) -> dict[int, tuple[str, list[str] | None]]:
    """Give the label and any values of each line of a feature, in the order of printing."""
    column, cuts = model.schema.features[bins.feature], _cuts(model, bins)
    if cuts is not None:
        seen = model.learned.stats.histograms.get(bins.feature)
        has_times = column.type == "date" and seen is not None and bool((seen.values % 1).any())
        ranges = {i: (label, None) for i, label in enumerate(_ranges(column, cuts, has_times), 1)}
        return {**ranges, 0: (MISSING_BIN, None)}
    assert bins.groups is not None
    members: list[list[str]] = [[] for _ in range(bins.size + 1)]
    for code in model.task.orders.get(bins.feature, range(len(column.values))):
        members[bins.groups[code]].append(column.values[code])
    groups = {i: (value_list(values), values) for i, values in enumerate(members[:-1], 1) if values}
    return {**groups, 0: (MISSING_BIN, None), bins.size + 1: (NEUTRAL_BIN, None)}


def value_list(values: Sequence[str]) -> str:
    """List a bin's values, with quotes around one that could be taken for two.

    >>> value_list(["rent", "own, with a loan"])
    'rent, “own, with a loan”'
    """
    return ", ".join(f"“{value}”" if ", " in value else value for value in values)


def _ranges(column: Column, cuts: Array, has_times: bool = False) -> list[str]:
    """Name the bins between cuts, with every digit of each cut.

    >>> _ranges(Column("age", "number"), np.array([30, 45.5]))
    ['≤ 30', '> 30, ≤ 45.5', '> 45.5']
    """
    edges = [column.show(cut) for cut in cuts.tolist()]
    if column.type == "number":  # but a time of day stays as it is shown
        edges = [edge if ":" in edge else f"{cut:z.15g}" for edge, cut in zip(edges, cuts.tolist())]
    edges = [edge + " 00:00" * (has_times and ":" not in edge) for edge in edges]
    inner = [f"> {low}, ≤ {high}" for low, high in itertools.pairwise(edges)]
    return [f"≤ {edges[0]}", *inner, f"> {edges[-1]}"] if edges else ["any value"]


def role_on_card(model: TrainedModel, j: int) -> str | None:
    """Say how a model's card uses a feature, or why it does not."""
    if (card := model.family.card(model.learned)) is None:
        return None
    if tables := [table for table in card.tables if j in table.features]:
        alone = len(tables[0].bins) == 1
        return counted(tables[0].bins[0].size, "bin") if alone else "only in a pair"
    if model.schema.features[j].type == "text":
        return "left out: a card has no table for words"
    return "left out: adds nothing" + " in its direction" * (j in model.task.directions)


def cuts_of(model: TrainedModel, j: int) -> Array | None:
    """Give the cuts of a number that a model bins: its card's, or else its coder's."""
    card = model.family.card(model.learned)
    own = [table.bins[0] for table in card.tables if table.features == (j,)] if card else []
    return _cuts(model, own[0]) if own else model.coder.cuts.get(j)


def _cuts(model: TrainedModel, bins: Bins) -> Array | None:
    """Give the cuts between a feature's bins, if it is a number, whether or not the user cut it."""
    if bins.groups is not None and bins.feature in model.coder.cuts:
        return model.coder.cuts[bins.feature][np.diff(bins.groups) > 0]
    return bins.cuts


def bin_labels(model: TrainedModel, coded: Rows) -> dict[int, list[str]]:
    """Name each row's bin in each feature that has a table of its own between cuts."""
    card, labels = model.family.card(model.learned), {}
    for table in card.tables if card else ():
        if len(table.bins) == 1 and table.bins[0].cuts is not None:
            lines = _printed_lines(model, table.bins[0])
            labels[table.features[0]] = [lines[i][0] for i in table.cells(coded).tolist()]
    return labels


def row_sums(
    model: TrainedModel, coded: Rows, cells: Sequence[Sequence[str | None]], scores: Sequence[int]
) -> list[list[Summand]]:
    """List the points that add up to each row's score. `cells` are its features' as typed."""
    card, points, names = model.family.card(model.learned), model.points, model.task.names
    assert card is not None and points is not None
    sums = [[Summand("(base)", None, None, points.base)] for _ in cells]
    for table, table_points in zip(card.tables, points.tables):
        axes, name = [_printed_lines(model, bins) for bins in table.bins], table.features
        lines = zip(*(bins.lines(coded).tolist() for bins in table.bins))
        for found, typed, cell in zip(sums, cells, lines):
            value = " and ".join(typed[j] or MISSING_BIN for j in name)
            label = " and ".join(axis[i][0] for axis, i in zip(axes, cell))
            feature = " and ".join(names[j] for j in name)
            found.append(Summand(feature, value, label, int(table_points[cell])))
    for found, score in zip(sums, scores):
        if rest := score - sum(summand.points for summand in found):
            found.append(Summand("(other priors)", None, None, rest))
    return sums


def points_lost(model: TrainedModel, points: Points, coded: Rows, focus: Array) -> dict[int, Array]:
    """Measure how far each feature's points lie from its best, towards each row's `focus`.

    For the card's own class these are the points lost. A pair's are shared by its features.
    """
    card, lost = model.family.card(model.learned), dict[int, Array]()
    for table, cells in zip(card.tables if card else (), points.tables):
        own = cells.take(table.cells(coded))
        shortfall = np.where(focus == points.scale.focus, cells.max() - own, own - cells.min())
        for j in table.features:
            lost[j] = lost.get(j, 0.0) + shortfall / len(table.features)
    return lost
