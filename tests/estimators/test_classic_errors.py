"""Bad input gets an error that names the cause, and leaves the model as it was."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import cnb
from reference import MODELS, sample

every_model = pytest.mark.parametrize("model", MODELS)
X, Y = sample(np.random.default_rng(1), 60, 4)
FRAME = pd.DataFrame(X, columns=list("abcd"))


def spoilt(values, at, value, dtype=float):
    values = np.array(values, dtype)
    values[at] = value
    return values


def broken(form, field, at, value):
    matrix = form(X + 1)
    getattr(matrix, field)[at] = value
    return matrix


BAD_TABLES = {
    "infinity": (spoilt(X, (41, 2), np.inf), "infinity.*row 41 of column 2"),
    "infinity32": (spoilt(X, (41, 2), -np.inf, "f4"), "infinity.*row 41 of column 2"),
    "sparse": (sparse.csr_array(spoilt(X, (41, 2), np.inf)), "infinity.*row 41 of column 2"),
    "frame": (FRAME.assign(c=spoilt(X[:, 2], 41, np.inf)), "infinity.*row 41 of column 'c'"),
    "narrow": (X[:, :3], "has 3 features, but .* is expecting 4"),
    "flat": (X[:, 0], "Expected a 2D array"),
    "ragged": ([[1, 2, 3, 4]] * 59 + [[1]], "Row 59 of X has 1 values"),
    "absent": (FRAME.drop(columns="b"), r"lacks 1 .*\['b'\]"),
    "twice": (pd.concat([FRAME, FRAME["a"]], axis=1), "2 columns named 'a'"),
    "text": (FRAME.assign(d="word"), "column 'd'"),
    "complex": (X + 1j, "Complex data"),
    "index": (broken(sparse.csr_array, "indices", 9, 4), "malformed.*row 2 has the index 4"),
    "negative_index": (broken(sparse.csr_array, "indices", 9, -1), "malformed.*row 2"),
    "indptr": (broken(sparse.csr_array, "indptr", 7, 10**6), "malformed.*indptr.*row 6"),
    "csc": (broken(sparse.csc_array, "indices", 61, 10**6), "malformed.*column 1"),
    "coo": (broken(sparse.coo_array, "row", 3, 10**6), "malformed.*row index"),
}


def assert_refused(fitted, call, message):
    before = fitted.predict_joint_log_proba(X)
    with pytest.raises(ValueError, match=message):
        call()
    assert_array_equal(fitted.predict_joint_log_proba(X), before)


@every_model
@pytest.mark.parametrize("case", BAD_TABLES)
def test_bad_tables(model, case):
    fitted, (table, message) = model().fit(FRAME, Y), BAD_TABLES[case]
    assert_refused(fitted, lambda: fitted.predict(table), message)
    assert_refused(fitted, lambda: fitted.partial_fit(table, Y), message)
    assert_refused(fitted, lambda: fitted.forget(table, Y), message)


@every_model
@pytest.mark.parametrize(
    ("y", "weights", "message"),
    [
        (Y[1:], None, "59 values for 60 rows"),
        (spoilt(Y, 7, np.nan), None, "row 7 .* missing"),
        (Y + 0.5, None, "continuous"),
        (Y, spoilt(np.ones(60), 5, -1), "row 5 .* negative"),
        (Y, spoilt(np.ones(60), 5, np.nan), "row 5 .* missing"),
        (Y, np.zeros(60), "zero for every row"),
        (Y, np.full(60, 1e307), "too large"),
    ],
)
def test_bad_labels_and_weights(model, y, weights, message):
    fitted = model().fit(X, Y)
    with np.errstate(over="ignore"):
        assert_refused(fitted, lambda: fitted.fit(X, y, weights), message)


@pytest.mark.parametrize("model", [cnb.MultinomialNB, cnb.ComplementNB, cnb.PoissonNB])
@pytest.mark.parametrize("form", [np.array, np.asfortranarray, sparse.csr_array])
def test_negative_counts(model, form):
    fitted, table = model().fit(X, Y), form(spoilt(X, (33, 1), -2))
    for call in (lambda: fitted.fit(table, Y), lambda: fitted.predict_proba(table)):
        assert_refused(fitted, call, "Negative values.*row 33 of column 1")


@every_model
def test_forgetting_what_was_never_learnt(model):
    fitted = model().fit(X, Y)
    assert_refused(fitted, lambda: fitted.forget(X[:1], [7]), "class 7 has a weight of 0")
    assert_refused(fitted, lambda: fitted.forget(X, Y, np.full(60, 2)), "negative")
    assert_refused(fitted, lambda: fitted.forget(np.full((19, 4), 50), [0] * 19), "Cannot forget")


@every_model
def test_an_unfitted_model(model):
    for call in (model().predict, lambda X: model().forget(X, Y), lambda _: model().classes_):
        with pytest.raises(cnb.NotFittedError, match="not fitted"):
            call(X)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (cnb.MultinomialNB(class_prior=[-1, 2, 1]), "class_prior must be .*non-negative"),
        (cnb.MultinomialNB(class_prior=[1, 2]), "one per class: 3"),
        (cnb.MultinomialNB(class_prior={0: 1, 1: 1}), "no value for the class 2"),
        (cnb.MultinomialNB(alpha=-1), "alpha must be"),
        (cnb.MultinomialNB(alpha=[1, 2]), "one per column: 4"),
        (cnb.MultinomialNB(m=np.nan), "m must be"),
        (cnb.MultinomialNB(m=1, feature_prior="flat"), "feature_prior must be"),
        (cnb.BernoulliNB(m=1, feature_prior=[2, 0, 0, 0]), "probabilities"),
        (cnb.BernoulliNB(binarize=None), "between 0 and 1"),
        (cnb.BernoulliNB(binarize="0"), "binarize must be"),
        (cnb.CategoricalNB(min_categories=1.5), "min_categories must be"),
        (cnb.CategoricalNB(min_categories=10**12), "limit"),
        (cnb.GaussianNB(priors=[0.5, 0.6, 0.1]), "sum of the priors"),
        (cnb.GaussianNB(priors="equal"), "'uniform'"),
        (cnb.GaussianNB(var_smoothing=-1), "var_smoothing"),
        (cnb.GaussianNB(n_jobs=0), "n_jobs"),
    ],
    ids=repr,
)
def test_bad_parameters(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, Y)
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize(("unit", "message"), [(1e160, "too large"), (1e-170, "too small")])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_squares_that_float64_cannot_hold(unit, message, form):
    with pytest.raises(ValueError, match=message):
        cnb.GaussianNB().fit(form(X * [1, unit, 1, 1]), Y)


def test_a_categorical_column_that_changes_type():
    fitted = cnb.CategoricalNB().fit([["a"], ["b"]], [0, 1])
    with pytest.raises(ValueError, match="type of column 0 has changed"):
        fitted.predict(np.array([[1]]))


def test_models_that_cannot_merge():
    with pytest.raises(TypeError, match="MultinomialNB with a ComplementNB"):
        cnb.MultinomialNB().fit(X, Y).merge(cnb.ComplementNB().fit(X, Y))
    with pytest.raises(ValueError, match="binarize"):
        cnb.BernoulliNB().fit(X, Y).merge(cnb.BernoulliNB(binarize=1).fit(X, Y))
    with pytest.raises(ValueError, match="4 and 3 columns"):
        cnb.GaussianNB().fit(X, Y).merge(cnb.GaussianNB().fit(X[:, :3], Y))


def test_a_target_with_too_many_classes():
    with pytest.raises(ValueError, match="limit is 25,000 classes"):
        cnb.GaussianNB().fit(np.zeros((30_000, 1)), np.arange(30_000))
