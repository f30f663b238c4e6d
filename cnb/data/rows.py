"""Rows of the user's input, kept in the type that it came in, for code that is not cnb's."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cnb.arrays import Indices
from cnb.data.columns import speaks_arrow
from cnb.data.reading import read_table
from cnb.data.sparse import is_sparse, read_sparse, to_csr
from cnb.data.tables import Table


def indexable(X: Any) -> Any:
    """X in a form that can be measured, and read more than once."""
    if isinstance(X, str | bytes) or X is None:
        raise TypeError(f"X must have one entry per row, not be a {type(X).__name__}.")
    if is_sparse(X):
        X = to_csr(X)
        read_sparse(X)  # SciPy's own loops trust the structure
        return X
    if isinstance(X, Table | Mapping) or _is_stream(X):
        return read_table(X)
    if hasattr(X, "__getitem__"):
        return X
    return np.asarray(X) if hasattr(X, "__array__") else list(X)


def _is_stream(X: Any) -> bool:
    """Whether it is a table that gives its rows only all at once, as a query or a reader does."""
    if hasattr(X, "__dask_graph__"):
        return hasattr(X, "columns")
    return speaks_arrow(X) and not hasattr(X, "iloc") and not hasattr(X, "slice")


def row_count(X: Any) -> int:
    if isinstance(X, Table):
        return X.rows
    return int(X.shape[0] if getattr(X, "shape", ()) else len(X))


def take_rows(X: Any, rows: Indices) -> Any:
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if hasattr(X, "shape") and not hasattr(X, "num_rows"):  # Arrow has only `take`
        return X[rows]
    if hasattr(X, "take"):
        return X.take(rows)
    return [X[row] for row in rows.tolist()]
