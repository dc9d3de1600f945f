"""A model as a NumPy .npz: a JSON header, and all arrays of each type laid end to end.

The header mirrors the dataclasses under `TrainedModel`, so their fields are the format. A new field
needs a default, and any other change needs a new `FORMAT` and a step in `migrations`.
"""

import io
import math
import re
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, get_args

import msgspec
import numpy as np
from numpy.lib import format as npy

from nbcli.core.arrays import Array
from nbcli.learning.model import TrainedModel
from nbcli.store.checks import check_scores, check_shapes
from nbcli.store.novelty import unknown_fields
from nbcli.support import limits
from nbcli.support.errors import ModelFileError, shown
from nbcli.support.version import __version__

FORMAT = 3
MAX_DEFLATED_BYTES = 4 << 20  # unpacking a larger entry would be much of a short prediction's time

DType = Literal["b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
Hook = Callable[[type, Any], Any]  # makes an array from what stands for it in a header
Size = Annotated[int, msgspec.Meta(ge=0, le=2**40)]


@dataclass(frozen=True)
class Saved:
    """A model, and what the Python estimator remembers beside it."""

    model: TrainedModel
    python: dict[str, Any] = field(default_factory=dict)
    format: int = FORMAT
    nbcli: str = __version__


class _Version(msgspec.Struct):
    format: Annotated[int, msgspec.Meta(ge=1)]
    nbcli: str = "?"


class _ArrayPlace(msgspec.Struct, array_like=True):
    """An array's place. Whole numbers are `stored` in the narrowest type that holds them."""

    dtype: DType
    shape: Annotated[tuple[Size, ...], msgspec.Meta(max_length=4)]
    stored: DType
    start: Size


def pack(saved: Saved) -> bytes:
    """Make a payload that passes the reader's checks. The same model gives the same bytes."""
    payload = _encoded(saved)
    try:
        _decoded(payload, "The model")
        check_scores(saved.model)  # the copy would score alike, and this one may have its scorer
    except MemoryError:
        raise
    except Exception as error:  # as in `unpack`
        raise ModelFileError(
            f"The model is not saved, since it could not be opened again ({str(error)[:200]}).",
            hint="Any earlier file is unchanged. Train afresh, on all the rows at once.",
        ) from None
    return payload


def _encoded(saved: Saved) -> bytes:
    entries: dict[str, list[Array]] = defaultdict(list)
    ends: Counter[str] = Counter()
    sizes = []

    def place(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        narrow = _narrowed(value).ravel()
        stored = narrow.dtype.str[1:]
        entries[stored].append(narrow)
        ends[stored] += narrow.size
        sizes.append(value.nbytes)
        return value.dtype.str[1:], value.shape, stored, ends[stored] - narrow.size

    header = msgspec.json.encode(saved, enc_hook=place)
    if (
        len(header) > limits.MODEL_HEADER_BYTES
        or sum(sizes) > limits.MODEL_BYTES
        or len(sizes) > limits.MODEL_ARRAYS
    ):
        raise ModelFileError(
            f"The model is over the limit of {limits.MODEL_BYTES:,} bytes of counts and "
            f"{limits.MODEL_HEADER_BYTES:,} of names and words.",
            hint="Leave columns out with --ignore, or lower --ngrams or --k.",
        )
    arrays = {"header": np.frombuffer(header, np.uint8)}
    arrays |= {
        name: np.concatenate(parts, dtype=f"<{name}") for name, parts in sorted(entries.items())
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, array in arrays.items():
            entry = io.BytesIO()
            npy.write_array(entry, array, version=(1, 0), allow_pickle=False)
            method = (
                zipfile.ZIP_DEFLATED if array.nbytes <= MAX_DEFLATED_BYTES else zipfile.ZIP_STORED
            )
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), entry.getbuffer(), method, 1)
    return buffer.getvalue()


def _narrowed(array: Array) -> Array:
    if array.size < 64 or array.dtype.kind == "b":
        return array
    low, high = float(array.min()), float(array.max())  # 2**31 overflows a 16-bit float
    if not -(2**31) <= low <= high < 2**31:
        return array
    narrow = array.astype(
        np.min_scalar_type(int(high) if low >= 0 else min(int(low), -int(high) - 1))
    )
    return narrow if narrow.itemsize < array.itemsize and (narrow == array).all() else array


def damaged(where: str, why: str) -> ModelFileError:
    """Make the error for a file that is ours but unusable."""
    return ModelFileError(
        f"{where} is damaged: {why}.", "Restore a copy, or train the model again."
    )


def newer(where: str, what: str) -> ModelFileError:
    """Make the error for a file that holds something which this version does not know."""
    return ModelFileError(
        f"{where} was written by a newer nbcli: it has {what}, which nbcli {__version__} "
        "does not know.",
        hint="Upgrade nbcli.",
    )


def unpack(payload: bytes, where: str) -> Saved:
    """Read a payload. Sizes are checked before memory is taken, and the model before it is used."""
    try:
        saved = _decoded(payload, where)
        check_scores(saved.model)
    except ModelFileError:
        raise
    except MemoryError:
        raise _too_large(where, limits.MODEL_BYTES) from None
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, NotImplementedError):
        raise damaged(where, "its checksum or its archive is wrong") from None
    except Exception as error:  # anything can follow from parts that do not fit together
        raise damaged(where, f"its parts do not fit together ({str(error)[:100]})") from None
    return saved


def _decoded(payload: bytes, where: str) -> Saved:
    with zipfile.ZipFile(io.BytesIO(payload)) as archive:
        sizes = {entry.filename: entry.file_size for entry in archive.infolist()}
        if sizes["header.npy"] > limits.MODEL_HEADER_BYTES + 128:
            raise _too_large(where, limits.MODEL_HEADER_BYTES)
        if sum(sizes.values()) > limits.MODEL_BYTES + limits.MODEL_HEADER_BYTES:
            raise _too_large(where, limits.MODEL_BYTES)
        header = _entry(archive, "header", "u1").tobytes()
        version = msgspec.json.decode(header, type=_Version)
        if version.format > FORMAT:
            raise newer(where, f"the newer format {version.format}")
        arrays: Hook = _Arrays(archive)
        if version.format < FORMAT:
            header, arrays = _upgraded(header, arrays)
        try:
            saved = _with_own_state(
                msgspec.json.decode(header, type=Saved, dec_hook=arrays), arrays
            )
        except msgspec.ValidationError as error:
            raise novelty_in(error, where) or error from None
    if (name := next(unknown_fields(saved, header), None)) is not None:
        raise newer(where, f"the field {shown(name)}")
    check_shapes(saved.model)
    return saved


def _with_own_state(saved: Saved, arrays: Hook) -> Saved:
    """Decode the state that only the model's family keeps, by the type that the family names."""
    model, learned = saved.model, saved.model.learned
    if learned.own is None:
        return saved
    own = msgspec.convert(learned.own, model.family.own_type(), dec_hook=arrays, str_keys=True)
    return replace(saved, model=replace(model, learned=replace(learned, own=own)))


def _upgraded(old: bytes, stored: Hook) -> tuple[bytes, Hook]:
    """Turn a header of an earlier format into today's, with a hook that gives its arrays."""
    from nbcli.store import migrations

    def with_arrays(value: Any) -> Any:
        match value:
            case dict():
                return {key: with_arrays(item) for key, item in value.items()}
            case [str(dtype), list(), str(), int()] if dtype in get_args(DType):
                return stored(Array, value)
            case list():
                return [with_arrays(item) for item in value]
        return value

    def numbered(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        arrays.append(value)
        return len(arrays) - 1

    header, arrays = with_arrays(msgspec.json.decode(old)), list[Array]()
    migrations.upgrade(header)
    return msgspec.json.encode(header, enc_hook=numbered), lambda _, number: arrays[number]


def novelty_in(error: msgspec.ValidationError, where: str) -> ModelFileError | None:
    """Make the error for an unknown field or choice, if that is why decoding failed."""
    if found := re.match(r"Object contains unknown field `([^`]*)`", str(error)):
        return newer(where, f"the field {shown(found[1])}")
    if found := re.match(r"Invalid (?:enum )?value '(.*)' - at `.*?(\w+)`", str(error)):
        return newer(where, f"the {found[2]} {shown(found[1])}")
    return None


def _too_large(where: str, limit: int) -> ModelFileError:
    return ModelFileError(
        f"{where} would unpack to more than the limit of {limit:,} bytes, or than memory holds.",
        hint="Train it again, with fewer columns if need be.",
    )


def _entry(archive: zipfile.ZipFile, name: str, dtype: str) -> Array:
    """Read a flat array. Its bytes say how long it is, so a false shape cannot ask for memory."""
    entry = archive.getinfo(f"{name}.npy")
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile
    with archive.open(entry) as stream:
        content = stream.read(entry.file_size)  # with no size, a false one would not stop it
    start = 10 + int.from_bytes(content[8:10], "little")
    return np.frombuffer(content, f"<{dtype}", offset=start)


class _Arrays:
    """A decoder's hook that makes the array for each place in the header, within the limits."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.entries: dict[str, Array] = {}
        self.bytes = self.count = 0

    def __call__(self, kind: type, value: Any) -> Any:
        place = msgspec.convert(value, _ArrayPlace)
        size = math.prod(place.shape)
        self.bytes += size * np.dtype(place.dtype).itemsize
        self.count += 1
        if self.bytes > limits.MODEL_BYTES or self.count > limits.MODEL_ARRAYS:
            raise MemoryError
        if place.stored not in self.entries:
            self.entries[place.stored] = _entry(self.archive, place.stored, place.stored)
        flat = self.entries[place.stored][place.start : place.start + size]
        return flat.reshape(place.shape).astype(place.dtype)
