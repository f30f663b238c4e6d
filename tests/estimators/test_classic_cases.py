"""Small cases with answers worked out by hand."""

import math
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import cnb
from reference import MODELS

G, G_LABELS = np.array([[0.0], [2], [4], [6]]), [0, 0, 1, 1]
M, M_LABELS = [[3, 0], [0, 3]], [0, 1]
S = 1 / (1 + math.exp(-8))
dense_and_sparse = pytest.mark.parametrize("form", [np.array, sparse.csr_array])


def assert_proba(model, query, expected):
    assert_allclose(model.predict_proba(query), [expected], rtol=1e-9, atol=1e-300)


@pytest.mark.parametrize("model", MODELS)
def test_priors_are_the_class_shares(model):
    fitted = model().fit(np.ones((350, 1)), ["a"] * 200 + ["b"] * 150)
    assert_allclose(fitted.class_prior_, [4 / 7, 3 / 7])


def test_many_small_likelihoods_do_not_underflow():
    model = cnb.BernoulliNB(alpha=0).fit(
        np.repeat([[1], [0], [1], [0]], 2000, axis=1), G_LABELS, sample_weight=[1, 999, 2, 998]
    )
    assert_allclose(model.decision_function(np.ones((1, 2000))), [2000 * math.log(2)])


@pytest.mark.parametrize(
    ("prior", "first"), [(None, 1 / 4), ("uniform", 3 / 10), ([2, 1], 1 / 4), ([1, 2], 1 / 3)]
)
def test_m_estimate(prior, first):
    model = cnb.MultinomialNB(m=3, feature_prior=prior).fit([[3, 0], [1, 2]], [0, 1])
    assert_proba(model, [[0, 1]], [first, 1 - first])


def test_m_estimate_in_the_other_models():
    X, y = [[1], [1], [0], [1]], G_LABELS
    for model, prior in [(cnb.BernoulliNB, [0.25]), (cnb.CategoricalNB, [{0: 3, 1: 1}])]:
        assert_proba(model(m=4).fit(X, y), [[1]], [5 / 9, 4 / 9])
        assert_proba(model(m=4, feature_prior=prior).fit(X, y), [[1]], [3 / 5, 2 / 5])
    assert_allclose(cnb.PoissonNB(m=4).fit(X, y).rate_, [[5 / 6], [4 / 6]])
    assert_allclose(cnb.PoissonNB(alpha=2).fit(X, y).rate_, [[2], [1.5]])


def test_play_tennis(real_data):
    frame = pd.read_csv(real_data / "play_tennis.csv")
    model = cnb.CategoricalNB(alpha=0).fit(frame.drop(columns="play"), frame["play"])
    assert model.predict_proba([["sunny", "cool", "high", True]])[0, 0] == pytest.approx(0.795417)


@pytest.mark.parametrize("unit", [1e-100, 1e-6, 1, 1e6, 1e100])
def test_a_columns_unit_does_not_matter(unit):
    X = np.array([[0, -1], [2, 1], [4, -1], [6, 1], [4, -1], [6, 1]]) * [1, unit]
    first = 1 / (1 + 2 * math.exp(-8))
    assert_proba(cnb.GaussianNB().fit(X, [0, 0, 1, 1, 1, 1]), [[1, 0]], [first, 1 - first])


@pytest.mark.parametrize("constant", [0, 19.99])
@pytest.mark.parametrize("smoothing", ["auto", 0.0])
@pytest.mark.parametrize("query", [np.float32([[5, 2]]), [[5, 1e5]]])
def test_a_constant_column_is_no_evidence(constant, smoothing, query):
    model = cnb.GaussianNB(var_smoothing=smoothing).fit(np.c_[G, [constant] * 4], G_LABELS)
    assert_proba(model, query, [1 - S, S])


def test_float32_is_summed_in_float64():
    X = np.tile(np.float32([[1000, 1000], [1001, 1001]]), (100_000, 1))
    assert_allclose(cnb.GaussianNB().fit(X, np.zeros(len(X), int)).var_, 0.25, rtol=1e-12)


def test_a_light_far_first_row_does_not_cost_precision():
    model = cnb.GaussianNB().fit([[1e9], [0.1], [2.1]], [0, 0, 0], sample_weight=[1e-30, 1, 1])
    assert_allclose(model.var_, 1, rtol=1e-9)


def test_row_by_row_equals_fit():
    X, model = [[0, 1], [2, 1], [4, 0], [6, 2]], cnb.GaussianNB()
    for row, label in zip(X, G_LABELS, strict=True):
        model.partial_fit([row], [label])
    assert_allclose(model.var_, [[1, 0.05], [1, 1]])
    assert_allclose(model.predict_proba(X), cnb.GaussianNB().fit(X, G_LABELS).predict_proba(X))


def test_a_table_that_is_all_constant_gives_the_prior():
    assert_proba(cnb.GaussianNB().fit([[1], [1], [1]], [0, 1, 1]), [[1]], [1 / 3, 2 / 3])


def test_a_far_class_does_not_blur_the_near_ones():
    model = cnb.GaussianNB().fit([*G, [1e6], [1e6 + 2]], [*G_LABELS, 2, 2])
    assert_proba(model, [[1]], [S, 1 - S, 0])


def test_one_value_per_class():
    y = np.repeat([22, 80, 443, 8080], [500, 10, 10, 500])
    assert cnb.GaussianNB().fit(y[:, None], y).score(y[:, None], y) == 1


def test_a_missing_cell_is_no_evidence():
    assert_proba(cnb.GaussianNB().fit(np.c_[G, [1, 3, 2, 7]], G_LABELS), [[1, None]], [S, 1 - S])


@dense_and_sparse
@pytest.mark.parametrize("far", [1e9, 1e20, 1e200, 1.7e308])
def test_a_far_query_keeps_the_evidence(form, far):
    model = cnb.GaussianNB().fit(np.c_[G, [-1, 1, -1, 1]], G_LABELS)
    assert_proba(model, form([[1, far]]), [S, 1 - S])
    assert model.predict(form([[-far, 0], [far, 0]])).tolist() == [0, 1]


@dense_and_sparse
def test_huge_counts_keep_their_order(form):
    model = cnb.MultinomialNB().fit(M, M_LABELS)
    assert model.predict_proba(form([[1e308, 1.7e308]])).tolist() == [[0, 1]]


@dense_and_sparse
def test_unsmoothed_counts(form):
    model = cnb.MultinomialNB(alpha=0).fit(form([[1, 3, 0], [3, 1, 1]]), [0, 1])
    assert_proba(model, form([[1, 0, 0]]), [5 / 17, 12 / 17])
    assert_proba(model, form([[1, 0, 1]]), [0, 1])


@dense_and_sparse
@pytest.mark.parametrize(
    "model", [cnb.MultinomialNB, cnb.BernoulliNB, cnb.CategoricalNB, cnb.PoissonNB]
)
def test_if_every_class_is_impossible_the_prior_is_returned(form, model):
    fitted = model(alpha=0).fit(form([[1, 0], [0, 1], [0, 1]]), [0, 1, 1])
    assert_proba(fitted, form([[1, 1]]), [1 / 3, 2 / 3])
    assert_proba(fitted, form([[1, 0]]), [1, 0])
    assert fitted.predict(form([[1, 1]])).tolist() == [1]


def test_a_stored_zero_is_no_count():
    model = cnb.MultinomialNB(alpha=0).fit([[1, 3, 0], [3, 1, 1]], [0, 1])
    assert_proba(model, sparse.csr_array(([1, 0, -0.0], [0, 2, 1], [0, 3])), [5 / 17, 12 / 17])


def test_unsmoothed_complement():
    model = cnb.ComplementNB(alpha=0).fit(M, M_LABELS)
    assert model.predict_proba([[1, 0], [1, 1]]).tolist() == [[1, 0], [0.5, 0.5]]


def test_a_column_that_no_class_has_does_not_erase_the_others():
    model = cnb.MultinomialNB(m=3).fit([[3, 0, 0], [1, 2, 0]], [0, 1])
    assert_proba(model, [[0, 1, 5]], [1 / 4, 3 / 4])


def test_bernoulli_alpha_per_column():
    model = cnb.BernoulliNB(alpha=[1, 3]).fit([[1, 0], [0, 1]], [0, 1])
    assert_proba(model, [[1, 0]], [8 / 11, 3 / 11])


@pytest.mark.parametrize(
    ("first", "second", "unseen"),
    [(0, 1, 2), (0, 1000, 5), (-7, 0.5, 0), ("a", "b", "c"), (2**60, 2**60 + 1, 2**60 + 2)],
)
def test_categories_are_the_values_seen(first, second, unseen):
    model = cnb.CategoricalNB().fit([[first], [second], [second]], [0, 1, 1])
    assert_proba(model, np.array([[unseen]]), [1 / 3, 2 / 3])
    assert_proba(model, np.array([[first]]), [4 / 7, 3 / 7])
    assert model.categories_[0].tolist() == [first, second]


def test_min_categories_declares_codes():
    model = cnb.CategoricalNB(min_categories=3).fit([[0], [1], [1]], [0, 1, 1])
    assert_proba(model, [[2]], [5 / 13, 8 / 13])


def test_a_new_label_is_a_new_class_unless_classes_were_declared():
    model = cnb.MultinomialNB().fit(M, ["ham", "spam"]).partial_fit([[0, 9]], ["Spam"])
    assert model.classes_.tolist() == ["Spam", "ham", "spam"]
    declared = cnb.MultinomialNB().partial_fit(M, ["ham", "spam"], classes=["spam", "ham"])
    with pytest.raises(ValueError, match="'Spam' is not among the declared"):
        declared.partial_fit([[0, 9]], ["Spam"])


def test_decision_function_keeps_the_order_where_probabilities_round_to_one():
    queries = [[0, 30], [0, 40]]
    model = cnb.MultinomialNB().fit(M, M_LABELS)
    assert_allclose(model.decision_function(queries), np.array([30, 40]) * math.log(4))
    three = cnb.MultinomialNB().fit([*M, [3, 0]], [0, 1, 2])
    assert_allclose(three.decision_function(queries)[:, 1], [-2 * 4.0**-30, -2 * 4.0**-40])


@pytest.mark.parametrize("model", MODELS)
def test_an_exact_tie_goes_to_the_first_class(model):
    fitted = model().fit([[0, 1], [2, 7], [4, 0], [6, 3]], ["b", "b", "a", "a"])
    assert fitted.predict([[np.nan, np.nan]]).tolist() == ["a"]


def test_priors_change_without_the_data():
    model = cnb.GaussianNB().fit(G, ["a", "a", "b", "b"])
    assert_proba(model, [[3]], [0.5, 0.5])
    assert_proba(model.set_params(priors={"b": 0.9, "a": 0.1}), [[3]], [0.1, 0.9])
    model.priors = pd.Series({"b": 0.2, "a": 0.8})
    assert_proba(model, [[3]], [0.8, 0.2])
    assert_proba(model.set_params(priors=[0, 1]), [[-50]], [0, 1])
    assert_proba(cnb.PoissonNB(class_prior="uniform").fit(G, [0, 1, 1, 1]), [[None]], [0.5, 0.5])


def peak_bytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize("model", [cnb.MultinomialNB, cnb.BernoulliNB, cnb.GaussianNB])
def test_one_sparse_row_copies_no_table(model, rng):
    X = sparse.random_array((200, 50_000), density=0.001, format="csr", rng=rng)
    fitted, row = model().fit(X, np.arange(200) % 20), X[[0]]
    fitted.predict(row)
    assert peak_bytes(lambda: fitted.predict_proba(row)) < 50_000


@pytest.mark.parametrize("model", MODELS)
def test_many_classes_need_no_table_of_rows_by_classes(model, rng):
    X, y = rng.integers(0, 3, (3000, 4)), np.arange(3000) % 1000
    assert peak_bytes(lambda: model().fit(X, y).predict(X)) < 3000 * 1000


@pytest.mark.parametrize("form", [dict, pd.Series])
@pytest.mark.parametrize(("name", "others"), [("alpha", {}), ("feature_prior", {"m": 3})])
def test_values_per_column_go_by_name(form, name, others):
    frame = pd.DataFrame(M, columns=["a", "b"])

    def fitted(values):
        return cnb.MultinomialNB(**others, **{name: values}).fit(frame, M_LABELS).feature_log_prob_

    assert_allclose(fitted(form({"b": 3, "a": 1})), fitted([1, 3]))
    with pytest.raises(ValueError, match="no value for column 'b'"):
        fitted(form({"c": 3, "a": 1}))


def test_shares_of_categories_in_a_series_go_by_its_index():
    model = cnb.CategoricalNB(m=1, feature_prior=[pd.Series({"b": 0.75, "a": 0.25})])
    model.fit([["a"], ["b"]], [0, 1])
    assert_allclose(model.predict_proba([["a"]]), [[5 / 6, 1 / 6]])
