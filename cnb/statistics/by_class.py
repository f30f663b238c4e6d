"""A model's statistics as a whole: its classes, their weights, and its parts."""

import math
import reprlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cnb import limits
from cnb._core import counting
from cnb.arrays import Array, Floats, Indices
from cnb.data.labels import checked_weights, encode_labels, positions, unite_classes
from cnb.data.storage import Column
from cnb.data.tables import Table
from cnb.statistics.base import ColumnError, SufficientStatistic, remainder
from cnb.statistics.batch import Batch
from cnb.threads import spans

BATCH_ROWS = 2**20  # labels are encoded this many at a time, so memory does not grow with the rows


@dataclass(frozen=True)
class Statistics:
    """`classes` are sorted. Each has some weight, unless they were `declared`."""

    classes: Array
    class_count: Floats
    parts: tuple[Any, ...]
    declared: bool = False

    def plus(self, other: "Statistics") -> "Statistics":
        classes, left, right = self.classes, self, other
        if other.classes is not classes:
            classes = unite_classes(classes, other.classes)
            limits.check_classes(len(classes))
            left, right = self.for_classes(classes), other.for_classes(classes)
        class_count = check_overflow(left.class_count + right.class_count)
        parts = _each_part(left, right, lambda own, more: own.plus(more))
        return Statistics(classes, class_count, parts, self.declared or other.declared)

    def minus(self, other: "Statistics") -> "Statistics":
        classes = unite_classes(self.classes, other.classes)
        left, right = self.for_classes(classes), other.for_classes(classes)
        class_count = remainder(left.class_count, right.class_count)
        if (class_count < 0).any():
            k = int(class_count.argmin())
            raise ValueError(
                f"Cannot forget these rows: class {classes.tolist()[k]!r} has a weight of "
                f"{left.class_count[k]:g}, so taking {right.class_count[k]:g} makes it negative."
            )
        parts = _each_part(left, right, lambda own, less: own.minus(less, class_count == 0))
        return Statistics(classes, class_count, parts, self.declared).without_empty_classes()

    def declaring(self, classes: Array) -> "Statistics":
        """With exactly these sorted classes, for good."""
        stray = self.classes[(positions(classes, self.classes) < 0) & (self.class_count > 0)]
        if len(stray):
            raise ValueError(
                f"The label {stray.tolist()[0]!r} is not among the declared classes "
                f"{reprlib.repr(classes.tolist())}."
            )
        limits.check_classes(len(classes))
        return replace(self.for_classes(classes), declared=True)

    def for_classes(self, classes: Array) -> "Statistics":
        if classes is self.classes:
            return self
        if len(classes) == len(self.classes) and np.array_equal(classes, self.classes):
            return Statistics(classes, self.class_count, self.parts, self.declared)
        return self._pick(classes, positions(self.classes, classes))

    def without_empty_classes(self) -> "Statistics":
        if self.declared or np.count_nonzero(self.class_count) == len(self.classes):
            return self
        kept = np.flatnonzero(self.class_count)
        return self._pick(self.classes[kept], kept)

    def _pick(self, classes: Array, places: Indices) -> "Statistics":
        class_count = np.concatenate([self.class_count, [0.0]])[places]
        parts = tuple(part.for_classes(places) for part in self.parts)
        return Statistics(classes, class_count, parts, self.declared)


def _each_part(
    left: Statistics,
    right: Statistics,
    combine: Callable[[SufficientStatistic, SufficientStatistic], SufficientStatistic],
) -> tuple[SufficientStatistic, ...]:
    parts = []
    for number, (own, other) in enumerate(zip(left.parts, right.parts, strict=True)):
        try:
            parts.append(combine(own, other))
        except ColumnError as error:
            error.part = number
            raise
    return tuple(parts)


def check_overflow(class_count: Floats) -> Floats:
    if not class_count.max(initial=0) < math.ldexp(1, 990):
        raise ValueError("The sum of sample_weight is too large for float64.")
    return class_count


def gather(
    table: Table,
    labels: Column,
    weights: Column | None,
    count: Callable[[Batch], Sequence[SufficientStatistic]],
    n_jobs: int | None,
) -> Statistics | None:
    """The statistics of the labelled rows, as `count` makes them; None if no row has weight."""

    def of_rows(start: int, stop: int) -> Statistics | None:
        classes, codes = encode_labels(labels.slice(start, stop))
        limits.check_classes(len(classes))
        by_row = None if weights is None else checked_weights(weights.slice(start, stop))
        class_count = check_overflow(counting.class_weights(codes, by_row, len(classes)))
        if not np.count_nonzero(class_count):
            return None
        parts = count(Batch(table.slice(start, stop), codes, by_row, class_count, n_jobs))
        return Statistics(classes, class_count, tuple(parts)).without_empty_classes()

    total = None
    for span in spans(table.rows, BATCH_ROWS):
        if (more := of_rows(*span)) is not None:
            total = more if total is None else total.plus(more)
    return total
