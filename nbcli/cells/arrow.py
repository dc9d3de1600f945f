"""Between NumPy and Arrow without pandas, whose import would double the start-up time.

`pa.array`, `pa.scalar`, `to_numpy` and Python scalars in compute functions all import it.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

# pyarrow.compute wraps 300 functions as it is imported. That takes 40 ms, against 5 ms for the
# module below it (python -X importtime, pyarrow 27), and every command would wait for it.
from pyarrow import _compute as kernels

from nbcli.core.arrays import Array, starts_of

Strings: TypeAlias = Any  # a pyarrow.StringArray

__all__ = ["kernels"]


def call(function: str, *arguments: Any, options: Any = None) -> Any:
    """Run one of Arrow's compute functions."""
    return kernels.call_function(function, list(arguments), options)


def cast(array: Any, to: Any) -> Any:
    """Convert an array to another Arrow type."""
    return call("cast", array, options=kernels.CastOptions(to))


def to_arrow(values: Array) -> Any:
    """Convert integers, floats or booleans to an Arrow array."""
    flat = np.packbits(values, bitorder="little") if values.dtype == bool else values
    buffer = pa.py_buffer(np.ascontiguousarray(flat))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def to_numpy(array: Any, null: float = 0) -> Array:
    """Convert integers, floats or booleans to a read-only NumPy array, with `null` for nulls."""
    if isinstance(array, pa.ChunkedArray):
        array = concatenated(array.chunks) if array.num_chunks else pa.nulls(0, array.type)
    validity, data = array.buffers()[:2]
    if array.type == pa.bool_():
        values = _bits(data, array)
    else:
        kind = "f" if pa.types.is_floating(array.type) else str(array.type)[0]
        size = array.type.bit_width // 8
        values = np.frombuffer(data or b"", f"{kind}{size}", len(array), array.offset * size)
    if array.null_count:
        return np.where(_bits(validity, array), values, values.dtype.type(null))
    return values


def floats(array: Any) -> Array:
    """Convert numbers, or strings that spell them as a program would, to floats. A null is NaN."""
    return to_numpy(cast(array, pa.float64()), np.nan)


def _bits(buffer: Any, array: Any) -> Array:
    bits = np.unpackbits(np.frombuffer(buffer or b"", np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)].view(bool)


def from_bytes(offsets: Array, data: Array | bytes) -> Strings:
    """Make an array whose string i is data[offsets[i]:offsets[i + 1]], in UTF-8."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int32, copy=False)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def bytes_of(words: Strings) -> tuple[Array, Array]:
    """Give the offsets and the bytes of some strings, as `from_bytes` takes them."""
    if not len(words):
        return np.zeros(1, np.int32), np.empty(0, np.uint8)
    _, index, data = words.buffers()
    offsets = np.frombuffer(index, np.int32, len(words) + 1, words.offset * 4)
    return offsets - offsets[0], np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]


def strings(texts: Sequence[str]) -> Strings:
    """Convert Python strings to an Arrow array.

    >>> strings(["né", ""]).to_pylist()
    ['né', '']
    """
    encoded = [text.encode(errors="replace") for text in texts]
    lengths = np.fromiter(map(len, encoded), np.intp, len(encoded))
    return from_bytes(starts_of(lengths), b"".join(encoded))


def replaced(words: Strings, pattern: str, replacement: str) -> Strings:
    """Replace each match of a regular expression in each string."""
    options = kernels.ReplaceSubstringOptions(pattern, replacement)
    return call("replace_substring_regex", words, options=options)


def text_scalar(text: str) -> Any:
    """Convert a Python string to an Arrow scalar."""
    return strings([text])[0]


def take(array: Any, indices: Array) -> Any:
    """Pick the items at these indices."""
    return call("array_take", array, to_arrow(indices))


def concatenated(arrays: Sequence[Any]) -> Any:
    """Join one or more arrays, end to end."""
    return arrays[0] if len(arrays) == 1 else pa.concat_arrays(arrays)


def factorized(array: Any) -> tuple[Any, Array]:
    """Find the distinct items, and the index of each item among them, or -1 for a null."""
    encoded = call("dictionary_encode", array)
    return encoded.dictionary, to_numpy(encoded.indices, -1)


def index_in(words: Strings, known: Strings) -> Array:
    """Find each word's index among the known ones, or -1."""
    return to_numpy(call("index_in", words, options=kernels.SetLookupOptions(known)), -1)
