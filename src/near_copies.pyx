"""Finds texts that share most of their words, by minimum hashes (Broder, 1997).

Two texts agree in a lane of their signatures as often as the Jaccard similarity of their words.
"""

from libc.limits cimport SHRT_MAX
from libc.stdint cimport int32_t, uint16_t, uint64_t

from cnb._core.hashing cimport mix

import numpy as np

# Near-copies share this much of the words that each has in common with any other text, so that a
# reference number counts for nothing. They also share most of all their words.
cdef double MIN_SHARED = 0.75
cdef int MIN_AGREEING_LANES = 24  # spares comparing the words; near-copies have 38 ± 4 or more

# A sketch keeps, for each band of eight lanes, the highest tag that has fallen in each slot. A copy
# never raises one. As the slots fill, the texts that can be judged become an ever thinner sample.
cdef enum:
    N_BANDS = 8
    N_SLOTS = 4096

SKETCH_SIZE = N_BANDS * N_SLOTS

cdef uint16_t[N_LANES] LOW_FACTORS, HIGH_FACTORS
for lane in range(N_LANES):
    LOW_FACTORS[lane], HIGH_FACTORS[lane] = mix(lane + 1) >> 48 | 1, mix(lane + 101) >> 48 | 1


cdef inline void begin(Signature* signature) noexcept nogil:
    cdef int lane
    for lane in range(N_LANES):
        signature.lanes[lane] = SHRT_MAX


cdef inline void absorb(Signature* signature, uint64_t hash) noexcept nogil:
    # Sixteen bits, since every instruction set multiplies and compares those in vectors.
    cdef unsigned int low = <uint16_t>hash, high = <uint16_t>(hash >> 32)
    cdef short value
    cdef int lane
    for lane in range(N_LANES):
        value = <short>(low * LOW_FACTORS[lane] + high * HIGH_FACTORS[lane])
        signature.lanes[lane] = min(signature.lanes[lane], value)


cdef void sign(const int32_t* entries, Py_ssize_t n_entries, const uint64_t* hashes,
               Signature* out) noexcept nogil:
    cdef Signature signature
    cdef Py_ssize_t i
    begin(&signature)
    for i in range(n_entries):
        absorb(&signature, hashes[entries[2 * i]])
    out[0] = signature


cdef inline uint16_t* slot_of(uint16_t* sketch, const Signature* signature, int band,
                              uint16_t* tag) noexcept nogil:
    cdef uint64_t key = mix(mix(signature.bands[2 * band]) + signature.bands[2 * band + 1])
    tag[0] = max(<int>(key >> 48), 1)
    return sketch + band * N_SLOTS + key % N_SLOTS


cdef Novelty remember(uint16_t* sketch, const Signature* signature) noexcept nogil:
    cdef uint16_t tag = 0
    cdef uint16_t* slot = slot_of(sketch, signature, 0, &tag)
    cdef bint is_judged = tag >= slot[0], is_copy = False
    cdef int band
    for band in range(N_BANDS):
        slot = slot_of(sketch, signature, band, &tag)
        is_copy |= tag == slot[0]
        slot[0] = max(slot[0], tag)
    return UNKNOWN if not is_judged else COPY if is_copy else NEW


cdef void forget(uint16_t* sketch, const Signature* signature) noexcept nogil:
    cdef uint16_t tag = 0
    cdef uint16_t* slot
    cdef int band
    for band in range(N_BANDS):
        slot = slot_of(sketch, signature, band, &tag)
        slot[0] = 0 if slot[0] == tag else slot[0]


def sketch_of(const Py_ssize_t[::1] starts, const int32_t[:, ::1] entries,
              const uint64_t[::1] hashes):
    """The sketch that remembers a corpus."""
    cdef uint16_t[::1] sketch = np.zeros(SKETCH_SIZE, np.uint16)
    cdef Signature signature
    cdef Py_ssize_t row
    with nogil:
        for row in range(starts.shape[0] - 1):
            if starts[row] < starts[row + 1]:
                sign(&entries[starts[row], 0], starts[row + 1] - starts[row], &hashes[0],
                     &signature)
                remember(&sketch[0], &signature)
    return sketch.base


cdef inline int32_t root_of(int32_t* parents, int32_t text) noexcept nogil:
    while parents[text] != text:
        parents[text] = parents[parents[text]]
        text = parents[text]
    return text


cdef inline int agreeing_lanes(const Signature* one, const Signature* other) noexcept nogil:
    cdef short agreeing = 0
    cdef int lane
    for lane in range(N_LANES):
        agreeing += one.lanes[lane] == other.lanes[lane]
    return agreeing


def leaders(const Py_ssize_t[::1] starts, const int32_t[:, ::1] entries,
            const uint64_t[::1] hashes, const Py_ssize_t[::1] rows):
    """For each of these distinct rows, the place among them of the first of its near-copies.

    Texts that agree in a band of four lanes are candidates. Their groups unite if the two leaders
    are near-copies, so that a chain of small differences does not join unlike texts.
    """
    cdef Py_ssize_t i, at, band, shared, n_texts = rows.shape[0], n_slots = 16
    while n_slots < 4 * n_texts:
        n_slots *= 2
    cdef uint64_t[:, ::1] memory = np.empty((n_texts + 1, N_QUARTETS), np.uint64)
    cdef Signature* signatures = <Signature*>&memory[0, 0]
    cdef int32_t[::1] parents = np.arange(n_texts + 1, dtype=np.int32)
    cdef int32_t[::1] slots = np.zeros(n_slots, np.int32), sizes = np.zeros(n_texts, np.int32)
    cdef int32_t[::1] marks = np.zeros(hashes.shape[0], np.int32)
    cdef Signature signature
    cdef int32_t* slot
    cdef int32_t one, other, mark = 0
    cdef uint64_t key
    with nogil:
        for i in range(n_texts):
            for at in range(starts[rows[i]], starts[rows[i] + 1]):
                marks[entries[at, 0]] += 1
        for i in range(n_texts):
            begin(&signature)
            for at in range(starts[rows[i]], starts[rows[i] + 1]):
                if marks[entries[at, 0]] > 1:
                    absorb(&signature, hashes[entries[at, 0]])
                    sizes[i] += 1
            signatures[i] = signature
        for band in range(N_QUARTETS):
            for i in range(n_texts):
                if 2 * sizes[i] <= starts[rows[i] + 1] - starts[rows[i]]:
                    continue
                key = signatures[i].bands[band]
                slot = &slots[(key * 0x9E3779B97F4A7C15ULL >> 32) & (n_slots - 1)]
                other, slot[0] = slot[0], i
                if other >= i or signatures[other].bands[band] != key:
                    continue
                one, other = root_of(&parents[0], i), root_of(&parents[0], other)
                if one == other or (
                        agreeing_lanes(signatures + one, signatures + other) < MIN_AGREEING_LANES):
                    continue
                mark, shared = mark - 1, 0
                for at in range(starts[rows[one]], starts[rows[one] + 1]):
                    marks[entries[at, 0]] = mark
                for at in range(starts[rows[other]], starts[rows[other] + 1]):
                    shared += marks[entries[at, 0]] == mark
                at = max(starts[rows[one] + 1] - starts[rows[one]],
                         starts[rows[other] + 1] - starts[rows[other]])
                if shared >= MIN_SHARED * max(sizes[one], sizes[other]) and 2 * shared > at:
                    parents[max(one, other)] = min(one, other)
        for i in range(n_texts):
            parents[i] = root_of(&parents[0], i)
    return parents.base[:n_texts]
