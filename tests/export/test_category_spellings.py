"""SQL and ONNX find the spellings of a category that Python does."""

import unicodedata

import numpy as np
import pandas as pd
import pytest
from export_targets import assert_matches, onnx_of, through_onnx, through_sql

import cnb

KNOWN = ["New York", "iPhone", "Việt Nam", "서울", "データ", "Οδός", "Çankırı", "STRASSE", "علي"]
KNOWN += ["a.c", "[x]+\\", "1", "2.5", "-3", "02134", "0", "5+", "true?", "Aa", "AA", "Na"]
SPELT = ["New York    ", "new  YORK\r", "\ufeffNew\u00a0York", "IPhone", "ｉＰｈｏｎｅ", "VIỆT nam"]
SPELT += [unicodedata.normalize("NFD", own) for own in ("Việt Nam", "서울")]
SPELT += ["ﾃﾞｰﾀ", "οΔΌΣ", "çanKIRI", "Straße", "علی", "[X]+\\ ", "1.00", "+01", "２.50", "-3.0"]
SPELT += ["2134.0", "0.0", "٥+", "\tAa  ", "AA\n", " NA\r", "  ", "nA"]
UNSEEN = ["Oslo", "Newyork", "Viet Nam", "부산", "abc", "10", "2", "3", "25", ".", "aa", "x" * 999]


@pytest.fixture(scope="module")
def case():
    """Each category, and a gap, has its own odds."""
    cells = pd.DataFrame({"c": np.repeat(np.array([*KNOWN, "NA"], object), 2)})
    weights = np.arange(len(cells)) % 2 * np.arange(len(cells)) ** 2 + 53
    model = cnb.NaiveBayes(weighting=False).fit(cells, np.arange(len(cells)) % 2, weights)
    frame = pd.DataFrame({"c": KNOWN + SPELT + UNSEEN})
    is_unseen = model.explain(frame).contributions.ravel() == 0
    assert set(frame["c"][is_unseen]) - {" NA\r", "  "} == set(UNSEEN)
    return model, frame


def test_sql(database, case):
    assert_matches(through_sql(database, *case), *case)


@pytest.mark.parametrize("max_pattern", [300, 10_000])
def test_onnx(case, monkeypatch, max_pattern):
    monkeypatch.setattr("cnb.export.onnx_categories.MAX_PATTERN", max_pattern)
    assert_matches(through_onnx(*case), *case)


def test_onnx_takes_the_gaps_of_a_frame_as_they_are(rng):
    y = rng.integers(2, size=400)
    cells = np.where(rng.random(400) < 0.1 + 0.7 * y, None, rng.choice(["a", "b"], 400))
    model = cnb.NaiveBayes().fit(pd.DataFrame({"c": cells}), y)
    frame = pd.DataFrame({"c": ["a", None, np.nan, pd.NA, "z"]}, dtype=object)
    session = onnx_of(model)
    assert_matches(session.run(None, {"c": frame.to_numpy()}), model, frame)
    assert session.run(None, {"c": frame.to_numpy()[:0]})[1].shape == (0, 2)
