"""Takes a column from any library as it is. No library is imported: the user has loaded it."""

import sys
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from cnb._core import arrow
from cnb.arrays import Array
from cnb.data.arrow_types import arrow_column
from cnb.data.storage import (
    ArrayColumn,
    ArrowColumn,
    CategoricalColumn,
    CellType,
    Column,
    ListColumn,
)

__all__ = ["Column", "arrow_columns", "as_column", "frame_columns", "speaks_arrow"]


def frame_columns(X: Any) -> tuple[list[Hashable], list[Any]] | None:
    """The names and columns of any library's frame, or of a structured array."""
    if isinstance(X, np.ndarray):
        names = X.dtype.names
        return (list(names), [X[name] for name in names]) if names and X.ndim == 1 else None
    if (pandas := sys.modules.get("pandas")) and isinstance(X, pandas.DataFrame):
        # Making a Series of each column, the public way, costs ten times as much.
        arrays = getattr(X, "_iter_column_arrays", lambda: (column for _, column in X.items()))
        return X.columns.tolist(), list(arrays())
    if (polars := sys.modules.get("polars")) and isinstance(X, polars.DataFrame):
        return X.columns, X.get_columns()
    if (pyarrow := sys.modules.get("pyarrow")) and isinstance(
        X, (pyarrow.Table, pyarrow.RecordBatch)
    ):
        return X.schema.names, X.columns
    is_readable = speaks_arrow(X) or hasattr(X, "__array__")
    if not (is_readable and hasattr(X, "columns")):
        return None
    if speaks_arrow(X):
        return arrow_columns(X)
    if hasattr(X, "__dask_graph__"):
        return frame_columns(X.compute())
    return list(X.columns), [X[name] for name in X.columns]


def speaks_arrow(data: Any) -> bool:
    return hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__")


def arrow_columns(X: Any) -> tuple[list[Hashable], list[Any]] | None:
    """The same through Arrow's PyCapsule protocol. A stream is used up. None for a lone column."""
    data = arrow.read(X)
    if data.fields is None:
        return None
    if (nulls := data.nulls(0, data.length)) is not None and nulls.any():
        raise ValueError("X is an Arrow struct with null rows. Pass its fields as a table.")
    return [name for name, _ in data.fields], [field for _, field in data.fields]


def as_column(values: Any, what: str) -> Column:
    """A view of one-dimensional `values`, which errors will call `what`."""
    if isinstance(values, np.ndarray):
        return _from_numpy(values, what)
    if isinstance(values, list | tuple):
        return ListColumn(values if type(values) is list else list(values), what)
    if isinstance(values, Column):
        return values
    if isinstance(values, arrow.ArrowData):
        return arrow_column(values, what)
    if len(shape := getattr(values, "shape", ())) > 1:
        raise _not_one_dimensional(shape, what)
    if pandas := sys.modules.get("pandas"):
        if isinstance(values, pandas.MultiIndex):
            return _from_numpy(values.to_numpy(), what)
        if isinstance(values, (pandas.Series, pandas.Index)):
            return _from_pandas(values.array, what, pandas)
        if isinstance(values, pandas.api.extensions.ExtensionArray):
            return _from_pandas(values, what, pandas)
    if speaks_arrow(values):
        return _from_arrow(values, what)
    if hasattr(values, "__array__"):
        return _from_numpy(np.asarray(values), what)
    if isinstance(values, Sequence) and not isinstance(values, str | bytes):
        return as_column(list(values), what)
    raise TypeError(
        f"Expected a list, array or series with one value per row for {what}, "
        f"not {type(values).__name__}."
    )


def _from_numpy(values: Array, what: str) -> Column:
    if values.ndim != 1:
        raise _not_one_dimensional(values.shape, what)
    if type(values) is np.ndarray:
        return ArrayColumn(values, what)
    mask = getattr(values, "mask", None)
    is_masked = isinstance(mask, np.ndarray) and mask.dtype == np.bool_
    return ArrayColumn(np.asarray(values), what, mask if is_masked else None)


def _from_pandas(array: Any, what: str, pandas: Any) -> Column:
    dtype, arrays = array.dtype, pandas.arrays
    if isinstance(array, pandas.Categorical):
        return CategoricalColumn(array.codes, as_column(array.categories, what), what)
    if isinstance(array, arrays.ArrowExtensionArray):
        return _from_arrow(array.__arrow_array__(), what)
    if isinstance(array, (arrays.IntegerArray, arrays.FloatingArray, arrays.BooleanArray)):
        if hasattr(array, "_data") and hasattr(array, "_mask"):  # the public way copies them
            return ArrayColumn(array._data, what, array._mask)
        return ArrayColumn(array.to_numpy(dtype.numpy_dtype, na_value=0), what, array.isna())
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return ArrayColumn(np.asarray(array.tz_convert(None)), what, cell_type="zoned_datetime")
    cell_type: CellType | None = "string" if isinstance(dtype, pandas.StringDtype) else None
    return ArrayColumn(np.asarray(array), what, cell_type=cell_type)


def _from_arrow(values: Any, what: str) -> Column:
    polars = sys.modules.get("polars")
    if polars and isinstance(values, polars.Series) and isinstance(values.dtype, polars.Object):
        return as_column(values.to_list(), what)  # some versions abort when asked to export these
    data = arrow.read(values)
    if data.fields is not None and len(data.fields) == 1:  # a table of one column
        return arrow_column(data.fields[0][1], what)
    if (column := ArrowColumn.of(data, what)) is not None:
        return column
    to_list = getattr(values, "to_pylist", None) or getattr(values, "to_list", None)
    if to_list is None or data.format.startswith("tt"):
        return arrow_column(data, what)
    objects = np.fromiter(to_list(), object, data.length)
    return ArrayColumn(objects, what, cell_type="number" if data.format.startswith("d:") else None)


def _not_one_dimensional(shape: tuple[int, ...], what: str) -> ValueError:
    return ValueError(f"{what} should be a 1d array, got an array of shape {shape} instead.")
