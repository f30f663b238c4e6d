"""Reads a sampled column, and decides which kind of distribution it gets."""

import re
import reprlib
import warnings
from collections.abc import Hashable
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from cnb._core import encoding
from cnb.arrays import Codes, Floats
from cnb.data.categories import NUMERIC_TYPES, code_categories, families
from cnb.data.corpus import Corpus
from cnb.data.missing import screened
from cnb.data.parsing import MISSING_MARKS, spelt_by, written_as
from cnb.data.rules import COUNTS, FINITE
from cnb.data.storage import Column
from cnb.training.text_columns import TOKENIZER, is_prose

Kind: TypeAlias = Literal[
    "gaussian", "density", "categorical", "bernoulli", "poisson", "text", "ignore"
]
KINDS: tuple[Kind, ...] = get_args(Kind)

TIMES = {"datetime", "timedelta", "time", "Period"}
MANY_VALUES = 32
MIN_IDENTIFIERS = 20
IDENTIFYING_SHARE = 0.9
ID_NAME = r"(^|[\W_])(?i:id)$|[a-z]I[Dd]$"
LOOKS_LIKE = {
    "dates": r"\s*\d{1,4}([-/.])\d\d?\1\d{1,4}([T ].*)?",
    "numbers": r"\s*[-+]?[$€£¥₩]?\s?[-+]?\.?\d[\d.,]*([eE][-+]?\d+)?\s?[%€]?\s*",
}


class Sampled(NamedTuple):
    """Row i holds the value numbered `codes[i]`, one of `size`, or is missing at -1.

    `numbers` has those values, unless the column is categorical, ignored, or text with a `corpus`.
    """

    kind: Kind
    codes: Codes
    size: int
    numbers: Floats | None = None
    dated: bool = False
    corpus: Corpus | None = None


def read_column(
    column: Column, wanted: Kind | None, missing_values: tuple[Any, ...]
) -> tuple[Sampled, tuple[Any, ...]]:
    """As the `wanted` kind, or else as the one that suits its values; and its stand-ins for
    missing, to which numbers and dates that are written as text add the usual marks."""
    if wanted == "ignore":
        return Sampled("ignore", np.empty(0, np.int32), 0), missing_values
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
    return _read(screened(column, missing_values, written), wanted), missing_values


def _read(column: Column, wanted: Kind | None) -> Sampled:
    kind: Kind
    dated = column.kind == "datetime"
    if column.kind in (*NUMERIC_TYPES, "datetime") and wanted not in ("categorical", "text"):
        kind = wanted or ("bernoulli" if column.kind == "boolean" else "density")
    else:
        codes, values = code_categories(column)
        dated = bool(values) and families(values) <= TIMES
        kind = wanted or _kind_of(values, column)
        if kind == "text":
            return Sampled("text", codes, len(values), corpus=TOKENIZER.corpus(column, 1))
        if kind == "categorical":
            return Sampled(kind if values or wanted else "ignore", codes, len(values))
        if kind == "bernoulli" and (texts := [own for own in values if isinstance(own, str)]):
            raise ValueError(
                f"A 'bernoulli' column is above zero or not, but {column.what} holds text, such "
                f"as {reprlib.repr(texts[0])}. Set its kind to 'categorical'."
            )
    numbers = column.numbers().astype(np.float64, copy=False)
    (COUNTS if kind == "poisson" else FINITE).check(numbers, column.place)
    codes = np.empty(len(numbers), np.int32)
    firsts = encoding.code_reals(numbers, None, codes)
    kind = kind if len(firsts) or wanted else "ignore"
    return Sampled(kind, codes, len(firsts), numbers[firsts], dated)


def is_identifier(column: Sampled, codes: Codes, name: Hashable) -> bool:
    """Whether the column names its rows. `codes` are its own, without copies of rows."""
    if column.size < MIN_IDENTIFIERS or column.dated or column.kind == "text":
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


def _kind_of(values: list[Any], column: Column) -> Kind:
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
