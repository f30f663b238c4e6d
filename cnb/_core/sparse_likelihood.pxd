from cnb._core.csr_view cimport Entries
from cnb._core.terms cimport TiledModel


cdef bint score_sparse_row(const TiledModel* tiled, const Entries* entries, Py_ssize_t row,
                           double* dense_row, double* scores) noexcept nogil
cdef void spread_row(const Entries* entries, Py_ssize_t row, double* dense) noexcept nogil
