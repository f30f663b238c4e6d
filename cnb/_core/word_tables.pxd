from cnb._core.tokens cimport Vocabulary


cdef class WordTable:
    cdef readonly Vocabulary vocabulary
    cdef double[:, ::1] rows
    cdef Py_ssize_t version, readers
    cpdef bint pin(self, Py_ssize_t version) noexcept
    cpdef void unpin(self) noexcept
