"""Measuring a saved model on a labelled table."""

import time
from dataclasses import dataclass

from nbcli.core.arrays import Array
from nbcli.data.encode.growth import with_labels
from nbcli.data.read.table import ParsedTable
from nbcli.evaluation.metrics import Predictions, measure
from nbcli.learning.model import TrainedModel
from nbcli.learning.policy import Policy
from nbcli.learning.predict import Scored, predict
from nbcli.support.errors import DataError, shown
from nbcli.support.messages import notice
from nbcli.support.parallel import Workers


@dataclass(frozen=True)
class Evaluation:
    """`labels` are the model's classes, then any that only the table has."""

    model: str
    target: str
    labels: tuple[str, ...]
    policy: Policy
    predictions: Predictions
    metrics: dict[str, float]

    @property
    def confusion(self) -> Array:
        """The weight of each true class and decision."""
        return self.predictions.confusion(len(self.labels), len(self.policy.decisions))


def evaluate(
    model: TrainedModel, table: ParsedTable, policy: Policy, workers: Workers
) -> Evaluation:
    """The metrics on the table's labelled rows."""
    schema, start = with_labels(model.schema, table), time.perf_counter()
    rows = Predictions.joined(list(predict(model, table, policy, workers, _labelled, schema)))
    seconds = time.perf_counter() - start
    if not len(rows):
        raise DataError(
            f"{table.name}: no row has a label in the column {shown(schema.target.name)}.",
            hint="To score rows without labels, use nbcli predict.",
        )
    if (rows.weights != 1).any():
        notice(f"Each row counts by its weight in the column {shown(schema.weight or '')}.")
    metrics = measure(rows, policy.losses) | {"seconds": seconds}
    return Evaluation(
        model.settings.model, schema.target.name, schema.classes, policy, rows, metrics
    )


def _labelled(scored: Scored) -> Predictions:
    rows, outcome = scored.rows, scored.outcome
    return Predictions(rows.labels, outcome.posteriors, outcome.decisions, rows.mass)[rows.usable]
