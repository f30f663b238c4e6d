from libc.stdint cimport int32_t, int64_t

from cnb._core.simd cimport cnb_type


cdef struct Strip:
    const char* data
    Py_ssize_t step  # bytes from one item to the next
    cnb_type type


# Dense numbers: `strips` has one entry per column, or is NULL where one array holds them all.
cdef struct Cells:
    Py_ssize_t rows, columns
    const Strip* strips
    Strip first
    Py_ssize_t column_step


# Compressed sparse rows. Row boundaries are checked; column indices are not.
cdef struct Entries:
    Py_ssize_t rows, columns
    const void* starts
    const void* indices
    bint wide_starts, wide_indices
    Strip values


cdef class Matrix:
    cdef Cells cells
    cdef Strip* strips
    cdef object owners


cdef class Csr:
    cdef Entries entries
    cdef object owners


cdef bint describe(const Py_buffer* view, Cells* cells) noexcept
cdef void load_tile(const Cells* cells, const Py_ssize_t* columns, Py_ssize_t first, int count,
                    Py_ssize_t row, int rows, double* tile) noexcept nogil
cdef void load_rows(const Cells* cells, Py_ssize_t first, int count, Py_ssize_t row, int rows,
                    double* spare, double* by_row) noexcept nogil
cdef const double* load_values(const Entries* entries, Py_ssize_t start, Py_ssize_t count,
                               double* spare) noexcept nogil
cdef int find_repeats(const Entries* entries) noexcept nogil


cdef enum:
    RUN = 512  # the most entries that `load_values` converts at once


cdef inline Strip strip_of(const Cells* cells, Py_ssize_t column) noexcept nogil:
    if cells.strips != NULL:
        return cells.strips[column]
    return Strip(cells.first.data + column * cells.column_step, cells.first.step, cells.first.type)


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
