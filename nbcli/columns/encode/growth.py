"""Widening a model's schema, by the new classes, values and words of a table."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from nbcli.cells.keys import natural_order, number_text
from nbcli.columns.detect.labels import (
    are_most,
    counted_labels,
    no_labels,
    too_many_classes,
    warn_of_new_labels,
    warn_unlabelled,
)
from nbcli.columns.detect.matching import feature_columns, marks_for, target_column, tokenizer_for
from nbcli.columns.profile.categories import counted_values, is_read_as_numbers, synonyms
from nbcli.columns.profile.measures import Measure, Values, quoted
from nbcli.columns.profile.survey import survey
from nbcli.columns.profile.tokens import vocabulary
from nbcli.columns.schema import Column, Schema
from nbcli.core.arrays import Array
from nbcli.core.recoding import Recoding
from nbcli.settings import Settings
from nbcli.support import limits
from nbcli.support.errors import DataError, counted, listed, shown
from nbcli.support.messages import warn
from nbcli.tables.table import ParsedTable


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
