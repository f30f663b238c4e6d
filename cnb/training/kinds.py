"""Reads a sampled column, and decides which kind of distribution it gets."""

import re
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from cnb.arrays import Codes
from cnb.data.coding import factorize
from cnb.data.parser import ColumnParser
from cnb.data.storage import Column
from cnb.distributions import COLUMN_KINDS
from cnb.distributions.held_out import SampledColumn
from cnb.training.spec import IGNORED

MIN_WORDS = 6  # on average; names and titles have fewer
# Where words are not spaced, two characters count as one.
WORD = "[\u0e00-\u0eff\u3040-\u9fff]{1,2}|[^\\s\u0e00-\u0eff\u3040-\u9fff]+"
MANY_VALUES = 32
MIN_IDENTIFIERS = 20
IDENTIFYING_SHARE = 0.9
ID_NAME = r"(^|[\W_])(?i:id)$|[a-z]I[Dd]$"


class TypedColumn(NamedTuple):
    """A column of the sample, and how its cells are read."""

    kind: str
    cells: SampledColumn
    parser: ColumnParser


def read_column(column: Column, wanted: str | None, parser: ColumnParser) -> TypedColumn:
    """As the `wanted` kind, or else as the one that suits its values."""
    if wanted == IGNORED:
        return TypedColumn(IGNORED, SampledColumn(np.empty(0, np.int32), 0), parser)
    column = parser.parse(column)
    kind = wanted or _kind_of(column, parser)
    cells = COLUMN_KINDS[kind].encode(column)
    return TypedColumn(kind if cells.size or wanted else IGNORED, cells, parser)


def kept_parser(typed: TypedColumn) -> ColumnParser:
    if typed.kind == IGNORED:
        return typed.parser.as_type("unread")
    return typed.parser if typed.cells.corpus is None else typed.parser.as_type("text")


def is_identifier(typed: TypedColumn, codes: Codes, name: Hashable) -> bool:
    """Whether the column names its rows. `codes` are its own, without copies of rows."""
    column = typed.cells
    if column.size < MIN_IDENTIFIERS or typed.parser.is_temporal or column.corpus is not None:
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


def _kind_of(column: Column, parser: ColumnParser) -> str:
    if parser.value_type != "category":
        return "bernoulli" if parser.value_type == "boolean" else "density"
    values = [] if column.kind == "categorical" else factorize(column).values
    return "text" if len(values) > MANY_VALUES and is_prose(values) else "categorical"


def is_prose(values: Sequence[Any]) -> bool:
    """Whether a column's distinct values are sentences, and not names."""
    if not all(isinstance(value, str) for value in values):
        return False
    some = values[:: 1 + len(values) // 256]
    return sum(len(re.findall(WORD, text[:200])) for text in some) >= MIN_WORDS * len(some)
