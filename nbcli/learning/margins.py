"""Whether new rows look like the training rows, judged by the counts that a model holds."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nbcli.core.arrays import Array, ratio
from nbcli.core.rows import Domain, Rows
from nbcli.core.statistics import CountingPlan, Statistics
from nbcli.learning.model import TrainedModel
from nbcli.support.errors import listed, shown
from nbcli.support.messages import notice, warn

LEAST_ROWS = 30
MOVED_SHARE = 0.25  # of the rows, beyond twice what chance would move
MOVED_MEAN = 0.6  # training standard deviations, beyond three standard errors
SPREAD_RATIO = 4.0
SAMPLE_ROWS = 20_000  # that are looked at in a large chunk


def margins(rows: Rows, domain: Domain) -> Statistics:
    """Each coded feature's distribution, with all rows in one class."""
    if len(rows) >= 2 * SAMPLE_ROWS:
        rows = rows[np.sort(np.random.default_rng(0).integers(len(rows), size=SAMPLE_ROWS))]
    counts = domain.of_kind("count")
    plan = CountingPlan(
        domain.of_kind("discrete"), tallies=counts, moments=domain.of_kind("number")
    )
    together = Rows(rows.columns, np.zeros(len(rows), np.int8), rows.weights)
    return Statistics.count(together, replace(domain, n_classes=1), plan)


def warn_of_drift(model: TrainedModel, new: Statistics, weighted: bool) -> None:
    """Warn of the columns whose distribution in the new rows' `margins` is far from training's.

    If only the training rows were `weighted`, that may be the cause, so it is a notice.
    """
    if new.n_rows < LEAST_ROWS or model.learned.stats.n_rows < LEAST_ROWS:
        return
    found = [f"{shown(model.schema.features[j].name)} ({how})" for j, how in _drifted(model, new)]
    message = f"These columns have drifted far from the training data: {listed(found, 6)}."
    if found and model.schema.weight is not None and not weighted:
        notice(f"{message} That may only be because the training rows were weighted.")
    elif found:
        warn(message)


def _drifted(model: TrainedModel, new: Statistics) -> Iterator[tuple[int, str]]:
    old = model.learned.stats
    tables = {j: (old.singles[j], own) for j, own in new.singles.items()}
    tables |= {j: (old.tallies[j].having, own.having) for j, own in new.tallies.items()}
    parents = (model.learned.parents or {}).values() if model.settings.em else ()
    filled = {j for own in parents for j in own}  # EM has left these no gaps to compare with
    for j, counts in tables.items():
        before, after = (
            _shares(own, (own if j in filled else stats.classes).sum())
            for own, stats in zip(counts, (old, new))
        )
        moved = np.abs(before - after).sum() / 2
        pooled = (before * old.n_rows + after * new.n_rows) / (old.n_rows + new.n_rows)
        variances = pooled * np.maximum(1 - pooled, 0) * (1 / old.n_rows + 1 / new.n_rows)
        if moved > MOVED_SHARE + 2 * np.sqrt(variances / (2 * math.pi)).sum():
            yield j, f"{moved:.0%} of the rows have moved to other values"
    for j in new.moments:
        if how := _moved(model, j, new):
            yield j, how


def _shares(counts: Array, total: Array) -> Array:
    """Each value's share of the rows, and lastly that of gaps and unseen values."""
    shares = ratio(counts.sum(axis=1), total)
    return np.append(shares, max(1 - shares.sum(), 0.0))


def _moved(model: TrainedModel, j: int, new: Statistics) -> str | None:
    stats, show = model.learned.stats, model.schema.features[j].show
    n, mean, variance = stats.moments[j].overall()
    weight, new_mean, new_variance = new.moments[j].overall()
    present = weight / new.classes.sum()
    if n / stats.classes.sum() - present > 2 * MOVED_SHARE:
        return f"{1 - present:.0%} missing"
    if (m := present * new.n_rows) < LEAST_ROWS or variance <= 0:
        return None
    error = math.sqrt(1 / m + 1 / stats.n_rows)
    if abs(new_mean - mean) > (MOVED_MEAN + 3 * error) * math.sqrt(variance):
        return f"its mean was {show(mean)} and is {show(new_mean)}"
    if new_variance > SPREAD_RATIO**2 * variance:
        return f"its spread is {math.sqrt(new_variance / variance):.0f} times as wide"
    return None
