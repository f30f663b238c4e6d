"""Sums the log terms of one sparse row, in time proportional to its entries."""

from libc.string cimport memcpy, memset

from cnb._core.csr_view cimport RunSpace, column_of, load_run, row_start, value_of
from cnb._core.simd cimport cnb_run, kernels
from cnb._core.terms cimport LINEAR, Group, Place, add_term, refuses


cdef bint add_linear(const Model* model, const Entries* entries, Py_ssize_t start, Py_ssize_t stop,
                     double* scores) noexcept nogil:
    """The vector path. False if the row needs the general one."""
    cdef RunSpace space
    cdef cnb_run run
    while start < stop:
        run = load_run(entries, start, stop, &model.groups.rule, &space)
        if not kernels.gather(&run, model.groups.factor, model.width, scores):
            return False
        start += run.count
    return True


cdef bint add_any(const Model* model, const Entries* entries, Py_ssize_t start, Py_ssize_t stop,
                  double* touchy, double* scores) noexcept nogil:
    cdef double x
    cdef const Group* group
    cdef Place place
    cdef Py_ssize_t at, column
    memset(touchy, 0, model.touchy_count * sizeof(double))
    for at in range(start, stop):
        column, x = column_of(entries, at), value_of(entries, at)
        if column < 0:
            return False
        place = model.places[column]
        if place.group < 0:
            continue
        group = model.groups + place.group
        if refuses(group, x):
            return False
        if place.touchy >= 0:
            touchy[place.touchy] = x
        elif x != 0:
            add_term(model, group, place.index, 0, -1, scores)
            add_term(model, group, place.index, x, 1, scores)
    for at in range(model.touchy_count):
        place = model.places[model.touchy[at]]
        add_term(model, model.groups + place.group, place.index, touchy[at], 1, scores)
    return True


cdef bint score_sparse_row(const Model* model, const Entries* entries, Py_ssize_t row,
                           double* touchy, double* scores) noexcept nogil:
    """Writes `width` scores, without the bias. False on an entry that the model refuses.

    `touchy` is room for the model's touchy columns.
    """
    cdef Py_ssize_t start = row_start(entries, row), stop = row_start(entries, row + 1), k
    cdef const Group* group = model.groups
    if (model.group_count == 1 and group.kind == LINEAR and group.count == model.columns
            and not group.rule.threshold < 0):
        for k in range(model.width):
            scores[k] = model.zero_row[k]
        if add_linear(model, entries, start, stop, scores):
            return True
    memcpy(scores, model.zero_row, model.width * sizeof(double))
    return add_any(model, entries, start, stop, touchy, scores)


cdef void spread_row(const Entries* entries, Py_ssize_t row, double* dense) noexcept nogil:
    cdef Py_ssize_t at, column
    memset(dense, 0, entries.columns * sizeof(double))
    for at in range(row_start(entries, row), row_start(entries, row + 1)):
        column = column_of(entries, at)
        if column >= 0:
            dense[column] += value_of(entries, at)
