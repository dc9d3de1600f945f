"""Numbers derived from one or two columns of a row, each with a name in the user's words."""

from dataclasses import field, replace
from functools import cache
from typing import Literal, TypeAlias

import numpy as np

from nbcli.core.arrays import Array
from nbcli.core.calendar import HALF_SECOND
from nbcli.core.recoding import Recoding
from nbcli.core.rows import Domain
from nbcli.scorer.formulas import Formula
from nbcli.support.frozen import frozen

DAY_ZERO = np.datetime64("1899-12-30")  # a date is its days since then, a Saturday
CALENDAR_DAYS = 146_097  # after 400 years the calendar repeats

Kind: TypeAlias = Literal[
    "number", "band", "category", "word",
    "day", "month", "day of the month", "weekday", "hour",
    "difference", "ratio", "product", "sum", "contrast",
]  # fmt: skip
DATE_PARTS: tuple[Kind, ...] = ("month", "day of the month", "weekday", "hour")
PAIR_NAMES: dict[Kind, str] = {
    "difference": "{} − {}",
    "ratio": "{} / {}",
    "product": "{} × {}",
    "sum": "{} + {}, both standardised",
    "contrast": "{} − {}, both standardised",
}


@frozen
class Quantity:
    """One kind of function of the `features`.

    The `constants` of a band are its cuts, those of a category a lasting number for each of its
    codes, that of a word its code, and those of a sum or a contrast the two standard deviations.
    """

    kind: Kind
    features: tuple[int, ...]
    constants: Array = field(default_factory=lambda: np.zeros(0))

    def formula(self, domain: Domain) -> Formula:
        """Give the quantity's formula, which is NaN where a row lacks what it needs."""
        c, columns = self.constants, tuple(Formula("column", feature=j) for j in self.features)
        match self.kind:
            case "number":
                return columns[0]
            case "word":
                is_word = np.arange(domain.sizes[self.features[0]]) == c[0]
                return Formula("words", (), np.where(is_word, 1.0, np.nan), self.features[0])
            case "category":
                return columns[0].then("take", np.r_[c, np.nan])
            case "band":
                return columns[0].then("cut", c).then("take", np.r_[: len(c) + 1, np.nan])
            case "ratio" | "product":
                return Formula(self.kind, columns)
            case "difference" | "sum" | "contrast":
                signs = np.array([1.0, 1.0 if self.kind == "sum" else -1.0])
                return Formula("sum", columns, signs * c if len(c) else signs)
            case "hour":  # to a quarter of an hour
                return columns[0].then("floor", [HALF_SECOND, 96]).then("take", np.arange(96) / 4)
        day = columns[0].then("floor", [HALF_SECOND, 1])
        return day if self.kind == "day" else day.then("take", _calendar(self.kind))

    def name(self, names: tuple[str, ...]) -> str:
        """Spell the quantity with these names of the features."""
        columns = [names[j] for j in self.features]
        if self.kind in PAIR_NAMES:
            return PAIR_NAMES[self.kind].format(*columns)
        return f"{self.kind} of {columns[0]}" if self.kind in ("day", *DATE_PARTS) else columns[0]

    def recoded(self, recoding: Recoding) -> "Quantity":
        """Return the quantity under new codes. A new value of a category gets a new number."""
        change = recoding.features.get(self.features[0])
        if change is None:
            return self
        if self.kind == "word":
            return replace(self, constants=change.codes[self.constants.astype(np.intp)] * 1.0)
        numbers = change.of_counts(self.constants + 1, 0) - 1
        new = np.flatnonzero(numbers < 0)
        numbers[new] = self.constants.max(initial=0) + 1 + np.arange(len(new))
        return replace(self, constants=numbers)


@cache
def _calendar(part: Kind) -> Array:
    """Give a part of the date for each day of its cycle. Monday is 0, and January is 1."""
    if part == "weekday":
        return (np.arange(7.0) + 5) % 7
    days = DAY_ZERO + np.arange(CALENDAR_DAYS)
    months = days.astype("M8[M]")
    return 1.0 + (months.astype(int) % 12 if part == "month" else (days - months).astype(int))
