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
from collections.abc import Iterable, Iterator
from dataclasses import field, fields, replace
from functools import partial
from typing import Annotated, Any, Literal, get_args

import msgspec
import numpy as np
from numpy.lib import format as npy

from nbcli.core.arrays import Array
from nbcli.learning.model import TrainedModel
from nbcli.store.checks import check_scores, check_shapes
from nbcli.support import limits
from nbcli.support.errors import ModelFileError, shown
from nbcli.support.frozen import frozen
from nbcli.support.version import __version__

FORMAT = 3
MAX_DEFLATED_BYTES = 4 << 20  # unpacking a larger entry would be much of a short prediction's time

DType = Literal["b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
Size = Annotated[int, msgspec.Meta(ge=0, le=2**40)]


@frozen
class Saved:
    """A model, and what the Python estimator remembers beside it."""

    model: TrainedModel
    python: dict[str, Any] = field(default_factory=dict)
    format: int = FORMAT
    nbcli: str = __version__


class _Version(msgspec.Struct):
    format: Annotated[int, msgspec.Meta(ge=1)]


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
    if (np.floor(array.flat[:64]) < array.flat[:64]).any():  # as most floats show at once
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
        header = msgspec.json.decode(_entry(archive, "header", "u1").data)
        arrays, version = _Arrays(archive), msgspec.convert(header, _Version).format
        if version > FORMAT:
            raise newer(where, f"the newer format {version}")
        if version < FORMAT:
            from nbcli.store import migrations

            migrations.upgrade(header := arrays.within(header))
        convert = partial(msgspec.convert, dec_hook=arrays, str_keys=True)
        try:
            saved = convert(header, Saved)
            model, learned = saved.model, saved.model.learned
            if learned.own is not None:  # only the model's family knows its type
                learned = replace(learned, own=convert(learned.own, model.family.own_type()))
        except msgspec.ValidationError as error:
            raise novelty_in(error, where) or error from None
    saved = replace(saved, model=replace(model, learned=learned))
    if (name := next(_unknown_fields(saved, header), None)) is not None:
        raise newer(where, f"the field {shown(name)}")
    check_shapes(saved.model)
    return saved


def _unknown_fields(value: Any, stored: Any) -> Iterator[str]:
    """Name the fields that were dropped when `value` was decoded from the plain data `stored`."""
    parts: Iterable[tuple[Any, Any]] = ()
    if isinstance(stored, dict) and isinstance(value, dict):
        parts = zip(value.values(), stored.values())
    elif isinstance(stored, dict):
        names = getattr(value, "__struct_fields__", None) or [each.name for each in fields(value)]
        keys = getattr(value, "__struct_encode_fields__", names)
        tag = value.__struct_config__.tag_field if isinstance(value, msgspec.Struct) else None
        yield from (key for key in stored if key not in keys and key != tag)
        parts = [(getattr(value, name), stored.get(key)) for name, key in zip(names, keys)]
    elif isinstance(stored, list) and isinstance(value, tuple | list):
        is_vocabulary = len(value) > 8 and isinstance(value[0], str)
        parts = () if is_vocabulary else zip(value, stored)
    for part in parts:
        yield from _unknown_fields(*part)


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

    def within(self, value: Any) -> Any:
        """Put the arrays into plain data whose types are not known."""
        match value:
            case dict():
                return {key: self.within(item) for key, item in value.items()}
            case [str(dtype), list(), str(), int()] if dtype in get_args(DType):
                return self(Array, value)
            case list() if not all(isinstance(item, str) for item in value):
                return list(map(self.within, value))
        return value

    def __call__(self, kind: type, value: Any) -> Array:
        if isinstance(value, np.ndarray):
            return value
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
