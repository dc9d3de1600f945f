"""The library's errors, and helpers for their wording. Only the command line prints and exits."""

import importlib
import shlex
from collections.abc import Iterable, Sequence
from types import ModuleType


class NbcliError(ValueError):
    """Bad data, a bad setting or a bad model file. `hint` says what to try."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message, hint)
        self.message, self.hint = message, hint

    def __str__(self) -> str:
        return f"{self.message} {self.hint}".rstrip()


class DataError(NbcliError):
    """A table cannot be read or learned from."""


class SpecError(NbcliError):
    """A setting is unknown, or has a wrong value."""


class ModelFileError(NbcliError):
    """A model file is damaged, foreign or from a newer format."""


class UsageError(NbcliError):
    """The command line itself is wrong."""


class NbcliWarning(UserWarning):
    """The work went on, but its result may not be what was meant."""


def require(condition: object, what: str) -> None:
    """Check a part of a model file. The reader reports `what` as the part that is damaged."""
    if not condition:
        raise ValueError(what)


def shown(text: str, width: int = 60) -> str:
    """Quote a user's text, cut to fit in a message."""
    return repr(text if len(text) <= width else text[: width - 1] + "…")


def quoted(text: str) -> str:
    """Quote a name or a cell as it would be typed after a flag."""
    return shlex.quote(text) if text.isprintable() and len(text) <= 60 else shown(text)


def missing_flag(cell: str) -> str:
    """Write the flag that makes a cell a missing value."""
    return f"--missing{'=' if cell.startswith('-') else ' '}{quoted(cell)}"


def listed(items: Sequence[object], most: int = 8) -> str:
    """List the first few items, and say how many more there are.

    >>> listed([1, 2, 3], most=2)
    '1, 2 and 1 more'
    """
    head = ", ".join(str(item) for item in items[:most])
    return head if len(items) <= most else f"{head} and {len(items) - most:,} more"


def counted(number: int, noun: str) -> str:
    """Write a number with its noun.

    >>> counted(1, "row"), counted(1200, "class")
    ('1 row', '1,200 classes')
    """
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def nearest(name: str, options: Iterable[str], cutoff: float = 0.6) -> str | None:
    """Find the option that `name` is most likely a misspelling of, if any."""
    import difflib

    folded = {option[:200].casefold(): option for option in options}
    close = difflib.get_close_matches(name[:200].casefold(), folded, n=1, cutoff=cutoff)
    return folded[close[0]] if close else None


def suggestion(name: str, options: Iterable[str]) -> str:
    """Word a hint that names the nearest option, or else lists them."""
    options = list(options)
    begun = [o for o in options if len(name) > 2 and o.casefold().startswith(name.casefold())]
    if (close := begun[0] if len(begun) == 1 else nearest(name, options)) is not None:
        return f"Did you mean {shown(close)}?"
    return f"The choices are {listed([shown(option) for option in options], 12)}."


def import_extra(module: str, extra: str, feature: str) -> ModuleType:
    """Import an optional dependency, or say what to install."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise NbcliError(
            f"{feature} needs the extra nbcli[{extra}], which is not installed.",
            hint=f"In a checkout of nbcli, run: pip install '.[{extra}]'",
        ) from error
