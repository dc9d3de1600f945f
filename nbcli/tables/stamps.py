"""Making sure that a cluster's workers see the same files as the command does."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from nbcli.support.errors import DataError, NbcliError
from nbcli.support.files import is_url
from nbcli.support.messages import notice
from nbcli.support.parallel import Workers
from nbcli.tables.sources import Opened, label, open_bytes, opened, status

PROBES = 8
PROBE_BYTES = 4096
_HINT = "Give all machines the same file, and do not change it while the command runs."


class ContentStamp(NamedTuple):
    """A file's size, the time of its last change, and a digest of some bytes from all over it."""

    size: int
    changed: int | None
    digest: bytes


def stamp_of(file: str) -> ContentStamp | None:
    """Take a file's stamp, or None if it cannot be read here."""
    try:
        if (found := status(file)) is None:
            return None
        digest = hashlib.sha256()
        with open_bytes(file) as raw:
            for probe in range(PROBES):
                raw.seek(max(found[0] - PROBE_BYTES, 0) * probe // (PROBES - 1))
                digest.update(raw.read(PROBE_BYTES))
    except (DataError, OSError):
        return None
    return ContentStamp(*found, digest.digest())


@dataclass(frozen=True)
class StampedFile:
    """A file by its whole path or URL, with the stamp that the command saw."""

    path: str
    stamp: ContentStamp

    @contextmanager
    def opened(self) -> Iterator[Opened]:
        """Open the file on a worker, which must see the same one before and after it reads."""
        self._check(stamp_of(self.path) == self.stamp)
        with opened(self.path) as file:
            yield file
        self._check(status(self.path) == self.stamp[:2])

    def _check(self, is_same: bool) -> None:
        if not is_same:
            message = f"{label(self.path)} has changed, or a worker sees another file there."
            raise NbcliError(message, _HINT)


def seen_by_all(files: Mapping[int, str], workers: Workers) -> dict[int, StampedFile]:
    """Find the files that every worker sees as this process does. Other content is an error."""
    paths = [file if is_url(file) else str(Path(file).resolve()) for file in files.values()]
    if not paths:
        return {}
    expected, views = _stamps(paths), workers.on_each(partial(_stamps, paths))
    found, doubts = {}, []
    for place, (i, stamp) in enumerate(zip(files, expected)):
        if stamp is None:
            continue
        name = label(files[i])
        unlike = {worker: view[place] for worker, view in views.items() if view[place] != stamp}
        for worker, seen in unlike.items():
            if seen is None:
                doubts.append(f"The worker {worker} cannot read {name}")
            elif (seen.size, seen.digest) == (stamp.size, stamp.digest):
                doubts.append(f"The worker {worker} has a copy of {name} with another date")
            else:
                how = f"{seen.size:,} bytes, against {stamp.size:,} here"
                how = "its content differs" if seen.size == stamp.size else how
                raise DataError(f"The worker {worker} sees another file as {name}: {how}.", _HINT)
        if not unlike:
            found[i] = StampedFile(paths[place], stamp)
    if doubts:
        notice(f"{doubts[0]}, so this machine reads it and sends it out in blocks.")
    return found


def _stamps(paths: Sequence[str]) -> list[ContentStamp | None]:
    return list(Workers(PROBES).map(stamp_of, paths))
