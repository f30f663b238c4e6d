"""The compiled path against the slow reference, over shapes, types and layouts."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import cnb
from reference import MODELS, joint, probabilities, sample

every_model = pytest.mark.parametrize("model", MODELS)


def unaligned(X):
    cells = np.zeros(X.shape, [("pad", "u1"), ("value", "f8")])
    cells["value"] = X
    return cells["value"]


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def wide_indices(X):
    matrix = sparse.csr_array(X)
    matrix.indices, matrix.indptr = matrix.indices.astype("i8"), matrix.indptr.astype("i8")
    return matrix


def stored_twice(X):
    """Every entry as two halves, out of order, with the zeros stored too."""
    rows, width = X.shape
    indices = np.tile(np.arange(width)[::-1], 2 * rows)
    values = np.tile(X[:, ::-1] / 2, 2).ravel()
    return sparse.csr_array((values, indices, np.arange(rows + 1) * 2 * width), X.shape)


def named(X):
    return {f"c{j}": column for j, column in enumerate(X.T)}


def arrow_chunks(X):
    table = pa.table({name: pa.array(x, from_pandas=True) for name, x in named(X).items()})
    return pa.concat_tables([table[:13], table[13:]])


WITH_GAPS = {
    "float64": np.array,
    "list": lambda X: np.where(np.isnan(X), None, X).tolist(),
    "fortran": np.asfortranarray,
    "fortran32": lambda X: np.asfortranarray(X, "f4"),
    "strided": lambda X: np.repeat(np.repeat(X, 2, 0), 3, 1)[::2, ::3],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "rows_reversed": lambda X: X[::-1].copy()[::-1],
    "unaligned": unaligned,
    "read_only": read_only,
    "masked": lambda X: np.ma.array(np.nan_to_num(X, nan=99), mask=np.isnan(X)),
    **{code: lambda X, code=code: X.astype(code) for code in ["f4", "f2", "g", ">f8", "O"]},
    "csr": sparse.csr_array,
    "csr32": lambda X: sparse.csr_matrix(X.astype("f4")),
    "csr_wide": wide_indices,
    "csr_twice": stored_twice,
    "csc": sparse.csc_array,
    "coo": sparse.coo_array,
    "bsr": sparse.bsr_array,
    "lil": sparse.lil_array,
    "pandas": lambda X: pd.DataFrame(named(X)),
    "pandas_nullable": lambda X: pd.DataFrame(X).astype("Int64"),
    "polars": lambda X: pl.DataFrame(named(X)),
    "polars_nulls": lambda X: pl.DataFrame(named(X), nan_to_null=True),
    "arrow": arrow_chunks,
}
WITHOUT_GAPS = {
    **{
        c: lambda X, c=c: X.astype(c)
        for c in ["i8", "i4", "i2", "i1", "u8", "u4", "u2", "u1", ">i4"]
    },
    "csr_int": lambda X: sparse.csr_array(X.astype("i8")),
    "mixed_frame": lambda X: pd.DataFrame(X).astype({0: "i1", 1: "f4", 2: "category", 3: "u8"}),
}


def assert_matches(model, X, y, form=np.array, weights=None):
    expected = joint(model, X, y, X, weights)
    given = form(X)
    fitted = model().fit(given, y, sample_weight=weights)
    assert_allclose(fitted.predict_joint_log_proba(given), expected, rtol=1e-11, atol=1e-10)
    assert_allclose(fitted.predict_proba(given), probabilities(expected), atol=1e-10)
    assert_allclose(np.exp(fitted.predict_log_proba(given)), probabilities(expected), atol=1e-10)
    chosen = np.searchsorted(fitted.classes_, fitted.predict(given))
    assert_allclose(expected[np.arange(len(X)), chosen], expected.max(axis=1), rtol=1e-11)


@every_model
@pytest.mark.parametrize("form", [*WITH_GAPS, *WITHOUT_GAPS])
def test_every_form_of_input(model, form, rng):
    X, y = sample(rng, 75, 11, missing=0.1 if form in WITH_GAPS else 0)
    assert_matches(model, X, y, {**WITH_GAPS, **WITHOUT_GAPS}[form], rng.uniform(0, 2, 75))


@every_model
@pytest.mark.parametrize("form", ["float64", "f4", "fortran", "csr"])
@pytest.mark.parametrize(
    ("rows", "columns", "classes", "missing"),
    [
        (1, 1, 1, 0),
        (9, 3, 2, 0.5),
        (33, 8, 4, 0),
        (64, 65, 5, 0),
        (40, 131, 2, 0.02),
        (1100, 9, 9, 0.01),
        (100, 4, 33, 0),
    ],
)
def test_every_shape(model, form, rows, columns, classes, missing, rng):
    assert_matches(model, *sample(rng, rows, columns, classes, missing), WITH_GAPS[form])


@every_model
def test_booleans_and_memory_maps(model, rng, tmp_path):
    X, y = sample(rng, 1100)
    assert_matches(model, X > 1, y)
    np.save(tmp_path / "X.npy", X)
    assert_matches(model, X, y, lambda _: np.load(tmp_path / "X.npy", mmap_mode="r"))


@every_model
@pytest.mark.parametrize(("rows", "columns"), [(70_000, 30), (70, 40_000)])
@pytest.mark.parametrize("form", ["float64", "f2", "pandas", "csr"])
def test_threads_change_no_bit(model, rows, columns, form, rng):
    if model is cnb.CategoricalNB or form == "pandas":
        columns = min(columns, 2000)
    X, y = rng.integers(0, 4, (rows, columns)) / 2, np.arange(rows) % 3
    given, weights = WITH_GAPS[form](X), rng.random(rows)
    one, many = (model(n_jobs=n).fit(given, y, weights).predict_log_proba(given) for n in (1, 3))
    assert_array_equal(one, many)
    in_pieces = model()
    for start in range(0, rows, rows // 5):
        piece = slice(start, start + rows // 5)
        in_pieces.partial_fit(X[piece], y[piece], sample_weight=weights[piece])
    assert_allclose(one[-20:], in_pieces.predict_log_proba(X[-20:]), rtol=1e-8, atol=1e-8)


@every_model
def test_a_row_scores_the_same_alone_and_in_a_batch(model, rng):
    X, y = sample(rng, 45, 70, 5, missing=0.002)
    fitted = model().fit(X, y)
    alone = [fitted.predict_proba(row[None])[0] for row in X]
    assert_array_equal(fitted.predict_proba(X), alone)


@every_model
def test_frames_are_matched_by_name(model, rng):
    X, y = sample(rng)
    frame = pd.DataFrame(named(X))
    fitted = model().fit(frame, y)
    shuffled = pl.from_pandas(frame.iloc[:, ::-1].assign(note="unused"))
    assert fitted.feature_names_in_.tolist() == list(frame)
    assert_array_equal(fitted.predict_proba(shuffled), fitted.predict_proba(X))
    assert_allclose(
        fitted.merge(model().fit(frame.iloc[:, ::-1], y)).predict_proba(X),
        fitted.partial_fit(shuffled, y).predict_proba(X),
    )


def test_rare_categories_after_the_first_rows(rng):
    X, y = sample(rng, 3000, 4)
    X[2990, 0], X[2991, 1], X[2992, 2] = 1e6, 0.5, -3
    assert_matches(cnb.CategoricalNB, X, y)


@pytest.mark.parametrize("dtype", ["i8", "i4", "i1"])
@pytest.mark.parametrize("levels", [3, 40])
@pytest.mark.parametrize("weighted", [False, True])
def test_integer_codes_with_strays(dtype, levels, weighted, rng):
    X, y = rng.integers(0, levels, (3000, 11)).astype(dtype), np.arange(3000) % 3
    X[::7, 1], X[2990, 0], X[2991, 5], X[2992, 6], X[2993, 10] = -1, 127, -3, 15, 100
    assert_matches(cnb.CategoricalNB, X, y, weights=rng.random(3000) if weighted else None)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_string_categories(library, rng):
    X, y = sample(rng, missing=0.1)
    text = library({n: [None if v != v else f"v{v}" for v in x] for n, x in named(X).items()})
    scores = cnb.CategoricalNB().fit(text, y).predict_joint_log_proba(text)
    assert_allclose(scores, joint(cnb.CategoricalNB, X, y, X))


def test_sparse_gaussian_with_a_column_far_from_zero(rng):
    X, y = sample(rng)
    X[:, 2] += 1e6
    expected = cnb.GaussianNB().fit(X, y).predict_proba(X)
    matrix = sparse.csr_array(X)
    assert_allclose(cnb.GaussianNB().fit(matrix, y).predict_proba(matrix), expected, atol=1e-8)


def test_more_rows_than_one_batch_of_labels(rng):
    y = np.repeat(["b", "a", "late"], [2**19, 2**19, 1000])
    X = rng.random((len(y), 1))
    means = [[X[y == label].mean()] for label in ["a", "b", "late"]]
    assert_allclose(cnb.GaussianNB().fit(X, y).theta_, means, rtol=1e-12)


@pytest.mark.parametrize("classes", [2, 3, 7, 10, 29])
@pytest.mark.parametrize(
    "form",
    [np.asarray, np.asfortranarray, lambda X: X.repeat(2, axis=1)[:, ::2], pd.DataFrame],
    ids=["rows", "columns", "strided", "frame"],
)
def test_integer_codes_score_as_the_same_floats(form, classes, rng):
    X, y = rng.integers(0, 5, (300, 70)) - np.arange(70) % 3, np.arange(300) % classes
    model = cnb.CategoricalNB().fit(X, y)
    queries = rng.choice([-(2**63), -3, -2, -1, 0, 1, 2, 3, 4, 5, 2**32, 2**63 - 1], (75, 70))
    expected = model.predict_joint_log_proba(queries.astype(float))
    np.testing.assert_array_equal(model.predict_joint_log_proba(form(queries)), expected)
