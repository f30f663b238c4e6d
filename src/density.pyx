"""Smooth guesses at how each class spreads over ordered bins, with and without one row.

A guess is a ratio: the class's share of rows in the bin over all rows' share. Each function fills
`ratios[class, bin]`, and `held_out[i]`, the ratio at `bins[i]` of `labels[i]` once the weight
`taken[i]` has been removed from that count.
"""

from libc.math cimport exp, log, sqrt
from libc.stdint cimport int32_t

import numpy as np

cdef double POOLED_ROWS = 0.5  # pull each neighbourhood and each mean toward all classes' own
cdef double STRAY_ROWS = 2  # follow no bell, so that its tails are never near-certain evidence
cdef double TINY = 1e-9


cdef check(const double[:, ::1] counts, const int32_t[::1] bins, const int32_t[::1] labels,
           const double[::1] taken, double[:, ::1] ratios, double[::1] held_out):
    cdef Py_ssize_t i, cells = bins.shape[0]
    if (ratios.shape[0] != counts.shape[0] or ratios.shape[1] != counts.shape[1]
            or labels.shape[0] != cells or taken.shape[0] != cells or held_out.shape[0] != cells):
        raise ValueError("The tables do not fit the counts.")
    for i in range(cells):
        if not (0 <= bins[i] < counts.shape[1] and 0 <= labels[i] < counts.shape[0]):
            raise ValueError("A cell lies outside the counts.")


cdef inline double local_ratio(double own, double everyone, double size,
                               double total) noexcept nogil:
    if size <= TINY:
        return 1
    return (max(own, 0) * total / size + POOLED_ROWS) / (max(everyone, 0) + POOLED_ROWS)


def kernel_guess(const double[:, ::1] counts, double width, const int32_t[::1] bins,
                 const int32_t[::1] labels, const double[::1] taken, double[:, ::1] ratios,
                 double[::1] held_out):
    """Counts blurred by a Gaussian kernel whose deviation is `width` of all the bins."""
    check(counts, bins, labels, taken, ratios, held_out)
    cdef Py_ssize_t classes = counts.shape[0], size = counts.shape[1], k, b, i
    cdef double[::1] kernel = np.zeros(2 * size), everyone = np.zeros(size)
    cdef double[::1] sizes = np.zeros(classes)
    cdef double total = 0, count, distance
    cdef const double* around
    cdef double* line
    with nogil:
        for i in range(size):
            distance = i / (width * size)
            if distance < 8:
                kernel[size + i] = kernel[size - i] = exp(-0.5 * distance * distance)
        for k in range(classes):
            line = &ratios[k, 0]
            for i in range(size):
                line[i] = 0
            for b in range(size):
                count, around = counts[k, b], &kernel[size - b]
                if count:
                    sizes[k] += count
                    for i in range(size):
                        line[i] += count * around[i]
            for i in range(size):
                everyone[i] += line[i]
            total += sizes[k]
        for i in range(bins.shape[0]):
            k, b, count = labels[i], bins[i], taken[i]
            held_out[i] = local_ratio(
                ratios[k, b] - count, everyone[b] - count, sizes[k] - count, total - count)
        for k in range(classes):
            for b in range(size):
                ratios[k, b] = local_ratio(ratios[k, b], everyone[b], sizes[k], total)


cdef struct Bell:
    double mean, variance


cdef inline Bell bell(double size, double first, double second, Bell typical, double pooling,
                      double grain) noexcept nogil:
    """From a class's weight and its sums of scores and of their squares."""
    cdef double squares = max(second - first * first / size, 0) if size > TINY else 0
    return Bell((first + POOLED_ROWS * typical.mean) / (size + POOLED_ROWS),
                (squares + pooling * typical.variance) / (size + pooling) + grain)


cdef inline double height(Bell curve, double score) noexcept nogil:
    score -= curve.mean
    return exp(-0.5 * score * score / curve.variance) / sqrt(curve.variance) + 1e-12


cdef double[::1] normal_scores(const double[:, ::1] counts):
    """A bin's rank is half by its weight and half by its place, so that rare bins stay apart."""
    cdef Py_ssize_t size = counts.shape[1], k, b
    cdef double[::1] scores = np.zeros(size)
    cdef double total = TINY, below = 0, rank, logit
    for k in range(counts.shape[0]):
        for b in range(size):
            scores[b] += counts[k, b]
            total += counts[k, b]
    for b in range(size):
        rank = ((below + scores[b] / 2) / total + (b + 0.5) / size) / 2
        below += scores[b]
        # Close to a multiple of the normal quantile, whose scale does not matter here.
        logit = log(rank / (1 - rank))
        scores[b] = logit / sqrt(sqrt(1 + logit * logit / 13))
    return scores


def bell_guess(const double[:, ::1] counts, double pooling,
               const int32_t[::1] bins, const int32_t[::1] labels, const double[::1] taken,
               double[:, ::1] ratios, double[::1] held_out):
    """A normal curve per class over the normal scores of the bins' ranks.

    Its variance is pulled toward the classes' common one with the weight of `pooling` rows.
    """
    check(counts, bins, labels, taken, ratios, held_out)
    cdef Py_ssize_t classes = counts.shape[0], size = counts.shape[1], k, b, i
    if size < 2:
        raise ValueError("A bell needs two bins or more.")
    cdef double[::1] scores = normal_scores(counts)
    cdef double[:, ::1] sums = np.zeros((classes, 3))
    cdef double[::1] mixture = np.zeros(size)
    cdef double total = TINY, grain = TINY, count, score, gap, stray, own, others
    cdef Bell curve, typical = Bell(0, 0)
    with nogil:
        for k in range(classes):
            for b in range(size):
                count, score = counts[k, b], scores[b]
                sums[k, 0] += count
                sums[k, 1] += count * score
                sums[k, 2] += count * score * score
                # The variance hidden inside a bin.
                gap = scores[b + 1] - score if b + 1 < size else score - scores[b - 1]
                grain += count * gap * gap / 12
            total += sums[k, 0]
            typical.mean += sums[k, 1]
            if sums[k, 0] > TINY:
                typical.variance += max(sums[k, 2] - sums[k, 1] * sums[k, 1] / sums[k, 0], 0)
        typical = Bell(typical.mean / total, typical.variance / total)
        grain, stray = grain / total, STRAY_ROWS / total
        for k in range(classes):
            curve = bell(sums[k, 0], sums[k, 1], sums[k, 2], typical, pooling, grain)
            for b in range(size):
                ratios[k, b] = height(curve, scores[b])
                mixture[b] += ratios[k, b] * sums[k, 0] / total
        for i in range(bins.shape[0]):
            k, b, count, score = labels[i], bins[i], taken[i], scores[bins[i]]
            if sums[k, 0] - count <= TINY:
                held_out[i] = 1
                continue
            curve = bell(sums[k, 0] - count, sums[k, 1] - count * score,
                         sums[k, 2] - count * score * score, typical, pooling, grain)
            own = height(curve, score)
            others = max(mixture[b] * total - ratios[k, b] * sums[k, 0], 0)
            own *= (total - count) / (others + own * (sums[k, 0] - count))
            held_out[i] = (own + stray) / (1 + stray)
        for k in range(classes):
            for b in range(size):
                own = ratios[k, b] / mixture[b] if sums[k, 0] > TINY else 1
                ratios[k, b] = (own + stray) / (1 + stray)
