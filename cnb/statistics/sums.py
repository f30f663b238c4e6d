"""Statistics that are plain sums per class and column."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cnb import limits
from cnb._core import counting, sparse_counting
from cnb.arrays import Floats, Indices, Mask
from cnb.data.rules import BITS, COUNTS, Rule
from cnb.data.sparse import SparseTable
from cnb.serialization.fields import Fields
from cnb.serialization.values import Writer
from cnb.statistics.base import (
    ColumnError,
    SufficientStatistic,
    pick_classes,
    pick_columns,
    remainder,
    take_away,
)
from cnb.statistics.batch import Batch


@dataclass(frozen=True)
class Sums(SufficientStatistic):
    """`totals` is by field, class and column. Each counting function names its fields."""

    totals: Floats

    def for_classes(self, classes: Indices) -> Self:
        limits.check_table(len(classes), self.totals.shape[2], "columns")
        return type(self)(pick_classes(self.totals, classes))

    def for_columns(self, columns: Indices) -> Self:
        return type(self)(pick_columns(self.totals, columns))

    def plus(self, other: Self) -> Self:
        with np.errstate(over="ignore"):
            return type(self)(check_overflow(self.totals + other.totals))

    def minus(self, other: Self, emptied: Mask) -> Self:
        return type(self)(take_away(self.totals, other.totals, emptied))

    def minus_at_most(self, other: Self) -> Self:
        return type(self)(np.maximum(remainder(self.totals, other.totals), 0))

    def write(self, names: Sequence[str], writer: Writer) -> dict[str, Any]:
        return {name: writer.array(name, own) for name, own in zip(names, self.totals, strict=True)}

    @classmethod
    def read(cls, fields: Fields, names: Sequence[str], n_classes: int, n_features: int) -> Self:
        limits.check_table(n_classes, n_features, "columns")
        totals = [fields.floats(name, (n_classes, n_features)) for name in names]
        return cls(totals[0][None] if len(totals) == 1 else np.stack(totals))


def count_occurrences(batch: Batch) -> Sums:
    """One field: the sum of each column."""
    return Sums(_add_up(batch, COUNTS, fields=1))


def count_events(batch: Batch) -> Sums:
    """Two fields: the sum of each column, and the weight of the rows that have a value in it."""
    totals = _add_up(batch, COUNTS, fields=2)
    _missing_to_present(batch, totals[1])
    return Sums(totals)


def bit_rule(threshold: float | None) -> Rule:
    return BITS if threshold is None else Rule(threshold=float(threshold))


def count_bits(batch: Batch, threshold: float | None) -> Sums:
    """Two fields: the weight of the ones, and of the zeros. A one is a value above `threshold`."""
    if isinstance(batch.table, SparseTable) and threshold is not None and threshold < 0:
        raise ValueError("Cannot binarize a sparse matrix with a threshold below 0.")
    totals = _add_up(batch, bit_rule(threshold), fields=2)
    _missing_to_present(batch, totals[1])
    if batch.weights is None and threshold is not None:  # whole numbers, which subtract exactly
        totals[1] -= totals[0]
    else:
        totals[1] = np.maximum(remainder(totals[1], totals[0]), 0)
    return Sums(totals)


def _missing_to_present(batch: Batch, weights: Floats) -> None:
    everything = batch.class_count[:, None]
    if batch.weights is None:
        np.subtract(everything, weights, out=weights)
    else:
        weights[:] = remainder(np.broadcast_to(everything, weights.shape), weights)


def _add_up(batch: Batch, rule: Rule, fields: int) -> Floats:
    """Each column's sum and, as a second field, the weight of its missing cells."""
    shape = fields, len(batch.class_count), batch.table.n_features
    limits.check_table(*shape[1:], "columns")
    if isinstance(batch.table, SparseTable):
        if fields == 2:  # what counts rows must not meet one cell twice
            batch = batch.of(batch.table.without_repeats())
        totals = np.zeros(shape)
        if batch.add_sparse(
            lambda entries, rows: sparse_counting.add_totals(
                entries, rows, batch.labels, batch.weights, totals, rule
            )
        ):
            return check_overflow(totals)
    else:
        blocks = batch.add_dense(
            shape,
            lambda cells, labels, weights, sums, columns: counting.add_totals(
                cells, labels, weights, sums[:, :, columns.start : columns.stop], rule
            ),
        )
        if blocks is not None:
            with np.errstate(over="ignore"):
                return check_overflow(blocks[0] if len(blocks) == 1 else blocks.sum(axis=0))
    batch.table.check(rule)
    raise RuntimeError("X changed while it was being read.")


def check_overflow(totals: Floats) -> Floats:
    """Smoothing adds all of the sums together, which must not overflow."""
    if totals.size and not totals.max() < math.ldexp(1, 990):
        column = int(totals.argmax() % totals.shape[-1])
        raise ColumnError("The sum of {column} is too large for float64.", column)
    return totals
