"""The log loss of calibrated text scores, with its first and second derivatives."""

from libc.math cimport exp, fabs, log
from libc.stdint cimport int32_t

import numpy as np

# Curvature below this is left out, which makes many classes cheap and only slows Newton's method.
cdef double NEGLIGIBLE = 1e-6


def log_loss(const double[:, ::1] evidence, const double[::1] log_lengths,
             const int32_t[::1] labels, const double[::1] weights, const double[::1] log_prior,
             const int32_t[::1] groups, const double[::1] point):
    """The weighted loss, gradient and Hessian at `point`: a scale, then each group's offset, slope.

    A class scores log_prior + scale * evidence + offset + slope * log_length.
    """
    cdef Py_ssize_t classes = evidence.shape[1], size = point.shape[0], count = size // 2
    cdef double[::1] gradient = np.zeros(size)
    cdef double[:, ::1] hessian = np.zeros((size, size))
    cdef double[::1] shares = np.empty(classes), chance = np.zeros(count), pull = np.zeros(count)
    cdef Py_ssize_t row, k, g, h, best, label
    cdef double loss = 0, length, weight, top, total, mean, spread, gap, bend
    with nogil:
        for row in range(evidence.shape[0]):
            length, weight, label, best = log_lengths[row], weights[row], labels[row], 0
            for k in range(classes):
                g = 1 + 2 * groups[k]
                shares[k] = (log_prior[k] + point[0] * evidence[row, k]
                             + point[g] + point[g + 1] * length)
                best = k if shares[k] > shares[best] else best
            top, total, mean, spread = shares[best], 1, 0, 0
            loss += weight * (top - shares[label])
            shares[best] = 1
            for k in range(classes - 1):
                k += k >= best
                shares[k] = exp(shares[k] - top)
                total += shares[k]
            if total < 1 + NEGLIGIBLE and best == label:
                continue
            loss += weight * log(total)
            total = 1 / total
            for k in range(classes):
                shares[k] *= total
                mean += shares[k] * evidence[row, k]
            for k in range(classes):
                gap = evidence[row, k] - mean
                chance[groups[k]] += shares[k]
                pull[groups[k]] += shares[k] * gap
                spread += shares[k] * gap * gap
            gradient[0] += weight * (mean - evidence[row, label])
            hessian[0, 0] += weight * spread
            for g in range(count):
                gap = weight * (chance[g] - (g == groups[label]))
                gradient[1 + 2 * g] += gap
                gradient[2 + 2 * g] += gap * length
                hessian[0, 1 + 2 * g] += weight * pull[g]
                hessian[0, 2 + 2 * g] += weight * pull[g] * length
                if chance[g] > NEGLIGIBLE:
                    for h in range(g, count):
                        bend = weight * chance[g] * ((g == h) - chance[h])
                        hessian[1 + 2 * g, 1 + 2 * h] += bend
                        hessian[1 + 2 * g, 2 + 2 * h] += bend * length
                        hessian[2 + 2 * g, 2 + 2 * h] += bend * length * length
                chance[g] = pull[g] = 0
        for g in range(count):
            for h in range(g + 1, count):
                hessian[2 + 2 * g, 1 + 2 * h] = hessian[1 + 2 * g, 2 + 2 * h]
        for g in range(size):
            for h in range(g):
                hessian[g, h] = hessian[h, g]
    return loss, gradient.base, hessian.base


def two_class_log_loss(const double[:, ::1] evidence, const double[::1] log_lengths,
                       const int32_t[::1] labels, const double[::1] weights,
                       const double[::1] log_prior, const int32_t[::1] groups,
                       const double[::1] point):
    """`log_loss` for two classes in two groups, where all follows from the log-odds."""
    cdef Py_ssize_t row, i, j, first = 1 + 2 * groups[0], second = 1 + 2 * groups[1]
    cdef double offset = log_prior[1] - log_prior[0] + point[second] - point[first]
    cdef double slope = point[second + 1] - point[first + 1]
    cdef double loss = 0, sign, margin, odds, wrong, bend
    cdef double[3] feature, pull = [0, 0, 0]
    cdef double[9] curve = [0, 0, 0, 0, 0, 0, 0, 0, 0]
    with nogil:
        for row in range(evidence.shape[0]):
            feature[0] = evidence[row, 1] - evidence[row, 0]
            feature[1], feature[2], sign = 1, log_lengths[row], 2 * labels[row] - 1
            margin = sign * (point[0] * feature[0] + offset + slope * feature[2])
            odds = exp(-fabs(margin))
            wrong = (odds if margin > 0 else 1) / (1 + odds)
            loss += weights[row] * (log(1 + odds) + (fabs(margin) - margin) / 2)
            bend = weights[row] * wrong * (1 - wrong)
            for i in range(3):
                pull[i] -= weights[row] * sign * wrong * feature[i]
                for j in range(3):
                    curve[3 * i + j] += bend * feature[i] * feature[j]
    cdef double[::1] gradient = np.empty(5)
    cdef double[:, ::1] hessian = np.empty((5, 5))
    cdef int[5] source = [0, 1, 2, 1, 2]
    cdef double[5] signs = [1, 1, 1, 1, 1]
    signs[first] = signs[first + 1] = -1
    for i in range(5):
        gradient[i] = signs[i] * pull[source[i]]
        for j in range(5):
            hessian[i, j] = signs[i] * signs[j] * curve[3 * source[i] + source[j]]
    return loss, gradient.base, hessian.base
