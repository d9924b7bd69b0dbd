/* What one thread needs beside the network's tape: a float64 tape for exact arithmetic, and memory
 * for plain arrays. A failure of either sticks to that tape, to be checked once. */
#ifndef FLOWS_STATE_WORKSPACE_H
#define FLOWS_STATE_WORKSPACE_H

#include "ad/arena.h"
#include <tapeflow/ad.h>

typedef struct {
    ad_tape *tape;
    ad_arena arrays;
} flow_workspace;

/* `threads` is for one large op, as in ad_tape_options. */
bool flow_workspace_open(flow_workspace *work, int threads, ad_error *error);

/* Frees it, and reports its failure if it had one. All zeros is allowed. */
bool flow_workspace_close(flow_workspace *work, ad_error *error);

/* Forgets every tensor, array and failure, and keeps the memory. */
void flow_workspace_reset(flow_workspace *work);

/* Room for `count` elements until the next reset, or NULL if the workspace has failed. */
void *flow_take(flow_workspace *work, int64_t count, size_t size);

/* The same, filled with zeros. */
void *flow_take_zeros(flow_workspace *work, int64_t count, size_t size);

/* Some rows of a caller's array. */
typedef struct {
    int64_t count;
    const int64_t *picked; /* which; NULL is the first `count` */
} flow_picks;

typedef enum { FLOW_DOUBLES, FLOW_INTS, FLOW_BYTES } flow_array_type;

/* Rows that lie `stride` elements apart, as a tensor [count, width]. */
ad_tensor flow_gather(ad_tape *tape, flow_picks rows, flow_array_type type, const void *array,
                      int64_t width, int64_t stride);

/* Writes the rows of x [count, width], `stride` elements apart. False if its tape has failed. */
bool flow_scatter(ad_tensor x, double *array, int64_t stride);

/* Converts `count` rows of `width` between two arrays, whose rows are their strides apart. */
void flow_convert_rows(ad_dtype to_type, void *to, int64_t to_stride, ad_dtype from_type,
                       const void *from, int64_t from_stride, int64_t count, int64_t width);

#endif
