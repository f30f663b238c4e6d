"""Each distribution's way from statistics to log terms. Every model is built from these."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cnb._core import smoothing as kernels
from cnb.arrays import Floats, Mask
from cnb.data.categories import Categories
from cnb.data.rules import COUNTS, Rule
from cnb.distributions.additive_smoothing import Smoothing, log_shares, non_negative
from cnb.model.terms import Terms, linear, lookup, quadratic
from cnb.statistics.category_counts import CategoryCounts
from cnb.statistics.moments import Moments
from cnb.statistics.sums import Sums


@dataclass(frozen=True)
class Gaussians:
    """Means and variances by column and class. `added` is what a numeric var_smoothing added."""

    means: Floats
    variances: Floats
    varies: Mask
    added: float

    @classmethod
    def of(cls, moments: Moments, var_smoothing: Any = "auto") -> "Gaussians":
        return cls.stacked(moments, np.array([variance_share(var_smoothing)]))

    @classmethod
    def stacked(cls, moments: Moments, shares: Floats) -> "Gaussians":
        """With the classes once for each of several values of `variance_share`."""
        _, classes, n_features = moments.values.shape
        means, variances = np.empty((2, n_features, classes * len(shares)))
        varies = np.empty(n_features, np.bool_)
        added = kernels.gaussian_parameters(
            moments.values, shares, means, variances, varies.view(np.uint8)
        )
        if not added < math.inf:
            raise ValueError(f"var_smoothing={np.nanmax(shares):g} is too large for this data.")
        return cls(means, variances, varies, added)

    def terms(self) -> Terms:
        """A column that is constant overall is no evidence."""
        if np.count_nonzero(self.varies) == len(self.varies):
            return _normal_terms(self.means, self.variances)
        used = self.varies[:, None]
        terms = _normal_terms(np.where(used, self.means, 0.0), np.where(used, self.variances, 1.0))
        return terms.times(self.varies.astype(np.float64))


def _normal_terms(means: Floats, variances: Floats) -> Terms:
    base = -0.5 * (kernels.logarithms(variances) + math.log(2 * math.pi))
    return quadratic(means, np.sqrt(0.5 / variances), base)


def variance_share(var_smoothing: Any) -> float:
    """The number that `var_smoothing` gives, or NaN for "auto"."""
    if isinstance(var_smoothing, str) and var_smoothing == "auto":
        return math.nan
    return non_negative(var_smoothing, "var_smoothing, unless it is 'auto',")


def multinomial_logs(counts: Floats, smoothing: Smoothing) -> Floats:
    """Log probabilities by column and class, from counts by class and column."""
    starts = np.array([0, counts.shape[1]], np.intp)
    return log_shares(counts, starts, smoothing.across_columns(counts), pool_empty=False)


def complement_weights(counts: Floats, smoothing: Smoothing, norm: bool) -> Floats:
    """Weights by column and class: Rennie et al., "Tackling the Poor Assumptions of Naive Bayes
    Text Classifiers", ICML 2003."""
    starts = np.array([0, counts.shape[1]], np.intp)
    others = counts.sum(axis=0) - counts
    logs = log_shares(others, starts, smoothing.across_columns(counts), pool_empty=False)
    if not norm:
        return np.negative(logs, out=logs)
    total = logs.sum(axis=0, where=np.isfinite(logs))
    return np.asarray(logs / np.where(total < 0, total, -1.0))


def count_terms(table: Floats) -> Terms:
    """For the multinomial and complement models."""
    return linear(table, None, COUNTS)


def bernoulli_logs(bits: Sums, smoothing: Smoothing) -> Floats:
    """Log probabilities by column, [one, zero] and class."""
    _, classes, n_features = bits.totals.shape
    counts = np.stack(list(bits.totals), axis=2).reshape(classes, 2 * n_features)
    starts = np.arange(0, 2 * n_features + 1, 2, dtype=np.intp)
    pseudo = smoothing.within_columns(counts, starts, smoothing.given_bits(n_features))
    return log_shares(counts, starts, pseudo, pool_empty=True).reshape(n_features, 2, classes)


def bernoulli_terms(logs: Floats, rule: Rule) -> Terms:
    ones, zeros = logs[:, 0], logs[:, 1]
    with np.errstate(invalid="ignore"):
        odds = ones - zeros
    if np.isfinite(odds).all():
        return linear(odds, zeros, rule)
    # Infinities cannot be subtracted, so look the two outcomes up as two bins.
    table = logs[:, ::-1].reshape(-1, logs.shape[2])
    return lookup(table, [np.array([0.5])] * len(logs), binned=True, rule=rule)


def poisson_rates(events: Sums, smoothing: Smoothing) -> Floats:
    """Rates by column and class. With `m`, a class also gets m rows at the pooled rate."""
    (total, weight), (all_total, all_weight) = events.totals, events.totals.sum(axis=1)
    if not (known := weight > 0).all():
        total, weight = np.where(known, total, all_total), np.where(known, weight, all_weight)
    with np.errstate(all="ignore"):
        if smoothing.m is None:
            rates = total + smoothing.alpha
            rates /= weight
        else:
            rates = (total + smoothing.m * all_total / all_weight) / (weight + smoothing.m)
    rates[:, all_weight == 0] = 0
    return np.asarray(np.minimum(rates, 1e290, out=rates).T)


def poisson_terms(rates: Floats) -> Terms:
    """Without log(x!), which is the same for every class."""
    return linear(kernels.logarithms(rates), -rates, COUNTS)


def categorical_logs(tallies: CategoryCounts, smoothing: Smoothing) -> Floats:
    """Log probabilities by category and class."""
    given = smoothing.given_categories(tallies.levels)
    pseudo = smoothing.within_columns(tallies.counts, tallies.starts, given)
    return log_shares(tallies.counts, tallies.starts, pseudo, pool_empty=True)


def categorical_terms(logs: Floats, categories: Sequence[Categories]) -> Terms:
    return lookup(logs, [column.keys for column in categories])
