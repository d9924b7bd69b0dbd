/* A stack of memory that is rewound rather than freed. */
#ifndef AD_ARENA_H
#define AD_ARENA_H

#include <stddef.h>
#include <stdint.h>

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
} ad_arena;

/* Aligned to 64 bytes; NULL if memory has run out. */
void *ad_arena_take(ad_arena *arena, size_t bytes);

/* Gives back everything taken since `arena->position` had this value. */
void ad_arena_rewind(ad_arena *arena, size_t position);

void ad_arena_free(ad_arena *arena);

/* Heap memory for numbers: aligned, and on huge pages if it is large. Release it with free(). */
void *ad_allocate(size_t bytes);

#endif
