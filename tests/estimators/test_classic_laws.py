"""Batching, order, weights, merging and forgetting."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

import cnb
from reference import MODELS, assert_same_model, sample

every_model = pytest.mark.parametrize("model", MODELS)


@st.composite
def split_rows(draw):
    """Small tables, where constant columns, empty cells and lone classes are common."""
    rows = draw(st.integers(2, 14))
    X = draw(arrays(float, (rows, 3), elements=st.sampled_from([0, 0.1, 0.7, 1, 3, 19.99, np.nan])))
    y = draw(arrays(int, rows, elements=st.integers(0, 2)))
    weights = draw(arrays(float, rows, elements=st.sampled_from([1, 1, 2, 0.1, 0.7])))
    return X, y, weights, draw(st.integers(1, rows - 1))


@every_model
@given(split_rows())
def test_batches_order_and_merging_do_not_matter(model, data):
    X, y, weights, cut = data
    whole = model().fit(X, y, weights)
    left = model().fit(X[:cut], y[:cut], weights[:cut])
    right = model().fit(X[cut:], y[cut:], weights[cut:])
    assert_same_model(right.merge(left), whole, X)
    assert_same_model(left.partial_fit(X[cut:], y[cut:], sample_weight=weights[cut:]), whole, X)
    assert_same_model(model().fit(X[::-1], y[::-1], weights[::-1]), whole, X)


@every_model
@given(split_rows(), st.booleans())
def test_forget_undoes_learning(model, data, row_by_row):
    X, y, weights, cut = data
    fitted = model().fit(X, y, weights)
    for rows in [[row] for row in range(cut, len(y))] if row_by_row else [slice(cut, None)]:
        fitted.forget(X[rows], y[rows], weights[rows])
    assert_same_model(fitted, model().fit(X[:cut], y[:cut], weights[:cut]), X, 1e-6)
    fitted.partial_fit(X[cut:], y[cut:], sample_weight=weights[cut:])
    assert_same_model(fitted, model().fit(X, y, weights), X, 1e-6)


@every_model
@given(split_rows(), st.data())
def test_weights_equal_repeats(model, data, more):
    X, y, _, _ = data
    times = more.draw(arrays(int, len(y), elements=st.integers(0, 3)).filter(np.any))
    repeated = model().fit(X.repeat(times, axis=0), y.repeat(times))
    assert_same_model(model().fit(X, y, times), repeated, X)


@every_model
@given(
    split_rows(), arrays(float, (4, 3), elements=st.floats(0, allow_infinity=False)), st.booleans()
)
def test_probabilities_are_finite_and_sum_to_one(model, data, queries, smoothed):
    fitted = model() if smoothed or model is cnb.GaussianNB else model(alpha=0)
    found = fitted.fit(*data[:3]).predict_proba(queries)
    assert found.min() >= 0
    assert_allclose(found.sum(axis=1), 1)


@every_model
def test_merge_changes_neither_model(model, rng):
    X, y = sample(rng)
    left, right = model().fit(X[:90], y[:90]), model().fit(X[90:], y[90:])
    assert left.merge(right).class_count_.sum() == 200
    assert_same_model(left, model().fit(X[:90], y[:90]), X, 0)
    assert_same_model(right, model().fit(X[90:], y[90:]), X, 0)


@every_model
def test_forgetting_everything_leaves_an_unfitted_model(model, rng):
    X, y = sample(rng)
    with pytest.raises(cnb.NotFittedError):
        model().fit(X, y).forget(X, y).predict(X)


@every_model
def test_a_declared_class_outlives_its_rows(model, rng):
    X, y = sample(rng)
    fitted = model().partial_fit(X, y, classes=[0, 1, 2, 3]).forget(X[y == 2], y[y == 2])
    assert fitted.classes_.tolist() == [0, 1, 2, 3]
    assert not fitted.predict_proba(X)[:, 2:].any()


def test_a_sliding_window_stays_accurate(rng):
    X, y = rng.normal(100, 1, (700, 8)), np.arange(700) % 2
    model = cnb.GaussianNB().fit(X[:20], y[:20])
    for row in range(20, 700):
        model.partial_fit(X[[row]], y[[row]]).forget(X[[row - 20]], y[[row - 20]])
    assert_same_model(model, cnb.GaussianNB().fit(X[-20:], y[-20:]), X[:5], 1e-8)


@pytest.mark.parametrize("outlier", [10, 1e3, 1e5, 1e6, 1e7, 999_999_999, 1e12, 1e18])
@pytest.mark.parametrize("centre", [0, 1, 1.7e9])
@pytest.mark.parametrize("at_once", [False, True])
def test_forgetting_an_outlier_gives_the_variance_or_an_error(outlier, centre, at_once):
    X, y = np.array([[-1], [1], [3], [5], [outlier]]) + centre, [0, 0, 1, 1, 0]
    first = 5 if at_once else 4
    model = cnb.GaussianNB().fit(X[:first], y[:first]).partial_fit(X[first:], y[first:])
    try:
        model.forget(X[4:], y[4:])
    except ValueError as error:
        refusal = str(error)
    else:
        assert_allclose(model.var_, 1, rtol=1e-4)
        return
    assert "destroy its variance" in refusal
    assert outlier > 1e3 or centre > 1
    assert model.class_count_.tolist() == [3, 2]


def test_forgetting_an_outlier_from_a_lone_class():
    model = cnb.GaussianNB().fit([[0], [2], [999_999_999]], [0, 0, 0])
    with pytest.raises(ValueError, match="destroy its variance"):
        model.forget([[999_999_999]], [0])


@every_model
@pytest.mark.parametrize(("columns", "classes"), [(1, 1), (32, 2), (7, 3), (64, 9), (130, 30)])
def test_a_row_gets_the_same_bits_alone_and_in_a_batch(model, columns, classes, rng):
    X, y = sample(rng, 90, columns, classes)
    X *= 1.1
    fitted = model().fit(X, y)
    X[3, 0] = np.nan
    for ask in (fitted.predict_joint_log_proba, fitted.predict_proba, fitted.decision_function):
        alone = np.concatenate([ask(X[row : row + 1]) for row in range(6)])
        np.testing.assert_array_equal(alone, ask(X)[:6])
