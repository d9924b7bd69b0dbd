/* Arrays that grow. */
#ifndef FLOWS_TABLE_GROW_H
#define FLOWS_TABLE_GROW_H

#include "ad/error.h"
#include <stdlib.h>
#include <string.h>

/* Makes the array whose pointer is at `array` hold `needed` items. On failure it is as it was. */
static inline bool flow_grow(void *array, int64_t *capacity, int64_t needed, size_t item_size)
{
    if (needed <= *capacity)
        return true;
    int64_t roomy = needed + needed / 4 + 8;
    void *items;
    memcpy(&items, array, sizeof items);
    items = realloc(items, (size_t)roomy * item_size);
    if (!items)
        return false;
    memcpy(array, &items, sizeof items);
    *capacity = roomy;
    return true;
}

/* Zeroed room for `count` items, which may be 0. */
static inline void *flow_zeros(int64_t count, size_t item_size)
{
    return calloc(count > 0 ? (size_t)count : 1, item_size);
}

#endif
