"""Smooths one column's counts by bin and class into each class's probability in each bin.

A curve is built in up to three steps, each of which corrects the last where the counts are large
enough to: a normal curve per class over the bins' ranks, then bends, then spikes. Categories have
no order, so theirs starts flat, and each is corrected alone.
"""

from libc.math cimport exp, log, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from cnb._core.simd cimport kernels

import numpy as np

ctypedef double* Doubles
ctypedef const double* Source

cdef enum Shape:
    FLAT
    TREND  # normal curves with one variance
    BELL  # each with its own

cdef struct Smoother:
    Shape shape
    double bandwidth, strength
    bint spikes

cdef double TINY = 1e-9, NO_SPIKE = -1e300

# The priors, in rows. One row draws a class's mean to that of all, and one follows no curve, so
# that a tail is never certain. A variance takes more rows to estimate than a mean.
cdef double MEAN_ROWS = 1, STRAY_ROWS = 1, VARIANCE_ROWS = 6
cdef double SPIKE_ROWS = 0.5  # Jeffreys's
cdef double SPIKE_LOG_ODDS = -4  # before the counts are seen: a bin or two of a column's 128

# The candidates. Bandwidths are shares of the ranks, and halve; strengths are rows, and quadruple.
cdef double WIDEST = 0.32, WEAKEST = 1.0 / 64
cdef int N_BANDWIDTHS = 5, N_STRENGTHS = 7
cdef double STEP_COST = 0.5  # nats that each step away from the plainest candidate must gain


cdef class Curve:
    """Room to work on tables by bin and class. `start` and `curve` hold probabilities."""

    cdef Py_ssize_t n_bins, n_classes, n_cells
    cdef double total
    cdef object memory
    cdef const double* counts
    cdef Doubles start, curve, terms, term_counts  # by bin and class
    cdef Doubles near, forward  # by bin: the classes' counts, then their expected counts
    cdef Doubles in_bin, ranks, scores, decays, peaks  # by bin
    cdef Doubles shares, means, variances, line  # by class; `line` twice over

    def __cinit__(self, Py_ssize_t n_bins, Py_ssize_t n_classes):
        cdef Py_ssize_t cells = n_bins * n_classes
        self.memory = np.empty(8 * cells + 5 * n_bins + 5 * n_classes + 1)
        cdef double[::1] memory = self.memory
        self.n_bins, self.n_classes, self.n_cells = n_bins, n_classes, cells
        self.start = &memory[0]
        self.curve, self.terms = self.start + cells, self.start + 2 * cells
        self.term_counts, self.near = self.start + 3 * cells, self.start + 4 * cells
        self.forward, self.in_bin = self.start + 6 * cells, self.start + 8 * cells
        self.ranks, self.scores = self.in_bin + n_bins, self.in_bin + 2 * n_bins
        self.decays, self.peaks = self.in_bin + 3 * n_bins, self.in_bin + 4 * n_bins
        self.shares = self.in_bin + 5 * n_bins
        self.means, self.variances = self.shares + n_classes, self.shares + 2 * n_classes
        self.line = self.shares + 3 * n_classes

    cdef void load(self, const double* counts, bint ordered) noexcept nogil:
        cdef Py_ssize_t b, k, n = self.n_classes
        cdef double below = 0, logit
        self.counts, self.total = counts, n * TINY
        for k in range(n):
            self.shares[k] = TINY
        for b in range(self.n_bins):
            self.in_bin[b] = 0
            for k in range(n):
                self.in_bin[b] += counts[b * n + k]
                self.shares[k] += counts[b * n + k]
            self.total += self.in_bin[b]
        for k in range(n):
            self.shares[k] /= self.total
        if not ordered:
            return
        for b in range(self.n_bins):
            # Half by weight and half by place, so that rare bins stay apart.
            self.ranks[b] = ((below + self.in_bin[b] / 2) / self.total
                             + (b + 0.5) / self.n_bins) / 2
            self.scores[b] = self.ranks[b] / (1 - self.ranks[b])
            below += self.in_bin[b]
        kernels.logarithm(self.scores, self.n_bins)
        for b in range(self.n_bins):
            logit = self.scores[b]  # to a multiple of the normal quantile, nearly
            self.scores[b] = logit / sqrt(sqrt(1 + logit * logit / 13))

    cdef double summed_logs(self, Py_ssize_t n_terms) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t i
        kernels.logarithm(self.terms, n_terms)
        for i in range(n_terms):
            total += self.terms[i] * self.term_counts[i]
        return total

    cdef double log_likelihood(self, const double* curve) noexcept nogil:
        cdef Py_ssize_t i, n_terms = 0
        for i in range(self.n_cells):
            self.terms[n_terms], self.term_counts[n_terms] = curve[i], self.counts[i]
            n_terms += self.counts[i] > 0
        return self.summed_logs(n_terms)

    cdef double fit_normals(self, Shape shape, double* curve) noexcept nogil:
        """Returns the degrees of freedom that they use."""
        cdef Py_ssize_t b, k, n = self.n_classes
        cdef double mean = 0, pooled = 0, grain = TINY, freedom = 0, gap, size, own, total
        cdef double stray = STRAY_ROWS / (self.total + STRAY_ROWS)
        cdef const double* scores = self.scores
        memset(self.means, 0, 2 * n * sizeof(double))
        for b in range(self.n_bins):
            mean += self.in_bin[b] * scores[b]
            gap = scores[b + 1] - scores[b] if b + 1 < self.n_bins else scores[b] - scores[b - 1]
            grain += self.in_bin[b] * gap * gap  # for the variance hidden inside a bin
            for k in range(n):
                self.means[k] += self.counts[b * n + k] * scores[b]
        for k in range(n):
            self.means[k] += MEAN_ROWS * mean / self.total
            self.means[k] /= self.shares[k] * self.total + MEAN_ROWS
        for b in range(self.n_bins):
            for k in range(n):
                gap = scores[b] - self.means[k]
                self.variances[k] += self.counts[b * n + k] * gap * gap
        for k in range(n):
            pooled += self.variances[k] / self.total
        for k in range(n):
            size = self.shares[k] * self.total
            own = size / (size + VARIANCE_ROWS) if shape == BELL else 0
            self.variances[k] = (own * self.variances[k] / size + (1 - own) * pooled
                                 + grain / (12 * self.total))
            self.line[k] = self.shares[k] / sqrt(self.variances[k])
            self.line[n + k] = -0.5 / self.variances[k]
            freedom += (1 - self.shares[k]) * (size / (size + MEAN_ROWS) + own)
        for b in range(self.n_bins):
            total = 0
            for k in range(n):
                gap = scores[b] - self.means[k]
                curve[b * n + k] = self.line[k] * (exp(gap * gap * self.line[n + k]) + 1e-12)
                total += curve[b * n + k]
            total = (1 - stray) / total
            for k in range(n):
                curve[b * n + k] = curve[b * n + k] * total + stray * self.shares[k]
        return freedom

    cdef void fit_flat(self) noexcept nogil:
        cdef Py_ssize_t b
        for b in range(self.n_bins):
            memcpy(self.start + b * self.n_classes, self.shares, self.n_classes * sizeof(double))

    cdef void gather(self, double bandwidth) noexcept nogil:
        """Sums the counts near each bin, and those that `start` expects. Its own count in full.

        The kernel is an exponential one applied twice, which takes time by the number of bins.
        """
        cdef Py_ssize_t b, k, n = self.n_classes
        cdef double carried = 0
        for b in range(self.n_bins):
            for k in range(n):
                self.near[2 * b * n + k] = self.counts[b * n + k]
                self.near[2 * b * n + n + k] = self.in_bin[b] * self.start[b * n + k]
        if not bandwidth:
            return
        self.decays[0] = 0
        for b in range(self.n_bins):
            if b:
                self.decays[b] = exp(2 * (self.ranks[b - 1] - self.ranks[b]) / bandwidth)
            self.peaks[b] = carried = carried * self.decays[b] * self.decays[b] + 1
        carried = 0
        for b in range(self.n_bins - 1, -1, -1):
            self.peaks[b] = 1 / (self.peaks[b] + carried)
            carried = (carried + 1) * self.decays[b] * self.decays[b]
        self.blur()
        self.blur()
        for b in range(self.n_bins):
            for k in range(2 * n):
                self.near[2 * b * n + k] *= self.peaks[b]

    cdef void blur(self) noexcept nogil:
        cdef Py_ssize_t b, k, n = 2 * self.n_classes
        cdef Doubles near = self.near, forward = self.forward, line = self.line
        cdef double decay, backward
        for k in range(n):
            forward[k] = line[k] = 0
        for b in range(1, self.n_bins):
            decay = self.decays[b]
            for k in range((b - 1) * n, b * n):
                forward[k + n] = (forward[k] + near[k]) * decay
        for b in range(self.n_bins - 1, -1, -1):
            decay = self.decays[b]
            for k in range(n):
                backward = line[k] + near[b * n + k]
                near[b * n + k], line[k] = backward + forward[b * n + k], backward * decay

    cdef void correct(self, double strength) noexcept nogil:
        """Scales `start` by the counts over those expected, with pseudo-counts added to both.

        Every class gets `strength` of them, so a rare class moves only on rows of its own.
        """
        cdef Py_ssize_t b, k, n = self.n_classes
        cdef const double* near
        cdef double pseudo
        for b in range(self.n_bins):
            near = self.near + 2 * b * n
            for k in range(n):
                pseudo = strength * self.start[b * n + k] / self.shares[k]
                self.curve[b * n + k] = (
                    self.start[b * n + k] * (near[k] + pseudo) / (near[n + k] + pseudo))
            normalise(self.curve + b * n, n)

    cdef double leave_one_out(self, double strength) noexcept nogil:
        """The log-likelihood of `correct`, when each observation is left out of the sums."""
        cdef Py_ssize_t b, k, n = self.n_classes, n_terms = 0
        cdef Doubles scales = self.line, pseudo = self.line + n, rates = self.means
        cdef Source near, start, counts
        cdef double total, own
        for k in range(n):
            rates[k] = strength / self.shares[k]
        for b in range(self.n_bins):
            near, start, counts = self.near + 2 * b * n, self.start + b * n, self.counts + b * n
            total = 0
            for k in range(n):
                pseudo[k] = rates[k] * start[k]
                scales[k] = start[k] / (max(near[n + k] - start[k], 0) + pseudo[k])
                total += scales[k] * (near[k] + pseudo[k])
            for k in range(n):
                if counts[k] > 0:
                    own = scales[k] * (max(near[k] - 1, 0) + pseudo[k])
                    self.terms[n_terms] = own / max(total - scales[k] * min(near[k], 1), own)
                    self.term_counts[n_terms] = counts[k]
                    n_terms += 1
        return self.summed_logs(n_terms)

    cdef double add_spikes(self) noexcept nogil:
        """Moves each count that `curve` cannot explain, as far as it is likely to be a spike.

        Returns the log odds of the likely ones. Where there are many, the next takes less proof.
        """
        cdef Py_ssize_t i, b, n = self.n_classes
        cdef double* factors = self.terms
        cdef double expected, log_odds, prior = exp(SPIKE_LOG_ODDS), gain = 0
        for b in range(self.n_bins):
            for i in range(b * n, b * n + n):
                factors[i] = spike_log_factor(self.counts[i], self.in_bin[b] * self.curve[i])
                if factors[i] > 0:
                    prior += logistic(factors[i] + SPIKE_LOG_ODDS) / self.n_bins * 8 / n
        prior = log(prior)
        for b in range(self.n_bins):
            for i in range(b * n, b * n + n):
                if factors[i] > NO_SPIKE:
                    expected, log_odds = self.in_bin[b] * self.curve[i], factors[i] + prior
                    self.curve[i] *= 1 + logistic(log_odds) * (
                        (self.counts[i] + SPIKE_ROWS) / (expected + SPIKE_ROWS) - 1)
                    gain += max(log_odds, 0)
            normalise(self.curve + b * n, n)
        return gain

    cdef void bend(self, Smoother smoother) noexcept nogil:
        if smoother.bandwidth or smoother.shape == FLAT:
            self.gather(smoother.bandwidth)
            self.correct(smoother.strength)
        else:
            memcpy(self.curve, self.start, self.n_cells * sizeof(double))

    cdef void smooth(self, const double* counts, Smoother smoother) noexcept nogil:
        self.load(counts, smoother.shape != FLAT)
        if smoother.shape == FLAT:
            self.fit_flat()
        else:
            self.fit_normals(smoother.shape, self.start)
        self.bend(smoother)
        if smoother.spikes:
            self.add_spikes()

    cdef double choose(self, const double* counts, bint ordered, Smoother* best) noexcept nogil:
        """Smooths by the best candidate, and returns the nats that it gains on the priors."""
        cdef Py_ssize_t k
        ordered = ordered and self.n_bins > 2
        self.load(counts, ordered)
        cdef double score = self.choose_curve(best) if ordered else self.choose_strength(best)
        for k in range(self.n_classes):
            score -= self.total * self.shares[k] * log(self.shares[k])
        return score

    cdef double choose_strength(self, Smoother* best) noexcept nogil:
        cdef double strength = WEAKEST, most = 0, score
        cdef int step
        self.fit_flat()
        self.gather(0)
        for step in range(N_STRENGTHS):
            score = self.leave_one_out(strength) - STEP_COST * abs(step - N_STRENGTHS // 2)
            if step == 0 or score > most:
                most, best[0] = score, Smoother(FLAT, 0, strength, False)
            strength *= 4
        self.correct(best.strength)
        return most

    cdef double choose_curve(self, Smoother* best) noexcept nogil:
        cdef double freedom = self.fit_normals(TREND, self.start), bandwidth = WIDEST
        cdef double most = self.log_likelihood(self.start) - freedom
        cdef double more = self.fit_normals(BELL, self.curve)
        cdef double score = self.log_likelihood(self.curve) - more
        cdef int step
        best[0] = Smoother(TREND, 0, 1, False)
        if score > most:
            most, freedom, best.shape = score, more, BELL
            memcpy(self.start, self.curve, self.n_cells * sizeof(double))
        for step in range(N_BANDWIDTHS):
            self.gather(bandwidth)
            score = self.leave_one_out(best.strength) - freedom - STEP_COST * (step + 2)
            if score > most:
                most, best.bandwidth = score, bandwidth
            bandwidth /= 2
        self.bend(best[0])
        memcpy(self.start, self.curve, self.n_cells * sizeof(double))
        score = self.add_spikes()
        best.spikes = score > 0
        if not best.spikes:
            memcpy(self.curve, self.start, self.n_cells * sizeof(double))
        return most + score

    cdef void to_ratios(self) noexcept nogil:
        """Divides `curve` by the classes' shares. A class with no rows is like all together."""
        cdef Py_ssize_t b, k, n = self.n_classes
        cdef bint has_rows
        for k in range(n):
            has_rows = self.shares[k] * self.total > 2 * TINY
            for b in range(self.n_bins):
                self.curve[b * n + k] = self.curve[b * n + k] / self.shares[k] if has_rows else 1


cdef inline double log_gamma(double x) noexcept nogil:
    """Stirling's series. C's `lgamma` writes to a global, so threads cannot share it."""
    cdef double y = x + 2
    return (y - 0.5) * log(y) - y + 0.9189385332046727 + 1 / (12 * y) - log(x * (x + 1))


cdef double SPIKE_NORMALISER = SPIKE_ROWS * log(SPIKE_ROWS) - log_gamma(SPIKE_ROWS)


cdef inline double spike_log_factor(double count, double expected) noexcept nogil:
    """The Bayes factor of a Poisson rate scaled by a gamma variable, against the rate itself."""
    if (count - expected) * (count - expected) <= max(expected, 1):
        return NO_SPIKE
    return (log_gamma(count + SPIKE_ROWS) + SPIKE_NORMALISER
            + expected - (count + SPIKE_ROWS) * log(expected + SPIKE_ROWS))


cdef inline double logistic(double log_odds) noexcept nogil:
    return 1 / (1 + exp(-max(log_odds, -700)))


cdef inline void normalise(double* line, Py_ssize_t size) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t k
    for k in range(size):
        total += line[k]
    total = 1 / total
    for k in range(size):
        line[k] *= total


def ratios(const double[:, ::1] counts, int shape, double bandwidth, double strength,
           bint spikes):
    """By bin and class, as `counts` are: the class's share of rows in the bin over all rows'."""
    cdef double[:, ::1] out = np.ones((counts.shape[0], counts.shape[1]))
    cdef Curve work = Curve(counts.shape[0], counts.shape[1])
    if counts.shape[0] > 1 and counts.shape[1]:
        with nogil:
            work.smooth(&counts[0, 0], Smoother(<Shape>shape, bandwidth, strength, spikes))
            work.to_ratios()
            memcpy(&out[0, 0], work.curve, work.n_cells * sizeof(double))
    return np.asarray(out)


def choose(const double[:, ::1] counts, bint ordered):
    """The arguments of `ratios` that suit these counts, and the nats that they gain."""
    cdef Curve work = Curve(counts.shape[0], counts.shape[1])
    cdef Smoother best = Smoother(FLAT, 0, 1, False)
    cdef double gain = 0
    if work.n_cells:
        with nogil:
            gain = work.choose(&counts[0, 0], ordered, &best)
    return (<int>best.shape, best.bandwidth, best.strength, best.spikes), gain


def count_outside_folds(const int32_t[::1] bins, const int32_t[::1] labels,
                        const int32_t[::1] folds, const double[::1] weights,
                        Py_ssize_t n_bins, Py_ssize_t n_classes, Py_ssize_t n_folds):
    """By fold, bin and class, the weight in all other folds. A last fold is empty.

    A row whose bin, class or fold is out of range is skipped.
    """
    cdef Py_ssize_t row, f, i, cells = n_bins * n_classes
    if not bins.shape[0] == labels.shape[0] == folds.shape[0] == weights.shape[0]:
        raise ValueError("There must be one bin, label, fold and weight per row.")
    cdef double[:, ::1] counts = np.zeros((n_folds + 1, cells))
    with nogil:
        for row in range(bins.shape[0]):
            if 0 <= bins[row] < n_bins and 0 <= labels[row] < n_classes and (
                    0 <= folds[row] < n_folds):
                counts[folds[row], bins[row] * n_classes + labels[row]] += weights[row]
        for f in range(n_folds):
            for i in range(cells):
                counts[n_folds, i] += counts[f, i]
        for f in range(n_folds):
            for i in range(cells):
                counts[f, i] = counts[n_folds, i] - counts[f, i]
    return np.asarray(counts).reshape(n_folds + 1, n_bins, n_classes)


def choose_each(const double[:, :, ::1] votes, const double[:, :, ::1] counts, bint ordered):
    """For each table of `votes`, chooses as `choose` does, and smooths the `counts` if any.

    Returns the log ratios, after a line of zeros for missing cells, and the gains.
    """
    cdef Py_ssize_t f, i, n_tables = votes.shape[0], n_classes = votes.shape[2]
    cdef Curve work = Curve(votes.shape[1], n_classes)
    cdef float[:, ::1] logs = np.zeros((n_tables, work.n_cells + n_classes), np.float32)
    cdef double[::1] gains = np.zeros(n_tables)
    cdef Smoother best
    cdef bint differ = counts is not None
    if differ and (counts.shape[0], counts.shape[1], counts.shape[2]) != (
            n_tables, work.n_bins, n_classes):
        raise ValueError("The counts do not fit the votes.")
    with nogil:
        for f in range(n_tables if work.n_bins > 1 and n_classes else 0):
            gains[f] = work.choose(&votes[f, 0, 0], ordered, &best)
            if differ:
                work.smooth(&counts[f, 0, 0], best)
            work.to_ratios()
            kernels.logarithm(work.curve, work.n_cells)
            for i in range(work.n_cells):
                logs[f, n_classes + i] = <float>work.curve[i]
    return np.asarray(logs).reshape(n_tables, work.n_bins + 1, n_classes), np.asarray(gains)
