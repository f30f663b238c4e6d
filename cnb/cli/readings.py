"""The ways to read cells as values. Each gives null where a cell cannot be read that way."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

NUMBERS, DATES, BOOLEANS = (".", ","), ("ymd", "dmy", "mdy"), ("boolean",)

SPACING = " '’\u00a0\u202f"
CURRENCY = r"(\p{Sc}[ \x{a0}]?)?"
TIME = r"(?:[ T](\d\d?)(:\d\d[\d:.]*) ?([AaPp][Mm])? ?(Z|[-+][\d:]+)?)?"
DATE = {
    "ymd": rf"(\d{{4}})[-/.](\d\d?|[A-Za-z]{{3}})[-/.](\d\d?){TIME}",
    "dmy": rf"(\d\d?)[-/.](\d\d?)[-/.](\d{{4}}|\d\d){TIME}",
}
DATE["mdy"] = DATE["dmy"]
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH = f"((?i:{'|'.join(MONTHS)}))[A-Za-z]*"


def plain_numbers(cells: Any) -> Any:
    """The quick way, for cells that are all finite numbers as programs write them; else None."""
    with suppress(pa.ArrowInvalid):
        cells[:16].cast(pa.float64())  # a cast is slow to fail on every cell
        numbers = cells.cast(pa.float64(), safe=False)
        if pc.all(pc.is_finite(numbers), min_count=0).as_py():
            return numbers
    return None


def _numbers(mark: str, cells: Any) -> Any:
    """Also as spreadsheets show them: with grouped digits, a currency sign or a per cent sign."""
    if mark == "." and (numbers := plain_numbers(cells)) is not None:
        return numbers
    groups = f"[{',' if mark == '.' else '.'}{SPACING}]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({groups}\d{{3}})+)"
    number = rf"({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?"
    shown = rf"^[-+−]?{CURRENCY}{number}([ \x{{a0}}]?[%\p{{Sc}}])?$"
    cells = pc.replace_substring_regex(cells, r"^\((.*)\)$|^(.*\d)-$", r"-\1\2")  # accountants'
    cells = _matching(cells, shown)
    if cells.null_count == len(cells):
        return pa.nulls(len(cells), pa.float64())
    bare = pc.replace_substring_regex(cells, rf"{groups}|[%+\p{{Sc}}]", "")
    bare = pc.replace_substring(pc.replace_substring(bare, "−", "-"), ",", ".")
    numbers = pc.divide(bare.cast(pa.float64()), pc.if_else(pc.ends_with(cells, "%"), 100.0, 1.0))
    return pc.if_else(pc.is_finite(numbers), numbers, None)


def _booleans(cells: Any) -> Any:
    return _matching(cells, "^(?i:true|false)$").cast(pa.bool_())


def _dates(order: str, cells: Any) -> Any:
    if order == "ymd":  # a month's name leaves no doubt either
        cells = pc.replace_substring_regex(cells, rf"^{MONTH} (\d\d?),? ", r"\2 \1 ")
        cells = pc.replace_substring_regex(cells, rf"^(\d\d?)[- ]{MONTH}[- ](\d{{4}})", r"\3-\2-\1")
    coded = _matching(cells, f"^{DATE[order]}$").dictionary_encode()
    dates = [_date(order, text) for text in coded.dictionary.to_pylist()]
    return pa.array(dates, pa.timestamp("us")).take(coded.indices)


def _date(order: str, text: str) -> datetime | None:
    found = re.fullmatch(DATE[order], text)
    assert found is not None
    year, month, day = (found[order.index(part) + 1] for part in "ymd")
    hour, rest, half, zone = int(found[4] or 0), found[5] or ":00", found[6], found[7] or "Z"
    if month.lower() in MONTHS:
        month = str(MONTHS.index(month.lower()) + 1)
    if len(year) == 2:
        year = ("20" if year < "69" else "19") + year  # as in POSIX
    if half:
        hour = hour % 12 + 12 * (half.lower() == "pm")
    with suppress(ValueError, OverflowError):
        stamp = f"{year}-{month:0>2}-{day:0>2}T{hour:02}{rest}{zone}"
        return datetime.fromisoformat(stamp).astimezone(UTC)
    return None


def _matching(cells: Any, pattern: str) -> Any:
    return pc.if_else(pc.match_substring_regex(cells, pattern), cells, None)


READINGS: dict[str, Callable[[Any], Any]] = {
    **{mark: partial(_numbers, mark) for mark in NUMBERS},
    "boolean": _booleans,
    **{order: partial(_dates, order) for order in DATES},
}


def is_numeric(cells: Any) -> bool:
    """Whether a Parquet file holds these as numbers."""
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal
    return any(test(cells.type) for test in tests)


def as_strings(cells: Any, name: str) -> Any:
    try:
        return cells.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        raise ValueError(
            f"Column {name!r} holds {cells.type}, which cnb cannot read. Use --ignore."
        ) from None
