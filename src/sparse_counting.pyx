"""Adds sparse rows to per-class statistics, a class at a time so that its sums stay in cache.

Each kernel takes the numbers of the `rows` to add, and returns False on an entry that it refuses.
"""

from libc.math cimport isinf, isnan
from libc.stdint cimport int32_t

from cnb._core.cells cimport RUN, Csr, Entries, column_of, load_values, row_start
from cnb._core.counting cimport merge_cell
from cnb._core.simd cimport cnb_prefetch_bytes

import numpy as np


def rows_by_class(const int32_t[::1] labels, Py_ssize_t classes):
    """Row numbers grouped by class, in their own order, and where each class's begin."""
    order_array = np.empty(labels.shape[0], np.int32)
    starts_array = np.zeros(classes + 2, np.intp)
    cdef int32_t[::1] order = order_array
    cdef Py_ssize_t[::1] starts = starts_array
    cdef Py_ssize_t row, k
    with nogil:
        for row in range(labels.shape[0]):
            starts[labels[row] + 2] += 1
        for k in range(classes):
            starts[k + 2] += starts[k + 1]
        for row in range(labels.shape[0]):
            order[starts[labels[row] + 1]] = row
            starts[labels[row] + 1] += 1
    return order_array, starts_array[:classes + 1]


cdef inline void read_ahead(const Entries* entries, const int32_t[::1] rows,
                            Py_ssize_t now) noexcept nogil:
    """A class's rows are scattered, so the processor cannot guess the next ones."""
    cdef Py_ssize_t start, count, size = 8 if entries.wide_indices else 4
    if now + 8 < rows.shape[0]:
        cnb_prefetch_bytes(entries.starts, rows[now + 8] * (8 if entries.wide_starts else 4), 1)
        start = row_start(entries, rows[now + 3])
        count = min(row_start(entries, rows[now + 3] + 1) - start, 128) + 8
        cnb_prefetch_bytes(entries.indices, start * size, count * size)
        cnb_prefetch_bytes(
            entries.values.data, start * entries.values.step, count * min(entries.values.step, 8))


def add_totals(Csr matrix not None, const int32_t[::1] rows, const int32_t[::1] labels,
               const double[::1] weights, double[:, :, ::1] totals,
               allowed):
    """`totals` is [sum] or [sum, weight of missing cells] by class and column."""
    cdef double[RUN] spare
    cdef Entries entries = matrix.entries
    cdef double lowest = allowed[0], highest = allowed[1], threshold = allowed[2], weight, x
    cdef bint weighted = weights is not None, binary = not isnan(threshold), fine = True
    cdef const double* values
    cdef double* total
    cdef Py_ssize_t now, row, start, stop, count, i, column
    if totals.shape[2] != entries.columns or labels.shape[0] != entries.rows:
        raise ValueError("The totals do not fit the matrix.")
    with nogil:
        for now in range(rows.shape[0]):
            read_ahead(&entries, rows, now)
            row = rows[now]
            weight = weights[row] if weighted else 1.0
            total = &totals[0, labels[row], 0]
            start, stop = row_start(&entries, row), row_start(&entries, row + 1)
            while start < stop:
                count = min(RUN, stop - start)
                values = load_values(&entries, start, count, spare)
                for i in range(count):
                    column, x = column_of(&entries, start + i), values[i]
                    if column >= 0 and lowest <= x <= highest:
                        total[column] += weight * (<double>(x > threshold) if binary else x)
                    elif column < 0 or not isnan(x):
                        fine = False
                    elif totals.shape[0] == 2:
                        totals[1, labels[row], column] += weight
                start += count
    return fine


def add_moments(Csr matrix not None, const int32_t[::1] rows, const int32_t[::1] labels,
                const double[::1] weights, double[:, :, ::1] moments):
    """`moments` is [weight, mean, squared deviations, weight of missing cells] of the stored
    entries, by class and column."""
    cdef double[RUN] spare
    cdef Entries entries = matrix.entries
    cdef bint weighted = weights is not None, fine = True
    cdef const double* values
    cdef double weight
    cdef Py_ssize_t now, row, start, stop, count, i, column, k
    if (moments.shape[0] != 4 or moments.shape[2] != entries.columns
            or labels.shape[0] != entries.rows):
        raise ValueError("The moments do not fit the matrix.")
    with nogil:
        for now in range(rows.shape[0]):
            read_ahead(&entries, rows, now)
            row = rows[now]
            k, weight = labels[row], weights[row] if weighted else 1.0
            start, stop = row_start(&entries, row), row_start(&entries, row + 1)
            while start < stop:
                count = min(RUN, stop - start)
                values = load_values(&entries, start, count, spare)
                for i in range(count):
                    column = column_of(&entries, start + i)
                    if column < 0 or isinf(values[i]):
                        fine = False
                    elif isnan(values[i]):
                        moments[3, k, column] += weight
                    else:
                        merge_cell(&moments[0, k, column], &moments[1, k, column],
                                   &moments[2, k, column], weight, values[i], 0)
                start += count
    return fine
