"""What a model relies on: each feature's importance and effect, and the strongest interactions."""

from dataclasses import field
from typing import Literal

import numpy as np

from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array
from nbcli.support.errors import require
from nbcli.support.frozen import frozen

MIN_IMPORTANCE = 0.005  # a derived axis or an interaction with less does not matter


@frozen
class Effect:
    """A feature's mean centred term in each of its bins: `log` is (bins, classes).

    The first bins of a number have `spans`, their lowest, middle and highest values. A bin for the
    rarer values and one for the missing ones come last, where the rows had any.
    """

    labels: tuple[str, ...]
    rows: tuple[int, ...]
    log: Array
    spans: tuple[tuple[float, float, float], ...] = ()
    has_other: bool = False
    has_missing: bool = False

    def size(self, prior: Array) -> float:
        """The effect's mean absolute value over the rows and the classes."""
        return float(np.dot(self.rows, np.abs(self.log) @ prior)) / max(sum(self.rows), 1)

    def check(self, n_classes: int) -> None:
        """Raise ValueError unless each bin has its rows and its figures."""
        n_bins = len(self.labels)
        require(len(self.rows) == n_bins and min(self.rows, default=1) > 0, "rows of an effect")
        require(len(self.spans) + self.has_other + self.has_missing <= n_bins, "bins of an effect")
        require(_is_finite(self.log, n_bins, n_classes), "figures of an effect")


@frozen
class Interaction:
    """What two features add to their separate effects, in each cell of their coarse bins.

    `axes` name what the bins are of: a feature, or a part of a date. `rows` are (first's bins,
    second's bins), and `log` has the classes as a third axis.
    """

    features: tuple[int, int]
    importance: float
    axes: tuple[str, str]
    labels: tuple[tuple[str, ...], tuple[str, ...]]
    rows: Array
    log: Array

    def check(self, n_features: int, n_classes: int) -> None:
        """Raise ValueError unless the features exist and each cell has its figures."""
        shape = len(self.labels[0]), len(self.labels[1])
        require(all(0 <= j < n_features for j in self.features), "features of an interaction")
        require(_is_finite(self.rows, *shape) and self.rows.any(), "rows of an interaction")
        require(_is_finite(self.log, *shape, n_classes), "figures of an interaction")


@frozen
class Reliance:
    """A summary of the terms of `n_rows` rows, which were drawn from `drawn_from`.

    `origin` says whose rows those were, and `model_rows` how many rows the model had learned by
    then. An update may add classes, so the record keeps the `classes` and `prior` that it had.
    `importance` and `effects` are by feature, and an importance of 1 is `scale` nats. `calendars`
    hold a date's effect by hour, weekday and month, and `parts` each derived axis's importance.
    `calibration` sets training rows' labels against their probabilities: see `calibration_table`.
    """

    origin: Literal["training", "update", "given"]
    n_rows: int
    drawn_from: int
    model_rows: int
    classes: tuple[str, ...]
    prior: Array
    scale: float
    importance: Array
    effects: tuple[Effect, ...]
    interactions: tuple[Interaction, ...] = ()
    calendars: dict[int, dict[str, Effect]] = field(default_factory=dict)
    parts: dict[int, dict[str, float]] = field(default_factory=dict)
    calibration: Array | None = None

    @property
    def used_parts(self) -> set[str]:
        """The names of the derived axes that matter."""
        named = (part for parts in self.parts.values() for part in parts.items())
        return {name for name, importance in named if importance >= MIN_IMPORTANCE}

    def check(self, schema: Schema) -> None:
        """Raise ValueError unless the summary fits a model's features."""
        n_features, n_classes = len(schema.features), len(self.classes)
        require(0 < self.n_rows <= self.drawn_from, "rows of the summary")
        require(n_classes > 0 and _is_finite(self.prior, n_classes), "classes of the summary")
        require(_is_finite(self.importance, n_features) and self.scale > 0, "importances")
        require((self.importance >= 0).all() and len(self.effects) == n_features, "effects")
        require(all(0 <= j < n_features for j in (*self.calendars, *self.parts)), "parts")
        for effects in (self.effects, *(by_name.values() for by_name in self.calendars.values())):
            for effect in effects:
                effect.check(n_classes)
        table = self.calibration
        require(table is None or _is_finite(table, 2, n_classes, table.shape[-1]), "calibration")
        for interaction in self.interactions:
            interaction.check(n_features, n_classes)


def _is_finite(array: Array, *shape: int) -> bool:
    return array.shape == shape and array.dtype == np.float64 and bool(np.isfinite(array).all())
