"""What `compare` compares: models and the spec's named variants."""

from functools import partial
from typing import Any, NamedTuple

from nbcli.cells.keys import key
from nbcli.learning.columns import schema_for
from nbcli.learning.dataset import Dataset
from nbcli.learning.entities import grouped
from nbcli.learning.options import applied
from nbcli.learning.policy import Policy
from nbcli.learning.train import with_focus
from nbcli.models import FAMILIES
from nbcli.settings import EM, MODEL, PROMISE, TEXT, Settings, flag, in_groups, replaced
from nbcli.settings.conversion import parse
from nbcli.support.errors import NbcliError, SpecError, shown, suggestion
from nbcli.tables.table import ParsedTable

BASELINE = "majority"
DEFAULT_MODELS = ("nb", "spode", "tan", "aode", "auto", BASELINE)
ROLES = ("ignore", "categorical", "continuous", "text", "choices")
VARIABLE = (*in_groups(MODEL, TEXT, EM), *ROLES, "priors")


class Entry(NamedTuple):
    """A model to be tested. `given` are its settings as the user gave them."""

    given: Settings
    settings: Settings
    data: Dataset
    policy: Policy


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


def prepared(
    table: ParsedTable, settings: Settings
) -> tuple[dict[str, Entry], dict[str, NbcliError]]:
    """Make the entries. Those that read the table alike share its encoded rows."""
    ready, failures, shared = {}, {}, list[Dataset]()
    compared = entries(settings)
    has_em = any(given.em for given in (settings, *compared.values()))
    for name, given in compared.items():
        try:
            used = applied(given)
            schema = schema_for(table, replaced(used, em=used.em or has_em))
            policy = Policy.of(schema, used)
            rows = next((known for known in shared if known.schema == schema), None)
            if rows is None:
                shared.append(rows := Dataset.of_table(table, schema, table.workers).held())
            used = with_focus(used, rows)
        except NbcliError as error:
            failures[name] = error
            continue
        if name == BASELINE:  # it has no threshold to choose
            used = replaced(used, **dict.fromkeys(in_groups(PROMISE)))
        ready[name] = Entry(given, used, rows, policy)
    if len({rows.schema.classes for rows in shared}) > 1:
        raise SpecError("The variants declare different classes.", "Set values at the top.")
    return ready, failures


def grouped_entries(running: dict[str, Entry], table: ParsedTable, entity: str) -> dict[str, Entry]:
    """Group every entry's rows by an entity. Entries that read the table alike still share them."""
    found: dict[str, Entry] = {}
    for name, entry in running.items():
        data = grouped(entry.data, table, entity, entry.settings)
        shared = (other.data for other in found.values() if other.data.schema == data.schema)
        found[name] = entry._replace(data=next(shared, data))
    return found
