"""A bounded, seeded sample of labelled rows that keeps the rare classes."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cnb import limits
from cnb._core import sparse_counting
from cnb.arrays import Floats, Indices
from cnb.data.categories import NUMERIC_TYPES
from cnb.data.coding import factorize
from cnb.data.labels import checked_weights, encode_labels
from cnb.data.storage import ArrayColumn, Column
from cnb.data.tables import ColumnTable, Table
from cnb.statistics.by_class import BATCH_ROWS
from cnb.threads import spans

MAX_ROWS, MIN_ROWS, MAX_CELLS = 50_000, 2_000, 2**21


class Sample(NamedTuple):
    """Rows with weights above 0."""

    table: Table
    labels: Column
    weights: Floats

    def take(self, rows: Indices) -> "Sample":
        return Sample(self.table.take(rows), self.labels.take(rows), self.weights[rows])


def capacity(n_features: int) -> int:
    """How many rows a sample takes, before the extra ones of rare classes."""
    return min(max(MAX_CELLS // n_features, MIN_ROWS), MAX_ROWS)


def draw(table: Table, labels: Column, weights: Column | None) -> Sample:
    """All the rows, not copied, if there is room for them."""
    if weights is None and table.rows <= capacity(table.n_features):
        return Sample(table, labels, np.ones(table.rows))
    rng, batches = np.random.default_rng(0), spans(table.rows, BATCH_ROWS)

    def counted(start: int, stop: int) -> Indices | None:
        if weights is None:
            return None
        return np.flatnonzero(checked_weights(weights.slice(start, stop)))

    total = sum(b - a if (own := counted(a, b)) is None else len(own) for a, b in batches)
    share = min(1.0, capacity(table.n_features) / max(total, 1))
    chosen = [np.empty(0, np.intp)]
    for start, stop in batches:
        classes, codes = encode_labels(labels.slice(start, stop))
        limits.check_classes(len(classes))
        kept = counted(start, stop)
        codes = codes if kept is None else codes[kept]
        order, starts = sparse_counting.rows_by_class(codes, len(classes))
        least = max(2, int(share * len(codes) / (4 * len(classes))))
        for first, last in pairwise(starts[: len(classes) + 1].tolist()):
            size = min(last - first, max(least, round(share * (last - first))))
            rows = order[first + rng.choice(last - first, size, replace=False, shuffle=False)]
            chosen.append(np.intp(start) + (rows if kept is None else kept[rows]))
    rows = np.sort(np.concatenate(chosen))
    by_row = np.ones(len(rows)) if weights is None else checked_weights(weights.take(rows))
    return Sample(table.take(rows), labels.take(rows), by_row)


def join(samples: Sequence[Sample]) -> Sample:
    """One sample after another. Their columns are in the same order."""
    if len(samples) == 1:
        return samples[0]
    tables, labels, weights = zip(*samples, strict=True)
    columns = [_joined([table.column(j) for table in tables]) for j in range(tables[0].n_features)]
    table = ColumnTable(columns, len(columns[0]), tables[0].names)
    return Sample(table, _joined(labels), np.concatenate(weights))


def _joined(columns: Sequence[Column]) -> Column:
    what, kinds = columns[0].what, {column.kind for column in columns}
    arrays = [c for c in columns if isinstance(c, ArrayColumn) and c.missing is None]
    if len(arrays) == len(columns) and len({c.values.dtype.char for c in arrays}) == 1:
        kind = kinds.pop() if len(kinds) == 1 else None
        return ArrayColumn(np.concatenate([c.values for c in arrays]), what, kind=kind)
    if "number" in kinds and kinds <= set(NUMERIC_TYPES):
        return ArrayColumn(np.concatenate([column.numbers() for column in columns]), what)
    parts = []
    for column in columns:
        codes, values = factorize(column)
        parts.append(np.fromiter([*values, None], object).take(codes, mode="wrap"))
    declared = "categorical" in kinds
    return ArrayColumn(np.concatenate(parts), what, kind="categorical" if declared else None)
