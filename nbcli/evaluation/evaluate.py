"""Measuring a saved model on a labelled table."""

import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from nbcli.columns.encode.growth import with_labels
from nbcli.columns.encode.ordering import group_codes
from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array
from nbcli.evaluation.contrast import contrast, with_same_costs, worse_verdict
from nbcli.evaluation.gates import Gate, gates, metric_named
from nbcli.evaluation.groups import Grouping, group_fairness, groups
from nbcli.evaluation.measured import Contrast, Evaluation
from nbcli.evaluation.metrics import FAIRNESS_METRICS, Predictions
from nbcli.explaining.listing import top_rows
from nbcli.learning.fingerprints import RowHasher, learned_share
from nbcli.learning.model import TrainedModel, code_of
from nbcli.learning.policy import Policy
from nbcli.learning.predict import Scored, predict
from nbcli.settings import Settings, replaced
from nbcli.support.errors import DataError, SpecError, shown
from nbcli.support.messages import held_warnings, notice, warn
from nbcli.support.parallel import Workers
from nbcli.tables.table import ParsedTable


class Candidate(NamedTuple):
    """A model, how it decides, and what messages call it."""

    name: str
    model: TrainedModel
    policy: Policy


@dataclass(frozen=True)
class Request:
    """What is to be measured, checked before any row is read. `metrics` are the one that the
    models are compared by, as each of them spells it."""

    candidate: Candidate
    settings: Settings
    gates: list[Gate]
    sought: int | None
    other: Candidate | None = None
    metrics: tuple[str, ...] = ()

    @classmethod
    def of(cls, candidate: Candidate, settings: Settings, other: Candidate | None) -> "Request":
        """Check the classes and metrics that the settings name."""
        schema, has_costs = candidate.model.schema, candidate.policy.losses is not None
        sought = candidate.model.focus if len(schema.classes) == 2 else None
        if (label := settings.class_ or candidate.model.settings.class_) is not None:
            sought = code_of(schema, schema.target, label, "--class")
        request = cls(candidate, settings, gates(settings, has_costs, schema), sought)
        for gate in request.gates:
            if gate.metric in FAIRNESS_METRICS and not settings.by:
                raise SpecError(f"{gate.metric} compares groups.", "Name their column with --by.")
        if other is None:
            return request
        if not schema.is_target(other.model.schema.target.name):
            raise SpecError(
                f"The models have different targets: {candidate.name} predicts "
                f"{shown(schema.target.name)}, and {other.name} "
                f"{shown(other.model.schema.target.name)}."
            )
        metric = settings.metric or ("cost" if has_costs else "log_loss")
        schemas = schema, other.model.schema
        metrics = tuple(metric_named(metric, "--metric", has_costs, each) for each in schemas)
        if metrics[0] == "seconds":
            raise SpecError("--against compares the models row by row, which seconds cannot be.")
        return replace(request, other=other, metrics=metrics)

    @property
    def reading(self) -> Settings:
        """The settings that also read the groups' columns, and those of the other model."""
        more = list(filter(None, [self.candidate.model.schema.group_column]))
        if self.other is not None:
            types = {column.name: column.type for column in self.candidate.model.schema.features}
            columns = self.other.model.schema.features
            more += [column.name for column in columns if types.get(column.name) != column.type]
            more += filter(None, [self.other.model.schema.weight])
        return replaced(self.settings, keep=(*self.settings.by, *more))


class _Predicted(NamedTuple):
    """A model's predictions for every row of a table, and the schema that has its labels."""

    rows: Predictions
    labels: Schema
    learned_share: float


def evaluate(request: Request, table: ParsedTable, workers: Workers) -> Evaluation:
    """Measure a model on the table's labelled rows."""
    (_, model, policy), settings = request.candidate, request.settings
    columns = table.match(settings.by, "by")
    groupings = [Grouping.of(table, column, model.schema) for column in columns]
    start = time.perf_counter()
    with held_warnings() as warned:
        predicted = _predict(request.candidate, table, workers)
    seconds = time.perf_counter() - start
    theirs, warned_of_other = None, warned
    if request.other is not None:
        with held_warnings() as warned_of_other:
            theirs = _predict(request.other, table, workers)
    _warn_once(request, warned, warned_of_other)
    measured = (predicted.rows.labels >= 0) & (predicted.rows.weights > 0)
    if not measured.any():
        raise DataError(
            f"{table.name}: no row has a label in the column {shown(model.schema.target.name)}.",
            hint="To score rows without labels, use nbcli predict.",
        )
    rows = predicted.rows if measured.all() else predicted.rows[measured]
    if (rows.weights != 1).any():
        notice(f"Each row counts by its weight in the column {shown(model.schema.weight or '')}.")
    point = model.operating_point
    result = Evaluation.of(
        model.settings,
        predicted.labels,
        policy,
        rows,
        seconds,
        clusters=_clusters(table, model.schema, measured),
        sought=request.sought,
        point=point if point is not None and point.threshold == policy.threshold else None,
        learned_share=predicted.learned_share,
    )
    result = replace(
        result,
        groups=tuple(group for by in groupings for group in groups(result, by, measured)),
        fairness=tuple(group_fairness(result, by, measured) for by in groupings),
        top_rows=None if settings.top is None else top_rows(settings.top, len(rows)),
    )
    verdicts, against = [each for gate in request.gates for each in _judged(gate, result)], None
    if request.other is not None and theirs is not None:
        against = _against(request, request.other, result, theirs, measured)
        verdicts += [worse_verdict(against)] if settings.fail_if_worse else []
    return replace(result, contrast=against, verdicts=tuple(verdicts))


def _clusters(table: ParsedTable, schema: Schema, measured: Array) -> Array | None:
    """Give each measured row's group, if the table has the column that grouped the training rows.

    A group's rows are alike, so they say less than as many separate rows would.
    """
    name = schema.group_column and table.index.find(schema.group_column)
    if not name or table.lacking(name):
        return None
    return group_codes(table, name, gaps_allowed=True)[measured]


def _judged(gate: Gate, result: Evaluation) -> list[Gate]:
    """Judge a gate. One on fairness is judged for each column of groups."""
    if gate.metric not in FAIRNESS_METRICS:
        return [gate.judged(result.metrics[gate.metric])]
    return [
        replace(gate, column=by.column).judged(by.metrics[gate.metric]) for by in result.fairness
    ]


def _warn_once(request: Request, ours: list[str], theirs: list[str]) -> None:
    """Give each warning once. Where two models are compared, it names those that it is about."""
    sides = (request.candidate, ours), (request.other, theirs)
    for message in dict.fromkeys([*ours, *theirs]):
        names = [side.name for side, warned in sides if side and message in warned]
        is_named = request.other is None or message.startswith(tuple(names))
        warn(message if is_named else f"{' and '.join(names)}: {message}")


def _against(
    request: Request, other: Candidate, result: Evaluation, theirs: _Predicted, measured: Array
) -> Contrast:
    rows = replace(theirs.rows[measured], weights=result.predictions.weights)
    if (rows.labels < 0).any():
        raise DataError(
            f"{other.name} takes some of these labels for missing, so the rows cannot be paired.",
            hint="Pass its --missing marks to this command too.",
        )
    policy = other.policy
    if result.policy.losses is not None:
        policy = with_same_costs(
            policy, theirs.labels, result.policy, request.candidate.model.schema
        )
    return contrast(result, request.metrics[0], other.name, rows, policy, request.metrics[1])


def _predict(candidate: Candidate, table: ParsedTable, workers: Workers) -> _Predicted:
    """Predict every row, and warn if the model learned from them."""
    name, model, policy = candidate
    labels, prints = with_labels(model.schema, table), model.fingerprints
    finish = partial(_with_hashes, None if prints is None else RowHasher(labels))
    parts, hashes = zip(*predict(model, table, policy, workers, finish, labels))
    rows, share = Predictions.joined(parts), 0.0
    if prints is not None and (labelled := rows.labels >= 0).any():
        share = learned_share(prints, np.concatenate(hashes), labelled)
    elif prints is None and _is_training_file(model, table, rows):
        share = 1.0
    if share:
        which = "the rows" if share > 0.95 else f"about {share:.0%} of the rows"
        warn(
            f"{name} was trained on {which} of {table.name}, so its figures are too optimistic. "
            "Evaluate on other rows, or use train --holdout or compare."
        )
    return _Predicted(rows, labels, share)


def _is_training_file(model: TrainedModel, table: ParsedTable, rows: Predictions) -> bool:
    """Tell by the files' names and the class counts, which is all that an old model file has."""
    trained = model.learned.stats.classes
    counts = np.bincount(rows.labels + 1, rows.weights, len(trained) + 1)[1:]
    names = {PurePath(origin.name).name for origin in table.origins}
    is_named = names == {PurePath(file).name for file in model.settings.data}
    return is_named and counts.shape == trained.shape and np.allclose(counts, trained, rtol=1e-9)


def _with_hashes(hasher: RowHasher | None, scored: Scored) -> tuple[Predictions, Array | None]:
    rows, outcome = scored.rows, scored.outcome
    found = Predictions(rows.labels, outcome.posteriors, outcome.decisions, rows.mass)
    return found, None if hasher is None else hasher(rows)
