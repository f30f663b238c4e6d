from cpython.object cimport PyObject
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy

from cnb._core.hashing cimport BLOCK, HashTable, Recent


cdef enum:
    MISSING = -1

# Zeros, ones, zeros: a window on this keeps the first or the last bytes of a block.
cdef uint8_t MASKS[3 * BLOCK]


cdef class Distinct:
    cdef HashTable table
    cdef Recent* cache

    cdef Recent* cache_for(self, Py_ssize_t rows) noexcept
    cdef object first_rows(self, int32_t last_code)


cdef class Strided:
    cdef Py_buffer view
    cdef const char* start
    cdef Py_ssize_t length, stride


cdef inline PyObject* object_at(Strided cells, Py_ssize_t row) noexcept:
    cdef PyObject* cell = NULL
    memcpy(&cell, cells.start + row * cells.stride, sizeof(cell))
    return cell if cell != NULL else <PyObject*>None
