"""Frozen dataclasses that are quick to define.

`dataclass(frozen=True)` compiles six methods for each class, which would be a fifth of a command's
start-up. Here only `__init__` is compiled, and it is the type checker that refuses an assignment.
"""

from dataclasses import dataclass, field, fields
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[T]) -> type[T]:
    """Make a dataclass whose fields never change, and which is equal to another by its fields.

    >>> @frozen
    ... class Span:
    ...     low: int
    ...     high: int = 9
    >>> Span(1), len({Span(1), Span(1, 9), Span(2)})
    (Span(low=1, high=9), 2)
    """
    for name, method in (("__eq__", _is_equal), ("__hash__", _hash), ("__repr__", _repr)):
        if name not in vars(cls):
            setattr(cls, name, method)
    return dataclass(cls, eq=False, repr=False)


def _values(self: Any) -> tuple[Any, ...]:
    return tuple([getattr(self, name) for name in self.__dataclass_fields__])


def _is_equal(self: Any, other: Any) -> Any:
    return _values(self) == _values(other) if type(other) is type(self) else NotImplemented


def _hash(self: Any) -> int:
    return hash(_values(self))


def _repr(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self))
    return f"{type(self).__qualname__}({', '.join(shown)})"
