"""Turns raw statistics into smoothed distributions, leaving the statistics as they are."""

from libc.float cimport DBL_EPSILON, DBL_MIN
from libc.math cimport NAN, fabs, isnan, sqrt
from libc.stdint cimport uint8_t

from cnb._core.counting cimport merge_cell
from cnb._core.simd cimport kernels

import numpy as np


def log_shares(const double[:, :] counts, const Py_ssize_t[::1] starts, const double[:] pseudo,
               bint pool_empty, double[:, ::1] logs):
    """logs[value, class] = log((count + pseudo) / their sum over the value's distribution).

    Distribution d has the values starts[d]..starts[d+1]-1. A class with no count in one takes the
    counts of all classes together if `pool_empty`, or if there is nothing to smooth with.
    """
    cdef Py_ssize_t classes = counts.shape[0], values = counts.shape[1], d, k, i
    cdef double[::1] totals = np.empty(classes)
    cdef double total, added, pooled, pooled_total
    cdef bint some_empty
    if (pseudo.shape[0] != values or logs.shape[0] != values or logs.shape[1] != classes
            or starts[starts.shape[0] - 1] != values):
        raise ValueError("The table does not fit the counts.")
    if values == 0:
        return
    with nogil:
        for d in range(starts.shape[0] - 1):
            added = pooled_total = some_empty = 0
            for i in range(starts[d], starts[d + 1]):
                added += pseudo[i]
            for k in range(classes):
                total = 0
                for i in range(starts[d], starts[d + 1]):
                    total += counts[k, i]
                totals[k] = total + added if total > 0 or not pool_empty else 0
                some_empty |= totals[k] == 0
                pooled_total += total
            pooled_total += added
            for i in range(starts[d], starts[d + 1]):
                pooled = pseudo[i]
                for k in range(classes if some_empty else 0):
                    pooled += counts[k, i]
                for k in range(classes):
                    if totals[k] > 0:
                        logs[i, k] = (counts[k, i] + pseudo[i]) / totals[k]
                    elif pooled_total > 0:
                        logs[i, k] = pooled / pooled_total
                    else:
                        logs[i, k] = 1.0 / (starts[d + 1] - starts[d])
        kernels.logarithm(&logs[0, 0], values * classes)


cdef inline bint zero_to_rounding(double variance, double mean) noexcept nogil:
    return variance < DBL_MIN or sqrt(variance) <= 2 * DBL_EPSILON * fabs(mean)


def gaussian_parameters(const double[:, :, :] moments, const double[::1] shares,
                        double[:, ::1] means, double[:, ::1] variances, uint8_t[::1] varies):
    """Fills `means` and `variances` by column and class, with the classes once for each share.

    That share of the largest column variance is added to all, or nothing if it is NaN. Returns the
    most that was added. A column that is constant or empty overall gets `varies` = 0.
    """
    cdef Py_ssize_t classes = moments.shape[1], columns = moments.shape[2], j, k, s, at
    cdef Py_ssize_t stacked = classes * shares.shape[0]
    cdef double[:, ::1] overall = np.zeros((columns, 3))
    cdef double widest = 0, most = 0, added, within, floor, spread
    if (means.shape[0] != columns or means.shape[1] != stacked or varies.shape[0] != columns
            or variances.shape[0] != columns or variances.shape[1] != stacked or stacked == 0):
        raise ValueError("The table does not fit the moments.")
    with nogil:
        for j in range(columns):
            for k in range(classes):
                merge_cell(&overall[j, 0], &overall[j, 1], &overall[j, 2],
                           moments[0, k, j], moments[1, k, j], moments[2, k, j])
            if overall[j, 0] > 0:
                widest = max(widest, overall[j, 2] / overall[j, 0])
        for j in range(columns):
            spread = overall[j, 2] / overall[j, 0] if overall[j, 0] > 0 else 0
            varies[j] = not zero_to_rounding(spread, overall[j, 1])
            within = 0
            for k in range(classes):
                if moments[0, k, j] > 0:
                    means[j, k] = moments[1, k, j]
                    variances[j, k] = moments[2, k, j] / moments[0, k, j]
                    if not zero_to_rounding(variances[j, k], means[j, k]):
                        within += moments[2, k, j] / overall[j, 0]
                else:
                    means[j, k] = overall[j, 1] if overall[j, 0] > 0 else NAN
                    variances[j, k] = spread
            floor = max(0.1 * within if within > 0 else 1e-9 * spread, DBL_MIN)
            # Backwards, since the first share's place holds the unsmoothed variances.
            for s in range(shares.shape[0] - 1, -1, -1):
                added = 0 if isnan(shares[s]) else shares[s] * widest
                most = max(most, added)
                for k in range(classes):
                    at = s * classes + k
                    means[j, at], variances[j, at] = means[j, k], variances[j, k] + added
                    if varies[j] and zero_to_rounding(variances[j, at], means[j, k]):
                        variances[j, at] = floor
    return most
