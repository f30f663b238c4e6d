"""A bounded sample of an input that comes in chunks, in any order, which keeps the rare classes.

Each row draws a random number. The sample has the rows with the lowest draws overall, and those
with the lowest in each class. So samples can be added up in any grouping, with the same result.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from cnb import limits
from cnb.arrays import Array, Codes, Floats, Indices
from cnb.data.coding import factorize
from cnb.data.labels import Labels, checked_weights, encode_labels, positions, unite_classes
from cnb.data.storage import ArrayColumn, Column
from cnb.data.tables import ColumnTable, Table
from cnb.training.sample import Sample, capacity, join


class Ceilings(NamedTuple):
    """By class, the draw above which a row can no longer enter a sample."""

    classes: Array
    draws: Floats


@dataclass(frozen=True)
class Reservoir:
    """The rows stay in the order of the input. It can be pickled."""

    sample: Sample
    draws: Floats

    @classmethod
    def of(
        cls,
        chunk: int,
        table: Table,
        labels: Column,
        weights: Column | None,
        ceilings: Ceilings | None = None,
    ) -> Self | None:
        """`chunk` is the chunk's number, which seeds its draws. None if no row can be chosen."""
        classes, codes = encode_labels(labels)
        limits.check_classes(len(classes))
        by_row = np.ones(table.rows) if weights is None else checked_weights(weights)
        rows = np.flatnonzero(by_row)
        draws = np.random.default_rng(chunk).random(len(rows))
        if ceilings is not None:
            highest = np.append(ceilings.draws, 1.0)[positions(ceilings.classes, classes)]
            hopeful = draws < highest[codes[rows]]
            rows, draws = rows[hopeful], draws[hopeful]
        if not len(rows):
            return None
        kept = _lowest(draws, codes[rows], capacity(table.n_features))
        rows = rows[kept]
        taken = table.take(rows)
        columns = [_detached(taken.column(j)) for j in range(table.n_features)]
        own = ArrayColumn(classes[codes[rows]], labels.what)
        return cls(
            Sample(ColumnTable(columns, len(rows), table.names), own, by_row[rows]), draws[kept]
        )

    def plus(self, other: Self) -> Self:
        """Both have their columns in the same order."""
        own, more = encode_labels(self.sample.labels), encode_labels(other.sample.labels)
        draws = np.concatenate([self.draws, other.draws])
        kept = _lowest(draws, _common_codes(own, more), capacity(self.sample.table.n_features))
        first, second = np.split(kept, [np.searchsorted(kept, len(self.draws))])
        both = [self.sample.take(first), other.sample.take(second - len(self.draws))]
        return type(self)(join([sample for sample in both if sample.table.rows]), draws[kept])

    def ceilings(self) -> Ceilings:
        """They spare later chunks the copying of rows that would be dropped. No result changes."""
        classes, codes = encode_labels(self.sample.labels)
        room, highest = capacity(self.sample.table.n_features), np.ones(len(classes))
        if len(self.draws) >= room:
            highest[:] = np.partition(self.draws, room - 1)[room - 1]
            np.maximum.at(highest, codes, self.draws)
            highest[np.bincount(codes) < _least_per_class(room, len(classes))] = 1
        return Ceilings(classes, highest)


def _least_per_class(room: int, classes: int) -> int:
    return max(2, room // (4 * classes))


def _common_codes(own: Labels, more: Labels) -> Codes:
    classes = unite_classes(own.classes, more.classes)
    limits.check_classes(len(classes))
    codes = [positions(classes, labels.classes)[labels.codes] for labels in (own, more)]
    return np.concatenate(codes).astype(np.int32)


def _lowest(draws: Floats, codes: Codes, room: int) -> Indices:
    if len(draws) <= room:
        return np.arange(len(draws))
    kept = draws <= np.partition(draws, room - 1)[room - 1]
    sizes = np.bincount(codes)
    least = _least_per_class(room, int(np.count_nonzero(sizes)))
    short = np.bincount(codes[kept], minlength=len(sizes)) < least
    rows = np.flatnonzero(short[codes])
    rows = rows[np.lexsort((draws[rows], codes[rows]))]
    ranks = np.arange(len(rows)) - np.searchsorted(codes[rows], codes[rows])
    kept[rows[ranks < least]] = True
    return np.flatnonzero(kept)


def _detached(column: Column) -> Column:
    """Without the chunk's dictionary, which may be large and may lie in another library."""
    if isinstance(column, ArrayColumn):
        return column
    codes, values = factorize(column)
    cells = np.fromiter([*values, None], object).take(codes, mode="wrap")
    return ArrayColumn(cells, column.what, kind=column.kind)
