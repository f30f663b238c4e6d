"""Reads a sampled column as each type that it might hold, and keeps the one that fits best."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from cnb._core import parsing
from cnb._core.parsing import MISSING, NOT_STRING, REFUSED, CellFormat
from cnb.arrays import Array, Codes, Indices
from cnb.caching import cached_property
from cnb.data import cells
from cnb.data.categories import fold
from cnb.data.coding import factorize
from cnb.data.parser import ValueType, read_cells
from cnb.data.storage import NUMERIC_TYPES, TEMPORAL_TYPES, ArrayColumn, CategoricalColumn, Column

BOOLEANS = ("true", "false")
FRACTION = parsing.POINT | parsing.COMMA | parsing.AMBIGUOUS
HEAD_ROWS = 16
NOTHING = np.empty(0, np.intp)


@dataclass(frozen=True)
class Survey:
    """A column's `values`, the `counts` of their rows, and the `flags` from reading them
    as `value_type`. A column with a type of its own has none listed."""

    column: Column
    value_type: ValueType
    values: Array
    counts: Indices
    flags: Array
    is_marked: bool = False  # whether any cell is a missing marker
    unit: str = ""
    unit_is_word: bool = False

    @cached_property
    def found(self) -> int:
        """The flags of all the values that could be read."""
        return int(np.bitwise_or.reduce(self.flags[self.flags & REFUSED == 0]))

    @cached_property
    def stray_share(self) -> float:
        """The share of the rows that could not be read."""
        return float(self.counts[self.flags & REFUSED != 0].sum() / max(self.counts.sum(), 1))

    def having(self, flag: int) -> list[Any]:
        return list(self.values[self.flags & flag != 0])


def survey_column(
    column: Column, kind: str | None, markers: tuple[str, ...], numeric_markers: tuple[str, ...]
) -> Survey:
    """`kind` is the user's choice, if there is one."""
    if known := _known_type(column, kind):
        return Survey(column, known, NOTHING, NOTHING, NOTHING)
    if kind != "categorical" and (fractions := _plain_fractions(column, numeric_markers)):
        return fractions
    codes, distinct = factorize(column)
    values = np.fromiter(distinct, object, len(distinct))
    counts = np.bincount(codes + 1, minlength=len(values) + 1)[1:]
    words = _read(Survey(column, "category", values, counts, NOTHING), "category", markers)
    if kind == "categorical" or (kind is None and column.cell_type == "categorical"):
        return words
    if not len(words.values):
        return replace(words, value_type="any")
    readings = _readings(words, _object_types(column, codes, distinct), numeric_markers)
    best = min(readings, key=lambda survey: survey.stray_share)
    return best if kind or (len(best.values) and best.stray_share <= 0.5) else words


def _known_type(column: Column, kind: str | None) -> ValueType | None:
    if kind in ("ignore", "text"):
        return "text" if kind == "text" else "unread"
    if kind == "categorical" or column.cell_type not in (*NUMERIC_TYPES, *TEMPORAL_TYPES):
        return None
    # Readers give an empty column the type of numbers, whatever will come later.
    if all(np.isnan(part.numbers()).all() for part in (column.slice(0, 1), column)):
        return "any"
    return cast("ValueType", "number" if column.cell_type == "integer" else column.cell_type)


def _plain_fractions(column: Column, markers: tuple[str, ...]) -> Survey | None:
    """Nothing but plain numerals, some with fractions, are numbers however often each comes.

    They have one decimal mark, so the first cell with each set of flags stands for the rest.
    """
    if column.cell_type != "string" or isinstance(column, CategoricalColumn):
        return None
    for decimal in ".,":
        format = CellFormat("number", markers, decimal)
        for part in (column.slice(0, HEAD_ROWS), column):
            flags = read_cells(format, part)[1]
            found = np.bitwise_or.reduce(flags)
            if found & (REFUSED | parsing.UNIT) or not found & FRACTION:
                break
        else:
            firsts = np.unique(flags, return_index=True)[1]
            rows = np.union1d(firsts, np.flatnonzero(flags == MISSING))
            values = np.array(factorize(column.take(rows)).values, object)
            survey = Survey(column, "number", values, np.ones(len(values), np.intp), NOTHING)
            return _read(survey, "number", markers)
    return None


def _read(survey: Survey, value_type: ValueType, markers: tuple[str, ...]) -> Survey:
    """Less the missing values. Any convention will do: the flags tell where it counts."""
    format = CellFormat(value_type, markers, ".", ",", survey.unit, "dmy")
    flags = format.read_objects(survey.values)[1]
    kept = flags != MISSING
    return replace(
        survey,
        value_type=value_type,
        values=survey.values[kept],
        counts=survey.counts[kept],
        flags=flags[kept],
        is_marked=survey.is_marked or not kept.all(),
    )


def _readings(words: Survey, types: dict[type, str], markers: tuple[str, ...]) -> Iterator[Survey]:
    """Of two that fit equally well, the first is meant."""

    def read(survey: Survey, value_type: ValueType, *also: str) -> Survey:
        survey = _read(survey, value_type, markers)
        if wrong := {own for own, name in types.items() if name not in (value_type, *also)}:
            survey.flags[[type(value) in wrong for value in survey.values]] = REFUSED
        return survey

    if all(type(v) is bool or (isinstance(v, str) and fold(v) in BOOLEANS) for v in words.values):
        yield read(words, "boolean")
    unit, is_word = _usual_unit(words.values)
    numbers = read(replace(words, unit=unit, unit_is_word=is_word), "number", "boolean")
    if is_word:  # 5k and 500 are not on one scale
        numbers.flags[numbers.flags & parsing.UNIT == 0] |= REFUSED
    if numbers.stray_share or is_word:  # "3 days" is a duration
        are_times = _read(words, "seconds", ()).flags & (REFUSED | NOT_STRING) == 0
        if are_times.any() or set(types.values()) & set(TEMPORAL_TYPES):
            yield from (read(words, cast("ValueType", own)) for own in TEMPORAL_TYPES)
    yield numbers


def _object_types(column: Column, codes: Codes, values: list[Any]) -> dict[type, str]:
    """The type of column that each Python type among the values belongs in, strings aside."""
    types = {}
    for own, code in dict(zip(map(type, values), range(len(values)), strict=True)).items():
        if not issubclass(own, str):
            types[own] = _type_of_first(column.take(np.flatnonzero(codes == code)[:1]))
    return types


def _type_of_first(column: Column) -> str:
    """From the cell as it is stored, since as a plain value a date has lost its zone."""
    if isinstance(column, CategoricalColumn):
        column = column.levels_at(np.zeros(1, np.intp))
    if column.cell_type == "object" and isinstance(column, ArrayColumn):
        return cells.type_of(column.objects()[0])
    return "number" if column.cell_type == "integer" else column.cell_type


def _usual_unit(values: Array) -> tuple[str, bool]:
    """The unit, and whether it is a word. A symbol may stand in just a few of the cells."""
    some = values[:: 1 + len(values) // 64]
    units = Counter(parsing.unit_of(value) for value in some if isinstance(value, str))
    found = [unit for unit, _ in units.most_common() if unit is not None]
    if found and found[0][0]:
        return found[0][0], not found[0][1]
    return next((unit for unit, is_symbol in found if is_symbol), ""), False
