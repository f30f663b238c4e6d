"""Finds the rows that only add up others, as spreadsheets have: a last total, or subtotals."""

from collections import Counter
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np

from cnb._core.parsing import AMBIGUOUS, CellFormat
from cnb.arrays import Floats, Indices
from cnb.cli.sources import FileChunk
from cnb.data.columns import as_column
from cnb.data.parser import read_cells

MAX_COLUMNS = 4  # enough to judge by
MAX_LEVELS = 8  # of subtotals, as in a spreadsheet's outline
WINDOW_ROWS = 64
TOLERANCE = 1e-3  # the cells may have been rounded for display
FORMATS = CellFormat("number", (), ".", ","), CellFormat("number", (), ",", ".")


class Row(NamedTuple):
    number: int
    label: str | None
    has_gap: bool

    @classmethod
    def of(cls, chunk: FileChunk, at: int, target: int | None) -> Self:
        label = None if target is None else chunk.columns[target][at].as_py()
        has_gap = any(column[at].as_py() == "" for column in chunk.columns)
        return cls(int(chunk.numbers[at]), label, has_gap)


class Totals:
    """Sums some numeric columns. Arrays are by decimal mark and column, and then by row."""

    def __init__(self, target: int | None) -> None:
        self.target = target
        self.places: list[int] | None = None
        self.last_row: Row | None = None

    def add(self, chunk: FileChunk) -> None:
        if self.places is None:
            columns = enumerate(chunk.columns)
            places = (j for j, own in columns if j != self.target and _has_numbers(own[:16]))
            self.places = list(islice(places, MAX_COLUMNS))
            self.sums, self.terms, self.last = np.zeros((3, len(FORMATS), len(self.places)))
            self.subtotals = _Subtotals(self.target, len(self.places))
        if not self.places:
            return
        values = np.stack([_readings(chunk.columns[place]) for place in self.places], axis=1)
        is_finite = np.isfinite(values)
        if not len(rows := np.flatnonzero(is_finite.any(axis=(0, 1)))):
            return
        values = np.where(is_finite, values, 0).take(rows, axis=2)
        with np.errstate(over="ignore", invalid="ignore"):
            self.sums += values.sum(axis=2)
            self.subtotals.add(values, chunk, rows)
        self.terms += np.count_nonzero(values, axis=2)
        self.last, self.last_row = values[:, :, -1], Row.of(chunk, rows[-1], self.target)

    def rows(self, labels: Counter[Any]) -> list[Row]:
        """Small numbers can add up by chance, so each also needs a gap, or a label of no other
        kind of row. Subtotals count only if they cover the whole file."""
        if (last := self.last_row) is None:
            return []
        found = self.subtotals.found
        if len(found) > 1 and found[-1] == last and self.subtotals.are_plausible(0):
            own = Counter(row.label for row in found)
            if all(row.has_gap or own[row.label] == labels[row.label] for row in found):
                return found
        with np.errstate(over="ignore", invalid="ignore"):
            rest = np.where(self.terms > 3, self.sums - self.last, 0)
            fitting, numbers = _fitting(rest, self.last)
        is_odd = last.has_gap or (fitting > 1 if self.target is None else labels[last.label] == 1)
        return [last] if is_odd and 2 * fitting >= numbers > 0 else []


class _Subtotals:
    """Each adds up the rows since the last. One straight after another is of the next level."""

    def __init__(self, target: int | None, n_columns: int) -> None:
        self.target, self.found, self.amounts = target, list[Row](), set[bytes]()
        self.sums = np.zeros((MAX_LEVELS, len(FORMATS), n_columns, 1))
        self.level = self.n_rows = self.n_group_rows = 0

    def are_plausible(self, spare: int) -> bool:
        """Repeated rows would pass for groups of one, and a cycle such as 1, 2, 3 for groups."""
        return len(self.found) <= spare + min(self.n_rows / 2, len(self.amounts) ** 2)

    def add(self, values: Floats, chunk: FileChunk, rows: Indices) -> None:
        start, size = 0, WINDOW_ROWS
        while start < len(rows) and self.are_plausible(WINDOW_ROWS):
            part = values[:, :, start : start + (1 if self.level else size)]
            candidates = (start + int(at) for at in self._adding_up(part))
            at = next((at for at in candidates if self._stands_out(chunk, rows[at])), None)
            if at is None and self.level:
                self.level = 0
                continue
            passed = part[:, :, : None if at is None else at - start]
            self.sums += passed.sum(axis=2, keepdims=True)
            self.n_rows += passed.shape[2]
            self.n_group_rows += passed.shape[2]
            start, size = start + passed.shape[2], 2 * size
            if at is not None:
                self.found.append(Row.of(chunk, rows[at], self.target))
                self.amounts.add(values[:, :, at].tobytes())
                self.sums[self.level] = self.n_group_rows = 0
                self.level, start, size = (self.level + 1) % MAX_LEVELS, at + 1, WINDOW_ROWS

    def _adding_up(self, values: Floats) -> Indices:
        """Half of a row's numbers will do, unless its group has one row, which is weak proof."""
        fitting, numbers = _fitting(self.sums[self.level] + values.cumsum(axis=2) - values, values)
        is_lone = self.n_group_rows + np.arange(len(numbers)) == 1
        return np.flatnonzero((np.where(is_lone, 1, 2) * fitting >= numbers) & (numbers > 0))

    def _stands_out(self, chunk: FileChunk, at: int) -> bool:
        row = Row.of(chunk, at, self.target)
        return row.has_gap or not at or row.label != Row.of(chunk, at - 1, self.target).label


def _fitting(sums: Floats, values: Floats) -> tuple[Any, Any]:
    """How many of a row's numbers equal the sums, and how many it has that are not 0."""
    fits = np.abs(sums - values) < TOLERANCE * np.abs(values)
    return fits.any(axis=0).sum(axis=0), values.any(axis=0).sum(axis=0)


def _readings(cells: object) -> list[Floats]:
    """Under each decimal mark. They differ only in cells such as 1,234."""
    column = as_column(cells, "a column")
    values, flags = read_cells(FORMATS[0], column)
    return [values, read_cells(FORMATS[1], column)[0] if (flags & AMBIGUOUS).any() else values]


def _has_numbers(cells: object) -> bool:
    return not np.isnan(read_cells(FORMATS[0], as_column(cells, "a column"))[0]).all()
