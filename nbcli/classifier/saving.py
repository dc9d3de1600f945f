"""What a model file remembers of an estimator, beside its model."""

from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
import numpy as np

from nbcli.classifier.fitting import EstimatorState
from nbcli.classifier.keywords import DEFAULTS, settings_of
from nbcli.classifier.labels import LabelType
from nbcli.settings import FILE, RUN, Settings, changed, in_groups, replaced
from nbcli.store import Saved
from nbcli.store.payload import damaged

# A file never decides which cluster its reader connects to.
_KEPT = [name for name in DEFAULTS if name != "scheduler"]
_LEARNED = [name for name in DEFAULTS if name not in in_groups(FILE, RUN)]


@dataclass(frozen=True)
class _Python:
    """`Saved.python`, and so part of the format. The command line leaves it empty."""

    labels: LabelType = field(default_factory=LabelType)
    columns: tuple[str, ...] | None = None
    named: bool = True
    keywords: dict[str, Any] | None = None


def saved_of(fit: EstimatorState, settings: Settings) -> Saved:
    """The model with the estimator's present priors and costs, which the command line then uses."""
    own = replaced(fit.model.settings, priors=settings.priors, costs=settings.costs, data=())
    python = _Python(fit.label_type, fit.columns, fit.named, changed(settings, _KEPT))
    return Saved(replace(fit.model, settings=own), msgspec.to_builtins(python))


def fit_of(saved: Saved) -> tuple[EstimatorState, dict[str, Any]]:
    """The inverse of `saved_of`: the fit, and the estimator's keywords."""
    model, schema = saved.model, saved.model.schema
    try:
        python = msgspec.convert(saved.python, _Python)
        np.dtype(python.labels.dtype)
        keywords = changed(model.settings, _LEARNED)
        if python.keywords is not None:
            keywords = changed(settings_of(python.keywords), _KEPT)
    except (ValueError, TypeError, msgspec.ValidationError) as error:
        raise damaged("The model", f"its Python part is wrong ({str(error)[:100]})") from None
    columns = tuple(name for name in schema.columns if schema.latent or name != schema.target.name)
    return EstimatorState(model, python.labels, python.columns or columns, python.named), keywords
