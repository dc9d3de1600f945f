"""The model file: a pickle of one function and one payload, which nbcli reads without unpickling.

Every saved file names `nbcli.store.restore`, so that name can never change.
"""

import io
import itertools
import os
import pickle
import pickletools
import pkgutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from nbcli.learning.model import TrainedModel
from nbcli.settings import replaced
from nbcli.store.payload import Saved, damaged, pack, unpack
from nbcli.support import limits
from nbcli.support.errors import ModelFileError
from nbcli.support.files import Stamp, refuse_url, relative, replacing
from nbcli.support.frozen import frozen
from nbcli.support.urls import is_url

__all__ = ["Saved", "checksum", "read", "restore", "save", "training_files"]

# The store knows the model and not the estimator, so it holds only the name of its maker.
_ESTIMATOR_MAKER = "nbcli.classifier:from_saved"
_MODULE = b"nbcli.store"
_FRAMING = {"PROTO", "FRAME", "MEMOIZE", "BINPUT"}
_NAMING = [
    ("SHORT_BINUNICODE", "nbcli.store"), ("SHORT_BINUNICODE", "restore"), ("STACK_GLOBAL", None),
]  # fmt: skip
_BYTES = {"SHORT_BINBYTES", "BINBYTES", "BINBYTES8"}


def restore(payload: bytes) -> Any:
    """Give the estimator that a payload holds. `joblib.load` and `pickle.load` call this."""
    return pkgutil.resolve_name(_ESTIMATOR_MAKER)(unpack(payload, "The model"))


@frozen
class _Pickled:
    payload: bytes

    def __reduce__(self) -> tuple[Any, tuple[bytes]]:
        return restore, (self.payload,)


def save(saved: Saved, path: Path, data: Sequence[str] = (), read_as: Stamp | None = None) -> None:
    """Write a model file. It names its training `data` relative to itself, so a folder can move.

    With `read_as`, the file is replaced only if it is still the version with that stamp.
    """
    names = tuple(relative(name, path.resolve().parent) for name in data)
    model = saved.model.annotated(settings=replaced(saved.model.settings, data=names))
    pickled = _Pickled(pack(Saved(model, saved.python)))
    with replacing(path, read_as) as stream:
        # The bytes are those of joblib.dump, whose import would be a tenth of the start-up time.
        pickle.dump(pickled, stream, protocol=4)


def read(path: Path) -> Saved:
    """Open a model file. No code in it runs."""
    refuse_url(path, "A model")
    try:
        with path.open("rb") as stream:
            content = _content(stream, path)
    except OSError as error:
        hint = "nbcli train makes one." if isinstance(error, FileNotFoundError) else ""
        raise ModelFileError(f"Cannot read the model {path}: {error.strerror}.", hint) from None
    return unpack(payload_of(content, path), str(path))


def checksum(path: Path) -> str:
    """Give the SHA-256 of a model file, as sha256sum prints it."""
    import hashlib

    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _content(stream: io.BufferedReader, path: Path) -> bytes:
    """Read a model file's pickle, which `joblib.dump` may have compressed."""
    start = stream.peek(64)[:64]
    if _MODULE in start:
        return _within_limit(stream, os.fstat(stream.fileno()).st_size, path)
    from joblib import compressor

    for method in ("Zlib", "Gzip", "BZ2", "XZ", "LZMA", "LZ4"):
        wrapper = getattr(compressor, f"{method}CompressorWrapper")()
        if not start.startswith(wrapper.prefix):
            continue
        with suppress(Exception):  # each decompressor has errors of its own
            source = wrapper.decompressor_file(stream)
            start = source.read(64)
        if _MODULE in start:
            try:
                return start + _within_limit(source, 0, path)
            except ModelFileError:
                raise
            except Exception:
                raise damaged(str(path), "its compression is cut short or garbled") from None
    raise _foreign(path, start)


def _within_limit(stream: io.BufferedReader, known_size: int, path: Path) -> bytes:
    """Read to the end, in pieces, because one read would reserve the whole limit."""
    content = io.BytesIO()
    while max(known_size, content.tell()) <= limits.MODEL_BYTES:
        if not content.write(stream.read(1 << 20)):
            return content.getvalue()
    raise ModelFileError(f"{path} is over the limit of {limits.MODEL_BYTES:,} bytes.")


def training_files(model: TrainedModel, path: Path) -> tuple[str, ...]:
    """Name the files that the model in this file was trained on, relative to the working folder."""
    folder = path.resolve().parent
    return tuple(
        name if name == "-" or is_url(name) else relative(str(folder / name), Path.cwd())
        for name in model.settings.data
    )


def payload_of(content: bytes, path: Path) -> bytes:
    """Take the payload out of a pickle that is exactly `restore(payload)`."""
    steps: list[tuple[str, Any]] = []
    try:
        for opcode, argument, _ in itertools.islice(pickletools.genops(content), 24):
            if opcode.name not in _FRAMING:
                steps.append(("BYTES" if opcode.name in _BYTES else opcode.name, argument))
    except (ValueError, OverflowError, DeprecationWarning):
        raise damaged(str(path), "it is cut short or garbled") from None
    if steps[:1] == [("GLOBAL", "nbcli.store restore")]:  # as protocol 3 names the function
        steps[:1] = _NAMING
    match steps[len(_NAMING) :] if steps[: len(_NAMING)] == _NAMING else []:
        case [("BYTES", bytes(payload)), ("TUPLE1", _), ("REDUCE", _), ("STOP", _)]:
            return payload
    raise _foreign(path, content)


def _foreign(path: Path, start: bytes) -> ModelFileError:
    if not start:
        return ModelFileError(f"The model file {path} is empty.", "Train the model again.")
    hint = "nbcli opens only files from nbcli train, or from the save method of a BayesClassifier."
    if path.suffix.lower() in (".csv", ".tsv", ".txt", ".gz", ".parquet", ".xlsx", ".feather"):
        hint = "The model comes first, and the data second."
    if start.startswith(pickle.PROTO):
        hint = (
            "It is a pickle of something else, such as a Pipeline, which only Python can open. "
            "The save method of a fitted BayesClassifier writes a model file."
        )
    if start.startswith(b"\x04\x22\x4d\x18"):
        hint = "If it is one that was compressed with LZ4, it needs: pip install lz4"
    return ModelFileError(f"{path} is not an nbcli model file.", hint)
