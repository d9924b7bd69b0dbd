/* A stack of memory that is rewound rather than freed: a tape's, or anyone's scratch space. */
#ifndef AD_ARENA_H
#define AD_ARENA_H

#include <tapeflow/ad/error.h>

/* The least multiple of `unit` that holds `count`. */
static inline int64_t ad_round_up(int64_t count, int64_t unit)
{
    return (count + unit - 1) / unit * unit;
}

typedef struct ad_block ad_block;

/* All zeros is an empty arena. */
typedef struct {
    ad_block *block;
    size_t position;
    bool failed; /* a request has not been met; only ad_arena_free() clears this */
} ad_arena;

/* Aligned to 64 bytes; NULL if memory has run out. */
void *ad_arena_take(ad_arena *arena, size_t bytes);

/* The same for `count` elements of `size` bytes, all zero. A count that overflows gives NULL too.
 */
void *ad_arena_array(ad_arena *arena, int64_t count, size_t size);

/* False if any request has given NULL, so one check serves a run of them. */
bool ad_arena_ok(const ad_arena *arena, ad_error *error);

/* The arena's present extent. */
static inline size_t ad_arena_mark(const ad_arena *arena)
{
    return arena->position;
}

/* Gives back everything taken since ad_arena_mark() returned this position. */
void ad_arena_rewind(ad_arena *arena, size_t position);

/* Leaves an empty arena. */
void ad_arena_free(ad_arena *arena);

/* Heap memory for numbers: aligned, and on huge pages if it is large. Release it with free(). */
void *ad_allocate(size_t bytes);

#endif
