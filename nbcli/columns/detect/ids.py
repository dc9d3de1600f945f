"""Telling an ID from a feature, by a column's name and by how its values repeat."""

import re

import numpy as np

from nbcli.cells.spellings import NUMBER
from nbcli.columns.profile.census import SpellingTally
from nbcli.columns.profile.measures import Extent, Measure
from nbcli.columns.profile.survey import Survey
from nbcli.core.arrays import Array

MANY_ROWS = 50  # fewer may all differ, or lie close together, by chance

_OWNERS = "account|case|client|cust|customer|emp|employee|item|member|order|patient|row|user"
# These are matched against `_words(name)`.
_ID_NAME = re.compile(rf"\b(?:id|uuid|guid|(?:{_OWNERS})id)$|^id\b|^unnamed 0$|编号|序号")
_ROW_NAME = re.compile(r"\b(?:row ?(?:names?|no|num|number|labels?)?|idx|key|obs)$|^index$")
_COUNTER_NAME = re.compile(r"\b(?:no|nr|num|number|row|row ?names?|index|idx|key)$|nummer$|#$")
_MEASURE_NAME = re.compile(
    r"\b(?:year|month|week|day|hour|age|price|amount|score|height|weight|temperature)s?\b"
)
_TIME_NAME = re.compile(
    r"\b(?:time|timestamp|ts|date|datetime|epoch|unix|unixtime|utc|created|updated|modified)\b"
    r"|. at$"
)
_POSTAL_NAME = re.compile(r"\b(?:zip|zipcode|postcode|postal|plz)\b")


def _words(name: str) -> str:
    """Split a name into its words, however they are joined.

    >>> _words("YearBuilt"), _words("ORDER_NO."), _words("customerID")
    ('year built', 'order no', 'customer id')
    """
    return " ".join(re.findall(r"[^\W_]+|#", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def is_named_like_code(name: str) -> bool:
    """Say whether a name is that of an ID or a postal code."""
    return bool(_ID_NAME.search(words := _words(name)) or _POSTAL_NAME.search(words))


def is_named_like_time(name: str) -> bool:
    """Say whether a name is that of a moment, as `created_at` is."""
    return bool(_TIME_NAME.search(words := _words(name))) and not _ID_NAME.search(words)


def is_code(name: str, tally: SpellingTally, n_rows: int) -> bool:
    """Say whether a column of words has another value in nearly every row."""
    count = int(tally.counts.sum())
    if tally.complete and count < (0.9 if count < MANY_ROWS else 0.5) * n_rows:
        return False
    if _ID_NAME.search(_words(name)) and count >= 3 and len(tally) >= 0.9 * count:
        return True
    # The share of cells that occur once is the share of new cells that would be unseen.
    is_nearly_unique = np.count_nonzero(tally.counts == 1) >= 0.8 * count and count >= 20
    has_common_value = tally.counts.max(initial=0) > max(3, count / 20)
    return bool(is_nearly_unique and not has_common_value) or len(tally) == count >= 8


def is_counter(found: Survey, extent: Extent, measure: Measure) -> bool:
    """Say whether a column of numbers only numbers the rows."""
    table, count = measure.table, found.cells[NUMBER]
    if (
        not extent.whole
        or found.tally("symbol")
        or found.unit
        or count < max(3, 0.9 * table.n_rows)
    ):
        return False
    words = _words(measure.name)
    is_index = measure.name == "column_1" == table.names[0] and not table.settings.no_header
    if (_ID_NAME.search(words) or is_index) and _count_distinct(measure.values()) >= 0.9 * count:
        return True
    is_named = _COUNTER_NAME.search(words) is not None
    if _MEASURE_NAME.search(words):
        return False
    if not (is_named or count >= 20 or (count >= 8 and extent.low in (0, 1))):
        return False
    span, files = extent.high - extent.low + 1, len(measure.readers)
    if span > count and _rises_with_gaps(measure):
        return True
    if span >= count:
        may_count = span == count or _may_have_gaps(extent, count, is_named)
        return may_count and _count_distinct(measure.values()) == count
    each = (measure.values(origin) for origin in range(files))
    return files * span >= count and all(  # each file may count from the start again
        len(values) == _count_distinct(values) == np.ptp(values) + 1
        for values in each
        if len(values)
    )


def _rises_with_gaps(measure: Measure) -> bool:
    """Say whether the numbers rise from row to row, as those of an extract of a larger table do.

    Unless the name says so, many must follow each other directly. Sorted measurements that lay so
    close together would repeat.
    """
    first = measure.readers[0].of_cells(next(measure.table.pieces(measure.name))[:MANY_ROWS])[0]
    if len(first) < 8 or not (np.diff(first) > 0).all():
        return False
    steps = [np.diff(measure.values(origin)) for origin in range(len(measure.readers))]
    is_dense = sum(np.count_nonzero(step == 1) for step in steps) >= 10
    is_named = _ROW_NAME.search(_words(measure.name)) is not None
    return all((step > 0).all() for step in steps) and bool(is_dense or is_named)


def _may_have_gaps(extent: Extent, count: int, is_named: bool) -> bool:
    """Say whether numbers that all differ are a counter from which rows were filtered out.

    Measurements that lie so close together would repeat. Under a name such as `invoice_no` they
    may lie further apart, or be serial numbers of one length.
    """
    span = extent.high - extent.low + 1
    if not is_named:
        return count >= MANY_ROWS and span <= 1.5 * count
    is_serial = extent.low >= 100_000 and len(f"{extent.low:.0f}") == len(f"{extent.high:.0f}")
    return count >= 20 and (span <= 10 * count or is_serial)


def _count_distinct(values: Array) -> int:
    values.sort()
    return int(np.count_nonzero(values[1:] > values[:-1])) + 1
