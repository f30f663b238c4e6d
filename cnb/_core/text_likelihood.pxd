# Scores text without the GIL:
#
#     cdef TextModel model
#     if scorer.open(&model):      # with the GIL; False if the model has learnt since
#         status = score_texts(&model, texts, count, PROBABILITIES, out)   # from any threads
#         scorer.close()           # until then, learning copies the counts rather than change them

from cnb._core.likelihood cimport Output, Scorer, Status
from cnb._core.terms cimport TiledModel
from cnb._core.tokens cimport CnbRules, CnbText, CnbVocabulary
from cnb._core.word_smoothing cimport PseudoCounts, Smoothing
from cnb._core.word_tables cimport WordTable


cdef struct TextModel:
    const TiledModel* priors  # has no columns; it finishes the scores
    CnbRules rules
    const CnbVocabulary* vocabulary
    Smoothing smoothing
    PseudoCounts pseudo
    Py_ssize_t classes
    double total  # of the classes' sizes
    const double* counts  # by word and class
    const double* terms  # NULL until tabulated; NaN for a forgotten word
    const double* shrink  # by class: one over the denominator
    const double* absent  # by class: the Bernoulli terms of a text with no words
    const double* calibration  # the offsets, then the slopes
    double scale
    bint by_length


# Texts may be at most CNB_MAX_TEXT long.
cdef Status score_texts(const TextModel* model, const CnbText* texts, Py_ssize_t count,
                        Output output, void* out) noexcept nogil


cdef class TextScorer:
    cdef TextModel model
    cdef WordTable table
    cdef Py_ssize_t version, untabulated_work
    cdef readonly Scorer priors
    cdef list owners
    cdef bint open(self, TextModel* model) noexcept
    cdef void close(self) noexcept
    cdef const double* hold(self, values, Py_ssize_t size) except NULL
    cpdef expect(self, Py_ssize_t characters)
