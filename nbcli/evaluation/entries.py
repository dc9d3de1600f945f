"""What `compare` compares: models and the spec's named variants."""

from typing import Any

from nbcli.conversion import parse
from nbcli.errors import SpecError, shown, suggestion
from nbcli.models import FAMILIES
from nbcli.settings import EM, MODEL, TEXT, Settings, flag, in_groups, replaced

DEFAULT_MODELS = ("nb", "spode", "tan", "aode", "auto", "majority")
VARIABLE = (*in_groups(MODEL, TEXT, EM), "ignore", "categorical", "continuous", "text", "priors")


def entries(settings: Settings) -> dict[str, Settings]:
    """The settings of each entry, by its name."""
    variants = settings.variants or {}
    names = [name.strip() for given in settings.models for name in given.split(",") if name.strip()]
    if not names and not variants:
        names = list(dict.fromkeys([*DEFAULT_MODELS, settings.model]))
    found = {}
    for name in names or variants:
        if name in variants:
            found[name] = replaced(settings, **_variant(name, variants[name]))
        elif name.lower() == "majority":
            found["majority"] = replaced(settings, model="majority", em=False, calibrate=False)
        elif name.lower() in FAMILIES:
            found[name.lower()] = replaced(settings, model=name.lower())
        else:
            hint = suggestion(name, [*FAMILIES, *variants])
            raise SpecError(f"--models names {shown(name)}, which is no model or variant.", hint)
    return found


def _variant(name: str, given: dict[str, Any]) -> dict[str, Any]:
    values = parse(given, f"variant {shown(name)}")
    if fixed := [key for key in values if key not in VARIABLE]:
        raise SpecError(
            f"Variant {shown(name)} sets {fixed[0]}, which all that are compared must share.",
            hint=f"Set it at the top of the spec, or with {flag(fixed[0])}.",
        )
    return ({"model": name} if name in FAMILIES else {}) | values
