cdef class OnlineTerm:
    cdef tuple axes
    cdef double[:, ::1] counts  # by cell and class
    cdef double weight
    cdef Py_ssize_t n_features  # that a row must have

    cdef Py_ssize_t cell_of(self, const double* row, bint scoring) noexcept
    cdef void add(self, const double* row, Py_ssize_t k, double observations) noexcept
    cdef void score(self, const double* row, double* scores) noexcept
    cdef void add_logs(self, Py_ssize_t cell, double* scores) noexcept
