"""Making sure that a cluster's workers see the same files as the command does."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from nbcli.support.errors import DataError, NbcliError
from nbcli.support.files import Stamp
from nbcli.support.messages import notice
from nbcli.support.parallel import Workers
from nbcli.support.urls import is_url
from nbcli.tables.opening import OpenFile, label, open_raw, opened, status

PROBES = 8
PROBE_BYTES = 4096
_HINT = "Give all machines the same file, and do not change it while the command runs."


def stamp_of(file: str) -> Stamp | None:
    """Take a file's stamp, with a digest of bytes from all over it. Give None if unreadable."""
    with suppress(DataError, OSError):
        if stamp := status(file):
            digest = hashlib.sha256()
            with open_raw(file) as raw:
                for probe in range(PROBES):
                    raw.seek(max(stamp.size - PROBE_BYTES, 0) * probe // (PROBES - 1))
                    digest.update(raw.read(PROBE_BYTES))
            return stamp._replace(identity=digest.digest())  # an inode holds on one machine only
    return None


class StampedFile(NamedTuple):
    """A file by its whole path or URL, with the stamp that the command saw."""

    path: str
    stamp: Stamp

    @contextmanager
    def opened(self) -> Iterator[OpenFile]:
        """Open the file on a worker, which must see the same one before and after it reads."""
        self._check()
        with opened(self.path) as file:
            yield file
        self._check()

    def _check(self) -> None:
        if stamp_of(self.path) != self.stamp:
            message = f"{label(self.path)} has changed, or a worker sees another file there."
            raise NbcliError(message, _HINT)


def seen_by_all(files: Mapping[int, str], workers: Workers) -> dict[int, StampedFile]:
    """Find the files that every worker sees as this process does. Other content is an error."""
    paths = [file if is_url(file) else str(Path(file).resolve()) for file in files.values()]
    views = workers.on_each(partial(_stamps, paths)) if paths else {}
    found, doubt = {}, ""
    for place, (i, stamp) in enumerate(zip(files, _stamps(paths))):
        if stamp is None:
            continue
        name = label(files[i])
        unlike = {worker: view[place] for worker, view in views.items() if view[place] != stamp}
        for worker, seen in unlike.items():
            if seen and (seen.size, seen.identity) != (stamp.size, stamp.identity):
                how = f"{seen.size:,} bytes, against {stamp.size:,} here"
                how = "its content differs" if seen.size == stamp.size else how
                raise DataError(f"The worker {worker} sees another file as {name}: {how}.", _HINT)
            what = f"has a copy of {name} with another date" if seen else f"cannot read {name}"
            doubt = doubt or f"The worker {worker} {what}"
        if not unlike:
            found[i] = StampedFile(paths[place], stamp)
    if doubt:
        notice(f"{doubt}, so this machine reads it and sends it out in blocks.")
    return found


def _stamps(paths: Sequence[str]) -> list[Stamp | None]:
    return list(Workers(PROBES).map(stamp_of, paths))
