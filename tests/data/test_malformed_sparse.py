"""Matrices that SciPy would read out of bounds while converting them."""

import numpy as np
import pytest
from scipy import sparse

import cnb

X, Y = np.arange(1.0, 25).reshape(6, 4), np.arange(6) % 2


def with_first(lists, first):
    lists[0] = first
    return lists


@pytest.mark.parametrize(
    ("form", "part", "spoil"),
    [
        ("dia", "offsets", lambda a: a[:0:-1].copy()),
        ("dia", "data", lambda a: a.repeat(50, axis=0)),
        ("dia", "data", np.ravel),
        ("lil", "data", lambda a: with_first(a, [1.0] * 500)),
        ("lil", "data", lambda a: with_first(a, [])),
        ("lil", "rows", lambda a: np.concatenate([a, a])),
        ("lil", "rows", lambda a: with_first(a, [0, 1, 2, 2**40])),
        ("bsr", "data", lambda a: a[:, :0]),
        ("bsr", "data", np.ravel),
    ],
)
def test_it_is_refused(form, part, spoil):
    matrix = sparse.csr_array(X).asformat(form)
    setattr(matrix, part, spoil(getattr(matrix, part)))
    with pytest.raises(ValueError, match="malformed sparse matrix"):
        cnb.MultinomialNB().fit(matrix, Y)


@pytest.mark.parametrize("offset", [2**31 - 1, 2**32, -(2**63)])
def test_a_diagonal_outside_the_matrix_is_empty(offset):
    matrix = sparse.dia_array((np.ones((2, 4)), [0, 1]), shape=X.shape)
    matrix.offsets = np.array([0, offset])
    assert cnb.MultinomialNB().fit(matrix, Y).feature_count_.sum() == 4
    found, expected = (
        cnb.cross_validate(cnb.MultinomialNB(), table, Y, cv=2) for table in (matrix, np.eye(6, 4))
    )
    np.testing.assert_allclose(found.probabilities, expected.probabilities)


@pytest.mark.parametrize("key", [(6, 0), (0, -1), (2**32, 0)])
def test_a_key_outside_the_matrix(key):
    matrix = sparse.dok_array(X)
    matrix._dict[key] = 1
    with pytest.raises(ValueError, match="outside its shape"):
        cnb.MultinomialNB().fit(matrix, Y)


def test_blocks_with_indices_in_another_byte_order():
    matrix = sparse.bsr_array(X, blocksize=(2, 2))
    matrix.indices = matrix.indices.astype(matrix.indices.dtype.newbyteorder())
    assert cnb.MultinomialNB().fit(matrix, Y).feature_count_.sum() == X.sum()
