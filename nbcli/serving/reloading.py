"""The model that a server answers with, which follows its file."""

from pathlib import Path
from typing import NamedTuple

from nbcli import store
from nbcli.serving.records import Predictor
from nbcli.settings import Settings
from nbcli.support.errors import ModelFileError, NbcliError
from nbcli.support.files import Stamp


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
        self._stamp = Stamp.of(path)
        self.current = self._load()
        self.problem: str | None = None

    def refresh(self) -> str | None:
        """Load the file if it has changed, and say what happened."""
        if (stamp := Stamp.of(self._path)) == self._stamp:
            return None
        self._stamp = stamp
        try:
            self.current, self.problem = self._load(), None
        except (NbcliError, OSError, MemoryError) as error:
            reason = getattr(error, "message", None) or f"Cannot load {self._path}: {error!r}."
            self.problem = f"{reason} The earlier model is still in use."
        return self.problem or f"Loaded {self._path}, whose checksum is {self.current.checksum}."

    def _load(self) -> Version:
        model, checksum = store.read(self._path).model, store.checksum(self._path)
        if Stamp.of(self._path) != self._stamp:
            raise ModelFileError(f"{self._path} changed while it was read.")
        predictor = Predictor(model, self._settings, self._scores)
        predictor([dict.fromkeys(model.schema.names)])  # so that no request waits for its tables
        return Version(predictor, checksum)
