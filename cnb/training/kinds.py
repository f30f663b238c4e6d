"""Reads a sampled column, and decides which kind of distribution it gets."""

import re
import reprlib
import warnings
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from cnb.arrays import Codes
from cnb.data.categories import NUMERIC_TYPES, code_categories, families
from cnb.data.missing import screened
from cnb.data.parsing import MISSING_MARKS, spelt_by, written_as
from cnb.data.storage import Column
from cnb.distributions import COLUMN_KINDS
from cnb.distributions.held_out import SampledColumn
from cnb.training.spec import IGNORED

MIN_WORDS = 6  # on average; names and titles have fewer
# Where words are not spaced, two characters count as one.
WORD = "[\u0e00-\u0eff\u3040-\u9fff]{1,2}|[^\\s\u0e00-\u0eff\u3040-\u9fff]+"
TIMES = {"datetime", "timedelta", "time", "Period"}
MANY_VALUES = 32
MIN_IDENTIFIERS = 20
IDENTIFYING_SHARE = 0.9
ID_NAME = r"(^|[\W_])(?i:id)$|[a-z]I[Dd]$"
LOOKS_LIKE = {
    "dates": r"\s*\d{1,4}([-/.])\d\d?\1\d{1,4}([T ].*)?",
    "numbers": r"\s*[-+]?[$€£¥₩]?\s?[-+]?\.?\d[\d.,]*([eE][-+]?\d+)?\s?[%€]?\s*",
}


class TypedColumn(NamedTuple):
    """A column of the sample, with the values that mean "missing" in it."""

    kind: str
    cells: SampledColumn
    missing_values: tuple[Any, ...]
    dated: bool = False


def read_column(column: Column, wanted: str | None, missing_values: tuple[Any, ...]) -> TypedColumn:
    """As the `wanted` kind, or else as the one that suits its values. Numbers and dates that are
    written as text add the usual marks to its missing values."""
    if wanted == IGNORED:
        return TypedColumn(IGNORED, SampledColumn(np.empty(0, np.int32), 0), missing_values)
    written = None
    if wanted not in ("categorical", "text"):
        written = written_as(column, missing_values, 0 if wanted else MANY_VALUES)
    if written:
        missing_values += (*MISSING_MARKS, *spelt_by(missing_values, written))
    elif column.kind in (*NUMERIC_TYPES, "datetime"):
        missing_values += (
            *spelt_by(missing_values, "dates" if column.kind == "datetime" else "numbers"),
        )
    missing_values = tuple(dict.fromkeys(missing_values))
    column = screened(column, missing_values, written)
    if column.kind in (*NUMERIC_TYPES, "datetime"):
        kind = wanted or ("bernoulli" if column.kind == "boolean" else "density")
        dated = column.kind == "datetime"
    else:
        codes, values = code_categories(column)
        kind, dated = wanted or _kind_of(values, column), bool(values) and families(values) <= TIMES
        if kind == "categorical":  # already coded
            cells = SampledColumn(codes, len(values))
            return TypedColumn(kind if values or wanted else IGNORED, cells, missing_values)
    cells = COLUMN_KINDS[kind].encode(column)
    return TypedColumn(kind if cells.size or wanted else IGNORED, cells, missing_values, dated)


def is_identifier(typed: TypedColumn, codes: Codes, name: Hashable) -> bool:
    """Whether the column names its rows. `codes` are its own, without copies of rows."""
    column = typed.cells
    if column.size < MIN_IDENTIFIERS or typed.dated or column.corpus is not None:
        return False
    present = np.count_nonzero(codes >= 0)
    if column.size < IDENTIFYING_SHARE * present:
        return False
    if column.numbers is None:
        singles = np.count_nonzero(np.bincount(codes + 1)[1:] == 1)
        return bool(singles >= IDENTIFYING_SHARE * present)
    numbers = column.numbers
    if (numbers != np.rint(numbers)).any():
        return False
    if re.search(ID_NAME, str(name)):
        return True
    if np.abs(numbers).max() > 2**53:
        return False
    # Measurements this close together would have met more often: serial numbers only do by mistake.
    gaps = np.diff(np.sort(numbers)).astype(np.int64)
    meetings = present**2 / 2 / (gaps.sum() / np.gcd.reduce(gaps))
    return bool(meetings >= 8 + 4 * (present - column.size))


def _kind_of(values: list[Any], column: Column) -> str:
    found = families(values)
    if column.kind == "categorical" or not values:
        return "categorical"
    if found == {"number"} or found <= TIMES:
        return "bernoulli" if set(map(type, values)) == {bool} else "density"
    if len(values) > MANY_VALUES and "string" in found:
        if is_prose(values):
            return "text"
        _notice_numbers(values[: 8 * MANY_VALUES], column.what)
    return "categorical"


def _notice_numbers(values: list[Any], what: str) -> None:
    """A stray mark turns a column of measurements into one of thousands of categories."""
    texts = [value for value in values if isinstance(value, str)]
    if len(texts) < len(values) / 10:
        raise ValueError(
            f"{what.capitalize()[0]}{what[1:]} holds both numbers and text, such as "
            f"{reprlib.repr(texts[0])}. Name the text in missing_values if it means 'missing', "
            "or set the column's kind to 'categorical'."
        )
    if all(text.isdecimal() for text in texts) and len(set(map(len, texts))) == 1:
        return  # codes, such as postcodes
    for name, pattern in LOOKS_LIKE.items():
        others = [text for text in texts if not re.fullmatch(pattern, text[:40])]
        if len(texts) - len(others) >= 0.9 * len(values):
            warnings.warn(
                f"The values in {what} look like {name} but are text, such as "
                f"{reprlib.repr((others or texts)[0])}, so their order is not used. Convert them "
                f"to {name}, name any mark for 'missing' in missing_values, or set the column's "
                "kind to 'categorical'.",
                stacklevel=2,
            )
            return


def is_prose(values: Sequence[Any]) -> bool:
    """Whether a column's distinct values are sentences, and not names."""
    if not all(isinstance(value, str) for value in values):
        return False
    some = values[:: 1 + len(values) // 256]
    return sum(len(re.findall(WORD, text[:200])) for text in some) >= MIN_WORDS * len(some)
