"""Checking the values that a spec, a flag or Python gives, and giving each its setting's type."""

import math
import re
from collections.abc import Mapping
from typing import Any

import msgspec

from nbcli.settings import GATES, Declared, Names, declared, flag
from nbcli.support.errors import SpecError, shown, suggestion


def parse(given: Mapping[str, Any], where: str = "") -> dict[str, Any]:
    """Check settings from a spec, a flag or Python, and give each its type.

    >>> parse({"alpha": ".5", "categorical": "zip", "priors": {1: "2"}})
    {'alpha': 0.5, 'categorical': ('zip',), 'priors': {'1': 2.0}}
    """
    prefix, found = f"{where}: " if where else "", {}
    for name, value in given.items():
        setting = declared().get(name)
        if setting is None:
            raise SpecError(
                f"{prefix}{shown(str(name))} is not a setting.", suggestion(str(name), declared())
            )
        if value is not None:
            found[name] = _convert(setting, value, prefix)
    return found


_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_MARK_NAMES = {"comma": ",", "point": ".", "dot": "."}


def _convert(setting: Declared, value: Any, prefix: str) -> Any:
    plain = _plain(value, numbers=setting.takes_numbers)
    if setting.type is bool and isinstance(plain, str):
        plain = _SWITCHES.get(plain.lower(), plain)
    elif setting.choices and isinstance(plain, str):
        plain = _MARK_NAMES.get(plain.lower(), plain.lower())
    elif setting.group == GATES and isinstance(plain, dict):
        plain = [f"{metric}={threshold}" for metric, threshold in plain.items()]
    elif setting.type == Names and isinstance(plain, str):
        plain = [plain]
    elif setting.name in ("groups", "edges"):
        plain = _lists(plain)
    try:
        return msgspec.convert(plain, setting.type)
    except msgspec.ValidationError as error:
        problem = re.sub(r"`| \| null| - at .*", "", str(error))
        has_example = "such as" in setting.description and not re.search("[<>]=", problem)
        hint = setting.description if has_example else f"{problem}. {setting.description}"
        if setting.choices and isinstance(plain, str) and setting.metavar not in ("N", "YAML"):
            hint = suggestion(plain, setting.choices)
        message = f"{prefix}{setting.name} ({flag(setting.name)}) cannot be {shown(str(value))}."
        raise SpecError(message, hint) from None


def _plain(value: Any, numbers: bool) -> Any:
    """Lists and mappings of text, as in a spec. With `numbers`, values that are numbers convert."""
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
    """YAML reads {yes:5}, with no space after the colon, as one key with no value."""
    name, colon, number = key.rpartition(":")
    return (name, number) if colon and isinstance(item, str) and not item else (key, item)


def _lists(value: Any) -> Any:
    """Groups and edges may also be typed as `a,b` or `a -> b -> c`, or as a mapping of parents.

    >>> _lists(["a -> b -> c, a -> d", "e,f"])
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
