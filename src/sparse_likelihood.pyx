"""Sums the log terms of one sparse row, in time proportional to its entries."""

from libc.string cimport memcpy, memset

from cnb._core.csr_view cimport RunSpace, column_of, load_run, row_start, value_of
from cnb._core.runtime cimport (
    CNB_LINEAR, cnb_add_direct_terms, cnb_clear_direct_cells, cnb_exchange_term, cnb_group,
    cnb_scoring_model,
)
from cnb._core.simd cimport cnb_run, kernels


cdef bint add_linear(const cnb_scoring_model* model, const Entries* entries, Py_ssize_t start,
                     Py_ssize_t stop, double* scores) noexcept nogil:
    """The vector path. False if the row needs the general one."""
    cdef RunSpace space
    cdef cnb_run run
    while start < stop:
        run = load_run(entries, start, stop, &model.groups.rule, &space)
        if not kernels.gather(&run, model.groups.factor, model.class_stride, scores):
            return False
        start += run.count
    return True


cdef bint add_any(const TiledModel* tiled, const Entries* entries, Py_ssize_t start,
                  Py_ssize_t stop, double* dense_row, double* scores) noexcept nogil:
    cdef const cnb_scoring_model* model = &tiled.model
    cdef double x
    cdef Py_ssize_t at, column
    cnb_clear_direct_cells(model, &tiled.sparse, dense_row)
    for at in range(start, stop):
        column, x = column_of(entries, at), value_of(entries, at)
        if column < 0 or not cnb_exchange_term(model, &tiled.sparse, column, x, scores):
            return False
        if dense_row != NULL:
            dense_row[column] = x
    return cnb_add_direct_terms(model, &tiled.sparse, dense_row, scores)


cdef bint score_sparse_row(const TiledModel* tiled, const Entries* entries, Py_ssize_t row,
                           double* dense_row, double* scores) noexcept nogil:
    """Writes `class_stride` scores, without the bias. False on an entry that the model refuses.

    `dense_row` is room for a row, if the model has direct terms.
    """
    cdef const cnb_scoring_model* model = &tiled.model
    cdef Py_ssize_t start = row_start(entries, row), stop = row_start(entries, row + 1), k
    cdef const cnb_group* group = model.groups
    if (model.n_groups == 1 and group.kind == CNB_LINEAR and group.n_terms == model.n_features
            and not group.rule.threshold < 0):
        for k in range(model.class_stride):
            scores[k] = tiled.sparse.zero_row[k]
        if add_linear(model, entries, start, stop, scores):
            return True
    memcpy(scores, tiled.sparse.zero_row, model.class_stride * sizeof(double))
    return add_any(tiled, entries, start, stop, dense_row, scores)


cdef void spread_row(const Entries* entries, Py_ssize_t row, double* dense) noexcept nogil:
    cdef Py_ssize_t at, column
    memset(dense, 0, entries.columns * sizeof(double))
    for at in range(row_start(entries, row), row_start(entries, row + 1)):
        column = column_of(entries, at)
        if column >= 0:
            dense[column] += value_of(entries, at)
