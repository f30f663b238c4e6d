"""Reads a table and its labels for the pictures of features."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from cnb.arrays import Array, Codes, Floats
from cnb.data.coding import factorize
from cnb.data.columns import Column
from cnb.data.labels import encode_labels, read_labels
from cnb.data.reading import read_table


class Labelled(NamedTuple):
    names: list[Hashable]
    columns: list[Column]
    classes: Array
    codes: Codes


def read_labelled(X: Any, y: Any, wanted: Any, most: int) -> Labelled:
    """The `wanted` columns, by name or (in an array) by position; by default all."""
    table = read_table(X)
    if table.rows == 0 or table.n_features == 0:
        raise ValueError("X is empty, so there is nothing to draw.")
    classes, codes = encode_labels(read_labels(y, table.rows))
    names = range(table.n_features) if table.names is None else table.names
    if wanted is None:
        places = list(range(table.n_features))
    else:
        wanted = [wanted] if isinstance(wanted, str | int) else list(wanted)
        if absent := [name for name in wanted if name not in names]:
            raise ValueError(f"X has no column {absent[0]!r}.")
        places = [names.index(name) for name in wanted]
    if not 0 < len(places) <= most:
        raise ValueError(
            f"This picture shows 1 to {most} columns, not {len(places):,}. Choose with columns=."
        )
    return Labelled([names[i] for i in places], [table.column(i) for i in places], classes, codes)


def measurements(column: Column) -> Floats | None:
    """The column's numbers, with NaN where missing; None if it holds categories."""
    if column.kind in ("string", "categorical"):
        return None
    if column.kind == "object" and any(
        isinstance(value, str | bytes | tuple) for value in factorize(column).values
    ):
        return None
    numbers = column.numbers().astype(np.float64)
    if np.isinf(numbers).any():
        raise ValueError(
            f"Cannot draw the infinity in {column.place(np.isinf(numbers).argmax().item())}."
        )
    return numbers
