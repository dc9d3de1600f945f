"""The folds that the settings of `compare` ask for, and what to tell the user about them."""

from typing import NamedTuple

import numpy as np

from nbcli.columns.encode.ordering import group_codes, time_values
from nbcli.core.duplicates import Duplicates
from nbcli.core.folds import Plan, plan_folds, plan_given, ranks
from nbcli.core.rows import Rows
from nbcli.learning.dataset import Dataset
from nbcli.learning.folds import fold_keys
from nbcli.settings import Settings, changed
from nbcli.support.errors import DataError, SpecError, counted, listed, shown
from nbcli.support.messages import notice, warn
from nbcli.tables.table import ParsedTable

MAX_FOLDS = 20_000
ENOUGH_KNOWN_ROWS = 2_000
STRATIFIED = "stratified"


class Scheme(NamedTuple):
    """The plan of each repeat of a cross-validation. `name` says how the folds were made."""

    name: str
    plans: list[Plan]


def scheme_of(table: ParsedTable, data: Dataset, settings: Settings) -> Scheme:
    """Plan the folds of a table, whose encoded rows are `data`."""
    labels, groups, times = fold_keys(data, settings)
    known, rng = labels[labels >= 0], np.random.default_rng(settings.seed)
    if settings.fold_column is not None:
        if settings.grouping or settings.time_column:
            other = "--group-column" if settings.grouping else "--time-column"
            raise SpecError(f"--fold-column and {other} cannot both make the folds.")
        groups = group_codes(table, settings.fold_column)
        folds = ranks(groups[labels >= 0])
        n_folds = _within_limit(int(folds.max(initial=0)) + 1)
        if (entity := data.schema.entity) is not None:
            notice(f"--fold-column makes the tested folds, and may split {shown(entity)}.")
        if changed(settings, ["cv"]) and settings.cv != n_folds:
            warn("--cv has no effect: --fold-column makes the folds.")
        scheme = Scheme(
            f"from the column {settings.fold_column}", [plan_given(labels, folds, groups)]
        )
    else:
        name, units = [], {"row": len(known)}
        if settings.grouping is not None:
            groups = group_codes(table, settings.grouping)  # which refuses an empty cell
        if groups is not None:
            column = data.schema.group_column
            name.append(f"grouped by {column}" if column else "with copies together")
            units["group"] = len(np.unique(groups[labels >= 0]))
        if settings.time_column is not None:
            times = time_values(table, settings.time_column)  # which refuses an empty cell
            name.append(f"in the order of {settings.time_column}")
            units["later time"] = len(np.unique(times[labels >= 0])) - 1
        n_folds = _how_many(settings, *min(reversed(units.items()), key=lambda unit: unit[1]))
        is_fixed = settings.cv == "loo" or (times is not None and groups is None)
        repeats = range(bool(len(known)) * (1 if is_fixed else settings.repeats))
        scheme = Scheme(
            " and ".join(name) or ("of one row each" if is_fixed else STRATIFIED),
            [plan_folds(labels, n_folds, rng, groups, times) for _ in repeats],
        )
    if not (scheme.plans and all(plan.n_folds for plan in scheme.plans)):
        raise DataError(f"{table.name} gives only one fold, so nothing is left to train on.")
    sizes = zip(data.schema.classes, np.bincount(known))
    small = [f"{shown(label)} ({n})" for label, n in sizes if 0 < n < n_folds]
    if small and scheme.name == STRATIFIED:
        notice(f"Some folds lack a class with fewer rows than folds: {listed(small)}.")
    if len(scheme.plans) < settings.repeats:
        warn("--repeats has no effect: these folds are not drawn at random.")
    return scheme


def known_scheme(data: Dataset, settings: Settings, n_folds: int) -> Scheme:
    """Plan folds of further rows of the groups that are trained on, as few as will do."""
    labels, groups, times = fold_keys(data, settings)
    assert groups is not None
    plan = plan_folds(labels, n_folds, np.random.default_rng(settings.seed), None, times)
    return Scheme("of known entities", [plan.last(ENOUGH_KNOWN_ROWS).within(groups)])


def warn_of_counts(sample: Rows) -> None:
    """Warn that holding out the lines of a table of counts misleads."""
    if Duplicates(sample.labelled()).are_counts:
        warn(
            "This looks like a table of counts. A fold holds out whole lines, and so all the rows "
            "of a kind, which makes every model look worse than it is. Compare on a file with a "
            "line for each row."
        )


def _how_many(settings: Settings, unit: str, possible: int) -> int:
    wanted = possible if settings.cv == "loo" else settings.cv
    if wanted > possible:
        notice(f"With {counted(possible, unit)}, there can be only that many folds, not {wanted}.")
    return _within_limit(max(min(wanted, possible), 1))


def _within_limit(n_folds: int) -> int:
    if n_folds > MAX_FOLDS:
        raise DataError(
            f"That would be {n_folds:,} folds; the limit is {MAX_FOLDS:,}.",
            hint="With so many rows, --cv 10 is as exact.",
        )
    return n_folds
