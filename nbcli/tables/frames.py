"""pandas DataFrames as sources."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from nbcli.cells import arrow
from nbcli.cells.storage import Cells, DictionaryCells, Numbers, from_arrow
from nbcli.support.errors import DataError, shown
from nbcli.tables.sources import MemoryTable


def from_frame(frame: pd.DataFrame, name: str = "the data", detect_ids: bool = True) -> MemoryTable:
    """Take a frame's columns, which are read as those of its CSV file would be.

    The index is not used, and a categorical column stays one, whatever its values are.
    """
    if not frame.shape[1]:
        raise DataError(f"{name} has no columns.")
    names = tuple(" ".join(str(label).split()) for label in frame.columns)
    columns, categorical = [], set()
    for column, (_, series) in zip(names, frame.items()):
        if series.dtype.kind == "c":
            message = f"{name}: column {shown(column)} holds complex numbers."
            raise DataError(message, "Split it in two.")
        columns.append(_cells(series))
        arrow_type = getattr(series.dtype, "pyarrow_dtype", pa.null())
        if isinstance(series.dtype, pd.CategoricalDtype) or pa.types.is_dictionary(arrow_type):
            categorical.add(column)
    return MemoryTable(name, names, tuple(columns), len(frame), detect_ids, frozenset(categorical))


def _cells(series: "pd.Series[Any]") -> Cells:
    if series.dtype == np.float64:
        return Numbers(series.to_numpy())
    if isinstance(series.dtype, pd.CategoricalDtype):
        values, codes = _cells(pd.Series(series.cat.categories)), series.cat.codes.to_numpy()
        return DictionaryCells.categorical(values, codes, bool(series.cat.ordered))
    if not isinstance(series.dtype, pd.PeriodDtype | pd.IntervalDtype | pd.SparseDtype):
        try:
            array = pa.array(series, from_pandas=True)
            if isinstance(array, pa.ChunkedArray):
                array = array.combine_chunks()
            return from_arrow(array)
        except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
            pass  # objects of several types, or of one that Arrow does not know
    missing = series.isna().tolist()
    return from_arrow(
        arrow.strings(["" if gap else str(cell) for cell, gap in zip(series, missing)])
    )
