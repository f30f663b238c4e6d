"""NaiveBayes's probabilities hold up on awkward tables."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from mixed_tables import assert_same_answers, loss, mixed
from scipy.special import softmax

from cnb import NaiveBayes

X, Y = mixed(600)
NEW, NEW_Y = mixed(3000, seed=1)


@pytest.fixture(scope="module")
def model():
    return NaiveBayes().fit(X, Y)


@pytest.mark.parametrize("name", ["size", "colour", "member"])
def test_copies_of_a_column_share_its_weight(model, name):
    def widened(frame):
        return frame.assign(**{f"copy {i}": frame[name] for i in range(10)})

    answers = NaiveBayes().fit(widened(X), Y).predict_proba(widened(NEW))
    np.testing.assert_allclose(answers, model.predict_proba(NEW), atol=1e-9)


def test_near_copies_are_not_counted_ten_times(model, rng):
    def widened(frame):
        noise = rng.normal(0, 0.05, (10, len(frame)))
        return frame.assign(**{f"copy {i}": noise[i] - frame["size"] for i in range(10)})

    assert loss(NaiveBayes().fit(widened(X), Y), widened(NEW), NEW_Y) < 1.03 * loss(
        model, NEW, NEW_Y
    )


@pytest.mark.parametrize("unit", [1e-100, 0.1, 2.54, 1e100])
@pytest.mark.parametrize("kind", ["density", "gaussian"])
def test_units_do_not_matter(unit, kind):
    def converted(frame):
        return frame.assign(size=(frame["size"] + 32) * unit, visits=frame.visits * unit)

    settings = {"columns": {"size": kind, "visits": kind}}
    expected = NaiveBayes(**settings).fit(X, Y).predict_proba(NEW)
    answers = NaiveBayes(**settings).fit(converted(X), Y).predict_proba(converted(NEW))
    np.testing.assert_allclose(answers, expected, atol=1e-6)


def test_row_order_and_threads_do_not_matter(model):
    assert_same_answers(NaiveBayes().fit(X[::-1], Y[::-1]), model, NEW, 1e-3)
    assert_same_answers(NaiveBayes(n_jobs=1).fit(X, Y), model, NEW, 0)


def test_copies_of_every_row_change_nothing(model):
    rows = np.tile(np.arange(len(Y)), 5)
    assert_same_answers(NaiveBayes().fit(X.iloc[rows], Y[rows]), model, NEW, 1e-6)
    for weight in (1e-6, 1e6):
        assert_same_answers(NaiveBayes().fit(X, Y, sample_weight=weight), model, NEW, 1e-6)


def test_uneven_copies_equal_weights_and_do_little_harm(model, rng):
    times = rng.integers(0, 9, len(Y))
    rows = np.repeat(np.arange(len(Y)), times)
    repeated = NaiveBayes().fit(X.iloc[rows], Y[rows])
    assert_same_answers(NaiveBayes().fit(X, Y, sample_weight=times), repeated, NEW, 1e-6)
    assert loss(repeated, NEW, NEW_Y) < 1.1 * loss(model, NEW, NEW_Y)


@pytest.mark.parametrize("rows", [20_000, 200_000])
def test_a_table_resampled_many_times_over_is_still_its_rows(model, rows, rng):
    drawn = rng.integers(len(Y), size=rows)
    assert loss(NaiveBayes().fit(X.iloc[drawn], Y[drawn]), NEW, NEW_Y) < 1.05 * loss(
        model, NEW, NEW_Y
    )


@pytest.mark.parametrize("one_hot", [False, True])
def test_a_label_that_follows_from_a_recurring_item_is_learnt(one_hot, rng):
    items = rng.integers(40, size=5000)
    frame = pd.DataFrame({"item": items.astype(str), "shelf": items % 5})
    frame = pd.get_dummies(frame) if one_hot else frame.astype("category")
    y = rng.integers(2, size=40)[items]
    assert loss(NaiveBayes().fit(frame, y), frame, y) < 0.05


def test_rows_that_repeat_by_nature_keep_their_evidence(rng):
    bits = rng.random((20_000, 3)) < 0.5
    chances = softmax(np.column_stack([0 * bits[:, 0], bits @ [2, -1, 0] - 0.5]), axis=1)
    y = rng.random(len(bits)) < chances[:, 1]
    np.testing.assert_allclose(NaiveBayes().fit(bits, y).predict_proba(bits), chances, atol=0.02)
    assert NaiveBayes().fit(bits, bits[:, 0]).predict_proba(bits).max(axis=1).min() > 0.99

    counted, times = np.unique(np.column_stack([bits, y]), axis=0, return_counts=True)
    fitted = NaiveBayes().fit(counted[:, :3], counted[:, 3], sample_weight=times)
    np.testing.assert_allclose(fitted.predict_proba(bits), chances, atol=0.02)


@pytest.mark.parametrize(("rows", "width", "classes"), [(300, 30, 2), (100, 200, 2), (500, 8, 12)])
def test_noise_gives_the_prior(rows, width, classes, rng):
    cells, y = rng.normal(size=(rows + 2000, width)), np.arange(rows + 2000) % classes
    fitted = NaiveBayes().fit(cells[:rows], y[:rows])
    assert loss(fitted, cells[rows:], y[rows:]) < 1.03 * np.log(classes)


@pytest.mark.parametrize("copies", [1, 3])
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("row", np.arange(600)),
        ("row", 1e6 + 10.0 * np.arange(600)),
        ("row", np.r_[0, 0, np.arange(598)]),
        ("customer_id", np.cumsum(np.arange(600) ** 2)),
        ("name", [f"person {i}" for i in range(600)]),
        ("name", pd.Categorical([f"person {i}" for i in range(600)])),
    ],
)
def test_identifiers_are_ignored(model, name, values, copies):
    order = np.argsort(Y, kind="stable")
    frame, rows = X.iloc[order].assign(**{name: values}), np.tile(np.arange(600), copies)
    is_number = isinstance(values, np.ndarray)
    with (
        pytest.warns(UserWarning, match=f"Left out column '{name}'") if is_number else nullcontext()
    ):
        fitted = NaiveBayes().fit(frame.iloc[rows], Y[order][rows])
    assert fitted.kinds_[name] == "ignore"
    answers = fitted.predict_proba(NEW.assign(**{name: values[0]}))
    np.testing.assert_allclose(answers, model.predict_proba(NEW), atol=1e-3)


def test_measurements_are_not_taken_for_identifiers(rng):
    frame = X.assign(price=rng.choice(10**9, 600, replace=False), time=np.linspace(0, 1, 600))
    assert "ignore" not in NaiveBayes().fit(frame, Y).kinds_.values()
    alone = np.arange(100)[:, None]
    assert NaiveBayes().fit(alone, alone[:, 0] > 50).predict([[9], [90]]).tolist() == [False, True]


def test_rare_values_of_a_mostly_zero_column_stand_out(rng):
    fees = rng.integers(1, 60, 20_000) * (rng.random(20_000) < 0.08)
    y = np.where(fees > 0, fees % 2, rng.random(20_000) < 0.5)
    fitted = NaiveBayes().fit(fees[:, None] * 99.5, y)
    assert fitted.score(np.arange(1, 60)[:, None] * 99.5, np.arange(1, 60) % 2) == 1


def test_many_classes_are_calibrated(rng):
    centres, y = rng.normal(0, 1.2, (40, 5)), np.arange(6000) % 40
    cells = rng.normal(centres[y])
    best = softmax(-((cells[4000:, None] - centres) ** 2).sum(axis=2) / 2, axis=1)
    tripled = np.tile(cells, 3) + rng.normal(0, 0.01, (6000, 15))
    fitted = NaiveBayes().fit(tripled[:4000], y[:4000])
    least = -np.log(best[np.arange(2000), y[4000:]]).mean()
    assert loss(fitted, tripled[4000:], y[4000:]) < 1.06 * least


def test_a_large_table_counts_every_row_and_keeps_a_rare_class(rng):
    y = (np.arange(300_000) % 2).astype(np.int8)
    y[1000:1060] = 2
    cells = rng.normal(size=(len(y), 2)) + np.array([[0, 0], [1, 0], [0, 8]])[y]
    fitted = NaiveBayes().fit(cells, y)
    np.testing.assert_array_equal(fitted.class_count_, np.bincount(y))
    np.testing.assert_allclose(fitted.predict_proba(cells).mean(axis=0), fitted.class_prior_, 0.2)
    assert fitted.predict([[0, 8]]) == [2]
    assert fitted.predict_proba([[1.5, 0]])[0, 1] == pytest.approx(1 / (1 + np.exp(-1)), abs=0.02)


@pytest.mark.parametrize("heavy", [1e3, 1e6])
def test_many_light_rows_do_not_disturb_the_heavy_ones(model, heavy, rng):
    frame, y = pd.concat([X, NEW[:2000]]), np.r_[Y, rng.permutation(NEW_Y[:2000])]
    fitted = NaiveBayes().fit(frame, y, np.r_[np.full(len(Y), heavy), np.ones(2000)])
    assert loss(fitted, NEW, NEW_Y) < 1.02 * loss(model, NEW, NEW_Y)


def test_rows_whose_weight_has_faded_do_no_harm():
    frame, y = mixed(6000, seed=2)
    weights = 0.99 ** np.arange(6000)
    recent = NaiveBayes().fit(frame[:1000], y[:1000], weights[:1000])
    whole = NaiveBayes().fit(frame, y, weights)
    assert loss(whole, NEW, NEW_Y) < 1.1 * loss(recent, NEW, NEW_Y)
