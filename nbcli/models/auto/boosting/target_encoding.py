"""What the classes were among the rows that share a key: the axes of a wide category.

A key is a value of one quantity, a pair of values of two, or a word of a text.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nbcli.core.arrays import Array, ranking, sum_by
from nbcli.core.recoding import Recoding
from nbcli.core.rows import Domain, Rows
from nbcli.models.auto.boosting.quantities import Quantity
from nbcli.models.auto.grid import are_finite, are_indices
from nbcli.support.errors import require

STRENGTH = 10.0  # the rows that the classes' overall shares count for
MIN_KEY_ROWS = 2  # a key that a single row has would be a copy of that row
MAX_KEYS = 100_000
MAX_SLOPE_SCORE = 2.0  # standard deviations, past which a slope is flat
MIXER = np.uint64(0x9E3779B97F4A7C15)


class Entries(NamedTuple):
    """Each use of a key: the row that has it, the key, and how strongly it is used."""

    owners: Array
    keys: Array
    sizes: Array


@dataclass(frozen=True)
class Shares:
    """For each of some `classes`, how far its share among a key's rows is from its `usual` one.

    The keys come from the `parts`, or from the words of the text `feature`, whose codes have the
    lasting `word_keys`. With a `slope`, which is a number with its mean and its standard deviation
    as `standard`, the result is instead the key's regression line on that number.

    `sums` has a line for each of the rising `keys`:
    Σ size · (label - usual) by class, then Σ size².
    """

    parts: tuple[Quantity, ...]
    classes: Array
    usual: Array
    slope: int | None = None
    standard: tuple[float, float] = (0.0, 1.0)
    text: int | None = None
    word_keys: Array | None = None
    keys: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    sums: Array = field(default_factory=lambda: np.zeros((0, 0), np.float32))

    @property
    def features(self) -> tuple[int, ...]:
        """The features that the axes come from."""
        found = [*(j for part in self.parts for j in part.features), self.slope, self.text]
        return tuple(dict.fromkeys(j for j in found if j is not None))

    @property
    def n_axes(self) -> int:
        """One axis for each class, and where keys are plain values, one for how common each is."""
        return len(self.classes) + (self.slope is None and self.text is None)

    def name(self, names: tuple[str, ...]) -> str:
        """Spell the axes with these names of the features."""
        if self.text is not None:
            return names[self.text]
        keys = " with ".join(part.name(names) for part in self.parts)
        return keys if self.slope is None else f"{names[self.slope]} within {keys}"

    def entries(self, rows: Rows) -> Entries:
        """List the rows' uses of keys. A missing value is a key like any other."""
        if self.text is not None:
            assert self.word_keys is not None
            bag = rows.bag(self.text)
            owners = bag.owners
            return Entries(owners, self.word_keys.take(bag.words), np.ones(len(owners)))
        keys = np.zeros(len(rows), np.uint64)
        for part in self.parts:
            values = part.values(rows) + 0.0  # which makes -0.0 into 0.0
            keys = keys * MIXER + np.where(np.isnan(values), np.inf, values).view(np.uint64)
            keys ^= keys >> np.uint64(32)
        sizes = np.ones(len(rows))
        if self.slope is not None:
            sizes = standard_scores(rows.array(self.slope), *self.standard)
        return Entries(np.arange(len(rows)), keys.view(np.int64), sizes)

    def _summands(self, entries: Entries, rows: Rows) -> Array:
        errors = (rows.labels[entries.owners, None] == self.classes) - self.usual
        weights = entries.sizes * rows.mass[entries.owners]
        return np.column_stack([errors, entries.sizes]) * weights[:, None]

    def with_rows(self, rows: Rows) -> "Shares":
        """Add these rows to the sums. A new key needs two of them, and the rarest keys go first."""
        entries = self.entries(rows)
        keys, places = np.unique(np.append(self.keys, entries.keys), return_inverse=True)
        old, new = np.split(places, [len(self.keys)])
        sums = sum_by(new, self._summands(entries, rows), len(keys))
        is_kept = np.bincount(new, minlength=len(keys)) >= MIN_KEY_ROWS
        if len(old):
            sums[old] += self.sums
            is_kept[old] = True
        is_kept[ranking(sums[:, -1] * is_kept)[MAX_KEYS:]] = False
        return replace(self, keys=keys[is_kept], sums=sums[is_kept].astype(np.float32))

    @cached_property
    def _lines(self) -> Array:
        """The sums, and a last line of zeros for the keys that are not kept."""
        return np.pad(self.sums.astype(float), ((0, 1), (0, 0)))

    def places(self, entries: Entries) -> Array:
        """Find the line of each entry's key."""
        places = self.keys.searchsorted(entries.keys)
        return np.where(
            np.append(self.keys, 0).take(places) == entries.keys, places, len(self.keys)
        )

    def values(self, rows: Rows) -> Array:
        """Work out the axes for new rows, (axes, rows)."""
        entries = self.entries(rows)
        lines = self._lines.take(self.places(entries), axis=0)
        return self._axes(entries, lines, self._lines[:, -1].sum(), len(rows))

    def out_of_fold(self, rows: Rows, folds: Array, is_counted: Array) -> Array:
        """Work out the axes for the rows that were summed, each from the counted rows of the other
        folds, or it would see its own label. A row that is not counted sees all that are."""
        entries = self.entries(rows)
        places, counted = self.places(entries), is_counted[entries.owners]
        summands = self._summands(entries, rows) * (counted & (places < len(self.keys)))[:, None]
        summands = np.column_stack([summands, counted])
        n_folds = int(folds.max()) + 1
        cells = places * n_folds + folds[entries.owners]
        by_fold = sum_by(cells, summands, len(self._lines) * n_folds)
        by_key = by_fold.reshape(len(self._lines), n_folds, -1).sum(axis=1)
        lines = by_key.take(places, axis=0) - by_fold.take(cells, axis=0) * counted[:, None]
        lines = lines[:, :-1] * (lines[:, -1:] >= MIN_KEY_ROWS)
        total = by_key[:, -2].sum() * np.where(counted, 1 - 1 / n_folds, 1)
        return self._axes(entries, lines, total, len(rows))

    def _axes(self, entries: Entries, lines: Array, total: Array | float, n_rows: int) -> Array:
        effects = lines[:, :-1] * (entries.sizes / (lines[:, -1] + STRENGTH))[:, None]
        if self.text is not None:
            lengths = np.bincount(entries.owners, lines[:, -1] > 0, n_rows).clip(1)
            return sum_by(entries.owners, effects, n_rows).T / np.sqrt(lengths)
        if self.slope is not None:
            return effects.T
        return np.vstack([effects.T, lines[:, -1] / np.maximum(total, 1e-9)])

    def recoded(self, recoding: Recoding) -> "Shares":
        """Return the shares under new codes of classes, values and words."""
        classes, word_keys = self.classes, self.word_keys
        if recoding.classes is not None:
            classes = recoding.classes.codes[classes]
        if self.text in recoding.features and word_keys is not None:
            words = Quantity("category", (self.text,), word_keys.astype(float))
            word_keys = words.recoded(recoding).constants.astype(np.int64)
        parts = tuple(part.recoded(recoding) for part in self.parts)
        return replace(self, parts=parts, classes=classes, word_keys=word_keys)

    def check(self, domain: Domain) -> None:
        """Raise ValueError unless the arrays fit the domain and each other."""
        for part in self.parts:
            part.check(domain)
        if self.text is not None:
            require(self.text in domain.of_kind("text") and self.word_keys is not None, "words")
            keys = self.word_keys
            require(keys is not None and keys.shape == (domain.sizes[self.text],), "words")
        require(self.slope in (None, *domain.of_kind("number")) and self.standard[1] > 0, "slopes")
        require(are_indices(self.classes, domain.n_classes) and self.features, "shares")
        require(are_finite(self.usual, len(self.classes)) and self.keys.ndim == 1, "shares")
        require(are_finite(self.sums, len(self.keys), len(self.classes) + 1), "shares")
        require(self.sums[:, -1].min(initial=0) >= 0, "shares")


def standard_scores(values: Array, mean: float, deviation: float) -> Array:
    """Standardise a number that has a slope. A gap is at the mean."""
    return np.nan_to_num((values - mean) / deviation).clip(-MAX_SLOPE_SCORE, MAX_SLOPE_SCORE)
