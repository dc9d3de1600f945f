"""The one place where the values from flags, a spec or keywords become `Settings`."""

from collections.abc import Mapping
from typing import Any

from nbcli.settings import Settings, changed, flag, replaced
from nbcli.support.errors import SpecError
from nbcli.support.messages import notice

DECISION_RULES = ["costs", "threshold", "min_precision", "min_recall", "max_error"]
NEED_LABELS = ["min_precision", "min_recall", "max_error", "holdout"]


def resolve(given: Mapping[str, Any], training: bool = False) -> Settings:
    """Fill in the defaults around parsed values, and refuse values that contradict each other.

    For `training`, the default model is one that can learn in the way that is asked for.
    """
    settings = Settings(**given)
    check_together(settings)
    if training and (settings.em or settings.classes) and "model" not in given:
        notice("auto cannot learn by EM, so the model is nb. --model picks another.")
        return replaced(settings, model="nb")
    return settings


def check_together(settings: Settings) -> None:
    """Refuse settings that contradict each other."""
    rules = [flag(name) for name in DECISION_RULES if getattr(settings, name)]
    if len(rules) > 1:
        raise SpecError(
            f"{rules[0]} and {rules[1]} each say how to decide, so leave one of them out."
        )
    if settings.classes and (needing := list(changed(settings, NEED_LABELS))):
        raise SpecError(f"{flag(needing[0])} needs labels, and --classes is for rows with none.")
    if settings.fail_if_worse and settings.against is None:
        raise SpecError("--fail-if-worse needs --against, to name the model to compare with.")
    for name in ("quote", "escape"):
        if settings.delimiter is not None and getattr(settings, name) == settings.delimiter:
            raise SpecError(f"{flag(name)} and --delimiter cannot be the same character.")
