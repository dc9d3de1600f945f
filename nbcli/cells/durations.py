"""Lengths of time as people write them, such as -1:43:00 or 2 days 01:43:00, read as days."""

import re
from typing import NamedTuple

import numpy as np

from nbcli.cells.shapes import count_digits, whole_numbers
from nbcli.cells.storage import DAY_SECONDS
from nbcli.core.arrays import Array

#: The seconds in each unit that a lone number may have among durations, as in 45 min.
UNIT_SECONDS = {
    "ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "hr": 3600, "hour": 3600,
    "day": DAY_SECONDS, "week": 7 * DAY_SECONDS,
}  # fmt: skip

_FIELD_SECONDS = {"days": DAY_SECONDS, "hours": 3600, "minutes": 60, "seconds": 1}
_SECONDS = r"(?P<seconds>\d{1,9})(?:[.,](?P<fraction>\d{1,9}))?"
_CLOCK = rf"(?P<hours>\d{{1,6}}):(?P<minutes>\d\d)(?::(?=\d\d(?!\d)){_SECONDS})?"
_PATTERNS = (
    # pandas, Python and PostgreSQL give the days a sign of their own: -1 days +21:40:00.
    rf"(?P<day_sign>-)?(?P<days>\d{{1,6}}) days?,? (?P<clock_sign>[-+])?{_CLOCK}",
    rf"(?P<sign>[-+])?(?:(?P<days>\d{{1,6}})[. ](?=\d\d:\d\d:))?{_CLOCK}",
    r"(?P<sign>-)?p(?=.*t)(?:(?P<days>\d{1,6})d)?t(?:(?P<hours>\d{1,6})h)?"
    rf"(?:(?P<minutes>\d{{1,6}})m)?(?:{_SECONDS}s)?",  # ISO 8601
    r"(?P<sign>-)?(?=\d+\D+\d)(?:(?P<days>\d{1,6}) ?d(?:ays?)?,? ?)?"
    r"(?:(?P<hours>\d{1,6}) ?h(?:ours?|rs?)?,? ?)?"
    r"(?:(?P<minutes>\d{1,6}) ?m(?:inutes?|ins?)?,? ?)?"
    rf"(?:{_SECONDS} ?s(?:econds?|ecs?)?)?",
)


class DurationForm(NamedTuple):
    """What a shape says as a duration: each run of its digits, and the seconds that 1 is there."""

    runs: tuple[tuple[slice, float], ...]
    clock: str = ""  # "h:mm" or "h:mm:ss", if it is written with colons

    def values(self, digits: Array) -> Array:
        """Read the durations that have these digits, (durations, digits), as days."""
        seconds = np.zeros(len(digits))
        for run, size in self.runs:
            seconds += whole_numbers(digits[:, run]) * size
        return seconds / DAY_SECONDS


def duration_form(folded: str) -> DurationForm | None:
    """Work out how to read a shape, given by its key, as a duration.

    >>> duration_form("-9 days +99:99").runs
    ((slice(0, 1, None), -86400), (slice(1, 3, None), 3600), (slice(3, 5, None), 60))
    """
    if not re.match(r"[-+]?(?:p[t09]|[09]+(?:[:.]| ?[dhm09]))", folded):
        return None  # most tables have no such cell, and are spared compiling the patterns
    matches = (re.fullmatch(pattern, folded, re.ASCII) for pattern in _PATTERNS)
    if (match := next(filter(None, matches), None)) is None:
        return None
    found = {name: text for name, text in match.groupdict().items() if text}
    sizes = {**_FIELD_SECONDS, "fraction": 10.0 ** -len(found.get("fraction", ""))}
    runs = []
    for name, size in sizes.items():
        if name in found:
            sign = found.get("sign") or found.get("day_sign" if name == "days" else "clock_sign")
            run = slice(*(count_digits(folded[:end]) for end in match.span(name)))
            runs.append((run, -size if sign == "-" else size))
    clock = ("", "h:mm", "h:mm:ss")[folded.count(":")]
    return DurationForm(tuple(runs), clock) if runs else None
