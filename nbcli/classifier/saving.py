"""The estimator's labels, columns and keywords, which a model file stores beside the model."""

from typing import Any

import msgspec

from nbcli.classifier.base import DEFAULTS, settings_of
from nbcli.classifier.fitting import EstimatorState
from nbcli.classifier.labels import LabelType
from nbcli.settings import DECISION, FILE, PROMISE, RUN, Settings, changed, in_groups, replaced
from nbcli.store import Saved
from nbcli.store.payload import damaged, newer, novelty_in
from nbcli.support.errors import ModelFileError, shown

# A file never decides which cluster its reader connects to.
_KEPT = [name for name in DEFAULTS if name != "scheduler"]
_LEARNED = [name for name in DEFAULTS if name not in in_groups(FILE, RUN)]


class _EstimatorFields(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The content of `Saved.python`, a part of the format. The command line leaves it empty."""

    labels: LabelType = msgspec.field(default_factory=LabelType)
    columns: tuple[str, ...] | None = None
    named: bool = True
    keywords: dict[str, Any] | None = None


def saved_of(state: EstimatorState, settings: Settings) -> Saved:
    """Pack a model with the estimator's present way of deciding, which the command line follows."""
    deciding = {name: getattr(settings, name) for name in in_groups(DECISION)}
    stored, point = replaced(state.model.settings, **deciding, data=()), state.model.operating_point
    if not changed(settings, in_groups(PROMISE)):
        stored, point = replaced(stored, **dict.fromkeys(in_groups(PROMISE))), None
    model = state.model.annotated(settings=stored, operating_point=point)
    python = _EstimatorFields(
        state.label_type, state.columns, state.named, changed(settings, _KEPT)
    )
    return Saved(model, msgspec.to_builtins(python))


def state_of(saved: Saved) -> tuple[EstimatorState, dict[str, Any]]:
    """Undo `saved_of`, which gives the estimator's state and its keywords."""
    model, schema = saved.model, saved.model.schema
    try:
        python = msgspec.convert(saved.python, _EstimatorFields)
    except msgspec.ValidationError as error:
        raise novelty_in(error, "The model") or _wrong(error) from None
    if unknown := sorted((python.keywords or {}).keys() - DEFAULTS.keys()):
        raise newer("The model", f"the keyword {shown(unknown[0])}")
    try:
        python.labels.labels(schema.classes)
        keywords = changed(model.settings, _LEARNED)
        if python.keywords is not None:
            keywords = changed(settings_of(python.keywords), _KEPT)
    except (ValueError, TypeError) as error:
        raise _wrong(error) from None
    columns = tuple(name for name in schema.columns if schema.latent or name != schema.target.name)
    return EstimatorState(model, python.labels, python.columns or columns, python.named), keywords


def _wrong(error: Exception) -> ModelFileError:
    return damaged("The model", f"its Python part is wrong ({str(error)[:100]})")
