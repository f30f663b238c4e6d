import numpy as np
import pytest
from interacting_tables import interacting, xor

import cnb

pyplot = pytest.importorskip("matplotlib.pyplot")


@pytest.fixture(autouse=True)
def _close_figures():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def test_a_pairs_heat_map_has_its_log_odds():
    X, y = xor(1000, 2)
    model = cnb.NaiveBayes().fit(X, y)
    rows = [[first, second] for second in ("no", "yes") for first in ("no", "yes")]
    expected = model.explain(rows).contributions.sum(axis=1)
    for toward, sign in (None, 1), (0, -1):
        ax = cnb.plot.effect(model, ("x0", "x1"), toward=toward)
        np.testing.assert_allclose(ax.collections[0].get_array().ravel(), sign * expected)
    assert [text.get_text() for text in ax.get_xticklabels()] == ["no", "yes"]


def test_any_pair_of_any_number_of_classes():
    model = cnb.NaiveBayes().fit(*interacting(1500, classes=3))
    for pair in ("size", "colour"), ["a", "b"], ("flag", "noise"):
        ax = cnb.plot.effect(model, pair, toward=2)
        assert (ax.get_xlabel(), ax.get_ylabel()) == tuple(pair)
        assert np.isfinite(ax.collections[0].get_array()).all()
    for wrong, message in [
        (("a", "a"), "two different"),
        (("a", "z"), "no effect to draw for 'z'"),
    ]:
        with pytest.raises(ValueError, match=message):
            cnb.plot.effect(model, wrong)
