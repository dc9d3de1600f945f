"""Numbers derived from one or two columns of a row, each with a name in the user's words."""

from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

import numpy as np

from nbcli.core.arrays import Array
from nbcli.core.recoding import Recoding
from nbcli.core.rows import Domain, Rows
from nbcli.models.auto.grid import are_finite
from nbcli.support.errors import require

UNIX_DAY = 25_569  # a date is its days since 1899-12-30, a Saturday
HALF_SECOND = 0.5 / 86_400  # keeps a time that is on the hour from being rounded down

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


@dataclass(frozen=True)
class Quantity:
    """One kind of function of the `features`.

    The `constants` of a band are its cuts, those of a category a lasting number for each of its
    codes, that of a word its code, and those of a sum or a contrast the two standard deviations.
    """

    kind: Kind
    features: tuple[int, ...]
    constants: Array = field(default_factory=lambda: np.zeros(0))

    def values(self, rows: Rows) -> Array:
        """Work out the quantity for each row, or NaN where it cannot be."""
        if self.kind == "word":
            bag, found = rows.bag(self.features[0]), np.zeros(len(rows))
            found[
                bag.starts.searchsorted(np.flatnonzero(bag.words == self.constants[0]), "right") - 1
            ] = 1
            return found
        values = rows.array(self.features[0])
        if self.kind == "category":
            return np.append(self.constants, np.nan).take(values)
        if self.kind == "band":
            return np.where(np.isnan(values), np.nan, self.constants.searchsorted(values))
        if self.kind in PAIR_NAMES:
            return combined(self.kind, values, rows.array(self.features[1]), self.constants)
        return values if self.kind == "number" else _date_part(self.kind, values + HALF_SECOND)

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
            return replace(
                self, constants=change.codes[self.constants.astype(np.intp)].astype(float)
            )
        numbers = change.of_counts(self.constants + 1, 0) - 1
        new = np.flatnonzero(numbers < 0)
        numbers[new] = self.constants.max(initial=0) + 1 + np.arange(len(new))
        return replace(self, constants=numbers)

    def check(self, domain: Domain) -> None:
        """Raise ValueError unless the quantity fits its features."""
        needed = {"category": "discrete", "word": "text"}.get(self.kind, "number")
        require(len(self.features) == 1 + (self.kind in PAIR_NAMES), "derived axes")
        require(set(self.features) <= set(domain.of_kind(needed)), "derived axes")  # type: ignore[arg-type]
        size = domain.sizes[self.features[0]]
        lengths = {
            "band": self.constants.size,
            "category": size,
            "word": 1,
            "sum": 2,
            "contrast": 2,
        }
        require(are_finite(self.constants, lengths.get(self.kind, 0)), "derived axes")
        require(self.kind != "word" or 0 <= self.constants[0] < size, "derived axes")


def combined(kind: Kind, first: Array, second: Array, deviations: Array) -> Array:
    """Combine two numbers. The `deviations` are theirs, which a sum and a contrast divide by."""
    with np.errstate(all="ignore"):
        if kind in ("sum", "contrast"):
            return first / deviations[0] + second / (
                deviations[1] if kind == "sum" else -deviations[1]
            )
        if kind == "difference":
            return first - second
        return first / second if kind == "ratio" else first * second


def _date_part(kind: Kind, dates: Array) -> Array:
    days = np.floor(dates)
    if kind == "day":
        return days
    if kind == "weekday":
        return (days + 5) % 7  # Monday is 0
    if kind == "hour":
        return np.floor((dates - days) * 96) / 4  # to a quarter of an hour
    stamps = (np.nan_to_num(days).clip(-1e7, 1e7).astype(np.int64) - UNIX_DAY).astype("M8[D]")
    months = stamps.astype("M8[M]")
    parts = months.astype(np.int64) % 12 if kind == "month" else (stamps - months).astype(np.int64)
    return np.where(np.isnan(dates), np.nan, parts + 1)
