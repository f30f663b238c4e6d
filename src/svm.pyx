"""A linear support vector machine over words, for many classes at once.

A text's own class should lead every other by MARGIN, and each shortfall costs its square (Weston
and Watkins, 1999). It is solved by coordinate descent in the dual (Hsieh et al., 2008), a text at a
time. A text of n words scores the sum of their weights over sqrt(n), as the calibrated terms do.
Weights are penalised less in words that tell more about the class (Wang and Manning, 2012).
"""

cimport cython
from libc.math cimport log, pow, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memset

from cnb._core.simd cimport cnb_prefetch_bytes
from cnb._core.word_tables cimport Row, WordTable, row_sum

import numpy as np

cdef double MARGIN = 4  # in log-odds, so that the weights need about no rescaling
# These three were chosen together on the public sets of text; each matters little within 2×.
cdef double COST = 0.3  # of a text's squared shortfall, against the squared weights
cdef double PRIOR_COUNT = 1  # shrinks a word's classes toward the usual shares
cdef double POWER = 0.65

cdef int DENSE_SHARE = 8  # a word of one class in this many has a weight for every class


cdef double importance(const SparseRows* counts, Py_ssize_t word, const double* shares,
                       double unit) noexcept nogil:
    """A power of the Kullback-Leibler divergence of the word's classes from the usual ones."""
    cdef double p, share, divergence = 0, others = 1, prior = PRIOR_COUNT * unit
    cdef double inverse = 1 / (row_sum(counts, word) + prior)
    cdef Row row = counts.rows[word]
    cdef Py_ssize_t at
    for at in range(row.start, row.start + row.size):
        share = shares[counts.classes[at]]
        if counts.values[at] > 0 and share > 0:
            p = (counts.values[at] + prior * share) * inverse
            divergence += p * log(p / share)
            others -= share
    divergence += others * prior * inverse * log(prior * inverse)
    return pow(divergence, POWER) if divergence > 1e-12 else 0


cdef Duals solve(const float* scores, Py_ssize_t n_classes, int32_t label, double norm,
                 double cost) noexcept nogil:
    cdef Duals duals
    cdef float level = scores[label] - MARGIN, least = level
    cdef double stiffness = norm + 0.5 / (COST * cost), shortfalls = 0, total = 0
    cdef Py_ssize_t k, i, count = 0
    memset(&duals, 0, sizeof(Duals))
    for k in range(n_classes):
        if scores[k] <= least or k == label:
            continue
        i = count = min(count, MAX_RIVALS - 1)
        while i and duals.steps[i - 1] < scores[k]:
            duals.rivals[i], duals.steps[i] = duals.rivals[i - 1], duals.steps[i - 1]
            i -= 1
        duals.rivals[i], duals.steps[i] = k, scores[k]
        count += 1
        least = duals.steps[count - 1] if count == MAX_RIVALS else level
    # Each step also raises the own class, which may leave the lesser rivals behind.
    for i in range(count):
        if duals.steps[i] - level <= norm * total:
            break
        shortfalls += duals.steps[i] - level
        total = shortfalls / (stiffness + (i + 1) * norm)
    for i in range(count):
        duals.steps[i] = max(duals.steps[i] - level - norm * total, 0) / stiffness
    return duals


cdef struct Word:
    int32_t start, size
    float importance


@cython.final
@cython.auto_pickle(False)
cdef class Machine:
    """Learns from the rows of a corpus that have a cost. `counts` are those rows', over the same
    vocabulary. A rare word has weights only for the classes that have had it."""

    cdef const Py_ssize_t[::1] starts
    cdef const int32_t[:, ::1] entries
    cdef const int32_t[::1] labels
    cdef const double[::1] costs
    cdef bint binary
    cdef Py_ssize_t n_classes, n_words
    cdef Word* words
    cdef Duals* duals
    cdef object owners
    cdef int32_t[::1] classes
    cdef float[::1] weights, scores, changes
    cdef double[:, ::1] sizes  # by row: one over the root of its length, and its squared norm
    cdef readonly double mean_norm  # the importances are divided by it

    def __cinit__(self, WordTable counts not None, const double[::1] shares, starts, entries,
                  labels, costs, bint binary):
        self.starts, self.entries, self.labels, self.costs = starts, entries, labels, costs
        self.binary, self.n_classes = binary, counts.table.n_classes
        self.n_words = len(counts.vocabulary)
        cdef char[::1] words = np.zeros((self.n_words + 1) * sizeof(Word), np.int8)
        cdef char[::1] duals = np.zeros((len(labels) + 1) * sizeof(Duals), np.int8)
        self.owners, self.words, self.duals = (words, duals), <Word*>&words[0], <Duals*>&duals[0]
        self.scores, self.changes = np.zeros((2, self.n_classes), np.float32)
        self.sizes = np.zeros((len(labels), 2))
        self.lay_out(&counts.table, &shares[0])
        with nogil:
            self.measure()

    cdef int lay_out(self, const SparseRows* counts, const double* shares) except -1:
        cdef Py_ssize_t word, i, size, used = 0
        with nogil:
            for word in range(self.n_words):
                size = counts.rows[word].size
                size = self.n_classes if size * DENSE_SHARE >= self.n_classes else size
                self.words[word] = Word(used, size, importance(counts, word, shares, 1))
                used += size
        if used >= 2**31:
            raise MemoryError("The sample has too many words for a correction.")
        self.classes, self.weights = np.empty(used + 1, np.int32), np.zeros(used + 1, np.float32)
        for word in range(self.n_words):
            used, size = self.words[word].start, self.words[word].size
            for i in range(size):
                self.classes[used + i] = (
                    i if size == self.n_classes else counts.classes[counts.rows[word].start + i])
        return 0

    cdef void measure(self) noexcept nogil:
        cdef double times, length, norm, norms = 0, costs = 0
        cdef Py_ssize_t row, at
        for row in range(self.labels.shape[0]):
            length = norm = 0
            for at in range(self.starts[row], self.starts[row + 1] if self.costs[row] else 0):
                times = 1 if self.binary else self.entries[at, 1]
                length += times
                norm += times * times * self.words[self.entries[at, 0]].importance
            if norm > 0:
                self.sizes[row, 0], self.sizes[row, 1] = 1 / sqrt(length), norm / length
                norms += self.costs[row] * norm / length
                costs += self.costs[row]
        self.mean_norm = norms / costs if costs else 1

    cdef inline void add_up(self, Py_ssize_t row) noexcept nogil:
        cdef float* scores = &self.scores[0]
        cdef const float* weights
        cdef const int32_t* classes
        cdef Py_ssize_t at, k, n_classes = self.n_classes, stop = self.starts[row + 1]
        cdef float times, first = 0, second = 0
        cdef Word word
        memset(scores, 0, n_classes * sizeof(float))
        for at in range(self.starts[row], stop):
            word = self.words[self.entries[at, 0]]
            times, weights = 1 if self.binary else self.entries[at, 1], &self.weights[word.start]
            if n_classes == 2 and word.size:  # in registers
                first += times * weights[0]
                second += times * weights[1]
            elif word.size == n_classes:
                for k in range(n_classes):
                    scores[k] += times * weights[k]
            else:
                classes = &self.classes[word.start]
                for k in range(word.size):
                    scores[classes[k]] += times * weights[k]
        if n_classes == 2:
            scores[0], scores[1] = first, second

    cdef inline void move(self, Py_ssize_t row, const int32_t* moved, Py_ssize_t n_moved,
                          float gain) noexcept nogil:
        """Adds the text to the weights of the classes, by `changes`, which is 0 but for `moved`."""
        cdef const float* changes = &self.changes[0]
        cdef const int32_t* classes
        cdef float* weights
        cdef Py_ssize_t at, i
        cdef float size
        cdef Word word
        for at in range(self.starts[row], self.starts[row + 1]):
            word = self.words[self.entries[at, 0]]
            size = gain * word.importance * (1 if self.binary else self.entries[at, 1])
            weights, classes = &self.weights[word.start], &self.classes[word.start]
            if word.size == self.n_classes:
                for i in range(n_moved):
                    weights[moved[i]] += size * changes[moved[i]]
            else:
                for i in range(word.size):
                    weights[i] += size * changes[classes[i]]

    cdef void step(self, Py_ssize_t row) noexcept nogil:
        cdef float* scores = &self.scores[0]
        cdef float* changes = &self.changes[0]
        cdef float gain = self.sizes[row, 0], norm = self.sizes[row, 1] / self.mean_norm
        cdef int32_t label = self.labels[row]
        cdef int32_t[2 * MAX_RIVALS + 1] moved
        cdef Py_ssize_t k, i, n_moved = 1
        cdef Duals* duals = self.duals + row
        self.add_up(row)
        for k in range(self.n_classes):
            scores[k] *= gain
        moved[0] = label
        for i in range(MAX_RIVALS):
            if duals.steps[i] > 0:
                k = moved[n_moved] = duals.rivals[i]
                n_moved += 1
                changes[k] = duals.steps[i]
                changes[label] -= duals.steps[i]
                scores[k] += norm * duals.steps[i]
        scores[label] += norm * changes[label]
        duals[0] = solve(scores, self.n_classes, label, norm, self.costs[row])
        for i in range(MAX_RIVALS):
            if duals.steps[i] > 0:
                k = moved[n_moved] = duals.rivals[i]
                n_moved += changes[k] == 0
                changes[k] -= duals.steps[i]
                changes[label] += duals.steps[i]
        if n_moved > 1:
            self.move(row, moved, n_moved, gain / self.mean_norm)
            for i in range(n_moved):
                changes[moved[i]] = 0

    def visit(self, const Py_ssize_t[::1] rows):
        """Takes a step for each of these rows."""
        cdef Py_ssize_t i, ahead
        with nogil:
            for i in range(rows.shape[0]):
                ahead = rows[min(i + 2, rows.shape[0] - 1)]
                if self.sizes[rows[i], 1] > 0:
                    cnb_prefetch_bytes(&self.entries[0, 0] + 2 * self.starts[ahead], 0, 256)
                    self.step(rows[i])

    def sums(self, const Py_ssize_t[::1] rows):
        """The sum of each row's weights, by class."""
        cdef double[:, ::1] out = np.empty((rows.shape[0], self.n_classes))
        cdef Py_ssize_t i, k
        with nogil:
            for i in range(rows.shape[0]):
                self.add_up(rows[i])
                for k in range(self.n_classes):
                    out[i, k] = self.scores[k]
        return out.base

    def cells(self):
        """The weights, as `WordTable.fill` takes them."""
        sizes = self.owners[0].base.view(np.int32)[1::3][:self.n_words]
        return sizes.copy(), self.classes.base[:-1], self.weights.base[:-1].astype(np.float64)
