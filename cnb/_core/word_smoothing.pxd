cdef enum Variant:
    MULTINOMIAL
    COMPLEMENT
    BERNOULLI


cdef struct Smoothing:
    Variant variant
    bint binary, pooled
    double alpha, m  # one of the two is 0


# Each word's count is raised by flat + share * (its count over all classes).
cdef struct PseudoCounts:
    double flat, share
    double added  # to each denominator


cdef Smoothing read_smoothing(object smoothing) except *


cdef inline PseudoCounts pseudo_counts(const Smoothing* smoothing, double total,
                                       double words) noexcept nogil:
    cdef double outcomes = 2 if smoothing.variant == BERNOULLI else max(words, 1)
    if smoothing.pooled:
        return PseudoCounts(0, smoothing.m / total if total > 0 else 0, smoothing.m)
    return PseudoCounts(smoothing.alpha + smoothing.m / outcomes, 0,
                        smoothing.alpha * outcomes + smoothing.m)


cdef inline double inverse_size(Variant variant, double size, double total,
                                double added) noexcept nogil:
    size = (total - size if variant == COMPLEMENT else size) + added
    return 1 / size if size > 0 else 0


cdef inline double chance(Variant variant, PseudoCounts pseudo, double count, double overall,
                          double shrink) noexcept nogil:
    """Kept off 0 (no smoothing) and infinity (sums from a file), so that every score is finite."""
    count = overall - count if variant == COMPLEMENT else count
    cdef double p = (count + pseudo.flat + pseudo.share * overall) * shrink
    return min(p, 1e100) if p > 1e-100 else 1e-100


cdef inline double complement_of(double p) noexcept nogil:
    return max(1 - p, 1e-12)  # it is only known to rounding


cdef inline double sum_of(const double* values, Py_ssize_t count) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t k
    for k in range(count):
        total += values[k]
    return total
