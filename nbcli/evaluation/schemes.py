"""The ways to fold a table: stratified, leave-one-out, by a column, by group and in time order."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nbcli.core.arrays import Array
from nbcli.data.encode.encoder import group_codes, time_values
from nbcli.data.read.table import ParsedTable
from nbcli.learning.folds import Split, splits, stratified
from nbcli.settings import Settings, changed, flag
from nbcli.support.errors import DataError, SpecError, counted, listed, shown
from nbcli.support.messages import notice, warn

LOO_ROWS = 20_000


@dataclass(frozen=True)
class Scheme:
    """For each repeat, each row's fold. Fold -1 is only trained on. `keys` are each row's group or
    time, where those made the folds."""

    name: str
    folds: list[Array]
    past_only: bool = False
    keys: Array | None = None

    @property
    def n_folds(self) -> int:
        """How many folds one repeat has."""
        return int(self.folds[0].max()) + 1

    def splits(self) -> Iterator[Split]:
        """Of each fold of each repeat."""
        for folds in self.folds:
            yield from splits(folds, self.past_only, self._homes(folds))

    def _homes(self, folds: Array) -> Array:
        """A row with no label is not tested, but is held out with its group or its time."""
        if self.keys is None or folds.min() >= 0:
            return folds
        tested = np.flatnonzero(folds >= 0)
        tested = tested[np.argsort(self.keys[tested])]
        place = self.keys[tested].searchsorted(self.keys, "right") - 1
        belongs = place >= 0 if self.past_only else self.keys[tested[place]] == self.keys
        return np.where(belongs, folds[tested[place]], -1)


def scheme_of(
    table: ParsedTable, labels: Array, classes: tuple[str, ...], settings: Settings
) -> Scheme:
    """The folds that the settings ask for. A row whose label is -1 is never tested."""
    columns = changed(settings, ["fold_column", "group_column", "time_column"])
    if len(columns) > 1:
        raise SpecError(f"{' and '.join(map(flag, columns))} cannot both make the folds.")
    usable, rng = labels >= 0, np.random.default_rng(settings.seed)
    own, repeats, keys = labels[usable], range(settings.repeats), None
    if settings.fold_column is not None:
        keys = group_codes(table, settings.fold_column)
        folds = [_ranks(keys[usable])]
        name = f"from the column {settings.fold_column}"
        if changed(settings, ["cv"]) and settings.cv != folds[0].max() + 1:
            warn("--cv has no effect: --fold-column makes the folds.")
    elif settings.group_column is not None:
        keys = group_codes(table, settings.group_column)
        groups = _ranks(keys[usable])
        n_folds = _how_many(settings, int(groups.max(initial=0)) + 1, "group")
        folds = [_by_group(groups, own, n_folds, rng) for _ in repeats]
        name = f"grouped by {settings.group_column}"
    elif settings.time_column is not None:
        keys = time_values(table, settings.time_column)
        times = keys[usable]
        n_folds = _how_many(settings, len(np.unique(times)) - 1, "later time")
        folds = [_ranks(np.sort(times).searchsorted(times) * (n_folds + 1) // len(times)) - 1]
        name = f"in the order of {settings.time_column}"
    elif settings.cv == "loo":
        folds, name = [np.arange(_how_many(settings, len(own), "row"))], "of one row each"
    else:
        n_folds = _how_many(settings, len(own), "row")
        folds, name = [stratified(own, n_folds, rng) for _ in repeats], "stratified"
        sizes = np.bincount(own, minlength=len(classes))
        if small := [f"{shown(c)} ({n})" for c, n in zip(classes, sizes) if 0 < n < n_folds]:
            notice(f"Some folds lack a class with fewer rows than folds: {listed(small)}.")
    if not len(own) or folds[0].min() == folds[0].max():
        raise DataError(f"{table.name} gives only one fold, so nothing is left to train on.")
    if len(folds) < settings.repeats:
        warn("--repeats has no effect: these folds are not drawn at random.")
    whole = np.full((len(folds), len(labels)), -1, np.int32)
    whole[:, usable] = folds
    return Scheme(name, list(whole), settings.time_column is not None, keys)


def _ranks(codes: Array) -> Array:
    return np.unique(codes, return_inverse=True)[1]


def _how_many(settings: Settings, most: int, unit: str) -> int:
    wanted = most if settings.cv == "loo" else settings.cv
    if wanted > most:
        notice(f"With {counted(most, unit)}, there can be only that many folds, not {wanted}.")
    if min(wanted, most) > LOO_ROWS:
        raise DataError(
            f"That would be {min(wanted, most):,} folds; the limit is {LOO_ROWS:,}.",
            hint="With so many rows, --cv 10 is as exact.",
        )
    return max(min(wanted, most), 1)


def _by_group(groups: Array, labels: Array, n_folds: int, rng: np.random.Generator) -> Array:
    """Whole groups, the largest first, each to the fold that has least of its main class."""
    sizes, k = np.bincount(groups), int(labels.max()) + 1
    main = np.zeros(len(sizes), np.intp)
    cells, counts = np.unique(groups * k + labels, return_counts=True)
    rising = cells[np.argsort(counts, kind="stable")]
    main[rising // k] = rising % k
    order = rng.permutation(len(sizes))
    order = order[np.argsort(-sizes[order], kind="stable")]
    large, rest = order[: 200 * n_folds], order[200 * n_folds :]
    folds, loads = np.zeros(len(sizes), np.intp), np.zeros((n_folds, k))
    for group in large:
        totals = loads.sum(axis=1)
        folds[group] = np.lexsort((totals, loads[:, main[group]], totals > 0))[0]
        loads[folds[group], main[group]] += sizes[group]
    folds[rest] = stratified(main[rest], n_folds, rng)
    return folds[groups]
