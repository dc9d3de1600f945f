"""Keeping parsed columns for later passes: in memory, in a temporary file, or on a cluster."""

import itertools
import os
import pickle
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from nbcli.cells.storage import Numbers
from nbcli.support.errors import DataError
from nbcli.support.parallel import Kept, Workers

T = TypeVar("T")

MEMORY_BYTES = 32 << 20


@dataclass(frozen=True, slots=True)
class Deferred:
    """A ticket for `function(*arguments)`, which needs a worker's `share` if it has one.

    A ticket that is sent to a worker arrives there as the item itself.
    """

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    share: Kept | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, self.arguments


def share_of(ticket: Any) -> Kept | None:
    """Find the worker's share that holds a ticket's item, if one does."""
    return ticket.share if isinstance(ticket, Deferred) else None


class Spool:
    """Takes anything that has `nbytes`, and gives a ticket for it."""

    def __init__(self, workers: Workers) -> None:
        self.workers, self._held = workers, 0
        self._file: Any = None
        self._lock = threading.Lock()

    def put(self, item: Any) -> Any:
        """Keep an item, unless it is a ticket already."""
        if isinstance(item, Deferred):
            return item
        if self._held + (size := item.nbytes) <= MEMORY_BYTES:
            self._held += size
            return item
        if isinstance(item, Numbers) and item.is_plain:  # sooner read than unpickled
            offset = self._append(np.ascontiguousarray(item.values, float).data)
            return Deferred(self._numbers, (offset, len(item), item.form, item.gaps))
        return Deferred(self._load, (self._append(pickle.dumps(item, pickle.HIGHEST_PROTOCOL)),))

    def _append(self, content: bytes | memoryview) -> int:
        try:
            with self._lock:
                # It has no name, so it is gone however the process ends, and nobody else writes it.
                self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
                offset = self._file.seek(0, os.SEEK_END)
                self._file.write(content)
                self._file.flush()
        except OSError as error:
            raise DataError(
                f"Cannot keep the parsed table in a temporary file: {error.strerror}.",
                hint="Free some space, or set TMPDIR to a folder that has more.",
            ) from error
        return offset

    def _load(self, offset: int) -> Any:
        with self._lock:
            self._file.seek(offset)
            return pickle.load(self._file)

    def _numbers(
        self, offset: int, length: int, form: tuple[str, bool, bool], gaps: Any
    ) -> Numbers:
        values = np.empty(length)
        with self._lock:
            self._file.seek(offset)
            self._file.readinto(values)
        return Numbers(values, *form, gaps=gaps)

    def get(self, ticket: Any) -> Any:
        """Fetch the item that a ticket was given for."""
        if share_of(ticket) is not None:
            return next(self.scan([ticket], next))
        if isinstance(ticket, Deferred):
            return ticket.function(*map(self.get, ticket.arguments))
        return ticket

    def scan(self, tickets: Iterable[Any], function: Callable[[Iterator[Any]], T]) -> Iterator[T]:
        """Yield a function of each run of items that lie in one place. It runs in that place."""
        for is_here, run in itertools.groupby(tickets, lambda ticket: share_of(ticket) is None):
            if is_here:
                yield function(map(self.get, run))
            else:
                shares = (list(share) for _, share in itertools.groupby(run, share_of))
                yield from self.workers.each(partial(_over, function), shares)

    def close(self) -> None:
        """Give the disk space back."""
        if self._file is not None:
            with suppress(OSError):  # it tries again to write what a full disk refused
                self._file.close()


def _over(function: Callable[[Iterator[Any]], T], items: list[Any]) -> T:
    return function(iter(items))
