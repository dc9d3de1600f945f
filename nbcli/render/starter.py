"""The spec that `nbcli init` writes."""

from typing import Any

import yaml

from nbcli.columns.schema import Column, Schema
from nbcli.render.blocks import brief, visible
from nbcli.settings import CELLS, FILE, SQL, Settings, changed, declared, in_groups
from nbcli.support.errors import counted, listed

MODELS = declared()["model"].choices
ROLES = ("categorical", "continuous", "text", "choices", "keep", "ignore")


def starter_spec(schema: Schema, settings: Settings) -> str:
    """Write a spec that spells out each column's role, and so changes no model."""
    lines = [
        "# A spec for nbcli. A flag beats a key, and paths are relative to this file.",
        "# For checks in an editor, run `nbcli schema -o nbcli.schema.json`.",
        "# yaml-language-server: $schema=nbcli.schema.json",
        "",
        f"data: {_value(list(settings.data))}",
        f"target: {_value(schema.target.name)}  # {_about(schema.target, 'class')}",
    ]
    # Left unsaid, the default gives way to nb under --em.
    model = f"{'' if changed(settings, ['model']) else '# '}model: {settings.model}"
    lines.append(f"{model}  # or {listed([m for m in MODELS if m != settings.model], 20)}")
    others = changed(settings, [*in_groups(SQL, FILE, CELLS), "weight"])
    lines += [f"{name}: {_value(value)}" for name, value in others.items()]
    columns = {column.name: column for column in schema.features}
    roles: dict[str, list[str]] = {role: [] for role in ROLES}
    for name in schema.columns:
        item = f"- {_value(name)}"
        if column := columns.get(name):
            role = {"category": "categorical", "text": "text"}.get(column.type, "continuous")
            role = "choices" if column.separator else role
            # Declared categories match as typed, and these must go on matching 1 with 1.0.
            is_loose = role == "categorical" and (column.matching == "number" or not column.values)
            roles[role].append(f"  {'# ' * is_loose}{item}  # {_about(column, 'value')}")
        elif name in schema.set_aside and name != schema.weight:
            role = "keep" if name in schema.carried else "ignore"
            roles[role].append(f"  {item}  # {schema.set_aside[name]}")
    for role, items in roles.items():
        is_used = any(not item.lstrip().startswith("#") for item in items)
        lines += [*_heading(role), f"{role}:{'' if is_used else ' []'}", *items]
    first, second = schema.classes[:2]
    lines += [*_heading("costs"), f"# costs: {_value({first: {second: 5}})}"]
    return "\n".join([*lines, *_heading("priors"), "# priors: uniform", ""])


def _heading(setting: str) -> tuple[str, str]:
    return "", f"# {declared()[setting].description}"


def _value(value: Any) -> str:
    """Write a value as YAML on one line."""
    text = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=1 << 30)
    if "\n" in text.strip():
        text = yaml.safe_dump([value], default_flow_style=True, default_style='"', width=1 << 30)
    return text.strip()[1:-1]


def _about(column: Column, noun: str) -> str:
    if column.type != "category":
        parts = counted(len(column.values), "choice" if column.separator else "word")
        return parts if column.type == "text" else f"{column.type}s"
    some = listed([visible(brief(value, 20)) for value in column.values], 4)
    return f"{counted(len(column.values), noun)}: {some}".rstrip(": ")
