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
    while row + 8 <= rows:
        for _turn in range(8):  # a fixed count, which compilers unroll
            if not count_pair(actual, predicted, weights, row, lowest, height, width, counts):
                return row
            row += 1
    while row < rows and count_pair(actual, predicted, weights, row, lowest, height, width, counts):
        row += 1
    return row


cdef inline bint count_pair(
    const label* actual, const label* predicted, const amount* weights, Py_ssize_t row,
    int64_t lowest, uint64_t height, uint64_t width, amount* counts,
) noexcept nogil:
    cdef uint64_t down = <uint64_t>actual[row] - <uint64_t>lowest
    cdef uint64_t across = <uint64_t>predicted[row] - <uint64_t>lowest
    if down >= height or across >= width:
        return False
    counts[down * width + across] += 1 if weights == NULL else weights[row]
    return True
