from libc.stdint cimport int32_t

from cnb._core.simd cimport CNB_CHUNK, Strip, cnb_axis, cnb_codes


# Dense numbers: `strips` has one entry per column, or is NULL where one array holds them all.
cdef struct Cells:
    Py_ssize_t rows, columns
    const Strip* strips
    Strip first
    Py_ssize_t column_step


# The memory that the next tile will be read from, as lines. Start with `done` = `lines` = 0.
cdef struct Ahead:
    int done, lines
    bint across  # whether `load_tile` is called for all of the columns in turn, else down them
    const char* starts[CNB_CHUNK]
    Py_ssize_t[CNB_CHUNK] offsets, sizes


cdef class Matrix:
    cdef Cells cells
    cdef Strip* strips
    cdef object owners


cdef bint describe(const Py_buffer* view, Cells* cells) noexcept
cdef Py_ssize_t hold_strip(object array, Strip* strip, list owners) except -1
cdef bint load_tile(const Cells* cells, const int32_t* columns, Py_ssize_t first, int count,
                    Py_ssize_t row, int rows, Ahead* ahead, double* tile) noexcept nogil
cdef void load_rows(const Cells* cells, Py_ssize_t first, int count, Py_ssize_t row, int rows,
                    Ahead* ahead, double* by_row) noexcept nogil
cdef bint find_codes(const Cells* cells, const int32_t* columns, Py_ssize_t first, int count,
                     Py_ssize_t row, const cnb_axis* axes, Ahead* ahead,
                     cnb_codes* codes) noexcept nogil
cdef bint row_major(const Cells* cells) noexcept nogil
cdef void fetch_some(Ahead* ahead) noexcept nogil


cdef inline Strip strip_of(const Cells* cells, Py_ssize_t column) noexcept nogil:
    if cells.strips != NULL:
        return cells.strips[column]
    return Strip(cells.first.data + column * cells.column_step, cells.first.step, cells.first.type)


cdef inline void copy_strips(const Cells* cells, Py_ssize_t first, int count,
                             Strip* strips) noexcept nogil:
    cdef int j
    for j in range(count):
        strips[j] = strip_of(cells, first + j)
