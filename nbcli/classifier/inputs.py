"""X, y and sample_weight, in whatever form they come, as one table."""

import importlib.util
import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nbcli.cells.storage import Cells
from nbcli.columns.profile.matrix import matrix_source
from nbcli.core.arrays import Array
from nbcli.support import limits
from nbcli.support.errors import DataError, counted
from nbcli.support.frozen import frozen
from nbcli.tables.frames import from_frame
from nbcli.tables.sources import MemoryTable

# Several messages here hold a phrase that scikit-learn's estimator checks look for.


@frozen
class SparseRows:
    """A SciPy sparse matrix, which is made dense only for the models that need it."""

    matrix: Any

    def __len__(self) -> int:
        return self.matrix.shape[0]

    @property
    def columns(self) -> range:
        """The columns' positions, which stand for their names."""
        return range(self.matrix.shape[1])


Frame = pd.DataFrame | SparseRows


def dense(frame: Frame) -> pd.DataFrame:
    """Give a frame as a DataFrame, within the limit on cells."""
    if isinstance(frame, pd.DataFrame):
        return frame
    hint = "Keep fewer columns, or use multinomial, bernoulli or complement, which keep it sparse."
    limits.check_cells(len(frame) * len(frame.columns), "The sparse matrix X", hint)
    return pd.DataFrame(frame.matrix.toarray(), copy=False)


def frame_of(X: Any) -> Frame:
    """Convert X to a frame. An array's columns are named by their positions, from 0."""
    frame: Frame
    if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X):
        frame, dtypes = SparseRows(X) if X.ndim == 2 else _converted(X), [X.dtype]
    else:
        frame = X if isinstance(X, pd.DataFrame) else _converted(X)
        dtypes = list(frame.dtypes)
    if 0 in (shape := (len(frame), len(frame.columns))):
        what = "feature" if len(frame) else "sample"
        raise DataError(f"X has 0 {what}(s) (shape={shape}) while a minimum of 1 is required.")
    if any(dtype.kind == "c" for dtype in dtypes):
        raise DataError("Complex data not supported.", "Split each complex column of X in two.")
    return frame


def _converted(X: Any) -> pd.DataFrame:
    if hasattr(X, "to_pandas"):  # Arrow and Polars
        return dense(frame_of(X.to_pandas()))
    is_list = isinstance(X, list | tuple)
    is_flat = is_list or isinstance(X, pd.Series)
    if is_flat and pd.api.types.infer_dtype(X) == "string":  # documents, as for CountVectorizer
        return pd.DataFrame(X)
    if isinstance(X, Mapping) or (is_list and all(map(pd.api.types.is_list_like, X))):
        try:
            return pd.DataFrame(X if isinstance(X, Mapping) else list(X))
        except (ValueError, TypeError) as error:
            raise DataError(f"X is not a table: {error}.") from None
    array = None if is_list else np.asanyarray(X)
    if array is None or array.ndim != 2:
        raise DataError(
            f"X must be a table of rows and columns, and this {type(X).__name__} is not.",
            hint="Reshape your data: [row] is one row, and pd.DataFrame({'name': cells}) is one "
            "column. pd.read_csv reads a file.",
        )
    return pd.DataFrame(array, copy=False)


def is_named(frame: Frame) -> bool:
    """Tell whether the columns have names, and not only positions."""
    return any(isinstance(name, str) for name in frame.columns)


def aligned(frame: pd.DataFrame, columns: Sequence[str], named: bool, target: str) -> pd.DataFrame:
    """Give a frame a model's column names. Unless both have names, they match by position."""
    names = set(map(str, frame.columns))
    if names - {target} == set(columns) or (is_named(frame) and (named or names >= set(columns))):
        return frame
    _check_width(frame, len(columns))
    return frame.set_axis(list(columns), axis=1)


def counts_of(frame: Frame, width: int) -> MemoryTable:
    """Give a frame's counts as one sparse column. Its columns match by position."""
    _check_width(frame, width)
    if isinstance(frame, SparseRows):
        return matrix_source(frame.matrix)
    try:
        counts = frame.to_numpy(float)
    except (ValueError, TypeError):
        raise DataError("X must hold only counts, as the model's sparse matrix did.") from None
    return matrix_source(counts)


def _check_width(frame: Frame, width: int) -> None:
    if len(frame.columns) != width:
        raise DataError(
            f"X has {len(frame.columns)} features, but BayesClassifier is expecting {width} "
            "features as input.",
            hint="Columns with no names must be those of training, in the same order.",
        )


def source_of(frame: pd.DataFrame) -> MemoryTable:
    """Give the frame's cells. A column with no name is never taken for an ID."""
    return from_frame(frame, "X", detect_ids=is_named(frame))


def with_column(source: MemoryTable, name: str, cells: Cells) -> MemoryTable:
    """Put these cells in place of the column of that name, or else as a last column."""
    at = source.names.index(name) if name in source.names else len(source.names)
    return replace(
        source,
        names=(*source.names[:at], name, *source.names[at + 1 :]),
        columns=(*source.columns[:at], cells, *source.columns[at + 1 :]),
    )


def column_of(y: Any, n_rows: int | None, what: str = "y") -> "pd.Series[Any]":
    """Convert labels to a Series, whose index plays no part."""
    if hasattr(y, "to_pandas"):  # Arrow and Polars
        y = y.to_pandas()
    if isinstance(y, pd.Categorical | pd.Index | pd.api.extensions.ExtensionArray):
        y = pd.Series(y)
    elif not isinstance(y, pd.Series | pd.DataFrame):
        y = np.array(list(y), object) if isinstance(y, list | tuple | set) else np.asanyarray(y)
    if y.ndim == 2 and y.shape[1] == 1:
        _warn_of_column_vector()
        y = y.iloc[:, 0] if isinstance(y, pd.DataFrame) else np.asarray(y)[:, 0]
    if y.ndim != 1:
        raise DataError(f"{what} should be a 1d array of labels, but its shape is {y.shape}.")
    if n_rows not in (None, len(y)):
        raise DataError(f"X has {counted(n_rows or 0, 'row')}, but {what} has {len(y):,}.")
    return y if isinstance(y, pd.Series) else pd.Series(y, dtype=object if y.dtype == "O" else None)


def _warn_of_column_vector() -> None:
    if importlib.util.find_spec("sklearn"):  # the shape does no harm, but scikit-learn expects this
        from nbcli.classifier.scikit import DataConversionWarning

        message = "A column-vector y was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=2)


def weights_of(sample_weight: Any, n_rows: int) -> Array:
    """Give one checked weight for each row."""
    try:
        weights = np.array(np.asarray(sample_weight), float)
    except (ValueError, TypeError):
        raise DataError("sample_weight must hold only numbers.") from None
    if weights.shape not in ((), (n_rows,)):
        raise DataError(
            f"X has {counted(n_rows, 'row')}, but the shape of sample_weight is {weights.shape}."
        )
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise DataError("sample_weight has a negative, missing or infinite weight.")
    return np.full(n_rows, weights)
