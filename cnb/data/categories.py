"""Lines the values of a categorical column up with the categories that a model knows."""

import math
import reprlib
from collections.abc import Iterable, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from cnb.arrays import Array, Floats
from cnb.caching import cached_property
from cnb.data.coding import Coded, factorize
from cnb.data.storage import Column

NUMERIC_TYPES = ("number", "integer", "boolean")
FAMILIES = {int: "number", float: "number", bool: "number", str: "string"}


def family(value: Any) -> str:
    """Values of different families are never equal, so a change of family loses all evidence."""
    if known := FAMILIES.get(type(value)):
        return known
    if isinstance(value, Real | Decimal):
        return "number"
    return "string" if isinstance(value, str) else type(value).__name__


def families(values: Sequence[Any]) -> set[str]:
    return set(map(family, dict(zip(map(type, values), values, strict=True)).values()))


def in_order(values: Iterable[Any]) -> tuple[Any, ...]:
    """Sorted, so that a model does not depend on the order of its rows."""
    values = list(values)
    found = families(values)
    if found in ({"number"}, {"string"}):
        return tuple(sorted(values))
    if found <= {"number", "string"}:
        return tuple(sorted(values, key=lambda value: (isinstance(value, str), value)))
    try:
        return tuple(sorted(values, key=lambda value: (family(value), value)))
    except TypeError:
        return tuple(sorted(values, key=lambda value: (family(value), repr(value))))


def code_categories(column: Column) -> Coded:
    """Like `factorize`, but infinities are refused and whole floats become integers."""
    codes, values = factorize(column)
    for code, value in enumerate(values):
        if type(value) is float:
            if math.isinf(value):
                place = column.place(int(np.argmax(codes == code)))
                raise ValueError(f"Input contains infinity: {place} holds {value}.")
            values[code] = int(value) if value.is_integer() and abs(value) < 2**63 else value
    return Coded(codes, values)


class Categories:
    """One column's categories, in order. The core knows each by a number, its key: the category
    itself if all are numbers that float64 holds exactly, else its position."""

    def __init__(self, values: Sequence[Any]) -> None:
        self.values = values
        self.numeric = all(type(v) in (int, float, bool) and abs(v) < 2**53 for v in values)

    @cached_property
    def keys(self) -> Floats:
        return np.array(self.values if self.numeric else range(len(self.values)), np.float64)

    def encode(self, column: Column) -> Array:
        """Each cell's key. An unseen or missing value gets a number that is no key."""
        if self.numeric and column.kind in NUMERIC_TYPES:
            return column.numbers()
        codes, values = code_categories(column)
        keys = [self._keys_by_value.get(value) for value in values]
        for code in (code for code, key in enumerate(keys) if key is None):
            if self.values and family(values[code]) not in self._families:
                raise ValueError(
                    f"The type of {column.what} has changed since training: it held values like "
                    f"{reprlib.repr(self.values[0])}, but "
                    f"{column.place(int(np.argmax(codes == code)))} holds "
                    f"{reprlib.repr(values[code])}."
                )
        absent, dtype = (math.nan, np.float64) if self.numeric else (-1, np.int32)
        table = np.array([absent if key is None else key for key in keys] + [absent], dtype)
        return table.take(codes, mode="wrap")

    @cached_property
    def _keys_by_value(self) -> dict[Any, float]:
        return dict(zip(self.values, self.keys.tolist(), strict=True))

    @cached_property
    def _families(self) -> set[str]:
        return families(self.values)
