from libc.stdint cimport int32_t

from cnb._core.dense_view cimport Cells
from cnb._core.runtime cimport cnb_group, cnb_scoring_model


cdef void add_joint_terms(const cnb_scoring_model* model, const cnb_group* group,
                          const Cells* cells, Py_ssize_t row, int rows, int32_t* levels,
                          double* by_row) noexcept nogil
