# Reads Arrow strings without the GIL:
#
#     cdef Reader reader = data.reader()     # one per thread, valid while `data` lives
#     text = text_at(&reader, row)           # 0 <= row < data.length, in any order

from libc.stdint cimport int32_t, int64_t, uint8_t


cdef enum Layout:
    NOT_TEXT
    OFFSETS_32
    OFFSETS_64
    VIEWS


cdef struct Chunk:
    Py_ssize_t start, stop  # its rows, counted over all chunks
    Py_ssize_t shift  # a row's place in the buffers is row + shift
    Py_ssize_t dictionary_start
    const uint8_t* validity  # NULL when nothing is null
    const void** buffers


cdef struct Reader:
    const Chunk* chunks
    const Chunk* current
    Py_ssize_t count
    Layout layout


cdef struct Text:
    const char* data  # UTF-8 with no terminator, or NULL for a null
    Py_ssize_t size


cdef class ArrowData:
    cdef Chunk* chunks
    cdef Py_ssize_t count
    cdef Layout layout
    cdef list owners
    cdef readonly Py_ssize_t length
    cdef readonly str format
    cdef readonly ArrowData dictionary

    cdef Reader reader(self) noexcept nogil
    cdef int check_span(self, Py_ssize_t start, Py_ssize_t stop) except -1


cdef inline const Chunk* chunk_at(Reader* reader, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t low = 0, high = reader.count - 1, middle
    if reader.current.start <= row < reader.current.stop:
        return reader.current
    while low < high:
        middle = (low + high) // 2
        if reader.chunks[middle].stop <= row:
            low = middle + 1
        else:
            high = middle
    reader.current = reader.chunks + low
    return reader.current


cdef inline bint bit_at(const uint8_t* bits, Py_ssize_t place) noexcept nogil:
    return (bits[place >> 3] >> (place & 7)) & 1


cdef inline bint is_null(const Chunk* chunk, Py_ssize_t row) noexcept nogil:
    return chunk.validity != NULL and not bit_at(chunk.validity, row + chunk.shift)


cdef inline Text text_at(Reader* reader, Py_ssize_t row) noexcept nogil:
    cdef const Chunk* chunk = chunk_at(reader, row)
    cdef Py_ssize_t place = row + chunk.shift, begin
    cdef const int32_t* view
    cdef Text text
    text.data, text.size = NULL, 0
    if is_null(chunk, row):
        return text
    if reader.layout == VIEWS:
        # A view is a size, then either up to 12 bytes or a prefix, a buffer and an offset.
        view = <const int32_t*>chunk.buffers[1] + 4 * place
        text.size = view[0]
        if text.size <= 12:
            text.data = <const char*>(view + 1)
        else:
            text.data = <const char*>chunk.buffers[2 + view[2]] + view[3]
        return text
    if reader.layout == OFFSETS_32:
        begin = (<const int32_t*>chunk.buffers[1])[place]
        text.size = (<const int32_t*>chunk.buffers[1])[place + 1] - begin
    else:
        begin = (<const int64_t*>chunk.buffers[1])[place]
        text.size = (<const int64_t*>chunk.buffers[1])[place + 1] - begin
    # A chunk of empty strings need not have a data buffer.
    text.data = <const char*>chunk.buffers[2 if text.size else 1] + (begin if text.size else 0)
    return text
