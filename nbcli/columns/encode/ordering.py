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
from nbcli.support.messages import notice
from nbcli.tables.table import ParsedTable


def group_codes(table: ParsedTable, name: str, gaps_allowed: bool = False) -> Array:
    """Number each row's group, in the natural order of the values.

    Where gaps are allowed, each row with an empty cell is a group of its own.
    """
    setting = "fold_column" if name == table.settings.fold_column else "group_column"
    name = table.find(name, setting)
    words = list(dict(spellings(table, name)))
    keys = [without_zeros(key(word, table.case_sensitive)) for word in words]
    groups = natural_order(set(keys) - missing_keys(table.settings.missing, table.case_sensitive))
    place = {group: code for code, group in enumerate(groups)}
    lookup = np.array([place.get(folded, -1) for folded in keys], code_type(len(groups)))
    codes = Categories(name, arrow.strings(words), lookup).of_pieces(table.pieces(name))
    if not (is_empty := codes < 0).any():
        return codes
    if not gaps_allowed:
        raise _gap_error(table, name, is_empty, "fold or group")
    return np.where(is_empty, len(groups) + is_empty.cumsum() - 1, codes)


def time_values(table: ParsedTable, name: str, gaps_allowed: bool = False) -> Array:
    """Read each row's time, which is a date or any number.

    Where gaps are allowed, a row with no time counts as the earliest, so that it is never tested.
    """
    name, marks = table.find(name, "time_column"), table.settings.missing
    is_dates = survey(table, name, marks).main == DATE
    measure = Measure(table, name, Column(name, "date" if is_dates else "number"), marks)
    measure.check()
    values = measure.values()
    if (is_empty := np.isnan(values)).any() and not gaps_allowed:
        raise _gap_error(table, name, is_empty, "time")
    if is_empty.any():
        notice(f"Rows with an empty {shown(name)} count as the earliest, so none is held out.")
    return np.where(is_empty, -np.inf, values)


def _gap_error(table: ParsedTable, name: str, is_empty: Array, what: str) -> DataError:
    where = table.where(int(is_empty.argmax()))
    return DataError(f"{where}: column {shown(name)} is empty.", f"Give every row its {what}.")
