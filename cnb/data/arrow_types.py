"""The rarer Arrow types, converted with no Arrow library: a query's result may hold any of them."""

from datetime import timedelta
from typing import Any

import numpy as np

from cnb._core.arrow import ArrowData
from cnb.arrays import Array
from cnb.data.cells import EPOCH
from cnb.data.storage import ArrayColumn, ArrowColumn, Column

TIMES_OF_DAY = {"tts": ("i4", "s"), "ttm": ("i4", "ms"), "ttu": ("i8", "us"), "ttn": ("i8", "ns")}
INTERVAL = np.dtype([("months", "i4"), ("days", "i4"), ("nanos", "i8")])
DECIMALS: dict[str, np.dtype[Any]] = {
    "32": np.dtype("i4"),
    "64": np.dtype("i8"),
    "128": np.dtype([("low", "u8"), ("high", "i8")]),
}
MONTH = 30 * 86_400  # seconds, as SQL's engines count it


class UnsupportedArrowValue:
    """Stands for each cell of a type such as lists. It is refused only if a model reads it."""

    __hash__ = None  # type: ignore[assignment]

    def __init__(self, format: str) -> None:
        self.format = format

    def __repr__(self) -> str:
        return f"<Arrow format {self.format}>"


def arrow_column(data: ArrowData, what: str) -> Column:
    if (column := ArrowColumn.of(data, what)) is not None:
        return column
    values = _converted(data) if data.dictionary is None else None
    if values is None:
        cell = None if data.format == "n" else UnsupportedArrowValue(data.format)
        return ArrayColumn(np.broadcast_to(np.array(cell, object), data.length), what)
    return ArrayColumn(values, what, data.nulls(0, data.length))


def _converted(data: ArrowData) -> Array | None:
    if data.format in TIMES_OF_DAY:
        dtype, unit = TIMES_OF_DAY[data.format]
        ticks = data.values(0, data.length, np.dtype(dtype)).astype(f"m8[{unit}]")
        distinct, codes = np.unique(ticks.astype("m8[us]").view("i8"), return_inverse=True)
        times = [
            (EPOCH + timedelta(0, 0, own % 86_400_000_000)).time() for own in distinct.tolist()
        ]
        return np.array(times, object)[codes]
    if data.format == "tin":
        parts = data.values(0, data.length, INTERVAL)
        seconds = parts["months"].astype("i8") * MONTH + parts["days"].astype("i8") * 86_400
        return np.asarray(seconds * 10**6 + parts["nanos"] // 1000).view("m8[us]")
    if data.format.startswith("d:"):
        _, scale, bits = [*data.format.split(","), "128"][:3]
        return (
            _decimals(data.values(0, data.length, DECIMALS[bits]), int(scale))
            if bits in DECIMALS
            else None
        )
    return None


def _decimals(stored: Array, scale: int) -> Array:
    if stored.dtype.names:
        low = stored["low"].astype("i8")  # signed, so that a small negative number stays exact
        stored = low + (stored["high"].astype("f8") + (low < 0)) * 2.0**64
    return np.asarray(stored / 10.0**scale)
