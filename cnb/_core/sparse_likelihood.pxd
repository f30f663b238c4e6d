from cnb._core.csr_view cimport Entries
from cnb._core.terms cimport TiledModel


cdef bint score_sparse_rows(const TiledModel* tiled, const Entries* entries, Py_ssize_t row,
                            int rows, double* dense_row, double* by_row) noexcept nogil
cdef void spread_row(const Entries* entries, Py_ssize_t row, double* dense) noexcept nogil
