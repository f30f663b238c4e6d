"""A model as C sees it: every cell a number, and every name UTF-8."""

import contextlib
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from cnb.arrays import Array
from cnb.data.categories import Categories
from cnb.data.cells import is_number, number
from cnb.model.scoring_model import ScoringModel


class ColumnRole(IntEnum):
    """The CNB_COLUMN_ constants of cnb.h."""

    NUMBER = 0
    CATEGORY = 1
    DATE = 2
    UNUSED = 3


class Category(NamedTuple):
    name: bytes
    key: float


@dataclass(frozen=True)
class Description:
    """`kinds` has a Kind for each column. `categories` are in order of name, for a binary search.
    `missing_values` are the cells that mean "missing", in the columns that have any."""

    class_names: list[bytes]
    kinds: Array = field(default_factory=lambda: np.zeros(0, np.uint8))
    column_names: list[bytes] | None = None
    categories: dict[int, list[Category]] = field(default_factory=dict)
    missing_values: dict[int, list[float]] = field(default_factory=dict)

    @classmethod
    def of_classes(cls, classes: Array) -> "Description":
        return cls(_class_names(classes))

    @classmethod
    def of(cls, model: ScoringModel) -> "Description":
        names = model.names
        if model.text_terms:
            index = model.text_terms[0].column
            raise ValueError(
                f"Column {index if names is None else names[index]!r} holds text, and a row in C "
                "holds only numbers and categories. Fit the model without that column."
            )
        kinds = np.full(model.n_features, ColumnRole.UNUSED, np.uint8)
        for terms in model.terms:
            kinds[terms.columns] = ColumnRole.NUMBER
        parsers = model.parser.columns if model.parser else ()
        kinds[[j for j, own in enumerate(parsers) if own.is_temporal]] = ColumnRole.DATE
        kinds[list(model.categories)] = ColumnRole.CATEGORY
        return cls(
            _class_names(model.classes),
            kinds,
            None if names is None else [_utf8(name) for name in names],
            {index: _by_name(own) for index, own in model.categories.items()},
            _missing_values(model),
        )


def _utf8(value: Any) -> bytes:
    return value if isinstance(value, bytes) else str(value).encode("utf-8", "surrogatepass")


def _class_names(classes: Array) -> list[bytes]:
    return [_utf8(label) for label in classes]


def _by_name(categories: Categories) -> list[Category]:
    """Of two that are spelt alike, such as "1" and 1, the string comes first and is found."""
    found = zip(categories.values, categories.keys.tolist(), strict=True)
    ordered = sorted((_utf8(value), not isinstance(value, str), key) for value, key in found)
    return [Category(name, key) for name, _, key in ordered]


def _missing_values(model: ScoringModel) -> dict[int, list[float]]:
    found: dict[int, list[float]] = {}
    for index, parser in enumerate(model.parser.columns if model.parser else ()):
        # A key that is a position must not be mistaken for the missing value that equals it.
        if index in model.categories and not model.categories[index].numeric:
            continue
        for value in filter(is_number, parser.missing_values):
            with contextlib.suppress(ValueError):  # too large for any cell to equal it
                cell = number(value, "missing_values")
                found.setdefault(index, []).append(cell)
    return found
