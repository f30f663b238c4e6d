from libc.stdint cimport int32_t

from cnb._core.dense_view cimport Ahead, Cells
from cnb._core.terms cimport Model, Rough


cdef int prepare(Model* model, list owners) except -1
cdef bint find_winners(const Model* model, const Cells* cells, Py_ssize_t row, Ahead* ahead,
                       double* tile, float* narrowed, double* scores,
                       int32_t* winners) noexcept nogil
