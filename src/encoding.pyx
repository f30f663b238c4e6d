"""Numbers the distinct values of a column in order of first appearance, without sorting.

Each `code_*` function writes one code per row, -1 for a missing cell. Those that read raw
memory return the first row of each code, from which the caller looks the values up.
"""

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.object cimport PyObject
from libc.math cimport NAN, isnan
from libc.stdint cimport (
    INT32_MAX, int8_t, int16_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t, uintptr_t,
)
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcmp, memcpy, memset

from cnb._core.arrow cimport NOT_TEXT, ArrowData, Reader, Text, text_at

import os

import numpy as np

# Only equality matters, so unsigned integers, booleans and dates are viewed as these.
ctypedef fused integer:
    int8_t
    int16_t
    int32_t
    int64_t

ctypedef fused real:
    float
    double

cdef enum:
    MISSING = -1
    FULL = -2
    INLINE_BYTES = 16
    MAX_WINDOW = 1 << 16
    CACHED_OBJECTS = 512

# Secret, so that nobody can prepare values that collide. Codes never depend on it.
cdef uint64_t SEED = int.from_bytes(os.urandom(8), "little")


cdef struct Key:
    # A number, or all the bytes of a short string, or the two ends of a long one.
    uint64_t head, tail
    const char* data
    Py_ssize_t size


cdef struct Entry:
    Key key
    uint64_t hash
    Py_ssize_t row


cdef struct Table:
    Entry* entries  # by code
    int32_t* slots  # code + 1, or 0 when free; probed linearly and at most a quarter full
    size_t capacity, count


cdef inline uint64_t mix(uint64_t bits) noexcept nogil:
    # The finaliser of SplitMix64.
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 31)


cdef inline uint64_t load_8(const char* data) noexcept nogil:
    cdef uint64_t word = 0
    memcpy(&word, data, 8)
    return word


cdef inline uint64_t load_4(const char* data) noexcept nogil:
    cdef uint32_t word = 0
    memcpy(&word, data, 4)
    return word


cdef bint grow(Table* table) noexcept nogil:
    cdef size_t capacity = 2 * table.capacity if table.capacity else 256, code, slot
    if table.count > INT32_MAX // 2:
        return False
    cdef Entry* entries = <Entry*>realloc(table.entries, capacity // 4 * sizeof(Entry))
    if entries == NULL:
        return False
    table.entries = entries
    cdef int32_t* slots = <int32_t*>calloc(capacity, sizeof(int32_t))
    if slots == NULL:
        return False
    for code in range(table.count):
        slot = entries[code].hash & (capacity - 1)
        while slots[slot]:
            slot = (slot + 1) & (capacity - 1)
        slots[slot] = <int32_t>code + 1
    free(table.slots)
    table.slots, table.capacity = slots, capacity
    return True


cdef int32_t insert(Table* table, Key key, uint64_t hash, Py_ssize_t row) noexcept nogil:
    if table.count == table.capacity // 4 and not grow(table):
        return FULL
    cdef size_t slot = hash & (table.capacity - 1)
    while table.slots[slot]:
        slot = (slot + 1) & (table.capacity - 1)
    table.entries[table.count] = Entry(key, hash, row)
    table.count += 1
    table.slots[slot] = <int32_t>table.count
    return <int32_t>table.count - 1


cdef inline int32_t code_of(Table* table, Key key, uint64_t hash, Py_ssize_t row) noexcept nogil:
    cdef size_t slot = hash & (table.capacity - 1)
    cdef const Key* known
    while table.slots[slot]:
        known = &table.entries[table.slots[slot] - 1].key
        if known.head == key.head and known.tail == key.tail and known.size == key.size and (
            key.size <= INLINE_BYTES or memcmp(known.data, key.data, key.size) == 0
        ):
            return table.slots[slot] - 1
        slot = (slot + 1) & (table.capacity - 1)
    return insert(table, key, hash, row)


cdef inline int32_t code_of_word(Table* table, uint64_t word, Py_ssize_t row) noexcept nogil:
    return code_of(table, Key(word, 0, NULL, 0), mix(word ^ SEED), row)


cdef inline int32_t code_of_bytes(
    Table* table, const char* data, Py_ssize_t size, Py_ssize_t row
) noexcept nogil:
    cdef Key key = Key(0, 0, data, size)
    cdef const uint8_t* octets = <const uint8_t*>data
    cdef uint64_t hash = SEED * (2 * <uint64_t>size + 1)
    cdef Py_ssize_t at = 8
    # Overlapping loads cover every byte and never read past the end.
    if size >= 8:
        key.head, key.tail = load_8(data), load_8(data + size - 8)
    elif size >= 4:
        key.head, key.tail = load_4(data), load_4(data + size - 4)
    elif size > 0:
        key.head = octets[0] | octets[size >> 1] << 8 | octets[size - 1] << 16
    hash = mix(hash ^ key.head)
    while at < size - 8:
        hash = mix(hash ^ load_8(data + at))
        at += 8
    return code_of(table, key, mix(hash ^ key.tail), row)


cdef class Distinct:
    """Owns a table for the length of one call."""

    cdef Table table

    def __cinit__(self, Py_ssize_t rows, Py_ssize_t codes, const uint8_t[:] missing):
        if codes != rows or (missing is not None and missing.shape[0] != rows):
            raise ValueError("The values, their mask and the codes differ in length.")
        if not grow(&self.table):
            raise MemoryError()

    def __dealloc__(self):
        free(self.table.entries)
        free(self.table.slots)

    cdef object first_rows(self, int32_t last_code):
        cdef size_t code
        if last_code == FULL:
            raise MemoryError("The column has too many distinct values to hold.")
        result = np.empty(self.table.count, np.intp)
        cdef Py_ssize_t[::1] rows = result
        for code in range(self.table.count):
            rows[code] = self.table.entries[code].row
        return result


cdef class Strided:
    """A 1-D array whose items no memoryview type describes: strings, or read-only objects."""

    cdef Py_buffer view
    cdef const char* start
    cdef Py_ssize_t length, stride

    def __cinit__(self, array, str kinds):
        if array.ndim != 1 or array.dtype.kind not in kinds:
            raise TypeError(f"Expected a 1-D array of kind {kinds}.")
        PyObject_GetBuffer(array, &self.view, PyBUF_STRIDES)
        self.start = <const char*>self.view.buf
        self.length, self.stride = self.view.shape[0], self.view.strides[0]

    def __dealloc__(self):
        PyBuffer_Release(&self.view)


cdef inline PyObject* object_at(Strided cells, Py_ssize_t row) noexcept:
    cdef PyObject* cell = NULL
    memcpy(&cell, cells.start + row * cells.stride, sizeof(cell))
    return cell if cell != NULL else <PyObject*>None


def code_integers(const integer[:] values, const uint8_t[:] missing, int32_t[::1] codes):
    cdef Py_ssize_t rows = values.shape[0], row
    cdef Distinct distinct = Distinct(rows, codes.shape[0], missing)
    cdef bint masked = missing is not None
    # Values in a window around the first one are looked up directly, and hashed only once.
    cdef uint64_t width = min(4 * rows + 1, MAX_WINDOW), place
    cdef uint64_t lowest = (<uint64_t>values[0] if rows else 0) - width // 2
    cdef int32_t code = 0
    cdef int32_t* window = <int32_t*>calloc(width, sizeof(int32_t))
    if window == NULL:
        raise MemoryError()
    with nogil:
        for row in range(rows):
            place = <uint64_t>values[row] - lowest
            if masked and missing[row]:
                codes[row] = MISSING
            elif place < width and window[place]:
                codes[row] = window[place] - 1
            else:
                code = codes[row] = code_of_word(&distinct.table, place, row)
                if code == FULL:
                    break
                if place < width:
                    window[place] = code + 1
    free(window)
    return distinct.first_rows(code)


def code_reals(const real[:] values, const uint8_t[:] missing, int32_t[::1] codes):
    cdef Distinct distinct = Distinct(values.shape[0], codes.shape[0], missing)
    cdef bint masked = missing is not None
    cdef Py_ssize_t row
    cdef double value
    cdef int32_t code = 0
    with nogil:
        for row in range(values.shape[0]):
            value = values[row] + 0.0  # turns -0.0 into 0.0
            if isnan(value) or (masked and missing[row]):
                codes[row] = MISSING
                continue
            code = codes[row] = code_of_word(&distinct.table, load_8(<char*>&value), row)
            if code == FULL:
                break
    return distinct.first_rows(code)


def code_padded_strings(values, const uint8_t[:] missing, int32_t[::1] codes):
    """For NumPy's "U" and "S", whose items are equal when their bytes are."""
    cdef Strided cells = Strided(values, "US")
    cdef Distinct distinct = Distinct(cells.length, codes.shape[0], missing)
    cdef bint masked = missing is not None
    cdef Py_ssize_t row, size = cells.view.itemsize
    cdef int32_t code = 0
    with nogil:
        for row in range(cells.length):
            if masked and missing[row]:
                codes[row] = MISSING
                continue
            code = code_of_bytes(&distinct.table, cells.start + row * cells.stride, size, row)
            codes[row] = code
            if code == FULL:
                break
    return distinct.first_rows(code)


def code_arrow_strings(ArrowData data not None, Py_ssize_t start, int32_t[::1] codes):
    """For the rows from `start` on. The first rows are counted from the start of `data`."""
    cdef Distinct distinct = Distinct(0, 0, None)
    cdef Reader reader = data.reader()
    cdef Py_ssize_t row
    cdef Text text
    cdef int32_t code = 0
    data.check_span(start, start + codes.shape[0])
    if reader.layout == NOT_TEXT:
        raise TypeError(f"Arrow format {data.format!r} does not hold strings.")
    with nogil:
        for row in range(codes.shape[0]):
            text = text_at(&reader, start + row)
            if text.data == NULL:
                codes[row] = MISSING
                continue
            code = codes[row] = code_of_bytes(&distinct.table, text.data, text.size, start + row)
            if code == FULL:
                break
    return distinct.first_rows(code)


def code_objects(objects, plain, int32_t[::1] codes):
    """Returns the distinct values. `plain(cell, row)` gives the value, or None, of a rarer type."""
    cdef Strided cells = Strided(objects, "O")
    # Columns mostly repeat a few objects, which their addresses identify without hashing.
    cdef PyObject* cached[CACHED_OBJECTS]
    cdef int32_t cached_codes[CACHED_OBJECTS]
    cdef PyObject* address
    cdef Py_ssize_t row
    cdef size_t slot
    cdef dict known = {}, converted = {}
    if codes.shape[0] != cells.length:
        raise ValueError("The values and the codes differ in length.")
    memset(cached, 0, sizeof(cached))
    for row in range(cells.length):
        address = object_at(cells, row)
        slot = (<uint64_t><uintptr_t>address * 0x9E3779B97F4A7C15ULL >> 40) % CACHED_OBJECTS
        if cached[slot] != address:
            cached_codes[slot] = code_of_object(<object>address, row, plain, known, converted)
            cached[slot] = address
        codes[row] = cached_codes[slot]
    return list(known)


cdef int32_t code_of_object(cell, Py_ssize_t row, plain, dict known, dict converted) except FULL:
    value = cell  # our own reference, as `plain` and `__eq__` may run any code
    kind = type(value)
    if kind is str or kind is int or kind is bool or (kind is float and not isnan(value)):
        code = known.get(value)
        return known.setdefault(value, len(known)) if code is None else code
    if value is None or kind is float:
        return MISSING
    try:
        code = converted.get((kind, value))
    except (TypeError, ValueError):  # unhashable, which `plain` explains
        code = None
    if code is None:
        plain_value = plain(value, row)
        if plain_value is None:
            return MISSING
        code = converted[kind, value] = known.setdefault(plain_value, len(known))
    return code


def objects_to_floats(objects, number):
    """`number(cell, row)` converts whatever is not a float, a small integer or None."""
    cdef Strided cells = Strided(objects, "O")
    cdef Py_ssize_t row
    result = np.empty(cells.length)
    cdef double[::1] out = result
    for row in range(cells.length):
        cell = <object>object_at(cells, row)
        if isinstance(cell, float):
            out[row] = cell
        elif cell is None:
            out[row] = NAN
        elif isinstance(cell, int):
            try:
                out[row] = cell
            except OverflowError:
                out[row] = number(cell, row)
        else:
            out[row] = number(cell, row)
    return result


def recode(int32_t[::1] codes, const int32_t[::1] table):
    """Replaces each code by its entry in `table`. Missing stays missing."""
    cdef Py_ssize_t row
    cdef size_t size = table.shape[0]
    with nogil:
        for row in range(codes.shape[0]):
            codes[row] = table[codes[row]] if <size_t>codes[row] < size else MISSING
