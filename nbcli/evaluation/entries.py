"""What `compare` compares: models and the spec's named variants."""

from functools import partial
from typing import Any

from nbcli.cells.keys import key
from nbcli.models import FAMILIES
from nbcli.settings import EM, MODEL, TEXT, Settings, flag, in_groups, replaced
from nbcli.settings.conversion import parse
from nbcli.support.errors import SpecError, shown, suggestion

BASELINE = "majority"
DEFAULT_MODELS = ("nb", "spode", "tan", "aode", "auto", BASELINE)
ROLES = ("ignore", "categorical", "continuous", "text", "choices")
VARIABLE = (*in_groups(MODEL, TEXT, EM), *ROLES, "priors")


def entries(settings: Settings) -> dict[str, Settings]:
    """Give the settings of each entry, by its name."""
    variants = settings.variants or {}
    names = [name.strip() for given in settings.models for name in given.split(",") if name.strip()]
    if not names and not variants:
        names = list(dict.fromkeys([*DEFAULT_MODELS, settings.model]))
    found = {}
    for name in names or variants:
        if name in variants:
            given = _variant(name, variants[name])
            found[name] = replaced(settings, **given | _roles(settings, given))
        elif name.lower() == BASELINE:
            found[BASELINE] = replaced(
                settings, model=BASELINE, em=False, calibrate=False, monotone=None
            )
        elif name.lower() in FAMILIES:
            found[name.lower()] = replaced(settings, model=name.lower())
        else:
            hint = suggestion(name, [*FAMILIES, *variants])
            raise SpecError(f"--models names {shown(name)}, which is no model or variant.", hint)
    return found


def _variant(name: str, given: dict[str, Any]) -> dict[str, Any]:
    values = parse(given, f"variant {shown(name)}")
    if fixed := [setting for setting in values if setting not in VARIABLE]:
        raise SpecError(
            f"Variant {shown(name)} sets {fixed[0]}, which all that are compared must share.",
            hint=f"Set it at the top of the spec, or with {flag(fixed[0])}.",
        )
    return ({"model": name} if name in FAMILIES else {}) | values


def _roles(settings: Settings, given: dict[str, Any]) -> dict[str, tuple[str, ...]]:
    """Add a variant's roles to the shared ones. A column that it names has only that role."""
    keyed = partial(key, case_sensitive=settings.case_sensitive)
    named, roles = {keyed(name) for role in ROLES for name in given.get(role, ())}, {}
    for role in ROLES:
        shared = [name for name in getattr(settings, role) if keyed(name) not in named]
        roles[role] = (*shared, *given.get(role, ()))
    return roles


def overridden(name: str, settings: Settings, compared: dict[str, Settings]) -> bool:
    """Tell whether every entry replaces a setting with its own."""
    values = [getattr(entry, name) for entry in compared.values()]
    return name not in ROLES and getattr(settings, name) not in values
