"""Reads a table and its labels for the pictures of features."""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from cnb.arrays import Array, Codes, Floats
from cnb.data.coding import factorize
from cnb.data.columns import Column
from cnb.data.labels import encode_labels, read_labels
from cnb.data.pairing import check_row_order
from cnb.data.reading import read_table

Columns: TypeAlias = str | int | Iterable[Hashable]


class LabelledColumns(NamedTuple):
    names: list[Hashable]
    columns: list[Column]
    classes: Array
    codes: Codes


def read_columns(X: Any, y: Any, wanted: Any, max_columns: int) -> LabelledColumns:
    """The `wanted` columns, by name or (in an array) by position; by default all."""
    check_row_order(X=X, y=y)
    table = read_table(X)
    if table.rows == 0 or table.n_features == 0:
        raise ValueError("X is empty, so there is nothing to draw.")
    classes, codes = encode_labels(read_labels(y, table.rows))
    names = range(table.n_features) if table.names is None else table.names
    if wanted is None:
        indices = list(range(table.n_features))
    else:
        wanted = [wanted] if isinstance(wanted, str | int) else list(wanted)
        if absent := [name for name in wanted if name not in names]:
            raise ValueError(f"X has no column {absent[0]!r}.")
        indices = [names.index(name) for name in wanted]
    if not 0 < len(indices) <= max_columns:
        raise ValueError(
            f"This picture shows 1 to {max_columns} columns, not {len(indices):,}. "
            "Choose with columns=."
        )
    return LabelledColumns(
        [names[i] for i in indices], [table.column(i) for i in indices], classes, codes
    )


def numeric_values(column: Column) -> Floats | None:
    """The column's numbers, with NaN where missing; None if it holds categories."""
    if column.cell_type in ("string", "categorical"):
        return None
    if column.cell_type == "object" and any(
        isinstance(value, str | bytes | tuple) for value in factorize(column).values
    ):
        return None
    numbers = column.numbers().astype(np.float64)
    if np.isinf(numbers).any():
        raise ValueError(
            f"Cannot draw the infinity in {column.place(np.isinf(numbers).argmax().item())}."
        )
    return numbers
