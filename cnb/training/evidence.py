"""What each column says about each sampled row, had the model not seen that row."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cnb.arrays import Array, Codes, Floats, Indices
from cnb.distributions.bin_smoothing import TINY
from cnb.distributions.formulas import Gaussians
from cnb.statistics.moments import Moments

MAX_SCORED_CELLS = 2**17


class Observed(NamedTuple):
    """Distinct rows: their classes, their weights, and the weight that is left out with each."""

    labels: Codes
    weights: Floats
    taken: Floats
    classes: int


@dataclass(frozen=True)
class Evidence:
    """Log terms, up to a constant per row. A missing cell's are all 0.

    `own` has each row's term for its own class, with the row left out. `other(rows, classes)`
    has the terms for other classes, and broadcasts. `gain` is how much better than the priors the
    column alone predicts the rows, in nats.
    """

    own: Floats
    other: Callable[[Indices, Codes], Floats]
    gain: float


def summed(groups: Array, weights: Floats, size: int = 0) -> Floats:
    """The weight in each group, for `size` groups or more."""
    return np.bincount(groups, weights, size).astype(np.float64, copy=False)


def gaussian_evidence(values: Floats, seen: Observed) -> Evidence:
    """`values` has NaN for a missing cell."""
    present = ~np.isnan(values)
    labels, weights, taken = seen.labels, seen.weights * present, seen.taken * present
    x = np.where(present, values, 0.0)
    x /= max(np.abs(x).max(), 1e-300)
    sizes = summed(labels, weights, seen.classes)
    means = summed(labels, weights * x, seen.classes) / np.maximum(sizes, TINY)
    gaps = x - means[labels]
    squares = summed(labels, weights * gaps**2, seen.classes)
    fit = Gaussians.of(Moments(np.stack([sizes, means, squares])[..., None], np.zeros(1)))
    if not fit.varies[0]:
        return Evidence(np.zeros(len(x)), lambda rows, classes: 0.0 * rows * classes, 0.0)

    def term(gap: Floats, variance: Floats) -> Floats:
        return -0.5 * (gap**2 / variance + np.log(variance))

    def other(rows: Indices, classes: Codes) -> Floats:
        return term(x[rows] - fit.means[0, classes], fit.variances[0, classes]) * present[rows]

    left = np.maximum(sizes[labels] - taken, TINY)
    stretch = sizes[labels] / left
    variance = (squares[labels] - taken * stretch * gaps**2) / left
    whole = fit.variances[0, labels]
    own = term(gaps * stretch, np.where(variance > 1e-6 * whole, variance, whole))
    return with_gain(own * present, other, seen)


def poisson_evidence(values: Floats, seen: Observed) -> Evidence:
    present = ~np.isnan(values)
    labels, weights, taken = seen.labels, seen.weights * present, seen.taken * present
    x = np.where(present, values, 0.0)
    sizes = summed(labels, weights, seen.classes)
    sums = summed(labels, weights * x, seen.classes)

    def rate(total: Floats, size: Floats) -> Floats:
        pooled = (sums.sum() + 1) / max(sizes.sum(), TINY)
        own = (np.maximum(total, 0) + 1) / np.maximum(size, TINY)
        return np.asarray(np.where(size > TINY, own, pooled))

    rates, own_rates = rate(sums, sizes), rate(sums[labels] - taken * x, sizes[labels] - taken)

    def other(rows: Indices, classes: Codes) -> Floats:
        return np.asarray(x[rows] * np.log(rates)[classes] - rates[classes] * present[rows])

    return with_gain(x * np.log(own_rates) - own_rates * present, other, seen)


def with_gain(own: Floats, other: Callable[[Indices, Codes], Floats], seen: Observed) -> Evidence:
    step = 1 + len(own) * seen.classes // MAX_SCORED_CELLS
    rows = np.arange(0, len(own), step)
    terms = other(rows, np.arange(seen.classes, dtype=np.int32)[:, None])
    terms[seen.labels[rows], np.arange(len(rows))] = own[rows]
    shares = summed(seen.labels, seen.weights, seen.classes) / seen.weights.sum()
    # One wild row must not hide what the column says about all the others.
    odds = (shares[:, None] * np.exp(np.minimum(terms - own[rows], 5.0))).sum(axis=0)
    return Evidence(own, other, -step * float((seen.weights[rows] * np.log(odds)).sum()))
