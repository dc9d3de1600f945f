"""Measuring a saved model on a labelled table."""

import time
from dataclasses import replace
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
from nbcli.evaluation.groups import fairness, group_metrics, read_groups
from nbcli.evaluation.measured import Contrast, Evaluation
from nbcli.evaluation.metrics import FAIRNESS_METRICS, Predictions
from nbcli.explaining.listing import top_rows
from nbcli.learning.fingerprints import RowHasher, learned_share
from nbcli.learning.model import TrainedModel, code_of
from nbcli.learning.policy import Policy
from nbcli.learning.predict import Scored, predict
from nbcli.settings import Settings, replaced
from nbcli.support.errors import DataError, SpecError, shown
from nbcli.support.frozen import frozen
from nbcli.support.messages import held_warnings, notice, warn
from nbcli.tables.table import ParsedTable


class Candidate(NamedTuple):
    """A model, how it decides, and what messages call it."""

    name: str
    model: TrainedModel
    policy: Policy


@frozen
class Request:
    """What is to be measured, checked before any row is read.

    The `candidates` are the model, and then any that it is compared against. `metrics` has the
    metric of that comparison, as each of them spells it.
    """

    candidates: tuple[Candidate, ...]
    settings: Settings
    gates: list[Gate]
    sought: int | None
    metrics: tuple[str, ...] = ()

    @classmethod
    def of(cls, candidate: Candidate, settings: Settings, other: Candidate | None) -> "Request":
        """Check the classes and metrics that the settings name."""
        schema, has_costs = candidate.model.schema, candidate.policy.losses is not None
        sought = candidate.model.focus if len(schema.classes) == 2 else None
        if (label := settings.class_ or candidate.model.settings.class_) is not None:
            sought = code_of(schema, schema.target, label, "--class")
        request = cls((candidate,), settings, gates(settings, has_costs, schema), sought)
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
        return replace(request, candidates=(candidate, other), metrics=metrics)

    @property
    def reading(self) -> Settings:
        """The settings that also read the groups' columns, and those of the other model."""
        schema, *others = (candidate.model.schema for candidate in self.candidates)
        more, types = [schema.group_column], {c.name: c.type for c in schema.features}
        for other in others:
            more += [*(c.name for c in other.features if types.get(c.name) != c.type), other.weight]
        return replaced(self.settings, keep=(*self.settings.by, *filter(None, more)))


class _Predicted(NamedTuple):
    """A model's predictions for every row of a table, and the schema that has its labels."""

    candidate: Candidate
    rows: Predictions
    labels: Schema
    learned_share: float
    seconds: float
    warnings: list[str]


def evaluate(request: Request, table: ParsedTable) -> Evaluation:
    """Measure a model on the table's labelled rows."""
    (_, model, policy), settings = request.candidates[0], request.settings
    groupings = [read_groups(table, name, model.schema) for name in table.match(settings.by, "by")]
    ours, *others = predicted = [_predict(candidate, table) for candidate in request.candidates]
    _warn_once(predicted)
    measured = (ours.rows.labels >= 0) & (ours.rows.weights > 0)
    if not measured.any():
        raise DataError(
            f"{table.name}: no row has a label in the column {shown(model.schema.target.name)}.",
            hint="To score rows without labels, use nbcli predict.",
        )
    rows = ours.rows if measured.all() else ours.rows[measured]
    if (rows.weights != 1).any():
        notice(f"Each row counts by its weight in the column {shown(model.schema.weight or '')}.")
    result = Evaluation.of(model.settings, ours.labels, policy, rows, ours.seconds)
    result.sought, result.learned_share = request.sought, ours.learned_share
    result.clusters = _clusters(table, model.schema, measured)
    if (point := model.operating_point) is not None and point.threshold == policy.threshold:
        result.point = point
    result.top_rows = None if settings.top is None else top_rows(settings.top, len(rows))
    for by in groupings:
        by = by._replace(codes=by.codes[measured])
        result.groups += group_metrics(result.sampling, result.focus, by)
        result.fairness.append(fairness(rows, result.focus, by, result.clusters))
    result.verdicts = [each for gate in request.gates for each in _judged(gate, result)]
    for theirs in others:
        result.contrast = _against(request, result, theirs, measured)
        result.verdicts += [worse_verdict(result.contrast)] if settings.fail_if_worse else []
    return result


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


def _warn_once(predicted: list[_Predicted]) -> None:
    """Give each warning once. Where two models are compared, it names those that it is about."""
    for message in dict.fromkeys(message for each in predicted for message in each.warnings):
        names = tuple(each.candidate.name for each in predicted if message in each.warnings)
        is_named = len(predicted) == 1 or message.startswith(names)
        warn(message if is_named else f"{' and '.join(names)}: {message}")


def _against(request: Request, result: Evaluation, theirs: _Predicted, measured: Array) -> Contrast:
    (ours, other), (metric, its_metric) = request.candidates, request.metrics
    rows = replace(theirs.rows[measured], weights=result.predictions.weights)
    if (rows.labels < 0).any():
        raise DataError(
            f"{other.name} takes some of these labels for missing, so the rows cannot be paired.",
            hint="Pass its --missing marks to this command too.",
        )
    policy = other.policy
    if result.policy.losses is not None:
        policy = with_same_costs(policy, theirs.labels, result.policy, ours.model.schema)
    return contrast(result, metric, other.name, rows, policy, its_metric)


def _predict(candidate: Candidate, table: ParsedTable) -> _Predicted:
    """Predict every row. The warnings are held, and one is added if the model learned the rows."""
    (name, model, policy), start = candidate, time.perf_counter()
    with held_warnings() as warnings:
        labels, prints = with_labels(model.schema, table), model.fingerprints
        finish = partial(_with_hashes, None if prints is None else RowHasher(labels))
        parts, hashes = zip(*predict(model, table, policy, table.workers, finish, labels))
    rows, share = Predictions.joined(parts), 0.0
    if prints is not None and (labelled := rows.labels >= 0).any():
        share = learned_share(prints, np.concatenate(hashes), labelled)
    elif prints is None and _is_training_file(model, table, rows):
        share = 1.0
    if share:
        which = "the rows" if share > 0.95 else f"about {share:.0%} of the rows"
        warnings.append(
            f"{name} was trained on {which} of {table.name}, so its figures are too optimistic. "
            "Evaluate on other rows, or use train --holdout or compare."
        )
    return _Predicted(candidate, rows, labels, share, time.perf_counter() - start, warnings)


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
