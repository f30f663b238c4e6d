"""Chooses the covariance term's columns, transform and shrinkage, or leaves it out."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from cnb._core import covariance, covariance_likelihood
from cnb._core.dense_view import Matrix
from cnb.arrays import Array, Floats
from cnb.distributions.covariance import MAX_KNOTS, MIN_VARIANCE, Covariance, Scatter
from cnb.distributions.held_out import LARGEST_TERM, Observations, SampledColumn
from cnb.model.covariance_term import MAX_COLUMNS
from cnb.threads import run_blocks
from cnb.training.candidates import Candidate
from cnb.training.newton import Solution
from cnb.training.significance import correlated_columns, least_gain
from cnb.training.stagewise import Stagewise

N_FOLDS = 5
MAX_PRODUCTS = 2**18  # classes times columns squared, which bounds the time to score a row
# The pooling, in mean sizes of a class, and the ridge. The first also decides the transform.
SHRINKAGES = [(0.25, 0.1), (0.02, 0.01), (0.25, 0.01), (1.5, 0.1), (100.0, 0.03)]


class Trial(NamedTuple):
    distribution: Covariance
    margins: Array
    solution: Solution


def add_covariance(
    candidates: Sequence[Candidate], seen: Observations, fit: Stagewise, n_passed_over: int | None
) -> Covariance | None:
    """Adds it to the fit if it gains enough.

    The most telling candidates come first, and so many other columns were passed over for them.
    With None, the user chose them, and all are kept.
    """
    is_given = n_passed_over is None
    usable = [own for own in candidates if own.numbers is not None]
    most = len(usable) if is_given else min(MAX_COLUMNS, math.isqrt(MAX_PRODUCTS // seen.n_classes))
    columns = {
        own.column: own.numbers
        for own in sorted(usable[:most], key=lambda own: own.column)
        if own.numbers is not None
    }
    if len(columns) < 2:
        return None
    ranked = HeldOutCovariance(columns, seen, fit, by_rank=True)
    if not is_given and len(kept := ranked.correlated_columns()) < len(columns):
        if not kept:
            return None
        columns = {j: columns[j] for j in kept}
        ranked = HeldOutCovariance(columns, seen, fit, by_rank=True)
    # Picking the most telling of many columns on these same rows is lucky too.
    n_picked, n_offered = min(len(usable), most), len(usable) + (n_passed_over or 0)
    luck = math.log(math.comb(n_offered, n_picked))
    are_telling = sum(own.is_telling for own in usable if own.column in columns) > 1
    least = -math.inf if is_given else least_gain(2, are_telling) + luck

    transforms = [ranked, HeldOutCovariance(columns, seen, fit, by_rank=False)]
    trials = [own.trial(*SHRINKAGES[0], np.array([0.0, 1.0])) for own in transforms]
    best, chosen = min(zip(trials, transforms, strict=True), key=lambda own: own[0].solution.loss)
    if fit.current.loss - best.solution.loss < least / 4:
        return None
    trials = [chosen.trial(*own, best.solution.point) for own in SHRINKAGES[1:]]
    best = min([best, *trials], key=lambda own: own.solution.loss)
    if (gain := fit.current.loss - best.solution.loss) <= least:
        return None
    fit.add(best.margins, best.solution, 0 if is_given else least / gain, best.solution.point[1])
    before = fit.offsets
    fit.refit()
    # The offsets that it needs become part of it, or they would pull rows whose cells are missing.
    present = np.sum([own.codes.take(fit.softmax.rows) >= 0 for own in columns.values()], axis=0)
    offsets = fit.absorb_offsets(fit.offsets - before, present)
    return replace(best.distribution, classes=seen.classes, offsets=offsets)


class HeldOutCovariance:
    """The scatter of some transformed columns, outside each fold and last in all."""

    def __init__(
        self, columns: dict[int, SampledColumn], seen: Observations, fit: Stagewise, by_rank: bool
    ) -> None:
        lines = [transform(own, seen.weights, by_rank) for own in columns.values()]
        knots, slopes = (np.array(own) for own in zip(*lines, strict=True))
        self.distribution, self.fit = Covariance(tuple(columns), knots, slopes), fit
        self.class_size = float(seen.weights.sum()) / seen.n_classes
        values, folds = np.array([own.values() for own in columns.values()]), seen.folds % N_FOLDS
        sums = np.zeros((N_FOLDS + 1, seen.n_classes, self.distribution.n_sums))
        places, flat = folds * seen.n_classes + seen.labels, sums.reshape(-1, sums.shape[2])
        covariance.add_products(knots, slopes, Matrix(values.T), places, seen.weights, flat)
        self.scatter = Scatter.of(np.subtract(sums.sum(axis=0), sums, out=sums), len(columns))
        judged = fit.softmax.rows
        self.places = [np.flatnonzero(folds[judged] == fold) for fold in range(N_FOLDS)]
        self.rows = [Matrix(values.take(judged[own], axis=1).T) for own in self.places]
        self.votes_share = float(seen.votes.sum() / seen.weights.sum())

    def correlated_columns(self) -> list[int]:
        """Those that vary with another within the classes. The rest have terms of their own."""
        _, products, weights = (own[-1] for own in self.scatter)
        weights = np.broadcast_to(weights, products.shape)
        covariances = np.triu(products) / np.maximum(weights, 1)
        deviations = np.sqrt(covariances.diagonal(0, 1, 2).clip(0) + MIN_VARIANCE)
        correlations = np.triu(covariances / deviations[:, :, None] / deviations[:, None], 1)
        sizes = np.maximum(weights * self.votes_share - 1, 0)
        return list(compress(self.distribution.columns, correlated_columns(correlations, sizes)))

    def trial(self, pooling: float, ridge: float, start: Floats) -> Trial:
        own = replace(self.distribution, pooling=max(pooling * self.class_size, 1), ridge=ridge)
        softmax, (_, n_classes, d) = self.fit.softmax, self.scatter.means.shape
        scores = np.empty((len(softmax.rows), n_classes), np.float32)

        def score(fold: int) -> None:
            scatter = Scatter(*(table[fold] for table in self.scatter))
            term = own.term(scatter.means, *scatter.whitened(own.pooling, ridge))
            scores[self.places[fold]] = covariance_likelihood.score(term, self.rows[fold]).T

        is_large = (scores.size + n_classes * 8 * d) * d * d > 2**23
        run_blocks(score, range(N_FOLDS), self.fit.n_jobs if is_large else 1)
        margins = softmax.margins_of(scores).clip(-10 * LARGEST_TERM, 10 * LARGEST_TERM)
        return Trial(own, margins, self.fit.in_part_instead(margins, start))


def transform(column: SampledColumn, weights: Floats, by_rank: bool) -> tuple[Floats, Floats]:
    """Knots and slopes that give a variance of 1 and, if `by_rank`, a roughly normal shape."""
    assert column.numbers is not None
    is_finite = np.isfinite(column.numbers)
    numbers = column.numbers[is_finite]
    shares = column.totals(weights)[is_finite] + 1e-9
    total, shares = shares.sum(), shares / shares.sum()
    knots, heights = numbers[[0, -1]], np.array([0.0, 1.0])
    if by_rank:
        # Tukey's approximation to the normal quantile, up to its scale.
        ranks = (shares.cumsum() - shares / 2).clip(0.5 / (total + 2), 1 - 0.5 / (total + 2))
        normal = ranks**0.14 - (1 - ranks) ** 0.14
        at = normal.searchsorted(np.linspace(normal[0], normal[-1], MAX_KNOTS) - 1e-9)
        knots, heights = numbers[at], normal[at]
    scaled = np.interp(numbers, knots, heights)
    deviation = math.sqrt(shares @ (scaled - shares @ scaled) ** 2) + 1e-5
    widths = knots[1:] - knots[:-1]
    return knots, (heights[1:] - heights[:-1]) / np.where(widths > 0, widths, 1) / deviation
