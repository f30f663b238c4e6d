from libc.stdint cimport int32_t, uint16_t, uint64_t


cdef enum:
    N_LANES = 64  # minimum hashes in a text's signature
    N_QUARTETS = 16


cdef union Signature:
    short lanes[N_LANES]
    uint64_t bands[N_QUARTETS]


cdef enum Novelty:
    NEW
    COPY
    UNKNOWN  # the sketch is too full to say


# A signature of no words, and then with more, by the low bits of their hashes.
cdef void begin(Signature* signature) noexcept nogil
cdef void absorb(Signature* signature, const uint16_t* words, Py_ssize_t count) noexcept nogil

# `entries` are a text's (word, count) pairs, and `hashes` those of its vocabulary.
cdef void sign(const int32_t* entries, Py_ssize_t n_entries, const uint64_t* hashes,
               Signature* out) noexcept nogil
cdef Novelty remember(uint16_t* sketch, const Signature* signature) noexcept nogil
cdef bint knows(uint16_t* sketch, const Signature* signature) noexcept nogil
cdef void forget(uint16_t* sketch, const Signature* signature) noexcept nogil
