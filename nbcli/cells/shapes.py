"""The shapes of cells, such as 9,999.99 for 1,234.50.

A million numbers or dates have only a few shapes. Python works out what each shape means, and
NumPy then reads the digits of all its cells at once.
"""

import re
from collections.abc import Iterator

import numpy as np

from nbcli.cells import arrow
from nbcli.core.arrays import Array, starts_of

MAX_SHAPE_BYTES = 64  # a longer cell is no number and no date
_ZERO, _NINE = ord("0"), ord("9")


class Shapes:
    """Word i has the shape texts[index[i]]: each digit is a 9, except for a leading 0.

    >>> Shapes(arrow.strings(["10.5", "007", "23.0", "41.7"])).texts
    ['99.9', '099', '99.0']
    """

    def __init__(self, words: arrow.Strings) -> None:
        self.words = _plain_digits(_shortened(words))
        self._offsets, data = arrow.bytes_of(self.words)
        self._is_digit = (data >= _ZERO) & (data <= _NINE)
        self._data = data
        follows_digit = np.zeros(len(data) + 1, bool)
        follows_digit[1:] = self._is_digit
        follows_digit[self._offsets] = False
        is_nine = self._is_digit & (follows_digit[:-1] | (data != _ZERO))
        shaped = arrow.from_bytes(self._offsets, np.where(is_nine, np.uint8(_NINE), data))
        distinct, self.index = arrow.factorized(shaped)
        self.texts: list[str] = distinct.to_pylist()

    def groups(self, wanted: Array) -> Iterator[tuple[int, Array, Array]]:
        """Yield each wanted shape, with its words' indices and their digits, (words, digits)."""
        if not wanted.any():
            return
        order = np.argsort(self.index.astype(np.min_scalar_type(len(wanted))), kind="stable")
        bounds = starts_of(np.bincount(self.index, minlength=len(wanted)))
        for shape in np.flatnonzero(wanted).tolist():
            members = order[bounds[shape] : bounds[shape + 1]]
            start, end = self._offsets[members[0] : members[0] + 2]
            places = np.flatnonzero(self._is_digit[start:end])
            yield shape, members, self._data[self._offsets[members][:, None] + places] - _ZERO


def shape_of(word: str) -> tuple[str, Array]:
    """Give one word's shape and its digits, as `Shapes` does for many.

    >>> shape_of("$10.05")
    ('$99.09', array([[1, 0, 0, 5]], dtype=uint8))
    """
    digits = np.frombuffer(re.sub("[^0-9]", "", word).encode(), np.uint8) - _ZERO
    return re.sub("[1-9]|(?<=[0-9])0", "9", word), digits[None]


def count_digits(shape: str) -> int:
    """Count the digits of a shape, or of a part of one."""
    return shape.count("9") + shape.count("0")


def whole_numbers(digits: Array) -> Array:
    """Read each row of digits, (numbers, digits), as one whole number."""
    return digits.astype(np.int64) @ 10 ** np.arange(digits.shape[1])[::-1]


def _shortened(words: arrow.Strings) -> arrow.Strings:
    """Replace each word that is too long to be a number or a date by a short word."""
    is_long = np.diff(arrow.bytes_of(words)[0]) > MAX_SHAPE_BYTES
    if not is_long.any():
        return words
    short = np.flatnonzero(~is_long)
    kept = arrow.concatenated([arrow.strings(["long"]), arrow.take(words, short)])
    return arrow.take(kept, np.where(is_long, 0, np.cumsum(~is_long)))


def _plain_digits(words: arrow.Strings) -> arrow.Strings:
    """Replace the full-width digits that East Asian keyboards type by ASCII ones."""
    data = arrow.bytes_of(words)[1].tobytes()
    if b"\xef\xbc" in data:
        for digit in range(10):
            options = arrow.kernels.ReplaceSubstringOptions(chr(0xFF10 + digit), str(digit))
            words = arrow.call("replace_substring", words, options=options)
    return words
