"""What a model knows about its table: each column's role, its type and its values."""

from collections.abc import Iterable, Sequence
from dataclasses import field, replace
from datetime import datetime, timedelta
from typing import Any, Literal

import numpy as np

from nbcli.cells.dates import CENTURY, PLACES, DateOrder
from nbcli.cells.keys import (
    NameIndex,
    key,
    natural_order,
    number_text,
    plain_number,
    without_zeros,
)
from nbcli.cells.storage import DAY_SECONDS, ticks_text
from nbcli.core.recoding import Recoding, Renumbering
from nbcli.core.rows import Domain, Kind
from nbcli.settings import flag
from nbcli.support.errors import SpecError, require, shown, suggestion
from nbcli.support.frozen import frozen

ColumnType = Literal["category", "number", "date", "count", "text"]
Matching = Literal["typed", "loose", "number"]
Scale = Literal["plain", "fraction", "percent", "abbreviated", "duration", "unix"]

EPOCH = datetime(1899, 12, 30)  # day 0 of a spreadsheet
_KINDS: dict[ColumnType, Kind] = {
    "category": "discrete", "number": "number", "date": "number", "count": "count", "text": "text",
}  # fmt: skip


@frozen
class Column:
    """What training decided about a column, which is all that its reader needs.

    A category's `matching` is "typed" where 1 and 1.0 differ, "loose" where they do not, and
    "number" where every value is a number, however it is written. A number's `scale` is "fraction"
    if all lay within ±1, so that 12% is 0.12, and "percent" if they came with that sign. It is
    "abbreviated" where 1.2M is a million and more, and "duration" for lengths of time in days. A
    date's is "unix" if it came as Unix timestamps.
    """

    name: str
    type: ColumnType
    values: tuple[str, ...] = ()  # the usual spellings of its categories, or its vocabulary
    matching: Matching = "typed"
    ordered: bool = False  # whether the values are levels, such as ratings, in their order
    pruned: bool = False  # whether values that only one row had were left out
    used: bool = True  # whether any score depends on it
    scale: Scale = "plain"
    unit: str = ""  # such as kg or $, if the cells had one
    decimal: Literal[".", ","] | None = None  # the mark under which 1,234 and 1.234 are read
    span: tuple[float, float] | None = None  # its least and its greatest number
    constant: bool = False  # whether every row had the same value, so a new file may lack it
    minutes_first: bool = False  # whether the duration 3:45 is minutes and seconds
    date_order: DateOrder | None = None
    century: int = CENTURY  # the first of the years that two digits stand for
    zones: tuple[int, ...] = ()  # if its times are local, their minutes ahead of UTC
    place: str = ""  # a place whose summer and winter time those zones are, such as Europe/Paris
    separator: str = ""  # between the choices in a cell, if a text's words are choices
    phrases: bool = False  # whether the model also reads the words of each cell in their order
    matrix: bool = False  # whether a text's words are the columns of a sparse matrix

    def check(self) -> None:
        """Raise ValueError unless a reader can be made of the column, as a model file has it."""
        require(self.place in ("", *PLACES) and abs(self.century) < 10_000, "times")
        require(self.span is None or self.span[0] <= self.span[1], "range")

    @property
    def size(self) -> int:
        """How many codes the column has."""
        if self.type == "category":
            return max(len(self.values), 1)
        return 1 if self.type == "count" else len(self.values)

    @property
    def is_needed(self) -> bool:
        """Whether new rows must have the column, as they must if it can change a score."""
        has_values = self.type != "category" or bool(self.values)
        return self.phrases or (self.used and not self.constant and has_values)

    def show(self, number: float) -> str:
        """Write a value, a mean or a cut as people write it.

        >>> Column("day", "date").show(45720.5), Column("x", "number").show(1 / 3)
        ('2025-03-04 12:00', '0.333333')
        """
        if self.scale == "duration" and abs(number) < 1e6:
            return ticks_text(round(number * DAY_SECONDS * 1000), 1000)
        if self.type == "date" and -693_593 <= number < 2_958_465.99999:  # the years 1 to 9999
            moment = EPOCH + timedelta(seconds=round(number * 86_400))
            text = moment.isoformat(" ", "seconds" if moment.second else "minutes")
            return text[11:] if 0 <= number < 1 else text.removesuffix(" 00:00")
        return f"{round(number, 2):.15g}" if 1e4 <= abs(number) < 1e15 else f"{number:.6g}"

    def key(self, text: str, case_sensitive: bool) -> str:
        """Reduce a spelling to what all spellings of its value have in common."""
        folded = key(text, case_sensitive)
        if self.matching == "number" and (number := plain_number(folded)) is not None:
            return number_text(number)
        return without_zeros(folded) if self.matching == "loose" else folded

    def keys(self, case_sensitive: bool) -> Sequence[str]:
        """List the key of each value."""
        if self.type == "text":
            return self.values
        return [self.key(value, case_sensitive) for value in self.values]

    def including(self, values: Iterable[str], case_sensitive: bool) -> "Column":
        """Add values to the column, in order. A value that it has keeps its spelling."""
        if self.type == "text":
            return replace(self, values=tuple(sorted({*self.values, *values})))
        spellings = dict(zip(self.keys(case_sensitive), self.values))
        for value in values:
            spellings.setdefault(self.key(value, case_sensitive), value)
        if self.ordered and len(spellings) == len(self.values):
            return self
        return replace(self, values=tuple(natural_order(spellings.values())), ordered=False)

    def in_order(self, levels: Iterable[str], case_sensitive: bool) -> "Column":
        """Add levels to a category, and take their order if they name all of its values."""
        wider = self.including(levels := list(levels), case_sensitive)
        spellings = dict(zip(wider.keys(case_sensitive), wider.values))
        keys = dict.fromkeys(self.key(level, case_sensitive) for level in levels)
        if len(keys) < len(spellings):
            return wider
        return replace(wider, values=tuple(spellings[folded] for folded in keys), ordered=True)


@frozen
class Schema:
    """The target, the features in name order, and how their cells are read.

    `columns` are all the names in file order, `carried` those copied into predictions, and
    `set_aside` gives the role of each column that is neither the target nor a feature.
    """

    target: Column
    features: tuple[Column, ...]
    columns: tuple[str, ...] = ()
    weight: str | None = None
    carried: tuple[str, ...] = ()
    set_aside: dict[str, str] = field(default_factory=dict)
    missing: tuple[str, ...] = ()
    case_sensitive: bool = False
    ngrams: int = 1
    char_ngrams: int | None = None
    entity: str | None = None  # the column that was found to name entities; new values are usual

    @property
    def group_column(self) -> str | None:
        """The column whose values grouped the training rows, whether it was found or named."""
        named = (name for name, role in self.set_aside.items() if role == "groups")
        return next(named, self.entity)

    @property
    def classes(self) -> tuple[str, ...]:
        """The labels, in the order of their codes."""
        return self.target.values

    @property
    def names(self) -> list[str]:
        """The features' names."""
        return [column.name for column in self.features]

    @property
    def latent(self) -> bool:
        """Whether the classes were found with no column of labels."""
        name = self.target.name
        return name not in self.columns or name in self.set_aside or name in self.names

    @property
    def label_column(self) -> str | None:
        """The column of the training table that held the labels, if one did."""
        return None if self.latent else self.target.name

    @property
    def inputs(self) -> dict[str, bool]:
        """The columns to parse in a new table, each with whether its cells' spelling matters."""
        inputs = {column.name: column.type in ("category", "text") for column in self.features}
        inputs |= {self.weight: False} if self.weight else {}
        return inputs | dict.fromkeys((*self.carried, self.target.name), True)

    @property
    def domain(self) -> Domain:
        """The kinds and sizes that the mathematics needs."""
        kinds = tuple(_KINDS[column.type] for column in self.features)
        return Domain(len(self.classes), kinds, tuple(column.size for column in self.features))

    def marks_of(self, column: Column, more: tuple[str, ...]) -> tuple[str, ...]:
        """List the model's marks of a missing value that are no values of a column, and more."""
        own = set(map(key, column.values)) if self.missing and column.type == "category" else ()
        return tuple(dict.fromkeys((*(m for m in self.missing if key(m) not in own), *more)))

    def is_target(self, name: str) -> bool:
        """Say whether a name that the user typed is the target's."""
        found = NameIndex([self.target.name, *self.names], self.case_sensitive).find(name)
        return found is not None and found not in self.names

    def find(self, name: str, setting: str) -> int:
        """Find the index of the feature that the user named in a setting."""
        found = NameIndex(self.names, self.case_sensitive).find(name)
        if found is None:
            raise self._no_feature(name, setting)
        return self.names.index(found)

    def match(self, patterns: Iterable[str], setting: str) -> list[int]:
        """Find the indices of the features that names or patterns stand for, each once."""
        names = NameIndex(self.names, self.case_sensitive)
        index = {name: j for j, name in enumerate(self.names)}
        found: list[int] = []
        for pattern in patterns:
            if not (matched := names.match(pattern)):
                raise self._no_feature(pattern, setting)
            found += [index[name] for name in matched]
        return list(dict.fromkeys(found))

    def _no_feature(self, name: str, setting: str) -> SpecError:
        start = f"{setting if setting.startswith('-') else flag(setting)} names {shown(name)}"
        if self.is_target(name):
            return SpecError(f"{start}, which is the target.", "Name a feature.")
        if aside := NameIndex(list(self.set_aside), self.case_sensitive).find(name):
            message = f"{start}, which is set aside ({self.set_aside[aside]})."
            return SpecError(message, "Name a feature.")
        return SpecError(f"{start}, which is not a feature.", suggestion(name, self.names))

    def code(self, column: Column, text: str) -> int | None:
        """Find the code of a value, a word or a class, however it is spelt."""
        keys, wanted = column.keys(self.case_sensitive), column.key(text, self.case_sensitive)
        return keys.index(wanted) if wanted in keys else None

    def changed(self, features: Iterable[int], **changes: Any) -> "Schema":
        """Copy the schema, with the same changes to some of its features."""
        chosen = set(features)
        columns = (replace(c, **changes) if j in chosen else c for j, c in enumerate(self.features))
        return replace(self, features=tuple(columns))

    def restricted(self, recoding: Recoding) -> "Schema":
        """Remove the classes, values and words that an order-preserving recoding drops."""

        def kept(column: Column, change: Renumbering | None) -> Column:
            if change is None:
                return column
            codes = np.flatnonzero(change.codes[: len(column.values)] >= 0).tolist()
            return replace(column, values=tuple(map(column.values.__getitem__, codes)))

        features = (
            kept(column, recoding.features.get(j)) for j, column in enumerate(self.features)
        )
        return replace(self, target=kept(self.target, recoding.classes), features=tuple(features))

    def recoding_to(self, wider: "Schema") -> Recoding:
        """Work out how the codes move in a schema that has the same features and more values."""

        def moved(old: Column, new: Column) -> Renumbering | None:
            if old.values == new.values:
                return None
            place = {folded: code for code, folded in enumerate(new.keys(self.case_sensitive))}
            keys = replace(old, matching=new.matching).keys(self.case_sensitive)
            codes = [place[folded] for folded in keys] + [-1] * (old.size - len(keys))
            return Renumbering(np.array(codes, np.intp), new.size)

        changes = enumerate(map(moved, self.features, wider.features))
        return Recoding(moved(self.target, wider.target), {j: c for j, c in changes if c})


def feature_order(name: str) -> tuple[str, str]:
    """Give a feature a sort key in which neither its place in a file nor letter case matters."""
    return key(name).replace(" ", "_"), key(name)
