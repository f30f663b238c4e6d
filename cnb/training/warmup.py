"""The start of a stream, during which the learnt parts are chosen again as the rows grow."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cnb.statistics.sample import Sample

# Learning again at each growth by this factor costs a fixed multiple of learning once.
GROWTH = 1.125


@dataclass(frozen=True)
class Warmup:
    """The sample so far, which stays in memory: it is never saved or pickled with a model.

    Size is the geometric mean over the classes, so that a rare or late class soon counts.
    """

    sample: Sample
    learnt_at: float = -math.inf

    @property
    def is_due(self) -> bool:
        change = abs(self._log_size - self.learnt_at)
        return change >= len(self.sample.classes) * math.log(GROWTH)

    def plus(self, more: Sample) -> Self:
        return replace(self, sample=self.sample.plus(more))

    def minus(self, less: Sample) -> Self:
        return replace(self, sample=self.sample.minus(less))

    def renewed(self) -> Self | None:
        """After learning from the sample. None once it is full, and not of one class alone."""
        seen, capacity = self.sample.seen, self.sample.capacity
        room = max(capacity.rows, capacity.shared_rows)
        if seen.sum() >= room and seen.sum() - seen.max() >= room / 2:
            return None
        return replace(self, learnt_at=self._log_size)

    @property
    def _log_size(self) -> float:
        return float(np.log1p(self.sample.seen).sum())
