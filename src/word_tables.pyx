"""Counts by word and class that can grow in place without disturbing a reader."""

cimport cython
from libc.stdint cimport int32_t

import numpy as np


@cython.final
@cython.auto_pickle(False)
cdef class WordTable:
    """A reader pins the version that it expects. A pinned table never changes: writers copy it."""

    def __cinit__(self, Vocabulary vocabulary not None, double[:, ::1] counts not None):
        if counts.shape[0] < len(vocabulary):
            raise ValueError("Every word needs a row of counts.")
        self.vocabulary, self.rows = vocabulary, counts

    @property
    def counts(self):
        return self.rows.base[:len(self.vocabulary)]

    cpdef bint pin(self, Py_ssize_t version) noexcept:
        """False if that version has been overwritten."""
        with cython.critical_section(self):
            self.readers += version == self.version
            return version == self.version

    cpdef void unpin(self) noexcept:
        with cython.critical_section(self):
            self.readers -= 1

    def overwrite(self, Py_ssize_t version, Vocabulary words not None,
                  const double[:, ::1] counts not None, dict home not None, name, value):
        """Sets the words' counts, which makes the next version, and home[name] = value.

        Ctrl-C cannot come between the two. Returns False, having done neither, if it is pinned.
        """
        cdef const int32_t[::1] ids
        cdef Py_ssize_t i, k, size = len(self.vocabulary), classes = self.rows.shape[1]
        if counts.shape[0] != len(words) or counts.shape[1] != classes:
            raise ValueError("The counts do not fit the words and classes.")
        with cython.critical_section(self):
            if self.readers or version != self.version:
                return False
            self.version += 1
        try:
            if size + len(words) > self.rows.shape[0]:
                grown = np.zeros((size + size // 2 + len(words), classes))
                grown[:size] = self.counts
                self.rows = grown
            ids = self.vocabulary.add(words)
        except BaseException:
            self.version -= 1
            raise
        for i in range(ids.shape[0]):
            for k in range(classes):
                self.rows[ids[i], k] = counts[i, k]
        home[name] = value
        return True
