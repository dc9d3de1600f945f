"""The estimator. It follows scikit-learn's conventions, and does not need scikit-learn."""

import importlib.util
import os
from operator import attrgetter
from pathlib import Path
from typing import Any, Self, SupportsIndex

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nbcli import store
from nbcli.classifier import explaining, fitting, keywords, saving
from nbcli.classifier.conventions import ScikitConventions
from nbcli.classifier.inputs import frame_of, weights_of
from nbcli.core.arrays import Array, log, logsumexp
from nbcli.core.decision import Outcome
from nbcli.learning.policy import Policy, decision_fields
from nbcli.learning.predict import predict
from nbcli.settings import Settings
from nbcli.store.payload import pack
from nbcli.support.errors import DataError, NbcliError, SpecError
from nbcli.support.files import check_output
from nbcli.support.parallel import workers
from nbcli.tables.sources import MemoryTable
from nbcli.tables.table import open_table

__all__ = ["BayesClassifier", "from_saved", "load"]


class BayesClassifier(ScikitConventions):
    """A Bayesian classifier of the rows of a table.

    The keywords are the settings of `nbcli train`. They are checked when they are used.

    >>> days = pd.DataFrame({"sky": ["sun", "sun", "sun", "rain"]})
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

    def __init__(self, model: str = keywords.DEFAULTS["model"], **settings: Any) -> None:
        keywords.check_names(settings, keywords.DEFAULTS)
        vars(self).update(keywords.DEFAULTS, model=model, **settings)

    __init__.__signature__ = keywords.signature()  # type: ignore[attr-defined]

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn afresh. Without y, the labels are in the column of X that `target` names."""
        settings = self._settings(training=True)
        return self._adopt(fitting.train(frame_of(X), y, sample_weight, settings, False))

    def partial_fit(
        self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Add rows. The first call fixes the columns' types and bins, and may name `classes`."""
        is_first = not self.__sklearn_is_fitted__()
        frame, settings = frame_of(X), self._settings(training=is_first)
        if is_first:
            return self._adopt(fitting.train(frame, y, sample_weight, settings, True, classes))
        state = fitting.update(self._fit, frame, y, sample_weight, settings)
        if state.model.settings.priors != settings.priors:  # a new class has taken its share
            self.set_params(priors=state.model.settings.priors)
        return self._adopt(state)

    def predict(self, X: Any) -> NDArray[Any]:
        """Give each row's likeliest class, or its decision under `costs` or a threshold."""
        policy, outcomes = self._decide(self._source(X))
        others = policy.decisions[len(policy.classes) :]
        decisions = self._fit.label_type.decisions(policy.classes, others)
        return decisions[np.concatenate([batch.decisions for batch in outcomes])]

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Give the posteriors, with a column for each of `classes_`."""
        _, outcomes = self._decide(self._source(X))
        return np.concatenate([batch.posteriors.take(self._order, axis=1) for batch in outcomes])

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        """Give the natural logs of the posteriors, even of those too small for a float."""
        _, outcomes = self._decide(self._source(X))
        return np.concatenate([_log_posteriors(batch).take(self._order, 1) for batch in outcomes])

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Measure the accuracy of `predict` on the rows that have a label."""
        state, frame = self._fitted(), frame_of(X)
        source, labels = state.labelled(frame, y)
        truths = np.append(labels.places(state.model.schema), -1)[labels.codes]
        weights = weights_of(1 if sample_weight is None else sample_weight, len(frame))
        weights *= labels.are_present(state.model.schema)
        if not weights.any():
            raise DataError("There is no row to score: each has no label, or a weight of zero.")
        decisions = np.concatenate([batch.decisions for batch in self._decide(source)[1]])
        return float(np.average(decisions == truths, weights=weights))

    def explain(self, X: Any = None, *, working: bool = False) -> pd.DataFrame:
        """Give the terms that add up to each row's log scores, or without X the features.

        With `working`, give the steps of the calculation instead, with their counts and fractions.

        >>> days = pd.DataFrame({"sky": ["sun", "sun", "sun", "rain"]})
        >>> model = BayesClassifier("nb").fit(days, ["yes", "yes", "no", "no"])
        >>> terms = model.explain(days[:1])
        >>> terms["term"].tolist(), np.exp(terms["log_yes"]).round(6).tolist()
        (['prior', 'sky'], [0.5, 0.75])
        """
        if X is None:
            return self._explaining().features()
        return self._explaining().working(X) if working else self._explaining().terms(X)

    def summary(self, X: Any = None) -> pd.DataFrame:
        """Give the importances, effects and interactions: those stored, or those of X's rows."""
        return self._explaining().summary(X)

    def predictions(
        self, X: Any, *, class_: Any = None, top: int | None = None, reasons: int | None = None
    ) -> pd.DataFrame:
        """Give the table that `nbcli predict` writes, with `reasons` or for the `top` rows."""
        return self._explaining().listed(X, class_, top, reasons)

    def evaluate(
        self,
        X: Any,
        y: Any = None,
        *,
        by: Any = (),
        against: "BayesClassifier | None" = None,
        metric: str | None = None,
        class_: Any = None,
        fail_under: Any = (),
        fail_over: Any = (),
        fail_if_worse: bool = False,
    ) -> dict[str, Any]:
        """Measure the model on labelled rows. The result has the fields of `evaluate`'s JSON."""
        from nbcli.classifier import evaluating

        if not isinstance(against, BayesClassifier | None):
            raise SpecError("against must be a fitted BayesClassifier.", "nbcli.load opens a file.")
        other = None if against is None else (against._fitted(), against._settings())
        gates = {"fail_under": fail_under, "fail_over": fail_over, "fail_if_worse": fail_if_worse}
        return evaluating.evaluate(
            self._fitted(), self._settings(), X, y, other, by, metric=metric, class_=class_, **gates
        )

    def drift(self, X: Any) -> pd.DataFrame:
        """Rank the features by how far the rows of X have moved from the training rows, by PSI."""
        from nbcli.classifier import auditing

        return auditing.drift(self._fitted(), X, self._settings())

    def check(self, X: Any, y: Any = None) -> pd.DataFrame:
        """Audit a table before training, for leaks, suspect labels, duplicates and more."""
        from nbcli.classifier import auditing

        return auditing.check(X, y, self._settings(training=True))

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

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fit")

    def _settings(self, training: bool = False) -> Settings:
        given = {name: getattr(self, name) for name in keywords.DEFAULTS}
        return keywords.settings_of(given, training)

    def _adopt(self, state: fitting.EstimatorState) -> Self:
        labels = state.label_type.labels(state.model.schema.classes)
        self._fit, self._order = state, np.argsort(labels)
        self.classes_, self.n_features_in_ = labels[self._order], len(state.columns)
        self.operating_point_, self.holdout_ = decision_fields(state.model), state.holdout
        vars(self).pop("feature_names_in_", None)
        if state.named:
            self.feature_names_in_ = np.array(state.columns, object)
        return self

    def _fitted(self) -> fitting.EstimatorState:
        if self.__sklearn_is_fitted__():
            return self._fit
        error = NbcliError
        if importlib.util.find_spec("sklearn"):
            from nbcli.classifier.scikit import NotFittedError

            error = NotFittedError
        raise error("This BayesClassifier is not fitted yet.", "Call fit, or use nbcli.load.")

    def _policy(self, settings: Settings) -> Policy:
        model = self._fitted().model
        return Policy.of(model.schema, settings, point=model.operating_point)

    def _explaining(self) -> explaining.Explaining:
        state, settings = self._fitted(), self._settings()
        return explaining.Explaining(state, settings, self._policy(settings))

    def _source(self, X: Any) -> MemoryTable:
        return self._fitted().source(frame_of(X))

    def _decide(self, source: MemoryTable) -> tuple[Policy, list[Outcome]]:
        """Give the policy, and the outcome of each batch of rows."""
        state, settings, schema = self._fit, self._settings(), self._fit.model.schema
        policy = self._policy(settings)
        with (
            workers(settings.jobs, settings.scheduler) as pool,
            open_table([source], fitting.reading(settings), pool, schema) as table,
        ):
            return policy, list(predict(state.model, table, policy, pool, attrgetter("outcome")))


def _log_posteriors(outcome: Outcome) -> Array:
    logs = log(outcome.posteriors)
    rows = np.flatnonzero(~outcome.impossible & (outcome.posteriors < 1e-300).any(axis=1))
    logs[rows] = outcome.scores[rows] - logsumexp(outcome.scores[rows])[:, None]
    return logs


def from_saved(saved: store.Saved) -> BayesClassifier:
    """Make the estimator of a model file's contents."""
    state, settings = saving.state_of(saved)
    return BayesClassifier(**settings)._adopt(state)


def load(path: str | os.PathLike[str]) -> BayesClassifier:
    """Open a model file from `save` or the command line. Unlike `joblib.load`, it runs no code."""
    return from_saved(store.read(Path(path)))
