"""The steps of learning a spec, each against a slow way of getting the same numbers."""

import numpy as np
import pytest
from scipy import optimize, special, stats

from cnb._core.weighting import LogLoss
from cnb.data import labelled
from cnb.data.columns import as_column
from cnb.distributions.bin_smoothing import Smoother
from cnb.distributions.binning import cut
from cnb.distributions.gaussian import Gaussian
from cnb.distributions.held_out import Observations
from cnb.distributions.poisson import Poisson
from cnb.distributions.smoother_search import SmootherSearch
from cnb.statistics import sample
from cnb.training.minimise import minimise


def observed(rng, rows, classes):
    weights = rng.choice([1.0, 1.0, 3.0], rows)
    taken = np.where(rng.random(rows) < 0.5, weights, 1.0)
    return Observations(
        (np.arange(rows) % classes).astype(np.int32), weights, taken, np.arange(classes)
    )


def test_a_common_value_has_its_own_bin_and_the_tails_have_small_ones(rng):
    values = np.append(0, rng.normal(size=10_000))
    edges, bins = cut(values, np.append(1e5, np.ones(10_000)))
    np.testing.assert_array_equal(bins, np.searchsorted(edges, values))
    sizes = np.bincount(bins)
    assert sizes[bins[0]] == 1
    assert 120 < len(sizes) <= 130
    assert sizes.max() < 110
    assert max(sizes[0], sizes[-1]) < 10


def test_neighbouring_and_extreme_floats_get_their_own_bins():
    values = np.array([-1.7e308, 0, 5e-324, 1, np.nextafter(1, 2), 1.7e308])
    edges, _ = cut(values, np.ones(6))
    assert np.searchsorted(edges, values).tolist() == list(range(6))


def test_kernel_smoothing(rng):
    counts = rng.poisson(2, (3, 20)).astype(float)
    blurred = counts @ np.exp(-(np.subtract.outer(range(20), range(20)) ** 2) / (2 * 2.0**2))
    shares = counts.sum(axis=1, keepdims=True) / counts.sum()
    guess = (blurred / shares + 0.5) / (blurred.sum(axis=0) + 0.5)
    expected = (counts / shares + 16 * guess) / (counts.sum(axis=0) + 16)
    np.testing.assert_allclose(Smoother("kernel", 0.1, 16).ratios(counts), expected)


@pytest.mark.parametrize("ordered", [True, False])
def test_left_out_evidence_equals_recounting(ordered, rng):
    seen, bins = observed(rng, 120, 2), rng.integers(-1, 12, 120).astype(np.int32)
    search = SmootherSearch(bins, 12, ordered, seen, np.flatnonzero(seen.taken != 1))
    for choice in range(len(search.scores)):
        smoother, evidence = search.smoother(choice), search.held_out(choice)
        lead = evidence.own - evidence.other(np.arange(120), 1 - seen.labels)
        assert not lead[bins < 0].any()
        for row in np.flatnonzero(bins >= 0)[:20]:
            counts, label = search.counts.copy(), seen.labels[row]
            counts[label, bins[row]] -= seen.taken[row]
            logs = np.log(smoother.ratios(counts)[:, bins[row]])
            # A rank Gaussian keeps its ranks and common variance when a row is left out.
            tolerance = 0.05 if smoother.prior == "rank_gaussian" else 1e-9
            assert lead[row] == pytest.approx(logs[label] - logs[1 - label], abs=tolerance)


@pytest.mark.parametrize("kind", [Gaussian, Poisson])
def test_left_out_parametric_evidence_equals_refitting(kind, rng):
    seen, x = observed(rng, 40, 2), rng.poisson(5, 40).astype(float)
    found = kind.held_out(kind.encode(as_column(x, "x")), seen)
    lead = found.own - found.other(np.arange(40), 1 - seen.labels)
    for row, label in enumerate(seen.labels):
        weights, logs = seen.weights - seen.taken * (np.arange(40) == row), []
        for own in (weights * (seen.labels == k) for k in (label, 1 - label)):
            mean = np.average(x, weights=own)
            if kind is Poisson:
                logs.append(stats.poisson.logpmf(x[row], mean + 1 / own.sum()))
            else:
                deviation = np.average((x - mean) ** 2, weights=own) ** 0.5
                logs.append(stats.norm.logpdf(x[row], mean, deviation))
        assert lead[row] == pytest.approx(logs[0] - logs[1])


@pytest.mark.parametrize(("rows", "classes"), [(5, 2), (300, 2), (521, 4)])
def test_the_loss_its_derivatives_and_its_minimum(rows, classes, rng):
    labels = rng.integers(0, classes, rows).astype(np.int32)
    rivals = (labels + np.arange(1, classes, dtype=np.int32)[:, None]) % classes
    drifts = np.array([-1, 1, -0.2])[:, None, None]
    margins = rng.normal(drifts, 1, (3, *rivals.shape)).astype(np.float32)
    base, weights = rng.normal(size=rivals.shape), rng.random(rows)
    loss = LogLoss(margins, base, rivals, labels, weights, classes)

    def slow(point):
        leads = base + np.tensordot(point[:3], margins, 1) + point[3:][rivals] - point[3:][labels]
        return weights @ special.logsumexp(np.vstack([leads, np.zeros(rows)]), axis=0)

    point, steps = rng.random(3 + classes), 1e-4 * np.eye(3 + classes)
    gradient, curvature = np.empty((2, len(point)))
    assert loss.at(point, gradient, curvature) == pytest.approx(slow(point))
    up, down = (np.array([slow(point + sign * step) for step in steps]) for sign in (1, -1))
    np.testing.assert_allclose(gradient, (up - down) / 2e-4, atol=1e-5)
    np.testing.assert_allclose(curvature, (up + down - 2 * slow(point)) / 1e-8, atol=1e-3)

    lowest = np.append(np.zeros(3), np.full(classes, -np.inf))
    found = minimise(
        lambda at: (loss.at(at, gradient) + at @ at / 2, gradient + at),
        point,
        lowest,
        curvature + 1,
        1e-12,
    )
    bounds = optimize.Bounds(lowest, np.inf)
    best = optimize.minimize(lambda at: slow(at) + at @ at / 2, point, bounds=bounds, tol=1e-13)
    np.testing.assert_allclose(found, best.x, atol=1e-4)


def test_the_sample_is_bounded_and_keeps_rare_classes(monkeypatch):
    monkeypatch.setattr(sample, "MAX_ROWS", 1000)
    monkeypatch.setattr(labelled, "BATCH_ROWS", 2**14)
    rows = np.arange(50_000)
    y, weights = np.where(rows % 5000 == 1, 2, rows % 2), (rows % 7 > 0) * 2.0
    drawn = sample.Sample.of_table(labelled.LabelledRows.read(rows[:, None], y, weights)).rows
    chosen = drawn.table.column(0).numbers()
    assert 1000 <= len(set(chosen)) == len(chosen) <= 1250
    assert set(rows[(y == 2) & (weights > 0)]) <= set(chosen)
    np.testing.assert_array_equal(drawn.labels, y[chosen])
    assert (drawn.weights == 2).all()
