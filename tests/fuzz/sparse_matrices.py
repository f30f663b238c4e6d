"""Sparse matrices of every format. A sound one acts as its dense twin; a spoilt one is refused or,
if the change left it sound, gives probabilities."""

from contextlib import suppress

import numpy as np
from scipy import sparse

import cnb
from fuzz.choosing import pick
from reference import MODELS

PARTS = {
    "csr": ["indptr", "indices", "data"],
    "csc": ["indptr", "indices", "data"],
    "bsr": ["indptr", "indices", "data"],
    "coo": ["row", "col", "data"],
    "dia": ["offsets", "data"],
    "lil": ["rows", "data"],
    "dok": [],
}
INDICES = [-1, 0, 1, 2, 5, 9, 40, 1000, 2**31 - 1, -(2**31), 2**32, 2**62, -(2**63)]


def some_matrix(rng):
    rows, width = pick(rng, 2, 4, 6, 9, 40), pick(rng, 1, 2, 4, 6, 17, 17, 600)
    form = pick(rng, "csr", "csr", *PARTS) if rows + width < 100 else pick(rng, "csr", "csc")
    dense = rng.integers(1, 4, (rows, width)) * (
        rng.random((rows, width)) < pick(rng, 0, 0.3, 0.95)
    )
    dense = dense.astype(pick(rng, float, float, "f4", "i8", "i1", "u2", bool, np.longdouble))
    X = pick(rng, sparse.csr_array, sparse.csr_matrix)(dense)
    if form == "bsr":
        return X.tobsr((2 - rows % 2, 2 - width % 2))
    X = X.asformat(form)
    if form in ("csr", "csc") and X.nnz and rng.random() < 0.5:  # out of order, and repeated
        X.indices = rng.permutation(X.indices).astype(pick(rng, "i4", "i8"))
        X.indptr = X.indptr.astype(X.indices.dtype)
        X = type(X)((X.data, X.indices, X.indptr), X.shape)
    return X


def spoilt(rng, array):
    if array.dtype == object:  # a list for each row
        row = rng.integers(len(array))
        array[row] = pick(rng, array[row][1:], [*array[row], pick(rng, *INDICES)], [0] * 50)
        return pick(rng, array, array, array, array[1:])
    if rng.random() < 0.6 and array.size:
        values = INDICES if array.dtype.kind == "i" else [-1, np.nan, np.inf, 1e300, 5e-324]
        array = array.astype(pick(rng, array.dtype, np.array(values).dtype))
        array.flat[rng.integers(array.size)] = np.array(pick(rng, *values)).astype(array.dtype)
        return array
    retyped = array.astype(pick(rng, "u1", "i2", "u8", ">i4", "f8", "f2"))
    strided, longer = array.repeat(2, axis=0)[::2], np.concatenate([array, array])
    return pick(rng, array[1:], array[:0], array[::-1], array[None], longer, retyped, strided)


def spoil(rng, X):
    if X.format == "dok":
        X._dict[pick(rng, *INDICES), pick(rng, *INDICES)] = 1
        return
    part = pick(rng, *PARTS[X.format])
    with np.errstate(all="ignore"):
        array = spoilt(rng, getattr(X, part))
    if part in ("row", "col"):  # their setters would cast it
        X.coords = (array, X.col) if part == "row" else (X.row, array)
    else:
        setattr(X, part, array)


def calls(model, clean, y, weights):
    fitted = model().fit(clean, y, weights)
    options = {"cv": "loo", "params": {"sample_weight": weights}, "error_score": "raise"}
    return [
        lambda X: model().fit(X, y, weights).predict_proba(clean),
        lambda X: fitted.merge(fitted).partial_fit(X, y).forget(X, y).predict_proba(clean),
        fitted.predict_proba,
        lambda X: fitted.explain(X).contributions,
        lambda X: cnb.cross_validate(model(), X, y, **options).probabilities,
    ]


def run(rng, folder):
    X = some_matrix(rng)
    dense = X.toarray().astype(float)
    y = np.arange(len(dense)) % pick(rng, 2, 3, 9)
    weights = pick(rng, None, None, rng.choice([0.5, 1, 3], len(y)))
    if len(y) > 2 and weights is not None:
        weights[2] = pick(rng, 0, 1)
    call = pick(rng, *calls(pick(rng, *MODELS), dense, y, weights))
    if rng.random() < 0.25 and X.dtype != bool:  # repeated Trues add up to True
        np.testing.assert_allclose(call(X), call(dense), 1e-4, 1e-6)
        return
    for _ in range(pick(rng, 1, 1, 2)):
        spoil(rng, X)
    with suppress(ValueError):
        assert not np.isnan(call(X)).any()
