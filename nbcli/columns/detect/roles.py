"""Giving each column of a training table its role."""

from collections import Counter

from nbcli.cells.keys import key
from nbcli.columns.detect.kinds import Detector, Learner, file_marks
from nbcli.columns.detect.labels import (
    counted_labels,
    merged_labels,
    no_labels,
    refuse_measurement,
    too_many_classes,
    warn_unlabelled,
)
from nbcli.columns.detect.matching import require
from nbcli.columns.profile.categories import say_of_gaps
from nbcli.columns.profile.census import census
from nbcli.columns.profile.sentinels import warn_of_sentinels
from nbcli.columns.schema import Column, Schema, feature_order
from nbcli.settings import Settings, flag, replaced
from nbcli.support import limits
from nbcli.support.errors import DataError, SpecError, listed, quoted, shown
from nbcli.support.messages import notice, warn
from nbcli.tables.table import ParsedTable

_SINGLE_ROLES = {
    "weight": "weight", "fold_column": "folds", "group_column": "groups", "time_column": "time",
}  # fmt: skip


def detect(
    table: ParsedTable,
    settings: Settings,
    learner: Learner,
    partial: bool = False,
    warn_sentinels: bool = True,
) -> Schema:
    """Find the target, the features and the other roles. With `partial`, one class is enough."""
    aside = dict.fromkeys(table.match(settings.ignore, "ignore"), "ignored")
    kept = table.match(settings.keep, "keep")
    aside |= dict.fromkeys(kept, "kept")
    for setting, role in _SINGLE_ROLES.items():
        given = settings.grouping if role == "groups" else getattr(settings, setting)
        if given is not None:
            aside[table.find(given, setting)] = role
    target_name = _target_name(table, settings, aside)
    aside.pop(target_name or "", None)
    for name in table.names:
        may_lack = aside.get(name) in ("ignored", "kept") or (settings.em and name == target_name)
        if not may_lack:
            require(table, name)
    declared = _declared(table, settings)
    values = {table.find(name, "values"): more for name, more in (settings.values or {}).items()}
    more_classes = values.pop(target_name or "", ())
    names = [name for name in table.names if name != target_name and name not in aside]
    numeric = [name for name in names if declared.get(name, "continuous") == "continuous"]
    settings = replaced(settings, missing=file_marks(table, numeric, target_name, settings.missing))
    target = _target(table, target_name, settings, declared, more_classes, partial)
    features, ids = _features(Detector(table, settings, learner), names, declared, values)
    for column in features if warn_sentinels else ():
        warn_of_sentinels(table, column, column.name in declared)
    aside |= dict.fromkeys(ids, "ID")
    carried = {*kept, *ids}
    if not features:
        raise _no_features(table, aside)
    if not settings.no_header:
        _point_out_data_as_header(table, [target, *features])
    return Schema(
        target,
        tuple(sorted(features, key=lambda column: feature_order(column.name))),
        table.names,
        weight=None if settings.weight is None else table.find(settings.weight, "weight"),
        carried=tuple(name for name in table.names if name in carried),
        set_aside={name: aside[name] for name in table.names if name in aside},
        missing=settings.missing,
        case_sensitive=settings.case_sensitive,
        ngrams=settings.ngrams,
        char_ngrams=settings.char_ngrams,
    )


def _target_name(table: ParsedTable, settings: Settings, aside: dict[str, str]) -> str | None:
    if settings.target is not None:
        name = table.find(settings.target, "target")
        is_named = any(table.index.find(given) == name for given in settings.ignore)
        if is_named or aside.get(name) in _SINGLE_ROLES.values():
            raise SpecError(
                f"Column {shown(name)} cannot be both the target and set aside ({aside[name]}).",
                hint="Give it one role.",
            )
        return name
    if settings.classes is not None:
        return None
    for name in reversed(table.names):
        if _is_row_label(table, name):
            continue
        # Labels may be kept, to stand beside the predictions. A kept code is no target.
        if name not in aside or (
            aside[name] == "kept" and 2 * len(census(table, name)) <= table.n_rows
        ):
            return name
    raise _no_features(table, aside)


def _is_row_label(table: ParsedTable, name: str) -> bool:
    """Say whether a file itself marks a column as its rows' names, as pandas does its index."""
    return any(name in origin.ids for origin in table.origins)


def _declared(table: ParsedTable, settings: Settings) -> dict[str, str]:
    """Find the setting that gives each column its type, if any. A name beats a pattern."""
    found: dict[str, tuple[bool, str]] = {}
    for setting in ("categorical", "continuous", "text", "choices"):
        for pattern in getattr(settings, setting):
            exact = table.index.find(pattern) is not None
            for name in table.match([pattern], setting):
                was_exact, other = found.setdefault(name, (exact, setting))
                if exact == was_exact and other != setting:
                    raise SpecError(
                        f"Column {shown(name)} is named by both {flag(other)} and {flag(setting)}.",
                        hint="Give it one type.",
                    )
                found[name] = max(found[name], (exact, setting))
    labelled = {
        name: "categorical" for origin in table.origins for name in origin.categorical - origin.ids
    }
    return labelled | {name: setting for name, (_, setting) in found.items()}


def _target(
    table: ParsedTable,
    name: str | None,
    settings: Settings,
    declared: dict[str, str],
    more: tuple[str, ...],
    partial: bool,
) -> Column:
    labels: Counter[str] = Counter()
    if name is not None:
        if declared.get(name) != "categorical" and not more:
            refuse_measurement(table, name, settings.missing)
        marks = tuple(mark for mark in settings.missing if key(mark) not in map(key, more))
        labels = counted_labels(table, name, marks, settings.case_sensitive)
        say_of_gaps(name, labels)
        if declared.get(name) != "categorical":
            labels = merged_labels(name, labels, settings.case_sensitive)
    if settings.classes is not None and not labels:
        numbered = tuple(str(number + 1) for number in range(settings.classes))
        if name is None:
            notice("With --classes and no --target, no column is taken for the labels.")
            name = "class" if table.index.find("class") is None else "latent class"
        return Column(name, "category", numbered)
    assert name is not None
    if not labels:
        hint = "Name another with --target, or find latent classes with --em --classes N."
        raise no_labels(table, name, hint)
    target = Column(name, "category").including([*labels, *more], settings.case_sensitive)
    if len(target.values) > limits.CLASSES:
        raise too_many_classes(table, name)
    if len(target.values) < 2 and not partial:
        raise DataError(
            f"{table.name}: the target {shown(name)} has only one class, "
            f"{shown(target.values[0])}.",
            hint="Add rows of another class, or name the column to predict with --target.",
        )
    if (len(labels) >= 20 and 2 * len(labels) > table.n_rows) or len(labels) == table.n_rows >= 8:
        warn(
            f"The target {shown(name)} has {len(labels):,} classes in {table.n_rows:,} rows. If "
            "it is not the column to predict, name that with --target."
        )
    warn_unlabelled(table, name, labels, settings.em)
    return target


def _features(
    detector: Detector,
    names: list[str],
    declared: dict[str, str],
    values: dict[str, tuple[str, ...]],
) -> tuple[list[Column], list[str]]:
    """Type the features, and list the names of the IDs."""
    table, features, ids = detector.table, [], []
    for name in names:
        column: Column | None
        if declared.get(name) == "text":
            column = detector.text(name)
        elif declared.get(name) == "choices":
            column = detector.choices(name)
        elif declared.get(name) == "continuous":
            column, _ = detector.measured(name, detected=False)
        elif name in declared or name in values:
            column = detector.category(name, "typed" if name in declared else "loose")
        else:
            column = None if _is_row_label(table, name) else detector.detect(name)
        if column is None:
            ids.append(name)
            continue
        if name in values and column.type not in ("category", "text"):
            message = f"--values names {shown(name)}, which --continuous makes a number."
            raise SpecError(message, "Only categories and texts have values.")
        features.append(detector.with_values(column, values.get(name)))
    for name in ids:
        why = "names the file's rows" if _is_row_label(table, name) else "looks like an ID"
        notice(
            f"Column {shown(name)} {why}, so it is set aside and copied into the "
            f"predictions. To learn from it, pass --continuous or --categorical {quoted(name)}."
        )
    if empty := [shown(c.name) for c in features if c.type == "category" and not c.values]:
        notice(f"Empty in every row, and so of no effect: {listed(empty)}.")
    return features, ids


def _no_features(table: ParsedTable, aside: dict[str, str]) -> DataError:
    if len(table.names) == 1:
        advice = "--delimiter space" if " " in table.names[0] else "--delimiter"
        return DataError(
            f"{table.name} has only one column, {shown(table.names[0])}.",
            hint=f"It needs a target and a feature. If it has more columns, pass {advice}.",
        )
    roles = listed([f"{shown(name)} ({role})" for name, role in aside.items()])
    return DataError(
        f"{table.name} has no column left to learn from. Set aside: {roles}.",
        hint="To use an ID as a feature, name it in --continuous, --categorical or --text.",
    )


def _point_out_data_as_header(table: ParsedTable, columns: list[Column]) -> None:
    """Point out a header that is data, as it is if many names are among their column's values."""
    recurring = sum(column.name in column.values for column in columns if column.type == "category")
    if 2 * recurring >= len(columns) and table.origins[0].delimiter:
        notice(f"{table.name}: the header looks like data. If it is, pass --no-header.")
