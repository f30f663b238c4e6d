from libc.stdint cimport int32_t, uint16_t, uint64_t

from cnb._core.calibration cimport N_SUMS
from cnb._core.count_of_counts cimport CountOfCounts
from cnb._core.near_copies cimport Novelty
from cnb._core.word_smoothing cimport Estimate
from cnb._core.word_tables cimport SparseRows, WordTable


cdef enum:  # places in `tallies`
    WEIGHT, TEXTS, JUDGED, NOVEL, FLOODED, NORMS, N_NORMS, LATEST


cdef struct Text:
    const int32_t* entries  # (word, count) pairs; the next three are by those words
    const uint64_t* hashes
    const int32_t* ids  # in the counts
    const int32_t* weight_ids  # in the correction, or NULL if there is none
    Py_ssize_t size
    int32_t label
    double weight


cdef class Stream:
    cdef WordTable correction
    cdef Py_ssize_t n_classes, n_smoothings
    cdef bint binary
    cdef double unit, n_words
    cdef double[N_SUMS] factors
    cdef Estimate[2] estimates
    cdef const double[::1] offsets, slopes, log_sizes
    cdef uint16_t[::1] sketch
    cdef uint64_t[::1] keys
    cdef int32_t[:, ::1] classes
    cdef float[:, ::1] steps
    cdef float[::1] scores
    cdef double[::1] seen, excess, gradient, tallies
    cdef double[:, ::1] hessian, absent
    cdef double[::1] texts, tokens, log_prior, shares, spare, sums, memory
    cdef void start_from(self, const double* texts, const double* tokens, double n_words,
                         CountOfCounts count_of_counts) noexcept
    cdef double times(self, const Text* text, Py_ssize_t i) noexcept
    cdef void tally(self, const Text* text, double direction) noexcept
    cdef Novelty notice(self, const Text* text, const SparseRows* counts) noexcept
    cdef double add_terms(self, const Text* text, const SparseRows* counts,
                          Py_ssize_t n_smoothings) noexcept
    cdef void add_weights(self, const Text* text) noexcept
    cdef void observe(self, const Text* text, double length) noexcept
    cdef bint is_mistaken(self, const Text* text, double length) noexcept
    cdef double weigh_words(self, const Text* text, const SparseRows* counts, double* out) noexcept
    cdef void move(self, const Text* text, const double* sizes, Py_ssize_t place,
                   double direction) noexcept
    cdef void correct(self, const Text* text, const SparseRows* counts, bint takes_step,
                      double* sizes) noexcept
    cdef void learn(self, const Text* text, SparseRows* counts, double* spare) noexcept
    cdef bint retract(self, const Text* text, const SparseRows* counts, double* spare) noexcept
    cdef void unlearn(self, const Text* text, SparseRows* counts, double* spare) noexcept
