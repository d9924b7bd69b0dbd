/* Counter-based random numbers (Philox). A draw is a pure function of its stream and index, so it
 * depends on neither threads, slices, ranks nor resuming. */
#ifndef TAPEFLOW_AD_RANDOM_H
#define TAPEFLOW_AD_RANDOM_H

#include <tapeflow/ad/tape.h>

TAPEFLOW_BEGIN_API

/* An endless array of draws. Use each stream for one kind of draw only. */
typedef struct {
    uint64_t key, step;
} ad_stream;

/* Streams that differ in seed, name or step are independent. */
ad_stream ad_stream_named(uint64_t seed, const char *name, uint64_t step);

/* Draw `index` of the stream: uniform strictly inside (0, 1), to 23 bits. */
double ad_draw_uniform(ad_stream stream, uint64_t index);

/* Draw `index` of the stream: standard normal. */
double ad_draw_normal(ad_stream stream, uint64_t index);

/* Draw `index` of the stream: a whole number in [0, bound). */
uint64_t ad_draw_below(ad_stream stream, uint64_t index, uint64_t bound);

/* Rows `first_row` onwards of an endless batch of draws, [rows, ...]. Its elements, in order, are
 * the single draws above, to rounding. */
ad_tensor ad_uniform(ad_tape *tape, ad_stream stream, int64_t first_row, ad_shape shape);
ad_tensor ad_normal(ad_tape *tape, ad_stream stream, int64_t first_row, ad_shape shape);

TAPEFLOW_END_API

#endif
