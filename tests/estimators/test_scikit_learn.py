"""cnb's models give scikit-learn's answers, and work inside its tools."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import naive_bayes
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_blobs
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import check_estimator

import cnb
from reference import MODELS, sample

every_model = pytest.mark.parametrize("model", MODELS)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("GaussianNB", {"var_smoothing": 1e-9}),
        ("GaussianNB", {"var_smoothing": 0.1, "priors": [0.2, 0.3, 0.5]}),
        ("MultinomialNB", {}),
        ("MultinomialNB", {"alpha": np.arange(1, 8) / 4, "fit_prior": False}),
        ("ComplementNB", {}),
        ("ComplementNB", {"norm": True, "alpha": 0.3, "class_prior": [0.2, 0.3, 0.5]}),
        ("BernoulliNB", {}),
        ("BernoulliNB", {"binarize": 1.5, "class_prior": [0.2, 0.3, 0.5]}),
        ("CategoricalNB", {"alpha": 0.5}),
        ("CategoricalNB", {"min_categories": [9, 2, 2, 2, 2, 2, 5]}),
    ],
)
def test_the_same_answers_and_attributes(name, params, rng):
    X, y = sample(rng, 500)
    X, y = np.minimum(X, 3), np.array(["low", "middle", "high"])[y]
    weights = None if name == "GaussianNB" else rng.random(500)
    ours = getattr(cnb, name)(**params).fit(X, y, weights)
    theirs = getattr(naive_bayes, name)(**params).fit(X, y, weights)
    assert set(theirs.get_params()) <= set(ours.get_params())
    assert_array_equal(ours.predict(X), theirs.predict(X), strict=True)
    assert ours.score(X, y, weights) == pytest.approx(theirs.score(X, y, weights))
    for method in ("predict_proba", "predict_log_proba", "predict_joint_log_proba"):
        assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), 1e-9, 1e-12)
    for attribute, value in vars(theirs).items():
        if attribute.endswith("_") and attribute != "classes_":
            found = getattr(ours, attribute)
            if isinstance(value, list):
                found, value = np.hstack(found), np.hstack(value)
            assert_allclose(found, value, rtol=1e-9, err_msg=attribute)


def test_an_unforced_alpha_is_raised():
    with pytest.warns(UserWarning, match="alpha is raised"):
        model = cnb.MultinomialNB(alpha=0, force_alpha=False).fit([[1, 0], [0, 1]], [0, 1])
    assert model.feature_log_prob_[0, 1] == pytest.approx(np.log(1e-10))


@every_model
@pytest.mark.filterwarnings("ignore")
def test_check_estimator(model, monkeypatch):
    if model().__sklearn_tags__().input_tags.positive_only:
        # check_decision_proba_consistency alone ignores that tag and fits on a negative count,
        # which two other checks require to be refused. It runs here on shifted data.
        def shifted_blobs(*args, **options):
            X, y = make_blobs(*args, **options)
            return (X - X.min() if options.get("centers") == [(2, 2), (4, 4)] else X), y

        monkeypatch.setattr("sklearn.utils.estimator_checks.make_blobs", shifted_blobs)
    results = check_estimator(model(), on_fail=None)
    assert len(results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@every_model
def test_pipelines_searches_and_calibration(model, rng):
    X, y = sample(rng, 300)
    name = "var_smoothing" if model is cnb.GaussianNB else "alpha"
    pipeline = make_pipeline(MinMaxScaler(clip=True), model())
    search = GridSearchCV(pipeline, {f"{model.__name__.lower()}__{name}": [0.01, 1]}, cv=3)
    assert search.fit(X, y).best_score_ > 0.45
    for ensemble in (True, False):
        assert CalibratedClassifierCV(model(), cv=3, ensemble=ensemble).fit(X, y).score(X, y) > 0.45


@every_model
def test_clone_and_pickle(model, rng):
    X, y = sample(rng)
    fitted = model(n_jobs=1).fit(X, y)
    expected = fitted.predict_proba(X)
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict_proba(X), expected)
    assert repr(clone(fitted)) == f"{model.__name__}(n_jobs=1)"
    assert not hasattr(clone(fitted), "classes_")


def test_metadata_routing_survives_clone(rng):
    X, y = sample(rng)
    with sklearn.config_context(enable_metadata_routing=True):
        model = cnb.GaussianNB().set_fit_request(sample_weight=True)
        model.set_score_request(sample_weight=False)
        weights = {"sample_weight": np.full(200, 3.0)}
        found = cross_validate(clone(model), X, y, cv=2, params=weights, return_estimator=True)
    assert found["estimator"][0].class_count_.sum() == 300


def test_importing_cnb_loads_no_other_library():
    program = (
        "import sys, numpy; before = set(sys.modules); import cnb;"
        "cnb.GaussianNB().fit([[0], [1]], [0, 1]).predict([[0]]);"
        "print({name.split('.')[0] for name in set(sys.modules) - before}"
        " & {'sklearn', 'scipy', 'pandas', 'polars', 'pyarrow', 'matplotlib'})"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
