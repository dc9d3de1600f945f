"""The estimator. It follows scikit-learn's conventions, and does not need scikit-learn."""

import os
from operator import attrgetter, is_
from pathlib import Path
from typing import Any, Self, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from nbcli import store
from nbcli.classifier import fitting, saving
from nbcli.classifier.base import DEFAULTS
from nbcli.classifier.evaluating import EvaluationMixin
from nbcli.classifier.explaining import ExplanationMixin
from nbcli.classifier.inputs import frame_of, weights_of
from nbcli.classifier.records import RecordScorer
from nbcli.columns.encode.records import Record
from nbcli.core.arrays import Array, log, logsumexp
from nbcli.core.decision import Outcome
from nbcli.learning.policy import Policy, decision_fields
from nbcli.learning.predict import predict
from nbcli.store.payload import pack
from nbcli.support.errors import DataError
from nbcli.support.files import check_output

__all__ = ["BayesClassifier", "from_saved", "load"]


class BayesClassifier(ExplanationMixin, EvaluationMixin):
    """A Bayesian classifier of the rows of a table.

    The keywords are the settings of `nbcli train`. They are checked when they are used.

    >>> days = {"sky": ["sun", "sun", "sun", "rain"]}
    >>> model = BayesClassifier("nb").fit(days, [True, True, False, False])
    >>> model.classes_.tolist(), model.predict(days).tolist()
    ([False, True], [True, True, True, False])
    >>> model.predict_proba(days)[0].round(6).tolist()  # P(sun | class) is 2/4 against 3/4
    [0.4, 0.6]
    """

    classes_: NDArray[Any]
    n_features_in_: int
    feature_names_in_: NDArray[np.object_]
    operating_point_: dict[str, Any] | None
    holdout_: dict[str, Any] | None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn afresh. Without y, the labels are in the column of X that `target` names."""
        settings = self._settings(training=True)
        return self._set_state(fitting.train(frame_of(X), y, sample_weight, settings, False))

    def partial_fit(
        self,
        X: Any,
        y: Any = None,
        classes: Any = None,
        sample_weight: Any = None,
        *,
        allow_repeats: bool = False,
    ) -> Self:
        """Add rows. The first call fixes the columns' types and bins, and may name `classes`.

        Rows that the model has learned from are refused, unless `allow_repeats`.
        """
        is_first = not self.__sklearn_is_fitted__()
        frame, settings = frame_of(X), self._settings(training=is_first)
        if is_first:
            return self._set_state(fitting.train(frame, y, sample_weight, settings, True, classes))
        state = fitting.update(self._fit, frame, y, sample_weight, settings, allow_repeats)
        if state.model.settings.priors != settings.priors:  # a new class has taken its share
            self.set_params(priors=state.model.settings.priors)
        return self._set_state(state)

    def predict(self, X: Any) -> NDArray[Any]:
        """Give each row's likeliest class, or its decision under `costs` or a threshold."""
        decided = np.concatenate([batch.decisions for batch in self._outcomes(X)])
        return self._fit.label_type.decisions(self._policy())[decided]

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Give the posteriors, with a column for each of `classes_`."""
        outcomes = self._outcomes(X)
        return np.concatenate([batch.posteriors.take(self._order, axis=1) for batch in outcomes])

    def predict_one(self, record: Record) -> Any:
        """Give the decision for one record: a dict of strings, numbers, dates or None."""
        return self._record_scorer().decision(record)

    def predict_proba_one(self, record: Record) -> dict[Any, float]:
        """Give each class's posterior for one record. Several threads may call this at once.

        >>> model = BayesClassifier("nb").fit({"sky": ["sun", "sun", "sun", "rain"]}, list("aabb"))
        >>> round(model.predict_proba_one({"sky": "sun"})["a"], 6)
        0.6
        """
        return self._record_scorer().posteriors(record)

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        """Give the natural logs of the posteriors, even of those too small for a float."""
        outcomes = self._outcomes(X)
        return np.concatenate([_log_posteriors(batch).take(self._order, 1) for batch in outcomes])

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Measure the accuracy of `predict` on the rows that have a label."""
        state, frame = self._fitted(), frame_of(X)
        source, labels = state.labelled(frame, y)
        truths = np.append(labels.class_codes(state.model.schema), -1)[labels.codes]
        weights = weights_of(1 if sample_weight is None else sample_weight, len(frame))
        weights *= labels.are_present(state.model.schema)
        if not weights.any():
            raise DataError("There is no row to score: each has no label, or a weight of zero.")
        decisions = np.concatenate([batch.decisions for batch in self._outcomes(source)])
        return float(np.average(decisions == truths, weights=weights))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file for `load`, `joblib.load` and the command line."""
        saved = saving.saved_of(self._fitted(), self._settings())
        Policy.for_model(saved.model)  # wrong costs would spoil the file
        check_output(Path(path), [])
        store.save(saved, Path(path))

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        """Pickle a fitted classifier as a model file, unless it is of a subclass."""
        if type(self) is not BayesClassifier or not self.__sklearn_is_fitted__():
            return super().__reduce_ex__(protocol)
        return store.restore, (pack(saving.saved_of(self._fit, self._settings())),)

    def _set_state(self, state: fitting.EstimatorState) -> Self:
        labels = state.label_type.labels(state.model.schema.classes)
        self._fit, self._order = state, np.argsort(labels)
        self.classes_, self.n_features_in_ = labels[self._order], len(state.columns)
        self.operating_point_, self.holdout_ = decision_fields(state.model), state.holdout
        vars(self).pop("feature_names_in_", None)
        if state.named:
            self.feature_names_in_ = np.array(state.columns, object)
        return self

    def _record_scorer(self) -> RecordScorer:
        """Give the scorer of single records, which is kept until a keyword or the model changes."""
        given = [self._fitted(), *map(vars(self).get, DEFAULTS)]
        earlier, scorer = vars(self).get("_scorer", ([None], None))
        if not all(map(is_, earlier, given)):
            scorer = RecordScorer(self._fit, self._settings(), self._policy())
            vars(self)["_scorer"] = given, scorer
        return scorer

    def _outcomes(self, X: Any) -> list[Outcome]:
        """Give the outcome of each batch of rows."""
        model, policy = self._fitted().model, self._policy()
        with self._open(X) as table:
            return list(predict(model, table, policy, table.workers, attrgetter("outcome")))


def _log_posteriors(outcome: Outcome) -> Array:
    logs = log(outcome.posteriors)
    rows = np.flatnonzero(~outcome.impossible & (outcome.posteriors < 1e-300).any(axis=1))
    logs[rows] = outcome.scores[rows] - logsumexp(outcome.scores[rows])[:, None]
    return logs


def from_saved(saved: store.Saved) -> BayesClassifier:
    """Make the estimator of a model file's contents."""
    state, settings = saving.state_of(saved)
    return BayesClassifier(**settings)._set_state(state)


def load(path: str | os.PathLike[str]) -> BayesClassifier:
    """Open a model file from `save` or the command line. Unlike `joblib.load`, it runs no code."""
    return from_saved(store.read(Path(path)))
