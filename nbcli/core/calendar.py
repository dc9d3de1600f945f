"""The parts of a date. A date is its days since 1899-12-30, a Saturday, as in a spreadsheet."""

import numpy as np

from nbcli.core.arrays import Array

UNIX_DAY = 25_569
HALF_SECOND = 0.5 / 86_400  # keeps a time that is on the hour from being rounded down
MAX_DAYS = 1e7  # a date that is further out has no calendar
LABELS = {
    "hour": [f"{hour:02}:00" for hour in range(24)],
    "weekday": ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"],
    "month": [
        "January", "February", "March", "April", "May", "June",
        "July", "August", "September", "October", "November", "December",
    ],
}  # fmt: skip


def date_part(part: str, dates: Array) -> Array:
    """Give each date's place among the `LABELS` of a part, or -1 if it is missing.

    >>> [LABELS[part][date_part(part, np.array([45720.5]))[0]] for part in LABELS]
    ['12:00', 'Tuesday', 'March']
    """
    known = np.abs(dates) < MAX_DAYS
    hours = np.floor((np.where(known, dates, 0) + HALF_SECOND) * 24).astype(np.int64)
    if part == "month":
        codes = (hours // 24 - UNIX_DAY).astype("M8[D]").astype("M8[M]").astype(np.int64) % 12
    else:
        codes = hours % 24 if part == "hour" else (hours // 24 + 5) % 7
    return np.where(known, codes, -1)
