from libc.math cimport isnan
from libc.stdint cimport int32_t

from cnb._core.simd cimport CNB_WIDEST, cnb_axis, cnb_rule, kernels


cdef enum Kind:
    QUADRATIC  # base - ((x - mean) * factor) ** 2
    LINEAR  # base + x * factor
    LOOKUP  # factor[the slot of x]


# Log terms of one kind, for some columns. Tables have one line of `width` classes per column.
cdef struct Group:
    Kind kind
    Py_ssize_t count
    const Py_ssize_t* columns  # ascending
    cnb_rule rule
    bint has_infinity  # in `factor`
    const double* factor
    const double* mean
    const double* base  # or NULL
    const double* base_sums  # `base` summed over each chunk of columns
    const cnb_axis* axes


# Where a column's term is. `touchy` numbers those too large at 0 to be added and taken off again.
cdef struct Place:
    int32_t group, index, touchy


# A float32 copy of the terms, for argmax_float32.pyx. `terms` is NULL if there is none.
cdef struct Rough:
    const float* terms
    const double* centre  # by column, as is `unit`
    const double* unit
    const double* most  # by class: the score at its mean, plus `slack`
    const double* slack


cdef struct Model:
    Py_ssize_t classes, width, columns, group_count
    const Group* groups
    const double* bias
    const double* log_prior  # the answer when every class is impossible
    double cutoff  # of two classes, the second wins above these log-odds
    const Place* places  # by column; `group` is -1 for a column that no term reads
    bint additive  # whether an entry stored twice may be scored twice
    const double* zero_row  # the scores of a row of zeros, less the touchy columns
    const Py_ssize_t* touchy
    Py_ssize_t touchy_count
    Rough rough


# Whoever fills it must leave zeros in the lanes past the last class.
cdef class Padded:
    cdef double[::1] memory
    cdef double* first
    cdef Py_ssize_t width
    cdef tuple shape


cdef class Tables:
    cdef Model model
    cdef Group* groups
    cdef Place* places
    cdef list owners
    cdef const double* hold(self, object table, Py_ssize_t lines) except NULL
    cdef int add_group(self, Group* group, object terms) except -1
    cdef int place_columns(self) except -1
    cdef int score_zeros(self) except -1


cdef inline bint refuses(const Group* group, double x) noexcept nogil:
    return x < group.rule.lowest or x > group.rule.highest


cdef inline double read_as(const Group* group, double x) noexcept nogil:
    return x if isnan(group.rule.threshold) else <double>(x > group.rule.threshold)


cdef inline Py_ssize_t slot_of(const cnb_axis* axis, double x) noexcept nogil:
    cdef double[CNB_WIDEST] lanes
    cdef int32_t[CNB_WIDEST] slots
    cdef int lane
    for lane in range(CNB_WIDEST):
        lanes[lane] = x
    kernels.locate(lanes, 1, axis, slots)
    return slots[0]


cdef inline void add_term(const Model* model, const Group* group, Py_ssize_t index, double x,
                          double sign, double* scores) noexcept nogil:
    """Adds `sign` times one cell's term to each class's score."""
    cdef Py_ssize_t k, line = index * model.width
    cdef double z
    if isnan(x):
        return
    x = read_as(group, x)
    if group.base != NULL:
        for k in range(model.classes):
            scores[k] += sign * group.base[line + k]
    if group.kind == QUADRATIC:
        for k in range(model.classes):
            z = (x - group.mean[line + k]) * group.factor[line + k]
            scores[k] -= sign * z * z
    elif group.kind == LOOKUP:
        line = slot_of(group.axes + index, x) * model.width
        for k in range(model.classes):
            scores[k] += sign * group.factor[line + k]
    elif x != 0:
        for k in range(model.classes):
            scores[k] += sign * x * group.factor[line + k]
