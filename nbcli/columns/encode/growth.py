"""Widening a model's schema, by the new classes, values and words of a table."""

from collections import Counter
from dataclasses import replace

from nbcli.cells.keys import natural_order, number_text
from nbcli.columns.categorical import UNSEEN, CategoryReader, label_synonyms
from nbcli.columns.detect.labels import (
    counted_labels,
    merged_labels,
    no_labels,
    too_many_classes,
    warn_unlabelled,
)
from nbcli.columns.detect.matching import feature_columns, marks_for, target_column, tokenizer_for
from nbcli.columns.encode.readers import category_reader
from nbcli.columns.profile.categories import counted_values
from nbcli.columns.profile.measures import Measure
from nbcli.columns.profile.survey import survey
from nbcli.columns.profile.tokens import vocabulary
from nbcli.columns.schema import Column, Schema
from nbcli.core.recoding import Recoding
from nbcli.settings import Settings
from nbcli.support import limits
from nbcli.support.errors import DataError, counted, listed, quoted, shown
from nbcli.support.messages import warn
from nbcli.tables.table import ParsedTable


def extend(
    schema: Schema, table: ParsedTable, settings: Settings, least_rows: int = 1
) -> tuple[Schema, Recoding]:
    """Add a table's new classes, values and words to a schema, and say how the old codes move.

    A category gains only the values that `least_rows` rows have, and an ordered one gains none.
    """
    names, target = feature_columns(schema, table), schema.target
    if not schema.latent:
        labels, new = _labels(schema, table, settings.em or None)
        new = list(
            merged_labels(target.name, Counter({x: labels[x] for x in new}), schema.case_sensitive)
        )
        target = _with_values(target, new, schema.case_sensitive)
        if len(target.values) > limits.CLASSES:
            raise too_many_classes(table, target.name)
        if _are_most(labels, new) and len(schema.classes) > 1:
            _warn_of_new_labels(table, schema, labels, new, "learns as new classes")
    features = (
        column if name is None else _extended(schema, table, name, column, least_rows)
        for column, name in zip(schema.features, names)
    )
    wider = replace(schema, target=target, features=tuple(features))
    return wider, schema.recoding_to(wider)


def _extended(
    schema: Schema, table: ParsedTable, name: str, column: Column, least_rows: int
) -> Column:
    marks = marks_for(schema, table)
    if column.type == "text":
        words = vocabulary(table, name, tokenizer_for(schema, marks, column))
        return column.including(words, schema.case_sensitive)
    if column.type != "category":
        if not column.constant:
            return column
        extent = Measure(table, name, column, marks).check()
        return replace(
            column, constant=not extent.gaps and (extent.low, extent.high) == column.span
        )
    reader = category_reader(schema, table, name, column)
    counts = counted_values(table, name, column, reader.numbers.marks, schema.case_sensitive)
    values = [value for value in counts if reader.code(value) == UNSEEN]
    is_same = not values and sum(counts.values()) == table.n_rows
    column = replace(column, constant=column.constant and is_same, used=column.used or bool(values))
    if column.ordered:  # a new level's place is not known
        return column
    values = [value for value in values if counts[value] >= least_rows]
    if values and column.matching == "number":
        Measure(table, name, column, marks).check()
        values = [number_text(reader.numbers.of_text(value) or 0) for value in values]
    wider = _with_values(column, values, schema.case_sensitive)
    if len(wider.values) > limits.CATEGORIES:
        raise DataError(
            f"{table.name}: column {shown(name)} would pass the limit of {limits.CATEGORIES:,} "
            "categories.",
            hint="Train anew, and name it in --ignore, --text or --continuous.",
        )
    was_too_few = column.matching == "number" or not (
        column.values or survey(table, name, marks).strays
    )
    if was_too_few and len(wider.values) > max(len(column.values), 2):
        warn(
            f"Column {shown(name)} had {counted(len(column.values), 'value')} in training, so it "
            f"stays a category, now of {len(wider.values):,} numbers. To model it as a number, "
            f"train anew with --continuous {quoted(name)}."
        )
    return wider


def _with_values(column: Column, values: list[str], case_sensitive: bool) -> Column:
    """Add values to a column. One with nothing new keeps its order."""
    wider = column.including(values, case_sensitive)
    return wider if len(wider.values) > len(column.values) else column


def _labels(schema: Schema, table: ParsedTable, em: bool | None) -> tuple[Counter[str], list[str]]:
    """Count the table's labels, and list those that are none of the model's classes."""
    name, case_sensitive = target_column(schema, table), schema.case_sensitive
    marks = schema.marks_of(schema.target, table.settings.missing)
    labels = counted_labels(table, name, marks, case_sensitive, schema.classes)
    warn_unlabelled(table, name, labels, em)
    reader = CategoryReader(schema.target, (), case_sensitive)
    same = label_synonyms(schema.target, labels, case_sensitive)
    return labels, natural_order(x for x in labels if x not in same and reader.exact(x) == UNSEEN)


def with_labels(schema: Schema, table: ParsedTable) -> Schema:
    """Add the labels that a model never saw to its schema, after the model's classes."""
    (labels, new), name = _labels(schema, table, None), target_column(schema, table)
    if not labels:
        raise no_labels(table, name, "Rows with no labels can be predicted, but not evaluated.")
    if len(new) == len(labels):
        found, classes = (listed(list(map(shown, side)), 5) for side in (new, schema.classes))
        raise DataError(
            f"{table.name} has only labels that the model never saw: {found} in column "
            f"{shown(name)}, while its classes are {classes}.",
            hint="Write the labels as they were in training.",
        )
    if new:
        _warn_of_new_labels(table, schema, labels, new, "gets wrong")
    return replace(schema, target=replace(schema.target, values=(*schema.classes, *new)))


def _are_most(labels: Counter[str], new: list[str]) -> bool:
    return bool(new) and 2 * sum(labels[label] for label in new) >= labels.total()


def _warn_of_new_labels(
    table: ParsedTable, schema: Schema, labels: Counter[str], new: list[str], consequence: str
) -> None:
    examples = listed([f"{shown(label)} ({counted(labels[label], 'row')})" for label in new], 5)
    message = f"{table.name} has labels that the model never saw, and so {consequence}: {examples}."
    if _are_most(labels, new):
        classes = listed([shown(label) for label in schema.classes], 5)
        message += f" These are most of its rows. If they mean {classes}, write them that way."
    warn(message)
