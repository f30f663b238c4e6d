from cnb._core.terms cimport Group, Model


cdef void rescore(const Model* model, const double* row, const double* extra,
                  double* scores) noexcept nogil
cdef double log_odds_of_cell(const Model* model, const Group* group, Py_ssize_t index,
                             double x) noexcept nogil
