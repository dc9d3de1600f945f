"""Finding the fields of a model's header that this version of nbcli does not know."""

from collections.abc import Iterable, Iterator
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any

import msgspec

_as_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_as_array = msgspec.json.Decoder(list[msgspec.Raw]).decode


def unknown_fields(value: Any, source: bytes | msgspec.Raw) -> Iterator[str]:
    """Name the fields in the JSON `source` that were dropped when `value` was decoded from it.

    Only the parts that hold records are parsed again, so a vocabulary costs next to nothing.
    """
    parts: Iterable[tuple[Any, msgspec.Raw]] = ()
    if (attributes := _attributes(value.__class__)) is not None:
        found = _as_object(source)
        yield from (key for key in found if key not in attributes)
        parts = [
            (getattr(value, name), found[key])
            for key, name in attributes.items()
            if name and key in found
        ]
    elif isinstance(value, dict):
        parts = zip(value.values(), _as_object(source).values())
    else:
        parts = zip(value, _as_array(source))
    for part, text in parts:
        if _holds_records(part):
            yield from unknown_fields(part, text)


def _holds_records(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_holds_records, value.values()))
    if isinstance(value, tuple | list):
        is_vocabulary = len(value) > 8 and isinstance(value[0], str)
        return not is_vocabulary and any(map(_holds_records, value))
    return _attributes(value.__class__) is not None


@cache
def _attributes(kind: type) -> dict[str, str] | None:
    """Map a record's keys to its attributes, where its tag has none. Other types have no keys."""
    if is_dataclass(kind):
        return {field.name: field.name for field in fields(kind)}
    if not issubclass(kind, msgspec.Struct) or kind.__struct_config__.array_like:
        return None
    tag = kind.__struct_config__.tag_field
    return dict(zip(kind.__struct_encode_fields__, kind.__struct_fields__)) | (
        {tag: ""} if tag else {}
    )
