"""The planner of folds: which rows to hold out, so that they are as new as future rows will be.

Every plan obeys one rule. A model is never trained on a row that shares a group with a tested row,
or that is as late as a tested row. Copies of a row are passed in as a group. A row whose label is
-1 is never tested, but the rule holds for it too.
"""

from dataclasses import replace

import numpy as np

from nbcli.core.arrays import Array
from nbcli.support.frozen import frozen

BALANCED_GROUPS_PER_FOLD = 200  # the largest groups are placed one by one, and the rest in turn


@frozen
class Plan:
    """The fold that tests each row, or -1 if none does, and each row's group and time."""

    folds: Array
    groups: Array | None = None
    times: Array | None = None

    @property
    def n_folds(self) -> int:
        """How many folds there are."""
        return int(self.folds.max(initial=-1)) + 1

    @property
    def tested(self) -> Array:
        """The indices of the tested rows, fold after fold."""
        return np.argsort(self.folds, kind="stable")[np.count_nonzero(self.folds < 0) :]

    def split(self, fold: int) -> tuple[Array, Array]:
        """Give the indices of the rows that a fold's model may be trained on, and of its own."""
        test, allowed = np.flatnonzero(self.folds == fold), self.folds != fold
        if self.groups is not None:
            allowed &= ~np.isin(self.groups, self.groups[test])
        if self.times is not None:
            allowed &= self.times < self.times[test].min()
        return np.flatnonzero(allowed), test

    def keeping(self, kept: Array) -> "Plan":
        """Keep only the folds that are marked, and number them afresh."""
        numbers = np.append(np.where(kept, kept.cumsum() - 1, -1), -1)
        return replace(self, folds=numbers.astype(self.folds.dtype)[self.folds])

    def within(self, groups: Array) -> "Plan":
        """Test only the rows that share one of these groups with their fold's training rows."""
        folds = self.folds.copy()
        for train, test in map(self.split, range(self.n_folds)):
            folds[test[~np.isin(groups[test], groups[train])]] = -1
        return replace(self, folds=folds).keeping(np.bincount(folds + 1)[1:] > 0)

    def last(self, n_rows: int) -> "Plan":
        """Keep as few of the last folds as test this many rows."""
        sizes = np.bincount(self.folds + 1)[1:]
        return self.keeping(sizes.sum() - sizes.cumsum() < n_rows)


def plan_folds(
    labels: Array,
    n_folds: int,
    rng: "np.random.Generator",
    groups: Array | None = None,
    times: Array | None = None,
) -> Plan:
    """Plan a cross-validation: stratified, of whole groups, or forward in time.

    With both groups and times, each fold tests its own groups from its own period on. A fold that
    would have nothing to train on is dropped, so there may be fewer than `n_folds`, or none.
    """
    known = labels >= 0
    if groups is not None:
        folds = _by_group(ranks(groups[known]), labels[known], n_folds, rng)
    elif times is None:
        folds = stratified(labels[known], n_folds, rng)
    if times is not None:
        # There is one more period than there are folds, since the first is only trained on.
        places = np.sort(times[known]).searchsorted(times[known])
        periods = ranks(places * (n_folds + 1) // len(places)) - 1
        folds = periods if groups is None else np.where(periods >= folds, folds, -1)
    return plan_given(labels, folds, groups, times)


def plan_holdout(
    labels: Array,
    share: float,
    rng: "np.random.Generator",
    groups: Array | None = None,
    times: Array | None = None,
) -> Plan:
    """Plan one fold of about a share of the rows: of each class, whole groups, or the latest.

    With both groups and times, it tests the latest rows of the groups that have no earlier ones,
    and of half of the groups that do. The earlier rows of the other half are trained on.
    """
    known = labels >= 0
    if times is not None:
        held = _first_share(ranks(-times[known]), share)
        if groups is not None:
            units = ranks(groups[known])
            spanning = rng.permutation(np.intersect1d(units[held], units[~held]))
            held &= ~np.isin(units, spanning[1::2])
    elif groups is not None:
        units = ranks(groups[known])
        held = _first_share(rng.permutation(units.max() + 1)[units], share)
    else:
        ticks = np.floor(np.arange(np.count_nonzero(known) + 1) * share + 0.5)
        held = (np.diff(ticks) > 0)[_places_by_class(labels[known], rng)]
    return plan_given(labels, np.where(held, 0, -1), groups, times)


def plan_given(
    labels: Array, folds: Array, groups: Array | None = None, times: Array | None = None
) -> Plan:
    """Plan the given `folds` of the labelled rows, less any with no row to test or to train on."""
    plan = Plan(np.full(len(labels), -1, np.int16), groups, times)
    plan.folds[labels >= 0] = folds
    sizes = np.bincount(folds + 1)[1:]
    kept = (sizes > 0) & (sizes < len(folds))
    if groups is not None and times is not None:
        for fold in np.flatnonzero(kept).tolist():
            kept[fold] = (labels[plan.split(fold)[0]] >= 0).any()
    return plan.keeping(kept)


def contiguous_folds(
    n_rows: int,
    n_folds: int,
    rng: "np.random.Generator",
    groups: Array | None = None,
    times: Array | None = None,
) -> tuple[Array, Array, Array]:
    """Order shuffled rows so that each fold is a slice, and the first rows are the ones to test.

    The unit that stays whole is a group, else a time, else a row. The latest units come first,
    where rows have times. Gives the order, and then in that order each row's fold and unit.
    """
    keys = groups if groups is not None else times
    if keys is None or keys.min() == keys.max():
        rows = np.arange(n_rows)
        return rows, rows * n_folds // n_rows, rows
    units = ranks(keys)
    units = rng.permutation(units.max() + 1)[units]
    if times is not None:
        starts = np.full(units.max() + 1, np.inf)
        np.minimum.at(starts, units, times)
        units = np.argsort(np.argsort(-starts, kind="stable"))[units]
    order = np.argsort(units, kind="stable")
    units = units[order]
    folds = units.searchsorted(units) * n_folds // n_rows
    if not folds[-1]:  # the last unit has nearly all the rows
        folds = (units == units[-1]).astype(np.intp)
    return order, folds, units


def stratified(labels: Array, n_folds: int, rng: "np.random.Generator") -> Array:
    """Give each row's fold. Classes are dealt out in turn, so folds differ by at most one row."""
    return _places_by_class(labels, rng) % n_folds


def ranks(values: Array) -> Array:
    """Number the distinct values from 0, in rising order."""
    return np.unique(values, return_inverse=True)[1]


def _places_by_class(labels: Array, rng: "np.random.Generator") -> Array:
    """Give each row's place when the rows are sorted by class, and shuffled within it."""
    shuffled, places = rng.permutation(len(labels)), np.empty(len(labels), np.int32)
    places[shuffled[np.argsort(labels[shuffled], kind="stable")]] = np.arange(len(labels))
    return places


def _first_share(units: Array, share: float) -> Array:
    """Mark the rows of the first units, as near to a share of all rows as leaves one unit out."""
    last = np.abs(np.bincount(units).cumsum() - share * len(units)).argmin()
    return units <= min(last, max(units.max() - 1, 0))


def _by_group(groups: Array, labels: Array, n_folds: int, rng: "np.random.Generator") -> Array:
    """Deal whole groups, the largest first, each to the fold that has least of its main class."""
    sizes, k = np.bincount(groups), int(labels.max()) + 1
    main = np.zeros(len(sizes), np.intp)
    cells, counts = np.unique(groups * k + labels, return_counts=True)
    rising = cells[np.argsort(counts, kind="stable")]
    main[rising // k] = rising % k
    order = rng.permutation(len(sizes))
    order = order[np.argsort(-sizes[order], kind="stable")]
    large, rest = np.split(order, [BALANCED_GROUPS_PER_FOLD * n_folds])
    folds, loads = np.zeros(len(sizes), np.intp), np.zeros((n_folds, k))
    for group in large:
        totals = loads.sum(axis=1)
        folds[group] = np.lexsort((totals, loads[:, main[group]], totals > 0))[0]
        loads[folds[group], main[group]] += sizes[group]
    folds[rest] = stratified(main[rest], n_folds, rng)
    return folds[groups]
