import pickle

import numpy as np
import pytest

import cnb
from reference import MODELS, sample


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("positive", ["no", "yes"])
def test_a_threshold_is_set_read_and_cleared(rng, model, positive):
    X, y = sample(rng, columns=2, classes=2)
    y = np.take(["no", "yes"], y)
    fitted = model().fit(X, y)
    before, chance = fitted.predict(X), fitted.predict_proba(X)[:, int(positive == "yes")]
    assert fitted.get_threshold() is None
    fitted = pickle.loads(pickle.dumps(fitted.set_threshold(0.31, positive=positive)))
    assert (fitted.predict(X) == positive).tolist() == (chance >= 0.31).tolist()
    assert fitted.get_threshold(positive=positive) == pytest.approx(0.31)
    assert fitted.get_threshold() == pytest.approx(0.31 if positive == "yes" else 0.69)
    assert fitted.partial_fit(X, y).get_threshold() is not None
    assert fitted.fit(X, y).get_threshold() is None
    assert fitted.set_threshold(0.9).set_threshold(None).predict(X).tolist() == before.tolist()


@pytest.mark.parametrize("positive", [0, 1])
def test_the_chosen_threshold_costs_least(rng, positive):
    X, y = sample(rng, columns=2, classes=2)
    model, weights = cnb.GaussianNB().fit(X, y), rng.uniform(0, 2, len(y))

    def cost(called):
        return weights @ np.where(y == positive, 4 * ~called, called)

    chance = model.predict_proba(X)[:, positive]
    threshold = cnb.best_threshold(
        model, X, y, false_negative_cost=4, positive=positive, sample_weight=weights
    )
    least = min(cost(chance >= cut) for cut in [*chance, 2])
    assert cost(model.predict(X) == positive) == cost(chance >= threshold) == least


@pytest.mark.parametrize("positive", [0, 1])
def test_recall_is_exact_where_probabilities_round_to_one(positive):
    model = cnb.MultinomialNB().fit([[3, 0], [0, 3]], [1 - positive, positive])
    X, y = [[0, 30], [0, 40], [0, 50], [0, 60]], [1 - positive, 1 - positive, positive, positive]
    assert (model.predict_proba(X)[:, positive] == 1).all()
    assert model.choose_threshold(X, y, min_recall=1, positive=positive).predict(X).tolist() == y
    assert model.get_threshold(positive=positive, log_odds=True) == pytest.approx(45 * np.log(4))


@pytest.mark.parametrize("positive", [0, 1])
def test_a_row_on_the_threshold_is_positive(positive):
    model = cnb.MultinomialNB().fit([[3, 0], [0, 3]], [0, 1])
    assert model.set_threshold(0.5, positive=positive).predict([[1, 1]]) == [positive]


def test_bad_thresholds_are_refused_and_change_nothing():
    X, y = [[3, 0], [0, 3]], [0, 1]
    model = cnb.MultinomialNB(alpha=0).fit(X, y).set_threshold(0.25)
    for call, message in [
        (lambda: model.set_threshold(1.5), "from 0 to 1"),
        (lambda: model.set_threshold(np.nan, log_odds=True), "not nan"),
        (lambda: model.set_threshold(0.5, positive=2), "not one of the labels"),
        (lambda: model.choose_threshold(X, [0, 2]), "label 2"),
        (lambda: model.choose_threshold(X, [1, 0], min_recall=1), "No threshold reaches"),
        (lambda: model.partial_fit([[1, 1]], [2]), "exactly two classes"),
        (lambda: cnb.GaussianNB().set_threshold(0.5), "not fitted"),
        (lambda: cnb.GaussianNB().fit([[0]] * 3, [0, 1, 2]).set_threshold(0.5), "two classes"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert model.get_threshold() == pytest.approx(0.25)
