"""Finding the column that names an entity, such as a patient who has several rows.

Rows of one entity give each other away, so a figure from rows that are held out at random is only
true of entities that the model already knows. An entity's column has many values that each recur
a few times, and rows with one value agree on the label. A measurement or a plain category can do
that too, so one more sign is needed: see `_Sample.strength`.
"""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nbcli.cells import arrow
from nbcli.columns.detect.kinds import Detector, Learner
from nbcli.columns.encode.ordering import group_codes
from nbcli.columns.schema import Column, Schema
from nbcli.core.arrays import Array
from nbcli.core.duplicates import cell_keys, first_equal, row_hashes
from nbcli.core.rows import Bag, Rows
from nbcli.learning.dataset import Dataset
from nbcli.models import family
from nbcli.settings import PROMISE, Settings, changed, in_groups
from nbcli.support.errors import DataError, shown
from nbcli.support.messages import notice
from nbcli.tables.table import ParsedTable

SAMPLE_ROWS = 20_000
MAX_ROWS_PER_ENTITY = 50  # a shop or a region with more is a category, which new rows will share
MIN_ROWS_PER_ENTITY = 1.25  # on average over the rows
MIN_ENTITIES = 25  # that recur
MIN_NUMBERED_ENTITIES = 60  # among numbers with a plain name, since measurements recur too
MIN_STANDARD_ERRORS = 4  # of the labels' agreement
# Agreement is 0 by chance, and 1 if rows with one value never differ.
SOME, CLEAR, STRONG = 0.1, 0.25, 0.5
_KEY_NAME = re.compile(
    r"(?:^| )(?:id|uuid|guid|key|nr)$|^id |^(?:account|applicant|borrower|child|client|customer"
    r"|employee|firm|household|member|participant|patient|person|respondent|student|subject|user)"
    r"(?:id| no| num| number| code| name)?$"
)


def holds_rows_out(settings: Settings) -> bool:
    """Tell whether training under these settings holds out any rows."""
    asked = changed(settings, ["calibrate", "holdout", *in_groups(PROMISE)])
    return bool(asked) or family(settings.model).holds_rows_out


def find_entity(table: ParsedTable, data: Dataset, settings: Settings) -> str | None:
    """Name the column of a training table that names entities, if one does and none was named."""
    if settings.group_column is not None or data.schema.latent:
        return None
    strengths = dict(_strengths(table, data, settings.seed))
    if not any(strengths.values()):
        return None
    name = max(strengths, key=strengths.__getitem__)
    notice(
        f"Column {shown(name)} seems to name entities that each have several similar rows. So rows "
        "are held out by whole entities, and the figures are for new ones. If new rows will be of "
        "these same entities, pass --group-column none."
    )
    return name


def grouped(data: Dataset, table: ParsedTable, entity: str | None, settings: Settings) -> Dataset:
    """Give each row its entity as its group, if there is one.

    A family that learns from held-out rows reads an entity's number as a category. It could follow
    the number closely enough to tell entities apart, and would treat a new one like its neighbours.
    """
    if entity is None:
        return data
    schema, declared = data.schema, [*settings.continuous, *(settings.cuts or ())]
    is_number = any(c.name == entity and c.type == "number" for c in schema.features)
    is_declared = entity in table.match(declared, "continuous")
    if is_number and not is_declared and family(settings.model).holds_rows_out:
        with suppress(DataError):  # past the limit on a category's values, it stays a number
            key = Detector(table, settings, Learner()).category(entity, "loose")
            features = tuple(key if c.name == entity else c for c in schema.features)
            typed = Dataset.of_table(table, replace(schema, features=features), data.workers)
            data = typed.held() if data.in_memory else typed
    data = replace(data, schema=replace(data.schema, entity=entity))
    return data.with_keys(groups=group_codes(table, entity, gaps_allowed=True))


def _strengths(table: ParsedTable, data: Dataset, seed: int) -> Iterator[tuple[str, float]]:
    """Weigh the evidence for each column that has enough values to name entities."""
    schema, least = data.schema, max(data.n_rows / MAX_ROWS_PER_ENTITY / 2, MIN_ENTITIES)
    aside = [name for name, role in schema.set_aside.items() if role in ("ignored", "kept", "ID")]
    aside = [name for name in aside if name in table.parsed and not table.lacking(name)]
    features = [j for j, column in enumerate(schema.features) if _may_be_key(column, least)]
    if any(schema.features[j].type == "number" for j in features):
        first = next(iter(data.pieces())).load()[:100]
        features = [j for j in features if not _has_fractions(first.columns[j])]
    if not (features or aside):
        return
    rng, share = np.random.default_rng(seed), min(SAMPLE_ROWS / data.n_rows, 1.0)
    index = np.sort(rng.choice(data.n_rows, round(share * data.n_rows), replace=False))
    rows = data.select(index).rows()
    sample = _Sample(schema, rows, share, rng.permutation(np.flatnonzero(rows.usable)))
    for j in features:
        keys = cell_keys(rows.columns[j])
        yield schema.names[j], sample.strength(schema.names[j], keys, rows.observed(j))
    if aside:
        batch = table.rows(index.tolist())
        for name in aside:
            yield name, sample.strength(name, *_keys_of_cells(batch.text(name)))


def _is_named_like_key(name: str) -> bool:
    """Tell whether a column's name is that of a key, or of a person or the like.

    >>> [_is_named_like_key(name) for name in ("PatientID", "member_no", "paid", "client age")]
    [True, True, False, False]
    """
    words = re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return _KEY_NAME.search(" ".join(words)) is not None


def _may_be_key(column: Column, least_values: float) -> bool:
    if column.type == "category":
        return column.size >= least_values
    return column.type == "number" or (column.type == "text" and _is_named_like_key(column.name))


def _has_fractions(column: Array | Bag) -> bool:
    return not isinstance(column, Bag) and bool((column % 1 > 0).any())


def _keys_of_cells(cells: arrow.Strings) -> tuple[Array, Array]:
    """Give keys that sort as the cells' numbers or texts do, and mark the filled cells."""
    words, codes = arrow.factorized(cells)
    is_filled = np.diff(arrow.bytes_of(cells)[0]) > 0
    if len(words) > len(cells) - MIN_ENTITIES:  # too few recur, so their order does not matter
        return codes, is_filled
    texts = words.to_pylist()
    with suppress(ValueError):
        return np.array([float(text or 0) for text in texts])[codes], is_filled
    return np.argsort(np.argsort(np.array(texts, object)))[codes], is_filled


class _Pairs(NamedTuple):
    """Rows in the `order` of their keys. Each forms a pair with the next, of the `same` key or of
    a neighbouring one. `strangers` are the rows with a recurring key, in a random order."""

    order: Array
    same: Array
    strangers: Array

    @property
    def n_recurring(self) -> int:
        return int(np.count_nonzero(np.diff(self.same.astype(np.int8), prepend=0) == 1))

    def agreement(self, column: Array) -> tuple[float, float]:
        """Measure how far rows with one key agree in a column: beyond chance, and beyond rows with
        neighbouring keys. The values of a measurement agree with their neighbours nearly as much.
        """
        differences = _differences(column[self.order])
        chance = _differences(column[self.strangers]).mean()
        if not chance:
            return math.nan, math.nan
        within, between = differences[self.same].mean(), differences[~self.same].mean()
        return 1 - within / chance, max(min(between, chance) - within, 0) / chance


def _differences(values: Array) -> Array:
    """Compare each value with the next: codes by whether they differ, and numbers by rank."""
    if values.dtype.kind != "f":
        return values[1:] != values[:-1]
    return np.square(np.diff(np.sort(values).searchsorted(values) / len(values)))


class _Sample(NamedTuple):
    """A random `share` of a table's `rows`, and the indices of the labelled ones, `shuffled`."""

    schema: Schema
    rows: Rows
    share: float
    shuffled: Array

    def strength(self, name: str, keys: Array, is_filled: Array) -> float:
        """Weigh the evidence that a column names entities; 0 if there is too little.

        Rows with one key must agree on the label. It is enough that they agree a little if the
        column's name says that it is a key. Otherwise the other columns must vary little within a
        key, or the labels must agree much better than those of neighbouring keys. A column that is
        no feature needs less of either, since holding out its values costs the model nothing.
        """
        index, is_named = self.shuffled[is_filled[self.shuffled]], _is_named_like_key(name)
        is_feature = name not in self.schema.set_aside
        is_plain = is_feature and not is_named
        if keys.dtype.kind == "f" and np.ptp(keys[index] if len(index) else 0) < MIN_ENTITIES:
            return 0.0
        least = MIN_NUMBERED_ENTITIES if is_plain and keys.dtype.kind == "f" else MIN_ENTITIES
        needed = least, CLEAR if is_plain else SOME
        pairs = self._agreeing_pairs(keys, index, *needed)
        if pairs and is_plain:  # copies of rows would make any column agree
            first = first_equal(row_hashes(self.rows), self.rows.labels)
            pairs = self._agreeing_pairs(keys, index[first[index] == index], *needed)
        if pairs is None:
            return 0.0
        labels, beyond_neighbours = pairs.agreement(self.rows.labels)
        others = (c for other, c in zip(self.schema.names, self.rows.columns) if other != name)
        each = [pairs.agreement(cell_keys(column))[1] for column in others]
        features = float(np.mean([x for x in each if not math.isnan(x)] or [0.0]))
        if is_named or features >= CLEAR or beyond_neighbours >= (STRONG if is_feature else CLEAR):
            return labels + features + SOME * is_named + SOME * (keys.dtype.kind != "f")
        return 0.0

    def _agreeing_pairs(
        self, keys: Array, index: Array, least_keys: int, least_agreement: float
    ) -> _Pairs | None:
        """Pair the rows, if their keys recur as those of entities do and their labels agree."""
        order = index[np.argsort(keys[index], kind="stable")]
        ends = np.flatnonzero(np.append(keys[order][1:] != keys[order][:-1], True))
        counts = np.diff(ends, prepend=-1)
        counts = np.repeat(counts, counts)
        # A few keys may be common, as that of a walk-in customer is. Sampling blurs the counts.
        is_rare = counts <= MAX_ROWS_PER_ENTITY * self.share + 3 * (1 - self.share)
        if 2 * np.count_nonzero(is_rare) <= len(self.shuffled):
            return None
        order, size = order[is_rare], 1 + (counts[is_rare].mean() - 1) / self.share
        recurs = np.zeros(len(keys), bool)
        recurs[order[counts[is_rare] > 1]] = True
        pairs = _Pairs(order, keys[order][1:] == keys[order][:-1], index[recurs[index]])
        if pairs.n_recurring < least_keys or not MIN_ROWS_PER_ENTITY <= size <= MAX_ROWS_PER_ENTITY:
            return None
        least = max(least_agreement, MIN_STANDARD_ERRORS / math.sqrt(np.count_nonzero(pairs.same)))
        return pairs if pairs.agreement(self.rows.labels)[0] >= least else None
