"""Adds rows to the weight of their categories or bins. `weights` may be None."""

from libc.float cimport DBL_MAX
from libc.math cimport NAN
from libc.stdint cimport int8_t, int32_t, int64_t, uint64_t

from cnb._core.axes cimport Axes
from cnb._core.cells cimport Cells, Matrix, load_tile
from cnb._core.simd cimport (
    CNB_CHUNK, CNB_I8, CNB_I32, CNB_I64, CNB_RANGE, CNB_REFUSED, CNB_TILE, CNB_WIDEST, aligned,
    cnb_axis, cnb_prefetch_bytes, cnb_rule, kernels,
)

ctypedef fused Integer:
    int64_t
    int32_t
    int8_t


cdef void tally_integers(const Integer* data, const Cells* cells, const cnb_axis* axes,
                         const int32_t* labels, const double* weights, double* tallies,
                         Py_ssize_t slots) noexcept nogil:
    """Row-major integers whose axes are all one range index their slots with no conversion.

    Returns False on an infinity.
    """
    cdef Py_ssize_t row, j, columns = cells.columns, stride = cells.first.step // cells.column_step
    cdef uint64_t first = <int64_t>axes.first, size = axes.size, slot
    cdef double* own
    cdef double weight = 1
    cdef const Integer* cell
    tallies += axes.start
    for row in range(cells.rows):
        own, cell = tallies + labels[row] * slots, data + row * stride
        if weights != NULL:
            weight = weights[row]
        cnb_prefetch_bytes(cell, 4096, min(columns * cells.column_step, 512))
        for j in range(columns):
            slot = <uint64_t><int64_t>cell[j] - first
            own[slot if slot < size else size + 1] += weight
            own += size + 2


cdef bint tally_directly(const Cells* cells, const cnb_axis* axes, const int32_t* labels,
                         const double* weights, double* tallies, Py_ssize_t slots) noexcept nogil:
    """False, with nothing done, unless `tally_integers` applies."""
    cdef const char* data = cells.first.data
    cdef Py_ssize_t j
    for j in range(cells.columns):
        if axes[j].kind != CNB_RANGE or axes[j].first != axes.first or axes[j].size != axes.size:
            return False
    if cells.strips != NULL:
        return False
    if cells.first.type == CNB_I64 and cells.column_step == 8:
        tally_integers(<const int64_t*>data, cells, axes, labels, weights, tallies, slots)
    elif cells.first.type == CNB_I32 and cells.column_step == 4:
        tally_integers(<const int32_t*>data, cells, axes, labels, weights, tallies, slots)
    elif cells.first.type == CNB_I8 and cells.column_step == 1:
        tally_integers(<const int8_t*>data, cells, axes, labels, weights, tallies, slots)
    else:
        return False
    return True


def add_tallies(Matrix matrix not None, const int32_t[::1] labels, const double[::1] weights,
                double[:, ::1] tallies, Axes axes not None, Py_ssize_t first_axis):
    """`tallies` is by class and slot. The matrix's columns are the axes from `first_axis` on."""
    cdef double[CNB_CHUNK * CNB_TILE + CNB_WIDEST] memory
    cdef int32_t[CNB_CHUNK * CNB_TILE] slots
    cdef double* tile = aligned(memory)
    cdef double* own
    cdef double weight
    cdef cnb_rule rule = cnb_rule(-DBL_MAX, DBL_MAX, NAN)
    cdef const Cells* cells = &matrix.cells
    cdef Py_ssize_t row, first = 0
    cdef int rows, count, r, j, found = 0
    cdef bint weighted = weights is not None
    if (labels.shape[0] != cells.rows or (weighted and weights.shape[0] != cells.rows)
            or tallies.shape[1] != axes.slots or not 0 <= first_axis <= axes.count - cells.columns):
        raise ValueError("The tallies do not fit the matrix.")
    with nogil:
        if cells.rows and tally_directly(cells, axes.axes + first_axis, &labels[0],
                                         &weights[0] if weighted else NULL, &tallies[0, 0],
                                         axes.slots):
            first = cells.columns
        while first < cells.columns:
            count, row = min(CNB_CHUNK, cells.columns - first), 0
            while row < cells.rows:
                rows = min(CNB_TILE, cells.rows - row)
                load_tile(cells, NULL, first, count, row, rows, tile)
                found |= kernels.inspect(tile, count, rows, &rule)
                for j in range(count):
                    kernels.locate(tile + j * CNB_TILE, rows, axes.axes + first_axis + first + j,
                                   slots + j * CNB_TILE)
                for r in range(rows):
                    own = &tallies[labels[row + r], 0]
                    weight = weights[row + r] if weighted else 1.0
                    for j in range(count):
                        own[slots[j * CNB_TILE + r]] += weight
                row += CNB_TILE
            first += CNB_CHUNK
    return not found & CNB_REFUSED


def add_codes(const int32_t[::1] codes, const int32_t[::1] labels, const double[::1] weights,
              double[:, ::1] tallies):
    """Adds one column of category numbers to `tallies`, by class and number; -1 is missing."""
    cdef Py_ssize_t row
    cdef bint weighted = weights is not None
    if labels.shape[0] != codes.shape[0] or (weighted and weights.shape[0] != codes.shape[0]):
        raise ValueError("There must be one label and one weight per row.")
    with nogil:
        for row in range(codes.shape[0]):
            if 0 <= codes[row] < tallies.shape[1]:
                tallies[labels[row], codes[row]] += weights[row] if weighted else 1.0
