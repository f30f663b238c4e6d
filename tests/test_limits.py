"""Input past a limit is refused, and the model stays. tests/trials tries the real sizes."""

import pickle

import numpy as np
import pytest
from scipy import sparse

import cnb
from cnb import limits
from reference import MODELS

every_model = pytest.mark.parametrize("model", [*MODELS, cnb.NaiveBayes, cnb.TextNB])


def rows_for(model, rows):
    if model is cnb.TextNB:
        return [f"word{row % 7} other" for row in range(rows)]
    return np.arange(3 * rows).reshape(rows, 3) % 7


def assert_refused(model, X, y, message):
    before = pickle.dumps(model)
    for learn in (model.fit, model.partial_fit):
        with pytest.raises(ValueError, match=message):
            learn(X, y)
        assert pickle.dumps(model) == before


@every_model
@pytest.mark.parametrize(
    ("step", "message"),
    [(0.37, "continuous"), (1, "limit is 25,000 classes")],
    ids=["cents", "ids"],
)
def test_a_continuous_target(model, step, message):
    fitted, rows = model().fit(rows_for(model, 20), np.arange(20) % 2), limits.MAX_CLASSES + 1
    assert_refused(fitted, rows_for(model, rows), np.arange(rows) * step, message)


@every_model
def test_a_table_of_too_many_cells(model, monkeypatch):
    fitted = model().fit(rows_for(model, 20), np.arange(20) % 2)
    monkeypatch.setattr(limits, "MAX_TABLE_CELLS", 100)
    assert_refused(fitted, rows_for(model, 400), np.arange(400) % 40, "100 cells")


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("limit", ["MAX_CATEGORIES", "MAX_COLUMN_CATEGORIES"])
def test_too_many_categories(form, limit, monkeypatch):
    fitted = cnb.CategoricalNB().fit([[0, 1], [1, 0]], [0, 1])
    monkeypatch.setattr(limits, limit, 10)
    assert_refused(fitted, form(np.arange(60).reshape(30, 2)), np.arange(30) % 2, "limit is 10")
