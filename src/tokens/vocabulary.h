/* An exact map from words to 0, 1, 2... in order of arrival. */
#ifndef CNB_VOCABULARY_H
#define CNB_VOCABULARY_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>
#ifdef _MSC_VER
#include <intrin.h>
#endif

/* Words are read in whole blocks, so every buffer of words has this much room after its end. */
#define CNB_SLACK 16
#define CNB_SHORT 12
#define CNB_MAX_WORDS 1000000000

typedef struct {
    uint64_t head;
    uint32_t tail, place;
} CnbKey;

typedef struct {
    uint64_t head;
    uint32_t tail;
    int32_t id; /* an empty slot is all 0xFF */
} CnbSlot;

typedef struct {
    CnbSlot *slots;
    size_t mask;
    uint8_t *bytes;   /* the words, end to end */
    int64_t *offsets; /* word i is bytes[offsets[i]:offsets[i + 1]] */
    size_t size, capacity, byte_capacity;
} CnbVocabulary;

/* Drawn at random in each process, so that nobody can prepare words that crowd a table. */
extern uint64_t cnb_secret[4];

static inline uint64_t cnb_mix(uint64_t a, uint64_t b) {
#if defined(__SIZEOF_INT128__)
    __uint128_t product = (__uint128_t)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
#else
    return a * b ^ __umulh(a, b);
#endif
}

static inline uint64_t cnb_load(const uint8_t *bytes) {
    uint64_t value;
    memcpy(&value, bytes, 8);
#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    value = __builtin_bswap64(value);
#endif
    return value;
}

/* What follows a word's end is masked with 0xFF, which UTF-8 never holds. */
static const uint8_t CNB_PADDING[32] = {
    [16] = 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255};

static inline uint32_t cnb_scatter(uint64_t head, uint32_t tail) {
    return (uint32_t)cnb_mix(cnb_mix(head ^ cnb_secret[2], tail ^ cnb_secret[3]), 0x9E3779B97F4A7C15u);
}

static inline uint64_t cnb_hash(const uint8_t *word, size_t size, const uint64_t seeds[2]) {
    uint64_t state = seeds[0] + size;
    for (; size > 8; word += 8, size -= 8) state = cnb_mix(cnb_load(word) ^ seeds[1], state) ^ seeds[0];
    return cnb_mix((cnb_load(word) | cnb_load(CNB_PADDING + 16 - size)) ^ seeds[1], state);
}

/* A short word is its own key. A long word's key is a hash that begins with 0xFE, as no UTF-8 does. */
static inline CnbKey cnb_key(const uint8_t *word, size_t size) {
    CnbKey key;
    if (size <= CNB_SHORT) {
        key.head = cnb_load(word) | cnb_load(CNB_PADDING + 16 - size);
        key.tail = (uint32_t)(cnb_load(word + 8) | cnb_load(CNB_PADDING + 24 - size));
    } else {
        key.head = cnb_hash(word, size, cnb_secret) << 8 | 0xFE;
        key.tail = 0;
    }
    key.place = cnb_scatter(key.head, key.tail);
    return key;
}

/* The word's slot, or the empty one where it belongs. */
static inline CnbSlot *cnb_slot(const CnbVocabulary *vocabulary, CnbKey key, const uint8_t *word,
                                size_t size) {
    for (size_t place = key.place;; place++) {
        CnbSlot *slot = vocabulary->slots + (place & vocabulary->mask);
        if (slot->head == key.head && slot->tail == key.tail) {
            if (size <= CNB_SHORT) return slot;
            const int64_t *span = vocabulary->offsets + slot->id;
            if ((size_t)(span[1] - span[0]) == size && !memcmp(vocabulary->bytes + span[0], word, size))
                return slot;
        }
        if (slot->id < 0) return slot;
    }
}

/* Makes room for `words` more words of `bytes` bytes in all; -1 if there is none. A zeroed
   vocabulary is ready after its first call. */
int cnb_reserve(CnbVocabulary *vocabulary, size_t words, size_t bytes);
void cnb_free_vocabulary(CnbVocabulary *vocabulary);

/* Puts a new word in the empty slot that cnb_slot found, in room already reserved. */
static inline int32_t cnb_insert(CnbVocabulary *vocabulary, CnbSlot *slot, CnbKey key,
                                 const uint8_t *word, size_t size) {
    int64_t *span = vocabulary->offsets + vocabulary->size;
    if (size <= CNB_SLACK) memcpy(vocabulary->bytes + span[0], word, CNB_SLACK);
    else memcpy(vocabulary->bytes + span[0], word, size);
    span[1] = span[0] + (int64_t)size;
    slot->head = key.head;
    slot->tail = key.tail;
    return slot->id = (int32_t)vocabulary->size++;
}

/* The ids in `vocabulary` of the words of `source` numbered chosen[0..count), or of its first
   `count` if `chosen` is NULL. Only the source's bytes and offsets are read. An unknown word is
   added, in room already reserved, if `add`; otherwise its id is -1. */
void cnb_translate(CnbVocabulary *vocabulary, const CnbVocabulary *source, const int32_t *chosen,
                   size_t count, int add, int32_t *ids);

#if defined(__GNUC__)
#define CNB_PREFETCH(address) __builtin_prefetch(address)
#elif defined(_M_X64)
#define CNB_PREFETCH(address) _mm_prefetch((const char *)(address), _MM_HINT_T0)
#else
#define CNB_PREFETCH(address) ((void)0)
#endif

#endif
