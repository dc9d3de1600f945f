"""The one place where values from flags, a spec or keywords are checked and become `Settings`."""

import math
import re
from collections.abc import Mapping
from typing import Any

import msgspec

from nbcli.settings import (
    GATES,
    Declared,
    Names,
    Settings,
    changed,
    declared,
    flag,
    replaced,
    spec_key,
)
from nbcli.support.errors import SpecError, shown, suggestion
from nbcli.support.messages import notice

DECISION_RULES = ["costs", "threshold", "min_precision", "min_recall", "max_error"]
NEED_LABELS = ["min_precision", "min_recall", "max_error", "holdout"]


def parse(given: Mapping[str, Any], where: str = "") -> dict[str, Any]:
    """Check settings from a spec, a flag or Python, and give each its type.

    >>> parse({"alpha": ".5", "categorical": "zip", "priors": {1: "2"}})
    {'alpha': 0.5, 'categorical': ('zip',), 'priors': {'1': 2.0}}
    """
    prefix, found = f"{where}: " if where else "", {}
    for name, value in given.items():
        setting = declared().get(name) or declared().get(f"{name}_")
        if setting is None:
            hint = suggestion(str(name), map(spec_key, declared()))
            raise SpecError(f"{prefix}{shown(str(name))} is not a setting.", hint)
        if value is not None:
            found[setting.name] = _convert(setting, value, prefix)
    return found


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
    for part, value in (settings.points or {}).items():
        if part != "base" and not 1e-6 <= value <= 1e6:
            hint = "It must be above 0, and at most a million."
            raise SpecError(f"In --points, {part} cannot be {value:g}.", hint)
    if settings.fail_if_worse and settings.against is None:
        raise SpecError("--fail-if-worse needs --against, to name the model to compare with.")
    for name in ("quote", "escape"):
        if settings.delimiter is not None and getattr(settings, name) == settings.delimiter:
            raise SpecError(f"{flag(name)} and --delimiter cannot be the same character.")


def line_ranges(skip_rows: Names) -> list[range]:
    """Give the line numbers that the setting `skip_rows` names, counted from 1.

    >>> line_ranges(("1", "4-5"))
    [range(1, 2), range(4, 6)]
    """
    ends = (part.split("-") for part in skip_rows if part != "none")
    return [range(int(pair[0]), int(pair[-1]) + 1) for pair in ends]


_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_MARK_NAMES = {"comma": ",", "point": ".", "dot": "."}
_CHARACTER_NAMES = {"backslash": "\\", "\\\\": "\\", "single": "'", "double": '"'}
_INVALID = object()  # stands for a value that no setting takes


def _convert(setting: Declared, value: Any, prefix: str) -> Any:
    plain = _plain(value, numbers=setting.takes_numbers)
    if setting.type is bool and isinstance(plain, str):
        plain = _SWITCHES.get(plain.lower(), plain)
    elif setting.choices and isinstance(plain, str):
        plain = _MARK_NAMES.get(plain.lower(), plain.lower())
    elif setting.group == GATES and isinstance(plain, dict):
        plain = [f"{metric}={threshold}" for metric, threshold in plain.items()]
    elif setting.metavar == "LINES":
        plain = _line_numbers(plain)
    elif setting.metavar == "CLASS=P":
        plain = _class_and_share(plain)
    elif setting.metavar == "SHARE":
        plain = _share(plain)
    elif setting.metavar == "N|P%":  # 1.0 is one row, and 100% is all
        plain = int(plain) if isinstance(plain, float) and plain.is_integer() else _share(plain)
    elif setting.name in ("quote", "escape"):
        plain = _character(plain, setting.name)
    elif setting.name == "unsure" and isinstance(plain, str):
        plain = plain.strip() or _INVALID
    elif setting.type == Names and isinstance(plain, str):
        plain = [plain]
    elif setting.name in ("groups", "edges"):
        plain = _name_lists(plain)
    try:
        return msgspec.convert(plain, setting.type)
    except msgspec.ValidationError as error:
        problem = re.sub(r"`| \| null| - at .*", "", str(error))
        has_example = "such as" in setting.description and not re.search("[<>]", problem)
        hint = setting.description if has_example else f"{problem}. {setting.description}"
        if setting.choices and isinstance(plain, str) and setting.metavar not in ("N", "YAML"):
            hint = suggestion(plain, setting.choices)
        if plain is _INVALID:
            hint = setting.description
        is_list = setting.metavar == "LINES" and isinstance(value, list)
        typed = " ".join(map(str, value)) if is_list else str(value)
        named = f"{spec_key(setting.name)} ({flag(setting.name)})"
        raise SpecError(f"{prefix}{named} cannot be {shown(typed)}.", hint) from None


def _share(value: Any) -> Any:
    """Read a percentage as a share."""
    if isinstance(value, str) and value.endswith("%"):
        number = _plain(value[:-1].strip(), numbers=True)
        return value if isinstance(number, str) else number / 100
    return value


def _class_and_share(value: Any) -> Any:
    """Read one class with its figure, from a mapping or from text.

    >>> _class_and_share("a=b = 30%")
    {'a=b': 0.3}
    """
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if isinstance(value, str):
        name, _, number = value.rpartition("=")
        value = {name.strip(): _plain(number.strip(), numbers=True)}
    if not isinstance(value, dict) or len(value) != 1 or "" in value:
        return _INVALID
    return {name: _share(number) for name, number in value.items()}


def _line_numbers(value: Any) -> Any:
    """Split line numbers and their ranges apart.

    >>> _line_numbers(["1, 4 - 5", "7"])
    ['1', '4-5', '7']
    """
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    parts = text.replace(" ", "").split(",") if text else []
    if parts == ["none"]:
        return parts
    if not all(re.fullmatch(r"[0-9]{1,15}(-[0-9]{1,15})?", part) for part in parts):
        return _INVALID
    return parts if all(lines and lines[0] for lines in line_ranges(tuple(parts))) else _INVALID


def _character(value: Any, name: str) -> Any:
    """Read one ASCII character, or its name."""
    character = _CHARACTER_NAMES.get(str(value).lower(), value)
    if str(value).lower() == "none":
        return "none" if name == "quote" else None
    is_mark = isinstance(character, str) and re.fullmatch(r"[!-~]", character)
    return character if is_mark and not character.isalnum() else _INVALID


def _plain(value: Any, numbers: bool) -> Any:
    """Make lists and mappings of text, as a spec has. With `numbers`, convert the numbers."""
    if hasattr(value, "items"):
        pairs = (_pair(str(key), item) for key, item in value.items())
        return {key: _plain(item, numbers) for key, item in pairs}
    if not isinstance(value, str) and hasattr(value, "__iter__"):
        return [_plain(item, numbers) for item in value]
    text = str(value)
    if numbers and re.fullmatch(r"[-+]?\d{1,18}", text):
        return int(text)
    is_number = numbers and re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text)
    return float(text) if is_number and math.isfinite(float(text)) else text


def _pair(key: str, item: Any) -> tuple[str, Any]:
    """Split a key such as yes:5, which YAML leaves whole for want of a space after the colon."""
    name, colon, number = key.rpartition(":")
    return (name, number) if colon and isinstance(item, str) and not item else (key, item)


def _name_lists(value: Any) -> Any:
    """Read groups or edges that are typed as `a,b` or `a -> b -> c`, or as a mapping of parents.

    >>> _name_lists(["a -> b -> c, a -> d", "e,f"])
    [['a', 'b'], ['b', 'c'], ['a', 'd'], ['e', 'f']]
    """
    if isinstance(value, dict):
        return [
            [parent, child]
            for parent, children in value.items()
            for child in (children if isinstance(children, list) else [children])
        ]
    found = []
    for item in [value] if isinstance(value, str) else value:
        if not isinstance(item, str):
            found.append(item)
        elif "->" not in item:
            found.append([name.strip() for name in item.split(",")])
        else:
            for chain in item.split(","):
                names = [name.strip() for name in chain.split("->")]
                found += [names[i : i + 2] for i in range(max(len(names) - 1, 1))]
    return found
