"""Finds a last row that only adds up the others, as spreadsheets have."""

from itertools import islice

import numpy as np

from cnb._core.parsing import AMBIGUOUS, CellFormat
from cnb.arrays import Floats
from cnb.cli.sources import FileChunk
from cnb.data.columns import as_column
from cnb.data.parser import read_cells

MAX_COLUMNS = 4  # enough to judge by
TOLERANCE = 1e-3  # the cells may have been rounded for display
FORMATS = CellFormat("number", (), ".", ","), CellFormat("number", (), ",", ".")


class Totals:
    """Sums some numeric columns under either decimal mark, and keeps the last row with numbers."""

    def __init__(self, skipped: int | None) -> None:
        self.skipped = skipped
        self.places: list[int] | None = None
        self.row, self.cells = -1, list[str]()

    def add(self, chunk: FileChunk) -> None:
        if self.places is None:
            places = (
                j
                for j, own in enumerate(chunk.columns)
                if j != self.skipped and _has_numbers(own[:16])
            )
            self.places = list(islice(places, MAX_COLUMNS))
            self.sums, self.terms, self.last = np.zeros((3, len(FORMATS), len(self.places)))
        if not self.places:
            return
        values = np.stack([_readings(chunk.columns[place]) for place in self.places], axis=1)
        values[np.isinf(values)] = np.nan
        with np.errstate(over="ignore", invalid="ignore"):
            self.sums += np.nansum(values, axis=2)
        self.terms += np.count_nonzero(np.nan_to_num(values), axis=2)
        if len(rows := np.flatnonzero(~np.isnan(values).all(axis=(0, 1)))):
            self.row, self.last = chunk.first + int(rows[-1]), values[:, :, rows[-1]]
            self.cells = [column[int(rows[-1])].as_py() for column in chunk.columns]

    def are_in_last_row(self, has_own_label: bool) -> bool:
        """One column of small numbers can add up by chance, so that alone is not enough."""
        if self.row < 3:
            return False
        with np.errstate(over="ignore", invalid="ignore"):
            fits = np.abs(self.sums - 2 * self.last) < TOLERANCE * np.abs(self.last)
        fitting = int(np.count_nonzero((fits & (self.terms > 3)).any(axis=0)))
        numbers = int(np.count_nonzero(np.nan_to_num(self.last).any(axis=0)))
        stands_out = has_own_label or "" in self.cells or (self.skipped is None and fitting > 1)
        return stands_out and 2 * fitting >= numbers and fitting > 0


def _readings(cells: object) -> list[Floats]:
    """Under each decimal mark. They differ only in cells such as 1,234."""
    column = as_column(cells, "a column")
    values, flags = read_cells(FORMATS[0], column)
    return [values, read_cells(FORMATS[1], column)[0] if (flags & AMBIGUOUS).any() else values]


def _has_numbers(cells: object) -> bool:
    return not np.isnan(read_cells(FORMATS[0], as_column(cells, "a column"))[0]).all()
