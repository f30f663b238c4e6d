/* Turns a text's tokens into distinct word ids and their counts. */
#include <stdlib.h>

#include "tokens.h"

enum { SEEN_PER_WORD = 4 };

typedef struct {
    CnbVocabulary *vocabulary;
    CnbWorkspace *workspace;
    int add;
} Encoder;

int cnb_grow(CnbBuffer *buffer, size_t more) {
    size_t capacity = buffer->size + more + CNB_SLACK;
    capacity += capacity / 2;
    uint8_t *data = realloc(buffer->data, capacity);
    if (!data) return -1;
    buffer->data = data;
    buffer->capacity = capacity;
    return 0;
}

void cnb_free_workspace(CnbWorkspace *workspace) {
    free(workspace->ids);
    free(workspace->counts);
    free(workspace->seen);
    free(workspace->text.data);
    free(workspace->kinds.data);
    free(workspace->segment.data);
    memset(workspace, 0, sizeof *workspace);
}

static inline size_t seen_place(const CnbSeen *seen, size_t mask, uint32_t stamp, int32_t id) {
    size_t place = cnb_mix((uint64_t)id ^ cnb_secret[0], cnb_secret[1]) & mask;
    /* One test, and one that seldom holds: is the slot in use by another word? */
    for (uint64_t tag = (uint64_t)stamp << 32 | (uint32_t)id; (seen[place].tag ^ tag) - 1 < UINT32_MAX;)
        place = (place + 1) & mask;
    return place;
}

static int widen(CnbWorkspace *workspace) {
    size_t capacity = workspace->capacity ? 2 * workspace->capacity : CNB_BATCH;
    if (SEEN_PER_WORD * capacity > UINT32_MAX) return -1;
    int32_t *ids = realloc(workspace->ids, capacity * sizeof *ids);
    if (ids) workspace->ids = ids;
    uint32_t *places = realloc(workspace->counts, capacity * sizeof *places);
    if (places) workspace->counts = places;
    CnbSeen *seen = ids && places ? calloc(SEEN_PER_WORD * capacity, sizeof *seen) : NULL;
    if (!seen) return -1;
    for (size_t i = 0; i < workspace->size; i++) {
        CnbSeen word = workspace->seen[places[i]];
        places[i] = (uint32_t)seen_place(seen, SEEN_PER_WORD * capacity - 1, workspace->stamp, (int32_t)word.tag);
        seen[places[i]] = word;
    }
    free(workspace->seen);
    workspace->seen = seen;
    workspace->capacity = capacity;
    return 0;
}

/* Until the text ends, the workspace's `counts` holds each word's place in `seen`. */
static int tally(CnbWorkspace *workspace, const int32_t *found, size_t count) {
    if (workspace->size + count > workspace->capacity && widen(workspace)) return -1;
    const size_t mask = SEEN_PER_WORD * workspace->capacity - 1;
    const uint32_t stamp = workspace->stamp;
    CnbSeen *seen = workspace->seen;
    uint32_t *places = workspace->counts;
    size_t size = workspace->size;
    for (size_t i = 0; i < count; i++) {
        size_t place = seen_place(seen, mask, stamp, found[i]);
        uint64_t tag = (uint64_t)stamp << 32 | (uint32_t)found[i];
        uint32_t again = seen[place].tag == tag; /* too hard to predict for a branch */
        seen[place].count = seen[place].count * again + 1;
        seen[place].tag = tag;
        places[size] = (uint32_t)place;
        size += 1 - again;
    }
    workspace->size = size;
    return 0;
}

static int look_up(void *context, const uint8_t *text, const CnbToken *tokens, size_t count) {
    const Encoder *encoder = context;
    CnbVocabulary *vocabulary = encoder->vocabulary;
    CnbKey keys[CNB_BATCH];
    size_t bytes = 0, known = 0;
    int32_t found[CNB_BATCH];
    for (size_t i = 0; i < count; i++) {
        keys[i] = cnb_key(text + tokens[i].start, tokens[i].size);
        CNB_PREFETCH(vocabulary->slots + (keys[i].place & vocabulary->mask));
        bytes += tokens[i].size;
    }
    const int add = encoder->add;
    if (add && cnb_reserve(vocabulary, count, bytes)) return -1;
    for (size_t i = 0; i < count; i++) {
        const uint8_t *word = text + tokens[i].start;
        CnbSlot *slot = cnb_slot(vocabulary, keys[i], word, tokens[i].size);
        if (add && slot->id < 0) cnb_insert(vocabulary, slot, keys[i], word, tokens[i].size);
        found[known] = slot->id;
        known += slot->id >= 0;
    }
    return tally(encoder->workspace, found, known);
}

int cnb_encode(const CnbRules *rules, CnbText text, CnbVocabulary *vocabulary, int add,
               CnbWorkspace *workspace) {
    workspace->size = 0;
    if (!++workspace->stamp) {
        if (workspace->seen) memset(workspace->seen, 0, SEEN_PER_WORD * workspace->capacity * sizeof(CnbSeen));
        workspace->stamp = 1;
    }
    Encoder encoder = {vocabulary, workspace, add};
    if (cnb_split(rules, text, workspace, look_up, &encoder)) return -1;
    for (size_t i = 0; i < workspace->size; i++) {
        CnbSeen word = workspace->seen[workspace->counts[i]];
        workspace->ids[i] = (int32_t)word.tag;
        workspace->counts[i] = word.count;
    }
    return 0;
}
