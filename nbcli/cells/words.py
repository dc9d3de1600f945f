"""Which characters make up words, and the words of one text in their order."""

import unicodedata
from functools import cache

from nbcli.cells.keys import key

GAP, LETTER, SPACELESS, SYMBOL = range(4)
_SPACELESS_SCRIPTS = (
    (0x0E00, 0x0EFF),  # Thai and Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x3005, 0x30FF),  # kana
    (0x3400, 0x9FFF),  # Han
    (0xF900, 0xFAFF),
    (0x20000, 0x323AF),
)


@cache
def character_kind(point: int) -> int:
    """Say whether a code point is a letter, one of a script without spaces, a symbol or a gap."""
    category = unicodedata.category(chr(point))
    if 0xFE00 <= point <= 0xFE0F:  # it only chooses how an emoji looks
        return GAP
    if category[0] in "LMN":
        is_spaceless = any(low <= point <= high for low, high in _SPACELESS_SCRIPTS)
        return SPACELESS if is_spaceless else LETTER
    return SYMBOL if category == "So" else GAP


class _Spacing(dict[int, str]):
    """A table for `str.translate` that leaves only words, with spaces between them."""

    def __missing__(self, point: int) -> str:
        spaced = {GAP: " ", LETTER: chr(point)}.get(character_kind(point), f" {chr(point)} ")
        return self.setdefault(point, spaced)


_SPACING = _Spacing()


def words_of(text: str, case_sensitive: bool) -> list[str]:
    """Split a text into words. A symbol, or a character of a script without spaces, is one.

    >>> words_of("Café, it's 小麦!", case_sensitive=False)
    ['café', 'it', 's', '小', '麦']
    """
    return key(text, case_sensitive).translate(_SPACING).split()
