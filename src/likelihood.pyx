"""Scores rows a tile at a time: sums the log terms, then finishes them as the caller asks."""

cimport cython
from cpython.buffer cimport (
    PyBUF_C_CONTIGUOUS, PyBUF_RECORDS_RO, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer,
)
from libc.float cimport DBL_MAX
from libc.math cimport isnan
from libc.stdint cimport int32_t, uint32_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from cnb._core.dense_view cimport (
    Ahead, Matrix, Strip, describe, fetch_some, find_codes, load_tile, strip_of,
)
from cnb._core.csr_view cimport Csr
from cnb._core.stable_rescore cimport rescore
from cnb._core.argmax_float32 cimport find_winners, prepare
from cnb._core.simd cimport (
    CNB_CHUNK, CNB_F64, CNB_GAPS, CNB_REFUSED, CNB_TILE, CNB_WIDEST, aligned, cnb_codes,
    cnb_lone_terms, kernels, whole_vectors,
)
from cnb._core.sparse_likelihood cimport score_sparse_row, spread_row
from cnb._core.terms cimport LINEAR, LOOKUP, Group

import numpy as np

OUTPUTS = {
    "winners": WINNERS,
    "probabilities": PROBABILITIES,
    "log_probabilities": LOG_PROBABILITIES,
    "joint": JOINT,
    "decision": DECISION,
}

cdef object ndarray = np.ndarray, empty = np.empty, int32 = np.dtype(np.int32)

cdef enum:
    TILE_CELLS = CNB_CHUNK * CNB_TILE
    STACK_CELLS = 2 * TILE_CELLS + 2048  # up to 24 classes need no heap
    ROUGH_TRIES = 6  # a tile that float32 fails on uses up two, and one that it settles adds one
    LITTLE_WORK = 1 << 20  # terms; less is not worth a thread


cdef struct Workspace:
    double* tile
    double* spare  # a second tile: presence marks, or slots
    double* scores  # by class, then row
    double* by_row  # by row, then class, for the kernels that put classes across the lanes
    double* line  # one row's scores
    double* touchy
    double* far_row  # allocated when first needed
    Ahead ahead


cdef void add_chunk(const Model* model, const Group* group, Py_ssize_t first, int count, int rows,
                    bint gaps, Workspace* work) noexcept nogil:
    """Adds the terms of the tile, which holds the group's columns from number `first` on."""
    cdef Py_ssize_t width = model.width, at = first * width, k = 0, classes
    cdef int32_t* slots = <int32_t*>work.spare
    cdef int j
    if group.kind == LOOKUP:
        for j in range(count):
            if j % 4 == 0:
                fetch_some(&work.ahead)
            kernels.locate(
                work.tile + j * CNB_TILE, rows, group.axes + first + j, slots + j * CNB_TILE)
        kernels.lookup(slots, count, rows, group.factor, width, work.by_row)
        return
    if group.base != NULL and gaps:
        kernels.mark_present(work.tile, count, rows, work.spare)
        kernels.linear(
            work.spare, count, rows, False, group.base + at, width, model.classes, work.scores)
    elif group.base != NULL:
        kernels.constant(
            group.base_sums + first // CNB_CHUNK * width, model.classes, rows, False, work.scores)
    while k < model.classes:
        classes = model.classes - k
        if work.ahead.done < work.ahead.lines:
            classes = min(classes, 2)
        fetch_some(&work.ahead)
        if group.kind == LINEAR:
            kernels.linear(work.tile, count, rows, gaps or group.has_infinity,
                           group.factor + at + k, width, classes, work.scores + k * CNB_TILE)
        else:
            kernels.quadratic(work.tile, count, rows, gaps, group.mean + at + k,
                              group.factor + at + k, width, classes, work.scores + k * CNB_TILE)
        k += classes


cdef inline bint takes_any_integer(const Group* group) noexcept nogil:
    return group.rule.lowest == -DBL_MAX and isnan(group.rule.threshold)


cdef bint add_codes(const Model* model, const Group* group, const Cells* cells, Py_ssize_t first,
                    int count, Py_ssize_t row, int rows, Workspace* work) noexcept nogil:
    """Looks integers up where they lie. False, with nothing added, if they need a tile."""
    cdef cnb_codes codes
    cdef int r
    if not (group.kind == LOOKUP and takes_any_integer(group) and find_codes(
            cells, group.columns, first, count, row, group.axes + first, &work.ahead, &codes)):
        return False
    for r in range(0, rows, 4):
        fetch_some(&work.ahead)
        kernels.lookup_codes(
            &codes, count, r, min(4, rows - r), group.factor, model.width, work.by_row)
    return True


cdef bint add_dense(const Model* model, const Cells* cells, bint lookups, Py_ssize_t row, int rows,
                    Workspace* work) noexcept nogil:
    """Adds either the lookup terms or the others. False on a cell that the model refuses."""
    cdef const Group* group
    cdef Py_ssize_t number, first
    cdef int count, found
    cdef bint integers
    for number in range(model.group_count):
        group, first = model.groups + number, 0
        while first < group.count and (group.kind == LOOKUP) == lookups:
            count, found = min(CNB_CHUNK, group.count - first), 0
            if not add_codes(model, group, cells, first, count, row, rows, work):
                integers = load_tile(
                    cells, group.columns, first, count, row, rows, &work.ahead, work.tile)
                fetch_some(&work.ahead)
                if not (integers and takes_any_integer(group)):
                    found = kernels.inspect(work.tile, count, rows, &group.rule)
                if found & CNB_REFUSED:
                    return False
                add_chunk(model, group, first, count, rows, found & CNB_GAPS, work)
            first += count
    return True


cdef bint has_lookups(const Model* model) noexcept nogil:
    cdef Py_ssize_t number
    for number in range(model.group_count):
        if model.groups[number].kind == LOOKUP:
            return True
    return False


cdef bint sum_terms(const Model* model, const Query* query, Py_ssize_t row, int rows,
                    Workspace* work) noexcept nogil:
    cdef Py_ssize_t k, r, width = model.width, padded = whole_vectors(rows)
    cdef bint by_row = query.entries != NULL or has_lookups(model)
    if by_row:
        memset(work.by_row, 0, padded * width * sizeof(double))
        if query.entries == NULL:
            if not add_dense(model, query.cells, True, row, rows, work):
                return False
        else:
            for r in range(rows):
                if not score_sparse_row(
                        model, query.entries, row + r, work.touchy, work.by_row + r * width):
                    return False
        kernels.transpose(CNB_F64, <const char*>work.by_row, width * sizeof(double), padded,
                          width, work.scores, CNB_TILE)
    kernels.constant(model.bias, model.classes, rows, not by_row, work.scores)
    if query.cells != NULL and not add_dense(model, query.cells, False, row, rows, work):
        return False
    if query.extra != NULL:
        for r in range(rows):
            for k in range(model.classes):
                work.scores[k * CNB_TILE + r] += query.extra[(row + r) * model.classes + k]
    return True


cdef inline const double* lone_row(const Model* model, const Query* query,
                                   cnb_lone_terms* terms) noexcept nogil:
    """The query's one row of doubles, if it can skip the tile; else NULL."""
    cdef const Cells* cells = query.cells
    cdef const Group* group = model.groups
    if (cells == NULL or cells.rows != 1 or cells.strips != NULL or cells.first.type != CNB_F64
            or cells.column_step != sizeof(double) or query.extra != NULL
            or model.group_count != 1 or group.count != model.columns or group.kind == LOOKUP
            or group.has_infinity or not isnan(group.rule.threshold)):
        return NULL
    terms[0] = cnb_lone_terms(
        group.factor, group.mean, group.base_sums, model.bias, model.columns, model.classes,
        model.width)
    return <const double*>cells.first.data


cdef void read_row(const Query* query, Py_ssize_t row, double* dense) noexcept nogil:
    cdef Py_ssize_t column
    cdef Strip strip
    if query.entries != NULL:
        spread_row(query.entries, row, dense)
    else:
        for column in range(query.cells.columns):
            strip = strip_of(query.cells, column)
            kernels.convert(strip.type, strip.data + row * strip.step, 0, 1, dense + column)


cdef bint rescore_row(const Model* model, const Query* query, Py_ssize_t row, int lane,
                      Workspace* work) noexcept nogil:
    cdef Py_ssize_t k
    if work.far_row == NULL:
        work.far_row = <double*>malloc((model.columns + 1) * sizeof(double))
        if work.far_row == NULL:
            return False
    read_row(query, row, work.far_row)
    rescore(model, work.far_row,
            query.extra + row * model.classes if query.extra != NULL else NULL, work.line)
    for k in range(model.classes):
        work.scores[k * CNB_TILE + lane] = work.line[k]
    return True


cdef bint finish(const Model* model, const Query* query, Output output, Py_ssize_t row, int rows,
                 Workspace* work, void* out) noexcept nogil:
    """Writes the tile's rows of `out`. False if memory ran out."""
    cdef double[CNB_TILE] top
    cdef int32_t[CNB_TILE] winners
    cdef double* scores = work.scores
    cdef Py_ssize_t classes = model.classes
    cdef uint32_t doubtful = 0
    cdef int r
    fetch_some(&work.ahead)
    if output == WINNERS or output != JOINT and not (
            rows == CNB_TILE and kernels.find_tops(scores, classes, top)):
        doubtful = kernels.rank(scores, classes, rows, top, winners)
    if doubtful:
        for r in range(rows):
            if doubtful >> r & 1 and not rescore_row(model, query, row + r, r, work):
                return False
        kernels.rank(scores, classes, rows, top, winners)
    if output == WINNERS:
        if classes == 2 and model.cutoff != 0:
            for r in range(rows):
                winners[r] = scores[CNB_TILE + r] - scores[r] > model.cutoff
        memcpy(<int32_t*>out + row, winners, rows * sizeof(int32_t))
    elif output == DECISION and classes == 2:
        for r in range(rows):
            (<double*>out)[row + r] = scores[CNB_TILE + r] - scores[r]
    else:
        fetch_some(&work.ahead)
        if output == PROBABILITIES:
            kernels.softmax(scores, classes, rows, top)
        elif output != JOINT:
            kernels.log_softmax(scores, classes, rows, top)
        kernels.transpose(CNB_F64, <const char*>scores, CNB_TILE * sizeof(double), classes, rows,
                          <double*>out + row * classes, classes)
    return True


cdef Status score_rows(const Model* model, const Query* query, Output output,
                       void* out) noexcept nogil:
    """The query must have the model's columns, and `out` room for all its rows."""
    cdef double[STACK_CELLS + CNB_WIDEST] stack
    cdef Py_ssize_t block = model.width * CNB_TILE, row = 0
    cdef Py_ssize_t total = query.cells.rows if query.cells != NULL else query.entries.rows
    cdef Py_ssize_t needed = 2 * TILE_CELLS + 2 * block + model.width + model.touchy_count
    cdef void* heap = NULL
    cdef Workspace work
    cdef Status status = DONE
    cdef int rows, tries = 0
    cdef cnb_lone_terms terms
    cdef const double* lone = lone_row(model, query, &terms)
    if (lone != NULL and output == PROBABILITIES and model.classes == 2
            and kernels.lone_pair(lone, &model.groups.rule, &terms, <double*>out)):
        return DONE
    if needed > STACK_CELLS:
        heap = malloc((needed + CNB_WIDEST) * sizeof(double))
        if heap == NULL:
            return NO_MEMORY
    work.tile = aligned(heap if heap != NULL else <void*>stack)
    work.spare = work.tile + TILE_CELLS
    work.scores = work.spare + TILE_CELLS
    work.by_row = work.scores + block
    work.line = work.by_row + block
    work.touchy = work.line + model.width
    work.far_row = NULL
    if (output == WINNERS and model.rough.terms != NULL and query.cells != NULL
            and query.extra == NULL):
        tries = ROUGH_TRIES
    work.ahead.done = work.ahead.lines = 0
    while row < total and status == DONE:
        rows = min(CNB_TILE, total - row)
        if tries > 0 and rows == CNB_TILE:
            if find_winners(model, query.cells, row, &work.ahead, work.tile, <float*>work.spare,
                            work.scores, <int32_t*>out + row):
                row, tries = row + rows, min(tries + 1, ROUGH_TRIES)
                continue
            tries -= 2
        if not (lone != NULL and kernels.lone_row(lone, &model.groups.rule, &terms, work.scores)
                or sum_terms(model, query, row, rows, &work)):
            status = REFUSED
        elif not finish(model, query, output, row, rows, &work, out):
            status = NO_MEMORY
        row += rows
    free(work.far_row)
    free(heap)
    return status


cdef bint score_into(const Model* model, const Query* query, Py_ssize_t rows, Output output,
                     object out) except -1:
    cdef Py_buffer view
    cdef Status status
    cdef Py_ssize_t per_row = 4 if output == WINNERS else 8 if (
        output == DECISION and model.classes == 2) else 8 * model.classes
    PyObject_GetBuffer(out, &view, PyBUF_C_CONTIGUOUS | PyBUF_WRITABLE)
    try:
        if view.len != rows * per_row:
            raise ValueError("The output does not fit the rows.")
        if rows <= CNB_TILE and model.columns * model.classes < 4096:
            status = score_rows(model, query, output, view.buf)
        else:
            with nogil:
                status = score_rows(model, query, output, view.buf)
    finally:
        PyBuffer_Release(&view)
    if status == NO_MEMORY:
        raise MemoryError()
    return status == DONE


cdef Py_ssize_t point_at(const Model* model, object matrix, Query* query) except -1:
    """Makes `query` read a Matrix or a Csr, and returns the number of rows."""
    query[0] = Query(NULL, NULL, NULL)
    if isinstance(matrix, Matrix) and (<Matrix>matrix).cells.columns == model.columns:
        query.cells = &(<Matrix>matrix).cells
        return query.cells.rows
    if isinstance(matrix, Csr) and (<Csr>matrix).entries.columns == model.columns:
        query.entries = &(<Csr>matrix).entries
        return query.entries.rows
    raise ValueError("Expected a Matrix or a Csr with the model's columns.")


cdef object new_output(const Model* model, Py_ssize_t rows, Output output):
    if output == WINNERS:
        return empty(rows, int32)
    if output == DECISION and model.classes == 2:
        return empty(rows)
    return empty((rows, model.classes))


@cython.final
cdef class Scorer(Tables):
    """A model's log terms, ready to score. It never changes, so threads may share it."""

    def __cinit__(self):
        prepare(&self.model, self.owners)

    def allocate(self, Py_ssize_t rows, Output output):
        return new_output(&self.model, rows, output)

    def score(self, matrix, Output output, out, const double[:, ::1] extra=None):
        """Fills `out` for a Matrix or a Csr. False on a cell that the model refuses."""
        cdef Query query
        cdef Py_ssize_t rows = point_at(&self.model, matrix, &query)
        if extra is not None and (extra.shape[0] != rows or extra.shape[1] != self.model.classes):
            raise ValueError("The extra scores do not fit the rows.")
        if extra is not None and rows:
            query.extra = &extra[0, 0]
        return score_into(&self.model, &query, rows, output, out)

    def score_small(self, array, Output output):
        """The result for a small, valid NumPy array, with no set-up. None for anything else."""
        cdef Py_buffer view
        cdef Cells cells
        cdef Query query = Query(&cells, NULL, NULL)
        if type(array) is not ndarray:
            return None
        try:
            PyObject_GetBuffer(array, &view, PyBUF_RECORDS_RO)
        except ValueError:  # dates, and other types that have no buffer format
            return None
        try:
            if not (describe(&view, &cells) and cells.columns == self.model.columns
                    and 0 < cells.rows * (cells.columns + 8.0) * self.model.width < LITTLE_WORK):
                return None
            out = new_output(&self.model, cells.rows, output)
            return out if score_into(&self.model, &query, cells.rows, output, out) else None
        finally:
            PyBuffer_Release(&view)
