"""NaiveBayes's smoothing of one column: each count is pulled toward a smooth guess.

Results are ratios: a class's share of rows in a bin or category, over all rows' share.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from cnb._core import density
from cnb.arrays import Codes, Floats

TINY = 1e-9


class Cells(NamedTuple):
    """Counts to be left out: the weight `taken[i]` of class `labels[i]` in bin `bins[i]`."""

    bins: Codes
    labels: Codes
    taken: Floats


NO_CELLS = Cells(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))


@dataclass(frozen=True)
class Smoother:
    """The guess weighs `strength` rows against a bin's own counts. Its `shape` is one of

    flat:   every class is like all classes together;
    kernel: neighbouring bins are alike, as far as `spread` of all the bins;
    bell:   each class is normal over the column's ranks. `spread` rows pull its variance toward
            that of the others.
    """

    shape: Literal["flat", "kernel", "bell"] = "flat"
    spread: float = 0.0
    strength: float = 1.0

    def ratios(self, counts: Floats) -> Floats:
        """By class and bin, as `counts` are."""
        sizes = counts.sum(axis=1, keepdims=True)
        in_bin = counts.sum(axis=0)
        own = np.where(sizes > TINY, counts * (sizes.sum() / np.maximum(sizes, TINY)), in_bin)
        guess, _ = self.guess(counts, NO_CELLS)
        return np.asarray((own + self.strength * guess) / (in_bin + self.strength))

    def guess(self, counts: Floats, cells: Cells) -> tuple[Floats, Floats]:
        """The guessed ratios, and each cell's own when it is left out."""
        ratios, held_out = np.empty(counts.shape), np.empty(len(cells.bins))
        if self.shape == "kernel":
            density.kernel_guess(counts, self.spread, *cells, ratios, held_out)
        elif self.shape == "bell":
            density.bell_guess(counts, self.spread, *cells, ratios, held_out)
        else:
            ratios[:] = held_out[:] = 1
        return ratios, held_out
