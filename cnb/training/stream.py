"""The rows that a young stream keeps, so that it can learn its plan again as it grows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cnb.arrays import Array
from cnb.data.coding import factorize
from cnb.data.labels import encode_labels, positions
from cnb.statistics.base import remainder
from cnb.training.repeats import grouped, row_keys
from cnb.training.sample import Sample, capacity, join

# Learning again at each growth by this factor costs a fixed multiple of learning once.
GROWTH = 1.125


@dataclass(frozen=True)
class WarmupBuffer:
    """Copies of every row so far. The plan was learnt when there were `planned_at`."""

    batches: tuple[Sample, ...]
    rows: int
    planned_at: int

    @classmethod
    def of(cls, sample: Sample) -> Self:
        rows = sample.table.rows
        return cls((_copied(sample),), rows, rows)

    @property
    def outgrown(self) -> bool:
        return self.rows >= GROWTH * self.planned_at

    def plus(self, sample: Sample) -> Self:
        batches = *self.batches, _copied(sample)
        return replace(self, batches=batches, rows=self.rows + sample.table.rows)

    def minus(self, sample: Sample) -> Self | None:
        """None if these rows are not among those kept, or are all of them."""
        both = join([*self.batches, sample])
        columns = [both.labels, *(both.table.column(j) for j in range(both.table.n_features))]
        groups, _ = grouped(row_keys([factorize(c).codes for c in columns], both.table.rows))
        own, count = groups[: self.rows], int(groups.max()) + 1
        weights = both.weights[: self.rows]
        kept = np.bincount(own, weights, count)
        removed = np.bincount(groups[self.rows :], sample.weights, count)
        left = remainder(kept.astype(np.float64), removed.astype(np.float64))
        if (left < 0).any() or not left.any():
            return None
        # Of identical rows, the earliest keep what weight is left.
        order = np.argsort(own, kind="stable")
        before = np.cumsum(weights[order]) - weights[order] - (np.cumsum(kept) - kept)[own[order]]
        weights = weights.copy()
        cut = np.clip(left[own[order]] - np.maximum(before, 0), 0, weights[order])
        weights[order] = np.where(removed[own[order]] > 0, cut, weights[order])
        rows = np.flatnonzero(weights)
        rest = both.take(rows)._replace(weights=weights[rows])
        return type(self)((rest,), len(rows), min(self.planned_at, len(rows)))


@dataclass(frozen=True)
class SingleClassWarmup:
    """A sample that filled with `rows` of one class, which say nothing of the columns' weights.

    The bins are fixed, since the rows that follow are only counted. The memory takes as many rows
    again from other classes, and the weights are learnt anew whenever those have doubled.
    """

    lone_class: Array
    rows: int

    def others(self, sample: Sample) -> Sample:
        classes, codes = encode_labels(sample.labels)
        return sample.take(np.flatnonzero((positions(self.lone_class, classes) < 0)[codes]))

    def is_over(self, memory: WarmupBuffer) -> bool:
        return memory.rows - self.rows >= capacity(memory.batches[0].table.n_features)

    def is_due(self, memory: WarmupBuffer) -> bool:
        return memory.rows - self.rows >= 2 * (memory.planned_at - self.rows)


def _copied(sample: Sample) -> Sample:
    """The user may fill the same arrays with the next batch."""
    return sample.take(np.arange(sample.table.rows))
