"""Numbers and dates that a file's reader left as text.

One "NA" among numbers makes Polars read them all as text, as one "?" does for pandas, and neither
reads dates unless asked. Only spellings with one meaning are read here.
"""

import math
import re
import reprlib
from datetime import datetime
from typing import Any, Literal, TypeAlias

import numpy as np

from cnb.arrays import Array
from cnb.data import cells
from cnb.data.coding import factorize
from cnb.data.storage import ArrayColumn, Column

ValueType: TypeAlias = Literal["numbers", "dates"]

MISSING_MARKS = ("", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null")
FIRST_ROWS = 8  # enough to see that most columns of text are just that
TEXT_TYPES = ("string", "object", "categorical")
SPELLINGS: dict[ValueType, str] = {
    # A leading zero makes it a code.
    "numbers": r"\s*[-+]?(?!0\d)(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?\s*",
    "dates": r"\s*\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d(:?\d\d)?)?)?\s*",
}


def written_as(column: Column, missing_values: tuple[Any, ...], many: int) -> ValueType | None:
    """What a column of text spells, marks of missing cells aside.

    Numerals with no such mark were made text on purpose. But a sample may miss a rare mark, so
    `many` numerals count if they have fractions, or come with a missing value.
    """
    if column.kind not in ("string", "object"):
        return None
    named = {value for value in missing_values if isinstance(value, str)}
    marks = named.union(MISSING_MARKS)
    for value in factorize(column.slice(0, FIRST_ROWS)).values:
        is_text = isinstance(value, str) and value not in marks and value.strip() not in marks
        if is_text and not any(re.fullmatch(spelling, value) for spelling in SPELLINGS.values()):
            return None
    values = factorize(column).values
    texts = [value for value in values if isinstance(value, str)]
    rest = [text for text in texts if text not in marks and text.strip() not in marks]
    if not texts or len(texts) - len(rest) == len(values):
        return None
    others = {type(value) for value in values} - {str}
    if others <= {datetime} and all(_is_date(text) for text in rest):
        return "dates"
    is_marked = len(rest) < len(texts)
    is_marked |= len(rest) > many and (bool(named) or any("." in text for text in rest))
    spells = re.compile(SPELLINGS["numbers"]).fullmatch
    return "numbers" if is_marked and others <= {int, float} and all(map(spells, rest)) else None


def parse_text(column: Column, value_type: ValueType) -> Column:
    """The column with its text read as numbers or dates. Marks must be missing already."""
    if column.kind not in TEXT_TYPES:
        return column
    codes, values = factorize(column)
    spells = re.compile(SPELLINGS[value_type]).fullmatch
    numbers = np.full(len(values) + 1, math.nan)
    for code, value in enumerate(values):
        try:
            if isinstance(value, str) and spells(value):
                value = (
                    datetime.fromisoformat(value.strip()) if value_type == "dates" else float(value)
                )
            numbers[code] = cells.number(value, column.what)
        except ValueError:
            raise ValueError(
                f"Expected {value_type}, but {column.place(int(np.argmax(codes == code)))} holds "
                f"{reprlib.repr(value)}. Name it in missing_values if it means 'missing'."
            ) from None
    by_row: Array = numbers.take(codes, mode="wrap")
    if value_type == "dates":
        by_row = np.rint(by_row * 1e6).astype("M8[us]")
    return ArrayColumn(by_row, column.what, rows=column.rows)


def spelt_by(missing_values: tuple[Any, ...], value_type: ValueType) -> list[Any]:
    """The numbers or dates that missing values such as "-999" and "1900-01-01" spell."""
    texts = [value for value in missing_values if isinstance(value, str)]
    if value_type == "numbers":
        return [float(text) for text in texts if re.fullmatch(SPELLINGS[value_type], text)]
    dates = [datetime.fromisoformat(text.strip()) for text in texts if _is_date(text)]
    return [cells.plain_value(date, "missing_values") for date in dates]


def _is_date(text: str) -> bool:
    if not re.fullmatch(SPELLINGS["dates"], text):
        return False
    try:
        datetime.fromisoformat(text.strip())
    except ValueError:
        return False
    return True
