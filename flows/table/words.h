/* A set of byte strings, numbered in order of arrival and counted. */
#ifndef FLOWS_TABLE_WORDS_H
#define FLOWS_TABLE_WORDS_H

#include <string.h>
#include <tapeflow/api.h>

/* Text that need not end in a NUL. */
typedef struct {
    const char *at;
    size_t length;
} flow_span;

static inline flow_span flow_span_of(const char *text)
{
    return (flow_span){text, strlen(text)};
}

static inline bool flow_span_equal(flow_span a, flow_span b)
{
    return a.length == b.length && memcmp(a.at, b.at, a.length) == 0;
}

/* For printf's "%.*s": at most the start of a long text. */
#define FLOW_SHOWN(span) (int)((span).length < 60 ? (span).length : 60), (span).at

typedef struct {
    int64_t offset, count;
    uint32_t length, hash;
} flow_word;

/* All zeros is the empty set. */
typedef struct {
    flow_word *words;
    char *bytes;
    int32_t *slots; /* open addressing: a word's number plus 1 */
    int64_t word_capacity, byte_count, byte_capacity, slot_count;
    int32_t count;
} flow_words;

/* Counts one more `text` and returns its number, or -1 for lack of memory. */
int32_t flow_words_add(flow_words *set, flow_span text);

/* The number of `text`, or -1. */
int32_t flow_words_find(const flow_words *set, flow_span text);

/* A NUL follows it. It lasts until the next word is added. */
static inline flow_span flow_words_at(const flow_words *set, int32_t number)
{
    return (flow_span){set->bytes + set->words[number].offset, set->words[number].length};
}

/* Leaves the empty set. */
void flow_words_clear(flow_words *set);

uint64_t flow_hash(const void *bytes, size_t length, uint64_t seed);

#endif
