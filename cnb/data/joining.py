"""Copies rows of several tables into one that owns its cells."""

from collections.abc import Sequence
from datetime import UTC

import numpy as np

from cnb._core.arrow import gather_strings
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
    what, cell_types = columns[0].what, {column.cell_type for column in columns}
    packed = [column for column in columns if isinstance(column, ArrowColumn)]
    if len(packed) == len(columns):
        pieces = [(own.data, np.arange(own.start, own.stop)) for own in packed]
        return ArrowColumn(gather_strings(pieces), what, "string")
    cell_type = columns[0].cell_type if len(cell_types) == 1 else None
    cell_type = "categorical" if "categorical" in cell_types else cell_type
    arrays = [column for column in columns if isinstance(column, ArrayColumn)]
    is_alike = len(cell_types) == 1 or cell_types.isdisjoint(TEMPORAL_TYPES)
    if is_alike and len(arrays) == len(columns) and len({c.values.dtype.char for c in arrays}) == 1:
        missing = None
        if any(own.missing is not None for own in arrays):
            masks = [np.zeros(len(c), bool) if c.missing is None else c.missing for c in arrays]
            missing = np.concatenate(masks)
        return ArrayColumn(np.concatenate([own.values for own in arrays]), what, missing, cell_type)
    if "number" in cell_types and cell_types <= set(NUMERIC_TYPES):
        return ArrayColumn(np.concatenate([column.numbers() for column in columns]), what)
    cell_type = None if cell_type in TEMPORAL_TYPES else cell_type
    return ArrayColumn(np.concatenate(list(map(_objects, columns))), what, cell_type=cell_type)


def _objects(column: Column) -> Array:
    if isinstance(column, ArrayColumn) and column.cell_type == "object":
        return column.objects()
    codes, values = factorize(column)
    if column.cell_type == "zoned_datetime":
        values = [value.replace(tzinfo=UTC) for value in values]
    return np.fromiter([*values, None], object).take(codes, mode="wrap")
