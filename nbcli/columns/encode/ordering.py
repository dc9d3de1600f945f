"""The columns that say how rows fall into folds: by group, or in time."""

import numpy as np

from nbcli.cells import arrow
from nbcli.cells.keys import key, missing_keys, natural_order, without_zeros
from nbcli.cells.spellings import DATE
from nbcli.columns.encode.readers import Categories
from nbcli.columns.profile.census import spellings
from nbcli.columns.profile.measures import Measure
from nbcli.columns.profile.survey import survey
from nbcli.columns.schema import Column
from nbcli.core.arrays import Array, code_type
from nbcli.support.errors import DataError, shown
from nbcli.tables.table import ParsedTable


def group_codes(table: ParsedTable, name: str) -> Array:
    """Number each row's group, in the natural order of the values."""
    setting = "fold_column" if name == table.settings.fold_column else "group_column"
    name = table.find(name, setting)
    words = list(dict(spellings(table, name)))
    keys = [without_zeros(key(word, table.case_sensitive)) for word in words]
    groups = natural_order(set(keys) - missing_keys(table.settings.missing, table.case_sensitive))
    place = {group: code for code, group in enumerate(groups)}
    lookup = np.array([place.get(folded, -1) for folded in keys], code_type(len(groups)))
    codes = Categories(name, arrow.strings(words), lookup).of_pieces(table.pieces(name))
    _refuse_gaps(table, name, codes < 0, "fold or group")
    return codes


def time_values(table: ParsedTable, name: str) -> Array:
    """Read each row's time, which is a date or any number."""
    name, marks = table.find(name, "time_column"), table.settings.missing
    is_dates = survey(table, name, marks).main == DATE
    measure = Measure(table, name, Column(name, "date" if is_dates else "number"), marks)
    measure.check()
    values = measure.values()
    _refuse_gaps(table, name, np.isnan(values), "time")
    return values


def _refuse_gaps(table: ParsedTable, name: str, missing: Array, what: str) -> None:
    if missing.any():
        raise DataError(
            f"{table.where(int(missing.argmax()))}: column {shown(name)} is empty.",
            hint=f"Give every row its {what}.",
        )
