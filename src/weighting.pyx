"""The conditional log loss of column weights and class offsets, with its derivatives."""

from libc.stdint cimport int32_t

from cnb._core.simd cimport CNB_TILE, CNB_WIDEST, aligned, kernels

import numpy as np

cdef enum:
    BLOCK = 256  # rows whose margins stay in cache between the two passes
    LANES = 8


cdef inline double dot(const float* margins, const double* shares,
                       Py_ssize_t count) noexcept nogil:
    # Separate sums, which the compiler may put in vector lanes.
    cdef double[LANES] sums
    cdef Py_ssize_t i, lane
    cdef double total = 0
    for lane in range(LANES):
        sums[lane] = 0
    for i in range(count // LANES):
        for lane in range(LANES):
            sums[lane] += margins[i * LANES + lane] * shares[i * LANES + lane]
    for i in range(count // LANES * LANES, count):
        total += margins[i] * shares[i]
    for lane in range(LANES):
        total += sums[lane]
    return total


cdef double weigh_tile(double* scores, Py_ssize_t rivals, Py_ssize_t rows, const double* weights,
                       double* tile) noexcept nogil:
    """Turns the rivals' scores into their weighted probabilities, and returns the rows' loss."""
    cdef double* top = tile + (rivals + 1) * CNB_TILE
    cdef double* likeliest = top + CNB_TILE
    cdef double loss = 0
    cdef Py_ssize_t r, i
    for i in range(CNB_TILE):
        tile[rivals * CNB_TILE + i] = top[i] = 0  # the row's own class
    for r in range(rivals):
        for i in range(CNB_TILE):
            tile[r * CNB_TILE + i] = scores[r * BLOCK + i]
            top[i] = max(top[i], scores[r * BLOCK + i])
    kernels.softmax(tile, rivals + 1, CNB_TILE, top)
    for i in range(CNB_TILE):
        likeliest[i] = tile[rivals * CNB_TILE + i]
    for r in range(rivals):
        for i in range(rows):
            likeliest[i] = max(likeliest[i], tile[r * CNB_TILE + i])
            scores[r * BLOCK + i] = weights[i] * tile[r * CNB_TILE + i]
    kernels.logarithm(likeliest, CNB_TILE)
    for i in range(rows):
        loss += weights[i] * (top[i] - likeliest[i])
    return loss


cdef class LogLoss:
    """Row i's class competes with `rivals[r, i]`, which leads it in log-odds by

    base[r, i] + sum(weight[j] * margins[j, r, i]) + offset[rival] - offset[own class].

    A point holds the column weights, then the class offsets.
    """

    cdef const float[:, :, ::1] margins
    cdef const double[:, ::1] base
    cdef const int32_t[:, ::1] rivals
    cdef const int32_t[::1] labels
    cdef const double[::1] weights
    cdef Py_ssize_t classes

    def __cinit__(self, margins, base, rivals, labels, weights, Py_ssize_t classes):
        if not (margins.shape[1:] == base.shape == rivals.shape and rivals.size
                and labels.shape == weights.shape == rivals.shape[1:]):
            raise ValueError("The margins do not fit the rows.")
        if min(rivals.min(), labels.min()) < 0 or max(rivals.max(), labels.max()) >= classes:
            raise ValueError("A class is out of range.")
        self.margins, self.base, self.rivals = margins, base, rivals
        self.labels, self.weights, self.classes = labels, weights, classes

    def at(self, const double[::1] point, double[::1] gradient, double[::1] curvature=None):
        """Returns the loss, and fills in its first and, if asked, unmixed second derivatives."""
        cdef Py_ssize_t size = self.margins.shape[0] + self.classes, rivals = self.base.shape[0]
        cdef Py_ssize_t start = 0, rows, i
        cdef double loss = 0
        cdef bint curved = curvature is not None
        if (point.shape[0] != size or gradient.shape[0] != size
                or curved and curvature.shape[0] != size):
            raise ValueError("The point does not fit the margins.")
        cdef double[::1] memory = np.zeros(rivals * BLOCK + (rivals + 3) * CNB_TILE + CNB_WIDEST)
        cdef double* scores = aligned(&memory[0])
        gradient[:] = 0
        if curved:
            curvature[:] = 0
        with nogil:
            while start < self.labels.shape[0]:
                rows = min(<Py_ssize_t>BLOCK, self.labels.shape[0] - start)
                self.score(&point[0], start, rows, scores)
                i = 0
                while i < rows:
                    loss += weigh_tile(scores + i, rivals, min(<Py_ssize_t>CNB_TILE, rows - i),
                                       &self.weights[start + i], scores + rivals * BLOCK)
                    i += CNB_TILE
                self.add_slopes(scores, start, rows, &gradient[0])
                if curved:
                    self.add_curvature(scores, start, rows, &curvature[0])
                start += rows
        return loss

    cdef void score(self, const double* point, Py_ssize_t start, Py_ssize_t rows,
                    double* scores) noexcept nogil:
        cdef const double* offsets = point + self.margins.shape[0]
        cdef const float* margins
        cdef double* line
        cdef double weight
        cdef Py_ssize_t r, j, i
        for r in range(self.base.shape[0]):
            line = scores + r * BLOCK
            for i in range(rows):
                line[i] = (self.base[r, start + i] + offsets[self.rivals[r, start + i]]
                           - offsets[self.labels[start + i]])
            for j in range(self.margins.shape[0]):
                weight, margins = point[j], &self.margins[j, r, start]
                if weight:
                    for i in range(rows):
                        line[i] += weight * margins[i]

    cdef void add_slopes(self, const double* shares, Py_ssize_t start, Py_ssize_t rows,
                         double* gradient) noexcept nogil:
        cdef double* offsets = gradient + self.margins.shape[0]
        cdef Py_ssize_t r, j, i
        for r in range(self.base.shape[0]):
            for j in range(self.margins.shape[0]):
                gradient[j] += dot(&self.margins[j, r, start], shares + r * BLOCK, rows)
            for i in range(rows):
                offsets[self.rivals[r, start + i]] += shares[r * BLOCK + i]
                offsets[self.labels[start + i]] -= shares[r * BLOCK + i]

    cdef void add_curvature(self, const double* shares, Py_ssize_t start, Py_ssize_t rows,
                            double* curvature) noexcept nogil:
        cdef double* offsets = curvature + self.margins.shape[0]
        cdef double first, second, share, margin, weight
        cdef Py_ssize_t r, j, i
        for j in range(self.margins.shape[0]):
            for i in range(rows):
                first = second = 0
                for r in range(self.base.shape[0]):
                    share, margin = shares[r * BLOCK + i], self.margins[j, r, start + i]
                    first += share * margin
                    second += share * margin * margin
                curvature[j] += second - first * first / self.weights[start + i]
        for i in range(rows):
            first, weight = 0, self.weights[start + i]
            for r in range(self.base.shape[0]):
                share = shares[r * BLOCK + i]
                first += share
                offsets[self.rivals[r, start + i]] += share * (1 - share / weight)
            offsets[self.labels[start + i]] += first * (1 - first / weight)
