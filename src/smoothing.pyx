"""Turns raw statistics into smoothed distributions, leaving the statistics as they are."""

from libc.float cimport DBL_EPSILON, DBL_MAX, DBL_MIN
from libc.math cimport M_PI, NAN, isnan, log, sqrt

from cnb._core.counting cimport merge_cell
from cnb._core.simd cimport CNB_F64, CNB_WIDEST, cnb_rule, kernels
from cnb._core.terms cimport Padded

import numpy as np


cdef enum:
    BLOCK_CELLS = 2048  # of logs, which stay in L1 from the division to the logarithm


cdef inline double sum_of(const double* values, Py_ssize_t count) noexcept nogil:
    cdef double[4] sums = [0, 0, 0, 0]  # so that the additions overlap
    cdef Py_ssize_t i, lane
    if count == 2:
        return values[0] + values[1]
    for i in range(count // 4):
        for lane in range(4):
            sums[lane] += values[4 * i + lane]
    for i in range(count - count % 4, count):
        sums[0] += values[i]
    return (sums[0] + sums[1]) + (sums[2] + sums[3])


cdef struct Distribution:
    Py_ssize_t size
    double* totals  # by class; 0 for a class that takes the pooled counts
    double pooled_total
    bint some_empty


cdef inline void add_up(const double[:, ::1] counts, const double[::1] pseudo, Py_ssize_t start,
                        Py_ssize_t stop, bint pool_empty, Distribution* own) noexcept nogil:
    cdef double total, added = sum_of(&pseudo[start], stop - start)
    cdef Py_ssize_t k
    own.size, own.pooled_total, own.some_empty = stop - start, added, False
    for k in range(counts.shape[0]):
        total = sum_of(&counts[k, start], own.size)
        own.totals[k] = total + added if total > 0 or not pool_empty else 0
        own.some_empty |= own.totals[k] == 0
        own.pooled_total += total


cdef inline void to_shares(double* line, Py_ssize_t classes, double pseudo,
                           const Distribution* own) noexcept nogil:
    """Turns one value's counts into its shares."""
    cdef Py_ssize_t k
    cdef double pooled
    if not own.some_empty:
        for k in range(classes):
            line[k] = (line[k] + pseudo) / own.totals[k]
        return
    pooled = 1.0 / own.size
    if own.pooled_total > 0:
        pooled = (sum_of(line, classes) + pseudo) / own.pooled_total
    for k in range(classes):
        line[k] = (line[k] + pseudo) / own.totals[k] if own.totals[k] > 0 else pooled


def log_shares(const double[:, ::1] counts, const Py_ssize_t[::1] starts, const double[::1] pseudo,
               bint pool_empty):
    """logs[value, class] = log((count + pseudo) / their sum over the value's distribution).

    Distribution d has the values starts[d]..starts[d+1]-1. A class with no count in one takes the
    counts of all classes together if `pool_empty`, or if there is nothing to smooth with.
    """
    cdef Padded logs = Padded(counts.shape[1], counts.shape[0])
    cdef double[::1] totals = np.empty(counts.shape[0])
    if starts[0] != 0 or not pseudo.shape[0] == starts[starts.shape[0] - 1] == counts.shape[1]:
        raise ValueError("The table does not fit the counts.")
    with nogil:
        fill_log_shares(
            counts, starts, pseudo, pool_empty, &totals[0], logs.first, logs.class_stride)
    return np.asarray(logs)


cdef void fill_log_shares(const double[:, ::1] counts, const Py_ssize_t[::1] starts,
                          const double[::1] pseudo, bint pool_empty, double* totals, double* logs,
                          Py_ssize_t stride) noexcept nogil:
    cdef Py_ssize_t classes = counts.shape[0], values = counts.shape[1], d = 0, first = 0, i, k
    cdef Py_ssize_t lines
    cdef Distribution own = Distribution(0, totals, 0, False)
    while first < values:
        lines = min(max(BLOCK_CELLS // stride, CNB_WIDEST), values - first)
        kernels.transpose(CNB_F64, <const char*>&counts[0, first], counts.strides[0], classes,
                          lines, logs + first * stride, stride)
        for i in range(first, first + lines):
            if i == starts[d]:
                while i == starts[d]:
                    d += 1
                add_up(counts, pseudo, i, starts[d], pool_empty, &own)
            to_shares(logs + i * stride, classes, pseudo[i], &own)
            for k in range(classes, stride):
                logs[i * stride + k] = 1
        kernels.logarithm(logs + first * stride, lines * stride)
        first += lines


def bit_terms(const double[:, :] logs):
    """The log odds of a one, and the logs of a zero, from each column's lines of a one and a zero.
    None if some odds are not finite."""
    cdef Py_ssize_t columns = logs.shape[0] // 2, classes = logs.shape[1], j, k
    cdef Padded odds = Padded(columns, classes), zeros = Padded(columns, classes)
    cdef Py_ssize_t stride = odds.class_stride
    cdef cnb_rule finite = cnb_rule(-DBL_MAX, DBL_MAX, NAN)
    cdef double* odds_line = odds.first
    cdef double* zeros_line = zeros.first
    with nogil:
        for j in range(columns):
            for k in range(classes):
                zeros_line[k] = logs[2 * j + 1, k]
                odds_line[k] = logs[2 * j, k] - zeros_line[k]
            for k in range(classes, stride):
                odds_line[k] = zeros_line[k] = 0
            odds_line, zeros_line = odds_line + stride, zeros_line + stride
    if not kernels.is_plain(odds.first, columns * stride, &finite):
        return None
    return np.asarray(odds), np.asarray(zeros)


def poisson_terms(const double[:, :] rates):
    """Their logarithms, and their negatives."""
    cdef Py_ssize_t columns = rates.shape[0], classes = rates.shape[1], j, k
    cdef Padded logs = Padded(columns, classes), bases = Padded(columns, classes)
    cdef Py_ssize_t stride = logs.class_stride
    cdef double* logs_line = logs.first
    cdef double* bases_line = bases.first
    with nogil:
        for j in range(columns):
            for k in range(classes):
                logs_line[k], bases_line[k] = rates[j, k], -rates[j, k]
            for k in range(classes, stride):
                logs_line[k], bases_line[k] = 1, 0
            logs_line, bases_line = logs_line + stride, bases_line + stride
        kernels.logarithm(logs.first, columns * stride)
    return np.asarray(logs), np.asarray(bases)


def logarithms(values):
    """Of finite values, 0 or more. NumPy's are vectorised on few processors."""
    logs = np.array(values, np.float64, order="C")
    cdef double[::1] flat = logs.reshape(-1)
    if flat.shape[0]:
        with nogil:
            kernels.logarithm(&flat[0], flat.shape[0])
    return logs


cdef inline bint zero_to_rounding(double variance, double mean) noexcept nogil:
    cdef double blur = 2 * DBL_EPSILON * mean
    return variance < DBL_MIN or variance <= blur * blur


def gaussian_parameters(const double[:, :, :] moments, const double[::1] shares,
                        double[:, ::1] means, double[:, ::1] variances, uint8_t[::1] varies):
    """Fills `means` and `variances` by column and class, with the classes once for each share.

    That share of the largest column variance is added to all, or nothing if it is NaN. Returns the
    most that was added. A column that is constant or empty overall gets `varies` = 0.
    """
    cdef Py_ssize_t columns = moments.shape[2], stacked = moments.shape[1] * shares.shape[0]
    cdef double[:, ::1] overall = np.empty((columns, 3))
    cdef double most
    if (means.shape[0] != columns or means.shape[1] != stacked or varies.shape[0] != columns
            or variances.shape[0] != columns or variances.shape[1] != stacked or stacked == 0):
        raise ValueError("The table does not fit the moments.")
    with nogil:
        most = fill_gaussian_parameters(moments, shares, overall, means, variances, varies)
    return most


cdef double fill_gaussian_parameters(const double[:, :, :] moments, const double[::1] shares,
                                     double[:, ::1] overall, double[:, ::1] means,
                                     double[:, ::1] variances, uint8_t[::1] varies) noexcept nogil:
    cdef Py_ssize_t classes = moments.shape[1], columns = moments.shape[2], j, k, s, at
    cdef double widest = 0, most = 0, added, within, floor, spread
    for j in range(columns):
        overall[j, 0] = overall[j, 1] = overall[j, 2] = 0
    for k in range(classes):  # the columns' merges do not wait for one another
        for j in range(columns):
            merge_cell(&overall[j, 0], &overall[j, 1], &overall[j, 2],
                       moments[0, k, j], moments[1, k, j], moments[2, k, j])
    for j in range(columns):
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
                    within += moments[2, k, j]
            else:
                means[j, k] = overall[j, 1] if overall[j, 0] > 0 else NAN
                variances[j, k] = spread
        floor = max(0.1 * within / overall[j, 0] if within > 0 else 1e-9 * spread, DBL_MIN)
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


def normal_terms(const double[:, ::1] means, const double[:, ::1] variances,
                 const uint8_t[::1] varies):
    """The mean, factor and base of quadratic terms. A column that never varies is no evidence."""
    cdef Py_ssize_t columns = means.shape[0], classes = means.shape[1]
    if not (columns == variances.shape[0] == varies.shape[0] and classes == variances.shape[1]):
        raise ValueError("The variances do not fit the means.")
    cdef Padded mean = Padded(columns, classes), factor = Padded(columns, classes)
    cdef Padded base = Padded(columns, classes)
    with nogil:
        fill_normal_terms(
            means, variances, varies, mean.first, factor.first, base.first, base.class_stride)
    return np.asarray(mean), np.asarray(factor), np.asarray(base)


cdef void fill_normal_terms(const double[:, ::1] means, const double[:, ::1] variances,
                            const uint8_t[::1] varies, double* mean, double* factor, double* base,
                            Py_ssize_t stride) noexcept nogil:
    cdef Py_ssize_t j, k, used
    cdef double log_two_pi = log(2 * M_PI)
    for j in range(means.shape[0]):
        used = means.shape[1] if varies[j] else 0
        for k in range(used):
            mean[k], factor[k], base[k] = means[j, k], sqrt(0.5 / variances[j, k]), variances[j, k]
        kernels.logarithm(base, used)
        for k in range(used):
            base[k] = -0.5 * (base[k] + log_two_pi)
        for k in range(used, stride):
            mean[k] = factor[k] = base[k] = 0
        mean, factor, base = mean + stride, factor + stride, base + stride


def poisson_rates(const double[:, :, ::1] totals, const double[::1] alpha, double m):
    """By column and class, from [sums, weights] by class and column. Unless `m` is NaN, a class
    gets m rows at the pooled rate in alpha's place. One with no weight takes the pooled sums."""
    if totals.shape[0] != 2 or alpha.shape[0] != totals.shape[2]:
        raise ValueError("Alpha does not fit the totals.")
    cdef Padded rates = Padded(totals.shape[2], totals.shape[1])
    with nogil:
        fill_poisson_rates(totals, alpha, m, rates.first, rates.class_stride)
    return np.asarray(rates)


cdef void fill_poisson_rates(const double[:, :, ::1] totals, const double[::1] alpha, double m,
                             double* rates, Py_ssize_t stride) noexcept nogil:
    cdef Py_ssize_t j, k, used
    cdef double all_total, all_weight, added, total, weight, rows = 0 if isnan(m) else m
    for j in range(totals.shape[2]):
        all_total = all_weight = 0
        for k in range(totals.shape[1]):
            all_total += totals[0, k, j]
            all_weight += totals[1, k, j]
        used = totals.shape[1] if all_weight > 0 else 0
        added = alpha[j] if isnan(m) else m * all_total / all_weight
        for k in range(used):
            total, weight = totals[0, k, j], totals[1, k, j]
            if weight == 0:
                total, weight = all_total, all_weight
            rates[j * stride + k] = min((total + added) / (weight + rows), 1e290)
        for k in range(used, stride):
            rates[j * stride + k] = 0
