from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint64_t

ctypedef fused label:
    int8_t
    int16_t
    int32_t
    int64_t

ctypedef fused amount:
    int64_t
    double


cdef inline Py_ssize_t count_pairs(
    const label* actual, const label* predicted, const amount* weights, Py_ssize_t rows,
    int64_t lowest, uint64_t height, uint64_t width, amount* counts,
) noexcept nogil:
    """Adds each row's weight, or 1 if `weights` is NULL, to the height x width table `counts`.

    The table's first row and column stand for the label `lowest`. Counting stops before a row
    that falls outside the table. Returns the number of rows counted.
    """
    cdef Py_ssize_t row = 0, _turn
    cdef uint64_t down, across
    while True:
        for _turn in range(4):  # a fixed count, which compilers unroll
            if row >= rows:
                return row
            down = <uint64_t>actual[row] - <uint64_t>lowest
            across = <uint64_t>predicted[row] - <uint64_t>lowest
            if down >= height or across >= width:
                return row
            counts[down * width + across] += 1 if weights == NULL else weights[row]
            row += 1
