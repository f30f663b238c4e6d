from cnb._core.terms cimport Model


cdef void rescore(const Model* model, const double* row, const double* extra,
                  double* scores) noexcept nogil
