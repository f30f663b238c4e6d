from cnb._core.simd cimport cnb_axis


cdef class Axes:
    cdef cnb_axis* axes
    cdef readonly Py_ssize_t count, slots
    cdef readonly object known
    cdef const double[::1] keys
