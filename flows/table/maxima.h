/* The largest inputs that are read. docs/data.md states them. */
#ifndef FLOWS_TABLE_MAXIMA_H
#define FLOWS_TABLE_MAXIMA_H

#include <stdint.h>

enum {
    FLOW_MAX_ROWS = INT32_MAX,
    FLOW_MAX_COLUMNS = 65536,
    FLOW_MAX_IMAGE_VALUES = 1 << 24,
    FLOW_MAX_CATEGORIES = 1 << 20,
    FLOW_MOST_LETTERS = 256, /* of a sequence */
    FLOW_MAX_ROW_BYTES = 1 << 24,
    FLOW_MAX_NPY_HEADER = 1 << 16,
};

#define FLOW_MAX_CELLS (INT64_C(1) << 34)

/* Squares of numbers, and sums of those, stay finite. */
#define FLOW_MAX_MAGNITUDE 1e100

#endif
