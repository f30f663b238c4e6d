"""Tells rows that are copies of each other from rows that are alike by chance.

Rows are distinct and sorted by class. `codes` is by row and column, with 0 for a missing cell; in
a column of numbers the codes ascend with the values.
"""

from libc.math cimport fabs, log, sqrt
from libc.stdint cimport int32_t, uint32_t, uint64_t

import numpy as np

# In nats. A copy differs from its original in about one cell of fifty. A close number may lie at
# any of some seven orders of closeness, so each is that much less of a surprise.
cdef float CHANGE_COST = 4, NEARNESS_COST = 2
# A copy agrees all along the row: each cell owes this share of its surprisal, up to so many nats.
# Rows that are merely of a kind, such as one speaker's vowels, beat chance but fall short of this.
cdef float OWED_SHARE = 2.0 / 3, MAX_OWED = 1.5


cdef inline uint64_t mixed(uint64_t key) noexcept nogil:
    key = (key + 0x632BE59BD9B4E019ULL) * 0x9E3779B97F4A7C15ULL
    key = (key ^ key >> 29) * 0xBF58476D1CE4E5B9ULL
    return key ^ key >> 32


def add_content_keys(const int32_t[::1] codes, Py_ssize_t size, bint ordered,
                     const int32_t[::1] labels, uint64_t[::1] keys):
    """Adds a column to each row's hash, and returns the column's own. Missing cells are -1.

    A value is known by its rank and by the labels that it comes with, so the hashes do not depend
    on the order of rows or columns, on units, or on what categories are called.
    """
    cdef uint64_t[::1] tags = np.zeros(size + 1, np.uint64)
    cdef uint64_t whole = 0
    cdef Py_ssize_t row, code
    if not codes.shape[0] == labels.shape[0] == keys.shape[0]:
        raise ValueError("There must be one code, label and key per row.")
    with nogil:
        for row in range(codes.shape[0]):
            if not -1 <= codes[row] < size:
                raise ValueError("A code is out of range.")
            tags[codes[row] + 1] += mixed(labels[row])
        for code in range(size + 1):
            tags[code] = mixed(tags[code] + code * ordered)
            whole += tags[code]
        for code in range(size + 1):
            tags[code] = mixed(tags[code] + whole)
        for row in range(codes.shape[0]):
            keys[row] += tags[codes[row] + 1]
    return whole


cdef class Linkage:
    """Record linkage (Fellegi and Sunter, 1969): each cell adds evidence that two rows are one.

    An equal value adds its surprisal within the class, a close number that of being so close,
    and any other takes some away. A row is a copy if the sum passes its `thresholds`.
    """

    cdef const int32_t[:, ::1] codes
    cdef const int32_t[::1] labels
    cdef const double[::1] thresholds  # by class
    cdef float[:, ::1] surprisals, places
    cdef float[:, ::1] spreads  # of the places, by class and column
    cdef float[::1] logs  # of whole numbers
    cdef double[::1] row_surprisals, owed
    cdef int32_t[::1] parents

    def __cinit__(self, codes, labels, thresholds):
        n_rows, n_columns = codes.shape
        if (labels.shape != (n_rows,) or not codes.size
                or codes.min() < 0 or labels[0] < 0 or labels[n_rows - 1] >= len(thresholds)
                or (np.diff(labels) < 0).any()):
            raise ValueError("The codes do not fit the labels.")
        self.codes, self.labels = codes, labels
        self.thresholds = thresholds
        self.surprisals, self.places = np.empty((2, *codes.shape), np.float32)
        self.spreads = np.zeros((len(thresholds), n_columns), np.float32)
        self.logs = np.log(np.arange(n_rows + 1).clip(1), dtype=np.float32)
        self.row_surprisals, self.owed = np.zeros((2, n_rows))
        self.parents = np.arange(n_rows, dtype=np.int32)

    def weigh(self, Py_ssize_t column, const float[::1] bonuses, const float[::1] places):
        """Finds the surprisals of a column, and returns their mean.

        By code, `bonuses` are added to them, and `places` say how close numbers are, if any are.
        """
        cdef Py_ssize_t start = 0, stop, row, n_rows = self.codes.shape[0]
        cdef int32_t[::1] counts = np.zeros(bonuses.shape[0], np.int32)
        cdef double total = 0
        cdef float surprisal
        cdef int32_t code
        if not (0 <= column < self.codes.shape[1] and places.shape[0] in (0, bonuses.shape[0])):
            raise ValueError("There is no such column.")
        with nogil:
            while start < n_rows:
                stop = start
                while stop < n_rows and self.labels[stop] == self.labels[start]:
                    code = self.codes[stop, column]
                    if code >= counts.shape[0]:
                        raise ValueError("A code has no bonus.")
                    counts[code] += 1
                    stop += 1
                for row in range(start, stop):
                    code = self.codes[row, column]
                    surprisal = self.logs[stop - start] - self.logs[counts[code]]
                    total += surprisal
                    self.owed[row] += min(OWED_SHARE * surprisal, MAX_OWED)
                    self.surprisals[row, column] = surprisal + bonuses[code]
                    self.row_surprisals[row] += surprisal + bonuses[code]
                for row in range(start, stop):
                    counts[self.codes[row, column]] = 0
                if places.shape[0]:
                    self.place(column, &places[0], start, stop)
                start = stop
        return total / n_rows

    cdef void place(self, Py_ssize_t column, const float* places, Py_ssize_t start,
                    Py_ssize_t stop) noexcept nogil:
        cdef double first = 0, second = 0, own
        cdef Py_ssize_t row
        for row in range(start, stop):
            own = self.places[row, column] = places[self.codes[row, column]]
            first, second = first + own / (stop - start), second + own * own / (stop - start)
        # Half the width of a uniform distribution with the class's variance.
        self.spreads[self.labels[start], column] = <float>sqrt(3 * max(second - first * first, 0))

    def excess_surprisals(self):
        """By row: above 0 if chance cannot explain that it comes twice."""
        return np.asarray(self.row_surprisals) - np.take(self.thresholds, self.labels)

    cdef bint are_copies(self, Py_ssize_t one, Py_ssize_t other) noexcept nogil:
        cdef const int32_t* first = &self.codes[one, 0]
        cdef const int32_t* second = &self.codes[other, 0]
        cdef const float* surprisals = &self.surprisals[one, 0]
        cdef Py_ssize_t j, k = self.labels[one]
        cdef double spare = self.row_surprisals[one] - max(self.thresholds[k], self.owed[one])
        cdef double gap
        cdef float evidence
        for j in range(self.codes.shape[1]):
            if first[j] != second[j]:
                evidence = -CHANGE_COST
                if self.spreads[k, j] and first[j] and second[j]:
                    gap = fabs(self.places[one, j] - self.places[other, j]) + 1e-7
                    evidence = <float>log(self.spreads[k, j] / gap) - NEARNESS_COST
                    evidence = min(max(evidence, -CHANGE_COST), surprisals[j])
                spare += evidence - surprisals[j]
                if spare <= 0:
                    return False
        return True

    cdef Py_ssize_t leader(self, Py_ssize_t row) noexcept nogil:
        while self.parents[row] != row:
            self.parents[row] = self.parents[self.parents[row]]
            row = self.parents[row]
        return row

    def link(self, const Py_ssize_t[::1] columns, const double[::1] scales, double shift):
        """Tries each row against the last with the same cells, `int(code * scale + shift)`.

        Groups join if their first rows are copies, so a chain of small steps makes no group.
        """
        cdef Py_ssize_t row, j, one, other, n_rows = self.codes.shape[0]
        cdef uint64_t key, mask = (<uint64_t>2 << int(n_rows).bit_length()) - 1
        cdef uint32_t[:, ::1] slots = np.zeros((mask + 1, 2), np.uint32)
        if scales.shape[0] != columns.shape[0] or not all(
                0 <= column < self.codes.shape[1] for column in columns):
            raise ValueError("The columns do not fit the codes.")
        with nogil:
            for row in range(n_rows):
                if self.row_surprisals[row] <= self.thresholds[self.labels[row]]:
                    continue
                key = 0
                for j in range(columns.shape[0]):
                    key = key * 0x9E3779B97F4A7C15ULL + <uint64_t><Py_ssize_t>(
                        self.codes[row, columns[j]] * scales[j] + shift)
                key = mixed(key)
                if slots[key & mask, 0] and slots[key & mask, 1] == key >> 32:
                    one, other = self.leader(slots[key & mask, 0] - 1), self.leader(row)
                    if one != other and self.are_copies(one, other):
                        self.parents[max(one, other)] = <int32_t>min(one, other)
                slots[key & mask, 0], slots[key & mask, 1] = row + 1, key >> 32

    def leaders(self):
        """The first row of each row's group."""
        cdef Py_ssize_t row
        for row in range(self.parents.shape[0]):
            self.parents[row] = self.parents[self.parents[row]]
        return np.array(self.parents)
