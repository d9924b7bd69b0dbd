#include "tests/support/allocations.h"
#include <errno.h>
#include <stdatomic.h>
#include <stddef.h>

static atomic_long count, doomed;

long allocations_count(void)
{
    return count;
}

void allocations_fail(long ahead)
{
    doomed = count + ahead;
}

/* The linker's --wrap dictates these names. */
/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses) */
#define WRAP(name, parameters, arguments)                                                          \
    void *__real_##name parameters, *__wrap_##name parameters;                                     \
    void *__wrap_##name parameters                                                                 \
    {                                                                                              \
        if (++count != doomed)                                                                     \
            return __real_##name arguments;                                                        \
        errno = ENOMEM;                                                                            \
        return NULL;                                                                               \
    }

WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t items, size_t size), (items, size))
WRAP(realloc, (void *old, size_t size), (old, size))
WRAP(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
WRAP(strdup, (const char *text), (text))
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */
