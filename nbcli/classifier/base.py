"""The estimator's keywords and fitted state, and scikit-learn's protocol for them."""

import importlib.util
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from inspect import Parameter, Signature, signature
from typing import Any, Self

import pandas as pd

from nbcli.classifier import fitting
from nbcli.classifier.inputs import frame_of
from nbcli.classifier.labels import text_of
from nbcli.core.arrays import Array
from nbcli.learning.policy import Policy
from nbcli.settings import TRAINING, Settings, declared
from nbcli.settings.conversion import parse, resolve
from nbcli.support.errors import NbcliError, SpecError, shown, suggestion
from nbcli.tables.sources import MemoryTable
from nbcli.tables.table import ParsedTable

DEFAULTS = {name: declared()[name].default for name in TRAINING}


class BaseClassifier:
    """An estimator that scikit-learn can clone, tune and inspect, without importing it."""

    _fit: fitting.EstimatorState
    _order: Array  # of the model's classes in `classes_`

    def __init__(self, model: str = DEFAULTS["model"], **settings: Any) -> None:
        _check_names(settings, DEFAULTS)
        vars(self).update(DEFAULTS, model=model, **settings)

    # `help`, editors and scikit-learn see each setting as a keyword.
    __init__.__signature__ = Signature(  # type: ignore[attr-defined]
        list(signature(__init__).parameters.values())[:2]
        + [Parameter(k, Parameter.KEYWORD_ONLY, default=v) for k, v in list(DEFAULTS.items())[1:]]
    )

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Give every keyword, as it was given."""
        names: dict[str, None] = {}
        for name, parameter in signature(type(self)).parameters.items():
            is_rest = parameter.kind is parameter.VAR_KEYWORD  # as a subclass may have
            names |= dict.fromkeys(DEFAULTS if is_rest else [name])
        return {name: getattr(self, name) for name in names}

    def set_params(self, **settings: Any) -> Self:
        """Change keywords. `priors`, `costs` and `threshold` apply at once, a model's at `fit`."""
        _check_names(settings, self.get_params())
        vars(self).update(settings)
        return self

    def get_metadata_routing(self) -> Any:
        """Say which metadata scikit-learn's tools should pass on to this estimator."""
        return _scikit().requests_of(self)

    def set_fit_request(self, **aliases: Any) -> Self:
        """Ask scikit-learn's tools to pass `sample_weight` on to `fit`, or not to."""
        return _scikit().request(self, "fit", aliases)

    def set_partial_fit_request(self, **aliases: Any) -> Self:
        """Ask scikit-learn's tools to pass `classes` or `sample_weight` on to `partial_fit`."""
        return _scikit().request(self, "partial_fit", aliases)

    def set_score_request(self, **aliases: Any) -> Self:
        """Ask scikit-learn's tools to pass `sample_weight` on to `score`, or not to."""
        return _scikit().request(self, "score", aliases)

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in _non_default(self.get_params()).items())
        return f"{type(self).__name__}({', '.join(given)})"

    def __sklearn_tags__(self) -> Any:
        given = vars(self)
        return _scikit().tags(given["model"], given["target"] is None and given["classes"] is None)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fit")

    def _settings(self, training: bool = False) -> Settings:
        return settings_of({name: getattr(self, name) for name in DEFAULTS}, training)

    def _fitted(self) -> fitting.EstimatorState:
        if self.__sklearn_is_fitted__():
            return self._fit
        error = _scikit().NotFittedError if importlib.util.find_spec("sklearn") else NbcliError
        raise error("This BayesClassifier is not fitted yet.", "Call fit, or use nbcli.load.")

    def _policy(self) -> Policy:
        model = self._fitted().model
        return Policy.of(model.schema, self._settings(), point=model.operating_point)

    def _open(self, X: Any, reading: Settings | None = None) -> AbstractContextManager[ParsedTable]:
        """Parse new rows for the fitted model."""
        state, settings = self._fitted(), self._settings()
        source = X if isinstance(X, MemoryTable) else state.source(frame_of(X))
        reading = reading or fitting.reading(settings)
        return fitting.opened(source, reading, settings, state.model.schema)


def _scikit() -> Any:
    return importlib.import_module("nbcli.classifier.scikit")


def _check_names(names: Iterable[str], known: Mapping[str, Any]) -> None:
    for name in names:
        if name not in known:
            hint = suggestion("seed" if name == "random_state" else name, known)
            raise SpecError(f"{shown(name)} is not a setting of BayesClassifier.", hint)


def _non_default(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Pick the keywords that may differ from their defaults. Their values are not checked yet."""
    return {
        name: value
        for name, value in keywords.items()
        if name not in DEFAULTS
        or type(value) is not type(DEFAULTS[name])
        or value != DEFAULTS[name]
    }


def settings_of(keywords: Mapping[str, Any], training: bool = False) -> Settings:
    """Check and resolve the keywords, as flags are. Classes may be named by labels of any type.

    >>> settings_of({"costs": {0.0: {1.0: 5}}}).costs
    {'0': {'1': 5.0}}
    """
    return resolve(parse(_with_text_keys(_non_default(keywords))), training)


def _with_text_keys(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):  # its own items are columns, which would transpose costs
        return {text_of(key): _with_text_keys(row) for key, row in value.iterrows()}
    if hasattr(value, "items"):
        return {text_of(key): _with_text_keys(item) for key, item in value.items()}
    return value
