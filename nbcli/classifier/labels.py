"""Labels of Python's types, and the texts that a model knows its classes by."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import field
from datetime import date
from typing import Any, cast

import numpy as np
import pandas as pd

from nbcli.cells.keys import key, missing_keys, plain_number, without_zeros
from nbcli.columns.categorical import label_synonyms
from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array
from nbcli.learning.policy import Policy
from nbcli.support.errors import DataError, listed, shown
from nbcli.support.frozen import frozen
from nbcli.support.messages import warn

_TEXT_TYPES = (str, date, pd.Interval, pd.Period, pd.Timedelta)  # whose texts can be read back


def text_of(label: object) -> str:
    """Spell a label as a CSV file has it.

    >>> [text_of(label) for label in (2.0, np.float32(0.1), True, np.datetime64("2025-03-04T00"))]
    ['2', '0.1', 'True', '2025-03-04']
    """
    if isinstance(label, float | np.floating):
        return str(label + 0).removesuffix(".0")  # adding 0 takes the sign off a zero
    if isinstance(label, date | np.datetime64):
        return str(pd.Timestamp(label)).removesuffix(" 00:00:00")
    return str.__str__(label) if isinstance(label, str) else str(label)


@frozen
class Labels:
    """A column of labels. Row i has distinct[codes[i]], or none where its code is -1."""

    distinct: Array
    codes: Array

    @classmethod
    def of(cls, column: "pd.Series[Any]") -> "Labels":
        """Find the labels in a column."""
        try:
            codes, found = pd.factorize(column)
        except TypeError as error:
            raise _unknown(f"an {error}") from None
        distinct = np.asarray(found)
        if distinct.dtype == object:
            distinct = pd.Series(distinct, dtype=object).infer_objects().to_numpy()
        if distinct.dtype.kind == "m":
            distinct = pd.Series(distinct).to_numpy(object)
        for label in distinct:
            kind = "U" if isinstance(label, _TEXT_TYPES) else np.dtype(type(label)).kind
            if kind not in "UbiufM" or (kind == "f" and np.isinf(label)):
                raise _unknown(f"the {type(label).__name__} {shown(str(label))}")
        return cls(distinct, codes)

    @property
    def type_name(self) -> str:
        """The name of the labels' type, in NumPy's words or else in pandas'."""
        if self.distinct.dtype != object:
            return str(self.distinct.dtype)
        if all(type(label) is date for label in self.distinct):
            return "date"
        name = str(pd.Index(self.distinct.tolist()).dtype)
        return name if _is_pandas_type(name) else "object"

    def texts(self, schema: Schema | None = None) -> list[str]:
        """Spell each distinct label. A number is spelt as the schema's class of its value is."""
        texts = [text_of(label) for label in self.distinct]
        if schema is None or self.distinct.dtype.kind not in "iuf":
            return texts
        known = set(schema.classes)
        by_number = {plain_number(name): name for name in schema.classes}
        return [text if text in known else by_number.get(float(text), text) for text in texts]

    def class_codes(self, schema: Schema) -> Array:
        """Find each distinct label's class code, or -1."""
        target, case_sensitive = schema.target, schema.case_sensitive
        codes = {name: code for code, name in enumerate(target.keys(case_sensitive))}
        texts = self.texts(schema)
        same = label_synonyms(target, texts, case_sensitive)
        keys = (target.key(same.get(text, text), case_sensitive) for text in texts)
        return np.array([codes.get(name, -1) for name in keys], np.intp)

    def are_present(self, schema: Schema) -> Array:
        """Mark the rows that have a label, and not a mark of a missing one."""
        marks = missing_keys(schema.missing, schema.case_sensitive)
        present = [key(text, schema.case_sensitive) not in marks for text in self.texts()]
        return np.array([*present, False])[self.codes]


@frozen
class LabelType:
    """Converts class names back to labels. `spellings` has the strings that reading trimmed."""

    dtype: str = "object"
    spellings: dict[str, str] = field(default_factory=dict)

    def including(self, labels: Labels, schema: Schema) -> "LabelType":
        """Add the spellings of these labels, which the schema has been given."""
        found: dict[str, list[str]] = {}
        for text, code in zip(labels.texts(schema), labels.class_codes(schema).tolist()):
            if code >= 0:
                found.setdefault(schema.classes[code], []).append(text)
        if merged := [
            " and ".join(map(shown, texts)) for texts in found.values() if len(texts) > 1
        ]:
            warn(
                f"Labels that differ only in letter case or spacing are one class: "
                f"{listed(merged, 3)}. With case_sensitive=True, letter case keeps them apart."
            )
        tidied = {name: texts[0] for name, texts in found.items() if name not in texts}
        return LabelType(self.dtype, tidied | self.spellings)

    def labels(self, texts: Sequence[str]) -> Array:
        """Read texts in this type, a wider one, or as strings: a file may have added any class.

        >>> [LabelType("int8").labels(["1", new]).tolist() for new in ("300", "2.5", "other")]
        [[1, 300], [1.0, 2.5], ['1', 'other']]
        """
        for type_name in self._candidate_types():
            with suppress(ValueError, TypeError, OverflowError), np.errstate(over="ignore"):
                labels = _parsed(texts, type_name)
                if len(np.unique(labels)) == len(texts):
                    return labels
        strings = [self.spellings.get(text, text) for text in texts]
        return np.array(strings, str if self.dtype == "str" else object)

    def _candidate_types(self) -> list[str]:
        """Name the types to try, before strings. An unknown type raises TypeError."""
        if _is_pandas_type(self.dtype):
            return [self.dtype]
        kind = np.dtype(self.dtype).kind
        wider = {"i": ["int", "float"], "u": ["int", "float"], "f": ["float"], "b": [], "M": []}
        return [self.dtype, *wider[kind]] if kind in wider else []

    def decisions(self, policy: Policy) -> Array:
        """Read the classes and then the other decisions, which leave the classes' type as it is."""
        labels, both = self.labels(policy.classes), self.labels(policy.decisions)
        if both.dtype.kind == labels.dtype.kind and type(both[0]) is type(labels[0]):
            return both
        return np.array([*labels.astype(object), *policy.decisions[len(labels) :]], object)


def _unknown(what: str) -> DataError:
    hint = "Labels are strings, booleans, finite numbers, dates, times, periods or intervals."
    return DataError(f"Unknown label type: y has {what}.", hint)


def _is_pandas_type(name: str) -> bool:
    return re.match(r"date$|interval\[|period\[|timedelta64|datetime64\[\w+,", name) is not None


def _parsed(texts: Sequence[str], type_name: str) -> Array:
    """Read labels back from their texts. A type that NumPy lacks gives an array of objects."""
    if type_name == "bool":
        return np.array([("false", "true").index(key(text)) for text in texts], bool)
    if not _is_pandas_type(type_name):
        return np.array([without_zeros(text) for text in texts], type_name)
    if type_name == "date":
        return np.array([date.fromisoformat(text) for text in texts], object)
    if type_name.startswith("interval"):
        end_type, _, closed = type_name.removeprefix("interval[")[:-1].rpartition(", ")
        ends = zip(*(text[1:-1].split(", ") for text in texts), strict=True)
        left, right = (_parsed(side, end_type) for side in ends)
        return np.asarray(pd.IntervalIndex.from_arrays(left, right, cast(Any, closed)))
    if type_name.startswith("datetime64"):
        times = pd.to_datetime(list(texts), utc=True, format="ISO8601")
        with suppress(LookupError, ValueError):  # a zone with no name: the instants are the same
            times = times.tz_convert(type_name.partition(", ")[2][:-1])
        return times.to_numpy(object)
    return pd.Series(list(texts), dtype=type_name).to_numpy(object)
