"""NaiveBayes: columns, their kinds, and its answers."""

import math
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from mixed_tables import assert_same_answers, mixed
from scipy import sparse
from sklearn.model_selection import StratifiedKFold
from sklearn.utils.estimator_checks import check_estimator

import cnb
from cnb import NaiveBayes
from reference import sample

X, Y = mixed()
KINDS = ["density", "density", "density", "bernoulli", "categorical", "categorical", "density"]


@pytest.fixture(scope="module")
def model():
    return NaiveBayes().fit(X, Y)


def test_kinds_are_inferred(model):
    assert model.kinds_ == dict(zip(X.columns, KINDS, strict=True))
    assert (model.weights_ > 0).all()


@pytest.mark.parametrize(
    "convert",
    [
        pa.Table.from_pandas,
        lambda frame: pl.from_pandas(frame),
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.astype(object),
        lambda frame: frame.to_numpy(),
        lambda frame: frame.to_numpy().tolist(),
    ],
)
def test_every_container_gives_the_same_model(convert):
    frame = X.astype({"shop": str})
    expected = NaiveBayes().fit(frame, Y).predict_proba(frame)
    converted = convert(frame.copy())  # pandas 3.0 overwrites missing dates as it converts them
    fitted = NaiveBayes().fit(converted, Y)
    assert list(fitted.kinds_.values()) == KINDS
    np.testing.assert_allclose(fitted.predict_proba(converted), expected, atol=1e-9)
    np.testing.assert_allclose(fitted.predict_proba(frame), expected, atol=1e-9)


def test_columns_match_by_name(model):
    shuffled = X[X.columns[::-1]].assign(extra="anything")
    np.testing.assert_array_equal(model.predict_proba(shuffled), model.predict_proba(X))
    with pytest.raises(ValueError, match="visits"):
        model.predict(X.drop(columns="visits"))


@pytest.mark.parametrize(
    ("kind", "classic", "settings"),
    [
        ("gaussian", cnb.GaussianNB, {}),
        ("gaussian", cnb.GaussianNB, {"var_smoothing": 0.1}),
        ("categorical", cnb.CategoricalNB, {}),
        ("categorical", cnb.CategoricalNB, {"m": 3}),
        ("bernoulli", cnb.BernoulliNB, {"alpha": 0.5}),
        ("poisson", cnb.PoissonNB, {}),
    ],
)
def test_without_weighting_it_is_the_textbook_model(kind, classic, settings, rng):
    cells, y = sample(rng, missing=0.1)
    ours = NaiveBayes(columns=kind, weighting=False, **settings).fit(cells, y)
    expected = classic(**settings).fit(cells, y).predict_joint_log_proba(cells)
    np.testing.assert_allclose(ours.predict_joint_log_proba(cells), expected, atol=1e-9)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("weighting", [True, False])
def test_scores_are_the_weighted_tables_of_the_summary(classes, weighting):
    frame, y = mixed(classes=classes)
    frame = frame.drop(columns="day")
    kinds = {"size": "gaussian", "visits": "poisson"}
    fitted = NaiveBayes(columns=kinds, weighting=weighting, m=2).fit(frame, y)
    expected = np.tile(np.log(fitted.class_prior_) + fitted.offsets_, (30, 1))
    for name, column in fitted.summary().items():
        for row, value in enumerate(frame[name][:30]):
            if pd.isna(value):
                continue
            if column.kind == "gaussian":
                mean, deviation = column.table
                term = -(((value - mean) / deviation) ** 2) / 2
                term -= np.log(deviation * math.sqrt(2 * math.pi))
            elif column.kind == "poisson":
                term = value * np.log(column.table[0]) - column.table[0]
            elif column.kind == "density":
                inside = [low < value <= high for low, high in column.levels]
                term = np.log(column.table[inside.index(True)])
            else:
                term = np.log(column.table[column.levels.index(value)])
            expected[row] += column.weight * term
    np.testing.assert_allclose(fitted.predict_joint_log_proba(frame[:30]), expected, atol=1e-9)


@pytest.mark.parametrize("classes", [2, 3])
def test_explanations_add_up(classes):
    frame, y = mixed(classes=classes)
    frame["id"] = [f"row {row}" for row in range(len(y))]
    fitted = NaiveBayes(columns={"visits": "poisson"}, missing_values={"income": 0}).fit(frame, y)
    why = fitted.explain(frame)
    scores = fitted.decision_function if classes == 2 else fitted.predict_joint_log_proba
    np.testing.assert_allclose(why.contributions.sum(axis=1) + why.prior, scores(frame), atol=1e-12)
    assert not why.contributions[:, -1].any()
    assert not why.contributions[frame.income == 0, 1].any()
    assert not why.contributions[frame["size"].isna(), 0].any()


def test_missing_cells_and_unseen_categories_are_no_evidence(model):
    empty = pd.DataFrame([dict.fromkeys(X.columns)])
    np.testing.assert_allclose(
        model.predict_joint_log_proba(empty)[0], np.log(model.class_prior_) + model.offsets_
    )
    unseen = empty.assign(colour="mauve", shop=7)
    np.testing.assert_array_equal(model.predict_proba(unseen), model.predict_proba(empty))


def test_stand_ins_equal_missing_cells(model):
    marked = X.fillna({"size": -999.9, "colour": "?", "day": pd.Timestamp("1900")})
    named = {"size": [-999.9, "n/a"], "colour": "?", "day": np.datetime64("1900-01-01")}
    for missing_values in (named, [-999.9, "?", pd.Timestamp("1900")]):
        fitted = NaiveBayes(missing_values=missing_values).fit(marked, Y)
        np.testing.assert_allclose(fitted.predict_proba(marked), model.predict_proba(X))
    texts = X.assign(size=X["size"].astype(object).fillna("n/a"))
    assert_same_answers(NaiveBayes(missing_values={"size": "n/a"}).fit(texts, Y), model, X)


def test_stand_ins_in_an_array():
    cells = X[["size", "visits"]].fillna(-999.9).to_numpy(np.float32)
    fitted = NaiveBayes(missing_values={0: -999.9}).fit(cells, Y)
    query = np.array([[-999.9, 3], [np.nan, 3]], np.float32)
    first, second = fitted.predict_proba(query)
    np.testing.assert_array_equal(first, second)


def test_given_priors_shift_the_scores(model):
    shifted = NaiveBayes(priors={"a": 0.9, "b": 0.1}).fit(X, Y)
    np.testing.assert_allclose(shifted.decision_function(X), model.decision_function(X) - np.log(9))


def test_summary(model):
    summary = model.summary()
    frame = summary.to_pandas()
    assert frame.kind.tolist() == KINDS
    np.testing.assert_allclose(frame.missing, X.isna().mean())
    np.testing.assert_array_equal(frame.weight, model.weights_)
    shares = pd.crosstab(X.colour, Y, normalize="columns")
    np.testing.assert_allclose(summary["colour"].to_pandas(), shares, atol=0.03)
    assert "up to 2020-02" in repr(summary)
    hostile = NaiveBayes().fit(pd.DataFrame({"<b>": ["<i>", "x"]}), ["<u>", "y"]).summary()
    assert not any(tag in hostile._repr_html_() for tag in ("<b>", "<i>", "<u>"))


@pytest.mark.parametrize(
    ("settings", "frame", "message"),
    [
        ({"columns": {"sise": "gaussian"}}, X, "sise.*no such column"),
        ({"missing_values": {"sise": 0}}, X, "missing_values names.*sise"),
        ({"columns": {"size": "normal"}}, X, "one of.*'normal'"),
        ({"columns": {"colour": "gaussian"}}, X, "column 'colour' holds the string"),
        ({"columns": {"size": "poisson"}}, X, "Negative.*column 'size'"),
        ({"columns": {"income": "gaussian"}}, X.assign(income=X.income * 1e200), "'income'"),
        ({"weighting": "yes"}, X, "weighting must be True or False"),
        ({"m": -1}, X, "m must be"),
        ({"columns": {"income": "gaussian"}}, X.assign(income=np.inf), "infinity.*'income'"),
        ({}, X.assign(income=["x", *X.income[1:]]), r"'income' holds both numbers and text.*'x'"),
    ],
)
def test_bad_training_input(settings, frame, message):
    with pytest.raises(ValueError, match=message):
        NaiveBayes(**settings).fit(frame, Y)


@pytest.mark.parametrize(
    "change", [{"visits": "three"}, {"shop": "ten"}, {"colour": 1}, {"day": 5}, {"size": X.day}]
)
def test_a_changed_type_is_an_error(model, change):
    (name,) = change
    for call in (model.predict, lambda frame: model.partial_fit(frame, Y)):
        with pytest.raises(ValueError, match=name):
            call(X.assign(**change))
    assert model.class_count_.sum() == len(Y)


def test_fractions_spelt_as_text_are_numbers():
    assert NaiveBayes().fit(X.astype({"income": str}), Y).kinds_["income"] == "density"


def test_text_is_not_bernoulli():
    with pytest.raises(ValueError, match=r"'vote' holds text, such as 'y'.*'categorical'"):
        NaiveBayes(columns="bernoulli").fit(pd.DataFrame({"vote": ["y", "n"]}), [0, 1])


def test_the_summary_spells_out_dates_and_durations():
    days = pd.to_timedelta(np.arange(-20, 40) * 360, "D")
    frame = pd.DataFrame({"born": pd.Timestamp("1970") + days, "wait": abs(days) / 8640})
    labels = {"born": frame.born < "1970", "wait": frame.wait > "6h"}
    born, wait = (NaiveBayes().fit(frame[[name]], y).summary() for name, y in labels.items())
    assert re.search(r"above 19\d\d-\d\d-\d\d, up to 19\d\d-\d\d-\d\d ", repr(born))
    assert re.search(r"up to \d+:30:0\d ", repr(wait))
    assert "up to 1969-07-05" in str(born["born"].effect.level_names())
    assert "up to 6:30:0" in str(wait["wait"].effect.level_names())


def test_sparse_input_is_refused():
    with pytest.raises(TypeError, match="sparse"):
        NaiveBayes().fit(sparse.eye_array(4), [0, 1, 0, 1])


@pytest.mark.parametrize("kind", [None, "gaussian", "poisson", "categorical", "bernoulli"])
@pytest.mark.parametrize(
    "cells", [[1, 1, 1], [np.nan] * 3, [1, np.nan, np.nan], [0, 5e-324, 1], [0, 1e140, 3]]
)
@pytest.mark.parametrize("y", [[0, 1, 1], [0, 0, 0], [0, 1, 2]])
def test_degenerate_tables_give_probabilities(kind, cells, y):
    if kind is None and np.isnan(cells).all():
        with pytest.raises(ValueError, match=r"No column of X is usable.*columns="):
            NaiveBayes().fit(np.array(cells)[:, None], y)
        return
    fitted = NaiveBayes(columns=kind).fit(np.array(cells)[:, None], y)
    answers = fitted.predict_proba([[0], [1e300], [np.nan]])
    np.testing.assert_allclose(answers.sum(axis=1), 1)
    assert repr(fitted.summary()).startswith("Columns")
    if len(set(map(str, cells))) == 1:
        np.testing.assert_allclose(answers[2], fitted.class_prior_, atol=1e-3)


def test_a_handful_of_rows_is_enough():
    fitted = NaiveBayes().fit([[0], [2], [4], [6], [7]], [0, 0, 1, 1, 1])
    assert fitted.predict([[-1], [1], [5], [9]]).tolist() == [0, 0, 1, 1]
    fitted = NaiveBayes().fit([["a"], ["a"], ["b"], ["b"], ["b"]], [0, 0, 1, 1, 1])
    assert fitted.predict([["a"], ["b"]]).tolist() == [0, 1]


def test_cross_validation_and_search_equal_refitting():
    splits = list(StratifiedKFold(3).split(X, Y))
    grid = {"m": [None, 30], "weighting": [True, False]}
    search = cnb.GridSearchCV(NaiveBayes(), grid, cv=3, scoring="neg_log_loss").fit(X, Y)
    results = search.cv_results_
    for params, score in zip(results["params"], results["mean_test_score"], strict=True):
        held_out = cnb.cross_validate(NaiveBayes(**params), X, Y, cv=3)
        losses = []
        for train, test in splits:
            answers = NaiveBayes(**params).fit(X.iloc[train], Y[train]).predict_proba(X.iloc[test])
            np.testing.assert_allclose(held_out.probabilities[test], answers, atol=1e-12)
            losses.append(cnb.log_loss(Y[test], answers))
        assert score == pytest.approx(-np.mean(losses))


@pytest.mark.filterwarnings("ignore")
def test_check_estimator():
    results = check_estimator(NaiveBayes(), on_fail=None)
    assert len(results) > 40
    failed = [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"]
    assert failed == []


@pytest.mark.parametrize("form", [lambda at: at.time, lambda at: at.to_period("s")])
def test_times_of_day_and_periods_have_an_order(form, rng):
    seconds = rng.normal(40_000 + 9_000 * np.unique(Y, return_inverse=True)[1], 4_000).round()
    times = pd.to_datetime(seconds, unit="s")
    frames = pd.DataFrame({"at": form(times)}), pd.DataFrame({"at": times})
    np.testing.assert_allclose(*(NaiveBayes().fit(own, Y).predict_proba(own) for own in frames))


def test_a_structured_array_is_a_frame():
    frame = X.drop(columns="shop")  # NumPy has no categorical type
    records = frame.to_records(index=False)
    expected = NaiveBayes().fit(frame, Y).predict_proba(X)
    np.testing.assert_allclose(NaiveBayes().fit(records, Y).predict_proba(X), expected)


def test_a_stand_in_that_no_float_holds(model):
    assert_same_answers(NaiveBayes(missing_values=10**400).fit(X, Y), model, X)
