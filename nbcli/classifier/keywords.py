"""The training settings as an estimator's keywords."""

from collections.abc import Iterable, Mapping
from inspect import Parameter, Signature
from typing import Any

import pandas as pd

from nbcli.classifier.labels import text_of
from nbcli.settings import TRAINING, Settings, declared
from nbcli.settings.conversion import parse
from nbcli.settings.resolution import resolve
from nbcli.support.errors import SpecError, shown, suggestion

DEFAULTS = {name: declared()[name].default for name in TRAINING}


def signature() -> Signature:
    """Make the signature of the estimator's `__init__`, for `help`, editors and scikit-learn."""
    first = [
        Parameter("self", Parameter.POSITIONAL_OR_KEYWORD),
        Parameter("model", Parameter.POSITIONAL_OR_KEYWORD, default=DEFAULTS["model"]),
    ]
    rest = (name for name in DEFAULTS if name != "model")
    return Signature(
        [*first, *(Parameter(key, Parameter.KEYWORD_ONLY, default=DEFAULTS[key]) for key in rest)]
    )


def check_names(names: Iterable[str], known: Mapping[str, Any]) -> None:
    """Refuse a keyword that is not known."""
    for name in names:
        if name not in known:
            hint = suggestion("seed" if name == "random_state" else name, known)
            raise SpecError(f"{shown(name)} is not a setting of BayesClassifier.", hint)


def given(keywords: Mapping[str, Any]) -> dict[str, Any]:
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
    spelt = {name: _spelt(value) for name, value in given(keywords).items()}
    return resolve(parse(spelt), training)


def _spelt(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):  # its own items are columns, which would transpose costs
        return {text_of(key): _spelt(row) for key, row in value.iterrows()}
    if hasattr(value, "items"):
        return {text_of(key): _spelt(item) for key, item in value.items()}
    return value
