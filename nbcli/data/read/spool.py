"""Keeping parsed columns for later passes: in memory at first, then in a temporary file."""

import pickle
import threading
from typing import IO, Any, NamedTuple

from nbcli.support.errors import DataError

MEMORY_BYTES = 32 << 20


class _Place(NamedTuple):
    offset: int
    size: int


class Spool:
    """Takes anything that has `nbytes`, and gives a ticket for it."""

    def __init__(self) -> None:
        self._held = self._written = 0
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def put(self, item: Any) -> Any:
        """Keep an item."""
        if self._held + (size := item.nbytes) <= MEMORY_BYTES:
            self._held += size
            return item
        data = pickle.dumps(item, pickle.HIGHEST_PROTOCOL)
        with self._lock:
            try:
                self._write(data)
            except OSError as error:
                raise DataError(
                    f"Cannot keep the parsed table in a temporary file: {error.strerror}.",
                    hint="Free some space, or set TMPDIR to a folder that has more.",
                ) from error
            self._written += len(data)
            return _Place(self._written - len(data), len(data))

    def _write(self, data: bytes) -> None:
        if self._file is None:
            import tempfile

            # It has no name, so it is gone however the process ends, and nobody else writes it.
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._file.seek(self._written)
        self._file.write(data)
        self._file.flush()

    def get(self, ticket: Any) -> Any:
        """The item that a ticket was given for."""
        if not isinstance(ticket, _Place):
            return ticket
        assert self._file is not None
        with self._lock:
            self._file.seek(ticket.offset)
            data = self._file.read(ticket.size)
        return pickle.loads(data)

    def close(self) -> None:
        """Give the disk space back."""
        if self._file is not None:
            try:
                self._file.close()
            except OSError:  # it tried again to write what a full disk refused
                return
