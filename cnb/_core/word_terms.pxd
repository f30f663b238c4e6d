from libc.stdint cimport int32_t

from cnb._core.tokens cimport CnbVocabulary
from cnb._core.word_smoothing cimport Estimate
from cnb._core.word_tables cimport SparseRows


# What the words' terms are worked out from.
cdef struct Source:
    Estimate estimate
    double scale, blend
    const CnbVocabulary* vocabulary
    const SparseRows* counts
    const CnbVocabulary* corrected  # NULL if there is no correction
    const SparseRows* correction


# A word adds `base` to every class, and `values` to its `classes`. A forgotten word has none.
cdef struct WordTerms:
    Py_ssize_t size
    double base
    int32_t* classes
    double* values


# `out` has room for every class. The classes' own factors are left out.
cdef void word_terms(const Source* source, int32_t word, WordTerms* out) noexcept nogil
cdef tuple tabulate(const Source* source)
