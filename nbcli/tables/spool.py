"""Keeping parsed columns for later passes: in memory, in a temporary file, or on a cluster."""

import itertools
import pickle
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, NamedTuple, TypeVar

from nbcli.support.errors import DataError
from nbcli.support.parallel import Kept, Workers

T = TypeVar("T")

MEMORY_BYTES = 32 << 20


class _FileSpan(NamedTuple):
    """Where an item's arrays lie in the file, and the pickle that joins them up."""

    offset: int
    sizes: list[int]
    pickled: bytes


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
        self._workers = workers
        self._held = self._written = 0
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def put(self, item: Any) -> Any:
        """Keep an item."""
        if self._held + (size := item.nbytes) <= MEMORY_BYTES:
            self._held += size
            return item
        # The arrays go to the file as they are, which saves a copy each way.
        buffers: list[pickle.PickleBuffer] = []
        pickled = pickle.dumps(item, pickle.HIGHEST_PROTOCOL, buffer_callback=buffers.append)
        views = [buffer.raw() for buffer in buffers]
        with self._lock:
            place = _FileSpan(self._written, [len(view) for view in views], pickled)
            try:
                self._write(views)
            except OSError as error:
                raise DataError(
                    f"Cannot keep the parsed table in a temporary file: {error.strerror}.",
                    hint="Free some space, or set TMPDIR to a folder that has more.",
                ) from error
            self._written += sum(place.sizes)
            return place

    def _write(self, views: list[memoryview]) -> None:
        if self._file is None:
            import tempfile

            # It has no name, so it is gone however the process ends, and nobody else writes it.
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._file.seek(self._written)
        self._file.writelines(views)
        self._file.flush()

    def get(self, ticket: Any) -> Any:
        """Fetch the item that a ticket was given for."""
        if share_of(ticket) is not None:
            return next(self.scan([ticket], next))
        if isinstance(ticket, Deferred):
            return ticket.function(*map(self.get, ticket.arguments))
        if not isinstance(ticket, _FileSpan):
            return ticket
        assert self._file is not None
        with self._lock:
            self._file.seek(ticket.offset)
            buffers = [self._file.read(size) for size in ticket.sizes]
        return pickle.loads(ticket.pickled, buffers=buffers)

    def scan(self, tickets: Iterable[Any], function: Callable[[Iterator[Any]], T]) -> Iterator[T]:
        """Yield a function of each run of items that lie in one place. It runs in that place."""
        for is_here, run in itertools.groupby(tickets, lambda ticket: share_of(ticket) is None):
            if is_here:
                yield function(map(self.get, run))
            else:
                shares = (list(share) for _, share in itertools.groupby(run, share_of))
                yield from self._workers.map(partial(_over, function), shares)

    def close(self) -> None:
        """Give the disk space back."""
        if self._file is not None:
            try:
                self._file.close()
            except OSError:  # it tried again to write what a full disk refused
                return


def _over(function: Callable[[Iterator[Any]], T], items: list[Any]) -> T:
    return function(iter(items))
