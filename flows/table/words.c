#include "flows/table/words.h"
#include "flows/table/grow.h"
#include <xxhash.h>

uint64_t flow_hash(const void *bytes, size_t length, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes, length, seed);
}

/* The slot that holds `text`, or the free one where it belongs. */
static int32_t *slot_for(const flow_words *set, flow_span text, uint32_t hash)
{
    for (int64_t i = hash;; i++) {
        int32_t *slot = &set->slots[i & (set->slot_count - 1)];
        if (!*slot || (set->words[*slot - 1].hash == hash &&
                       flow_span_equal(flow_words_at(set, *slot - 1), text)))
            return slot;
    }
}

static bool double_slots(flow_words *set)
{
    int64_t count = set->slot_count ? 2 * set->slot_count : 8;
    int32_t *slots = flow_zeros(count, sizeof *slots);
    if (!slots)
        return false;
    free(set->slots);
    set->slots = slots;
    set->slot_count = count;
    for (int32_t i = 0; i < set->count; i++)
        *slot_for(set, flow_words_at(set, i), set->words[i].hash) = i + 1;
    return true;
}

int32_t flow_words_add(flow_words *set, flow_span text)
{
    if (2 * (int64_t)set->count >= set->slot_count && !double_slots(set))
        return -1;
    uint32_t hash = (uint32_t)flow_hash(text.at, text.length, 0);
    int32_t *slot = slot_for(set, text, hash);
    if (!*slot) {
        int64_t end = set->byte_count + (int64_t)text.length;
        if (!flow_grow(&set->words, &set->word_capacity, set->count + 1, sizeof *set->words) ||
            !flow_grow(&set->bytes, &set->byte_capacity, end + 1, 1))
            return -1;
        memcpy(set->bytes + set->byte_count, text.at, text.length);
        set->bytes[end] = '\0';
        set->words[set->count] = (flow_word){set->byte_count, 0, (uint32_t)text.length, hash};
        set->byte_count = end + 1;
        *slot = ++set->count;
    }
    set->words[*slot - 1].count++;
    return *slot - 1;
}

int32_t flow_words_find(const flow_words *set, flow_span text)
{
    return set->count ? *slot_for(set, text, (uint32_t)flow_hash(text.at, text.length, 0)) - 1 : -1;
}

void flow_words_clear(flow_words *set)
{
    free(set->words);
    free(set->bytes);
    free(set->slots);
    *set = (flow_words){0};
}
