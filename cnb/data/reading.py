"""Takes X as the user has it, and lines its columns up with those a model was trained on."""

import reprlib
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cnb.arrays import Array
from cnb.data.columns import as_column, frame_columns
from cnb.data.sparse import is_sparse, read_sparse
from cnb.data.tables import ArrayTable, ColumnTable, Table


def read_table(X: Any) -> Table:
    """X as a Table. Its cells are checked where they are used."""
    if isinstance(X, Table):
        return X
    if not isinstance(X, np.ndarray) or X.dtype.names:
        if (frame := frame_columns(X)) is not None:
            names, cells = frame
            columns = [as_column(c, f"column {n!r}") for n, c in zip(names, cells, strict=True)]
            return ColumnTable(columns, len(X), names)
        if is_sparse(X):
            _check_two_dimensional(X.shape)
            return read_sparse(X)
        X = _as_array(X)
    _check_two_dimensional(X.shape)
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported: X is a complex array.")
    if type(X) is not np.ndarray and np.any(getattr(X, "mask", False)):
        return ColumnTable([as_column(X[:, j], f"column {j}") for j in range(X.shape[1])], len(X))
    return ArrayTable(np.asarray(X))


def _as_array(X: Any) -> Array:
    if isinstance(X[0] if isinstance(X, list | tuple) and X else X, Mapping):
        raise TypeError("X holds its values in a dict. Make a data frame of it first.")
    if not isinstance(X, Sequence):
        if not hasattr(X, "__array__"):
            raise TypeError(
                "X must be a list of rows, an array, a sparse matrix or a data frame, "
                f"not {type(X).__name__}."
            )
        return np.asarray(X)
    try:
        array = np.asarray(X)
    except ValueError:
        lengths = [len(row) if hasattr(row, "__len__") else 1 for row in X]
        for row, length in enumerate(lengths):
            if length != lengths[0]:
                raise ValueError(
                    f"Row {row} of X has {length} values, but row 0 has {lengths[0]}."
                ) from None
        raise ValueError("Each cell of X must hold one value, not a sequence.") from None
    # NumPy would spell numbers as text beside a string, and round large integers beside a float.
    if array.dtype.kind in "US" or (array.dtype.kind == "f" and (abs(array) >= 2.0**53).any()):
        return np.array(X, dtype=object)
    return array


def _check_two_dimensional(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"Expected a 2D array of rows by columns, but X has the shape {shape}. Reshape your "
            "data: X.reshape(1, -1) for one row, X.reshape(-1, 1) for one column; "
            "from a pandas frame, frame.iloc[[row]] or frame[[name]]."
        )


@dataclass(frozen=True)
class Schema:
    """The columns that a model was trained on."""

    n_features: int
    names: tuple[Hashable, ...] | None

    @classmethod
    def of(cls, table: Table) -> "Schema":
        if table.n_features == 0:
            raise ValueError(
                f"X has 0 feature(s) (shape=({table.rows}, 0)) while a minimum of 1 is required."
            )
        if table.names is None:
            return cls(table.n_features, None)
        _refuse_repeats(table.names, table.names)
        return cls(table.n_features, tuple(table.names))

    def label(self, index: int) -> str:
        return f"column {index if self.names is None else self.names[index]!r}"

    def in_order(self, setting: Any, parameter: str) -> Any:
        """A setting's values in column order, if it has them by name as a dict or Series does."""
        if self.names is None or not hasattr(setting, "items"):
            return setting
        given = dict(setting.items())
        if not (absent := [name for name in self.names if name not in given]):
            return [given[name] for name in self.names]
        if _numbered(list(given)):
            return list(given.values())
        raise ValueError(f"{parameter} has no value for column {absent[0]!r}.")

    def match(self, table: Table, model: str) -> Table:
        """The table's columns in training order: by name if both sides have names."""
        order = self.positions_in(table.n_features, table.names, model)
        return table if order is None else table.select(order)

    def positions_in(
        self, n_features: int, names: Sequence[Hashable] | None, model: str
    ) -> list[int] | None:
        """Where each trained column stands among `names`; None if each is in its place."""
        if self.names is not None and names is not None and tuple(names) != self.names:
            places = {name: place for place, name in enumerate(names)}
            absent = [name for name in self.names if name not in places]
            if not absent:
                _refuse_repeats(names, self.names)
                return [places[name] for name in self.names]
            if len(absent) < self.n_features or not (_numbered(names) or _numbered(self.names)):
                raise ValueError(
                    f"X lacks {len(absent)} of the columns that {model} was trained on: "
                    f"{reprlib.repr(absent)}."
                )
        if n_features != self.n_features:
            raise ValueError(
                f"X has {n_features} features, but {model} is expecting {self.n_features} "
                "features as input."
            )
        return None


def _numbered(names: Sequence[Hashable]) -> bool:
    """Whether these are the numbers that pandas gives to an array's columns."""
    return list(names) == list(range(len(names)))


def _refuse_repeats(names: Sequence[Hashable], wanted: Sequence[Hashable]) -> None:
    if len(set(names)) < len(names):
        times = Counter(names)
        for name in wanted:
            if times[name] > 1:
                raise ValueError(f"X has {times[name]} columns named {name!r}.")
