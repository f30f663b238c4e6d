"""Scores text from Cython, without the GIL."""

from cnb_api cimport CNB_DECISION_FUNCTION, CNB_OK, cnb_api, cnb_import, cnb_scorer, cnb_text

cdef const cnb_api* api = cnb_import()


cdef class Filter:
    """A snapshot of a TextNB of two classes. Any number of threads may share it."""

    cdef cnb_scorer* scorer

    def __cinit__(self, model):
        self.scorer = api.open(<void*>model)

    def __dealloc__(self):
        api.close(self.scorer)

    def log_odds(self, bytes message not None):
        cdef cnb_text text = cnb_text(message, len(message))
        cdef double odds
        cdef int status
        with nogil:
            status = api.score_text(
                self.scorer, &text, 1, CNB_DECISION_FUNCTION, &odds, sizeof(odds))
        if status != CNB_OK:
            raise ValueError(api.status_text(status).decode())
        return odds
