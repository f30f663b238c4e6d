"""Fits one weight per column and one offset per class for conditional log-likelihood.

The idea is that of Zaidi et al., "Alleviating Naive Bayes Attribute Independence Assumption by
Attribute Weighting", JMLR 14, 2013. Here the evidence is leave-one-out, so a column that only
memorises its rows earns nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cnb._core.weighting import LogLoss
from cnb.arrays import Array, Codes, Floats, Indices
from cnb.distributions.held_out import HeldOutTerm, Observations
from cnb.threads import spans
from cnb.training.minimise import minimise

USUAL_WEIGHT = 0.7  # of an informative column that no other repeats
PENALTY = 1.0
OFFSET_PENALTY = 1.0
OPTIMISM_PER_DOF = 1.5  # nats that one free weight may gain by chance
MIN_TRUST = 0.02
TOO_FEW_TO_JUDGE = 16

MAX_NEGATIVES = 8
MAX_MARGINS = 2**21
MAX_SCORED = 2**26
MIN_ROWS, PILOT_ROWS = 256, 1000
LARGEST_MARGIN = 100.0


class SampledSoftmax(NamedTuple):
    """By column, negative and row: the column's lead of that class over the row's own."""

    margins: Array
    base: Floats
    negatives: Codes
    labels: Codes
    weights: Floats


def fit_weights(columns: Sequence[HeldOutTerm], seen: Observations) -> tuple[Floats, Floats]:
    """The weights, and the offsets from the log priors.

    Being relative to the priors, the offsets carry over from a sample that favours rare classes.
    """
    n_features, classes = len(columns), seen.n_classes
    if classes < 2 or not n_features:
        return np.full(n_features, USUAL_WEIGHT), np.zeros(classes)
    inclusion_probability = _inclusion_probability(np.array([column.gain for column in columns]))
    most = min(MAX_MARGINS // min(classes - 1, MAX_NEGATIVES), MAX_SCORED // classes) // n_features
    rough = USUAL_WEIGHT * inclusion_probability / np.sqrt(max(inclusion_probability.sum(), 1))
    if classes - 1 > MAX_NEGATIVES:
        # Negatives are drawn by their likelihood, which takes a rough fit to know.
        pilot = _sampled_softmax(columns, rough, seen, min(most // 4, PILOT_ROWS))
        rough = 0.8 * _fit(pilot, inclusion_probability, classes)[0]
    return _fit(_sampled_softmax(columns, rough, seen, most), inclusion_probability, classes)


def _fit(
    softmax: SampledSoftmax, inclusion_probability: Floats, classes: int
) -> tuple[Floats, Floats]:
    n_features = len(inclusion_probability)
    loss, rows = LogLoss(*softmax, classes), softmax.weights.sum()

    # The penalty keeps doubtful columns near 0, and lets columns that agree share one weight.
    redundancy = _redundancy(softmax)
    expected = inclusion_probability / redundancy
    l2_penalty = PENALTY * (1 + 3 * n_features / rows) / np.maximum(expected, 0.01)
    centre = np.concatenate([USUAL_WEIGHT * expected, np.zeros(classes)])
    penalty = np.concatenate([l2_penalty, np.full(classes, OFFSET_PENALTY)])

    def objective(point: Floats) -> tuple[float, Floats]:
        gradient, pull = np.empty_like(point), penalty * (point - centre)
        return loss.at(point, gradient) + pull @ (point - centre) / 2, gradient + pull

    slopes, curvature = np.empty((2, n_features + classes))
    loss.at(centre, slopes, curvature)
    lowest = np.concatenate([np.zeros(n_features), np.full(classes, -np.inf)])
    point = minimise(objective, centre, lowest, curvature + penalty, 1e-8 * rows)

    # Shrink by the part of the gain that luck explains, after van Houwelingen and le Cessie.
    gain = loss.at(np.zeros_like(point), slopes) - loss.at(point, slopes, curvature)
    freedom = (curvature / (curvature + penalty))[:n_features][point[:n_features] > 0].sum()
    # Picking a few columns out of many is lucky too.
    picked = inclusion_probability.mean()
    luck = OPTIMISM_PER_DOF * freedom - n_features * picked * np.log(picked) * (1 - picked) ** 2
    point *= max(MIN_TRUST, 1 - (luck / max(gain, 1e-9)) ** 2)

    # A handful of rows cannot judge a few columns, which then keep the benefit of the doubt.
    small_sample_blend = round(
        min(1.0, rows / n_features) ** 2 / (1 + (rows / TOO_FEW_TO_JUDGE) ** 6), 4
    )
    point *= 1 - small_sample_blend
    return point[:n_features] + small_sample_blend * USUAL_WEIGHT / redundancy, point[n_features:]


def _inclusion_probability(gains: Floats) -> Floats:
    """How likely each column is to be more than noise, given how many of the others are."""
    odds, share = np.exp(np.clip(gains - 1, -30, 30)), 0.5
    for _ in range(30):
        chances = share * odds / (share * odds + 1 - share)
        share = (chances.sum() + 1) / (len(gains) + 2)
    return np.asarray(chances)


def _sampled_softmax(
    columns: Sequence[HeldOutTerm], rough: Floats, seen: Observations, most: int
) -> SampledSoftmax:
    """About `most` rows, each against its negatives. `rough` has rough column weights."""
    rng = np.random.default_rng(0)
    count, n_features = min(seen.n_classes - 1, MAX_NEGATIVES), len(columns)
    most = max(most, MIN_ROWS)
    rows, weights = np.arange(len(seen.labels)), seen.weights
    sizes = np.bincount(seen.labels, seen.weights, seen.n_classes)
    if len(rows) > most:
        # Half the places go evenly to the classes, so that rare ones keep theirs.
        even = 1 / (seen.n_classes * np.bincount(seen.labels)[seen.labels])
        chances = np.minimum(most / 2 * (1 / len(rows) + even), 1)
        rows = np.flatnonzero(rng.random(len(rows)) < chances)
        weights = seen.weights[rows] / chances[rows]
    # The loss counts as many rows as there are independent observations.
    observations = seen.weights[rows] / seen.taken[rows]
    shares = weights / weights.sum()
    weights = np.maximum(shares / (shares**2 / observations).sum(), 1e-100)

    labels, log_prior = seen.labels[rows], np.log(np.maximum(sizes / sizes.sum(), 1e-300))
    if count == seen.n_classes - 1:
        negatives = (
            labels + np.arange(1, seen.n_classes, dtype=np.int32)[:, None]
        ) % seen.n_classes
        base = log_prior[negatives]
    else:
        blocks = [
            _draw_negatives(columns, rough, log_prior, rows[start:stop], labels[start:stop], rng)
            for start, stop in spans(len(rows), max(1, 2**16 // seen.n_classes))
        ]
        negatives, base = (
            np.ascontiguousarray(np.hstack(part)) for part in zip(*blocks, strict=True)
        )
    margins = np.empty((n_features, *negatives.shape), np.float32)
    for column, out in zip(columns, margins, strict=True):
        lead = column.other(rows, negatives) - column.own.take(rows)
        np.clip(lead, -LARGEST_MARGIN, LARGEST_MARGIN, out=out)
    return SampledSoftmax(margins, base - log_prior[labels], negatives, labels, weights)


def _draw_negatives(
    columns: Sequence[HeldOutTerm],
    rough: Floats,
    log_prior: Floats,
    rows: Indices,
    labels: Codes,
    rng: np.random.Generator,
) -> tuple[Codes, Floats]:
    """Some of many classes for each row, and their log priors, raised to stand for the rest.

    This is priority sampling: likely negatives are sure to be drawn, and sums stay unbiased.
    """
    everyone = np.arange(len(log_prior), dtype=np.int32)[:, None]
    scores = np.repeat(log_prior[:, None], len(rows), axis=1)
    for column, weight in zip(columns, rough, strict=True):
        scores += weight * column.other(rows, everyone)
    priority = scores + rng.standard_exponential(scores.shape)
    priority[labels, np.arange(len(rows))] = -np.inf
    ranked = np.argpartition(-priority, MAX_NEGATIVES, axis=0)
    negatives, runner_up = np.sort(ranked[:MAX_NEGATIVES], axis=0), ranked[MAX_NEGATIVES, None]
    raised = np.take_along_axis(priority, runner_up, 0) - np.take_along_axis(scores, negatives, 0)
    return negatives.astype(np.int32), log_prior[negatives] + np.maximum(raised, 0)


def _redundancy(softmax: SampledSoftmax) -> Floats:
    """How many columns say what each one says: its squared correlations within classes, summed."""
    n_features, count, rows = softmax.margins.shape
    step = 1 + count * rows // (2048 if n_features < 256 else 512)
    margins = softmax.margins[:, :, ::step].astype(np.float64)
    labels = softmax.labels[::step]
    order = np.argsort(labels, kind="stable")
    _, starts, sizes = np.unique(labels[order], return_index=True, return_counts=True)
    margins = margins[:, :, order]
    margins -= np.repeat(np.add.reduceat(margins, starts, axis=2) / sizes, sizes, axis=2)
    units = margins.reshape(n_features, -1)
    units /= np.sqrt((units**2).sum(axis=1, keepdims=True)) + 1e-6
    if n_features <= units.shape[1]:
        total = ((units @ units.T) ** 2).sum(axis=1)
    else:
        total = (units @ (units.T @ units) * units).sum(axis=1)
    by_chance = (n_features - 1) / max(len(labels) - len(sizes), 1)
    return np.asarray(np.maximum(total - by_chance, 1))
