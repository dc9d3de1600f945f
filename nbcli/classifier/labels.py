"""Labels of Python's types, and the texts that a model knows its classes by."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from nbcli.core.arrays import Array
from nbcli.data.notation.keys import key, missing_keys, plain_number, without_zeros
from nbcli.data.schema import Schema
from nbcli.support.errors import DataError, listed, shown
from nbcli.support.messages import warn


def text_of(label: object) -> str:
    """A label as a CSV file has it.

    >>> [text_of(label) for label in (2.0, np.float32(0.1), True, np.datetime64("2025-03-04T00"))]
    ['2', '0.1', 'True', '2025-03-04']
    """
    if isinstance(label, float | np.floating):
        return str(label + 0).removesuffix(".0")  # adding 0 takes the sign off a zero
    if isinstance(label, date | np.datetime64):
        return str(pd.Timestamp(label)).removesuffix(" 00:00:00")
    return str.__str__(label) if isinstance(label, str) else str(label)


@dataclass(frozen=True)
class Labels:
    """Row i has the label distinct[codes[i]], or none where its code is -1."""

    distinct: Array
    codes: Array

    @classmethod
    def of(cls, column: "pd.Series[Any]") -> "Labels":
        """The labels in a column."""
        try:
            codes, found = pd.factorize(column)
        except TypeError as error:
            raise _unknown(f"an {error}") from None
        distinct = found.to_numpy()
        if distinct.dtype == object:
            distinct = pd.Series(distinct, dtype=object).infer_objects().to_numpy()
        for label in distinct:
            kind = "U" if isinstance(label, str) else np.dtype(type(label)).kind
            if kind not in "UbiufM" or (kind == "f" and np.isinf(label)):
                raise _unknown(f"the {type(label).__name__} {shown(str(label))}")
        return cls(distinct, codes)

    def texts(self, schema: Schema | None = None) -> list[str]:
        """Each distinct label's text. A number is spelt as the schema's class of its value is."""
        texts = [text_of(label) for label in self.distinct]
        if schema is None or self.distinct.dtype.kind not in "iuf":
            return texts
        known = set(schema.classes)
        by_number = {plain_number(own): own for own in schema.classes}
        return [own if own in known else by_number.get(float(own), own) for own in texts]

    def places(self, schema: Schema) -> Array:
        """Each distinct label's class code, or -1."""
        target, case_sensitive = schema.target, schema.case_sensitive
        codes = {own: code for code, own in enumerate(target.keys(case_sensitive))}
        keys = (target.key(text, case_sensitive) for text in self.texts(schema))
        return np.array([codes.get(own, -1) for own in keys], np.intp)

    def are_present(self, schema: Schema) -> Array:
        """Whether each row has a label, and not a mark of a missing one."""
        marks = missing_keys(schema.missing, schema.case_sensitive)
        present = [key(text, schema.case_sensitive) not in marks for text in self.texts()]
        return np.array([*present, False])[self.codes]


@dataclass(frozen=True)
class LabelType:
    """The way back from texts to labels. `spellings` has the strings that reading has tidied."""

    dtype: str = "object"
    spellings: dict[str, str] = field(default_factory=dict)

    def including(self, labels: Labels, schema: Schema) -> "LabelType":
        """With the spellings of these labels too, which the schema has been given."""
        found: dict[str, list[str]] = {}
        for text, code in zip(labels.texts(schema), labels.places(schema).tolist()):
            if code >= 0:
                found.setdefault(schema.classes[code], []).append(text)
        if merged := [" and ".join(map(shown, own)) for own in found.values() if len(own) > 1]:
            warn(
                f"Labels that differ only in letter case or spacing are one class: "
                f"{listed(merged, 3)}. With case_sensitive=True, letter case keeps them apart."
            )
        tidied = {name: own[0] for name, own in found.items() if name not in own}
        return LabelType(self.dtype, tidied | self.spellings)

    def labels(self, texts: Sequence[str]) -> Array:
        """In this type, or a wider one, or else as strings: a file may have added any class.

        >>> [LabelType("int8").labels(["1", own]).tolist() for own in ("300", "2.5", "other")]
        [[1, 300], [1.0, 2.5], ['1', 'other']]
        """
        own = np.dtype(self.dtype)
        for dtype in {"i": [own, int, float], "u": [own, int, float], "f": [own, float]}.get(
            own.kind, [own] if own.kind in "bM" else []
        ):
            with suppress(ValueError, OverflowError), np.errstate(over="ignore"):
                labels = _parsed(texts, np.dtype(dtype))
                if len(np.unique(labels)) == len(texts):
                    return labels
        strings = [self.spellings.get(text, text) for text in texts]
        return np.array(strings, str if own.kind == "U" else object)

    def decisions(self, classes: Sequence[str], others: Sequence[str]) -> Array:
        """The classes, then other decisions, which leave the type of the classes as it is."""
        labels, both = self.labels(classes), self.labels([*classes, *others])
        if both.dtype.kind == labels.dtype.kind:
            return both
        return np.array([*labels.astype(object), *others], object)


def _unknown(what: str) -> DataError:
    hint = "Labels are strings, booleans, finite numbers or datetime64 values."
    return DataError(f"Unknown label type: y has {what}.", hint)


def _parsed(texts: Sequence[str], dtype: "np.dtype[Any]") -> Array:
    if dtype.kind == "b":
        return np.array([("false", "true").index(key(text)) for text in texts], bool)
    return np.array([without_zeros(text) for text in texts], dtype)
