from libc.stdint cimport int32_t


# The parameters. After the shared ones may come each class's own offset and slope. Without those,
# the offsets and the slopes can each move by a multiple of the classes' log sizes, on which the
# bias of smoothing depends.
cdef enum:
    SCALE, SMOOTHING, BLEND  # these multiply sums over the words
    N_SUMS
    SIZE_OFFSET = N_SUMS
    SIZE_SLOPE
    N_SHARED


cdef struct Objective:
    Py_ssize_t n_classes, n_parameters
    const double* factors  # of the sums
    const double* offsets
    const double* slopes
    const double* log_prior  # -inf leaves a class out
    const double* log_sizes
    double* gradient
    double* hessian  # only its upper triangle
    double* spare  # one number per class


# Adds one text's derivatives, and returns its loss. The features' `sums` are `stride` apart.
cdef double add_text(Objective* objective, const double* sums, Py_ssize_t stride, double length,
                     int32_t label, double weight) noexcept nogil
