"""Small array helpers, most of them for log space."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

if TYPE_CHECKING:
    Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
else:
    Array = np.ndarray  # the plain class, which the model file's decoder can recognise

LOWEST = -1e300  # stands in for the log of zero where infinities would be subtracted
CACHE_CELLS = 1 << 16  # of an array that should stay in the processor's cache, beside a few others


def log(values: Array) -> Array:
    """Take the natural log, with log 0 = -inf and no complaint."""
    with np.errstate(divide="ignore"):
        return np.log(values)


def xlogy(x: Array, y: Array) -> Array:
    """Work out x · log y, with 0 where x is 0."""
    return x * log(np.where(x == 0, 1.0, y))


def xlogx(x: Array) -> Array:
    """Work out x · log x for x ≥ 0, with 0 where x is 0."""
    return x * np.log(np.maximum(x, 1e-300))


def ratio(top: Array, bottom: Array, otherwise: Array | float = 0.0) -> Array:
    """Divide where the bottom is positive, and give `otherwise` elsewhere."""
    positive = bottom > 0
    return np.where(positive, top / np.where(positive, bottom, 1.0), otherwise)


def logsumexp(logs: Array, axis: int = -1) -> Array:
    """Work out log Σ exp along an axis."""
    logs = _axis_first(logs, axis)
    top = logs.max(axis=0, initial=LOWEST, keepdims=True)
    total = top + log(np.exp(logs - top).sum(axis=0, keepdims=True))
    return total.swapaxes(0, axis).squeeze(axis)


def softmax(logs: Array, axis: int = -1) -> Array:
    """Share 1 out in proportion to exp(logs). All shares are zero where every log is -inf."""
    logs = _axis_first(logs, axis)
    shares = logs - logs.max(axis=0, initial=LOWEST)
    np.exp(shares, out=shares)
    shares /= np.maximum(shares.sum(axis=0), 1.0)
    return shares.swapaxes(0, axis)


def _axis_first(logs: Array, axis: int) -> Array:
    """Swap an axis with the first, since NumPy is slow along a short last axis."""
    return np.ascontiguousarray(logs.swapaxes(0, axis))


def starts_of(sizes: Sequence[int] | Array) -> Array:
    """Find where each of several blocks laid end to end starts, and lastly where they end."""
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.intp)


def spans(starts: Array, lengths: Array) -> Array:
    """Lay the ranges start, start + 1, … of these lengths end to end.

    >>> spans(np.array([5, 0]), np.array([2, 3])).tolist()
    [5, 6, 0, 1, 2]
    """
    offsets = starts_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def slices(length: int, step: int) -> Iterator[slice]:
    """Cover `length` items with consecutive slices. No items get one empty slice."""
    step = max(step, 1)
    return (slice(start, start + step) for start in range(0, max(length, 1), step))


def code_type(size: int) -> np.dtype[Any]:
    """Choose the smallest integer type for the codes -2 … size."""
    return np.min_scalar_type(-size - 2)


def are_indices(array: Array, size: int | Array) -> bool:
    """Whether an array from a model file is flat, and holds indices below `size`."""
    is_flat = array.ndim == 1 and array.dtype.kind in "iu"
    return is_flat and bool(((array >= 0) & (array < size)).all())


def by_class(
    index: Array, size: int, labels: Array, n_classes: int, weights: Array | None
) -> Array:
    """Sum the weight of each index in each class, (size, classes). An index of -1 is left out."""
    cells = index.astype(np.intp)
    cells += 1
    cells *= n_classes
    cells += labels
    counts = np.bincount(cells, weights, minlength=(size + 1) * n_classes)
    return counts[n_classes:].reshape(size, n_classes).astype(float)


def sum_by(place: Array, counts: Array, size: int) -> Array:
    """Add up the rows of `counts`, (rows, classes), that share a place."""
    return np.stack([np.bincount(place, column, size) for column in counts.T], 1).astype(float)


def ranking(scores: Array) -> Array:
    """Order indices by falling score. Scores that differ only by rounding keep their order."""
    return np.argsort(-np.round(scores, 11), kind="stable")


def patterns(mask: Array) -> Iterator[tuple[Array, Array]]:
    """Yield each distinct row of a boolean matrix, with the indices of the rows that equal it."""
    if not len(mask):
        return
    if (mask == mask[0]).all():
        yield mask[0], np.arange(len(mask))
        return
    packed = np.ascontiguousarray(np.packbits(mask, axis=1))
    _, kinds = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True)
    for index in np.split(np.argsort(kinds, kind="stable"), np.cumsum(np.bincount(kinds))[:-1]):
        yield mask[index[0]], index
