"""Masks missing values, and keeps dates and plain numbers apart."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cnb.data.categories import NUMERIC_TYPES, family
from cnb.data.coding import factorize
from cnb.data.parsing import ValueType, parse_text
from cnb.data.rules import LARGEST
from cnb.data.storage import ArrayColumn, CategoricalColumn, Column
from cnb.data.tables import ArrayTable, ColumnTable, Table


@dataclass(frozen=True)
class MissingValueMask:
    """`missing_values` has each column's values that mean "missing". `dates` and `numbers` are the
    columns that were learnt as one or the other; both are read as floats, and also from text if
    the column has a missing value that is text."""

    missing_values: tuple[tuple[Any, ...], ...] = ()
    dates: tuple[int, ...] = ()
    numbers: tuple[int, ...] = ()

    @property
    def passes_numbers(self) -> bool:
        """Whether a numeric array would come through as it is."""
        return not self.dates and not any(self.missing_values)

    def apply(self, table: Table) -> Table:
        if not (isinstance(table, ArrayTable) and table.array.dtype.kind in "biuf"):
            for index in self.numbers:
                if table.kind(index) == "datetime":
                    _refuse_any(table.column(index), "numbers", "dates")
        for index in self.dates:
            if table.kind(index) in NUMERIC_TYPES:
                _refuse_any(table.column(index), "dates", "numbers")
            elif table.kind(index) == "string" and not _reads_text(self.missing_values[index]):
                _refuse_any(table.column(index), "dates", "text")
        if not any(self.missing_values):
            return table
        value_type: dict[int, ValueType] = dict.fromkeys(self.numbers, "numbers")
        value_type.update(dict.fromkeys(self.dates, "dates"))
        columns = [
            screened(table.column(j), own, value_type.get(j))
            for j, own in enumerate(self.missing_values)
        ]
        return ColumnTable(columns, table.rows, table.names)


def screened(column: Column, missing_values: Sequence[Any], value_type: ValueType | None) -> Column:
    """The column with these values missing, and any text read as what it spells."""
    column = without(column, missing_values)
    if value_type is None or not _reads_text(missing_values):
        return column
    read = parse_text(column, value_type)
    return read if read is column else without(read, missing_values)


def without(column: Column, missing_values: Sequence[Any]) -> Column:
    """The column with these values missing. Spaces around text do not hide it."""
    if column.kind in (*NUMERIC_TYPES, "datetime"):
        missing_values = [value for value in missing_values if not isinstance(value, str)]
    if not missing_values:
        return column
    if column.kind in NUMERIC_TYPES:
        numbers, missing = column.numbers(), np.zeros(len(column), np.bool_)
        for value in missing_values:
            if family(value) == "number" and not LARGEST < abs(value) < math.inf:
                # A Python number takes the column's precision, so -999.9 matches in float32.
                with np.errstate(over="ignore"):
                    missing |= numbers == value
        return ArrayColumn(numbers, column.what, missing, column.kind, column.rows)
    codes, values = factorize(column)
    hidden = set(missing_values)
    kept = [
        -1 if value in hidden or (isinstance(value, str) and value.strip() in hidden) else code
        for code, value in enumerate(values)
    ]
    levels = ArrayColumn(np.fromiter(values, object, len(values)), column.what)
    codes = np.array([*kept, -1], np.int32).take(codes, mode="wrap")
    rest = CategoricalColumn(codes, levels, column.what, column.rows)
    rest.kind = column.kind
    return rest


def _reads_text(missing_values: Sequence[Any]) -> bool:
    return any(isinstance(value, str) for value in missing_values)


def _refuse_any(column: Column, then: str, now: str) -> None:
    if factorize(column).values:
        raise ValueError(
            f"The type of {column.what} has changed since training: it held {then}, "
            f"and now holds {now}."
        )
