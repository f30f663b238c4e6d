"""From word counts to probabilities. The formulas themselves are in word_smoothing.pxd.

A class's size is its count of tokens or, for Bernoulli counts, of texts.
"""

from libc.math cimport log
from libc.stdint cimport int32_t

import numpy as np

VARIANTS = {"multinomial": MULTINOMIAL, "complement": COMPLEMENT, "bernoulli": BERNOULLI}


cdef Smoothing read_smoothing(object smoothing) except *:
    return Smoothing(VARIANTS[smoothing.variant], smoothing.binary, smoothing.pooled,
                     smoothing.alpha, smoothing.m)


def absent_terms(settings, const double[::1] sizes, count_of_counts):
    """By class, the sum of log(1 - p) over the vocabulary, taking words of equal counts as one."""
    cdef Smoothing smoothing = read_smoothing(settings)
    cdef double shrink, total = sum_of(&sizes[0], sizes.shape[0])
    cdef PseudoCounts pseudo = pseudo_counts(&smoothing, total, 0)
    cdef double[::1] sums = np.zeros(sizes.shape[0])
    cdef const double[::1] pairs, words
    cdef Py_ssize_t i, k
    for k in range(sizes.shape[0]):
        pairs, words = count_of_counts[k][0].view(np.float64), count_of_counts[k][1]
        shrink = inverse_size(BERNOULLI, sizes[k], total, pseudo.added)
        for i in range(words.shape[0]):
            sums[k] += words[i] * log(complement_of(
                chance(BERNOULLI, pseudo, pairs[2 * i], pairs[2 * i + 1], shrink)))
    return sums.base


def held_out(settings, const double[::1] sizes, double words, const double[::1] absent,
             const double[:, ::1] counts, const Py_ssize_t[::1] starts,
             const int32_t[:, ::1] entries, const double[:, ::1] taken):
    """Each learnt text's uncalibrated evidence, and its length, had it not been learnt.

    `counts` are the table's rows for the texts' own vocabulary, and `taken` has the weight of
    each text that leaves each class. For Bernoulli counts the text is blanked rather than
    dropped, which leaves the terms of all other words as they are.
    """
    cdef Smoothing smoothing = read_smoothing(settings)
    cdef Variant variant = smoothing.variant
    cdef Py_ssize_t row, at, i, k, size, classes = sizes.shape[0]
    cdef double[:, ::1] out = np.zeros((taken.shape[0], classes))
    cdef double[::1] lengths = np.zeros(taken.shape[0]), overall = np.empty(counts.shape[0])
    cdef int32_t[:, ::1] kept = np.empty((counts.shape[0] + 1, 2), np.int32)
    cdef double weight, own, gone, length, shrink, product, logs, p, removed
    cdef double total = sum_of(&sizes[0], classes)
    cdef int32_t word, times
    cdef bint stays
    cdef PseudoCounts pseudo
    with nogil:
        for i in range(counts.shape[0]):
            overall[i] = sum_of(&counts[i, 0], classes)
        for row in range(taken.shape[0]):
            weight, size, removed, length = sum_of(&taken[row, 0], classes), 0, 0, 0
            for at in range(starts[row], starts[row + 1]):
                word, times = entries[at, 0], 1 if smoothing.binary else entries[at, 1]
                kept[size, 0], kept[size, 1] = word, times
                stays = overall[word] > weight * times * (1 + 1e-9)
                size += stays
                length += stays * times
                removed += times
            if size == 0:
                continue
            gone = starts[row + 1] - starts[row] - size
            removed = 0 if variant == BERNOULLI else removed
            pseudo = pseudo_counts(&smoothing, total - removed * weight, words - gone)
            for k in range(classes):
                own, product, logs = taken[row, k], 1, 0
                shrink = inverse_size(variant, sizes[k] - removed * own,
                                      total - removed * weight, pseudo.added)
                for i in range(size):
                    word, times = kept[i, 0], kept[i, 1]
                    p = chance(variant, pseudo, max(counts[word, k] - own * times, 0),
                               overall[word] - weight * times, shrink)
                    if times > 1:
                        logs += times * log(p)
                        continue
                    product *= p  # one logarithm serves many words
                    if product < 1e-200:
                        logs += log(product)
                        product = 1
                logs += log(product)
                if variant == BERNOULLI:
                    logs += absent[k]
                    for at in range(starts[row], starts[row + 1]):
                        word = entries[at, 0]
                        if overall[word] > 0:
                            logs -= log(complement_of(chance(
                                variant, pseudo, counts[word, k], overall[word], shrink)))
                out[row, k] = -logs if variant == COMPLEMENT else logs
            lengths[row] = length
    return out.base, lengths.base
