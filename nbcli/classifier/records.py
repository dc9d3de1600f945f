"""Scoring one record at a time, with the estimator's own labels."""

from typing import Any

import numpy as np

from nbcli.classifier.fitting import EstimatorState
from nbcli.columns.encode.records import Record, RecordReader
from nbcli.core.arrays import Array
from nbcli.learning.policy import Policy
from nbcli.settings import Settings
from nbcli.support.errors import NbcliError


class RecordScorer:
    """All that scoring a record needs, worked out once. Threads can share it."""

    def __init__(self, state: EstimatorState, settings: Settings, policy: Policy) -> None:
        self.model, self.policy = state.model, policy
        if any(column.matrix for column in self.model.schema.features):
            message = "A model of a sparse matrix has no named columns, so it takes no records."
            raise NbcliError(message, "Pass a matrix of one row to predict_proba.")
        self.reader = RecordReader(self.model.schema, settings)
        labels = state.label_type.labels(policy.classes)
        self.order = np.argsort(labels).tolist()
        self.classes = _plain(labels[self.order])
        self.decisions = _plain(state.label_type.decisions(policy))

    def posteriors(self, record: Record) -> dict[Any, float]:
        """Give each class's posterior, in the order of `classes_`."""
        shares = self.policy.posteriors(self._scores(record), self.model.network.log_prior)
        return {name: shares[code] for name, code in zip(self.classes, self.order)}

    def decision(self, record: Record) -> Any:
        """Give the likeliest class, or the decision under costs or a threshold."""
        outcome = self.policy.decide(self._scores(record), self.model.network.log_prior)
        return self.decisions[outcome.decisions[0]]

    def _scores(self, record: Record) -> Array:
        return self.model.scores(self.reader.one(record))


def _plain(labels: Any) -> list[Any]:
    return list(labels) if labels.dtype.kind in "mM" else labels.tolist()
