"""Learns and scores a few rows at a time, in place and without Python's overhead.

An online model owns a copy of the statistics. It takes only ordinary input, and checks all of a
batch before it changes anything; for any other, the caller closes it and takes the general path.
No step releases the GIL, so other threads see it before a batch or after.
"""

cimport cython
from cpython.buffer cimport PyBUF_RECORDS_RO, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.float cimport DBL_MAX
from libc.math cimport NAN, fabs, isnan
from libc.stdint cimport int32_t, uint8_t

from cnb._core.axes cimport Axes
from cnb._core.counting cimport merge_cell
from cnb._core.csr_view cimport Csr, Entries, column_of, row_start, value_of
from cnb._core.dense_view cimport Cells, describe
from cnb._core.likelihood cimport DONE, WINNERS, Output, Query, Scorer, read_row, score_rows
from cnb._core.runtime cimport cnb_group, cnb_scoring_model
from cnb._core.simd cimport cnb_axis, kernels
from cnb._core.smoothing cimport (
    OTHERS, OWN, OWN_OR_POOLED, Counted, block_lines, fill_bit_logs, fill_gaussian_parameters,
    fill_log_shares, fill_normal_terms, fill_poisson_rates,
)
from cnb._core.terms cimport sum_bases

import numpy as np


cdef extern from "runtime/terms.h" nogil:
    int32_t cnb_slot_of(const cnb_axis* axis, double x)


cdef object ndarray = np.ndarray

cpdef enum:
    MAX_ROWS = 256  # beyond these the vector loops win, in spite of their set-up
    MAX_CELLS = 1 << 14

# Far enough inside float64's range that no number of rows overflows a sum or its square.
cdef double BOUND = 1e100
LARGEST = BOUND


cdef class OnlineCounts:
    """One distribution's statistic, and the way from it to its group of terms."""

    cdef Py_ssize_t n_classes, n_features
    cdef bint takes_entries  # whether sparse rows can be added one entry at a time
    cdef bint has_prior  # in its bias

    def __cinit__(self):
        self.has_prior = True

    cdef bint accepts(self, Py_ssize_t column, double x) noexcept:
        """For a cell that is not missing."""
        return 0 <= x <= BOUND

    cdef void add(self, Py_ssize_t k, Py_ssize_t column, double x) noexcept:
        pass

    cdef void fill(self, const cnb_group* group, Py_ssize_t stride) noexcept:
        pass

    cdef int prepare(self, Py_ssize_t stride) except -1:
        """Allocates what `fill` needs."""
        return 0


@cython.final
cdef class OnlineMoments(OnlineCounts):
    cdef double[:, :, ::1] moments
    cdef double[:, ::1] overall, means, variances
    cdef double[::1] share
    cdef uint8_t[::1] varies

    def __cinit__(self, double[:, :, ::1] moments not None, double share):
        self.moments, self.share = moments, np.full(1, share)
        self.n_classes, self.n_features = moments.shape[1], moments.shape[2]

    cdef bint accepts(self, Py_ssize_t column, double x) noexcept:
        return x == 0 or 1 / BOUND <= fabs(x) <= BOUND

    cdef void add(self, Py_ssize_t k, Py_ssize_t column, double x) noexcept:
        merge_cell(&self.moments[0, k, column], &self.moments[1, k, column],
                   &self.moments[2, k, column], 1, x, 0)

    cdef int prepare(self, Py_ssize_t stride) except -1:
        self.means, self.variances = np.empty((2, self.n_features, self.n_classes))
        self.overall = np.empty((self.n_features, 3))
        self.varies = np.empty(self.n_features, np.uint8)
        return 0

    cdef void fill(self, const cnb_group* group, Py_ssize_t stride) noexcept:
        fill_gaussian_parameters(
            self.moments, self.share, self.overall, self.means, self.variances, self.varies)
        fill_normal_terms(self.means, self.variances, self.varies, <double*>group.mean,
                          <double*>group.factor, <double*>group.base, stride)


cdef class OnlineShares(OnlineCounts):
    """What `fill_log_shares` reads."""

    cdef double[:, ::1] counts
    cdef const Py_ssize_t[::1] starts
    cdef const double[::1] pseudo
    cdef double[::1] class_totals

    cdef int prepare(self, Py_ssize_t stride) except -1:
        self.class_totals = np.empty(self.n_classes)
        return 0

    cdef void smooth(self, Counted counted, double* logs, Py_ssize_t stride) noexcept:
        fill_log_shares(
            self.counts, self.starts, self.pseudo, counted, &self.class_totals[0], logs, stride)


@cython.final
cdef class OnlineOccurrences(OnlineShares):
    def __cinit__(self, totals, alpha, bint complement):
        self.counts = totals[0]
        self.n_classes, self.n_features = totals.shape[1:]
        self.starts, self.pseudo = np.array([0, self.n_features], np.intp), alpha
        self.takes_entries, self.has_prior = True, not complement

    cdef void add(self, Py_ssize_t k, Py_ssize_t column, double x) noexcept:
        self.counts[k, column] += x

    cdef void fill(self, const cnb_group* group, Py_ssize_t stride) noexcept:
        self.smooth(OWN if self.has_prior else OTHERS, <double*>group.factor, stride)


@cython.final
cdef class OnlineBits(OnlineCounts):
    cdef double[:, :, ::1] totals
    cdef const double[::1] pseudo
    cdef double binarize

    def __cinit__(self, totals, pseudo, double binarize):
        self.totals, self.pseudo, self.binarize = totals, pseudo, binarize
        self.n_classes, self.n_features = totals.shape[1:]

    cdef bint accepts(self, Py_ssize_t column, double x) noexcept:
        return fabs(x) <= DBL_MAX

    cdef void add(self, Py_ssize_t k, Py_ssize_t column, double x) noexcept:
        self.totals[0 if x > self.binarize else 1, k, column] += 1

    cdef void fill(self, const cnb_group* group, Py_ssize_t stride) noexcept:
        cdef double* factor = <double*>group.factor
        cdef Py_ssize_t i
        fill_bit_logs(self.totals, self.pseudo, factor, <double*>group.base, stride)
        for i in range(self.n_features * stride):
            factor[i] -= group.base[i]


@cython.final
cdef class OnlineCategories(OnlineShares):
    """For categories that are numbers. A new one takes the general path."""

    cdef Axes axes
    cdef const Py_ssize_t[::1] slots
    cdef Py_ssize_t[::1] categories  # by slot, or -1
    cdef double[::1] logs

    def __cinit__(self, counts, starts, pseudo, Axes axes not None):
        self.counts, self.starts, self.pseudo, self.axes = counts, starts, pseudo, axes
        self.n_classes, self.n_features, self.slots = len(counts), axes.count, axes.known
        self.categories = categories = np.full(axes.slots, -1, np.intp)
        categories[axes.known] = np.arange(counts.shape[1])

    cdef bint accepts(self, Py_ssize_t column, double x) noexcept:
        return self.categories[cnb_slot_of(self.axes.axes + column, x)] >= 0

    cdef void add(self, Py_ssize_t k, Py_ssize_t column, double x) noexcept:
        self.counts[k, self.categories[cnb_slot_of(self.axes.axes + column, x)]] += 1

    cdef int prepare(self, Py_ssize_t stride) except -1:
        self.logs = np.empty(self.slots.shape[0] * stride + 1)
        return OnlineShares.prepare(self, stride)

    cdef void fill(self, const cnb_group* group, Py_ssize_t stride) noexcept:
        cdef double* line
        cdef const double* logs = &self.logs[0]
        cdef Py_ssize_t i, k
        self.smooth(OWN_OR_POOLED, &self.logs[0], stride)
        for i in range(self.slots.shape[0]):
            line = <double*>group.factor + self.slots[i] * stride
            for k in range(stride):
                line[k] = logs[i * stride + k]


@cython.final
cdef class OnlineEvents(OnlineCounts):
    cdef double[:, :, ::1] totals
    cdef const double[::1] alpha
    cdef double[::1] spare

    def __cinit__(self, totals, alpha):
        self.totals, self.alpha = totals, alpha
        self.n_classes, self.n_features = totals.shape[1:]

    cdef void add(self, Py_ssize_t k, Py_ssize_t column, double x) noexcept:
        self.totals[0, k, column] += x
        self.totals[1, k, column] += 1

    cdef int prepare(self, Py_ssize_t stride) except -1:
        self.spare = np.empty(block_lines(stride) * stride)
        return 0

    cdef void fill(self, const cnb_group* group, Py_ssize_t stride) noexcept:
        cdef double* factor = <double*>group.factor
        cdef double* base = <double*>group.base
        cdef Py_ssize_t i
        fill_poisson_rates(self.totals, self.alpha, NAN, &self.spare[0], base, stride)
        for i in range(self.n_features * stride):
            # Only a column with no value at all has a rate of 0, and it is no evidence.
            factor[i], base[i] = base[i] if base[i] > 0 else 1, -base[i]
        kernels.logarithm(factor, self.n_features * stride)


@cython.final
@cython.auto_pickle(False)
cdef class OnlineModel:
    """`state` is made of the arrays that `counts` and `class_count` change, and `close` gives it.

    `make_scorer()` gives a scorer that nothing else uses, whose tables are then rewritten.
    """

    cdef OnlineCounts counts
    cdef double[::1] class_count, row
    cdef object classes, labels, make_scorer, state
    cdef dict index
    cdef Scorer scorer
    cdef bint declared, fits_prior, is_closed, is_stale

    def __cinit__(self, OnlineCounts counts not None, classes, class_count, bint declared,
                  bint fits_prior, make_scorer, state):
        if not len(classes) == len(class_count) == counts.n_classes:
            raise ValueError("The counts do not fit the classes.")
        self.counts, self.classes, self.class_count = counts, classes, class_count
        self.declared, self.fits_prior = declared, fits_prior
        self.make_scorer, self.state, self.labels = make_scorer, state, classes.tolist()
        self.index = {label: k for k, label in enumerate(self.labels)}
        self.row = np.empty(counts.n_features)

    def close(self):
        with cython.critical_section(self):
            self.is_closed = True
        return self.state

    def learn(self, X, y, classes):
        """From an array or a Csr. False, with nothing changed, unless all is ordinary."""
        cdef int32_t[MAX_ROWS] labels
        cdef Py_buffer view
        cdef Cells cells
        if classes is not None and not (
                self.declared and as_list(classes, len(self.labels)) == self.labels):
            return False
        cdef Py_ssize_t rows = self.find_classes(as_list(y, MAX_ROWS), labels)
        if rows <= 0:
            return False
        if type(X) is Csr:
            return self.learn_rows(Query(NULL, &(<Csr>X).entries, NULL), rows, labels)
        if not open_array(X, &view):
            return False
        learnt = (describe(&view, &cells) and (rows == 1 or rows * cells.columns <= MAX_CELLS)
                  and self.learn_rows(Query(&cells, NULL, NULL), rows, labels))
        PyBuffer_Release(&view)
        return learnt

    cdef Py_ssize_t find_classes(self, list y, int32_t* labels) except -1:
        """Returns the number of rows, or 0."""
        cdef Py_ssize_t row
        if y is None or len(y) > MAX_ROWS:
            return 0
        for row in range(len(y)):
            labels[row] = class_of(y[row], self.index)
            if labels[row] < 0:
                return 0
        return len(y)

    cdef bint learn_rows(self, Query query, Py_ssize_t rows, const int32_t* labels) noexcept:
        cdef const Entries* entries = query.entries
        cdef Py_ssize_t row
        if entries == NULL:
            if query.cells.rows != rows or query.cells.columns != self.counts.n_features:
                return False
        elif entries.rows != rows or entries.columns != self.counts.n_features:
            return False
        with cython.critical_section(self):
            for row in range(rows):
                if self.is_closed or not self.visit(&query, row, -1):
                    return False
            for row in range(rows):
                self.visit(&query, row, labels[row])
                self.class_count[labels[row]] += 1
            self.is_stale = True
        return True

    cdef bint visit(self, const Query* query, Py_ssize_t row, Py_ssize_t k) noexcept:
        """Adds the row to class k. With k < 0, only says whether that can be done."""
        cdef const Entries* entries = query.entries
        cdef OnlineCounts counts = self.counts
        cdef double* cells = &self.row[0]
        cdef Py_ssize_t at, j
        if entries != NULL:
            for at in range(row_start(entries, row), row_start(entries, row + 1)):
                j = column_of(entries, at)
                if j < 0 or counts.takes_entries and not take(counts, k, j, value_of(entries, at)):
                    return False
            if counts.takes_entries:
                return True
        read_row(query, row, cells)
        for j in range(counts.n_features):
            if not take(counts, k, j, cells[j]):
                return False
        return True

    def score(self, X, Output output):
        """As `Scorer.score_small`, but with labels for the winners."""
        cdef Py_buffer view, into
        cdef Cells cells
        cdef Query query = Query(&cells, NULL, NULL)
        cdef bint done = False
        if self.is_closed or not open_array(X, &view):
            return None
        try:
            if not (describe(&view, &cells) and cells.columns == self.counts.n_features
                    and 0 < cells.rows <= MAX_ROWS):
                return None
            if self.scorer is None:
                self.start_scoring()
            out = self.scorer.allocate(cells.rows, output)
            PyObject_GetBuffer(out, &into, PyBUF_WRITABLE)
            with cython.critical_section(self):
                if self.is_stale:
                    self.refresh()
                done = score_rows(&self.scorer.tiled, &query, output, into.buf) == DONE
            PyBuffer_Release(&into)
        finally:
            PyBuffer_Release(&view)
        return None if not done else self.classes.take(out) if output == WINNERS else out

    cdef int start_scoring(self) except -1:
        cdef Scorer scorer = self.make_scorer()
        cdef const cnb_scoring_model* model = &scorer.tiled.model
        if (model.n_groups != 1 or model.n_classes != self.counts.n_classes
                or model.groups.n_terms != self.counts.n_features):
            raise ValueError("The scorer does not fit the counts.")
        scorer.tiled.float32.terms = NULL  # a copy, which would go stale
        with cython.critical_section(self):
            if self.scorer is None:
                self.counts.prepare(model.class_stride)
                self.scorer, self.is_stale = scorer, True
        return 0

    cdef void refresh(self) noexcept:
        cdef const cnb_scoring_model* model = &self.scorer.tiled.model
        cdef const cnb_group* group = model.groups
        cdef Py_ssize_t k, stride = model.class_stride
        cdef double* log_prior = <double*>model.log_prior
        cdef double total = 0
        self.counts.fill(group, stride)
        if group.base != NULL:
            sum_bases(group, stride)
        if self.fits_prior:
            for k in range(model.n_classes):
                total += self.class_count[k]
            for k in range(model.n_classes):
                log_prior[k] = self.class_count[k] / total
            kernels.logarithm(log_prior, model.n_classes)
            for k in range(model.n_classes):
                (<double*>model.bias)[k] = (
                    log_prior[k] if self.counts.has_prior or self.class_count[k] == 0 else 0)
        self.is_stale = False


cdef inline bint take(OnlineCounts counts, Py_ssize_t k, Py_ssize_t column, double x) noexcept:
    if isnan(x):
        return True
    if k < 0:
        return counts.accepts(column, x)
    counts.add(k, column, x)
    return True


cdef Py_ssize_t class_of(label, dict index) except -2:
    """Its number, or -1."""
    if type(label) not in (int, str, bool, float):
        label = label.item() if isinstance(label, (np.number, np.str_, np.bool_)) else None
    return index.get(label, -1)


cdef list as_list(values, Py_ssize_t most):
    if type(values) is ndarray and values.ndim == 1 and values.dtype.kind in "biufUO":
        return values.tolist() if len(values) <= most else None
    return values if type(values) is list else None


cdef bint open_array(array, Py_buffer* view) except -1:
    if type(array) is not ndarray:
        return False
    try:
        PyObject_GetBuffer(array, view, PyBUF_RECORDS_RO)
    except ValueError:  # dates, and other types that have no buffer format
        return False
    return True
