"""The result of `evaluate`, as a plain dictionary."""

from typing import Any

import pandas as pd

from nbcli.classifier import fitting
from nbcli.classifier.inputs import column_of, frame_of, source_of, with_column
from nbcli.classifier.labels import text_of
from nbcli.evaluation.evaluate import Candidate, Request
from nbcli.evaluation.evaluate import evaluate as evaluate_table
from nbcli.evaluation.fields import evaluation_fields
from nbcli.learning.policy import Policy
from nbcli.settings import Settings, replaced
from nbcli.settings.conversion import parse
from nbcli.support.errors import SpecError
from nbcli.support.parallel import workers
from nbcli.tables.sources import MemoryTable
from nbcli.tables.table import open_table


def evaluate(
    state: fitting.EstimatorState,
    settings: Settings,
    X: Any,
    y: Any,
    other: tuple[fitting.EstimatorState, Settings] | None,
    by: Any = (),
    **asked: Any,
) -> dict[str, Any]:
    """Measure a model on labelled rows. `by` names columns of X, or gives each row's group."""
    frame = frame_of(X)
    source, _ = state.labelled(frame, y)
    if by is not None and not isinstance(by, str | list | tuple):
        source, by = _with_groups(source, column_of(by, len(frame), "by"))
    if asked.get("fail_if_worse") and other is None:
        raise SpecError("fail_if_worse needs against, the model to compare with.")
    if asked.get("class_") is not None:
        asked["class_"] = text_of(asked["class_"])
    given = replaced(fitting.reading(settings), **parse(asked | {"by": by}))
    rival = other and _candidate("The other model", *other)
    request = Request.of(_candidate("The model", state, settings), given, rival)
    with (
        workers(settings.jobs, settings.scheduler) as pool,
        open_table([source], request.reading, pool, state.model.schema) as table,
    ):
        return evaluation_fields(evaluate_table(request, table, pool))


def _candidate(name: str, state: fitting.EstimatorState, settings: Settings) -> Candidate:
    model = state.model
    return Candidate(name, model, Policy.of(model.schema, settings, point=model.operating_point))


def _with_groups(source: MemoryTable, groups: "pd.Series[Any]") -> tuple[MemoryTable, list[str]]:
    name = groups.name if isinstance(groups.name, str) else "group"
    while name.casefold() in map(str.casefold, source.names):
        name += "'"
    return with_column(source, name, source_of(groups.to_frame(name)).columns[0]), [name]
