"""The local time of a place, with its summer time."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa

from nbcli.cells import arrow
from nbcli.cells.storage import DAY_SECONDS, UNIX_DAY, utc_offsets
from nbcli.core.arrays import Array

#: One place for each common rule of summer time.
_CITIES = {
    "Europe": "London Paris Athens",
    "America": "New_York Chicago Denver Los_Angeles Anchorage Halifax St_Johns Mexico_City "
    "Santiago Sao_Paulo",
    "Australia": "Sydney Adelaide",
    "Pacific": "Auckland",
    "Asia": "Jerusalem",
    "Africa": "Cairo",
}
PLACES = [f"{area}/{city}" for area, cities in _CITIES.items() for city in cities.split()]


def offsets_in(place: str, days: Array) -> Array:
    """Find the minutes by which a place is ahead of UTC at some instants."""
    seconds = np.round(np.nan_to_num(days - UNIX_DAY) * DAY_SECONDS, 3).astype(np.int64)
    return utc_offsets(arrow.to_arrow(seconds).view(pa.timestamp("s", place)))


def place_of(instants: Collection[tuple[float, int]]) -> str:
    """Name a place that had these offsets at these instants, or return "" if none had."""
    days, offsets = np.array(list(instants)).T
    return next((place for place in PLACES if (offsets_in(place, days) == offsets).all()), "")
