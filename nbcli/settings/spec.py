"""The YAML spec: reading it within its limits, and its JSON Schema."""

import glob
from collections import Counter
from pathlib import Path
from typing import Any

import msgspec

from nbcli.settings import GATES, Names, Settings, declared, in_groups, spec_key
from nbcli.settings.conversion import parse
from nbcli.support import limits
from nbcli.support.errors import SpecError, shown
from nbcli.support.urls import is_url

DEFAULT_SPEC = Path("nbcli.yaml")


def load_yaml(text: str, where: str) -> Any:
    """Read only lists, mappings and text, so that `no`, `01` and `1.10` stay as typed."""
    import yaml

    if len(text) > limits.SPEC_BYTES:
        raise SpecError(
            f"{where} is larger than the limit of {limits.SPEC_BYTES:,} bytes.",
            hint="A pattern such as word_* can stand for many columns.",
        )
    depth = aliases = 0
    sizes: dict[int, int] = {}  # of each node, with its aliases expanded

    class Loader(yaml.BaseLoader):
        """Refuses deep nesting, aliases that multiply and repeated keys, while it parses."""

        def compose_node(self, parent: Any, index: Any) -> Any:
            nonlocal depth, aliases
            place = f"{where}, line {self.get_mark().line + 1}"
            if depth > limits.SPEC_DEPTH:
                raise SpecError(f"{place}: nesting is deeper than the limit of {depth - 1}.")
            depth, aliases = depth + 1, aliases + self.check_event(yaml.AliasEvent)
            node: Any = super().compose_node(parent, index)
            depth, children = depth - 1, node.value if node.id == "sequence" else []
            if node.id == "mapping":
                children = [child for pair in node.value for child in pair]
                keys = Counter(key.value for key in children[::2] if key.id == "scalar")
                if repeated := [key for key, count in keys.items() if count > 1]:
                    raise SpecError(f"{where} has the key {shown(repeated[0])} twice.", "Keep one.")
            sizes[id(node)] = 1 + sum(sizes.get(id(child), 1) for child in children)
            if aliases > limits.SPEC_ALIASES or sizes[id(node)] > limits.SPEC_NODES:
                raise SpecError(
                    f"{place}: the limit is {limits.SPEC_ALIASES} aliases, and "
                    f"{limits.SPEC_NODES:,} values with the aliases expanded.",
                    hint="Write the values out, or use a pattern such as word_*.",
                )
            return node

    try:
        return yaml.load(text, Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise SpecError(
            f"{where}{line} is not valid YAML: {error.problem}.",
            hint="Indent with spaces, and quote text that starts with * or has a colon in it.",
        ) from None
    except yaml.YAMLError as error:
        raise SpecError(f"{where} is not valid YAML: {error}") from None


def read_spec(path: Path) -> dict[str, Any]:
    """Read and check a spec's settings, with its paths made relative to the working folder."""
    try:
        with path.open(encoding="utf-8-sig") as stream:
            text = stream.read(limits.SPEC_BYTES + 1)
    except OSError as error:
        raise SpecError(f"Cannot read the spec {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise SpecError(f"The spec {path} is not UTF-8 text.", "Save it as UTF-8.") from None
    document = load_yaml(text, str(path)) or {}
    if not isinstance(document, dict):
        raise SpecError(f"{path} must be a mapping of settings, such as 'model: tan'.")
    unset = ("", "~", "null")
    given = {
        name: None if value in (unset[:1] if name == "missing" else unset) else value
        for name, value in document.items()
    }
    found = parse(given, str(path))
    for name, variant in (found.get("variants") or {}).items():
        parse(variant, f"{path}, variant {shown(name)}")
    if "data" in found:
        found["data"] = tuple(_beside(path, name) for name in found["data"])
    if "against" in found and not is_url(found["against"]):
        found["against"] = str(path.parent / Path(found["against"]).expanduser())
    return found


def _beside(spec: Path, name: str) -> str:
    if name.startswith("sqlite:///"):
        return f"sqlite:///{spec.parent / name.removeprefix('sqlite:///')}"
    if name == "-" or is_url(name):
        return name
    plain = spec.parent / Path(name).expanduser()
    is_pattern = not plain.exists() and glob.has_magic(name)
    return str(Path(glob.escape(str(spec.parent))) / name if is_pattern else plain)


def json_schema() -> dict[str, Any]:
    """Make the spec's JSON Schema, for editors."""
    schema = msgspec.json.schema(Settings)["$defs"]["Settings"]
    # An editor's YAML parser reads `01` and `no` as a number and a truth value; nbcli does not.
    scalar = {"type": ["string", "number", "boolean"]}
    names = {"anyOf": [scalar, {"type": "array", "items": scalar}]}
    properties = schema["properties"]
    for name, setting in declared().items():
        if setting.type == Names:
            properties[name] = {"description": setting.description, **names}
        elif setting.metavar in ("CLASS=P", "SHARE"):
            properties[name]["anyOf"].append({"type": "string"})
        elif name in ("sheet", "class_", "unsure"):
            properties[spec_key(name)] = {"description": setting.description, **scalar}
    for name in in_groups(GATES):
        properties[name]["anyOf"] = [*names["anyOf"], {"type": "object"}]
    properties["values"]["anyOf"][0]["additionalProperties"] = {"type": "array", "items": scalar}
    properties["variants"]["anyOf"][0]["additionalProperties"] = {"$ref": "#"}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "title": "nbcli"}
