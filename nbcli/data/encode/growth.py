"""Widening a model's schema, by the new values of a table or by another model's."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from nbcli.core.arrays import Array
from nbcli.core.recoding import Recoding
from nbcli.data.detect.labels import (
    are_most,
    counted_labels,
    no_labels,
    too_many_classes,
    warn_of_new_labels,
    warn_unlabelled,
)
from nbcli.data.detect.matching import feature_columns, marks_for, target_column, tokenizer_for
from nbcli.data.notation.keys import Names, natural_order, number_text
from nbcli.data.profile.categories import counted_values, is_read_as_numbers, say_synonyms, synonyms
from nbcli.data.profile.measures import Measure, Values, quoted
from nbcli.data.profile.survey import survey
from nbcli.data.profile.tokens import vocabulary
from nbcli.data.read.table import ParsedTable
from nbcli.data.schema import Column, Schema
from nbcli.settings import Settings, flag
from nbcli.support import limits
from nbcli.support.errors import DataError, NbcliError, counted, listed, shown
from nbcli.support.messages import warn


def extend(schema: Schema, table: ParsedTable, settings: Settings) -> tuple[Schema, Recoding]:
    """Add a table's new classes, values and words to a schema, and say how the old codes move."""
    marks, case_sensitive = marks_for(schema, table), schema.case_sensitive
    names = feature_columns(schema, table)
    target = schema.target
    if not schema.latent:
        name = target_column(schema, table)
        labels = counted_labels(table, name, marks, case_sensitive, schema.classes)
        warn_unlabelled(table, name, labels, settings.em or None)
        new = _new_values(target, labels, case_sensitive, is_target=True)
        target = _with_values(target, new, case_sensitive)
        if len(target.values) > limits.CLASSES:
            raise too_many_classes(table, name)
        if are_most(labels, new) and len(schema.classes) > 1:
            warn_of_new_labels(table, schema.target, labels, new, "learns as new classes")
    features = (
        column if name is None else _extended(schema, table, name, column)
        for column, name in zip(schema.features, names)
    )
    wider = replace(schema, target=target, features=tuple(features))
    return wider, schema.recoding_to(wider)


def _extended(schema: Schema, table: ParsedTable, name: str, column: Column) -> Column:
    marks = marks_for(schema, table)
    if column.type == "text":
        words = vocabulary(table, name, tokenizer_for(schema, table, column))
        return column.including(words, schema.case_sensitive)
    if column.type != "category":
        return column
    if is_read_as_numbers(table, name, column, marks):
        measure = Measure(table, name, column, marks)
        measure.extent()
        numbers = np.unique(np.concatenate(list(measure.scan(_distinct_numbers))))
        values = [number_text(number) for number in numbers.tolist()]
    else:
        counts = counted_values(table, name, column, marks, schema.case_sensitive)
        values = _new_values(column, counts, schema.case_sensitive, is_target=False)
        if column.matching == "number":  # its other cells are true and false
            values = []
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


def _distinct_numbers(parts: Values) -> Array:
    """Collect a column's distinct numbers, up to one more than a category may have."""
    numbers = np.empty(0)
    for values, _ in parts:
        numbers = np.union1d(numbers, values[~np.isnan(values)])[: limits.CATEGORIES + 1]
    return numbers


def _new_values(
    column: Column, values: Collection[str], case_sensitive: bool, is_target: bool
) -> list[str]:
    """Pick out the values that are none of the column's, however these are spelt."""
    known = set(column.keys(case_sensitive))
    same = synonyms(column, values, case_sensitive, is_target)
    return natural_order(
        value
        for value in values
        if value not in same and column.key(value, case_sensitive) not in known
    )


def _with_values(column: Column, values: list[str], case_sensitive: bool) -> Column:
    """Add values to a column. One with nothing new keeps its order."""
    wider = column.including(values, case_sensitive)
    return wider if len(wider.values) > len(column.values) else column


def with_labels(schema: Schema, table: ParsedTable) -> Schema:
    """Add the labels that a model never saw to its schema, after the model's classes."""
    name = target_column(schema, table)
    labels = counted_labels(
        table, name, marks_for(schema, table), schema.case_sensitive, schema.classes
    )
    if not labels:
        raise no_labels(table, name, "Rows with no labels can be predicted, but not evaluated.")
    warn_unlabelled(table, name, labels, None)
    new = _new_values(schema.target, labels, schema.case_sensitive, is_target=True)
    if len(new) == len(labels):
        found, classes = (listed(list(map(shown, side)), 5) for side in (new, schema.classes))
        raise DataError(
            f"{table.name} has only labels that the model never saw: {found} in column "
            f"{shown(name)}, while its classes are {classes}.",
            hint="Write the labels as they were in training.",
        )
    if new:
        warn_of_new_labels(table, schema.target, labels, new, "gets wrong")
    return replace(schema, target=replace(schema.target, values=(*schema.classes, *new)))


def unite(a: Schema, b: Schema) -> tuple[Schema, Recoding, Recoding]:
    """Join the classes, values and words of two schemas, and say how the codes of each move."""
    for setting in ("case_sensitive", "ngrams", "char_ngrams"):
        if (first := getattr(a, setting)) != (second := getattr(b, setting)):
            raise NbcliError(
                f"The models differ in {setting}: {first} and {second}.",
                hint=f"Train them with the same {flag(setting)}.",
            )
    if not a.is_target(b.target.name):
        raise NbcliError(
            f"The models differ in their target: {shown(a.target.name)} and "
            f"{shown(b.target.name)}.",
            hint="Train them with the same --target.",
        )
    pairs = Names(b.names, a.case_sensitive).pair(a.names)
    paired = set(pairs.values())
    lone = [n for n in a.names if n not in pairs] + [n for n in b.names if n not in paired]
    lone += [name for name, other in zip(a.names, b.names) if pairs.get(name) != other]
    if lone:
        raise NbcliError(
            f"Column {shown(lone[0])} is a feature of one model but not of the other.",
            hint="Train them on the same columns: --ignore leaves one out.",
        )
    respelt = (_respelt(y, x, a.case_sensitive, False) for x, y in zip(a.features, b.features))
    b = replace(
        b, target=_respelt(b.target, a.target, a.case_sensitive, True), features=tuple(respelt)
    )
    features = (_united(x, y, a.case_sensitive) for x, y in zip(a.features, b.features))
    both = replace(
        a,
        target=a.target.including(b.classes, a.case_sensitive),
        features=tuple(features),
        missing=tuple(dict.fromkeys(a.missing + b.missing)),
    )
    return both, a.recoding_to(both), b.recoding_to(both)


def _respelt(column: Column, like: Column, case_sensitive: bool, is_target: bool) -> Column:
    """Spell a column's values as another column does, where they are the same. Codes stay."""
    if not column.type == like.type == "category":
        return column
    same = synonyms(like, column.values, case_sensitive, is_target)
    values = tuple(same.get(value, value) for value in column.values)
    if not same or len(set(values)) < len(values):
        return column
    say_synonyms(like.name, same, is_target)
    return replace(column, values=values)


def _united(a: Column, b: Column, case_sensitive: bool) -> Column:
    name = shown(a.name)
    if a.type != b.type:
        setting = "continuous"
        if "text" in (a.type, b.type):
            setting = "text"
        elif any(column.values and column.matching != "number" for column in (a, b)):
            setting = "categorical"
        raise NbcliError(
            f"Column {name} is of type {a.type} in one model and {b.type} in the other.",
            hint=f"Train both with {flag(setting)} {name}.",
        )
    if {a.scale, b.scale} == {"fraction", "percent"}:
        raise NbcliError(
            f"Column {name} holds percentages in one model and fractions in the other.",
            hint="Write it the same way in both files.",
        )
    if a.separator != b.separator or a.matrix != b.matrix:
        raise NbcliError(
            f"Column {name} is split into words in another way in each model.",
            hint="Train both with the same --choices, on cells that are written the same way.",
        )
    if (a.scale == "duration") != (b.scale == "duration"):
        raise NbcliError(
            f"Column {name} holds durations in one model and plain numbers in the other.",
            hint="Write it the same way in both files.",
        )
    if a.unit and b.unit and a.unit != b.unit:
        raise NbcliError(
            f"Column {name} is in {a.unit} in one model and in {b.unit} in the other.",
            hint="Convert it in one of the files.",
        )
    # The stricter rule keeps apart all that either model kept apart.
    rules = [column.matching for column in (a, b) if column.values] or [a.matching]
    matching = min(rules, key=("typed", "loose", "number").index)
    scale = b.scale if a.scale == "fraction" or b.scale == "abbreviated" else a.scale
    merged = replace(a, matching=matching, scale=scale, unit=a.unit or b.unit)
    merged = replace(merged, date_order=a.date_order or b.date_order)
    return merged.including(b.values, case_sensitive)
