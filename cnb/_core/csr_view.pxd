from libc.stdint cimport int32_t, int64_t, uintptr_t

from cnb._core.dense_view cimport Strip
from cnb._core.simd cimport CNB_F64, CNB_WIDEST, cnb_entries_at, cnb_rule, cnb_run, kernels


cdef enum:
    RUN = 1024  # the most entries that are converted at once


# Compressed sparse rows. Row boundaries are checked; column indices are not.
cdef struct Entries:
    Py_ssize_t rows, columns
    const void* starts
    const void* indices
    bint wide_starts, wide_indices
    Strip values


cdef struct RunSpace:
    double[RUN + CNB_WIDEST] values
    int32_t[RUN] columns


cdef class Csr:
    cdef Entries entries
    cdef object owners


cdef int find_repeats(const Entries* entries) noexcept nogil


cdef inline Py_ssize_t row_start(const Entries* entries, Py_ssize_t row) noexcept nogil:
    if entries.wide_starts:
        return (<const int64_t*>entries.starts)[row]
    return (<const int32_t*>entries.starts)[row]


cdef inline Py_ssize_t column_of(const Entries* entries, Py_ssize_t entry) noexcept nogil:
    """The entry's column, or -1 if it lies outside the matrix."""
    cdef int64_t column
    if entries.wide_indices:
        column = (<const int64_t*>entries.indices)[entry]
    else:
        column = (<const int32_t*>entries.indices)[entry]
    return column if 0 <= column < entries.columns else -1


cdef inline double value_of(const Entries* entries, Py_ssize_t entry) noexcept nogil:
    cdef double value
    cdef const char* data = entries.values.data + entry * entries.values.step
    if entries.values.type == CNB_F64:
        return (<const double*>data)[0]
    kernels.convert(entries.values.type, data, 0, 1, &value)
    return value


cdef inline cnb_entries_at entries_at(const Entries* entries, Py_ssize_t entry) noexcept nogil:
    """To be fetched, so it may lie past the last."""
    cdef uintptr_t size = 8 if entries.wide_indices else 4, step = entries.values.step
    return cnb_entries_at(<uintptr_t>entries.indices + entry * size,
                          <uintptr_t>entries.values.data + entry * step, size, step)


cdef inline void load_run(const Entries* entries, Py_ssize_t start, Py_ssize_t stop,
                          RunSpace* space, cnb_run* run) noexcept nogil:
    """Points `run` at the next entries: where they lie if it can, else in `space`."""
    cdef Py_ssize_t i, count = min(RUN, stop - start)
    cdef const char* data = entries.values.data + start * entries.values.step
    run.count, run.limit, run.values = count, entries.columns, <const double*>data
    if entries.values.type != CNB_F64 or entries.values.step != 8:
        kernels.convert(entries.values.type, data, entries.values.step, count, space.values)
        run.values = space.values
    if entries.wide_indices:
        for i in range(count):
            space.columns[i] = column_of(entries, start + i)
        run.columns, run.readable = &space.columns[0], count
    else:
        run.columns = <const int32_t*>entries.indices + start
        run.readable = row_start(entries, entries.rows) - start
