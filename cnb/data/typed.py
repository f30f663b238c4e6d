"""Keeps dates, durations and numbers apart for the classic models, which take typed cells."""

from typing import Any

from cnb._core.objects import one_of_each_type
from cnb.arrays import Array
from cnb.data import cells
from cnb.data.coding import distinct_levels
from cnb.data.parser import ColumnParser, TableParser
from cnb.data.sparse import SparseTable
from cnb.data.storage import (
    NUMERIC_TYPES,
    TEMPORAL_TYPES,
    ArrayColumn,
    ArrowColumn,
    CategoricalColumn,
    Column,
)
from cnb.data.tables import ArrayTable, Table

NUMBERS = ColumnParser("number")


def typed_reading(table: Table) -> tuple[TableParser | None, bool]:
    """A parser if any column holds times, and whether all hold numbers, which need none."""
    others = _other_types(table)
    if set(others.values()) <= {"any"}:
        return None, not others
    parsers = (ColumnParser(others.get(j, "number")) for j in range(table.n_features))
    return TableParser(tuple(parsers)), False


def refuse_times(table: Table) -> None:
    """They would be read as seconds."""
    for j in _other_types(table):
        NUMBERS.parse(table.column(j))


def _other_types(table: Table) -> dict[int, Any]:
    """By position, the value type of each column that may hold times."""
    if isinstance(table, SparseTable) or (
        isinstance(table, ArrayTable) and _is_numeric(table.array)
    ):
        return {}
    places = (j for j in range(table.n_features) if table.cell_type(j) not in NUMERIC_TYPES)
    return {j: own for j in places if (own := _value_type(table.column(j))) != "number"}


def _is_numeric(array: Array) -> bool:
    """Objects are looked at in one pass, which is quicker than one for each column."""
    if array.dtype.kind != "O" or any(map(cells.is_missing, array[:1].flat)):
        return array.dtype.kind in "biuf"
    return _value_type(ArrayColumn(array.ravel("K"), "X")) == "number"


def _value_type(column: Column) -> str:
    """It is "any" for objects of several types, or with no value to show one."""
    if column.cell_type == "categorical":
        coded = column.unpacked() if isinstance(column, ArrowColumn) else column
        assert isinstance(coded, CategoricalColumn)
        return _value_type(distinct_levels(coded)[1])
    if column.cell_type != "object" or not isinstance(column, ArrayColumn):
        return column.cell_type if column.cell_type in TEMPORAL_TYPES else "number"
    some = one_of_each_type(column.objects())
    types = {cells.type_of(own) for own in some if not cells.is_missing(own)}
    found = {own if own in TEMPORAL_TYPES else "number" for own in types}
    return found.pop() if len(found) == 1 else "any"
