"""What each column is to a program that has no Python."""

import math
import sys
from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from cnb.arrays import Array
from cnb.data import cells
from cnb.data.categories import category_key
from cnb.data.parser import ColumnParser
from cnb.model.scoring_model import ScoringModel
from cnb.model.terms import JointTerm, Terms

AS_GIVEN = ColumnParser("any")
UNSEEN = -float(np.finfo(np.float32).max)  # a cell that is no category's key, in either precision


class ColumnRole(IntEnum):
    """The CNB_COLUMN_ constants of cnb_types.h."""

    NUMBER = 0
    CATEGORY = 1
    DATE = 2
    UNUSED = 3
    TEXT = 4


def roles_of(model: ScoringModel) -> Array:
    roles = np.full(model.n_features, ColumnRole.UNUSED, np.uint8)
    for terms in model.terms:
        roles[terms.columns] = ColumnRole.NUMBER
    is_read = roles != ColumnRole.UNUSED
    if model.parser is not None:
        roles[is_read & [own.is_temporal for own in model.parser.columns]] = ColumnRole.DATE
    roles[list(model.categories)] = ColumnRole.CATEGORY
    if model.n_features:
        roles[[term.column for term in model.text_terms]] = ColumnRole.TEXT
    return roles


def parser_of(model: ScoringModel, column: int) -> ColumnParser:
    return AS_GIVEN if model.parser is None else model.parser.columns[column]


def name_of(model: ScoringModel, column: int) -> str:
    return f"x{column}" if model.names is None else text_of(model.names[column])


def text_of(value: Any) -> str:
    return value.decode("utf-8", "backslashreplace") if isinstance(value, bytes) else str(value)


def utf8(value: Any) -> bytes:
    return value if isinstance(value, bytes) else str(value).encode("utf-8", "surrogatepass")


def missing_numbers(model: ScoringModel) -> dict[int, list[float]]:
    """The numbers that mean "missing", for the columns of numbers that have any."""
    found = {}
    for column, parser in enumerate(model.parser.columns if model.parser else ()):
        # A key that is a position must not be mistaken for the missing value that equals it.
        if column in model.categories and not model.categories[column].numeric:
            continue
        if own := [float(value) for value in parser.missing_values if _is_double(value)]:
            found[column] = own
    return found


def rounded_in_float32(values: Sequence[float]) -> dict[float, float]:
    """The values by what float32 makes of them, for those that it turns into none of the values."""
    with np.errstate(over="ignore"):
        rounded, exact = np.array(values, np.float32).tolist(), set(values)
    pairs = zip(rounded, values, strict=True)
    return {near: value for near, value in pairs if near not in exact and 0 < abs(near) < math.inf}


def columns_with_evident_gaps(model: ScoringModel) -> set[int]:
    """Those in which a missing cell may score otherwise than an unseen value."""
    found = set()
    for terms in model.terms:
        if isinstance(terms, JointTerm):
            found.update(terms.columns.tolist())
        elif isinstance(terms, Terms) and terms.missing is not None:
            found.update(terms.columns[np.any(terms.missing, axis=1)].tolist())
    return found


class Spellings:
    """The key of each way to write a column's categories, and NaN for each way to write a gap.

    A text is looked for in `names`; trimmed, in `markers` and `names`; and folded, in `folded`,
    `numbers` and `times`.
    """

    def __init__(self, model: ScoringModel, column: int) -> None:
        categories, parser = model.categories[column], parser_of(model, column)
        keys: dict[Any, float] = dict(zip(categories.values, categories.keys.tolist(), strict=True))
        # Of two that are spelt alike, such as "1" and 1, the string comes first and is found.
        self.names = sorted(
            keys.items(), key=lambda pair: (utf8(pair[0]), type(pair[0]) is not str)
        )
        self.markers = dict.fromkeys(parser.missing_markers, math.nan)
        self.folded: dict[str, float] = {}
        self.numbers: dict[float, float] = {}
        self.times: dict[float, float] = {}
        for shared, value in categories.by_key.items():
            if value is not None:
                self._add(shared, keys[value])
        for value in parser.missing_values:
            self._add(category_key(value), math.nan)
        self.numbers.update({float(v): key for v, key in keys.items() if _is_double(v)})

    def _add(self, shared: Any, key: float) -> None:
        if isinstance(shared, tuple):
            self.times[shared[0]] = key
        elif isinstance(shared, str) or not _is_double(shared):
            self.folded[str(shared)] = key
        else:
            self.numbers[float(shared)] = key
            whole = [f"{shared:.0f}"] if shared % 1 == 0 else []
            truth = {0: ["false"], 1: ["true"]}.get(shared, [])
            self.folded.update(dict.fromkeys([repr(float(shared)), *whole, *truth], key))


def _is_double(value: Any) -> bool:
    """Whether it is a number that a double tells from its neighbours."""
    if isinstance(value, int):
        return abs(value) <= sys.float_info.max and float(value) == value
    return cells.is_number(value)
