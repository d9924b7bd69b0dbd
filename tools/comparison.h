/* How far samples are from a reference, beside how far the reference is from itself. */
#ifndef TOOLS_COMPARISON_H
#define TOOLS_COMPARISON_H

#include <jansson.h>
#include <tapeflow/flows.h>

/* The samples and the other half of the reference are each compared with its first half. */
enum { SAMPLES, OTHER_HALF, FIRST_HALF, COMPARED_SETS };

typedef struct {
    const flow_codec *codec;
    int64_t rows;       /* of each set */
    int64_t joint_rows; /* for distances between whole rows, whose cost grows with the square */
    double *values[COMPARED_SETS]; /* decoded rows, in random order */
    uint64_t seed;
} comparison;

/* The figures, as tapeflow-eval --json prints them. Stops the tool on failure. */
json_t *comparison_report(const comparison *sets);

#endif
