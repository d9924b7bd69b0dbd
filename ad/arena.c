#include "ad/arena.h"
#include <stdlib.h>
#include <sys/mman.h>

/* The header's macros do nothing unless AddressSanitizer is on. */
#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes) ((void)0)
#endif

enum { LINE = 64, HUGE_PAGE = 2 << 20, FIRST_BLOCK = 448 << 10 };

/* Blocks hold consecutive ranges of positions. The header takes the first line of each. */
struct ad_block {
    ad_block *previous, *next;
    size_t first, end;
};

void *ad_allocate(size_t bytes)
{
    size_t unit = bytes >= HUGE_PAGE / 4 ? HUGE_PAGE : LINE;
    bytes = ad_round_up(bytes ? bytes : 1, unit);
    void *memory = aligned_alloc(unit, bytes);
#ifdef MADV_HUGEPAGE
    if (memory && unit == HUGE_PAGE)
        madvise(memory, bytes, MADV_HUGEPAGE); /* only a hint */
#endif
    return memory;
}

static char *address(ad_block *block, size_t position)
{
    return (char *)block + LINE + (position - block->first);
}

static ad_block *append_block(ad_block *last, size_t bytes)
{
    size_t first = last ? last->end : 0;
    size_t size = ad_round_up(LINE + (bytes > first / 2 ? bytes : first / 2), HUGE_PAGE);
    if (!last && LINE + bytes <= FIRST_BLOCK)
        size = FIRST_BLOCK; /* a small tape should not pay for clearing a huge page */
    ad_block *block = ad_allocate(size);
    if (!block)
        return NULL;
    *block = (ad_block){last, NULL, first, first + size - LINE};
    ASAN_POISON_MEMORY_REGION(address(block, first), size - LINE);
    if (last)
        last->next = block;
    return block;
}

void *ad_arena_take(ad_arena *arena, size_t bytes)
{
    size_t padded = ad_round_up(bytes, LINE);
    while (!arena->block || padded > arena->block->end - arena->position) {
        ad_block *block = arena->block;
        block = block && block->next ? block->next : append_block(block, padded);
        if (!block)
            return NULL;
        *arena = (ad_arena){block, block->first};
    }
    char *memory = address(arena->block, arena->position);
    ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
    arena->position += padded;
    return memory;
}

void ad_arena_rewind(ad_arena *arena, size_t position)
{
    while (arena->position > position) {
        ad_block *block = arena->block;
        size_t kept = position > block->first ? position : block->first;
        ASAN_POISON_MEMORY_REGION(address(block, kept), arena->position - kept);
        arena->position = kept;
        if (kept > position)
            arena->block = block->previous;
    }
}

void ad_arena_free(ad_arena *arena)
{
    ad_arena_rewind(arena, 0);
    for (ad_block *block = arena->block, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    *arena = (ad_arena){0};
}
