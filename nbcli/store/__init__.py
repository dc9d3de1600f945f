"""The model file: a pickle of one function and one payload, which nbcli reads without unpickling.

Every saved file names `nbcli.store.restore`, so that name can never change.
"""

import itertools
import os
import pickle
import pickletools
import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nbcli.learning.model import TrainedModel
from nbcli.settings import replaced
from nbcli.store.payload import Saved, damaged, pack, unpack
from nbcli.support import limits
from nbcli.support.errors import ModelFileError
from nbcli.support.files import is_url, relative, replacing

__all__ = ["Saved", "read", "restore", "save", "training_files"]

# The store knows the model and not the estimator, so it holds only the name of its maker.
_ESTIMATOR_MAKER = "nbcli.classifier:from_saved"
_FRAMING = {"PROTO", "FRAME", "MEMOIZE", "BINPUT"}
_BYTES = {"SHORT_BINBYTES", "BINBYTES", "BINBYTES8"}


def restore(payload: bytes) -> Any:
    """Give the estimator that a payload holds. `joblib.load` and `pickle.load` call this."""
    return pkgutil.resolve_name(_ESTIMATOR_MAKER)(unpack(payload, "The model"))


@dataclass(frozen=True)
class _Pickled:
    payload: bytes

    def __reduce__(self) -> tuple[Any, tuple[bytes]]:
        return restore, (self.payload,)


def save(saved: Saved, path: Path, data: Sequence[str] = ()) -> None:
    """Write a model file. It names its training `data` relative to itself, so a folder can move."""
    folder = path.resolve().parent
    data = [relative(name, folder) for name in data]
    model = replace(saved.model, settings=replaced(saved.model.settings, data=tuple(data)))
    pickled = _Pickled(pack(Saved(model, saved.python)))
    with replacing(path) as stream:
        # The bytes are those of joblib.dump, whose import would be a tenth of the start-up time.
        pickle.dump(pickled, stream, protocol=4)


def read(path: Path) -> Saved:
    """Open a model file. No code in it runs."""
    try:
        with path.open("rb") as stream:
            start = stream.read(64)
            if b"nbcli.store" not in start:
                raise _foreign(path, start)
            if os.fstat(stream.fileno()).st_size > limits.MODEL_BYTES:
                raise ModelFileError(f"{path} is over the limit of {limits.MODEL_BYTES:,} bytes.")
            # In pieces, because one read would reserve the whole limit.
            pieces = itertools.islice(
                iter(lambda: stream.read(1 << 20), b""), limits.MODEL_BYTES >> 20
            )
            payload = payload_of(b"".join([start, *pieces]), path)
    except OSError as error:
        hint = "nbcli train makes one." if isinstance(error, FileNotFoundError) else ""
        raise ModelFileError(f"Cannot read the model {path}: {error.strerror}.", hint) from None
    return unpack(payload, str(path))


def training_files(model: TrainedModel, path: Path) -> tuple[str, ...]:
    """The files that the model in this file was trained on, relative to the working folder."""
    folder = path.resolve().parent
    return tuple(
        name if name == "-" or is_url(name) else relative(str(folder / name), Path.cwd())
        for name in model.settings.data
    )


def payload_of(content: bytes, path: Path) -> bytes:
    """The payload of a pickle that is exactly `restore(payload)`."""
    steps: list[tuple[str, Any]] = []
    try:
        for opcode, argument, _ in itertools.islice(pickletools.genops(content), 24):
            if opcode.name not in _FRAMING:
                steps.append(("BYTES" if opcode.name in _BYTES else opcode.name, argument))
    except (ValueError, OverflowError, DeprecationWarning):
        raise damaged(str(path), "it is cut short or garbled") from None
    match steps:
        case [
            ("SHORT_BINUNICODE", "nbcli.store"),
            ("SHORT_BINUNICODE", "restore"),
            ("STACK_GLOBAL", _),
            ("BYTES", bytes(payload)),
            ("TUPLE1", _),
            ("REDUCE", _),
            ("STOP", _),
        ]:
            return payload
    raise _foreign(path, content)


def _foreign(path: Path, start: bytes) -> ModelFileError:
    if not start:
        return ModelFileError(f"The model file {path} is empty.", "Train the model again.")
    hint = "nbcli opens only files from nbcli train, or from the save method of a BayesClassifier."
    if path.suffix.lower() in (".csv", ".tsv", ".txt", ".gz", ".parquet"):
        hint = "The model comes first, and the data second."
    return ModelFileError(f"{path} is not an nbcli model file.", hint)
