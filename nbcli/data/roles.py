"""Giving each column its role, for a new model or for one that meets more rows."""

from dataclasses import replace

import numpy as np

from nbcli import limits
from nbcli.core.recoding import Recoding
from nbcli.data.categories import counted_values
from nbcli.data.census import census
from nbcli.data.keys import key, natural_order, number_text
from nbcli.data.kinds import Detector
from nbcli.data.labels import (
    counted_labels,
    no_labels,
    refuse_measurement,
    too_many_classes,
    warn_unlabelled,
)
from nbcli.data.matching import feature_columns, marks_for, require, target_column, tokenizer_for
from nbcli.data.measures import Measure, quoted
from nbcli.data.schema import Column, Schema, feature_order
from nbcli.data.survey import survey
from nbcli.data.table import Table
from nbcli.data.tokens import vocabulary
from nbcli.errors import DataError, SpecError, counted, listed, shown
from nbcli.messages import notice, warn
from nbcli.settings import Settings, flag

_SINGLE_ROLES = {
    "weight": "weight", "fold_column": "folds", "group_column": "groups", "time_column": "time",
}  # fmt: skip


def detect(table: Table, settings: Settings, partial: bool = False) -> Schema:
    """The target, the features and the other roles. With `partial`, one class is enough."""
    aside = dict.fromkeys(table.match(settings.ignore, "ignore"), "ignored")
    kept = table.match(settings.keep, "keep")
    aside |= dict.fromkeys(kept, "kept")
    for setting, role in _SINGLE_ROLES.items():
        if (given := getattr(settings, setting)) is not None:
            aside[table.find(given, setting)] = role
    name = _target_name(table, settings, aside)
    aside.pop(name or "", None)
    for own in table.names:
        if aside.get(own) not in ("ignored", "kept") and not (settings.em and own == name):
            require(table, own)
    declared = _declared(table, settings)
    values = {table.find(own, "values"): more for own, more in (settings.values or {}).items()}
    target = _target(table, name, settings, declared, values.pop(name or "", ()), partial)
    names = [own for own in table.names if own != name and own not in aside]
    features, ids = _features(Detector(table, settings), names, declared, values)
    aside |= dict.fromkeys(ids, "ID")
    carried = {*kept, *ids}
    if not features:
        raise _no_features(table, aside)
    if not settings.no_header:
        _remark_on_header(table, [target, *features])
    return Schema(
        target,
        tuple(sorted(features, key=lambda column: feature_order(column.name))),
        table.names,
        weight=None if settings.weight is None else table.find(settings.weight, "weight"),
        carried=tuple(own for own in table.names if own in carried),
        set_aside={own: aside[own] for own in table.names if own in aside},
        missing=settings.missing,
        case_sensitive=settings.case_sensitive,
        ngrams=settings.ngrams,
        char_ngrams=settings.char_ngrams,
    )


def _target_name(table: Table, settings: Settings, aside: dict[str, str]) -> str | None:
    if settings.target is not None:
        name = table.find(settings.target, "target")
        is_named = any(table.index.find(own) == name for own in settings.ignore)
        if is_named or aside.get(name) in _SINGLE_ROLES.values():
            raise SpecError(
                f"Column {shown(name)} cannot be both the target and set aside ({aside[name]}).",
                hint="Give it one role.",
            )
        return name
    if settings.classes is not None:
        return None
    for name in reversed(table.names):
        # Labels may be kept, to stand beside the predictions. A kept code is no target.
        if name not in aside or (
            aside[name] == "kept" and 2 * len(census(table, name)) <= table.n_rows
        ):
            return name
    raise _no_features(table, aside)


def _declared(table: Table, settings: Settings) -> dict[str, str]:
    """The setting that gives each column its type, where one does. A name beats a pattern."""
    found: dict[str, tuple[bool, str]] = {}
    for setting in ("categorical", "continuous", "text"):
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
    labelled = {name: "categorical" for origin in table.origins for name in origin.categorical}
    return labelled | {name: setting for name, (_, setting) in found.items()}


def _target(
    table: Table,
    name: str | None,
    settings: Settings,
    declared: dict[str, str],
    more: tuple[str, ...],
    partial: bool,
) -> Column:
    labels: dict[str, int] = {}
    if name is not None:
        if declared.get(name) != "categorical" and not more:
            refuse_measurement(table, name, settings.missing)
        labels = counted_labels(table, name, settings.missing, settings.case_sensitive)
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
    if len(labels) >= 20 and 2 * len(labels) > table.n_rows:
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
    """The features, and the names of the IDs."""
    table, features, ids = detector.table, [], []
    for name in names:
        column: Column | None
        if declared.get(name) == "text":
            column = detector.text(name)
        elif declared.get(name) == "continuous":
            column, _ = detector.measured(name, survey(table, name, detector.marks), detected=False)
        elif name in declared or name in values:
            column = detector.category(name, "typed" if name in declared else "loose")
        else:
            column = detector.detect(name)
        if column is None:
            ids.append(name)
            continue
        if name in values and column.type not in ("category", "text"):
            message = f"--values names {shown(name)}, which --continuous makes a number."
            raise SpecError(message, "Only categories and texts have values.")
        if name in values:
            case_sensitive = detector.settings.case_sensitive
            more = values[name]
            if column.type == "text":
                more = tuple(key(word, case_sensitive) for word in more)
            column = column.including(more, case_sensitive)
        features.append(column)
    for name in ids:
        notice(
            f"Column {shown(name)} looks like an ID, so it is set aside and copied into the "
            f"predictions. To learn from it, pass --continuous or --categorical {quoted(name)}."
        )
    if empty := [shown(c.name) for c in features if c.type == "category" and not c.values]:
        notice(f"Empty in every row, and so of no effect: {listed(empty)}.")
    return features, ids


def _no_features(table: Table, aside: dict[str, str]) -> DataError:
    if len(table.names) == 1:
        return DataError(
            f"{table.name} has only one column, {shown(table.names[0])}.",
            hint="It needs a target and a feature. If it has more columns, pass --delimiter.",
        )
    roles = listed([f"{shown(name)} ({role})" for name, role in aside.items()])
    return DataError(
        f"{table.name} has no column left to learn from. Set aside: {roles}.",
        hint="To use an ID as a feature, name it in --continuous, --categorical or --text.",
    )


def _remark_on_header(table: Table, columns: list[Column]) -> None:
    """Where the first row is data, many names are among their own column's values."""
    recurring = sum(column.name in column.values for column in columns if column.type == "category")
    if 2 * recurring >= len(columns) and table.origins[0].delimiter:
        notice(f"{table.name}: the header looks like data. If it is, pass --no-header.")


def extend(schema: Schema, table: Table, settings: Settings) -> tuple[Schema, Recoding]:
    """The schema with a table's new classes, values and words, and how the old codes move."""
    marks, case_sensitive = marks_for(schema, table), schema.case_sensitive
    names = feature_columns(schema, table)
    target = schema.target
    if not schema.latent:
        name = target_column(schema, table)
        labels = counted_labels(table, name, marks, case_sensitive, schema.classes)
        warn_unlabelled(table, name, labels, settings.em or None)
        target = _with_values(target, list(labels), case_sensitive)
        if len(target.values) > limits.CLASSES:
            raise too_many_classes(table, name)
    features = (
        column if name is None else _extended(schema, table, name, column)
        for column, name in zip(schema.features, names)
    )
    wider = replace(schema, target=target, features=tuple(features))
    return wider, schema.recoding_to(wider)


def _extended(schema: Schema, table: Table, name: str, column: Column) -> Column:
    marks = marks_for(schema, table)
    if column.type == "text":
        words = vocabulary(table, name, tokenizer_for(schema, table))
        return column.including(words, schema.case_sensitive)
    if column.type != "category":
        return column
    if column.matching == "number":
        measure = Measure(table, name, column, marks)
        measure.extent()
        numbers = np.empty(0)
        for part, _ in measure.distinct():
            numbers = np.union1d(numbers, part[~np.isnan(part)])[: limits.CATEGORIES + 1]
        values = [number_text(number) for number in numbers.tolist()]
    else:
        values = list(counted_values(table, name, column, marks, schema.case_sensitive))
    wider = _with_values(column, values, schema.case_sensitive)
    if len(wider.values) > limits.CATEGORIES:
        raise DataError(
            f"{table.name}: column {shown(name)} would pass the limit of {limits.CATEGORIES:,} "
            "categories.",
            hint="Train anew, and name it in --ignore, --text or --continuous.",
        )
    found = survey(table, name, marks)
    was_too_few = column.matching == "number" or not (column.values or found.strays)
    if was_too_few and len(wider.values) > max(len(column.values), 2):
        warn(
            f"Column {shown(name)} had {counted(len(column.values), 'value')} in training, so it "
            f"stays a category, now of {len(wider.values):,} numbers. To model it as a number, "
            f"train anew with --continuous {quoted(name)}."
        )
    return wider


def _with_values(column: Column, values: list[str], case_sensitive: bool) -> Column:
    """A column with nothing new keeps its order."""
    wider = column.including(values, case_sensitive)
    return wider if len(wider.values) > len(column.values) else column


def with_labels(schema: Schema, table: Table) -> Schema:
    """The schema with the labels that its model never saw, after the model's own classes."""
    name = target_column(schema, table)
    labels = counted_labels(
        table, name, marks_for(schema, table), schema.case_sensitive, schema.classes
    )
    known = set(schema.target.keys(schema.case_sensitive))
    if not labels:
        raise no_labels(table, name, "Rows with no labels can be predicted, but not evaluated.")
    warn_unlabelled(table, name, labels, None)
    new = natural_order(own for own in labels if key(own, schema.case_sensitive) not in known)
    if new:
        examples = listed([f"{shown(own)} ({counted(labels[own], 'row')})" for own in new], 5)
        warn(f"{table.name} has labels that the model never saw, and so gets wrong: {examples}.")
    return replace(schema, target=replace(schema.target, values=(*schema.classes, *new)))
