from libc.stdint cimport int32_t

from cnb._core.dense_view cimport Ahead, Cells
from cnb._core.terms cimport Float32Terms, TiledModel


cdef object prepare(TiledModel* tiled, list owners)
cdef bint argmax_float32(const TiledModel* tiled, const Cells* cells, Py_ssize_t row, Ahead* ahead,
                         double* tile, float* narrowed, double* scores,
                         int32_t* winners) noexcept nogil
