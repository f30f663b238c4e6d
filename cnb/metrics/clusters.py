"""Intervals for rows that come in groups, such as the visits of one patient.

By Korn and Graubard's method: the interval for independent rows, of as many as these are worth.
"""

from typing import NamedTuple

import numpy as np

from cnb.arrays import Array, Floats
from cnb.metrics.formulas import Outcomes
from cnb.metrics.intervals import critical_value


class Clusters(NamedTuple):
    """Each row's group and weight, and its actual and its predicted class, as positions."""

    groups: Array
    weights: Floats
    actual: Array
    predicted: Array

    def design_effect(self, influence: Floats, confidence: float) -> float:
        """How many rows are worth one independent row, to a statistic with this influence."""
        counted, weighted = self.weights * (influence != 0), self.weights * influence
        sizes, totals = (np.bincount(self.groups, own) for own in (counted, weighted))
        if (dof := int(np.count_nonzero(sizes)) - 1) < 1:
            return max(float(sizes.sum()), 1.0)
        # A few errors cannot show how they cluster, so one more is taken to fill its group.
        extra, size = np.max(influence[counted > 0] ** 2), sizes @ sizes / sizes.sum()
        ratio = (totals @ totals * (dof + 1) / dof + size * extra) / (weighted @ influence + extra)
        z = critical_value(confidence)
        return max(float(ratio) * (_student(z, dof) / z) ** 2, 1.0)

    def interval(
        self, counts: Outcomes, metric: str, confidence: float, index: int | None
    ) -> tuple[float, float]:
        """For a metric of the class at `index`, or with None for one of all classes."""
        effect = self.design_effect(self._influence(counts, metric, index), confidence)
        fewer = Outcomes(*(own / effect for own in (counts.tp, counts.fp, counts.fn, counts.tn)))
        low, high = (end[index].item() for end in fewer._interval(metric, confidence))
        return low, high

    def _influence(self, counts: Outcomes, metric: str, index: int | None) -> Floats:
        """With half a row more of each outcome, so that a share of 0 or 1 depends on its rows."""
        actual, predicted = self.actual, self.predicted
        if index is None:
            hits, rows = counts.tp[actual], counts.support[actual]
            if metric == "accuracy":
                hits, rows = counts.tp.sum(), counts.support.sum()
            return np.asarray(((actual == predicted) - (hits + 0.5) / (rows + 1)) / (rows + 1))
        cells = np.array([own[index] for own in (counts.tp, counts.fp, counts.fn, counts.tn)]) + 0.5
        *with_one_more, value = getattr(Outcomes(*(cells[:, None] + np.eye(4, 5))), metric)
        outcomes = 2 * (predicted != index) + (actual != index)
        return np.asarray(np.take(with_one_more, outcomes) - value)


def _student(z: float, dof: int) -> float:
    """The quantile of Student's t where the normal's is z, by Fisher's expansion."""
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
    )
    return z + sum(term / dof**power for power, term in enumerate(terms, 1))
