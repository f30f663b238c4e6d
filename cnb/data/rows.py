"""Rows of the user's input, kept in the type that it came in, for code that is not cnb's."""

from typing import Any

import numpy as np

from cnb.arrays import Indices
from cnb.data.sparse import is_sparse, read_sparse, to_csr


def indexable(X: Any) -> Any:
    """X in a form that can be measured, and read more than once."""
    if isinstance(X, str | bytes) or X is None:
        raise TypeError(f"X must have one entry per row, not be a {type(X).__name__}.")
    if is_sparse(X):
        X = to_csr(X)
        read_sparse(X)  # SciPy's own loops trust the structure
        return X
    if hasattr(X, "__getitem__"):
        return X
    return np.asarray(X) if hasattr(X, "__array__") else list(X)


def row_count(X: Any) -> int:
    return int(X.shape[0] if getattr(X, "shape", ()) else len(X))


def take_rows(X: Any, rows: Indices) -> Any:
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if hasattr(X, "shape") and not hasattr(X, "num_rows"):  # Arrow has only `take`
        return X[rows]
    if hasattr(X, "take"):
        return X.take(rows)
    return [X[row] for row in rows.tolist()]
