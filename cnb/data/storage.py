"""The three ways a column is stored: as a NumPy array, as codes into levels, or by Arrow."""

import sys
from abc import ABC, abstractmethod
from typing import Any, Literal, TypeAlias

import numpy as np

from cnb._core.arrow import ArrowData, gather_strings
from cnb._core.objects import objects_to_floats
from cnb.arrays import Array, Indices, Mask
from cnb.caching import cached_property
from cnb.data import cells

CellType: TypeAlias = Literal[
    "number", "integer", "boolean", "datetime", "zoned_datetime", "time", "duration",
    "string", "categorical", "object",
]  # fmt: skip
NUMERIC_TYPES = ("number", "integer", "boolean")
TEMPORAL_TYPES = ("datetime", "zoned_datetime", "time", "duration")
RowNumbers: TypeAlias = range | Indices

NUMPY_TYPES: dict[str, CellType] = {
    "f": "number",
    "c": "number",
    "i": "integer",
    "u": "integer",
    "b": "boolean",
    "U": "string",
    "S": "string",
    "T": "string",
    "M": "datetime",
    "m": "duration",
}

# By Arrow's format string, less any time zone: timestamps are stored in UTC.
ARROW_DTYPES: dict[str, np.dtype[Any]] = {
    **{arrow: np.dtype(code) for arrow, code in zip("bcCsSiIlLefg", "?bBhHiIqQefd", strict=True)},
    **{f"ts{unit[0]}": np.dtype(f"M8[{unit}]") for unit in cells.TICKS_PER_SECOND},
    **{f"tD{unit[0]}": np.dtype(f"m8[{unit}]") for unit in cells.TICKS_PER_SECOND},
    "tdD": np.dtype("M8[D]"),
    "tdm": np.dtype("M8[ms]"),
}
ARROW_STRINGS = ("u", "U", "vu")
BLANK = np.broadcast_to(np.nan, sys.maxsize // 8)


def is_native(values: Array) -> bool:
    """Whether compiled loops can read the array as numbers where it lies."""
    return values.dtype.char in "dflq?ihbLQIHB" and values.dtype.isnative and values.flags.aligned


def rows_at(rows: RowNumbers, positions: Indices) -> Indices:
    return positions + rows.start if isinstance(rows, range) else rows[positions]


class Column(ABC):
    """One column of input. Errors call it `what`, and number its rows by `rows`."""

    __slots__ = ("cell_type", "rows", "what")
    cell_type: CellType
    rows: RowNumbers
    what: str

    def __len__(self) -> int:
        return len(self.rows)

    def place(self, row: int) -> str:
        """Where a cell is, for an error, counted from the start of the unsliced column."""
        return f"row {self.rows[row]} of {self.what}"

    @abstractmethod
    def slice(self, start: int, stop: int) -> "Column":
        """Rows `start` to `stop`, not copied."""

    @abstractmethod
    def take(self, indices: Indices) -> "Column":
        """The rows at the given non-negative positions."""

    @abstractmethod
    def numbers(self) -> Array:
        """Aligned native bools, integers, float32 or float64, with NaN for a missing cell.

        The array may be the user's own, so it must not be written to.
        """

    def in_place(self) -> Array | None:
        """`numbers()`, if that copies nothing."""
        return None

    def _rows_at(self, indices: Indices) -> Indices:
        indices = np.asarray(indices, np.intp)
        if len(indices) and not 0 <= indices.min() <= indices.max() < len(self):
            raise IndexError(f"A row index is outside the {len(self)} rows of {self.what}.")
        return rows_at(self.rows, indices)


class ArrayColumn(Column):
    """A 1-D NumPy array of any dtype, with a mask where missing cells are kept apart."""

    __slots__ = ("missing", "values")

    def __init__(
        self,
        values: Array,
        what: str,
        missing: Mask | None = None,
        cell_type: CellType | None = None,
        rows: RowNumbers | None = None,
    ) -> None:
        self.values, self.what, self.missing = values, what, missing
        self.cell_type = cell_type or NUMPY_TYPES.get(values.dtype.kind, "object")
        self.rows = range(len(values)) if rows is None else rows

    def slice(self, start: int, stop: int) -> "ArrayColumn":
        return self._select(slice(start, stop), self.rows[start:stop])

    def take(self, indices: Indices) -> "ArrayColumn":
        return self._select(np.asarray(indices, np.intp), self._rows_at(indices))

    def numbers(self) -> Array:
        dtype_kind = self.values.dtype.kind
        if dtype_kind in "biuf":
            values = self.native()
        elif dtype_kind in "Mm":
            values = cells.seconds(self.values)
        else:
            return objects_to_floats(
                self.objects(), lambda cell, row: cells.number(cell, self.place(row))
            )
        if self.missing is None or not self.missing.any():
            return values
        return np.where(self.missing, np.nan, values)

    def in_place(self) -> Array | None:
        return self.values if self.missing is None and is_native(self.values) else None

    def native(self) -> Array:
        """Numbers or dates in a form that compiled loops can read. The mask is not applied."""
        values, dtype = self.values, self.values.dtype
        if dtype.char in "eg":
            with np.errstate(over="ignore"):  # infinities are refused where they are used
                return values.astype(np.float32 if dtype.char == "e" else np.float64)
        if dtype.isnative and values.flags.aligned:
            return values
        return values.astype(dtype.newbyteorder("="))

    def objects(self) -> Array:
        """The cells as Python objects, with None under the mask."""
        objects = self.values.astype(object, copy=self.missing is not None)
        if self.missing is not None:
            objects[self.missing] = None
        return objects

    def _select(self, index: Any, rows: RowNumbers) -> "ArrayColumn":
        missing = None if self.missing is None else self.missing[index]
        return ArrayColumn(self.values[index], self.what, missing, self.cell_type, rows)


class ListColumn(ArrayColumn):
    """The cells of a list from `start` on. They are copied to an array only if that is needed."""

    def __init__(
        self, items: list[Any], what: str, start: int = 0, rows: RowNumbers | None = None
    ) -> None:
        self.items, self.what, self.start = items, what, start
        self.missing, self.cell_type = None, "object"
        self.rows = range(len(items)) if rows is None else rows

    @cached_property
    def values(self) -> Array:  # type: ignore[override]
        is_whole = len(self) == len(self.items)
        items = self.items if is_whole else self.items[self.start : self.start + len(self)]
        # As objects, since NumPy would turn [1, "a"] into strings.
        return np.fromiter(items, object, len(self))

    def slice(self, start: int, stop: int) -> "ListColumn":
        first = self.start + range(len(self))[start:stop].start
        return ListColumn(self.items, self.what, first, self.rows[start:stop])

    def take(self, indices: Indices) -> "ListColumn":
        rows = self._rows_at(indices)
        return ListColumn(self.values.take(indices).tolist(), self.what, 0, rows)


class CategoricalColumn(Column):
    """Integer codes into `levels`, with -1 for a missing cell. Levels may repeat or go unused."""

    __slots__ = ("codes", "levels")

    def __init__(
        self, codes: Array, levels: Column, what: str, rows: RowNumbers | None = None
    ) -> None:
        self.codes, self.levels, self.what, self.cell_type = codes, levels, what, "categorical"
        self.rows = range(len(codes)) if rows is None else rows

    def slice(self, start: int, stop: int) -> "CategoricalColumn":
        rows = self.rows[start:stop]
        return CategoricalColumn(self.codes[start:stop], self.levels, self.what, rows)

    def take(self, indices: Indices) -> "CategoricalColumn":
        rows = self._rows_at(indices)
        return CategoricalColumn(self.codes.take(indices), self.levels, self.what, rows)

    def numbers(self) -> Array:
        present = np.flatnonzero(self.codes >= 0)
        values = self.levels_at(present).numbers()
        if len(present) == len(self):
            return values
        result = np.full(len(self), np.nan)
        result[present] = values
        return result

    def levels_at(self, indices: Indices) -> Column:
        """The cells of the given rows, none of them missing, as a column of the levels' type."""
        column = self.levels.take(self.codes[indices])
        column.rows = self._rows_at(indices)
        return column


class ArrowColumn(Column):
    """Arrow data from `start` on. Chunks are joined and nulls unpacked only for rows in use."""

    __slots__ = ("data", "start")

    def __init__(
        self,
        data: ArrowData,
        what: str,
        cell_type: CellType,
        start: int = 0,
        rows: RowNumbers | None = None,
    ) -> None:
        self.data, self.what, self.cell_type, self.start = data, what, cell_type, start
        self.rows = range(data.length) if rows is None else rows

    @classmethod
    def of(cls, data: ArrowData, what: str) -> "ArrowColumn | None":
        """None for a type whose buffers are not read directly, such as decimals and lists."""
        if data.dictionary is not None:
            return None if cls.of(data.dictionary, what) is None else cls(data, what, "categorical")
        if data.format in ARROW_STRINGS:
            return cls(data, what, "string")
        dtype = ARROW_DTYPES.get(data.format[:3])
        if dtype is None:
            return None
        is_zoned = data.format.startswith("ts") and not data.format.endswith(":")
        return cls(data, what, "zoned_datetime" if is_zoned else NUMPY_TYPES[dtype.kind])

    @property
    def holds_strings(self) -> bool:
        return self.cell_type == "string"

    @property
    def stop(self) -> int:
        return self.start + len(self)

    def slice(self, start: int, stop: int) -> "ArrowColumn":
        first = self.start + range(len(self))[start:stop].start
        return ArrowColumn(self.data, self.what, self.cell_type, first, self.rows[start:stop])

    def take(self, indices: Indices) -> Column:
        """Strings stay packed: as Python objects they would take several times the room."""
        if not self.holds_strings:
            return self.unpacked().take(indices)
        rows = self._rows_at(indices)
        data = gather_strings([(self.data, self.start + np.asarray(indices, np.intp))])
        return ArrowColumn(data, self.what, "string", 0, rows)

    def numbers(self) -> Array:
        return self.unpacked().numbers()

    def in_place(self) -> Array | None:
        plain = self.cell_type in ("number", "integer") and self.data.is_whole
        return self.unpacked().in_place() if plain else None

    def unpacked(self) -> Column:
        """The same rows, held by NumPy."""
        data, start, stop = self.data, self.start, self.stop
        if self.holds_strings:
            strings = np.fromiter(data.strings(np.arange(start, stop)), object, len(self))
            return ArrayColumn(strings, self.what, None, "string", self.rows)
        if (
            data.dictionary is not None
            and (levels := self.of(data.dictionary, self.what)) is not None
        ):
            return CategoricalColumn(data.indices(start, stop), levels, self.what, self.rows)
        dtype = ARROW_DTYPES[data.format[:3]]
        if data.format == "b":
            values: Array = data.booleans(start, stop)
        elif data.format == "tdD":
            values = data.values(start, stop, np.dtype(np.int32)).astype(dtype)
        else:
            values = data.values(start, stop, dtype)
        return ArrayColumn(values, self.what, data.nulls(start, stop), self.cell_type, self.rows)


def blank_column(what: str, rows: RowNumbers) -> Column:
    """Every cell is missing. It takes no memory."""
    return ArrayColumn(BLANK[: len(rows)], what, None, "number", rows)
