"""Counts pairs of actual and predicted labels. The loop is in confusion.pxd, for reuse."""

from libc.stdint cimport int64_t


def count(
    const label[::1] actual, const label[::1] predicted, int64_t lowest, int64_t[:, ::1] counts
):
    """Returns the number of rows counted: all, unless one falls outside the table."""
    cdef Py_ssize_t rows = min(actual.shape[0], predicted.shape[0])
    with nogil:
        rows = count_pairs(
            &actual[0], &predicted[0], <const int64_t*>NULL, rows,
            lowest, counts.shape[0], counts.shape[1], &counts[0, 0],
        )
    return rows


def weigh(
    const label[::1] actual, const label[::1] predicted, const double[::1] weights,
    double[:, ::1] counts,
):
    """Like `count`, with a weight for each row and labels from 0."""
    cdef Py_ssize_t rows = min(actual.shape[0], predicted.shape[0], weights.shape[0])
    with nogil:
        rows = count_pairs(
            &actual[0], &predicted[0], &weights[0], rows,
            0, counts.shape[0], counts.shape[1], &counts[0, 0],
        )
    return rows
