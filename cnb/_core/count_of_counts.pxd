from libc.stdint cimport int32_t

from cnb._core.word_smoothing cimport Estimate
from cnb._core.word_tables cimport SparseRows


# So many words have this count in the class k, and `overall` in all classes together.
# With k = -1, it is all the words that have that `overall`.
cdef struct Line:
    double count, overall
    int32_t k, n_words


cdef class CountOfCounts:
    cdef Line* lines  # the first `n_sorted` are in order, and the others wait to be merged in
    cdef Py_ssize_t size, n_sorted, capacity
    cdef bint with_overall
    cdef int reserve(self, Py_ssize_t more) except -1
    cdef void add_line(self, Line line) noexcept
    cdef void add_word(self, const SparseRows* counts, Py_ssize_t word, int sign) noexcept
    cdef void settle(self) noexcept
    # By class, the sum of log(1 - p) over the vocabulary.
    cdef void absent_terms(self, const Estimate* estimate, double* out) noexcept


# To keep a list of them true while some distinct `words` change, where -1 is none: make room for
# the cells that those may gain, `recount` with -1, change the table, and `recount` with 1.
cdef int make_room(list kept, const SparseRows* counts, const int32_t[::1] words,
                   Py_ssize_t more_cells) except -1
cdef void recount(list kept, const SparseRows* counts, const int32_t[::1] words, int sign) noexcept
