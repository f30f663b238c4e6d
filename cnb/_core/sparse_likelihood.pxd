from cnb._core.csr_view cimport Entries
from cnb._core.terms cimport Model


cdef bint score_sparse_row(const Model* model, const Entries* entries, Py_ssize_t row,
                           double* touchy, double* scores) noexcept nogil
cdef void spread_row(const Entries* entries, Py_ssize_t row, double* dense) noexcept nogil
