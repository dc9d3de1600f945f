"""Messages for the user: notices go to `logging`, warnings to `warnings`, progress to a hook."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Protocol

from nbcli.support.errors import NbcliWarning

logger = logging.getLogger("nbcli")


class Advance(Protocol):
    """A function that reports that `steps` more units of work are done."""

    def __call__(self, steps: float, status: str = "") -> None: ...


Display = Callable[[str, float | None, str], AbstractContextManager[Advance]]
display: ContextVar[Display | None] = ContextVar("display", default=None)
_held: ContextVar[list[str] | None] = ContextVar("held", default=None)


def notice(message: str) -> None:
    """Say what was assumed."""
    logger.info("%s", message)


def warn(message: str) -> None:
    """Say that the result may not be what was meant."""
    if (held := _held.get()) is None:
        warnings.warn(message, NbcliWarning, stacklevel=2)
    else:
        held.append(message)


@contextmanager
def held_warnings() -> Iterator[list[str]]:
    """Collect this thread's warnings in a list, for the caller to give in its own words."""
    held: list[str] = []
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)


@contextmanager
def progress(label: str, total: float | None, unit: str) -> Iterator[Advance]:
    """Track a piece of long work. Work nested inside it is not shown."""
    show = display.get()
    if show is None:
        yield lambda steps, status="": None
        return
    token = display.set(None)
    try:
        with show(label, total, unit) as advance:
            yield advance
    finally:
        display.reset(token)
