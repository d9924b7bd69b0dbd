#include "ad/arena.h"
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* The header's macros do nothing unless AddressSanitizer is on. */
#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes) ((void)0)
#endif

enum { LINE = 64, HUGE_PAGE = 2 << 20, FIRST_BLOCK = 448 << 10 };

#define MOST_BYTES (UINT64_C(1) << 43)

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

static void *refuse(ad_arena *arena)
{
    arena->failed = true;
    return NULL;
}

void *ad_arena_take(ad_arena *arena, size_t bytes)
{
    if (bytes > MOST_BYTES)
        return refuse(arena);
    size_t padded = ad_round_up(bytes, LINE);
    while (!arena->block || padded > arena->block->end - arena->position) {
        ad_block *block = arena->block;
        block = block && block->next ? block->next : append_block(block, padded);
        if (!block)
            return refuse(arena);
        arena->block = block;
        arena->position = block->first;
    }
    char *memory = address(arena->block, arena->position);
    ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
    arena->position += padded;
    return memory;
}

void *ad_arena_array(ad_arena *arena, int64_t count, size_t size)
{
    size_t bytes;
    void *memory =
        __builtin_mul_overflow(count, size, &bytes) ? refuse(arena) : ad_arena_take(arena, bytes);
    return memory ? memset(memory, 0, bytes) : NULL;
}

bool ad_arena_ok(const ad_arena *arena, ad_error *error)
{
    return !arena->failed || ad_fail_as(error, AD_ERROR_MEMORY, "out of memory for working space");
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
