"""`evaluate --by`: the metrics within each value of a column, and the fairness between them."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from nbcli.cells.keys import key, missing_keys, natural_order, plain_number, without_zeros
from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array, log, ratio
from nbcli.core.binning import quantile_places
from nbcli.core.folds import ranks
from nbcli.evaluation.intervals import Intervals
from nbcli.evaluation.metrics import Predictions, measure
from nbcli.evaluation.proportions import (
    UNKNOWN,
    Z_95,
    Interval,
    design_effect,
    effective_size,
    wilson,
)
from nbcli.support.errors import DataError, shown
from nbcli.support.messages import notice
from nbcli.tables.table import ParsedTable

MAX_GROUPS = 1_000
MAX_NUMBERS_AS_GROUPS = 100  # a numeric column with more values is cut into bands
BANDS = 5
MIN_GROUP_ROWS = 30  # a group with fewer is too small to judge
MIN_RATE_ROWS = 10  # of the class, or of the others, for a group's recall or false positive rate


class Groups(NamedTuple):
    """Each row's place among the `values` of a `column`. None stands for an empty cell."""

    column: str
    values: Sequence[str | None]
    codes: Array


class Group(NamedTuple):
    """The rows that have one `value` in a `column`; None is an empty cell. `selected` is each
    decision's share of them. They are `small` if they are too few for their figures to say much."""

    column: str
    value: str | None
    rows: int
    small: bool
    metrics: dict[str, float]
    intervals: dict[str, Interval]
    selected: dict[str, float]


class Fairness(NamedTuple):
    """The ratio and the gaps between the groups of a `column`, for one class.

    `small` names, for each metric, the groups that have too few rows to take part in it.
    """

    column: str
    metrics: dict[str, float]
    intervals: dict[str, Interval]
    small: dict[str, list[str | None]]


def read_groups(table: ParsedTable, column: str, schema: Schema) -> Groups:
    """Read a column. Spellings of one value are one group, which takes the commonest."""
    pieces, counts = [cells.coded() for cells in table.pieces(column)], Counter[str]()
    for cells in pieces:
        counts.update(dict(zip(cells.words.to_pylist(), cells.counts.tolist())))
    gaps = missing_keys((*schema.missing, *table.settings.missing), table.case_sensitive)
    keys = {word: without_zeros(key(word, table.case_sensitive)) for word in counts}
    spellings = {keys[word]: word for word, _ in reversed(counts.most_common())}
    values = natural_order(word for folded, word in spellings.items() if folded not in gaps)
    places = {keys[word]: place for place, word in enumerate(values)}
    numbers = [plain_number(keys[word]) for word in values]
    if len(values) > MAX_NUMBERS_AS_GROUPS and None not in numbers:
        notice(f"Column {shown(column)} has {len(values):,} numbers, so --by takes bands.")
        bands, values = _bands(np.array(numbers), np.array([counts[w] for w in values]), values)
        places = dict(zip(places, bands.tolist()))
    if len(values) > MAX_GROUPS:
        raise DataError(
            f"Column {shown(column)} has {len(values):,} values, and the limit of --by is "
            f"{MAX_GROUPS:,}.",
            hint="Name a coarser column, such as a region or a month.",
        )
    codes = []
    for cells in pieces:
        lookup = [places.get(keys[word], len(values)) for word in cells.words.to_pylist()]
        codes.append(np.array(lookup, np.int16)[cells.codes])
    return Groups(column, [*values, None], np.concatenate(codes))


def _bands(numbers: Array, counts: Array, words: Sequence[str]) -> tuple[Array, list[str]]:
    """Put each distinct number in a band of about as many rows as the others, and name those."""
    order = np.argsort(numbers)
    places = quantile_places(counts[order], BANDS)
    ends = ((words[band[0]], words[band[-1]]) for band in np.split(order, places))
    names = [low if low == high else f"{low} to {high}" for low, high in ends]
    return places.searchsorted(np.argsort(order), "right"), names


def group_metrics(whole: Intervals, code: int, by: Groups) -> Iterator[Group]:
    """Measure each group that has rows, with the precision and the recall of one class."""
    policy, sought = whole.policy, whole.policy.classes[code]
    order, sizes = np.argsort(by.codes, kind="stable"), np.bincount(by.codes)
    for value, index in zip(by.values, np.split(order, sizes.cumsum()[:-1])):
        if not len(index):
            continue
        rows = whole.rows[index]
        metrics = measure(rows, policy, [f"precision:{sought}", f"recall:{sought}"])
        shares = np.bincount(rows.decisions, rows.weights, len(policy.decisions))
        selected = dict(zip(policy.decisions, (shares / shares.sum()).tolist()))
        clusters = None if whole.clusters is None else ranks(whole.clusters[index])
        ends = Intervals(rows, policy, whole.seed, clusters).around(metrics)
        yield Group(
            by.column, value, len(rows), len(rows) < MIN_GROUP_ROWS, metrics, ends, selected
        )


def fairness(rows: Predictions, code: int, by: Groups, clusters: Array | None = None) -> Fairness:
    """Compare the groups' rates of being given one class, as Fairlearn does."""
    column, values, groups = by
    found, sizes = Fairness(column, {}, {}, {}), np.bincount(groups)
    is_positive, is_selected = rows.labels == code, rows.decisions == code
    for name, among in (
        ("selection_ratio", np.ones(len(rows), bool)),
        ("recall_gap", is_positive),
        ("false_positive_gap", ~is_positive),
    ):
        weights = rows.weights * among
        judged = (sizes >= MIN_GROUP_ROWS) & (np.bincount(groups, among) >= MIN_RATE_ROWS)
        total, squares = np.bincount(groups, weights), np.bincount(groups, weights**2)
        means = ratio(np.bincount(groups, weights * is_selected), total)
        rates, n_rows = np.minimum(means[judged], 1.0), effective_size(total, squares)[judged]
        n_rows /= design_effect(weights * (is_selected - means[groups]), clusters)
        value, ends = math.nan, UNKNOWN
        if len(rates) > 1:
            value, ends = (_ratio if name == "selection_ratio" else _gap)(rates, n_rows)
        found.metrics[name], found.intervals[name] = value, ends
        found.small[name] = [values[i] for i in np.flatnonzero(~judged & (sizes > 0)).tolist()]
    return found


def _gap(rates: Array, n_rows: Array) -> tuple[float, Interval]:
    """Give the highest rate less the lowest."""
    return float(np.ptp(rates)), _widest_gap(rates, n_rows, np.asarray)


def _ratio(rates: Array, n_rows: Array) -> tuple[float, Interval]:
    """Give the lowest rate over the highest, which is a gap between their logs."""
    if not rates.any():
        return math.nan, UNKNOWN
    # A rate of zero has no log, so it counts as half a row.
    least, most = _widest_gap(np.maximum(rates, 0.5 / n_rows), n_rows, log)
    value = float(rates.min() / rates.max())
    return value, (min(math.exp(-most), value), max(math.exp(-least), value))


def _widest_gap(rates: Array, n_rows: Array, scale: Callable[[Array], Array]) -> Interval:
    """Bound the widest gap between two rates on a `scale`, by Newcombe's (1998) interval of each.

    Chance widens the widest of many gaps, so the lower bound holds for all pairs at once.
    """
    n_pairs, centres = len(rates) * (len(rates) - 1) // 2, scale(rates)
    bounds = []
    for side, z in (-1, NormalDist().inv_cdf(1 - 0.025 / n_pairs)), (1, Z_95):
        reaches = [np.abs(scale(end) - centres) for end in wilson(rates, n_rows, z)][::side]
        pairs = centres[:, None] - centres + side * np.hypot(reaches[1][:, None], reaches[0])
        np.fill_diagonal(pairs, 0.0)
        bounds.append(float(pairs.max()))
    return bounds[0], bounds[1]
