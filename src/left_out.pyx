"""How a row's scores change when the model has not learnt that row.

Taking a row off a sum cancels when the row is most of it. Such rows are marked `inexact`, for the
caller to score by counting the others afresh. Each sum can have only one or two.
"""

from libc.float cimport DBL_EPSILON, DBL_MIN
from libc.math cimport INFINITY, fabs, isnan, log
from libc.stdint cimport int32_t, uint8_t

from cnb._core.cells cimport Matrix, load_rows
from cnb._core.counting cimport merge_cell
from cnb._core.entries cimport Csr, column_of, row_start, value_of
from cnb._core.simd cimport CNB_CHUNK, CNB_TILE, kernels
from cnb._core.sparse_likelihood cimport spread_row

import numpy as np

cdef double LEAST_LEFT = 1e-3  # of a sum; what is left then has 13 good digits
cdef double LEAST_COUNT_LEFT = 1e-5


cdef class Reader:
    """Labelled rows, dense or sparse, handed out in order as doubles."""

    cdef Matrix dense
    cdef Csr sparse
    cdef const int32_t[::1] labels
    cdef const double[::1] weights
    cdef double[:, ::1] held
    cdef double[::1] spare
    cdef Py_ssize_t rows, columns
    cdef bint weighted

    def __cinit__(self, matrix, labels, weights, Py_ssize_t classes, Py_ssize_t columns):
        if isinstance(matrix, Csr):
            self.sparse = matrix
            self.rows, self.columns = self.sparse.entries.rows, self.sparse.entries.columns
        else:
            self.dense = <Matrix?>matrix
            self.rows, self.columns = self.dense.cells.rows, self.dense.cells.columns
        self.labels, self.weights, self.weighted = labels, weights, weights is not None
        if (self.columns != columns or len(labels) != self.rows
                or (self.weighted and len(weights) != self.rows)
                or not 0 <= labels.min() <= labels.max() < classes):
            raise ValueError("The rows do not fit the model.")
        self.held = np.empty((1 if self.dense is None else CNB_TILE, columns))
        self.spare = np.empty(2 * CNB_TILE * CNB_CHUNK)

    cdef inline double weight(self, Py_ssize_t row) noexcept nogil:
        return self.weights[row] if self.weighted else 1

    cdef const double* cells(self, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t first = 0, r, j
        cdef int count, rows = min(CNB_TILE, self.rows - row)
        cdef double* chunk = &self.spare[CNB_TILE * CNB_CHUNK]
        if self.dense is None:
            spread_row(&self.sparse.entries, row, &self.held[0, 0])
            return &self.held[0, 0]
        while row % CNB_TILE == 0 and first < self.columns:
            count = min(CNB_CHUNK, self.columns - first)
            load_rows(&self.dense.cells, first, count, row, rows, &self.spare[0], chunk)
            for r in range(rows):
                for j in range(count):
                    self.held[r, first + j] = chunk[r * count + j]
            first += count
        return &self.held[row % CNB_TILE, 0]


def count_losses(matrix, labels, weights, const double[:, ::1] totals, double[::1] losses,
                 double[::1] lengths, uint8_t[::1] inexact):
    """losses = the sum of x * log(1 - weight * x / totals[label, column]); lengths = that of x."""
    cdef Reader reader = Reader(matrix, labels, weights, totals.shape[0], totals.shape[1])
    cdef double[:, ::1] room = np.empty((2, reader.columns + 1))
    cdef double* counts = &room[0, 0]
    cdef double* left = &room[1, 0]
    cdef const double* cells
    cdef const double* line
    cdef Py_ssize_t row, j, used, column
    cdef double weight, x, loss, length, least
    if not losses.shape[0] == lengths.shape[0] == inexact.shape[0] == reader.rows:
        raise ValueError("The output does not fit the rows.")
    with nogil:
        for row in range(reader.rows):
            line, weight, used = &totals[reader.labels[row], 0], reader.weight(row), 0
            if reader.dense is None:
                for j in range(row_start(&reader.sparse.entries, row),
                               row_start(&reader.sparse.entries, row + 1)):
                    column = column_of(&reader.sparse.entries, j)
                    x = value_of(&reader.sparse.entries, j)
                    if column >= 0 and x > 0 and used < reader.columns:
                        counts[used], left[used] = x, 1 - weight * x / line[column]
                        used += 1
            else:
                cells, used = reader.cells(row), reader.columns
                for j in range(used):
                    counts[j] = cells[j] if cells[j] > 0 else 0
                for j in range(used):
                    left[j] = 1 - weight * counts[j] / line[j]
            loss, length, least = 0, 0, 1
            kernels.logarithm(left, used)
            for j in range(used):
                loss += counts[j] * left[j]
                length += counts[j]
                least = min(left[j], least)
            losses[row], lengths[row] = loss, length
            inexact[row] |= isnan(loss) or least < log(LEAST_COUNT_LEFT)


cdef struct Sample:
    double weight, mean, squares


cdef inline bint take_off(Sample* sample, double x, double weight) noexcept nogil:
    """False if too little is left to be exact."""
    cdef double left = sample.weight - weight, distance = x - sample.mean
    cdef double squares = sample.squares - weight * (sample.weight / left) * distance * distance
    cdef bint exact = left > LEAST_LEFT * sample.weight and squares >= LEAST_LEFT * sample.squares
    sample[0] = Sample(left, sample.mean - distance * (weight / left), squares)
    return exact


cdef inline double rounding_of(double mean) noexcept nogil:
    """The variance below which smoothing.pyx takes it for zero."""
    return max((2 * DBL_EPSILON * mean) * (2 * DBL_EPSILON * mean), DBL_MIN)


cdef class Gaussians:
    """A fitted model's moments, and its smoothed means and variances by column and class.

    In a *plain* column, only the row's own class changes. In a *shared* one all may, through a
    variance that is pooled or added.
    """

    cdef const double[:, :, ::1] moments
    cdef const double[:, ::1] means
    cdef double[:, ::1] per_square, per_variance, raw, rounding, overall
    cdef double[::1] within
    cdef const Py_ssize_t[::1] plain, shared
    cdef double share

    def __cinit__(self, moments, double share, means, variances, varies):
        cdef Py_ssize_t j, k
        weight, mean, squares = self.moments = moments
        if not means.shape == variances.shape == weight.T.shape or len(varies) != len(means):
            raise ValueError("The table does not fit the moments.")
        with np.errstate(all="ignore"):
            raw, rounding = squares / weight, np.maximum((2 * DBL_EPSILON * mean) ** 2, DBL_MIN)
            self.per_square, self.per_variance = 1 / squares, 1 / variances
            plain = (raw > rounding / LEAST_LEFT ** 2).all(axis=0) & (not share > 0)
        self.share, self.means = share if share > 0 else 0, means
        self.raw, self.rounding = raw.T.copy(), rounding.T.copy()
        self.within = squares.sum(axis=0, where=raw > rounding)
        self.plain, self.shared = np.flatnonzero(varies & plain), np.flatnonzero(varies & ~plain)
        self.overall = np.zeros((len(means), 3))
        for j in range(self.moments.shape[2]):
            for k in range(self.moments.shape[1]):
                merge_cell(&self.overall[j, 0], &self.overall[j, 1], &self.overall[j, 2],
                           self.moments[0, k, j], self.moments[1, k, j], self.moments[2, k, j])

    def correct(self, matrix, labels, weights, double[:, ::1] joint, uint8_t[::1] inexact):
        """Turns the whole model's scores of its own training rows into leave-one-out scores."""
        cdef Py_ssize_t classes = self.means.shape[1], row, own
        cdef Reader reader = Reader(matrix, labels, weights, classes, self.means.shape[0])
        cdef double[:, ::1] room = np.empty((3, classes))
        cdef const double* cells
        if not joint.shape[0] == inexact.shape[0] == reader.rows or joint.shape[1] != classes:
            raise ValueError("The output does not fit the rows.")
        with nogil:
            for row in range(reader.rows):
                cells, own = reader.cells(row), reader.labels[row]
                if reader.weight(row) > 0 and not (
                        self.correct_plain(cells, own, reader.weight(row), &joint[row, own])
                        and self.correct_shared(
                            cells, own, reader.weight(row), &room[0, 0], &joint[row, 0])):
                    inexact[row] = True

    cdef bint correct_plain(self, const double* cells, Py_ssize_t own, double weight,
                            double* score) noexcept nogil:
        cdef const double* weights = &self.moments[0, own, 0]
        cdef const double* means = &self.moments[1, own, 0]
        cdef const double* per_square = &self.per_square[own, 0]
        cdef double total = -1, growth = 0, part, left, change = 0, widening = 1
        cdef Py_ssize_t i, j
        for i in range(self.plain.shape[0]):
            j = self.plain[i]
            if isnan(cells[j]):
                continue
            if weights[j] != total:  # without gaps, it is the same in every column
                total = weights[j]
                if not total - weight > LEAST_LEFT * total:
                    return False
                growth = total / (total - weight)
            part = (cells[j] - means[j]) * (cells[j] - means[j]) * per_square[j]
            left = 1 - weight * growth * part
            if not left >= LEAST_LEFT:
                return False
            change += part * total * (growth / left - 1)
            widening *= left * growth
            if i % 64 == 63 or not 1e-100 < widening < 1e100:
                change, widening = change + log(widening), 1
        score[0] -= 0.5 * (change + log(widening))
        return True

    cdef bint correct_shared(self, const double* cells, Py_ssize_t own, double weight,
                             double* room, double* scores) noexcept nogil:
        """Follows `gaussian_parameters` in smoothing.pyx. `room` has three lines of classes."""
        cdef Py_ssize_t classes = self.means.shape[1], i, j, k
        cdef double* widening = room
        cdef double added = 0, within, floor, x, variance, mean, ratio
        cdef Sample whole, sample
        if self.shared.shape[0] == 0:
            return True
        for i in range(self.shared.shape[0] if self.share else 0):
            j = self.shared[i]
            whole = Sample(self.overall[j, 0], self.overall[j, 1], self.overall[j, 2])
            if not isnan(cells[j]):
                take_off(&whole, cells[j], weight)
            added = max(added, self.share * (whole.squares / whole.weight))
        for k in range(classes):
            widening[k] = 1
        for i in range(self.shared.shape[0]):
            j = self.shared[i]
            x = cells[j]
            if isnan(x):
                continue
            whole = Sample(self.overall[j, 0], self.overall[j, 1], self.overall[j, 2])
            sample = Sample(self.moments[0, own, j], self.moments[1, own, j],
                            self.moments[2, own, j])
            if not (take_off(&whole, x, weight) and take_off(&sample, x, weight)):
                return False
            within = self.within[j]
            if self.raw[j, own] > self.rounding[j, own]:
                within += sample.squares - self.moments[2, own, j]
            floor = max((0.1 * within if within > 0 else 1e-9 * whole.squares) / whole.weight,
                        DBL_MIN)
            for k in range(classes):
                mean, variance = self.means[j, k], self.raw[j, k] + added
                if k == own:
                    mean, variance = sample.mean, sample.squares / sample.weight + added
                elif isnan(variance):
                    mean, variance = whole.mean, whole.squares / whole.weight + added
                if variance <= rounding_of(mean):
                    variance = floor
                ratio = variance * self.per_variance[j, k]
                scores[k] -= 0.5 * self.per_variance[j, k] * (
                    (x - mean) * (x - mean) / ratio
                    - (x - self.means[j, k]) * (x - self.means[j, k]))
                widening[k] *= ratio
                if not 1e-100 < widening[k] < 1e100:
                    scores[k], widening[k] = scores[k] - 0.5 * log(widening[k]), 1
        kernels.logarithm(widening, classes)
        for k in range(classes):
            scores[k] -= 0.5 * widening[k]
        return True


def mark_unsettled(const double[:, ::1] joint, double least_lead, uint8_t[::1] marks):
    """Marks rows whose scores are too large to trust, or whose lead is under `least_lead`."""
    cdef Py_ssize_t row, k
    cdef double top, second, total, score
    if marks.shape[0] != joint.shape[0]:
        raise ValueError("The output does not fit the rows.")
    with nogil:
        for row in range(joint.shape[0]):
            top, second, total = -INFINITY, -INFINITY, 0
            for k in range(joint.shape[1]):
                score = joint[row, k]
                second = max(min(score, top), second)
                top = max(score, top)
                total += score
            marks[row] |= isnan(total) or not fabs(top) < 1e6 or top - second < least_lead
