"""Measurements that are normal within each class."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from cnb._core import leave_one_out
from cnb._core import smoothing as kernels
from cnb._core.online import LARGEST, OnlineMoments
from cnb.arrays import Array, Codes, Floats, Indices, Mask
from cnb.data.parameters import non_negative
from cnb.distributions.base import ColumnEstimate, Distribution, Hyperparameters
from cnb.distributions.bin_smoothing import TINY
from cnb.distributions.held_out import HeldOutTerm, Observations, SampledColumn, summed
from cnb.distributions.leave_one_out import LeaveOneOutScores
from cnb.distributions.quantiles import normal_scores, with_weights
from cnb.model.terms import Terms, quadratic
from cnb.serialization.fields import Fields
from cnb.serialization.values import Writer
from cnb.statistics.batch import Batch
from cnb.statistics.moments import Moments, count_moments


class GaussianEstimate(NamedTuple):
    """Means and variances by column and class. `added` is what a numeric var_smoothing added."""

    means: Floats
    variances: Floats
    varies: Mask
    added: float

    @classmethod
    def of(cls, moments: Moments, shares: Floats) -> Self:
        """With the classes once for each of several values of `variance_share`."""
        _, n_classes, n_features = moments.values.shape
        means, variances = np.empty((2, n_features, n_classes * len(shares)))
        varies = np.empty(n_features, np.bool_)
        added = kernels.gaussian_parameters(
            moments.values, shares, means, variances, varies.view(np.uint8)
        )
        if not added < math.inf:
            raise ValueError(f"var_smoothing={np.nanmax(shares):g} is too large for this data.")
        return cls(means, variances, varies, added)


class Gaussian(Distribution):
    kind, section = "gaussian", "moments"

    def count(self, batch: Batch) -> Moments:
        return count_moments(batch)

    def estimate(self, statistic: Moments, given: Hyperparameters) -> GaussianEstimate:
        return GaussianEstimate.of(statistic, np.array([given.var_smoothing]))

    def terms(self, estimate: GaussianEstimate, classes: Array) -> Terms:
        means, variances, varies, _ = estimate
        return quadratic(*kernels.normal_terms(means, variances, varies.view(np.uint8)))

    def online(
        self, statistic: Moments, given: Hyperparameters
    ) -> tuple[OnlineMoments, Moments] | None:
        if statistic.rounding_error is not None or not abs(statistic.values).max() < LARGEST:
            return None
        own = replace(statistic, values=statistic.values.copy())
        return OnlineMoments(own.values, given.var_smoothing), own

    def describe(self, statistic: Moments, estimate: GaussianEstimate) -> Iterator[ColumnEstimate]:
        tables = np.stack([estimate.means, np.sqrt(estimate.variances)], axis=1)
        z, names = normal_scores(tables.shape[2]), ("mean", "deviation")
        for table, present in zip(tables, statistic.values[0].T, strict=True):
            quantiles = with_weights(table[0] + z * table[1], present)
            yield ColumnEstimate("parameters", names, table, present.sum(), None, quantiles)

    def write(self, statistic: Moments, writer: Writer) -> dict[str, Any]:
        return statistic.write(writer)

    @classmethod
    def read(cls, fields: Fields, columns: Sequence[int], n_classes: int) -> tuple[Self, Moments]:
        return cls(columns), Moments.read(fields, n_classes, len(columns))

    def leave_one_out(
        self,
        scores: LeaveOneOutScores,
        statistic: Moments,
        estimate: GaussianEstimate,
        given: Hyperparameters,
    ) -> bool:
        model = leave_one_out.Gaussians(statistic.values, given.var_smoothing, estimate)
        scores.each_block(scores.batch, model.correct, scores.joint)
        return True

    @classmethod
    def held_out(cls, column: SampledColumn, seen: Observations) -> HeldOutTerm:
        present = column.codes >= 0
        labels, weights, taken = seen.labels, seen.weights * present, seen.taken * present
        x = np.where(present, column.values(), 0.0)
        x /= max(np.abs(x).max(), 1e-300)
        sizes = summed(labels, weights, seen.n_classes)
        means = summed(labels, weights * x, seen.n_classes) / np.maximum(sizes, TINY)
        gaps = x - means[labels]
        squares = summed(labels, weights * gaps**2, seen.n_classes)
        moments = Moments(np.stack([sizes, means, squares])[..., None], np.zeros(1))
        (mean,), (variance,), (varies,), _ = GaussianEstimate.of(moments, np.array([math.nan]))
        if not varies:
            return HeldOutTerm(np.zeros(len(x)), lambda rows, classes: 0.0 * rows * classes, 0.0)

        def term(gap: Floats, variance: Floats) -> Floats:
            return -0.5 * (gap**2 / variance + np.log(variance))

        def other(rows: Indices, classes: Codes) -> Floats:
            return term(x[rows] - mean[classes], variance[classes]) * present[rows]

        left = np.maximum(sizes[labels] - taken, TINY)
        stretch, whole = sizes[labels] / left, variance[labels]
        rest = (squares[labels] - taken * stretch * gaps**2) / left
        own = term(gaps * stretch, np.where(rest > 1e-6 * whole, rest, whole))
        return HeldOutTerm.of(own * present, other, seen)


def variance_share(var_smoothing: Any) -> float:
    """The number that `var_smoothing` gives, or NaN for "auto"."""
    if isinstance(var_smoothing, str) and var_smoothing == "auto":
        return math.nan
    return non_negative(var_smoothing, "var_smoothing, unless it is 'auto',")
