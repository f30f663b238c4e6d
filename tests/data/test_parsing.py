"""Numbers and dates that a file's reader left as text give the model of a clean table."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest

from cnb import NaiveBayes

RNG = np.random.default_rng(0)
Y = RNG.integers(0, 2, 300)
SIZE = np.round(RNG.normal(20 + 6 * Y, 3), 1)
SIZE[::7] = np.nan
TIME = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.round(SIZE * 1e6), "s")
CLEAN = pd.DataFrame(
    {"size": SIZE, "rooms": np.round(SIZE / 5), "day": TIME.floor("D"), "at": TIME}
)


def as_read(mark):
    text = CLEAN.to_csv(index=False, na_rep=mark)
    return pd.read_csv(io.StringIO(text), keep_default_na=False)


@pytest.mark.parametrize(
    ("mark", "named"), [("NA", None), (" ?", None), ("", None), ("lost", "lost"), (" lost", "lost")]
)
def test_marks_and_iso_dates_are_read(mark, named):
    expected, frame = NaiveBayes().fit(CLEAN, Y).predict_proba(CLEAN), as_read(mark)
    model = pickle.loads(pickle.dumps(NaiveBayes(missing_values=named).fit(frame, Y)))
    for query in (frame, CLEAN, frame.to_numpy()):
        np.testing.assert_allclose(model.predict_proba(query), expected)


def test_a_stream_may_mix_text_and_numbers():
    model = NaiveBayes().partial_fit(as_read("?")[:100], Y[:100]).partial_fit(CLEAN[100:], Y[100:])
    expected = NaiveBayes().fit(CLEAN, Y).predict_proba(CLEAN)
    np.testing.assert_allclose(model.predict_proba(CLEAN), expected)


def test_a_numeric_missing_value_matches_its_numeral():
    model = NaiveBayes(missing_values={"rooms": 4}).fit(as_read("?"), Y)
    assert not model.explain(as_read("?").assign(rooms="4")).contributions[:, 1].any()


@pytest.mark.parametrize("frame", [CLEAN, as_read("?")])
def test_a_missing_value_that_is_text_matches_what_it_spells(frame):
    row = CLEAN[1:2]
    spelt = {"size": str(row["size"].item()), "day": str(row["day"].item().date())}
    model = NaiveBayes(missing_values=spelt, weighting=False).fit(frame, Y)
    assert (model.explain(row).contributions[0] == 0).tolist() == [True, False, True, False]


@pytest.mark.parametrize("change", [{"size": "big"}, {"day": "2020-02-31"}, {"day": "3"}])
def test_other_text_is_refused(change):
    with pytest.raises(ValueError, match=f"row 0 of column '{next(iter(change))}' holds"):
        NaiveBayes().fit(as_read("?"), Y).predict(as_read("?").assign(**change))


def test_codes_stay_text():
    frame = pd.DataFrame({"zip": ["02134", "90210", "?"] * 100, "grade": ["1", "2", "3"] * 100})
    assert set(NaiveBayes(missing_values="?").fit(frame, Y).kinds_.values()) == {"categorical"}
