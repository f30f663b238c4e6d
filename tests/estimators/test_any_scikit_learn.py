"""What must hold in every supported scikit-learn. `.ci/run` runs this on the oldest too."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn import model_selection
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.ensemble import VotingClassifier
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.utils.metadata_routing import UNCHANGED

import cnb
from reference import MODELS

X, y = load_iris(return_X_y=True)
GROUPS, WEIGHTS = np.arange(150) ** 2 % 17, np.arange(150) % 4 + 0.5
GRID = {"var_smoothing": [1e-9, 1.0]}
SEARCHES = cnb.GridSearchCV, model_selection.GridSearchCV


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@pytest.mark.parametrize(
    "model",
    [*(kind() for kind in MODELS), cnb.NaiveBayes(), cnb.GridSearchCV(cnb.GaussianNB(), GRID)],
    ids=repr,
)
def test_it_is_seen_as_a_classifier(model):
    assert is_classifier(model)
    ours = cnb.cross_validate(model, X, y, cv=3, scoring="neg_log_loss")["test_score"]
    theirs = model_selection.cross_val_score(model, X, y, cv=3, scoring="neg_log_loss")
    assert_allclose(theirs, ours, rtol=1e-6)


def test_meta_estimators_take_it():
    members = [("gaussian", cnb.GaussianNB()), ("table", cnb.NaiveBayes())]
    assert VotingClassifier(members, voting="soft").fit(X, y).score(X, y) > 0.9
    assert CalibratedClassifierCV(cnb.GaussianNB(), cv=3).fit(X, y).score(X, y) > 0.9
    assert is_classifier(make_pipeline(cnb.TextNB()))


class Positional(cnb.MultinomialNB):
    def __init__(self, alpha=1.0):
        super().__init__(alpha=alpha)


class Forwarding(cnb.MultinomialNB):
    def __init__(self, note, **params):
        super().__init__(**params)
        self.note = note

    def fit(self, X, y, sample_weight=None, tag=None):
        self.tag_ = tag
        return super().fit(X, y, sample_weight)


def test_subclasses_clone():
    assert repr(clone(Positional(50))) == "Positional(alpha=50)"
    assert repr(clone(Forwarding("a", alpha=50))) == "Forwarding(note='a', alpha=50)"
    kept = Positional().fit(X[:100], y[:100]).set_threshold(0.2)
    assert clone(clone(kept)).fit(X[:100], y[:100]).get_threshold() == 0.2
    assert cnb.GridSearchCV(Positional(), {"alpha": [1e6, 1]}).fit(X, y).best_score_ > 0.9


@pytest.mark.parametrize("tools", [cnb, model_selection], ids=["cnb", "sklearn"])
def test_groups_and_a_subclass_s_metadata_are_routed(routing, tools):
    cv = cnb.GroupKFold(3).set_split_request(groups="customer")
    model = Forwarding("a").set_fit_request(tag=True).set_fit_request(tag=UNCHANGED)
    params = {"customer": GROUPS, "tag": "b"}
    found = tools.cross_validate(
        model, X, y, cv=cv, params=params, return_estimator=True, return_indices=True
    )
    assert [own.tag_ for own in found["estimator"]] == ["b"] * 3
    for train, test in zip(*found["indices"].values(), strict=True):
        assert not set(GROUPS[train]) & set(GROUPS[test])
    grouped = {"cv": cnb.GroupKFold(3), "params": {"groups": GROUPS}}
    assert tools.cross_validate(cnb.NaiveBayes(), X, y, **grouped)["test_score"].min() > 0.7


@pytest.mark.parametrize("scored_by", [False, True, "other"])
@pytest.mark.parametrize("own_scorer", [False, True])
def test_a_search_routes_as_scikit_learns_does(routing, scored_by, own_scorer):
    model = cnb.GaussianNB().set_fit_request(sample_weight=True)
    scoring = make_scorer(accuracy_score) if own_scorer else None
    (scoring or model).set_score_request(sample_weight=scored_by)
    params = {"sample_weight": WEIGHTS, "groups": GROUPS}
    params |= {"other": WEIGHTS[::-1] ** 2} if scored_by == "other" else {}
    ours, theirs = (
        model_selection.cross_validate(
            kind(model, GRID, scoring=scoring, cv=cnb.GroupKFold(3)),
            *(X, y),
            cv=2,
            params=params,
            return_estimator=True,
            error_score="raise",
        )["estimator"][0]
        for kind in SEARCHES
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert_allclose(ours.best_estimator_.class_count_, theirs.best_estimator_.class_count_)


@pytest.mark.parametrize("kind", SEARCHES)
def test_metadata_that_nothing_asked_for_is_refused(routing, kind):
    with pytest.raises(UnsetMetadataPassedError):
        kind(cnb.GaussianNB(), GRID).fit(X, y, sample_weight=WEIGHTS)


def test_a_search_can_request_weights_itself(routing):
    search = cnb.GridSearchCV(cnb.GaussianNB(), GRID).set_fit_request(sample_weight=True)
    fitted = make_pipeline(clone(search)).fit(X, y, sample_weight=WEIGHTS)
    assert fitted[0].best_estimator_.class_count_.sum() == WEIGHTS.sum()
