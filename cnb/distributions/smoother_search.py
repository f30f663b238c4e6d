"""Chooses each column's smoother by how well it predicts the labels of rows left out."""

from collections.abc import Sequence

import numpy as np

from cnb.arrays import Codes, Floats, Indices
from cnb.distributions.bin_smoothing import TINY, HeldOutCounts, Smoother
from cnb.distributions.held_out import HeldOutTerm, Observations, summed

# Each prior with its handicap in nats: the more it can bend, the better it must do to be chosen.
PRIORS = {
    Smoother("kernel", 0.005): 2.6,
    Smoother("kernel", 0.01): 2.4,
    Smoother("kernel", 0.02): 2.1,
    Smoother("kernel", 0.04): 1.7,
    Smoother("kernel", 0.08): 1.2,
    Smoother("kernel", 0.16): 0.6,
    Smoother("kernel", 0.32): 0.0,
    Smoother("rank_gaussian", 10.0): 0.0,
    Smoother("rank_gaussian", 1e5): 0.0,
}
# A weak prior lets single values stand out, such as a fee that only one class pays.
STRENGTHS = {2000.0: 0.0, 16.0: 3.0}
FLAT = {Smoother(): 0.0}
FLAT_STRENGTHS = {1.0: 0.0, 4.0: 0.0, 16.0: 0.0}
# For a sample with one class, which cannot choose.
UNTRIED = Smoother("kernel", 0.04, 16.0)


class SmootherSearch:
    """One column's counts, and how each smoother does on them. Missing cells have the bin -1."""

    def __init__(
        self, bins: Codes, size: int, ordered: bool, seen: Observations, odd: Indices
    ) -> None:
        """`odd` are the rows that take out a weight other than 1."""
        self.bins, self.seen, self.odd = bins, seen, odd[bins[odd] >= 0]
        self.ordered = ordered and size > 2
        self.priors, self.strengths = (
            (PRIORS, STRENGTHS) if self.ordered else (FLAT, FLAT_STRENGTHS)
        )
        slots = self._slots(size)
        shape = seen.n_classes, size + 1
        totals = summed(slots, seen.weights, shape[0] * shape[1])
        self.counts = np.ascontiguousarray(totals.reshape(shape)[:, 1:])

        # Rows that share a count and take 1 from it are tried once for all.
        totals -= summed(slots[odd], seen.weights[odd], len(totals))
        totals[:: size + 1] = 0
        self.shared = np.flatnonzero(totals > 0.5)
        labels, places = np.divmod(np.concatenate([self.shared, slots[self.odd]]), size + 1)
        taken = np.concatenate([np.ones(len(self.shared)), seen.taken[self.odd]])
        self.cells = HeldOutCounts((places - 1).astype(np.int32), labels.astype(np.int32), taken)
        self.mass = np.concatenate([totals[self.shared], seen.weights[self.odd]])

        priors = [prior.prior_ratios(self.counts, self.cells)[1] for prior in self.priors]
        ratios = self._left_out_ratios(
            np.array(priors)[:, None], np.array([*self.strengths])[:, None]
        )
        handicaps = np.add.outer([*self.priors.values()], [*self.strengths.values()])
        self.scores = ((np.log(ratios) * self.mass).sum(axis=2) - handicaps).ravel()

    def smoother(self, choice: int) -> Smoother:
        prior, strength = divmod(choice, len(self.strengths))
        chosen = [*self.priors][prior]
        if self.ordered and self.seen.n_classes < 2:
            return UNTRIED
        return Smoother(chosen.prior, chosen.bandwidth, [*self.strengths][strength])

    def held_out(self, choice: int) -> HeldOutTerm:
        smoother, (bins, labels, taken) = self.smoother(choice), self.cells
        ratios = smoother.ratios(self.counts)
        own = self._left_out_ratios(
            smoother.prior_ratios(self.counts, self.cells)[1], smoother.prior_strength
        )
        # The other classes share what probability the row's own class leaves them.
        sizes = self.counts.sum(axis=1)
        size, total = sizes[labels], max(sizes.sum(), TINY)
        share = np.maximum(size - taken, 0) / np.maximum(total - taken, TINY)
        others = (sizes[:, None] * ratios).sum(axis=0)[bins] - size * ratios[labels, bins]
        scale = np.maximum(others, TINY) / np.maximum(total - size, TINY)
        scale *= np.maximum(1 - share, TINY) / np.maximum(1 - share * own, TINY)
        terms = np.log(own * np.where(total - size > 1e-6, scale, 1.0))

        table = np.zeros((len(sizes), ratios.shape[1] + 1))
        table.ravel()[self.shared] = terms[: len(self.shared)]
        by_row = table.take(self._slots(ratios.shape[1]))
        by_row[self.odd] = terms[len(self.shared) :]
        np.log(ratios, out=table[:, 1:])
        codes, line = self.bins + 1, np.intp(table.shape[1])
        return HeldOutTerm(
            by_row,
            lambda rows, classes: table.take(classes * line + codes.take(rows)),
            float(self.scores[choice]),
        )

    def _slots(self, size: int) -> Indices:
        """Each row's place in a table by class and bin, where missing cells come first."""
        return self.seen.labels * np.intp(size + 1) + (self.bins + 1)

    def _left_out_ratios(self, prior: Floats, strength: Floats | float) -> Floats:
        """`Smoother.ratios` at each cell, once it is left out."""
        (bins, labels, taken), counts = self.cells, self.counts
        sizes = counts.sum(axis=1)
        in_bin, size = np.maximum(counts.sum(axis=0)[bins] - taken, 0), sizes[labels] - taken
        own = np.maximum(counts[labels, bins] - taken, 0) * (sizes.sum() - taken)
        own = np.where(size > TINY, own / np.maximum(size, TINY), in_bin)
        return np.asarray((own + strength * prior) / (in_bin + strength))


def choose(searches: Sequence[SmootherSearch]) -> list[int]:
    """Each search's best smoother. A column with little to go on follows the others."""
    ordered = np.array([search.scores for search in searches if search.ordered])
    favour = np.ones(len(PRIORS) * len(STRENGTHS))
    if len(ordered):
        likelihoods = np.exp(ordered - ordered.max(axis=1, keepdims=True))
        for _ in range(20):
            votes = likelihoods * favour
            favour = 1 + (votes / votes.sum(axis=1, keepdims=True)).sum(axis=0)
    # Rounding keeps the last digit from deciding a tie.
    return [
        int(np.round(search.scores + (np.log(favour) if search.ordered else 0), 6).argmax())
        for search in searches
    ]
