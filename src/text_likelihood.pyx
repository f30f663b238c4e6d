"""The evidence of a text's words, for each class.

A word's terms come straight from its counts, so learning a message rebuilds nothing. They are
tabulated once enough text has been scored to pay for it.
"""

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.unicode cimport PyUnicode_DATA, PyUnicode_KIND
from libc.math cimport NAN, isnan, log, sqrt
from libc.stdint cimport int32_t, uint32_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from cnb._core.dense_view cimport Cells
from cnb._core.likelihood cimport DECISION, DONE, NO_MEMORY, WINNERS, Query, score_rows
from cnb._core.simd cimport CNB_TILE, cnb_prefetch_bytes
from cnb._core.tokens cimport (
    CnbEncoding, CnbWorkspace, Rules, Texts, explain_failure, find_words, free_workspace,
    poll_interrupts)
from cnb._core.word_smoothing cimport (
    BERNOULLI, COMPLEMENT, Variant, chance, complement_of, inverse_size, pseudo_counts,
    read_smoothing, sum_of,
)

import numpy as np

cdef Py_ssize_t SHORT_TEXT = 2000  # characters; not worth releasing the GIL for


cdef inline void word_terms(const TextModel* model, Py_ssize_t word, double* out) noexcept nogil:
    cdef const double* counts = model.counts + word * model.classes
    cdef Variant variant = model.smoothing.variant
    cdef double p, overall = sum_of(counts, model.classes)
    cdef Py_ssize_t k
    for k in range(model.classes):
        p = chance(variant, model.pseudo, counts[k], overall, model.shrink[k])
        p = log(p / complement_of(p) if variant == BERNOULLI else p)
        out[k] = NAN if overall == 0 else -p if variant == COMPLEMENT else p


cdef void weigh(const TextModel* model, const int32_t* ids, const uint32_t* counts,
                Py_ssize_t size, double* spare, double* out) noexcept nogil:
    """One text's calibrated evidence for each class, from its distinct known words."""
    cdef Py_ssize_t i, k, classes = model.classes
    cdef const double* terms = spare
    cdef double times, length = 0, first = 0, second = 0, gain = model.scale
    cdef bint binary = model.smoothing.binary
    memset(out, 0, classes * sizeof(double))
    for i in range(size):
        if model.terms == NULL:
            word_terms(model, ids[i], spare)
        else:
            terms = model.terms + ids[i] * classes
        if isnan(terms[0]):
            continue
        times = 1 if binary else counts[i]
        length += times
        if classes == 2:  # in registers
            first += times * terms[0]
            second += times * terms[1]
        else:
            for k in range(classes):
                out[k] += times * terms[k]
    if length == 0:
        return
    if classes == 2:
        out[0], out[1] = first, second
    if model.by_length:
        gain /= sqrt(length)
    length = log(length)
    for k in range(classes):
        out[k] = (gain * (out[k] + model.absent[k]) + model.calibration[k]
                  + model.calibration[classes + k] * length)


cdef Py_ssize_t row_bytes(const TextModel* model, Output output) noexcept nogil:
    if output == WINNERS:
        return sizeof(int32_t)
    return sizeof(double) * (1 if output == DECISION and model.classes == 2 else model.classes)


cdef Status finish(const TextModel* model, const double* evidence, Py_ssize_t rows, Output output,
                   void* out) noexcept nogil:
    cdef Cells no_columns
    memset(&no_columns, 0, sizeof(Cells))
    no_columns.rows = rows
    cdef Query query = Query(&no_columns, NULL, evidence)
    return score_rows(model.priors, &query, output, out)


cdef Status score_texts(const TextModel* model, const CnbText* texts, Py_ssize_t count,
                        Output output, void* out) noexcept nogil:
    cdef size_t i
    cdef Py_ssize_t row, done = 0, classes = model.classes
    cdef double* spare = <double*>malloc((min(count, CNB_TILE) + 1) * classes * sizeof(double))
    cdef Status status = DONE
    cdef CnbWorkspace[2] works
    cdef CnbWorkspace* work
    if spare == NULL:
        return NO_MEMORY
    memset(works, 0, sizeof(works))
    # Each text is weighed after the next has been read, which gives its terms time to be fetched.
    for row in range(count + 1):
        if row < count:
            work = &works[row & 1]
            if find_words(&model.rules, texts[row], model.vocabulary, work):
                status = NO_MEMORY
                break
            for i in range(work.size if model.terms != NULL else 0):
                cnb_prefetch_bytes(model.terms + work.ids[i] * classes, 0, 1)
        if row == 0:
            continue
        work = &works[(row - 1) & 1]
        weigh(model, work.ids, work.counts, work.size, spare, spare + (row - done) * classes)
        if row - done == CNB_TILE or row == count:
            status = finish(model, spare + classes, row - done, output,
                            <char*>out + done * row_bytes(model, output))
            done = row
            if status != DONE:
                break
    free_workspace(&works[0])
    free_workspace(&works[1])
    free(spare)
    return status


@cython.final
@cython.auto_pickle(False)
cdef class TextScorer:
    """Scores by one version of a word table. Except in `score_small`, the caller must pin it."""

    def __cinit__(self, WordTable table not None, Py_ssize_t version, Rules rules not None,
                  Scorer priors not None, smoothing, const double[::1] sizes, double words, absent,
                  calibration):
        cdef TextModel* model = &self.model
        cdef Py_ssize_t k, classes = priors.tiled.model.n_classes
        if priors.tiled.model.n_features or not table.rows.shape[1] == sizes.shape[0] == classes:
            raise ValueError("The counts and the priors have different classes.")
        self.table, self.version, self.priors, self.owners = table, version, priors, []
        model.priors, model.rules, model.classes = &priors.tiled, rules.rules, classes
        model.vocabulary = &table.vocabulary.table
        model.smoothing = read_smoothing(smoothing)
        model.total = sum_of(&sizes[0], classes)
        model.pseudo = pseudo_counts(&model.smoothing, model.total, words)
        model.shrink = self.hold([
            inverse_size(model.smoothing.variant, sizes[k], model.total, model.pseudo.added)
            for k in range(classes)], classes)
        model.absent = self.hold(absent, classes)
        model.calibration = self.hold([calibration.offsets, calibration.slopes], 2 * classes)
        model.scale, model.by_length = calibration.scale, calibration.by_length

    cdef const double* hold(self, values, Py_ssize_t size) except NULL:
        cdef const double[::1] held = np.ascontiguousarray(values, np.float64).reshape(size)
        self.owners.append(held.base)
        return &held[0]

    cdef bint open(self, TextModel* model) noexcept:
        if not self.table.pin(self.version):
            return False
        with cython.critical_section(self):
            model[0] = self.model
        model.counts = &self.table.rows[0, 0] if self.table.rows.shape[0] else NULL
        return True

    cdef void close(self) noexcept:
        self.table.unpin()

    cpdef expect(self, Py_ssize_t characters):
        """Tabulates the terms if this much more text makes it worthwhile."""
        cdef Py_ssize_t words = self.model.vocabulary.size
        cdef const double* terms
        with cython.critical_section(self):
            if self.untabulated_work < 0 or not words:
                return
            self.untabulated_work += characters
            if self.untabulated_work < 2 * words:
                return
            self.untabulated_work = -1
        terms = self.hold(self.terms(np.arange(words, dtype=np.int32)), words * self.model.classes)
        with cython.critical_section(self):
            self.model.terms = terms

    def terms(self, const int32_t[::1] words):
        """Uncalibrated log terms by word and class. They are NaN for a forgotten word, or -1."""
        cdef double[:, ::1] out = np.full((words.shape[0], self.model.classes), NAN)
        cdef Py_ssize_t i
        cdef TextModel model
        open_pinned(self, &model)
        with nogil:
            for i in range(words.shape[0]):
                if <size_t>words[i] < model.vocabulary.size:
                    word_terms(&model, words[i], &out[i, 0])
        self.close()
        return out.base

    def score(self, Texts texts not None, Py_ssize_t start, Py_ssize_t stop, Output output, out):
        """Fills `out`, which has one row for each of the texts from `start` to `stop`."""
        cdef unsigned char[::1] memory = out.reshape(-1).view(np.uint8)
        cdef TextModel model
        cdef Status status
        texts.check_span(start, stop)
        if memory.shape[0] != (stop - start) * row_bytes(&self.model, output):
            raise ValueError("The output does not fit the rows.")
        if start == stop:
            return
        open_pinned(self, &model)
        model.rules.poll = poll_interrupts
        with nogil:
            status = score_texts(&model, texts.items + start, stop - start, output, &memory[0])
        self.close()
        if status != DONE:
            explain_failure()

    def score_small(self, cells, Output output):
        """The result for a list of one short string, with no set-up. None for anything else."""
        cdef TextModel model
        cdef Py_buffer view
        if type(cells) is not list or len(<list>cells) != 1:
            return None
        cell = cells[0]
        if type(cell) is not str or len(<str>cell) > SHORT_TEXT or not self.open(&model):
            return None
        cdef CnbText text = CnbText(
            PyUnicode_DATA(cell), len(<str>cell), <CnbEncoding>PyUnicode_KIND(cell))
        try:
            self.expect(text.size)
            out = self.priors.allocate(1, output)
            PyObject_GetBuffer(out, &view, PyBUF_WRITABLE)
            if score_texts(&model, &text, 1, output, view.buf) != DONE:
                out = None
            PyBuffer_Release(&view)
        finally:
            self.close()
        return out

    def evidence(self, const Py_ssize_t[::1] starts, const int32_t[:, ::1] entries,
                 const int32_t[::1] new_ids):
        """What tokenised texts add to the log prior. `new_ids` finds their words in the table."""
        cdef Py_ssize_t row, at, size, classes = self.model.classes
        cdef double[:, ::1] out = np.empty((starts.shape[0] - 1, classes))
        cdef double[::1] spare = np.empty(classes)
        cdef int32_t[::1] ids = np.empty(new_ids.shape[0] + 1, np.int32)
        cdef uint32_t[::1] counts = np.empty(new_ids.shape[0] + 1, np.uint32)
        cdef TextModel model
        open_pinned(self, &model)
        with nogil:
            for row in range(out.shape[0]):
                size = 0
                for at in range(starts[row], starts[row + 1]):
                    ids[size], counts[size] = new_ids[entries[at, 0]], entries[at, 1]
                    size += ids[size] >= 0
                weigh(&model, &ids[0], &counts[0], size, &spare[0], &out[row, 0])
        self.close()
        return out.base


cdef int open_pinned(TextScorer scorer, TextModel* model) except -1:
    if not scorer.open(model):
        raise RuntimeError("The model has learnt more since this scorer was made.")
    return 0
