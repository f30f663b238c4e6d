import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from cnb.data.labels import (
    checked_weights,
    encode_labels,
    positions,
    read_labels,
    read_weights,
    unite_classes,
)
from cnb.errors import DataConversionWarning


def encode(y):
    return encode_labels(read_labels(y, len(y)))


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i8", "u8", "f4", "U5", "S3", "M8[D]"])
@pytest.mark.parametrize("rows", [0, 1, 50, 40_000])
def test_encoding_equals_unique(dtype, rows, rng):
    y = rng.integers(-3, 30, rows).astype(dtype)
    y[-1:] = np.array(-7).astype(dtype)  # a class that comes late
    if dtype == "?":
        y[::2] = False
    classes, codes = encode(y)
    expected, inverse = np.unique(y, return_inverse=True)
    assert classes.dtype == y.dtype
    assert_array_equal(classes, expected)
    assert_array_equal(codes, inverse)


@pytest.mark.parametrize("wrap", [list, pd.Series, pd.Categorical, pl.Series, pa.array])
@pytest.mark.parametrize(
    ("y", "kinds"), [([3, 1, 3], "i"), ([True, False, True], "b"), (["b", "a", "b"], "UO")]
)
def test_other_libraries_get_a_natural_dtype(wrap, y, kinds):
    classes, codes = encode(wrap(y))
    assert classes.dtype.kind in kinds
    assert classes.tolist() == sorted(set(y))
    assert codes.tolist() == [1, 0, 1]


@pytest.mark.parametrize("y", [[-1, 2**63 + 1, 2**63 + 2], [1.0, 2**53 + 1], ["a", "a\0"]])
def test_classes_are_never_rounded_or_trimmed(y):
    assert encode(y).classes.tolist() == y
    assert encode(pl.Series(y, dtype=pl.Object)).classes.tolist() == y


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", "a", np.nan], "row 2 of y is missing"),
        (pl.Series([1, 2, None]), "row 2 of y is missing"),
        (np.array([0, 1, np.inf]), "infinity, but row 2 of y"),
        ([1, 1, "1"], "mixed types.* row 2 of y holds '1'"),
        (np.array([0, 1, 0.5]), "Unknown label type: continuous.* row 2 of y holds 0.5"),
        ([object(), object(), object()], "must be sortable"),
    ],
)
def test_bad_labels_name_their_row(y, message):
    with pytest.raises(ValueError, match=message):
        encode_labels(read_labels(y, 3).slice(1, 3))


@pytest.mark.parametrize(
    "y", [[["b"], ["a"]], np.array([["b"], ["a"]]), pd.DataFrame({"y": ["b", "a"]})]
)
def test_a_column_vector_is_accepted_with_a_warning(y):
    with pytest.warns(DataConversionWarning, match="A column-vector y was passed"):
        assert encode(y).codes.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "requires y to be passed, but the target y is None"),
        ([1, 2, 3], "y has 3 values for 2 rows"),
        (np.eye(2), "y should be a 1d array"),
        ([[0, 1], [1, 0]], "y should be a 1d array"),
    ],
)
def test_labels_of_the_wrong_shape(y, message):
    with pytest.raises(ValueError, match=message):
        read_labels(y, 2)


def test_uniting_classes_changes_no_label():
    assert unite_classes(np.array(["b"]), np.array(["a long one"])).tolist() == ["a long one", "b"]
    big = np.array([2**64 - 1], np.uint64)
    assert unite_classes(big, np.array([-1])).tolist() == [-1, 2**64 - 1]
    assert unite_classes(np.array([0, 1]), np.array([1.0])).dtype.kind == "i"
    assert unite_classes(np.array([]), np.array(["a"])).tolist() == ["a"]
    with pytest.raises(ValueError, match="mixed types: 1 and '1'"):
        unite_classes(np.array([1]), np.array(["1"]))


def test_only_a_numpy_array_keeps_strings_as_objects():
    assert encode(["b", "a"]).classes.dtype == "U1"
    assert encode(np.array(["b", "a"], object)).classes.dtype == object


def test_positions():
    assert positions(np.array([5, 1]), [1.0, "5", None, 5]).tolist() == [1, -1, -1, 0]
    days = np.array(["2020-01-01", "2020-01-02"], "M8[D]")
    assert positions(days, days[::-1].astype("M8[ns]")).tolist() == [1, 0]


def test_weights():
    assert read_weights(None, 2) is None
    assert checked_weights(read_weights(2, 2)).tolist() == [2, 2]
    assert checked_weights(read_weights(pl.Series([0, 3]), 2)).tolist() == [0, 3]
    for bad, fault in [(-1, "negative"), (None, "missing"), (np.inf, "infinite")]:
        with pytest.raises(ValueError, match=f"row 2 of sample_weight is {fault}"):
            checked_weights(read_weights([1, 1, bad], 3).slice(1, 3))
    with pytest.raises(ValueError, match="sample_weight has 1 values for 2 rows"):
        read_weights([1], 2)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.int64])
@pytest.mark.parametrize("late", [3, 2, 6, 127])
@pytest.mark.parametrize("step", [1, 2])
def test_a_long_run_of_consecutive_labels_may_have_another_late(dtype, late, step, rng):
    y = rng.integers(3, 6, 80_000).astype(dtype)[::step]
    y[30_000] = late
    classes, codes = encode_labels(read_labels(y, None))
    assert classes.tolist() == sorted({3, 4, 5, late})
    assert np.array_equal(classes[codes], y)
