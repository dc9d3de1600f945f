"""The ways to fold a table: stratified, leave-one-out, by a column, by group and in time order."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nbcli.columns.encode.ordering import group_codes, time_values
from nbcli.core.arrays import Array
from nbcli.core.duplicates import Duplicates
from nbcli.core.rows import Rows
from nbcli.learning.dataset import Dataset
from nbcli.learning.folds import Split, splits, stratified
from nbcli.settings import FOLDING, Settings, changed, flag
from nbcli.support.errors import DataError, SpecError, counted, listed, shown
from nbcli.support.messages import notice, warn
from nbcli.tables.table import ParsedTable

MAX_FOLDS = 20_000
REPEATS_SAMPLE_ROWS = 20_000  # that are looked at, to tell copies or a table of counts
STRATIFIED = "stratified"


@dataclass(frozen=True)
class Scheme:
    """Each row's fold, in each repeat. Fold -1 is only trained on. `keys` are each row's group or
    time, where those made the folds."""

    name: str
    folds: list[Array]
    past_only: bool = False
    keys: Array | None = None

    @classmethod
    def spread(
        cls, name: str, folds: list[Array], usable: Array, past_only: bool, keys: Array | None
    ) -> "Scheme":
        """Make a scheme from the folds of the `usable` rows alone."""
        whole = np.full((len(folds), len(usable)), -1, np.int16)
        whole[:, usable] = folds
        return cls(name, list(whole), past_only, keys)

    @property
    def n_folds(self) -> int:
        """How many folds one repeat has."""
        return int(self.folds[0].max()) + 1

    @property
    def groups(self) -> Array | None:
        """Each row's group, if rows are held out by group."""
        return None if self.past_only else self.keys

    def splits(self, latest_first: bool = False) -> Iterator[Split]:
        """Yield the split of each fold of each repeat."""
        for folds in self.folds:
            yield from splits(folds, self.past_only, self._homes(folds), latest_first)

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
    """Make the folds that the settings ask for. A row whose label is -1 is never tested."""
    require_one_folding(settings)
    usable, rng = labels >= 0, np.random.default_rng(settings.seed)
    known, repeats, keys = labels[usable], range(settings.repeats), None
    if settings.fold_column is not None:
        keys = group_codes(table, settings.fold_column)
        folds = [_ranks(keys[usable])]
        name = f"from the column {settings.fold_column}"
        _refuse_too_many(int(folds[0].max(initial=0)) + 1)
        if changed(settings, ["cv"]) and settings.cv != folds[0].max() + 1:
            warn("--cv has no effect: --fold-column makes the folds.")
    elif settings.group_column is not None:
        keys = group_codes(table, settings.group_column)
        groups = _ranks(keys[usable])
        n_folds = _how_many(settings, int(groups.max(initial=0)) + 1, "group")
        folds = [_by_group(groups, known, n_folds, rng) for _ in repeats]
        name = f"grouped by {settings.group_column}"
    elif settings.time_column is not None:
        keys = time_values(table, settings.time_column)
        times = keys[usable]
        folds = [_by_time(times, _how_many(settings, len(np.unique(times)) - 1, "later time"))]
        name = f"in the order of {settings.time_column}"
    elif settings.cv == "loo":
        folds, name = [np.arange(_how_many(settings, len(known), "row"))], "of one row each"
    else:
        n_folds = _how_many(settings, len(known), "row")
        folds, name = [stratified(known, n_folds, rng) for _ in repeats], STRATIFIED
        sizes = np.bincount(known, minlength=len(classes))
        if small := [f"{shown(c)} ({n})" for c, n in zip(classes, sizes) if 0 < n < n_folds]:
            notice(f"Some folds lack a class with fewer rows than folds: {listed(small)}.")
    if not len(known) or folds[0].min() == folds[0].max():
        raise DataError(f"{table.name} gives only one fold, so nothing is left to train on.")
    if len(folds) < settings.repeats:
        warn("--repeats has no effect: these folds are not drawn at random.")
    return Scheme.spread(name, folds, usable, settings.time_column is not None, keys)


def require_one_folding(settings: Settings) -> None:
    """Refuse more than one of the fold, group and time columns."""
    if len(columns := changed(settings, FOLDING)) > 1:
        raise SpecError(f"{' and '.join(map(flag, columns))} cannot both make the folds.")


def inner_scheme(data: Dataset, settings: Settings, n_folds: int) -> Scheme:
    """Fold training rows by the group or time that they carry, or else by class."""
    labels, keys = labels_and_keys(data)
    usable, rng = labels >= 0, np.random.default_rng(settings.seed)
    past_only = keys is not None and settings.group_column is None
    if keys is None:
        folds = stratified(labels[usable], n_folds, rng)
    elif past_only:
        folds = _by_time(keys[usable], n_folds)
    else:
        folds = _by_group(_ranks(keys[usable]), labels[usable], n_folds, rng)
    if folds.min() == folds.max():
        what = "row" if keys is None else "time" if past_only else "group"
        raise DataError(f"There is only one {what}, so none can be held out.")
    return Scheme.spread("", [folds], usable, past_only, keys)


def holdout_scheme(data: Dataset, settings: Settings, share: float) -> Scheme:
    """Make one fold of about a share of the rows: the latest, whole groups, or of each class."""
    labels, keys = labels_and_keys(data)
    usable, rng = labels >= 0, np.random.default_rng(settings.seed)
    past_only = keys is not None and settings.group_column is None
    if keys is None:
        order = rng.permutation(np.count_nonzero(usable))
        order = order[np.argsort(labels[usable][order], kind="stable")]
        held, name = np.empty(len(order), bool), "at random from each class"
        held[order] = np.diff(np.floor(np.arange(len(order) + 1) * share + 0.5)) > 0
    else:
        units = _ranks(keys[usable])
        places = units.max() - units if past_only else rng.permutation(units.max() + 1)[units]
        last = np.abs(np.bincount(places).cumsum() - share * len(places)).argmin()
        held = places <= min(last, max(places.max() - 1, 0))
        name = f"in whole groups of {settings.group_column}"
        name = f"as the latest by {settings.time_column}" if past_only else name
    if held.all() or not held.any():
        what = "train on" if held.any() else "test on"
        raise DataError(f"--holdout {share:g} leaves no rows to {what}, taken {name}.")
    return Scheme.spread(name, [np.where(held, 0, -1)], usable, past_only, keys)


def labels_and_keys(data: Dataset) -> tuple[Array, Array | None]:
    """Read each row's label, -1 if the row does not count, and its group or time."""
    labels, keys = zip(*data.map(_label_and_key, "Reading"))
    return np.concatenate(labels), None if keys[0] is None else np.concatenate(keys)


def _label_and_key(rows: Rows) -> tuple[Array, Array | None]:
    return np.where(rows.usable, rows.labels, -1), rows.keys


def remark_on_repeats(sample: Rows, scheme: Scheme) -> None:
    """Say where holding out single lines misleads: among copies, or in a table of counts."""
    rows = sample.labelled()
    if len(rows) and scheme.keys is None and Duplicates(rows).copies is not None:
        notice(
            "Many rows are copies of others, as after oversampling. A copy in another fold gives "
            "the answer away, so unless new rows will repeat these too, remove the copies and "
            "give the rows a --weight."
        )
    if len(rows) and Duplicates(rows).are_counts:
        warn(
            "This looks like a table of counts. A fold holds out whole lines, and so all the rows "
            "of a kind, which makes every model look worse than it is. Compare on a file with a "
            "line for each row."
        )


def _ranks(codes: Array) -> Array:
    return np.unique(codes, return_inverse=True)[1]


def _how_many(settings: Settings, possible: int, unit: str) -> int:
    wanted = possible if settings.cv == "loo" else settings.cv
    if wanted > possible:
        notice(f"With {counted(possible, unit)}, there can be only that many folds, not {wanted}.")
    _refuse_too_many(min(wanted, possible))
    return max(min(wanted, possible), 1)


def _refuse_too_many(n_folds: int) -> None:
    if n_folds > MAX_FOLDS:
        raise DataError(
            f"That would be {n_folds:,} folds; the limit is {MAX_FOLDS:,}.",
            hint="With so many rows, --cv 10 is as exact.",
        )


def _by_time(times: Array, n_folds: int) -> Array:
    """Cut the rows into one more stretch than there are folds. The first is only trained on."""
    return _ranks(np.sort(times).searchsorted(times) * (n_folds + 1) // len(times)) - 1


def _by_group(groups: Array, labels: Array, n_folds: int, rng: np.random.Generator) -> Array:
    """Deal whole groups, the largest first, each to the fold that has least of its main class."""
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
