"""NaiveBayes's smoothing of one column: each count is pulled toward a smooth prior.

Results are ratios: a class's share of rows in a bin or category, over all rows' share.
"""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from cnb._core import density
from cnb.arrays import Codes, Floats
from cnb.serialization.fields import LARGEST_FACTOR, Fields

TINY = 1e-9


class HeldOutCounts(NamedTuple):
    """Counts to be left out: the weight `taken[i]` of class `labels[i]` in bin `bins[i]`."""

    bins: Codes
    labels: Codes
    taken: Floats


NOTHING_HELD_OUT = HeldOutCounts(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))


@dataclass(frozen=True)
class Smoother:
    """The `prior` weighs `prior_strength` rows against a bin's own counts. It is one of

    flat:          every class is like all classes together;
    kernel:        neighbouring bins are alike, as far as `bandwidth` of all the bins;
    rank_gaussian: each class is normal over the column's ranks. `bandwidth` rows pull its variance
                   toward that of the others.
    """

    prior: Literal["flat", "kernel", "rank_gaussian"] = "flat"
    bandwidth: float = 0.0
    prior_strength: float = 1.0

    def ratios(self, counts: Floats) -> Floats:
        """By class and bin, as `counts` are."""
        sizes = counts.sum(axis=1, keepdims=True)
        in_bin = counts.sum(axis=0)
        own = np.where(sizes > TINY, counts * (sizes.sum() / np.maximum(sizes, TINY)), in_bin)
        prior, _ = self.prior_ratios(counts, NOTHING_HELD_OUT)
        return np.asarray((own + self.prior_strength * prior) / (in_bin + self.prior_strength))

    def prior_ratios(self, counts: Floats, cells: HeldOutCounts) -> tuple[Floats, Floats]:
        """The prior's ratios, and each cell's own when it is left out."""
        ratios, held_out = np.empty(counts.shape), np.empty(len(cells.bins))
        if self.prior == "kernel":
            density.kernel_guess(counts, self.bandwidth, *cells, ratios, held_out)
        elif self.prior == "rank_gaussian" and counts.shape[1] > 1:
            density.bell_guess(counts, self.bandwidth, *cells, ratios, held_out)
        else:
            ratios[:] = held_out[:] = 1
        return ratios, held_out

    def write(self) -> dict[str, Any]:
        return vars(self).copy()

    @classmethod
    def read(cls, fields: Fields, ordered: bool) -> Self:
        priors: Any = ("flat", "kernel", "rank_gaussian") if ordered else ("flat",)
        prior = fields.choice("prior", priors)
        bandwidth = fields.number("bandwidth", 0 if prior == "flat" else 1e-9, LARGEST_FACTOR)
        return cls(prior, bandwidth, fields.number("prior_strength", 1e-9, LARGEST_FACTOR))
