"""The class that points and directions are about, and the directions of `--monotone`."""

from typing import get_args

import numpy as np

from nbcli.columns.schema import Column, Schema
from nbcli.core.arrays import Array
from nbcli.core.rows import Rows
from nbcli.models import family
from nbcli.settings import ModelName, Settings
from nbcli.support.errors import SpecError, shown
from nbcli.support.messages import warn

MIN_CONTRARY_Z = 3.0  # standard errors of a rank correlation, for the rows to plainly disagree


def rarest_class(counts: Array) -> int:
    """Find the smallest class that has rows, or the last of several."""
    return len(counts) - 1 - int(np.where(counts > 0, counts, np.inf)[::-1].argmin())


def require_monotone_model(settings: Settings) -> None:
    """Refuse directions that the model could not keep."""
    if settings.monotone and "monotone" not in family(settings.model).options:
        able = [name for name in get_args(ModelName) if "monotone" in family(name).options]
        raise SpecError(
            f"{settings.model} cannot keep the directions of --monotone, since each of its tables "
            "and densities is estimated on its own, with no constraint.",
            hint=f"Pass --model {' or '.join(able)}.",
        )


def order_of(column: Column) -> Array | None:
    """List a category's codes from its lowest value to its highest, if it has an order."""
    return np.arange(column.size) if column.ordered else None


def directions_of(schema: Schema, settings: Settings) -> dict[int, int]:
    """Give each monotone feature's direction: 1 for up and -1 for down."""
    directions = {}
    for name, direction in (settings.monotone or {}).items():
        for j in schema.match([name], "monotone"):
            column = schema.features[j]
            if column.type not in ("number", "date") and order_of(column) is None:
                raise SpecError(
                    f"--monotone names {shown(column.name)}, whose values have no order.",
                    hint="List them from low to high with --values, or if they are numbers, name "
                    "the column with --continuous.",
                )
            directions[j] = 1 if direction == "up" else -1
    return directions


def warn_of_contrary(schema: Schema, settings: Settings, rows: Rows) -> None:
    """Warn of each direction that the class's rate in these rows plainly runs against."""
    if (
        not settings.monotone
        or (focus := schema.code(schema.target, settings.class_ or "")) is None
    ):
        return
    for j, direction in directions_of(schema, settings).items():
        known = rows[np.flatnonzero(rows.usable & rows.observed(j))]
        values, order = known.array(j), order_of(schema.features[j])
        values = values if order is None else np.argsort(order)[values]
        if direction * _rank_z(values, known.labels == focus, known.mass) < -MIN_CONTRARY_Z:
            name, asked = shown(schema.names[j]), "up" if direction > 0 else "down"
            warn(
                f"The rows run against --monotone {asked} for {name}: the rate of "
                f"{shown(schema.classes[focus])} {'falls' if direction > 0 else 'rises'} as it "
                "rises. The model keeps the direction, and may make little use of the column."
            )


def _rank_z(values: Array, is_class: Array, weights: Array) -> float:
    """Give the correlation of the values' ranks with the class, in standard errors."""
    _, index = np.unique(values, return_inverse=True)
    tied = np.bincount(index, weights)
    if len(tied) < 2 or is_class.all() or not is_class.any():
        return 0.0
    moments = np.cov((tied.cumsum() - tied / 2)[index], is_class, aweights=weights, ddof=0)
    correlation = moments[0, 1] / np.sqrt(moments[0, 0] * moments[1, 1])
    return float(correlation * weights.sum() / np.sqrt(weights @ weights))
