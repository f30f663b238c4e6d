"""The classic models with counts that are mostly zero, against themselves on dense input."""

import pickle

import numpy as np
import pytest
from scipy import sparse

import cnb
from cnb.statistics import sums

MODELS = [cnb.MultinomialNB, cnb.ComplementNB, cnb.BernoulliNB]


@pytest.fixture(autouse=True)
def small_tables_may_be_sparse(monkeypatch):
    monkeypatch.setattr(sums, "MIN_SPARSE_CELLS", 1000)


def counts(rng, rows=120):
    X = sparse.random_array((rows, 300), density=0.01, format="csr", rng=rng)
    return sparse.csr_array((np.ceil(3 * X.data), X.indices, X.indptr), X.shape), np.arange(
        rows
    ) % 40


def is_still_sparse(model):
    part = model._fitted.part
    return type(part) is sums.SparseSums and "totals" not in vars(part)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", MODELS)
def test_answers_equal_those_of_dense_tables(kind, weighted, rng):
    (X, y), weights = counts(rng), rng.random(120) if weighted else None
    model, dense = (kind(alpha=0.3).fit(own, y, weights) for own in (X, X.toarray()))
    for method in ("predict_joint_log_proba", "predict_proba"):
        np.testing.assert_allclose(getattr(model, method)(X), getattr(dense, method)(X), atol=1e-9)
    filled = X[np.diff(X.indptr) > 0]
    np.testing.assert_array_equal(model.predict(filled), dense.predict(filled))
    assert is_still_sparse(model)
    np.testing.assert_allclose(model.feature_count_, dense.feature_count_)
    np.testing.assert_allclose(model.predict_proba(X.toarray()), dense.predict_proba(X))


@pytest.mark.parametrize("params", [{"m": 2}, {"alpha": 0}, {"alpha": np.linspace(0.1, 1, 300)}])
@pytest.mark.parametrize("kind", MODELS)
def test_other_smoothing_and_missing_cells(kind, params, rng):
    X, y = counts(rng)
    model, dense = (kind(**params).fit(own, y) for own in (X, X.toarray()))
    np.testing.assert_allclose(model.predict_proba(X), dense.predict_proba(X), atol=1e-9)
    X.data[0] = np.nan
    np.testing.assert_allclose(model.predict_proba(X), dense.predict_proba(X), atol=1e-9)
    refitted = (kind(**params).fit(own, y).predict_proba(X) for own in (X, X.toarray()))
    np.testing.assert_allclose(*refitted, atol=1e-9)


@pytest.mark.parametrize("kind", MODELS)
def test_merging_forgetting_and_saving(kind, rng, tmp_path):
    X, y = counts(rng)
    expected = kind().fit(X.toarray(), y)
    model = kind().fit(X[:2], y[:2]).merge(kind().fit(X[2:], y[2:]))
    model.save(tmp_path / "model")
    for twin in (model, cnb.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(twin.predict_proba(X), expected.predict_proba(X))
        assert is_still_sparse(twin)
    assert (tmp_path / "model").stat().st_size < 40 * 300
    for own in (model, expected):
        own.forget(X[:50], y[:50])
    np.testing.assert_allclose(model.predict_proba(X), expected.predict_proba(X))
    with pytest.raises(ValueError, match="negative"):
        model.forget(X[:40], y[:40])


def test_bad_entries_are_named(rng):
    X, y = counts(rng)
    model = cnb.MultinomialNB().fit(X, y)
    X.data[5] = -1
    for call in (lambda: model.fit(X, y), lambda: model.predict(X)):
        with pytest.raises(ValueError, match=f"column {X.indices[5]}"):
            call()
