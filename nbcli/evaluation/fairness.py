"""How differently a model treats the groups of a column, as Fairlearn measures it."""

import math
from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from nbcli.core.arrays import Array, log, ratio
from nbcli.evaluation.metrics import Predictions
from nbcli.evaluation.proportions import (
    UNKNOWN,
    Z_95,
    Interval,
    design_effect,
    effective_size,
    wilson,
)

MIN_GROUP_ROWS = 30  # a group with fewer is too small to judge
MIN_RATE_ROWS = 10  # of the class, or of the others, for a group's recall or false positive rate


class Groups(NamedTuple):
    """Each row's place among the `values` of a `column`. None stands for an empty cell."""

    column: str
    values: Sequence[str | None]
    codes: Array


class Fairness(NamedTuple):
    """The ratio and the gaps between the groups of a `column`, for one class.

    `small` names, for each metric, the groups that have too few rows to take part in it.
    """

    column: str
    metrics: dict[str, float]
    intervals: dict[str, Interval]
    small: dict[str, list[str | None]]


def fairness(rows: Predictions, code: int, by: Groups, clusters: Array | None = None) -> Fairness:
    """Compare the groups' rates of being given the class with this code."""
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
