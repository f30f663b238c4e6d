"""Copies rows of several tables into one that owns its cells."""

from collections.abc import Sequence
from datetime import UTC

import numpy as np

from cnb.arrays import Array
from cnb.data.coding import factorize
from cnb.data.reading import Schema
from cnb.data.storage import NUMERIC_TYPES, TEMPORAL_TYPES, ArrayColumn, ArrowColumn, Column
from cnb.data.tables import ColumnTable, Table


def join_tables(tables: Sequence[Table]) -> Table:
    """One after another, in the first one's columns. It holds nothing of another library."""
    schema = Schema.of(tables[0])
    tables = [schema.match(table, "the model") for table in tables]
    columns = [_joined([table.column(j) for table in tables]) for j in range(schema.n_features)]
    return ColumnTable(columns, len(columns[0]), schema.names)


def _joined(columns: Sequence[Column]) -> Column:
    columns = [
        c.unpacked() if isinstance(c, ArrowColumn) and not c.holds_strings else c for c in columns
    ]
    what, kinds = columns[0].what, {column.kind for column in columns}
    kind = "categorical" if "categorical" in kinds else columns[0].kind if len(kinds) == 1 else None
    arrays = [column for column in columns if isinstance(column, ArrayColumn)]
    is_alike = len(kinds) == 1 or kinds.isdisjoint(TEMPORAL_TYPES)
    if is_alike and len(arrays) == len(columns) and len({c.values.dtype.char for c in arrays}) == 1:
        missing = None
        if any(own.missing is not None for own in arrays):
            masks = [np.zeros(len(c), bool) if c.missing is None else c.missing for c in arrays]
            missing = np.concatenate(masks)
        return ArrayColumn(np.concatenate([own.values for own in arrays]), what, missing, kind)
    if "number" in kinds and kinds <= set(NUMERIC_TYPES):
        return ArrayColumn(np.concatenate([column.numbers() for column in columns]), what)
    kind = None if kind in TEMPORAL_TYPES else kind
    return ArrayColumn(np.concatenate(list(map(_objects, columns))), what, kind=kind)


def _objects(column: Column) -> Array:
    if isinstance(column, ArrayColumn) and column.kind == "object":
        return column.objects()
    codes, values = factorize(column)
    if column.kind == "zoned_datetime":
        values = [value.replace(tzinfo=UTC) for value in values]
    return np.fromiter([*values, None], object).take(codes, mode="wrap")
