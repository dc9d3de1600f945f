"""Training and updating from X and y, by the same jobs that the command line runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nbcli import api
from nbcli.cells import arrow
from nbcli.cells.keys import NameIndex
from nbcli.cells.storage import DictionaryCells, Numbers
from nbcli.classifier import inputs
from nbcli.classifier.inputs import Frame, SparseRows, column_of, counts_of, dense, source_of
from nbcli.classifier.labels import Labels, LabelType
from nbcli.columns.schema import Schema
from nbcli.evaluation.fields import evaluation_fields
from nbcli.learning.model import TrainedModel
from nbcli.models import family
from nbcli.settings import COLUMNS, FOLDING, READING, TEXT, Settings, changed, in_groups, replaced
from nbcli.support.errors import DataError, SpecError, shown, suggestion
from nbcli.support.frozen import frozen
from nbcli.support.parallel import workers
from nbcli.tables.sources import MemoryTable
from nbcli.tables.table import ParsedTable, open_table

# In fewer rows, a column of whole numbers may have only two values by chance.
MIN_ROWS_FOR_CATEGORY = 20

MAX_UNCHECKED_ROWS = 30  # scikit-learn's own checks give partial_fit so many rows twice


@frozen
class EstimatorState:
    """A model, with the type of its labels and the `columns` of X, which may not be `named`."""

    model: TrainedModel
    label_type: LabelType
    columns: tuple[str, ...]
    named: bool
    holdout: dict[str, Any] | None = None  # the metrics on the rows that `fit` held out

    def source(self, frame: Frame) -> MemoryTable:
        """Give a frame's cells, under the model's names."""
        schema = self.model.schema
        if any(column.matrix for column in schema.features):
            return counts_of(frame, len(self.columns))
        return source_of(inputs.aligned(dense(frame), self.columns, self.named, schema.target.name))

    def labelled(self, frame: Frame, y: Any) -> tuple[MemoryTable, Labels]:
        """Give a frame's cells with the target among them, and the labels: y, or the frame's."""
        source, schema = self.source(frame), self.model.schema
        names, target = source.names, schema.target.name
        name = NameIndex(names, schema.case_sensitive).pair([*schema.names, target]).get(target)
        if y is None and (name is None or schema.latent):
            raise _no_labels(f"Pass y, or give X the column {shown(target)}.")
        y = dense(frame).iloc[:, names.index(name or "")] if y is None else y
        labels = Labels.of(column_of(y, len(frame)))
        if not schema.latent:
            source = _with_labels(source, name or target, labels, schema)
        return source, labels


@contextmanager
def opened(
    source: MemoryTable, reading: Settings, running: Settings, schema: Schema | None = None
) -> Iterator[ParsedTable]:
    """Parse a table in memory, on the threads or the cluster that `running` names."""
    with (
        workers(running.jobs, running.scheduler) as pool,
        open_table([source], reading, pool, schema) as table,
    ):
        yield table


def reading(settings: Settings) -> Settings:
    """Keep only the settings that say how to read more rows. The model knows the rest."""
    return Settings(**changed(settings, READING))


def with_target(
    frame: Frame, y: Any, settings: Settings
) -> tuple[MemoryTable, Settings, tuple[str, ...], Labels | None]:
    """Give the cells with the labels among them, settings that name those, X's columns and y."""
    stays_sparse = isinstance(frame, SparseRows) and _reads_matrices(settings)
    source = counts_of(frame, len(frame.columns)) if stays_sparse else source_of(dense(frame))
    names, columns = NameIndex(source.names, settings.case_sensitive), list(map(str, frame.columns))
    target = None if settings.target is None else names.find(settings.target)
    if target is not None:
        y = dense(frame).iloc[:, source.names.index(target)] if y is None else y
        del columns[source.names.index(target)]
    elif y is None and settings.target is not None:
        message = f"X has no column {shown(settings.target)}, which target names."
        raise DataError(message, suggestion(settings.target, source.names))
    elif y is None and settings.classes is None:
        raise _no_labels("Pass y, or name a column of X with target=.")
    if y is None:
        return source, settings, tuple(columns), None
    column = column_of(y, len(frame))
    labels, name = Labels.of(column), column.name if isinstance(column.name, str) else ""
    target = target or unused_name(settings.target or name.strip() or "target", source)
    source = _with_labels(source, target, labels)
    if isinstance(column.dtype, pd.CategoricalDtype):
        source = replace(source, categorical=source.categorical | {target})
    return source, replaced(settings, target=target), tuple(columns), labels


def _reads_matrices(settings: Settings) -> bool:
    """Tell whether the model reads every column as a count, with none singled out by a setting."""
    naming = [*in_groups(COLUMNS, TEXT), *FOLDING, "values", "pseudo_counts", "missing"]
    return family(settings.model).reads_counts and not changed(settings, naming)


def train(
    frame: Frame, y: Any, weights: Any, settings: Settings, partial: bool, classes: Any = None
) -> EstimatorState:
    """Learn from a table. With `partial` more rows will come, which may be of these `classes`."""
    source, used, columns, labels = with_target(frame, y, settings)
    if partial and not (isinstance(frame, SparseRows) and _reads_matrices(settings)):
        numbers = _binary_numeric_columns(dense(frame), source, settings)
        used = replaced(used, continuous=(*used.continuous, *numbers))
    if classes is not None and labels is not None:
        more = Labels.of(column_of(classes, None, "classes")).texts()
        used = replaced(used, values=(used.values or {}) | {used.target or "": tuple(more)})
    if weights is not None:
        if settings.weight is not None:
            raise SpecError("Both weight and sample_weight give the weights.", "Leave one out.")
        source, used = _with_weights(source, weights, used)
    with opened(source, used, settings) as table:
        model, held = api.train(table, used, table.workers, partial)

    # What was added above is about this call's arguments, so the model does not keep it.
    kept = {name: getattr(settings, name) for name in ("target", "weight", "values", "continuous")}
    schema, label_type = model.schema, LabelType()
    if weights is not None:
        aside = {name: role for name, role in schema.set_aside.items() if name != schema.weight}
        schema = replace(schema, weight=None, columns=schema.columns[:-1], set_aside=aside)
    if labels is not None and len(labels.distinct):
        is_unicode = isinstance(y, np.ndarray) and y.dtype.kind == "U"
        label_type = LabelType("str" if is_unicode else labels.type_name).including(labels, schema)
        if labels.distinct.dtype.kind in "iuf":  # so that 1.0 in a file is the class 1
            schema = replace(schema, target=replace(schema.target, matching="loose"))
    holdout = None if held is None else evaluation_fields(held)
    model = model.annotated(schema=schema, settings=replaced(model.settings, **kept))
    return EstimatorState(model, label_type, columns, inputs.is_named(frame), holdout)


def update(
    state: EstimatorState,
    frame: Frame,
    y: Any,
    weights: Any,
    settings: Settings,
    allow_repeats: bool,
) -> EstimatorState:
    """Add a table's rows to a fitted estimator's model."""
    used, before = reading(settings), state.model.schema
    source, labels = (state.source(frame), None) if before.latent else state.labelled(frame, y)
    schema = before
    if weights is not None:
        source, used = _with_weights(source, weights, used)
        schema = replace(schema, weight=used.weight, columns=(*schema.columns, source.names[-1]))
    with_priors = replaced(state.model.settings, priors=settings.priors)
    with opened(source, used, settings, schema) as table:
        earlier = state.model.annotated(schema=schema, settings=with_priors)
        is_allowed = allow_repeats or table.n_rows <= MAX_UNCHECKED_ROWS
        model = api.update(earlier, table, used, table.workers, is_allowed)
    schema = replace(model.schema, weight=before.weight, columns=before.columns)
    label_type = state.label_type if labels is None else state.label_type.including(labels, schema)
    return replace(state, model=model.annotated(schema=schema), label_type=label_type, holdout=None)


def _no_labels(hint: str) -> DataError:
    return DataError("BayesClassifier requires y to be passed, but the target y is None.", hint)


def unused_name(name: str, source: MemoryTable) -> str:
    """Give a name for a new column, with primes added until the table has no such column."""
    name = " ".join(name.split())
    is_free = NameIndex(source.names, False).find(name) is None
    return name if is_free else unused_name(f"{name}'", source)


def _with_labels(
    source: MemoryTable, name: str, labels: Labels, schema: Schema | None = None
) -> MemoryTable:
    words = arrow.strings([text.strip() for text in labels.texts(schema)])
    return inputs.with_column(source, name, DictionaryCells.of(words, labels.codes))


def _with_weights(
    source: MemoryTable, weights: Any, settings: Settings
) -> tuple[MemoryTable, Settings]:
    name = unused_name("sample_weight", source)
    cells = Numbers(inputs.weights_of(weights, source.n_rows))
    return inputs.with_column(source, name, cells), replaced(settings, weight=name)


def _binary_numeric_columns(
    frame: pd.DataFrame, source: MemoryTable, settings: Settings
) -> list[str]:
    """Name the numeric columns that a first batch would make categories, having two values."""
    names = NameIndex(source.names, settings.case_sensitive)
    patterns = (*settings.categorical, *settings.text, *settings.choices)
    patterns += (*(settings.values or ()), settings.target or "")
    declared = {name for pattern in patterns if pattern for name in names.match(pattern)}
    found = []
    for name, (_, column) in zip(source.names, frame.items()):
        is_float, is_whole = column.dtype.kind == "f", column.dtype.kind in "iu"
        if (
            name
            and name not in declared
            and (is_float or (is_whole and len(frame) < MIN_ROWS_FOR_CATEGORY))
        ):
            values = set(column.dropna().unique()[:3])
            if len(values) <= 2 and (is_float or values != {0, 1}):
                found.append(name)
    return found
