"""The model that a server answers with, which follows its file."""

import ctypes
import gc
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from nbcli import store
from nbcli.core import compiled
from nbcli.serving.records import Predictor
from nbcli.settings import Settings
from nbcli.support.errors import ModelFileError


class Version(NamedTuple):
    """One version of the model file, ready to answer."""

    predictor: Predictor
    checksum: str


class WatchedModel:
    """The `current` version of a model file, and the `problem` with a later one, if any.

    A request takes `current` once, so a reload never changes the model under it.
    """

    def __init__(self, path: Path, settings: Settings, scores: bool = False) -> None:
        self._path, self._settings, self._scores = path, settings, scores
        self._stamp = _stamp(path)
        self.current = self._load()
        self.problem: str | None = None
        self._has_just_loaded = False
        _release_memory()

    def refresh(self) -> str | None:
        """Load the file if it has changed, and say what happened."""
        if self._has_just_loaded:  # the requests that still held the earlier model have ended
            _release_memory()
        self._has_just_loaded = (stamp := _stamp(self._path)) != self._stamp
        if not self._has_just_loaded:
            return None
        self._stamp = stamp
        try:
            self.current, self.problem = self._load(), None
        except Exception as error:  # whatever went wrong, the server must go on watching
            reason = getattr(error, "message", None) or f"Cannot load {self._path}: {error!r}."
            self.problem = f"{reason} The earlier model is still in use."
        _release_memory()
        return self.problem or f"Loaded {self._path}, whose checksum is {self.current.checksum}."

    def _load(self) -> Version:
        model, checksum = store.read(self._path).model, store.checksum(self._path)
        if _stamp(self._path) != self._stamp:
            raise ModelFileError(f"{self._path} changed while it was read.")
        predictor = Predictor(model, self._settings, self._scores)
        # No request should wait for tables to be estimated, or for Numba to load.
        compiled.expect(seconds=60.0 * model.is_ensemble)
        predictor([dict.fromkeys(model.schema.names)])
        return Version(predictor, checksum)


def _release_memory() -> None:
    """Free the earlier model, whose caches refer to it, and have glibc return the free pages."""
    gc.collect()
    with suppress(OSError, AttributeError, TypeError):  # other systems have no such function
        ctypes.CDLL(None).malloc_trim(0)


def _stamp(path: Path) -> tuple[int, ...] | None:
    """Tell a file's versions apart. Correcting its permissions makes a new one too."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
