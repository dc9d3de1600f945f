"""Target encoding: what the classes were among the rows that share a key.

A key is a value of one quantity, a pair of values of two, or a word of a text.
"""

from collections.abc import Callable
from dataclasses import field, replace

import numpy as np

from nbcli.core.arrays import Array, ranking, sum_by
from nbcli.core.recoding import Recoding
from nbcli.core.rows import Domain, Rows
from nbcli.models.auto import params
from nbcli.models.auto.features.quantities import Quantity
from nbcli.scorer.formulas import Formula, found_in, hashed
from nbcli.support.frozen import frozen


@frozen
class TargetEncoder:
    """For each of some `classes`, how far its share among a key's rows is from its `usual` one.

    The keys come from the `parts`, or from the words of a `text`, whose codes have the lasting
    `word_keys`, or -1 if they are left out. With a `slope`, which is a number with its mean and its
    standard deviation as `standard`, the result is instead the key's regression line on that
    number. Where keys are plain values, one more axis says how common the key is.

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

    def name(self, names: tuple[str, ...]) -> str:
        """Spell the axes with these names of the features."""
        if self.text is not None:
            return names[self.text]
        keys = " with ".join(part.name(names) for part in self.parts)
        return keys if self.slope is None else f"{names[self.slope]} within {keys}"

    def formulas(self, domain: Domain) -> list[Formula]:
        """Give the formula of each axis, for new rows."""
        sums = np.pad(self.sums.astype(float), ((0, 1), (0, 0)))  # the last is for any other key
        lines = self._encoded(sums, sums[:, -1].sum())
        if self.text is not None and self.word_keys is not None:
            places = found_in(self.keys, self.word_keys)
            weights = np.where(places < 0, np.nan, lines[:, places])
            return [Formula("words", (), line, self.text) for line in weights]
        place = Formula("find", tuple(part.formula(domain) for part in self.parts), self.keys)
        found = [place.then("take", line) for line in lines]
        if self.slope is None:
            return found
        return [Formula("product", (f, standard_score(self.slope, self.standard))) for f in found]

    def _encoded(self, sums: Array, total: Array | float) -> Array:
        """Turn lines of sums into the axes' values, (axes, lines)."""
        effects = sums[:, :-1].T / (sums[:, -1] + params.ENCODING_STRENGTH)
        is_plain = self.slope is None and self.text is None
        return np.vstack([effects, sums[:, -1] / np.maximum(total, 1e-9)]) if is_plain else effects

    def _entries(self, rows: Rows, domain: Domain) -> tuple[Array, Array, Array, Array]:
        """List each use of a key: its row, the key, its size, and what it adds to the sums."""
        if self.text is not None and self.word_keys is not None:
            keys = self.word_keys.take(rows.bag(self.text).words)
            owners, keys = rows.bag(self.text).owners[keys >= 0], keys[keys >= 0]
        else:
            owners = np.arange(len(rows))
            keys = hashed([part.formula(domain).values(rows) for part in self.parts])
        sizes = np.ones(len(owners))
        if self.slope is not None:
            sizes = standard_score(self.slope, self.standard).values(rows)
        errors = (rows.labels[owners, None] == self.classes) - self.usual
        summands = np.column_stack([errors, sizes]) * (sizes * rows.mass[owners])[:, None]
        return owners, keys, sizes, summands

    def with_rows(self, rows: Rows, domain: Domain) -> "TargetEncoder":
        """Add these rows to the sums. A new key needs two of them, and the rarest keys go first."""
        _, keys, _, summands = self._entries(rows, domain)
        keys, places = np.unique(np.append(self.keys, keys), return_inverse=True)
        old, new = np.split(places, [len(self.keys)])
        sums = sum_by(new, summands, len(keys))
        is_kept = np.bincount(new, minlength=len(keys)) >= params.MIN_CELL_ROWS
        if len(old):
            sums[old] += self.sums
            is_kept[old] = True
        is_kept[ranking(sums[:, -1] * is_kept)[params.MAX_KEYS :]] = False
        return replace(self, keys=keys[is_kept], sums=sums[is_kept].astype(np.float32))

    def cross_fitter(self, rows: Rows, domain: Domain) -> Callable[[Array], Array]:
        """Make the function that gives the axes of the rows that were summed, (axes, rows), from
        their folds. Each row sees only the other folds, or it would see its own label. No row
        sees the last fold, which is held out."""
        owners, keys, sizes, summands = self._entries(rows, domain)
        places, n_folds = found_in(self.keys, keys) + 1, params.N_FOLDS + 1
        summands = np.column_stack([summands, np.ones(len(keys))]) * (places > 0)[:, None]

        def encoded(folds: Array) -> Array:
            cells = places * n_folds + folds[owners]
            by_fold = sum_by(cells, summands, (len(self.keys) + 1) * n_folds)
            by_fold = by_fold.reshape(len(self.keys) + 1, n_folds, -1)
            by_fold[:, -1] = 0
            others = by_fold.sum(axis=1).take(places, axis=0)
            others -= by_fold.reshape(-1, by_fold.shape[2]).take(cells, axis=0)
            sums = others[:, :-1] * (others[:, -1:] >= params.MIN_CELL_ROWS)
            totals = by_fold[..., -2].sum(axis=0)
            lines = self._encoded(sums, (totals.sum() - totals).take(folds[owners])) * sizes
            if self.text is None:
                return lines
            lengths = np.bincount(owners, sums[:, -1] > 0, len(rows)).clip(1)
            return sum_by(owners, lines.T, len(rows)).T / np.sqrt(lengths)

        return encoded

    def recoded(self, recoding: Recoding) -> "TargetEncoder":
        """Return the encoder under new codes of classes, values and words."""
        classes, word_keys = self.classes, self.word_keys
        if recoding.classes is not None:
            classes = recoding.classes.codes[classes]
        if self.text in recoding.features and word_keys is not None:
            words = Quantity("category", (self.text,), word_keys + 1.0)
            word_keys = words.recoded(recoding).constants.astype(np.int64) - 1
        parts = tuple(part.recoded(recoding) for part in self.parts)
        return replace(self, parts=parts, classes=classes, word_keys=word_keys)


def standard_score(feature: int, standard: tuple[float, float]) -> Formula:
    """Give the formula of a number that has a slope, by its mean and standard deviation."""
    return Formula("column", feature=feature).then("standard", [*standard, params.MAX_SLOPE_SCORE])
